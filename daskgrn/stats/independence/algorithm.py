"""Algorithm 1 of Uda (2020) for one pair of genes or of gene sets."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from daskgrn.stats.independence.hkrr import regress
from daskgrn.stats.independence.spaces import FullSpace, LowRankSpace

ENOUGH = 100  # Permuted statistics that must reach J to stop: p is then known within 10%.
# p_max is a check, read against 0.05 or so, so it needs few permutations.
CHECK_ENOUGH, CHECK_PERMUTATIONS = 20, 999
TIED_SHARE = 0.1


class Result(NamedTuple):
    statistic: float
    p_value: float
    p_max: float
    reliability: float
    permutations: int


UNTESTED = Result(0.0, 1.0, 1.0, 1.0, 0)


def judge_pair(
    x: np.ndarray,
    y: np.ndarray,
    z: FullSpace | LowRankSpace,
    permutations: int,
    random: np.random.Generator,
) -> Result:
    """Test x against y, each genes × samples, given Z."""
    x, y = (side[np.ptp(side, axis=1) > 0] for side in (x, y))
    if not len(x) or not len(y):
        return UNTESTED
    genes, grid = np.concatenate([x, y]), z.grid
    if grid.scaled:
        genes = np.array([_untied(gene, random) for gene in genes])
    residuals = np.array([fit.residuals / fit.sigma for fit in regress(genes, *z.kernels(), grid)])
    if grid.scaled:  # J is then comparable between pairs, and can order those with equal p-values.
        residuals /= residuals.std(1, keepdims=True)
    statistic, test, checks = z.tests(residuals[: len(x)], residuals[len(x) :])
    p_value, reliability, done = test(permutations, ENOUGH, random)
    limit = min(permutations, CHECK_PERMUTATIONS)
    p_max = max(check(limit, CHECK_ENOUGH, random).p_value for check in checks)
    return Result(statistic, p_value, p_max, reliability, done)


def _untied(gene: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A gene with many equal values as normal scores, its ties in random order.

    Otherwise its zeros would leave the residual −m(z) / σ(z), a function of Z, and two sparse
    genes would look dependent. Noise that is independent of everything keeps the null true.
    """
    if np.unique_counts(gene).counts.max() <= max(2, TIED_SHARE * len(gene)):
        return gene
    ranks = np.lexsort((random.random(len(gene)), gene)).argsort()
    return ndtri((ranks + 0.5) / len(gene))
