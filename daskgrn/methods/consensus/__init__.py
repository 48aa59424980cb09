"""A consensus of two kinds of evidence: on the pair itself, and on the two genes' modules.

1. Direct: the geometric mean of the pair's MI and the regulator's absolute coefficient in a ridge
   regression of the target on the regulators, as a z-score among those, clipped at 0.
2. Modules: the absolute mean similarity between the regulator's module and the target's. A gene's
   module is the neighbours of its neighbours. Signs are kept until the end, so that noise cancels.
3. Their sum is weighted by two weak priors, which favour abundant regulators and, between two
   regulators, the more variable one.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from daskgrn.execution.lazy import shared, task
from daskgrn.execution.store import Part
from daskgrn.execution.workspace import Workspace, work_name
from daskgrn.methods.base import Context, Cut
from daskgrn.methods.consensus.lagged import lagged_scores
from daskgrn.methods.consensus.model import Model
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.methods.consensus.scoring import Scorer, evidence_sums
from daskgrn.pairs.matrix import PairMatrix, PerRow
from daskgrn.pairs.profiles import gene_profiles

# The work has a grid of its own, over the genes that vary. Neither the cores nor a constant
# gene can then change a shape that BLAS sees, or the order of a sum.
TALLEST_STRIP = 256
STRIP_VALUES = 1 << 23
LOW_STRIP, STRIPS = 48, 32  # Few regulators get lower strips, so that many cores have one.
BLOCK_WIDTH = 2048
PARTIAL_SUMS = 16


@dataclass(frozen=True)
class Consensus:
    """The MI is read twice. The seed matters only if genes and samples both number over 2,048."""

    name = "consensus"
    revision = 3
    recipe: ClassVar[Recipe] = Recipe()

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        return self.score_within(mi, context, None)

    def score_within(self, mi: PairMatrix, context: Context, cut: Cut | None) -> PairMatrix:
        expression, workspace = context.expression, context.workspace or Workspace()
        later = context.job.later if context.job else None
        rows = mi.column_of[~expression.constant[mi.column_of]]
        columns = np.flatnonzero(~(later or expression).constant)
        if not len(rows) or len(columns) < 2:
            return mi.map_blocks(np.zeros_like)
        name = work_name("consensus", repr((self.revision, context.seed, self.recipe)))
        height = min(TALLEST_STRIP, max(1, STRIP_VALUES // len(columns)))
        strips = mi.reindex(
            mi.targets[rows],
            mi.targets[columns],
            height=min(height, max(LOW_STRIP, len(rows) // STRIPS)),
            width=len(columns),
        )
        if later:
            both = expression.select(genes=rows).stacked(later.select(genes=columns))
            profiles = gene_profiles(both, np.arange(len(rows)), workspace, name, context.seed)
            scores = lagged_scores(strips, profiles, self.recipe)
        else:
            varying = expression.select(genes=columns)
            profiles = gene_profiles(varying, strips.column_of, workspace, name, context.seed)
            model = Model.fit(profiles, strips.column_of, self.recipe, height, workspace, name)
            scores = _scores(strips, model, workspace, name)
        if workspace.store or not (cut and cut.one_pass):
            scores = scores.reindex(width=BLOCK_WIDTH)
            scores = scores.persist(workspace, f"work/{name}", "Consensus")
        return scores.reindex_like(mi)


def _scores(strips: PairMatrix, model: Model, workspace: Workspace, name: str) -> PairMatrix:
    arguments = PerRow(strips.column_of), shared(model)
    sums = strips.map_rows(evidence_sums, *arguments)
    groups = [task(_total, sums[at::PARTIAL_SUMS]) for at in range(len(sums[:PARTIAL_SUMS]))]
    parts = workspace.run_checkpointed(f"{name}-backgrounds", groups, "Backgrounds")
    scorer = shared(Scorer(strips.column_of, _total([part["sums"] for part in parts])["sums"]))
    return strips.generate(Scorer.scores, scorer, strips, *arguments, costly=True)


def _total(sums: list[np.ndarray]) -> Part:
    return {"sums": sum(sums[1:], sums[0])}
