"""ARACNE (Margolin et al. 2006, BMC Bioinformatics 7:S7).

A pair (i, j) falls if a regulator k is a witness: min(I_ik, I_jk), less the tolerance, exceeds
I_ij. Trying every k would take cubic time. But a witness is closer to i than j is, so i's 2·√R
closest regulators settle nearly every pair, and only the few left in doubt are tried against all.
"""

import math
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from daskgrn.errors import check_number
from daskgrn.execution.lazy import Lazy, task, tree_reduce
from daskgrn.kernels.accumulators import prefetch
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import largest, load, minimum
from daskgrn.methods.base import Context
from daskgrn.options import FDR
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow
from daskgrn.pairs.ranking import strongest_in_rows

_STRIP = 128  # Columns screened together, in one task.
_AHEAD = 6  # A strip outgrows a core's share of the cache, so witnesses are fetched early.
_WITNESSES = 32  # Tried together on a doubtful pair.
_SAFE, _IN_DOUBT = 1, 2


class _Screened(NamedTuple):
    standing: np.ndarray  # Bits, for a column band.
    doubtful: np.ndarray  # Rows of (regulator, target), among those standing.
    values: np.ndarray  # Their MI.


@dataclass(frozen=True)
class Aracne:
    name = "aracne"
    needs_mi_among_regulators = True
    default_fdr = FDR
    subsamples_decide = True
    eps: float = 0
    tau: float = 0
    threshold: float = 0

    def __post_init__(self) -> None:
        check_number("eps", self.eps, 0)
        check_number("tau", self.tau, 0, 1)
        check_number("threshold", self.threshold, 0)

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        mi.require_regulators_as_targets("ARACNE")
        eps, tau, regulators = float(self.eps), float(self.tau), len(mi.regulators)
        tolerance = (math.inf if tau and not eps else eps), (1 - tau if tau else 0.0)
        rows, columns = PerRow(np.arange(regulators)), PerColumn(np.arange(len(mi.targets)))
        count = min(regulators, 16 + 2 * math.isqrt(regulators))
        among = mi if mi.symmetric else mi.reindex(targets=mi.regulators)
        closest = among.in_enough_bands().map_rows(strongest_in_rows, count)
        bands = zip(mi.map_columns(_after, closest), mi.grid.columns, strict=True)
        limits = closest, tolerance, float(self.threshold)
        screened = [_screened(band, targets, *limits) for band, targets in bands]
        # Only the doubts travel on to be joined, and not the bits beside them.
        doubts = task(_joined, [task(attrgetter("doubtful", "values"), band) for band in screened])
        witnessed = mi.in_enough_bands().map_rows(_witnessed, doubts, mi.column_of, tolerance)
        fallen = task(_fallen, doubts, tree_reduce(np.any, witnessed, 0))
        return mi.map_blocks(_survivors, PerColumn(screened), fallen, rows, columns)


@inline
def _discounted(value: float, tolerance: tuple[float, float]) -> float:
    return max(np.float64(value) - tolerance[0], np.float64(value) * tolerance[1])


def _after(band: np.ndarray, _: object) -> np.ndarray:
    """Bands that were read before they could be screened would fill the memory."""
    return band


def _screened(band: Lazy, targets: np.ndarray, *limits: Any) -> Lazy:
    starts = range(0, len(targets), _STRIP)
    return task(_side_by_side, [task(_screen, band, at, targets, *limits) for at in starts])


def _screen(
    band: np.ndarray,
    start: int,
    targets: np.ndarray,
    closest: list[tuple[np.ndarray, np.ndarray]],
    tolerance: tuple[float, float],
    threshold: float,
) -> _Screened:
    strip = np.ascontiguousarray(band[:, start : start + _STRIP])
    states, first_row = np.zeros(strip.shape, np.uint8), 0
    for neighbours, strengths in closest:
        _screen_rows(states, strip, first_row, neighbours, strengths, tolerance, threshold)
        first_row += len(neighbours)
    rows, columns = np.divmod(np.flatnonzero(states == _IN_DOUBT), strip.shape[1])
    doubtful = np.stack([rows, targets[start + columns]], 1)
    return _Screened(np.packbits(states, axis=1), doubtful, strip[rows, columns])


