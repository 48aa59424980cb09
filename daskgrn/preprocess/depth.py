"""Counts as they would be, had every sample been sequenced to the same depth.

Dividing by depth is enough for large counts, but not for small ones: whether a count is 0 would
still tell the depth, and all genes would seem to depend on each other. So small counts are drawn
again. A deeper sample keeps each read with the same chance. A shallower one gains the reads that
more sequencing would be expected to bring, under the gene's negative binomial distribution.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskgrn.kernels.hashing import uniform
from daskgrn.kernels.jit import inline, kernel
from daskgrn.seeds import stream_number

# Lower wastes the reads of most samples, and higher makes up more of those of the rest.
TARGET_QUANTILE = 0.25
LARGE_COUNT = 30  # From here on, counting noise is below the usual biological variation.
MIN_DISPERSION = 1e-3  # As good as Poisson.
_NEARLY_NORMAL = 200  # Counts, from which a draw is not made exactly.


@dataclass(frozen=True, eq=False)
class EvenDepth:
    depths: np.ndarray  # Relative to the target.
    # Draws follow a sample's rank in depth, so that neither its name nor its place matters.
    ranks: np.ndarray
    seed: int

    @classmethod
    def fit(cls, depths: np.ndarray, seed: int) -> Self:
        ranks = np.argsort(depths, kind="stable").argsort().astype(np.uint64)
        return cls(depths / np.quantile(depths, TARGET_QUANTILE), ranks, seed)

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        streams = [stream_number(self.seed, "depth", name) >> 64 for name in names]
        return _evened(values, self.depths, self.ranks, np.array(streams, np.uint64))


@kernel
def _evened(
    values: np.ndarray, depths: np.ndarray, ranks: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    evened, shallow = np.zeros_like(values), np.flatnonzero(depths < 1)
    total_depth, squared_depth = depths.sum(), (depths * depths).sum()
    present = np.empty(len(depths) + 1, np.uint32)
    for index, gene in enumerate(values):
        count, large_ones, result = 0, 0, evened[index]
        for position in range(len(depths)):
            present[np.uint64(count)] = position
            count += gene[position] != 0
        total = squares = products = 0.0
        for sample in present[:count]:
            value = gene[sample]
            total, squares = total + value, squares + value * value
            products += value * depths[sample]
            large_ones += value >= LARGE_COUNT * depths[sample]
        if 2 * large_ones > len(depths) or not count:
            result[:] = gene / depths
            continue
        for sample in present[:count]:
            value = result[sample] = gene[sample]
            if depths[sample] > 1:  # A fractional count is so many whole ones, of equal weight.
                reads, draw = max(1.0, np.rint(value)), uniform(streams[index], ranks[sample])
                result[sample] = _binomial(draw, reads, 1 / depths[sample]) * (value / reads)
        mean = total / total_depth
        excess = (squares - 2 * mean * products - total) / (mean * mean * squared_depth) + 1
        shape = 1 / max(excess, MIN_DISPERSION)
        for sample in shallow:
            odds = (1 - depths[sample]) / (shape / mean + depths[sample])
            size, draw = shape + gene[sample], uniform(streams[index], ranks[sample])
            if draw > 1 - size * odds:  # The chance of no more reads is at least that.
                result[sample] += _negative_binomial(draw, size, odds)
    return evened


@inline
def _binomial(draw: float, reads: float, chance: float) -> float:
    """The quantile `draw`, so that a small change of the chance changes few results."""
    if reads > _NEARLY_NORMAL:
        return min(_rounded_normal(draw, reads * chance, reads * chance * (1 - chance)), reads)
    rarer, kept = min(chance, 1 - chance), 0.0  # Counting the rarer outcome cannot underflow.
    draw, mass = draw if rarer == chance else 1 - draw, (1 - rarer) ** int(reads)
    while draw > mass and kept < reads:
        draw, mass = draw - mass, mass * (reads - kept) / (kept + 1) * rarer / (1 - rarer)
        kept += 1
    return kept if rarer == chance else reads - kept


@inline
def _negative_binomial(draw: float, size: float, odds: float) -> float:
    """The quantile `draw` of the distribution with the mean size × odds."""
    if size * odds > _NEARLY_NORMAL:
        return _rounded_normal(draw, size * odds, size * odds * (1 + odds))
    reads, mass = 0.0, math.exp(-size * math.log1p(odds))
    while draw > mass > 1e-300:
        draw, mass = draw - mass, mass * (size + reads) / (reads + 1) * odds / (1 + odds)
        reads += 1
    return reads


@inline
def _rounded_normal(draw: float, mean: float, variance: float) -> float:
    deviate = 4.91 * (draw**0.14 - (1 - draw) ** 0.14)  # Tukey's lambda, close to the normal.
    return max(np.rint(mean + deviate * math.sqrt(variance)), 0.0)
