"""The one graph that computes MI, for every estimator, scheduler and store."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from daskgrn.errors import InputError
from daskgrn.estimators.base import Estimator, Prepared
from daskgrn.execution.grid import Chunks, Grid, even_chunks, spans, transposed
from daskgrn.execution.lazy import Lazy, task, view
from daskgrn.execution.plan import tile_shape
from daskgrn.execution.resources import job_memory
from daskgrn.execution.workers import check_visible
from daskgrn.expression import Expression, is_constant
from daskgrn.pairs.matrix import PairMatrix, gene_index, gene_range

_PROBED_GENES = 16


class Ready(NamedTuple):
    """A block of genes, of which those that vary have been prepared."""

    varying: np.ndarray
    samples: int
    arrays: Prepared


def pair_tiles(
    rows: Expression,
    columns: Expression,
    estimator: Estimator,
    shape: tuple[int, int] | None = None,
) -> PairMatrix:
    """The MI of each gene of `rows` with each of `columns`. Their samples correspond in order."""
    estimator = _suited(estimator, columns)
    chunks, sides = _plan(rows, columns, estimator, shape)
    row_sides = [_as_rows(estimator, side) for side in sides]
    column_sides = [tile_side(estimator, block) for block in columns.blocks(chunks[1][0])]
    grid = Grid(chunks, np.float32, lambda i, j: _tile(estimator, row_sides[i], column_sides[j]))
    matrix = PairMatrix(grid, gene_index(rows.genes), gene_index(columns.genes))
    return matrix.without_self_pairs() if (matrix.column_of >= 0).any() else matrix


def mi_tiles(
    expression: Expression,
    estimator: Estimator,
    regulators: np.ndarray | None = None,
    shape: tuple[int, int] | None = None,
) -> PairMatrix:
    """As `pair_tiles` for the genes at the sorted positions `regulators`, or all, against all.

    A pair of regulators is computed once, with the earlier gene as the row.
    """
    expression, genes = expression.without_table(), gene_index(expression.genes)
    rows, estimator = expression.select(genes=regulators), _suited(estimator, expression)
    chunks, sides = _plan(rows, expression, estimator, shape)
    row_sides = [_as_rows(estimator, side) for side in sides]

    def among_regulators(i: int, j: int) -> Lazy:
        if i > j:
            return view(transposed, square.block(j, i))
        return _tile(estimator, row_sides[i], row_sides[i] if i == j else sides[j])

    square = Grid((chunks[0], chunks[0]), np.float32, among_regulators)
    if len(rows.genes) == len(genes):
        return PairMatrix(square, genes, genes, symmetric=True)
    row_of = [gene_index(rows.genes).get_indexer(genes[span]) for span in spans(chunks[1])]
    blocks = zip(expression.blocks(chunks[1][0]), row_of, strict=True)
    others = [tile_side(estimator, block.select(genes=found < 0)) for block, found in blocks]

    def block(i: int, j: int) -> Lazy:
        among = square.select(square.rows[i], row_of[j][row_of[j] >= 0])
        return view(_interleave, row_of[j] >= 0, among, _tile(estimator, row_sides[i], others[j]))

    return PairMatrix(Grid(chunks, np.float32, block), gene_index(rows.genes), genes)


def density(expression: Expression) -> float:
    """The share of values above their gene's least, judged from a few genes."""
    picks = np.unique(np.linspace(0, len(expression.genes) - 1, _PROBED_GENES).astype(int))
    values = expression.select(genes=picks).dense()
    return max(float((values > values.min(1, keepdims=True)).mean()), 1 / len(expression.samples))


def _suited(estimator: Estimator, expression: Expression) -> Estimator:
    """The estimator's form for this data. All the tiles of a matrix take the same."""
    if hasattr(estimator, "by_levels") and expression.has_few_levels:
        return estimator.by_levels(len(expression.samples)) or estimator
    return estimator


