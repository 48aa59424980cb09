"""The report's file. What it does in a browser is in test_report_page.py."""

import base64
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report_tables import HOSTILE, changes_table, grouped_edges

import daskgrn as grn
from daskgrn.report import network, of_run

TRUTH = grn.simulate(genes=40, samples=60)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(*arguments, **options):
    if arguments:
        grn.write_report(*arguments, "report.html", **options)
    page = Path("report.html").read_text(encoding="utf-8")
    return json.loads(page.partition('type="application/json">')[2].partition("<")[0])


def values(packed):
    return np.frombuffer(base64.b64decode(packed["bytes"]), packed["type"].lower())


def test_names_cannot_end_the_data():
    edges = pd.DataFrame({"regulator": HOSTILE, "target": "x", "weight": 1.0})
    assert written(edges)["genes"] == [*HOSTILE, "x"]


def test_the_report_may_not_replace_an_input():
    Path("edges.tsv").write_text("a\tb\t1\n")
    for edges, options in ("edges.tsv", {}), (TRUTH.network, {"changes": "edges.tsv"}):
        with pytest.raises(grn.InputError, match="overwrite"):
            grn.write_report(edges, "edges.tsv", **options)


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (TRUTH.network, {"changes": TRUTH.network}, "a table from compare"),
        (changes_table(), {"gold": TRUTH.network}, "These are changes"),
        (TRUTH.network, {"groups": "type"}, "are for `activities`"),
        (TRUTH.network, {"activities": TRUTH.expression, "groups": "type"}, "`sample_table`"),
        (TRUTH.network, {"prior": TRUTH.network}, "give `gold`"),
        (grouped_edges(), {"gold": TRUTH.network}, "do not match"),
    ],
)
def test_results_that_do_not_go_together_are_refused(edges, options, message):
    with pytest.raises(grn.InputError, match=message):
        grn.write_report(edges, "report.html", **options)
    assert not list(Path().iterdir())


def test_groups_share_the_page_evenly(monkeypatch):
    monkeypatch.setattr(network, "MAX_EDGES", 7)
    edges = pd.DataFrame({"regulator": "a", "target": list("bcdefghijklm"), "weight": range(12)})
    shown = written(edges.assign(group=["x"] * 6 + ["y"] + ["z"] * 5))["edges"]
    assert shown["groups"] == ["x", "y", "z"] and shown["total"] == 12
    assert values(shown["columns"][0]["values"]).tolist() == [5, 4, 3, 6, 11, 10, 9]


def test_a_runs_own_report_has_what_its_format_drops(monkeypatch):
    for module in (network, of_run):
        monkeypatch.setattr(module, "MAX_EDGES", 20)
    options = {"format": "sif", "output": "edges.sif", "report": "report.html", "top": 300}
    grn.infer(TRUTH.expression, **options)
    shown = written()["edges"]
    assert shown["total"] == 300
    expected = grn.infer(TRUTH.expression, top=300)
    np.testing.assert_array_equal(values(shown["columns"][0]["values"]), expected.weight[:20])
    assert "z-scores" in shown["columns"][0]["meaning"]
    grn.infer(TRUTH.expression, **options, gold=TRUTH.network)
    assert (
        written()["accuracy"]["scores"][0]["auprc"] == grn.evaluate(expected, TRUTH.network).auprc
    )


def test_a_run_with_groups_and_a_prior_says_what_it_kept():
    samples = pd.DataFrame({"batch": ["a", "b"] * 30})
    options = {"groups": "batch", "sample_table": samples, "prior": TRUTH.network[::2], "top": 40}
    grn.infer(TRUTH.expression, **options, report="report.html", gold=TRUTH.network)
    page = written()
    assert [page["edges"][key] for key in ("samples", "limit")] == [
        60,
        "its top 40 edges in each group",
    ]
    assert [s["prior_pairs"] for s in page["accuracy"]["scores"]] == [len(options["prior"])] * 2


def test_a_gold_standard_that_does_not_fit_costs_a_run_only_its_curves(caplog):
    edges = grn.infer(TRUTH.expression, report="report.html", gold=grouped_edges().iloc[:9, :2])
    assert len(edges) and "accuracy" not in written() and "no curves" in caplog.text


def test_a_summary_that_changed_edges_carry_is_left_out(caplog):
    edges = grn.infer(TRUTH.expression)
    assert written(edges[:10])["settings"]["Method"] == "clr"
    assert written(edges.assign(target=edges.target + "x"))["settings"] == {}
    assert "left out" in caplog.text


def test_the_summary_tells_that_another_tools_format_is_undirected():
    options = {"output": "edges.tsv", "format": "beeline", "summary": "run.json"}
    grn.infer(TRUTH.expression, undirected=True, **options)
    page = written("edges.tsv", summary="run.json", gold=TRUTH.network)
    assert not page["edges"]["directed"] and page["accuracy"]["scores"][0]["undirected"]


def test_each_groups_curves_are_those_of_evaluate_without_the_prior():
    prior = TRUTH.network[:15]
    networks = {m: grn.infer(TRUTH.expression, method=m, top=200) for m in ("clr", "relnet")}
    edges = pd.concat([table.assign(group=name) for name, table in networks.items()])
    edges["in_prior"] = (edges.regulator + edges.target).isin(prior.regulator + prior.target)
    scores = written(edges, gold=TRUTH.network, prior=prior)["accuracy"]["scores"]
    for group, found in zip(networks, scores, strict=True):
        expected = grn.evaluate(edges, TRUTH.network, prior=prior, group=group)
        assert (found["auprc"], found["prior_pairs"]) == (expected.auprc, 15)
        assert np.trapezoid(*np.array(found["roc"]).T[::-1]) == pytest.approx(expected.auroc, 1e-3)


def test_only_the_groups_activities_are_embedded():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"type": rng.choice(["B", "T"], 20_000)}).rename(index="cell{}".format)
    activities = pd.DataFrame(rng.normal(size=(len(obs), 2)), obs.index, ["PAX5", "TCF7"])
    activities["PAX5"] += 3 * (obs.type == "B")
    page = written(TRUTH.network, activities=activities, groups="type", sample_table=obs[::-1])
    means = activities.groupby(obs.type).mean()
    np.testing.assert_allclose(values(page["activities"]["mean"]), means.stack(), atol=1e-5)
    standing = (means - activities.mean()) / activities.std()
    np.testing.assert_allclose(values(page["activities"]["standing"]), standing.stack(), atol=1e-3)
    assert len(json.dumps(page)) < 5000
    assert written(TRUTH.network, activities=activities)["activities"]["sizes"] == [20_000]
