"""k-nearest-neighbour MI: the second estimator of Kraskov et al. 2004, Phys Rev E 69:066138.

MI = ψ(k) − 1/k + ψ(N) − mean(ψ(n_x) + ψ(n_y)). A sample's k nearest neighbours, by the larger
of the two distances, span a rectangle; n_x and n_y count the other samples within its sides.

A pair's samples are cut into strips along x, and each strip into patches of 16 along y. The
samples of a patch search together, in the vector lanes, and only through patches within reach.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskgrn import options
from daskgrn.errors import check_integer
from daskgrn.estimators.base import Prepared
from daskgrn.estimators.ranks import order_and_rank, tie_noise, tie_spans
from daskgrn.estimators.scaling import unit_length
from daskgrn.kernels.accumulators import aligned_zeros
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import (
    absolute,
    any_lane,
    count_lanes,
    largest,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    where,
)

_LANES = 16
_FAR = 1e30


@dataclass(frozen=True)
class NearestNeighbours:
    name = "knn"
    costly = True
    k: int = 10
    seed: int = options.SEED

    def __post_init__(self) -> None:
        check_integer("k", self.k, 1)

    @property
    def min_samples(self) -> int:
        return self.k + 1

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        # Centred on the median, most values lie where float32 is finest, even beside an outlier.
        scaled = unit_length(values)
        scaled = (scaled - np.median(scaled, axis=1, keepdims=True)).astype(np.float32)
        # Tied values are spread about eight float32 steps apart, so the noise survives rounding.
        magnitude = np.abs(scaled)
        usual = np.array([[np.median(gene[gene > 0])] for gene in magnitude])
        noise = tie_noise(tie_spans(scaled)[1], names, self.seed)
        scaled = (scaled + noise * np.maximum(magnitude, usual) / 2**20).astype(np.float32)
        order, rank = order_and_rank(scaled)
        after = 2 * _LANES + -values.shape[1] % _LANES
        line = _between_far_values(np.take_along_axis(scaled, order, axis=1), _LANES, after)
        return order, rank, line, _between_far_values(line[:, ::_LANES], _LANES, _LANES)

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        # ψ(n) less Euler's constant, which cancels, for n from 1.
        digamma = np.concatenate([[0, 0], np.cumsum(1 / np.arange(1, samples))])
        return _tile(rows, columns, digamma, self.k, upper)

    def nanoseconds(self, samples: int, density: float) -> float:
        return samples * (20 + 1.5 * self.k)


def _between_far_values(rising: np.ndarray, before: int, after: int) -> np.ndarray:
    padded = np.pad(rising, ((0, 0), (before, after)), constant_values=(-_FAR, _FAR))
    return np.ascontiguousarray(padded)


@kernel
def _tile(
    rows: Prepared, columns: Prepared, digamma: np.ndarray, k: int, upper: bool
) -> np.ndarray:
    samples = rows[0].shape[1]
    mi = np.zeros((len(rows[0]), len(columns[0])), np.float32)
    patches = -(-samples // _LANES)
    height = round(math.sqrt(patches))  # Patches in a strip.
    x, y = aligned_zeros(patches * _LANES, np.float32), aligned_zeros(patches * _LANES, np.float32)
    ranks, boxes = np.empty((samples, 2), np.int32), np.empty((patches, 4), np.float32)
    sides, strip_of = np.empty((2, patches * _LANES), np.float32), np.empty(samples, np.uint32)
    for row in range(len(mi)):
        x_ranks, x_line, x_marks = rows[1][row], rows[2][row], rows[3][row]
        for sample, rank in enumerate(x_ranks):
            strip_of[sample] = rank // (height * _LANES)
        for column in range(row + 1 if upper else 0, mi.shape[1]):
            y_line, y_marks = columns[2][column], columns[3][column]
            cursors = np.arange(0, samples, height * _LANES).astype(np.uint64)
            for y_rank, sample in enumerate(columns[0][column]):
                strip, x_rank = strip_of[np.uint32(sample)], x_ranks[np.uint32(sample)]
                at = cursors[strip]
                cursors[strip] += np.uint64(1)
                x[at], y[at] = x_line[np.uint32(x_rank + _LANES)], y_line[y_rank + _LANES]
                ranks[at, 0], ranks[at, 1] = x_rank, y_rank
            _bound_patches(boxes, x, y, samples)
            _rectangles(sides, x, y, boxes, x_line, height, k)
            total = 0.0
            for at in range(samples):
                total += digamma[_others_within(x_line, x_marks, ranks[at, 0], sides[0, at])]
                total += digamma[_others_within(y_line, y_marks, ranks[at, 1], sides[1, at])]
            mi[row, column] = digamma[k] - 1 / k + digamma[samples] - total / samples
    return mi


@inline
def _bound_patches(boxes: np.ndarray, x: np.ndarray, y: np.ndarray, samples: int) -> None:
    """Each patch's least and greatest x and y. The last is then filled up with far samples."""
    x[samples:], y[samples:] = x[samples - 1], y[samples - 1]
    for patch in range(len(boxes)):
        across = load(x, patch * _LANES, _LANES)
        boxes[patch, 0], boxes[patch, 1] = -largest(0 - across), largest(across)
        boxes[patch, 2], boxes[patch, 3] = y[patch * _LANES], y[patch * _LANES + _LANES - 1]
    x[samples:] = _FAR


