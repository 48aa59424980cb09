"""The results of the conditional independence test."""

from typing import Literal

import numpy as np
import pandas as pd

from daskgrn.errors import check_choice
from daskgrn.plots.canvas import CHANCE, Axes, MaybeAxes, labelled, new_axes

Column = Literal["p_value", "p_max", "q_value"]
_EDGES = np.linspace(0, 1, 21).tolist()


def p_values(tests: pd.DataFrame, column: Column = "p_value", ax: MaybeAxes = None) -> Axes:
    """The distribution of `p_value` or `p_max`. Without direct links, `p_value` is flat.

    Examples
    --------
    >>> ax = grn.plots.p_values(grn.ci_test(grn.simulate(genes=5).expression, permutations=99))
    """
    check_choice("column", column, Column)
    ax = ax or new_axes()
    ax.hist(tests[column], _EDGES, edgecolor="white")
    ax.axhline(len(tests) / (len(_EDGES) - 1), label="Uniform", **CHANCE)
    ax.legend(frameon=False)
    return labelled(ax, column, "Pairs")


def reliability(tests: pd.DataFrame, ax: MaybeAxes = None) -> Axes:
    """The distribution of `reliability`, with the most reliable tenth marked.

    Examples
    --------
    >>> ax = grn.plots.reliability(grn.ci_test(grn.simulate(genes=5).expression, permutations=99))
    """
    ax, marked = ax or new_axes(), tests["reliable"].to_numpy(bool)
    groups = [tests["reliability"][marked], tests["reliability"][~marked]]
    labels = ["Most reliable tenth", "Others"]
    ax.hist(groups, _EDGES, stacked=True, label=labels, color=["C1", "C0"], edgecolor="white")
    ax.legend(frameon=False)
    return labelled(ax, "reliability (smaller is better)", "Pairs")
