"""Each numerical piece of the independence test against a plain version of it."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from daskgrn.stats.independence import hkrr, selection, shifts
from daskgrn.stats.independence.hsic import (
    centred_gram,
    hsic,
    hsic_of_features,
    leading_features,
    squared_distances,
)
from daskgrn.stats.independence.low_rank import gaussian_features, principal_components
from daskgrn.stats.independence.permutations import (
    RANK,
    null_of_features,
    null_of_grams,
    permutation_test,
)
from daskgrn.stats.independence.ridge import BAND, FullKernel, LowRankKernel
from daskgrn.stats.independence.settings import PRESETS
from daskgrn.stats.independence.spaces import FullSpace, LowRankSpace
from daskgrn.stats.independence.terms import ranked_genes

BETA = 0.25


def gaussian(genes, beta=BETA):
    samples = np.atleast_2d(genes).T
    return np.exp(-beta * ((samples[:, None] - samples) ** 2).sum(2))


def gram(genes):
    return centred_gram(squared_distances(np.atleast_2d(genes)), BETA)


def components(genes, rank):
    return principal_components(gaussian_features(np.atleast_2d(genes), BETA, rank))


def plain_hsic(x, y):
    centring = np.eye(len(y)) - 1 / len(y)
    return np.trace(gaussian(x) @ centring @ gaussian(y) @ centring) / len(y) ** 2


def refit_residuals(kernel, y, ridges):
    residuals = []
    for left_out, kept in enumerate(~np.eye(len(y), dtype=bool)):
        ones = np.ones((len(y) - 1, 1))
        system = np.block([[kernel[np.ix_(kept, kept)] + np.diag(ridges[kept]), ones], [ones.T, 0]])
        *alpha, bias = np.linalg.solve(system, [*y[kept], 0])
        residuals.append(y[left_out] - kernel[left_out, kept] @ alpha - bias)
    return residuals


def nulls(x, y):
    features = (leading_features(gene, BETA, RANK) for gene in (x, y))
    return null_of_features(*features), null_of_grams(gram(x), gram(y))


@given(st.integers(0, 99), st.integers(5, 30))
def test_leave_one_out_residuals_equal_refits(seed, samples):
    random = np.random.default_rng(seed)
    kernel, y = gaussian(random.normal(size=(3, samples))), random.normal(5, 1, samples)
    ridges = random.lognormal(-1, 1, samples)
    found = FullKernel(kernel).fit(y, ridges)[1]
    np.testing.assert_allclose(found, refit_residuals(kernel, y, ridges), atol=1e-9)
    grid = np.array([3, 0.01])
    by_ridge = FullKernel(kernel).residuals_by_ridge(y[None], grid)[0]
    for ridge, found in zip(grid, by_ridge, strict=True):
        expected = refit_residuals(kernel, y, np.full(samples, ridge))
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_newton_steps_reach_the_penalised_optimum():
    random = np.random.default_rng(0)
    z = random.normal(size=40)
    kernel, squares = gaussian(z), (np.exp(z) * random.normal(size=40)) ** 2

    def objective(weights):
        log_sigma = kernel @ weights[1:] + weights[0]
        penalty = weights[1:] @ kernel @ weights[1:]
        return (squares / 2 * np.exp(-2 * log_sigma) + log_sigma).sum() + penalty / 2

    best = optimize.minimize(objective, np.zeros(41)).x
    far = np.full(40, 3.0)
    found = hkrr._fit_spread(
        squares, hkrr._Model(FullKernel(kernel), 1), hkrr._Spread(far, 0 * far, far)
    )
    np.testing.assert_allclose(found.log_sigma, kernel @ best[1:] + best[0], atol=0.01)


@pytest.mark.parametrize("low_rank", [False, True])
def test_the_fit_recovers_a_known_mean_and_sigma(low_rank):
    random = np.random.default_rng(0)
    z = random.uniform(-2, 2, 500)
    sigma, noise = 0.3 * np.exp(0.6 * z), random.normal(size=(2, 500))
    genes = np.sin(2 * z) + noise * [sigma, np.full(500, 0.3)]
    grid = PRESETS["scaled"]
    space = LowRankSpace(z[None], grid) if low_rank else FullSpace(squared_distances(z[None]), grid)
    varying, level = hkrr.regress(genes, *space.kernels(), grid)
    assert np.abs(np.log(varying.sigma / sigma)).mean() < 0.1
    assert np.corrcoef(varying.residuals / varying.sigma, noise[0])[0, 1] > 0.97
    np.testing.assert_allclose(level.sigma, 0.3, rtol=0.15)


@given(st.integers(0, 99), st.integers(4, 25), st.integers(1, 3))
def test_hsic_and_its_jackknife_equal_plain_versions(seed, samples, genes):
    values = np.random.default_rng(seed).normal(size=(genes + 1, samples))
    x, y = values[1:], values[0] + values[1] ** 2
    without = [plain_hsic(x[:, kept], y[kept]) for kept in ~np.eye(samples, dtype=bool)]
    error = np.sqrt((samples - 1) / samples * ((without - np.mean(without)) ** 2).sum())
    np.testing.assert_allclose(hsic(gram(x), gram(y)), [plain_hsic(x, y), error], rtol=1e-8)
    features = (components(side, samples)[1] for side in (x, y))
    np.testing.assert_allclose(hsic_of_features(*features), [plain_hsic(x, y), error], rtol=1e-5)


def test_hsic_agrees_with_hyppo():
    steps = np.arange(40.0)
    x = np.sin(steps * 1.7)
    first, second = gram(x), gram(x**2 + 0.5 * np.cos(steps * 2.9))
    scale = np.sqrt(hsic(first, first)[0] * hsic(second, second)[0])
    # hyppo 0.5.2: Hsic(compute_kernel="rbf", gamma=0.25, bias=True).statistic, a normalised root.
    assert np.sqrt(hsic(first, second)[0] / scale) == pytest.approx(0.07372882733601388, rel=1e-9)


@given(st.integers(0, 99), st.integers(10, 60))
def test_permuted_statistics_equal_plain_ones(seed, samples):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, samples))
    draws = random.integers(2**32, size=(3, samples), dtype=np.uint32)
    order, expected = list(range(samples)), []
    for row in draws:
        for here, draw in enumerate(row):
            other = here + (int(draw) * (samples - here) >> 32)
            order[here], order[other] = order[other], order[here]
        expected.append(plain_hsic(x, y[order]))
    for null in nulls(x, y):
        found = null.statistics(null.first, null.second, draws)
        np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("y", [[0.3, -1, 2, 0.1, 1.5, -0.6], [0.0, 0, 1, 0, 1, 0]])
def test_p_value_and_reliability_match_all_permutations(y):
    x, y = np.array([0.1, -0.8, 1.2, 0.9, 0.5, -2]), np.array(y)
    everything = np.array([plain_hsic(x, np.array(order)) for order in itertools.permutations(y)])
    observed, error = hsic(gram(x), gram(y))
    options = error, 100_000, 10**6, np.random.default_rng(0)
    turned = shifts.shift_test(components(x, 6)[1], components(y, 6)[1], *options)
    for found in (turned, *(permutation_test(null, *options) for null in nulls(x, y))):
        assert found.p_value == pytest.approx((everything >= observed - 1e-12).mean(), abs=0.005)
        near = (np.abs(everything - observed) <= error).mean()
        assert found.reliability == pytest.approx(near, abs=0.005)


def test_stopping_early_keeps_p_values_uniform():
    random = np.random.default_rng(0)
    tests = [
        permutation_test(nulls(*random.normal(size=(2, 30)))[0], 0, 2_000, 100, random)
        for _ in range(1_500)
    ]
    assert stats.kstest([test.p_value for test in tests], "uniform").pvalue > 0.01
    assert np.median([test.permutations for test in tests]) < 250


def test_p_is_never_zero_and_memory_ignores_the_permutations():
    x = np.random.default_rng(0).normal(size=50)
    null = nulls(x, x)[0]
    for limit in (100, 1_000_000):
        tracemalloc.start()
        found = permutation_test(null, 0, limit, 100, np.random.default_rng(0))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (found.p_value, found.permutations) == (1 / (limit + 1), limit)
    assert peak < 4e6  # The statistics alone would take twice this.


@pytest.mark.parametrize("samples", [40, 2_500])
@pytest.mark.parametrize("counts", [False, True])
def test_features_give_the_kernel(samples, counts):
    random = np.random.default_rng(0)
    points = random.poisson(0.2, (2, samples)) if counts else random.uniform(-2, 2, (2, samples))
    points[0, 7] = 30  # Far from the rest, and so a landmark of its own.
    features = gaussian_features(points.astype(float), BETA, 64)
    np.testing.assert_allclose(features[:50] @ features.T, gaussian(points)[:50], atol=1e-4)


@pytest.mark.parametrize("samples", [12, BAND + 30])
def test_ridge_on_features_equals_ridge_on_their_kernel(samples):
    random = np.random.default_rng(0)
    features, genes = random.normal(1, 1, (samples, 5)), random.normal(5, 1, (2, samples))
    narrow = LowRankKernel(*principal_components(features.copy()))
    whole, ridges = FullKernel(features @ features.T), random.lognormal(-1, 1, samples)
    np.testing.assert_allclose(narrow.fit(genes[0], ridges), whole.fit(genes[0], ridges), atol=1e-8)
    found, expected = (kernel.residuals_by_ridge(genes, ridges[:3]) for kernel in (narrow, whole))
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("samples", "start", "stop"), [(10, 0, 10), (131, 0, 131), (300, 128, 300), (1_201, 90, 1_201)]
)
@pytest.mark.parametrize("widths", [(1, 1), (4, 3), (7, 9)])
def test_shifted_statistics_equal_plain_ones(samples, start, stop, widths):
    random = np.random.default_rng(0)
    first, second = (random.normal(size=(samples, width)).astype(np.float32) for width in widths)
    rings = np.array([random.permutation(samples) for _ in range(2)])
    expected = [
        [np.square(first.T @ second[np.roll(ring, -k)] / samples).sum() for k in range(start, stop)]
        for ring in rings
    ]
    found = shifts.shifted_statistics(first, second, rings, start, stop)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("samples", [12, 300, 1_500])
def test_shifts_keep_p_values_uniform(samples):
    """The first side is sorted, as cells often are, which a ring in that order would follow."""
    random = np.random.default_rng(0)
    first = components(np.sort(random.normal(size=samples)), 4)[1]
    second = components(random.exponential(size=samples), 4)[1]
    found = [
        shifts.shift_test(first, random.permutation(second), 0, 2_000, 100, random).p_value
        for _ in range(1_000)
    ]
    assert stats.kstest(found, "uniform").pvalue > 0.01


@pytest.mark.parametrize("limit", [1, 127, 128, 1_024, 2_999, 3_000, 7_000])
def test_shifts_end_at_the_limit(limit):
    random = np.random.default_rng(0)
    side = components(random.normal(size=3_000), 4)[1]
    found = shifts.shift_test(side, side, 0, limit, 100, random)
    assert (found.p_value, found.permutations) == (1 / (limit + 1), limit)


def plain_terms(values):
    shares = (stats.rankdata(values, axis=1) - 0.5) / values.shape[1]
    even = 2 * shares - 1
    terms = np.stack([stats.norm.ppf(shares), even**2, even**3 - 0.6 * even], axis=1)
    terms -= terms.mean(2, keepdims=True)
    return terms / np.maximum(np.linalg.norm(terms, axis=2, keepdims=True), 1e-4)


@given(st.integers(0, 99), st.integers(10, 40))
def test_products_of_terms_equal_plain_ones(seed, samples):
    random = np.random.default_rng(seed)
    counts = random.poisson([[0], [0.1], [0.7], [5]], (4, samples))
    values = np.vstack([counts, -counts, np.arange(samples) % 2, random.normal(size=samples)])
    ranked, genes = ranked_genes([values[:1], values[1:3], values[3:]], samples), np.arange(10)
    np.testing.assert_array_equal(ranked.dense(genes[::-1]), values[::-1])
    terms = plain_terms(values)
    for gene in genes:
        expected = terms[gene] @ terms.reshape(-1, samples).T
        np.testing.assert_allclose(ranked.products(gene, genes), expected, atol=1e-8)


def plain_choice(terms, children):
    """Forward selection for genes 0 and 1, by least squares on the terms themselves."""
    samples, chosen, doubtful, spent = terms.shape[2], [], False, False

    def without(genes):
        basis, rows = terms[genes].reshape(-1, samples).T, terms.reshape(-1, samples).T
        return (rows - basis @ np.linalg.lstsq(basis, rows, 1e-6)[0]).T.reshape(terms.shape)

    def correlation(a, b):
        return a @ b / np.sqrt(max(a @ a, 1e-9) * max(b @ b, 1e-9))

    def gain(side, gene, freedom):
        return max(
            -freedom * np.log(1 - correlation(side[i], gene[j]) ** 2) - 3.84 * (i + (j > 0))
            for i in range(2)
            for j in range(3)
        )

    while len(chosen) < 8:
        left, freedom, options = without(chosen), samples - 2 - 3 * len(chosen), []
        for gene in range(2, len(terms)):
            gains = [gain(side, left[gene], freedom) for side in left[:2]]
            before, a, b = (
                correlation(*left[[i, j], 0]) for i, j in ((0, 1), (0, gene), (1, gene))
            )
            after = (before - a * b) / np.sqrt((1 - a * a) * (1 - b * b))
            child = abs(after - before / 2) > abs(before) / 2 + np.sqrt(3.84 / freedom)
            if min(gains) > 3.84 and sum(gains) > 13.82 and (children or not child):
                options.append((sum(gains), gene, child))
        if not options:
            break
        _, best, child = max(options)
        less, more = sorted(
            gain(*without([*chosen, 1 - s])[[s, best]], freedom - 3) for s in (0, 1)
        )
        if less < 3.84 and more > less + 10.83:
            if spent:
                break
            spent = True
        chosen.append(best)
        doubtful |= child
    return [chosen, *plain_choice(terms, False)] if doubtful and children else [chosen]


@pytest.mark.parametrize("counts", [False, True])
def test_the_choice_of_z_equals_a_plain_one(counts):
    lengths = set()
    for seed in range(15):
        random = np.random.default_rng(seed)
        mixing = np.eye(15) + random.normal(size=(15, 15)) * (random.random((15, 15)) < 0.3)
        values = mixing @ random.normal(size=(15, 200))
        values = values.round().clip(0) if counts else values
        found = selection.choose_given(
            ranked_genes([values], 200), *np.split(np.arange(15), [1, 2])
        )
        assert [z.tolist() for z in found] == plain_choice(plain_terms(values), True)
        lengths.add(len(found))
    assert lengths == {1, 2}
