"""From a reader's blocks to unchecked expression, with the genes in rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, RunError
from daskgrn.expression import Expression, InMemory, Source
from daskgrn.io.expression.aliases import as_aliases, named_by
from daskgrn.io.expression.orientation import (
    by_label,
    by_names,
    weighed,
)
from daskgrn.io.expression.pieces import (
    GENE_AXIS,
    SAMPLE_AXIS,
    Spilled,
    SpilledPiece,
    compressed,
    join,
    size_in_bytes,
)
from daskgrn.io.expression.raw import RawMatrix, Request, check_size
from daskgrn.io.expression.strays import without_strays
from daskgrn.io.tables import typed

SMALL_BYTES = 256 << 20
# A large dense matrix with at most this share of non-zeros is kept as a sparse one.
LARGE_VALUES, SPARSE_SHARE = 1 << 20, 0.2


def gather(matrix: RawMatrix, request: Request, scratch: Path | None) -> Expression:
    """Read every block: into memory, or into files in the folder `scratch`."""
    genes_in = matrix.orientation and matrix.orientation.genes_in
    axis = GENE_AXIS
    rows: list[str] = []
    pieces: list[Any] = []
    annotations = []
    held, sparse = 0, None
    for names, values, annotation in matrix.blocks:
        positions = range(len(rows), len(rows) + values.shape[0])
        rows.extend(map(str, positions) if names is None else names)
        check_size(len(rows), len(matrix.columns), genes_in)
        if annotation is not None:
            annotations.append(annotation)
        if not pieces:
            sparse, axis = _is_sparse(values), _likely_axis(matrix, rows)
        piece = compressed(values) if sparse else values
        if axis == SAMPLE_AXIS:
            piece = compressed(piece.T) if sparse else piece.T
        if scratch:
            piece = _spill(piece, scratch / str(len(pieces)))
        else:
            _check_memory(held := held + size_in_bytes(piece))
        pieces.append(piece)
    if not rows or not matrix.columns:
        raise InputError("It holds no values.")
    about_rows = pd.concat(annotations, ignore_index=True) if annotations else None
    aliases = as_aliases(matrix.aliases if about_rows is None else about_rows, request.gene_names)
    if (orientation := matrix.orientation) is None:
        evidence = by_names(rows, matrix.columns, request.regulators, aliases)
        orientation = weighed(rows, matrix.columns, evidence, matrix.corner, matrix.usual)
    check_size(len(rows), len(matrix.columns), orientation.genes_in)
    genes, samples = np.array(rows, object), np.array(matrix.columns, object)
    obs = matrix.obs
    if orientation.genes_in == "columns":
        genes, samples = samples, genes
        if about_rows is not None:
            obs, aliases = pd.DataFrame({n: typed(c) for n, c in about_rows.items()}), None
    source: Source
    if (orientation.genes_in == "columns") != (axis == SAMPLE_AXIS):
        turned = (piece.rows(0, piece.shape[0]).T if scratch else piece.T for piece in pieces)
        source = InMemory(join([compressed(p) if sparse else p for p in turned], 1 - axis))
    elif scratch:
        source = Spilled(pieces, axis, np.arange(len(genes)))
    else:
        source = InMemory(join(pieces, axis))
    obs = pd.DataFrame(index=range(len(samples))) if obs is None else obs
    obs, notes = obs.set_axis(pd.Index(samples, object)), (orientation.note, *matrix.notes)
    expression = Expression(source, genes, obs, notes=notes, aliases=aliases)
    if matrix.corner is not None:
        expression = without_strays(expression)
    return named_by(expression, request.gene_names, matrix.corner)


def _likely_axis(matrix: RawMatrix, first_rows: list[str]) -> int:
    """The axis that the blocks run along. A wrong guess costs only a transposition in memory."""
    signs = [matrix.orientation] if matrix.orientation else by_names(first_rows, matrix.columns)
    likely = next(filter(None, [*signs, by_label(matrix.corner), matrix.usual]), None)
    return SAMPLE_AXIS if likely and likely.genes_in == "columns" else GENE_AXIS


def _is_sparse(values: Any) -> bool:
    if not isinstance(values, np.ndarray):
        return True
    return values.size >= LARGE_VALUES and bool((values != 0).mean() <= SPARSE_SHARE)


def _spill(piece: Any, path: Path) -> SpilledPiece:
    try:
        return SpilledPiece.write(piece, path)
    except OSError as error:
        raise RunError(f"Cannot write scratch files in {path.parent}: {error.strerror}.") from error


def _check_memory(held: int) -> None:
    if held > SMALL_BYTES:
        from daskgrn.execution.resources import memory

        if 2 * held > memory():
            raise InputError(
                f"It needs more than half of the {memory() / 2**30:.1f} GiB of memory. "
                "Run daskgrn convert on it first: a store is read from disk as needed."
            )
