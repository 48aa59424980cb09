"""The Hilbert-Schmidt independence criterion, J = tr(K·H·L·H) / n², and its jackknife error."""

import numpy as np

from daskgrn.stats.independence.ridge import centred


def squared_distances(genes: np.ndarray) -> np.ndarray:
    """Between samples, from genes × samples values."""
    genes = genes - genes.mean(1, keepdims=True)
    products = np.dot(genes.T, -2 * genes)
    halves = products.diagonal() / 2
    products -= halves
    products -= halves[:, None]
    return products


def typical_distance(distances: np.ndarray) -> float:
    """The median of the squared distances that are not 0, or 1 if all are."""
    apart = distances[distances > 0]
    if not len(apart):
        return 1.0
    apart.partition(len(apart) // 2)
    return float(apart[len(apart) // 2])


def centred_gram(distances: np.ndarray, beta: float) -> np.ndarray:
    return centred(np.exp(-beta * distances))


def hsic(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """J and its jackknife standard error, from two centred kernel matrices."""
    return _with_error(np.einsum("ij,ij->i", first, second), first.diagonal() * second.diagonal())


def hsic_of_features(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """As `hsic`, for kernels F·Fᵀ with these centred F."""
    rows = np.einsum("ij,ij->i", first @ (first.T @ second), second)
    return _with_error(
        rows, np.einsum("ij,ij->i", first, first) * np.einsum("ij,ij->i", second, second)
    )


def _with_error(rows: np.ndarray, own: np.ndarray) -> tuple[float, float]:
    """From the row sums and the diagonal of the two kernels' elementwise product.

    The kernels' rows sum to 0, so the sums that J needs without sample i follow from row i alone.
    """
    count, rest = len(rows), len(rows) - 1
    without = (rows.sum() - 2 * rows + own - 2 * (rows - own) / rest + own / rest**2) / rest**2
    return max(rows.sum(), 0.0) / count**2, np.sqrt(rest * without.var())


def leading_features(values: np.ndarray, beta: float, rank: int) -> np.ndarray:
    """The samples × `rank` matrix F for which F·Fᵀ is nearest to one gene's centred kernel.

    A Gaussian kernel is the integral over c of two narrower Gaussians centred at c. A sum over
    evenly spaced c gives it within 1e-6, and only the c near some value count.
    """
    spacing, reach = 0.4, 6
    positions = values * np.sqrt(beta)
    near = np.unique(np.round(positions / spacing))[:, None] + np.arange(-reach, reach + 1)
    features = np.exp(-2 * (positions[:, None] - spacing * np.unique(near)) ** 2)
    features = (features - features.mean(0)) * np.sqrt(2 * spacing / np.sqrt(np.pi))
    return features @ np.linalg.eigh(features.T @ features)[1][:, -rank:]
