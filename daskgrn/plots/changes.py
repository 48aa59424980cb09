"""The results of a comparison between groups."""

from typing import Any

import numpy as np

from daskgrn.errors import InputError, check_integer, first_few
from daskgrn.options import FDR, TableLike
from daskgrn.plots.canvas import CHANCE, Axes, MaybeAxes, labelled, literal, new_axes
from daskgrn.stats.differences.regulons import read_changes

_SIDES = {"reference": "C0", "group": "C1"}


def rewiring(
    changes: TableLike,
    regulator: str,
    targets: int = 20,
    ax: MaybeAxes = None,
    *,
    group: str | None = None,
) -> Axes:
    """A regulator's correlation in each group with its most significantly changed `targets`.

    Those with q above 0.05 are pale. By default, `group` is that of its most significant change.

    Examples
    --------
    >>> samples = data.expression[[]].assign(dose=["high", "low"] * 150)
    >>> changes = grn.compare(data.expression, sample_table=samples, groups="dose")
    >>> ax = grn.plots.rewiring(changes, changes["regulator"][0])
    """
    check_integer("targets", targets, 1, 200)
    strengths = [f"{side}_correlation" for side in _SIDES]
    table = read_changes(changes, ["target", "p_value", "q_value", *strengths])
    own = table[table["regulator"] == str(regulator)].sort_values("p_value", kind="stable")
    if own.empty:
        found = first_few(table["regulator"].unique())
        raise InputError(f"{regulator} has no row among the changes, which have {found}.")
    labels = own["group"].astype(str)
    shown = own[labels == (labels.iloc[0] if group is None else str(group))].head(targets)
    if shown.empty:
        raise InputError(f"{regulator} has no row for {group}, only {first_few(labels.unique())}.")
    ax, heights = ax or new_axes(5, 1.4 + 0.2 * len(shown)), -np.arange(len(shown))
    alpha: Any = np.where(shown["q_value"] <= FDR, 1, 0.3)
    ax.axvline(0, **CHANCE)
    ax.hlines(heights, *(shown[name] for name in strengths), color="0.6", alpha=alpha, zorder=1)
    for (side, colour), name in zip(_SIDES.items(), strengths, strict=True):
        ax.scatter(shown[name], heights, c=colour, alpha=alpha, label=literal(shown[side].iloc[0]))
    ax.set_yticks(heights, map(literal, shown["target"]), fontsize=8)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return labelled(ax, f"Correlation with {literal(regulator)}", "Target")
