"""Reading and writing against pandas, and the memory that a single-cell matrix takes.

python benchmarks/reading.py [--single-cell]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from daskgrn import write_edges
from daskgrn.preprocess.loading import load_expression

REPEATS = 5


def seconds(job: Callable[[], object]) -> float:
    """Processor time of all threads, so that neither side gains from a second core."""
    start = time.process_time()
    job()
    return time.process_time() - start


def compare(what: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    """The two take turns, so that a busy moment on the machine slows both."""
    mine, other = np.min([(seconds(ours), seconds(theirs)) for _ in range(REPEATS)], axis=0)
    print(f"{what:<38} daskgrn {mine:6.2f} s   pandas {other:6.2f} s   {other / mine:5.2f}×")


def tables(folder: Path) -> None:
    random, path = np.random.default_rng(0), folder / "table.tsv"
    for rows, columns, corner in ((805, 4297, None), (20_000, 1000, "gene")):
        for kind in ("decimals", "counts"):
            values = random.lognormal(2, 1, (rows, columns))
            frame = pd.DataFrame(values.round(5) if kind == "decimals" else values.astype(int))
            frame = frame.add_prefix("c").add_prefix("r", axis=0).rename_axis(corner)
            frame.to_csv(path, sep="\t", index=bool(corner))
            theirs = partial(pd.read_csv, path, sep="\t", index_col=corner)
            ours = partial(load_expression, path, transform="none")
            compare(f"read {rows:,} × {columns:,} {kind}", ours, theirs)
    names = np.array([f"G{number}" for number in range(5000)], object)
    edges = pd.DataFrame(random.choice(names, (2_000_000, 2)), columns=["regulator", "target"])
    edges["weight"] = random.random(len(edges), np.float32)
    theirs = partial(edges.to_csv, path, sep="\t", index=False)
    compare(f"write {len(edges):,} edges", partial(write_edges, edges, path), theirs)


def write_cells(path: Path, cells: int = 100_000, genes: int = 20_000, each: int = 1000) -> None:
    import anndata
    from scipy.sparse import csr_matrix

    random, gap = np.random.default_rng(0), genes // each
    indices = random.integers(gap, size=(cells, each), dtype=np.int32)
    indices += np.arange(0, genes, gap, dtype=np.int32)
    counts = random.geometric(0.4, cells * each).astype(np.float32)
    starts = np.arange(cells + 1, dtype=np.int32) * each
    anndata.AnnData(csr_matrix((counts, indices.ravel(), starts), (cells, genes))).write_h5ad(path)


def in_own_process(what: str, statement: str) -> None:
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    imports = "import daskgrn; from daskgrn.preprocess.loading import load_expression"
    code = f"{imports}; {statement}; {report}"
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", code])) / 2**20
    print(f"{what:<38} {time.perf_counter() - start:6.1f} s   peak {peak:.2f} GiB")


def single_cell(folder: Path) -> None:
    cells, store = str(folder / "cells.h5ad"), str(folder / "cells.zarr")
    write_cells(Path(cells))
    print("100,000 cells × 20,000 genes, 5% non-zero")
    in_own_process("read h5ad", f"load_expression({cells!r})")
    in_own_process("convert", f"daskgrn.convert({cells!r}, {store!r})")
    in_own_process("read the store", f"load_expression({store!r})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--single-cell", action="store_true", help="needs Linux and 4 GB of disk")
    job = single_cell if parser.parse_args().single_cell else tables
    with tempfile.TemporaryDirectory() as scratch:
        job(Path(scratch))
