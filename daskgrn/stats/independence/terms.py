"""Genes as three terms of their ranks, kept only where a gene is above its least value.

The terms are normal scores, and a square and a cube of the ranks, so that a few outliers do not
choose Z. Each has mean 0, and length 1 or 0.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from daskgrn.estimators.ranks import tie_spans
from daskgrn.kernels.jit import kernel
from daskgrn.kernels.simd import fma, load, splat, store

TERMS = 3
NOTHING = 1e-9  # Of a term's squared length: what rounding leaves of one that is explained.
_LANES = 4


class RankedGenes(NamedTuple):
    """Gene g has the entries from `starts[g]` to `starts[g + 1]`."""

    table: np.ndarray  # The raw terms, by code: twice the mean rank, less 1.
    starts: np.ndarray
    samples: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    least: np.ndarray
    scales: np.ndarray  # Genes × TERMS: 1 / the length of each centred term, or 0.

    def dense(self, genes: np.ndarray) -> np.ndarray:
        """The values of these genes, genes × samples."""
        values = self.least[genes, None].repeat(len(self.table) // 2, 1)
        for row, gene in zip(values, genes, strict=True):
            entries = slice(self.starts[gene], self.starts[gene + 1])
            row[self.samples[entries]] = self.values[entries]
        return values

    def products(self, gene: int, others: np.ndarray) -> np.ndarray:
        """The inner products of a gene's terms with those of `others`: TERMS × all their terms."""
        return _products(
            self.table, self.starts, self.samples, self.codes, self.scales, gene, others
        )


def ranked_genes(slabs: Iterable[np.ndarray], samples: int) -> RankedGenes:
    """From genes × samples values, a few genes at a time."""
    shares = np.arange(2 * samples).clip(1) / (2 * samples)
    even = 2 * shares - 1
    table = np.column_stack([ndtri(shares), even**2, even * (even**2 - 0.6), 0 * even])
    counts, places, codes, values, least = map(
        np.concatenate, zip(*map(_entries, slabs), strict=True)
    )
    starts = np.append(0, counts.cumsum())
    return RankedGenes(table, starts, places, codes, values, least, _scales(table, starts, codes))


def _entries(values: np.ndarray) -> tuple[np.ndarray, ...]:
    least = values.min(1)
    counts = (values > least[:, None]).sum(1)
    packed, places = _packed(values, least, max(1, counts.max()))  # Zeros need no sorting.
    smaller, equal = tie_spans(packed)
    codes = 2 * (smaller + np.int32(values.shape[1] - packed.shape[1])) + equal
    kept = packed > least[:, None]
    return counts, places[kept], codes[kept], packed[kept], least


@kernel
def _packed(values: np.ndarray, least: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's values above its least, filled up with that to `width`; and their samples."""
    packed, places = np.empty((len(values), width)), np.empty((len(values), width), np.uint32)
    for gene in range(len(values)):
        found = 0
        for sample in range(values.shape[1]):
            if found < width:
                packed[gene, found], places[gene, found] = values[gene, sample], sample
                found += values[gene, sample] > least[gene]
        packed[gene, found:] = least[gene]
    return packed, places


@kernel
def _scales(table: np.ndarray, starts: np.ndarray, codes: np.ndarray) -> np.ndarray:
    samples, scales = len(table) // 2, np.zeros((len(starts) - 1, TERMS))
    for gene in range(len(scales)):
        lowest = samples - (starts[gene + 1] - starts[gene])  # The code of the least value.
        for term in range(TERMS):
            total = squares = 0.0
            for entry in range(starts[gene], starts[gene + 1]):
                above = table[codes[entry], term] - table[lowest, term]
                total, squares = total + above, squares + above**2
            squares -= total**2 / samples
            scales[gene, term] = 1 / np.sqrt(squares) if squares > NOTHING else 0.0
    return scales


@kernel
def _products(
    table: np.ndarray,
    starts: np.ndarray,
    samples: np.ndarray,
    codes: np.ndarray,
    scales: np.ndarray,
    gene: int,
    others: np.ndarray,
) -> np.ndarray:
    count, zero = len(table) // 2, splat(0.0, _LANES)
    own, sums = np.zeros((count, _LANES)), np.empty((TERMS, _LANES))
    lowest, mean = load(table, (count - starts[gene + 1] + starts[gene]) * _LANES, _LANES), zero
    for entry in range(starts[gene], starts[gene + 1]):
        above = load(table, codes[entry] * _LANES, _LANES) - lowest
        store(own, samples[entry] * _LANES, above)
        mean += above
    for sample in range(count):
        store(own, sample * _LANES, load(own, sample * _LANES, _LANES) - mean / count)
    # As `own` sums to 0, the others' terms may be shifted so that their least value gives 0.
    products = np.empty((TERMS, len(others) * TERMS))
    for number, other in enumerate(others):
        a = b = c = total = zero
        for entry in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
            row, code = load(own, samples[entry] * _LANES, _LANES), np.uint64(codes[entry])
            a, b = fma(row, table[code, 0], a), fma(row, table[code, 1], b)
            c, total = fma(row, table[code, 2], c), total + row
        code = np.uint64(count - starts[other + 1] + starts[other])
        store(sums, 0, a - total * table[code, 0])
        store(sums, _LANES, b - total * table[code, 1])
        store(sums, 2 * _LANES, c - total * table[code, 2])
        for theirs in range(TERMS):
            for ours in range(TERMS):
                scale = scales[gene, ours] * scales[other, theirs]
                products[ours, number * TERMS + theirs] = sums[theirs, ours] * scale
    return products
