"""The expression store: a zarr group that xarray opens, chunked by gene."""

import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.execution.progress import progress
from daskgrn.execution.storage import ZARR_FORMAT, Folder, create_array, write_labels
from daskgrn.execution.workers import cannot_see
from daskgrn.expression import SLAB_VALUES, Expression, InMemory
from daskgrn.io.expression.gathering import SMALL_BYTES, SPARSE_SHARE
from daskgrn.io.expression.pieces import GENE_AXIS, compressed, join
from daskgrn.io.expression.raw import check_size
from daskgrn.version import __version__

FORMAT, FORMAT_VERSION = "daskgrn-expression", 1
MEMBERS = {"zarr.json", "expression", "gene", "sample", "sample_table", "gene_aliases"}
_AGAIN = "Run daskgrn convert again."


@dataclass(frozen=True, eq=False)
class Stored:
    location: str
    genes: np.ndarray
    sparse: bool

    def take(self, genes: np.ndarray) -> "Stored":
        return replace(self, genes=self.genes[genes])

    def load(self) -> Any:
        import zarr

        try:
            array = zarr.open_array(self.location, path="expression", mode="r")
            step = array.chunks[0]
            runs = np.split(self.genes, np.flatnonzero(np.diff(self.genes // step)) + 1)
            return join([self._in_one_chunk(array, run) for run in runs], GENE_AXIS)
        except Exception as error:
            if not Folder(self.location).exists("zarr.json"):  # Raises if it cannot be reached.
                raise cannot_see(self.location) from error
            if not isinstance(error, OSError | ValueError | RuntimeError):
                raise
            raise InputError(f"The store {self.location} is damaged: {error}. {_AGAIN}") from error

    def _in_one_chunk(self, array: Any, genes: np.ndarray) -> Any:
        chunk, rows = np.divmod(genes, array.chunks[0])
        values = array.blocks[int(chunk[0])][rows]
        if np.isnan(values[0, 0]):  # The fill value, which zarr gives for an absent chunk.
            raise ValueError(f"chunk {chunk[0]} is missing")
        return compressed(values) if self.sparse else values


def is_store(group: Any) -> bool:
    return group.attrs.get("format") == FORMAT


def read_store(group: Any, location: str) -> tuple[Expression, str | None]:
    """The expression, and the transform that was chosen when it was written."""
    about, array = dict(group.attrs), group["expression"]
    if about["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"The store has format version {about['format_version']}, and daskgrn {__version__} "
            f"reads version {FORMAT_VERSION}. {_AGAIN}"
        )
    check_size(array.shape[0], array.shape[1], "rows")
    samples, genes = (np.array(group[axis][:].tolist(), object) for axis in ("sample", "gene"))
    if (len(genes), len(samples)) != array.shape or not (any(samples) and any(genes)):
        raise InputError(f"The store's names are missing. {_AGAIN}")
    sparse = about["non_zeros"] <= SPARSE_SHARE * array.size
    size = about["non_zeros"] * (array.dtype.itemsize + 4) if sparse else array.nbytes
    stored = Stored(location, np.arange(len(genes)), sparse)
    source = stored if size > SMALL_BYTES else InMemory(stored.load())
    obs, aliases = (
        pd.read_parquet(io.BytesIO(group[f"{name}/parquet"][:].tobytes()))
        if about.get(name)
        else None
        for name in ("sample_table", "gene_aliases")
    )
    obs = (pd.DataFrame(index=samples) if obs is None else obs).set_axis(pd.Index(samples, object))
    return Expression(source, genes, obs, aliases=aliases), about.get("transform")


def write_store(expression: Expression, path: Path, dtype: type, transform: str | None) -> None:
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    group: Any = zarr.create_group(path, zarr_format=ZARR_FORMAT)
    codecs = [BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()]
    write_labels(str(path), "sample", expression.samples.to_numpy(object))
    write_labels(str(path), "gene", expression.genes)
    if has_table := bool(expression.obs.shape[1]):
        texts = {name: "string" for name, column in expression.obs.items() if column.dtype == "O"}
        packed = expression.obs.astype(texts).rename(columns=str).to_parquet(index=False)
        data = np.frombuffer(packed, np.uint8)
        zarr.create_group(path / "sample_table", zarr_format=ZARR_FORMAT)
        create_array(path, "sample_table/parquet", data=data, compressors=codecs)
    if expression.aliases is not None:
        data = np.frombuffer(expression.aliases.to_parquet(index=False), np.uint8)
        zarr.create_group(path / "gene_aliases", zarr_format=ZARR_FORMAT)
        create_array(path, "gene_aliases/parquet", data=data, compressors=codecs)
    samples, genes = len(expression.samples), len(expression.genes)
    step = min(genes, max(1, 2 * SLAB_VALUES // samples))
    array = create_array(
        path,
        "expression",
        shape=(genes, samples),
        chunks=(step, samples),
        dtype=dtype,
        fill_value=np.nan,
        compressors=codecs,
        dimension_names=["gene", "sample"],
        attributes={"transform": transform} if transform else {},
    )
    non_zeros, starts = 0, range(0, genes, step)
    with progress("Writing", len(starts)) as advance:
        for start, block in zip(starts, expression.blocks(step), strict=True):
            values: np.ndarray = block.dense().astype(dtype, copy=False)
            array[start : start + step] = values
            non_zeros += int(np.count_nonzero(values != 0))
            advance()
    about = {"format": FORMAT, "format_version": FORMAT_VERSION, "non_zeros": non_zeros}
    about["sample_table"] = has_table
    about["gene_aliases"] = expression.aliases is not None
    group.attrs.update({**about, "daskgrn_version": __version__, **array.attrs})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        zarr.consolidate_metadata(path)  # xarray warns without it, and zarr that it is new.
