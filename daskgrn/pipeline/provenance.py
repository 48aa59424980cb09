"""What went into a run, as plain data: the software, the inputs and the options."""

import math
import os
import platform
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.components import Kind, make, name_and_settings, name_of, settings_of
from daskgrn.errors import InputError, RunError
from daskgrn.io.checksums import checksum_of_object, checksum_of_path
from daskgrn.version import __version__

Keywords = Mapping[str, Any]

# Keywords that may name a file which is read.
INPUTS = ("expression", "mi", "regulators", "covariates", "sample_table", "given", "prior", "gold")
# Keywords that say where results go, or what a report shows, and never change the edges.
DESTINATIONS = ("output", "summary", "report", "gold", "store")
_NAME_LISTS = ("regulators", "given")
_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "numba", "llvmlite", "dask", "zarr")


@cache
def versions() -> dict[str, str]:
    found = {"daskgrn": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found | {"platform": f"{platform.system()} {platform.machine()}"}


def plain(value: Any) -> Any:
    """The value as JSON holds it."""
    if isinstance(value, Mapping):
        return {str(name): plain(member) for name, member in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else math.copysign(np.finfo(float).max, value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def is_path(name: str, value: Any) -> bool:
    """Whether the keyword names a file, and not columns or a choice such as "all"."""
    if name not in INPUTS or not isinstance(value, str | os.PathLike):
        return False
    return "://" in str(value) or os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111


def _is_object(name: str, value: Any) -> bool:
    """Whether the keyword's value is too much, or too foreign, to be written out."""
    if name in ("estimator", "method"):
        return not isinstance(value, str)
    if name not in INPUTS or isinstance(value, str | os.PathLike | int | np.integer | None):
        return False
    if name in _NAME_LISTS and not isinstance(value, pd.DataFrame):
        return not isinstance(plain(value), list)
    names = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    return not names or name != "covariates"


def about_path(path: Any, stop: Event | None = None) -> dict[str, Any]:
    name = os.fspath(path)
    absolute = name if "://" in name else str(Path(name).expanduser().absolute())
    try:
        checksum = checksum_of_path(name, stop)
    except (OSError, InputError, RunError, ImportError, ValueError):  # Its reader will say why.
        checksum = {"sha256": None}
    return {"path": name, "absolute_path": absolute, **checksum}


def about_object(name: str, value: Any, options: Keywords) -> dict[str, Any]:
    about: dict[str, Any] = {"type": type(value).__name__}
    if name not in INPUTS:
        return about | {"sha256": checksum_of_object(repr(about_component(value)), ())}
    if hasattr(value, "shape"):
        about["shape"] = plain(value.shape)
    return about | {"sha256": checksum_of_object(value, _words(options))}


def _words(options: Keywords) -> Collection[str]:
    """All that may name a column or a layer."""
    values = (item for v in options.values() for item in (v if isinstance(v, list) else [v]))
    texts = [value for value in values if isinstance(value, str)]
    return {*texts, *(word.strip() for text in texts for word in text.split(","))}


def about_component(component: object) -> dict[str, Any]:
    name, settings = name_and_settings(component)
    return plain({"name": name, **settings})


def resolved(keywords: Keywords, components: Mapping[Kind, Any]) -> dict[str, Any]:
    """The keywords with what the estimator and the method made of those that were left open."""
    found = dict(keywords)
    for kind, component in components.items():
        settings = {name: v for name, v in settings_of(component).items() if name in keywords}
        with suppress(InputError):  # The user's own has no name to be made from.
            if make(kind, name := name_of(type(component)), settings) == component:
                found |= {kind: name, **settings}
    return found


def options_and_objects(keywords: Keywords) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each option as JSON holds it, with None for an object; and those objects."""
    objects = {name: value for name, value in keywords.items() if _is_object(name, value)}
    return {n: None if n in objects else plain(value) for n, value in keywords.items()}, objects
