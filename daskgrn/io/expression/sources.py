"""Which reader a source needs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.execution.storage import Folder
from daskgrn.expression import Expression
from daskgrn.io.expression import frames, single_cell
from daskgrn.io.expression.aliases import named_by
from daskgrn.io.expression.delimited import read_delimited
from daskgrn.io.expression.gathering import gather
from daskgrn.io.expression.labelled import unwrap_expression
from daskgrn.io.expression.matrix_market import read_matrix_market
from daskgrn.io.expression.raw import RawMatrix, Request
from daskgrn.io.expression.store import is_store, read_store
from daskgrn.io.expression.strays import check_alike
from daskgrn.io.files import check_layer, extension, parsing
from daskgrn.io.workbook import table_text

_HDF5 = (".h5ad", ".loom", ".h5", ".hdf5", ".h5mu")
_R_FORMATS = (".rds", ".rda", ".rdata", ".h5seurat")


def open_source(
    source: Any, request: Request, scratch: Path | None
) -> tuple[Expression, str | None]:
    """Unchecked expression, and the transform that was chosen for it earlier, if any."""
    earlier = None
    with request.open_files:
        if not isinstance(source, str | os.PathLike):
            if hasattr(type(source), "data_vars") and "expression" in source:
                source = source["expression"]
            if hasattr(type(source), "dims"):
                earlier = source.attrs.get("transform")
                if request.layer is None and (expression := unwrap_expression(source)):
                    return named_by(expression, request.gene_names), earlier
            matrix = _in_memory(source, request)
        elif location := _zarr_location(os.fspath(source)):
            group = _open_group(location)
            if is_store(group):
                check_layer(request.layer)
                with parsing():
                    expression, earlier = read_store(group, location)
                return named_by(expression, request.gene_names), earlier
            if "obs" not in group:
                raise InputError("It is neither a store from daskgrn convert nor AnnData.")
            matrix = single_cell.read_anndata_group(group, request)
        else:
            matrix = _in_file(Path(source).expanduser(), request)
        expression = gather(matrix, request, scratch)
    if matrix.corner is not None and isinstance(source, str | os.PathLike):
        check_alike(expression)
    return expression, earlier


def has_features(source: Any) -> bool:
    """Whether it is in a single-cell format, whose distinct features may share a gene symbol."""
    if not isinstance(source, str | os.PathLike):
        return hasattr(type(source), "var_names")
    path = Path(source).expanduser()
    return extension(path) in (*_HDF5, ".mtx") or (path.is_dir() and not _is_parquet(path))


def _is_parquet(path: Path) -> bool:
    if not path.is_dir():
        return extension(path) in frames.PARQUET
    return bool(frames.parquet_parts(path)) and not any(path.glob("*.mtx*"))


def _zarr_location(name: str) -> str | None:
    if "://" in name:
        if extension(name) not in ("", ".zarr"):
            raise InputError("Only zarr stores are read from a URL. Download the file.")
        return name
    path = Path(name).expanduser().resolve()
    return str(path) if any((path / mark).is_file() for mark in ("zarr.json", ".zgroup")) else None


def _open_group(location: str) -> Any:
    import zarr

    try:
        Folder(location).exists("zarr.json")  # Says why, if it cannot be reached.
        with parsing():
            return zarr.open_group(location, mode="r")
    except ImportError as error:
        raise InputError(f"Its file system needs another package: {error}") from error


def _in_file(path: Path, request: Request) -> RawMatrix:
    kind = extension(path)
    path.stat()  # The plainest report of a missing file, whatever its format.
    if kind in _HDF5:
        return single_cell.read_hdf5(path, request)
    if kind in _R_FORMATS:
        raise InputError("R's own formats are not read. Save the matrix as text, h5ad or loom.")
    if kind in (".tar", ".tgz"):
        raise InputError("It is an archive of files. Unpack it, and name the folder or one file.")
    if _is_parquet(path):
        check_layer(request.layer)
        return frames.read_parquet(path, request)
    if kind == ".mtx" or path.is_dir():
        check_layer(request.layer)
        return read_matrix_market(path, request)
    return read_delimited(table_text(path, request.layer), request)


def _in_memory(source: Any, request: Request) -> RawMatrix:
    reader: Callable[[Any, Request], RawMatrix]
    if isinstance(source, pd.DataFrame):  # First, since its columns are attributes too.
        reader = frames.read_frame
    elif hasattr(source, "var_names"):
        return single_cell.read_anndata(source, request)
    elif hasattr(source, "dims") and hasattr(source, "ndim"):
        reader = frames.read_labelled
    elif hasattr(source, "shape") and hasattr(source, "dtype"):
        reader = frames.read_array
    elif isinstance(source, list | tuple):
        reader, source = frames.read_array, np.array(source, object)
    else:
        raise InputError(
            "Expression must be a path, a DataFrame, a 2-D array, a DataArray or an AnnData; "
            f"got {type(source).__name__}."
        )
    check_layer(request.layer)
    return reader(source, request)
