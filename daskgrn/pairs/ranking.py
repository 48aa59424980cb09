"""From scores to ranked edges, without gathering the matrix."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from daskgrn.errors import check_integer
from daskgrn.execution.lazy import InTurn, task, tree_reduce
from daskgrn.execution.resources import cores
from daskgrn.execution.running import compute
from daskgrn.options import Top
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow

_PARTS_PER_CORE = 4
_VALUES_AT_ONCE = 1 << 19  # With fewer in each call, threads would queue for the interpreter.


class Ranked(NamedTuple):
    """Edges as their weights and their indices in the flattened matrix, which break ties."""

    weights: np.ndarray
    indices: np.ndarray

    def where(self, marked: np.ndarray) -> "Ranked":
        at = np.flatnonzero(marked)  # Far quicker than two masks.
        return Ranked(self.weights[at], self.indices[at])


def edge_count(top: Top | None, pairs: int) -> int:
    if top in ("all", None):
        return pairs
    return min(pairs, check_integer("top", top, 1, other='"all" or '))


def edge_table(matrix: PairMatrix, ranked: Ranked, undirected: bool) -> pd.DataFrame:
    rows, columns = np.divmod(ranked.indices, len(matrix.targets))
    names = {"regulator": matrix.regulators.values[rows], "target": matrix.targets.values[columns]}
    table = pd.DataFrame({**names, "weight": ranked.weights}, copy=False)
    if undirected:  # A column outlives a merge or a file, and the attribute a choice of columns.
        table["undirected"] = True
    table.attrs["directed"] = not undirected
    return table


def best_edges(matrix: PairMatrix, count: int, undirected: bool) -> Ranked:
    return next(ranked_pages(matrix, count, count, undirected))


def ranked_pages(matrix: PairMatrix, count: int, page: int, undirected: bool) -> Iterator[Ranked]:
    """The best `count` edges in order, at most `page` at a time. Each page is one pass."""
    matrix, after = each_pair_once(matrix) if undirected else matrix, None
    while True:
        size = min(count, page)
        ranked = _in_order(_best_after(matrix, size, after))
        yield ranked
        count -= size
        if len(ranked.indices) < size or not count:
            return
        after = ranked.weights[-1], ranked.indices[-1]


def edge_indices(matrix: PairMatrix, count: int, undirected: bool) -> np.ndarray:
    """The indices of `best_edges`, sorted and in a narrow type. Far cheaper than ranking."""
    matrix = each_pair_once(matrix) if undirected else matrix
    dtype = np.uint32 if matrix.size < 2**32 else np.int64
    if count < matrix.size:
        return np.sort(_best_after(matrix, count, None).indices.astype(dtype))
    starts = np.arange(0, matrix.size, len(matrix.targets), dtype=dtype)
    return compute([matrix.per_row(_positive_indices, PerRow(starts))], "Finding edges")[0]


def _positive_indices(band: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return (starts[:, None] + np.arange(band.shape[1], dtype=starts.dtype))[band > 0]


def _best_after(matrix: PairMatrix, count: int, after: tuple[float, int] | None) -> Ranked:
    """In no order, the `count` best of the edges that rank below this weight and index."""
    grid, parts = matrix.grid, []
    # A band is divided only if the bands are too few for the cores, as each part keeps `count`.
    each = min(len(grid.columns), -(-_PARTS_PER_CORE * cores() // len(grid.rows)))
    for i, rows in enumerate(grid.rows):
        for run in np.array_split(np.arange(len(grid.columns)), each):
            blocks = InTurn([grid.block(i, j) for j in run.tolist()])
            first = int(rows[0]) * grid.shape[1] + int(grid.columns[run[0]][0])
            parts.append(task(_best_of_band, blocks, first, grid.shape[1], count, after))
    return compute([tree_reduce(_best_of, parts, count)], "Ranking edges")[0]


def _in_order(edges: Ranked) -> Ranked:
    weights, indices = edges
    if weights.dtype != np.float32 or indices.max(initial=0) >= 2**32:
        order = np.lexsort((indices, -weights))
        return Ranked(weights[order], indices[order])
    # Positive floats rank as their bits do, so one plain sort serves, and is ten times as fast.
    keys = np.sort(-weights.view(np.int32).astype(np.int64) << 32 | indices)
    return Ranked((-(keys >> 32)).astype(np.int32).view(np.float32), keys & 0xFFFFFFFF)


def each_pair_once(matrix: PairMatrix) -> PairMatrix:
    """The scores with each pair's weaker direction, or on a tie its later one, set to 0."""
    rows = PerRow(np.arange(len(matrix.regulators)))
    return matrix.map_blocks(_stronger_direction, matrix.mirrored(), rows, PerColumn(matrix.row_of))


def best_of_each_row(matrix: PairMatrix, count: int) -> PairMatrix:
    """The scores with all but each row's `count` best set to 0. On a tie, earlier ones stay."""
    return _down_to(matrix, *_row_ends(matrix, count)) if count < len(matrix.targets) else matrix


def least_weights(
    matrix: PairMatrix, count: int, per_row: int | None, undirected: bool
) -> np.ndarray:
    """For each row, a weight that its edges reach if they are among the `count` best.

    Only a row's best `per_row` compete. It holds too if any of the scores rise.
    """
    floors = np.zeros(len(matrix.regulators), matrix.grid.dtype)
    if per_row and per_row < len(matrix.targets):
        floors, columns = _row_ends(matrix, per_row)
        matrix = _down_to(matrix, floors, columns)
    weights = best_edges(matrix, count, undirected).weights
    return np.maximum(floors, weights[-1] if len(weights) == count else 0)


