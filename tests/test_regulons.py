"""Each regulator's best targets, and the activities that they give."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import daskgrn as grn
from daskgrn.io.activities import activities_by_group, read_activities
from daskgrn.pairs.labelled import from_xarray
from daskgrn.pairs.ranking import best_of_each_row, shared_out
from daskgrn.pipeline import edge_output

TRUTH = grn.simulate(genes=150, samples=400, counts=True, depth=3)
COUNTS, LISTED = TRUTH.expression.rename(index="cell{}".format), {"regulators": TRUTH.regulators}
EDGES = grn.infer(COUNTS, **LISTED, per_regulator=12)


def tied_scores(seed):
    import xarray as xr

    values = np.random.default_rng(seed).integers(0, 4, (7, 30)).astype("f4")
    names = [("regulator", list("abcdefg")), ("target", [f"t{n}" for n in range(30)])]
    return values, from_xarray(xr.DataArray(values, names))


def best_by_sorting(values, count):
    kept = np.zeros(values.size, bool)
    kept[np.argsort(-values.ravel(), kind="stable")[:count]] = True
    return values * kept.reshape(values.shape)


@given(st.integers(0, 99), st.integers(1, 31), st.integers(1, 7), st.integers(1, 30))
def test_each_rows_best_in_any_blocks(seed, count, height, width):
    values, matrix = tied_scores(seed)
    found = best_of_each_row(matrix.reindex(height=height, width=width), count).to_numpy()
    np.testing.assert_array_equal(found, [best_by_sorting(row, count) for row in values])


@given(st.integers(0, 99), st.integers(1, 200), st.integers(1, 7))
def test_a_cut_that_is_shared_out(seed, count, height):
    (values, matrix), first = tied_scores(seed), np.arange(7) % 3 == 1
    expected = best_by_sorting(values * first[:, None], int(np.ceil(count * first.mean())))
    expected += best_by_sorting(values * ~first[:, None], count - np.count_nonzero(expected))
    found = shared_out(matrix.reindex(height=height, width=8), count, first).to_numpy()
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("options", [{}, {"method": "aracne", "bootstraps": 3}])
def test_regulons_are_the_head_of_each_regulators_edges(options):
    every = grn.infer(COUNTS, **LISTED, top="all", **options)
    expected = every.groupby("regulator").head(3).reset_index(drop=True)
    assert grn.infer(COUNTS, **LISTED, per_regulator=3, **options).equals(expected)
    assert grn.infer(COUNTS, **LISTED, per_regulator=3, top=7, **options).equals(expected[:7])


def test_the_default_cut_gives_way():
    data = np.random.default_rng(0).normal(size=(12, 500))
    mi = grn.mutual_information(data, "pearson").compute()
    assert len(grn.network(mi, method="relnet", per_regulator=300)) == 150_000
    assert len(grn.network(mi, method="relnet", format="scenic")) > 249_000
    assert len(grn.network(mi, method="relnet", format="scenic", top=100_000)) == 100_000


def test_regulons_in_pages(monkeypatch):
    monkeypatch.setattr(edge_output, "PAGE", 50)
    assert grn.infer(COUNTS, **LISTED, per_regulator=12).equals(EDGES)


@pytest.mark.parametrize(
    "options", [{"per_regulator": 0}, {"per_regulator": 5, "undirected": True}]
)
def test_bad_cuts(options):
    with pytest.raises(grn.InputError, match="per_regulator"):
        grn.infer(COUNTS, **options)


def test_activities_are_decouplers_on_standardised_genes(monkeypatch):
    import decoupler

    values = grn.read_expression(COUNTS).to_pandas()
    scaled = (values - values.mean()) / values.std(ddof=0)
    expected, _ = decoupler.mt.ulm(scaled, grn.format_edges(EDGES, "decoupler"))
    monkeypatch.setattr("daskgrn.stats.activity.MAX_BLOCK_SAMPLES", 64)
    monkeypatch.setattr("daskgrn.stats.activity.GENES_PER_TASK", 32)
    cells = anndata.AnnData(COUNTS)
    cells.X = sparse.csr_matrix(cells.X)
    for source in COUNTS, cells:
        found = grn.activity(source, EDGES)
        np.testing.assert_allclose(found, expected.loc[found.index, found.columns], atol=1e-3)


def test_a_hidden_activity_is_recovered_from_activated_and_repressed_targets():
    rng, signs = np.random.default_rng(0), np.repeat([1, -1], 10)
    hidden, values = rng.normal(size=100), rng.normal(size=(100, 80))
    values[:, :20] += hidden[:, None] * signs
    genes = [f"G{n}" for n in range(80)]
    published = pd.DataFrame({"source": "unmeasured", "target": genes[:20], "weight": signs})
    found = grn.activity(pd.DataFrame(values, columns=genes), published)
    assert np.corrcoef(found["unmeasured"], hidden)[0, 1] > 0.9


def test_activities_fit_an_anndata_with_empty_and_copied_cells():
    counts = COUNTS.copy()
    counts.iloc[3], counts.iloc[5] = 0, counts.iloc[4]
    cells = anndata.AnnData(counts)
    cells.obsm["activity"] = found = grn.activity(cells, EDGES)
    assert list(found.index[found.isna().any(axis=1)]) == ["cell3"]


def test_every_format_gives_the_same_activities(tmp_path):
    expected = grn.activity(COUNTS, EDGES)
    for format in ("csv", "parquet", "decoupler", "pyviper", "scenic", "beeline", "dream"):
        grn.write_edges(EDGES, path := tmp_path / f"{format}.{format}", format)
        pd.testing.assert_frame_equal(grn.activity(COUNTS, path), expected, atol=1e-3)
    recased = EDGES.assign(regulator="x" + EDGES.regulator, target=EDGES.target.str.lower())
    np.testing.assert_allclose(grn.activity(COUNTS, recased), expected, atol=1e-4)


def test_the_command_on_a_cluster_and_its_file(daskgrn, tmp_path, cluster_address):
    COUNTS.T.to_csv(tmp_path / "counts.csv")
    grn.write_edges(EDGES, tmp_path / "edges.tsv")
    daskgrn("activity", "counts.csv", "edges.tsv", "-o", "a.tsv", "--scheduler", cluster_address)
    assert (tmp_path / "a.tsv").read_text().startswith("sample\t")
    found, expected = read_activities(tmp_path / "a.tsv"), grn.activity(COUNTS, EDGES)
    assert list(found.index) == list(COUNTS.index) and list(found) == list(expected)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    refusal = daskgrn("activity", "counts.csv", "edges.tsv", "-o", "edges.tsv", status=2)
    assert "overwrite" in refusal.stderr


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (EDGES.assign(target="x" + EDGES.target), "No regulator has 5 targets"),
        (EDGES.assign(group=np.arange(len(EDGES)) % 2), "for each group"),
        (EDGES[:0], "no edges"),
    ],
)
def test_activity_refusals(edges, message):
    with pytest.raises(grn.InputError, match=message):
        grn.activity(COUNTS, edges)


def test_activities_by_group_and_their_plot(tmp_path):
    table = pd.DataFrame({"A": [1, 3, 0, np.nan], "$B$": [0.0, 0, 4, 6], "C": 0.0}, list("wxyz"))
    about = pd.DataFrame({"kind": [2, 2, 1, 1]}, list("wxyz"))[::-1]
    table.to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    for arguments in (
        (table, about.kind),
        (tmp_path / "a.csv", "kind", about),
        (table, [2, 2, 1, 1]),
    ):
        means = activities_by_group(*arguments).means
        assert means.T.to_dict("list") == {"1": [0, 5, 0], "2": [2, 0, 0]}
    ax = grn.plots.activities(table, "kind", anndata.AnnData(obs=about), regulators=1)
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$B\$", "A"]
