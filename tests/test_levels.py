"""Counts in many cells: the paths that never look at a zero give what the plain ones do."""

import gc
import pickle

import naive
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats

import daskgrn as grn
from daskgrn.entries import Entries
from daskgrn.estimators import bspline_levels
from daskgrn.execution.workspace import Workspace
from daskgrn.io.expression import gathering, raw, store, stored_values
from daskgrn.pairs import profiles
from daskgrn.preprocess.loading import load_expression
from daskgrn.preprocess.survey import Survey


def cells(samples=1500, genes=120, seed=0, batches=None):
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(-3, 1, genes) * rng.lognormal(0, 0.4, (samples, 1))
    if batches is None:
        return rng.poisson(rates * rng.lognormal(0, 1.2, (samples, 6))[:, np.arange(genes) % 6])
    return rng.poisson(3 * rates * np.exp(batches @ rng.normal(0, 0.5, (batches.shape[1], genes))))


COUNTS = cells()
SPARSE = sparse.csr_array(COUNTS)
SMALL = arrays(float, (4, 12), elements=st.sampled_from([0.0, 0.0, -0.0, 1, 2, 0.5, -3, 1e9]))


@given(SMALL)
def test_levels_and_extremes_of_either_form(values):
    for entries in Entries.of(values), Entries.of(sparse.csr_array(values)):
        np.testing.assert_array_equal(entries.dense(), values)
        np.testing.assert_array_equal(entries.extremes(), [values.min(1), values.max(1)])
        levels = entries.levels()
        found = [np.unique(gene, return_counts=True) for gene in values]
        np.testing.assert_array_equal(levels.values, np.concatenate([own for own, _ in found]))
        np.testing.assert_array_equal(levels.sizes, np.concatenate([sizes for _, sizes in found]))
        members = [gene.argsort(kind="stable")[(gene == gene.min()).sum() :] for gene in values]
        np.testing.assert_array_equal(levels.members, np.concatenate(members))


@given(SMALL)
def test_a_survey_of_either_form(values):
    varying = values[np.ptp(values, axis=1) > 0]
    for form in values.T, sparse.csr_array(values.T):
        survey = Survey.of(load_expression(form, transform="none"))
        above, below = values > values.min(1, keepdims=True), values < values.max(1, keepdims=True)
        np.testing.assert_array_equal(survey.seen, np.minimum(above.sum(1), below.sum(1)))
        np.testing.assert_array_equal(survey.detected, above.sum(0))
        np.testing.assert_allclose(survey.totals, varying.sum(0))
        np.testing.assert_array_equal(
            survey.smallest, varying.min(0, initial=np.inf, where=varying > 0)
        )


@pytest.mark.parametrize(("bins", "order"), [(11, 4), (2, 2), (4, 4), (40, 3), (100, 8)])
def test_mi_equals_the_definition_for_every_kind_of_gene(bins, order):
    rng = np.random.default_rng(1)
    values = np.log1p(COUNTS[:, :44])
    values[:, 0] = values[:, 6] + rng.normal(size=1500)  # Smooth, as are the next two.
    values[:, 7], values[:, 30] = np.exp(values[:, 0]), -values[:, 0] * rng.random(1500)
    values[:, 1] = rng.poisson(np.exp(values[:, 0] + 2))  # Many levels, of which some share bin 0.
    values[:, 2], values[:, 3], values[:, 4] = -values[:, 8], values[:, 9] + 5, 1
    assert load_expression(values, transform="none").has_few_levels
    expected = naive.all_pairs(values, lambda x, y: naive.bspline(x, y, lambda _: bins, order))
    found = grn.mutual_information(values, bins=bins, order=order, transform="none").values
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-6)


def test_more_levels_in_a_tile_than_sixteen_bits_can_number(monkeypatch):
    values = np.random.default_rng(0).integers(0, bspline_levels.MAX_LEVELS, (9000, 90))
    values[:, 1:] = np.where(values[:, 1:] % 2, values[:, :1], values[:, 1:])
    options = {"transform": "none", "regulators": list(map(str, range(80)))}
    expected = grn.mutual_information(values, **options).values
    monkeypatch.setattr("daskgrn.expression.SAMPLES_PER_LEVEL", 1)
    found = grn.mutual_information(values, **options).values
    assert not np.array_equal(found, expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-6)


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([16, 48]))
def test_tiles_lists_order_and_sparsity_change_no_value(seed, side):
    rng, table = np.random.default_rng(seed), pd.DataFrame(COUNTS).add_prefix("G")
    expected = grn.mutual_information(table).to_pandas()
    assert expected.equals(expected.T.rename_axis(index="regulator", columns="target"))
    listed = rng.choice(expected.index, 37, replace=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("daskgrn.execution.plan.TALLEST", side)
        patch.setattr("daskgrn.execution.plan.LONGEST_SIDE", side)
        assert (
            grn.mutual_information(table.astype(pd.SparseDtype(int, 0)))
            .to_pandas()
            .equals(expected)
        )
        found = grn.mutual_information(table, regulators=listed).to_pandas()
    np.testing.assert_allclose(found, expected.loc[found.index], rtol=0, atol=1e-6)
    plain = grn.mutual_information(table, transform="log1p").to_pandas()
    mixed = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    found = (
        grn.mutual_information(mixed, transform="log1p").to_pandas().loc[plain.index, plain.columns]
    )
    np.testing.assert_allclose(found, plain, rtol=0, atol=1e-6)


DONORS = np.arange(1500) % 5
OPTIONS = [
    {"fdr": 0.05},
    {"method": "consensus", "bootstraps": 2},
    {"covariates": DONORS},
    {"covariates": pd.DataFrame({"donor": DONORS, "age": np.sin(np.arange(1500))})},
]


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
def test_every_source_and_scheduler_gives_the_same_bits(options, monkeypatch, tmp_path, on_cluster):
    options = {**options, "regulators": list(map(str, range(0, 120, 4))), "top": 300}
    expected = grn.infer(COUNTS, **options)
    assert len(expected) > 50 and grn.infer(SPARSE, **options).equals(expected)
    monkeypatch.setattr(store, "SPARSE_VALUES", 0)
    monkeypatch.setattr(store, "SMALL_BYTES", 0)
    monkeypatch.setattr(stored_values, "ENTRIES_PER_CHUNK", 500)
    grn.convert(SPARSE, tmp_path / "x.zarr")
    with on_cluster():
        assert grn.infer(tmp_path / "x.zarr", **options).equals(expected)
    spill_at_once(monkeypatch)
    assert grn.infer(SPARSE, **options).equals(expected)


def spill_at_once(monkeypatch):
    for name, value in {"SMALL_BYTES": 0, "HELD_BYTES": 0, "SPILLED_BYTES": 30_000}.items():
        monkeypatch.setattr(gathering, name, value)
    monkeypatch.setattr(raw, "BLOCK_VALUES", 2000)


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
def test_a_large_matrix_waits_in_scratch_files_while_it_is_used(monkeypatch, tmp_path, genes_in):
    spill_at_once(monkeypatch)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    source = SPARSE if genes_in == "columns" else SPARSE.T
    some = np.array([100, 3, 4, 5, 119, 0])
    chosen = load_expression(source, genes_in=genes_in, transform="none").select(genes=some)
    gc.collect()
    assert len(list(tmp_path.glob("*/*"))) > 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(chosen)).dense(), COUNTS.T[some])
    del chosen
    assert not list(tmp_path.iterdir())


