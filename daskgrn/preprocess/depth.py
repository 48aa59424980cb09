"""Counts as they would be, had every sample been sequenced to the median depth.

Dividing by depth is enough where counting noise is slight. Elsewhere the noise, and above all
whether a count is 0, would still tell the depth, and all genes would seem to depend on each other.
Such a gene's counts are drawn again. A deeper sample keeps each read with the same chance. A
shallower one takes a count from the deeper ones, by how likely that count is to thin to its own.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskgrn.kernels.hashing import uniform
from daskgrn.kernels.jit import inline, kernel
from daskgrn.seeds import stream_number

LARGE_COUNT = 5  # A gene whose median is lower has too many zeros and ties to be divided.
HARMLESS_NOISE = 0.5  # What uneven noise may add to a pair's dependence, in standard errors.
_NEARLY_NORMAL = 200  # Reads, from which a draw is not made exactly.
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(1024)])
_REACH = 6  # Standard deviations, beyond which a count is too unlikely to be taken.


@dataclass(frozen=True, eq=False)
class EvenDepth:
    depths: np.ndarray  # Relative to the median.
    # Draws follow a sample's rank in depth, so that neither its name nor its place matters.
    ranks: np.ndarray
    seed: int

    @classmethod
    def fit(cls, depths: np.ndarray, seed: int) -> Self:
        ranks = np.argsort(depths, kind="stable").argsort().astype(np.uint64)
        return cls(depths / np.quantile(depths, 0.5, method="lower"), ranks, seed)

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        divided = self._can_be_divided(values)
        streams = [stream_number(self.seed, "depth", name) >> 64 for name in names[~divided]]
        return _evened(values, divided, self.depths, self.ranks, np.array(streams, np.uint64))

    def _can_be_divided(self, values: np.ndarray) -> np.ndarray:
        """Uneven noise correlates two genes' squares by about share² × var(ln depth) ÷ 2.

        Zeros correlate them by about their share of the samples.
        """
        samples = len(self.depths)
        large = samples - np.count_nonzero(values, axis=1) < samples**0.5 / 2
        large[large] = 2 * (values[large] >= LARGE_COUNT * self.depths).sum(1) > samples
        ordered = np.sort(values[large] / self.depths, axis=1)
        lower, median, upper = (ordered[:, samples * quarters // 4] for quarters in (1, 2, 3))
        share = median / np.maximum(((upper - lower) / 1.35) ** 2, median)  # Of the variance.
        large[large] = share**2 * np.log(self.depths).var() / 2 * samples**0.5 < HARMLESS_NOISE
        return large


@kernel
def _evened(
    values: np.ndarray,
    divided: np.ndarray,
    depths: np.ndarray,
    ranks: np.ndarray,
    streams: np.ndarray,
) -> np.ndarray:
    deep, shallow = np.flatnonzero(depths >= 1), np.flatnonzero(depths < 1)
    evened, thinned, drawn = np.zeros(values.shape, np.float32), np.empty(len(deep)), 0
    missed = np.log1p(-depths[shallow])
    for gene in range(len(values)):
        counts, result = values[gene], evened[gene]
        if divided[gene]:
            result[:] = counts / depths
            continue
        stream, drawn, found = streams[drawn], drawn + 1, 0
        for sample in deep:
            if counts[sample] > 0.5:
                draw = uniform(stream, ranks[sample])
                result[sample] = _binomial(draw, np.rint(counts[sample]), 1 / depths[sample])
                thinned[found] = result[sample]
                found += result[sample] > 0
        levels, sizes = _levels(thinned[:found], len(deep) - found)
        weights, zero_share = np.empty(len(levels)), sizes[0] / len(deep)
        for at, sample in enumerate(shallow):
            draw = uniform(stream, ranks[sample])
            if counts[sample] > 0.5 or draw > zero_share:  # Else it stays 0, however shallow.
                count, depth = np.rint(counts[sample]), depths[sample]
                result[sample] = _deeper_count(
                    draw, count, depth, missed[at], levels, sizes, weights
                )
    return evened


@inline
def _levels(positive: np.ndarray, zeros: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct counts from 0 up, and how many samples have each."""
    levels, sizes, found = np.zeros(len(positive) + 1), np.zeros(len(positive) + 1), 0
    sizes[0] = zeros
    for count in np.sort(positive):
        found += count > levels[found]
        levels[found], sizes[found] = count, sizes[found] + 1
    return levels[: found + 1], sizes[: found + 1]


@inline
def _deeper_count(
    draw: float,
    count: float,
    depth: float,
    missed: float,
    levels: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
) -> float:
    """The quantile `draw` of the count at full depth, given `count` at this depth.

    `missed` is ln(1 − depth). The sample's own count, scaled up, is one more candidate, since there
    may be none near it.
    """
    own, reach = np.rint(count / depth), _REACH * (math.sqrt(count * (1 - depth)) + 1) / depth
    first = last = np.searchsorted(levels, max(count, own - reach))
    while last < len(levels) and levels[last] <= own + reach:
        last += 1
    own_ways, total = _log_ways(own, count), 1.0
    for at in range(first, last):
        ways = _log_ways(levels[at], count)
        weights[at] = sizes[at] * math.exp(ways - own_ways + (levels[at] - own) * missed)
        total += weights[at]
    left, passed = draw * total, False
    for at in range(first, last):
        if levels[at] >= own and not passed:
            left, passed = left - 1, True
            if left <= 0:
                return own
        left -= weights[at]
        if left <= 0:
            return levels[at]
    return own


@inline
def _log_ways(reads: float, kept: float) -> float:
    """ln(reads! ÷ (reads − kept)!)"""
    if reads < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS[int(reads)] - _LOG_FACTORIALS[int(reads - kept)]
    return math.lgamma(reads + 1) - math.lgamma(reads - kept + 1)


@inline
def _binomial(draw: float, reads: float, chance: float) -> float:
    """The quantile `draw`, so that a small change of the chance changes few results."""
    if reads > _NEARLY_NORMAL:
        deviate = 4.91 * (draw**0.14 - (1 - draw) ** 0.14)  # Tukey's lambda, close to the normal.
        kept = np.rint(reads * chance + deviate * math.sqrt(reads * chance * (1 - chance)))
        return min(max(kept, 0.0), reads)
    rarer, kept = min(chance, 1 - chance), 0.0  # Counting the rarer outcome cannot underflow.
    draw, mass = draw if rarer == chance else 1 - draw, (1 - rarer) ** int(reads)
    while draw > mass and kept < reads:
        draw, mass = draw - mass, mass * (reads - kept) / (kept + 1) * rarer / (1 - rarer)
        kept += 1
    return kept if rarer == chance else reads - kept
