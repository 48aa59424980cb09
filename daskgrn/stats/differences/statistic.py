"""The test of one pair: Fisher's z of two correlations, with errors taken from the samples.

A sample's *influence* on a correlation r is x·y − r·(x² + y²)/2. Their squares add up to the
variance of r whatever the distribution, so a link that rests on a few cells counts for no more
than those few. With units, the influences of each are added up before they are squared.
"""

import math

import numpy as np

from daskgrn.kernels.jit import inline, kernel
from daskgrn.kernels.simd import fma, load, splat, total
from daskgrn.stats.differences.design import LANES, Layout
from daskgrn.stats.differences.scores import Genes

CHANGES = np.array(["appears", "vanishes", "reverses", "stronger", "weaker"], object)
APPEARS, VANISHES, REVERSES, STRONGER, WEAKER = range(len(CHANGES))
HIGHEST = 0.999  # Beyond this correlation, single precision cannot give the variance.
LINKED_Z = 4.0  # A target with this z-score on either side is in the regulon.
PRESENT_Z = 3.0  # On the weaker side, a link with less is absent,
PRESENT_SHARE = 0.2  # and so is one with less than this share of the other side's strength.
LEAST_EVIDENCE = 1e-30  # That of p = 1, since 0 marks a pair that was not tested.
_RUN = 2048  # Samples that are summed in single precision.


@kernel
def evidence_of(
    x: Genes, y: Genes, rows: np.ndarray, columns: np.ndarray, layout: Layout, details: np.ndarray
) -> np.ndarray:
    """−log10 p, pairs × comparisons: 0 if untested, and negated if the pair is in the regulon.

    Unless it is empty, `details` (pairs × comparisons × 3) gets the two correlations and the kind
    of change. A position of −1 stands for a constant gene.
    """
    groups, by_unit = len(layout.sizes), len(layout.units) > len(layout.sizes)
    evidence = np.zeros((len(rows), len(layout.tested)), np.float32)
    products, r, factor = np.zeros(len(layout.units)), np.zeros(groups), np.zeros(groups)
    shares, by_units = np.zeros(groups), np.zeros((4, layout.units.max() + 1))
    for pair in range(len(rows)):
        i, j = rows[pair], columns[pair]
        if i < 0 or j < 0:
            continue
        for group in range(groups):
            r[group], factor[group] = _correlation(x, y, i, j, layout, group, products)
        for comparison, own in enumerate(layout.tested):
            first, last = layout.first_references[comparison : comparison + 2]
            references, others = layout.references[first:last], 0.0
            for k in references:
                others += layout.freedoms[k] * (factor[k] > 0)
            if not (others and factor[own]):
                continue
            low = likely = high = seen = 0.0
            for at in range(first, last):
                k = layout.references[at]
                share = shares[k] = layout.freedoms[k] * (factor[k] > 0) / others
                low += share * x.bounds[i, at, 0] * y.bounds[j, at, 0]
                likely += share * x.bounds[i, at, 1] * y.bounds[j, at, 1]
                high += share * x.bounds[i, at, 2] * y.bounds[j, at, 2]
                seen += min(x.seen[i, k], y.seen[j, k]) * (factor[k] > 0)
            # A few ranks, or a few counts among zeros, agree fully more often than values do.
            seen = min(seen, others, layout.freedoms[own], x.seen[i, own], y.seen[j, own])
            a, b, errors, floors, worth = _sides(
                own, references, others, 1 - 0.5 / seen, r, factor, shares, layout
            )
            z = _least_z(a, b, low, high, errors, floors)
            found = _minus_log_p(_normal_of_fisher(z, *worth))
            if by_unit and z > 0:
                spread, least, freedom = _between_units(
                    x, y, i, j, layout, comparison, products, r, shares, by_units
                )
                t = _least_z(a, b, low, high, spread, least)
                found = min(found, _minus_log_p_of_t(t, freedom))
            z_a, z_b = a * a / max(errors[0], floors[0]), b * b / max(errors[1], floors[1])
            linked = max(z_a, z_b) >= LINKED_Z**2
            evidence[pair, comparison] = -found if linked else found
            if len(details):
                a, b = a * min(likely, 1.0), b / max(likely, 1.0)
                detail = details[pair, comparison]
                detail[0], detail[1], detail[2] = a, b, _change(a, b, z_a, z_b)
    return evidence