@kernel
def _rectangles(
    sides: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    boxes: np.ndarray,
    x_line: np.ndarray,
    height: int,
    k: int,
) -> None:
    """How far each sample's neighbours reach along x and along y."""
    patches = len(boxes)
    nearest, visited = aligned_zeros((k + 1) * _LANES, np.int32), np.empty(patches, np.uint32)
    for patch in range(patches):
        own_x, own_y = load(x, patch * _LANES, _LANES), load(y, patch * _LANES, _LANES)
        radius = where(own_x < _FAR, splat(np.float32(_FAR / 2), _LANES), -1)
        for slot in range(0, len(nearest), _LANES):
            store(nearest, slot, reinterpret(radius, np.int32))
        count, home = 0, patch - patch % height
        for sideways in (height, -height):
            strip = home if sideways > 0 else home - height
            while 0 <= strip < patches:
                end = min(strip + height, patches)
                edge = x_line[(strip + 1) * _LANES if sideways > 0 else (end + 1) * _LANES - 1]
                if not any_lane((edge - own_x) * np.sign(sideways) <= radius):
                    break
                level = min(strip + patch - home, end - 1)
                for step in (1, -1):
                    for other in range(level - (step < 0), end if step > 0 else strip - 1, step):
                        gap = boxes[other, 2] - own_y if step > 0 else own_y - boxes[other, 3]
                        if not any_lane(gap <= radius):
                            break
                        if _in_reach(boxes, np.uint32(other), own_x, own_y, radius):
                            radius = _admit(nearest, x, y, other, own_x, own_y, radius)
                            visited[count] = other
                            count += 1
                strip += sideways
        side_x = side_y = splat(np.int32(0), _LANES)
        for other in visited[:count]:
            if _in_reach(boxes, other, own_x, own_y, radius):
                for at in range(other * _LANES, (other + 1) * _LANES):
                    across, down = _gap(x, at, own_x), _gap(y, at, own_y)
                    inside = maximum(across, down) <= reinterpret(radius, np.int32)
                    side_x = where(inside, maximum(side_x, across), side_x)
                    side_y = where(inside, maximum(side_y, down), side_y)
        store(sides, patch * _LANES, reinterpret(side_x, np.float32))
        store(sides, (patches + patch) * _LANES, reinterpret(side_y, np.float32))


@inline
def _in_reach(boxes: np.ndarray, patch: Any, own_x: Any, own_y: Any, radius: Any) -> bool:
    across = maximum(boxes[patch, 0] - own_x, own_x - boxes[patch, 1])
    down = maximum(boxes[patch, 2] - own_y, own_y - boxes[patch, 3])
    return any_lane(maximum(across, down) <= radius)


@inline
def _gap(values: np.ndarray, at: int, own: Any) -> Any:
    """As integers, which order distances the same way and are quicker to compare."""
    return reinterpret(absolute(own - values[np.uint64(at)]), np.int32)


@inline
def _admit(
    nearest: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    patch: int,
    own_x: Any,
    own_y: Any,
    radius: Any,
) -> Any:
    """Merge a patch into each lane's sorted distances, and return the greatest that is kept."""
    kept = reinterpret(radius, np.int32)
    for offset in range(0, _LANES, 4):
        at = patch * _LANES + offset
        a = maximum(_gap(x, at, own_x), _gap(y, at, own_y))
        b = maximum(_gap(x, at + 1, own_x), _gap(y, at + 1, own_y))
        c = maximum(_gap(x, at + 2, own_x), _gap(y, at + 2, own_y))
        d = maximum(_gap(x, at + 3, own_x), _gap(y, at + 3, own_y))
        if any_lane(minimum(minimum(a, b), minimum(c, d)) < kept):
            for slot in range(0, len(nearest), _LANES):
                kept = load(nearest, slot, _LANES)
                kept, a = minimum(kept, a), maximum(kept, a)
                kept, b = minimum(kept, b), maximum(kept, b)
                kept, c = minimum(kept, c), maximum(kept, c)
                kept, d = minimum(kept, d), maximum(kept, d)
                store(nearest, slot, kept)
    return reinterpret(kept, np.float32)


@inline
def _others_within(line: np.ndarray, marks: np.ndarray, rank: int, side: float) -> Any:
    """`line` holds a gene's sorted values, and `marks` every 16th of them, to search first."""
    own = line[np.uint64(rank + _LANES)]
    high = low = (rank >> 4) + 1
    passed = _LANES
    while passed == _LANES:
        passed = count_lanes(load(marks, high + _LANES + 1, _LANES) - own <= side)
        high += passed
    passed = _LANES
    while passed == _LANES:
        passed = count_lanes(own - load(marks, low + 1, _LANES) <= side)
        low -= passed
    last = high * _LANES + count_lanes(load(line, high * _LANES + 1, _LANES) - own <= side)
    first = low * _LANES + 1 + count_lanes(own - load(line, low * _LANES + 1, _LANES) > side)
    return np.uint64(last - first)
