"""Joining the pieces of a genes × samples matrix, which are dense or CSR, in memory or on disk."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

GENE_AXIS, SAMPLE_AXIS = 0, 1


def compressed(values: Any) -> Any:
    """As a CSR array with sorted, distinct 32-bit indices."""
    from scipy.sparse import csr_array

    if isinstance(values, np.ndarray):
        present = np.flatnonzero(values != 0)
        starts = np.searchsorted(present, np.arange(len(values) + 1) * values.shape[1])
        data, indices = values.ravel()[present], present % values.shape[1]
    else:
        values = values.tocsr()
        values.sum_duplicates()
        data, indices, starts = values.data, values.indices, values.indptr
    kind = _index_type(len(data))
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
    whole, end = np.empty(shape, dtype), shape[axis]
    while pieces:
        piece = pieces.pop().swapaxes(0, axis)
        whole.swapaxes(0, axis)[end - len(piece) : end] = piece
        end -= len(piece)
    return whole


def _index_type(entries: int) -> type:
    return np.int32 if entries < 2**31 else np.int64


def _join_sparse(pieces: list[Any], axis: int, shape: list[int], dtype: np.dtype) -> Any:
    from scipy.sparse import csr_array

    lengths = [np.diff(piece.indptr) for piece in pieces]
    totals = np.concatenate(lengths) if axis == GENE_AXIS else np.sum(lengths, axis=0)
    kind = _index_type(totals.sum())
    starts: np.ndarray = np.concatenate([[0], totals.cumsum()]).astype(kind)
    data, indices = np.empty(starts[-1], dtype), np.empty(starts[-1], kind)
    ends, offset = starts[1:].copy(), shape[axis]
    while pieces:
        piece, length = pieces.pop(), lengths.pop()
        offset -= piece.shape[axis]
        if axis == GENE_AXIS:
            places = slice(starts[offset], starts[offset] + piece.nnz)
        else:
            ends -= length
            places = np.repeat(ends - piece.indptr[:-1], length) + np.arange(piece.nnz)
        data[places], indices[places] = piece.data, piece.indices + axis * offset
    return csr_array((data, indices, starts), shape=tuple(shape))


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

    def rows(self, start: int, stop: int) -> Any:
        width, itemsize = self.shape[1], self.dtype.itemsize
        if self.starts is None:
            count, offset = (stop - start) * width, start * width * itemsize
            return np.fromfile(self.path, self.dtype, count, offset=offset).reshape(-1, width)
        from scipy.sparse import csr_array

        first, last, total = (int(self.starts[at]) for at in (start, stop, -1))
        data = np.fromfile(self.path, self.dtype, last - first, offset=first * itemsize)
        indices = np.fromfile(
            self.path, np.int32, last - first, offset=total * itemsize + 4 * first
        )
        starts = self.starts[start : stop + 1] - first
        return csr_array((data, indices, starts), shape=(stop - start, width))


@dataclass(frozen=True, eq=False)
class Spilled:
    """A source in scratch files, which lets a conversion turn a matrix larger than memory."""

    pieces: list[SpilledPiece]
    axis: int
    genes: np.ndarray

    @property
    def location(self) -> str:
        return str(self.pieces[0].path.parent)

    def take(self, genes: np.ndarray) -> "Spilled":
        return replace(self, genes=self.genes[genes])

    def load(self) -> Any:
        runs = np.split(self.genes, np.flatnonzero(np.diff(self.genes) != 1) + 1)
        return join([self._run(int(run[0]), int(run[-1]) + 1) for run in runs], GENE_AXIS)

    def _run(self, start: int, stop: int) -> Any:
        if self.axis == SAMPLE_AXIS:
            return join([piece.rows(start, stop) for piece in self.pieces], SAMPLE_AXIS)
        parts = []
        for piece in self.pieces:
            if start < piece.shape[0] and stop > 0:
                parts.append(piece.rows(max(start, 0), min(stop, piece.shape[0])))
            start, stop = start - piece.shape[0], stop - piece.shape[0]
        return join(parts, GENE_AXIS)