def test_the_users_matrix_is_left_as_it_is():
    values, columns = np.arange(1.0, 13), np.array([2, 0, 2] * 4)
    matrix = sparse.csr_array((values.copy(), columns.copy(), np.arange(0, 13, 3)), (4, 5))
    found = load_expression(matrix, genes_in="rows", transform="none").dense()
    assert (matrix.data == values).all() and (matrix.indices == columns).all()
    np.testing.assert_array_equal(found, matrix.toarray())


@pytest.mark.parametrize("part", [None, "data/c/1", "indices/c/1", "indptr/c/0"])
def test_a_sparse_store_holds_its_source_or_says_that_it_is_damaged(monkeypatch, tmp_path, part):
    monkeypatch.setattr(store, "SPARSE_VALUES", 0)
    monkeypatch.setattr(stored_values, "ENTRIES_PER_CHUNK", 500)
    for _ in range(2):  # It replaces its own kind.
        grn.convert(SPARSE, path := tmp_path / "x.zarr")
    if part:
        (path / part).unlink()
        with pytest.raises(grn.InputError, match="damaged"):
            load_expression(path)
        return
    opened = xr.open_zarr(path)
    assert opened.attrs["format_version"] == 2
    parts = tuple(opened[name].values for name in ("data", "indices", "indptr"))
    np.testing.assert_array_equal(sparse.csr_array(parts, (120, 1500)).toarray(), COUNTS.T)
    np.testing.assert_array_equal(load_expression(path, transform="none").dense(), COUNTS.T)


def test_signs_and_profiles_are_the_plain_correlations(monkeypatch):
    monkeypatch.setattr(profiles, "SPARSE_DENSITY", 1)
    monkeypatch.setattr(profiles, "HELD_ENTRIES", 1)
    expression = load_expression(SPARSE)
    values, edges = expression.dense(), grn.infer(SPARSE, top=500)
    ends = (pd.Index(expression.genes).get_indexer(edges[end]) for end in ("regulator", "target"))
    np.testing.assert_allclose(edges.correlation, stats.spearmanr(values.T)[0][*ends], atol=1e-6)
    assert profiles._is_sparse(expression)
    found = profiles.gene_profiles(expression, np.arange(9), Workspace(), "", 0)
    np.testing.assert_allclose(found.vectors @ found.vectors.T, np.corrcoef(values), atol=1e-5)
    np.testing.assert_allclose([found.means, found.deviations], [values.mean(1), values.std(1)])


@pytest.mark.parametrize("kind", ["none", "labels", "number", "both"])
def test_no_false_edges_from_depth_or_covariates(kind):
    rng = np.random.default_rng(0)
    about = pd.DataFrame({"donor": rng.integers(8, size=3000), "age": rng.normal(size=3000)})
    about = about[{"none": [], "labels": ["donor"], "number": ["age"], "both": list(about)}[kind]]
    effects = (
        pd.get_dummies(about, columns=about.columns.intersection(["donor"]))
        if kind != "none"
        else about
    )
    counts = sparse.csr_array(cells(3000, 400, batches=effects.to_numpy(float)))
    options = {"method": "relnet", "fdr": 0.05, "undirected": True}
    assert len(grn.infer(counts, transform="log1p", **options)) > 100
    assert len(grn.infer(counts, covariates=None if kind == "none" else about, **options)) <= 1


def test_links_outlive_the_removal_of_covariates():
    plain, adjusted = (
        grn.infer(SPARSE, top=100, covariates=c) for c in (None, OPTIONS[3]["covariates"])
    )
    for edges in plain, adjusted:
        assert (edges.regulator.astype(int) % 6 == edges.target.astype(int) % 6).mean() > 0.9
