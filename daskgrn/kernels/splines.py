"""B-spline weights, and the MI of joint tables that have column genes in the vector lanes.

A sample at a gene's minimum has all its weight in bin 0, and that bin's row and column follow
from the margins. So a gene keeps only its other samples, its entries. They are sorted into
segments: by chunk of samples, then by knot interval.
"""

from typing import Any, NamedTuple

import numpy as np

from daskgrn.kernels.accumulators import aligned_zeros
from daskgrn.kernels.functions import log32
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import load, maximum, splat, store

CHUNK = 1024  # One bin's weights for this many samples stay in the second-level cache.
_STEP = 16  # Lanes whose logarithms are taken together.
_LEAST_MARGIN = 1e-9


class Genes(NamedTuple):
    bins: np.ndarray
    first_bin: np.ndarray
    margins: np.ndarray  # The summed weight in each bin.
    first_segment: np.ndarray
    first_entry: np.ndarray  # Of each segment.
    places: np.ndarray  # Each entry's sample, counted from its chunk's start.
    positions: np.ndarray  # Each entry's distance from its interval's middle.


@inline
def piece_start(order: int, interval: int, intervals: int) -> int:
    """Where an interval's polynomials start in the flattened `pieces`."""
    left, right = min(interval, order - 1), min(intervals - 1 - interval, order - 1)
    return (left * order + right) * order * order


@inline
def weight_at(flat_pieces: np.ndarray, start: int, order: int, position: Any) -> Any:
    weight = flat_pieces[np.uint64(start + order - 1)]
    for power in range(order - 2, -1, -1):
        weight = weight * position + flat_pieces[np.uint64(start + power)]
    return weight


@kernel
def locate(values: np.ndarray, bins: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each gene's number of entries, margins, segment sizes, places and positions."""
    order, samples = len(pieces), values.shape[1]
    chunks, flat_pieces = -(-samples // CHUNK), pieces.ravel()
    lengths, margins = np.zeros(len(bins), np.int64), np.zeros(sum(bins), np.float32)
    sizes = np.zeros((sum(bins) - len(bins) * (order - 1)) * chunks, np.uint16)
    places, positions = np.empty(values.size, np.uint16), np.empty(values.size, np.float32)
    present, scaled = np.empty(CHUNK + 1, np.uint16), np.empty(CHUNK + 1)
    cursors = np.empty(max(bins), np.int64)
    first_bin = segment = filled = 0
    for gene in range(len(bins)):
        intervals, low, high = bins[gene] - order + 1, values[gene, 0], values[gene, 0]
        for value in values[gene]:
            low, high = min(low, value), max(high, value)
        moments = np.zeros((intervals, order))
        for start in range(0, samples, CHUNK):
            count = 0
            for place, value in enumerate(values[gene, start : start + CHUNK]):
                present[count], scaled[count] = place, value - low
                count += value > low
            for entry in range(count):
                scaled[entry] = intervals * scaled[entry] / (high - low)
                sizes[segment + min(int(scaled[entry]), intervals - 1)] += 1
            for interval in range(intervals):
                cursors[interval] = filled
                filled += sizes[segment + interval]
            for entry in range(count):
                interval = min(int(scaled[entry]), intervals - 1)
                position, power = np.float32(scaled[entry] - interval - 0.5), 1.0
                places[cursors[interval]], positions[cursors[interval]] = present[entry], position
                cursors[interval] += 1
                for degree in range(order):
                    moments[interval, degree] += power
                    power *= float(position)
            segment += intervals
            lengths[gene] += count
        totals = np.zeros(bins[gene])
        for interval in range(intervals):
            piece = piece_start(order, interval, intervals)
            for term in range(order * order):
                moment = moments[interval, term % order]
                totals[interval + term // order] += flat_pieces[piece + term] * moment
        totals[0] = samples - sum(totals[1:])
        for total in totals:
            margins[first_bin] = total
            first_bin += 1
    return lengths, margins, sizes, places[:filled].copy(), positions[:filled].copy()


@inline
def entries(genes: Genes, gene: int, order: int, chunk: int, interval: int) -> range:
    segment = genes.first_segment[gene] + chunk * (genes.bins[gene] - order + 1) + interval
    return range(genes.first_entry[segment], genes.first_entry[segment + 1])


@kernel
def lane_margins(genes: Genes, group: np.ndarray, lanes: int) -> np.ndarray:
    margins = aligned_zeros(genes.bins[group[-1]] * lanes, np.float32)
    for lane, gene in enumerate(group):
        for index in range(genes.bins[gene]):
            margins[index * lanes + lane] = genes.margins[genes.first_bin[gene] + index]
    return margins


@kernel
def inverse_shares(genes: Genes, samples: int) -> np.ndarray:
    inverses = np.empty_like(genes.margins)
    for index, margin in enumerate(genes.margins):
        inverses[index] = samples / max(margin, _LEAST_MARGIN)
    return inverses


@inline
def fold_column(
    sums: np.ndarray,
    at_sum: int,
    cells: np.ndarray,
    at_cell: int,
    margins: np.ndarray,
    at_margin: int,
    inverses: np.ndarray,
    first_bin: int,
    bins: int,
    lanes: int,
) -> None:
    """Add one column of a row gene's tables to its N·MI, and zero the column for the next.

    `sums` holds N·MI and then, for each row bin from 1, the weight met so far.
    """
    for lane in range(0, lanes, _STEP):
        left = load(margins, at_margin + lane, _STEP)
        inverse = 1 / maximum(left, _LEAST_MARGIN)
        total = splat(np.float32(0), _STEP)
        for row_bin in range(1, bins):
            offset = row_bin * lanes + lane
            cell = load(cells, at_cell + offset, _STEP)
            store(cells, at_cell + offset, splat(np.float32(0), _STEP))
            store(sums, at_sum + offset, load(sums, at_sum + offset, _STEP) + cell)
            left -= cell
            total += information(cell, inverse * inverses[np.uint64(first_bin + row_bin)])
        total += information(left, inverse * inverses[np.uint64(first_bin)])
        store(sums, at_sum + lane, load(sums, at_sum + lane, _STEP) + total)


@inline
def information(cell: Any, inverse_expected: Any) -> Any:
    """A cell's part of N·MI. Taking the logarithm of a ratio avoids cancellation."""
    cell = maximum(cell, 0)
    return cell * log32(cell * inverse_expected)


@kernel
def finish(
    mi: np.ndarray,
    group: np.ndarray,
    first_row: int,
    last_row: int,
    rows: Genes,
    sums: np.ndarray,
    stride: int,
    margins: np.ndarray,
    inverses: np.ndarray,
    lanes: int,
    samples: int,
) -> None:
    """Fold in column 0, which is what remains of the row genes' margins, and write the MI."""
    cells, row_margins = aligned_zeros(stride, np.float32), rows.margins
    for row in range(first_row, last_row):
        first, bins, at = rows.first_bin[row], rows.bins[row], (row - first_row) * stride
        for row_bin in range(1, bins):
            for cell in range(row_bin * lanes, (row_bin + 1) * lanes, _STEP):
                store(cells, cell, row_margins[first + row_bin] - load(sums, at + cell, _STEP))
        fold_column(sums, at, cells, 0, margins, 0, inverses, first, bins, lanes)
        for lane in range(len(group)):
            mi[row, np.uint64(group[lane])] = sums[np.uint64(at + lane)] / np.float32(samples)
