"""A network for each group."""

import logging

import anndata
import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import daskgrn as grn
from daskgrn.pipeline import groups

TRUTH = grn.simulate(genes=120, samples=330, counts=True, depth=2)
COUNTS, LISTED = TRUTH.expression.rename(index="cell{}".format), {"regulators": TRUTH.regulators}
LABELS = np.random.default_rng(0).permutation(
    ["T cell"] * 200 + ["B/1"] * 40 + ["b 1"] * 40 + ["007"] * 40 + ["tiny"] * 3 + [None] * 7
)
KEPT = ["007", "B/1", "T cell", "b 1"]
ABOUT = pd.DataFrame({"kind": LABELS, "batch": list("xy") * 165}, COUNTS.index)


@pytest.fixture(autouse=True)
def two_cores():
    """So that T cells are a large group, and the others small ones."""
    with dask.config.set(num_workers=2):
        yield


def cells():
    data = anndata.AnnData(COUNTS, obs=ABOUT)
    data.X = sparse.csr_matrix(data.X)
    return data


def each_alone(**options):
    own = ((name, cells()[name == LABELS].copy()) for name in KEPT)
    tables = [grn.infer(data, **options).assign(group=name) for name, data in own]
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize(
    "options",
    [
        {"top": 50},
        {**LISTED, "method": "consensus", "per_regulator": 4, "covariates": ["batch"]},
        {**LISTED, "fdr": 0.5, "bootstraps": 2, "top": 20, "min_samples": 25},
        {"prior": TRUTH.network, "transform": "normalize", "top": 30},
        {**LISTED, "format": "decoupler", "top": 10},
        {**LISTED, "citest": 2, "top": 4},
    ],
    ids="-".join,
)
def test_each_group_equals_its_samples_alone(options):
    found = grn.infer(cells(), groups="kind", **options)
    pd.testing.assert_frame_equal(found, each_alone(**options), check_exact=True)


def test_every_source_and_scheduler(tmp_path, on_cluster):
    expected, options = each_alone(top=50), {"groups": "kind", "top": 50}
    grn.convert(cells(), tmp_path / "cells.zarr")
    assert grn.infer(COUNTS, sample_table=ABOUT, **options).equals(expected)
    with on_cluster():
        assert grn.infer(tmp_path / "cells.zarr", **options).equals(expected)


def test_what_is_left_out_is_named(caplog):
    silent = COUNTS.mul(LABELS != "007", axis=0)
    with caplog.at_level(logging.WARNING, "daskgrn"):
        edges = grn.infer(silent, sample_table=ABOUT, groups="kind", top=5)
    assert list(edges.group.unique()) == KEPT[1:]
    assert "tiny (3 samples" in caplog.text and "007 (" in caplog.text
    assert "7 samples with no label" in edges.attrs["summary"]["Skipped"]


def test_a_stopped_run_resumes_and_changed_options_do_not_reuse_it(tmp_path, monkeypatch, caplog):
    options, plain = {"groups": "kind", "top": 50, "store": tmp_path / "run.zarr"}, groups._pages
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(groups.Groups, "_large_group", lambda *_: 1 / 0)
        grn.infer(cells(), **options)
    assert not grn.store_status(options["store"]).complete
    computed = []
    monkeypatch.setattr(groups, "_pages", lambda *a: computed.append(a[-1]["name"]) or plain(*a))
    assert grn.infer(cells(), **options).equals(each_alone(top=50)) and computed == ["T cell"]
    with caplog.at_level(logging.INFO, "daskgrn"):
        found = grn.infer(cells(), method="relnet", **options)
    assert found.equals(each_alone(top=50, method="relnet"))
    assert "Mutual information: " in caplog.text and grn.store_status(options["store"]).complete
    next(options["store"].glob("work/groups/*/mi/c/0/0")).unlink()
    assert not grn.store_status(options["store"]).complete
    with pytest.raises(grn.InputError, match="other settings"):
        grn.infer(cells(), **options | {"groups": "batch"})


def test_a_file_for_each_group_where_the_format_needs_it(tmp_path):
    grn.infer(cells(), groups="kind", top=9, format="decoupler", output=tmp_path / "net.csv.gz")
    names = ["net.007.csv.gz", "net.B_1.csv.gz", "net.T_cell.csv.gz", "net.b_1_2.csv.gz"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    expected = each_alone(top=9, format="decoupler").groupby("group")
    for name, (_, own) in zip(names, expected, strict=True):
        found = pd.read_csv(tmp_path / name)
        assert list(found) == ["source", "target", "weight"]
        np.testing.assert_allclose(found.weight, own.weight, rtol=1e-6)


def test_a_failure_in_one_group_leaves_no_file(tmp_path):
    counts = COUNTS.astype(float)
    counts.iloc[np.flatnonzero(LABELS == "T cell")[0], 0] = np.nan
    with pytest.raises(grn.InputError, match=r"group T cell: .*missing value"):
        grn.infer(counts, sample_table=ABOUT, groups="kind", output=tmp_path / "net.sif")
    assert not list(tmp_path.iterdir())


def test_scoring_takes_one_group(tmp_path):
    grn.infer(cells(), groups="kind", **LISTED, output=tmp_path / "edges.tsv")
    with pytest.raises(grn.InputError, match="007, B/1"):
        grn.evaluate(tmp_path / "edges.tsv", TRUTH.network)
    alone = grn.evaluate(grn.infer(cells()[LABELS == "007"].copy(), **LISTED), TRUTH.network)
    found = grn.evaluate(tmp_path / "edges.tsv", TRUTH.network, group="007")
    assert found.auprc == pytest.approx(alone.auprc)


@pytest.mark.parametrize(
    ("column", "message"), [("type", "no column 'type'"), ("name", "0 values with at least 10")]
)
def test_refusals(column, message):
    with pytest.raises(grn.InputError, match=message):
        grn.infer(COUNTS, sample_table=ABOUT.assign(name=np.arange(330) // 2), groups=column)
