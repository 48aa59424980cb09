"""The accuracy tables of docs/accuracy.md: every method with its defaults, beside its peers.

    python benchmarks/accuracy.py DATA [--trees]

DATA holds the folders named below. Each has an expression file, gold.tsv and perhaps tfs.txt, and
a eukaryotic set has a second gold, gold-NAME.tsv. DREAM4's files start with net1_ to net5_.
docs/accuracy.md credits the data's authors. --trees runs GENIE3 and GRNBoost2 in place of quoting
them, which takes hours and needs `pip install scikit-learn && pip install --no-deps arboreto`.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import pandas as pd

import daskgrn
from daskgrn.options import TOP

METHODS = ("consensus", "clr", "mrnet", "aracne", "c3net", "relnet")
ENOUGH = 1_000_000  # Edges that give the early precision of all of them, in far less time.
CHOOSING = {
    "Segregants": "yeast_segregants",
    "Yeast cells": "yeast_cells",
    "PBMC": "human_pbmc",
    "Hepatocytes": "human_hepatocytes",
}
CONFIRMING = {
    "Knockouts": "yeast_knockouts",
    "LCL": "human_lcl_counts",
    "Stem cells": "mouse_stem_cells",
}

# Measured apart from this script. docs/accuracy.md says how.
QUOTED_AREAS = {
    "GENIE3": {"DREAM4": 0.189, "E. coli": 0.079, "B. subtilis": 0.111, "SynTReN": 0.272},
    "GRNBoost2": {"DREAM4": 0.153, "E. coli": 0.067, "B. subtilis": 0.088, "SynTReN": 0.216},
}
QUOTED_PRECISIONS = {
    "GRNBoost2": {
        "Segregants": [7.7, 4.8],
        "Yeast cells": [1.4, 1.3],
        "PBMC": [1.9, 1.4],
        "Hepatocytes": [4.9, 1.2],
        "Knockouts": [3.5, 2.7],
        "LCL": [1.9, 2.3],
        "Stem cells": [1.6, 1.4],
    },
    "RegDiffusion 0.2.3": {"Hepatocytes": [5.3, 1.9], "Stem cells": [1.9, 2.0]},
}


@dataclass(frozen=True)
class Case:
    expression: Path | pd.DataFrame
    gold: Path | pd.DataFrame
    regulators: list[str] | None
    second_gold: Path | None = None

    def values(self) -> pd.DataFrame:
        """Samples × genes, after the default preprocessing."""
        return daskgrn.read_expression(self.expression).to_pandas()

    def early_precisions(self, edges: pd.DataFrame) -> list[float]:
        scores = [daskgrn.evaluate(edges, gold) for gold in (self.gold, self.second_gold)]
        if len(edges) == ENOUGH and any(score.cut_short for score in scores):
            raise ValueError(f"{self.expression} needs more edges: raise ENOUGH.")
        return [score.early_precision for score in scores]


Ranker = Callable[[Case], pd.DataFrame]


def read_case(folder: Path, prefix: str = "") -> Case:
    listed = folder / "tfs.txt"
    return Case(
        next(folder.glob(f"{prefix}expression.*")),
        folder / f"{prefix}gold.tsv",
        listed.read_text().split() if listed.exists() else None,
        next(folder.glob("gold-*.tsv"), None),
    )


def simulated_case(**options: Any) -> Case:
    data = daskgrn.simulate(genes=500, seed=100, **options)
    return Case(data.expression, data.network, data.regulators)


def data_sets(data: Path) -> dict[str, list[Case]]:
    """The bacteria and the simulations."""
    return {
        "DREAM4": [read_case(data / "dream4_multifactorial", f"net{n}_") for n in range(1, 6)],
        "E. coli": [read_case(data / "ecoli_m3d")],
        "B. subtilis": [read_case(data / "bsubtilis")],
        "SynTReN": [read_case(data / "syntren300")],
        "GSD": [read_case(data / "beeline_gsd")],
        "Simulated bulk": [simulated_case(samples=100)],
        "Simulated cells": [simulated_case(samples=3000, counts=True)],
    }


def eukaryotes(data: Path) -> dict[str, Case]:
    return {name: read_case(data / folder) for name, folder in (CHOOSING | CONFIRMING).items()}


def our_edges(case: Case, **options: Any) -> pd.DataFrame:
    options.setdefault("top", ENOUGH if case.second_gold else "all")
    return daskgrn.infer(case.expression, regulators=case.regulators, **options)


def standardised(genes: pd.DataFrame) -> pd.DataFrame:
    return ((genes - genes.mean()) / genes.std()).dropna(axis=1)


def tree_edges(method: str, case: Case, targets: Sequence[str] | None = None) -> pd.DataFrame:
    """arboreto's own fit for each target, without its Dask graph."""
    from arboreto import core

    genes = standardised(case.values())
    kind, settings = "GBM", core.SGBM_KWARGS
    if method == "GENIE3":  # The published 1,000 trees would take hours on the larger sets.
        trees = 1000 if genes.shape[1] <= 100 else 100
        kind, settings = "RF", core.RF_KWARGS | {"n_estimators": trees}
    listed = set(case.regulators or genes)
    names = [gene for gene in genes if gene in listed]
    regulators, tables = genes[names].to_numpy(), []
    for target in genes if targets is None else targets:
        inputs, others = core.clean(regulators, names, target)
        model = core.fit_model(kind, settings, inputs, genes[target].to_numpy(), seed=0)
        weights = core.to_feature_importances(kind, settings, model)
        tables.append(pd.DataFrame({"regulator": others, "target": target, "weight": weights}))
    return pd.concat(tables).query("weight > 0")


