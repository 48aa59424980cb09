"""Benjamini-Hochberg over every pair, from a histogram of p-values rather than a sorted list."""

import math
from dataclasses import dataclass

import numpy as np

from daskgrn.execution.lazy import shared, tree_reduce
from daskgrn.execution.running import compute
from daskgrn.execution.workspace import Workspace, work_name
from daskgrn.kernels.jit import kernel
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow
from daskgrn.preprocess.covariates import Adjustment
from daskgrn.stats.null import HIGHEST_LEVEL, Null, levels_of, p_values, permutation_null


@dataclass(frozen=True, eq=False)
class Significance:
    mi: PairMatrix
    null: Null
    targets: np.ndarray  # Their positions among the null's genes.
    counts: np.ndarray  # Of the pairs tested, at each level.
    q_by_level: np.ndarray
    lowest_level: int  # That passes.

    @property
    def passed(self) -> int:
        return int(self.counts[self.lowest_level :].sum())

    @property
    def smallest_q(self) -> float:
        return float(self.q_by_level[self.counts > 0].min(initial=1))

    def q_values(self, mi: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.q_by_level[
            levels_of(self.null, mi, self.mi.column_of[rows], self.targets[columns])
        ]

    def masked(self, scores: PairMatrix) -> PairMatrix:
        """The scores of the significant pairs, and 0 for the rest."""
        genes = PerRow(self.mi.column_of), PerColumn(self.targets)
        return scores.map_blocks(_mask, self.mi, shared(self.null), *genes, self.lowest_level)


def significance_of(
    job: MiJob, mi: PairMatrix, fdr: float, pvalue: float, seed: int, workspace: Workspace
) -> Significance:
    """A pair passes if its q-value is at most `fdr` and its p-value at most `pvalue`."""
    (expression, first), genes = job.both_sides(), np.arange(len(mi.targets))
    regulators = np.isin(genes, job.rows) & ~job.expression.constant
    targets = ~(job.later or job.expression).constant
    pairs = int(regulators.sum() * targets.sum() - (regulators & targets).sum())
    # Without time, two regulators meet twice, and count where the earlier one is the row.
    pairs -= 0 if mi.lagged else math.comb(regulators.sum(), 2)
    last_row = np.where(mi.lagged | (mi.row_of < 0), len(genes), genes)

    def tested() -> dict[str, np.ndarray]:
        null = permutation_null(expression, job.estimator, pairs, seed)
        counts = _count_levels(mi, null, first + genes, last_row)
        counts[0] = pairs - counts[1:].sum()
        return null._asdict() | {"counts": counts}

    adjusted = any(isinstance(step, Adjustment) for step in job.expression.steps)
    name = work_name("adjusted-null" if adjusted else "null", f"({seed},)")
    found = workspace.cached(name, tested)
    counts = found.pop("counts")
    p, q = p_values(np.arange(len(counts))), q_by_level(counts)
    lowest = len(counts) - np.count_nonzero((q <= fdr) & (p <= pvalue))
    return Significance(mi, Null(**found), first + genes, counts, q, int(lowest))


def q_by_level(counts: np.ndarray) -> np.ndarray:
    """The q-value of each level, from the number of tests at each."""
    p, as_small = p_values(np.arange(len(counts))), counts[::-1].cumsum()[::-1]
    return np.minimum.accumulate(np.minimum(p * max(counts.sum(), 1) / as_small.clip(1), 1))


def _count_levels(
    mi: PairMatrix, null: Null, columns: np.ndarray, last_row: np.ndarray
) -> np.ndarray:
    genes, grid = (PerRow(mi.column_of), PerColumn(columns), PerColumn(last_row)), mi.grid
    blocks = zip(grid.indices(), mi.each_block(_histogram, shared(null), *genes), strict=True)
    first, last = mi.column_of[[r[0] for r in grid.rows]], [last_row[c].max() for c in grid.columns]
    histograms = [histogram for (i, j), histogram in blocks if first[i] < last[j]]
    return compute([tree_reduce(np.sum, histograms, 0)], "Testing pairs")[0]


def _histogram(
    mi: np.ndarray, null: Null, rows: np.ndarray, columns: np.ndarray, last_row: np.ndarray
) -> np.ndarray:
    levels = levels_of(null, mi * (rows[:, None] < last_row), rows[:, None], columns)
    return _counts(levels.ravel(), HIGHEST_LEVEL + 1)


@kernel
def _counts(levels: np.ndarray, size: int) -> np.ndarray:
    """As `np.bincount`, which would keep other threads from the interpreter."""
    counts = np.zeros(size, np.int64)
    for level in levels:
        counts[level] += 1
    return counts


def _mask(
    scores: np.ndarray,
    mi: np.ndarray,
    null: Null,
    rows: np.ndarray,
    columns: np.ndarray,
    lowest: int,
) -> np.ndarray:
    return scores * (levels_of(null, mi * (scores > 0), rows[:, None], columns) >= lowest)
