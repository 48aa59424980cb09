"""Expression divided by a column of its sample table, before anything is fitted to it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from daskgrn.execution.lazy import task
from daskgrn.execution.running import compute
from daskgrn.execution.workers import check_visible
from daskgrn.expression import Expression, InMemory
from daskgrn.io.expression.pieces import GENE_AXIS, compressed, join

GENES_PER_TASK = 2048


def copies_of(expression: Expression, members: Sequence[np.ndarray]) -> list[Expression]:
    """As `select` gives each set of samples, but with values of its own, all found in one pass.

    A selection reads all the samples each time, which hundreds of groups cannot afford.
    """
    selections = [expression.select(samples=positions) for positions in members]
    if expression.steps or not members:  # Steps need all the samples, and lose the sparsity.
        return selections
    if location := expression.source.location:
        check_visible(f"{location}/zarr.json", location)
    order = np.concatenate([selection.source_samples for selection in selections])
    bounds = np.cumsum([0, *map(len, members)])
    tasks = [task(_divided, b.source, order, bounds) for b in expression.blocks(GENES_PER_TASK)]
    pieces = [list(some) for some in zip(*compute(tasks, "Dividing the samples"), strict=True)]
    return [
        replace(selection, source=InMemory(join(own, GENE_AXIS)), source_samples=None)
        for selection, own in zip(selections, pieces, strict=True)
    ]


def _divided(source: Any, order: np.ndarray, bounds: np.ndarray) -> list[Any]:
    if isinstance(values := source.load(), np.ndarray):
        return [values[:, order[start:stop]] for start, stop in pairwise(bounds)]
    values = values[:, order].tocsc()
    return [compressed(values[:, start:stop]) for start, stop in pairwise(bounds)]
