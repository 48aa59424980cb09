"""The jobs `infer`, `network` and `mutual_information`. Each takes its public keywords."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from daskgrn.components import make
from daskgrn.errors import InputError, aligned, check_choice
from daskgrn.estimators.presets import paper_preset
from daskgrn.execution.workspace import open_workspace
from daskgrn.io.edges.by_group import group_files
from daskgrn.io.edges.reader import read_network
from daskgrn.io.edges.writer import COLUMNS, check_gene_names
from daskgrn.io.names import read_names
from daskgrn.io.output import check_destination
from daskgrn.io.writers import check_output
from daskgrn.methods.background import target_background
from daskgrn.methods.base import Context
from daskgrn.options import SEED, Preset, from_keywords
from daskgrn.pipeline import saved_mi
from daskgrn.pipeline.devices import on_device
from daskgrn.pipeline.edge_output import EdgeOutput, with_top_resolved
from daskgrn.pipeline.groups import Groups
from daskgrn.pipeline.network_job import Inference, load_job
from daskgrn.pipeline.old_stores import with_advice_on_old_stores
from daskgrn.pipeline.provenance import INPUTS, Keywords, about_component
from daskgrn.pipeline.recording import (
    Recording,
    ReportMaker,
    job_sections,
    scoring_sections,
    why_empty,
)
from daskgrn.pipeline.scoring import Scored, Scoring, scores_of
from daskgrn.pipeline.summary_text import summary_lines
from daskgrn.preprocess.loading import Opened, Reading, reading_of

log = logging.getLogger("daskgrn")

_NO_EDGES = "No group has an edge. Raise `fdr` or `pvalue`, or choose larger groups."


def input_files(keywords: Keywords) -> list[Any]:
    """What an output must not replace."""
    return [keywords.get(name) for name in (*INPUTS, "edges", "pairs", "sets", "store")]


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
    job = load_job(keywords, on_device(estimator, keywords["device"]))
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
    keywords, method = with_top_resolved(keywords), make("method", keywords["method"], keywords)
    scoring = from_keywords(Scoring, {**keywords, "method": method})
    if keywords["preset"] is not None:
        check_choice("preset", keywords["preset"], Preset)
        keywords = {**keywords, **paper_preset(keywords)}
    estimator = make("estimator", keywords["estimator"], keywords)
    placed = on_device(estimator, keywords["device"])
    inference = Inference.of(keywords, placed, scoring)
    (wanted := inference.wanted).check(input_files(keywords))
    with Recording("infer", keywords, input_files(keywords), new_report) as run:
        reading = reading_of(keywords)
        inference, opened = _with_inputs(inference, reading, keywords)
        if wanted.output is not None:
            check_gene_names(opened.expression.genes, wanted.output, wanted.format)
        if keywords["groups"] is None:
            expression = reading.prepare(opened)[0]
            del opened  # Its values may have been replaced, and need not be held twice.
            with (
                with_advice_on_old_stores(keywords["store"], keywords),
                inference.run(expression, keywords["store"]) as (pages, sections, if_empty),
            ):
                edges, count = wanted.deliver(run.passing(pages), None)
        else:
            groups, if_empty = Groups(inference, reading, opened, keywords["groups"]), _NO_EDGES
            files = _checked_files(groups, keywords)
            with closing(groups.pages(keywords["store"])) as pages:
                edges, count = wanted.deliver(run.passing(pages), None, files)
            sections = {"estimator": about_component(placed), "method": about_component(method)}
            sections["groups"] = groups.section | {"files": files}
        run.finish(edges, {"estimator": estimator, "method": method}, sections)
    if not count:
        log.warning(if_empty)
    return edges


def _with_inputs(
    inference: Inference, reading: Reading, keywords: Keywords
) -> tuple[Inference, Opened]:
    """The regulators and the prior show which way round the expression lies, and it their names."""
    names = None if keywords["regulators"] is None else read_names(keywords["regulators"])
    if (source := keywords["prior"]) is None:
        return replace(inference, regulators=names), reading.open(keywords["expression"], names)
    prior = read_network(source, (names or (), ()))
    inference = replace(inference, prior=prior)
    opened = reading.open(keywords["expression"], names or list(prior["regulator"].unique()))
    prior = read_network(source, (names or (), list(opened.expression.genes)), prior)
    names = names or list(prior["regulator"].unique())
    return replace(inference, regulators=names, prior=prior[COLUMNS]), opened


def _checked_files(groups: Groups, keywords: Keywords) -> dict[str, Path]:
    if keywords["output"] is None:
        return {}
    files = group_files(keywords["output"], keywords["format"], groups.members)
    for path in files.values():
        check_output(path, [*input_files(keywords), keywords["summary"], keywords["report"]])
    return files


def network(keywords: Keywords, new_report: ReportMaker) -> Any:
    keywords, method = with_top_resolved(keywords), make("method", keywords["method"], keywords)
    wanted, source = from_keywords(EdgeOutput, keywords), keywords["mi"]
    wanted.check(input_files(keywords))
    with Recording("network", keywords, input_files(keywords), new_report) as run:
        mi, background = saved_mi.read_mi(source), None
        if hasattr(method, "background"):
            named = isinstance(keywords["method"], str)
            choice = keywords["background"] if named else method.background
            background = saved_mi.read_background(source, mi, choice)
        with open_workspace() as workspace:
            context = Context(None, workspace, SEED, background)
            scored = Scored(scores_of(method, mi, context, wanted.cut(*mi.grid.shape)), mi)
            pages = wanted.pages(scored, None, workspace)
            edges, count = wanted.deliver(run.passing(pages), None)
        sections = {"data": {"regulators": len(mi.regulators), "genes": len(mi.targets)}}
        # A name stays as it was given, since without `background` the store decides.
        components: Any = {} if isinstance(keywords["method"], str) else {"method": method}
        run.finish(edges, components, sections | scoring_sections(Scoring(method), scored))
    if not count:
        log.warning(why_empty(scored, False))
    return edges
