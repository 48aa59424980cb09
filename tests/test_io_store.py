import json
import pickle
import tracemalloc
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import daskgrn as grn
from daskgrn import InputError
from daskgrn.io import files
from daskgrn.io.expression import delimited, gathering, raw, store, stored_values
from daskgrn.preprocess.loading import load_expression

INPUTS = Path(__file__).parent / "data" / "inputs"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(stored_values, "SLAB_VALUES", 60)
    monkeypatch.setattr(gathering, "SPILLED_BYTES", 0)
    monkeypatch.setattr(raw, "BLOCK_VALUES", 60)
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 600)


@pytest.fixture(params=["in memory", "on disk"])
def kept(request, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(store, "SMALL_BYTES", 0)
    return request.param


@pytest.fixture
def path(tmp_path):
    grn.convert(INPUTS / "clean.tsv", tmp_path / "x.zarr")
    return tmp_path / "x.zarr"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["clean.tsv", "genes-in-rows.tsv", "table.parquet", "tenx"])
def test_a_store_holds_its_source(tmp_path, name, kept):
    source = load_expression(INPUTS / name)
    grn.convert(INPUTS / name, tmp_path / "x.zarr")
    assert [file.name for file in tmp_path.iterdir()] == ["x.zarr"]
    opened = xr.open_zarr(tmp_path / "x.zarr")
    assert opened.attrs["format_version"] == 1 and opened["expression"].dims == ("gene", "sample")
    assert list(opened["gene"].values) == list(source.genes)
    assert list(opened["sample"].values) == list(source.samples)
    np.testing.assert_array_equal(opened["expression"], source.dense())
    stored = pickle.loads(pickle.dumps(load_expression(tmp_path / "x.zarr")))
    assert (stored.source.location is None) == (kept == "in memory")
    assert stored.fingerprint == source.fingerprint == load_expression(opened).fingerprint
    some = np.array([7, 0, 1, 4])
    np.testing.assert_array_equal(stored.select(genes=some).dense(), source.dense()[some])


@pytest.mark.parametrize("transform", ["auto", "none", "normalize"])
@pytest.mark.parametrize("genes_in", ["rows", "columns"])
def test_sparse_counts_give_the_same_through_a_store(tmp_path, kept, transform, genes_in):
    counts = (99 * sparse.random_array((40, 30), density=0.1, rng=0)).astype(np.int32)
    options = {"transform": transform, "min_samples": 3, "genes_in": genes_in}
    grn.convert(counts, tmp_path / "x.zarr", **options)
    stored = load_expression(tmp_path / "x.zarr", min_samples=3)
    assert sparse.issparse(stored.source.load())
    assert stored.dense().tobytes() == load_expression(counts, **options).dense().tobytes()


@pytest.mark.parametrize("part", ["expression/c/1/0", "gene/c/0"])
@pytest.mark.parametrize("damage", ["remove", "cut", "flip"])
def test_damage_is_never_read_as_data(path, kept, part, damage):
    data = (path / part).read_bytes()
    (path / part).unlink()
    if damage != "remove":
        flipped = data[:30] + bytes([data[30] ^ 1]) + data[31:]
        (path / part).write_bytes(data[:-9] if damage == "cut" else flipped)
    with pytest.raises(InputError, match=r"damaged|missing"):
        load_expression(path)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_store_with_other_codecs_is_refused(path):
    import zarr

    values = zarr.open_array(path / "expression")[:]
    zarr.create_array(path / "expression", data=values, overwrite=True)
    zarr.consolidate_metadata(path)
    with pytest.raises(InputError, match="changed the store's layout"):
        load_expression(path)


def test_another_format_version_is_refused(path):
    described = json.loads((path / "zarr.json").read_text())
    described["attributes"]["format_version"] = 99
    (path / "zarr.json").write_text(json.dumps(described))
    with pytest.raises(InputError, match="version 99"):
        load_expression(path)


def test_a_store_at_a_url(path, kept):
    fsspec.filesystem("memory").put(str(path), f"/{kept}.zarr", recursive=True)
    assert load_expression(f"memory://{kept}.zarr").fingerprint == load_expression(path).fingerprint


def test_only_a_store_is_replaced_and_only_by_a_whole_one(path, tmp_path):
    grn.convert(np.eye(5), path)
    with pytest.raises(InputError, match="MYC"):
        grn.convert(INPUTS / "missing-value.tsv", path)
    with pytest.raises(InputError, match="overwrite"):
        grn.convert(path, path)
    (path / "notes.txt").write_text("mine")
    for other in (path, path / "notes.txt", tmp_path):
        with pytest.raises(InputError, match="not an expression store"):
            grn.convert(np.eye(6), other)
    np.testing.assert_array_equal(load_expression(path, transform="none").dense(), np.eye(5))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
@pytest.mark.parametrize("corner", ["gene", "sample"])
def test_conversion_never_holds_the_matrix(tmp_path, monkeypatch, corner):
    monkeypatch.setattr(stored_values, "SLAB_VALUES", 1 << 16)
    monkeypatch.setattr("daskgrn.expression.SLAB_VALUES", 1 << 16)
    monkeypatch.setattr("daskgrn.execution.threads.local_cores", lambda: 2)  # Each holds a block.
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1 << 20)
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 1 << 16)
    values = np.random.default_rng(0).integers(1, 9, (3000, 3000))
    pd.DataFrame(values).rename_axis(corner).to_csv(tmp_path / "x.csv")
    tracemalloc.start()
    grn.convert(tmp_path / "x.csv", tmp_path / "x.zarr")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    stored = load_expression(tmp_path / "x.zarr", transform="none").dense()
    np.testing.assert_array_equal(stored if corner == "gene" else stored.T, values)


def test_the_command(daskgrn, tmp_path):
    done = daskgrn("convert", INPUTS / "repeated-gene.tsv", "x.zarr", "--duplicates", "average")
    assert "40 samples (S01, S02" in done.stderr and "7 genes (TP53, MYC" in done.stderr
    assert len(load_expression(tmp_path / "x.zarr").genes) == 7
