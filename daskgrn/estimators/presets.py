"""The estimators' options in Table 3 of Ish-Horowicz and Reid (2017)."""

from collections.abc import Mapping
from typing import Any

_HISTOGRAMS = ("ml", "miller-madow", "chao-shen", "shrinkage")
_FOR_CLR: dict[str, dict[str, Any]] = {
    "bspline": {"order": 4, "bins": "cube-root"},
    "knn": {"k": 10},
    **{name: {"binning": "bayesian-blocks"} for name in _HISTOGRAMS},
}
_UNLIKE_CLR: dict[tuple[str, str], dict[str, Any]] = {
    ("aracne", "bspline"): {"order": 4, "bins": "square-root"},
    ("aracne", "knn"): {"k": 5},
    ("mrnet", "ml"): {"binning": "width"},
    ("mrnet", "chao-shen"): {"binning": "frequency"},
}


def paper_preset(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `keywords` leave open. Methods that the table lacks take CLR's."""
    method, estimator = str(keywords["method"]), str(keywords["estimator"])
    if estimator in _HISTOGRAMS and keywords["bins"] is not None:  # That rules out Bayesian Blocks.
        return {}
    preset = _UNLIKE_CLR.get((method, estimator), _FOR_CLR.get(estimator, {}))
    return {name: value for name, value in preset.items() if keywords[name] is None}
