"""Every command and public function on a tiny and a large input: seconds and peak memory."""

import sys
import tempfile
from pathlib import Path

from timing import DASKGRN, command, header, main, row

SIZES = {"tiny": (30, 40), "large": (12_000, 400)}
LISTED = "expression.tsv --regulators tfs.txt"
DESCRIBED = f"{LISTED} --sample-table samples.tsv"
COMMANDS = [
    "demo",
    "convert expression.tsv expression.zarr",
    "infer expression.tsv -o edges.tsv",
    "infer expression.zarr -o edges.tsv --workers 2",
    "infer expression.tsv -o out.tsv --method aracne",
    f"infer {LISTED} -o out.tsv --method mrnet",
    f"infer {LISTED} -o out.tsv --method consensus",
    f"infer {LISTED} -o out.tsv --bootstraps 10",
    f"infer {LISTED} -o out.tsv --format pyviper",
    f"infer {LISTED} -o all.tsv --top all",
    f"infer {LISTED} -o out.tsv --top all --bootstraps 2",
    f"infer {LISTED} -o out.tsv --report report.html --summary run.json",
    "repeat run.json -o again.tsv",
    f"infer {LISTED} -o regulons.tsv --prior gold.tsv --per-regulator 50",
    "activity expression.tsv regulons.tsv -o activities.tsv",
    f"infer {DESCRIBED} -o out.tsv --groups condition",
    f"infer {DESCRIBED} -o out.tsv --groups culture",
    f"infer {DESCRIBED} -o out.tsv --covariates culture",
    f"infer {DESCRIBED} -o out.tsv --time hour --series culture",
    f"compare {DESCRIBED} -o changes.tsv --groups condition",
    f"mi {LISTED} -o mi.tsv",
    "mi expression.tsv -o mi.zarr",
    "network mi.zarr -o out.tsv --undirected",
    "status mi.zarr",
    "citest expression.tsv -o out.tsv --pairs pairs.tsv",
    "evaluate all.tsv gold.tsv",
    f"study {LISTED} gold.tsv -o out.tsv --estimators bspline --bins cube-root",
    "report edges.tsv -o report.html --gold gold.tsv",
]
FUNCTIONS = [
    "read_expression('expression.tsv')",
    "top_edges(grn.clr(grn.mutual_information('expression.tsv')))",
    "top_edges(grn.c3net(grn.mutual_information('expression.tsv')))",
    "to_networkx(grn.infer('expression.tsv', regulators='tfs.txt'))",
    "rank_regulators('changes.tsv')",
    "plots.mi_heatmap('mi.zarr')",
]


def everything() -> None:
    """30 genes × 40 samples, and 12,000 × 400 with 1,200 regulators; start-up included"""
    found: dict[str, list[float]] = {}
    for genes, samples in SIZES.values():
        with tempfile.TemporaryDirectory() as folder:
            simulate = ["simulate", "-o", ".", "--genes", genes, "--samples", samples]
            found.setdefault("simulate", []).extend(command(*DASKGRN, *simulate, folder=folder))
            command("sh", "-c", "head -n 100 gold.tsv > pairs.tsv", folder=folder)
            rows = (f"{'ab'[n % 2]}\tC{n // 20}\t{n % 20}\n" for n in range(samples))
            Path(folder, "samples.tsv").write_text("condition\tculture\thour\n" + "".join(rows))
            jobs = {words: [*DASKGRN, *words.split()] for words in COMMANDS}
            jobs |= {
                f: [sys.executable, "-c", f"import daskgrn as grn; grn.{f}"] for f in FUNCTIONS
            }
            for name, words in jobs.items():
                found.setdefault(name, []).extend(command(*words, folder=folder))
    header("Job", "Tiny, s", "GiB", "Large, s", "GiB")
    for name, figures in found.items():
        row(f"`{name}`", *figures)


if __name__ == "__main__":
    main(__doc__, everything)
