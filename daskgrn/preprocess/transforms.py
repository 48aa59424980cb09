"""The named transforms, which are applied as the genes are read."""

from dataclasses import dataclass

import numpy as np

from daskgrn.entries import Entries
from daskgrn.errors import InputError
from daskgrn.estimators.ranks import mean_ranks
from daskgrn.expression import EntryStep, Expression, is_constant
from daskgrn.preprocess.survey import Survey

_DESCRIPTIONS = {
    "log1p": "log1p",
    "normalize": "library sizes evened, then log1p",
    "rank": "ranks within each gene",
}


def transformed(expression: Expression, survey: Survey, transform: str) -> Expression:
    if transform == "none":
        return expression
    if transform != "rank" and survey.lowest.min() < 0:
        raise InputError(
            f"Gene {expression.genes[survey.lowest.argmin()]} has negative values, so the data is "
            'not counts and may be logarithms already. Give `transform="none"` or "rank".'
        )
    if transform == "normalize":
        # Summed slab by slab, which fixes the rounding that stores' fingerprints hold.
        sizes = np.zeros(len(expression.samples))
        for values, _ in expression.slabs():
            sizes += values[~is_constant(values)].sum(0)
        if sizes.any():
            factors = np.median(sizes[sizes > 0]) / np.where(sizes > 0, sizes, np.inf)
            expression = expression.then(Scale(factors))
    return expression.then(ranks if transform == "rank" else log1p).noted(_DESCRIPTIONS[transform])


@dataclass(frozen=True, eq=False)
class Scale:
    factors: np.ndarray  # Of each sample.

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        """A constant gene stays constant, or it would become a measure of library size."""
        return np.where(is_constant(values)[:, None], values, values * self.factors)


class _Log1p(EntryStep):
    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries:
        return entries._replace(values=np.log1p(entries.values))


log1p = _Log1p()


def ranks(values: np.ndarray, names: np.ndarray) -> np.ndarray:
    return mean_ranks(values)
