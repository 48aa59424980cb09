"""The values in an expression store: one array chunked by gene, or the three arrays of CSR."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskgrn.entries import offsets
from daskgrn.errors import InputError
from daskgrn.execution.progress import progress
from daskgrn.execution.storage import Folder, create_array
from daskgrn.execution.workers import cannot_see
from daskgrn.expression import SLAB_VALUES, Expression
from daskgrn.io.expression.pieces import GENE_AXIS, compressed, join

AGAIN = "Run daskgrn convert again."
ENTRIES_PER_CHUNK = 1 << 18


def codecs() -> list[Any]:
    from zarr.codecs import BloscCodec, Crc32cCodec

    return [BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()]


@contextmanager
def _reading(location: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not Folder(location).exists("zarr.json"):  # Raises if it cannot be reached.
            raise cannot_see(location) from error
        if not isinstance(error, OSError | ValueError | RuntimeError):
            raise
        raise InputError(f"The store {location} is damaged: {error}. {AGAIN}") from error


@dataclass(frozen=True, eq=False)
class Stored:
    location: str
    genes: np.ndarray
    sparse: bool

    def take(self, genes: np.ndarray) -> "Stored":
        return replace(self, genes=self.genes[genes])

    def load(self, each: Callable[..., Iterable[Any]] = map) -> Any:
        """`each` maps a function over the chunks."""
        import zarr

        with _reading(self.location):
            array = zarr.open_array(self.location, path="expression", mode="r")
            step = array.chunks[0]
            borders = np.flatnonzero(np.diff(self.genes // step)) + 1
            runs, read = np.split(self.genes, borders), partial(self._in_one_chunk, array)
            if self.sparse:
                return join(list(each(read, runs)), GENE_AXIS)
            whole = np.empty((len(self.genes), array.shape[1]), array.dtype)
            places = zip(np.split(whole, borders), runs, strict=True)
            list(each(lambda place: np.copyto(place[0], read(place[1])), places))
            return whole

    def _in_one_chunk(self, array: Any, genes: np.ndarray) -> Any:
        chunk, rows = np.divmod(genes, array.chunks[0])
        values = array.blocks[int(chunk[0])][rows]
        if np.isnan(values[0, 0]):  # The fill value, which zarr gives for an absent chunk.
            raise ValueError(f"chunk {chunk[0]} is missing")
        return compressed(values) if self.sparse else values


@dataclass(frozen=True, eq=False)
class StoredSparse:
    location: str
    spans: np.ndarray  # Of each gene: its first entry, and its last + 1.
    samples: int

    @classmethod
    def of(cls, group: Any, location: str, samples: int) -> "StoredSparse":
        with _reading(location):
            starts = group["indptr"][:]
            if (
                starts.min() < 0
                or np.diff(starts).min() < 0
                or starts[-1] != group["data"].shape[0]
            ):
                raise ValueError("part of indptr is missing")
        return cls(location, np.column_stack([starts[:-1], starts[1:]]), samples)

    def take(self, genes: np.ndarray) -> "StoredSparse":
        return replace(self, spans=self.spans[genes])

    def load(self) -> Any:
        import zarr
        from scipy.sparse import csr_array

        gaps = self.spans[1:, 0] - self.spans[:-1, 1]
        runs = np.split(self.spans, np.flatnonzero((gaps < 0) | (gaps > ENTRIES_PER_CHUNK)) + 1)
        with _reading(self.location):
            arrays = (zarr.open_array(self.location, path=n, mode="r") for n in ("data", "indices"))
            data, indices = (np.concatenate([_read(a, run) for run in runs]) for a in arrays)
            if (
                np.isnan(data).any()
                or not 0 <= indices.min(initial=0) <= indices.max(initial=0) < self.samples
            ):
                raise ValueError("a chunk is missing")
        starts = offsets(self.spans[:, 1] - self.spans[:, 0]).astype(
            np.int32 if len(data) < 2**31 else np.int64
        )
        return csr_array((data, indices, starts), (len(self.spans), self.samples))


def _read(array: Any, spans: np.ndarray) -> np.ndarray:
    whole = array[spans[0, 0] : spans[-1, 1]]
    return np.concatenate([whole[start:stop] for start, stop in spans - spans[0, 0]])


def write_dense(expression: Expression, path: Path, dtype: type, about: dict[str, Any]) -> None:
    samples, genes = len(expression.samples), len(expression.genes)
    step = min(genes, max(1, 2 * SLAB_VALUES // samples))
    array = create_array(
        path,
        "expression",
        shape=(genes, samples),
        chunks=(step, samples),
        dtype=dtype,
        fill_value=np.nan,
        compressors=codecs(),
        dimension_names=["gene", "sample"],
        attributes=about,
    )
    with progress("Writing", len(starts := range(0, genes, step))) as advance:
        for start, block in zip(starts, expression.blocks(step), strict=True):
            array[start : start + step] = block.dense().astype(dtype, copy=False)
            advance()


def write_sparse(expression: Expression, path: Path, dtype: type, non_zeros: int) -> None:
    def array(name: str, size: int, kind: type, absent: float) -> Any:
        layout: dict[str, Any] = {"shape": (size,), "chunks": (ENTRIES_PER_CHUNK,), "dtype": kind}
        layout["dimension_names"] = ["border" if name == "indptr" else "entry"]
        return create_array(path, name, fill_value=absent, compressors=codecs(), **layout)

    def as_csr(block: Expression) -> Any:
        return join([entries.sparse(dtype) for entries, _ in block.entries()], GENE_AXIS)

    data, indices = (
        array("data", non_zeros, dtype, np.nan),
        array("indices", non_zeros, np.int32, -1),
    )
    lengths, filled = [], 0
    with progress("Writing", len(expression.genes)) as advance:
        for part in expression.by_block(as_csr):
            span, filled = slice(filled, filled + part.nnz), filled + part.nnz
            data[span], indices[span] = part.data, part.indices
            for length in np.diff(part.indptr):
                lengths.append(length)
                advance()
    array("indptr", len(lengths) + 1, np.int64, -1)[:] = offsets(np.array(lengths))
