"""Expression in DataFrames, Parquet files and arrays."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.expression.columns import Columns, as_table, find_columns, holds_text
from daskgrn.io.expression.orientation import Orientation, as_told, by_label
from daskgrn.io.expression.raw import (
    BLOCK_VALUES,
    Block,
    RawMatrix,
    Request,
    as_names,
    coordinates,
    sliced,
)
from daskgrn.io.files import parsing, unpacked
from daskgrn.io.text import MISSING_MARKS

PARQUET = (".parquet", ".pq")
_HEAD_ROWS = 100


def read_frame(frame: pd.DataFrame, request: Request) -> RawMatrix:
    # A DataFrame has genes in columns unless it says otherwise, so no column of it is in doubt.
    columns = _columns(frame, replace(request, genes_in=request.genes_in or "columns"))
    rows, part, annotation = _split(frame, columns)
    kinds, rows = set(part.dtypes), _names(frame.index) if rows is None else rows
    sparse = kinds and all(isinstance(k, pd.SparseDtype) and k.fill_value == 0 for k in kinds)
    values = part.sparse.to_coo().tocsr() if sparse else _numbers(part)
    matrix = sliced(values, rows, _names(part.columns), None, getattr(values, "nnz", None))
    # Annotation is joined in order, so the first block may bring it all.
    blocks = (b._replace(annotation=None if n else annotation) for n, b in enumerate(matrix.blocks))
    table = as_table(_labels(frame), columns, blocks, as_told(request.table_side))
    usual = table.usual or Orientation.because("columns", "as usual in a DataFrame")
    return replace(table, usual=usual)


def read_parquet(path: Path, request: Request) -> RawMatrix:
    """A file, or a folder of them as Dask and Spark write it."""
    frames = _parquet_frames(path)
    if (first := next(frames, None)) is None:
        raise InputError("It is empty.")
    columns = _columns(first, request)

    def blocks() -> Iterator[Block]:
        for frame in chain([first], frames):
            if not frame.columns.equals(first.columns):
                raise InputError("Its files have different columns. Name one of them.")
            names, part, annotation = _split(frame, columns)
            yield Block(names, _numbers(part), annotation)

    return as_table(
        _labels(first), columns, blocks(), as_told(request.table_side, columns.names is not None)
    )


def parquet_parts(folder: Path) -> list[Path]:
    """The Parquet files in a folder and its key=value partitions, with part 2 before part 10."""
    parts = [
        file for file in folder.iterdir() if file.suffix in PARQUET and file.name[0] not in "._"
    ]
    parts += [file for sub in folder.glob("*=*") if sub.is_dir() for file in parquet_parts(sub)]
    return sorted(parts, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _parquet_frames(path: Path) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet

    for part in parquet_parts(path) if path.is_dir() else [path]:
        keys = dict(name.split("=", 1) for name in part.relative_to(path).parts[:-1])
        with unpacked(part) as plain, parsing(), pyarrow.parquet.ParquetFile(plain) as file:
            step = max(1, BLOCK_VALUES // max(1, file.metadata.num_columns))
            for batch in file.iter_batches(step, use_threads=False):
                yield batch.to_pandas().assign(**keys) if keys else batch.to_pandas()


def _labels(frame: pd.DataFrame) -> list[str]:
    """Those of the columns, and last that of the index, so that its position is −1."""
    return [*_names(frame.columns), str(frame.index.names[0] or "")]


def _columns(frame: pd.DataFrame, request: Request) -> Columns:
    labels, head, index = _labels(frame), frame.head(_HEAD_ROWS), frame.index

    def cells(at: int) -> list[str]:
        return _names(head.index if at < 0 else head.iloc[:, at])

    kinds = [kind.kind for kind in frame.dtypes]
    texts = {at for at, kind in enumerate(kinds) if kind in "OUM" and holds_text(cells(at))}
    used = list(range(len(kinds)))
    if not frame.size:
        return Columns(None, used, [])
    if index.dtype.kind not in "iu" or index.name not in (None, "__null_dask_index__"):
        return find_columns(labels, used, texts, cells, request, names=-1)
    found = find_columns(labels, used, texts, cells, request)
    if found.names is None and not isinstance(index, pd.RangeIndex) and index.name is None:
        return find_columns(labels, used, texts, cells, request, names=-1)
    return found


def _split(
    frame: pd.DataFrame, columns: Columns
) -> tuple[list[str] | None, pd.DataFrame, pd.DataFrame | None]:
    """The rows' names, the values and the annotation."""
    names, values, annotation = columns
    index = frame.index if names in (None, -1) else pd.Index(frame.iloc[:, names])
    part = frame if len(values) == frame.shape[1] else frame.iloc[:, values].set_axis(index)
    about = frame.iloc[:, annotation] if annotation else None
    return None if names is None else _names(index), part, about


def read_array(array: Any, request: Request) -> RawMatrix:
    """A NumPy, SciPy or Dask array, whose genes and samples are named by their positions."""
    if len(array.shape) != 2 or np.isnan(array.shape).any():
        raise InputError(f"Expression needs two dimensions of known size; got {array.shape}.")
    if isinstance(array, np.ndarray) and array.dtype.kind in "OU":
        return read_frame(pd.DataFrame(array), request)
    usual = Orientation.because("columns", "as usual in an array")
    orientation = as_told(request.genes_in) or usual
    array = array.tocsr() if hasattr(array, "tocsr") else array
    rows, columns = map(range, array.shape)
    return sliced(array, rows, columns, orientation, getattr(array, "nnz", None))


def read_labelled(array: Any, request: Request) -> RawMatrix:
    """An xarray DataArray, one of whose dimensions says what it is."""
    if array.ndim != 2:
        raise InputError(f"Expression needs the dimensions (sample, gene); got {array.dims}.")
    rows, columns = (_names(array[dimension].values) for dimension in array.dims)
    first, second = (by_label(dimension) for dimension in array.dims)
    if first is None and second:
        first = second.turned()
    orientation = first and Orientation.because(first.genes_in, "by the dimensions' names")
    orientation = orientation or as_told(request.genes_in)
    if orientation is None:
        raise InputError(
            f"Name the dimensions sample and gene, or give `genes_in`; got {array.dims}."
        )
    dimensions = array.dims[:: -1 if orientation.genes_in == "rows" else 1]
    obs, aliases = (coordinates(array, dimension) for dimension in dimensions)
    return replace(sliced(array.data, rows, columns, orientation), obs=obs, aliases=aliases)


def _names(labels: Iterable[Any]) -> list[str]:
    """pandas reads the gene NA as missing. Such a name is blank here, not 'nan'."""
    index = pd.Index(labels).get_level_values(0)
    return as_names(np.where(index.isna(), "", index.astype(object)))


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    kinds = set(frame.dtypes)
    if all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in kinds):
        return frame.to_numpy()
    return np.column_stack([_column(column) for _, column in frame.items()])


def _column(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    cells = column.astype(object).astype(str).str.strip()
    absent = (column.isna() | cells.isin(MISSING_MARKS)).to_numpy(bool)
    wrong = pd.to_numeric(cells, errors="coerce").isna().to_numpy(bool) & ~absent
    if wrong.any():
        at = wrong.argmax()
        raise InputError(
            f"Row {column.index[at]}, column {column.name}: {cells.iloc[at][:40]!r} is not a "
            "number. Correct it, or remove the column."
        )
    return np.where(absent, "nan", cells.to_numpy(object)).astype(np.float64)
