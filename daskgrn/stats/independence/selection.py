"""The default Z: the few genes that could explain a pair's dependence, by forward selection.

A gene that predicts neither side, or only one, cannot be a shared cause and would blur the
kernel. So Z grows by the gene that best predicts both sides, given the genes already in it.
A gain is twice the log-likelihood that one term adds to a linear model: χ² with one degree of
freedom if the term is unrelated.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

CANDIDATES = 100  # MI neighbours of each tested gene: a regulator can rank behind many siblings.
MAX_GIVEN = 8  # An isotropic kernel resolves few dimensions.
SAMPLES_PER_GIVEN = 10
PLAUSIBLE = 3.84  # A gain at p = 0.05.
# A gain, and the sum of two, at p = 0.001: few of a pair's candidates reach them by chance.
CLEAR, CLEAR_SUM = 10.83, 13.82
TERMS = 3
NOTHING = 1e-9  # Of a term's squared length: what rounding leaves of one that is explained.


def rank_terms(values: np.ndarray) -> np.ndarray:
    """Genes × TERMS × samples: normal scores, and a square and a cube of the ranks.

    Ranks keep a few outliers from choosing Z. Each term has mean 0, and length 1 or 0.
    """
    shares = (rankdata(values, axis=1) - 0.5) / values.shape[1]
    even = 2 * shares - 1
    terms = np.stack([ndtri(shares), even * even, even * (even * even - 0.6)], axis=1)
    terms -= terms.mean(2, keepdims=True)
    return terms / np.sqrt(np.maximum(np.square(terms).sum(2, keepdims=True), NOTHING))


def choose_given(x: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> list[list[int]]:
    """One or two choices of Z, as rows of `candidates`. All arguments are `rank_terms`.

    A common child creates a dependence, but it looks just like one of two shared causes that
    cancel. So if Z holds such a gene, a second Z does without, and a link must survive both.
    """
    chosen, doubtful = _forward(x, y, candidates, children=True)
    return [chosen, _forward(x, y, candidates, children=False)[0]] if doubtful else [chosen]


def _forward(
    x: np.ndarray, y: np.ndarray, candidates: np.ndarray, *, children: bool
) -> tuple[list[int], bool]:
    """Z, and whether it holds a gene that may be a common child."""
    chosen: list[int] = []
    doubtful = spent = False
    samples = x.shape[2]
    while len(chosen) < min(MAX_GIVEN, samples // SAMPLES_PER_GIVEN, len(candidates)):
        freedom = samples - 2 - TERMS * len(chosen)
        first, second = _closest(x, y, freedom)
        gains = np.array([_gains(side, candidates, freedom) for side in (first, second)])
        childlike = _childlike(first[0], second[0], candidates[:, 0], freedom)
        eligible = (gains.min(0) > PLAUSIBLE) & (gains.sum(0) > CLEAR_SUM) & (children | ~childlike)
        if not eligible.any():
            break
        best = int(np.where(eligible, gains.sum(0), 0).argmax())
        # A regulator's other targets are one-sided, and together they would replace it and hide
        # its links. But so is a shared cause that one side follows closely, so one may enter.
        if _one_sided(first, second, candidates[best], freedom):
            if spent:
                break
            spent = True
        chosen.append(best)
        doubtful |= bool(childlike[best])
        x, y, candidates = (_without(terms, candidates[best]) for terms in (x, y, candidates))
    return chosen, doubtful


def _closest(x: np.ndarray, y: np.ndarray, freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """A gene from each side. For sets, those whose dependence most needs explaining."""
    if len(x) == len(y) == 1:
        return x[0], y[0]
    first, second = divmod(int(np.argmax([_gains(gene, y, freedom) for gene in x])), len(y))
    return x[first], y[second]


def _gains(gene: np.ndarray, predictors: np.ndarray, freedom: int) -> np.ndarray:
    """Each predictor's best gain for the gene's level or, through its square, for its spread."""
    explained = _correlations(predictors.reshape(-1, gene.shape[1]), gene[:2]) ** 2
    gains = -freedom * np.log(np.maximum(1 - explained, NOTHING)).reshape(-1, TERMS, 2)
    # Curved terms pay the threshold again, or their extra tries would let in unrelated genes.
    gains[:, 1:] -= PLAUSIBLE
    gains[:, :, 1] -= PLAUSIBLE
    return gains.max((1, 2))


def _one_sided(first: np.ndarray, second: np.ndarray, gene: np.ndarray, freedom: int) -> bool:
    """Whether, once the opposite side is known, `gene` clearly predicts just one side."""
    less, more = sorted(
        _gains(_without(side, other), _without(gene, other), freedom - TERMS)[0]
        for side, other in ((first, second), (second, first))
    )
    return less < PLAUSIBLE and more > less + CLEAR


def _childlike(x: np.ndarray, y: np.ndarray, genes: np.ndarray, freedom: int) -> np.ndarray:
    """Marks the genes given which the correlation of x and y clearly grows, or changes sign."""
    pair = np.array([x, y])
    before, (with_x, with_y) = _correlations(pair, pair)[0, 1], _correlations(pair, genes)
    left = np.maximum((1 - with_x**2) * (1 - with_y**2), NOTHING)
    after = (before - with_x * with_y) / np.sqrt(left)
    return np.abs(after - before / 2) > abs(before) / 2 + np.sqrt(PLAUSIBLE / freedom)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = (np.maximum(np.einsum("ij,ij->i", rows, rows), NOTHING) for rows in (first, second))
    return first @ second.T / np.sqrt(np.outer(*squares))


def _without(terms: np.ndarray, gene: np.ndarray) -> np.ndarray:
    """What the terms of `gene` leave unexplained. With few distinct values, they are collinear."""
    squares, vectors = np.linalg.eigh(gene @ gene.T)
    kept = squares > NOTHING
    basis = (vectors[:, kept] / np.sqrt(squares[kept])).T @ gene
    rows = terms.reshape(-1, gene.shape[1])
    return (rows - rows @ basis.T @ basis).reshape(terms.shape)
