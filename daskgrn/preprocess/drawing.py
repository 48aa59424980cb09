"""One pass through steps that draw at random: to see what they leave, and not to draw again."""

from dataclasses import replace
from typing import Any

import numpy as np

from daskgrn.entries import Entries
from daskgrn.execution.lazy import task
from daskgrn.execution.running import compute
from daskgrn.execution.workers import check_visible
from daskgrn.expression import Expression, InMemory
from daskgrn.io.expression.pieces import GENE_AXIS, join
from daskgrn.kernels.jit import kernel

TASK_VALUES = 1 << 21


def computed_once(
    expression: Expression, label: str, dtype: type | None, least: float = -np.inf
) -> tuple[Expression, np.ndarray]:
    """With the samples that each gene is now seen in, at the value `least` or more.

    Values that were in memory are kept as `dtype`, if one is given: dense if there is a `least`.
    """
    if location := expression.source.location:
        check_visible(f"{location}/zarr.json", location)
        dtype = None
    size = int(np.clip(TASK_VALUES // len(expression.samples), 256, 1024))
    tasks = [task(_seen_and_values, block, dtype, least) for block in expression.blocks(size)]
    results = compute(tasks, label)
    seen = np.concatenate([part for part, _ in results])
    if dtype:
        pieces = [piece for _, block in results for piece in block]
        results.clear()  # So that joining can free each piece.
        source = InMemory(join(pieces, GENE_AXIS))
        expression = replace(expression, source=source, steps=(), source_samples=None)
    return expression, seen


def _seen_and_values(
    block: Expression, dtype: type | None, least: float
) -> tuple[np.ndarray, list[Any]]:
    seen, pieces = [], []
    for entries, _ in block.entries():
        seen.append(_seen(entries, *entries.extremes(), least))
        if dtype:
            pieces.append(entries.dense().astype(dtype) if least > 0 else entries.sparse(dtype))
    return np.concatenate(seen), pieces


@kernel
def _seen(entries: Entries, lowest: np.ndarray, highest: np.ndarray, least: float) -> np.ndarray:
    seen = np.empty(len(lowest), np.int64)
    for gene in range(len(seen)):
        values, low, high = (
            entries.values[entries.starts[gene] : entries.starts[gene + 1]],
            lowest[gene],
            highest[gene],
        )
        unlisted = entries.width - len(values)
        above, below = unlisted * (low < 0 and least <= 0), unlisted * (high > 0)
        for value in values:
            above, below = above + ((value > low) & (value >= least)), below + (value < high)
        seen[gene] = min(above, below)
    return seen
