"""Histogram estimators: H(x) + H(y) − H(x, y), from counts n in K cells, with p = n/N.

- Maximum likelihood: H = −Σ p·ln p.
- Miller-Madow (Miller 1955) adds (occupied cells − 1)/2N.
- Chao-Shen (2003, Environ Ecol Stat 10:429): H = −Σ q·ln q / (1 − (1 − q)^N), where
  q = p·(1 − singletons/N).
- Shrinkage (Hausser and Strimmer 2009, JMLR 10:1469): the entropy of λ/K + (1 − λ)·p, where
  λ = (1 − Σp²) / ((N − 1)·Σ(1/K − p)²), at most 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskgrn import options
from daskgrn.entries import offsets
from daskgrn.errors import InputError, check_choice
from daskgrn.estimators.base import Prepared
from daskgrn.estimators.binning import assign_bins, check_bins, typical_bins
from daskgrn.kernels.accumulators import aligned_zeros
from daskgrn.kernels.counting import LANES, code_type, count_table, fill_lane, table_size
from daskgrn.kernels.functions import LN2, exp2, log32
from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import convert, fma, load, maximum, minimum, splat, store, where

_PLAIN, _MILLER_MADOW, _CHAO_SHEN, _SHRINKAGE = range(4)
_STEP = 16  # Lanes whose entropy is taken together.


@dataclass(frozen=True)
class MaximumLikelihood:
    name = "ml"
    bins: int | options.BinRule = options.BINS
    binning: options.Binning = "width"
    formula = _PLAIN
    follows_density = True

    def __post_init__(self) -> None:
        check_bins(self.bins)
        check_choice("binning", self.binning, options.Binning)
        if self.binning == "bayesian-blocks" and self.bins not in (options.BINS, self.binning):
            raise InputError("Bayesian Blocks binning chooses its own bins: leave out `bins`.")

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        codes, bins = assign_bins(values, self.binning, self.bins)
        return bins, *_group_by_bin(codes, bins)

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        # Lanes with like bin counts waste least on padding.
        order = np.argsort(columns[0], kind="stable")
        codes = code_type(columns[0].max())
        return _tile(
            _indexed(rows), _indexed(columns), order, samples, upper, self.formula, codes(0)
        )

    def nanoseconds(self, samples: int, density: float) -> float:
        bins = typical_bins(self.bins, samples)
        return 0.004 * samples * density * bins + 0.3 * bins**2


class MillerMadow(MaximumLikelihood):
    name = "miller-madow"
    formula = _MILLER_MADOW


class ChaoShen(MaximumLikelihood):
    name = "chao-shen"
    formula = _CHAO_SHEN


class Shrinkage(MaximumLikelihood):
    name = "shrinkage"
    formula = _SHRINKAGE


def _indexed(genes: Prepared) -> Prepared:
    bins, lengths, sizes, members = genes
    return offsets(bins), offsets(lengths), sizes, members


@kernel
def _group_by_bin(codes: np.ndarray, bins: np.ndarray) -> Prepared:
    """The form that `kernels.counting` takes, with each gene's fullest bin as bin 0."""
    lengths, all_sizes = np.empty(len(bins), np.int64), np.zeros(bins.sum(), np.int64)
    members = np.empty(codes.size, np.int32)
    cursors = np.empty(bins.max(), np.int64)
    first_bin = filled = 0
    for gene in range(len(bins)):
        sizes = all_sizes[first_bin : first_bin + bins[gene]]
        first_bin += bins[gene]
        for code in codes[gene]:
            sizes[code] += 1
        fullest = sizes.argmax()
        lengths[gene] = codes.shape[1] - sizes[fullest]
        sizes[0], sizes[fullest] = sizes[fullest], sizes[0]
        for code in range(1, bins[gene]):
            cursors[0 if code == fullest else code] = filled
            filled += sizes[code]
        for sample, code in enumerate(codes[gene]):
            if code != fullest:
                members[cursors[code]] = sample
                cursors[code] += 1
    return lengths, all_sizes, members[:filled].copy()


@inline
def _gene(genes: Prepared, gene: int) -> tuple[np.ndarray, np.ndarray]:
    first_bin, first_member, sizes, members = genes
    return (
        members[first_member[gene] : first_member[gene + 1]],
        sizes[first_bin[gene] : first_bin[gene + 1]],
    )


