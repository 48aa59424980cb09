"""The errors that users see, the wording of messages, and checks of plain arguments.

Messages name an option as Python does, in backticks: `layer`, or `genes_in="rows"`. The command
line shows these as its flags.
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any, get_args


class InputError(ValueError):
    """A mistake in the input or the call. The message names the place and the fix."""


class TooLittleData(InputError):
    """Too few samples or genes are left. Among groups, such a one is skipped."""


class RunError(RuntimeError):
    """The input was fine, but the work could not be finished."""


def first_few(names: Iterable[object], count: int = 4) -> str:
    """The start of a list of names, for a message."""
    shown = [str(name) for name in islice(names, count + 1)]
    return ", ".join(shown[:count]) + (", …" if len(shown) > count else "")


def first_and_last(names: Iterable[object]) -> str:
    """Both ends of a list of names, since what does not belong tends to stand at one."""
    shown = list(names)
    return ", ".join(map(str, shown if len(shown) <= 6 else [*shown[:3], "…", *shown[-3:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(facts: Mapping[str, object]) -> str:
    """Names and values in two columns, for a summary."""
    width = max(map(len, facts))
    return "\n".join(f"{name:<{width}}  {value}" for name, value in facts.items())


def check_choice(option: str, value: Any, literal: Any, other: str = "") -> str:
    """`literal` is the Literal type of the choices, and `other` says what else is allowed."""
    if not isinstance(value, str) or value not in get_args(literal):
        choices = ", ".join(get_args(literal))
        raise InputError(f"`{option}` must be {other}one of {choices}; got {value!r}.")
    return value


def check_integer(
    option: str, value: Any, low: int, high: int | None = None, other: str = ""
) -> int:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"`{option}` must be {other}a whole number {span}; got {value!r}.")
    return int(value)


def check_number(option: str, value: Any, low: float, high: float = float("inf")) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        span = f"of at least {low:g}" if high == float("inf") else f"from {low:g} to {high:g}"
        raise InputError(f"`{option}` must be a number {span}; got {value!r}.")
    return float(value)
