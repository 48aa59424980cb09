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
from daskgrn.methods.base import Context
from daskgrn.methods.consensus.model import Model
from daskgrn.methods.consensus.profiles import gene_profiles
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.methods.consensus.scoring import Scorer, evidence_sums
from daskgrn.pairs.matrix import PairMatrix, PerRow

# The work has a grid of its own, over the genes that vary. Neither the cores nor a constant
# gene can then change a shape that BLAS sees, or the order of a sum.
TALLEST_STRIP = 256
STRIP_VALUES = 1 << 23
BLOCK_WIDTH = 2048
PARTIAL_SUMS = 16


@dataclass(frozen=True)
class Consensus:
    """The MI is read twice. The seed matters only if genes and samples both number over 2,048."""

    name = "consensus"
    revision = 2
    recipe: ClassVar[Recipe] = Recipe()

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        varies, workspace = ~context.expression.constant, context.workspace or Workspace()
        if not varies[mi.column_of].any() or varies.sum() < 2:
            return mi.map_blocks(np.zeros_like)
        genes = mi.targets[varies]
        name = work_name("consensus", repr((self.revision, context.seed, self.recipe)))
        height = min(TALLEST_STRIP, max(1, STRIP_VALUES // len(genes)))
        strips = mi.reindex(
            mi.regulators[varies[mi.column_of]], genes, height=height, width=len(genes)
        )
        regulators, expression = strips.column_of, context.expression.select(genes=varies)
        profiles = gene_profiles(expression, regulators, workspace, name, context.seed)
        model = shared(Model.fit(profiles, regulators, self.recipe, height, workspace, name))
        sums = strips.map_rows(evidence_sums, PerRow(regulators), model)
        groups = [task(_total, sums[at::PARTIAL_SUMS]) for at in range(len(sums[:PARTIAL_SUMS]))]
        parts = workspace.run_checkpointed(f"{name}-backgrounds", groups, "Backgrounds")
        scorer = shared(Scorer(regulators, _total([part["sums"] for part in parts])["sums"]))
        scores = strips.generate(
            Scorer.scores, scorer, strips, PerRow(regulators), model, costly=True
        ).reindex(width=BLOCK_WIDTH)
        return scores.persist(workspace, f"work/{name}", "Consensus").reindex_like(mi)


def _total(sums: list[np.ndarray]) -> Part:
    return {"sums": sum(sums[1:], sums[0])}
