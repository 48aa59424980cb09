"""Memory and time on large inputs, and what a cluster costs. Needs 8 GiB of disk."""

import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from bspline import ours
from numpy_mi import workload
from timing import DASKGRN, command, header, main, race, row, seconds

import daskgrn as grn
from daskgrn.estimators.bspline import BSpline
from daskgrn.execution.clusters import chosen_scheduler
from daskgrn.execution.resources import active_client
from daskgrn.execution.workspace import open_workspace
from daskgrn.pairs.tiles import mi_tiles
from daskgrn.preprocess.loading import load_expression


def infer_with(folder: str, source: str, *flag_sets: str) -> None:
    header("Flags", "Seconds", "Peak GiB")
    for flags in flag_sets:
        run = [*DASKGRN, "infer", source, "-o", "edges.tsv", *flags.split()]
        row(f"`{flags}`", *command(*run, folder=folder))


def many_genes() -> None:
    """30,000 genes × 1,000 samples, all pairs, from a TSV file"""
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame(workload(1000, 30_000).T).rename(index="G{}".format).add_prefix("S")
        table.to_csv(Path(folder) / "x.tsv", sep="\t", index_label="gene", float_format="%.4f")
        infer_with(folder, "x.tsv", *(f"--method {name}" for name in ("clr", "aracne")))


def time_per_pair() -> None:
    """MI of 20,000 genes × 1,000 samples against the standard workload"""
    standard = 0.0
    header("Samples × genes", "ns a pair", "Ratio")
    for samples, genes in [(805, 4297), (1000, 4297), (1000, 20_000)]:
        (time,) = race(partial(ours, workload(samples, genes)), rounds=3 if genes < 5000 else 1)
        each = time / (genes * (genes - 1) / 2) * 1e9
        standard = standard or each
        row(f"{samples:,} × {genes:,}", each, each / standard)


def processes() -> None:
    """infer on two threads, and on two worker processes that are already running"""
    header("Samples × genes", "Threads, s", "Processes, s", "Throughput")
    for samples, genes in [(805, 4297), (805, 9000), (3000, 4297)]:
        infer = partial(grn.infer, workload(samples, genes))
        with chosen_scheduler(2, None, None, None):
            (threaded,) = race(infer)
        with chosen_scheduler(1, 2, None, None):
            (separate,) = race(infer)
        row(f"{samples:,} × {genes:,}", threaded, separate, f"{threaded / separate:.0%}")


@dataclass(frozen=True)
class Sleeping(BSpline):
    """Real prepared genes and real tile sizes, at no cost in processor time."""

    def tile(self, rows: tuple, columns: tuple, samples: int, upper: bool) -> np.ndarray:
        time.sleep(1)
        return np.zeros((len(rows[0]), len(columns[0])), np.float32)


def _warm_up() -> None:
    grn.mutual_information(workload(20, 20)).compute(scheduler="synchronous")


def scheduler() -> None:
    """The graph for 60,000 genes; a scheduler with 16 × 4 threads whose kernels sleep"""
    from distributed import Client, LocalCluster

    expression = load_expression(workload(1000, 60_000))
    building = race(lambda: grn.clr(grn.mutual_information(expression)))[0]
    expression, side = expression.select(genes=np.arange(6400)), 128
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with LocalCluster(n_workers=16, threads_per_worker=4, **loopback) as cluster, Client(cluster):
        active_client().run(_warm_up)
        blocks = mi_tiles(expression, Sleeping(), shape=(side, side))
        tiles, ourselves = len(blocks.grid.rows) * (len(blocks.grid.rows) + 1) / 2, psutil.Process()
        before = sum(ourselves.cpu_times()[:2])
        with open_workspace() as workspace:
            elapsed = seconds(lambda: blocks.persist(workspace, "mi", "MI"))
        busy = sum(ourselves.cpu_times()[:2]) - before
        moved = active_client().run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    header(
        "Graph, s",
        "Tiles",
        "Scheduler and client, ms a tile",
        "MiB moved a tile",
        "Prepared MiB a side",
        "Threads busy",
    )
    row(
        building,
        tiles,
        busy / tiles * 1e3,
        sum(moved.values()) / tiles / 2**20,
        side * 6000 / 2**20,
        f"{tiles / 64 / elapsed:.0%}",
    )


if __name__ == "__main__":
    main(__doc__, many_genes, time_per_pair, processes, scheduler)
