"""From a reader's blocks to unchecked expression, with the genes in rows."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, RunError
from daskgrn.execution.resources import active_client, memory
from daskgrn.execution.scratch import scratch_folder
from daskgrn.execution.threads import in_threads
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
# Sparse data beyond this goes to scratch files, since its evened counts would be held beside it.
HELD_BYTES = 1 << 30
SPILLED_BYTES = 256 << 20
# A large dense matrix with at most this share of non-zeros is kept as a sparse one.
LARGE_VALUES, SPARSE_SHARE = 1 << 20, 0.2


def gather(matrix: RawMatrix, request: Request, scratch: Path | None) -> Expression:
    """Read every block: into memory, or if they are too large for it into scratch files.

    With a `scratch` folder they go there at once.
    """
    genes_in = matrix.orientation and matrix.orientation.genes_in
    rows: list[str] = []
    annotations, axis, sparse = [], GENE_AXIS, False

    def blocks() -> Iterator[Any]:
        nonlocal axis, sparse
        for names, values, annotation in matrix.blocks:
            positions = range(len(rows), len(rows) + values.shape[0])
            rows.extend(map(str, positions) if names is None else names)
            check_size(len(rows), len(matrix.columns), genes_in)
            annotations.extend([] if annotation is None else [annotation])
            if not positions.start:
                sparse, axis = _is_sparse(values), _likely_axis(matrix, rows)
            yield values

    def turned(values: Any) -> Any:
        if axis == SAMPLE_AXIS:
            return (
                compressed((compressed(values) if isinstance(values, np.ndarray) else values).T)
                if sparse
                else values.T
            )
        return compressed(values) if sparse else values

    kept = _Pieces(scratch)
    for piece in in_threads(turned, blocks()):
        kept.add(piece, axis)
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
    source = kept.source(axis, (orientation.genes_in == "columns") != (axis == SAMPLE_AXIS))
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


class _Pieces:
    """A matrix as it is read. Spilled pieces are large, since each read visits all of them."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.owner = folder, None if folder else ExitStack()
        self.held: list[Any] = []
        self.spilled: list[SpilledPiece] = []

    def add(self, piece: Any, axis: int) -> None:
        self.held.append(piece)
        size = sum(map(size_in_bytes, self.held))
        if self.folder is None and size > SMALL_BYTES:
            limit = (
                memory() // 2 if isinstance(piece, np.ndarray) else min(memory() // 4, HELD_BYTES)
            )
            if self.owner and size > limit and not active_client():
                self.folder = self.owner.enter_context(scratch_folder())
                weakref.finalize(self, self.owner.close)
            elif 2 * size > memory():
                raise InputError(
                    f"It needs more than half of the {memory() / 2**30:.1f} GiB of memory, and a "
                    "cluster cannot read this machine's scratch files. Run daskgrn convert on it "
                    "first: a store is read from disk as needed."
                )
        if self.folder and size > min(SPILLED_BYTES, memory() // 16):
            self._spill(self.folder, axis)

    def _spill(self, folder: Path, axis: int) -> None:
        try:
            whole = join(self.held, axis)
            self.spilled.append(SpilledPiece.write(whole, folder / str(len(self.spilled))))
        except OSError as error:
            raise RunError(
                f"Cannot write scratch files in {folder}: {error.strerror}. Free some space"
                + ", or set TMPDIR to a larger disk" * bool(self.owner)
                + "."
            ) from error

    def source(self, axis: int, turn: bool) -> Source:
        """With `turn`, the axis that was taken for the genes' is the samples'."""
        if turn:
            pieces = [
                *(piece.rows(np.arange(piece.shape[0])) for piece in self.spilled),
                *self.held,
            ]
            turned = [p.T if isinstance(p, np.ndarray) else compressed(p.T) for p in pieces]
            return InMemory(join(turned, 1 - axis))
        if self.folder is None:
            return InMemory(join(self.held, axis))
        if self.held:
            self._spill(self.folder, axis)
        heights = [piece.shape[0] for piece in self.spilled]
        genes = np.arange(sum(heights) if axis == GENE_AXIS else heights[0])
        return Spilled(self.spilled, axis, genes, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # A copy in another process does not own the files.
