"""Kernel density MI (Moon et al. 1995, Phys Rev E 52:2318).

Gaussian kernels follow the sample covariance, with Silverman's bandwidth. MI is the mean of
ln(p(x, y) / (p(x)·p(y))) over the samples or, with `grid`, its integral over a square grid.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskgrn.errors import check_integer
from daskgrn.estimators.base import Prepared
from daskgrn.estimators.correlation import HIGHEST_SQUARE
from daskgrn.estimators.scaling import unit_length
from daskgrn.kernels.accumulators import aligned_zeros
from daskgrn.kernels.functions import LN2, exp2, log32
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import convert, fma, load, splat, store, total, where

_LANES = 16
_FAR = 1e12  # Padding sits here, where no kernel reaches.
_GRID_MARGIN = 1.5  # In bandwidths, beyond the data.


@dataclass(frozen=True)
class KernelDensity:
    name = "kde"
    costly = True
    grid: int | None = None
    # Mostly tied genes get 0 unless their outliers meet, and then several nats: too seldom to fit.
    null_tail_with_ties = 0.75

    def __post_init__(self) -> None:
        if self.grid is not None:
            check_integer("grid", self.grid, 8, 1024)

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        standard = unit_length(values) * math.sqrt(values.shape[1] - 1)
        return (standard,) if self.grid else (standard, _margin_entropies(standard))

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        if self.grid:
            return _grid_tile(rows[0], columns[0], self.grid, upper)
        return _tile(*rows, *columns, upper)

    def nanoseconds(self, samples: int, density: float) -> float:
        return 0.1 * samples * (self.grid**2 if self.grid else samples / 2 + 100)


@inline
def _bandwidth(samples: int, dimensions: int) -> float:
    return (4 / (samples * (dimensions + 2))) ** (1 / (dimensions + 4))


@inline
def _scale(samples: int, dimensions: int) -> float:
    """With coordinates multiplied by this, the kernel is 2^−distance²."""
    return 1 / (_bandwidth(samples, dimensions) * math.sqrt(2 * LN2))


@kernel
def _scratch(samples: int) -> np.ndarray:
    """Rows for the two coordinates and the density, padded to whole vectors."""
    padded = -(-samples // _LANES) * _LANES
    points = aligned_zeros(3 * padded, np.float32).reshape(3, padded)
    points[0, samples:] = _FAR
    return points


@kernel
def _whiten(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Enter the pair in coordinates without correlation. Returns ρ and √(1 − ρ²)."""
    rho, scale = 0.0, _scale(len(x), 2)
    for sample in range(len(x)):
        rho += x[sample] * y[sample]
    rho /= len(x) - 1
    spread = math.sqrt(1 - min(rho * rho, HIGHEST_SQUARE))
    for sample in range(len(x)):
        points[0, sample] = x[sample] * scale
        points[1, sample] = (y[sample] - rho * x[sample]) * (scale / spread)
    return rho, spread


@inline
def _kernels(across: Any, down: Any, u: float, v: float) -> Any:
    return exp2(fma(across - u, u - across, (down - v) * (v - down)))


@kernel
def _entropy(points: np.ndarray, samples: int, dimensions: int) -> float:
    """−mean ln p at the points. Each kernel value serves both of its points."""
    u, v, density = points[0], points[1], points[2]
    density[:] = 0
    logs = splat(0.0, _LANES)
    for block in range(0, samples, _LANES):
        for point in range(block, min(block + _LANES, samples)):
            at_u, at_v = u[point], v[point]
            sums = _kernels(load(u, block, _LANES), load(v, block, _LANES), at_u, at_v)
            for other in range(block + _LANES, samples, _LANES):
                weights = _kernels(load(u, other, _LANES), load(v, other, _LANES), at_u, at_v)
                sums += weights
                store(density, other, load(density, other, _LANES) + weights)
            density[point] += total(sums)
        real = load(u, block, _LANES) < _FAR / 2
        logs += convert(where(real, log32(load(density, block, _LANES)), 0), np.float64)
    volume = (math.sqrt(2 * math.pi) * _bandwidth(samples, dimensions)) ** dimensions
    return math.log(samples * volume) - total(logs) / samples


@kernel
def _margin_entropies(genes: np.ndarray) -> np.ndarray:
    samples = genes.shape[1]
    points, entropies = _scratch(samples), np.empty(len(genes))
    for gene in range(len(genes)):
        for sample in range(samples):
            points[0, sample] = genes[gene, sample] * _scale(samples, 1)
        entropies[gene] = _entropy(points, samples, np.int64(1))
    return entropies


@kernel
def _tile(
    rows: np.ndarray,
    row_entropies: np.ndarray,
    columns: np.ndarray,
    column_entropies: np.ndarray,
    upper: bool,
) -> np.ndarray:
    samples = rows.shape[1]
    mi, points = np.zeros((len(rows), len(columns)), np.float32), _scratch(samples)
    for row in range(len(rows)):
        for column in range(row + 1 if upper else 0, len(columns)):
            _, spread = _whiten(points, rows[row], columns[column])
            joint = _entropy(points, samples, np.int64(2)) + math.log(spread)
            mi[row, column] = row_entropies[row] + column_entropies[column] - joint
    return mi


@kernel
def _grid_tile(rows: np.ndarray, columns: np.ndarray, grid: int, upper: bool) -> np.ndarray:
    """The margins are sums of the joint density, so a coarse grid still gives a true MI."""
    samples = rows.shape[1]
    mi, points = np.zeros((len(rows), len(columns)), np.float32), _scratch(samples)
    scale, margin = _scale(samples, 2), _GRID_MARGIN * _bandwidth(samples, 2)
    joint = np.empty((grid, grid))
    for row in range(len(rows)):
        xs = np.linspace(rows[row].min() - margin, rows[row].max() + margin, grid)
        for column in range(row + 1 if upper else 0, len(columns)):
            ys = np.linspace(columns[column].min() - margin, columns[column].max() + margin, grid)
            rho, spread = _whiten(points, rows[row], columns[column])
            for i, j in np.ndindex(grid, grid):
                u, v = xs[i] * scale, (ys[j] - rho * xs[i]) * scale / spread
                sums = splat(np.float32(0), _LANES)
                for at in range(0, samples, _LANES):
                    sums += _kernels(load(points[0], at, _LANES), load(points[1], at, _LANES), u, v)
                joint[i, j] = total(sums)
            mass, across, down = joint.sum(), joint.sum(1), joint.sum(0)
            expected = across.reshape(grid, 1) * down / mass
            mi[row, column] = (joint * np.log(joint / expected)).sum() / mass
    return mi
