"""The default treatment of values, on independent genes, simulated networks and real counts.

python benchmarks/preprocessing.py DATA [table ...]

DATA holds human_lcl_counts and human_pbmc, whose depths and gene means the null data takes.
"""

import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import header, main, row

import daskgrn as grn

DATA = Path(sys.argv.pop(1)) if sys.argv[1:] and Path(sys.argv[1]).is_dir() else Path()
BULK, CELLS = "human_lcl_counts/expression.tsv.gz", "human_pbmc/expression.h5ad"
SIGNIFICANT: dict[str, Any] = {"method": "relnet", "fdr": 0.05, "top": "all", "undirected": True}
RUNS = 3


@cache
def real(name: str) -> pd.DataFrame:
    return grn.read_expression(DATA / name, transform="none").to_pandas()


def independent(name: str, samples: int, genes: int, seed: int, times: float = 1) -> np.ndarray:
    """Negative binomial counts with the gene means and library sizes of a real data set."""
    rng, counts = np.random.default_rng(seed), real(name)
    means, sizes = counts.mean().to_numpy(), counts.sum(axis=1).to_numpy()
    expected = np.outer(
        rng.choice(sizes / sizes.mean(), samples), rng.choice(means[means > 0.02], genes)
    )
    return rng.poisson(times * expected * rng.gamma(5, 0.2, expected.shape)).astype(float)


def per(counts: np.ndarray, total: float) -> np.ndarray:
    return counts / counts.sum(1, keepdims=True).clip(1) * total


def lengths(genes: int) -> np.ndarray:
    return np.random.default_rng(0).lognormal(0, 0.7, genes)


def fractional(counts: np.ndarray) -> np.ndarray:
    return counts * np.random.default_rng(0).uniform(0.8, 1.2, counts.shape)


def pairs(samples: int) -> pd.DataFrame:
    return pd.DataFrame({"patient": [f"p{n // 2}" for n in range(samples)]})


def nulls() -> None:
    """Edges among independent genes at --fdr 0.05, in each of three runs"""

    def bulk(seed: int, samples: int = 129) -> np.ndarray:
        return independent(BULK, samples, 2000, seed)

    def cells(seed: int) -> np.ndarray:
        return independent(CELLS, 3000, 2000, seed)

    def normal(seed: int, samples: int = 60) -> np.ndarray:
        return np.random.default_rng(seed).normal(size=(samples, 1000))

    batches = pd.DataFrame({"batch": list("abcd") * 30})
    effects = np.random.default_rng(0).lognormal(0, 0.5, (4, 2000))[np.arange(120) % 4]
    cases: dict[str, tuple[Callable[[int], np.ndarray], Any]] = {
        "Bulk counts, 129 × 2,000": (bulk, None),
        "The same, 6 samples": (lambda s: bulk(s, 6), None),
        "The same, 1,000 samples": (lambda s: bulk(s, 1000), None),
        "Fractional counts": (lambda s: fractional(bulk(s)), None),
        "CPM": (lambda s: per(bulk(s), 1e6).round(3), None),
        "TPM": (lambda s: per(bulk(s) / lengths(2000), 1e6).round(2), None),
        "UMI counts, 3,000 × 2,000": (cells, None),
        "The same, ten times as deep": (lambda s: independent(CELLS, 3000, 2000, s, 10), None),
        "The same, 30,000 × 1,000": (lambda s: independent(CELLS, 30_000, 1000, s, 2), None),
        "A small panel, 300,000 × 200": (lambda s: independent(CELLS, 300_000, 200, s, 3), None),
        "Log-normalised cells": (lambda s: np.log1p(per(cells(s), 1e4)).astype("f4"), None),
        "Log TPM of cells": (lambda s: np.log2(1 + per(cells(s) / lengths(2000), 1e6)), None),
        "Each of 50 samples twice": (lambda s: normal(s, 50).repeat(2, 0), None),
        "30 patients × 2, as covariates": (normal, pairs(60)),
        "The same, heavy tails": (lambda s: np.sinh(normal(s)), pairs(60)),
        "The same, bulk counts": (lambda s: bulk(s, 60), pairs(60)),
        "Bulk counts, four batches as covariates": (
            lambda s: np.random.default_rng(s).poisson(bulk(s, 120) * effects),
            batches,
        ),
    }
    header("Values", "Default", "`--transform log1p` or `none`")
    for name, (make, covariates) in cases.items():
        found = [len(grn.infer(make(s), covariates=covariates, **SIGNIFICANT)) for s in range(RUNS)]
        plain = "log1p" if (values := make(0)).max() > 32 and values.min() >= 0 else "none"
        edges = grn.infer(values, covariates=covariates, transform=plain, **SIGNIFICANT)
        row(name, ", ".join(map(str, found)), f"{len(edges):,}")


def accuracy() -> None:
    """AUPRC of the default method over all pairs, as a mean of five simulated networks"""
    transforms = ("none", "log1p", "rank", "normalize", "auto")
    header("Samples", "Mean count", "Genes", *transforms)
    for samples, depth in [(200, 500), (1000, 5), (3000, 0.5)]:
        for genes in (30, 100, 200, 1000):
            size = {"genes": genes, "samples": samples, "depth": depth}
            sets = [grn.simulate(counts=True, seed=seed, **size) for seed in range(5)]
            areas = [
                [grn.evaluate(grn.infer(s.expression, transform=t), s.network).auprc for s in sets]
                for t in transforms
            ]
            row(f"{samples:,}", f"{depth:g}", f"{genes:,}", *(f"{np.mean(a):.3f}" for a in areas))


def real_counts() -> None:
    """The default network of real counts"""
    counts, listed = real(BULK), {"regulators": DATA / "human_lcl_counts/tfs.txt"}

    def kept(values: pd.DataFrame, **options: Any) -> str:
        other = grn.infer(values, top=10_000, **listed, **options)
        return f"{len(edges[:10_000].merge(other, on=['regulator', 'target'])) / 10_000:.1%}"

    header("Measure", "Value")
    edges, changed = grn.infer(counts, **listed), counts.astype(float)
    changed.iloc[5, 7] += 0.5
    row("Bulk: edges that are positive", f"{(edges.correlation > 0).mean():.0%}")
    row("Top 10,000 kept with one fractional value", kept(changed))
    row("Kept as CPM with three decimals", kept((1e6 * counts.T / counts.T.sum()).T.round(3)))
    row("Kept with another seed", kept(counts, seed=1))
    cells = grn.read_expression(DATA / CELLS, transform="none")
    for kind, group in cells.groupby("cell_type"):
        if len(group) >= 400:
            seen = ((values := group[:400].to_pandas()) > 0).sum()
            top = grn.infer(values, regulators=DATA / "human_pbmc/tfs.txt", top=1000)
            rare = np.minimum(seen[top.regulator].values, seen[top.target].values) < 10
            row(f"400 {kind} cells: top 1,000 with a gene seen in under 10", f"{rare.mean():.0%}")


if __name__ == "__main__":
    logging.getLogger("daskgrn").setLevel("ERROR")  # Most null runs rightly find nothing, and warn.
    main(__doc__, nulls, accuracy, real_counts)
