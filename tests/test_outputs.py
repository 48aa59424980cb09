"""Every output is checked before the work, and none destroys what it is written to."""

import json
import os
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import daskgrn as grn
from daskgrn.cli.commands import cli

TRUTH = grn.simulate(genes=12, samples=40)
DATA = ["../in/expression.tsv", "--estimator", "pearson"]
EDGES = "../in/edges.tsv"
FILES = {
    "infer": ["infer", *DATA, "-o"],
    "summary": ["infer", *DATA, "-o", "../in/unused.tsv", "--summary"],
    "run's report": ["infer", *DATA, "-o", "../in/unused.tsv", "--report"],
    "mi": ["mi", *DATA, "-o"],
    "network": ["network", "../in/mi.zarr", "-o"],
    "citest": ["citest", DATA[0], "--pairs", EDGES, "--permutations", "200", "-o"],
    "study": ["study", DATA[0], "../in/gold.tsv", "--estimators", "pearson", "-o"],
    "report": ["report", EDGES, "-o"],
    "activity": ["activity", DATA[0], EDGES, "--min-targets", "1", "-o"],
}
FOLDERS = {"convert": ["convert", DATA[0]], "simulate": ["simulate", "--genes", "12", "-o"]}
each_file = pytest.mark.parametrize("command", FILES.values(), ids=FILES)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    TRUTH.write(tmp_path / "in")
    stored = {"estimator": "pearson", "store": tmp_path / "in/mi.zarr"}
    grn.infer(TRUTH.expression, top=2, output=tmp_path / "in/edges.tsv", **stored)
    for name in ("home", "out"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "out")


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def run(command, output):
    cli([*command, str(output)], standalone_mode=False)


@pytest.mark.parametrize("command", (FILES | FOLDERS).values(), ids=FILES | FOLDERS)
def test_a_tilde_is_the_home_folder(command):
    run(command, "~/result")
    assert names_in("../home") == ["result"] and not names_in(".")


@pytest.mark.parametrize("command", (FILES | FOLDERS).values(), ids=FILES | FOLDERS)
def test_a_bad_output_is_refused_before_the_input_is_read(command, monkeypatch):
    Path("../in").rename("../gone")
    Path("../in").mkdir()
    monkeypatch.setattr(grn, "simulate", None)
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with socket.socket(socket.AF_UNIX) as unused, Path("file").open() as read_only:
        unused.bind("socket")
        bad = ["file/x", "loop", "socket", "x" * 300, "~no-such-user", "s3://bucket/x.tsv"]
        bad += [f"/dev/fd/{read_only.fileno()}", "/dev/fd/999"]
        bad += ["file"] if command in FOLDERS.values() else ["../home", "new/", "new/x"]
        for output in bad:
            if not (command[0] == "mi" and "://" in output):  # There it names a store.
                with pytest.raises(grn.InputError) as refusal:
                    run(command, output)
                assert output in str(refusal.value)
    assert names_in(".") == ["file", "loop", "socket"]


def piped(name, write):
    os.mkfifo(name)
    with ThreadPoolExecutor(1) as pool, os.fdopen(os.open(name, os.O_RDWR), "wb") as holder:
        content = pool.submit(Path(name).read_bytes)
        write()
        holder.close()
    assert Path(name).is_fifo()
    return content.result()


@each_file
def test_a_pipe_stays_a_pipe(command):
    run(command, "file")
    content = piped("pipe", lambda: run(command, "pipe"))
    assert content[:20] == Path("file").read_bytes()[:20] != b""


@pytest.mark.parametrize("name", ["edges.parquet", "edges.tsv.gz", "edges.graphml"])
def test_every_format_goes_through_a_pipe(name):
    run(FILES["infer"], f"../home/{name}")
    assert piped(name, lambda: run(FILES["infer"], name)) == Path("../home", name).read_bytes()


def test_simulate_writes_into_a_pipe_in_its_folder():
    assert piped("tfs.txt", lambda: TRUTH.write(".")) == Path("../in/tfs.txt").read_bytes()


@each_file
def test_a_device_stays_a_device(command):
    reader, terminal = os.openpty()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(run, command, name := os.ttyname(terminal))
        os.set_blocking(reader, False)
        content = b""
        with os.fdopen(reader, "rb", 0) as screen:
            while not done.done():
                content += screen.read() or b""
            done.result()
            assert content + (screen.read() or b"") and stat.S_ISCHR(Path(name).stat().st_mode)
    os.close(terminal)


@each_file
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_an_open_log_keeps_the_lines_before_and_after(command, mode):
    with Path("job.log").open(mode, 0) as log:
        log.write(b"before\n")
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        run(command, "link")
        log.write(b"after\n")
    run(command, "file")
    content = Path("job.log").read_bytes()
    assert content.startswith(b"before\n" + Path("file").read_bytes()[:20])
    assert content.endswith(b"after\n")


def test_a_summary_to_standard_output_joins_a_jobs_log():
    Path("job.log").write_text("before\n")
    with Path("job.log").open("a") as log:
        command = [sys.executable, "-m", "daskgrn", *FILES["summary"], "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    before, summary = Path("job.log").read_text().split("\n", 1)
    assert before == "before" and json.loads(summary)
    assert len(pd.read_csv("../in/unused.tsv"))
