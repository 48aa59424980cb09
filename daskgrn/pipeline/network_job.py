"""One network from prepared expression: the steps of `infer`, in order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, TooLittleData, check_integer, counted
from daskgrn.estimators.base import Estimator
from daskgrn.execution.workspace import Workspace, work_name
from daskgrn.expression import Expression
from daskgrn.io.names import match_names, read_names
from daskgrn.methods.background import complete_store
from daskgrn.methods.base import Context
from daskgrn.options import BACKGROUND, PathLike, from_keywords
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.ranking import Ranked, edge_count
from daskgrn.pipeline.edge_output import PAGE, EdgeOutput
from daskgrn.pipeline.provenance import Keywords
from daskgrn.pipeline.recording import job_sections, scoring_sections, why_empty
from daskgrn.pipeline.scoring import Scored, Scoring
from daskgrn.preprocess.loading import load_expression
from daskgrn.preprocess.time import time_steps
from daskgrn.stats.bootstrap import MAX_BOOTSTRAPS, edge_support, subsample_size


def load_job(keywords: Keywords, estimator: Any) -> MiJob:
    names = None if keywords["regulators"] is None else read_names(keywords["regulators"])
    expression = load_expression(keywords["expression"], **{**keywords, "regulators": names})
    return mi_job(expression, names, estimator, keywords.get("time"), keywords.get("series"))


def mi_job(
    expression: Expression,
    regulators: list[str] | None,
    estimator: Estimator,
    time: str | None,
    series: str | None,
    quiet: bool = False,
) -> MiJob:
    rows = later = None
    if regulators is not None:
        expression, rows = with_regulators(expression, regulators, quiet)
    if time is not None:
        expression, later = time_steps(expression, time, series)
    elif series is not None:
        raise InputError("`series` tells time courses apart, so give `time` too.")
    return MiJob(expression, rows, estimator, later)


def with_regulators(
    expression: Expression, regulators: list[str], quiet: bool = False
) -> tuple[Expression, np.ndarray]:
    """With a note of any that are rare, and the positions of the others."""
    known = [*expression.genes, *expression.left_out]
    matched = match_names(regulators, known, aliases=expression.aliases, quiet=quiet)
    if not len(rows := matched[matched < len(expression.genes)]):
        raise TooLittleData(
            "Every regulator is seen too seldom to be judged. `min_samples=0` keeps them."
        )
    if rare := len(matched) - len(rows):
        expression = expression.noted(f"{counted(rare, 'regulator')} among the rare genes")
    return expression, rows


class Network(NamedTuple):
    pages: Iterator[pd.DataFrame]  # Computed as they are taken.
    sections: dict[str, Any]  # Of the summary.
    if_empty: str  # Why there are no edges, should there be none.


@dataclass(frozen=True, eq=False)
class Inference:
    """All that decides a network, besides the expression."""

    estimator: Estimator
    scoring: Scoring
    wanted: EdgeOutput
    regulators: list[str] | None = None
    prior: pd.DataFrame | None = None
    time: str | None = None
    series: str | None = None
    bootstraps: int = 0
    citest: int = 0
    given: Any = None

    @classmethod
    def of(cls, keywords: Keywords, estimator: Estimator, scoring: Scoring) -> Self:
        """Without the regulators and the prior, which need files to be read."""
        parts = {"estimator": estimator, "scoring": scoring, "regulators": None, "prior": None}
        return from_keywords(
            cls, {**keywords, **parts, "wanted": from_keywords(EdgeOutput, keywords)}
        )

    def __post_init__(self) -> None:
        check_integer("bootstraps", self.bootstraps, 0, MAX_BOOTSTRAPS)
        check_integer("citest", self.citest, 0, PAGE)
        if self.given is not None and not self.citest:
            raise InputError("`given` is an option of `citest`, so give both.")
        if self.time is not None and self.citest:
            raise InputError(
                "`citest` needs independent samples, so it cannot be used with `time`."
            )
        if self.prior is not None and self.wanted.undirected:
            raise InputError("A `prior` gives each edge a direction, so leave out `undirected`.")

    @contextmanager
    def run(
        self, expression: Expression, store: PathLike | None, quiet: bool = False
    ) -> Iterator[Network]:
        """Take the pages within the block."""
        job = mi_job(expression, self.regulators, self.estimator, self.time, self.series, quiet)
        scoring = self.scoring
        if self.prior is not None:
            from daskgrn.prior.known import Prior  # SciPy loads slowly, here and below.

            scoring = replace(scoring, known=Prior.of(self.prior, job))
        if self.bootstraps:
            subsample_size(len(job.expression.samples))
        if self.citest:
            from daskgrn.pipeline.independence import EdgeTests

            tests = EdgeTests(job.expression, self.citest, self.given, scoring.seed)
        with job.workspace(store) as workspace:
            scored = _scored(scoring, self.wanted, job, workspace)
            complete_store(Context(job, workspace))
            pages = self.wanted.pages(scored, job, workspace)
            if self.bootstraps:
                pages = self._supported_edges(job, scoring, scored, workspace)
            if self.citest:
                pages = tests.added(pages, workspace)
            sections = job_sections(job) | scoring_sections(scoring, scored)
            yield Network(pages, sections, why_empty(scored, bool(self.bootstraps)))

    def _supported_edges(
        self, job: MiJob, scoring: Scoring, scored: Scored, workspace: Workspace
    ) -> Iterator[pd.DataFrame]:
        wanted, size = self.wanted, scored.mi.size
        decisive = getattr(scoring.method, "subsamples_decide", False) and not scoring.known
        each = replace(wanted, top="all", per_regulator=None) if decisive else wanted
        cut = f"{edge_count(each.top, size)}, {each.undirected}"
        cut += f", {each.per_regulator}" if each.per_regulator else ""
        background = getattr(scoring.method, "background", BACKGROUND)
        name = work_name("subsamples", f"({scoring.key}, {background!r}, {cut})")
        find = partial(_edge_indices, scoring, each)
        tally = partial(edge_support, job, find, self.bootstraps, scoring.seed, workspace, name)
        if not decisive:
            pages = wanted.ranked(scored)
            if wanted.is_one_page(scored):
                pages = iter([only := next(pages)])
                found = tally(np.sort(only.indices))
            else:
                found = tally(wanted.indices(scored))
            for ranked in pages:
                yield wanted.table(scored, ranked, job).assign(support=found.shares(ranked.indices))
            return
        indices = (found := tally(None)).consensus()
        rows, columns = np.divmod(indices, len(scored.mi.targets))
        weights = scored.mi.values_at(rows, columns, "Looking up MI")
        best = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        places = pd.Series(best).groupby(rows[best]).cumcount().to_numpy()
        best = best[places < (wanted.per_regulator or size)][: edge_count(wanted.top, size)]
        ranked = Ranked(weights[best], indices[best])
        yield wanted.table(scored, ranked, job).assign(
            support=found.shares(ranked.indices), support_p_value=found.p_values(ranked.indices)
        )


def _scored(scoring: Scoring, wanted: EdgeOutput, job: MiJob, workspace: Workspace) -> Scored:
    return scoring.run(job, workspace, wanted.cut(len(job.rows), len(job.expression.genes)))


def _edge_indices(
    scoring: Scoring, wanted: EdgeOutput, job: MiJob, workspace: Workspace
) -> np.ndarray:
    return wanted.indices(_scored(scoring, wanted, job, workspace))
