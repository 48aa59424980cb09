"""Batches of pairs as Dask tasks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from daskgrn.estimators.scaling import unit_length
from daskgrn.execution.lazy import Lazy, shared, task, with_task_context
from daskgrn.execution.store import Part
from daskgrn.expression import Expression
from daskgrn.seeds import generator
from daskgrn.stats.independence.algorithm import UNTESTED, Result, judge_pair
from daskgrn.stats.independence.conditioning import Conditioning, pair_distances, pool_distances
from daskgrn.stats.independence.selection import choose_given
from daskgrn.stats.independence.settings import Grid
from daskgrn.stats.independence.spaces import FullSpace, LowRankSpace
from daskgrn.stats.independence.terms import RankedGenes, ranked_genes

BATCH_SECONDS = 1
MAX_BATCHES = 20_000
HELD_VALUES = 1 << 24  # Genes × samples that a task reads at a time, unless one pair needs more.

Question = tuple[np.ndarray, np.ndarray, np.ndarray]  # The genes of x and y, and those for Z.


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
    low_rank: bool


def standardised(values: np.ndarray, _: object = None) -> np.ndarray:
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


def _pooled(job: Job) -> np.ndarray | None:
    if job.low_rank:
        return None
    expression = job.expression.then(standardised) if job.grid.scaled else job.expression
    return pool_distances(expression, job.conditioning.pool)


def _batch(job: Job, pooled: np.ndarray | None, rows: np.ndarray) -> Part:
    questions, results = [_genes_of(job, *row) for row in rows], [UNTESTED] * len(rows)
    for numbers, genes in _groups(questions, HELD_VALUES // len(job.expression.samples)):
        slabs = (values for values, _ in job.expression.select(genes=genes).slabs())
        ranked = ranked_genes(slabs, len(job.expression.samples))
        for number in numbers:
            what = " and ".join(job.labels[rows[number]])
            results[number] = with_task_context(
                what, _pair, job, pooled, genes, ranked, *questions[number]
            )
    return dict(zip(Result._fields, map(np.array, zip(*results, strict=True)), strict=True))


def _groups(questions: list[Question], most: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """Runs of the questions that have two sides, each with its genes: `most`, or one question's."""
    numbers: list[int] = []
    genes: set[int] = set()
    for number, question in enumerate(questions):
        if len(question[0]) and len(question[1]):
            needed = set(np.concatenate(question).tolist())
            if numbers and len(genes) + len(needed - genes) > most:
                yield numbers, np.array(sorted(genes))
                numbers, genes = [], set()
            numbers.append(number)
            genes |= needed
    if numbers:
        yield numbers, np.array(sorted(genes))


def _genes_of(job: Job, first: int, second: int) -> Question:
    """The two sides without the genes that they share, and the genes to add to the pooled ones."""
    x, y = job.members[first], job.members[second]
    x, y = np.setdiff1d(x, y, assume_unique=True), np.setdiff1d(y, x, assume_unique=True)
    if not len(x) or not len(y):
        return x, y, np.empty(0, int)
    if _names(job, y) < _names(job, x):  # So that the pair's direction does not matter.
        x, y = y, x
    tested, given = np.concatenate([x, y]), job.conditioning
    if job.low_rank and not given.count:
        return x, y, np.setdiff1d(np.flatnonzero(given.pool), tested)
    return x, y, given.neighbours_of(tested)


def _names(job: Job, genes: np.ndarray) -> list[str]:
    return list(map(str, job.expression.genes[genes]))


def _pair(
    job: Job,
    pooled: np.ndarray | None,
    genes: np.ndarray,
    ranked: RankedGenes,
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
) -> Result:
    """The weakest result over the choices of Z: one Z that explains a link makes it indirect."""

    def values(which: np.ndarray) -> np.ndarray:
        found = ranked.dense(genes.searchsorted(which))
        return standardised(found) if job.grid.scaled else found

    def space(z: np.ndarray) -> FullSpace | LowRankSpace:
        if pooled is None:
            return LowRankSpace(values(z), job.grid)
        removed = values(tested[job.conditioning.pool[tested]])
        return FullSpace(pair_distances(pooled, removed, values(z)), job.grid)

    choices, tested = [given], np.concatenate([x, y])
    if job.conditioning.automatic:
        given = given[np.argsort(_names(job, given))]  # Whatever the genes' order.
        choices = [genes[z] for z in choose_given(ranked, *map(genes.searchsorted, (x, y, given)))]
    sides = np.split(values(tested), [len(x)])
    results = [
        judge_pair(sides[0], sides[1], space(z), job.permutations, _random(job, x, y))
        for z in choices
    ]
    return max(results, key=lambda result: (result.p_value, -result.statistic))


def _random(job: Job, x: np.ndarray, y: np.ndarray) -> np.random.Generator:
    return generator(job.seed, "citest", _names(job, x), _names(job, y))
