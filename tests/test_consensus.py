from importlib import import_module

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import daskgrn
from daskgrn.execution.workspace import open_workspace
from daskgrn.methods.base import Context
from daskgrn.methods.consensus import Consensus, model
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.pairs import profiles
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.labelled import from_xarray, to_xarray
from daskgrn.preprocess.loading import load_expression

package = import_module("daskgrn.methods.consensus")
DATA = daskgrn.simulate(genes=120, samples=60, seed=5)


@pytest.fixture(autouse=True)
def several_pieces(monkeypatch):
    monkeypatch.setattr(package, "TALLEST_STRIP", 7)
    monkeypatch.setattr(package, "BLOCK_WIDTH", 50)
    monkeypatch.setattr(profiles, "GENES_PER_TASK", 32)
    monkeypatch.setattr(profiles, "HELD_VALUES", 8000)


def mi_of(frame, regulators):
    return daskgrn.mutual_information(
        frame, "pearson", regulators=regulators, transform="none"
    ).compute()


def scores(frame, regulators=None, *, chunks=-1, store=None, seed=0, mi=None):
    mi = (mi_of(frame, regulators) if mi is None else mi).chunk(chunks)
    expression = load_expression(frame, transform="none")
    with open_workspace(store, lambda: expression.identity("test", {})) as workspace:
        context = Context(MiJob(expression, None, None), workspace, seed)
        result = to_xarray(Consensus().score(from_xarray(mi), context), "consensus")
        assert result.chunks == mi.chunks
        return result.compute().to_pandas()


def naive(frame, regulators):
    """The definition, in float64 on whole correlation matrices."""
    recipe, correlation, genes = Consensus.recipe, frame.corr().to_numpy(), frame.shape[1]
    mi, everything = mi_of(frame, regulators), np.arange(genes)
    rows = frame.columns.get_indexer(mi.regulator.values)
    other = rows[:, None] != everything

    def ridge(on, penalty):
        return np.linalg.solve(
            correlation[np.ix_(on, on)] + penalty * np.eye(len(on)), correlation[on]
        )

    def average(values):
        return np.vstack([values, np.full(genes, values.mean())]).mean(0)

    direct = np.sqrt(mi.values * abs(ridge(rows, recipe.penalty))) * other
    spread = np.sqrt(average(direct**2) - average(direct) ** 2)
    z_scores = ((direct - average(direct)) / spread).clip(0)

    flattened = ridge(everything, recipe.flattening * genes)
    cosines = flattened / np.sqrt(np.outer(np.diag(flattened), np.diag(flattened)))
    shares = cosines * (1 - np.eye(genes))
    shares *= abs(shares) >= np.sort(abs(shares))[:, [-recipe.neighbours]]
    shares /= abs(shares).sum(1, keepdims=True)
    members = np.linalg.matrix_power(shares, recipe.rounds)
    modules = abs(members @ cosines @ members.T)[rows] * other
    weight = recipe.modules * min(1, genes / recipe.genes_for_full_weight)
    evidence = z_scores + weight * modules / np.sqrt(np.mean(modules**2))

    means, variances = frame.mean().to_numpy(), frame.var(ddof=0).to_numpy()
    level = (means[rows] - np.median(means[rows])) / np.median(variances**0.5)
    lead = np.tanh(np.log(variances[rows, None] / variances)) * np.isin(everything, rows)
    return evidence * np.exp(recipe.abundance * np.tanh(level)[:, None] + recipe.direction * lead)


@pytest.mark.parametrize("samples", [4, 60, 300])
@pytest.mark.parametrize("regulators", [None, DATA.regulators, DATA.regulators[:1]])
def test_scores_follow_the_definition(samples, regulators):
    frame = daskgrn.simulate(genes=120, samples=samples, seed=5).expression
    np.testing.assert_allclose(scores(frame, regulators), naive(frame, regulators), atol=2e-3)


def test_the_modules_weight_stops_growing(monkeypatch):
    monkeypatch.setattr(Consensus, "recipe", Recipe(genes_for_full_weight=50))
    np.testing.assert_allclose(scores(DATA.expression), naive(DATA.expression, None), atol=2e-3)


