"""How well networks match a gold standard."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from daskgrn import options
from daskgrn.errors import InputError, check_choice
from daskgrn.evaluation.metrics import Evaluation
from daskgrn.plots.canvas import CHANCE, Axes, MaybeAxes, labelled, literal, new_axes

Evaluations = Evaluation | Mapping[str, Evaluation]
Measure = Literal["auprc", "auroc", "best_f_score"]
_MEASURES = {"auprc": "AUPRC", "auroc": "AUROC", "best_f_score": "Best F-score"}
_BAR: dict[str, Any] = {"alpha": 0.75, "zorder": 1}


def precision_recall(evaluations: Evaluations, ax: MaybeAxes = None) -> Axes:
    """The curve of one result of `evaluate`, or of several by name.

    Examples
    --------
    >>> ax = grn.plots.precision_recall(grn.evaluate(edges, data.network))
    """
    ax = ax or new_axes()
    for name, found in _named(evaluations).items():
        ax.plot(*found.curve.precision_recall(), label=f"{name}AUPRC {found.auprc:.3f}")
    for chance in {found.chance for found in _named(evaluations).values()}:
        ax.axhline(chance, label=f"Chance {chance:.3f}", **CHANCE)
    return _unit_square(ax, "Recall", "Precision")


def roc(evaluations: Evaluations, ax: MaybeAxes = None) -> Axes:
    """The ROC curve of one result of `evaluate`, or of several by name.

    Examples
    --------
    >>> ax = grn.plots.roc({"CLR": grn.evaluate(edges, data.network)})
    """
    ax = ax or new_axes()
    for name, found in _named(evaluations).items():
        ax.plot(*found.curve.roc(), label=f"{name}AUROC {found.auroc:.3f}")
    ax.plot([0, 1], [0, 1], label="Chance", **CHANCE)
    return _unit_square(ax, "False positive rate", "True positive rate")


def _named(evaluations: Evaluations) -> dict[str, Evaluation]:
    if isinstance(evaluations, Evaluation):
        return {"": evaluations}
    return {f"{literal(name)}: ": found for name, found in evaluations.items()}


def _unit_square(ax: Axes, x: str, y: str) -> Axes:
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    ax.legend(frameon=False)
    return labelled(ax, x, y)


def study_estimators(table: pd.DataFrame, measure: Measure = "auprc", ax: MaybeAxes = None) -> Axes:
    """Each estimator under each method in a `study`: a dot for each setting, a bar at the best.

    Examples
    --------
    >>> table = grn.study(data.expression, data.network, estimators=["pearson"])
    >>> ax = grn.plots.study_estimators(table)
    """
    return _compare(ax or new_axes(10.5), table, "estimator", "method", measure)


def study_bins(
    table: pd.DataFrame,
    method: options.MethodName = options.METHOD,
    measure: Measure = "auprc",
    ax: MaybeAxes = None,
) -> Axes:
    """Each bin rule and binning in a `study`: a dot for each estimator, a bar at the best.

    Examples
    --------
    >>> table = grn.study(data.expression, data.network, estimators=["ml"], bins=[4, 6])
    >>> ax = grn.plots.study_bins(table)
    """
    binned = table[table["bins"].notna() & (table["method"] == method)]
    if binned.empty:
        raise InputError(f"The study has no estimator with bins under the method {method}.")
    binned = binned.assign(binning=binned["binning"].fillna("bspline"))
    ax = _compare(ax or new_axes(8), binned, "bins", "binning", measure)
    ax.set_title(method.upper())
    return ax


def _compare(ax: Axes, table: pd.DataFrame, along: str, beside: str, measure: str) -> Axes:
    check_choice("measure", measure, Measure)
    places, names = pd.factorize(table[along])
    kinds, values = table[beside].unique(), table[measure].to_numpy()
    width = 0.8 / len(kinds)
    for number, kind in enumerate(kinds):
        chosen = (table[beside] == kind).to_numpy(bool)
        x = places[chosen] + (number - (len(kinds) - 1) / 2) * width
        best = pd.Series(values[chosen]).groupby(x).max()
        ax.bar(best.index, best, width, label=kind, **_BAR)
        ax.scatter(x, values[chosen], s=5, color="black", linewidths=0)
    ax.set_xticks(np.arange(len(names)), [str(name).replace("-", "-\n") for name in names])
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), title=beside.capitalize())
    return labelled(ax, along.capitalize(), _MEASURES[measure])
