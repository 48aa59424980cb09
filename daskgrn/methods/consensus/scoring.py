"""The scores of a strip of regulators against all targets.

Arrays here are (target, regulator), so that a neighbour's scores are one unbroken row.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskgrn.execution.grid import transposed
from daskgrn.methods.consensus.regression import Regressions


def evidence(model: Regressions, regulators: np.ndarray, mi: np.ndarray) -> list[np.ndarray]:
    return [transposed(mi), *model.coefficients(regulators)]


def evidence_sums(mi: np.ndarray, regulators: np.ndarray, model: Regressions) -> np.ndarray:
    """Sums of the values and of their squares: (kind of evidence, 2, target)."""
    return np.array(
        [
            (values.sum(1, dtype=float), np.einsum("ij,ij->i", values, values, dtype=float))
            for values in evidence(model, regulators, mi)
        ]
    )


@dataclass(frozen=True, eq=False)
class Scorer:
    regulators: np.ndarray  # All of them, as positions among the targets.
    sums: np.ndarray  # `evidence_sums` over all of them.
    neighbourhoods: Any  # A sparse targets × targets array whose rows sum to 1.

    def scores(self, mi: np.ndarray, strip: np.ndarray, model: Regressions) -> np.ndarray:
        """The strip's finished rows (regulator, target)."""
        pooled = own = np.square(self._summed_z_scores(model, strip, mi))
        for _ in range(model.recipe.rounds):
            pooled = self.neighbourhoods @ pooled
            pooled += own
            pooled[strip, np.arange(len(strip))] = 0
        scores = np.sqrt(pooled, out=pooled)
        self._apply_priors(model, strip, scores)
        return transposed(scores)

    def _summed_z_scores(self, model: Regressions, strip: np.ndarray, mi: np.ndarray) -> np.ndarray:
        recipe, kinds = model.recipe, evidence(model, strip, mi)
        ridge = recipe.ridge_on_regulators, recipe.ridge_on_all
        weights = (recipe.mi, *ridge) if len(kinds) == 3 else (recipe.mi, sum(ridge))
        for values, sums, weight in zip(kinds, self.sums, weights, strict=True):
            means, scales = self._background(sums, recipe.borrowed)
            values -= means
            np.maximum(values, 0, out=values)
            values *= scales * weight
        return sum(kinds[1:], kinds[0])

    def _background(self, sums: np.ndarray, borrowed: int) -> np.ndarray:
        """Each target's mean and 1 ÷ standard deviation, as columns."""
        counts = np.full(sums.shape[1], len(self.regulators))
        counts[self.regulators] -= 1
        typical = sums.sum(1, keepdims=True) / counts.sum()
        means, squares = (sums + borrowed * typical) / (counts + borrowed)
        variances = squares - means**2
        variances[variances <= 1e-10 * squares] = np.inf  # Equal values, up to rounding.
        return np.array([means, variances**-0.5], np.float32)[:, :, None]

    def _apply_priors(self, model: Regressions, strip: np.ndarray, scores: np.ndarray) -> None:
        """Both priors are free of the data's unit, and vanish if the genes were standardised."""
        recipe, means, deviations = model.recipe, model.profiles.means, model.profiles.deviations
        # Abundant regulators are measured better, and tend to have more targets.
        level = (means[strip] - np.median(means[self.regulators])) / np.median(deviations)
        scores *= np.exp(recipe.abundance * np.tanh(level)).astype(np.float32)
        # Where either gene could be the cause: a signal fades as it passes on.
        log_variances = 2 * np.log(deviations)
        log_variances = (log_variances - np.median(log_variances)).astype(np.float32)
        lead = np.tanh(log_variances[strip] - log_variances[self.regulators, None])
        lead *= recipe.direction
        scores[self.regulators] *= np.exp(lead, out=lead)