@kernel
def _tile(
    rows: Prepared,
    columns: Prepared,
    order: np.ndarray,
    samples: int,
    upper: bool,
    formula: int,
    zero_code: Any,
) -> np.ndarray:
    row_bins, column_bins = rows[0][1:] - rows[0][:-1], columns[0][1:] - columns[0][:-1]
    mi = np.zeros((len(row_bins), len(order)), np.float32)
    table = aligned_zeros(table_size(row_bins.max(), column_bins.max()), np.float32)
    row_entropy = _margin_entropies(rows, formula, samples)
    column_entropy = _margin_entropies(columns, formula, samples)
    bins, joint = np.ones(LANES), np.empty(LANES)
    for start in range(0, len(order), LANES):
        group = order[start : start + LANES]
        most = column_bins[group[-1]]
        codes = aligned_zeros(samples * LANES, type(zero_code))
        margins = aligned_zeros(most * LANES, np.float32)
        for lane, column in enumerate(group):
            fill_lane(codes, margins, lane, *_gene(columns, column))
            bins[lane] = column_bins[column]
        for row in range(group.max() if upper else len(mi)):
            members, sizes = _gene(rows, row)
            count_table(table, members, sizes, codes, margins, most)
            _entropies(joint, formula, table, len(sizes) * most, bins, len(sizes), samples)
            for lane, column in enumerate(group):
                mi[row, column] = row_entropy[row] + column_entropy[column] - joint[lane]
    return mi


@kernel
def _margin_entropies(genes: Prepared, formula: int, samples: int) -> np.ndarray:
    count = len(genes[0]) - 1
    entropy, bins = np.empty(count + LANES), np.ones(LANES)
    most = (genes[0][1:] - genes[0][:-1]).max()
    for start in range(0, count, LANES):
        table = np.zeros(most * LANES, np.float32)
        for lane in range(min(LANES, count - start)):
            _, sizes = _gene(genes, start + lane)
            bins[lane] = len(sizes)
            for code, size in enumerate(sizes):
                table[code * LANES + lane] = size
        _entropies(entropy[start:], formula, table, most, bins, np.int64(1), samples)
    return entropy


@kernel
def _entropies(
    result: np.ndarray,
    formula: int,
    table: np.ndarray,
    height: int,
    lane_bins: np.ndarray,
    row_bins: int,
    samples: int,
) -> None:
    """The entropy of each lane of `table`, whose `height` may include empty padding."""
    for lane in range(0, LANES, _STEP):
        cells = range(lane, height * LANES, LANES)
        if formula == _CHAO_SHEN:
            entropy = _chao_shen(table, cells, samples)
        elif formula == _SHRINKAGE:
            entropy = _shrinkage(table, cells, load(lane_bins, lane, _STEP) * row_bins, samples)
        else:
            entropy, occupied = _plug_in(table, cells, 1 / samples, 0)
            if formula == _MILLER_MADOW:
                entropy += (occupied - 1) / (2 * samples)
        store(result, lane, entropy)


@inline
def _plug_in(table: np.ndarray, cells: range, scale: Any, floor: Any) -> tuple[Any, Any]:
    """−Σ p·ln p over the occupied cells, with p = count × scale + floor, and their number."""
    entropy, occupied = splat(0.0, _STEP), splat(np.float32(0), _STEP)
    for cell in cells:
        count = load(table, cell, _STEP)
        p = where(count > 0, fma(count, scale, floor), 0)
        entropy -= convert(p * log32(p), np.float64)
        occupied += minimum(count, 1)
    return entropy, convert(occupied, np.float64)


@inline
def _shrinkage(table: np.ndarray, cells: range, size: Any, samples: int) -> Any:
    squares = splat(0.0, _STEP)
    for cell in cells:
        count = convert(load(table, cell, _STEP), np.float64)
        squares = fma(count, count, squares)
    purity = squares / samples**2
    distance = (samples - 1) * (purity - 1 / size)
    weight = where(distance > 0, minimum((1 - purity) / distance, 1), 1)
    floor = convert(weight / size, np.float32)
    entropy, occupied = _plug_in(table, cells, convert((1 - weight) / samples, np.float32), floor)
    return entropy - (size - occupied) * convert(floor * log32(floor), np.float64)


@inline
def _chao_shen(table: np.ndarray, cells: range, samples: int) -> Any:
    singletons = splat(np.float32(0), _STEP)
    for cell in cells:
        singletons = where(load(table, cell, _STEP) == 1, singletons + 1, singletons)
    scale = maximum(samples - singletons, 1) / samples**2
    entropy = splat(0.0, _STEP)
    for cell in cells:
        q = load(table, cell, _STEP) * scale
        rest = 1 - q
        # N·ln(1 − q) and 1 − e^that, both written so that a small q keeps its precision.
        missed = samples * (log32(rest) - (q - (1 - rest)))
        series = missed * fma(fma(fma(missed, -1 / 24, -1 / 6), missed, -0.5), missed, -1)
        seen = where(missed > -0.1, series, 1 - exp2(missed * (1 / LN2)))
        entropy -= convert(where(q > 0, q * log32(q) / seen, 0), np.float64)
    return entropy
