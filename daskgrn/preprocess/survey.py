"""What one pass over the values shows. A pass over a large store is slow, so checks share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskgrn.expression import Expression
from daskgrn.kernels.hashing import mix
from daskgrn.kernels.jit import kernel


@dataclass(frozen=True, eq=False)
class Survey:
    """Constant genes count towards nothing about the samples, so adding one changes nothing."""

    lowest: np.ndarray  # Of each gene; not finite if a value is missing.
    highest: np.ndarray
    seen: np.ndarray  # Of each gene: the samples above its least value or, if fewer, below its top.
    totals: np.ndarray  # Of each sample.
    smallest: np.ndarray  # Of each sample: its least positive value, or infinity.
    detected: np.ndarray  # Of each sample: the genes that are above their least value.
    depths: np.ndarray  # Of each sample, if the values are counts. Their mean is 1.
    depth_noise: float  # The variance that `depths` would have if all were in truth equal.
    digests: np.ndarray  # Of each sample's values.
    whole_share: float  # Of the values that are not 0.
    steady_share: float  # Of the genes: those that vary much less than counts must.

    @classmethod
    def of(cls, expression: Expression) -> Self:
        samples, lowest, highest, seen = len(expression.samples), [], [], []
        sums, digests = np.zeros((4, samples)), np.zeros(samples, np.uint64)
        totals, smallest, detected, weighted = sums
        smallest[:], tallies = np.inf, np.zeros(4, np.int64)
        for values, _ in expression.slabs():
            lowest.append(values.min(1))
            highest.append(values.max(1))
            seen.append(_tally(values, lowest[-1], highest[-1], sums, digests, tallies))
        with np.errstate(all="ignore"):
            depths, noise = weighted / weighted.mean(), 1 / weighted.mean()
        low, high = np.concatenate(lowest), np.concatenate(highest)
        whole, steady = tallies[2:] / tallies[1::-1].clip(1)
        return cls(
            low,
            high,
            np.concatenate(seen),
            totals,
            smallest,
            detected,
            depths,
            noise,
            digests,
            whole,
            steady,
        )

    @property
    def incomplete(self) -> np.ndarray:
        """Marks the genes with a missing or infinite value."""
        return ~(np.isfinite(self.lowest) & np.isfinite(self.highest))


@kernel
def _tally(
    values: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    sums: np.ndarray,
    digests: np.ndarray,
    tallies: np.ndarray,
) -> np.ndarray:
    """Add a slab to the samples' sums, and to the tallies.

    These count the genes that vary, their non-zeros, the whole numbers and the steady genes.
    A sample's depth is its total with each gene weighted by mean ÷ variance. That is the plain
    total for shallow counts and a mean ratio for deep ones, so no abundant or variable gene rules.
    """
    totals, smallest, detected, weighted = sums[0], sums[1], sums[2], sums[3]
    samples, seen = values.shape[1], np.zeros(len(values), np.int64)
    present = np.empty(samples + 1, np.uint32)
    for index, gene in enumerate(values):
        low, high, bits = lowest[index], highest[index], gene.view(np.uint64)
        if not low < high:
            continue
        count = above = below = whole = 0
        for sample in range(samples):
            present[np.uint64(count)] = sample
            count += gene[sample] != 0
        for sample in range(samples):
            above += gene[sample] > low
            below += gene[sample] < high
            detected[sample] += gene[sample] > low
        salt, total, squares = mix(np.uint64(tallies[0] + 1)), 0.0, 0.0
        for sample in present[:count]:
            value = gene[sample]
            total, squares = total + value, squares + value * value
            whole += value == np.floor(value)
            totals[sample] += value
            smallest[sample] = min(smallest[sample], value if value > 0 else np.inf)
            digests[sample] += mix(bits[sample] ^ salt)
        # Counts vary at least as Poisson's do. In a few samples some vary less, by chance.
        steadiness = total / max(squares - total * total / samples, 0.0)
        weight = min(steadiness, 1.0)
        for sample in present[:count]:
            weighted[sample] += weight * gene[sample]
        tallies[3] += steadiness > 2
        seen[index] = min(above, below)
        tallies[0], tallies[1], tallies[2] = tallies[0] + 1, tallies[1] + count, tallies[2] + whole
    return seen
