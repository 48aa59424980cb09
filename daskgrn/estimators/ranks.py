"""Ranks, under each of the rules for ties."""

import numpy as np

from daskgrn.kernels.jit import kernel
from daskgrn.seeds import generator


def tie_spans(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each value, how many in its row are smaller, and how many are equal to it."""
    return _tie_spans(values, np.argsort(values, axis=1))


@kernel
def _tie_spans(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    smaller, equal = np.empty(values.shape, np.int32), np.empty(values.shape, np.int32)
    genes, samples = values.shape
    for gene in range(genes):
        start = 0
        for stop in range(1, samples + 1):
            if (
                stop == samples
                or values[gene, order[gene, stop]] > values[gene, order[gene, start]]
            ):
                for rank in range(start, stop):
                    smaller[gene, order[gene, rank]] = start
                    equal[gene, order[gene, rank]] = stop - start
                start = stop
    return smaller, equal


def mean_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1 within each row, ties sharing their mean."""
    smaller, equal = tie_spans(values)
    return smaller + (equal + 1) / 2


def tie_noise(equal: np.ndarray, names: np.ndarray, seed: int) -> np.ndarray:
    """Uniform noise within ±equal/2 on tied values, from a stream of each gene's own."""
    noise = np.zeros(equal.shape)
    for gene in np.flatnonzero(equal.max(1) > 1):
        uniform = generator(seed, "ties", names[gene]).random(equal.shape[1]) - 0.5
        noise[gene] = uniform * equal[gene] * (equal[gene] > 1)
    return noise


def order_and_rank(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples in rising order of value, and each sample's place in that order."""
    order = np.argsort(values, axis=1).astype(np.int32)
    rank = np.empty_like(order)
    np.put_along_axis(rank, order, np.arange(order.shape[1], dtype=np.int32), axis=1)
    return order, rank
