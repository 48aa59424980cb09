"""Kernel ridge regression with a free bias, and its leave-one-out residuals without refits.

The fit solves C·[α; b] = [targets; 0], where C is K + diag(ridges) bordered by ones. Sample i's
leave-one-out residual is then αᵢ / (C⁻¹)ᵢᵢ (Cawley and Talbot 2004).
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from daskgrn.kernels.jit import kernel


def _lapack(name: str, arguments: int) -> Any:
    """SciPy's routine for use in a kernel, where it runs without the GIL."""
    add_symbol(f"daskgrn_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"daskgrn_{name}", types.void(*[types.voidptr] * arguments))


_cholesky = _lapack("dpotrf", 5)
_invert_triangle = _lapack("dtrtri", 6)
_LOWER, _NOT_UNIT = ord("L"), ord("N")


@kernel
def fit_ridge(
    gram: np.ndarray, targets: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """α and the leave-one-out residuals. The fitted values are targets − ridges·α."""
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


def residuals_by_ridge(gram: np.ndarray, genes: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """Unweighted leave-one-out residuals, genes × ridges × samples, from one decomposition."""
    values, vectors = np.linalg.eigh(centred(gram))
    left_over = ridges[:, None] / (values + ridges[:, None])
    projected = (genes - genes.mean(1, keepdims=True)) @ vectors
    return (projected[:, None] * left_over) @ vectors.T / (left_over @ vectors.T**2 - 1 / len(gram))
