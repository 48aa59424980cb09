"""Damage to a store, and file systems and settings that differ from the usual."""

import errno
import http.server
import os
import shutil
import threading
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from fsspec.implementations.local import LocalFileSystem

import daskgrn as grn
from daskgrn.execution.store import Store, StoredMatrix
from daskgrn.pairs import tiles

TRUTH = grn.simulate(genes=32, samples=60)
EXPRESSION = TRUTH.expression
JOB = {"estimator": "pearson", "regulators": TRUTH.regulators[:3], "top": 20}
EVERY_STAGE = JOB | {"method": "mrnet", "fdr": 0.5, "bootstraps": 2}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "tile_shape", lambda *_, tall: (16, 16))
    return tmp_path / "run.zarr"


def flipped(content, at, bit=1):
    return content[:at] + bytes([content[at] ^ bit]) + content[at + 1 :]


def swap(first, second):
    content = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(content)


def assert_found_and_repaired(store, expected, options):
    assert not grn.store_status(store).complete
    pd.testing.assert_frame_equal(grn.infer(EXPRESSION, store=store, **options), expected)
    assert grn.store_status(store).complete


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("mi/c/0/0", "mi/c/0/1"),
        ("mi/c/0/1", "mi/c/1/0"),
        ("mi/c/0/1", "work/mrnet/c/0/1"),
        ("work/subsamples-*/0.npz", "work/subsamples-*/1.npz"),
    ],
)
def test_swapped_pieces_are_computed_again(store, first, second):
    options = {"estimator": "pearson", "method": "mrnet", "bootstraps": 2}
    expected = grn.infer(EXPRESSION, store=store, **options)
    swap(*store.glob(first), *store.glob(second))
    assert_found_and_repaired(store, expected, options)


def test_the_pieces_of_another_store_are_not_taken(store, tmp_path):
    expected = grn.infer(EXPRESSION, store=store, **EVERY_STAGE)
    grn.infer(EXPRESSION.iloc[5:], store=tmp_path / "other.zarr", **EVERY_STAGE)
    for name in ("mi", "work"):
        shutil.copytree(tmp_path / "other.zarr" / name, store / name, dirs_exist_ok=True)
    with pytest.raises(grn.InputError, match="again"):
        grn.network(store)
    assert_found_and_repaired(store, expected, EVERY_STAGE)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(flipped(file.read_bytes(), file.stat().st_size // 2)),
        pytest.param(lambda file: file.write_bytes(b""), marks=pytest.mark.slow),
        pytest.param(Path.unlink, marks=pytest.mark.slow),
    ],
    ids=["flipped", "empty", "deleted"],
)
def test_damage_to_any_file_is_found_and_repaired(store, damage):
    expected = grn.infer(EXPRESSION, store=store, **EVERY_STAGE)
    files = {path for path in store.rglob("*") if path.is_file()}
    unneeded = {store / "zarr.json", store / "work/zarr.json", *store.glob("work/**/mi-*/**/*")}
    assert len(files - unneeded) > 20
    for file in sorted(files - unneeded):
        damage(file)
        assert_found_and_repaired(store, expected, EVERY_STAGE)
    for file in store.glob("work/mi-regulators/c/*/*"):  # The background was taken from these.
        damage(file)
    assert grn.store_status(store).complete


def test_a_changed_name_never_reaches_a_network(store):
    grn.infer(EXPRESSION, estimator="pearson", store=store)
    zarr.open_array(store / "target")[:2] = EXPRESSION.columns[[1, 0]].to_numpy(object)
    assert grn.store_status(store).damaged == ("target names",)
    with pytest.raises(grn.InputError, match="names are damaged"):
        grn.network(store)


def test_a_damaged_part_of_format_1_is_never_an_error(tmp_path):
    released = Path(__file__).parent / "data/stores/0.1.0/methods.zarr"
    store, name = Store.at(shutil.copytree(released, tmp_path / "s")), "subsamples-f32838768411/0"
    file, expected = tmp_path / f"s/work/{name}.npz", store.load_part(name)["places"]
    content = file.read_bytes()
    for at, bit in np.ndindex(len(content), 8):
        file.write_bytes(flipped(content, at, 1 << bit))
        part = store.load_part(name)
        assert not part or np.array_equal(part["places"], expected)


