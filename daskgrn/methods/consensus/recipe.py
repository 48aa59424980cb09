"""The constants of the consensus method. They are the same for all data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Other values than the defaults serve only to measure what each part adds."""

    # About the size of an operon or a small pathway. Two rounds reach the rest of a regulon.
    neighbours: int = 10
    rounds: int = 2

    # A programme of n genes has an eigenvalue near n. Flattening those above this share of the
    # genes keeps broad programmes, such as growth, from making all genes alike.
    flattening: float = 1 / 300

    # Strong, so that regulators which move together share a target, and none wins it by chance.
    penalty: float = 2

    # The direct evidence is the geometric mean of MI and the coefficient, so it needs both.
    share_of_mi: float = 0.5
    direct: float = 1

    # Among a few dozen genes, the nearest ten are no module. So the modules' weight grows with
    # the genes, up to a limit at which the direct evidence still parts similar regulators.
    modules: float = 2
    genes_for_full_weight: int = 2000

    # Each prior changes a score by about a quarter at most, so the evidence still rules.
    abundance: float = 0.25
    direction: float = 0.25
