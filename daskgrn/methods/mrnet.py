"""MRNET (Meyer et al. 2007, EURASIP J Bioinform Syst Biol 79879).

For each target, regulators are selected one by one. A candidate's score is its MI with the
target less its mean MI with those already selected, and selection ends when no score is left
that is not negative. A pair's weight is the larger of its two scores.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numba import carray

from daskgrn.execution.scratch import scratch_folder
from daskgrn.execution.workspace import fits_in_memory
from daskgrn.kernels.accumulators import CACHE_LINE, aligned_zeros, pointer_at, prefetch
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import convert, fma, largest, load, maximum, splat, store, where
from daskgrn.methods.base import Context
from daskgrn.pairs.matrix import PairMatrix, PerColumn

_LANES = 32
_TURNS = 2
_TARGETS_PER_TASK = 64


@dataclass(frozen=True)
class Mrnet:
    name = "mrnet"
    needs_mi_among_regulators = True

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        mi.require_regulators_as_targets("MRNET")
        # With the regulators' columns first, a selected gene's redundancies are one unbroken row.
        order = np.concatenate([mi.column_of, np.flatnonzero(mi.row_of < 0)])
        on_disk = not fits_in_memory(mi.grid.nbytes)
        bands = mi.reindex(targets=mi.targets[order]).map_rows(_spool, on_disk)
        strips = mi.reindex(height=len(mi.regulators), width=_TARGETS_PER_TASK)
        selected = strips.generate(_select, bands, PerColumn(np.argsort(order)), costly=True)
        selected = selected.reindex_like(mi).persist(context.workspace, "work/mrnet", "MRNET")
        return selected.map_blocks(np.maximum, selected.mirrored())


class Spooled:
    """An array mapped from a deleted file, so the system can drop its pages at any time.

    A worker that receives one writes it to a file of its own.
    """

    def __init__(self, array: np.ndarray, on_disk: bool) -> None:
        self.array, self.on_disk = np.ascontiguousarray(array), on_disk
        if on_disk:
            with scratch_folder() as folder:
                (path := folder / "band").write_bytes(self.array.data)
                # Python's map would keep the file open, and macOS allows a process only 256.
                with pa.memory_map(str(path)) as file:
                    self.array = np.frombuffer(file.read_buffer(), array.dtype).reshape(array.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Spooled, (self.array, self.on_disk)

    def row_addresses(self) -> np.ndarray:
        """Valid while this object lives."""
        return self.array.ctypes.data + self.array.strides[0] * np.arange(len(self.array))


def _spool(band: np.ndarray, on_disk: bool) -> Spooled:
    return Spooled(np.pad(band, ((0, 0), (0, _LANES))), on_disk)  # Room for a last whole vector.


def _select(bands: list[Spooled], targets: np.ndarray) -> np.ndarray:
    addresses = np.concatenate([band.row_addresses() for band in bands])
    relevance = np.concatenate([band.array[:, targets] for band in bands])
    return _select_each(addresses, np.ascontiguousarray(relevance.T), targets).T


@kernel
def _select_each(addresses: np.ndarray, relevances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The scores (target, regulator). Of equal candidates the first is selected.

    Memory sets the pace. So targets take turns, and each fetches the next one's row meanwhile.
    """
    count = len(addresses)
    padded = -(-count // _LANES) * _LANES
    scores, lanes = np.zeros_like(relevances), np.arange(_LANES).astype(np.float64)
    relevance = aligned_zeros(_TURNS * padded, scores.dtype).reshape(_TURNS, padded)
    penalty = aligned_zeros(_TURNS * padded, np.float64).reshape(_TURNS, padded)
    nothing, rows = np.zeros(padded, scores.dtype), np.zeros(_TURNS, np.int64)
    working, selected = np.full(_TURNS, -1), np.zeros(_TURNS, np.int64)
    begun = finished = turn = 0
    while finished < len(targets):
        turn = (turn + 1) % _TURNS
        if working[turn] < 0:
            if begun == len(targets):
                continue
            _enter_candidates(relevance[turn], relevances[begun], targets[begun])
            penalty[turn] = 0
            working[turn], selected[turn], rows[turn] = begun, 0, nothing.ctypes.data
            begun += 1
        row, weight = carray(pointer_at(rows[turn], nothing[0]), padded), max(selected[turn], 1)
        upcoming = rows[(turn + 1) % _TURNS]
        best, chosen = _step(relevance[turn], penalty[turn], row, upcoming, weight, lanes)
        if best >= 0:
            scores[working[turn], chosen], relevance[turn, chosen] = best / weight, -np.inf
            rows[turn] = addresses[chosen]
            selected[turn] += 1
        else:
            working[turn] = -1
            finished += 1
    return scores


@inline
def _enter_candidates(relevance: np.ndarray, values: np.ndarray, target: int) -> None:
    relevance[:] = -np.inf
    for candidate, value in enumerate(values):
        # A gene that shares nothing with the target could score 0 at best. Selecting it would
        # only dilute the others' redundancy, so a constant gene would change their scores.
        if value > 0 and candidate != target:
            relevance[candidate] = value


@inline
def _step(
    relevance: np.ndarray,
    penalty: np.ndarray,
    row: np.ndarray,
    upcoming: int,
    weight: int,
    lanes: np.ndarray,
) -> tuple[Any, int]:
    """Take off a selected gene's row, and find the best score times `weight`, to save dividing."""
    top, place, start = splat(-np.inf, _LANES), splat(0.0, _LANES), splat(0.0, _LANES)
    for at in range(0, len(relevance), _LANES):
        for line in range(0, _LANES * row.itemsize, CACHE_LINE):
            prefetch(upcoming + at * row.itemsize + line)
        summed = load(penalty, at, _LANES) - convert(load(row, at, _LANES), np.float64)
        store(penalty, at, summed)
        score = fma(convert(load(relevance, at, _LANES), np.float64), weight, summed)
        place = where(score > top, start, place)
        top = maximum(score, top)
        start += _LANES
    best = largest(top)
    return best, int(-largest(where(top == best, 0 - place - load(lanes, 0, _LANES), -np.inf)))
