import json
import os
import subprocess
import sys
from functools import partial

import naive
import numpy as np
import pytest
from reference import ESTIMATORS, REFERENCE, reference_expression, reference_matrix

import daskgrn as grn
from daskgrn.estimators.bayesian_blocks import block_edges
from daskgrn.estimators.binning import bin_counts, typical_bins

HISTOGRAMS = ["ml", "miller-madow", "chao-shen", "shrinkage"]
TOLERANCES = {"kde": 1e-4, "knn": 2e-3}


def mi_of(values, estimator="bspline", **options):
    return grn.mutual_information(values, estimator, transform="none", **options).values


def assert_matches(values, pair, estimator, **options):
    expected = naive.all_pairs(values, pair)
    found = mi_of(values, estimator, **options)
    np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCES.get(estimator, 2e-5))


def linked(samples, genes=5, zeros=0.0, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(samples, 1)) * rng.random(genes) * 2 + rng.normal(
        size=(samples, genes)
    )
    values[:, ::2] = np.exp(values[:, ::2] / 2)
    return np.maximum(values - np.quantile(values, zeros, axis=0), 0) if zeros else values


def options_in(name):
    for estimator in HISTOGRAMS:
        if name.startswith(estimator):
            binning = name.removeprefix(f"{estimator}-")
            return estimator, {"binning": binning, "bins": None if "blocks" in binning else 6}
    estimator, _, option = name.partition("-")
    if estimator == "bspline":
        return estimator, {"bins": 6, "order": int(option[-1])}
    return estimator, {"k": int(option[1:])} if option else {}


