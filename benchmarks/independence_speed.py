"""The test's speed against Algorithm 1 in plain NumPy, and as the cells grow, on one core.

    python benchmarks/independence_speed.py DATA [dream4] [bsubtilis] [scaling]

DATA holds dream4_multifactorial/net1_expression.tsv, and bsubtilis/ with expression.tsv and
tfs.txt. The plain version is given its hyper-parameters; daskgrn chooses them for each pair.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dask
import numpy as np
from independence_calibration import cells
from scipy import sparse
from threadpoolctl import threadpool_limits

import daskgrn
from daskgrn.options import PERMUTATIONS

MEAN_BETA, MEAN_RIDGE, SPREAD_BETA, SPREAD_RIDGE, HSIC_BETA = 1e-3, 0.3, 1e-3, 4.0, 0.25
ROUNDS, NEWTON_STEPS = 3, 3


def gaussian(samples: np.ndarray, beta: float) -> np.ndarray:
    return np.exp(-beta * ((samples[:, None] - samples) ** 2).sum(2))


def ridge(gram: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fitted values and the leave-one-out residuals."""
    ones = np.ones((len(y), 1))
    inverse = np.linalg.inv(np.block([[gram + np.diag(ridges), ones], [ones.T, 0]]))[:-1, :-1]
    alpha = inverse @ y
    return y - ridges * alpha, alpha / inverse.diagonal()


def standardised_residuals(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    mean_gram, spread_gram = gaussian(z, MEAN_BETA), gaussian(z, SPREAD_BETA)
    log_sigma = np.zeros(len(x))
    for _ in range(ROUNDS):
        _, residuals = ridge(mean_gram, x, MEAN_RIDGE * np.exp(2 * log_sigma))
        for _ in range(NEWTON_STEPS):
            variances = np.exp(2 * log_sigma) / (2 * residuals**2 + 1e-3)
            log_sigma, _ = ridge(spread_gram, log_sigma + 0.5 - variances, SPREAD_RIDGE * variances)
    return residuals / np.exp(log_sigma)


def statistic(first: np.ndarray, second: np.ndarray) -> float:
    centring = np.eye(len(first)) - 1 / len(first)
    return (centring @ first @ centring * second).mean()


def permuted(first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Centred once, so that a permutation costs samples² and not samples³."""
    count = len(first)
    centring = np.eye(count) - 1 / count
    fixed = centring @ first @ centring / count**2
    orders = (random.permutation(count) for _ in range(PERMUTATIONS))
    return np.array([np.vdot(fixed, second[order][:, order]) for order in orders])


def plain_test(values: np.ndarray, a: int, b: int) -> tuple[float, float, float]:
    """p, p_max and p_reli for two columns of standardised samples × genes."""
    random, z = np.random.default_rng(0), np.delete(values, [a, b], axis=1)
    x, y = (gaussian(standardised_residuals(values[:, g], z)[:, None], HSIC_BETA) for g in (a, b))
    observed, null = statistic(x, y), permuted(x, y, random)
    kept = [np.ix_(mask, mask) for mask in ~np.eye(len(z), dtype=bool)]
    error = np.sqrt((len(z) - 1) * np.var([statistic(x[rest], y[rest]) for rest in kept]))
    others = gaussian(z, MEAN_BETA)
    p_max = max((permuted(k, others, random) >= statistic(k, others)).mean() for k in (x, y))
    return (null >= observed).mean(), p_max, (abs(null - observed) <= error).mean()


def core_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def dream4(path: Path, few: int) -> None:
    expression = daskgrn.read_expression(path).compute()
    values = ((expression - expression.mean("sample")) / expression.std("sample")).values
    pairs = values.shape[1] * (values.shape[1] - 1) // 2
    plain = core_seconds(lambda: [plain_test(values, g, g + 1) for g in range(few)]) / few
    daskgrn.ci_test(expression[:, :10])  # Compiles the kernels.
    ours = core_seconds(lambda: daskgrn.ci_test(expression, given="all"))  # As the plain test.
    print(f"DREAM4, {pairs:,} pairs: {ours:.1f} core-seconds, {1e3 * ours / pairs:.2f} ms a pair")
    print(f"Plain NumPy: {plain:.2f} s a pair, {plain * pairs / ours:.0f} times as long")


def real_network(folder: Path, top: int) -> None:
    expression = daskgrn.read_expression(folder / "expression.tsv").compute()
    mi = daskgrn.mutual_information(expression, regulators=folder / "tfs.txt")
    edges = daskgrn.top_edges(daskgrn.clr(mi), top)
    daskgrn.ci_test(expression, pairs=edges.head(5))  # Compiles the kernels.
    seconds = core_seconds(partial(daskgrn.ci_test, expression, pairs=edges))
    print(f"{folder.name}, top {top:,} edges: {seconds:.1f} core-seconds")


def scaling() -> None:
    """Whole calls on 20 direct and 20 indirect pairs among 1,000 genes of sparse counts."""
    print("| Cells | Core-seconds | Times the row above | Peak MB, besides the input |")
    before = np.nan
    for samples in (1_000, 10_000, 100_000):
        counts, indirect, direct = cells(np.random.default_rng(0), samples, "siblings", 3)
        counts = sparse.csr_array(counts.T.astype(np.float32))
        test = partial(daskgrn.ci_test, counts, pairs=[*direct[::8], *indirect[::12]])
        tracemalloc.start()  # It slows the run, which also compiles the kernels.
        test(pairs=direct[:2])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seconds = core_seconds(test)
        print(f"| {samples:,} | {seconds:.2f} | {seconds / before:.1f} | {peak / 1e6:.0f} |")
        before = seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--plain-pairs", type=int, default=3)
    parser.add_argument("--top", type=int, default=5_000, help="Edges of bsubtilis.")
    options = parser.parse_args()
    network = options.data / "dream4_multifactorial/net1_expression.tsv"
    sections = {
        "dream4": partial(dream4, network, options.plain_pairs),
        "bsubtilis": partial(real_network, options.data / "bsubtilis", options.top),
        "scaling": scaling,
    }
    with dask.config.set(num_workers=1), threadpool_limits(1):
        for name in options.sections or sections:
            sections[name]()


if __name__ == "__main__":
    main()
