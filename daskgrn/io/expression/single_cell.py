"""Expression in AnnData, loom and 10x Genomics' HDF5 files."""

import html
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.orientation import Orientation, as_told, by_format, by_names
from daskgrn.io.expression.raw import RawMatrix, Request, as_names, check_size, sliced
from daskgrn.io.files import check_layer, parsing, require, unpacked
from daskgrn.io.labels import names_genes, names_samples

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
    h5py, plain = require("h5py", "hdf5"), request.open_files.enter_context(unpacked(path))
    with parsing():
        file = request.open_files.enter_context(h5py.File(plain, "r"))
        members = dict(file)
    if "obs" in members and "mod" not in members:
        return read_anndata_group(file, request)
    if "row_attrs" in members:
        return _loom(file, request)
    genomes = {n: g for n, g in members.items() if hasattr(g, "keys") and "barcodes" in g}
    if not genomes:
        raise InputError(
            f"It holds {first_few(members) or 'nothing'}, so it is no AnnData, loom or 10x matrix. "
            "Save the expression as one of these, or as text."
        )
    if len(genomes) > 1 and request.layer is None:
        raise InputError(f"It holds the genomes {first_few(genomes)}. Choose one with `layer`.")
    return _tenx_hdf5(genomes[check_layer(request.layer, genomes) or min(genomes)], request)


def read_anndata(data: Any, request: Request) -> RawMatrix:
    """An AnnData object, in memory or backed by its file, or its `raw`."""
    layers = [name for name in getattr(data, "layers", ()) if name]
    obs = data.obs if hasattr(data, "obs") else pd.DataFrame(index=data.obs_names)

    def read(layer: str) -> RawMatrix:
        owner = data.raw if layer == "raw" and layer not in layers else data
        values = data.layers[layer] if layer in layers else owner.X
        tables = (t.to_memory() if hasattr(type(t), "to_memory") else t for t in (obs, owner.var))
        return _cells(getattr(values, "group", values), tables, request)

    names = layers + ["raw"] * (getattr(data, "raw", None) is not None)
    return _chosen_matrix(read, names, "std" in data.var, request)


def read_anndata_group(root: Any, request: Request) -> RawMatrix:
    """AnnData on disk, as HDF5 or zarr. Of its matrices, only the chosen one is read."""
    with parsing():
        layers, has_deviations = list(root.get("layers", ())), "var/std" in root
        raws = [prefix for prefix in ("raw/", "raw.") if f"{prefix}X" in root]  # Before 0.7, a dot.
    places = {name: (f"layers/{name}", "var") for name in layers}
    for prefix in raws:
        places.setdefault("raw", (f"{prefix}X", f"{prefix}var"))
    table = cache(lambda name: _annotation(_member(root, name)))

    def read(layer: str) -> RawMatrix:
        values, genes = places.get(layer, ("X", "var"))
        return _cells(root.get(values), map(table, ("obs", genes)), request)

    return _chosen_matrix(read, list(places), has_deviations, request)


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


def _member(group: Any, name: str) -> Any:
    with parsing():
        if name not in group:
            raise InputError(f"It lacks the part {name!r}, which its format needs.")
        return group[name]


def _attributes(group: Any) -> pd.DataFrame:
    """The plain arrays in a group, or the fields of one array, as a table."""
    with parsing():
        names = group.dtype.names if hasattr(group, "dtype") else list(group)
        arrays = {n: group[n][:] for n in names if getattr(group[n], "ndim", 0) == 1}
        return pd.DataFrame(
            {n: as_names(c) if c.dtype.kind in "SO" else c for n, c in arrays.items()}
        )


def _annotation(group: Any) -> pd.DataFrame:
    """An AnnData's obs or var. Old versions and other writers do not state its encoding."""
    with parsing():
        about = dict(group.attrs)
        if "column-order" in about and "encoding-type" in about:
            return require("anndata.io", "hdf5").read_elem(group)
    table = _attributes(group)
    for name in (*as_names(np.ravel(about.get("_index", ()))), "_index", "index", *table):
        if name in table:
            return table.set_index(name)
    raise InputError(f"Its part {group.name} holds no names.")


