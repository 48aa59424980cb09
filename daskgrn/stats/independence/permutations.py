"""Permutation tests of HSIC that stop once the p-value is clearly large (Besag and Clifford 1991).

Stopping at the h-th permuted statistic that reaches the observed one, after L permutations, gives
the valid p-value h / L. A test that never stops gives (reached + 1) / (permutations + 1).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import fma, load, splat, total

RANK = 8  # Features of each gene: 8 × 8 sums stay in registers.
BLOCK_DRAWS = 1 << 17  # Random numbers held at a time.
TIE = 1e-5  # Sums in another order round differently, and a tie must count as reached.


class Null(NamedTuple):
    """The statistic of `first` and the shuffled samples of `second`, for each row of draws."""

    statistics: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    first: np.ndarray
    second: np.ndarray


class Outcome(NamedTuple):
    p_value: float
    reliability: float
    permutations: int


def null_of_features(first: np.ndarray, second: np.ndarray) -> Null:
    """From samples × RANK features: a permutation costs time in proportion to the samples."""
    return Null(_from_features, _single(first), _single(second))


def null_of_grams(first: np.ndarray, second: np.ndarray) -> Null:
    """From centred kernel matrices of any rank."""
    return Null(_from_grams, _single(first), _single(second))


def _single(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, dtype=np.float32)


def permutation_test(
    null: Null, error: float, limit: int, enough: int, random: np.random.Generator
) -> Outcome:
    """The p-value, and the share of permuted statistics within `error` of the observed one."""
    unshuffled = np.zeros((1, len(null.first)), np.uint32)
    observed = null.statistics(null.first, null.second, unshuffled)[0]
    draws = _blocks(len(null.first), limit, enough, random)
    blocks = (null.statistics(null.first, null.second, block) for block in draws)
    return sequential_test(observed, blocks, error, enough)


def sequential_test(
    observed: float, blocks: Iterator[np.ndarray], error: float, enough: int
) -> Outcome:
    """Read blocks of permuted statistics until `enough` of them reach the observed one."""
    done = reached = near = 0
    for block in blocks:
        hits = np.flatnonzero(block >= observed - TIE * abs(observed))[: enough - reached]
        reached += len(hits)
        block = block[: hits[-1] + 1] if reached == enough else block
        done += len(block)
        near += int((np.abs(block - observed) <= error).sum())
        if reached == enough:
            return Outcome(reached / done, near / done, done)
    return Outcome((reached + 1) / (done + 1), near / done, done)


def _blocks(
    samples: int, limit: int, first: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Random bits for `limit` shuffles, in growing blocks so that an early stop wastes few."""
    done = 0
    while done < limit:
        size = min(max(first, done // 2), max(1, BLOCK_DRAWS // samples), limit - done)
        yield random.bit_generator.random_raw((size, (samples + 1) // 2)).view(np.uint32)
        done += size


@inline
def _place(order: np.ndarray, position: int, draw: int) -> int:
    """One step of the Fisher-Yates shuffle: settle and return `order[position]`."""
    here = np.uint64(position)
    other = here + (np.uint64(draw) * np.uint64(len(order) - position) >> np.uint64(32))
    chosen = order[other]
    order[other] = order[here]
    order[here] = chosen
    return chosen


@kernel
def _from_features(first: np.ndarray, second: np.ndarray, draws: np.ndarray) -> np.ndarray:
    count = len(first)
    order, statistics = np.arange(count), np.empty(len(draws))
    for shuffle in range(len(draws)):
        a = b = c = d = e = f = g = h = splat(np.float32(0), RANK)
        for i in range(count):
            row = load(second, _place(order, i, draws[shuffle, i]) * RANK, RANK)
            a, b = fma(row, first[i, 0], a), fma(row, first[i, 1], b)
            c, d = fma(row, first[i, 2], c), fma(row, first[i, 3], d)
            e, f = fma(row, first[i, 4], e), fma(row, first[i, 5], f)
            g, h = fma(row, first[i, 6], g), fma(row, first[i, 7], h)
        squares = a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h
        statistics[shuffle] = total(squares) / count**2
    return statistics


@kernel
def _from_grams(first: np.ndarray, second: np.ndarray, draws: np.ndarray) -> np.ndarray:
    count = len(first)
    order, statistics = np.arange(count).astype(np.uint32), np.empty(len(draws))
    for shuffle in range(len(draws)):
        sums = 0.0
        for i in range(count):
            row = second[_place(order, i, draws[shuffle, i])]
            fixed, even, odd = first[i], 0.0, 0.0  # Two sums, so that additions overlap.
            for half in range(i // 2):
                even += fixed[2 * half] * row[order[2 * half]]
                odd += fixed[2 * half + 1] * row[order[2 * half + 1]]
            if i % 2:
                even += fixed[i - 1] * row[order[i - 1]]
            sums += 2 * (even + odd) + fixed[i] * row[order[i]]
        statistics[shuffle] = sums / count**2
    return statistics
