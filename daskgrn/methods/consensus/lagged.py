"""The consensus for time courses: the direct evidence alone, with the targets one step on.

The modules and the priors stand in for a direction, which time gives better.
"""

import numpy as np

from daskgrn.execution.lazy import shared, task
from daskgrn.methods.consensus.model import inverse
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.pairs.matrix import PairMatrix, PerRow
from daskgrn.pairs.profiles import Profiles, summed_gram


def lagged_scores(strips: PairMatrix, profiles: Profiles, recipe: Recipe) -> PairMatrix:
    """`profiles` are those of the regulators, and then those of the targets."""
    regulators, targets = np.split(profiles.vectors, [len(strips.regulators)])
    ridge = task(inverse, summed_gram(regulators), recipe.penalty)
    return strips.map_blocks(_scores, PerRow(regulators), ridge, shared(targets), costly=True)


def _scores(
    mi: np.ndarray, regulators: np.ndarray, ridge: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    return np.sqrt(mi * np.abs(regulators @ ridge @ targets.T))
