"""What each part of the consensus method adds.

    python benchmarks/consensus_ablation.py DATA

DATA is as for accuracy.py.
"""

import argparse
from functools import partial
from pathlib import Path

from accuracy import (
    area_cells,
    areas,
    data_sets,
    eukaryotes,
    mean_cells,
    our_edges,
    precisions,
    print_table,
)

from daskgrn.methods.consensus import Consensus
from daskgrn.methods.consensus.recipe import Recipe

RECIPES = {
    "The whole method": Recipe(),
    "Without modules": Recipe(modules=0),
    "Without direct evidence": Recipe(direct=0),
    "Without MI": Recipe(share_of_mi=0),
    "Without the regression": Recipe(share_of_mi=1),
    "One round of neighbours": Recipe(rounds=1),
    "Without flattening": Recipe(flattening=1e3),
    "Full weight for modules at any size": Recipe(genes_for_full_weight=1),
    "Without the abundance prior": Recipe(abundance=0),
    "Without the direction prior": Recipe(direction=0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rows = parser.parse_args().data, {}
    sets, cases = data_sets(data), eukaryotes(data)
    for name, recipe in RECIPES.items():
        edges = partial(our_edges, method=type("Ablated", (Consensus,), {"recipe": recipe})())
        rows[name] = mean_cells(precisions(cases, edges)) | area_cells(areas(sets, edges))
    print_table(rows)


if __name__ == "__main__":
    main()
