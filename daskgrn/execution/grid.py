"""A matrix as a grid of lazy blocks."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np

from daskgrn.execution.lazy import InTurn, Lazy, view

Chunks = tuple[tuple[int, ...], tuple[int, ...]]
_SMALL_BLOCK = 1 << 15  # Values, which stay in the cache whole.
_REMEMBERED = 64  # Selections along one side, which the blocks of a band share.


def even_chunks(length: int, size: int) -> tuple[int, ...]:
    return tuple(min(size, length - start) for start in range(0, length, size))


def spans(chunks: Sequence[int]) -> list[np.ndarray]:
    return [np.arange(start, stop) for start, stop in pairwise(accumulate(chunks, initial=0))]


class Grid:
    """`block(i, j)` gives a block. It is called when that is first needed, and only once."""

    def __init__(self, chunks: Chunks, dtype: Any, block: Callable[[int, int], Lazy]) -> None:
        self.chunks, self.dtype, self.block = chunks, np.dtype(dtype), cache(block)
        self.rows, self.columns = map(spans, chunks)  # The positions that each block holds.
        self.shape = sum(chunks[0]), sum(chunks[1])
        self.nbytes = self.shape[0] * self.shape[1] * self.dtype.itemsize
        self._pieces = lru_cache(_REMEMBERED)(partial(_pieces, chunks))

    def indices(self) -> list[tuple[int, int]]:
        return list(product(range(len(self.rows)), range(len(self.columns))))

    def select(self, rows: np.ndarray, columns: np.ndarray) -> Lazy:
        """A view of `matrix[rows][:, columns]`, not to be changed. Position −1 gives zeros."""
        sides = (
            self._pieces(axis, np.asarray(positions, np.int64).tobytes())
            for axis, positions in enumerate((rows, columns))
        )
        pieces = list(product(*sides))
        blocks = [self.block(i, j) for (i, _), (j, _) in pieces]
        slices = [down + across for (_, down), (_, across) in pieces]
        return view(_assemble, InTurn(blocks), slices, (len(rows), len(columns)), self.dtype)


def by_block(
    positions: np.ndarray, chunks: Sequence[int]
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Each block that `positions` touch, with where they stand in `positions` and in the block."""
    starts = np.cumsum((0, *chunks))
    owners = np.searchsorted(starts, positions, side="right") - 1
    touched = np.flatnonzero(np.bincount(owners + 1)[1:])
    found = ((int(owner), np.flatnonzero(owners == owner)) for owner in touched)
    return [(owner, at, positions[at] - starts[owner]) for owner, at in found]


def _pieces(chunks: Chunks, axis: int, positions: bytes) -> list[tuple[int, tuple[Any, Any]]]:
    found = by_block(np.frombuffer(positions, np.int64), chunks[axis])
    return [(block, (_as_slice(to), _as_slice(within))) for block, to, within in found]


def _as_slice(indices: np.ndarray) -> np.ndarray | slice:
    unbroken = (np.diff(indices) == 1).all()
    return slice(int(indices[0]), int(indices[-1]) + 1) if unbroken else indices


def _assemble(
    blocks: Iterable[np.ndarray], slices: list[Any], shape: tuple[int, int], dtype: np.dtype
) -> np.ndarray:
    matrix = np.zeros(shape, dtype)
    for block, (to_rows, rows, to_columns, columns) in zip(blocks, slices, strict=True):
        part = block[rows][:, columns]
        if part.shape == shape:
            return np.ascontiguousarray(part)
        if not isinstance(to_rows, slice) and not isinstance(to_columns, slice):
            to_rows = to_rows[:, None]
        matrix[to_rows, to_columns] = part
    return matrix


def transposed(block: np.ndarray) -> np.ndarray:
    """A contiguous copy."""
    if block.size < _SMALL_BLOCK:
        return block.T.copy()
    from daskgrn.execution.transposing import turned  # Numba loads slowly.

    return turned(np.require(block, None, ["C", "A", "W"]))
