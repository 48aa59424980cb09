"""Estimators and methods by name. Each is a dataclass with a `name`, whose fields are options."""

import pkgutil
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal, get_args

from daskgrn.errors import InputError, check_choice
from daskgrn.options import EstimatorName, MethodName, from_keywords

Kind = Literal["estimator", "method"]
_NAMES = {"estimator": EstimatorName, "method": MethodName}
_NEEDS = {"estimator": ("prepare", "tile", "nanoseconds"), "method": ("score",)}


@cache
def _classes(kind: Kind) -> dict[str, Any]:
    """The classes in the folder of this kind, under the names that `options` lists."""
    package = import_module(f"daskgrn.{kind}s")
    found = {
        name_of(member): member
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
        for member in vars(import_module(module.name)).values()
        if isinstance(member, type)
    }
    return {name: found[name] for name in get_args(_NAMES[kind])}


def options_of(kind: Kind, name: str) -> list[str]:
    return [field.name for field in fields(_classes(kind)[check_choice(kind, name, _NAMES[kind])])]


def make(kind: Kind, choice: Any, keywords: Mapping[str, Any]) -> Any:
    """The component that `choice` names, with its options from `keywords`; or the user's object.

    A keyword that is set, but that only other components take, is refused.
    """
    if isinstance(choice, str):
        choice = from_keywords(_classes(kind)[check_choice(kind, choice, _NAMES[kind])], keywords)
    elif isinstance(choice, type) or not all(hasattr(choice, need) for need in _NEEDS[kind]):
        raise InputError(
            f"`{kind}` must be one of {', '.join(_classes(kind))}, or an object with "
            f"{', '.join(_NEEDS[kind])}; got {choice!r}."
        )
    for option, value in keywords.items():
        takers = [name for name in _classes(kind) if option in options_of(kind, name)]
        if takers and option != "seed" and value not in (None, 0, getattr(choice, option, None)):
            raise InputError(
                f"`{option}` is an option of {', '.join(takers)}, not of {name_of(type(choice))}."
            )
    return choice


def name_of(kind: type) -> str:
    return vars(kind).get("name", kind.__qualname__)


def name_and_settings(component: Any) -> tuple[str, dict[str, Any]]:
    """As stores and summaries record it. An estimator on a device is its own, with `device`."""
    if hasattr(component, "wrapped") and hasattr(component, "device"):
        name, settings = name_and_settings(component.wrapped)
        return name, settings | {"device": component.device}
    return name_of(type(component)), settings_of(component)


def settings_of(component: object) -> dict[str, Any]:
    """Its options, which with its name decide its results."""
    if is_dataclass(component):
        return {field.name: getattr(component, field.name) for field in fields(component)}
    return {name: value for name, value in vars(component).items() if name[0] != "_"}
