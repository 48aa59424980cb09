"""Ridge regressions of every gene on a set of genes, from one matrix inverse.

If the rows of V are the set's vectors, the coefficient of its member r in the regression of a
target t is v_r (VᵀV + λI)⁻¹ v_t. A target that is itself a member is left out of its own
regression by a factor that is the same for all r, which the target's z-scores remove.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskgrn.execution.grid import even_chunks, spans
from daskgrn.methods.consensus.profiles import GENES_PER_TASK, Profiles, correlations
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.pairs.ranking import strongest_in_rows

TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Regressions:
    profiles: Profiles
    recipe: Recipe
    inverses: tuple[np.ndarray, ...]  # For the regulators, then for all genes if there are more.
    metric: np.ndarray  # In which neighbours are found.
    lengths: np.ndarray  # Of the vectors, in that metric.

    @classmethod
    def fit(cls, profiles: Profiles, regulators: np.ndarray, recipe: Recipe) -> Self:
        vectors = profiles.vectors
        pieces = spans(even_chunks(len(vectors), GENES_PER_TASK))
        grams = [_gram(vectors, [piece[np.isin(piece, regulators)] for piece in pieces])]
        if len(regulators) < len(vectors):
            grams.append(_gram(vectors, pieces))
        # A module of n genes has an eigenvalue near n. Flattening those above the size of a
        # neighbourhood keeps broad programmes, such as growth, from choosing the neighbours.
        metric = _inverse(grams[-1], recipe.neighbours)
        squares = np.concatenate([((vectors[p] @ metric) * vectors[p]).sum(1) for p in pieces])
        inverses = tuple(_inverse(gram, recipe.penalty) for gram in grams)
        return cls(profiles, recipe, inverses, metric, np.sqrt(squares.clip(TINY)))

    def coefficients(self, regulators: np.ndarray) -> list[np.ndarray]:
        """For each set, the absolute coefficients (target, regulator); 0 for a gene on itself."""
        vectors, expression = self.profiles.vectors, self.profiles.expression
        found = [vectors @ (inverse @ vectors[regulators].T) for inverse in self.inverses]
        if expression is not None:
            # What the anchors miss is shrunk as if each gene were alone in its direction.
            missed = correlations(expression, expression.select(genes=regulators))
            missed -= vectors @ vectors[regulators].T
            missed /= 1 + self.recipe.penalty
            found = [np.add(values, missed, out=values) for values in found]
        for values in found:
            np.abs(values, out=values)
            values[regulators, np.arange(len(regulators))] = 0
        return found

    def neighbours(self, genes: np.ndarray) -> dict[str, np.ndarray]:
        """The genes most like each of these, and their shares of its neighbourhood."""
        vectors = self.profiles.vectors
        similarity = vectors[genes] @ self.metric @ vectors.T
        similarity /= self.lengths
        np.abs(similarity, out=similarity)
        similarity[np.arange(len(genes)), genes] = -1
        count = min(self.recipe.neighbours, len(vectors) - 1)
        nearest, closeness = strongest_in_rows(similarity, count)
        shares = np.square(closeness)
        return {"nearest": nearest, "shares": shares / shares.sum(1, keepdims=True).clip(TINY)}


def _gram(vectors: np.ndarray, pieces: list[np.ndarray]) -> np.ndarray:
    gram = np.zeros((vectors.shape[1],) * 2)
    for piece in pieces:
        rows = vectors[piece].astype(float)
        gram += rows.T @ rows
    return gram


def _inverse(gram: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32)
