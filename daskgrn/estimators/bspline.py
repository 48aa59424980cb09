"""B-spline MI (Daub et al. 2004, BMC Bioinformatics 5:118).

Each sample is shared among `order` neighbouring bins by B-spline weights. MI is the plug-in
value of the joint table, Σ p·ln(p / (p_x·p_y)).
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import polynomial

from daskgrn import options
from daskgrn.entries import offsets
from daskgrn.errors import check_integer
from daskgrn.estimators.base import Prepared
from daskgrn.estimators.binning import bin_counts, check_bins, typical_bins
from daskgrn.estimators.bspline_dense import dense_tile
from daskgrn.estimators.bspline_levels import BSplineOfLevels
from daskgrn.estimators.bspline_sparse import sparse_tile
from daskgrn.estimators.histogram import MaximumLikelihood
from daskgrn.kernels.splines import CHUNK, Genes, locate

HIGHEST_ORDER = 8
# Visiting only shared non-zeros wins for a gene whose density is below its bins times this.
SPARSE_DENSITY_PER_BIN = 1 / 150


@dataclass(frozen=True)
class BSpline:
    name = "bspline"
    bins: int | options.BinRule = options.BINS
    order: int = 4
    binning = "width"
    follows_density = True

    def __post_init__(self) -> None:
        check_integer("order", self.order, 1, HIGHEST_ORDER)
        check_bins(self.bins, least=max(2, self.order))

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        if self.order == 1:
            return MaximumLikelihood(self.bins).prepare(values, names)
        bins = np.maximum(bin_counts(values, self.bins), self.order)
        return bins, *locate(values, bins, polynomial_pieces(self.order))

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        if self.order == 1:
            return MaximumLikelihood(self.bins).tile(rows, columns, samples, upper)
        bins, lengths = columns[:2]
        mi = np.zeros((len(rows[0]), len(bins)), np.float32)
        # The kernel depends on the column gene alone, so tiling cannot change a value.
        sparse = lengths < samples * bins * SPARSE_DENSITY_PER_BIN
        by_bins = np.argsort(bins, kind="stable")
        genes = self._indexed(rows, samples), self._indexed(columns, samples)
        # A tuple's length is part of its type, so each order compiles to its own unrolled code.
        degrees = tuple(range(1, self.order))
        for fill, chosen in ((dense_tile, ~sparse), (sparse_tile, sparse)):
            if chosen.any():
                order = by_bins[chosen[by_bins]]
                fill(mi, *genes, order, polynomial_pieces(self.order), degrees, samples, upper)
        return mi

    def by_levels(self, samples: int) -> BSplineOfLevels | None:
        if self.order == 1 or self.bins in ("freedman-diaconis", "bayesian-blocks"):
            return None
        bins = max(self.order, typical_bins(self.bins, samples))
        return BSplineOfLevels(self, bins, polynomial_pieces(self.order))

    def _indexed(self, genes: Prepared, samples: int) -> Genes:
        bins, _, margins, segment_sizes, places, positions = genes
        segments = (bins - self.order + 1) * -(-samples // CHUNK)
        return Genes(
            bins,
            offsets(bins),
            margins,
            offsets(segments),
            offsets(segment_sizes),
            places,
            positions,
        )

    def nanoseconds(self, samples: int, density: float) -> float:
        bins = max(self.order, typical_bins(self.bins, samples))
        per_sample = min(0.008 * bins * self.order, 0.4 * density * self.order**2)
        return samples * density * per_sample + 0.3 * bins**2


@cache
def polynomial_pieces(order: int) -> np.ndarray:
    """The weights within a knot interval, as polynomials in the distance from its middle.

    Indexed by intervals to the left, intervals to the right (both at most order − 1), which of
    the interval's bins, and power.
    """
    pieces = np.zeros((order,) * 4, np.float32)
    for left, right in np.ndindex(order, order):
        knots = np.clip(np.arange(1 - order, order + 1), -left, right + 1) - 0.5
        weights: list[np.ndarray] = [np.ones(1)]
        for degree in range(1, order):  # The Cox-de Boor recursion.
            raised: list[np.ndarray] = [np.zeros(1)] * (degree + 1)
            for index, weight in enumerate(weights):
                low, high = knots[order - degree + index], knots[order + index]
                rising = polynomial.polymul(weight, [-low, 1]) / (high - low)
                raised[index] = polynomial.polyadd(
                    raised[index], polynomial.polysub(weight, rising)
                )
                raised[index + 1] = rising
            weights = raised
        for index, weight in enumerate(weights):
            pieces[left, right, index, : len(weight)] = weight
    return pieces
