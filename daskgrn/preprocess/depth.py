"""Counts as they would be, had every sample been sequenced to the median depth.

Dividing by depth is enough where counting noise is slight. Elsewhere the noise, and above all
whether a count is 0, would still tell the depth, and all genes would seem to depend on each other.
Such a gene's counts are drawn again. A deeper sample keeps each read with the same chance. A
shallower one takes a count from the deeper ones, by how likely that count is to thin to its own.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from daskgrn.entries import Entries
from daskgrn.expression import EntryStep
from daskgrn.kernels.hashing import uniform
from daskgrn.kernels.jit import inline, kernel
from daskgrn.seeds import stream_numbers

LARGE_COUNT = 5  # A gene whose median is lower has too many zeros and ties to be divided.
HARMLESS_NOISE = 0.5  # What uneven noise may add to a pair's dependence, in standard errors.
_NEARLY_NORMAL = 200  # Reads, from which a draw is not made exactly.
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(1024)])
_TALLIED = 256  # Smaller counts need no sorting.
_REACH = 6  # Standard deviations, beyond which a count is too unlikely to be taken.


@dataclass(frozen=True, eq=False)
class EvenDepth(EntryStep):
    depths: np.ndarray  # Relative to the median.
    # Draws follow a sample's rank in depth, so that neither its name nor its place matters.
    ranks: np.ndarray
    seed: int

    @classmethod
    def fit(cls, depths: np.ndarray, seed: int) -> Self:
        ranks = np.argsort(depths, kind="stable").argsort().astype(np.uint64)
        return cls(depths / np.quantile(depths, 0.5, method="lower"), ranks, seed)

    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries:
        divided = entries.width - np.diff(entries.starts) < entries.width**0.5 / 2
        if divided.any():
            divided[divided] = self._can_be_divided(entries.take(divided).dense())
        streams = stream_numbers(self.seed, "depth", names[~divided])
        values, samples, starts = _evened(entries, divided, self._samples, streams)
        return Entries(values, samples, starts, entries.width)

    @cached_property
    def _samples(self) -> "_Samples":
        shallow = np.flatnonzero(self.depths < 1).astype(np.uint32)
        return _Samples(self.depths, self.ranks, shallow, self.ranks[shallow])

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


class _Samples(NamedTuple):
    depths: np.ndarray
    ranks: np.ndarray
    shallow: np.ndarray
    shallow_ranks: np.ndarray


@kernel
def _evened(
    entries: Entries, divided: np.ndarray, about: _Samples, streams: np.ndarray
) -> tuple[np.ndarray, ...]:
    depths, ranks, shallow, shallow_ranks = about
    width, starts = entries.width, np.zeros(len(divided) + 1, np.int64)
    results = np.empty(2 * len(entries.values) + width)
    places, filled, drawn = np.empty(len(results), np.uint32), 0, 0
    thinned, lifted = np.empty(width), np.empty(len(shallow) + 1, np.uint32)
    marks, pending = np.empty(len(shallow), np.uint8), np.empty(len(shallow) + 1, np.uint64)
    for gene in range(len(divided)):
        span = slice(entries.starts[gene], entries.starts[gene + 1])
        counts, samples = entries.values[span], entries.samples[span]
        if filled + width > len(results):
            results, places = np.concatenate((results, results)), np.concatenate((places, places))
        if divided[gene]:
            for entry, sample in enumerate(samples):
                results[filled], places[filled] = np.float32(counts[entry] / depths[sample]), sample
                filled += 1
            starts[gene + 1] = filled
            continue
        stream, drawn = streams[drawn], drawn + 1
        for entry, sample in enumerate(samples):
            thinned[entry] = 0
            if depths[sample] >= 1 and counts[entry] > 0.5:
                draw = uniform(stream, ranks[sample])
                thinned[entry] = _binomial(draw, np.rint(counts[entry]), 1 / depths[sample])
        levels, sizes = _levels(thinned[: len(samples)], width - len(shallow))
        zero_share = sizes[0] / (width - len(shallow))
        # A zero with a lower draw stays 0, however shallow its sample.
        for at in range(len(shallow)):
            marks[at] = uniform(stream, shallow_ranks[at]) > zero_share
        found = 0
        for at in range(len(shallow)):
            lifted[np.uint64(found)] = shallow[at]
            found += marks[at]
        # The two lists are merged first and drawn for afterwards, so that no branch is a guess.
        lifted[found], entry, other, first, waiting = width, 0, 0, filled, 0
        while entry < len(samples) or other < found:
            at_entry = np.uint64(min(entry, len(samples) - 1))
            listed = samples[at_entry] if entry < len(samples) else np.uint32(width)
            sample = min(listed, lifted[np.uint64(other)])
            is_listed, is_lifted = listed == sample, lifted[np.uint64(other)] == sample
            count, is_deep = np.rint(counts[at_entry]) * is_listed, depths[sample] >= 1
            results[np.uint64(filled)] = thinned[at_entry] * is_deep + count * (not is_deep)
            places[np.uint64(filled)], pending[np.uint64(waiting)] = sample, filled
            waiting += (not is_deep) & ((count > 0) | is_lifted)
            filled, entry, other = filled + 1, entry + is_listed, other + is_lifted
        _deepen(results, places, pending[:waiting], about, stream, levels, sizes)
        last, filled = filled, first
        for at in range(first, last):
            result = results[np.uint64(at)]
            results[np.uint64(filled)], places[np.uint64(filled)] = (
                np.float32(result),
                places[np.uint64(at)],
            )
            filled += result > 0
        starts[gene + 1] = filled
    return results[:filled], places[:filled], starts


@inline
def _levels(counts: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct counts from 0 up, and how many samples have each. Those not listed have 0."""
    tally, large = np.zeros(_TALLIED + 1), 0
    for count in counts:
        tally[np.uint64(min(count, _TALLIED))] += 1
        large += count >= _TALLIED
    levels, sizes, found = np.zeros(_TALLIED + large), np.zeros(_TALLIED + large), 0
    sizes[0] = samples - len(counts) + tally[0]
    for level in range(1, _TALLIED):
        if tally[level]:
            found += 1
            levels[found], sizes[found] = level, tally[level]
    if large:
        for count in np.sort(counts[counts >= _TALLIED]):
            found += count > levels[found]
            levels[found], sizes[found] = count, sizes[found] + 1
    return levels[: found + 1], sizes[: found + 1]