def _plan(
    rows: Expression, columns: Expression, estimator: Estimator, shape: tuple[int, int] | None
) -> tuple[Chunks, list[Lazy]]:
    """The tiles' sizes, and the prepared blocks of rows."""
    samples, share = len(columns.samples), density(columns)
    if samples < getattr(estimator, "min_samples", 0):
        raise InputError(f"`k` must be below the number of samples, which is {samples}.")
    if location := columns.source.location:
        check_visible(f"{location}/zarr.json", location)
    seconds = estimator.nanoseconds(samples, share) * 1e-9
    gene_bytes = 8 * samples * (share if getattr(estimator, "follows_density", False) else 1)
    sizes = len(rows.genes), len(columns.genes), seconds, gene_bytes
    height, width = shape or tile_shape(*sizes, tall=hasattr(estimator, "as_rows"))
    # Every row block is needed to the end. If they cannot all be held, each tile prepares its own.
    held = len(rows.genes) * gene_bytes <= job_memory() / 8
    chunks = even_chunks(len(rows.genes), height), even_chunks(len(columns.genes), width)
    return chunks, [tile_side(estimator, block, held) for block in rows.blocks(height)]


def tile_side(estimator: Estimator, block: Expression, held: bool = True) -> Lazy:
    what = gene_range(block.genes) if len(block.genes) else "no genes"
    return (task if held else view)(_prepare, estimator, block, what=what)


def _as_rows(estimator: Any, side: Lazy) -> Lazy:
    if not hasattr(estimator, "as_rows"):
        return side
    return (task if side.key else view)(_arranged, estimator, side, what=side.what)


def _arranged(estimator: Any, side: Ready) -> Ready:
    return side._replace(arrays=side.arrays and estimator.as_rows(side.arrays, side.samples))


def _tile(estimator: Estimator, rows: Lazy, columns: Lazy) -> Lazy:
    other = None if rows is columns else columns
    return task(_mi_of, estimator, rows, other, what=f"{rows.what} against {columns.what}")


def _prepare(estimator: Estimator, block: Expression) -> Ready:
    varying, parts = [np.zeros(0, bool)], []
    for varies, prepared in _prepared_slabs(estimator, block):
        varying.append(varies)
        parts += [prepared] * bool(varies.any())
    arrays = tuple(np.concatenate(field) for field in zip(*parts, strict=True))
    return Ready(np.concatenate(varying), len(block.samples), arrays)


def _prepared_slabs(estimator: Any, block: Expression) -> Iterator[tuple[np.ndarray, Prepared]]:
    if hasattr(estimator, "prepare_entries"):
        yield from (estimator.prepare_entries(entries) for entries, _ in block.entries())
        return
    for values, names in block.slabs():
        kept = values if (varies := ~is_constant(values)).all() else values[varies]
        yield varies, estimator.prepare(kept, names[varies]) if varies.any() else ()


def _mi_of(estimator: Estimator, rows: Ready, columns: Ready | None) -> np.ndarray:
    """Without `columns`, the rows against themselves."""
    upper, columns = columns is None, columns or rows
    shape = len(rows.varying), len(columns.varying)
    if not (rows.arrays and columns.arrays):
        return np.zeros(shape, np.float32)
    mi = np.ascontiguousarray(estimator.tile(rows.arrays, columns.arrays, rows.samples, upper), "f")
    if upper:
        np.copyto(mi, transposed(mi), where=np.tri(len(mi), dtype=bool))
        np.fill_diagonal(mi, 0)
    np.maximum(mi, 0, out=mi)
    if mi.shape == shape:
        return mi
    whole = np.zeros(shape, np.float32)
    whole[np.ix_(rows.varying, columns.varying)] = mi
    return whole


def _interleave(is_regulator: np.ndarray, among: np.ndarray, others: np.ndarray) -> np.ndarray:
    if not among.size:
        return others
    block = np.empty((len(others), len(is_regulator)), np.float32)
    block[:, is_regulator], block[:, ~is_regulator] = among, others
    return block
