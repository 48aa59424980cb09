"""How much weaker a gene's links may look in one group than in another, with no change in them.

Counting noise weakens a correlation by a factor for each gene, which follows from its level and
its dispersion, as in CS-CORE (Su et al. 2023). A wider spread may be a change of scale, which
weakens nothing, or added noise, which weakens links by the ratio of the spreads.
"""

from typing import NamedTuple

import numpy as np

from daskgrn.stats.differences.design import Layout

MARGIN = 1.25  # The model of counts is rough, so its effect may be this much larger, or none.
SIGNAL_SHARE = 0.25  # Counts have technical dispersion too, above which a wider signal rises.
MOST_NOISE = 1.5  # The ratio of spreads that noise may explain in continuous values.
CLEAR_ERRORS = 1.5  # Standard errors by which a group's spread must differ from the others'.
MIN_DISPERSION, MAX_DISPERSION = 0.01, 200.0
_BISECTIONS = 24


class Noise(NamedTuple):
    """For each gene in a group. All are 0 where it is silent."""

    spread: np.ndarray  # The dispersion of counts, or else ln(variance).
    error: np.ndarray  # The variance of that estimate.
    level: np.ndarray  # The typical count, or else the share of the variance that ranks keep.


def noise_of_values(residuals: np.ndarray, ranked: np.ndarray, shown: np.ndarray) -> Noise:
    """`shown` is the share of a gene's values that are not tied at its least."""
    largest = abs(residuals).max(1).clip(np.finfo(float).tiny)  # So that no square overflows.
    squares = np.square(residuals / largest[:, None])
    variance = squares.mean(1).clip(1e-30)
    error = np.maximum(squares.var(1) / variance**2, 2) / residuals.shape[1]
    kept = np.minimum(np.square(ranked).mean(1), shown)
    return Noise(np.log(variance) + 2 * np.log(largest), error, kept)


def noise_of_counts(counts: np.ndarray, expected: np.ndarray, terms: int) -> Noise:
    """The negative binomial dispersion φ, from a bounded moment, since a few cells rule a variance.

    With t = mean ÷ (1 + mean), the expectation of t^count is (1 + φt)^(−1/φ).
    """
    samples, level = counts.shape[1], expected.mean(1)
    t = (expected / (1 + expected)).clip(1e-12)
    excess = np.exp(counts * np.log(t)) - np.exp(-t)  # Over that of Poisson counts.
    typical = np.sqrt(np.square(t).mean(1))

    def moment(dispersion: np.ndarray) -> np.ndarray:
        return np.exp(-np.log1p(dispersion * typical) / dispersion)

    target = excess.mean(1) + np.exp(-typical)
    low, high = (np.full(len(counts), np.log(x)) for x in (MIN_DISPERSION, MAX_DISPERSION))
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        above = moment(np.exp(middle)) > target
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    dispersion = np.exp(low)
    # A count moves the moment directly, and through the fitted level.
    pull = moment(dispersion) / (1 + dispersion * typical) * t.mean(1) / level
    influence = excess + pull[:, None] * (counts - expected)
    gain = (moment(1.01 * dispersion) - moment(dispersion)) / (0.01 * dispersion)
    dispersion += terms / (samples - terms) * (dispersion + 1 / level)  # What the fit took up.
    return Noise(dispersion, influence.var(1).clip(1e-12) / samples / gain**2, level)


def bounds(noise: Noise, layout: Layout, counts: bool) -> np.ndarray:
    """The least, likeliest and greatest ratio of a gene's links in a reference to its group's.

    `noise` is genes × groups, and the result genes × `layout.references` × 3.
    """
    heard = noise.error > 0
    spread, level = _pooled_unless_clear(noise), np.where(heard, noise.level, 1)
    if counts:
        spread = np.where(heard, spread, 1)
        # The variance of the true level's logarithm, and the share of the counts' that is true.
        spread, level = np.log(np.log1p(spread)), spread * level / (1 + spread * level)
    own = layout.tested.repeat(np.diff(layout.first_references))
    clearer, wider = ((x[:, layout.references] - x[:, own]) / 2 for x in (np.log(level), spread))
    least, most = np.minimum(MARGIN * clearer, 0), np.maximum(MARGIN * clearer, 0)
    wider = wider if counts else wider.clip(-np.log(MOST_NOISE), np.log(MOST_NOISE))
    signal = SIGNAL_SHARE * counts * wider
    ends = least + np.minimum(-wider, signal), most + np.maximum(-wider, signal)
    ratios = np.stack([ends[0], counts * clearer, ends[1]], 2)
    return np.exp(ratios.clip(-10, 10))


def _pooled_unless_clear(noise: Noise) -> np.ndarray:
    """Each group's spread, drawn to that of all groups unless it clearly differs."""
    heard = noise.error > 0
    weights = heard / np.where(heard, noise.error, 1)
    total = weights.sum(1, keepdims=True).clip(1e-300)
    pooled = (weights * noise.spread).sum(1, keepdims=True) / total
    gap = (noise.spread - pooled) * heard
    chance = CLEAR_ERRORS**2 * (noise.error - 1 / total).clip(0)
    return pooled + gap * (1 - chance / np.maximum(gap**2, chance).clip(1e-300))
