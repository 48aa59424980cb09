"""B-spline MI of genes with few distinct values, as counts have, from the table of their levels.

Bins that only one level reaches tell no more apart than together. Merging them into one *class*
leaves MI as it is, and leaves most genes a handful of classes however many bins there are.
Class 0 holds bin 0, and its cells follow from the margins.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskgrn.entries import Entries, Levels, offsets
from daskgrn.estimators.base import Estimator, Prepared
from daskgrn.kernels.accumulators import aligned_zeros, prefetch
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import convert, fma, load, splat, store
from daskgrn.kernels.splines import information, piece_start, weight_at

MAX_LEVELS = 1024  # A gene with more is *smooth*: it is kept whole, and has a kernel of its own.
_LANES = 16
_NEGLIGIBLE = 1e-6  # A weight that only rounding keeps from 0.
_AHEAD = 8  # Samples whose lists are fetched early.


class _Genes(NamedTuple):
    """Without their lowest levels. A smooth gene has no level, and one class."""

    first_level: np.ndarray
    first_class: np.ndarray
    first_member: np.ndarray
    margins: np.ndarray  # Of each class.
    corners: np.ndarray  # Of each level: the first of the classes that its weights are for.
    weights: np.ndarray
    sizes: np.ndarray
    members: np.ndarray


class _Rows(NamedTuple):
    """Genes in groups of `_LANES`. A group has a vector of cells for each level and class."""

    genes: np.ndarray  # In each lane, or −1.
    first_level: np.ndarray  # Of each group.
    first_class: np.ndarray
    margins: np.ndarray
    inverses: np.ndarray  # Of the classes' shares.
    spans: np.ndarray  # Of each class: its first level, its last + 1, and where its weights start.
    weights: np.ndarray
    by_sample: np.ndarray  # Where each sample's cells start.
    cells: np.ndarray  # That of each gene's level in the sample.


@dataclass(frozen=True, eq=False)
class BSplineOfLevels:
    """The form that `BSpline` takes for such data. It gives the same values, up to rounding."""

    plain: Estimator  # For two smooth genes.
    bins: int
    pieces: np.ndarray
    follows_density = True

    def prepare_entries(self, entries: Entries) -> tuple[np.ndarray, Prepared]:
        """Which of the genes vary, and those genes prepared."""
        levels = entries.levels()
        counts = levels.counts
        smooth = [
            entries.rows(slice(gene, gene + 1)).dense()
            for gene in np.flatnonzero(counts > MAX_LEVELS)
        ]
        scaled = np.array([(gene[0] - gene.min()) / np.ptp(gene) for gene in smooth], np.float32)
        listed = _classes(levels, self.bins, self.pieces)
        return counts > 1, (*listed, scaled.reshape(-1, entries.width))

    def as_rows(self, genes: Prepared, samples: int) -> Prepared:
        """With what every tile of these rows needs, made once."""
        indexed, order = _indexed(genes), np.argsort(genes[0], kind="stable")
        lanes = np.append(np.full(-len(order) % _LANES, -1), order).reshape(-1, _LANES)
        first_level, first_class = (offsets(np.append(n, 0)[lanes].max(1)) for n in genes[:2])
        cell = np.uint16(0) if first_level[-1] * _LANES <= 1 << 16 else np.uint32(0)
        layout = lanes.ravel(), first_level, first_class
        lists = _by_sample(indexed, *layout[:2], samples, cell)
        return *genes, *layout, *_lane_weights(indexed, *layout, samples), *lists

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        columns = columns[:9]
        mi = np.ascontiguousarray(
            _tile(_Rows(*rows[9:]), _indexed(columns), len(rows[0]), samples).T
        )
        for smooth, listed, values in (rows, columns, mi), (columns, rows, mi.T):
            for gene, scaled in zip(np.flatnonzero(smooth[0] == 0), smooth[8], strict=True):
                degrees = tuple(range(len(self.pieces)))
                values[gene] = _against(scaled, _indexed(listed), self.bins, self.pieces, degrees)
        if len(rows[8]) and len(columns[8]):
            first, second = (
                self.plain.prepare(side[8].astype(float), side[0]) for side in (rows, columns)
            )
            mi[np.ix_(rows[0] == 0, columns[0] == 0)] = self.plain.tile(
                first, second, samples, False
            )
        return mi

    def nanoseconds(self, samples: int, density: float) -> float:
        return 40 + 0.5 * samples * density**2


def _indexed(genes: Prepared) -> _Genes:
    return _Genes(offsets(genes[0]), offsets(genes[1]), offsets(genes[2]), *genes[3:8])


@inline
def _spline(weights: np.ndarray, scaled: float, bins: int, pieces: np.ndarray) -> int:
    """Fill in the weights of a value between 0 and 1, and give the first of their bins."""
    order, intervals = len(weights), bins - len(weights) + 1
    interval = min(int(scaled * intervals), intervals - 1)
    piece, position = piece_start(order, interval, intervals), scaled * intervals - interval - 0.5
    for index in range(order):
        weights[index] = weight_at(pieces, piece + index * order, order, position)
    return interval


@kernel
def _classes(levels: Levels, bins: int, pieces: np.ndarray) -> tuple[np.ndarray, ...]:
    """For the genes that vary: their numbers of levels, classes and members; then as `_Genes`."""
    genes, order, flat_pieces = len(levels.starts) - 1, len(pieces), pieces.ravel()
    counts, margins = np.zeros((3, genes), np.int64), np.empty(genes * bins, np.float32)
    corners, sizes = np.empty(len(levels.sizes), np.int64), np.empty(len(levels.sizes), np.int64)
    weights, members = np.zeros((len(sizes), order), np.float32), np.empty_like(levels.members)
    owners, class_of = np.empty(bins, np.int64), np.zeros(bins, np.int64)
    splines, firsts = np.empty((MAX_LEVELS, order)), np.empty(MAX_LEVELS, np.int64)
    kept = at_level = at_class = at_member = 0
    for gene in range(genes):
        values = levels.values[levels.starts[gene] : levels.starts[gene + 1]]
        own_sizes = levels.sizes[levels.starts[gene] : levels.starts[gene + 1]]
        if len(values) < 2:
            continue
        count = len(values) - 1 if len(values) <= MAX_LEVELS else 0
        owners[:] = -1  # No level reaches the bin; −2 if several do.
        for level in range(count):
            scaled = (values[level + 1] - values[0]) / (values[-1] - values[0])
            firsts[level] = _spline(splines[level], scaled, bins, flat_pieces)
            for index in range(order):
                if splines[level, index] > _NEGLIGIBLE:
                    at = firsts[level] + index
                    owners[at] = level if owners[at] == -1 else -2
        classes = 1
        for at in range(1, bins):
            classes += owners[at] == -2 or (
                owners[at] >= 0 and (at == 1 or owners[at] != owners[at - 1])
            )
            class_of[at] = classes - 1
        totals = np.zeros(classes)
        for level in range(count):
            corner, whole = -1, splines[level][splines[level] > _NEGLIGIBLE].sum()
            for index in range(order):
                if splines[level, index] > _NEGLIGIBLE:
                    own, weight = class_of[firsts[level] + index], splines[level, index] / whole
                    corner = own if corner < 0 else corner
                    weights[at_level, own - corner] += weight
                    totals[own] += weight * own_sizes[level + 1]
            corners[at_level], sizes[at_level] = corner, own_sizes[level + 1]
            at_level += 1
        totals[0] = own_sizes.sum() - totals[1:].sum()
        for total in totals:
            margins[at_class] = total
            at_class += 1
        listed = levels.members[levels.first_member[gene] : levels.first_member[gene + 1]]
        length = len(listed) if count else 0
        for member in range(length):
            members[np.uint64(at_member + member)] = listed[member]
        counts[0, kept], counts[1, kept], counts[2, kept] = count, classes, length
        kept, at_member = kept + 1, at_member + length
    return (
        counts[0, :kept],
        counts[1, :kept],
        counts[2, :kept],
        margins[:at_class],
        corners[:at_level],
        weights[:at_level],
        sizes[:at_level],
        members[:at_member],
    )


@kernel
def _by_sample(
    genes: _Genes, lanes: np.ndarray, first_level: np.ndarray, samples: int, zero: int
) -> tuple[np.ndarray, np.ndarray]:
    starts = np.zeros(samples + 2, np.int64)
    for sample in genes.members:
        starts[sample + 2] += 1
    starts, cells = starts.cumsum(), np.full(len(genes.members) + 64, zero)
    for lane, gene in enumerate(lanes):
        if gene >= 0:
            cell, member = (
                first_level[lane // _LANES] * _LANES + lane % _LANES,
                genes.first_member[gene],
            )
            for size in genes.sizes[genes.first_level[gene] : genes.first_level[gene + 1]]:
                for sample in genes.members[member : member + size]:
                    cells[np.uint64(starts[sample + 1])] = cell
                    starts[sample + 1] += 1
                cell, member = cell + _LANES, member + size
    return starts, cells


@kernel
def _lane_weights(
    genes: _Genes, lanes: np.ndarray, first_level: np.ndarray, first_class: np.ndarray, samples: int
) -> tuple[np.ndarray, ...]:
    margins = np.zeros(first_class[-1] * _LANES, np.float32)
    inverses, spans = np.zeros_like(margins), np.zeros((first_class[-1], 3), np.int64)
    room = ((first_level[1:] - first_level[:-1]) * (first_class[1:] - first_class[:-1])).sum()
    weights, start = np.zeros(room * _LANES, np.float32), 0
    for group in range(len(first_level) - 1):
        height = first_level[group + 1] - first_level[group]
        for own in range(first_class[group], first_class[group + 1]):
            spans[own, 0], spans[own, 2], start = height, start, start + height
        for lane, gene in enumerate(lanes[group * _LANES : (group + 1) * _LANES]):
            if gene < 0:
                continue
            own_margins = genes.margins[genes.first_class[gene] : genes.first_class[gene + 1]]
            for own, margin in enumerate(own_margins):
                at = (first_class[group] + own) * _LANES + lane
                margins[at], inverses[at] = margin, samples / margin
            for level in range(genes.first_level[gene + 1] - genes.first_level[gene]):
                corner = first_class[group] + genes.corners[genes.first_level[gene] + level]
                for index, weight in enumerate(genes.weights[genes.first_level[gene] + level]):
                    if weight:
                        span = spans[corner + index]
                        span[0], span[1] = min(span[0], level), max(span[1], level + 1)
                        weights[(span[2] + level) * _LANES + lane] = weight
    return margins, inverses, spans, weights


@kernel
def _tile(rows: _Rows, columns: _Genes, height: int, samples: int) -> np.ndarray:
    """Columns × rows."""
    mi, width = (
        np.zeros((len(columns.first_level) - 1, height), np.float32),
        rows.first_level[-1] * _LANES,
    )
    most = (columns.first_class[1:] - columns.first_class[:-1]).max()
    counts, table = aligned_zeros(width, np.int32), aligned_zeros(most * width, np.float32)
    rests = aligned_zeros(len(rows.margins), np.float32)
    for column in range(len(mi)):
        member = columns.first_member[column]
        for level in range(columns.first_level[column], columns.first_level[column + 1]):
            _count(
                counts, columns.members, member, columns.sizes[level], rows.by_sample, rows.cells
            )
            member += columns.sizes[level]
            for index, weight in enumerate(columns.weights[level]):
                own = columns.corners[level] + index
                if weight and own:
                    for cell in range(0, width, _LANES):
                        count, at = (
                            convert(load(counts, cell, _LANES), np.float32),
                            own * width + cell,
                        )
                        store(table, at, fma(count, weight, load(table, at, _LANES)))
            counts[:] = 0
        margins = columns.margins[columns.first_class[column] : columns.first_class[column + 1]]
        _fold(mi[column], rows, table, margins, rests, samples)
        table[: len(margins) * width] = 0
    return mi


@kernel
def _count(
    counts: np.ndarray,
    members: np.ndarray,
    first: int,
    size: int,
    starts: np.ndarray,
    cells: np.ndarray,
) -> None:
    """The loop that takes the time: for each of these samples, count each row gene's level."""
    last, address, step = len(members) - 1, np.int64(cells.ctypes.data), cells.itemsize
    for member in range(first, first + size):
        early = address + starts[members[np.uint64(min(member + _AHEAD, last))]] * step
        prefetch(early)
        prefetch(early + 64)
        prefetch(early + 128)
        prefetch(
            np.int64(starts.ctypes.data) + 8 * members[np.uint64(min(member + 2 * _AHEAD, last))]
        )
        sample = members[np.uint64(member)]
        for entry in range(np.uint64(starts[sample]), np.uint64(starts[sample + np.uint32(1)])):
            counts[cells[entry]] += 1