def areas(sets: dict[str, list[Case]], edges: Ranker, measure: str = "auprc") -> dict[str, float]:
    return {
        name: fmean(getattr(daskgrn.evaluate(edges(case), case.gold), measure) for case in cases)
        for name, cases in sets.items()
    }


def precisions(sets: dict[str, Case], edges: Ranker) -> dict[str, list[float]]:
    return {name: case.early_precisions(edges(case)) for name, case in sets.items()}


def area_cells(scores: dict[str, float]) -> dict[str, str]:
    return {name: f"{value:.3f}" for name, value in scores.items()}


def precision_cells(scores: dict[str, list[float]]) -> dict[str, str]:
    return {name: f"{one:.1f}, {other:.1f}" for name, (one, other) in scores.items()}


def mean_cells(scores: dict[str, list[float]]) -> dict[str, str]:
    """The geometric mean of each group of eukaryotic sets that was scored in full."""
    groups = {"Choosing": CHOOSING, "Confirming": CONFIRMING, "All": CHOOSING | CONFIRMING}
    return {
        group: f"{geometric_mean(value for name in names for value in scores[name]):.2f}"
        for group, names in groups.items()
        if names.keys() <= scores.keys()
    }


def print_table(rows: dict[str, dict[str, str]]) -> None:
    columns = list(next(iter(rows.values())))
    print("| | " + " | ".join(columns) + " |\n|---|" + "---|" * len(columns))
    for name, cells in rows.items():
        print(f"| {name} | " + " | ".join(cells.get(column, "") for column in columns) + " |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trees", action="store_true")
    arguments = parser.parse_args()
    rankers = {f"`{method}`": partial(our_edges, method=method) for method in METHODS}
    rankers["Pearson"] = partial(our_edges, method="relnet", estimator="pearson")
    if arguments.trees:
        rankers |= {method: partial(tree_edges, method) for method in QUOTED_AREAS}

    def quoted(peers: dict[str, Any]) -> dict[str, Any]:
        return {f"{name} (not rerun)": row for name, row in peers.items() if name not in rankers}

    sets = data_sets(arguments.data)
    rows = {name: areas(sets, edges) for name, edges in rankers.items()} | quoted(QUOTED_AREAS)
    rows["Chance"] = areas(sets, rankers["Pearson"], "chance")
    print_table({name: area_cells(row) for name, row in rows.items()})

    for method in ("consensus", "clr"):
        rankers[f"`{method}`, default `--top`"] = partial(our_edges, top=TOP, method=method)
    cases = eukaryotes(arguments.data)
    rows = {name: precisions(cases, edges) for name, edges in rankers.items()}
    rows |= quoted(QUOTED_PRECISIONS)
    print_table({name: precision_cells(row) | mean_cells(row) for name, row in rows.items()})


if __name__ == "__main__":
    main()
