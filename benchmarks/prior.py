"""The tables of docs/regulons.md: networks from a prior, and activities.

    python benchmarks/prior.py DATA

DATA is as for accuracy.py, with human_pbmc's cell types in its AnnData.
"""

import argparse
import logging
from pathlib import Path
from statistics import fmean
from typing import Any

import anndata
import numpy as np
import pandas as pd
from accuracy import Case, read_case
from sklearn.metrics import average_precision_score, roc_auc_score
from timing import header, row

import daskgrn as grn

SETS = {
    "Segregants": "yeast_segregants",
    "B. subtilis": "bsubtilis",
    "PBMC": "human_pbmc",
    "Knockouts": "yeast_knockouts",
    "Yeast cells": "yeast_cells",
    "E. coli": "ecoli_m3d",
    "LCL": "human_lcl_counts",
}
FOLDS = 5
ENDS = ["regulator", "target"]
# Each regulator, and a word in the names of the cell types that it is known to define.
LINEAGES = {
    **dict.fromkeys(["PAX5", "EBF1", "SPIB", "POU2AF1"], "B"),
    **dict.fromkeys(["SPI1", "CEBPB", "CEBPD", "MAFB"], "CD14+"),
    **dict.fromkeys(["TBX21", "EOMES"], "NK"),
    **dict.fromkeys(["TCF7", "LEF1"], "T"),
    **dict.fromkeys(["GATA2"], "CD34+"),
}


def known_edges(case: Case, genes: pd.Index) -> pd.DataFrame:
    gold = pd.read_csv(case.gold, sep="\t", names=[*ENDS, "label"], keep_default_na=False)[ENDS]
    return gold[gold["regulator"].isin(genes) & gold["target"].isin(genes)]


def weights(expression: Any, prior: pd.DataFrame) -> pd.Series:
    return grn.infer(expression, prior=prior, top="all").set_index(ENDS)["weight"]


def held_out(expression: Any, gold: pd.DataFrame) -> list[float]:
    """AUPRC of counting and of `prior` on a fifth of the targets; then among all genes left."""
    targets = np.random.default_rng(0).permutation(np.sort(gold["target"].unique()))
    regulators, true, areas = gold["regulator"].unique(), pd.MultiIndex.from_frame(gold), []
    for fold in range(FOLDS):
        prior = gold[~gold["target"].isin(held := targets[fold::FOLDS])]
        found, counts = weights(expression, prior), prior["regulator"].value_counts()
        areas.append([])
        for genes in held, expression.indexes["gene"].difference(prior["target"]):
            pairs = pd.MultiIndex.from_product([regulators, genes])
            counting = counts.reindex(pairs.get_level_values(0), fill_value=0)
            for scores in counting, found.reindex(pairs, fill_value=0):
                areas[-1].append(average_precision_score(pairs.isin(true), scores))
    return np.mean(areas, axis=0).tolist()


def planted(expression: Any, gold: pd.DataFrame, keep_counts: bool) -> float:
    """AUROC of the true edges against as many false ones, between the gold's own genes."""
    rng, true = np.random.default_rng(0), pd.MultiIndex.from_frame(gold)
    pools = (gold[end] if keep_counts else gold[end].unique() for end in ENDS)
    drawn = pd.MultiIndex.from_arrays(
        [rng.choice(pool, 20 * len(gold)) for pool in pools], names=ENDS
    )
    drawn = drawn[drawn.get_level_values(0) != drawn.get_level_values(1)].unique()
    both = true.append(drawn[~drawn.isin(true)][: len(gold)])
    return roc_auc_score(
        both.isin(true), weights(expression, both.to_frame()).reindex(both).fillna(0)
    )


def priors(data: Path) -> None:
    header(
        *("Data", "Counting", "`--prior`", "All genes: counting", "`--prior`"),
        *("Planted", "Planted by degree", "Its own cross-validation"),
    )
    for name, folder in SETS.items():
        case = read_case(data / folder)
        expression = grn.read_expression(case.expression, regulators=case.regulators)
        gold = known_edges(case, expression.indexes["gene"])
        own = grn.infer(expression, prior=gold, top=1).attrs["summary"]["prior"]
        verdict = f"{own['auprc']:.2f} against {own['baseline']:.2f}"
        row(
            name,
            *(f"{area:.3f}" for area in held_out(expression, gold)),
            *(f"{planted(expression, gold, keep):.2f}" for keep in (False, True)),
            verdict + ": adds nothing" * (not own["data_helps"]),
        )


def activities(data: Path) -> None:
    case = read_case(data / "human_pbmc")
    cells = anndata.read_h5ad(case.expression)
    words = cells.obs["cell_type"].astype(str).str.split()
    listed = {"regulators": case.regulators}
    networks = {
        "`--per-regulator 50`": grn.infer(cells, **listed, per_regulator=50),
        "The default 100,000 edges": grn.infer(cells, **listed),
        "`consensus`, 50 each": grn.infer(cells, **listed, method="consensus", per_regulator=50),
        "`--prior` CollecTRI, 50 each": grn.infer(cells, prior=case.gold, per_regulator=50),
        "CollecTRI alone, without signs": case.gold,
    }
    header("Network", "Regulators scored", "Mean AUROC", "Lowest")
    for name, edges in networks.items():
        scores = grn.activity(cells, edges)
        areas = {
            regulator: roc_auc_score([word in own for own in words], scores[regulator])
            for regulator, word in LINEAGES.items()
            if regulator in scores
        }
        worst = min(areas, key=areas.__getitem__)
        row(name, len(areas), fmean(areas.values()), f"{areas[worst]:.2f} ({worst})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["priors", "activities"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for section in priors, activities:
        if arguments.only in (None, section.__name__):
            section(arguments.data)
            print()
