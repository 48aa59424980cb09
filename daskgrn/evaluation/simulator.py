"""Steady states of a random regulatory network with hubs.

The network has no cycles, so a gene's steady state follows from its regulators'. Each acts
through a Hill function of its level, and two of them may cooperate. Every sample perturbs
every gene, and the perturbation passes on to the gene's targets; measurement noise does not.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from daskgrn.errors import check_integer, check_number
from daskgrn.io.output import atomic_write, check_folder_destination, open_output
from daskgrn.options import PathLike
from daskgrn.seeds import generator

MAX_GENES = 200_000
MAX_VALUES = 500_000_000  # Four gigabytes in memory.
REGULATOR_SHARE = 0.1  # Close to the share of transcription factors in most genomes.
FURTHER_REGULATORS = 0.8  # The mean number of a gene's regulators beyond its first.
ACTIVATING_SHARE = 0.65
PERTURBATION = 0.6
DISPERSION = 0.2  # Of the negative binomial counts.
LIBRARY_SPREAD = 0.6  # Of log library size, as in real blood cells. Bulk studies differ less.
DECIMALS = 4  # Few enough that the written file holds exactly the values in memory.
FILES = ("expression.tsv", "gold.tsv", "tfs.txt")


@dataclass(frozen=True, eq=False)
class Simulation:
    """`expression` is samples × genes, and `network` the true edges, each with weight 1."""

    expression: pd.DataFrame
    network: pd.DataFrame
    regulators: list[str]

    def write(self, folder: PathLike) -> None:
        """Write expression.tsv, gold.tsv and tfs.txt. Other files in the folder are kept."""
        folder = check_folder_destination(folder, FILES)
        with ExitStack() as drafts:
            if not folder.exists():
                folder.parent.mkdir(parents=True, exist_ok=True)
                folder = drafts.enter_context(atomic_write(folder))
                folder.mkdir()
            expression, gold, regulators = (
                drafts.enter_context(open_output(folder / name)) for name in FILES
            )
            _write_matrix(self.expression, expression)
            self.network.to_csv(gold, sep="\t", header=False, index=False)
            regulators.write("".join(f"{name}\n" for name in self.regulators).encode())


def simulation(
    genes: int, samples: int, seed: int, noise: float, counts: bool, depth: float
) -> Simulation:
    genes = check_integer("genes", genes, 5, MAX_GENES)
    samples = check_integer("samples", samples, 2, MAX_VALUES // genes)
    seed = check_integer("seed", seed, 0)
    noise, depth = check_number("noise", noise, 0, 10), check_number("depth", depth, 0.001, 1000)

    wiring = generator(seed, "network")
    parents = _wire(genes, wiring)
    place = wiring.permutation(genes)  # So that the order of the columns tells nothing.
    values = np.empty((genes, samples))
    states = generator(seed, "states")
    for gene, regulators in enumerate(parents):
        values[place[gene]] = _steady_state(values[place[regulators]], states)
    _measure(values, noise, generator(seed, "measurement"))
    if counts:
        values = _sequence(values, depth, generator(seed, "counts"))

    names = np.array([f"G{number:0{len(str(genes))}}" for number in range(1, genes + 1)])
    sources, targets = place[np.concatenate(parents)], place.repeat([len(p) for p in parents])
    order = np.lexsort((targets, sources))
    network = {"regulator": names[sources[order]], "target": names[targets[order]], "weight": 1}
    expression = pd.DataFrame(values.T, columns=names, copy=False)
    return Simulation(expression, pd.DataFrame(network), names[np.unique(sources)].tolist())


def _wire(genes: int, random: np.random.Generator) -> list[np.ndarray]:
    """Each gene's regulators, which all come before it. Their out-degrees have a heavy tail."""
    regulators = max(2, round(genes * REGULATOR_SHARE))
    reach = np.cumsum(random.lognormal(size=regulators))
    parents = []
    for gene in range(genes):
        is_root = gene == 0 or (gene < regulators and random.random() < 0.5)
        count = 0 if is_root else 1 + random.poisson(FURTHER_REGULATORS)
        draws = random.uniform(0, reach[min(gene, regulators) - 1], count)
        parents.append(np.unique(np.searchsorted(reach, draws)))
    return parents


def _steady_state(regulators: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A gene's standardised log level in each sample, given those of its regulators."""
    count, samples = regulators.shape
    steepness, midpoint = random.uniform(0.5, 2, (count, 1)), random.normal(0, 0.5, (count, 1))
    bound = np.tanh(steepness * (regulators - midpoint))  # A Hill function, on a log scale.
    sign = np.where(random.random((count, 1)) < ACTIVATING_SHARE, 1, -1)
    level = (sign * random.uniform(0.4, 1.2, (count, 1)) * bound).sum(0)
    if count > 1:
        level += random.normal(0, 0.5) * bound[0] * bound[1]
    level += random.normal(0, PERTURBATION, samples)
    return (level - level.mean()) / level.std()


def _measure(values: np.ndarray, noise: float, random: np.random.Generator) -> None:
    """Add noise, and give each gene a mean and a spread of its own, in place."""
    for gene in values:
        mean, spread = random.normal(8, 2), random.lognormal(0, 0.3)
        gene[:] = (mean + spread * (gene + random.normal(0, noise, len(gene)))).round(DECIMALS)


def _sequence(values: np.ndarray, depth: float, random: np.random.Generator) -> np.ndarray:
    """Negative binomial counts: each cell shares a library of its own size among its genes."""
    levels = np.exp2(values, out=values)
    library = (
        depth
        * len(levels)
        * random.lognormal(-(LIBRARY_SPREAD**2) / 2, LIBRARY_SPREAD, levels.shape[1])
    )
    levels *= library / levels.sum(0)
    counts = np.empty(levels.shape, np.int32)
    for row, expected in zip(counts, levels, strict=True):
        row[:] = random.poisson(random.gamma(1 / DISPERSION, DISPERSION * expected))
    return counts


def _write_matrix(expression: pd.DataFrame, file: IO[bytes]) -> None:
    table = pa.table(list(expression.to_numpy().T), names=list(expression.columns))
    file.write("\t".join(expression.columns).encode() + b"\n")
    csv.write_csv(table, file, csv.WriteOptions(include_header=False, delimiter="\t"))
