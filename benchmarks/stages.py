"""Each stage's wall time and busy cores, and the serial time that limits a run on many cores.

With n cores, a stage's serial time is (n × wall − processor time) ÷ (n − 1): the time on one core
that would leave as much idle. That also counts what the system and other guests of a virtual
machine take, so the total is given again from the time that the cores really were idle. Run it on
a quiet machine. Start-up is the same command on a tiny input, imports included.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from single_cells import write_cells
from timing import CORES, DASKGRN, command, header, main, row

import daskgrn as grn

_TIMED = """
import json, sys, time
import psutil
marks = []
def mark(stage):
    cores = psutil.cpu_times()
    idle = cores.idle + getattr(cores, "iowait", 0)
    marks.append((stage, time.perf_counter(), time.process_time(), idle))
mark("")
from contextlib import contextmanager
from daskgrn import cli
from daskgrn.execution import running
def run(line):
    sys.argv = ["daskgrn", *line.split()]
    try:
        cli.main()
    except SystemExit as end:
        if end.code:
            raise
tiny, large = sys.argv[1:]
run(tiny)
mark("Start-up")
progress = running.progress
@contextmanager
def timed(label, total):
    mark(f"Before: {label}")
    with progress(label, total) as advance:
        yield advance
    mark(label)
running.progress = timed
run(large)
mark("After the last graph")
print(json.dumps(marks))
"""
SHORTEST_SHOWN = 0.03  # Seconds.
METHODS = "clr", "aracne", "consensus"


def stages_of(line: str, folder: Path) -> pd.DataFrame:
    """In `line`, {} stands for the input's folder: tiny, then large."""
    words = [sys.executable, "-c", _TIMED, line.format("tiny"), line.format("large")]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True)
    marks = pd.DataFrame(json.loads(done.stdout), columns=["stage", "wall", "processor", "idle"])
    stages = marks.set_index("stage").diff()[1:].groupby("stage", sort=False).sum()
    unused = CORES * stages["wall"] - stages["processor"]
    idle = stages["idle"] - (psutil.cpu_count() - CORES) * stages["wall"]
    return stages.assign(serial=unused / (CORES - 1), idle=idle / (CORES - 1))


def report(line: str, folder: Path, rounds: int = 1) -> None:
    print(f"\n`{line.replace('{0}/', '')}`\n")
    command(*DASKGRN, *line.format("tiny").split(), folder=folder)  # Compiles.
    runs = [stages_of(line, folder) for _ in range(rounds)]
    stages = min(runs, key=lambda run: run["wall"].sum())
    header("Stage", "Wall, s", "Busy cores", "Serial, s")
    for name, (wall, processor, _, serial) in stages.query("wall >= @SHORTEST_SHOWN").iterrows():
        row(name, wall, processor / wall, f"{serial:.2f}")
    wall, processor, _, serial = stages[1:].sum()
    row("All beyond start-up", wall, processor / wall, f"{serial:.2f}")
    print()
    totals = pd.DataFrame([run[1:].sum() for run in runs])
    for column, how in ("serial", "processor time"), ("idle", "idle cores"):
        pairs = totals[[column, "processor"]].values
        shares = (f"{seconds:.2f} s ({seconds / whole:.1%})" for seconds, whole in pairs)
        print(f"Serial time in each run, by {how}: {', '.join(shares)}")


def write_bulk(folder: Path, genes: int, samples: int, regulators: int) -> None:
    folder.mkdir()
    values = grn.simulate(genes=genes, samples=samples).expression
    grn.convert(values, folder / "x.zarr")
    chosen = values.columns[np.linspace(0, genes - 1, regulators).astype(int)]
    (folder / "tfs.txt").write_text("\n".join(chosen))


def bulk(lines: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_bulk(Path(folder, "tiny"), 200, 1000, 20)
        write_bulk(Path(folder, "large"), 20_000, 1000, 1333)
        for line in lines:
            report(line, Path(folder), rounds)


INFER = "infer {0}/x.zarr -o edges.tsv"
LISTED = f"{INFER} --regulators {{0}}/tfs.txt"


def all_pairs() -> None:
    """20,000 genes × 1,000 samples, from a store"""
    bulk([f"{INFER} --method {method}" for method in METHODS], 2)


def regulators() -> None:
    """The same with 1,333 regulators"""
    bulk([f"{LISTED} --method {method}" for method in METHODS], 3)


def citest() -> None:
    """The same, with the independence test of the best 2,000 edges"""
    bulk([f"{LISTED} --citest 2000"], 1)


def groups() -> None:
    """9,000 samples × 8,000 genes with 800 regulators, in 3 groups and in 300"""
    with tempfile.TemporaryDirectory() as folder:
        for name, genes in ("tiny", 20), ("large", 8000):
            write_bulk(Path(folder, name), genes, 9000, genes // 10)
        labels = pd.DataFrame({"few": np.arange(9000) % 3, "many": np.arange(9000) % 300})
        labels.map("g{}".format).to_csv(Path(folder, "samples.tsv"), sep="\t", index=False)
        for column in labels:
            flags = f"--sample-table samples.tsv --groups {column} --top 1000"
            report(f"{LISTED} {flags}", Path(folder))


def cells() -> None:
    """100,000 cells × 20,000 genes with 1,600 regulators, from h5ad"""
    with tempfile.TemporaryDirectory() as folder:
        for name, count in ("tiny", 2000), ("large", 100_000):
            Path(folder, name).mkdir()
            write_cells(Path(folder, name), count)
        report("infer {0}/cells.h5ad --regulators {0}/tfs.txt -o edges.tsv", Path(folder))


if __name__ == "__main__":
    main(__doc__, all_pairs, regulators, citest, groups, cells)
