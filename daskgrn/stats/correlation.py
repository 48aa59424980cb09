"""Spearman's correlation for the pairs of an edge table, in bounded memory."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.estimators.ranks import mean_ranks
from daskgrn.expression import Expression

HELD_VALUES = 1 << 26  # The ranks of this many regulators × samples are kept at once.


def correlations(edges: pd.DataFrame, expression: Expression) -> np.ndarray:
    """One for each edge; 0 where a gene is constant."""
    regulators, targets = (_positions(edges[end], expression) for end in ("regulator", "target"))
    result, distinct = np.zeros(len(edges)), np.unique(regulators)
    step = max(1, HELD_VALUES // len(expression.samples))
    for start in range(0, len(distinct), step):
        held = distinct[start : start + step]
        rows = np.flatnonzero(np.isin(regulators, held))
        rows = rows[np.argsort(targets[rows], kind="stable")]
        ranks = np.empty((len(held), len(expression.samples)), np.float32)
        for at, gene in enumerate(_centred_ranks(expression, held)):
            ranks[at] = gene
        lengths = np.sqrt(np.einsum("ij,ij->i", ranks, ranks, dtype=np.float64))
        needed, firsts = np.unique(targets[rows], return_index=True)
        groups = np.split(rows, firsts[1:])
        for group, target in zip(groups, _centred_ranks(expression, needed), strict=True):
            partners = np.searchsorted(held, regulators[group])
            # Not BLAS, whose order of summing depends on the number of threads.
            products = np.einsum("ij,j->i", ranks[partners], target, dtype=np.float64)
            scale = lengths[partners] * np.sqrt((target * target).sum())
            result[group] = products / np.where(scale > 0, scale, 1)
    return result


def _positions(names: pd.Series, expression: Expression) -> np.ndarray:
    positions = pd.Index(expression.genes).get_indexer(names.astype(str))
    if (positions < 0).any():
        raise InputError(
            f"The expression lacks genes of the network: {first_few(names[positions < 0].unique())}"
            ". Give the expression that the network was inferred from."
        )
    return positions


def _centred_ranks(expression: Expression, genes: np.ndarray) -> Iterator[np.ndarray]:
    """Twice each rank's distance from the middle: a whole number, which float32 holds exactly."""
    for start in range(0, len(genes), 256):
        for values, _ in expression.select(genes=genes[start : start + 256]).slabs():
            yield from 2 * mean_ranks(values) - (values.shape[1] + 1)
