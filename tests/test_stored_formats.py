"""What released versions stored keeps opening. 0.1.0 wrote these files, from simulated data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import reference_expression, reference_matrix

import daskgrn as grn
from daskgrn.execution.store import Store, StoredMatrix

JOB = {"expression": "expression.tsv", "regulators": "tfs.txt", "top": 30}


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).parent / "data/stores/0.1.0", tmp_path / "copy")
    monkeypatch.chdir(folder)


@pytest.fixture
def nothing_is_computed(monkeypatch):
    save_part = Store.save_part

    def save_only_plans(store, name, part):
        assert name.endswith(("plan", "choice")), f"{name} was computed again"
        return save_part(store, name, part)

    monkeypatch.setattr(Store, "save_part", save_only_plans)
    monkeypatch.delattr(StoredMatrix, "write")


def assert_as_written(table, name):
    written = pd.read_csv(name, sep="\t")
    numbers = written.select_dtypes("number").columns
    assert table.iloc[:, :2].values.tolist() == written.iloc[:, :2].values.tolist()
    np.testing.assert_allclose(table[numbers].astype(float), written[numbers], rtol=1e-4, atol=1e-6)


def test_stores_of_the_reference_data():
    expression = grn.read_expression("expression.zarr")
    np.testing.assert_allclose(expression, reference_expression(), rtol=1e-14)
    assert grn.store_status("run.zarr").complete
    mi = grn.mutual_information(expression, bins=6, store="run.zarr")
    np.testing.assert_allclose(mi, reference_matrix("continuous/mi-bspline-order4.tsv"), atol=2e-5)


def test_stores_of_counts():
    counts = pd.read_csv("counts.tsv", sep="\t")
    np.testing.assert_array_equal(grn.read_expression("counts.zarr", transform="none"), counts)
    normalized = grn.read_expression(counts, transform="normalize")
    np.testing.assert_allclose(grn.read_expression("normalized.zarr"), normalized, rtol=1e-12)


METHODS = pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clr", {"bootstraps": 2}),
        ("aracne", {"method": "aracne", "bootstraps": 2}),
        ("mrnet", {"method": "mrnet"}),
        ("consensus", {"method": "consensus"}),
        ("citest-edges", {"citest": 3, "given": "all"}),
    ],
)


@METHODS
def test_a_run_resumes_with_all_its_work(nothing_is_computed, name, options):
    assert grn.store_status("methods.zarr").complete
    assert_as_written(grn.infer(**JOB, **options, store="methods.zarr"), f"{name}.tsv")


@METHODS
def test_stored_work_is_what_would_be_computed_today(name, options):
    """If a change fails this, stored work must get a new name: see `work_name`."""
    assert_as_written(grn.infer(**JOB, **options), f"{name}.tsv")


def test_tests_and_studies_resume(nothing_is_computed):
    tests = grn.ci_test(
        "expression.tsv", pairs="clr.tsv", permutations=200, store="citest.zarr", given="all"
    )
    assert_as_written(tests, "citest.tsv")
    settings = {"estimators": ["pearson", "knn"], "ks": [3], "store": "study.zarr"}
    seconds = grn.study("expression.tsv", "gold.tsv", **settings).seconds
    np.testing.assert_allclose(seconds, pd.read_csv("study.tsv", sep="\t").seconds)


def test_a_store_of_the_old_defaults_says_how_to_resume_it(nothing_is_computed):
    with pytest.raises(grn.InputError, match='add `given="all"`'):
        grn.ci_test("expression.tsv", pairs="clr.tsv", permutations=200, store="citest.zarr")
    job = {"expression": "cells.tsv", "store": "cells-run.zarr", "top": 30}
    with pytest.raises(grn.InputError, match='add `transform="log1p"`'):
        grn.infer(**job)
    assert_as_written(grn.infer(**job, transform="log1p"), "cells-edges.tsv")


def test_network_needs_the_background_and_says_how_to_add_it():
    expected = grn.network("methods.zarr", top=30)
    assert expected.target.tolist() == pd.read_csv("clr.tsv", sep="\t").target.tolist()
    with pytest.raises(grn.InputError, match="background is missing"):
        grn.network("no-background.zarr")
    grn.mutual_information("expression.tsv", regulators="tfs.txt", store="no-background.zarr")
    pd.testing.assert_frame_equal(grn.network("no-background.zarr", top=30), expected)


def test_a_summary_opens_in_a_report():
    grn.write_report("clr.tsv", "report.html", summary="summary.json")
    page = Path("report.html").read_text(encoding="utf-8")
    data = json.loads(page.partition('type="application/json">')[2].partition("<")[0])
    assert data["settings"] == json.loads(Path("summary.json").read_text())
