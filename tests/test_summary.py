"""A run's summary: what it records, which edges it accepts, and repeating a run from it."""

import hashlib
import inspect
import json
import logging
import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from test_public_interface import AboveTheMean

import daskgrn as grn
from daskgrn.io.checksums import checksum_of_path
from daskgrn.io.edges.reader import read_edges
from daskgrn.methods.aracne import Aracne
from daskgrn.pipeline.edge_sketch import EdgeSketch, why_foreign
from daskgrn.pipeline.summary import read_summary
from daskgrn.pipeline.summary_text import summary_lines

TRUTH = grn.simulate(genes=40, samples=60)
JOB = {"expression": "expression.tsv", "regulators": "tfs.txt"}
STORED = Path(__file__).parent / "data"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    TRUTH.write(tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    Path("batches.tsv").write_text("batch\n" + "a\nb\n" * 30)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_it_records_the_inputs_and_every_option_as_resolved():
    options = {"covariates": "batches.tsv", "method": "aracne", "preset": "paper"}
    grn.infer(**JOB, **options, output="edges.tsv", summary="run.json")
    run = json.loads(Path("run.json").read_text())
    assert run["format_version"] == 1 and run["versions"]["daskgrn"] == grn.__version__
    assert list(run["options"]) == list(inspect.signature(grn.infer).parameters)
    assert [run["options"][name] for name in ("bins", "order", "fdr")] == ["square-root", 4, 0.05]
    files = {**JOB, "covariates": "batches.tsv"}
    assert {n: v["sha256"] for n, v in run["inputs"].items()} == {
        name: sha256(path) for name, path in files.items()
    }
    assert (run["data"]["samples"], run["data"]["genes"]) == (60, 40)
    assert "covariates removed: batch" in run["preprocessing"][-1]
    assert run["edges"]["count"] == len(read_edges("edges.tsv"))
    assert run["edges"]["sha256"] == sha256("edges.tsv")


def test_it_prints_as_lines_and_survives_pandas():
    edges = grn.infer(**JOB, missing="impute")
    summary = edges.attrs["summary"]
    assert "Input       expression.tsv; regulators tfs.txt\nSamples     60 (" in repr(summary)
    assert summary["Options"] == "missing impute" and summary["Method"] == "clr"
    pd.concat([edges, grn.infer(**JOB, seed=1)]).merge(edges, on="target")
    pd.concat([edges[:5], edges[5:]]).to_parquet("edges.parquet")
    assert pd.read_parquet("edges.parquet").attrs["summary"] == summary


def test_further_sections_are_worded():
    network = {"name": "B", "samples": 30, "genes": 1, "edges": 1200, "preprocessing": ["log1p"]}
    groups = {"networks": [network], "skipped": [{"name": "T", "reason": "3 samples"}]}
    assert summary_lines({"groups": groups, "other": {"auprc": 0.25}}) == {
        "Group B": "30 samples, 1 gene, 1,200 edges; log1p",
        "Skipped": "T (3 samples)",
        "Other": "auprc 0.25",
    }


@pytest.mark.parametrize(
    "options",
    [
        {"covariates": ["batch"], "sample_table": "batches.tsv", "bootstraps": 2, "seed": 5},
        {"method": Aracne(tau=0.1), "regulators": iter(TRUTH.regulators), "format": "viper"},
        {"estimator": "ml", "preset": "paper", "undirected": True, "store": "run.zarr"},
        {"prior": "gold.tsv", "per_regulator": 5},
        {"groups": "batch", "sample_table": "batches.tsv", "top": 30},
    ],
)
def test_a_run_repeats_to_the_same_bytes(options, caplog):
    grn.infer(**JOB | options, output="edges.tsv", summary="run.json")
    with caplog.at_level(logging.INFO):
        grn.repeat("run.json", "again.tsv")
    assert sha256("again.tsv") == sha256("edges.tsv") and "same bytes" in caplog.text


def test_network_repeats_although_its_store_has_gained_work():
    grn.mutual_information(**JOB, store="run.zarr", background="all")
    edges = grn.network("run.zarr", summary="run.json")
    grn.infer(**JOB, store="run.zarr", method="mrnet", bootstraps=2)
    grn.mutual_information(**JOB, store="run.zarr", background="all")
    assert grn.repeat("run.json").equals(edges)


def test_a_moved_project_repeats_and_a_changed_input_is_refused(tmp_path, monkeypatch):
    edges = grn.infer(**JOB, summary="run.json")
    monkeypatch.chdir(tmp_path)
    Path("project").rename("moved")
    assert grn.repeat("moved/run.json").equals(edges)
    shutil.copy("moved/tfs.txt", "original.txt")
    Path("moved/tfs.txt").write_text(f"{TRUTH.regulators[0]}\n")
    with pytest.raises(grn.InputError, match=r"regulators given .* checksum differs"):
        grn.repeat("moved/run.json", "again.tsv")
    assert not Path("again.tsv").exists()
    assert grn.repeat("moved/run.json", inputs={"regulators": "original.txt"}).equals(edges)


def test_of_a_folder_only_what_is_read_counts():
    shutil.copytree(STORED / "inputs/tenx", "tenx")
    grn.convert("expression.tsv", "expression.zarr")
    assert checksum_of_path(Path("expression.zarr").absolute().as_uri()) == checksum_of_path(
        "expression.zarr"
    )
    for folder, member in {"tenx": "barcodes.tsv.gz", "expression.zarr": "gene/c/0"}.items():
        edges = grn.infer(folder, estimator="pearson")
        Path("tenx/alignments.bam").touch()
        assert grn.repeat(edges.attrs["summary"]).equals(edges)
        Path(folder, member).write_bytes(b"other")
        with pytest.raises(grn.InputError, match="checksum differs"):
            grn.repeat(edges.attrs["summary"])


def as_anndata(table):
    obs = pd.DataFrame({"batch": ["a", "b"] * 30}, table.index.astype(str))
    return anndata.AnnData(sparse.csr_matrix(table), obs, pd.DataFrame(index=table.columns))


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame.copy,
        pd.DataFrame.to_numpy,
        as_anndata,
        grn.read_expression,
        lambda table: grn.read_expression(as_anndata(table)),
    ],
)
def test_objects_in_memory_are_checked_too(form):
    edges = grn.infer(form(TRUTH.expression), estimator="pearson")
    summary, changed = edges.attrs["summary"], TRUTH.expression.copy()
    assert grn.repeat(summary, inputs={"expression": form(changed)}).equals(edges)
    changed.iloc[7, 7] += 0.5
    with pytest.raises(grn.InputError, match="checksum differs"):
        grn.repeat(summary, inputs={"expression": form(changed)})
    with pytest.raises(grn.InputError, match="was no file"):
        grn.repeat(summary)


