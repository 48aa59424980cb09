"""How many bins a gene gets, and which bin each of its values falls in."""

import math

import numpy as np

from daskgrn import options
from daskgrn.errors import check_choice, check_integer
from daskgrn.estimators.bayesian_blocks import block_edges
from daskgrn.estimators.ranks import tie_spans

MAX_BINS = 1024


def check_bins(bins: int | str, least: int = 2) -> None:
    if isinstance(bins, str):
        check_choice("bins", bins, options.BinRule, "a number or ")
    else:
        check_integer("bins", bins, least, MAX_BINS)


def typical_bins(bins: int | str, samples: int) -> int:
    """The count that a rule gives every gene, or about what it gives if that differs by gene."""
    if not isinstance(bins, str):
        return bins
    if bins in ("square-root", "freedman-diaconis"):
        return min(max(2, math.isqrt(samples)), MAX_BINS)
    root = round(samples ** (1 / 3))
    return max(2, root - (root**3 > samples))


def bin_counts(values: np.ndarray, bins: int | str) -> np.ndarray:
    if bins == "bayesian-blocks":
        return np.array([min(len(block_edges(gene)) - 1, MAX_BINS) for gene in values])
    if bins == "freedman-diaconis":
        return _freedman_diaconis(values)
    return np.full(len(values), typical_bins(bins, values.shape[1]))


def _freedman_diaconis(values: np.ndarray) -> np.ndarray:
    """Bins 2·IQR/N^(1/3) wide, at most 4·√N of them. A gene with no IQR gets N^(1/3)."""
    samples = values.shape[1]
    lower, upper = np.percentile(values, [25, 75], axis=1)
    with np.errstate(divide="ignore", over="ignore"):
        counts = np.ceil(np.ptp(values, axis=1) / (2 * (upper - lower) / samples ** (1 / 3)))
    counts[upper == lower] = typical_bins("cube-root", samples)
    return counts.clip(2, min(4 * math.isqrt(samples), MAX_BINS)).astype(np.int64)


def assign_bins(values: np.ndarray, binning: str, bins: int | str) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin, and each gene's number of bins."""
    if binning == "bayesian-blocks":
        inner = [block_edges(gene)[1:-1] for gene in values]
        codes = [np.searchsorted(*pair, side="right") for pair in zip(inner, values, strict=True)]
        return np.array(codes, np.int32), np.array([len(edges) + 1 for edges in inner])
    counts = bin_counts(values, bins)
    if binning == "frequency":
        smaller, _ = tie_spans(values)
        return _without_empty_bins(counts[:, None] * smaller // values.shape[1])
    scaled = values - values.min(1, keepdims=True)
    spread = scaled.max(1, keepdims=True)
    scaled *= counts[:, None]
    scaled /= spread
    return np.minimum(scaled.astype(np.int32), counts[:, None] - 1, dtype=np.int32), counts


def _without_empty_bins(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    used = np.zeros((len(codes), codes.max() + 1), bool)
    np.put_along_axis(used, codes, True, axis=1)
    renumbered = used.cumsum(1, dtype=np.int32) - 1
    return np.take_along_axis(renumbered, codes, axis=1), used.sum(1)
