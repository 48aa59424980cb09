"""A public function's parameters as arguments and flags, with the help from its docstring."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

import click

import daskgrn

_ENTRY = re.compile(r"^(\w+(?:, \w+)*)\n((?:    .*\n)+)", re.M)  # Of a numpydoc section.
_METAVARS = {
    "covariates": "FILE|A,B",
    "layer": "NAME",
    "title": "TEXT",
    "gene_names": "COLUMN",
    "groups": "COLUMN",
    "group": "NAME",
    "time": "COLUMN",
    "series": "COLUMN",
    "given": "FILE|N|all",
    "reference": "LABEL",
    "unit": "COLUMN",
}


def parameters_of(function: Callable[..., Any], positional: Iterable[str]) -> list[click.Parameter]:
    found: list[click.Parameter] = [click.Argument([name]) for name in positional]
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in (known.name for known in found) and name != "output":
            found.append(_flag(function, parameter))
    return found


def help_of(function: Callable[..., Any], name: str) -> str:
    """What its docstring says of a parameter, or the docstring that it refers to."""
    entries = _ENTRY.findall(f"{inspect.getdoc(function)}\n")
    text = next(
        (" ".join(text.split()) for names, text in entries if name in names.split(", ")), ""
    )
    other = re.match(r"As in `(\w+)`", text)
    return help_of(getattr(daskgrn, other[1]), name) if other else text


def as_flags(message: str, flags: Iterable[str]) -> str:
    """A message with keywords, such as `genes_in="rows"`, as flags: --genes-in rows."""

    def flag(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')} {match[2] or ''}".strip()

    return re.sub(rf'`({"|".join(flags)})(?:="?([\w-]+)"?)?`', flag, message)


def _flag(function: Callable[..., Any], parameter: inspect.Parameter) -> click.Option:
    """It is None unless it is given, so that the function's own default applies."""
    name, default = parameter.name, parameter.default
    kinds = list(_alternatives(parameter.annotation))
    words = [kind for kind in kinds if isinstance(kind, str)]
    settings: dict[str, Any] = {"metavar": _METAVARS.get(name, "PATH")}
    if isinstance(default, tuple):
        settings = {"type": _listed, "metavar": "A,B,…"}
        default = ", ".join(map(str, default))
    elif get_origin(kinds[0]) is Mapping:
        settings = {"multiple": True, "callback": _by_name, "metavar": "NAME=PATH"}
    elif bool in kinds:
        settings = {"is_flag": True}
    elif int in kinds and (words or str in kinds):
        settings = {
            "type": _number_or_word,
            "metavar": _METAVARS.get(name, "|".join(["N", *words])),
        }
    elif words or str not in kinds:
        settings = {"type": click.Choice(words) if words else kinds[0]}
    required = default is parameter.empty
    settings |= {"required": True} if required else {"default": None}
    text = as_flags(help_of(function, name), inspect.signature(function).parameters)
    text += f"  [default: {default}]" if default and not required else ""
    return click.Option([f"--{name.replace('_', '-')}"], help=text, **settings)


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The types in a union, and the words of its Literals."""
    if isinstance(annotation, str):  # Names, or an object that only Python can give.
        annotation = getattr(daskgrn.options, annotation.split()[0].removeprefix("options."))
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif "Union" in str(get_origin(annotation)):
        for member in get_args(annotation):
            yield from _alternatives(member)
    else:
        yield annotation


def _number_or_word(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text


def _by_name(_: click.Context, flag: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("give NAME=PATH, such as expression=counts.h5ad.")
    return dict(pair.split("=", 1) for pair in pairs)


def _listed(text: str) -> list[int | str]:
    return [_number_or_word(value.strip()) for value in text.split(",")]
