import numpy as np
import pandas as pd
import pytest
from reference import ESTIMATORS
from scipy import stats

import daskgrn as grn
from daskgrn.components import make
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.null import levels_of, p_values, permutation_null

PLAIN = {"transform": "none"}


def independent(samples, genes, seed=0):
    """Genes from 98% zeros to none, every other one skewed."""
    rng = np.random.default_rng(seed)
    values = np.exp(rng.normal(size=(samples, genes)) * np.resize([0.2, 1], genes))
    return values * (rng.random(values.shape) < np.geomspace(0.02, 1, genes))


def pair_p_values(values, estimator):
    expression, genes = load_expression(values, **PLAIN), np.arange(values.shape[1])
    null = permutation_null(expression, make("estimator", estimator, {}), len(genes) ** 2 // 2, 0)
    mi = grn.mutual_information(expression, estimator).values
    return p_values(levels_of(null, mi, genes[:, None], genes))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_p_values_hold_for_each_kind_of_pair(estimator):
    p = pair_p_values(independent(150, 360), estimator)
    for a, b in [(0, 0), (0, 1), (0, 2), (1, 1), (2, 2)]:
        among = p[120 * a : 120 * (a + 1), 120 * b : 120 * (b + 1)]
        assert (among <= 0.05).mean() < 0.075
        assert (among <= 0.001).mean() < 0.0025
    if estimator not in ("chao-shen", "shrinkage", "kde"):  # These give most such pairs 0.
        assert (p <= 0.05).mean() > 0.03


def test_p_values_agree_with_the_exact_ones_of_pearson():
    values = np.random.default_rng(0).normal(size=(60, 600))
    p = pair_p_values(values, "pearson")[np.triu_indices(600, 1)]
    exact = stats.beta.sf(np.corrcoef(values.T)[np.triu_indices(600, 1)] ** 2, 0.5, 29)
    assert 0.9 < np.median((p / exact)[exact < 0.01]) < 1.3
    assert np.median((p / exact)[exact < 1e-4]) > 0.9


def test_q_values_are_benjamini_hochberg():
    values = grn.simulate(genes=60, samples=80).expression
    edges = grn.infer(values, method="relnet", fdr=1, top="all", undirected=True)
    p = pd.DataFrame(pair_p_values(values.to_numpy(), "bspline"), values.columns, values.columns)
    expected = stats.false_discovery_control([p.loc[a, b] for a, b, *_ in edges.to_numpy()])
    np.testing.assert_allclose(edges.q_value, expected, rtol=1e-9)
    kept = grn.infer(values, method="relnet", fdr=0.01, undirected=True)
    assert 0 < len(kept) == (expected <= 0.01).sum()
    assert len(grn.infer(values, method="relnet", pvalue=0.01)) == (p <= 0.01).sum().sum()


@pytest.mark.parametrize("estimator", ["bspline", "ml", "spearman"])
def test_false_discovery_rate_among_separate_networks(estimator):
    parts = [grn.simulate(genes=30, samples=200, seed=seed).expression for seed in range(10)]
    values = pd.concat([part.add_prefix(f"{i}") for i, part in enumerate(parts)], axis=1)
    edges = grn.infer(values, method="relnet", estimator=estimator, fdr=0.05, undirected=True)
    assert len(edges) > 300
    assert (edges.regulator.str[0] != edges.target.str[0]).mean() < 0.065


def test_no_edge_passes(daskgrn, tmp_path):
    pd.DataFrame(independent(100, 80)).add_prefix("g").to_csv(tmp_path / "x.csv", index=False)
    done = daskgrn("infer", "x.csv", "-o", "edges.tsv", "--method", "aracne")
    assert (
        tmp_path / "edges.tsv"
    ).read_text() == "regulator\ttarget\tweight\tcorrelation\tq_value\n"
    assert "No edge passed" in done.stderr and "--fdr" in done.stderr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [0, 14])
def test_four_samples_give_finite_and_cautious_q_values(seed):
    values = np.random.default_rng(seed).normal(size=(4, 100))
    assert grn.infer(values, estimator="ml", method="relnet", fdr=1).q_value.between(0.5, 1).all()


def test_only_constant_genes():
    assert grn.infer(np.ones((20, 5)) / 2, method="aracne", **PLAIN).empty


@pytest.mark.parametrize("estimator", ["bspline", "pearson", "kde"])
def test_two_lone_values_that_meet_are_not_significant(estimator):
    values = independent(200, 300)
    values[:, :2] = np.eye(200, 1)
    assert pair_p_values(values, estimator)[0, 1] >= 1 / 200


def test_kde_finds_nothing_among_sparse_independent_genes():
    options = {"method": "relnet", "estimator": "kde", "fdr": 0.05}
    assert grn.infer(independent(200, 500, seed=7), **options).empty
