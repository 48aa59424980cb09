"""The permutation null of MI, for each pair of gene classes.

A pair's statistic is its MI less the product of the genes' biases. Its p-value is held as a
*level*: −log10 p in steps of 1/LEVELS_PER_DECADE, rounded towards the larger p.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from daskgrn.estimators.base import Estimator
from daskgrn.execution.lazy import task
from daskgrn.execution.running import compute
from daskgrn.expression import Expression
from daskgrn.kernels.jit import kernel
from daskgrn.pairs.tiles import density, mi_tiles
from daskgrn.stats.classes import classify, evenly, shuffled

LEVELS_PER_DECADE = 100
HIGHEST_LEVEL = 300 * LEVELS_PER_DECADE
_STEPS = 1024
_SIZES = ((16, 256), (16, 128), (8, 128), (8, 64))  # Classes, and shuffled genes in each.
# The null has at most 100 pairs for each that is tested. It has more than half as many only while
# its pairs × their non-zero values stay within this; a hundredth of it for costly estimators.
_VALUES = 1.2e10
_SHUFFLED_VALUES = 6e8  # At most, since the shuffled genes are held together, and many are dense.
_TAIL_COUNT = 50  # Beyond this many of the largest null values, the fitted tail takes over.
_ROUNDING = 1e-12  # A reach below this comes from values that are all equal.
_TAIL_MARGIN = 1.25  # The fitted tail is made this much longer, to err towards large p-values.


class Null(NamedTuple):
    kind: np.ndarray  # Each gene's class, or −1 if it is constant.
    bias: np.ndarray
    ceiling: np.ndarray  # The highest level that any pair of this gene can have.
    # By class and class: the first statistic, steps per unit, and levels per step past the last.
    lines: np.ndarray
    levels: np.ndarray  # By class and class: the level at each step.


def permutation_null(expression: Expression, estimator: Estimator, pairs: int, seed: int) -> Null:
    """`pairs` is how many will be tested, which decides how many are shuffled."""
    varying = expression.select(genes=~expression.constant)
    by_name = varying.select(genes=np.argsort(varying.genes.astype(str)))
    values = len(expression.samples) * (density(by_name) if len(varying.genes) else 1)
    budget = _VALUES / (100 if getattr(estimator, "costly", False) else 1)
    affordable = min(max(pairs / 2, budget / values), 100 * pairs)
    affordable = min(affordable, (_SHUFFLED_VALUES / len(expression.samples)) ** 2 / 2)
    count, draws = next((s for s in _SIZES if math.prod(s) ** 2 / 2 <= affordable), _SIZES[-1])
    classes, bias, untied = classify(expression, estimator, count, seed)
    kind = np.full(len(bias), -1)
    for number, members in enumerate(classes):
        kind[members] = number
    shape = (len(classes),) * 2
    # A gene with m values off its median has at most N^m arrangements, so p is at least N^−m.
    samples = len(expression.samples)
    ceiling = np.minimum(untied * samples * math.log10(samples) * LEVELS_PER_DECADE, HIGHEST_LEVEL)
    null = Null(
        kind, bias, ceiling, np.zeros((*shape, 3)), np.zeros((*shape, _STEPS + 1), np.int16)
    )
    if classes:
        reach = getattr(estimator, "null_tail_with_ties", 0)
        least = [reach * (untied[members].min() < 0.5) for members in classes]
        _fill(null, expression, estimator, [evenly(c, draws) for c in classes], least, seed)
    return null


def _fill(
    null: Null,
    expression: Expression,
    estimator: Estimator,
    drawn: list[np.ndarray],
    least_reach: list[float],
    seed: int,
) -> None:
    copies = shuffled(expression, np.concatenate(drawn), seed, "null")
    grid = mi_tiles(copies, estimator, shape=(len(drawn[0]),) * 2).grid
    pairs, samples = list(combinations_with_replacement(range(len(drawn)), 2)), len(copies.samples)
    biases = [null.bias[genes] for genes in drawn]
    reaches = np.maximum.outer(least_reach, least_reach)
    fits = [
        task(_fit, grid.block(a, b), biases[a], biases[b], a == b, samples, reaches[a, b])
        for a, b in pairs
    ]
    for (a, b), (line, levels) in zip(pairs, compute(fits, "Permutation null"), strict=True):
        null.lines[[a, b], [b, a]], null.levels[[a, b], [b, a]] = line, levels


def _fit(
    mi: np.ndarray,
    row_bias: np.ndarray,
    column_bias: np.ndarray,
    square: bool,
    samples: int,
    least_reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    statistics = mi - np.outer(row_bias, column_bias)
    values = np.sort(statistics[np.triu_indices(len(mi), 1)] if square else statistics, axis=None)
    # Outliers that meet make bumps in the tail, so take the longest reach at several depths.
    depths = (len(values) // 50, len(values) // 200, 200, _TAIL_COUNT, 20)
    reach = _TAIL_MARGIN * max(values[-depth:].mean() - values[-depth - 1] for depth in depths)
    if np.count_nonzero(mi) < 4 * _TAIL_COUNT or reach < _ROUNDING:
        # Too little was seen of the tail. That of a likelihood ratio falls as e^(−N·MI).
        reach = max(reach, _TAIL_MARGIN / samples)
    reach = max(reach, least_reach)
    step = max(values[-1] - values[0], reach) / _STEPS
    grid = values[0] + step * np.arange(_STEPS + 1)
    # Rounding may put a pair a hair above the null values that it equals.
    counted = len(values) - np.searchsorted(values, grid - step / 2)
    fitted = _TAIL_COUNT * np.exp(-np.maximum(grid - values[-_TAIL_COUNT], 0) / reach)
    p = (np.maximum(counted, fitted) + 1) / (len(values) + 1)
    beyond = LEVELS_PER_DECADE * step / (reach * math.log(10))
    return np.array([values[0], 1 / step, beyond]), np.floor(-np.log10(p) * LEVELS_PER_DECADE)


def p_values(levels: np.ndarray) -> np.ndarray:
    return 10.0 ** (-levels / LEVELS_PER_DECADE)


def levels_of(null: Null, mi: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The levels of MI values between the genes `rows` and `columns`, which broadcast to them."""
    shape = np.atleast_2d(mi).shape
    genes = (np.broadcast_to(side, shape) for side in (rows, columns))
    return _levels(*null, np.atleast_2d(mi), *genes).reshape(mi.shape)


@kernel
def _levels(
    kind: np.ndarray,
    bias: np.ndarray,
    ceiling: np.ndarray,
    lines: np.ndarray,
    table: np.ndarray,
    mi: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    levels = np.zeros(mi.shape, np.int16)
    for i in range(mi.shape[0]):
        for j in range(mi.shape[1]):
            if mi[i, j] > 0:
                row, column = np.uint64(rows[i, j]), np.uint64(columns[i, j])
                a, b = np.uint64(kind[row]), np.uint64(kind[column])
                steps = max(
                    (mi[i, j] - bias[row] * bias[column] - lines[a, b, 0]) * lines[a, b, 1], 0
                )
                level = np.float64(table[a, b, np.uint64(min(steps, _STEPS))])
                level += max(steps - _STEPS, 0) * lines[a, b, 2]
                levels[i, j] = min(level, ceiling[row], ceiling[column])
    return levels
