"""A consensus of mutual information and ridge regression, pooled over similar targets.

1. A pair has three kinds of evidence: its MI, and the regulator's absolute coefficient in a ridge
   regression of the target on the regulators, and in one on all genes.
2. Each becomes a z-score among the target's regulators, clipped at 0, and the three are summed.
3. Genes that move together tend to share regulators, so a pair's squared score gains the mean
   of those of the regulator with the target's nearest neighbours.
4. Two weak priors favour abundant regulators and, between two regulators, the more variable one.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from daskgrn.execution.grid import even_chunks, spans
from daskgrn.execution.lazy import shared, task
from daskgrn.execution.resources import single_threaded_blas
from daskgrn.execution.store import Part
from daskgrn.execution.workspace import Workspace, work_name
from daskgrn.methods.base import Context
from daskgrn.methods.consensus.profiles import gene_profiles
from daskgrn.methods.consensus.recipe import Recipe
from daskgrn.methods.consensus.regression import Regressions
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
    recipe: ClassVar[Recipe] = Recipe()

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        varies, workspace = ~context.expression.constant, context.workspace or Workspace()
        if not varies[mi.column_of].any() or varies.sum() < 2:
            return mi.map_blocks(np.zeros_like)
        genes, name = mi.targets[varies], work_name("consensus", repr((context.seed, self.recipe)))
        height = min(TALLEST_STRIP, max(1, STRIP_VALUES // len(genes)))
        strips = mi.reindex(
            mi.regulators[varies[mi.column_of]], genes, height=height, width=len(genes)
        )
        regulators, expression = strips.column_of, context.expression.select(genes=varies)
        with single_threaded_blas():
            profiles = gene_profiles(expression, regulators, workspace, name, context.seed)
            model = shared(Regressions.fit(profiles, regulators, self.recipe))
        sums = strips.map_rows(evidence_sums, PerRow(regulators), model)
        groups = [task(_total, sums[at::PARTIAL_SUMS]) for at in range(len(sums[:PARTIAL_SUMS]))]
        parts = workspace.run_checkpointed(f"{name}-backgrounds", groups, "Backgrounds")
        searches = [
            task(Regressions.neighbours, model, span)
            for span in spans(even_chunks(len(genes), height))
        ]
        nearest = workspace.run_checkpointed(f"{name}-neighbours", searches, "Neighbours")
        total = _total([part["sums"] for part in parts])["sums"]
        scorer = shared(Scorer(regulators, total, _neighbourhoods(nearest)))
        scores = strips.generate(
            Scorer.scores, scorer, strips, PerRow(regulators), model, costly=True
        ).reindex(width=BLOCK_WIDTH)
        return scores.persist(workspace, f"work/{name}", "Consensus").reindex_like(mi)


def _total(sums: list[np.ndarray]) -> Part:
    return {"sums": sum(sums[1:], sums[0])}


def _neighbourhoods(parts: list[Part]) -> Any:
    from scipy.sparse import csr_array

    nearest, shares = (np.vstack([p[field] for p in parts]) for field in ("nearest", "shares"))
    starts = np.arange(len(nearest) + 1) * nearest.shape[1]
    return csr_array((shares.ravel(), nearest.ravel(), starts), shape=(len(nearest),) * 2)
