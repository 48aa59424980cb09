"""Joining the pieces of a genes × samples matrix, which are dense or CSR, in memory or on disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskgrn.entries import offsets
from daskgrn.errors import RunError
from daskgrn.execution.threads import fill
from daskgrn.kernels.jit import kernel

GENE_AXIS, SAMPLE_AXIS = 0, 1
_STRIP = 256


def compressed(values: Any) -> Any:
    """As a CSR array with sorted, distinct 32-bit indices."""
    from scipy.sparse import csr_array

    if isinstance(values, np.ndarray):
        present = np.flatnonzero(values != 0)
        starts = np.searchsorted(present, np.arange(len(values) + 1) * values.shape[1])
        data, indices = values.ravel()[present], present % values.shape[1]
    else:
        values = values.tocsr()
        if not values.has_canonical_format:
            (values := values.copy()).sum_duplicates()  # Its arrays may be the user's.
        data, indices, starts = values.data, values.indices, values.indptr
    kind = index_type(len(data))
    parts = (data, indices.astype(kind, copy=False), starts.astype(kind, copy=False))
    return csr_array(parts, shape=values.shape)


def size_in_bytes(piece: Any) -> int:
    dense = isinstance(piece, np.ndarray)
    return piece.nbytes if dense else piece.data.nbytes + piece.indices.nbytes + piece.indptr.nbytes


def join(pieces: list[Any], axis: int) -> Any:
    """One array. The list is emptied as it is copied, so that the data is held about once."""
    shape = list(pieces[0].shape)
    shape[axis] = sum(piece.shape[axis] for piece in pieces)
    dtype = np.result_type(*{piece.dtype for piece in pieces})
    if not isinstance(pieces[0], np.ndarray):
        return _join_sparse(pieces, axis, shape, dtype)
    whole = np.empty(shape, dtype)

    def copies() -> Iterator[Callable[[], None]]:
        """In strips that are narrow enough for a piece that was turned to stay in the cache."""
        end = shape[axis]
        while pieces:
            piece = pieces.pop()
            end -= piece.shape[axis]
            place = whole.swapaxes(0, axis)[end : end + piece.shape[axis]].swapaxes(0, axis)
            width = max(piece.shape[1], 1) if piece.flags.c_contiguous else _STRIP
            for at in range(0, piece.shape[1], width):
                yield partial(np.copyto, place[:, at : at + width], piece[:, at : at + width])

    fill(copies(), whole.nbytes)
    return whole


def index_type(entries: int) -> type:
    return np.int32 if entries < 2**31 else np.int64


def _join_sparse(pieces: list[Any], axis: int, shape: list[int], dtype: np.dtype) -> Any:
    from scipy.sparse import csr_array

    lengths = [np.diff(piece.indptr) for piece in pieces]
    totals = np.concatenate(lengths) if axis == GENE_AXIS else np.sum(lengths, axis=0)
    kind = index_type(totals.sum())
    starts: np.ndarray = np.concatenate([[0], totals.cumsum()]).astype(kind)
    data, indices = np.empty(starts[-1], dtype), np.empty(starts[-1], kind)

    def copies() -> Iterator[Callable[[], None]]:
        ends, offset = starts[1:].astype(np.int64), shape[axis]
        while pieces:
            piece, length = pieces.pop(), lengths.pop()
            offset -= piece.shape[axis]
            if axis == GENE_AXIS:
                places = slice(starts[offset], starts[offset] + piece.nnz)
                yield partial(np.copyto, data[places], piece.data)
                yield partial(np.copyto, indices[places], piece.indices)
            else:
                ends = ends - length
                own = piece.data.astype(dtype, copy=False), piece.indices.astype(kind, copy=False)
                yield partial(_place, data, indices, ends, *own, piece.indptr.astype("i8"), offset)

    fill(copies(), data.nbytes + indices.nbytes)
    return csr_array((data, indices, starts), shape=tuple(shape))


@kernel
def _place(
    data: np.ndarray,
    indices: np.ndarray,
    firsts: np.ndarray,
    own_data: np.ndarray,
    own_indices: np.ndarray,
    own_starts: np.ndarray,
    offset: int,
) -> None:
    """Copy each gene's run of a piece to its place in the whole."""
    for gene, first in enumerate(firsts):
        start = own_starts[gene]
        for entry in range(own_starts[gene + 1] - start):
            data[np.uint64(first + entry)] = own_data[np.uint64(start + entry)]
            indices[np.uint64(first + entry)] = own_indices[np.uint64(start + entry)] + offset


@dataclass(frozen=True, eq=False)
class SpilledPiece:
    """A piece in a scratch file: its values gene by gene, then their indices if it is sparse."""

    path: Path
    shape: tuple[int, int]
    dtype: np.dtype
    starts: np.ndarray | None

    @classmethod
    def write(cls, piece: Any, path: Path) -> "SpilledPiece":
        dense = isinstance(piece, np.ndarray)
        with path.open("wb") as file:
            for part in [piece] if dense else [piece.data, piece.indices.astype(np.int32)]:
                file.write(np.ascontiguousarray(part).data)
        return cls(path, piece.shape, piece.dtype, None if dense else piece.indptr)

    def rows(self, genes: np.ndarray) -> Any:
        from scipy.sparse import csr_array

        if self.starts is None:
            places = np.arange(self.shape[0] + 1) * self.shape[1]
            return self._read(genes, places, self.dtype, 0).reshape(len(genes), self.shape[1])
        data = self._read(genes, self.starts, self.dtype, 0)
        skipped = int(self.starts[-1]) * self.dtype.itemsize
        indices = self._read(genes, self.starts, np.dtype(np.int32), skipped)
        starts: np.ndarray = offsets(np.diff(self.starts)[genes]).astype(index_type(len(data)))
        return csr_array((data, indices, starts), shape=(len(genes), self.shape[1]))

    def _read(
        self, genes: np.ndarray, starts: np.ndarray, dtype: np.dtype, skip: int
    ) -> np.ndarray:
        found, filled = np.empty(np.diff(starts)[genes].sum(), dtype), 0
        with self.path.open("rb") as file:
            for run in filter(len, runs_of(genes)):
                first, stop = int(starts[run[0]]), int(starts[run[-1] + 1])
                file.seek(skip + first * dtype.itemsize)
                filled += (
                    file.readinto(found[filled : filled + stop - first].data) // dtype.itemsize
                )
        if filled < len(found):
            raise RunError(f"The scratch file {self.path} was cut short.")
        return found


def runs_of(genes: np.ndarray) -> list[np.ndarray]:
    """Divided wherever the next is not the following one."""
    return np.split(genes, np.flatnonzero(np.diff(genes) != 1) + 1)


@dataclass(frozen=True, eq=False)
class Spilled:
    """A source in scratch files, which lets a matrix larger than memory be turned."""

    pieces: list[SpilledPiece]
    axis: int
    genes: np.ndarray
    owner: object = None  # The files last as long as this does.

    @property
    def location(self) -> str:
        return str(self.pieces[0].path.parent)

    def take(self, genes: np.ndarray) -> "Spilled":
        return replace(self, genes=self.genes[genes])

    def load(self) -> Any:
        if self.axis == SAMPLE_AXIS:
            return join([piece.rows(self.genes) for piece in self.pieces], SAMPLE_AXIS)
        starts = offsets(np.array([piece.shape[0] for piece in self.pieces]))
        owners = starts.searchsorted(self.genes, "right") - 1
        runs = np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)
        parts = [(owners[run[0]], self.genes[run]) for run in runs]
        return join([self.pieces[at].rows(genes - starts[at]) for at, genes in parts], GENE_AXIS)
