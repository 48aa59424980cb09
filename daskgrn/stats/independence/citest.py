"""The conditional independence test of Uda (2020): is x related to y once Z is known?"""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from daskgrn.errors import check_choice, check_integer
from daskgrn.execution.store import Part
from daskgrn.execution.workspace import Workspace, work_name
from daskgrn.expression import Expression
from daskgrn.options import PERMUTATIONS, SEED, TEST_PRESET, TestPreset
from daskgrn.stats.independence import cost
from daskgrn.stats.independence.algorithm import UNTESTED
from daskgrn.stats.independence.batches import Job, batch_size, batch_tasks
from daskgrn.stats.independence.conditioning import (
    Conditioning,
    find_candidates,
    find_neighbours,
    read_given,
)
from daskgrn.stats.independence.pairs import Pairs, choose_pairs
from daskgrn.stats.independence.settings import PRESETS

COLUMNS = ["statistic", "p_value", "q_value", "p_max", "reliability", "reliable", "permutations"]
MAX_PERMUTATIONS = 100_000_000
# Of all pairs, few run through every permutation; of chosen ones, most do.
SHARE_FOR_ALL_PAIRS = 0.05


class IndependenceTest:
    """A planned test. Making one checks the call and its cost, without reading the values."""

    def __init__(
        self,
        expression: Expression,
        pairs: Any = None,
        given: Any = None,
        sets: Any = None,
        permutations: int = PERMUTATIONS,
        preset: TestPreset = TEST_PRESET,
        seed: int = SEED,
    ) -> None:
        self.expression, samples = expression.without_table(), len(expression.samples)
        self.permutations = check_integer("permutations", permutations, 1, MAX_PERMUTATIONS)
        self.preset = check_choice("preset", preset, TestPreset)
        self.seed = check_integer("seed", seed, 0)
        self.pairs = choose_pairs(expression, pairs, sets)
        self.pool, self.neighbours = read_given(given, expression)
        self.automatic = given is None
        count, sizes = len(self.pairs.distinct[0]), np.array(list(map(len, self.pairs.members)))
        genes = sizes[self.pairs.rows].sum() / max(1, len(self.pairs.rows))
        share = SHARE_FOR_ALL_PAIRS if pairs is None and sets is None else 1
        given_genes = 2 * self.neighbours + self.pool.sum()
        self.low_rank = self.automatic or cost.suits_low_rank(samples, given_genes)
        cost.check_samples(samples, self.low_rank)
        model = cost.low_rank_cost if self.low_rank else cost.full_cost
        each = model(samples, permutations, genes, share)
        self.batch = batch_size(count, each.seconds)
        self.seconds = cost.check_cost(samples, count, each)

    def settings(self) -> dict[str, Any]:
        """All that decides the results, besides the data."""
        return {
            "pairs": _digest(self.pairs.rows, *self.pairs.members),
            "given": "automatic" if self.automatic else self.neighbours or _digest(self.pool),
            "permutations": self.permutations,
            "preset": self.preset,
            "seed": self.seed,
        }

    def run(self, workspace: Workspace) -> pd.DataFrame:
        """A row for each pair, in their order."""
        expression, pairs, grid = self.expression, self.pairs, PRESETS[self.preset]
        rows, _ = pairs.distinct
        if not len(rows):
            return results_table(pairs, [])
        cost.announce(len(rows), self.seconds)
        neighbours, tested = {}, np.unique(np.concatenate(pairs.members))
        if self.automatic and len(tested):
            neighbours = find_candidates(expression, tested, max(map(len, pairs.members)))
        elif self.neighbours and len(tested):
            neighbours = find_neighbours(expression, tested, self.neighbours)
        given = Conditioning(self.pool, self.neighbours, neighbours, self.automatic)
        options = grid, self.permutations, self.seed, self.low_rank
        job = Job(expression, pairs.labels, pairs.members, given, *options)
        key = repr((self.settings(), grid, self.batch))
        name = work_name("citest", f"{key} in low rank" if self.low_rank else key)
        tasks = batch_tasks(job, rows, self.batch)
        return results_table(pairs, workspace.run_checkpointed(name, tasks, "Testing pairs"))


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.append(array, -1).astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def results_table(pairs: Pairs, parts: list[Part]) -> pd.DataFrame:
    """`parts` hold the distinct pairs, so a pair that is listed twice counts once."""
    columns = {
        name: np.concatenate([np.empty(0, type(value)), *(part[name] for part in parts)])
        for name, value in UNTESTED._asdict().items()
    }
    tested = np.flatnonzero(columns["permutations"])
    columns["q_value"] = np.ones_like(columns["p_value"])
    columns["q_value"][tested] = false_discovery_control(columns["p_value"][tested])
    order = np.lexsort((-columns["statistic"][tested], columns["reliability"][tested]))
    columns["reliable"] = np.zeros(len(columns["p_value"]), bool)
    columns["reliable"][tested[order[: -(-len(tested) // 10)]]] = True
    _, places = pairs.distinct
    names = {"gene_a": pairs.labels[pairs.rows[:, 0]], "gene_b": pairs.labels[pairs.rows[:, 1]]}
    return pd.DataFrame({**names, **{name: columns[name][places] for name in COLUMNS}})