def test_of_an_anndatas_columns_only_those_used_count():
    data, method = as_anndata(TRUTH.expression), AboveTheMean(1)
    edges = grn.infer(data, covariates="batch", method=method)
    summary, inputs = edges.attrs["summary"], {"expression": data, "method": method}
    data.obs["cluster"] = 1
    assert grn.repeat(summary, inputs=inputs).equals(edges)
    with pytest.raises(grn.InputError, match="method given"):
        grn.repeat(summary, inputs=inputs | {"method": AboveTheMean(2)})
    data.obs["batch"] = sorted(data.obs["batch"])
    with pytest.raises(grn.InputError, match="expression given"):
        grn.repeat(summary, inputs=inputs)


def test_a_result_that_differs_is_reported_with_the_versions(caplog):
    summary = json.loads(json.dumps(grn.infer(**JOB).attrs["summary"]))
    summary["sketch"]["digest"], summary["versions"]["numba"] = "0", "0.1"
    grn.repeat(summary)
    assert "not exactly the original run's: numba was 0.1" in caplog.text


@pytest.mark.slow
def test_from_the_command_line(daskgrn, tmp_path):
    outputs = ["-o", "edges.parquet", "--summary", "run.json", "--report", "report.html"]
    daskgrn("infer", "project/expression.tsv", *outputs, "--gold", "project/gold.tsv")
    assert (tmp_path / "report.html").exists()
    Path("expression.tsv").rename("renamed.tsv")
    assert "--inputs" in daskgrn("repeat", "run.json", "-o", "again.parquet", status=2).stderr
    moved = ["--inputs", "expression=project/renamed.tsv"]
    daskgrn("repeat", "run.json", "-o", "again.parquet", *moved, "--threads", 1)
    assert sha256("../again.parquet") == sha256("../edges.parquet")


