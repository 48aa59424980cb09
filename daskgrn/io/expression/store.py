"""The expression store: a zarr group that xarray opens. Format 1 is dense, and format 2 sparse."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.execution.storage import ZARR_FORMAT, create_array, write_labels
from daskgrn.execution.threads import in_threads
from daskgrn.expression import Expression, InMemory, Source
from daskgrn.io.expression.gathering import SMALL_BYTES, SPARSE_SHARE
from daskgrn.io.expression.raw import check_size
from daskgrn.io.expression.stored_values import (
    AGAIN,
    CSR_ARRAYS,
    Stored,
    StoredArray,
    StoredSparse,
    codecs,
    write_dense,
    write_sparse,
)
from daskgrn.version import __version__

FORMAT, DENSE_VERSION, SPARSE_VERSION = "daskgrn-expression", 1, 2
MEMBERS = {"zarr.json", "gene", "sample", "sample_table", "gene_aliases"}
MEMBERS |= {"expression", *CSR_ARRAYS}
SPARSE_VALUES = 1 << 28  # A smaller matrix stays one array, which other programs read more easily.


def is_store(group: Any) -> bool:
    return group.attrs.get("format") == FORMAT


def read_store(group: Any, location: str) -> tuple[Expression, str | None]:
    """The expression, and the transform that was chosen when it was written."""
    about = dict(group.attrs)
    if about["format_version"] not in (DENSE_VERSION, SPARSE_VERSION):
        raise InputError(
            f"The store has format version {about['format_version']}, and daskgrn {__version__} "
            f"reads up to version {SPARSE_VERSION}. {AGAIN}"
        )
    as_csr = about["format_version"] == SPARSE_VERSION
    array = group["data" if as_csr else "expression"]
    shape = (group["indptr"].shape[0] - 1, about["samples"]) if as_csr else array.shape
    check_size(shape[0], shape[1], "rows")
    samples, genes = (np.array(group[axis][:].tolist(), object) for axis in ("sample", "gene"))
    if (len(genes), len(samples)) != shape or not (any(samples) and any(genes)):
        raise InputError(f"The store's names are missing. {AGAIN}")
    sparse = about["non_zeros"] <= SPARSE_SHARE * shape[0] * shape[1]
    size = about["non_zeros"] * (array.dtype.itemsize + 4) if sparse else array.nbytes
    source: Source
    if as_csr:
        source = StoredSparse.of(group, location, shape[1])
        source = source if size > SMALL_BYTES else InMemory(source.load())
    else:
        source = Stored(
            StoredArray.of(group, location, "expression"), np.arange(len(genes)), sparse
        )
        source = source if size > SMALL_BYTES else InMemory(source.load(in_threads))
    obs, aliases = (
        pd.read_parquet(io.BytesIO(group[f"{name}/parquet"][:].tobytes()))
        if about.get(name)
        else None
        for name in ("sample_table", "gene_aliases")
    )
    obs = (pd.DataFrame(index=samples) if obs is None else obs).set_axis(pd.Index(samples, object))
    return Expression(source, genes, obs, aliases=aliases), about.get("transform")


def write_store(expression: Expression, path: Path, transform: str | None) -> None:
    import zarr

    group: Any = zarr.create_group(path, zarr_format=ZARR_FORMAT)
    write_labels(str(path), "sample", expression.samples.to_numpy(object))
    write_labels(str(path), "gene", expression.genes)
    if has_table := bool(expression.obs.shape[1]):
        texts = {name: "string" for name, column in expression.obs.items() if column.dtype == "O"}
        packed = expression.obs.astype(texts).rename(columns=str).to_parquet(index=False)
        data = np.frombuffer(packed, np.uint8)
        zarr.create_group(path / "sample_table", zarr_format=ZARR_FORMAT)
        create_array(path, "sample_table/parquet", data=data, compressors=codecs())
    if expression.aliases is not None:
        data = np.frombuffer(expression.aliases.to_parquet(index=False), np.uint8)
        zarr.create_group(path / "gene_aliases", zarr_format=ZARR_FORMAT)
        create_array(path, "gene_aliases/parquet", data=data, compressors=codecs())
    counts, narrow = zip(*expression.by_block(_non_zeros_and_narrow), strict=True)
    size, non_zeros = len(expression.samples) * len(expression.genes), sum(counts)
    dtype, chosen = (
        np.float32 if all(narrow) else np.float64,
        {"transform": transform} if transform else {},
    )
    about = {"format": FORMAT, "format_version": DENSE_VERSION, "non_zeros": non_zeros}
    if size >= SPARSE_VALUES and 0 < non_zeros <= SPARSE_SHARE * size:
        write_sparse(expression, path, dtype, non_zeros)
        about |= {"format_version": SPARSE_VERSION, "samples": len(expression.samples)}
    else:
        write_dense(expression, path, dtype, chosen)
    about["sample_table"] = has_table
    about["gene_aliases"] = expression.aliases is not None
    group.attrs.update({**about, "daskgrn_version": __version__, **chosen})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        zarr.consolidate_metadata(path)  # xarray warns without it, and zarr that it is new.


def _non_zeros_and_narrow(block: Expression) -> tuple[int, bool]:
    """Their number, and whether float32 holds them all."""
    count, narrow = 0, True
    with np.errstate(over="ignore"):
        for entries, _ in block.entries():
            count += int(np.count_nonzero(entries.values != 0))
            narrow &= bool((entries.values.astype(np.float32) == entries.values).all())
    return count, narrow
