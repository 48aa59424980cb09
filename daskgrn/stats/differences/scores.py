"""Each gene's standardised scores in each group, and how much noise may weaken its links there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from daskgrn.estimators.base import Prepared
from daskgrn.estimators.ranks import tie_spans
from daskgrn.kernels.jit import kernel
from daskgrn.preprocess.automatic import min_seen
from daskgrn.preprocess.covariates import TIED_SHARE
from daskgrn.stats.differences.attenuation import Noise, bounds, noise_of_counts, noise_of_values
from daskgrn.stats.differences.design import Design, Group, Layout

_FITTING_ROUNDS = 6
_MIN_SEEN = 3


class Genes(NamedTuple):
    """Arrays whose first axis runs through the genes."""

    scores: np.ndarray  # As in `Layout`. Each group's have length 1, or are 0 if it is silent.
    squares: np.ndarray  # Their sum in each block.
    fourths: np.ndarray  # The sum of their fourth powers in each group.
    seen: np.ndarray  # The samples of each group that are off the gene's least, or its top.
    bounds: np.ndarray  # For each of `Layout.references`: see `attenuation.bounds`.


@dataclass(frozen=True, eq=False)
class Scorer:
    """The part of an estimator that works on single genes."""

    design: Design
    counts: bool
    deep: bool  # Counts with so few ties that they can be ranked.
    keeps_rare: bool

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        layout, noises, fourths, seen = self.design.layout, [], [], []
        padded = np.zeros((len(values), layout.starts[-1]), np.float32)
        squares = np.zeros((len(values), len(layout.units)))
        for group, first in zip(self.design.groups, layout.first_blocks, strict=False):
            scores, noise, count = self._in_group(values.take(group.samples, axis=1), group)
            fourths.append(_placed(scores, group.blocks, layout.starts, first, padded, squares))
            noises.append(noise)
            seen.append(count)
        limits = bounds(
            Noise(*(np.stack(n, 1) for n in zip(*noises, strict=True))), layout, self.counts
        )
        return Genes(padded, squares, np.stack(fourths, 1), np.stack(seen, 1), limits)

    def layout(self, probe: np.ndarray) -> Layout:
        """With the usual variance of r, as these genes show it.

        It is above 1 where some samples are noisy in all genes at once.
        """
        layout, usual = self.design.layout, []
        scores = Genes(*self.prepare(probe, np.empty(0))).scores.astype(float)
        parts = np.split(scores, layout.starts[layout.first_blocks[1:-1]], axis=1)
        for group, part in zip(self.design.groups, parts, strict=True):
            usual.append(_usual_variance(part[part.any(1)], group))
        return layout._replace(usual=np.array(usual, float))

    def nanoseconds(self, samples: int, density: float) -> float:
        layout = self.design.layout
        return 0.06 * samples + 10 * len(layout.units) + 50 * len(layout.tested)

    def _in_group(self, values: np.ndarray, group: Group) -> tuple[np.ndarray, Noise, np.ndarray]:
        if (starts := group.replicates) is not None:
            sizes = 1 if self.counts else np.diff(starts, append=values.shape[1])
            values = np.add.reduceat(values, starts, 1) / sizes
        above = (values > values.min(1, keepdims=True)).sum(1)
        seen = np.minimum(above, (values < values.max(1, keepdims=True)).sum(1))
        heard = seen >= (_MIN_SEEN if self.keeps_rare else min_seen(group.size))
        values, above = values[heard], above[heard]
        if self.counts:
            expected = expected_counts(values, group)
            noise = noise_of_counts(values, expected, group.terms)
            values = np.log((values + 1) / (expected + 1))
        scores = residuals(values, group.blocks, group.basis)
        if self.deep or not self.counts:
            # Residuals of tied values would be ranked by the covariates.
            tied = above < (1 - TIED_SHARE) * group.size - 1
            ranked = normal_scores(np.where(tied[:, None], values, scores))
            if self.counts:
                ranked[tied] = values[tied]
            else:
                noise = noise_of_values(scores, ranked, np.where(tied, above / group.size, 1))
            scores = residuals(ranked, group.blocks, group.basis) * scores.any(1, keepdims=True)
        whole, fields = np.zeros((len(heard), group.size)), np.zeros((len(noise), len(heard)))
        whole[heard], fields[:, heard] = scores * group.weights, noise
        fields *= whole.any(1)  # The covariates may have explained it all.
        return whole, Noise(*fields), seen


def _usual_variance(scores: np.ndarray, group: Group) -> float:
    """The mean of x²·y² over pairs of genes, which for normal values is 1 + 2·ρ²."""
    if len(scores) < 2:
        return 1.0
    squares, distinct = np.square(scores), ~np.eye(len(scores), dtype=bool)
    found = group.size * (squares @ squares.T)[distinct].mean()
    linked = np.square(scores @ scores.T)[distinct].mean() - found / (group.size - group.terms)
    return max(round(found / (1 + 2 * max(linked, 0)), 3), 1.0)  # BLAS rounds as it likes.


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The mean of a standard normal over each value's span of ranks, which ties share."""
    smaller, equal = tie_spans(values)
    samples = values.shape[1]
    density = np.exp(-(ndtri(np.arange(samples + 1) / samples) ** 2) / 2) / (2 * np.pi) ** 0.5
    return (density[smaller] - density[smaller + equal]) * samples / equal


