"""The GPU's estimators, on NumPy and on array-api-strict."""

import threading
import time
import tracemalloc
from dataclasses import replace
from functools import partial

import dask
import naive
import numpy as np
import pytest
import scipy.sparse
from backends import downloads, on_numpy, on_strict
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import REFERENCE, reference_expression, reference_matrix
from test_estimators import HISTOGRAMS, linked, options_in
from test_tile_graph import data

from daskgrn.components import make
from daskgrn.estimators.device.backend import opened
from daskgrn.estimators.device.estimator import DEVICE_THREADS, OnDevice
from daskgrn.pairs.tiles import mi_tiles
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.null import permutation_null

NAMES = ["bspline", *HISTOGRAMS, "pearson", "spearman"]
PATHS = [p for p in sorted(REFERENCE.glob("*/mi-*.tsv")) if p.stem[3:].startswith(tuple(NAMES))]
every_estimator = pytest.mark.parametrize("name", NAMES)
few = settings(max_examples=4)


def placed(name, backend=on_strict, **options):
    return OnDevice(make("estimator", name, options), "cuda", backend)


def mi_of(values, estimator, *arguments):
    return mi_tiles(load_expression(values, transform="none"), estimator, *arguments).to_numpy()


def assert_close(found, expected, tolerance=2e-5):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def assert_as_on_the_cpu(values, estimator):
    assert_close(mi_of(values, estimator), mi_of(values, estimator.wrapped))


@pytest.mark.parametrize("backend", [on_numpy, on_strict])
@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_reference_values(path, backend):
    name, options = options_in(path.stem.removeprefix("mi-"))
    found = mi_of(reference_expression(path.parent.name), placed(name, backend, **options))
    assert_close(found, reference_matrix(path))


@pytest.mark.parametrize(("order", "bins"), [(1, 7), (2, 2), (4, 10), (4, 27), (8, 8), (8, 300)])
def test_spline_orders_and_bins(order, bins):
    values = np.hstack([linked(90, 3), linked(90, 2, zeros=0.6)])
    expected = naive.all_pairs(values, partial(naive.bspline, bins=lambda _: bins, order=order))
    assert_close(mi_of(values, placed("bspline", order=order, bins=bins)), expected)


@pytest.mark.parametrize("name", NAMES[:5])
@pytest.mark.parametrize("bins", ["freedman-diaconis", "bayesian-blocks", 200])
def test_uneven_and_empty_bins(name, bins):
    flat = np.linspace(0, 1, 150)[:, None]
    values = np.hstack([linked(150, 3), linked(150, 2, zeros=0.7), flat])
    assert_as_on_the_cpu(values, placed(name, bins=bins))


@pytest.mark.parametrize("name", HISTOGRAMS)
def test_a_gene_with_one_bin_has_no_mi_at_all(name):
    values = np.hstack([linked(150, 20), np.linspace(0, 1, 150)[:, None]])
    assert not mi_of(values, placed(name, binning="bayesian-blocks"))[-1].any()


@every_estimator
def test_awkward_genes(name):
    x, y, z = linked(300, 3).round(4).T
    outlier = np.concatenate([[1e6], z[1:]])
    genes = [x, x, -x, x + 0.003 * y, y + 1e9, y * 2.0**-990, x > 1, outlier, 0 * x + 5]
    assert_as_on_the_cpu(np.stack(genes, 1), placed(name))


@every_estimator
def test_100_000_sparse_cells(name):
    values = np.hstack([linked(100_000, 2, zeros=0.95), linked(100_000, 1)])
    values[:, :2] = np.log1p(np.ceil(values[:, :2]))  # Equal weights all round the same way.
    assert_as_on_the_cpu(scipy.sparse.csr_array(values), placed(name, on_numpy))


