"""Kernel ridge regression with a free bias, and its leave-one-out residuals without refits.

The fit solves C·[α; b] = [targets; 0], where C is K + diag(ridges) bordered by ones. Sample i's
leave-one-out residual is then αᵢ / (C⁻¹)ᵢᵢ (Cawley and Talbot 2004). If K is F·Fᵀ for a
narrow F, the same fit is a linear regression on F.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from daskgrn.kernels.jit import kernel

BAND = 512  # Samples at a time, so that the products of their features stay in the cache.


class Kernel(Protocol):
    """K, over the samples."""

    def fit(self, targets: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """α and the leave-one-out residuals. The fitted values are targets − ridges·α."""

    def residuals_by_ridge(self, genes: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """Unweighted leave-one-out residuals, genes × ridges × samples."""


@dataclass(frozen=True, eq=False)
class FullKernel:
    """A `Kernel` as a samples × samples matrix."""

    gram: np.ndarray

    def fit(self, targets: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _fit_gram(self.gram, targets, ridges)

    def residuals_by_ridge(self, genes: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(centred(self.gram))
        left_over = ridges[:, None] / (values + ridges[:, None])
        projected = (genes - genes.mean(1, keepdims=True)) @ vectors
        scales = left_over @ vectors.T**2 - 1 / len(values)
        return (projected[:, None] * left_over) @ vectors.T / scales


@dataclass(frozen=True, eq=False)
class LowRankKernel:
    """A `Kernel` from its principal components."""

    values: np.ndarray
    features: np.ndarray

    def fit(self, targets: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _fit_features(self.features, targets, ridges)

    def residuals_by_ridge(self, genes: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        samples, genes = len(self.features), genes - genes.mean(1, keepdims=True)
        shrunk = 1 / (self.values + ridges[:, None])
        weights = ((genes @ self.features)[:, None] * shrunk).reshape(-1, len(self.values))
        residuals = np.empty((len(genes), len(ridges), samples))
        for start in range(0, samples, BAND):
            band = slice(start, start + BAND)
            features = self.features[band].T
            fitted = (weights @ features).reshape(len(genes), len(ridges), -1)
            left_over = 1 - 1 / samples - shrunk @ features**2
            residuals[:, :, band] = (genes[:, None, band] - fitted) / left_over
        return residuals


def _lapack(name: str, arguments: int) -> Any:
    """SciPy's routine for use in a kernel, where it runs without the GIL."""
    add_symbol(f"daskgrn_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"daskgrn_{name}", types.void(*[types.voidptr] * arguments))


_cholesky = _lapack("dpotrf", 5)
_invert_triangle = _lapack("dtrtri", 6)
_LOWER, _NOT_UNIT = ord("L"), ord("N")


@kernel
def _fit_gram(
    gram: np.ndarray, targets: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = len(targets)
    root = _inverse_root(gram, ridges)
    solved, solved_ones = root @ (targets @ root), root @ (np.ones(count) @ root)
    weight = solved_ones.sum()
    bias = solved.sum() / weight
    residuals = np.empty(count)
    for i in range(count):
        solved[i] -= bias * solved_ones[i]
        residuals[i] = solved[i] / (root[i, i:] @ root[i, i:] - solved_ones[i] ** 2 / weight)
    return solved, residuals


@kernel
def _fit_features(
    features: np.ndarray, targets: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares weighted by 1 / `ridges`, with a penalty of 1 on all but the bias."""
    samples, rank = features.shape
    system, sums, penalties = np.zeros((rank + 1, rank + 1)), np.zeros(rank + 1), np.ones(rank + 1)
    penalties[rank] = 0
    scales = 1 / np.sqrt(ridges)
    scaled = targets * scales
    for start in range(0, samples, BAND):
        rows = _design(features[start : start + BAND], scales[start : start + BAND])
        system += rows.T @ rows
        sums += scaled[start : start + BAND] @ rows
    root = _inverse_root(system, penalties)
    weights = root @ (sums @ root)
    alpha, residuals = np.empty(samples), np.empty(samples)
    for start in range(0, samples, BAND):
        if samples > BAND:
            rows = _design(features[start : start + BAND], scales[start : start + BAND])
        fitted, whitened = rows @ weights, root.T @ rows.T
        left_over = np.ones(len(rows))
        for column in whitened:
            for i in range(len(rows)):
                left_over[i] -= column[i] ** 2
        for i in range(len(rows)):
            error, scale = scaled[start + i] - fitted[i], scales[start + i]
            alpha[start + i], residuals[start + i] = error * scale, error / (scale * left_over[i])
    return alpha, residuals


@kernel
def _design(features: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The features and a column of ones, each row times its scale."""
    samples, rank = features.shape
    rows = np.empty((samples, rank + 1))
    for i in range(samples):
        source, row, scale = features[i], rows[i], scales[i]
        for j in range(rank):
            row[j] = source[j] * scale
        row[rank] = scale
    return rows


@kernel
def _inverse_root(gram: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """The upper triangular W with W·Wᵀ = (gram + diag(ridges))⁻¹. LAPACK sees it transposed."""
    count = len(ridges)
    root = np.zeros((count, count))
    for i in range(count):
        source, row = gram[i, i:], root[i, i:]
        for j in range(count - i):
            row[j] = source[j]
        row[0] += ridges[i]
    lower, not_unit = np.full(1, _LOWER, np.uint8), np.full(1, _NOT_UNIT, np.uint8)
    size, status = np.full(1, count, np.int32), np.zeros(1, np.int32)
    _cholesky(lower.ctypes, size.ctypes, root.ctypes, size.ctypes, status.ctypes)
    if status[0]:
        raise FloatingPointError("The kernel matrix is not positive definite.")
    _invert_triangle(
        lower.ctypes, not_unit.ctypes, size.ctypes, root.ctypes, size.ctypes, status.ctypes
    )
    return root


def centred(gram: np.ndarray) -> np.ndarray:
    """H·K·H, with H = I − 1/n."""
    means = gram.mean(0)
    result = gram - means
    result -= (means - means.mean())[:, None]
    return result
