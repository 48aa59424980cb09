import errno
import json
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import daskgrn as grn
from daskgrn.estimators.correlation import Pearson
from daskgrn.execution import workspace
from daskgrn.execution.grid import Grid
from daskgrn.execution.storage import Folder
from daskgrn.execution.store import Store
from daskgrn.pairs import tiles
from daskgrn.stats.independence import batches

TRUTH = grn.simulate(genes=100, samples=60)
EXPRESSION = TRUTH.expression


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "tile_shape", lambda *_, tall: (32, 32))
    return tmp_path / "run.zarr"


@pytest.fixture
def tiles_run(monkeypatch):
    calls, tile = [], tiles._mi_of

    def counted(estimator, rows, columns):
        if len(rows.varying) > 8 or len(rows.varying) == 4:  # Not the check of a few stored pairs.
            calls.append(1)
        return tile(estimator, rows, columns)

    monkeypatch.setattr(tiles, "_mi_of", counted)
    return calls


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_only_what_is_missing_or_damaged_is_redone(store, tiles_run, monkeypatch):
    expected = grn.infer(EXPRESSION, store=store)
    assert len(tiles_run) == 10 and grn.store_status(store).complete
    chunks = store / "mi" / "c"
    (chunks / "0/1").unlink()
    (chunks / "3/2").write_bytes((chunks / "3/2").read_bytes()[:100])
    (chunks / "1/1").write_bytes(b"")
    (chunks / "2/0").write_bytes(bytes((chunks / "2/0").stat().st_size))
    (store / "target/c/0").write_bytes(b"")
    assert grn.store_status(store).pieces == {"mi": (12, 16)}
    monkeypatch.setattr(tiles, "tile_shape", lambda *_, tall: (64, 64))  # As on another machine.
    pd.testing.assert_frame_equal(grn.infer(EXPRESSION, store=store), expected)
    assert len(tiles_run) == 14
    pd.testing.assert_frame_equal(grn.network(store), expected.iloc[:, :3])


def test_a_damaged_store_is_never_read_as_zeros(store):
    mi = grn.mutual_information(EXPRESSION, store=store)
    (store / "mi/c/0/1").unlink()
    for source in (store, mi):
        with pytest.raises(grn.InputError, match="0/1"):
            grn.network(source)


@pytest.mark.parametrize("options", [{"method": "mrnet"}, {"method": "aracne", "bootstraps": 2}])
def test_another_method_reuses_the_mi_and_keeps_its_own_work(store, tiles_run, options):
    expected = grn.infer(EXPRESSION, **options)
    grn.infer(EXPRESSION, store=store)
    before = contents(store / "mi")
    pd.testing.assert_frame_equal(grn.infer(EXPRESSION, store=store, **options), expected)
    tiles_run.clear()
    pd.testing.assert_frame_equal(grn.infer(EXPRESSION, store=store, **options), expected)
    assert not tiles_run and contents(store / "mi") == before
    assert len(grn.store_status(store).pieces) == 2


@pytest.mark.parametrize(
    "job",
    [
        lambda **o: grn.ci_test(EXPRESSION.iloc[:, :12], permutations=200, **o),
        lambda **o: grn.study(EXPRESSION, TRUTH.network, estimators=["knn"], **o).iloc[:, :-2],
    ],
    ids=["citest", "study"],
)
def test_other_jobs_resume(store, job, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SECONDS", 0.05)
    expected = job(store=store)
    (part,) = store.glob("work/*/0.npz")
    part.write_bytes(part.read_bytes()[:-9])
    assert not grn.store_status(store).complete
    others = {path: path.stat().st_mtime_ns for path in store.glob("work/*/[1-9]*.npz")}
    pd.testing.assert_frame_equal(job(store=store), expected)
    assert grn.store_status(store).complete
    assert others and others == {path: path.stat().st_mtime_ns for path in others}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"expression": EXPRESSION.iloc[1:]}, "other expression data"),
        ({"transform": "rank"}, "other expression data"),
        ({"order": 3}, "order 4, not 3"),
        ({"regulators": TRUTH.regulators}, "regulators"),
    ],
)
def test_a_store_of_other_data_or_settings_is_left_alone(store, change, words):
    grn.infer(EXPRESSION, store=store)
    before = contents(store)
    with pytest.raises(grn.InputError, match=words):
        grn.infer(**{"expression": EXPRESSION, "store": store} | change)
    assert contents(store) == before


def test_empty_samples_at_the_end_make_other_data(store):
    values = np.random.default_rng(0).random((41, 10))
    grn.infer(values, store=store, transform="none")
    with pytest.raises(grn.InputError, match="other expression data"):
        grn.infer(np.vstack([values, np.zeros((2, 10))]), store=store, transform="none")