@inline
def _sides(
    own: int,
    references: np.ndarray,
    others: float,
    highest: float,
    r: np.ndarray,
    factor: np.ndarray,
    shares: np.ndarray,
    layout: Layout,
) -> tuple:
    """Both sides' correlations, errors and floors, and the normal samples that each is worth.

    `others` are the degrees of freedom of the `references`, which have these `shares` of them.
    No correlation is taken to be stronger than `highest`.
    """
    freedom = layout.freedoms[own]
    a: float = min(max(r[own], -highest), highest)
    normal_a = (1 - a * a) ** 2 / freedom  # The variance, were the values normal.
    b = normal_b = noise_b = usual_b = 0.0
    for k in references:
        part: float = min(max(r[k], -highest), highest)
        normal = (shares[k] * (1 - part * part)) ** 2 / layout.freedoms[k]
        b, normal_b = b + shares[k] * part, normal_b + normal
        noise_b, usual_b = noise_b + normal * factor[k], usual_b + normal * layout.usual[k]
    # A side may by chance lack the rare samples that make its r vary. The other side shows them,
    # and so do other pairs.
    pooled = (freedom * factor[own] + others * noise_b / normal_b) / (freedom + others)
    least_a, least_b = max(pooled, layout.usual[own]), max(pooled, usual_b / normal_b)
    errors, floors = (
        (normal_a * factor[own], noise_b, 0.0),
        (normal_a * least_a, normal_b * least_b),
    )
    worth = freedom / max(factor[own], least_a), others / max(noise_b / normal_b, least_b)
    return a, b, errors, floors, worth


@inline
def _correlation(
    x: Genes, y: Genes, i: int, j: int, layout: Layout, group: int, products: np.ndarray
) -> tuple[float, float]:
    """A group's r, and its variance as a multiple of that for normal values; 0 if it is silent."""
    if not (x.fourths[i, group] and y.fourths[j, group]):
        return 0.0, 0.0
    r = squares = mixed = 0.0
    from_x, from_y = i * x.scores.shape[1], j * y.scores.shape[1]
    for block in range(layout.first_blocks[group], layout.first_blocks[group + 1]):
        products[block], end = 0.0, layout.starts[block + 1]
        for start in range(layout.starts[block], end, _RUN):
            first = second = third = splat(np.float32(0), LANES)
            for at in range(start, min(start + _RUN, end), LANES):
                u, v = load(x.scores, from_x + at, LANES), load(y.scores, from_y + at, LANES)
                product = u * v
                first, second = first + product, fma(product, product, second)
                third = fma(product, u * u + v * v, third)
            products[block] += total(first)
            squares, mixed = squares + total(second), mixed + total(third)
        r += products[block]
    fourths = x.fourths[i, group] + y.fourths[j, group]
    variance = squares - r * mixed + r * r / 4 * (fourths + 2 * squares)
    r = min(max(r, -HIGHEST), HIGHEST)
    # A sample that decides r draws it so close as to hide its own influence. Its product shows it.
    factor = max(variance / (1 - r * r) ** 2, squares / (1 + 2 * r * r))
    return r, max(layout.sizes[group] * factor, 1e-6)


@inline
def _least_z(a: float, b: float, low: float, high: float, errors: tuple, floors: tuple) -> float:
    """The least z-score of b = ratio × a, over the ratios from `low` to `high`.

    `errors` are the variances of a and b and their covariance, and `floors` other variances.
    """
    if (low * a - b) * (high * a - b) <= 0:
        return 0.0
    z = _z(a, b, low, errors, floors)
    if low < high:
        z = min(z, _z(a, b, high, errors, floors))
    if low < 1 < high:  # There the scaling changes sides, and z has a corner.
        z = min(z, _z(a, b, 1.0, errors, floors))
    return z


@inline
def _z(a: float, b: float, ratio: float, errors: tuple, floors: tuple) -> float:
    """The side that is measured more clearly is scaled down to the other."""
    scale_a, scale_b = min(ratio, 1.0), min(1 / ratio, 1.0)
    a, b = scale_a * a, scale_b * b
    u, v = scale_a / (1 - a * a), scale_b / (1 - b * b)
    variance = max(u * u * errors[0] + v * v * errors[1], u * u * floors[0] + v * v * floors[1])
    gap = math.log((1 + a) * (1 - b) / ((1 - a) * (1 + b))) / 2
    return abs(gap) / math.sqrt(max(variance - 2 * u * v * errors[2], 1e-300))