@every_estimator
@few
@given(data(), st.integers(25, 70), st.integers(100, 300), st.integers(60, 400))
def test_tiles_parts_and_bands(name, values, side, features, band):
    whole = mi_of(values, estimator := placed(name, on_numpy))
    assert np.array_equal(whole, whole.T) and not whole.diagonal().any() and whole.min() >= 0
    assert_close(whole, mi_of(values, estimator.wrapped))
    cut = replace(placed(name), part_features=features, part_genes=30, band_samples=band)
    assert_close(mi_of(values, cut, None, (side, side)), whole, 2e-6)
    rows = np.arange(1, values.shape[1], 3)
    assert_close(mi_of(values, cut, rows, (side, 90)), whole[rows], 2e-6)


@every_estimator
@few
@given(data(), st.randoms())
def test_gene_and_sample_order(name, values, random):
    samples, genes = (random.sample(range(size), size) for size in values.shape)
    estimator = placed(name, on_numpy)
    expected = mi_of(values, estimator)[genes][:, genes]
    assert_close(mi_of(values[samples][:, genes], estimator), expected, 2e-6)


@every_estimator
@few
@given(data())
def test_sparse_equals_dense(name, values):
    estimator, shape = placed(name, on_numpy), (80, 80)
    sparse = mi_of(scipy.sparse.csr_array(values), estimator, None, shape)
    np.testing.assert_array_equal(sparse, mi_of(values, estimator, None, shape))


def test_only_mi_leaves_the_device():
    opened(on_strict)
    downloads.clear()
    mi_of(linked(50, 20), replace(placed("bspline"), part_genes=10, band_samples=16))
    assert downloads == [(10, 10)] * 3  # The fourth part lies below the diagonal.


def test_60_000_genes_reach_the_device_in_parts():
    values, rows, estimator = linked(27, 60_000), np.arange(3), placed("bspline")
    downloads.clear()
    found = mi_of(values, estimator, rows, (3, 60_000))  # As a store from elsewhere might have.
    assert np.max(downloads) == estimator.part_genes
    assert_close(found, mi_of(values, estimator.wrapped, rows))


def test_memory_follows_neither_genes_nor_samples():
    estimator = replace(placed("bspline", on_numpy, bins=16), part_features=512, band_samples=256)

    def peak(genes, samples):
        values = linked(samples, genes, zeros=0.99).T.copy()
        prepared = estimator.prepare(values, np.arange(genes))
        tracemalloc.start()
        try:
            estimator.tile(prepared, prepared, samples, False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert max(peak(160, 512), peak(32, 10_000)) < 1.2 * peak(32, 512)


def test_few_threads_use_the_device():
    users = set()

    def download(array):
        users.add(threading.current_thread())
        time.sleep(0.002)
        return array

    opened(find := lambda: replace(on_numpy(), download=download))
    users.clear()
    with dask.config.set(num_workers=16):
        mi_of(linked(30, 64), placed("ml", find), None, (8, 8))
    assert len(users) == DEVICE_THREADS


def test_tiles_are_sized_for_the_device():
    expression = load_expression(linked(1000, 2000), transform="none")
    with dask.config.set(num_workers=16):
        estimator = placed("bspline")
        ours, cpu = (mi_tiles(expression, e).grid for e in (estimator, estimator.wrapped))
    assert ours.chunks[0][0] > 4 * cpu.chunks[0][0]


@every_estimator
def test_the_null_has_the_same_size(name, monkeypatch):
    class Sized(Exception):
        pass

    def fill(null, expression, estimator, drawn, least_reach, seed):
        raise Sized([len(genes) for genes in drawn], least_reach)

    def size(estimator):
        with pytest.raises(Sized) as stopped:
            permutation_null(expression, estimator, 10**5, 0)
        return stopped.value.args

    monkeypatch.setattr("daskgrn.stats.null._fill", fill)
    expression = load_expression(linked(2000, 24), transform="none")
    assert size(estimator := placed(name, on_numpy)) == size(estimator.wrapped)
