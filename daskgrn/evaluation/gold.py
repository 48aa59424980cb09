"""Which pairs a gold standard judges, and which of them are edges."""

from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.edges.adjacency import Network
from daskgrn.io.edges.reader import read_edges
from daskgrn.io.matching import locate
from daskgrn.io.names import positions_of
from daskgrn.io.text import loose


def among(codes: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """As `np.isin`, which would sort `rising` again at every call."""
    return rising[np.searchsorted(rising, codes).clip(max=len(rising) - 1)] == codes


def _spelled_as_in(network: Network, names: list[str]) -> list[str]:
    """The names as the network has them. RegulonDB's regulator AraC is its target araC."""
    genes = list(dict.fromkeys([*network[0], *network[1]]))
    found = {name: genes[at[0]] for name, at in locate(names, genes).items() if len(at) == 1}
    if len(set(map(loose, genes))) < len(genes):  # Case tells genes apart, as the fly's dl and Dl.
        taken = set(names)
        return [name if found.get(name) in taken else found.get(name, name) for name in names]
    first: dict[str, str] = {}
    return [found.get(name) or first.setdefault(loose(name), name) for name in names]


class GoldStandard:
    """It judges the pairs it lists if it lists non-edges, or else its regulators × its genes.

    A pair is known by one integer, so that no table of all pairs is needed. Without direction,
    a pair is judged, or is an edge, if either of its directions is.
    """

    def __init__(self, source: Any, undirected: bool, network: Network) -> None:
        table = read_edges(source, gold=True, network=network)
        self.undirected, self.left_out = undirected, np.zeros(0, np.int64)
        ends, names = pd.factorize(pd.concat([table["regulator"], table["target"]]))
        merged, self.genes = pd.factorize(pd.Index(_spelled_as_in(network, list(names))))
        regulators, targets = merged[ends].reshape(2, -1)
        # A network of many genes and none of the targets would score 0 for want of common names.
        present = pd.Index([*network[0], *network[1]]).unique()
        if len(present.difference(self.genes)) > 4 and not present.isin(self.genes[targets]).any():
            raise self._other_names(network[1], self.genes[pd.unique(targets)])
        self.is_regulator = np.isin(np.arange(len(self.genes)), regulators)
        distinct = regulators != targets
        codes = self._codes(regulators, targets)[distinct]
        is_edge = table["weight"].to_numpy()[distinct] != 0
        self.edges = np.unique(codes[is_edge])
        self.listed = None if is_edge.all() else np.unique(codes)
        self.pairs = self._implied_pairs() if self.listed is None else len(self.listed)
        if not 0 < len(self.edges) < self.pairs:
            raise InputError(
                f"The gold standard has {len(self.edges):,} edges among {self.pairs:,} pairs of "
                "distinct genes. Scoring needs at least one edge and one non-edge."
            )

    def leave_out(self, edges: pd.DataFrame) -> None:
        """Judge these pairs no longer."""
        names = pd.concat([edges["regulator"], edges["target"]])
        codes = self.judge(*positions_of(names, list(self.genes), None).reshape(2, -1))[1]
        self.left_out = np.union1d(self.left_out, codes)
        self.pairs -= len(np.unique(codes))
        self.edges = np.setdiff1d(self.edges, codes)
        if not 0 < len(self.edges) < self.pairs:
            raise InputError(
                "The gold standard's edges are all in the prior, so nothing is left to judge. Use "
                "another gold standard, or see the cross-validation in the run's summary."
            )

    def positions(self, names: Any) -> np.ndarray:
        """Each name's place among the genes, or −1."""
        codes, distinct = pd.Index(names).factorize(use_na_sentinel=False)
        return self.genes.get_indexer(distinct)[codes]

    def judge(self, regulators: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs of positions: the indices of those that are judged, and their codes."""
        codes = self._codes(regulators, targets)
        judged = (regulators >= 0) & (targets >= 0) & (regulators != targets)
        if len(self.left_out):
            judged &= ~among(codes, self.left_out)
        if self.listed is not None:
            judged &= among(codes, self.listed)
        elif self.undirected:
            judged &= self.is_regulator[regulators] | self.is_regulator[targets]
        else:
            judged &= self.is_regulator[regulators]
        return np.flatnonzero(judged), codes[judged]

    def mismatch(self, names: Any) -> InputError:
        """The error for a network with these genes, none of whose pairs is judged."""
        if (self.positions(names) >= 0).sum() > 1:
            return InputError(
                "The gold standard judges no pair of the network. Its regulators are "
                f"{first_few(self.genes[self.is_regulator])}. Check that both files have the "
                "regulator first and the target second, or score without direction."
            )
        return self._other_names(names, self.genes)

    @staticmethod
    def _other_names(names: Any, own: Any) -> InputError:
        return InputError(
            f"The network's genes ({first_few(names)}) do not match the gold standard's "
            f"({first_few(own)}). Use the same kind of gene name in both."
        )

    def _codes(self, regulators: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.undirected:
            regulators, targets = np.minimum(regulators, targets), np.maximum(regulators, targets)
        return regulators.astype(np.int64) * len(self.genes) + targets

    def _implied_pairs(self) -> int:
        regulators = int(self.is_regulator.sum())
        counted_twice = regulators * (regulators - 1) // 2 if self.undirected else 0
        return regulators * (len(self.genes) - 1) - counted_twice
