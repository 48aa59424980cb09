"""Each estimator as a function of the products of two genes' features, summed over the samples.

A feature is a sample's weight in a bin or, for a correlation, its standardised value.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from daskgrn.components import name_of
from daskgrn.errors import InputError
from daskgrn.estimators.binning import assign_bins, bin_counts, typical_bins
from daskgrn.estimators.bspline import BSpline, polynomial_pieces
from daskgrn.estimators.correlation import HIGHEST_SQUARE, Pearson, Spearman
from daskgrn.estimators.device import tables
from daskgrn.estimators.device.backend import Array, Backend
from daskgrn.estimators.histogram import ChaoShen, MaximumLikelihood, MillerMadow, Shrinkage
from daskgrn.estimators.ranks import mean_ranks
from daskgrn.estimators.scaling import unit_length, unit_range

_ENTROPIES: dict[type, tables.Entropy] = {
    MaximumLikelihood: tables.plug_in,
    MillerMadow: tables.miller_madow,
    ChaoShen: tables.chao_shen,
    Shrinkage: tables.shrinkage,
}


class Form(Protocol):
    """A gene is held as a code for each sample, and as one number: its key to the codes."""

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the host: the codes, which are 0 at a gene's least value, and the keys."""

    def width(self, keys: np.ndarray) -> int:
        """The most features that any of these genes has."""

    def typical_width(self, samples: int) -> int: ...

    def features(self, backend: Backend, codes: Array, keys: Array, width: int) -> Array:
        """From codes (sample, gene), the features (sample, feature, gene)."""

    def mi(self, xp: Any, sums: Array, row_keys: Array, column_keys: Array, samples: int) -> Array:
        """From the sums (row feature, row gene, column feature, column gene), the MI."""


def form_of(estimator: Any) -> Form:
    kind = type(estimator)  # A subclass may compute anything, so it has no form.
    if kind is BSpline and estimator.order == 1:
        return form_of(MaximumLikelihood(estimator.bins))
    if kind is BSpline:
        return _Splines(estimator.bins, estimator.order)
    if kind in _ENTROPIES:
        return _Histogram(estimator.bins, _ENTROPIES[kind], estimator.binning)
    if kind in (Pearson, Spearman):
        return _Correlation(ranked=kind is Spearman)
    names = ", ".join(map(name_of, (BSpline, *_ENTROPIES, Pearson, Spearman)))
    raise InputError(
        f"The estimator {name_of(kind)} does not run on a GPU. "
        f"Leave out `device`, or choose one of {names}."
    )


@dataclass(frozen=True)
class _Binned:
    """The key is the gene's number of bins, and the sums are joint tables."""

    bins: int | str

    def width(self, keys: np.ndarray) -> int:
        return int(keys.max())

    def typical_width(self, samples: int) -> int:
        return typical_bins(self.bins, samples)


@dataclass(frozen=True)
class _Histogram(_Binned):
    entropy: tables.Entropy
    binning: str

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return assign_bins(values, self.binning, self.bins)

    def features(self, backend: Backend, codes: Array, keys: Array, width: int) -> Array:
        return backend.xp.astype(_in_bin(backend, codes, width), backend.xp.float32)

    def mi(self, xp: Any, sums: Array, row_keys: Array, column_keys: Array, samples: int) -> Array:
        return tables.mi_by_entropies(xp, self.entropy, sums, row_keys, column_keys, samples)


@dataclass(frozen=True)
class _Splines(_Binned):
    """A code is the sample's place, counted in knot intervals."""

    order: int

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bins = np.maximum(bin_counts(values, self.bins), self.order)
        return unit_range(values) * (bins - self.order + 1)[:, None], bins

    def features(self, backend: Backend, codes: Array, keys: Array, width: int) -> Array:
        xp, order = backend.xp, self.order
        interval = xp.minimum(xp.astype(codes, xp.int64), last := keys - order)
        position = xp.astype(codes - xp.astype(interval, xp.float64) - 0.5, xp.float32)
        piece = xp.minimum(interval, order - 1) * order + xp.minimum(last - interval, order - 1)
        pieces = backend.upload(polynomial_pieces(order).reshape(-1, order, order))
        factors = xp.take(pieces, xp.reshape(piece, (-1,)), axis=0)
        factors = xp.reshape(factors, (*codes.shape, order, order))
        local = factors[..., -1]
        for power in range(order - 2, -1, -1):
            local = local * position[..., None] + factors[..., power]
        local = xp.maximum(local, 0.0)  # Rounding leaves some a little below.
        shape = codes.shape[0], width, codes.shape[1]
        weights = xp.zeros(shape, dtype=xp.float32, device=backend.device)
        for index in range(order):
            here = _in_bin(backend, interval + index, width)
            weights = xp.where(here, local[:, None, :, index], weights)
        return weights

    def mi(self, xp: Any, sums: Array, row_keys: Array, column_keys: Array, samples: int) -> Array:
        return tables.mi_by_ratios(xp, sums)


def _in_bin(backend: Backend, bins: Array, width: int) -> Array:
    every = backend.xp.arange(width, dtype=bins.dtype, device=backend.device)
    return bins[:, None, :] == every[:, None]


@dataclass(frozen=True)
class _Correlation:
    """The key is the gene's least standardised value. Near ρ² = 1, MI needs float64 throughout."""

    ranked: bool

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        standard = unit_length(mean_ranks(values) if self.ranked else values)
        least = standard.min(1)
        return standard - least[:, None], least

    def width(self, keys: np.ndarray) -> int:
        return 1

    def typical_width(self, samples: int) -> int:
        return 1

    def features(self, backend: Backend, codes: Array, keys: Array, width: int) -> Array:
        return (codes + keys)[:, None, :]

    def mi(self, xp: Any, sums: Array, row_keys: Array, column_keys: Array, samples: int) -> Array:
        rho = sums[0, :, 0, :]
        return -0.5 * xp.log1p(-xp.minimum(rho * rho, HIGHEST_SQUARE))
