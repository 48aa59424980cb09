"""Relevance networks (Butte and Kohane 2000, Pac Symp Biocomput 5:418): rank by MI itself."""

from dataclasses import dataclass

from daskgrn.methods.base import Context
from daskgrn.pairs.matrix import PairMatrix


@dataclass(frozen=True)
class Relnet:
    name = "relnet"

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        return mi
