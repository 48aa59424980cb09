"""The jobs `infer`, `network` and `mutual_information`. Each takes its public keywords."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.components import make
from daskgrn.errors import InputError, aligned, check_choice, check_integer, counted
from daskgrn.estimators.presets import paper_preset
from daskgrn.execution.workspace import Workspace, open_workspace, work_name
from daskgrn.io.edges.writer import check_gene_names
from daskgrn.io.names import match_names, read_names
from daskgrn.io.output import check_destination
from daskgrn.io.writers import check_output
from daskgrn.methods.background import complete_store, target_background
from daskgrn.methods.base import Context
from daskgrn.options import BACKGROUND, SEED, Preset, from_keywords
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.ranking import Ranked, best_edges, edge_count
from daskgrn.pipeline import saved_mi
from daskgrn.pipeline.edge_output import PAGE, EdgeOutput
from daskgrn.pipeline.old_stores import with_advice_on_old_stores
from daskgrn.pipeline.provenance import INPUTS, Keywords
from daskgrn.pipeline.recording import (
    Recording,
    ReportMaker,
    job_sections,
    scoring_sections,
    why_empty,
)
from daskgrn.pipeline.scoring import Scored, Scoring, scores_of
from daskgrn.pipeline.summary_text import summary_lines
from daskgrn.preprocess.loading import load_expression
from daskgrn.preprocess.time import time_steps
from daskgrn.stats.bootstrap import MAX_BOOTSTRAPS, edge_support, subsample_size

log = logging.getLogger("daskgrn")


def input_files(keywords: Keywords) -> list[Any]:
    """What an output must not replace."""
    return [keywords.get(name) for name in (*INPUTS, "pairs", "sets", "store")]


def load_job(keywords: Keywords, estimator: Any) -> MiJob:
    names = None if keywords["regulators"] is None else read_names(keywords["regulators"])
    expression = load_expression(keywords["expression"], **{**keywords, "regulators": names})
    rows = later = None
    if names is not None:
        known = [*expression.genes, *expression.left_out]
        matched = match_names(names, known, aliases=expression.aliases)
        if not len(rows := matched[matched < len(expression.genes)]):
            raise InputError(
                "Every regulator is seen too seldom to be judged. `min_samples=0` keeps them."
            )
        if rare := len(matched) - len(rows):
            expression = expression.noted(f"{counted(rare, 'regulator')} among the rare genes")
    if keywords.get("time") is not None:
        expression, later = time_steps(expression, keywords["time"], keywords["series"])
    elif keywords.get("series") is not None:
        raise InputError("`series` tells time courses apart, so give `time` too.")
    return MiJob(expression, rows, estimator, later)


def mutual_information(keywords: Keywords) -> Any:
    estimator = make("estimator", keywords["estimator"], keywords)
    choice = make("method", "clr", keywords).background
    store, table = keywords["store"], keywords["output"]
    if saved_mi.is_store_name(table):
        if store not in (None, table):
            raise InputError(f"{table} is itself a store that resumes, so leave out `store`.")
        if "://" not in str(table):
            check_destination(table, input_files({**keywords, "store": None}))
        store, table = table, None
    elif table is not None:
        check_output(table, input_files(keywords))
    job = load_job(keywords, estimator)
    if store is not None or table is not None:
        with with_advice_on_old_stores(store, keywords), job.workspace(store) as workspace:
            mi = job.matrix(workspace)
            if table is not None:
                saved_mi.write_mi_table(mi, table)
            if store is not None:
                background = target_background(Context(job, workspace), choice)
        log.info(aligned(summary_lines(job_sections(job)) | {"MI": f"in {table or store}"}))
    if store is None:
        mi, background = job.matrix(), target_background(Context(job), choice)
    return saved_mi.as_labelled_mi(mi, background)


def infer(keywords: Keywords, new_report: ReportMaker) -> Any:
    # An iterator of names could be read only once, and the summary lists them too.
    keywords = {name: list(v) if isinstance(v, Iterator) else v for name, v in keywords.items()}
    method = make("method", keywords["method"], keywords)
    scoring = from_keywords(Scoring, {**keywords, "method": method})
    if keywords["preset"] is not None:
        check_choice("preset", keywords["preset"], Preset)
        keywords = {**keywords, **paper_preset(keywords)}
    estimator = make("estimator", keywords["estimator"], keywords)
    subsamples = check_integer("bootstraps", keywords["bootstraps"], 0, MAX_BOOTSTRAPS)
    tests = check_integer("citest", keywords["citest"], 0, PAGE)
    if keywords["given"] is not None and not tests:
        raise InputError("`given` is an option of `citest`, so give both.")
    if keywords["time"] is not None and tests:
        raise InputError("`citest` needs independent samples, so it cannot be used with `time`.")
    wanted = from_keywords(EdgeOutput, keywords)
    wanted.check(input_files(keywords))
    with Recording("infer", keywords, input_files(keywords), new_report) as run:
        job = load_job(keywords, estimator)
        if wanted.output is not None:
            check_gene_names(job.expression.genes, wanted.output, wanted.format)
        if subsamples:
            subsample_size(len(job.expression.samples))
        if tests:
            from daskgrn.pipeline.independence import EdgeTests  # SciPy's statistics load slowly.

            edge_tests = EdgeTests(job.expression, keywords)
        with (
            with_advice_on_old_stores(keywords["store"], keywords),
            job.workspace(keywords["store"]) as workspace,
        ):
            scored = scoring.run(job, workspace)
            complete_store(Context(job, workspace))
            pages = wanted.pages(scored, job)
            if subsamples:
                pages = _supported_edges(job, scoring, scored, subsamples, wanted, workspace)
            if tests:
                pages = edge_tests.added(pages, workspace)
            edges, count = wanted.deliver(run.passing(pages), job.expression)
        sections = job_sections(job) | scoring_sections(scoring, scored)
        run.finish(edges, {"estimator": estimator, "method": method}, sections)
    if not count:
        log.warning(why_empty(scored, bool(subsamples)))
    return edges


def network(keywords: Keywords, new_report: ReportMaker) -> Any:
    method = make("method", keywords["method"], keywords)
    wanted, source = from_keywords(EdgeOutput, keywords), keywords["mi"]
    wanted.check(input_files(keywords))
    with Recording("network", keywords, input_files(keywords), new_report) as run:
        mi, background = saved_mi.read_mi(source), None
        if hasattr(method, "background"):
            named = isinstance(keywords["method"], str)
            choice = keywords["background"] if named else method.background
            background = saved_mi.read_background(source, mi, choice)
        with open_workspace() as workspace:
            scored = Scored(scores_of(method, mi, Context(None, workspace, SEED, background)), mi)
            edges, count = wanted.deliver(run.passing(wanted.pages(scored, None)), None)
        sections = {"data": {"regulators": len(mi.regulators), "genes": len(mi.targets)}}
        # A name stays as it was given, since without `background` the store decides.
        components: Any = {} if isinstance(keywords["method"], str) else {"method": method}
        run.finish(edges, components, sections | scoring_sections(Scoring(method), scored))
    if not count:
        log.warning(why_empty(scored, False))
    return edges


def _supported_edges(
    job: MiJob,
    scoring: Scoring,
    scored: Scored,
    subsamples: int,
    wanted: EdgeOutput,
    workspace: Workspace,
) -> Iterator[pd.DataFrame]:
    top, undirected = edge_count(wanted.top, scored.mi.size), wanted.undirected
    decisive = getattr(scoring.method, "subsamples_decide", False)
    count = scored.mi.size if decisive else top
    background = getattr(scoring.method, "background", BACKGROUND)
    name = work_name("subsamples", f"({scoring.key}, {background!r}, {count}, {undirected})")
    find = partial(_edge_indices, scoring, count, undirected)
    tally = partial(edge_support, job, find, subsamples, scoring.seed, workspace, name)
    if decisive:
        indices = (found := tally(None)).consensus()
        weights = scored.mi.values_at(*np.divmod(indices, len(scored.mi.targets)), "Looking up MI")
        best = np.argsort(-weights, kind="stable")[: min(top, np.count_nonzero(weights))]
        ranked = Ranked(weights[best], indices[best])
        extra = {"support_p_value": found.p_values(ranked.indices)}
    else:
        ranked, extra = best_edges(scored.scores, top, undirected), {}
        found = tally(ranked.indices)
    yield wanted.table(scored, ranked, job).assign(support=found.shares(ranked.indices), **extra)


def _edge_indices(
    scoring: Scoring, count: int, undirected: bool, job: MiJob, workspace: Workspace
) -> np.ndarray:
    return best_edges(scoring.run(job, workspace).scores, count, undirected).indices