@pytest.mark.parametrize("listed", [True, False])
def test_few_anchors_keep_most_of_the_accuracy(monkeypatch, listed):
    data = daskgrn.simulate(genes=120, samples=400, seed=6)

    def auprc():
        table = scores(data.expression, data.regulators if listed else None)
        return daskgrn.evaluate(table.stack().rename("weight").reset_index(), data.network).auprc

    exact = auprc()
    monkeypatch.setattr(profiles, "LONGEST_VECTOR", 30)
    assert exact != auprc() > 0.9 * exact


@pytest.mark.parametrize("longest_vector", [2048, 30])
def test_the_bytes_depend_on_no_tiling_thread_count_or_store(monkeypatch, tmp_path, longest_vector):
    monkeypatch.setattr(profiles, "LONGEST_VECTOR", longest_vector)
    with dask.config.set(num_workers=1):
        expected = scores(DATA.expression)
    with dask.config.set(num_workers=3):
        assert scores(DATA.expression, chunks=37).equals(expected)
    assert scores(DATA.expression, store=tmp_path / "run.zarr").equals(expected)
    monkeypatch.delattr(model, "strongest_in_rows")  # So a resumed run must not search again.
    assert scores(DATA.expression, store=tmp_path / "run.zarr").equals(expected)


def test_a_cluster_gives_the_same_bytes(on_cluster, monkeypatch):
    monkeypatch.undo()  # The workers have the real sizes.
    options = {"method": "consensus", "regulators": DATA.regulators}
    expected = daskgrn.infer(DATA.expression, **options)
    with on_cluster():
        assert daskgrn.infer(DATA.expression, **options).equals(expected)


@settings(max_examples=6)
@given(places=st.sets(st.integers(0, 120), min_size=1), listed=st.booleans())
def test_constant_genes_get_no_edge_and_change_no_score(places, listed):
    frame, added = DATA.expression.copy(), [f"flat{place}" for place in places]
    for place, name in zip(places, added, strict=True):
        frame.insert(place, name, 0.1)
    expected = scores(DATA.expression, DATA.regulators if listed else None)
    found = scores(frame, [*DATA.regulators, added[0]] if listed else None, chunks=25)
    assert found.equals(expected.reindex_like(found).fillna(0))


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (3, -50)])
def test_the_unit_of_the_data_does_not_matter(unit, offset):
    mi = mi_of(DATA.expression, DATA.regulators)
    changed = scores(DATA.expression * unit + offset, mi=mi)
    np.testing.assert_allclose(changed, scores(DATA.expression, mi=mi), atol=2e-3)


def test_sparse_and_dense_input_agree():
    values = np.log1p(daskgrn.simulate(genes=60, counts=True).expression.to_numpy())
    dense, sparse = (daskgrn.infer(x, method="consensus") for x in (values, csr_array(values)))
    assert len(dense) and dense.equals(sparse)


@pytest.mark.parametrize("genes", ["ac", "ab", "aab", "aaa", "abcd"])
def test_tiny_and_repeated_data_gives_finite_scores(genes):
    a, b, d = np.random.default_rng(0).normal(size=(3, 20))
    columns = {"a": a, "b": b, "c": np.ones(20), "d": d}
    frame = pd.DataFrame({f"g{i}": columns[gene] for i, gene in enumerate(genes)})
    for regulators in (None, ["g0"]):
        found = scores(frame, regulators).to_numpy()
        assert np.isfinite(found).all() and (found >= 0).all() and found[0, 0] == 0


def test_it_beats_clr_on_simulated_data(monkeypatch):
    monkeypatch.undo()
    data = daskgrn.simulate(genes=400, samples=100, seed=7)

    def auprc(method):
        edges = daskgrn.infer(data.expression, regulators=data.regulators, method=method)
        return daskgrn.evaluate(edges, data.network).auprc

    assert auprc("consensus") > 1.05 * auprc("clr")
