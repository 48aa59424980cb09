"""Kernel ridge regression over genes: how far a gene's company favours each regulator.

The examples are the prior's targets, and some other genes to tell them from. One factorisation
serves every regulator. An example is predicted from the others alone, which has a closed form.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from daskgrn.execution.lazy import shared, task
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow
from daskgrn.seeds import stream_numbers

SHARPNESS = 3  # The kernel is exp(SHARPNESS × (cosine − 1)).
MIN_OTHERS, MAX_OTHERS = 512, 2048
# A factorisation grows with the cube of its examples. With more, the genes are divided into regions
# of similar ones, each with a regression of its own. BLAS rounds by shape, so no size may vary.
MAX_EXAMPLES = 4096
BLOCK_WIDTH = 1024
BLOCK_HEIGHT = 256


@dataclass(frozen=True, eq=False)
class Examples:
    weights: csr_array  # The prior's regulators × all genes.
    genes: np.ndarray  # In a random order that follows their names.
    counts: np.ndarray  # For each of all genes, how many it stands for; 0 if it is no example.

    @classmethod
    def drawn(cls, weights: csr_array, names: np.ndarray, seed: int) -> Self:
        order = np.argsort(stream_numbers(seed, "examples", names))
        counts = (np.bincount(weights.indices, minlength=len(names)) > 0).astype(float)
        others = order[counts[order] == 0]
        chosen = others[: int(np.clip(counts.sum(), MIN_OTHERS, MAX_OTHERS))]
        counts[chosen] = len(others) / max(1, len(chosen))
        return cls(weights, order[counts[order] > 0], counts)

    @property
    def totals(self) -> np.ndarray:
        return self.weights.sum(1)


class _Fit(NamedTuple):
    genes: np.ndarray  # The region's examples, sorted.
    inverse: np.ndarray


class _Smoother(NamedTuple):
    """A block of genes' predictions as sums over the examples, of which their own has no share."""

    genes: np.ndarray
    examples: np.ndarray
    shares: np.ndarray


def deviations(mi: PairMatrix, points: np.ndarray, examples: Examples, ridge: float) -> PairMatrix:
    """The predicted weights less each regulator's mean, with the targets in an order of their own.

    `mi` names the prior's regulators and all genes.
    """
    sent, smoothers = shared(points), []
    regions = _regions(points, np.arange(len(points)), examples.counts > 0)
    for region in regions:
        fit = task(_fit, sent, np.intersect1d(region, examples.genes), ridge)
        blocks = (region[at : at + BLOCK_WIDTH] for at in range(0, len(region), BLOCK_WIDTH))
        smoothers += [task(_smoother, sent, fit, block) for block in blocks]
    targets = mi.targets[np.concatenate(regions)]
    layout = mi.reindex(targets=targets, height=BLOCK_HEIGHT, width=BLOCK_WIDTH)
    rows = PerRow(np.arange(len(mi.regulators)))
    return layout.generate(_deviations, shared(examples), rows, PerColumn(smoothers), costly=True)


def _regions(points: np.ndarray, genes: np.ndarray, is_example: np.ndarray) -> list[np.ndarray]:
    """Halved along their longest axis, between whole blocks, until each has few enough examples."""
    if is_example[genes].sum() <= MAX_EXAMPLES:
        return [genes]
    axis = np.linalg.eigh(np.cov(points[genes].T))[1][:, -1]
    genes = genes[np.argsort(points[genes] @ (axis * np.sign(axis[np.abs(axis).argmax()])))]
    middle = np.median(np.flatnonzero(is_example[genes]))
    halves = np.split(genes, [BLOCK_WIDTH * round(middle / BLOCK_WIDTH)])
    return [region for half in halves for region in _regions(points, half, is_example)]


def _kernel(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    values = (SHARPNESS * rows) @ columns.T
    values -= SHARPNESS
    return np.exp(values, out=values)


def _fit(points: np.ndarray, genes: np.ndarray, ridge: float) -> _Fit:
    kernel = _kernel(points[genes], points[genes])
    kernel[np.diag_indices(len(genes))] += ridge
    factor, _ = lapack.spotrf(kernel.T, overwrite_a=True)
    upper, _ = lapack.spotri(factor, overwrite_c=True)
    upper += np.triu(upper, 1).T
    return _Fit(genes, upper.T)


def _smoother(points: np.ndarray, fit: _Fit, genes: np.ndarray) -> _Smoother:
    shares, known = np.empty((len(genes), len(fit.genes)), np.float32), np.isin(genes, fit.genes)
    shares[~known] = _kernel(points[genes[~known]], points[fit.genes]) @ fit.inverse
    own = fit.genes.searchsorted(genes[known])
    shares[known] = fit.inverse[own] / -fit.inverse[own, own, None]
    shares[known, own] = 0
    return _Smoother(genes, fit.genes, shares)


def _deviations(examples: Examples, rows: np.ndarray, smoother: _Smoother) -> np.ndarray:
    weights = examples.weights[rows]
    of_others = weights.sum(1)[:, None] - weights[:, smoother.genes].toarray()
    others = len(examples.genes) - (examples.counts[smoother.genes] > 0)
    predicted = weights[:, smoother.examples].toarray() @ smoother.shares.T
    return predicted - of_others * (smoother.shares.sum(1) / others).astype(np.float32)
