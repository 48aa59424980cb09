"""Networks from time courses: their accuracy, and their significance on independent genes.

python benchmarks/time_courses.py DATA [table ...]

DATA is as for accuracy.py.
"""

import logging
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import header, main, row

import daskgrn as grn

DATA = Path(sys.argv.pop(1)) if sys.argv[1:] and Path(sys.argv[1]).is_dir() else Path()
METHODS: Any = ("clr", "consensus", "mrnet", "aracne", "relnet")


def dream4() -> None:
    """Mean directed AUPRC on the five DREAM4 time series"""
    folder = DATA / "dream4_time_series"
    timed = {"sample_table": folder / "samples.tsv", "time": "time", "series": "series"}

    def auprc(**options: Any) -> str:
        files = [
            (folder / f"net{n}_expression.tsv.gz", folder / f"net{n}_gold.tsv") for n in "12345"
        ]
        return f"{np.mean([grn.evaluate(grn.infer(x, **options), g).auprc for x, g in files]):.3f}"

    header("Method", "Without time", "With time")
    for method in METHODS:
        row(f"`{method}`", auprc(method=method), auprc(method=method, **timed))


def pseudotime() -> None:
    """Early precision on STRING and on ChIP, without and with pseudotime"""
    header("Cells", "Method", "Without time", "With time")
    for name in ("human_hepatocytes", "mouse_stem_cells"):
        folder = DATA / name
        job = {
            "regulators": folder / "tfs.txt",
            "sample_table": folder / "samples.tsv",
            "top": "all",
        }
        time = pd.read_csv(folder / "samples.tsv", sep="\t").columns[1]
        for method in METHODS[:2]:
            cells = []
            for column in (None, time):
                edges = grn.infer(folder / "expression.tsv.gz", method=method, time=column, **job)
                scores = (grn.evaluate(edges, folder / g) for g in ("gold.tsv", "gold-chip.tsv"))
                cells.append(", ".join(f"{s.early_precision:.1f}" for s in scores))
            row(name, f"`{method}`", *cells)


def nulls() -> None:
    """Edges among 500 independent genes at --fdr 0.05, in each of three runs"""
    header("Courses × times", "Persistence", "Without time", "With time")
    for courses, times in [(10, 21), (3, 12), (1, 100), (1, 500)]:
        table = pd.DataFrame(list(np.ndindex(courses, times)), columns=["series", "time"]) * 2
        for persistence in (0.5, 0.9, 1):
            found = []
            for seed in range(3):
                values = np.random.default_rng(seed).normal(size=(courses, times, 500))
                for time in range(1, times):
                    values[:, time] += persistence * values[:, time - 1]
                job = {"method": "relnet", "fdr": 0.05, "top": "all", "sample_table": table}
                timings = ({}, {"time": "time", "series": "series"})
                found.append([len(grn.infer(np.vstack(values), **job, **t)) for t in timings])
            counts = (", ".join(map(str, runs)) for runs in zip(*found, strict=True))
            row(f"{courses} × {times}", f"{persistence:g}", *counts)


if __name__ == "__main__":
    logging.getLogger("daskgrn").setLevel("ERROR")
    main(__doc__, dream4, pseudotime, nulls)