def test_a_store_notices_that_its_estimator_has_changed(store, monkeypatch):
    grn.infer(EXPRESSION, estimator="pearson", store=store)
    before, tile = contents(store), Pearson.tile
    monkeypatch.setattr(Pearson, "tile", lambda *arguments: 1.01 * tile(*arguments))
    with pytest.raises(grn.InputError, match="has changed"):
        grn.infer(EXPRESSION, estimator="pearson", store=store)
    assert contents(store) == before


def test_network_has_the_background_that_infer_has(store):
    few = {"regulators": TRUTH.regulators[:3]}
    usual, full = (grn.infer(EXPRESSION, background=b, **few).iloc[:, :3] for b in (None, "all"))
    assert not usual.equals(full)
    grn.infer(EXPRESSION, method="mrnet", store=store, **few)
    assert grn.network(store).equals(usual)
    with pytest.raises(grn.InputError, match='background="all"'):
        grn.network(store, background="all")
    grn.mutual_information(EXPRESSION, background="all", store=store, **few)
    assert grn.network(store).equals(full)
    assert grn.network(store, background="regulators").equals(usual)
    (store / "work/background-choice.npz").unlink()
    with pytest.raises(grn.InputError, match="two backgrounds"):
        grn.network(store)
    (store / "work/background-regulators.npz").write_bytes(b"cut short")
    with pytest.raises(grn.InputError, match="missing"):
        grn.network(store, background="regulators")
    grn.mutual_information(EXPRESSION, background="regulators", store=store, **few)
    assert grn.network(store).equals(usual)


@pytest.mark.parametrize("name", ["thesis.txt", "work/thesis.txt", "zarr.json", "."])
def test_a_strangers_folder_is_left_alone(store, name):
    (store / name).parent.mkdir(parents=True, exist_ok=True)
    (store / name).write_text("[]")
    before = contents(store.parent)
    with pytest.raises(grn.InputError, match="not the store"):
        grn.infer(EXPRESSION, store=store)
    assert contents(store.parent) == before


def test_a_newer_format_is_refused(store):
    grn.infer(EXPRESSION, store=store)
    header = json.loads((store / "zarr.json").read_text())
    header["attributes"]["daskgrn"]["format_version"] += 1
    (store / "zarr.json").write_text(json.dumps(header))
    with pytest.raises(grn.InputError, match="Upgrade"):
        grn.infer(EXPRESSION, store=store)


def test_a_full_disk_loses_nothing(store, monkeypatch):
    room, write = threading.Semaphore(5), Folder.write_chunk

    def fill_up(*arguments):
        if not room.acquire(blocking=False):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(grn.RunError, match="is full"):
        patch.setattr(Folder, "write_chunk", fill_up)
        grn.infer(EXPRESSION, store=store)
    assert grn.store_status(store).pieces["mi"] == (5, 16)
    pd.testing.assert_frame_equal(grn.infer(EXPRESSION, store=store), grn.infer(EXPRESSION))


def test_large_mi_goes_to_a_temporary_store(store, monkeypatch):
    expected = grn.infer(EXPRESSION, method="mrnet")
    monkeypatch.setattr("tempfile.tempdir", str(store.parent))
    monkeypatch.setattr(workspace, "fits_in_memory", lambda _: False)
    pd.testing.assert_frame_equal(grn.infer(EXPRESSION, method="mrnet"), expected)
    assert not list(store.parent.iterdir())
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(grn.RunError, match="GiB free"):
        grn.infer(EXPRESSION)
    assert not list(store.parent.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_same_command_resumes_after_a_signal(daskgrn, tmp_path, stop, status):
    values = np.random.default_rng(0).normal(size=(400, 700)).round(4)
    pd.DataFrame(values).add_prefix("g").to_csv(tmp_path / "x.csv", index=False)
    job = ["infer", "x.csv", "--estimator", "knn"]
    stored = [*job, "--store", "run.zarr", "-o", "edges.tsv"]
    with subprocess.Popen(
        [sys.executable, "-m", "daskgrn", *stored, "--threads", "1"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(list(tmp_path.glob("run.zarr/mi/c/*/*"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == status and not (tmp_path / "edges.tsv").exists()
    assert "incomplete" in daskgrn("status", "run.zarr", status=1).stdout
    assert "already in the store" in daskgrn(*stored).stderr
    daskgrn(*job, "-o", "expected.tsv")
    assert (tmp_path / "edges.tsv").read_bytes() == (tmp_path / "expected.tsv").read_bytes()


def test_chunks_are_the_bytes_that_zarr_reads_and_writes(tmp_path):
    values = np.random.default_rng(0).random((5, 7), np.float32)
    ours, theirs = (
        Store(Folder(str(tmp_path / name)), temporary=True).create_matrix(
            "mi", Grid(((3, 2), (4, 3)), np.float32, lambda i, j: None)
        )
        for name in "ab"
    )
    theirs.array[:] = values
    for i, j in ours.grid().indices():
        ours.write(i, j, theirs.read(i, j))
    np.testing.assert_array_equal(ours.array[:], values)
