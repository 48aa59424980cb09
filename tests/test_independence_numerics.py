"""Each numerical piece of the independence test against a plain version of it."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from daskgrn.stats.independence import hkrr
from daskgrn.stats.independence.hsic import centred_gram, hsic, leading_features, squared_distances
from daskgrn.stats.independence.permutations import (
    RANK,
    null_of_features,
    null_of_grams,
    permutation_test,
)
from daskgrn.stats.independence.ridge import fit_ridge, residuals_by_ridge
from daskgrn.stats.independence.settings import PRESETS

BETA = 0.25


def gaussian(genes, beta=BETA):
    samples = np.atleast_2d(genes).T
    return np.exp(-beta * ((samples[:, None] - samples) ** 2).sum(2))


def gram(genes):
    return centred_gram(squared_distances(np.atleast_2d(genes)), BETA)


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
    found = fit_ridge(kernel, y, ridges)[1]
    np.testing.assert_allclose(found, refit_residuals(kernel, y, ridges), atol=1e-9)
    grid = np.array([3, 0.01])
    for ridge, found in zip(grid, residuals_by_ridge(kernel, y[None], grid)[0], strict=True):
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
    found = hkrr._fit_spread(squares, hkrr._Model(kernel, 1), hkrr._Spread(far, 0 * far, far))
    np.testing.assert_allclose(found.log_sigma, kernel @ best[1:] + best[0], atol=0.01)


def test_the_fit_recovers_a_known_mean_and_sigma():
    random = np.random.default_rng(0)
    z = random.uniform(-2, 2, 500)
    sigma, noise = 0.3 * np.exp(0.6 * z), random.normal(size=(2, 500))
    genes = np.sin(2 * z) + noise * [sigma, np.full(500, 0.3)]
    distances = squared_distances(z[None])
    varying, level = hkrr.regress(
        genes, distances / hkrr.typical_distance(distances), PRESETS["scaled"]
    )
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
    for null in nulls(x, y):
        found = permutation_test(null, error, 100_000, 10**6, np.random.default_rng(0))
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
