"""A matrix of pairs as an xarray DataArray, and the way back."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.execution.grid import Grid, even_chunks, spans
from daskgrn.execution.lazy import external, shared
from daskgrn.execution.plan import LONGEST_SIDE
from daskgrn.pairs.job import DIMENSIONS
from daskgrn.pairs.matrix import PairMatrix, gene_index


def to_xarray(matrix: PairMatrix, name: str) -> Any:
    import xarray as xr

    from daskgrn.execution.arrays import as_dask_array

    about = {"lagged": 1} if matrix.lagged else {}
    labels = [(d, g.to_numpy()) for d, g in zip(DIMENSIONS, matrix.labels, strict=True)]
    return xr.DataArray(as_dask_array(matrix.grid, matrix), labels, name=name, attrs=about)


def from_xarray(array: Any) -> PairMatrix:
    import xarray as xr

    from daskgrn.execution.arrays import origin_of

    if not isinstance(array, xr.DataArray) or set(array.dims) != set(DIMENSIONS):
        raise InputError("Expected a DataArray with the dimensions (regulator, target).")
    array = array.transpose(*DIMENSIONS)
    labels = [gene_index(array.get_index(dimension)) for dimension in DIMENSIONS]
    origin = origin_of(array.data)
    if isinstance(origin, PairMatrix) and all(map(pd.Index.equals, labels, origin.labels)):
        return origin
    return replace(from_array(array.data, *labels), lagged="lagged" in array.attrs)


def from_array(values: Any, regulators: pd.Index, targets: pd.Index) -> PairMatrix:
    """From a user's NumPy or Dask array, whose values are checked as they are read."""
    if not values.size or values.dtype.kind not in "fiub":
        raise InputError("The (regulator, target) array must hold numbers, and not be empty.")
    for dimension, labels in zip(DIMENSIONS, (regulators, targets), strict=True):
        if labels.has_duplicates:
            repeated = first_few(labels[labels.duplicated()])
            raise InputError(f"Each {dimension} must appear once, but these repeat: {repeated}.")
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    if isinstance(values, np.ndarray):
        chunks = even_chunks(len(regulators), LONGEST_SIDE), even_chunks(len(targets), LONGEST_SIDE)
        rows, columns = ([slice(s[0], s[-1] + 1) for s in spans(sizes)] for sizes in chunks)
        grid = Grid(chunks, dtype, lambda i, j: shared(values[rows[i], columns[j]]))
    else:
        graph = dict(values.__dask_graph__())
        grid = Grid(values.chunks, dtype, lambda i, j: external((values.name, i, j), graph))
    return PairMatrix(grid, regulators, targets).checked()
