"""Each gene as a point on a sphere, near the genes that are expressed as it is."""

import numpy as np

from daskgrn.execution.lazy import shared, task
from daskgrn.execution.running import compute
from daskgrn.execution.workspace import Workspace
from daskgrn.expression import Expression
from daskgrn.pairs.profiles import by_piece, gene_profiles, summed_gram
from daskgrn.pairs.ranking import strongest_in_rows

AXES = 128  # Later ones hold little but noise.
ANCHORS = 1024
# Larger programmes than this many genes, or this share of them, all count alike.
FLATTENING = 20
FLATTENING_SHARE = 1 / 300
NEIGHBOURS = 10
PULL = 0.5  # Of a gene's neighbours, which even out its noise.
_STRIP = 256
_TINY = 1e-30


def gene_points(expression: Expression, workspace: Workspace, name: str, seed: int) -> np.ndarray:
    """Genes × axes. A constant gene lies at the centre, equally far from all others."""
    varying = expression.select(genes=~expression.constant)
    vectors = gene_profiles(varying, np.zeros(0, int), workspace, name, seed, ANCHORS).vectors
    axes = task(_axes, summed_gram(vectors), max(FLATTENING, FLATTENING_SHARE * len(vectors)))
    found = _unit(np.vstack(compute(by_piece(np.matmul, vectors, axes), "Projecting")))
    sent = shared(found)
    strips = [task(_pulled, sent, start) for start in range(0, len(found), _STRIP)]
    points = np.zeros((len(expression.genes), found.shape[1]), np.float32)
    points[~expression.constant] = np.vstack(compute(strips, "Neighbours"))
    return points


def _axes(gram: np.ndarray, flattening: float) -> np.ndarray:
    sizes, axes = np.linalg.eigh(gram)
    return (axes / np.sqrt(sizes.clip(0) + flattening))[:, -AXES:].astype(np.float32)


def _pulled(points: np.ndarray, start: int) -> np.ndarray:
    own = points[start : start + _STRIP].copy()  # BLAS rounds otherwise for one array twice.
    similarity = own @ points.T
    np.fill_diagonal(similarity[:, start:], 0)
    nearest, closeness = strongest_in_rows(similarity, min(NEIGHBOURS, len(points)))
    shares = closeness.clip(0) ** 2
    shares /= shares.sum(1, keepdims=True) + _TINY
    return _unit(own + PULL * np.einsum("gn,gna->ga", shares, points[nearest]))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + _TINY)
