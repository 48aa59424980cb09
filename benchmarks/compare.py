"""The calibration, power and speed of compare."""

import logging
import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse, stats
from timing import DASKGRN, command, header, main, row

import daskgrn as grn
from daskgrn.evaluation.rewiring import Scenario, Study
from daskgrn.options import FDR

DATA = Path(sys.argv.pop(1)) if sys.argv[1:] and Path(sys.argv[1]).is_dir() else Path("data")
LIMITS = 10.0 ** -np.array([2, 4, 6])
CELLS = Scenario((1000, 1000), others=1000, count=1)
BULK = Scenario(others=1000, count=200)
BY_DONOR = {"unit": "donor"}
COVARIATES = {"covariates": ["batch", "age"]}
SCENARIOS: dict[str, tuple[Scenario, dict[str, Any]]] = {
    "Continuous, 200 + 200": (Scenario(), {}),
    "Levels × 4, spreads × 2": (Scenario(level=4, spread=2), {}),
    "Noise added": (Scenario(noise=1), {}),
    "30 + 1,000": (Scenario((30, 1000)), {}),
    "Heavy tails": (Scenario(tails=4), {}),
    "Uneven covariates": (Scenario(batches=1.5), COVARIATES),
    "Four groups, levels × 4": (Scenario((200,) * 4, level=4), {}),
    "Bulk counts, 200 + 200": (BULK, {}),
    "Depth ÷ 10, levels × 4, spreads × 1.5": (replace(BULK, depth=0.1, level=4, spread=1.5), {}),
    "Cells, 1,000 + 1,000": (CELLS, {}),
    "Depth ÷ 4": (replace(CELLS, depth=0.25), {}),
    "Levels × 4": (replace(CELLS, level=4), {}),
    "Spreads × 1.5": (replace(CELLS, spread=1.5), {}),
    "150 + 3,000, depth ÷ 2": (replace(CELLS, sizes=(3000, 150), depth=0.5), {}),
    "10,000 + 10,000, depth ÷ 4, levels × 4, spreads × 1.5": (
        replace(CELLS, sizes=(10_000, 10_000), depth=0.25, level=4, spread=1.5),
        {},
    ),
    "Cells with uneven covariates": (replace(CELLS, batches=1), COVARIATES),
    "Cells of 10 + 10 donors, without `--unit`": (replace(CELLS, donors=10), {}),
    "With `--unit`": (replace(CELLS, donors=10), BY_DONOR),
    "10 donors in both groups": (replace(CELLS, donors=10, design="paired"), BY_DONOR),
    "Continuous, 6 + 6 donors of 200 cells": (Scenario((1200, 1200), donors=6), BY_DONOR),
    "100 donors, one sample in each group": (
        Scenario((100, 100), donors=100, design="paired"),
        BY_DONOR,
    ),
    "100 + 100 donors of 3 samples": (Scenario((300, 300), donors=100), BY_DONOR),
}


def compared(study: Study, **options: Any) -> pd.DataFrame:
    options = {"regulators": study.regulators, "groups": "group"} | options
    return grn.compare(study.expression, sample_table=study.samples, **options)


def discoveries(changes: pd.DataFrame) -> int:
    return int(changes.attrs["summary"]["Changed"].split()[0].replace(",", ""))


def tests(changes: pd.DataFrame) -> int:
    return int(changes.attrs["summary"]["Changed"].split()[2].replace(",", ""))


def tail(runs: list[pd.DataFrame]) -> list[str]:
    """Tests with p at most each limit, as a multiple of the number expected."""
    p, total = np.concatenate([run["p_value"] for run in runs]), sum(map(tests, runs))
    return [f"{(p <= x * 1.0001).sum() / total / x:.2f}" if total * x >= 2 else "" for x in LIMITS]


