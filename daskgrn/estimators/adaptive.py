"""Adaptive partitioning (Darbellay and Vajda 1999, IEEE Trans Inf Theory 45:1315).

The square of ranks is split into four, and so is every part whose quarters fail a χ² test of
uniformity. MI is Σ p·ln(p / area) over the final cells. The first split is always made:
otherwise a symmetric link, such as y = x², would pass for independence.
"""

from dataclasses import dataclass

import numpy as np

from daskgrn import options
from daskgrn.estimators.base import Prepared
from daskgrn.estimators.ranks import order_and_rank, tie_noise, tie_spans
from daskgrn.kernels.accumulators import aligned_zeros
from daskgrn.kernels.counting import LANES, count_table, fill_lane, table_size
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import load, splat, store

CRITICAL_CHI_SQUARE = 7.815  # 5%, with three degrees of freedom.
MIN_TO_SPLIT = 4


@dataclass(frozen=True)
class AdaptivePartitioning:
    name = "adaptive"
    seed: int = options.SEED

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        smaller, equal = tie_spans(values)
        return order_and_rank(smaller + equal / 2 + tie_noise(equal, names, self.seed))

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        logs = np.log(np.arange(samples + 1).clip(1))
        counted_depth = 3 if samples < 300 else 4
        return _tile(rows[0], *columns, logs, counted_depth, upper)

    def nanoseconds(self, samples: int, density: float) -> float:
        return 40 + 0.14 * samples


@inline
def _edge(samples: int, index: int, depth: int) -> int:
    """The first rank of part `index`, when the ranks are cut into 2^depth parts."""
    return (index * samples + (1 << depth) - 1) >> depth


@kernel
def _tile(
    row_orders: np.ndarray,
    column_orders: np.ndarray,
    column_ranks: np.ndarray,
    logs: np.ndarray,
    counted_depth: int,
    upper: bool,
) -> np.ndarray:
    """The first few levels are counted for many pairs at once; few pairs go deeper."""
    samples, parts = row_orders.shape[1], 1 << counted_depth
    mi = np.zeros((len(row_orders), len(column_orders)), np.float32)
    sizes = np.empty(parts, np.int64)
    for part in range(parts):
        sizes[part] = _edge(samples, part + 1, counted_depth) - _edge(samples, part, counted_depth)
    table = aligned_zeros(table_size(parts, parts), np.float32)
    below = aligned_zeros((parts + 1) ** 2 * LANES, np.float32)
    pending = np.empty((4 * 64, 4), np.int64)
    for start in range(0, len(column_orders), LANES):
        lanes = min(LANES, len(column_orders) - start)
        codes, margins = (
            aligned_zeros(samples * LANES, np.uint8),
            np.zeros(parts * LANES, np.float32),
        )
        for lane in range(lanes):
            fill_lane(codes, margins, lane, column_orders[start + lane, sizes[0] :], sizes)
        for row in range(start + lanes - 1 if upper else len(mi)):
            count_table(table, row_orders[row, sizes[0] :], sizes, codes, margins, parts)
            _accumulate(below, table, parts)
            order = row_orders[row]
            for lane in range(lanes):
                mi[row, start + lane] = _partition(
                    below, lane, counted_depth, order, column_ranks, start + lane, logs, pending
                )
    return mi


@inline
def _accumulate(below: np.ndarray, table: np.ndarray, parts: int) -> None:
    """For each corner of the table's cells, the count below and to the left of it."""
    for i in range(parts):
        line = splat(np.float32(0), LANES)
        for j in range(parts):
            line += load(table, (i * parts + j) * LANES, LANES)
            corner = (i * (parts + 1) + j + 1) * LANES
            store(below, corner + (parts + 1) * LANES, load(below, corner, LANES) + line)


@inline
def _partition(
    below: np.ndarray,
    lane: int,
    counted_depth: int,
    order: np.ndarray,
    ranks: np.ndarray,
    column: int,
    logs: np.ndarray,
    pending: np.ndarray,
) -> float:
    samples, information, waiting = len(order), 0.0, 1
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, 0, samples
    while waiting:
        waiting -= 1
        cell = np.uint64(waiting)
        depth, i, j, count = pending[cell, 0], pending[cell, 1], pending[cell, 2], pending[cell, 3]
        if depth < counted_depth:
            a, b, c = _counted_quarters(below, lane, counted_depth, depth, i, j)
        else:
            a, b, c = _scanned_quarters(order, ranks, column, depth, i, j)
        d = count - a - b - c
        uneven = 4 * (a * a + b * b + c * c + d * d) - count * count > CRITICAL_CHI_SQUARE * count
        if depth == 0 or (uneven and count >= MIN_TO_SPLIT):
            for quarter, inside in enumerate((a, b, c, d)):
                cell = np.uint64(waiting)
                pending[cell, 0], pending[cell, 3] = depth + 1, inside
                pending[cell, 1], pending[cell, 2] = 2 * i + (quarter >> 1), 2 * j + (quarter & 1)
                waiting += inside > 0
        else:
            width = np.uint64(_edge(samples, i + 1, depth) - _edge(samples, i, depth))
            height = np.uint64(_edge(samples, j + 1, depth) - _edge(samples, j, depth))
            information += count * (logs[np.uint64(count)] - logs[width] - logs[height])
    return information / samples + logs[samples]


@inline
def _counted_quarters(
    below: np.ndarray, lane: int, counted_depth: int, depth: int, i: int, j: int
) -> tuple[int, int, int]:
    """The counts in a cell's first three quarters."""
    up = LANES << (counted_depth - depth - 1)
    right = up * ((1 << counted_depth) + 1)
    corner = 2 * (i * right + j * up) + lane
    return (
        _box(below, corner, right, up),
        _box(below, corner + up, right, up),
        _box(below, corner + right, right, up),
    )


@inline
def _box(below: np.ndarray, corner: int, right: int, up: int) -> int:
    top = below[np.uint64(corner + right + up)] - below[np.uint64(corner + up)]
    return int(top - (below[np.uint64(corner + right)] - below[np.uint64(corner)]))


@inline
def _scanned_quarters(
    order: np.ndarray, ranks: np.ndarray, column: int, depth: int, i: int, j: int
) -> tuple[int, int, int]:
    samples = len(order)
    low, high = _edge(samples, j, depth), _edge(samples, j + 1, depth)
    middle, halfway = _edge(samples, 2 * j + 1, depth + 1), _edge(samples, 2 * i + 1, depth + 1)
    a = b = c = 0
    for place in range(_edge(samples, i, depth), _edge(samples, i + 1, depth)):
        rank = ranks[column, np.uint64(order[np.uint64(place)])]
        lower, left = (low <= rank) & (rank < middle), place < halfway
        a += lower & left
        b += (middle <= rank) & (rank < high) & left
        c += lower & (not left)
    return a, b, c
