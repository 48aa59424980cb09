"""What every reader returns: a matrix as its source lays it out, a few rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskgrn.entries import rows_of
from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.orientation import Orientation
from daskgrn.io.files import parsing
from daskgrn.options import MAX_GENES, MAX_SAMPLES

BLOCK_VALUES = 1 << 22


class Block(NamedTuple):
    names: Sequence[str] | None  # None where rows have only their positions.
    values: Any  # A NumPy array, or a SciPy sparse one.
    annotation: pd.DataFrame | None = None  # Of a table's rows, as text.


@dataclass(frozen=True)
class Request:
    """What the caller said about the source."""

    genes_in: str | None = None
    layer: str | None = None
    regulators: Sequence[str] | None = None
    avoid_scaled: bool = False  # Read an AnnData's counts or `raw` in place of a scaled X.
    gene_names: str | None = None
    open_files: ExitStack = field(default_factory=ExitStack)  # Closed after the last block.

    @property
    def table_side(self) -> str | None:
        """Where a table has its genes. Only those in rows have a column of names."""
        return self.genes_in or (None if self.gene_names is None else "rows")


@dataclass(frozen=True)
class RawMatrix:
    columns: Sequence[str]
    blocks: Iterable[Block]
    orientation: Orientation | None  # None until the rows' names settle it.
    notes: tuple[str, ...] = ()
    obs: pd.DataFrame | None = None  # What the source says about its samples, in their order.
    size: int = 0  # Rows × columns, if that is known before the blocks are read.
    aliases: pd.DataFrame | None = None  # What the source says about its genes, in their order.
    corner: str | None = None  # Only tables have one: the label of their rows' names.
    usual: Orientation | None = None  # For a table that gives no sign of its own.


def as_names(labels: Iterable[Any]) -> list[str]:
    return [label.decode() if isinstance(label, bytes) else str(label) for label in labels]


def coordinates(array: Any, dimension: str) -> pd.DataFrame:
    """What a DataArray's further coordinates say about its samples or genes."""
    along = {n: c.values for n, c in array.coords.items() if c.dims == (dimension,) != (n,)}
    return pd.DataFrame(along, range(array.sizes[dimension]))


def check_size(rows: int, columns: int, genes_in: str | None) -> None:
    genes_first = rows <= columns if genes_in is None else genes_in == "rows"
    genes, samples = (rows, columns) if genes_first else (columns, rows)
    if genes > MAX_GENES or samples > MAX_SAMPLES:
        raise InputError(
            f"A matrix of {rows:,} × {columns:,} is past the limit of "
            f"{MAX_GENES:,} genes and {MAX_SAMPLES:,} samples."
        )


def ignored_columns(labels: Sequence[object]) -> tuple[str, ...]:
    return (f"annotation left out: {first_few(labels, 6)}",) if len(labels) else ()


def no_such_column(name: str, labels: Iterable[object]) -> InputError:
    found = first_few(labels, 20)
    advice = f"Choose among {found}." if found else "There are no other names, so leave it out."
    return InputError(f"`gene_names` is {name!r}, which is no column of names. {advice}")


def sliced(
    array: Any,
    rows: Iterable[Any],
    columns: Iterable[Any],
    orientation: Orientation | None,
    stored: int | None = None,
) -> RawMatrix:
    """A matrix from anything that slices by rows. `stored` counts a sparse one's entries."""
    check_size(array.shape[0], array.shape[1], orientation and orientation.genes_in)
    row_names, column_names = as_names(rows), as_names(columns)
    if (len(row_names), len(column_names)) != tuple(array.shape):
        raise InputError(
            f"There are names for {len(row_names):,} × {len(column_names):,} values, "
            f"but the matrix is {array.shape[0]:,} × {array.shape[1]:,}."
        )
    values = len(row_names) * len(column_names) if stored is None else stored
    step = max(1, BLOCK_VALUES * len(row_names) // max(1, values))
    starts = list(range(0, len(row_names), step))
    if orientation and hasattr(array, "numblocks"):  # Dask computes a whole chunk for any part.
        if max(array.chunks[0]) * array.shape[1] > max(array.chunks[1]) * array.shape[0]:
            return sliced(array.T, column_names, row_names, orientation.turned())
        borders = np.cumsum((0, *array.chunks[0]))
        starts = np.unique(borders[borders.searchsorted(starts, "right") - 1]).tolist()

    def blocks() -> Iterator[Block]:
        for start, stop in pairwise([*starts, len(row_names)]):
            with parsing():
                part = rows_of(array, slice(start, stop))
            part = part.compute() if hasattr(part, "compute") else part
            yield Block(row_names[start:stop], _numeric(part))

    return RawMatrix(column_names, blocks(), orientation, size=len(row_names) * len(column_names))


def _numeric(values: Any) -> Any:
    if values.dtype.kind not in "biuf":
        raise InputError(f"Expression must be real numbers, but its type is {values.dtype}.")
    if values.dtype.kind == "b" or values.dtype == np.float16:
        values = values.astype(np.float32)
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    if hasattr(values, "check_format"):
        with parsing():  # SciPy's loops trust the indices, and crash on damaged ones.
            values.check_format()
        return values
    return np.asarray(values, values.dtype.newbyteorder("="))