def test_a_store_of_format_1_is_repaired_and_keeps_its_format(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "data/stores/0.1.0", tmp_path / "s"))
    expected = grn.network("methods.zarr")
    for name in ("mi/c/0/0", "target/zarr.json"):
        Path("methods.zarr", name).write_bytes(b"")
    assert not grn.store_status("methods.zarr").complete
    grn.infer("expression.tsv", regulators="tfs.txt", store="methods.zarr")
    status = grn.store_status("methods.zarr")
    assert status.complete and status.header["format_version"] == 1
    pd.testing.assert_frame_equal(grn.network("methods.zarr"), expected, atol=1e-4)


@pytest.mark.parametrize(
    "stage", ["stats.fdr.permutation_null", "pipeline.network_job.edge_support"]
)
def test_a_run_that_dies_between_stages_is_not_complete(store, monkeypatch, stage):
    def copy_and_stop(*_):
        shutil.copytree(store, store.with_name("killed"), ignore=shutil.ignore_patterns("*.claim"))
        raise KeyboardInterrupt

    grn.infer(EXPRESSION, store=store, **JOB)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"daskgrn.{stage}", copy_and_stop)
        grn.infer(EXPRESSION, store=store, **EVERY_STAGE)
    for left in (store, store.with_name("killed")):
        assert "has not finished" in repr(grn.store_status(left))
        assert_found_and_repaired(left, grn.infer(EXPRESSION, **EVERY_STAGE), EVERY_STAGE)


def test_stores_need_no_hard_links_and_ignore_zarrs_default_format(store, tmp_path, monkeypatch):
    def link(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    expected, converted = grn.infer(EXPRESSION, **EVERY_STAGE), tmp_path / "x.zarr"
    table = pd.DataFrame({"batch": ["a", "b"] * 30}, EXPRESSION.index)
    monkeypatch.setattr(os, "link", link)
    monkeypatch.setattr("daskgrn.execution.workspace.fits_in_memory", lambda _: False)
    with zarr.config.set({"default_zarr_format": 2}):
        for _ in range(2):
            grn.convert(EXPRESSION, converted, sample_table=table)
            found = grn.infer(converted, store=store, **EVERY_STAGE)
            pd.testing.assert_frame_equal(found, expected)
        assert grn.store_status(store).complete
    mi = grn.mutual_information(EXPRESSION, estimator="pearson", regulators=JOB["regulators"])
    np.testing.assert_array_equal(xr.open_zarr(store, consolidated=False).mi, mi)
    assert not [*tmp_path.rglob(".zgroup"), *tmp_path.rglob(".zarray")]


def test_an_outage_is_not_taken_for_damage(store, monkeypatch):
    def unreachable(files, path, read=LocalFileSystem.cat_file):
        if "/mi/c/" in path:
            raise Exception("Could not connect to the endpoint URL")
        return read(files, path)

    grn.infer(EXPRESSION, store=store, **JOB)
    monkeypatch.setattr(LocalFileSystem, "cat_file", unreachable)
    monkeypatch.delattr(StoredMatrix, "write")
    with pytest.raises(grn.RunError, match=r"run\.zarr: Could not connect"):
        grn.infer(EXPRESSION, store=store, **JOB)


@pytest.mark.parametrize(
    ("status", "error"), [(403, grn.InputError), (404, grn.InputError), (None, grn.RunError)]
)
def test_s3_errors_name_the_store_and_what_to_check(request, monkeypatch, status, error):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            code = {403: "AccessDenied", 404: "NoSuchBucket"}.get(status)
            if code:  # Otherwise the connection is dropped.
                self.send_response(status)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())

        do_HEAD = do_PUT = do_DELETE = do_GET

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)
    options = {"endpoint_url": f"http://127.0.0.1:{server.server_port}"}
    options["config_kwargs"] = {"retries": {"total_max_attempts": 1}}
    monkeypatch.setitem(fsspec.config.conf, "s3", options | {"key": "test", "secret": "test"})
    readers = [] if status == 404 else [grn.store_status, grn.network, grn.infer]
    for call in (lambda url: grn.infer(EXPRESSION, store=url), *readers):
        with pytest.raises(error, match=r"s3://bucket/run\.zarr.*bucket's name.*credentials"):
            call("s3://bucket/run.zarr")
