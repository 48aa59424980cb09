"""How often the test rejects at 0.05: in genomes, in cells, and for one driver of two genes.

python benchmarks/independence_calibration.py [genomes] [cells] [drivers]
"""

import logging
import sys
from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

import daskgrn

SAMPLES = 250
LEVEL = 0.05
REPEATS = {0: 500, 0.45: 200}  # For each correlation of the two noises.
PERMUTATIONS = 999
GENOMES, INDIRECT, DIRECT = 5, 100, 60  # For each case; and the most pairs from each genome.

# From the driver z and two noises to the genes x and y.
Model = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def straight(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return z + e, f - z


def spread(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return z + np.exp(0.6 * z) * e, np.exp(0.6 * z) * f - z


def curved(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sigma = 0.5 * np.exp(0.6 * z)
    return np.sin(1.5 * z) + z**2 / 2 + sigma * e, z**2 + sigma * f


def valley(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sigma = 0.2 + 0.6 * np.abs(z)
    return np.sin(2 * z) + sigma * e, np.tanh(2 * z) + sigma * f


def step(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sigma = 0.2 + 1 / (1 + np.exp(-3 * z))
    return 2 * np.tanh(z) + sigma * e, np.cos(z) + sigma * f


def tight(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return z + 0.03 * e, z + 0.03 * f


def sparse(z: np.ndarray, e: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.maximum(z / 2 + e - 1, 0), np.maximum(z / 2 + f - 1, 0)


CASES: dict[str, tuple[Model, int]] = {  # With the number of unrelated genes.
    "Linear mean, constant σ": (straight, 0),
    "Linear mean, exponential σ": (spread, 0),
    "Curved mean, exponential σ": (curved, 0),
    "Curved mean, V-shaped σ": (valley, 0),
    "Curved mean, sigmoid σ": (step, 0),
    "Four fifths zeros": (sparse, 0),
    "Linear mean, little noise, 5 unrelated genes": (tight, 5),
    "Curved mean, exponential σ, 5 unrelated genes": (curved, 5),
}


def simulate(model: Model, unrelated: int, correlation: float, seed: int) -> pd.DataFrame:
    z, e, other, *rest = np.random.default_rng(seed).normal(size=(3 + unrelated, SAMPLES))
    x, y = model(z, e, correlation * e + np.sqrt(1 - correlation**2) * other)
    return pd.DataFrame({"x": x, "y": y, "z": z} | {f"u{i}": gene for i, gene in enumerate(rest)})


def partial_correlation(data: pd.DataFrame) -> float:
    """The p-value for the first two columns given the others."""
    precision = np.linalg.inv(data.cov())
    r = precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    freedom = len(data) - data.shape[1]
    return 2 * stats.t.sf(abs(r) * np.sqrt(freedom / (1 - r**2)), freedom)


def p_values(data: pd.DataFrame, seed: int) -> list[float]:
    test = partial(daskgrn.ci_test, data, pairs=[("x", "y")], seed=seed)
    given_all = partial(test, given="all", permutations=1_999)
    tables = test(permutations=PERMUTATIONS), given_all(), given_all(preset="constant-sigma")
    return [*(table.p_value[0] for table in tables), partial_correlation(data)]


def show_drivers() -> None:
    for correlation, repeats in REPEATS.items():
        columns = "Default | Given all | Given all, constant σ | Partial correlation"
        print(f"\n| Noise correlated at {correlation} | {columns} |\n|---|---|---|---|---|")
        for name, case in CASES.items():
            found = [p_values(simulate(*case, correlation, seed), seed) for seed in range(repeats)]
            rates = (np.array(found) <= LEVEL).mean(0)
            print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


# Genes × samples values, the pairs without a direct link, and those with one.
Genome = tuple[np.ndarray, list[tuple[int, int]], list[tuple[int, int]]]


def siblings(edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    targets: dict[int, list[int]] = {}
    for regulator, target in edges:
        targets.setdefault(regulator, []).append(target)
    pairs = {pair for group in targets.values() for pair in combinations(sorted(group), 2)}
    return sorted(pairs - {(min(edge), max(edge)) for edge in edges})


def modules(
    random: np.random.Generator, samples: int, genes: int, size: int = 10, uneven: bool = False
) -> Genome:
    """Each regulator has `size` − 1 targets, each with as much noise as signal unless `uneven`."""
    values = random.normal(size=(genes, samples))
    edges = [(gene - gene % size, gene) for gene in range(genes) if gene % size]
    for regulator, target in edges:
        values[target] += values[regulator] * (3 ** random.uniform(-1, 1) if uneven else 1)
    return values, siblings(edges), edges


def two_regulators(random: np.random.Generator, samples: int) -> Genome:
    """The indirect pairs share both of their regulators, out of 12."""
    values = random.normal(size=(500, samples))
    parents = {target: random.permutation(12)[:2].tolist() for target in range(12, 500)}
    for target, (major, minor) in parents.items():
        values[target] += values[major] + 0.7 * values[minor]
    twins = [(a, b) for a, b in combinations(parents, 2) if set(parents[a]) == set(parents[b])]
    return values, twins, [(p, target) for target in parents for p in parents[target]]


def chains(random: np.random.Generator, samples: int) -> Genome:
    values = random.normal(size=(500, samples))
    edges = [(gene - 1, gene) for gene in range(500) if gene % 10]
    for regulator, target in edges:
        values[target] = (values[regulator] + values[target]) / np.sqrt(2)
    return values, [(a - 1, b) for a, b in edges if a % 10], edges


def common_child(random: np.random.Generator, samples: int, shared: float) -> Genome:
    """Two genes have a common child, and a common regulator of strength `shared`."""
    values, tops = random.normal(size=(400, samples)), range(0, 400, 4)
    values[1::4] += shared * values[::4]
    values[2::4] += shared * values[::4]
    values[3::4] += values[1::4] + values[2::4]
    return values, [(top + 1, top + 2) for top in tops], [(top + 1, top + 3) for top in tops]


def curved_genome(random: np.random.Generator, samples: int) -> Genome:
    z, e, f = random.normal(size=(3, 100, samples))
    values = np.vstack([*curved(z, e, f), z])
    return values, [(i, 100 + i) for i in range(100)], [(200 + i % 100, i) for i in range(200)]


def simulated(random: np.random.Generator, samples: int, **options: float) -> Genome:
    made = daskgrn.simulate(genes=500, samples=samples, seed=int(random.integers(1000)), **options)
    place = made.expression.columns.get_loc
    edges = [(place(a), place(b)) for a, b in made.network[["regulator", "target"]].to_numpy()]
    return made.expression.to_numpy().T, siblings(edges), edges


GENOME_CASES: list[tuple[str, int, Callable[..., Genome]]] = [  # With the number of samples.
    ("Modules of 10, 50 genes", 100, partial(modules, genes=50)),
    ("Modules of 10, 200 genes", 100, partial(modules, genes=200)),
    ("Modules of 10, 1,000 genes", 100, partial(modules, genes=1_000)),
    ("Modules of 10, 5,000 genes", 100, partial(modules, genes=5_000)),
    ("Modules of 10, 5,000 genes", 250, partial(modules, genes=5_000)),
    ("Modules of 100, 1,000 genes", 100, partial(modules, genes=1_000, size=100)),
    ("Modules of 10, effects from 1/3 to 3", 100, partial(modules, genes=500, uneven=True)),
    ("Two shared regulators", 100, two_regulators),
    ("Two shared regulators", 250, two_regulators),
    ("Chains", 100, chains),
    ("A common child", 100, partial(common_child, shared=0)),
    ("A common child and regulator", 100, partial(common_child, shared=1)),
    ("Curved mean, exponential σ, 300 genes", 250, curved_genome),
    ("`simulate`", 100, simulated),
    ("`simulate`", 250, simulated),
    ("`simulate`, no measurement noise", 250, partial(simulated, noise=0)),
    ("`simulate`, counts of depth 5", 250, partial(simulated, counts=True, depth=5)),
]


def rejections(
    make: Callable[..., Genome], samples: int, seed: int, given_all: bool = True
) -> list[float]:
    """The shares of indirect and of direct pairs, then of indirect pairs given all genes."""
    random = np.random.default_rng(1_000 + seed)
    values, indirect, direct = make(random, samples)
    indirect, direct = random.permutation(indirect)[:INDIRECT], random.permutation(direct)[:DIRECT]
    test = partial(daskgrn.ci_test, values.T, permutations=PERMUTATIONS, seed=seed)
    tables = [test(pairs=indirect), test(pairs=direct)]
    if given_all:
        tables.append(test(pairs=indirect[:20], given="all"))
    return [(table.p_value <= LEVEL).mean() if len(table) else np.nan for table in tables]


def show_genomes() -> None:
    print("\n| Genome | Samples | Indirect | Direct | Indirect, given all |\n|---|---|---|---|---|")
    for name, samples, make in GENOME_CASES:
        rates = np.mean([rejections(make, samples, seed) for seed in range(GENOMES)], axis=0)
        print(
            f"| {name} | {samples} | {rates[0]:.1%} | {rates[1]:.1%} | {rates[2]:.0%} |", flush=True
        )


def cells(
    random: np.random.Generator,
    samples: int,
    shape: str,
    regulator_mean: float | None = None,
    unevenness: float = 0.4,
) -> Genome:
    """UMI counts of 1,000 genes with means from 0.1 to 1, at depths that vary by e^±`unevenness`.

    The first 200 form modules of 5, or chains of 3. With a `regulator_mean`, targets follow a level
    that their regulator's count, of this mean, only measures. Without, they follow the count.
    """
    depths = np.exp(unevenness * random.normal(size=samples))
    means = 10 ** random.uniform(-1, 0, (1_000, 1))
    edges = {
        "independent": [],
        "siblings": [(gene - gene % 5, gene) for gene in range(200) if gene % 5],
        "chains": [(gene - 1, gene) for gene in range(198) if gene % 3],
    }[shape]
    indirect = siblings(edges) or [(a - 1, b) for a, b in edges if a % 3]
    if regulator_mean:
        means[[regulator for regulator, _ in edges]] = regulator_mean
    levels = random.gamma(2, 1 / 2, (1_000, samples))
    counts = random.poisson(means * levels * depths)
    for regulator, target in edges:
        cause = levels[regulator] if regulator_mean else counts[regulator] / means[regulator]
        levels[target] *= (0.2 + cause) / 1.2
        counts[target] = random.poisson(means[target] * levels[target] * depths)
    return counts, indirect or [(gene, gene + 1) for gene in range(0, 1_000, 2)], edges


def switches(random: np.random.Generator, samples: int) -> Genome:
    """Each of 10 regulators is on in half of the cells, and its 5 targets are near 0 elsewhere."""
    on = random.random((10, 1, samples)) < 0.5
    means = np.array([30, 20, 10, 10, 5, 2])[:, None] * random.gamma(4, 1 / 4, (10, 6, samples))
    edges = [(gene - gene % 6, gene) for gene in range(60) if gene % 6]
    return random.poisson(0.01 + on * means).reshape(60, samples), siblings(edges), edges


# Where targets follow a count, depths are even, or depth would be a second cause.
FOLLOWING = partial(cells, unevenness=0)
MEASURED = partial(cells, shape="siblings")
CELL_CASES: list[tuple[str, int, Callable[..., Genome]]] = [
    ("Independent genes, uneven depth", 3_000, partial(cells, shape="independent")),
    ("Independent genes, uneven depth", 20_000, partial(cells, shape="independent")),
    ("Siblings that follow their regulator's count", 3_000, partial(FOLLOWING, shape="siblings")),
    ("Chains that follow the counts", 3_000, partial(FOLLOWING, shape="chains")),
    ("Siblings of a regulator that is on or off", 3_000, switches),
    ("Siblings of a regulator that is on or off", 20_000, switches),
    *(
        (f"Siblings, uneven depth, regulator's mean count {mean}", 3_000, make)
        for mean in (30, 3, 0.3)
        for make in [partial(MEASURED, regulator_mean=mean)]
    ),
]


def show_cells() -> None:
    print("\n| Counts | Cells | Indirect | Direct |\n|---|---|---|---|")
    for name, samples, make in CELL_CASES:
        seeds = range(GENOMES if samples < 10_000 else 2)
        rates = np.mean(
            [rejections(make, samples, seed, given_all=False) for seed in seeds], axis=0
        )
        shown = " | ".join("" if np.isnan(rate) else f"{rate:.1%}" for rate in rates)
        print(f"| {name} | {samples:,} | {shown} |", flush=True)


if __name__ == "__main__":
    logging.getLogger("daskgrn").setLevel(logging.ERROR)
    tables = {"genomes": show_genomes, "cells": show_cells, "drivers": show_drivers}
    for table in sys.argv[1:] or tables:
        tables[table]()
