"""Transforms of expression values, applied as the genes are read."""

from functools import partial

import numpy as np

from daskgrn.errors import InputError
from daskgrn.estimators.ranks import mean_ranks
from daskgrn.expression import Expression, is_constant
from daskgrn.preprocess.survey import Survey

# Whole numbers that all stay below this are levels or categories, which bins handle well.
SMALLEST_TOP_COUNT = 20
# Ranks give the best networks on deep counts and log1p on shallow ones: benchmarks/raw_counts.py.
DEEP_MEAN_COUNT = 50
_DESCRIPTIONS = {
    "log1p": "log1p",
    "normalize": "library sizes evened, then log1p",
    "rank": "ranks within each gene",
}


def transformed(expression: Expression, survey: Survey, transform: str) -> tuple[Expression, str]:
    """The new expression, and the transform that was used."""
    automatic = transform == "auto"
    if automatic:
        transform = _default_for(survey)
    if transform == "none":
        return expression, transform
    if transform != "rank" and survey.lowest.min() < 0:
        raise InputError(
            f"Gene {expression.genes[survey.lowest.argmin()]} has negative values, so the data is "
            'not counts and may be logarithms already. Give `transform="none"` or "rank".'
        )
    if transform == "normalize" and (sizes := survey.library_sizes).any():
        factors = np.median(sizes[sizes > 0]) / np.where(sizes > 0, sizes, np.inf)
        expression = expression.then(partial(_scaled, factors))
    expression = expression.then(_ranks if transform == "rank" else _log1p)
    note = _DESCRIPTIONS[transform]
    note = f"raw counts: {note}" if automatic else note
    return expression.noted(note), transform


def _default_for(survey: Survey) -> str:
    varied = survey.highest > survey.lowest
    top = survey.highest[varied].max(initial=0)
    if not survey.whole_numbers or survey.lowest.min() < 0 or top < SMALLEST_TOP_COUNT:
        return "none"
    mean_count = survey.library_sizes.mean() / varied.sum()
    return "rank" if mean_count >= DEEP_MEAN_COUNT else "log1p"


def _scaled(factors: np.ndarray, values: np.ndarray, _: np.ndarray) -> np.ndarray:
    """A constant gene stays constant, or it would become a measure of library size."""
    return np.where(is_constant(values)[:, None], values, values * factors)


def _log1p(values: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.log1p(values)


def _ranks(values: np.ndarray, _: np.ndarray) -> np.ndarray:
    return mean_ranks(values)
