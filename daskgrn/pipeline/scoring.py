"""From MI to scores: a network method, with the test of significance and a prior."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from daskgrn.components import name_of, settings_of
from daskgrn.errors import InputError, check_integer, check_number
from daskgrn.execution.workspace import Workspace
from daskgrn.expression import second_names
from daskgrn.methods.base import Context, Cut, Method
from daskgrn.options import SEED
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.matrix import PairMatrix, gene_index
from daskgrn.stats.fdr import Significance, significance_of

if TYPE_CHECKING:
    from daskgrn.prior.calibration import CrossValidation
    from daskgrn.prior.known import Prior


class Scored(NamedTuple):
    scores: PairMatrix
    mi: PairMatrix
    significance: Significance | None = None
    prior: "Prior | None" = None
    validation: "CrossValidation | None" = None


@dataclass(frozen=True)
class Scoring:
    method: Method
    fdr: float | None = None
    pvalue: float | None = None
    seed: int = SEED
    known: "Prior | None" = None

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0)
        for option, limit in self.limits.items():
            check_number(option, limit, 0, 1)

    @property
    def limits(self) -> dict[str, float]:
        """The limits on significance that apply: those given, or the method's own."""
        given = {k: v for k, v in {"fdr": self.fdr, "pvalue": self.pvalue}.items() if v is not None}
        default = getattr(self.method, "default_fdr", None)
        return given or ({} if default is None else {"fdr": default})

    @property
    def key(self) -> str:
        """What names this scoring's stored work, in the form that the store's format 1 fixed."""
        parts: dict[str, Any] = {"name": name_of(type(self.method)), "eps": 0, "tau": 0}
        parts |= {"threshold": 0, **settings_of(self.method)}
        parts |= {"fdr": self.fdr, "pvalue": self.pvalue, "seed": self.seed}
        parts |= {"revision": r} if (r := getattr(self.method, "revision", None)) else {}
        parts |= {"prior": self.known.digest} if self.known else {}
        listed = (f"{name}={value!r}" for name, value in parts.items() if name != "background")
        return f"Method({', '.join(listed)})"

    def run(self, job: MiJob, workspace: Workspace, cut: Cut | None = None) -> Scored:
        """From expression to lazy scores. With a `cut`, they may be right only within it."""
        scored = self._from_expression(job, workspace, None if self.known else cut)
        if not self.known:
            return scored
        from daskgrn.prior.scores import prior_scores

        key = f"{self.key}, {settings_of(self.method)}"
        scores, validation = prior_scores(scored.scores, key, self.known, job, workspace, self.seed)
        scores = scored.significance.masked(scores) if scored.significance else scores
        return scored._replace(scores=scores, prior=self.known, validation=validation)

    def _from_expression(self, job: MiJob, workspace: Workspace, cut: Cut | None) -> Scored:
        mi, context = job.matrix(workspace), Context(job, workspace, self.seed)
        if not (limits := self.limits):
            return Scored(scores_of(self.method, mi, context, cut), mi)
        fdr, pvalue = limits.get("fdr", 1), limits.get("pvalue", 1)
        tested = significance_of(job, mi, fdr, pvalue, self.seed, workspace)
        if getattr(self.method, "needs_significant_mi", False):
            return Scored(scores_of(self.method, tested.masked(mi), context), mi, tested)
        scores = scores_of(self.method, mi, context, cut and cut.after(tested.masked))
        return Scored(tested.masked(scores), mi, tested)


def scores_of(
    method: Method, mi: PairMatrix, context: Context, cut: Cut | None = None
) -> PairMatrix:
    """The method alone, without a test of significance."""
    if mi.lagged and context.job and getattr(method, "needs_mi_among_regulators", False):
        unrolled, later = _unrolled(mi, context.job, context.workspace)

        def rolled(scores: PairMatrix) -> PairMatrix:
            return replace(scores.reindex(targets=later), targets=mi.targets).reindex_like(mi)

        return rolled(scores_of(method, unrolled, context, cut and cut.after(rolled)))
    # A user's subclass may do more in its `score`.
    built_in = type(method).__module__.startswith("daskgrn.")
    if cut and built_in and (score_within := getattr(method, "score_within", None)):
        return score_within(mi, context, cut)
    scores = method.score(mi, context)
    if not isinstance(scores, PairMatrix):
        raise InputError(f"A method's score must return a PairMatrix, not {type(scores).__name__}.")
    return scores if built_in else scores.reindex_like(mi).checked()


def _unrolled(
    mi: PairMatrix, job: MiJob, workspace: Workspace | None
) -> tuple[PairMatrix, pd.Index]:
    """The regulators against themselves at one time, and against the targets at the next.

    Those count as genes of their own, whose names are returned too.
    """
    among = MiJob(job.expression.select(genes=job.rows), None, job.estimator)
    later = gene_index(second_names(mi.targets))
    both = replace(mi, targets=later).reindex(targets=mi.regulators.append(later))
    return both.map_blocks(np.add, among.matrix(workspace, "work/mi-now").reindex_like(both)), later
