"""Figures 1, 2, 4 and 5 of Uda (2020) as tables, with CLR and ARACNE on the same pairs.

    python benchmarks/independence_dream4.py DATA [--given all] [--preset paper] [--permutations N]

DATA holds dream4_multifactorial/net1_expression.tsv, net1_gold.tsv and so on.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import daskgrn
from daskgrn.options import PERMUTATIONS, TEST_PRESET
from daskgrn.stats.independence.settings import PRESETS

METHODS = ["Test", "CLR", "ARACNE"]
PERCENTS = [5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100]


def scored_pairs(folder: Path, network: int, **options: object) -> pd.DataFrame:
    """Every pair with its truth and each method's score, the most reliable first."""
    expression = daskgrn.read_expression(folder / f"net{network}_expression.tsv")
    pairs = daskgrn.ci_test(expression, **options)
    pairs["Test"] = len(pairs) - np.arange(len(pairs))  # By p-value, then by statistic.
    mi = daskgrn.mutual_information(expression).compute()
    for name, scores in (("CLR", daskgrn.clr(mi)), ("ARACNE", daskgrn.aracne(mi))):
        by_pair = scores.to_series()
        pairs[name] = by_pair[list(zip(pairs.gene_a, pairs.gene_b, strict=True))].to_numpy()
    gold = pd.read_csv(folder / f"net{network}_gold.tsv", sep="\t", header=None)
    edges = {frozenset(pair) for pair in gold[gold[2] == 1][[0, 1]].to_numpy()}
    pairs["edge"] = [frozenset(pair) in edges for pair in pairs[["gene_a", "gene_b"]].to_numpy()]
    return pairs.sort_values(["reliability", "statistic"], ascending=[True, False])


def areas(pairs: pd.DataFrame) -> list[float]:
    """Each method's AUPRC, then each method's AUROC, judged on these pairs alone."""
    named = pd.DataFrame({"regulator": pairs.gene_a, "target": pairs.gene_b})
    gold = named.assign(weight=pairs.edge.astype(int))
    found = [
        daskgrn.evaluate(named.assign(weight=pairs[m]), gold, undirected=True) for m in METHODS
    ]
    return [result.auprc for result in found] + [result.auroc for result in found]


def show(header: Iterable[object], rows: dict[str, Iterable[float]]) -> None:
    names = [str(name) for name in header]
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
    for label, values in rows.items():
        print(f"| {label} | {' | '.join(f'{value:.3f}' for value in values)} |")


def show_networks(networks: list[pd.DataFrame], titles: list[str]) -> None:
    rows = {
        str(number): [(pairs.p_value[~pairs.edge] < 0.05).mean(), *areas(pairs[pairs.reliable])]
        for number, pairs in enumerate(networks, 1)
    }
    mean = np.mean(list(rows.values()), axis=0)
    show(["Network", "Non-edges with p < 0.05", *titles], {**rows, "Mean": mean})


def show_distributions(networks: list[pd.DataFrame]) -> None:
    pairs, limits = pd.concat(networks), [0.05, *np.arange(1, 10) / 10]
    rows = {c: [(pairs[c] < limit).mean() for limit in limits] for c in ("p_max", "reliability")}
    show(["Share of pairs below", *limits], dict(rows))
    tenths = [f"{pairs.reliability[pairs.reliable].max():.2f}" for pairs in networks]
    print(f"\nThe reliable tenth ends at {', '.join(tenths)}.")


def show_curves(networks: list[pd.DataFrame], titles: list[str]) -> None:
    rows = {}
    for percent in PERCENTS:
        tops = [pairs.head(len(pairs) * percent // 100) for pairs in networks]
        rows[f"{percent}%"] = np.mean([[top.edge.mean(), *areas(top)] for top in tops], axis=0)
    show(["Most reliable", "Share of edges", *titles], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preset", choices=PRESETS, default=TEST_PRESET)
    parser.add_argument("--given", choices=["all"])
    parser.add_argument("--permutations", type=int, default=PERMUTATIONS)
    options = vars(parser.parse_args())
    folder = options.pop("data") / "dream4_multifactorial"
    networks = [scored_pairs(folder, network, **options) for network in range(1, 6)]
    titles = [f"{area}, {method}" for area in ("AUPRC", "AUROC") for method in METHODS]
    show_networks(networks, titles)
    show_distributions(networks)
    show_curves(networks, titles)


if __name__ == "__main__":
    main()
