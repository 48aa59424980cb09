"""B-spline tiles for column genes that are mostly above their minimum."""

from typing import Any

import numpy as np

from daskgrn.kernels.accumulators import CACHE_LINE, aligned_zeros, fma_each, one_for_each, prefetch
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import WIDE, fma, load, splat, store
from daskgrn.kernels.splines import (
    CHUNK,
    Genes,
    entries,
    finish,
    fold_column,
    inverse_shares,
    lane_margins,
    piece_start,
    weight_at,
)


@kernel
def dense_tile(
    mi: np.ndarray,
    rows: Genes,
    columns: Genes,
    chosen: np.ndarray,
    pieces: np.ndarray,
    degrees: tuple[int, ...],
    samples: int,
    upper: bool,
) -> None:
    """Fill the `chosen` columns of `mi`, one column bin at a time.

    Within an interval a row gene's weights are polynomials in its position t. So the sums of
    y, t·y, t²·y, … over the interval, with y the column genes' weights, give its table cells.
    """
    order, chunks, flat_pieces = len(degrees) + 1, -(-samples // CHUNK), pieces.ravel()
    records = _records(rows, order)
    powers = records.view(np.float32)
    inverses, stride = inverse_shares(rows, samples), max(rows.bins) * WIDE
    panel = aligned_zeros(min(samples, CHUNK) * WIDE, np.float32)
    # With one chunk, a column is folded as soon as it is summed, and all rows share its cells.
    cell_stride = stride if chunks > 1 else 0
    cells = aligned_zeros(stride + cell_stride * len(mi), np.float32)
    sums = aligned_zeros(stride * len(mi), np.float32)
    for start in range(0, len(chosen), WIDE):
        group = chosen[start : start + WIDE]
        margins, needed = lane_margins(columns, group, WIDE), max(group) if upper else len(mi)
        sums[: stride * needed] = 0
        for column_bin in range(1, columns.bins[group[-1]]):
            for chunk in range(chunks):
                _fill_panel(panel, columns, group, column_bin, chunk, flat_pieces, degrees)
                for row in range(needed):
                    bins, at = rows.bins[row], row * cell_stride
                    # The rows outgrow a core's share of the cache, so each fetches the next's data.
                    own = entries(rows, row, order, chunk, 0).start
                    gap = entries(rows, min(row + 1, needed - 1), order, chunk, 0).start - own
                    ahead = records.ctypes.data + gap * order * records.itemsize
                    if chunks > 1:
                        _fetch(cells, at + stride, stride)
                    if chunk == chunks - 1:
                        _fetch(sums, row * stride, stride)
                    for interval in range(bins - order + 1):
                        plain = splat(np.float32(0), WIDE)
                        raised = one_for_each(plain, degrees)
                        for entry in entries(rows, row, order, chunk, interval):
                            prefetch(ahead + entry * order * records.itemsize)
                            y = load(panel, records[np.uint64(entry * order)], WIDE)
                            plain += y
                            raised = fma_each(raised, y, powers, entry * order + 1, 1)
                        piece = piece_start(order, interval, bins - order + 1)
                        _add_moments(cells, at + interval * WIDE, plain, raised, flat_pieces, piece)
                    if chunk == chunks - 1:
                        first, at_margin = rows.first_bin[row], column_bin * WIDE
                        fold_column(
                            sums,
                            row * stride,
                            cells,
                            at,
                            margins,
                            at_margin,
                            inverses,
                            first,
                            bins,
                            WIDE,
                        )
        finish(
            mi,
            group,
            np.int64(0),
            needed,
            rows,
            sums,
            stride,
            margins,
            inverses,
            np.int64(WIDE),
            samples,
        )


@inline
def _records(genes: Genes, order: int) -> np.ndarray:
    """For each entry, its place in a panel, and then the bits of its position's powers."""
    records = np.empty(len(genes.positions) * order, np.uint32)
    powers = records.view(np.float32)
    for entry, position in enumerate(genes.positions):
        records[entry * order], power = genes.places[entry] * WIDE, np.float32(1)
        for degree in range(1, order):
            powers[entry * order + degree] = power = power * position
    return records


@inline
def _fetch(values: np.ndarray, start: int, count: int) -> None:
    for at in range(start * values.itemsize, (start + count) * values.itemsize, CACHE_LINE):
        prefetch(values.ctypes.data + at)


@inline
def _add_moments(
    cells: np.ndarray, at: int, plain: Any, raised: Any, flat_pieces: np.ndarray, piece: int
) -> None:
    order = len(raised) + 1
    for index in range(order):
        factor = piece + index * order
        cell = fma(plain, flat_pieces[np.uint64(factor)], load(cells, at + index * WIDE, WIDE))
        for degree in range(len(raised)):
            cell = fma(raised[degree], flat_pieces[np.uint64(factor + degree + 1)], cell)
        store(cells, at + index * WIDE, cell)


@kernel
def _fill_panel(
    panel: np.ndarray,
    genes: Genes,
    group: np.ndarray,
    column_bin: int,
    chunk: int,
    flat_pieces: np.ndarray,
    degrees: tuple[int, ...],
) -> None:
    """The weights (sample, lane) of a group of genes in one bin."""
    order, places, positions = len(degrees) + 1, genes.places, genes.positions
    panel[:] = 0
    for lane, gene in enumerate(group):
        intervals = genes.bins[gene] - order + 1
        for interval in range(max(0, column_bin - order + 1), min(column_bin + 1, intervals)):
            piece = piece_start(order, interval, intervals) + (column_bin - interval) * order
            for entry in entries(genes, gene, order, chunk, interval):
                weight = weight_at(flat_pieces, piece, order, positions[np.uint64(entry)])
                panel[np.uint64(places[np.uint64(entry)] * WIDE + lane)] = weight
