"""Claims and scratch folders, of runs that live, die, or are on another node."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

import pytest
from hosts import wait_until

import daskgrn as grn
from daskgrn.execution import claims, owners, scratch
from daskgrn.execution.scratch import scratch_folder
from daskgrn.execution.storage import Folder
from daskgrn.execution.store import Store

EXPRESSION = grn.simulate(genes=20, samples=40).expression
IDENTITY = {"job": "test", "fingerprint": "", "samples": 4, "settings": {}}
HOLDER = """
import sys
from pathlib import Path
from daskgrn.execution.claims import claim
from daskgrn.execution.scratch import scratch_folder
from daskgrn.execution.storage import Folder
with claim(Folder(sys.argv[1] + "/run.zarr"), "work"), scratch_folder(Path(sys.argv[1])):
    with scratch_folder():
        print(flush=True)
        input()
"""


@pytest.fixture(autouse=True)
def without_locks(monkeypatch, tmp_path):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(claims, "HEARTBEAT_SECONDS", 0.2)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def other_run(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, tmp_path], env=environment, **pipes
    ) as run:
        assert run.stdout.readline()
        yield run
        run.kill()


@contextmanager
def on_another_node(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(owners.platform, "node", lambda: "another")
        yield


def scratch_in(folder):
    return sorted(folder.glob("*daskgrn-scratch-*"))


def test_a_suspended_run_keeps_its_things_and_a_killed_one_loses_them(
    other_run, tmp_path, monkeypatch
):
    monkeypatch.setattr("daskgrn.execution.workspace.fits_in_memory", lambda _: False)
    monkeypatch.setattr(claims, "MISSED_BEATS", None)  # On one machine, nothing is waited for.
    other_run.send_signal(signal.SIGSTOP)
    os.waitpid(other_run.pid, os.WUNTRACED)
    with pytest.raises(grn.InputError, match="Another run"):
        grn.infer(EXPRESSION, store=tmp_path / "run.zarr")
    grn.infer(EXPRESSION, output=tmp_path / "edges.tsv")
    assert len(scratch_in(tmp_path)) == 2
    other_run.kill()
    other_run.wait()
    (tmp_path / "run.zarr/zarr.1234.partial").touch()
    grn.infer(EXPRESSION, store=tmp_path / "run.zarr")
    grn.infer(EXPRESSION, output=tmp_path / "edges.tsv")
    assert not [*scratch_in(tmp_path), *tmp_path.rglob("*.claim"), *tmp_path.rglob("*.partial")]


def test_another_nodes_scratch_is_kept_until_its_heartbeat_has_long_stopped(
    other_run, tmp_path, monkeypatch
):
    other_run.kill()  # Here its process id means nothing.
    other_run.wait()
    theirs, mine = scratch_in(tmp_path), tmp_path / "daskgrn-scratch-notes"
    mine.mkdir()
    with on_another_node(monkeypatch):
        for hours, kept in ((12, theirs), (25, [])):
            for folder in (*theirs, mine):
                os.utime(folder, (time.time() - hours * 3600,) * 2)
            with scratch_folder(), scratch_folder(tmp_path):
                pass
            assert scratch_in(tmp_path) == [*kept, mine]


def test_scratch_in_use_has_a_heartbeat(monkeypatch):
    monkeypatch.setattr(scratch, "HEARTBEAT_SECONDS", 0.01)
    with scratch_folder() as folder:
        os.utime(folder, (0, 0))
        wait_until(lambda: folder.stat().st_mtime, 10)
        with on_another_node(monkeypatch), scratch_folder():
            assert folder.exists()


@pytest.mark.parametrize("protocol", ["", "memory://"])
def test_another_nodes_claim_holds_while_it_beats(tmp_path, monkeypatch, protocol):
    store = Store.at(f"{protocol}{tmp_path}")
    with store.claimed(IDENTITY) as first, on_another_node(monkeypatch):
        with pytest.raises(grn.InputError, match="Another run"), store.claimed(IDENTITY):
            pass
        first.save_part("part", {})
    store.folder.write(first.claim, b"as if its run had been killed")
    with on_another_node(monkeypatch), store.claimed(IDENTITY):
        assert not store.folder.exists(first.claim)
        with pytest.raises(grn.InputError, match="taken it over"):
            first.save_part("part", {})


def test_the_heartbeat_outlives_an_outage(tmp_path, monkeypatch):
    store, failures = Store.at(f"memory://{tmp_path}"), []

    def unreachable(*_):
        failures.append(1)
        raise Exception("Could not connect to the endpoint URL")

    with store.claimed(IDENTITY):
        with monkeypatch.context() as patch:
            patch.setattr(Folder, "write", unreachable)
            wait_until(lambda: len(failures) > 1, 10)
        with pytest.raises(grn.InputError, match="Another run"), store.claimed(IDENTITY):
            pass


def test_of_runs_that_start_together_one_wins(tmp_path, monkeypatch):
    together, write, waiting = Barrier(3), Folder.write, [1] * 3

    def write_together(*arguments):
        if at_once := waiting and waiting.pop():
            together.wait(30)
        write(*arguments)
        if at_once:
            together.wait(30)

    def run():
        with claims.claim(Folder(str(tmp_path)), "work"):
            together.wait(30)

    def attempt(_):
        try:
            return run() or "won"
        except grn.InputError:
            together.wait(30)
            return "refused"

    monkeypatch.setattr(Folder, "write", write_together)
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(attempt, range(3))) == ["refused", "refused", "won"]
