"""What kind of values these are, and the counts that normalised values still hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from daskgrn.entries import Entries
from daskgrn.expression import EntryStep, Expression
from daskgrn.preprocess.survey import Survey

Kind = Literal["counts", "abundances", "other"]

LARGEST_LOGARITHM = 32  # No count reaches 2³².
LARGEST_COUNT = 1e15  # Nor does any abundance reach this.
DEEP_MEAN_COUNT = 50  # Bulk samples are well above this, and single cells well below.
EVEN_TOTALS = 0.1  # Totals whose logarithms vary less than this have been normalised.
MAX_STEADY_SHARE = 0.1  # Counts vary at least as Poisson's do; low FPKM values vary far less.
_PROBED_VALUES = 1 << 21


def kind_of(survey: Survey) -> Kind:
    """Counts may be fractional. Abundances are on a linear scale too, as TPM are."""
    varies = survey.seen > 0
    if (
        survey.lowest[varies].min(initial=0) < 0
        or survey.highest[varies].max(initial=0) > LARGEST_COUNT
    ):
        return "other"
    if survey.whole_share >= 0.5:
        return "counts"
    if survey.highest[varies].max(initial=0) <= LARGEST_LOGARITHM:
        return "other"
    normalised = np.log(survey.totals[survey.totals > 0]).std() < EVEN_TOTALS
    return "abundances" if normalised or survey.steady_share > MAX_STEADY_SHARE else "counts"


@dataclass(frozen=True, eq=False)
class Unnormalise(EntryStep):
    """Back from log(1 + count ÷ size) to the count, or from count ÷ size without a base."""

    base: float | None
    smallest: np.ndarray  # Of each sample: the value that stands for one count.

    def linear(self, values: np.ndarray) -> np.ndarray:
        return values if self.base is None else np.expm1(values * np.log(self.base))

    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries:
        values = np.rint(self.linear(entries.values) / self._units[entries.samples])
        return entries._replace(values=values)

    @cached_property
    def _units(self) -> np.ndarray:
        return self.linear(self.smallest)


def some_genes(expression: Expression, survey: Survey, most: int = _PROBED_VALUES) -> np.ndarray:
    """The values of enough genes to judge the rest by, whatever their order."""
    varies = np.flatnonzero(survey.seen)
    step = max(1, len(varies) * len(expression.samples) // _PROBED_VALUES, len(varies) // most)
    by_name = varies[np.argsort(expression.genes[varies].astype(str))]
    return expression.select(genes=np.sort(by_name[::step])).dense()


def hidden_counts(expression: Expression, survey: Survey) -> Unnormalise | None:
    """The way back to counts, if each sample's values are multiples of its smallest.

    Logged bulk data is left as its owner made it.
    """
    varies = np.flatnonzero(survey.seen)
    if not len(varies) or survey.lowest[varies].min() != 0 or survey.whole_share > 0.99:
        return None
    values = some_genes(expression, survey)
    rows, samples = np.nonzero(values)
    logged = survey.highest[varies].max() <= LARGEST_LOGARITHM
    for base in (None, np.e, 2.0, 10.0) if logged else (None,):
        way = Unnormalise(base, survey.smallest)
        units = way.linear(survey.smallest[samples])
        counts = way.linear(values[rows, samples]) / units
        small = counts[(counts > 1.001) & (counts < 10.5)]
        # Rounded values are multiples of their last digit, but that is the same in all samples.
        usual = np.median(units)
        rounded = (units == usual).mean() > 0.5 and not (base and np.isclose(usual, 1, 0.02))
        if len(small) >= 30 and (abs(small - np.rint(small)) < 0.1).mean() > 0.8 and not rounded:
            return None if base and counts.sum() >= DEEP_MEAN_COUNT * values.size else way
    return None