def fisher_discoveries(study: Study) -> int:
    """By Fisher's z of Spearman's correlations between a and b; counts are divided by depth."""
    values, count = study.expression, len(study.regulators)
    values = values.div(values.sum(axis=1), axis=0) if values.min().min() == 0 else values
    z, variance = 0, 0.0
    for sign, label in (1, "a"), (-1, "b"):
        ranks = stats.rankdata(values[study.samples["group"] == label], axis=0)
        ranks = (ranks - ranks.mean(0)) / (ranks.std(0) + 1e-9)
        z += sign * np.arctanh(ranks[:, :count].T @ ranks[:, count:] / len(ranks))
        variance += 1.06 / (len(ranks) - 3)
    p = 2 * stats.norm.sf(np.abs(z) / variance**0.5)
    return int((stats.false_discovery_control(p.ravel()) <= FDR).sum())


def simulated() -> None:
    """Means of 40 runs (10 above 2,000 samples), with none of 300 links changed and with 40"""
    header("Data", "None changed: discoveries", "By Fisher's z", "Found of 40", "False share")
    for name, (scenario, options) in SCENARIOS.items():
        figures = []
        for seed in range(40 if sum(scenario.sizes) <= 2000 else 10):
            null, study = scenario.study(seed), replace(scenario, changed=40).study(seed)
            found = compared(study, top=5000, **options).query("q_value <= @FDR and group == 'b'")
            true = len(found.merge(study.links[study.links["changed"]]))
            false = discoveries(compared(null, top=1, **options)), fisher_discoveries(null)
            figures.append([*false, true, 1 - true / len(found) if len(found) else 0])
        *counts, share = np.mean(figures, axis=0)
        row(name, *(f"{count:,.1f}" for count in counts), f"{share:.1%}")


def tails() -> None:
    """Nothing changed: tests with p at most x, as a multiple of the share x"""
    header("Data", "Tests", *(f"{x:.0e}" for x in LIMITS), "Least p × tests", "Discoveries")
    large = Scenario(regulators=500, others=14_500)
    cases = {
        "Continuous, 200 + 200": large,
        "10 + 10": replace(large, sizes=(10, 10)),
        "Heavy tails, 30 + 300": replace(large, sizes=(30, 300), tails=4),
        "Heavy tails, 20 + 20": replace(large, sizes=(20, 20), tails=4),
        "Bulk counts, 15 + 15": replace(large, sizes=(15, 15), count=200, depth=0.3),
        "Sparse cells, 500 + 500": replace(large, sizes=(500, 500), count=0.1),
        "1,500 + 100, levels × 4": replace(large, sizes=(1500, 100), count=0.2, level=4),
        "Shallow counts, 20 + 20": replace(large, sizes=(20, 20), count=2, depth=0.3),
        "4 + 4 donors": replace(large, sizes=(400, 400), donors=4),
    }
    for name, scenario in cases.items():
        options = BY_DONOR if scenario.donors else {}
        report(name, [compared(scenario.study(s), top=300_000, **options) for s in range(3)])


def report(name: str, runs: list[pd.DataFrame]) -> None:
    total = sum(map(tests, runs))
    least = min(run["p_value"][0] for run in runs) * total
    found = [discoveries(run) for run in runs]
    shown = ", ".join(map(str, found)) if len(runs) <= 3 else f"{sum(found)} in {len(runs)} runs"
    row(name, f"{total / 1e6:,.0f} million", *tail(runs), f"{least:.2g}", shown)


def cells(name: str) -> tuple[anndata.AnnData, Path]:
    return anndata.read_h5ad(DATA / name / "expression.h5ad"), DATA / name / "tfs.txt"


def split(data: anndata.AnnData, share: float, seed: int, depth: float, level: float) -> Any:
    """Random groups. One keeps `depth` of its reads, and `level` of those for half the genes."""
    random, data = np.random.default_rng(seed), data.copy()
    chosen = random.permutation(data.n_obs) < share * data.n_obs
    counts, levels = sparse.coo_array(data.X), random.choice([1, level], data.n_vars)
    chance = np.where(chosen[counts.row], depth * levels[counts.col], 1)
    counts.data = random.binomial(counts.data.astype(int), chance)
    data.X, data.obs["part"] = sparse.csr_matrix(counts), np.where(chosen, "b", "a")
    return data