def _cells(values: Any, tables: Iterable[pd.DataFrame], request: Request) -> RawMatrix:
    """`tables` gives obs and var, which are not read for a matrix past the limits."""
    if values is None:
        raise InputError("It has no main matrix X. Choose one with `layer`.")
    if hasattr(values, "tocsr"):
        by_column = values.format == "csc"
        values, stored = (values.T if by_column else values.tocsr()), values.nnz
    elif hasattr(values, "shape"):
        by_column, stored = False, None
    else:
        with parsing():
            about = dict(values.attrs)
            by_column = "csc" in str(about.get("encoding-type", about.get("h5sparse_format")))
            shape = [int(size) for size in about.get("shape", about.get("h5sparse_shape", ()))]
            stored = values["data"].shape[0]
            values = _Compressed(values, (shape[by_column], shape[not by_column]))
    check_size(values.shape[0], values.shape[1], "rows" if by_column else "columns")
    obs, var = tables
    orientation = _orientation(obs, var, "columns", "AnnData", request)
    if by_column:
        return _annotated(values, var, obs, orientation.turned(), stored)
    return _annotated(values, obs, var, orientation, stored)


def _orientation(
    rows: pd.DataFrame, columns: pd.DataFrame, side: str, format: str, request: Request
) -> Orientation:
    """The format's own, unless the caller and the names agree that the matrix is transposed."""
    if request.genes_in not in (None, side) and (told := as_told(request.genes_in)):
        evidence = by_names(as_names(rows.index), as_names(columns.index), request.regulators)
        if {found.genes_in for found in evidence} == {told.genes_in}:
            return told
    return by_format(request.genes_in, side, format)


def _annotated(
    values: Any,
    rows: pd.DataFrame,
    columns: pd.DataFrame,
    orientation: Orientation,
    stored: int | None = None,
) -> RawMatrix:
    genes, obs = (rows, columns) if orientation.genes_in == "rows" else (columns, rows)
    if genes.index.name not in (None, "_index", "index", *genes):
        genes = genes.assign(**{str(genes.index.name): genes.index})
    matrix = sliced(values, rows.index, columns.index, orientation, stored)
    return replace(matrix, obs=obs, aliases=genes)


def _loom(file: Any, request: Request) -> RawMatrix:
    layer = check_layer(request.layer, file.get("layers", {}))
    values = _member(file, "matrix" if layer is None else f"layers/{layer}")
    check_size(values.shape[0], values.shape[1], "rows")
    rows, columns = (_attributes(_member(file, part)) for part in ("row_attrs", "col_attrs"))
    known = (*_LOOM_GENES, *filter(names_genes, rows), request.gene_names)
    if (genes := next((name for name in known if name in rows), None)) is None:
        found = first_few(rows, 20) or "none"
        raise InputError(f"Choose the genes' row attribute with `gene_names`. It has: {found}.")
    # Loom writes what is not ASCII as XML does.
    rows = rows.set_index(rows[genes].map(lambda name: html.unescape(str(name))))
    cells = [name for name in (*_LOOM_CELLS, *filter(_names_cells, columns)) if name in columns]
    columns = columns.set_index(cells[0]) if cells else columns.reindex(range(values.shape[1]))
    return _annotated(values, rows, columns, _orientation(rows, columns, "rows", "loom", request))


def _names_cells(label: str) -> bool:
    return names_samples(label) and label.lower().startswith(("cell", "barcode"))


def _tenx_hdf5(group: Any, request: Request) -> RawMatrix:
    orientation = by_format(request.genes_in, "rows", "10x data").turned()
    parts = {"gene_id": "genes", "gene_name": "gene_names"}
    if "features" in group:
        parts = {"gene_id": "features/id", "gene_name": "features/name"}
        parts["feature_type"] = "features/feature_type"
    with parsing():
        features, cells = map(int, group["shape"][:])
        check_size(features, cells, "rows")
        table = pd.DataFrame({n: as_names(group[p][:]) for n, p in parts.items() if p in group})
        names, barcodes, stored = table["gene_name"], group["barcodes"][:], group["data"].shape[0]
    matrix = sliced(_Compressed(group, (cells, features)), barcodes, names, orientation, stored)
    return only_genes(replace(matrix, aliases=table))


def only_genes(matrix: RawMatrix) -> RawMatrix:
    """Of cells × features. Antibodies, guides and peaks share a 10x matrix with the genes."""
    if matrix.aliases is None or "feature_type" not in matrix.aliases:
        return matrix
    kept = np.flatnonzero(matrix.aliases["feature_type"] == "Gene Expression")
    if len(kept) in (0, len(matrix.columns)):
        return matrix
    note = f"{len(matrix.columns) - len(kept):,} features that are not genes left out"
    return replace(
        matrix,
        columns=[matrix.columns[at] for at in kept.tolist()],
        blocks=(block._replace(values=block.values[:, kept]) for block in matrix.blocks),
        aliases=matrix.aliases.iloc[kept],
        notes=(*matrix.notes, note),
    )
