"""Correlations of sparse genes, from only the samples in which one of them is not 0."""

from typing import NamedTuple

import numpy as np

from daskgrn.entries import Entries, offsets
from daskgrn.kernels.accumulators import aligned_zeros
from daskgrn.kernels.jit import kernel
from daskgrn.kernels.simd import convert, fma, load, splat, store

_LANES, _BAND = 64, 1024  # Genes and samples of a dense panel, which stays in the cache.


class Scaled(NamedTuple):
    """Genes that vary, divided so that their centred values have length 1, but not centred."""

    entries: Entries
    centres: np.ndarray  # Their means after that.
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, entries: Entries) -> "Scaled":
        lengths, width = np.diff(entries.starts), entries.width
        ranges = np.ptp(entries.extremes(), axis=0)
        values = entries.values / ranges.repeat(lengths)  # So that no unit makes squares overflow.
        means, squares = _moments(values, entries.starts, width)
        norms = np.sqrt(squares)
        values /= norms.repeat(lengths)
        deviations = ranges * norms / np.sqrt(width)
        return cls(entries._replace(values=values), means / norms, ranges * means, deviations)


class BySample(NamedTuple):
    """At most 65,536 scaled genes, as the run of those that each sample has."""

    starts: np.ndarray
    genes: np.ndarray
    values: np.ndarray
    centres: np.ndarray

    @classmethod
    def empty(cls, counts: np.ndarray, genes: int) -> "BySample":
        """To be filled by `add`, with these `counts` of entries in each sample."""
        starts = np.append(0, offsets(counts))
        return cls(starts, np.empty(starts[-1], "u2"), np.empty(starts[-1], "f4"), np.empty(genes))

    def add(self, scaled: Scaled, first: int) -> None:
        self.centres[first : first + len(scaled.centres)] = scaled.centres
        _add(self, scaled.entries, first)

    def correlations(self, parts: list[Scaled]) -> np.ndarray:
        """These genes × its own. Each call makes the panels anew, so give it many genes."""
        lengths = np.concatenate([np.diff(part.entries.starts) for part in parts])
        values = np.concatenate([part.entries.values for part in parts], dtype=np.float32)
        samples = np.concatenate([part.entries.samples for part in parts])
        centres = np.concatenate([part.centres for part in parts])
        products = _products(self, offsets(lengths), samples, values).swapaxes(0, 1)
        products = products.reshape(len(lengths), -1)[:, : len(self.centres)]
        products -= np.outer(parts[0].entries.width * centres, self.centres)
        return products.astype(np.float32)


@kernel
def _moments(values: np.ndarray, starts: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean, and its sum of squares about that."""
    means, squares = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for gene in range(len(means)):
        own, total, scatter, zeros = values[starts[gene] : starts[gene + 1]], 0.0, 0.0, width
        for value in own:
            total, zeros = total + value, zeros - (value != 0)
        mean = total / width
        for value in own:
            scatter += (value - mean) ** 2 * (value != 0)
        means[gene], squares[gene] = mean, scatter + zeros * mean**2
    return means, squares


@kernel
def _add(whole: BySample, entries: Entries, first: int) -> None:
    starts, genes, values = whole.starts, whole.genes, whole.values
    for gene in range(len(entries.starts) - 1):
        for entry in range(entries.starts[gene], entries.starts[gene + 1]):
            if entries.values[entry] != 0:
                sample = entries.samples[entry] + np.uint32(1)
                genes[starts[sample]], values[starts[sample]] = first + gene, entries.values[entry]
                starts[sample] += 1


@kernel
def _products(
    others: BySample, starts: np.ndarray, samples: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Groups of the others × these genes × the others in a group."""
    count, width = len(starts) - 1, len(others.starts) - 2
    groups = -(-len(others.centres) // _LANES)
    products = np.zeros((groups, count, _LANES))
    panels, cursors = aligned_zeros(groups * _BAND * _LANES, np.float32), starts[:-1].copy()
    ends, factors = np.zeros(count + 1, np.uint64), np.empty(count * _BAND, np.float32)
    rows = np.empty(count * _BAND, np.uint16)
    for first in range(0, width, _BAND):
        stop, filled = min(first + _BAND, width), 0
        for gene in range(count):
            entry = cursors[gene]
            while entry < starts[gene + 1] and samples[entry] < stop:
                rows[filled], factors[filled] = samples[entry] - first, values[entry]
                entry, filled = entry + 1, filled + 1
            cursors[gene], ends[gene + 1] = entry, filled
        _fill(panels, others, first, stop, np.float32(1))
        for group in range(groups):
            for gene in range(count):
                total = splat(np.float32(0), _LANES)
                for at in range(ends[gene], ends[gene + 1]):
                    row = load(panels, (group * _BAND + rows[at]) * _LANES, _LANES)
                    total = fma(row, factors[at], total)
                place = (group * count + gene) * _LANES
                store(products, place, load(products, place, _LANES) + convert(total, np.float64))
        _fill(panels, others, first, stop, np.float32(0))
    return products


@kernel
def _fill(panels: np.ndarray, genes: BySample, first: int, stop: int, factor: float) -> None:
    for sample in range(first, stop):
        for at in range(np.uint64(genes.starts[sample]), np.uint64(genes.starts[sample + 1])):
            group, lane = divmod(np.int64(genes.genes[at]), _LANES)
            place = (group * _BAND + sample - first) * _LANES + lane
            panels[np.uint64(place)] = factor * genes.values[at]
