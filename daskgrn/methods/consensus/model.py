"""Ridge coefficients and the similarity of modules, for a few regulators at a time.

If the rows of V are the regulators' vectors, the coefficient of r in the regression of t is
v_r (VᵀV + λI)⁻¹ v_t. Leaving t out of its own regression would change that by one factor for all
r, which the target's z-scores remove. The similarity of two genes is their cosine in a metric of
the same form, in which V has all the genes.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskgrn.execution.grid import even_chunks, spans
from daskgrn.execution.lazy import shared, task
from daskgrn.execution.running import compute
from daskgrn.execution.store import Part
from daskgrn.execution.workspace import Workspace
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.pairs.profiles import Profiles, by_piece, summed_gram
from daskgrn.pairs.ranking import strongest_in_rows

TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Model:
    """Its results are (target, regulator), so that a neighbour's values are one unbroken row."""

    profiles: Profiles
    recipe: Recipe
    ridge: np.ndarray  # (VᵀV + λI)⁻¹ for the regressions.
    metric: np.ndarray  # The same for the similarities.
    lengths: np.ndarray  # Of the vectors, in that metric.
    shares: Any  # Sparse, genes × genes: each gene's neighbours, with their signed weights.

    @classmethod
    def fit(
        cls,
        profiles: Profiles,
        regulators: np.ndarray,
        recipe: Recipe,
        height: int,
        workspace: Workspace,
        name: str,
    ) -> Self:
        """A task finds the neighbours of `height` genes."""
        from scipy.sparse import csr_array

        vectors, genes = profiles.vectors, len(profiles.vectors)
        of_all = summed_gram(vectors)
        of_regulators = of_all if len(regulators) == genes else summed_gram(vectors[regulators])
        inverses = (
            task(inverse, of_regulators, recipe.penalty),
            task(inverse, of_all, recipe.flattening * genes),
        )
        measured = task(np.concatenate, by_piece(_lengths, vectors, inverses[1]))
        ridge, metric, lengths = compute([*inverses, measured], "Regressions")
        count = min(recipe.neighbours, genes - 1)
        space = [shared(array) for array in (vectors, metric, lengths)]
        searches = [
            task(_neighbours, span, count, *space) for span in spans(even_chunks(genes, height))
        ]
        parts = workspace.run_checkpointed(f"{name}-neighbours", searches, "Neighbours")
        nearest, shares = (np.vstack([p[field] for p in parts]) for field in ("nearest", "shares"))
        entries = shares.ravel(), nearest.ravel(), np.arange(genes + 1) * count
        return cls(profiles, recipe, ridge, metric, lengths, csr_array(entries, (genes, genes)))

    def coefficients(self, regulators: np.ndarray) -> np.ndarray:
        vectors = self.profiles.vectors
        return vectors @ (self.ridge @ vectors[regulators].T)

    def module_similarities(self, regulators: np.ndarray) -> np.ndarray:
        vectors, members = self.profiles.vectors, self.shares[regulators]
        for _ in range(self.recipe.rounds - 1):
            members = members @ self.shares
        modules = members.multiply(1 / self.lengths).tocsr() @ vectors
        similarities = vectors @ (self.metric @ modules.T)
        similarities /= self.lengths[:, None]
        for _ in range(self.recipe.rounds):
            similarities = self.shares @ similarities
        return similarities


def inverse(gram: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32)


def _lengths(vectors: np.ndarray, metric: np.ndarray) -> np.ndarray:
    return np.sqrt(((vectors @ metric) * vectors).sum(1).clip(TINY))


def _neighbours(
    genes: np.ndarray, count: int, vectors: np.ndarray, metric: np.ndarray, lengths: np.ndarray
) -> Part:
    """The genes most like or opposite to each of these. The signed shares' sizes sum to 1."""
    similarity = vectors[genes] @ metric @ vectors.T
    similarity /= lengths
    closeness = np.abs(similarity)
    closeness[np.arange(len(genes)), genes] = -1
    nearest, closeness = strongest_in_rows(closeness, count)
    shares = np.take_along_axis(similarity, nearest, 1) / closeness.sum(1, keepdims=True).clip(TINY)
    return {"nearest": nearest, "shares": shares}