def _side_by_side(strips: list[_Screened]) -> _Screened:
    bits, doubtful, values = zip(*strips, strict=True)
    return _Screened(np.hstack(bits), np.concatenate(doubtful), np.concatenate(values))


@kernel
def _screen_rows(
    states: np.ndarray,
    strip: np.ndarray,
    first_row: int,
    neighbours: np.ndarray,
    strengths: np.ndarray,
    tolerance: tuple[float, float],
    threshold: float,
) -> None:
    """Try each regulator's closest neighbours on its row, strongest first."""
    standing = np.empty(strip.shape[1] + 1, np.uint32)
    for index in range(len(neighbours)):
        row, count = first_row + index, 0
        for column in range(strip.shape[1]):
            standing[np.uint64(count)] = column
            count += strip[row, column] > threshold
        for rank in range(neighbours.shape[1]):
            witness, kept = np.uint64(neighbours[index, rank]), 0
            strength, weakest = strengths[index, rank], np.inf
            later = neighbours[index, min(rank + _AHEAD, neighbours.shape[1] - 1)]
            upcoming = strip.ctypes.data + later * strip.strides[0]
            for place in range(count):
                column = standing[np.uint64(place)]
                prefetch(upcoming + np.int64(column) * strip.itemsize)
                value = strip[np.uint64(row), column]
                standing[np.uint64(kept)] = column
                kept += _discounted(min(strength, strip[witness, column]), tolerance) <= value
                weakest = min(weakest, value)
            count = kept
            if _discounted(strength, tolerance) <= weakest:
                break
        untried = strengths[index, -1] if neighbours.shape[1] < len(strip) else 0.0
        for column in standing[:count]:
            in_doubt = _discounted(untried, tolerance) > strip[row, column]
            states[row, column] = _IN_DOUBT if in_doubt else _SAFE


def _joined(doubts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(field) for field in zip(*doubts, strict=True))


def _witnessed(
    band: np.ndarray,
    doubts: tuple[np.ndarray, np.ndarray],
    column_of: np.ndarray,
    tolerance: tuple[float, float],
) -> np.ndarray:
    """Which of the doubtful pairs have a witness among this band's regulators."""
    pairs, values = doubts
    found, regulators = np.zeros(len(values), bool), column_of[pairs[:, 0]]
    targets = pairs[:, 1].copy()
    for start in range(0, len(band) if len(values) else 0, _WITNESSES):
        by_gene = np.zeros((band.shape[1], _WITNESSES), band.dtype)
        rows = band[start : start + _WITNESSES]
        by_gene[:, : len(rows)] = rows.T
        _try_witnesses(found, by_gene, regulators, targets, values, tolerance)
    return found


@kernel
def _try_witnesses(
    found: np.ndarray,
    by_gene: np.ndarray,
    regulators: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
    tolerance: tuple[float, float],
) -> None:
    for pair in range(len(values)):
        if not found[pair]:
            first = load(by_gene, regulators[pair] * _WITNESSES, _WITNESSES)
            second = load(by_gene, targets[pair] * _WITNESSES, _WITNESSES)
            found[pair] = _discounted(largest(minimum(first, second)), tolerance) > values[pair]


def _fallen(doubts: tuple[np.ndarray, np.ndarray], witnessed: np.ndarray) -> np.ndarray:
    return doubts[0][witnessed]


def _survivors(
    block: np.ndarray,
    screened: _Screened,
    fallen: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    corner = rows[0], columns[0]
    bits = screened.standing[corner[0] : corner[0] + len(block)]
    scores = block * np.unpackbits(bits, axis=1, count=block.shape[1])
    inside = fallen - corner
    scores[tuple(inside[((inside >= 0) & (inside < block.shape)).all(1)].T)] = 0
    return scores
