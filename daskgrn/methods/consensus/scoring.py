"""The scores of a strip of regulators against all targets. Arrays are (target, regulator)."""

from dataclasses import dataclass

import numpy as np

from daskgrn.execution.grid import transposed
from daskgrn.methods.consensus.model import TINY, Model


def evidence(mi: np.ndarray, strip: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The direct evidence and that of the modules, both 0 where a gene meets itself."""
    direct, modules = model.coefficients(strip), model.module_similarities(strip)
    for values in direct, modules:
        np.abs(values, out=values)
    direct **= 1 - model.recipe.share_of_mi
    direct *= transposed(mi).clip(0) ** model.recipe.share_of_mi
    own = strip, np.arange(len(strip))
    direct[own] = modules[own] = 0
    return direct, modules


def evidence_sums(mi: np.ndarray, strip: np.ndarray, model: Model) -> np.ndarray:
    """For each target, the sums of the direct evidence, its square, and the modules' square."""
    direct, modules = evidence(mi, strip, model)
    squares = (np.einsum("ij,ij->i", values, values, dtype=float) for values in (direct, modules))
    return np.array([direct.sum(1, dtype=float), *squares])


@dataclass(frozen=True, eq=False)
class Scorer:
    regulators: np.ndarray  # All of them, as positions among the targets.
    sums: np.ndarray  # `evidence_sums` over all of them.

    def scores(self, mi: np.ndarray, strip: np.ndarray, model: Model) -> np.ndarray:
        """The strip's finished rows (regulator, target)."""
        recipe, (scores, modules) = model.recipe, evidence(mi, strip, model)
        means, scales = self._background()
        scores -= means
        np.maximum(scores, 0, out=scores)
        scores *= scales * recipe.direct
        # One scale for all targets: a scale for each would lift those that are only noise.
        typical = np.sqrt(self.sums[2].mean() / len(self.regulators) + TINY)
        modules *= recipe.modules * min(1, len(modules) / recipe.genes_for_full_weight) / typical
        scores += modules
        self._apply_priors(model, strip, scores)
        return transposed(scores)

    def _background(self) -> np.ndarray:
        """Each target's mean direct evidence and 1 ÷ its standard deviation, as columns."""
        sums, count = self.sums[:2], len(self.regulators)
        # One more value, typical of all targets, lets a list of one regulator be scored.
        means, squares = (sums + sums.mean(1, keepdims=True) / count) / (count + 1)
        variances = squares - means**2
        variances[variances <= 1e-10 * squares] = np.inf  # Equal values, up to rounding.
        return np.array([means, variances**-0.5], np.float32)[:, :, None]

    def _apply_priors(self, model: Model, strip: np.ndarray, scores: np.ndarray) -> None:
        """Both priors are free of the data's unit. Ranks and standardising all but erase them."""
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