@kernel
def _deepen(
    counts: np.ndarray,
    samples: np.ndarray,
    chosen: np.ndarray,
    about: _Samples,
    stream: np.uint64,
    levels: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Replace the `chosen` counts by draws of the count at full depth, given theirs at their own.

    A sample's own count, scaled up, is one more candidate, since there may be none near it.
    """
    depths, ranks, sums = about.depths, about.ranks, np.empty(len(levels))
    for entry in chosen:
        count, depth = counts[entry], depths[samples[entry]]
        own, reach = np.rint(count / depth), _REACH * (math.sqrt(count * (1 - depth)) + 1) / depth
        lowest = max(count, own - reach)
        first = np.uint64(min(lowest, len(levels) - 1))  # Right, if no count below it is missing.
        if levels[first] != lowest:
            first = np.uint64(np.searchsorted(levels, lowest))
        last, total, before = first, 0.0, 0.0
        chance, level = 1.0, own  # A level's chance to thin to `count`, relative to that of `own`.
        while last < len(levels) and levels[last] <= own + reach:
            if levels[last] == level + 1:
                chance *= (1 - depth) * (level + 1) / (level + 1 - count)
            elif levels[last] == level - 1:
                chance *= (level - count) / ((1 - depth) * level)
            elif levels[last] != level:
                ways = _log_ways(levels[last], count) - _log_ways(own, count)
                chance = math.exp(ways + (levels[last] - own) * math.log1p(-depth))
            level, total = levels[last], total + sizes[last] * chance
            before = total if level < own else before
            sums[last], last = total + (level >= own), last + np.uint64(1)
        # In rising order, with `own` before a level that equals it.
        left, found = uniform(stream, ranks[samples[entry]]) * (total + 1), first
        for at in range(first, last):
            found += np.uint64(sums[at] < left)
        is_own = (found == last) | ((before < left) & (left <= before + 1))
        counts[entry] = own if is_own else levels[found]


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