def shuffled() -> None:
    """Real samples in random groups, which is the null by brute force"""
    header("Data", "Tests", *(f"{x:.0e}" for x in LIMITS), "Least p × tests", "Discoveries")
    interferon, blood = cells("human_interferon"), cells("human_pbmc")
    control = interferon[0][interferon[0].obs["condition"] == "ctrl"], interferon[1]
    table = pd.read_csv(DATA / "human_lcl_counts/expression.tsv.gz", sep="\t", index_col=0).T
    bulk = anndata.AnnData(table), DATA / "human_lcl_counts/tfs.txt"
    for name, (data, regulators), runs, share, depth, level in (
        ("Control cells, halves", control, 20, 0.5, 1, 1),
        ("A tenth against the rest", control, 20, 0.1, 1, 1),
        ("Halves, depth ÷ 3", control, 10, 0.5, 1 / 3, 1),
        ("Halves, levels ÷ 4", control, 10, 0.5, 1, 1 / 4),
        ("Blood cells, halves, depth ÷ 3", blood, 5, 0.5, 1 / 3, 1),
        ("Bulk counts, halves", bulk, 10, 0.5, 1, 1),
        ("Bulk counts, 19 + 110, depth ÷ 5", bulk, 10, 0.145, 0.2, 1),
    ):
        parts = (split(data, share, seed, depth, level) for seed in range(runs))
        options = {"regulators": regulators, "groups": "part", "top": 200_000}
        report(name, [grn.compare(part, **options) for part in parts])


def real() -> None:
    """Real groups"""
    lcl = DATA / "human_lcl_counts"
    for name, file, options in (
        ("human_interferon", "expression.h5ad", {"groups": "condition"}),
        ("human_pbmc", "expression.h5ad", {"groups": "cell_type"}),
        (lcl.name, "expression.tsv.gz", {"groups": "study"}),
        (lcl.name, "expression.tsv.gz", {"groups": "gender", "covariates": ["study"]}),
    ):
        options |= {"sample_table": lcl / "samples.tsv"} if name == lcl.name else {}
        changes = grn.compare(DATA / name / file, regulators=DATA / name / "tfs.txt", **options)
        about, found = changes.attrs["summary"], changes[changes["q_value"] <= FDR]
        print(name, about["Groups"], about["Changed"], about.get("Most rewired", ""), sep="\n  ")
        print(" ", found["change"].value_counts().to_dict())


def speed() -> None:
    """Whole commands on 1,600 regulators × 20,000 genes: seconds, processor seconds and GiB"""
    header("Data", "infer", "compare", "Ratio of times", "Ratio of processor times")
    wide = Scenario(regulators=1600, others=2400, changed=1000)
    for name, scenario in {
        "Continuous, 200 + 200": wide,
        "Bulk counts, 500 + 500": replace(wide, sizes=(500, 500), count=200),
        "Sparse cells, 2,500 + 2,500": replace(wide, sizes=(2500, 2500), count=0.05),
    }.items():
        study = scenario.study()
        data = anndata.AnnData(study.expression.astype("f4"), study.samples)
        data.X = sparse.csr_matrix(data.X) if "Sparse" in name else data.X
        with tempfile.TemporaryDirectory() as folder:
            data.write_h5ad(Path(folder, "x.h5ad"))
            Path(folder, "tfs.txt").write_text("\n".join(study.regulators))
            jobs = ["infer"], ["compare", "--groups", "group"]
            rounds = [[measured(job, folder) for job in jobs] for _ in range(2)]
        infer, compare = np.min(rounds, axis=0)
        shown = (", ".join(f"{figure:.1f}" for figure in job) for job in (infer, compare))
        row(name, *shown, *(f"{ratio:.2f}" for ratio in (compare / infer)[:2]))


def measured(job: list[str], folder: str) -> list[float]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    files = "x.h5ad", "--regulators", "tfs.txt", "-o", "out.tsv"
    wall, memory = command(*DASKGRN, *job, *files, folder=folder)
    return [wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, memory]


if __name__ == "__main__":
    logging.getLogger("daskgrn").setLevel("ERROR")
    main(
        f"{__doc__} The first argument is the folder of data.",
        simulated,
        tails,
        shuffled,
        real,
        speed,
    )