@kernel
def _fold(
    mi: np.ndarray,
    rows: _Rows,
    table: np.ndarray,
    margins: np.ndarray,
    rests: np.ndarray,
    samples: int,
) -> None:
    """From the column gene's classes × the row genes' levels to the MI."""
    width, found = rows.first_level[-1] * _LANES, np.empty(_LANES, np.float32)
    weights, inverses, spans = rows.weights, rows.inverses, rows.spans
    for cell in range(0, len(rests), _LANES):
        store(rests, cell, load(rows.margins, cell, _LANES))
    for group in range(len(rows.first_level) - 1):
        first, stop, total = (
            rows.first_class[group],
            rows.first_class[group + 1],
            splat(np.float32(0), _LANES),
        )
        for own in range(1, len(margins)):
            left, inverse = splat(margins[own], _LANES), np.float32(1) / margins[own]
            start = own * width + rows.first_level[group] * _LANES
            for other in range(first + 1, stop):
                cell, at = splat(np.float32(0), _LANES), other * _LANES
                for level in range(spans[other, 0], spans[other, 1]):
                    weight = load(weights, (spans[other, 2] + level) * _LANES, _LANES)
                    cell = fma(weight, load(table, start + level * _LANES, _LANES), cell)
                left -= cell
                store(rests, at, load(rests, at, _LANES) - cell)
                total += information(cell, load(inverses, at, _LANES) * inverse)
            store(rests, first * _LANES, load(rests, first * _LANES, _LANES) - left)
            total += information(left, load(inverses, first * _LANES, _LANES) * inverse)
        for at in range(first * _LANES, stop * _LANES, _LANES):
            total += information(load(rests, at, _LANES), load(inverses, at, _LANES) / margins[0])
        store(found, 0, total / samples)
        for lane in range(_LANES):
            gene = rows.genes[group * _LANES + lane]
            if gene >= 0:
                mi[gene] = found[lane]


