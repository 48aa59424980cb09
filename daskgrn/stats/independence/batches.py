"""Batches of pairs as Dask tasks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from daskgrn.estimators.scaling import unit_length
from daskgrn.execution.lazy import Lazy, shared, task, with_task_context
from daskgrn.execution.store import Part
from daskgrn.expression import Expression
from daskgrn.seeds import generator
from daskgrn.stats.independence.algorithm import UNTESTED, Result, judge_pair
from daskgrn.stats.independence.conditioning import Conditioning, pair_distances, pool_distances
from daskgrn.stats.independence.selection import choose_given, rank_terms
from daskgrn.stats.independence.settings import Grid

BATCH_SECONDS = 1
MAX_BATCHES = 20_000


@dataclass(frozen=True, eq=False)
class Job:
    """What all batches share. It travels to each worker once."""

    expression: Expression
    labels: np.ndarray
    members: list[np.ndarray]
    conditioning: Conditioning
    grid: Grid
    permutations: int
    seed: int


def standardised(values: np.ndarray, _: np.ndarray) -> np.ndarray:
    """Each gene with mean 0 and variance 1; a constant one is 0."""
    varying, result = np.ptp(values, axis=1) > 0, np.zeros_like(values)
    result[varying] = unit_length(values[varying]) * np.sqrt(values.shape[1])
    return result


def batch_size(pairs: int, seconds_each: float) -> int:
    """It ignores the cores, so that a stored run can resume on other machines."""
    return max(1, int(BATCH_SECONDS / seconds_each), -(-pairs // MAX_BATCHES))


def batch_tasks(job: Job, rows: np.ndarray, size: int) -> list[Lazy]:
    sent, tasks = shared(job), []
    pooled = task(_pooled, sent, what="the given genes")
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        what = f"{len(batch)} pairs from {' and '.join(job.labels[batch[0]])} on"
        tasks.append(task(_batch, sent, pooled, batch, what=what))
    return tasks


def _pooled(job: Job) -> np.ndarray:
    return pool_distances(job.expression, job.conditioning.pool)


def _batch(job: Job, pooled: np.ndarray, rows: np.ndarray) -> Part:
    questions = [_genes_of(job, *row) for row in rows]
    genes = np.unique(np.concatenate([part for question in questions for part in question]))
    values = job.expression.select(genes=genes).dense()
    if job.conditioning.automatic:
        test = partial(_automatic_pair, job, pooled, genes, values, rank_terms(values))
    else:
        test = partial(_pair, job, pooled, genes, values)
    results = [
        with_task_context(" and ".join(job.labels[row]), test, *question)
        if len(question[0]) and len(question[1])
        else UNTESTED
        for row, question in zip(rows, questions, strict=True)
    ]
    return dict(zip(Result._fields, map(np.array, zip(*results, strict=True)), strict=True))


def _genes_of(job: Job, first: int, second: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two sides without the genes that they share, and the neighbours to condition on."""
    x, y = job.members[first], job.members[second]
    x, y = x[~np.isin(x, y)], y[~np.isin(y, x)]
    if not len(x) or not len(y):
        return x, y, np.empty(0, int)
    if _names(job, y) < _names(job, x):  # So that the pair's direction does not matter.
        x, y = y, x
    return x, y, job.conditioning.neighbours_of(np.concatenate([x, y]))


def _names(job: Job, genes: np.ndarray) -> list[str]:
    return [str(name) for name in job.expression.genes[genes]]


def _pair(
    job: Job,
    pooled: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    neighbours: np.ndarray,
) -> Result:
    tested = np.concatenate([x, y])
    first, second, removed, added = (
        values[genes.searchsorted(part)]
        for part in (x, y, tested[job.conditioning.pool[tested]], neighbours)
    )
    distances = pair_distances(pooled, removed, added)
    return judge_pair(first, second, distances, job.grid, job.permutations, _random(job, x, y))


def _automatic_pair(
    job: Job,
    pooled: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    terms: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    candidates: np.ndarray,
) -> Result:
    """The weakest result over the choices of Z: one Z that explains a link makes it indirect."""
    candidates = candidates[np.argsort(_names(job, candidates))]  # Whatever the genes' order.
    first, second, rest = (genes.searchsorted(part) for part in (x, y, candidates))
    results = []
    for chosen in choose_given(terms[first], terms[second], terms[rest]):
        distances = pair_distances(pooled, values[:0], values[rest[chosen]])
        sides, random = (values[first], values[second]), _random(job, x, y)
        results.append(judge_pair(*sides, distances, job.grid, job.permutations, random))
    return max(results, key=lambda result: (result.p_value, -result.statistic))


def _random(job: Job, x: np.ndarray, y: np.ndarray) -> np.random.Generator:
    return generator(job.seed, "citest", _names(job, x), _names(job, y))
