"""MRNET (Meyer et al. 2007, EURASIP J Bioinform Syst Biol 79879).

For each target, regulators are selected one by one. A candidate's score is its MI with the
target less its mean MI with those already selected, and selection ends when no score is left
that is not negative. A pair's weight is the larger of its two scores.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numba import carray

from daskgrn.execution.grid import transposed
from daskgrn.execution.lazy import Lazy, shared, task
from daskgrn.execution.running import compute, persist
from daskgrn.execution.scratch import scratch_folder
from daskgrn.execution.workspace import fits_in_memory, work_name
from daskgrn.kernels.accumulators import CACHE_LINE, aligned_zeros, pointer_at, prefetch
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import convert, fma, largest, load, maximum, splat, store, where
from daskgrn.methods.base import Context, Cut
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow

_LANES = 4  # Wider vectors outrun the prefetches, and are slower.
_SPAN = 32  # Candidates among which the best is sought only if it lies there.
_TURNS = 2
_TARGETS_PER_TASK = 64
_WHOLE = "work/mrnet"
_SPARE_STEPS = 8
_REGULATORS_PER_STEP = 32  # With fewer for each step of the trial, it costs more than it saves.
_QUANTILES = 32
_ROUNDING = 1e-6  # Relative, and well above that of a score in float32.


@dataclass(frozen=True)
class Mrnet:
    name = "mrnet"
    needs_mi_among_regulators = True

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        return _scores(mi, context, _bands(mi), _WHOLE, None)

    def score_within(self, mi: PairMatrix, context: Context, cut: Cut) -> PairMatrix:
        """A trial of each target's first steps shows what score an edge needs at the least.

        A target's selection then ends once none of its candidates can still reach that.
        """
        steps = _SPARE_STEPS + 2 * cut.edges // len(mi.targets)
        kept = context.workspace and context.workspace.store
        if steps * _REGULATORS_PER_STEP > len(mi.regulators) or (kept and kept.matrix(_WHOLE)):
            return self.score(mi, context)
        bands = persist(_bands(mi), "MRNET")
        columns = _spooled_at(mi)
        trial = [
            task(_first_steps, bands, columns[span], steps) for span in _strips(mi).grid.columns
        ]
        found = zip(*compute(trial, "MRNET, first steps"), strict=True)
        rows = PerRow(np.arange(len(mi.regulators)))
        early = mi.generate(_scattered, rows, *(PerColumn(np.concatenate(f)) for f in found))
        if not (floors := cut.floors(_larger_of_both(early)).astype(np.float64)).any():
            return _scores(mi, context, bands, _WHOLE, None)
        lows, widths = _least_redundancies(mi)
        name = work_name(f"{_WHOLE}-above", hashlib.sha256(floors.tobytes()).hexdigest())
        return _scores(mi, context, bands, name, shared(_Goal(floors, lows, widths)))


class _Goal(NamedTuple):
    """What tells whether a regulator can still score enough to matter."""

    floors: np.ndarray  # For each regulator, as `Cut.floors` gives them.
    lows: np.ndarray  # (regulator, group): its MI with the others, sorted, and each group's least.
    widths: np.ndarray  # The groups' sizes.


def _scores(
    mi: PairMatrix, context: Context, bands: list[Lazy], name: str, goal: Lazy | None
) -> PairMatrix:
    targets, every_step = PerColumn(_spooled_at(mi)), len(mi.regulators)
    selected = _strips(mi).generate(_select, bands, targets, every_step, goal, costly=True)
    return _larger_of_both(selected.reindex_like(mi).persist(context.workspace, name, "MRNET"))


def _larger_of_both(selected: PairMatrix) -> PairMatrix:
    return selected.map_blocks(np.maximum, selected.mirrored())


def _strips(mi: PairMatrix) -> PairMatrix:
    return mi.reindex(height=len(mi.regulators), width=_TARGETS_PER_TASK)


def _spooled_at(mi: PairMatrix) -> np.ndarray:
    """Each target's column in the bands.

    With the regulators' columns first, a selected gene's redundancies are one unbroken row.
    """
    return np.argsort(np.concatenate([mi.column_of, np.flatnonzero(mi.row_of < 0)]))


def _bands(mi: PairMatrix) -> list[Lazy]:
    mi.require_regulators_as_targets("MRNET")
    ordered = mi.reindex(targets=mi.targets[np.argsort(_spooled_at(mi))])
    return ordered.map_rows(_spool, not fits_in_memory(mi.grid.nbytes))


def _least_redundancies(mi: PairMatrix) -> tuple[np.ndarray, np.ndarray]:
    count = len(mi.regulators)
    starts = np.unique((count * np.linspace(0, 1, _QUANTILES, endpoint=False) ** 2).astype(int))
    lows = mi.reindex(targets=mi.regulators).per_column(_quantiles, starts)
    return compute([lows], "MRNET, bounds")[0], np.diff(starts, append=count).astype(np.float64)


def _quantiles(band: np.ndarray, places: np.ndarray) -> np.ndarray:
    (columns := transposed(band)).sort()
    return np.ascontiguousarray(columns[:, places], np.float64)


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
    return Spooled(np.pad(band, ((0, 0), (0, _SPAN))), on_disk)  # Room for a last whole vector.


def _select(
    bands: list[Spooled], targets: np.ndarray, steps: int, goal: _Goal | None
) -> np.ndarray:
    addresses = np.concatenate([band.row_addresses() for band in bands])
    # Plain copies of a span are much faster than picks.
    picks = slice(targets[0], targets[-1] + 1) if (np.diff(targets) == 1).all() else targets
    relevance = np.concatenate([band.array[:, picks] for band in bands]).T.copy()
    goal = goal or _Goal(np.empty(0), np.empty((0, 0)), np.empty(0))
    return _select_each(addresses, relevance, targets, steps, *goal).T


def _first_steps(
    bands: list[Spooled], targets: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and scores (target, step) of the first selections, filled up with zeros."""
    scores = _select(bands, targets, steps, None).T
    owners, rows = np.divmod(np.flatnonzero(scores > 0), scores.shape[1])
    at = owners, np.arange(len(owners)) - np.searchsorted(owners, owners)
    chosen = np.full((len(targets), steps), -1)
    values = np.zeros(chosen.shape, scores.dtype)
    chosen[at], values[at] = rows, scores[owners, rows]
    return chosen, values


