"""The page's data about how well the edges match a gold standard."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.evaluation.metrics import Evaluation, score_edges

_CURVE_POINTS = 400


def accuracy_data(edges: pd.DataFrame, gold: Any, undirected: bool) -> dict[str, Any]:
    """From all the edges, and not only those that the page holds."""
    return {
        "gold": "a table in memory" if isinstance(gold, pd.DataFrame) else Path(gold).name,
        "scores": [_scores(score_edges(edges, gold, undirected, None, None))],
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
