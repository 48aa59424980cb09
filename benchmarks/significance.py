"""The permutation null against brute force."""

import logging

import numpy as np
from timing import header, main, row

import daskgrn as grn
from daskgrn.components import make
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.null import levels_of, p_values, permutation_null

ESTIMATORS = (
    "bspline",
    "ml",
    "miller-madow",
    "chao-shen",
    "shrinkage",
    "pearson",
    "spearman",
    "adaptive",
)
LIMITS = 10.0 ** -np.arange(2, 8)


def independent(samples: int, genes: int, seed: int = 0) -> np.ndarray:
    """Genes from 98% zeros to none at all; every other one is skewed."""
    rng = np.random.default_rng(seed)
    values = np.exp(rng.normal(size=(samples, genes)) * np.resize([0.2, 1], genes))
    return values * (rng.random(values.shape) < np.geomspace(0.02, 1.5, genes))


def tails() -> None:
    """Pairs of independent genes with p at most x, as a multiple of the share x"""
    header("Estimator", "Samples", "Pairs", *(f"{x:.0e}" for x in LIMITS), "Worst kind at 1e-4")
    cases = [(name, samples, 12_000) for name in ESTIMATORS for samples in (100, 500)]
    for name, samples, genes in [*cases, ("knn", 100, 4500), ("kde", 100, 4500)]:
        expression, every = load_expression(independent(samples, genes)), np.arange(genes)
        null = permutation_null(expression, make("estimator", name, {}), genes**2 // 2, 0)
        mi, below, kinds = grn.mutual_information(expression, name).values, 0, []
        for rows in np.split(every, 4):
            p = p_values(levels_of(null, mi[rows], rows[:, None], every))
            below += np.histogram(p[p <= LIMITS[0]], [0, *LIMITS[::-1] * 1.0001])[0].cumsum()[::-1]
            kinds += [(part <= 1e-4).mean() / 1e-4 for part in np.split(p, 4, axis=1)]
        ratios = (f"{ratio:.2f}" for ratio in below / mi.size / LIMITS)
        row(name, samples, f"{mi.size / 2e6:.0f} million", *ratios, f"{max(kinds):.2f}")


def false_discoveries() -> None:
    """At --fdr 0.05, with 200 samples"""
    header(
        "Estimator",
        "Runs with any edge, of 40 on 500 independent genes",
        "False share among ten separate networks, mean of ten runs",
    )
    logging.getLogger("daskgrn").setLevel("ERROR")  # Most runs rightly find nothing, and warn.
    simulated = [grn.simulate(genes=50, samples=200, seed=seed).expression for seed in range(100)]
    networks = [np.hstack(simulated[start::10]) for start in range(10)]
    for name in (*ESTIMATORS, "knn", "kde"):
        options = {"method": "relnet", "estimator": name, "fdr": 0.05, "undirected": True}
        runs = sum(len(grn.infer(independent(200, 500, seed), **options)) > 0 for seed in range(40))
        ends = [grn.infer(values, **options).iloc[:, :2].astype(int) // 50 for values in networks]
        row(name, runs, f"{np.mean([(e['regulator'] != e['target']).mean() for e in ends]):.3f}")


if __name__ == "__main__":
    main(__doc__, tails, false_discoveries)
