"""The page's data about how well the edges match a gold standard."""

from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.evaluation.metrics import Evaluation, score_edges
from daskgrn.report.encoding import parts_of
from daskgrn.report.glossary import short_name

_CURVE_POINTS = 400
_MAX_GROUPS = 50  # The gold standard is matched to each one anew.


def accuracy_data(edges: pd.DataFrame, gold: Any, prior: Any, undirected: bool) -> dict[str, Any]:
    """From all the edges, and not only those that the page holds.

    A group that cannot be scored has the reason in place of its scores.
    """
    parts, labels = parts_of(edges, ["group"])
    scores: list[Any] = []
    for part in range(min(len(labels), _MAX_GROUPS)):
        try:
            network = edges[parts == part] if labels[1:] else edges
            scores.append(_scores(score_edges(network, gold, undirected, None, None, prior)))
        except InputError as error:
            scores.append(str(error))
    if all(isinstance(score, str) for score in scores):
        raise InputError(scores[0])
    unscored = f"Only the first {_MAX_GROUPS} groups are scored here. Use evaluate for the others."
    return {
        "gold": "a table in memory" if isinstance(gold, pd.DataFrame) else short_name(gold),
        "scores": scores + [unscored] * (len(labels) - len(scores)),
    }


def _scores(scores: Evaluation) -> dict[str, Any]:
    def thinned(curve: tuple[np.ndarray, np.ndarray]) -> list[list[float]]:
        """At even steps along the line, so that a steep start keeps its shape."""
        points = np.column_stack(curve)
        lengths = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
        steps = (lengths * _CURVE_POINTS).astype(int)
        kept = (np.diff(steps, prepend=-1) > 0) | (np.diff(steps, append=-1) != 0)
        return points[kept].round(5).tolist()

    curves = {"pr": thinned(scores.curve.precision_recall()), "roc": thinned(scores.curve.roc())}
    return scores.to_dict() | curves
