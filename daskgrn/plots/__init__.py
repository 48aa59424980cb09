"""Plots. Each draws on `ax`, or on a new figure, and returns the Matplotlib axes.

The examples take ``data = grn.simulate()`` and ``edges = grn.infer(data.expression)``.
"""

from daskgrn.plots.accuracy import precision_recall, roc, study_bins, study_estimators
from daskgrn.plots.activities import activities
from daskgrn.plots.genes import binnings, pair
from daskgrn.plots.independence import p_values, reliability
from daskgrn.plots.networks import mi_heatmap, neighbourhood

__all__ = [
    "activities",
    "binnings",
    "mi_heatmap",
    "neighbourhood",
    "p_values",
    "pair",
    "precision_recall",
    "reliability",
    "roc",
    "study_bins",
    "study_estimators",
]
