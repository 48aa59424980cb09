"""Correlations of sparse genes, from only the samples in which both are not 0."""

from typing import NamedTuple

import numpy as np

from daskgrn.entries import Entries, offsets
from daskgrn.kernels.accumulators import prefetch
from daskgrn.kernels.jit import kernel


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

    def correlations(self, scaled: Scaled) -> np.ndarray:
        """These genes × its own."""
        products = _products(self, scaled.entries)
        return (products - scaled.entries.width * np.outer(scaled.centres, self.centres)).astype(
            "f4"
        )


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
def _products(others: BySample, entries: Entries) -> np.ndarray:
    products = np.zeros((len(entries.starts) - 1, len(others.centres)))
    starts, genes, values = others.starts, others.genes, others.values
    for gene, sums in enumerate(products):
        last = entries.starts[gene + 1] - 1
        for entry in range(entries.starts[gene], last + 1):
            early = starts[entries.samples[min(entry + 4, last)]]
            for line in range(4):
                prefetch(np.int64(genes.ctypes.data) + 2 * early + 64 * line)
                prefetch(np.int64(values.ctypes.data) + 4 * early + 64 * line)
            value, sample = entries.values[entry], entries.samples[entry]
            if value != 0:
                for at in range(
                    np.uint64(starts[sample]), np.uint64(starts[sample + np.uint32(1)])
                ):
                    sums[genes[at]] += value * values[at]
    return products
