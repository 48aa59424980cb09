"""Algorithm 1 of Uda (2020) for one pair of genes or of gene sets."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from daskgrn.stats.independence.hkrr import regress, typical_distance
from daskgrn.stats.independence.hsic import centred_gram, hsic, leading_features, squared_distances
from daskgrn.stats.independence.permutations import (
    RANK,
    null_of_features,
    null_of_grams,
    permutation_test,
)
from daskgrn.stats.independence.settings import Grid

ENOUGH = 100  # Permuted statistics that must reach J to stop: p is then known within 10%.
# p_max is a check, read against 0.05 or so, and each of its permutations costs samples².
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
    distances: np.ndarray,
    grid: Grid,
    permutations: int,
    random: np.random.Generator,
) -> Result:
    """Test x against y, each genes × samples, given the samples' squared distances in Z."""
    x, y = (side[np.ptp(side, axis=1) > 0] for side in (x, y))
    if not len(x) or not len(y):
        return UNTESTED
    genes = np.concatenate([x, y])
    if grid.scaled:
        genes = np.array([_untied(gene, random) for gene in genes])
        distances = distances / typical_distance(distances)
    sides = np.split(_residuals(genes, distances, grid), [len(x)])
    grams = [centred_gram(squared_distances(side), grid.hsic_beta / len(side)) for side in sides]
    statistic, error = hsic(*grams)
    if len(x) == len(y) == 1:
        null = null_of_features(*(leading_features(s[0], grid.hsic_beta, RANK) for s in sides))
    else:
        null = null_of_grams(*grams)
    p_value, reliability, done = permutation_test(null, error, permutations, ENOUGH, random)
    p_max = _against_z(grams, centred_gram(distances, grid.hsic_beta), permutations, random)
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


def _residuals(genes: np.ndarray, distances: np.ndarray, grid: Grid) -> np.ndarray:
    residuals = np.array([fit.residuals / fit.sigma for fit in regress(genes, distances, grid)])
    # At unit variance J is comparable between pairs, and can order those with equal p-values.
    return residuals / residuals.std(1, keepdims=True) if grid.scaled else residuals


def _against_z(
    grams: list[np.ndarray], z: np.ndarray, permutations: int, random: np.random.Generator
) -> float:
    limit = min(permutations, CHECK_PERMUTATIONS)
    return max(
        permutation_test(null_of_grams(gram, z), 0, limit, CHECK_ENOUGH, random).p_value
        for gram in grams
    )
