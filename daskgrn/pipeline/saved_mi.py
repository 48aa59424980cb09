"""MI as users hold it: a DataArray, a table or a run's store, each with CLR's background."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.execution.grid import Grid
from daskgrn.execution.lazy import Lazy, external, task, view
from daskgrn.execution.running import compute
from daskgrn.execution.store import Store
from daskgrn.io.expression.delimited import read_delimited
from daskgrn.io.expression.orientation import TOTALS
from daskgrn.io.expression.raw import Request
from daskgrn.io.files import with_path_in_errors
from daskgrn.io.workbook import table_text
from daskgrn.io.writers import write_table
from daskgrn.methods.background import stored_background
from daskgrn.options import Background, PathLike
from daskgrn.pairs.job import stored_mi
from daskgrn.pairs.labelled import from_array, from_xarray, to_xarray
from daskgrn.pairs.matrix import PairMatrix, gene_index

# Coordinates: the targets' wider background, and the values that it belongs to.
_MOMENTS, _ORIGINAL = ("background_mean", "background_sd"), "nats"


def is_store_name(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and ("://" in str(source) or Path(source).suffix == ".zarr")


def read_mi(source: Any) -> PairMatrix:
    if store := _store_at(source):
        return stored_mi(store)
    if isinstance(source, str | os.PathLike):
        with with_path_in_errors(source):
            source = read_mi_table(source)
    if isinstance(source, pd.DataFrame):
        return from_array(source.to_numpy(), *(gene_index(a.astype(str)) for a in source.axes))
    return from_xarray(source)


def read_background(source: Any, mi: PairMatrix, choice: Background | None) -> Lazy | None:
    """The targets' background that comes with `mi`, which was read from `source`."""
    if store := _store_at(source):
        return stored_background(store, mi, choice)
    if choice and len(mi.regulators) < len(mi.targets):
        raise InputError("Only a store offers a choice of `background`. Leave it out.")
    if not {*_MOMENTS, _ORIGINAL} <= set(getattr(source, "coords", ())):
        return None
    import dask.array as da

    stacked = da.stack([da.asarray(source[name].data) for name in _MOMENTS], 1).rechunk(-1)
    moments = external((stacked.name, 0, 0), dict(stacked.__dask_graph__()))
    if (original := from_xarray(source[_ORIGINAL])) is mi:
        return moments
    return task(_in_the_same_unit, moments, mi.map_rows(_products, original))


def _store_at(source: Any) -> Store | None:
    is_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
    return Store.at(source) if is_folder or is_store_name(source) else None


def _products(band: np.ndarray, original: np.ndarray) -> list[float]:
    pairs = (band, band), (band, original), (original, original)
    return [np.einsum("ij,ij->", *pair, dtype=np.float64) for pair in pairs]


def _in_the_same_unit(moments: np.ndarray, products: list[list[float]]) -> np.ndarray | None:
    """The background holds for any multiple of the values that it came with, and for no others."""
    changed, shared, original = np.sum(products, 0)
    proportional = shared > 0 and shared**2 >= (1 - 1e-9) * changed * original
    return moments * (shared / original) if proportional else None


def as_labelled_mi(mi: PairMatrix, background: Lazy | None) -> Any:
    from daskgrn.execution.arrays import as_dask_array

    array = to_xarray(mi, "mi")
    if background is None:
        return array
    grid = Grid(((len(mi.targets),), (2,)), np.float64, lambda *_: view(np.asarray, background))
    moments = as_dask_array(grid, None)
    coordinates = {name: ("target", moments[:, at]) for at, name in enumerate(_MOMENTS)}
    return array.assign_coords(coordinates | {_ORIGINAL: array.variable})


def write_mi_table(mi: PairMatrix, path: PathLike) -> None:
    """Write a computed matrix as text or Parquet, one band of rows at a time."""

    def page(rows: np.ndarray, band: Lazy) -> pd.DataFrame:
        frame = pd.DataFrame(compute([band], "Writing")[0], columns=mi.targets)
        frame.insert(0, "regulator", mi.regulators[rows], allow_duplicates=True)
        return frame

    write_table(map(page, mi.grid.rows, mi.map_rows(np.asarray)), path)


def read_mi_table(path: PathLike) -> pd.DataFrame:
    table = read_delimited(table_text(path), Request("columns"))
    blocks = list(table.blocks)
    values = np.concatenate([block.values for block in blocks])
    rows = [name for block in blocks for name in block.names or ()]
    if not rows and len(values) != len(table.columns):
        raise InputError(
            "An MI matrix needs regulators' names in its first column, or to be square."
        )
    # Values that we wrote from float32 read back as float32, so that they give the same network.
    narrow = values.astype(np.float32)
    sample = slice(None, None, max(1, values.size // 1000))
    exact = np.array_equal(narrow.ravel()[sample].astype(str).astype(float), values.ravel()[sample])
    frame = pd.DataFrame(narrow if exact else values, rows or table.columns, table.columns)
    return frame.drop(index=list(TOTALS), columns=list(TOTALS), errors="ignore")
