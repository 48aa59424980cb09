"""From a reader's blocks to unchecked expression, with the genes in rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, RunError
from daskgrn.expression import Expression, InMemory, Source
from daskgrn.io.expression.orientation import by_names, undecided
from daskgrn.io.expression.pieces import (
    GENE_AXIS,
    SAMPLE_AXIS,
    Spilled,
    SpilledPiece,
    compressed,
    join,
    size_in_bytes,
)
from daskgrn.io.expression.raw import RawMatrix, check_size

SMALL_BYTES = 256 << 20
# A large dense matrix with at most this share of non-zeros is kept as a sparse one.
LARGE_VALUES, SPARSE_SHARE = 1 << 20, 0.2


def gather(matrix: RawMatrix, regulators: Sequence[str] | None, scratch: Path | None) -> Expression:
    """Read every block: into memory, or into files in the folder `scratch`."""
    genes_in = matrix.orientation and matrix.orientation.genes_in
    axis = SAMPLE_AXIS if genes_in == "columns" else GENE_AXIS
    rows: list[str] = []
    pieces: list[Any] = []
    held, sparse = 0, None
    for names, values in matrix.blocks:
        positions = range(len(rows), len(rows) + values.shape[0])
        rows.extend(map(str, positions) if names is None else names)
        check_size(len(rows), len(matrix.columns), genes_in)
        sparse = _is_sparse(values) if sparse is None else sparse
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
    orientation = matrix.orientation or by_names(rows, matrix.columns, regulators)
    if orientation is None:
        raise undecided(rows, matrix.columns, regulators)
    check_size(len(rows), len(matrix.columns), orientation.genes_in)
    genes, samples = np.array(rows, object), np.array(matrix.columns, object)
    if orientation.genes_in == "columns":
        genes, samples = samples, genes
    source: Source
    if orientation.genes_in == "columns" and axis == GENE_AXIS:
        turned = (piece.rows(0, piece.shape[0]).T if scratch else piece.T for piece in pieces)
        source = InMemory(join([compressed(p) if sparse else p for p in turned], SAMPLE_AXIS))
    elif scratch:
        source = Spilled(pieces, axis, np.arange(len(genes)))
    else:
        source = InMemory(join(pieces, axis))
    obs = pd.DataFrame(index=range(len(samples))) if matrix.obs is None else matrix.obs
    obs = obs.set_axis(pd.Index(samples, object))
    return Expression(source, genes, obs, notes=(orientation.note, *matrix.notes))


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