@pytest.mark.parametrize(
    "path", sorted(REFERENCE.glob("*/mi-*.tsv")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_reference_values(path):
    estimator, options = options_in(path.stem.removeprefix("mi-"))
    found = mi_of(reference_expression(path.parent.name), estimator, **options)
    tolerance = TOLERANCES.get(estimator, 2e-5)
    np.testing.assert_allclose(found, reference_matrix(path), rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", ["continuous", "zeros"])
def test_reference_bayesian_blocks(kind):
    expected = json.loads((REFERENCE / kind / "bayesian-blocks-edges.json").read_text())
    for gene, values in reference_expression(kind).items():
        np.testing.assert_allclose(block_edges(values.to_numpy()), expected[gene], atol=1e-9)


@pytest.mark.parametrize("decimals", [1, 12])
def test_pruning_leaves_bayesian_blocks_exact(decimals):
    for gene in linked(2000).round(decimals).T:
        np.testing.assert_array_equal(block_edges(gene), naive.bayesian_block_edges(gene))


@pytest.mark.parametrize(
    ("samples", "bins"), [(7, 2), (8, 2), (63, 3), (64, 4), (999, 9), (1000, 10), (10**6, 100)]
)
def test_cube_root_is_exact(samples, bins):
    assert typical_bins("cube-root", samples) == bins


def test_freedman_diaconis_is_bounded():
    values = linked(400).T
    usual = [len(np.histogram_bin_edges(gene, "fd")) - 1 for gene in values]
    assert bin_counts(values, "freedman-diaconis").tolist() == usual
    values[0, 0], values[1, 10:] = 1e12, 0
    assert bin_counts(values, "freedman-diaconis")[:2].tolist() == [80, 7]


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
@pytest.mark.parametrize(("samples", "zeros"), [(30, 0), (2500, 0), (2500, 0.95)])
def test_bspline(order, samples, zeros):
    values = np.hstack([linked(samples, zeros=zeros), linked(samples, 2)])
    pair = partial(naive.bspline, bins=lambda _: typical_bins("cube-root", samples), order=order)
    assert_matches(values, pair, "bspline", order=order)


@pytest.mark.parametrize("rule", ["square-root", "freedman-diaconis", "bayesian-blocks"])
@pytest.mark.parametrize("zeros", [0, 0.7])
def test_bin_counts_that_differ_by_gene(rule, zeros):
    values = linked(600, zeros=zeros)

    def bins(gene):
        return bin_counts(gene[None], rule)[0]

    assert_matches(values, partial(naive.bspline, bins=bins, order=4), "bspline", bins=rule)
    for estimator in HISTOGRAMS:
        for binning in ("width", "frequency"):
            pair = partial(naive.histogram, estimator=estimator, bins=bins, binning=binning)
            assert_matches(values, pair, estimator, bins=rule, binning=binning)


@pytest.mark.parametrize("estimator", HISTOGRAMS)
def test_more_bins_than_samples(estimator):
    pair = partial(naive.histogram, estimator=estimator, bins=lambda _: 300)
    assert_matches(linked(40), pair, estimator, bins=300)


@pytest.mark.parametrize("samples", [12, 257, 1100])
def test_estimators_without_bins(samples):
    values = linked(samples)
    values[:, 4] = values[:, 3] + 0.02 * values[:, 4]
    for estimator in ("pearson", "spearman", "kde", "adaptive"):
        assert_matches(values, getattr(naive, estimator), estimator)
    for k in (1, 4, 11):
        assert_matches(values, partial(naive.knn, k=k), "knn", k=k)


def test_kde_on_a_grid():
    assert_matches(linked(90), partial(naive.kde_on_grid, grid=20), "kde", grid=20)


def test_counters_hold_70000_samples():
    values = np.hstack([linked(70_000, 2), linked(70_000, 2, zeros=0.97)])
    assert_matches(values, partial(naive.bspline, bins=lambda _: 41, order=4), "bspline")
    assert_matches(values, naive.spearman, "spearman")
    assert_matches(values[:, :2], naive.adaptive, "adaptive")
    for estimator in HISTOGRAMS:
        for bins in (2, 264):
            pair = partial(naive.histogram, estimator=estimator, bins=lambda _, bins=bins: bins)
            assert_matches(values, pair, estimator, bins=bins)


@pytest.mark.parametrize("estimator", ["knn", "kde", "adaptive"])
def test_converges_on_the_bivariate_normal(estimator):
    def error(samples):
        x, noise = np.random.default_rng(1).normal(size=(2, samples, 8))
        mi = mi_of(np.hstack([x, 0.8 * x + 0.6 * noise]), estimator, regulators=None)
        return np.abs(mi[:8, 8:].diagonal() - naive.gaussian(0.8)).mean()

    assert error(6000) < min(0.025, error(100) / 2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("in_order", [False, True])
def test_ties_create_no_dependence(estimator, in_order):
    rng = np.random.default_rng(0)
    values = rng.poisson(3, size=(2000, 4)) * (rng.random((2000, 4)) < 0.15)
    assert mi_of(values[np.lexsort(values.T)] if in_order else values, estimator).max() < 0.03


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_awkward_genes(estimator):
    x, y, z = linked(300, 3).round(4).T
    outlier = np.concatenate([[1e6], z[1:]])
    mi = mi_of(np.stack([x, x, y, y + 1e9, x > np.median(x), outlier, 0 * x + 5], 1), estimator)
    assert np.isfinite(mi).all()
    assert mi[0, 1] == pytest.approx(mi[0].max()) and mi[0, 1] > 0.05
    assert mi[0, 3] == pytest.approx(mi[0, 2], abs=0.005)
    assert mi[0, 4] > 0.05
    assert not mi[6].any()


def test_an_outlier_leaves_neighbours_distinct():
    values = linked(300, 3)
    values[0, 1] = 1e6
    assert_matches(values, partial(naive.knn, k=10), "knn")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimator": "knn", "k": 20}, "below the number of samples"),
        ({"estimator": "pearson", "bins": 4}, "`bins` is an option of"),
        ({"k": 3}, "`k` is an option of"),
        ({"binning": "frequency"}, "`binning` is an option of"),
        ({"bins": 3}, "`bins` must be"),
        ({"bins": "sturges"}, "cube-root"),
        ({"order": 0}, "`order` must be"),
        ({"estimator": "ml", "binning": "bayesian-blocks", "bins": 5}, "its own bins"),
        ({"estimator": "magic"}, "bspline"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(grn.InputError, match=words):
        grn.mutual_information(linked(20), **options)


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["haswell", "generic"])
def test_other_processors(cpu):
    """Without AVX-512, and without any vector extension past the architecture's baseline."""
    from llvmlite.binding import get_host_cpu_features

    if cpu == "haswell" and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor cannot run AVX2 code")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    chosen = "reference or without_bins or (test_bspline and 4)"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    done = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_unit_does_not_matter(estimator):
    values = linked(100, 3)
    for unit in (2.0**-990, 2.0**990):
        np.testing.assert_allclose(
            mi_of(values * unit, estimator), mi_of(values, estimator), atol=1e-6
        )
    values[:2, 1] = -1.7e308, 1.7e308
    with pytest.raises(grn.InputError, match="Gene 1 has a value beyond"):
        mi_of(values, estimator)