@kernel
def _against(
    scaled: np.ndarray, genes: _Genes, bins: int, pieces: np.ndarray, degrees: tuple[int, ...]
) -> np.ndarray:
    """The MI of a smooth gene, with values from 0 to 1, and each of `genes`."""
    samples, order, flat_pieces = len(scaled), len(degrees), pieces.ravel()
    firsts, weights = np.empty(samples, np.uint16), np.empty((samples, order), np.float32)
    margins, sums = np.zeros(bins), np.zeros(bins)
    for sample in range(samples):
        firsts[sample] = _spline(weights[sample], np.float64(scaled[sample]), bins, flat_pieces)
        for index in range(order):
            margins[firsts[sample] + index] += weights[sample, index]
    mi = np.zeros(len(genes.first_level) - 1)
    for gene in range(len(mi)):
        table = np.zeros((genes.first_class[gene + 1] - genes.first_class[gene], bins))
        member = genes.first_member[gene]
        for level in range(genes.first_level[gene], genes.first_level[gene + 1]):
            sums[:] = 0
            for sample in genes.members[member : member + genes.sizes[level]]:
                for index in range(order):
                    sums[np.uint64(firsts[sample] + index)] += weights[sample, index]
            member += genes.sizes[level]
            for index, weight in enumerate(genes.weights[level]):
                own = genes.corners[level] + index
                if weight and own:
                    for at in range(bins):
                        table[own, at] += weight * sums[at]
        for own in range(len(table) - 1, -1, -1):
            total = table[own].sum() if own else table[0].sum() + margins.sum()
            for at in range(bins):
                cell = table[own, at] + (0 if own else margins[at])
                if cell > 0 and margins[at] > 0:
                    mi[gene] += cell * np.log(cell * samples / (total * margins[at])) / samples
                table[0, at] -= cell
    return mi
