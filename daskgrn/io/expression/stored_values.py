"""The values in an expression store: one array chunked by gene, or the three arrays of CSR."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from daskgrn.entries import offsets
from daskgrn.errors import InputError
from daskgrn.execution.progress import progress
from daskgrn.execution.storage import Folder, create_array
from daskgrn.execution.workers import cannot_see
from daskgrn.expression import SLAB_VALUES, Expression
from daskgrn.io.expression.pieces import GENE_AXIS, compressed, index_type, join

AGAIN = "Run daskgrn convert again."
ENTRIES_PER_CHUNK = 1 << 18
CSR_ARRAYS = "data", "indices", "indptr"


def codecs() -> list[Any]:
    from zarr.codecs import BloscCodec, Crc32cCodec

    return [BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()]


@dataclass(frozen=True)
class StoredArray:
    """An array of the store, chunked along its first axis."""

    folder: Folder
    name: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, group: Any, location: str, name: str) -> "StoredArray":
        array = group[name]
        kinds = [list(map(type, each)) for each in (array.compressors, codecs())]
        if array.filters or kinds[0] != kinds[1] or array.chunks[1:] != array.shape[1:]:
            raise InputError(f"Another program has changed the store's layout. {AGAIN}")
        return cls(Folder(location), name, array.shape, array.chunks, array.dtype)

    def chunk(self, number: int) -> np.ndarray:
        """Not to be changed. The last is padded."""
        name = f"{self.name}/c/{number}" + "/0" * len(self.shape[1:])
        if (values := self.folder.read_chunk(name, self, blosc=True)) is not None:
            return values
        if not self.folder.exists("zarr.json"):
            raise cannot_see(self.folder.url)
        raise InputError(f"{name} of the store {self.folder.url} is missing or damaged. {AGAIN}")

    def joined(self, spans: np.ndarray) -> np.ndarray:
        """The values within each span of (first, last + 1), one after another."""
        whole, filled = np.empty(np.diff(spans).sum(), self.dtype), 0
        chunk = lru_cache(1)(self.chunk)
        for start, stop in spans.tolist():
            while start < stop:
                number, within = divmod(start, self.chunks[0])
                part = chunk(number)[within : within + stop - start]
                whole[filled : filled + len(part)] = part
                start, filled = start + len(part), filled + len(part)
        return whole


@dataclass(frozen=True, eq=False)
class Stored:
    array: StoredArray
    genes: np.ndarray
    sparse: bool

    @property
    def location(self) -> str:
        return self.array.folder.url

    def take(self, genes: np.ndarray) -> "Stored":
        return replace(self, genes=self.genes[genes])

    def load(self, each: Callable[..., Iterable[Any]] = map) -> Any:
        """`each` maps a function over the chunks."""
        borders = np.flatnonzero(np.diff(self.genes // self.array.chunks[0])) + 1
        runs = np.split(self.genes, borders)
        if self.sparse:
            return join(list(each(lambda run: compressed(self._copied(run)), runs)), GENE_AXIS)
        whole = np.empty((len(self.genes), self.array.shape[1]), self.array.dtype)
        places = zip(runs, np.split(whole, borders), strict=True)
        list(each(lambda place: self._copied(*place), places))
        return whole

    def _copied(self, genes: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Genes of one chunk."""
        chunk, rows = np.divmod(genes, self.array.chunks[0])
        return self.array.chunk(chunk[0]).take(rows, 0, out, "clip")  # Else it would copy twice.


@dataclass(frozen=True, eq=False)
class StoredSparse:
    data: StoredArray
    indices: StoredArray
    spans: np.ndarray  # Of each gene: its first entry, and its last + 1.
    samples: int

    @classmethod
    def of(cls, group: Any, location: str, samples: int) -> "StoredSparse":
        data, indices, borders = (StoredArray.of(group, location, name) for name in CSR_ARRAYS)
        starts = borders.joined(np.array([[0, borders.shape[0]]]))
        if starts.min() < 0 or np.diff(starts).min() < 0 or starts[-1] != data.shape[0]:
            raise InputError(f"The store's indptr is damaged. {AGAIN}")
        return cls(data, indices, np.column_stack([starts[:-1], starts[1:]]), samples)

    @property
    def location(self) -> str:
        return self.data.folder.url

    def take(self, genes: np.ndarray) -> "StoredSparse":
        return replace(self, spans=self.spans[genes])

    def load(self) -> Any:
        from scipy.sparse import csr_array

        data, indices = self.data.joined(self.spans), self.indices.joined(self.spans)
        if not 0 <= indices.min(initial=0) <= indices.max(initial=0) < self.samples:
            raise InputError(f"The indices of the store {self.location} are damaged. {AGAIN}")
        starts: np.ndarray = offsets(self.spans[:, 1] - self.spans[:, 0]).astype(
            index_type(len(data))
        )
        return csr_array((data, indices, starts), (len(self.spans), self.samples))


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