@inline
def _between_units(
    x: Genes,
    y: Genes,
    i: int,
    j: int,
    layout: Layout,
    comparison: int,
    products: np.ndarray,
    r: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> tuple[tuple[float, float, float], tuple[float, float], float]:
    """The errors and floors for `_least_z` from the scatter of units, and the degrees of freedom.

    `sums` is room for each unit's influence on either side, and its weight there.
    """
    sums[:] = 0
    own, first = layout.tested[comparison], layout.first_references[comparison]
    for at in range(first - 1, layout.first_references[comparison + 1]):
        group, side = (own, 0) if at < first else (layout.references[at], 1)
        share, weight = shares[group] if side else 1.0, 0.0
        blocks = layout.first_blocks[group], layout.first_blocks[group + 1]
        for block in range(*blocks):
            weight += math.sqrt(x.squares[i, block] * y.squares[j, block])
        if not weight:
            continue
        for block in range(*blocks):
            u, v, unit = x.squares[i, block], y.squares[j, block], layout.units[block]
            sums[side, unit] += share * (products[block] - r[group] * (u + v) / 2)
            sums[2 + side, unit] += share * math.sqrt(u * v) / weight
    noise_a = noise_b = both = heavy_a = heavy_b = shared = 0.0
    for unit in range(sums.shape[1]):
        # A unit draws the mean towards itself, and so understates its own error.
        u = sums[0, unit] / math.sqrt(max(1 - sums[2, unit], 1e-9))
        v = sums[1, unit] / math.sqrt(max(1 - sums[3, unit], 1e-9))
        noise_a, noise_b, both = noise_a + u * u, noise_b + v * v, both + u * v
        heavy_a, heavy_b = heavy_a + sums[2, unit] ** 2, heavy_b + sums[3, unit] ** 2
        shared += sums[2, unit] * sums[3, unit]
    if not (0 < heavy_a < 1 and 0 < heavy_b < 1 and noise_a and noise_b):
        return (1.0, 1.0, 0.0), (1.0, 1.0), 0.0
    free_a, free_b = 1 / heavy_a - 1, 1 / heavy_b - 1
    pooled = (free_a * noise_a / heavy_a + free_b * noise_b / heavy_b) / (free_a + free_b)
    freedom = min(
        _satterthwaite(noise_a, noise_b, free_a, free_b),
        _satterthwaite(heavy_a, heavy_b, free_a, free_b),
        4 / (heavy_a + heavy_b + 2 * shared) - 1,  # A unit on both sides counts once.
    )
    return (noise_a, noise_b, both), (pooled * heavy_a, pooled * heavy_b), freedom


@inline
def _satterthwaite(a: float, b: float, free_a: float, free_b: float) -> float:
    return (a + b) ** 2 / (a * a / free_a + b * b / free_b)


@inline
def _normal_of_fisher(z: float, a: float, b: float) -> float:
    """The normal deviate with the tail of Fisher's z, which in m samples falls only as cosh^−m.

    `a` and `b` are the numbers of normal samples that the two sides are worth.
    """
    samples = _satterthwaite(1 / a, 1 / b, a, b)
    x = z / math.sqrt(samples)
    if x < 0.3:
        return z * (1 - x * x / 12)
    return math.sqrt(2 * samples * (x + math.log1p(math.exp(-2 * x)) - math.log(2)))


@inline
def _minus_log_p_of_t(t: float, freedom: float) -> float:
    """Of Student's t: by Hill's (1970) normal deviate, and far out by the incomplete beta."""
    if freedom < 1:
        return LEAST_EVIDENCE
    if t * t < freedom:
        a = freedom - 0.5
        b, y = 48 * a * a, a * math.log1p(t * t / freedom)
        rest = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
        return _minus_log_p(((rest + y + 3) / b + 1) * math.sqrt(y))
    a, x, term, series = freedom / 2, freedom / (freedom + t * t), 1.0, 1.0
    for number in range(20):
        term *= x * (a + 0.5 + number) / (a + 1 + number)
        series += term
    scale = math.lgamma(a + 0.5) - math.lgamma(a + 1) + math.log((1 - x) / math.pi) / 2
    return -(a * math.log(x) + scale + math.log(series)) / math.log(10)


@inline
def _minus_log_p(z: float) -> float:
    if z > 30:  # The tail itself would soon underflow.
        return (z * z / 2 + math.log(z * math.sqrt(math.pi / 2))) / math.log(10)
    return max(-math.log10(math.erfc(z / math.sqrt(2))), LEAST_EVIDENCE)


@inline
def _change(a: float, b: float, squared_z_a: float, squared_z_b: float) -> int:
    gains = abs(a) > abs(b)
    faint = min(abs(a), abs(b)) < PRESENT_SHARE * max(abs(a), abs(b))
    if faint or (squared_z_b if gains else squared_z_a) < PRESENT_Z**2:
        return APPEARS if gains else VANISHES
    return REVERSES if a * b < 0 else STRONGER if gains else WEAKER