def _scattered(rows: np.ndarray, chosen: np.ndarray, scores: np.ndarray) -> np.ndarray:
    block = np.zeros((len(rows), len(chosen)), scores.dtype)
    inside = np.nonzero((chosen >= rows[0]) & (chosen <= rows[-1]))
    block[chosen[inside] - rows[0], inside[0]] = scores[inside]
    return block


@kernel
def _select_each(
    addresses: np.ndarray,
    relevances: np.ndarray,
    targets: np.ndarray,
    steps: int,
    floors: np.ndarray,
    lows: np.ndarray,
    widths: np.ndarray,
) -> np.ndarray:
    """The scores (target, regulator). Of equal candidates the first is selected.

    Memory sets the pace. So targets take turns, and each fetches the next one's row meanwhile.
    """
    count = len(addresses)
    padded = -(-count // _SPAN) * _SPAN
    scores, lanes = np.zeros_like(relevances), np.arange(_SPAN).astype(np.float64)
    relevance = aligned_zeros(_TURNS * padded, scores.dtype).reshape(_TURNS, padded)
    penalty = aligned_zeros(_TURNS * padded, np.float64).reshape(_TURNS, padded)
    rows, working = np.full(_TURNS, addresses[0]), np.full(_TURNS, -1)
    selected, hopeful = np.zeros(_TURNS, np.int64), np.zeros(_TURNS, np.int64)
    begun = finished = turn = 0
    while finished < len(targets):
        turn = (turn + 1) % _TURNS
        if working[turn] < 0:
            if begun == len(targets):
                continue
            _enter_candidates(relevance[turn], relevances[begun], targets[begun])
            penalty[turn] = 0
            working[turn], selected[turn], hopeful[turn] = begun, 0, 0
            begun += 1
        row = carray(pointer_at(rows[turn], scores[0, 0]), padded)
        upcoming, state = rows[(turn + 1) % _TURNS], (relevance[turn], penalty[turn])
        best, chosen = _step(*state, row, upcoming, selected[turn], lanes)
        if len(floors):
            target = targets[working[turn]]
            hopeful[turn] = _first_hopeful(
                hopeful[turn], *state, selected[turn], target, floors, lows, widths
            )
        if best >= 0 and selected[turn] < steps and hopeful[turn] < count:
            scores[working[turn], chosen] = best / max(selected[turn], 1)
            relevance[turn, chosen], rows[turn] = -np.inf, addresses[chosen]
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
    selected: int,
    lanes: np.ndarray,
) -> tuple[Any, int]:
    """Take off the last selected gene's row, and find the best score and its candidate.

    Scores are multiplied by the number selected, to save dividing.
    """
    # Subtracting by a product also leaves the adders to the conversions and comparisons.
    weight, sign = max(selected, 1), -min(selected, 1)
    top, place = splat(-np.inf, _LANES), splat(0.0, _LANES)
    for start in range(0, len(relevance), _SPAN):
        near = splat(-np.inf, _LANES)
        for offset in range(0, _SPAN, _LANES):
            at = start + offset
            if offset * row.itemsize % CACHE_LINE == 0:
                prefetch(upcoming + at * row.itemsize)
            taken = convert(load(row, at, _LANES), np.float64)
            summed = fma(taken, sign, load(penalty, at, _LANES))
            store(penalty, at, summed)
            score = fma(convert(load(relevance, at, _LANES), np.float64), weight, summed)
            near = maximum(score, near) if offset else score
        place = where(near > top, np.float64(start), place)
        top = maximum(near, top)
    best = largest(top)
    first = int(-largest(where(top == best, 0 - place, -np.inf)))
    span = convert(load(relevance, first, _SPAN), np.float64)
    is_best = fma(span, weight, load(penalty, first, _SPAN)) == best
    return best, first + int(-largest(where(is_best, 0 - load(lanes, 0, _SPAN), -np.inf)))


@inline
def _first_hopeful(
    start: int,
    relevance: np.ndarray,
    penalty: np.ndarray,
    selected: int,
    target: int,
    floors: np.ndarray,
    lows: np.ndarray,
    widths: np.ndarray,
) -> int:
    """The first candidate from `start` on that may yet reach its floor. None passed over ever can.

    To reach it, its relevance less the floor must make up for its mean redundancy. That is most
    likely if all the genes less redundant than this are selected from now on, and no others.
    """
    own = floors[target] if target < len(floors) else np.inf  # The score serves both directions.
    for gene in range(start, len(floors)):
        floor = min(floors[gene], own)
        if relevance[gene] > 0:
            spare = relevance[gene] - floor
            spare += _ROUNDING * (relevance[gene] + floor + abs(lows[gene, 0]))
            balance, group = selected * spare + penalty[gene], 0
            while group < len(widths) and lows[gene, group] < spare:
                balance += widths[group] * (spare - lows[gene, group])
                group += 1
            if balance >= 0 and (selected or spare >= min(lows[gene, 0], 0)):
                return gene
    return len(floors)
