import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reference import METHODS, REFERENCE, reference_expression, reference_matrix

import daskgrn as grn

TRUTH = grn.simulate(genes=150, samples=120, seed=3)
EXPRESSION = TRUTH.expression


def infer(*arguments, **options):
    """Without the column that only the expression can give."""
    return grn.infer(*arguments, **options).drop(columns="correlation")


def test_the_default_is_clr_on_bspline_mi():
    edges = grn.infer(reference_expression(), bins=6, top="all")
    expected = reference_matrix("continuous/network-clr.tsv").to_series()
    found = edges.set_index(["regulator", "target"]).weight
    assert list(edges.columns) == ["regulator", "target", "weight", "correlation"]
    assert edges.weight.is_monotonic_decreasing and found.index.is_unique
    np.testing.assert_allclose(found.reindex(expected.index, fill_value=0), expected, atol=1e-3)


@pytest.mark.parametrize("listed", [0, 1, 15, 60])
def test_the_steps_by_hand_give_the_same_edges(listed):
    regulators = list(EXPRESSION.columns[:listed]) or None
    mi = grn.mutual_information(grn.read_expression(EXPRESSION), regulators=regulators)
    assert mi.shape == (listed or 150, 150)
    for array in (mi, mi.compute()):
        edges = grn.top_edges(grn.clr(array), 500)
        pd.testing.assert_frame_equal(edges, infer(EXPRESSION, regulators=regulators, top=500))


def test_one_regulator_is_scored_against_enough_genes():
    hub = TRUTH.network.regulator.mode()[0]
    alone = grn.infer(EXPRESSION, regulators=[hub]).set_index("target").weight
    among_all = grn.infer(EXPRESSION).query("regulator == @hub").set_index("target").weight
    assert alone.corr(among_all) > 0.95
    assert alone.max() == pytest.approx(among_all.max(), rel=0.3)


@pytest.mark.parametrize("computed", [False, True])
def test_a_short_lists_background_follows_the_unit(computed):
    mi = grn.mutual_information(EXPRESSION, regulators=TRUTH.regulators[:3])
    mi = mi.compute() if computed else mi
    expected = grn.clr(mi).values
    np.testing.assert_allclose(grn.clr(mi / np.log(2)), expected, atol=1e-5)
    np.testing.assert_allclose(grn.clr(1000 * mi[1:]), expected[1:], atol=1e-5)
    changed = np.sqrt(mi)
    np.testing.assert_array_equal(grn.clr(changed), grn.clr(changed.reset_coords(drop=True)))


def test_undirected_outlives_a_merge_a_selection_and_a_file(tmp_path):
    edges = grn.infer(EXPRESSION, undirected=True, top=20)
    merged = edges.merge(pd.DataFrame({"target": EXPRESSION.columns, "kind": "gene"}))
    grn.write_edges(merged, tmp_path / "edges.tsv")
    for table in (merged, edges.iloc[:, :3], pd.read_csv(tmp_path / "edges.tsv", sep="\t")):
        assert not grn.to_networkx(table).is_directed()
        assert set(grn.format_edges(table, "sif").interaction) == {"associates"}


