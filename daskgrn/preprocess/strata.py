"""Covariates removed from counts, at a cost that follows their non-zeros and not the labels.

Each gene gets its whole distribution in every stratum: a sample keeps its quantile within the
stratum, drawn from the span that its level has there.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskgrn.entries import Entries, Levels
from daskgrn.expression import EntryStep
from daskgrn.kernels.hashing import uniform
from daskgrn.kernels.jit import kernel
from daskgrn.seeds import stream_numbers

MIN_STRATUM = 16  # On average. With fewer samples, the null must allow for what was removed.
_GRID = 1 << 13  # Fitted values are told apart to this share of their range.


@dataclass(frozen=True, eq=False)
class MatchStrata(EntryStep):
    """The strata are the combinations of labels; with numbers too, √N ranges of fitted values."""

    labels: np.ndarray  # Of each sample: its combination.
    numbers: np.ndarray  # Orthonormal rows, centred within each combination.
    seed: int

    @classmethod
    def fit(cls, labels: np.ndarray, numbers: np.ndarray, seed: int) -> Self | None:
        """None if the combinations are too many."""
        if len(sizes := np.bincount(labels)) * MIN_STRATUM > len(labels):
            return None
        for row in numbers:
            scale = np.linalg.norm(row - row.mean()) or 1
            row[:] = (row - (np.bincount(labels, row) / sizes)[labels]) / scale
        _, strengths, directions = np.linalg.svd(numbers, full_matrices=False)
        return cls(labels.astype(np.uint32), directions[strengths > 1e-8].astype(np.float32), seed)

    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries:
        streams, ranges = stream_numbers(self.seed, "covariates", names), math.isqrt(entries.width)
        levels, sizes = entries.levels(), np.bincount(self.labels)
        parts = [
            _matched(levels, gene, self.labels, sizes, self.numbers, ranges, stream)
            for gene, stream in enumerate(streams)
        ]
        return Entries.joined(parts, entries.width)


@kernel
def _matched(
    levels: Levels,
    gene: int,
    labels: np.ndarray,
    label_sizes: np.ndarray,
    numbers: np.ndarray,
    ranges: int,
    stream: np.uint64,
) -> tuple[np.ndarray, np.ndarray]:
    """The gene's new values that are not 0, and their samples."""
    samples, span = len(labels), slice(levels.starts[gene], levels.starts[gene + 1])
    values, sizes = levels.values[span], levels.sizes[span]
    members = levels.members[levels.first_member[gene] : levels.first_member[gene + 1]]
    strata, totals = labels, label_sizes
    if len(numbers):
        strata, totals = _by_fit(values, sizes, members, labels, label_sizes, numbers, ranges)
    below, within = totals.copy(), np.zeros(len(totals), np.int64)
    for sample in members:
        below[strata[sample]] -= 1
    # A quantile is held as a place among all the samples. Most of the lowest level stay there.
    scales, ends, places = samples / totals, sizes.cumsum(), np.empty(samples, np.float32)
    reach = below * scales
    for sample in range(samples):
        places[sample] = uniform(stream, np.uint64(sample)) * reach[strata[sample]]
    first = 0
    for size in sizes[1:]:
        own = members[first : first + size]
        for sample in own:
            within[strata[sample]] += 1
        for sample in own:
            draw, stratum = uniform(stream, np.uint64(sample)), strata[sample]
            places[sample] = (below[stratum] + draw * within[stratum]) * scales[stratum]
        for sample in own:
            below[strata[sample]] += 1
            within[strata[sample]] = 0
        first += size
    present, count, floor = np.empty(samples + 1, np.uint32), 0, ends[0] if values[0] == 0 else 0
    for sample in range(samples):
        present[np.uint64(count)] = sample
        count += places[sample] >= floor
    found = np.empty(count)
    for entry in range(count):
        found[entry] = values[np.searchsorted(ends[:-1], places[present[entry]], "right")]
    return found, present[:count].copy()


@kernel
def _by_fit(
    values: np.ndarray,
    sizes: np.ndarray,
    members: np.ndarray,
    labels: np.ndarray,
    label_sizes: np.ndarray,
    numbers: np.ndarray,
    ranges: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's range of fitted values, and the ranges' sizes, which are about equal."""
    means, slopes, first = np.zeros(len(label_sizes)), np.zeros(len(numbers)), 0
    for level in range(1, len(values)):
        height = (values[level] - values[0]) / (values[-1] - values[0])
        for sample in members[first : first + sizes[level]]:
            means[labels[sample]] += height
            for term in range(len(numbers)):
                slopes[term] += height * numbers[term, sample]
        first += sizes[level]
    means, fitted = means / label_sizes, np.empty(len(labels), np.float32)
    for sample, label in enumerate(labels):
        fitted[sample] = means[label]
    for term, slope in enumerate(slopes.astype(np.float32)):
        for sample in range(len(labels)):
            fitted[sample] += slope * numbers[term, sample]
    low = high = fitted[0]
    for value in fitted:
        low, high = min(low, value), max(high, value)
    scale = np.float32((_GRID - 1) / (high - low) if high > low else 0)
    strata, steps = np.empty(len(labels), np.uint32), np.zeros(_GRID, np.int64)
    for sample, value in enumerate(fitted):
        strata[sample] = np.int32((value - low) * scale)
    for own in strata:
        steps[own] += 1
    totals, passed = np.zeros(ranges + 1, np.int64), 0
    for step, size in enumerate(steps):
        steps[step], passed = passed * ranges // len(labels), passed + int(size)
        totals[steps[step]] += size
    for sample, own in enumerate(strata):
        strata[sample] = steps[own]
    return strata, totals
