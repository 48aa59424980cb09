"""From several kinds of evidence to the chance of an edge, as fitted on the prior itself.

All evidence on a pair was found without the target's own edges. So the fit measures how well new
targets are predicted, and evidence that does not help gets no weight.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from daskgrn.evaluation.curves import Curve

FITTED_PAIRS = 100_000  # Of the edges, and of the other pairs.
PENALTY = 1
# The data always counts a little, so that a regulator's targets stay in the order of their support.
SMALLEST_COEFFICIENT = 0.01
# Less than this is within what priors with shuffled genes reach.
CLEAR_GAIN = 1.1
CLEAR_DEVIANCE = 25


class Evidence(NamedTuple):
    """On some pairs. The arrays broadcast to one shape."""

    shares: np.ndarray  # Of the other examples that are the regulator's targets.
    method: np.ndarray  # The network method's score, in units of its root mean square.
    deviations: Sequence[np.ndarray] = ()  # From each regression.

    def terms(self) -> Iterator[np.ndarray]:
        yield np.log(self.shares)
        yield np.log1p(self.method)
        for deviation in self.deviations:
            yield deviation
            yield np.arcsinh(deviation / self.shares)  # A small regulon needs less to stand out.


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic regression on the terms of the evidence."""

    intercept: float
    coefficients: list[float]
    deviance: float

    @classmethod
    def fit(cls, terms: Sequence[np.ndarray], weights: np.ndarray, counts: np.ndarray) -> Self:
        """For pairs with these `weights` in the prior, each of which stands for `counts` pairs."""
        means = np.mean(terms, axis=1, dtype=float)
        scales = np.std(terms, axis=1, dtype=float) + 1e-6
        design = np.vstack([np.ones(len(weights)), (terms - means[:, None]) / scales[:, None]])

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            odds, penalised = values @ design, np.append(0, values[1:])
            total = counts @ (np.logaddexp(0, odds) - weights * odds)
            slope = design @ (counts * (expit(odds) - weights)) + PENALTY * penalised
            return total + PENALTY * penalised @ penalised / 2, slope

        start = np.append(np.log(np.average(weights, weights=counts)), np.zeros(len(terms)))
        bounds = [(None, None), *((SMALLEST_COEFFICIENT * scale, None) for scale in scales)]
        best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-12})
        coefficients = best.x[1:] / scales
        return cls(float(best.x[0] - coefficients @ means), coefficients.tolist(), 2 * best.fun)

    def chances(self, evidence: Evidence) -> np.ndarray:
        terms = zip(self.coefficients, evidence.terms(), strict=True)
        return expit(sum(factor * term for factor, term in terms) + self.intercept).astype("f4")


class CrossValidation(NamedTuple):
    """How well each target's regulators are found without its own edges, as AUPRC."""

    auprc: float
    baseline: float  # Of ranking by each regulator's number of targets.
    data_helps: bool


def calibrate(
    evidence: Evidence, weights: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> tuple[Calibration, Calibration, float]:
    """With all the evidence, and without the regressions; and the deviance that the data explains.

    `weights` are regulators × examples, and `counts` say how many pairs each stands for.
    """
    chosen, thinning = [], []
    for kind in weights > 0, weights == 0:
        places = np.flatnonzero(kind & (counts > 0))
        chosen.append(rng.choice(places, min(len(places), FITTED_PAIRS), replace=False))
        thinning.append(np.full(len(chosen[-1]), len(places) / max(1, len(chosen[-1]))))
    picked = np.concatenate(chosen)
    terms = [term.ravel()[picked] for term in evidence.terms()]
    pairs = weights.ravel()[picked], counts.ravel()[picked] * np.concatenate(thinning)
    whole, method, shares = (
        Calibration.fit(some, *pairs) for some in (terms, terms[:2], terms[:1])
    )
    return whole, method, shares.deviance - whole.deviance


def cross_validation(
    deviance: float, chances: np.ndarray, totals: np.ndarray, is_edge: np.ndarray
) -> CrossValidation:
    """For pairs with these predicted `chances`, whose regulators have these `totals` of targets."""
    auprc, baseline = (
        Curve.of(scores, is_edge, len(is_edge), int(is_edge.sum())).auprc()
        for scores in (chances, totals)
    )
    clear = auprc > CLEAR_GAIN * baseline and deviance > CLEAR_DEVIANCE
    return CrossValidation(auprc, baseline, bool(clear))
