"""The default Z: the few genes that could explain a pair's dependence, by forward selection.

A gene that predicts neither side, or only one, cannot be a shared cause and would blur the
kernel. So Z grows by the gene that best predicts both sides, given the genes already in it.
A gain is twice the log-likelihood that one term adds to a linear model: χ² with one degree of
freedom if the term is unrelated.

Only the terms' inner products are needed. "Products" are those of one gene's terms with all terms,
and "squares" those of each term with itself, both less what Z explains.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from daskgrn.kernels.jit import kernel
from daskgrn.stats.independence.terms import NOTHING, TERMS, RankedGenes

CANDIDATES = 100  # MI neighbours of each tested gene: a regulator can rank behind many siblings.
MAX_GIVEN = 8  # An isotropic kernel resolves few dimensions.
SAMPLES_PER_GIVEN = 10
PLAUSIBLE = 3.84  # A gain at p = 0.05.
# A gain, and the sum of two, at p = 0.001: few of a pair's candidates reach them by chance.
CLEAR, CLEAR_SUM = 10.83, 13.82
EQUAL = 1e-6  # Gains that differ by less are tied, and the earlier candidate wins.


def choose_given(
    ranked: RankedGenes, x: np.ndarray, y: np.ndarray, candidates: np.ndarray
) -> list[np.ndarray]:
    """One or two choices of Z among `candidates`. All are positions in `ranked`.

    A common child creates a dependence, but it looks just like one of two shared causes that
    cancel. So if Z holds such a gene, a second Z does without, and a link must survive both.
    """
    genes = np.concatenate([x, y, candidates])
    products = cache(lambda gene: ranked.products(genes[gene], genes))
    squares = (ranked.scales[genes] > 0).ravel().astype(float)
    problem = products, squares, len(x), len(y), len(ranked.table) // 2
    chosen, doubtful = _forward(*problem, children=True)
    choices = [chosen, _forward(*problem, children=False)[0]] if doubtful else [chosen]
    return [genes[choice] for choice in choices]


def _forward(
    products: Callable[[int], np.ndarray],
    squares: np.ndarray,
    in_x: int,
    in_y: int,
    samples: int,
    *,
    children: bool,
) -> tuple[list[int], bool]:
    """Z, and whether it holds a gene that may be a common child. The tested genes come first."""
    chosen: list[int] = []
    doubtful = spent = False
    tested, basis = in_x + in_y, np.empty((0, len(squares)))

    def left(gene: int) -> np.ndarray:
        return products(gene) - basis[:, TERMS * gene : TERMS * (gene + 1)].T @ basis

    while len(chosen) < min(MAX_GIVEN, samples // SAMPLES_PER_GIVEN):
        freedom, x, y = samples - 2 - TERMS * len(chosen), 0, 1
        if tested > 2:  # For sets, the two members whose dependence most needs explaining.
            gains = [
                _gains(left(gene), gene, squares, freedom)[in_x:tested] for gene in range(in_x)
            ]
            x, y = divmod(int(np.argmax(gains)), in_y)
            y += in_x
        first, second = left(x), left(y)
        best, childlike = _best(first, second, x, y, squares, tested, freedom, children)
        if best < 0:
            break
        third = left(best)
        # A regulator's other targets are one-sided, and together they would replace it and hide
        # its links. But so is a shared cause that one side follows closely, so one may enter.
        if _one_sided(first, second, x, y, best, squares, freedom):
            if spent:
                break
            spent = True
        chosen.append(best)
        doubtful |= childlike
        added, squares = _explained(third, best, squares)
        basis = np.concatenate([basis, added])
    return chosen, doubtful


@kernel
def _best(
    first: np.ndarray,
    second: np.ndarray,
    x: int,
    y: int,
    squares: np.ndarray,
    tested: int,
    freedom: int,
    children: bool,
) -> tuple[int, bool]:
    """The candidate that best predicts both x and y, or −1; and whether it is childlike."""
    for_x, for_y = _gains(first, x, squares, freedom), _gains(second, y, squares, freedom)
    best, most, doubtful = -1, CLEAR_SUM, False
    for gene in range(tested, len(for_x)):
        if min(for_x[gene], for_y[gene]) > PLAUSIBLE and for_x[gene] + for_y[gene] > most + EQUAL:
            childlike = _childlike(first, second, x, y, gene, squares, freedom)
            if children or not childlike:
                best, most, doubtful = gene, for_x[gene] + for_y[gene], childlike
    return best, doubtful


@kernel
def _correlation(product: float, square: float, other: float) -> float:
    return product / np.sqrt(max(square, NOTHING) * max(other, NOTHING))


@kernel
def _gains(products: np.ndarray, gene: int, squares: np.ndarray, freedom: int) -> np.ndarray:
    """Each predictor's best gain for the gene's level or, through its square, for its spread."""
    # Curved terms pay the threshold again, or their extra tries would let in unrelated genes.
    toll, gains = np.exp(PLAUSIBLE / freedom), np.empty(len(squares) // TERMS)
    for predictor in range(len(gains)):
        least = 1.0
        for term in range(TERMS):
            at = TERMS * predictor + term
            for own in range(2):
                share = (
                    _correlation(products[own, at], squares[TERMS * gene + own], squares[at]) ** 2
                )
                left = max(1 - share, NOTHING) * (toll if term else 1) * (toll if own else 1)
                least = min(least, left)
        gains[predictor] = -freedom * np.log(least)
    return gains


@kernel
def _one_sided(
    first: np.ndarray,
    second: np.ndarray,
    x: int,
    y: int,
    gene: int,
    squares: np.ndarray,
    freedom: int,
) -> bool:
    """Whether, once the opposite side is known, `gene` clearly predicts just one side."""
    for_x = _gain_given(first, second, x, y, gene, squares, freedom - TERMS)
    for_y = _gain_given(second, first, y, x, gene, squares, freedom - TERMS)
    return min(for_x, for_y) < PLAUSIBLE and abs(for_x - for_y) > CLEAR


@kernel
def _gain_given(
    first: np.ndarray,
    second: np.ndarray,
    x: int,
    y: int,
    gene: int,
    squares: np.ndarray,
    freedom: int,
) -> float:
    """The gain of `gene` for x, once y is known."""
    basis, squares = _explained(second, y, squares)
    products = first.copy()
    for own in range(2):
        for at in range(TERMS * gene, TERMS * (gene + 1)):
            for term in range(TERMS):
                products[own, at] -= basis[term, TERMS * x + own] * basis[term, at]
    return _gains(products, x, squares, freedom)[gene]


@kernel
def _childlike(
    first: np.ndarray,
    second: np.ndarray,
    x: int,
    y: int,
    gene: int,
    squares: np.ndarray,
    freedom: int,
) -> bool:
    """Whether, given `gene`, the correlation of x and y clearly grows, or changes sign."""
    x, y, gene = TERMS * x, TERMS * y, TERMS * gene
    before = _correlation(first[0, y], squares[x], squares[y])
    with_x = _correlation(first[0, gene], squares[x], squares[gene])
    with_y = _correlation(second[0, gene], squares[y], squares[gene])
    after = (before - with_x * with_y) / np.sqrt(max((1 - with_x**2) * (1 - with_y**2), NOTHING))
    return abs(after - before / 2) > abs(before) / 2 + np.sqrt(PLAUSIBLE / freedom)


@kernel
def _explained(
    products: np.ndarray, gene: int, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """All terms along an orthonormal basis of the gene's, and the squares that this leaves.

    A gene with few distinct values has collinear terms, and so rows of zeros.
    """
    basis, squares = products.copy(), squares.copy()
    for term in range(TERMS):
        row, own = basis[term], TERMS * gene + term
        for earlier in range(term):
            weight = basis[earlier, own]
            for at in range(len(row)):
                row[at] -= weight * basis[earlier, at]
        scale = 1 / np.sqrt(row[own]) if row[own] > NOTHING else 0.0
        for at in range(len(row)):
            row[at] *= scale
            squares[at] -= row[at] ** 2
    return basis, squares
