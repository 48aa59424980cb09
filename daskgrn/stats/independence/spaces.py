"""Z as kernels over the samples, and the tests that go with each form: whole, or of low rank."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from daskgrn.stats.independence.hsic import (
    centred_gram,
    hsic,
    hsic_of_features,
    leading_features,
    squared_distances,
    typical_distance,
)
from daskgrn.stats.independence.low_rank import (
    gaussian_features,
    principal_components,
    spread_samples,
)
from daskgrn.stats.independence.permutations import (
    RANK,
    Outcome,
    null_of_features,
    null_of_grams,
    permutation_test,
)
from daskgrn.stats.independence.ridge import FullKernel, Kernel, LowRankKernel
from daskgrn.stats.independence.settings import Grid
from daskgrn.stats.independence.shifts import shift_test

MIN_RANK, MAX_RANK, SAMPLES_PER_RANK = 32, 64, 16  # For the mean's kernels.
SMOOTH_RANK = 23  # For the wide kernel of σ and of p_max.
RANK_PER_GENE = 12  # For the kernel of a side's residuals.
KEPT_SHARE = 0.99  # Of a kernel's trace, in the components that are permuted.
SAMPLES_PER_REMOVED = 400  # So that removing components of Z changes J's null by about 1%.
MEDIAN_SAMPLES = 100  # Those whose distances give the typical one.

# From the most permutations, the number that must reach J to stop, and a random stream.
Test = Callable[[int, int, np.random.Generator], Outcome]


class Tests(NamedTuple):
    statistic: float
    between_sides: Test
    against_z: list[Test]


class FullSpace:
    """Any Z, from the samples' squared distances. Time grows with the cube of the samples."""

    def __init__(self, distances: np.ndarray, grid: Grid) -> None:
        self.distances = distances / typical_distance(distances) if grid.scaled else distances
        self.grid = grid

    def kernels(self) -> tuple[list[Kernel], list[Kernel]]:
        """For the mean, and for σ."""

        def each(betas: tuple[float, ...]) -> list[Kernel]:
            return [FullKernel(np.exp(-beta * self.distances)) for beta in betas]

        return each(self.grid.mean_betas), each(self.grid.spread_betas)

    def tests(self, x: np.ndarray, y: np.ndarray) -> Tests:
        """For the two sides' residuals."""
        beta = self.grid.hsic_beta
        grams = [centred_gram(squared_distances(side), beta / len(side)) for side in (x, y)]
        statistic, error = hsic(*grams)
        if len(x) == len(y) == 1:
            null = null_of_features(*(leading_features(side[0], beta, RANK) for side in (x, y)))
        else:
            null = null_of_grams(*grams)
        z = centred_gram(self.distances, beta)
        checks: list[Test] = [partial(permutation_test, null_of_grams(g, z), 0) for g in grams]
        return Tests(statistic, partial(permutation_test, null, error), checks)


class LowRankSpace:
    """A Z of few genes, from their values. Time grows as the samples do."""

    def __init__(self, values: np.ndarray, grid: Grid) -> None:
        points = values / np.sqrt(_typical_distance(values)) if grid.scaled else values
        rank = min(max(points.shape[1] // SAMPLES_PER_RANK, MIN_RANK), MAX_RANK)
        self.grid, self.means = grid, [_kernel(points, beta, rank) for beta in grid.mean_betas]
        self.smooth = {
            beta: _kernel(points, beta, SMOOTH_RANK)
            for beta in {*grid.spread_betas, grid.hsic_beta}
        }

    def kernels(self) -> tuple[list[Kernel], list[Kernel]]:
        """For the mean, and for σ."""
        return [*self.means], [self.smooth[beta] for beta in self.grid.spread_betas]

    def tests(self, x: np.ndarray, y: np.ndarray) -> Tests:
        """For the two sides' residuals."""
        beta = self.grid.hsic_beta
        sides = [
            _leading(_kernel(side, beta / len(side), min(RANK_PER_GENE * len(side), MAX_RANK)))
            for side in (x, y)
        ]
        z = _leading(self.smooth[beta])
        checks: list[Test] = [partial(shift_test, z, side, 0) for side in sides]
        first, second = map(self._without_z, sides)
        statistic, error = hsic_of_features(first, second)
        return Tests(statistic, partial(shift_test, first, second, error), checks)

    def _without_z(self, features: np.ndarray) -> np.ndarray:
        """Less what Z predicts of them.

        A mean and a σ leave the residuals' shape, such as the skew of counts, dependent on Z.
        With thousands of samples, two such residuals would look dependent on each other.
        """
        count, ridge = len(features) // SAMPLES_PER_REMOVED, min(self.grid.mean_ridges)
        for kernel in self.means if count else ():
            basis, values = kernel.features[:, :count], kernel.values[:count, None]
            features = features - basis @ (basis.T @ features / (values + ridge))
        return features


def _typical_distance(values: np.ndarray) -> float:
    """Among a few samples, with each gene's highest, since a sparse Z may be 0 in all the rest."""
    some = np.append(spread_samples(values.shape[1], MEDIAN_SAMPLES), values.argmax(1))
    return typical_distance(pdist(values.T[some], "sqeuclidean"))


def _kernel(points: np.ndarray, beta: float, rank: int) -> LowRankKernel:
    return LowRankKernel(*principal_components(gaussian_features(points, beta, rank)))


def _leading(kernel: LowRankKernel) -> np.ndarray:
    cumulative = kernel.values.cumsum()
    return kernel.features[:, : cumulative.searchsorted(KEPT_SHARE * cumulative[-1]) + 1].copy()