@pytest.mark.parametrize(
    "format", ["csv", "parquet", "sif", "scenic", "dream", "viper", "pyviper", "decoupler"]
)
def test_it_knows_its_edges_in_every_format(format):
    name = f"edges.{format if format in ('csv', 'parquet', 'sif') else 'tsv'}"
    grn.infer(**JOB, format=format, output=name, summary="run.json", report="report.html")
    assert read_summary("run.json").why_not_of(read_edges(name)) is None
    grn.write_edges(edges := grn.infer(**JOB), name, format)
    assert edges.attrs["summary"].why_not_of(read_edges(name)) is None


def test_it_knows_each_groups_edges_with_or_without_their_label():
    edges = grn.infer(**JOB, groups="batch", sample_table="batches.tsv")
    summary, second = edges.attrs["summary"], edges[edges.group == "b"]
    assert summary.why_not_of(edges) is summary.why_not_of(second.drop(columns="group")) is None
    assert summary.why_not_of(second.assign(group="a", weight=second.weight + 1))


def test_a_selection_is_its_own_and_another_runs_edges_are_not():
    edges = grn.infer(**JOB, summary="run.json")
    for own in edges[edges.correlation < 0], edges.sample(9), edges.round(1), edges[:0]:
        assert edges.attrs["summary"].why_not_of(own) is None
    others = {
        "lacks genes such as xG": edges.assign(target="x" + edges.target),
        "has no edge": edges.assign(regulator=edges.target, target=edges.regulator),
        "has another weight": edges.assign(weight=edges.weight + 0.1),
    }
    for reason, other in others.items():
        with pytest.raises(grn.InputError, match=f"another run's: it.* {reason}"):
            grn.write_report(other, "report.html", summary="run.json")
    assert not Path("report.html").exists()


def test_the_sketch_of_many_edges_does_not_depend_on_the_pages():
    rows, columns = np.divmod(np.random.default_rng(0).permutation(400_000), 2000)
    table = pd.DataFrame({"regulator": rows, "target": columns, "weight": 1 / (1 + rows + columns)})
    own, whole, paged = table[:100_000], EdgeSketch(), EdgeSketch()
    whole.add(own)
    for start in range(0, len(own), 30_000):
        paged.add(own[start : start + 30_000])
    assert paged.as_data() == whole.as_data()
    assert why_foreign(own[::7], whole.as_data()) is None
    assert "has no edge" in why_foreign(table[-200:], whole.as_data())


def test_a_summary_from_the_first_release_is_checked_by_its_counts():
    old = STORED / "stores/0.1.0/summary.json"
    with pytest.raises(grn.InputError, match="another run's: it had 30 edges"):
        grn.write_report(grn.infer(**JOB), "report.html", summary=old)
    with pytest.raises(grn.InputError, match=r"from daskgrn 0\.1\.0"):
        grn.repeat(old)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "damaged"),
        ("[1]", "not a summary"),
        ('{"auprc": 0.5}', "not a summary"),
        ('{"format": "daskgrn summary", "format_version": 2}', "Upgrade"),
        ('{"format": "daskgrn summary", "format_version": 1}', "lacks its command"),
    ],
)
def test_other_files_are_refused(text, message):
    Path("run.json").write_text(text)
    with pytest.raises(grn.InputError, match=rf"run\.json: .*{message}"):
        grn.repeat("run.json")


def test_outputs_are_checked_before_the_run():
    for options in {"report": "edges.tsv"}, {"summary": "a", "report": "a"}, {"report": "tfs.txt"}:
        with pytest.raises(grn.InputError, match="overwrite"):
            grn.infer(**JOB, output="edges.tsv", **options)
    with pytest.raises(grn.InputError, match=r"Cannot read absent\.tsv"):
        grn.infer(**JOB, output="edges.tsv", report="report.html", gold="absent.tsv")
    assert not Path("edges.tsv").exists()
