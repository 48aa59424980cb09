"""Spearman's correlation for the pairs of an edge table, in bounded memory.

Ranks are counted from a gene's least value, so sparse genes stay sparse. They are doubled to be
whole numbers, whose products add up the same in any order.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from daskgrn.entries import offsets
from daskgrn.errors import InputError, first_few
from daskgrn.estimators.ranks import tie_spans
from daskgrn.execution.lazy import task, view
from daskgrn.execution.resources import cores, memory
from daskgrn.execution.running import compute
from daskgrn.execution.threads import concatenated
from daskgrn.expression import Expression
from daskgrn.kernels.jit import inline, kernel
from daskgrn.pairs.tiles import density

TASK_VALUES = 1 << 24
_EXACT_TERMS = 1 << 14  # This many products of ranks fit in 64 bits.


class _Ranks(NamedTuple):
    lengths: np.ndarray  # Of each gene's run in the next two. A dense gene has every sample.
    samples: np.ndarray
    ranks: np.ndarray
    means: np.ndarray
    scatters: np.ndarray


def correlations(edges: pd.DataFrame, expression: Expression) -> np.ndarray:
    """One for each edge; 0 where a gene is constant."""
    regulators, targets = (_positions(edges[end], expression) for end in ("regulator", "target"))
    return correlations_at(regulators, targets, expression)


def correlations_at(
    regulators: np.ndarray,
    targets: np.ndarray,
    expression: Expression,
    later: Expression | None = None,
) -> np.ndarray:
    """For the genes at these positions. `later` has the targets' values, if others."""
    expression, result = expression.without_table(), np.zeros(len(targets), np.float32)
    later = later.without_table() if later else expression
    samples, distinct = len(expression.samples), np.flatnonzero(np.bincount(regulators))
    ranks_of = _ranks_by_levels if expression.has_few_levels else _ranks_of
    held = max(1, int(memory() / 8 / (16 * samples * density(expression))))

    def blocks(genes: np.ndarray) -> list[np.ndarray]:
        wanted = max(len(genes) * samples // TASK_VALUES, 16 * cores())
        count = max(2 * cores(), min(wanted, len(genes) // 128))
        return np.array_split(genes, min(count, len(genes)))

    for start in range(0, len(distinct), held):
        group = distinct[start : start + held]
        parts = [task(ranks_of, expression.select(genes=block)) for block in blocks(group)]
        ranked = task(_joined, parts, concatenated)
        rows = np.flatnonzero((regulators >= group[0]) & (regulators <= group[-1]))
        narrow = np.min_scalar_type(len(later.genes))  # NumPy sorts 16 bits far faster.
        rows = rows[np.argsort(targets[rows].astype(narrow), kind="stable")]
        tasks, ordered = [], targets[rows]
        for block in blocks(np.flatnonzero(np.bincount(ordered))):
            own = rows[slice(*ordered.searchsorted([block[0], block[-1] + 1]))]
            pairs = group.searchsorted(regulators[own]), block.searchsorted(targets[own])
            tasks.append(
                task(_of_pairs, ranked, view(ranks_of, later.select(genes=block)), samples, *pairs)
            )
        result[rows] = np.concatenate(compute(tasks, "Signs"))
    return result


def _positions(names: pd.Series, expression: Expression) -> np.ndarray:
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    positions = pd.Index(expression.genes).get_indexer(distinct.astype(str))
    if (positions < 0).any():
        raise InputError(
            f"The expression lacks genes of the network: {first_few(distinct[positions < 0])}. "
            "Give the expression that the network was inferred from."
        )
    return positions[codes]


def _joined(parts: list[_Ranks], join: Callable[..., np.ndarray] = np.concatenate) -> _Ranks:
    return _Ranks(*map(join, zip(*parts, strict=True)))


def _ranks_of(block: Expression) -> _Ranks:
    parts = []
    for values, _ in block.slabs():
        packed, lengths, samples = _entries(values, values.min(1))
        parts.append(
            _Ranks(lengths, samples, *_ranked(*tie_spans(packed), lengths, values.shape[1]))
        )
    return _joined(parts)


def _ranks_by_levels(block: Expression) -> _Ranks:
    parts = []
    for entries, _ in block.entries():
        levels = entries.levels()
        firsts, sizes = levels.starts[:-1], levels.sizes
        smaller = (sizes.cumsum() - sizes) % entries.width
        ranks = 2 * smaller + sizes - sizes[firsts].repeat(levels.counts)
        totals, squares = (np.add.reduceat(sizes * (1.0 * ranks) ** n, firsts) for n in (1, 2))
        listed, means = ranks.astype(np.int32).repeat(sizes * (ranks > 0)), totals / entries.width
        lengths = np.diff(levels.first_member)
        parts.append(_Ranks(lengths, levels.members, listed, means, squares - totals * means))
    return _joined(parts)


@kernel
def _entries(values: np.ndarray, lowest: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each gene's values above its least, padded with infinity; their number, and their samples."""
    width, lengths = values.shape[1], np.zeros(len(values), np.int64)
    for gene in range(len(values)):
        for value in values[gene]:
            lengths[gene] += value > lowest[gene]
        lengths[gene] = width if 4 * lengths[gene] > width else lengths[gene]
    packed = np.full((len(values), max(lengths) or 1), np.inf)
    samples, filled = np.empty(sum(lengths), np.uint32), 0
    for gene in range(len(values)):
        first = filled
        for sample, value in enumerate(values[gene]):
            if value > lowest[gene] or lengths[gene] == width:
                packed[gene, filled - first], samples[filled] = value, sample
                filled += 1
    return packed, lengths, samples


@kernel
def _ranked(
    smaller: np.ndarray, equal: np.ndarray, lengths: np.ndarray, samples: int
) -> tuple[np.ndarray, ...]:
    ranks, filled = np.empty(sum(lengths), np.int32), 0
    means, scatters = np.zeros(len(lengths)), np.zeros(len(lengths))
    for gene, length in enumerate(lengths):
        total = squares = 0.0
        for entry in range(length):
            rank = ranks[filled] = samples - length + 2 * smaller[gene, entry] + equal[gene, entry]
            total, squares, filled = total + rank, squares + np.float64(rank) * rank, filled + 1
        means[gene], scatters[gene] = total / samples, squares - total * total / samples
    return ranks, means, scatters


def _of_pairs(
    rows: _Ranks, columns: _Ranks, samples: int, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """For the genes `first` among `rows` and `second`, which is sorted, among `columns`."""
    runs = [(offsets(side.lengths), side.samples, side.ranks) for side in (rows, columns)]
    products = _products(*runs, first, second, samples)
    products -= samples * rows.means[first] * columns.means[second]
    scale = np.sqrt(rows.scatters[first] * columns.scatters[second])
    return np.divide(products, scale, out=np.zeros_like(scale), where=scale > 0).clip(-1, 1)


@kernel
def _products(
    rows: tuple[np.ndarray, ...],
    columns: tuple[np.ndarray, ...],
    first: np.ndarray,
    second: np.ndarray,
    samples: int,
) -> np.ndarray:
    products, target = np.zeros(len(first)), np.zeros(samples, np.int32)
    for pair in range(len(first)):
        if not pair or second[pair] != second[pair - 1]:
            target[:] = 0
            places, ranks = _run(columns, second[pair])
            for entry in range(len(ranks)):
                target[places[entry]] = ranks[entry]
        places, ranks = _run(rows, first[pair])
        for start in range(0, len(ranks), _EXACT_TERMS):
            total, part = 0, ranks[start : start + _EXACT_TERMS]
            if len(ranks) == samples:
                other = target[start : start + _EXACT_TERMS]
                for entry in range(len(part)):
                    total += np.int64(part[entry]) * other[entry]
            else:
                for entry in range(len(part)):
                    total += np.int64(part[entry]) * target[places[start + entry]]
            products[pair] += total
    return products


@inline
def _run(genes: tuple[np.ndarray, ...], gene: int) -> tuple[np.ndarray, np.ndarray]:
    starts, samples, ranks = genes
    return samples[starts[gene] : starts[gene + 1]], ranks[starts[gene] : starts[gene + 1]]
