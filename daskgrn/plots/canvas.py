"""What all plots share."""

from typing import TYPE_CHECKING, Any, Optional, TypeAlias

from daskgrn.io.files import require

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"
MaybeAxes: TypeAlias = Optional["matplotlib.axes.Axes"]

CHANCE: dict[str, Any] = {"color": "0.5", "linestyle": "--", "linewidth": 1}


def new_axes(width: float = 5, height: float = 3.6, **layout: Any) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained", **layout)[1]


def labelled(ax: Axes, x: str, y: str, title: str = "") -> Axes:
    ax.set(xlabel=x, ylabel=y, title=title)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A name that Matplotlib will not read as a formula."""
    return str(name).replace("$", r"\$")
