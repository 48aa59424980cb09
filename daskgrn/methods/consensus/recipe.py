"""The constants of the consensus method. They are the same for all data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Other values than the defaults serve only to measure what each part adds."""

    # The three kinds of evidence are z-scores, and count alike.
    mi: float = 1
    ridge_on_regulators: float = 1
    ridge_on_all: float = 1

    # As if noise of half a gene's variance were added: typical for expression data, and enough
    # that regulators which move together share a target, and none wins it by chance.
    penalty: float = 0.5

    # About the size of an operon or a small pathway. Two rounds reach the rest of a regulon.
    neighbours: int = 10
    rounds: int = 2

    # Each prior changes a score by a fifth at most, so where it is wrong the evidence still rules.
    abundance: float = 0.2
    direction: float = 0.2

    # A target's background holds this many typical values besides its own, which is what lets
    # a list of one regulator be scored. It hardly matters beyond fifty regulators.
    borrowed: int = 10
