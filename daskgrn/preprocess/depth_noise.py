"""Depths for so many samples that the noise in their estimate would link the genes.

A depth comes from the same counts that it corrects. So a gene that is high by chance makes its
sample seem deeper, and lowers all the others. Noise as large as the estimate's own, added to the
depth, raises all genes together by just as much. That holds for every pair only if each gene is
weighted by its variance at a given depth, so the depths are first estimated again in that way.
"""

import numpy as np
import pandas as pd

from daskgrn.expression import Expression
from daskgrn.preprocess.depth import HARMLESS_NOISE
from daskgrn.preprocess.survey import Survey
from daskgrn.seeds import generator

LEAST_OWN_VARIANCE = 0.15  # As a share of a gene's whole variance, so that no gene rules the depth.


def independent_depths(expression: Expression, survey: Survey, seed: int) -> np.ndarray:
    """The survey's own, unless their noise would show."""
    information = survey.weights * survey.means
    shares, samples = information / information.sum(), len(survey.depths)
    # Two leading genes would correlate by about half their share.
    if shares.max() / 2 * samples**0.5 < HARMLESS_NOISE:
        return survey.depths
    spread = (survey.depths.var() - survey.depth_noise) / (1 - np.square(shares).sum())
    own = np.maximum(1 - information * spread, LEAST_OWN_VARIANCE)
    # Each gene's variance beyond counting noise, as a multiple of that, at the mean depth.
    excess = np.maximum(own / survey.weights.clip(1e-300) - 1, 0) / (1 + spread)
    # Counting noise weighs more than it does at that depth, since it grows in shallow samples.
    weights = (survey.weights > 0) / (1 + spread + excess)
    weights /= (weights * survey.means).sum()  # Not by BLAS, which rounds by its threads.
    depths = _weighted_totals(expression, pd.Series(weights, expression.genes))
    counting = weights**2 * survey.means
    variances = counting.sum() / depths.clip(counting.sum()) + (counting * excess).sum()
    ranks = np.argsort(depths, kind="stable").argsort()
    draws = generator(seed, "depth noise").standard_normal(samples)[ranks]
    return depths * np.exp(np.sqrt(variances) * draws)


def _weighted_totals(expression: Expression, weights: pd.Series) -> np.ndarray:
    def of_block(block: Expression) -> np.ndarray:
        slabs = (weights[names].to_numpy() @ entries.sparse() for entries, names in block.entries())
        return sum(slabs, np.zeros(len(block.samples)))

    return sum(expression.by_block(of_block), np.zeros(len(expression.samples)))
