"""What one pass over the values shows. A pass over a large store is slow, so checks share it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from daskgrn.entries import Entries
from daskgrn.expression import Expression
from daskgrn.kernels.hashing import mix
from daskgrn.kernels.jit import kernel


@dataclass(frozen=True, eq=False)
class Survey:
    """Constant genes count towards nothing about the samples, so adding one changes nothing."""

    lowest: np.ndarray  # Of each gene; not finite if a value is missing.
    highest: np.ndarray
    seen: np.ndarray  # Of each gene: the samples above its least value or, if fewer, below its top.
    means: np.ndarray  # Of each gene that varies, and else 0.
    weights: np.ndarray  # Of each gene, in `depths`.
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
        whole, of_genes = _Sums.empty(len(expression.samples)), []
        for sums, *found in expression.by_block(_of_block):
            for total, part in zip(whole[1:], sums[1:], strict=True):
                total += part
            np.minimum(whole.smallest, sums.smallest, out=whole.smallest)
            of_genes.append(found)
        smallest, totals, detected, weighted, digests, tallies = whole
        with np.errstate(all="ignore"):
            depths, noise = weighted / weighted.mean(), 1 / weighted.mean()
        low, high, seen, means, weights = map(np.concatenate, zip(*of_genes, strict=True))
        whole_share, steady = tallies[2:] / tallies[1::-1].clip(1)
        return cls(
            low,
            high,
            seen,
            means,
            weights,
            totals,
            smallest,
            detected,
            depths,
            noise,
            digests,
            whole_share,
            steady,
        )

    @property
    def incomplete(self) -> np.ndarray:
        """Marks the genes with a missing or infinite value."""
        return ~(np.isfinite(self.lowest) & np.isfinite(self.highest))


class _Sums(NamedTuple):
    """Over some genes: for each sample, and then the tallies.

    These count the genes that vary, their non-zeros, the whole numbers and the steady genes.
    """

    smallest: np.ndarray
    totals: np.ndarray
    detected: np.ndarray
    weighted: np.ndarray
    digests: np.ndarray
    tallies: np.ndarray

    @classmethod
    def empty(cls, samples: int) -> Self:
        zeros = (np.zeros(samples, kind) for kind in (float, float, float, np.uint64))
        return cls._make([np.full(samples, np.inf), *zeros, np.zeros(4, np.int64)])


def _of_block(block: Expression) -> tuple[Any, ...]:
    """Its sums, and the fields of `Survey` that are for each gene."""
    sums, found = _Sums.empty(len(block.samples)), []
    for entries, names in block.entries():
        salts = np.fromiter(map(hash, names), np.int64, len(names)).view(np.uint64)  # Never kept.
        extremes = entries.extremes()
        found.append((*extremes, *_tally(entries, *extremes, salts, sums)))
    return sums, *map(np.concatenate, zip(*found, strict=True))


@kernel
def _tally(
    entries: Entries, lowest: np.ndarray, highest: np.ndarray, salts: np.ndarray, sums: _Sums
) -> tuple[np.ndarray, ...]:
    """Add these genes to the sums, and give their `seen`, `means` and `weights`.

    A sample's depth is its total with each gene weighted by mean ÷ variance. That is the plain
    total for shallow counts and a mean ratio for deep ones, so no abundant or variable gene rules.
    """
    smallest, totals, detected, weighted, digests, tallies = sums
    seen, zeros_detected = np.zeros(len(lowest), np.int64), 0
    means, weights = np.zeros(len(lowest)), np.zeros(len(lowest))
    for gene in range(len(lowest)):
        low, high, span = (
            lowest[gene],
            highest[gene],
            slice(entries.starts[gene], entries.starts[gene + 1]),
        )
        if not low < high:
            continue
        values, samples = entries.values[span], entries.samples[span]
        unlisted, bits, salt = entries.width - len(values), values.view(np.uint64), mix(salts[gene])
        above, below, count, whole = unlisted * (low < 0), unlisted * (high > 0), 0, 0
        for value in values:
            above, below, count = (
                above + (value > low),
                below + (value < high),
                count + (value != 0),
            )
            whole += (value == np.floor(value)) & (value != 0)
        total = squares = 0.0
        for entry, sample in enumerate(samples):
            value = values[entry]
            total, squares = total + value, squares + value * value
            totals[sample] += value
            detected[sample] += np.int64(value > low) - np.int64(low < 0)
            smallest[sample] = min(smallest[sample], value if value > 0 else np.inf)
            digests[sample] += mix(bits[entry] ^ salt) * np.uint64(value != 0)
        # Counts vary at least as Poisson's do. In a few samples some vary less, by chance.
        steadiness = total / max(squares - total * total / entries.width, 0.0)
        weight = weights[gene] = min(steadiness, 1.0)
        means[gene] = total / entries.width
        for entry, sample in enumerate(samples):
            weighted[sample] += weight * values[entry]
        seen[gene], zeros_detected = min(above, below), zeros_detected + (low < 0)
        tallies[0], tallies[1], tallies[2] = tallies[0] + 1, tallies[1] + count, tallies[2] + whole
        tallies[3] += steadiness > 2
    if zeros_detected:
        for sample in range(entries.width):
            detected[sample] += zeros_detected
    return seen, means, weights
