"""MI of a bivariate normal with the genes' correlation: −½·ln(1 − ρ²).

The products are summed here rather than by BLAS, whose last bits depend on the tile's shape.
"""

import math
from dataclasses import dataclass

import numpy as np

from daskgrn.estimators.base import Prepared
from daskgrn.estimators.ranks import tie_spans
from daskgrn.estimators.scaling import unit_length
from daskgrn.kernels.accumulators import aligned_zeros, fma_each, one_for_each
from daskgrn.kernels.functions import log32
from daskgrn.kernels.jit import kernel
from daskgrn.kernels.simd import WIDE, any_lane, load, splat, store

HIGHEST_SQUARE = 0.999999
_FLOAT32_SUFFICES = 0.8  # Above this ρ², the logarithm magnifies rounding too much.
_ROWS = (0, 1, 2, 3, 4, 5)  # Summed together, to share each load of the columns.
_CHUNK = 1024


@dataclass(frozen=True)
class Pearson:
    name = "pearson"

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        return (unit_length(values).astype(np.float32),)

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        return _tile(rows[0], columns[0], upper)

    def nanoseconds(self, samples: int, density: float) -> float:
        return 2 + 0.01 * samples


class Spearman(Pearson):
    name = "spearman"

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        smaller, equal = tie_spans(values)
        return super().prepare(smaller + equal / 2, names)


@kernel
def _tile(rows: np.ndarray, columns: np.ndarray, upper: bool) -> np.ndarray:
    samples, together = rows.shape[1], len(_ROWS)
    mi = np.zeros((len(rows), len(columns)), np.float32)
    # The last few rows are copied, so that a whole set can be read there too.
    whole = len(rows) - len(rows) % together
    tail = np.zeros((together, samples), np.float32)
    for index, value in enumerate(rows[whole:].ravel()):
        tail.flat[index] = value
    panel = aligned_zeros(min(samples, _CHUNK) * WIDE, np.float32)
    rho = aligned_zeros((len(rows) + together) * WIDE, np.float32)
    values = np.empty(WIDE, np.float32)
    for start in range(0, len(columns), WIDE):
        lanes = min(WIDE, len(columns) - start)
        needed = start + lanes if upper else len(rows)
        rho[:] = 0
        for first in range(0, samples, _CHUNK):
            length = min(_CHUNK, samples - first)
            for sample in range(length):
                for lane in range(lanes):
                    value = columns[np.uint64(start + lane), np.uint64(first + sample)]
                    panel[np.uint64(sample * WIDE + lane)] = value
            for row in range(0, needed, together):
                source, at = (rows, row * samples) if row < whole else (tail, 0)
                sums = one_for_each(splat(np.float32(0), WIDE), _ROWS)
                for sample in range(length):
                    y = load(panel, sample * WIDE, WIDE)
                    sums = fma_each(sums, y, source, at + first + sample, samples)
                for index in range(together):
                    cell = (row + index) * WIDE
                    store(rho, cell, load(rho, cell, WIDE) + sums[index])
        for row in range(needed):
            square = load(rho, row * WIDE, WIDE) * load(rho, row * WIDE, WIDE)
            # The second term restores what rounding 1 − ρ² loses of a small ρ².
            rest = 1 - square
            store(values, 0, 0.5 * (square - (1 - rest) - log32(rest)))
            for lane in range(lanes):
                mi[row, np.uint64(start + lane)] = values[lane]
            if any_lane(square > _FLOAT32_SUFFICES):
                for lane in range(lanes):
                    if rho[row * WIDE + lane] ** 2 > _FLOAT32_SUFFICES:
                        sign = np.sign(rho[row * WIDE + lane])
                        mi[row, start + lane] = _strong(rows[row], columns[start + lane], sign)
    return mi


@kernel
def _strong(x: np.ndarray, y: np.ndarray, sign: float) -> float:
    """MI by way of the distance between the genes, which is 2·(1 − |ρ|) and does not cancel."""
    gap = 0.0
    for sample in range(len(x)):
        gap += (np.float64(x[sample]) - sign * y[sample]) ** 2 / 2
    return -0.5 * math.log(max(gap * (2 - gap), 1 - HIGHEST_SQUARE))
