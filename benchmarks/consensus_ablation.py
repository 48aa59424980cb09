"""What each part of the consensus method adds, and how it copes with other forms of input.

    python benchmarks/consensus_ablation.py DATA

DATA is as for accuracy.py.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from accuracy import Case, data_sets, our_edges, print_table, row

import daskgrn
from daskgrn.methods.consensus import Consensus
from daskgrn.methods.consensus.recipe import Recipe

RECIPES = {
    "The whole method": Recipe(),
    "Without MI": Recipe(mi=0),
    "Without ridge on the regulators": Recipe(ridge_on_regulators=0),
    "Without ridge on all genes": Recipe(ridge_on_all=0),
    "Without either ridge": Recipe(ridge_on_regulators=0, ridge_on_all=0),
    "Without neighbours": Recipe(rounds=0),
    "Without the abundance prior": Recipe(abundance=0),
    "Without the direction prior": Recipe(direction=0),
}


def recipe_edges(recipe: Recipe, case: Case) -> pd.DataFrame:
    method = type("Ablated", (Consensus,), {"recipe": recipe})()
    return daskgrn.infer(case.expression, regulators=case.regulators, method=method, top="all")


def standardised_edges(case: Case) -> pd.DataFrame:
    genes = (case.expression - case.expression.mean()) / case.expression.std()
    return our_edges("consensus", replace(case, expression=genes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sets = data_sets(parser.parse_args().data)
    rows = {name: row(sets, partial(recipe_edges, recipe)) for name, recipe in RECIPES.items()}
    print_table(rows | {"On standardised genes": row(sets, standardised_edges)})


if __name__ == "__main__":
    main()
