"""Gaussian kernels of a few genes as F·Fᵀ, in time and memory linear in the samples.

F is Nyström's approximation. Its landmarks are the pivots of a Cholesky factorisation, each drawn
in proportion to what the earlier ones leave unexplained.
"""

import numpy as np
from scipy.linalg import solve_triangular

from daskgrn.kernels.jit import kernel
from daskgrn.stats.independence.ridge import BAND

LANDMARK_SAMPLES = 2_000  # Those among which the landmarks are sought.
EXPLAINED = 1e-10  # Of a sample's kernel value with itself: less than any ridge could show.
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples are spread evenly, and stand in for random draws.


def spread_samples(samples: int, count: int) -> np.ndarray:
    """`count` positions that follow no period or trend of the samples' order."""
    return (np.arange(count) * _GOLDEN % 1 * samples).astype(int)


def gaussian_features(points: np.ndarray, beta: float, rank: int) -> np.ndarray:
    """F, samples × at most `rank`, for exp(−β·distance²) between the columns of `points`."""
    points = (points - points.mean(1, keepdims=True)) * np.sqrt(beta)
    samples = points.shape[1]
    if samples <= LANDMARK_SAMPLES:
        return np.ascontiguousarray(_pivoted_cholesky(points, rank)[0].T)
    # A sparse gene's highest counts would seldom be drawn.
    some = points.take(np.append(spread_samples(samples, LANDMARK_SAMPLES), points.argmax(1)), 1)
    factor, pivots = _pivoted_cholesky(some, rank)
    landmarks, features = some[:, pivots], np.empty((samples, len(pivots)))
    inverse = solve_triangular(factor[:, pivots], np.eye(len(pivots)))
    for start in range(0, samples, BAND):
        band = _exponents(points, start, min(start + BAND, samples), landmarks)
        np.dot(np.exp(band, out=band).T, inverse, out=features[start : start + BAND])
    return features


@kernel
def _exponents(points: np.ndarray, start: int, stop: int, landmarks: np.ndarray) -> np.ndarray:
    """Minus the squared distances, landmarks × samples, short of where exp gives denormals."""
    exponents = np.zeros((landmarks.shape[1], stop - start))
    for landmark, row in enumerate(exponents):
        for gene in range(len(points)):
            values, centre = points[gene, start:stop], landmarks[gene, landmark]
            for i in range(len(row)):
                row[i] = max(row[i] - (values[i] - centre) ** 2, -100.0)
    return exponents


@kernel
def _pivoted_cholesky(points: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Fᵀ and its pivots."""
    samples = points.shape[1]
    factor, pivots, left = np.empty((rank, samples)), np.empty(rank, np.int64), np.ones(samples)
    for step in range(rank):
        cumulative = np.cumsum(left)
        if cumulative[-1] == 0:
            return factor[:step], pivots[:step]
        pivot = pivots[step] = (cumulative < (step + 1) * _GOLDEN % 1 * cumulative[-1]).sum()
        row = factor[step]
        exponents = _exponents(points, 0, samples, points[:, pivot : pivot + 1])[0]
        for i in range(samples):
            row[i] = np.exp(exponents[i])
        for earlier in factor[:step]:
            weight = earlier[pivot]
            for i in range(samples):
                row[i] -= weight * earlier[i]
        scale = 1 / np.sqrt(left[pivot])
        for i in range(samples):
            row[i] *= scale
            rest = left[i] - row[i] ** 2
            left[i] = rest if rest > EXPLAINED else 0.0
    return factor, pivots


def principal_components(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centred kernel's eigenvalues, falling, and orthogonal features that give it.

    These take the place of `features`, since fresh memory would cost more than the work.
    """
    features -= np.ones(len(features)) @ features / len(features)
    values, vectors = np.linalg.eigh(-(features.T @ features))
    for start in range(0, len(features), BAND):
        features[start : start + BAND] = features[start : start + BAND] @ vectors
    return np.maximum(-values, 0), features