def _row_ends(matrix: PairMatrix, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The value and the column of the last of each row's `count` best."""
    ends = matrix.in_enough_bands().map_rows(_last_kept, count)
    lasts = compute(ends, "Ranking each regulator's edges")
    columns, floors = (np.concatenate(field) for field in zip(*lasts, strict=True))
    return floors, columns


def shared_out(matrix: PairMatrix, count: int, first_rows: np.ndarray) -> PairMatrix:
    """The best `count` scores, of which the rows marked `first_rows` get their share by number."""
    floors, columns = np.full(len(first_rows), np.inf), np.zeros(len(first_rows), int)
    for rows, share in (first_rows, math.ceil(count * first_rows.mean())), (~first_rows, count):
        own = matrix.map_blocks(np.multiply, PerRow(rows[:, None]))
        if count and len((best := best_edges(own, min(share, count), False)).indices):
            row, column = divmod(best.indices[-1], len(matrix.targets))
            floors[rows], count = best.weights[-1], count - len(best.indices)
            columns[rows & (np.arange(len(rows)) < row)] = len(matrix.targets)
            columns[rows & (np.arange(len(rows)) > row)], columns[row] = -1, column
    return _down_to(matrix, floors, columns)


def _last_kept(band: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    columns, values = strongest_in_rows(band, count)
    return columns[:, -1].copy(), values[:, -1].copy()


def _down_to(matrix: PairMatrix, floors: np.ndarray, last_columns: np.ndarray) -> PairMatrix:
    """Each row's scores above its floor, and those at it up to its last column."""
    rows = PerRow(floors[:, None]), PerRow(last_columns[:, None])
    return matrix.map_blocks(_kept, *rows, PerColumn(np.arange(len(matrix.targets))))


def _kept(
    block: np.ndarray, floors: np.ndarray, lasts: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    return block * ((block > floors) | ((block == floors) & (columns <= lasts)))


def _stronger_direction(
    block: np.ndarray, reverse: np.ndarray, rows: np.ndarray, rows_of_targets: np.ndarray
) -> np.ndarray:
    return block * np.where(rows[:, None] < rows_of_targets, block >= reverse, block > reverse)


def _best_of_band(
    band: Iterable[np.ndarray], first: int, width: int, count: int, after: tuple[float, int] | None
) -> Ranked:
    """`first` is the index of the band's first value, in a matrix of this `width`."""
    parts, held, floor = [], 0, 0
    for block in band:
        wanted = block >= floor if floor else block > 0
        inside = np.flatnonzero(wanted if after is None else wanted & (block <= after[0]))
        rows, columns = np.divmod(inside, block.shape[1])
        found = Ranked(block.ravel()[inside], first + rows * width + columns)
        if after is not None:
            found = found.where((found.weights < after[0]) | (found.indices > after[1]))
        parts.append(found)
        held += len(found.indices)
        first += block.shape[1]
        if held >= 2 * count:
            parts, held = [_best_of(parts, count)], count
            floor = parts[0].weights.min()
    return _best_of(parts, count)


def _joined(parts: list[Ranked]) -> Ranked:
    return Ranked(*map(np.concatenate, zip(*parts, strict=True)))


def _best_of(parts: list[Ranked], count: int) -> Ranked:
    if sum(len(part.weights) for part in parts) <= count:
        return _joined(parts)
    (weights := np.concatenate([part.weights for part in parts])).partition(-count)
    floor = weights[-count]
    weights, indices = _joined([part.where(part.weights >= floor) for part in parts])
    if len(weights) == count:
        return Ranked(weights, indices)
    above, tied = np.flatnonzero(weights > floor), np.flatnonzero(weights == floor)
    room = count - len(above)
    chosen = np.concatenate([above, tied[np.argpartition(indices[tied], room - 1)[:room]]])
    return Ranked(weights[chosen], indices[chosen])


def strongest_in_rows(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `count` largest, largest first; ties by column."""
    columns = np.empty((len(values), count), np.int32)
    step = max(1, _VALUES_AT_ONCE // values.shape[1])
    for start in range(0, len(values), step):
        some = values[start : start + step]
        above = np.flatnonzero(some >= np.partition(some, -count)[:, [-count]])
        rows, found = np.divmod(above, some.shape[1])
        ranked = found[np.lexsort((-some[rows, found], rows))]
        firsts = rows.searchsorted(np.arange(len(some)))
        columns[start : start + step] = ranked[firsts[:, None] + np.arange(count)]
    return columns, np.take_along_axis(values, columns, axis=1)


def strongest_targets(mi: PairMatrix, count: int) -> np.ndarray:
    """For each regulator, the columns of its `count` strongest other genes, strongest first."""
    count = min(count, len(mi.targets) - 1)
    found = mi.in_enough_bands().per_row(_strongest_others, PerRow(mi.column_of), count)
    return compute([found], "Finding neighbours")[0]


def _strongest_others(band: np.ndarray, own: np.ndarray, count: int) -> np.ndarray:
    others = np.where(own[:, None] == np.arange(band.shape[1]), -np.inf, band)
    return strongest_in_rows(others, count)[0]