def test_the_full_background_is_the_papers():
    edges = grn.infer(EXPRESSION, regulators=TRUTH.regulators, background="all")
    expected = grn.infer(EXPRESSION).query("regulator in @TRUTH.regulators")
    both = edges.merge(expected, on=["regulator", "target"], how="outer").fillna(0)
    np.testing.assert_allclose(both.weight_x, both.weight_y, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("regulators", [None, TRUTH.regulators])
def test_a_constant_gene_changes_nothing(method, regulators):
    wider = EXPRESSION.copy()
    wider.insert(3, "flat", 2.0)
    listed = regulators and ["flat", *regulators]
    options = {"method": method, "transform": "none"}
    expected = grn.infer(EXPRESSION, regulators=regulators, **options)
    assert len(expected)
    pd.testing.assert_frame_equal(grn.infer(wider, regulators=listed, **options), expected)


def test_a_long_table_is_written_in_pages(tmp_path, monkeypatch):
    options = {"top": "all", "fdr": 0.5, "citest": 3}
    grn.infer(EXPRESSION, output=tmp_path / "whole.tsv", **options)
    monkeypatch.setattr("daskgrn.pipeline.edge_output.PAGE", 701)
    grn.infer(EXPRESSION, output=tmp_path / "paged.tsv", **options)
    assert (tmp_path / "paged.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()


def test_independence_tests_of_the_top_edges():
    edges = grn.infer(EXPRESSION, regulators=TRUTH.regulators, top=20, citest=5)
    tests = grn.ci_test(EXPRESSION, pairs=edges.head(5))
    assert edges.ci_p_value[:5].tolist() == tests.p_value.tolist()
    assert edges.ci_p_value[5:].isna().all()
    edges = grn.infer(EXPRESSION, regulators=TRUTH.regulators, top=5, citest=5, given=2)
    assert (
        edges.ci_statistic.tolist()
        == grn.ci_test(EXPRESSION, pairs=edges, given=2).statistic.tolist()
    )


def test_the_papers_preset_fills_only_what_is_not_given():
    def used(**options):
        return grn.infer(EXPRESSION, preset="paper", top=1, **options).attrs["summary"]["Estimator"]

    assert "square-root" in used(method="aracne")
    assert "k 5" in used(method="aracne", estimator="knn")
    assert "frequency" in used(method="mrnet", estimator="chao-shen")
    assert "bayesian-blocks" in used(estimator="ml")
    assert "bins 5, binning width" in used(estimator="ml", bins=5)


def test_viper_gets_the_mi():
    edges = grn.infer(EXPRESSION, top=5, format="viper")
    mi = grn.mutual_information(EXPRESSION).to_pandas()
    assert [mi.loc[a, b] for a, b, _ in edges.to_numpy()] == edges.iloc[:, 2].tolist()


@pytest.mark.parametrize("name", ["mi.zarr", "mi.tsv"])
@pytest.mark.parametrize("method", ["clr", "mrnet", "relnet"])
def test_saved_mi_feeds_any_method(tmp_path, name, method):
    grn.mutual_information(EXPRESSION, output=tmp_path / name)
    edges = grn.network(tmp_path / name, method=method)
    pd.testing.assert_frame_equal(edges, infer(EXPRESSION, method=method))


def test_saved_mi_opens_in_xarray_and_keeps_its_background(tmp_path):
    listed = {"regulators": TRUTH.regulators[:2]}
    mi = grn.mutual_information(EXPRESSION, output=tmp_path / "mi.zarr", **listed)
    opened = xr.open_zarr(tmp_path / "mi.zarr", consolidated=False).mi
    assert opened.regulator.values.tolist() == mi.regulator.values.tolist()
    np.testing.assert_array_equal(opened, mi)
    pd.testing.assert_frame_equal(grn.network(tmp_path / "mi.zarr"), infer(EXPRESSION, **listed))


def test_a_users_own_mi_table(tmp_path):
    text = (REFERENCE / "continuous/mi-bspline-order4.tsv").read_text()
    (tmp_path / "mi.tsv").write_text(text + "Total" + "\t9" * 24)
    edges = grn.network(tmp_path / "mi.tsv", method="aracne")
    assert len(edges) == np.count_nonzero(reference_matrix("continuous/network-aracne.tsv"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "genie3"}, "consensus"),
        ({"top": 0}, "top"),
        ({"given": 3}, "option of `citest`"),
        ({"eps": 0.1}, "option of aracne"),
        ({"fdr": 5}, "fdr"),
        ({"seed": -1}, "seed"),
        ({"bootstraps": 2.5}, "bootstraps"),
        ({"format": "gml"}, "format"),
        ({"method": "mrnet", "background": "all"}, "option of clr"),
        ({"method": object()}, "an object with score"),
        ({"output": "edges.zarr"}, "Cannot write"),
        ({"regulators": ["nobody"]}, "nobody"),
    ],
)
def test_mistakes_in_the_call(options, words):
    with pytest.raises(grn.InputError, match=words):
        grn.infer(EXPRESSION, **options)


def test_study_rows_equal_single_runs():
    grid = {"estimators": ["bspline", "ml", "knn"], "bins": ["cube-root", 3], "orders": [3, 4]}
    listed = {"regulators": TRUTH.regulators}
    table = grn.study(EXPRESSION, TRUTH.network, ks=[5, 500], **grid, **listed)
    assert table.estimator.value_counts().to_dict() == {"bspline": 9, "ml": 15, "knn": 3}
    assert (table.seconds > table.mi_seconds).all()
    for row in table.iloc[::4].to_dict("records"):
        options = {k: row[k] for k in ("estimator", "binning", "order", "k", "method", "bins")}
        options |= {"bins": 3} if row["bins"] == "3" else {}
        edges = grn.infer(EXPRESSION, top="all", fdr=1, **options, **listed)
        assert row["auprc"] == pytest.approx(grn.evaluate(edges, TRUTH.network).auprc)
