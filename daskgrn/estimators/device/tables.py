"""MI from many joint tables at once, with the entropies that `estimators.histogram` defines.

Tables have the axes (row bin, row gene, column bin, column gene), and are padded with empty cells.
`cells` is each one's size without the padding. An entropy keeps all four axes.
"""

from collections.abc import Callable
from typing import Any

from daskgrn.estimators.device.backend import Array

Entropy = Callable[[Any, Array, Array, int], Array]

_TINY = 1e-30
_BELOW_ONE = 1 - 2**-24
_LEAST_MARGIN = 1e-9


def mi_by_ratios(xp: Any, tables: Array) -> Array:
    """The plug-in MI, without the cancellation in H(x) + H(y) − H(x, y)."""
    # Each table's own margins share the rounding of its sums, which then cancels.
    rows, columns = _total(xp, tables, 2), _total(xp, tables, 0)
    total = _total(xp, rows)
    ratios = tables * xp.astype(total / xp.maximum(rows, _LEAST_MARGIN), xp.float32)
    ratios /= xp.astype(xp.maximum(columns, _LEAST_MARGIN), xp.float32)
    return (_total(xp, tables * xp.log(xp.maximum(ratios, _TINY))) / total)[0, :, 0, :]


def mi_by_entropies(
    xp: Any, entropy: Entropy, tables: Array, row_bins: Array, column_bins: Array, samples: int
) -> Array:
    down = xp.reshape(xp.astype(row_bins, xp.float64), (-1, 1, 1))
    across = xp.astype(column_bins, xp.float64)
    # A gene's counts are the same in each of its tables.
    rows, columns = _total(xp, tables[..., :1], 2), _total(xp, tables[:, :1, ...], 0)
    apart = entropy(xp, rows, down, samples) + entropy(xp, columns, across, samples)
    mi = apart - entropy(xp, tables, down * across, samples)
    # A gene with one bin needs exactly 0, which keeps it out of CLR's backgrounds.
    return (mi * xp.astype((down > 1) & (across > 1), xp.float64))[0, :, 0, :]


def plug_in(xp: Any, counts: Array, cells: Array, samples: int) -> Array:
    return -_total(xp, _p_log_p(xp, counts / samples))


def miller_madow(xp: Any, counts: Array, cells: Array, samples: int) -> Array:
    return plug_in(xp, counts, cells, samples) + (_count(xp, counts > 0) - 1) / (2 * samples)


def chao_shen(xp: Any, counts: Array, cells: Array, samples: int) -> Array:
    scale = xp.maximum(samples - _count(xp, counts == 1), 1.0) / samples**2
    q = counts * xp.astype(scale, counts.dtype)
    unseen = xp.expm1(samples * xp.log1p(-xp.minimum(xp.maximum(q, _TINY), _BELOW_ONE)))
    return _total(xp, _p_log_p(xp, q) / unseen)


def shrinkage(xp: Any, counts: Array, cells: Array, samples: int) -> Array:
    purity = _total(xp, counts * counts) / samples**2
    spread, distance = xp.maximum(1 - purity, _TINY), (samples - 1) * (purity - 1 / cells)
    weight = spread / xp.maximum(distance, spread)
    scale, floor, occupied = (1 - weight) / samples, weight / cells, counts > 0
    p = counts * xp.astype(scale, counts.dtype) + xp.astype(floor, counts.dtype)
    empty = (cells - _count(xp, occupied)) * _p_log_p(xp, floor)
    return -_total(xp, _p_log_p(xp, xp.where(occupied, p, counts))) - empty


def _p_log_p(xp: Any, p: Array) -> Array:
    return p * xp.log(xp.maximum(p, _TINY))


def _total(xp: Any, terms: Array, axis: int | tuple[int, int] = (0, 2)) -> Array:
    """In float64, since MI is a small difference of such sums."""
    return xp.sum(terms, axis=axis, dtype=xp.float64, keepdims=True)


def _count(xp: Any, chosen: Array) -> Array:
    return _total(xp, xp.astype(chosen, xp.float32))
