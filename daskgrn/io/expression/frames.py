"""Expression in DataFrames, Parquet files and arrays."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.expression.orientation import (
    Orientation,
    by_labels,
    by_names,
    heads_names,
    is_annotation,
)
from daskgrn.io.expression.raw import (
    BLOCK_VALUES,
    Block,
    RawMatrix,
    Request,
    as_names,
    ignored_columns,
    sample_coordinates,
    sliced,
)
from daskgrn.io.text import MISSING_MARKS, is_text


def read_frame(frame: pd.DataFrame, request: Request) -> RawMatrix:
    frame, notes = _indexed(frame)
    rows, columns = _names(frame.index), _names(frame.columns)
    orientation = (
        by_labels(request.genes_in, frame.index.name, rows_named=True)
        or by_names(rows, columns, request.regulators)
        or Orientation.because("columns", "as usual in a DataFrame")
    )
    kinds = set(frame.dtypes)
    if kinds and all(isinstance(k, pd.SparseDtype) and k.fill_value == 0 for k in kinds):
        values = frame.sparse.to_coo().tocsr()
        return sliced(values, rows, columns, orientation, values.nnz)
    return replace(sliced(_numbers(frame), rows, columns, orientation), notes=notes)


def read_parquet(path: Path, request: Request) -> RawMatrix:
    import pyarrow.parquet

    file = request.open_files.enter_context(pyarrow.parquet.ParquetFile(path))
    step = max(1, BLOCK_VALUES // max(1, file.metadata.num_columns))
    frames = (_indexed(batch.to_pandas()) for batch in file.iter_batches(step, use_threads=False))
    first, notes = next(frames, (None, ()))
    if first is None:
        raise InputError("It is empty.")
    named = not isinstance(first.index, pd.RangeIndex) or first.index.name is not None
    blocks = (
        Block(_names(frame.index) if named else None, _numbers(frame))
        for frame, _ in chain([(first, notes)], frames)
    )
    orientation = by_labels(request.genes_in, first.index.name, named)
    return RawMatrix(_names(first.columns), blocks, orientation, notes)


def read_array(array: Any, request: Request) -> RawMatrix:
    """A NumPy, SciPy or Dask array, whose genes and samples are named by their positions."""
    if len(array.shape) != 2 or np.isnan(array.shape).any():
        raise InputError(f"Expression needs two dimensions of known size; got {array.shape}.")
    if isinstance(array, np.ndarray) and array.dtype.kind in "OU":
        return read_frame(pd.DataFrame(array), request)
    usual = Orientation.because("columns", "as usual in an array")
    orientation = by_labels(request.genes_in, None, rows_named=True) or usual
    array = array.tocsr() if hasattr(array, "tocsr") else array
    rows, columns = map(range, array.shape)
    return sliced(array, rows, columns, orientation, getattr(array, "nnz", None))


def read_labelled(array: Any, request: Request) -> RawMatrix:
    """An xarray DataArray, one of whose dimensions says what it is."""
    if array.ndim != 2:
        raise InputError(f"Expression needs the dimensions (sample, gene); got {array.dims}.")
    rows, columns = (_names(array[dimension].values) for dimension in array.dims)
    first, second = (by_labels(None, dimension, rows_named=True) for dimension in array.dims)
    if first is None and second:
        first = second.turned()
    orientation = first and Orientation.because(first.genes_in, "by the dimensions' names")
    orientation = orientation or by_labels(request.genes_in, None, rows_named=True)
    if orientation is None:
        raise InputError(
            f"Name the dimensions sample and gene, or give `genes_in`; got {array.dims}."
        )
    obs = sample_coordinates(array, array.dims[orientation.genes_in == "rows"])
    return replace(sliced(array.data, rows, columns, orientation), obs=obs)


def _names(labels: Iterable[Any]) -> list[str]:
    """pandas reads the gene NA as missing. Such a name is blank here, not 'nan'."""
    index = pd.Index(labels).get_level_values(0)
    return as_names(np.where(index.isna(), "", index.astype(object)))


def _indexed(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """With a first column of names as the index, and without the annotation after it."""
    if frame.size and frame.index.name is None and frame.index.dtype.kind in "iu":
        first = frame.iloc[:, 0]
        texts = first.dtype.kind == "O" and first.head(100).astype(str).map(is_text).mean() > 0.5
        if texts or (first.dtype.kind != "f" and heads_names(first.name)):
            frame = frame.iloc[:, 1:].set_axis(pd.Index(first), axis=0)
    if isinstance(frame.index, pd.RangeIndex):
        return frame, ()
    start = next((at for at, label in enumerate(frame.columns) if not is_annotation(label)), 0)
    return frame.iloc[:, start:], ignored_columns(frame.columns[:start])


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
