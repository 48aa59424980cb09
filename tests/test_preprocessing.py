"""With no options, each kind of values gives the right answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import daskgrn as grn
from daskgrn.preprocess.automatic import min_seen
from daskgrn.preprocess.depth import EvenDepth
from daskgrn.preprocess.loading import load_expression
from daskgrn.preprocess.survey import Survey

SIGNIFICANT = {"method": "relnet", "fdr": 0.05, "top": "all", "undirected": True}
PAIR = ["regulator", "target"]


def counts(samples, mean, genes=300, seed=0, spread=lambda rng, shape: rng.gamma(10, 0.1, shape)):
    """Independent genes, in samples of uneven depth."""
    rng = np.random.default_rng(seed)
    expected = mean * np.outer(rng.lognormal(0, 0.5, samples), rng.lognormal(0, 1, genes))
    return rng.poisson(expected * spread(rng, expected.shape)).astype(float)


def bimodal(rng, shape):
    return np.where(rng.random(shape) < 0.2, 4.6, 0.1)


def per(values, total):
    return values / values.sum(1, keepdims=True) * total


def jittered(values):
    return values * np.random.default_rng(1).uniform(0.8, 1.2, values.shape)


LENGTHS = np.random.default_rng(2).lognormal(0, 0.7, 300)
INDEPENDENT = {
    "bulk counts": lambda: counts(100, 500),
    "shallow bulk counts": lambda: counts(200, 10),
    "fractional counts": lambda: jittered(counts(100, 50)),
    "deep UMI counts of bimodal genes": lambda: counts(2000, 10, spread=bimodal),
    "UMI counts": lambda: counts(1000, 1),
    "shallow UMI counts": lambda: counts(2000, 0.1),
    "log-normalised cells": lambda: np.log1p(per(counts(1000, 1), 1e4)).astype("f4"),
    "rounded cells": lambda: np.log2(1 + per(counts(1000, 1), 1e3)).round(2),
    "normalised cells": lambda: per(counts(1000, 1), 1e4),
    "log TPM of cells": lambda: np.log2(1 + per(counts(1000, 1) / LENGTHS, 1e6)),
    "copies": lambda: np.random.default_rng(0).normal(size=(50, 300)).repeat(2, 0),
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_independent_genes_give_no_network(kind):
    values = INDEPENDENT[kind]()
    assert len(grn.infer(values, **SIGNIFICANT)) <= 3
    assert len(grn.infer(values, transform="none", **SIGNIFICANT)) > 100


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "counts"])
@pytest.mark.parametrize("treated", [False, True])
def test_the_null_allows_for_a_paired_design(kind, treated):
    normal = np.random.default_rng(0).normal(size=(60, 300))
    values = {"normal": normal, "heavy tails": np.sinh(normal), "counts": counts(60, 100)}[kind]
    design = pd.DataFrame({"patient": [f"p{n // 2}" for n in range(60)]})
    design = design.assign(drug=["yes", "no"] * 30) if treated else design
    assert len(grn.infer(values, covariates=design, **SIGNIFICANT)) <= 3
    values[:, 1:20] = 30 * values[:, :1] + values[:, 1:20] / 30
    found = grn.infer(values, covariates=design, **SIGNIFICANT)
    assert (found[PAIR].astype(int).max(axis=1) < 20).sum() >= 0.9 * max(190, len(found))


def test_evening_gives_every_sample_the_distribution_of_the_target_depth():
    rng, depths = np.random.default_rng(0), np.repeat([0.2, 1, 4], 30_000)
    rates = np.array([[0.3], [3], [15]]) * rng.gamma(2, 0.5, (3, len(depths)))
    step = EvenDepth(depths, np.arange(len(depths), dtype=np.uint64), 0)
    evened = step(rng.poisson(rates * depths).astype(float), np.array(list("abc")))
    for gene, mean in zip(evened, (0.3, 3, 15), strict=True):
        expected = stats.nbinom(2, 2 / (2 + mean)).cdf(np.arange(40))
        for part in gene.reshape(3, -1):
            np.testing.assert_allclose(
                (part[:, None] <= np.arange(40)).mean(0), expected, atol=0.012
            )


def test_large_counts_are_drawn_without_overflow():
    depths, names = np.tile([0.01, 0.999, 1.001, 50], 500), np.array(["high", "burst"])
    values = np.vstack([np.rint(1e6 * depths), np.rint(1e6 * depths) * (np.arange(2000) < 400)])
    evened = EvenDepth(depths, np.arange(2000, dtype=np.uint64), 0)(values, names)
    np.testing.assert_allclose(evened, np.where(values > 0, 1e6, 0), rtol=0.01)


def test_the_survey_matches_its_definitions():
    values = np.c_[counts(50, 2, 20), np.full(50, 7.0), jittered(counts(50, 9, 3))].T
    survey = Survey.of(load_expression(values.T, transform="none"))
    above = values > values.min(1, keepdims=True)
    below = values < values.max(1, keepdims=True)
    np.testing.assert_array_equal(survey.seen, np.minimum(above.sum(1), below.sum(1)))
    np.testing.assert_array_equal(survey.detected, above.sum(0))
    values = values[above.any(1)]
    weighted = np.minimum(values.mean(1) / values.var(1), 1) @ values
    np.testing.assert_allclose(survey.depths, weighted / weighted.mean())
    np.testing.assert_allclose(survey.totals, values.sum(0))
    np.testing.assert_array_equal(survey.smallest, np.where(values > 0, values, np.inf).min(0))
    assert survey.whole_share == (values[values != 0] % 1 == 0).mean()


BULK = grn.simulate(genes=300, samples=100, counts=True, depth=60)
CELLS = grn.simulate(genes=200, samples=600, counts=True)


def overlap(first, second):
    edges = [grn.infer(values, regulators=BULK.regulators, top=1000) for values in (first, second)]
    return len(edges[0].merge(edges[1], on=PAIR)) / 1000


def test_other_forms_of_the_same_counts_give_nearly_the_same_network():
    changed = BULK.expression.astype(float)
    changed.iloc[3, 4] += 0.5
    assert overlap(BULK.expression, changed) >= 0.95
    assert overlap(BULK.expression, (1e6 * BULK.expression.T / BULK.expression.T.sum()).T) >= 0.7


@pytest.mark.parametrize("log", [np.log, np.log2, np.log10, lambda values: values - 1])
def test_normalised_cells_give_the_network_of_their_counts(log):
    normalised = log(1 + 1e4 * CELLS.expression.div(CELLS.expression.sum(axis=1), axis=0))
    assert grn.infer(normalised.astype("f4")).equals(grn.infer(CELLS.expression))


@settings(max_examples=5)
@given(st.randoms())
def test_order_sparsity_and_a_store_change_nothing(tmp_path_factory, random):
    expected = grn.read_expression(CELLS.expression).to_pandas()
    samples, genes = (random.sample(list(axis), len(axis)) for axis in CELLS.expression.axes)
    shuffled = CELLS.expression.loc[samples, genes]
    grn.convert(shuffled, store := tmp_path_factory.mktemp("store") / "x.zarr")
    for source in (shuffled, shuffled.astype(pd.SparseDtype(int, 0)), store):
        found = grn.read_expression(source).to_pandas()
        assert found.shape == expected.shape and found.reindex_like(expected).equals(expected)


def test_evening_depth_improves_the_network_and_leaves_a_small_panel_alone():
    def auprc(**options):
        return grn.evaluate(grn.infer(BULK.expression, **options), BULK.network).auprc

    assert auprc() > 1.1 * auprc(transform="rank")
    panel = BULK.expression.iloc[:, :30] * 10
    assert grn.infer(panel).equals(grn.infer(panel, transform="rank"))


def test_fpkm_is_not_taken_for_counts():
    fpkm = per(counts(100, 500) / LENGTHS, 3000) * np.linspace(0.6, 1.4, 100)[:, None]
    assert "abundances: divided by size factors" in load_expression(fpkm).notes[-1]


def test_logged_bulk_data_and_levels_are_kept_as_they_are():
    deep = counts(100, 300) * (np.random.default_rng(0).random(300) < 0.8)
    levels = np.random.default_rng(0).integers(0, 3, (100, 300))
    tpm = np.log2(1 + per(np.c_[deep, counts(100, 0.5, 900)] / np.tile(LENGTHS, 4), 1e4))
    for values in (grn.simulate().expression, np.log2(1 + deep), np.log1p(per(deep, 1e6)), levels):
        assert grn.infer(values).equals(grn.infer(values, transform="none"))
    assert np.array_equal(grn.read_expression(tpm, min_samples=0), tpm)


@pytest.mark.parametrize(("samples", "fewest"), [(4, 2), (6, 3), (400, 14), (10**6, 200)])
def test_the_samples_that_a_gene_must_be_seen_in(samples, fewest):
    assert min_seen(samples) == fewest


def test_rare_genes_are_left_out_and_counted():
    values = grn.simulate(genes=50, samples=400).expression
    values["rare"], values["enough"] = (5.7 + (np.arange(400) < seen) for seen in (13, 14))
    edges = grn.infer(values, regulators=["rare", "enough"])
    assert set(edges.regulator) == {"enough"} and "rare" not in set(edges.target)
    assert "1 gene dropped (seen in under 14 samples)" in edges.attrs["summary"]["Reading"]
    assert "rare" in grn.read_expression(values, min_samples=0).gene
    assert "enough" not in set(grn.infer(grn.read_expression(values)[12:]).target)
    assert grn.ci_test(values, pairs=[("rare", "G01")]).permutations.tolist() == [0]
    with pytest.raises(grn.InputError, match="Every regulator"):
        grn.infer(values, regulators=["rare"])
    with pytest.raises(grn.InputError, match="min_samples=0"):
        grn.infer(np.eye(20))


def test_a_few_stray_reads_in_bulk_are_not_enough():
    values = BULK.expression.assign(stray=np.arange(100) % 3)
    assert "stray" not in grn.read_expression(values).gene
    assert "stray" in grn.read_expression(CELLS.expression.assign(stray=np.arange(600) % 3)).gene


def test_copies_and_empty_samples_go_with_their_covariates():
    values, batches = CELLS.expression, ["a", "b", "c"] * 200
    longer = pd.concat([values[:1] * 0, values, values[:5]], ignore_index=True)
    edges = grn.infer(longer, covariates=["a", *batches, *batches[:5]])
    assert edges.equals(grn.infer(values, covariates=batches))
    assert "5 samples dropped (an exact copy)" in edges.attrs["summary"]["Reading"]
    assert len(grn.read_expression(np.random.default_rng(0).integers(0, 2, (200, 4)))) == 200


def test_scaled_cells_without_counts_are_named(caplog):
    logged = np.log1p(per(counts(1000, 0.3), 1e4))
    assert len(grn.infer((logged - logged.mean(0)) / logged.std(0), **SIGNIFICANT)) <= 3
    assert "scaled for each gene" in caplog.text


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_signs_come_from_the_values_that_the_network_came_from(form):
    source, batches = form(CELLS.expression.to_numpy()), ["a", "b"] * 300
    edges = grn.infer(source, covariates=batches, top=3000)
    used = load_expression(source, covariates=batches)
    rho = pd.DataFrame(stats.spearmanr(used.dense().T).statistic, used.genes, used.genes)
    expected = [rho.loc[pair] for pair in edges[PAIR].itertuples(index=False, name=None)]
    np.testing.assert_allclose(edges.correlation, expected, atol=1e-7)
    signed = grn.format_edges(edges, "decoupler", source).weight
    assert (signed < 0).any() and signed.equals(
        edges.weight.where(edges.correlation >= 0, -edges.weight)
    )


def test_noise_in_the_depths_links_no_genes():
    values = counts(60_000, 0.3, 110)
    abundant = np.argsort(-values.mean(0))[:30]
    treated = load_expression(values).dense()
    z_scores = np.corrcoef(treated[abundant])[np.triu_indices(30, 1)] * len(values) ** 0.5
    assert abs(z_scores.mean()) < 0.6 and z_scores.std() < 1.2  # The mean would be below −2.
    order = np.random.default_rng(0).permutation(len(values))
    shuffled = load_expression(sparse.csr_array(values[order])).dense()
    assert (shuffled == treated[:, order]).mean() > 0.99