def expected_counts(counts: np.ndarray, group: Group) -> np.ndarray:
    """From each sample's depth, its block's level, and a log-linear effect of any covariates."""
    starts, sizes = group.blocks[:-1], np.diff(group.blocks)

    def levelled(shape: np.ndarray) -> np.ndarray:
        levels = np.add.reduceat(counts, starts, 1) / np.add.reduceat(shape, starts, 1)
        return shape * (levels.repeat(sizes, 1) if len(sizes) > 1 else levels)

    shape = group.depths[None]
    for _ in range(_FITTING_ROUNDS if len(group.covariates) else 0):
        # Every gene has the same weights in this stand-in for Fisher's scoring, which is quick.
        expected = levelled(shape)
        errors = (counts - expected) / (expected + counts.mean(1, keepdims=True))
        fitted = errors - residuals(errors, group.blocks, group.basis)
        shape = shape * np.exp(np.clip(1.5 * fitted, -1, 1))
    return levelled(shape)


@kernel
def residuals(values: np.ndarray, blocks: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Each row less its blocks' means and its part in `basis`; zeros if that explains it all."""
    result = values.copy()
    for row in result:
        span = row.max() - row.min()
        for block in range(len(blocks) - 1):
            part = row[blocks[block] : blocks[block + 1]]
            part -= part.mean()
        for term in basis:
            slope = 0.0
            for sample in range(len(row)):
                slope += term[sample] * row[sample]
            for sample in range(len(row)):
                row[sample] -= slope * term[sample]
        if row.max() - row.min() <= 1e-9 * span:
            row[:] = 0
    return result


@kernel
def _placed(
    scores: np.ndarray,
    blocks: np.ndarray,
    starts: np.ndarray,
    first: int,
    padded: np.ndarray,
    squares: np.ndarray,
) -> np.ndarray:
    """Write a group's scores at length 1, and their squares. Returns the sums of fourth powers."""
    fourths = np.zeros(len(scores))
    for gene, row in enumerate(scores):
        length = 0.0
        for value in row:
            length += value * value
        if not length:
            continue
        scale = length**-0.5
        for block in range(len(blocks) - 1):
            target, second, fourth = padded[gene, starts[first + block] :], 0.0, 0.0
            for at, value in enumerate(row[blocks[block] : blocks[block + 1]]):
                target[at] = value * scale
                square = (value * scale) ** 2
                second, fourth = second + square, fourth + square * square
            squares[gene, first + block] = second
            fourths[gene] += fourth
    return fourths
