"""Z, the genes that a pair is conditioned on, as squared distances between the samples."""

import os
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskgrn.errors import check_integer
from daskgrn.estimators.bspline import BSpline
from daskgrn.expression import Expression
from daskgrn.io.names import match_names, read_names
from daskgrn.pairs.ranking import strongest_targets
from daskgrn.pairs.tiles import mi_tiles
from daskgrn.stats.independence.hsic import squared_distances
from daskgrn.stats.independence.selection import CANDIDATES

MAX_NEIGHBOURS = 1_000
ROUNDING = 1e-12  # Of the mean distance: what subtraction leaves of a distance that is 0.


@dataclass(frozen=True, eq=False)
class Conditioning:
    """Z is `pool` and the `count` strongest neighbours of each tested gene, less those genes.

    If `automatic`, those neighbours are only the candidates from which each pair chooses.
    """

    pool: np.ndarray
    count: int
    neighbours: dict[int, np.ndarray]
    automatic: bool

    def neighbours_of(self, tested: np.ndarray) -> np.ndarray:
        if not self.count:
            return np.empty(0, int)
        lists = [self.neighbours[gene] for gene in tested]
        return np.unique(np.concatenate([n[~np.isin(n, tested)][: self.count] for n in lists]))


def read_given(given: Any, expression: Expression) -> tuple[np.ndarray, int]:
    """A mask of the genes that every pair is conditioned on, and the number of neighbours."""
    pool = np.zeros(len(expression.genes), bool)
    if given is None:
        return pool, CANDIDATES
    if isinstance(given, str) and given == "all":
        return ~pool, 0
    if isinstance(given, Sized) and not isinstance(given, str) and not len(given):
        return pool, 0
    if not isinstance(given, Iterable | os.PathLike):
        return pool, check_integer("given", given, 0, MAX_NEIGHBOURS, 'genes, "all" or ')
    pool[match_names(read_names(given), expression.genes, "given genes", expression.aliases)] = True
    return pool, 0


def find_neighbours(
    expression: Expression, tested: np.ndarray, count: int
) -> dict[int, np.ndarray]:
    """Each tested gene's strongest partners by MI, with one to spare for the pair's other gene."""
    mi = mi_tiles(expression, BSpline(), tested)
    return dict(zip(tested.tolist(), strongest_targets(mi, count + 1), strict=True))


def find_candidates(expression: Expression, tested: np.ndarray, side: int) -> dict[int, np.ndarray]:
    """Enough neighbours to leave CANDIDATES once two sides of up to `side` genes are removed."""
    by_name = np.argsort(expression.genes.astype(str))  # So that names settle ties in MI.
    rows, count = np.sort(by_name.argsort()[tested]), CANDIDATES + 2 * (side - 1)
    found = find_neighbours(expression.select(genes=by_name), rows, count)
    return {by_name[gene]: by_name[row] for gene, row in found.items()}


def pool_distances(expression: Expression, pool: np.ndarray) -> np.ndarray:
    distances = np.zeros((len(expression.samples),) * 2)
    if pool.any():
        for values, _ in expression.select(genes=pool).slabs():
            distances += squared_distances(values)
    return distances


def pair_distances(pooled: np.ndarray, removed: np.ndarray, added: np.ndarray) -> np.ndarray:
    """The pool's distances without the genes `removed` and with those `added`."""
    whole = pooled + squared_distances(added) if len(added) else pooled
    distances = whole - squared_distances(removed)
    distances[distances <= ROUNDING * whole.mean()] = 0
    return distances
