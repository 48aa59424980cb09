import naive
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from reference import reference_matrix

import daskgrn as grn
from daskgrn.pairs.labelled import from_xarray
from daskgrn.pairs.ranking import ranked_pages, strongest_targets


def labelled(mi, regulators=None):
    names = np.array([f"g{i}" for i in range(len(mi))], object)
    rows = range(len(mi)) if regulators is None else regulators
    return xr.DataArray(mi[rows], {"regulator": names[rows], "target": names})


def symmetric(values):
    upper = np.triu(values, 1)
    return upper + upper.T


@st.composite
def matrices(draw):
    """Whole MI, perhaps with ties and all-zero genes; regulators; and their chunked rows."""
    genes, rng = draw(st.integers(3, 40)), np.random.default_rng(draw(st.integers(0, 1000)))
    levels = draw(st.sampled_from([2, 8, 2**20]))
    live = rng.random(genes) < draw(st.sampled_from([0.7, 1]))
    mi = symmetric(np.floor(rng.random((genes, genes)) ** 2 * levels) / levels) * np.outer(
        live, live
    )
    count = draw(st.one_of(st.just(genes), st.integers(1, genes)))
    regulators = sorted(rng.choice(genes, count, replace=False))
    array = labelled(mi, regulators).astype(draw(st.sampled_from(["f4", "f8"])))
    if draw(st.booleans()):
        array = array.chunk(regulator=draw(st.integers(4, 40)), target=draw(st.integers(4, 40)))
    return mi, regulators, array


@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("clr", grn.clr, {}),
        ("mrnet", grn.mrnet, {}),
        ("aracne", grn.aracne, {}),
        ("aracne-eps0.01", grn.aracne, {"eps": 0.01}),
        ("aracne-tau0.15", grn.aracne, {"tau": 0.15}),
    ],
)
def test_reference_scores(name, method, options):
    scores = method(reference_matrix("continuous/mi-bspline-order4.tsv"), **options)
    expected = reference_matrix(f"continuous/network-{name}.tsv")
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("method", ["clr", "mrnet", "aracne", "c3net"])
@given(matrices())
def test_matches_the_naive_version(method, case):
    mi, regulators, array = case
    expected = getattr(naive, method)(mi, regulators)
    np.testing.assert_allclose(getattr(grn, method)(array), expected, rtol=1e-6, atol=1e-7)


@given(matrices(), st.sampled_from([{"eps": 0.125}, {"tau": 0.25}, {"threshold": 0.25}]))
def test_aracne_tolerances(case, options):
    mi, regulators, array = case
    expected = naive.aracne(mi, regulators, **options)
    np.testing.assert_array_equal(grn.aracne(array, **options), expected)


def test_aracne_finds_witnesses_beyond_the_closest_genes():
    rng = np.random.default_rng(0)
    module = rng.integers(3, size=300)
    mi = symmetric(rng.random((300, 300)) ** 8 + (module[:, None] == module) * (module > 0))
    scores = grn.aracne(labelled(mi).chunk(regulator=70, target=200))
    np.testing.assert_array_equal(scores, naive.aracne(mi, range(300)))


@pytest.mark.parametrize("method", [grn.clr, grn.mrnet, grn.aracne, grn.c3net, grn.relnet])
def test_labels_decide_and_the_diagonal_is_ignored(method):
    mi = reference_matrix("continuous/mi-bspline-order4.tsv")
    muddled = mi.where(mi.regulator != mi.target).isel(regulator=slice(None, None, -1)).T
    xr.testing.assert_allclose(method(muddled).sel(regulator=mi.regulator), method(mi))


def test_mrnet_reads_its_rows_from_disk_when_they_are_large(monkeypatch):
    mi = reference_matrix("continuous/mi-bspline-order4.tsv").chunk(7)
    expected = grn.mrnet(mi).values
    monkeypatch.setattr("daskgrn.methods.mrnet.fits_in_memory", lambda _: False)
    np.testing.assert_array_equal(grn.mrnet(mi), expected)


def test_bad_matrices():
    mi = reference_matrix("continuous/mi-bspline-order4.tsv")
    with pytest.raises(grn.InputError, match="dimensions"):
        grn.clr(mi.values)
    with pytest.raises(grn.InputError, match="g01"):
        grn.mrnet(mi.isel(target=slice(1, None)))
    with pytest.raises(grn.InputError, match="tau"):
        grn.aracne(mi, tau=2)
    mi[2, 4] = np.nan
    with pytest.raises(grn.InputError, match="g03 and g05"):
        grn.top_edges(grn.clr(mi))


@given(matrices(), st.integers(1, 300), st.booleans())
def test_top_edges(case, top, undirected):
    mi, regulators, array = case
    pairs = [(i, j) for i in regulators for j in range(len(mi)) if mi[i, j] > 0]
    if undirected:
        pairs = [(i, j) for i, j in pairs if i < j or j not in regulators]
    expected = [(f"g{i}", f"g{j}", mi[i, j]) for i, j in sorted(pairs, key=lambda pair: -mi[pair])]
    edges = grn.top_edges(array, top, undirected=undirected)
    assert list(edges.iloc[:, :3].itertuples(index=False)) == expected[:top]
    pages = ranked_pages(from_xarray(array), array.size, 100, undirected)
    places = [place for page in pages for place in page.indices]
    assert [f"g{place % len(mi)}" for place in places] == [target for _, target, _ in expected]


def test_undirected_keeps_the_stronger_direction():
    edges = grn.top_edges(labelled(np.array([[0, 1, 5], [2, 0, 0], [5, 0, 9]])), undirected=True)
    assert edges.to_numpy().tolist() == [["g0", "g2", 5, True], ["g1", "g0", 2, True]]


def test_strongest_targets_leave_out_the_gene_itself():
    mi = labelled(symmetric(np.array([[0, 1, 3], [0, 0, 0], [0, 0, 0.0]])))
    assert strongest_targets(from_xarray(mi), 5).tolist() == [[2, 1], [0, 2], [0, 1]]
