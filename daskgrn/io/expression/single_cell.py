"""Expression in AnnData, loom and 10x Genomics files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.orientation import by_format
from daskgrn.io.expression.raw import RawMatrix, Request, as_names, check_size, sliced
from daskgrn.io.files import check_layer, open_bytes, require, text_chunks
from daskgrn.io.text import filled_lines

_UNSCALED = re.compile(r"^(raw|(raw|umi)?[-_. ]?counts?(_?rna)?|umis?)$", re.I)
_LOOM_GENES = ("Gene", "gene_names", "gene_name", "var_names", "Accession")
_LOOM_CELLS = ("CellID", "cell_names", "obs_names")


@dataclass(frozen=True)
class _Compressed:
    """The data, indices and indptr of a group on disk, sliced along the compressed axis."""

    group: Any
    shape: tuple[int, int]

    def __getitem__(self, rows: slice) -> Any:
        from scipy.sparse import csr_array

        starts = self.group["indptr"][rows.start : rows.stop + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        parts = (self.group["data"][entries], self.group["indices"][entries], starts - starts[0])
        return csr_array(parts, shape=(min(rows.stop, self.shape[0]) - rows.start, self.shape[1]))


def read_hdf5(path: Path, request: Request) -> RawMatrix:
    file = request.open_files.enter_context(require("h5py", "hdf5").File(path, "r"))
    if "obs" in file:
        return read_anndata_group(file, request)
    if "row_attrs" in file:
        return _loom(file, request)
    check_layer(request.layer)
    genomes = [group for group in file.values() if hasattr(group, "keys") and "barcodes" in group]
    if len(genomes) != 1:
        raise InputError("It is not an h5ad file, a loom file or one 10x matrix.")
    return _tenx_hdf5(genomes[0], request)


def read_anndata(data: Any, request: Request) -> RawMatrix:
    """An AnnData object, in memory or backed by its file, or its `raw`."""
    layers = [name for name in getattr(data, "layers", ()) if name]

    def read(layer: str) -> RawMatrix:
        owner = data.raw if layer == "raw" and layer not in layers else data
        values = data.layers[layer] if layer in layers else owner.X
        return _cells(getattr(values, "group", values), data.obs_names, owner.var_names, request)

    names = layers + ["raw"] * (getattr(data, "raw", None) is not None)
    matrix = _chosen_matrix(read, names, "std" in data.var, request)
    return replace(matrix, obs=getattr(data, "obs", None))


def read_anndata_group(root: Any, request: Request) -> RawMatrix:
    """AnnData on disk, as HDF5 or zarr. Of its matrices, only the chosen one is read."""
    places = {name: (f"layers/{name}", "var") for name in root.get("layers", ())}
    for prefix in ("raw/", "raw."):  # The second is from before AnnData 0.7.
        if f"{prefix}X" in root:
            places.setdefault("raw", (f"{prefix}X", f"{prefix}var"))

    def read(layer: str) -> RawMatrix:
        values, genes = places.get(layer, ("X", "var"))
        return _cells(root.get(values), _index(root["obs"]), _index(root[genes]), request)

    matrix = _chosen_matrix(read, list(places), "var/std" in root, request)
    if hasattr(obs := root["obs"], "dtype"):
        return replace(matrix, obs=_attributes({n: obs[n] for n in obs.dtype.names}, "index"))
    return replace(matrix, obs=require("anndata.io", "hdf5").read_elem(obs))


def _chosen_matrix(
    read: Callable[[str], RawMatrix], layers: list[str], has_deviations: bool, request: Request
) -> RawMatrix:
    """The layer that was asked for, or X, or in place of a scaled X the widest unscaled one.

    Scanpy's scaling leaves each gene's deviation in `var`, and unless told not to it centres.
    """

    def has_negatives(layer: str) -> bool:
        return any(block.values.min() < 0 for block in islice(read(layer).blocks, 1))

    if request.layer is not None:
        return read("X" if request.layer == "X" else check_layer(request.layer, layers))
    others = sorted((name for name in layers if _UNSCALED.search(name)), key="raw".__eq__)
    if request.avoid_scaled and others and (has_deviations or has_negatives("X")):
        found = {name: read(name) for name in others if not has_negatives(name)}
        for name in sorted(found, key=lambda name: -found[name].size):
            return replace(found[name], notes=(f"X is scaled, so {name!r} was read instead",))
    return read("X")


def _attributes(columns: Any, *skipped: str) -> pd.DataFrame | None:
    plain = {n: c[:] for n, c in columns.items() if c.ndim == 1 and n not in skipped}
    table = {n: as_names(c) if c.dtype.kind in "SO" else c for n, c in plain.items()}
    return pd.DataFrame(table) if table else None


def _index(table: Any) -> Any:
    """Lazily, so that a matrix past the limits is refused before its names are read."""
    if hasattr(table, "dtype"):
        yield from table["index"]
    else:
        yield from require("anndata.io", "hdf5").read_elem(table[table.attrs["_index"]])


def _cells(values: Any, cells: Any, genes: Any, request: Request) -> RawMatrix:
    orientation = by_format(request.genes_in, "columns", "AnnData")
    if values is None:
        raise InputError("It has no main matrix X. Choose one with `layer`.")
    if hasattr(values, "tocsr"):
        by_gene = values.format == "csc"
        values, stored = (values.T if by_gene else values.tocsr()), values.nnz
    elif hasattr(values, "shape"):
        by_gene, stored = False, None
    else:
        described = dict(values.attrs)
        by_gene = "csc" in str(described.get("encoding-type", described.get("h5sparse_format")))
        shape = [int(size) for size in described.get("shape", described.get("h5sparse_shape", ()))]
        stored = values["data"].shape[0]
        values = _Compressed(values, (shape[by_gene], shape[not by_gene]))
    if by_gene:
        return sliced(values, genes, cells, orientation.turned(), stored)
    return sliced(values, cells, genes, orientation, stored)


def _loom(file: Any, request: Request) -> RawMatrix:
    orientation = by_format(request.genes_in, "rows", "loom")
    layers = file.get("layers", {})
    values = file["matrix"] if request.layer is None else layers[check_layer(request.layer, layers)]
    check_size(values.shape[0], values.shape[1], "rows")
    genes = next((file["row_attrs"][k][:] for k in _LOOM_GENES if k in file["row_attrs"]), None)
    cells = next((file["col_attrs"][k][:] for k in _LOOM_CELLS if k in file["col_attrs"]), None)
    if genes is None:
        found = first_few(file["row_attrs"], 20) or "none"
        raise InputError(f"It needs gene names in the row attribute Gene. It has: {found}.")
    matrix = sliced(values, genes, range(values.shape[1]) if cells is None else cells, orientation)
    return replace(matrix, obs=_attributes(file["col_attrs"], *_LOOM_CELLS))


def _tenx_hdf5(group: Any, request: Request) -> RawMatrix:
    orientation = by_format(request.genes_in, "rows", "10x data")
    features, cells = map(int, group["shape"][:])
    check_size(features, cells, "rows")
    modern = "features" in group
    names = group["features/name" if modern else "gene_names"][:]
    kinds = as_names(group["features/feature_type"][:]) if modern else []
    values, stored = _Compressed(group, (cells, features)), group["data"].shape[0]
    matrix = sliced(values, group["barcodes"][:], names, orientation.turned(), stored)
    kept, notes = _gene_features(kinds, features)
    blocks = (b._replace(values=b.values[:, kept]) if notes else b for b in matrix.blocks)
    return RawMatrix([matrix.columns[at] for at in kept], blocks, matrix.orientation, notes)


def read_matrix_market(path: Path, request: Request) -> RawMatrix:
    """A 10x folder, or its matrix file. GEO puts one prefix before each of the three names."""
    from scipy.io import mmread

    orientation = by_format(request.genes_in, "rows", "10x data")
    path = _one_file(path, r".*\.mtx", "matrix.mtx") if path.is_dir() else path
    prefix = re.escape(re.sub(r"(matrix)?\.mtx.*", "", path.name))
    features = _rows(_one_file(path.parent, rf"{prefix}(features|genes)\.tsv", "features.tsv"))
    cells = [
        row[0] for row in _rows(_one_file(path.parent, rf"{prefix}barcodes\.tsv", "barcodes.tsv"))
    ]
    sizes = next(line for line in filled_lines(text_chunks(path)) if line.text[0] != "%")
    rows, columns, *entries = map(int, sizes.text.split())
    check_size(rows, columns, "rows")
    if (rows, columns) != (len(features), len(cells)) or sum(entries) > rows * columns:
        raise InputError(
            f"The matrix's sizes ({sizes.text}) do not fit its {len(features):,} features "
            f"and {len(cells):,} barcodes."
        )
    with open_bytes(path) as file:
        values = mmread(file, spmatrix=False)
    kept, notes = _gene_features([row[2] for row in features if len(row) > 2], rows)
    values = values.tocsr() if entries else values
    genes = [features[at][:2][-1] for at in kept]
    stored = sum(entries) or None
    return replace(sliced(values[kept], genes, cells, orientation, stored), notes=notes)


def _one_file(folder: Path, pattern: str, example: str) -> Path:
    found = [file for file in folder.iterdir() if re.fullmatch(rf"{pattern}(\.gz)?", file.name)]
    if len({file.name.removesuffix(".gz") for file in found}) != 1:
        raise InputError(
            f"A 10x folder needs one {example} or {example}.gz; this has {len(found)}. "
            "Name a zarr store, a 10x folder or a file."
        )
    return min(found)


def _rows(path: Path) -> list[list[str]]:
    return [line.text.split("\t") for line in filled_lines(text_chunks(path))]


def _gene_features(kinds: list[str], count: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Antibodies, guides and peaks share a 10x matrix with the genes."""
    kept = np.flatnonzero([kind == "Gene Expression" for kind in kinds])
    if len(kept) in (0, count):
        return np.arange(count), ()
    return kept, (f"{count - len(kept):,} features that are not genes left out",)
