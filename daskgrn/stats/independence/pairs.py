"""What is to be tested: pairs whose two sides are each a gene or a set of genes."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.expression import Expression
from daskgrn.io.edges.reader import read_edges
from daskgrn.io.names import read_gene_sets

log = logging.getLogger("daskgrn")

MAX_PAIRS = 20_000_000
NAME_COLUMNS = (["regulator", "target"], ["gene_a", "gene_b"])


@dataclass(frozen=True, eq=False)
class Pairs:
    labels: np.ndarray  # The name of each side.
    members: list[np.ndarray]  # The positions of each side's genes, in order of their names.
    rows: np.ndarray  # Pairs × 2 numbers of sides.

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unordered pair once, and where each of `rows` is among them."""
        codes = self.rows.min(1) * len(self.labels) + self.rows.max(1)
        codes, places = np.unique(codes, return_inverse=True)
        return np.column_stack(np.divmod(codes, len(self.labels))), places


def choose_pairs(expression: Expression, pairs: Any, sets: Any) -> Pairs:
    """The listed pairs, or else all pairs of the sets, or else all pairs of genes.

    A gene that reading left out may be named, and makes no part of its side.
    """
    places = {str(gene): place for place, gene in enumerate(expression.genes)}
    known = {} if sets is None else _known_sets(sets, places)
    if pairs is None:
        sides = known or {gene: [gene] for gene in places}
        check_count(len(sides) * (len(sides) - 1) // 2)
        if len(sides) < 2:
            raise InputError("A test needs at least two genes, or two gene sets.")
        rows = np.column_stack(np.triu_indices(len(sides), 1))
    else:
        sides, rows = _listed_sides(listed_pairs(pairs), known)
        check_count(len(rows))
    measured = {*places, *expression.left_out}
    if unknown := {gene: 0 for side in sides.values() for gene in side if gene not in measured}:
        raise InputError(
            f"The pairs name genes that the expression data lacks: {first_few(unknown)}. "
            f"Remove those pairs, or use the data's names, such as {first_few(places, 3)}"
        )
    members = [
        np.array([places[g] for g in sorted(places.keys() & side)], int) for side in sides.values()
    ]
    return Pairs(np.array(list(sides), dtype=object), members, rows)


def check_count(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(
            f"{count:,} pairs are too many to test; the limit is {MAX_PAIRS:,}. "
            "Infer a network first, and give its top edges as `pairs`."
        )


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def listed_pairs(pairs: Any) -> Iterable[Any]:
    if isinstance(pairs, pd.DataFrame):
        for columns in NAME_COLUMNS:
            if set(columns) <= set(pairs.columns):
                return pairs[columns].itertuples(index=False, name=None)
    if isinstance(pairs, str | os.PathLike | pd.DataFrame):
        return listed_pairs(read_edges(pairs))
    if not _is_list(pairs):
        raise InputError(f"`pairs` must be an edge table or a list of name pairs; got {pairs!r}.")
    return pairs


def _listed_sides(
    pairs: Iterable[Any], sets: dict[str, list[str]]
) -> tuple[dict[str, list[str]], np.ndarray]:
    sides: dict[str, list[str]] = {}
    labels = []
    for number, pair in enumerate(pairs, 1):
        both = [_side(side, sets) for side in pair] if _is_list(pair) else []
        if len(both) != 2:
            raise InputError(
                f"Pair {number} is {pair!r}. Give a list of pairs, such as [('lacI', 'lacZ')]."
            )
        if both[0][0] == both[1][0]:
            raise InputError(f"Pair {number} tests {both[0][0]} against itself. Remove it.")
        for label, genes in both:
            if sides.setdefault(label, genes) != genes:
                raise InputError(f"{label} stands for two lists of genes. Name them with `sets`.")
            labels.append(label)
    return sides, pd.Index(list(sides)).get_indexer(labels).reshape(-1, 2)


def _side(side: Any, sets: dict[str, list[str]]) -> tuple[str, list[str]]:
    if not _is_list(side):
        return str(side), sets.get(str(side), [str(side)])
    genes = sorted({str(gene) for gene in side})
    if not genes:
        raise InputError("A pair has an empty list of genes. Remove it.")
    return "+".join(genes), genes


def _known_sets(sets: Any, genes: Mapping[str, int]) -> dict[str, list[str]]:
    """Published sets name genes that were not measured, so those are left out."""
    if isinstance(sets, str | os.PathLike):
        sets = read_gene_sets(sets)
    if not isinstance(sets, Mapping) or not all(map(_is_list, sets.values())):
        raise InputError("`sets` must be a GMT file, or map each set's name to a list of genes.")
    named = {str(name): [str(gene) for gene in members] for name, members in sets.items()}
    known = {name: [gene for gene in members if gene in genes] for name, members in named.items()}
    if not any(known.values()):
        raise InputError(
            f"No set has a gene of the expression data, whose names are like {first_few(genes, 3)}"
        )
    if absent := sorted(set().union(*named.values()) - genes.keys()):
        log.info(
            "Left out of the sets, as not in the data (%d): %s", len(absent), first_few(absent)
        )
    return known
