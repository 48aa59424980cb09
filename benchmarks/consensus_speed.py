"""The core time of `infer(method="consensus")` and of arboreto's GRNBoost2, in one run.

    pip install scikit-learn && pip install --no-deps arboreto
    python benchmarks/consensus_speed.py DATA/bsubtilis [--targets N]

Both start from a DataFrame, after a small run that loads their code. --targets fits GRNBoost2 to
N evenly spaced genes and scales its time up, for a quick estimate.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from accuracy import read_case, tree_edges
from threadpoolctl import threadpool_limits

import daskgrn


def core_seconds(job: Callable[[], pd.DataFrame]) -> tuple[float, pd.DataFrame]:
    start = time.process_time()
    edges = job()
    return time.process_time() - start, edges


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", type=int)
    arguments = parser.parse_args()
    case = read_case(arguments.folder)
    case = replace(case, expression=case.values())
    genes = list(case.expression)
    targets = genes[:: max(1, len(genes) // (arguments.targets or len(genes)))]

    daskgrn.infer(case.expression[genes[:100]], method="consensus")
    ours, edges = core_seconds(
        lambda: daskgrn.infer(case.expression, regulators=case.regulators, method="consensus")
    )
    auprc = daskgrn.evaluate(edges, case.gold).auprc
    print(f"consensus  {ours:7.2f} core-seconds, AUPRC {auprc:.3f} (top {len(edges):,} edges)")

    with threadpool_limits(1):  # Idle BLAS threads would count against it.
        tree_edges("GRNBoost2", case, genes[:1])
        theirs, edges = core_seconds(lambda: tree_edges("GRNBoost2", case, targets))
    theirs *= len(genes) / len(targets)
    note = f"estimated from {len(targets)} targets"
    if targets == genes:
        note = f"AUPRC {daskgrn.evaluate(edges, case.gold).auprc:.3f}"
    print(f"GRNBoost2  {theirs:7.2f} core-seconds, {note}\nratio      {theirs / ours:7.0f}")


if __name__ == "__main__":
    main()
