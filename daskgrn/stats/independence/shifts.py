"""Permutation tests of HSIC in which one shuffle yields as many permutations as there are samples.

The samples stand on a ring in random order, and one side is turned against the other. Each turn
is a permutation, and the statistics of all turns are sums of squared cross-correlations. Once the
ring has come round, that side is shuffled anew.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from daskgrn.kernels.jit import kernel
from daskgrn.kernels.simd import WIDE, fma, load, splat, store
from daskgrn.stats.independence.permutations import BLOCK_DRAWS, Outcome, sequential_test

GROUP = 4  # Features of the first side whose sums stay in registers.
FIRST_SHIFTS = 128  # Most tests against Z end within these.
DIRECT_SHIFTS = 1_024  # For more, Fourier transforms are faster than sums.


def shift_test(
    first: np.ndarray,
    second: np.ndarray,
    error: float,
    limit: int,
    enough: int,
    random: np.random.Generator,
) -> Outcome:
    """As `permutation_test`, for two sides' centred features, each samples × features."""
    blocks = _blocks(first, second, limit + 1, random)
    (observed,) = next(blocks)
    return sequential_test(observed, blocks, error, enough)


def _blocks(
    first: np.ndarray, second: np.ndarray, count: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """The observed statistic, then permuted ones in growing blocks: `count` in all."""
    samples, done = len(first), 0
    ring = random.permutation(samples)
    first, second = first.astype(np.float32).take(ring, 0), second.astype(np.float32)
    for stop in (FIRST_SHIFTS, DIRECT_SHIFTS, samples):
        if (stop := min(stop, samples, count)) > done:
            block = shifted_statistics(first, second, ring[None], done, stop)[0]
            yield from (block,) if done else (block[:1], block[1:])
            done = stop
    while done < count:
        size = min(max(FIRST_SHIFTS, done // 2), BLOCK_DRAWS, count - done)
        rings = random.permuted(np.broadcast_to(ring, (-(-size // samples), samples)), axis=1)
        block = shifted_statistics(first, second, rings, 0, samples).ravel()[: count - done]
        yield block
        done += len(block)


def shifted_statistics(
    first: np.ndarray, second: np.ndarray, rings: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """HSIC of `first` and `second[np.roll(ring, -shift)]`: rings × shifts, `start` to `stop`."""
    if stop - start <= DIRECT_SHIFTS:
        return _by_sums(first, second, np.ascontiguousarray(rings), start, stop)
    return _by_transforms(first, second, rings, start, stop)


def _by_transforms(
    first: np.ndarray, second: np.ndarray, rings: np.ndarray, start: int, stop: int
) -> np.ndarray:
    samples, statistics = len(first), np.zeros((len(rings), stop - start))
    length = fft.next_fast_len(samples + stop - start - 1, real=True)
    fixed = fft.rfft(np.ascontiguousarray(first.T), length).conj()
    for ring, sums in zip(rings, statistics, strict=True):
        line = second.take(ring.take(np.arange(start, start + length), mode="wrap"), 0)
        for turned in fft.rfft(np.ascontiguousarray(line.T)):
            products = fft.irfft(fixed * turned, length)[:, : stop - start]
            sums += np.einsum("ij,ij->j", products, products)
    return statistics / samples**2


@kernel
def _by_sums(
    first: np.ndarray, second: np.ndarray, rings: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """The shifts lie in the lanes."""
    samples, width = len(first), -(-(stop - start) // WIDE) * WIDE
    groups = np.zeros((-(-first.shape[1] // GROUP), samples, GROUP), np.float32)
    for i in range(samples):
        for feature in range(first.shape[1]):
            groups[feature // GROUP, i, feature % GROUP] = first[i, feature]
    lines = np.empty((second.shape[1], samples + width), np.float32)
    sums, statistics = np.empty(width, np.float32), np.empty((len(rings), stop - start))
    for number in range(len(rings)):
        place = start
        for i in range(samples + width):
            for feature in range(len(lines)):
                lines[feature, i] = second[rings[number, place], feature]
            place = place + 1 if place + 1 < samples else 0
        for shift in range(0, width, WIDE):
            squares = splat(np.float32(0), WIDE)
            for group in range(len(groups)):
                for feature in range(len(lines)):
                    fixed, line = groups[group], lines[feature]
                    a = b = c = d = splat(np.float32(0), WIDE)
                    for i in range(samples):
                        turned = load(line, shift + i, WIDE)
                        a, b = fma(turned, fixed[i, 0], a), fma(turned, fixed[i, 1], b)
                        c, d = fma(turned, fixed[i, 2], c), fma(turned, fixed[i, 3], d)
                    squares += a * a + b * b + c * c + d * d
            store(sums, shift, squares)
        for shift in range(stop - start):
            statistics[number, shift] = sums[shift] / samples**2
    return statistics
