"""A gene's background: the mean and standard deviation of its MI with the other genes.

A regulator's is over all targets, and a target's over the regulators, or over more genes where
those are too few. A gene whose MI is 0 throughout is in no background.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import getitem
from typing import get_args

import numpy as np

from daskgrn.errors import InputError
from daskgrn.execution.lazy import InTurn, Lazy, shared, task, view
from daskgrn.execution.running import compute
from daskgrn.execution.store import Part, Store
from daskgrn.kernels.jit import kernel
from daskgrn.methods.base import Context
from daskgrn.options import BACKGROUND, Background
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.matrix import PairMatrix

MIN_BACKGROUND = 50  # A standard deviation from this many genes is good to about a tenth.
_CHOICE = "background-choice"


def gene_moments(mi: PairMatrix, of_targets: Lazy | None = None) -> tuple[Lazy, Lazy]:
    """Rows of (mean, standard deviation) for the regulators, and for the targets unless given."""
    # Each gene's sums are taken in one task, in gene order, so that no tiling changes a bit.
    grid = mi.grid
    blocks = [[grid.block(i, j) for j in range(len(grid.columns))] for i in range(len(grid.rows))]

    def sums(bands: Iterable[Sequence[Lazy]], axis: int) -> Lazy:
        sized = zip(bands, grid.chunks[1 - axis], strict=True)
        return task(np.concatenate, [task(_sums, InTurn(band), n, axis) for band, n in sized])

    columns = sums(zip(*blocks, strict=True), 0)
    rows = columns if mi.symmetric else sums(blocks, 1)
    both = task(_both_moments, rows, columns, mi.column_of, mi.row_of, of_targets)
    return view(getitem, both, 0), view(getitem, both, 1)


def target_background(context: Context, choice: Background) -> Lazy | None:
    """The targets' moments over more genes than the regulators, where these are needed."""
    job, workspace = context.job, context.workspace
    if job is None:
        return context.background
    if workspace and workspace.store:
        workspace.store.save_part(_CHOICE, {"name": np.array(choice)})
    return _wider_moments(context, job, choice)


def complete_store(context: Context) -> None:
    """Whatever the method, a store gets what CLR will need when it has no expression."""
    if context.job and context.workspace and context.workspace.store:
        _wider_moments(context, context.job, BACKGROUND)


def stored_background(store: Store, mi: PairMatrix, choice: Background | None) -> Lazy | None:
    """As `target_background`, from a store. By default, the one that it was last asked for."""
    if len(mi.regulators) == len(mi.targets):
        return None
    if choice is None and (recorded := store.load_part(_CHOICE)):
        return stored_background(store, mi, recorded["name"].item())
    begun = [name for name in get_args(Background) if store.matrix(f"work/mi-{name}")]
    if choice is None and len(begun) > 1:
        raise InputError(f"{store.url} holds two backgrounds for CLR. Choose with `background`.")
    choice = choice or (*begun, BACKGROUND)[0]
    if part := store.load_part(f"background-{choice}"):
        return shared(part["moments"].T)
    if choice == "all" or compute([mi.per_row(np.any, 1)], "Checking")[0].sum() < MIN_BACKGROUND:
        raise InputError(
            f"CLR's background is missing from {store.url}, or damaged. Compute the MI into this "
            f'store again with `background="{choice}"`: only the background is added.'
        )
    return None


def _wider_moments(context: Context, job: MiJob, choice: Background) -> Lazy | None:
    workspace = context.workspace
    if (rows := _background_rows(job, choice)) is None:
        return None

    def moments() -> Lazy:
        return gene_moments(replace(job, regulators=rows).matrix(workspace, f"work/mi-{choice}"))[1]

    def part() -> Part:
        return {"moments": compute([moments()], "Background")[0].T}

    if workspace is None:
        return moments()
    return shared(workspace.cached(f"background-{choice}", part)["moments"].T)


def _background_rows(job: MiJob, choice: Background) -> np.ndarray | None:
    """The genes that a target is judged against, unless they are just the regulators."""
    genes, listed = job.expression.genes, job.rows
    if len(listed) == len(genes):
        return None
    if choice == "all":
        return np.arange(len(genes))

    def first_varying(candidates: np.ndarray) -> np.ndarray:
        found = candidates[:0]
        for some in np.split(candidates, range(MIN_BACKGROUND, len(candidates), MIN_BACKGROUND)):
            if len(found) < MIN_BACKGROUND:
                found = np.append(found, some[~job.expression.select(genes=some).constant])
        return found[:MIN_BACKGROUND]

    if len(first_varying(listed)) == MIN_BACKGROUND:
        return None
    # An order that is random to biology, yet the same however the file lists the genes.
    others = sorted(
        np.setdiff1d(np.arange(len(genes)), listed),
        key=lambda gene: hashlib.sha256(str(genes[gene]).encode()).digest(),
    )
    return np.union1d(listed, first_varying(np.array([*listed, *others])))


def _sums(band: Iterable[np.ndarray], genes: int, axis: int) -> np.ndarray:
    """Rows of (sum, sum of squares), along the axis on which the blocks follow each other."""
    sums = np.zeros((2, genes))
    for block in band:
        block = np.ascontiguousarray(block)
        _add_columns(sums, block.T if axis else block)
    return sums.T


@kernel
def _add_columns(sums: np.ndarray, block: np.ndarray) -> None:
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            value = np.float64(block[row, column])
            sums[0, column] += value
            sums[1, column] += value * value


def _both_moments(
    rows: np.ndarray,
    columns: np.ndarray,
    column_of: np.ndarray,
    row_of: np.ndarray,
    given: np.ndarray | None,
) -> list[np.ndarray]:
    live_rows, live_columns = rows[:, 1] > 0, columns[:, 1] > 0
    if given is not None:
        live_columns |= given.any(1)
    live_columns[column_of[live_rows & (column_of >= 0)]] = True
    of_regulators = _moments(rows, live_columns.sum() - (column_of >= 0))
    of_targets = _moments(columns, live_rows.sum() - (row_of >= 0))
    return [of_regulators, of_targets if given is None else given]


def _moments(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    sums, squares = totals.T
    mean = sums / counts.clip(1)
    scatter = squares - sums * mean
    scatter[scatter <= 1e-12 * squares] = 0  # Equal values, up to rounding.
    return np.column_stack([mean, np.sqrt(scatter / (counts - 1).clip(1))])
