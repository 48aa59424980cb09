import dask
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import ESTIMATORS

import daskgrn as grn
from daskgrn.components import make
from daskgrn.estimators.correlation import Pearson
from daskgrn.execution import plan
from daskgrn.execution.lazy import InTurn, task, view
from daskgrn.execution.running import compute
from daskgrn.pairs.labelled import to_xarray
from daskgrn.pairs.tiles import mi_tiles, pair_tiles
from daskgrn.preprocess.loading import load_expression

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
few = settings(max_examples=6)


@st.composite
def data(draw, ties=True):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    samples, genes = draw(st.integers(15, 400)), draw(st.integers(3, 80))
    values = rng.gamma(2, size=(samples, genes)) + rng.random((samples, 1))
    return values * (rng.random(values.shape) < rng.random(genes) ** 2) if ties else values


def mi_of(values, estimator, **options):
    return grn.mutual_information(values, estimator, transform="none", **options).values


@every_estimator
@few
@given(data(), st.integers(5, 70), st.integers(9, 70))
def test_tiling_and_regulators_change_no_bit(estimator, values, height, width):
    expression, chosen = load_expression(values, transform="none"), make("estimator", estimator, {})
    whole = mi_of(values, estimator)
    assert np.array_equal(whole, whole.T) and not whole.diagonal().any() and whole.min() >= 0
    tiled = mi_tiles(expression, chosen, shape=(height, height)).to_numpy()
    np.testing.assert_array_equal(tiled, whole)
    rows = np.arange(1, values.shape[1], 3)
    listed = mi_tiles(expression, chosen, rows).to_numpy()
    tiled = mi_tiles(expression, chosen, rows, (height, width)).to_numpy()
    np.testing.assert_array_equal(tiled, listed)
    np.testing.assert_allclose(listed, whole[rows], atol=1e-4 if estimator == "kde" else 1e-5)


@every_estimator
@few
@given(data(ties=False), st.randoms())
def test_gene_and_sample_order(estimator, values, random):
    samples, genes = (random.sample(range(size), size) for size in values.shape)
    shuffled = mi_of(values[samples][:, genes], estimator)
    expected = mi_of(values, estimator)[genes][:, genes]
    np.testing.assert_allclose(shuffled, expected, atol=2e-3 if estimator == "knn" else 1e-5)


@every_estimator
@few
@given(data())
def test_sparse_equals_dense(estimator, values):
    sparse = scipy.sparse.csr_array(values)
    np.testing.assert_array_equal(mi_of(sparse, estimator), mi_of(values, estimator))


@pytest.mark.parametrize("regulators", [None, [0, 7, 8, 30, 31, 49]])
def test_each_pair_is_computed_once(regulators):
    pairs = []

    class Counting(Pearson):
        def tile(self, rows, columns, samples, upper):
            height, width = len(rows[0]), len(columns[0])
            pairs.append(height * (width - 1) // 2 if upper else height * width)
            return super().tile(rows, columns, samples, upper)

    expression = load_expression(np.random.default_rng(0).random((20, 50)))
    rows = regulators and np.array(regulators)
    grn.top_edges(to_xarray(mi_tiles(expression, Counting(), rows, (4, 4)), "mi"))
    assert sum(pairs) == (50 * 49 // 2 if regulators is None else 6 * 44 + 15)


def test_rows_and_columns_may_be_other_samples():
    values = np.random.default_rng(0).normal(size=(40, 30))
    expression, steps = load_expression(values), np.arange(39)
    before, after = (expression.select(samples=steps + lag) for lag in (0, 1))
    rho = np.corrcoef(values[:-1].T, values[1:].T)[:30, 30:] * (1 - np.eye(30))
    found = pair_tiles(before, after, Pearson(), (7, 16)).to_numpy()
    np.testing.assert_allclose(found, -np.log(1 - rho**2) / 2, atol=1e-6)


def test_nothing_is_computed_until_asked():
    def refuse(*_, **__):
        raise AssertionError("computed")

    truth = grn.simulate(genes=80, samples=30)
    with dask.config.set(scheduler=refuse):
        for regulators in (None, truth.regulators[:2]):
            mi = grn.mutual_information(truth.expression, regulators=regulators)
            for method in (grn.clr, grn.mrnet, grn.aracne, grn.c3net, grn.relnet):
                assert method(mi).dims == ("regulator", "target") and method(mi).chunks


def test_a_failing_task_names_its_genes(monkeypatch):
    monkeypatch.setattr(Pearson, "tile", lambda *_: 1 / 0)
    with pytest.raises(grn.RunError, match=r"genes G\d+ to G\d+ against .*ZeroDivisionError"):
        grn.infer(grn.simulate(genes=20, samples=20).expression, estimator="pearson")


def test_tiles_follow_cost_cores_and_memory(monkeypatch):
    def side(seconds=2e-7, size=8000, genes=5000):
        return plan.tile_shape(genes, genes, seconds, size)[0]

    with dask.config.set(num_workers=2):
        usual = side()
        assert side(seconds=1e-4) < usual and side(size=8e6) < usual
        assert side(genes=200_000) * 200_000 * 4 < 160 << 20
        with dask.config.set(num_workers=16):
            assert side() < usual
        monkeypatch.setattr(plan, "job_memory", lambda: 64 << 20)
        assert side() < usual


def test_prepared_genes_that_do_not_fit_are_prepared_again(monkeypatch):
    values = np.random.default_rng(0).random((30, 50))
    expression = load_expression(values)
    monkeypatch.setattr("daskgrn.pairs.tiles.job_memory", lambda: 0)
    blocks = mi_tiles(expression, Pearson(), shape=(16, 16))
    assert not any(key[0].startswith("prepare") for key in to_xarray(blocks, "mi").data.dask)
    np.testing.assert_array_equal(blocks.to_numpy(), mi_of(values, "pearson"))


def test_a_task_gets_aligned_arrays():
    askew = np.frombuffer(b"-" + np.arange(6.0).tobytes(), offset=1).reshape(2, 3).T
    (found,) = compute([task(np.asarray, askew)], "")
    assert not askew.flags.aligned and found.flags.aligned and found.flags.f_contiguous
    np.testing.assert_array_equal(found, askew)
    assert compute([task(lambda nested: nested[0][0].flags.aligned, [(askew,)])], "") == [True]


def test_views_in_turn_are_made_as_they_are_reached():
    made = []

    def noted(value):
        made.append(value)
        return value

    views = InTurn([view(noted, 1), task(int, 2), view(noted, task(int, 3))])
    (found,) = compute([task(lambda each: [(value, len(made)) for value in each], views)], "")
    assert found == [(1, 1), (2, 1), (3, 2)]
