"""The comparison of estimators and methods by Ish-Horowicz and Reid (2017), on any data."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.components import make, name_of, options_of
from daskgrn.errors import InputError
from daskgrn.estimators.base import Estimator
from daskgrn.evaluation.metrics import MatrixScorer
from daskgrn.execution.jobs import run_job
from daskgrn.execution.lazy import shared, task
from daskgrn.execution.store import Part
from daskgrn.execution.workspace import open_workspace, work_name
from daskgrn.methods.base import Context, Method
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.ranking import each_pair_once
from daskgrn.pairs.tiles import density
from daskgrn.pipeline.network_job import load_job
from daskgrn.pipeline.provenance import Keywords
from daskgrn.pipeline.scoring import Scoring, scores_of

log = logging.getLogger("daskgrn")

SETTINGS = ["estimator", "binning", "bins", "order", "k"]
MEASURES = ["auprc", "auroc", "best_f_score", "seconds", "mi_seconds"]
_BYTES_PER_SCORE = 32  # While it is gathered and ranked against the gold standard.


def compare_settings(keywords: Keywords) -> pd.DataFrame:
    """Each MI matrix, with all its methods, is one task."""
    seed, lists = keywords["seed"], {"binning": "binnings", "order": "orders", "k": "ks"}
    methods = [make("method", method, {}) for method in _listed(keywords["methods"])]
    choices = {name: _listed(keywords[lists.get(name, name)]) for name in SETTINGS[1:]}
    grid = list(_grid(_listed(keywords["estimators"]), choices))
    job = load_job(keywords, None)
    data, samples = job.expression, len(job.expression.samples)
    if not (grid := [settings for settings in grid if settings.get("k", 0) < samples]):
        raise InputError("No combination of these settings is possible, so there is nothing to do.")
    estimators = [make("estimator", s["estimator"], s | {"seed": seed}) for s in grid]
    scorer = MatrixScorer(
        keywords["gold"], data.genes[job.rows], data.genes, keywords["undirected"]
    )
    keys = ", ".join(Scoring(method, seed=seed).key for method in methods)
    rows = job.regulators is None or job.rows.tolist()
    plan = work_name("study", f"({grid}, [{keys}], {rows}, {scorer.digest()!r})")
    # The slowest start first, so that no core waits long for the last.
    share, inputs = density(data), shared((job, scorer, methods, seed))
    order = np.argsort([-each.nanoseconds(samples, share) for each in estimators], kind="stable")
    needed = job.working_bytes + _BYTES_PER_SCORE * len(scorer.rows) * len(scorer.columns)
    tasks = [
        task(run_job, needed, _measure, inputs, estimators[i], what=str(grid[i])) for i in order
    ]
    log.info("Comparing %d MI settings under %d methods.", len(grid), len(methods))
    with open_workspace(keywords["store"], lambda: data.identity("study", {"plan": plan})) as work:
        parts = work.run_checkpointed(plan, tasks, "Study")
    records = [
        settings | {"method": name_of(type(method))} | dict(zip(MEASURES, measures, strict=True))
        for settings, place in zip(grid, np.argsort(order), strict=True)
        for method, measures in zip(methods, parts[place]["measures"], strict=True)
    ]
    table = pd.DataFrame(records, columns=[*SETTINGS, "method", *MEASURES], dtype=object)
    types = {"binning": "string", "bins": "string", "order": "Int64", "k": "Int64"}
    return table.astype(types | dict.fromkeys(MEASURES, float))


def _listed(values: Any) -> list[Any]:
    if not (listed := [values] if isinstance(values, str | int) else list(dict.fromkeys(values))):
        raise InputError("Each list of settings for the study needs at least one value.")
    return listed


def _grid(estimators: list[str], choices: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    for estimator in estimators:
        taken, seen = [name for name in choices if name in options_of("estimator", estimator)], []
        for values in product(*(choices[name] for name in taken)):
            settings = dict(zip(taken, values, strict=True))
            if settings.get("binning") == "bayesian-blocks":
                settings["bins"] = "bayesian-blocks"
            too_few = isinstance(settings.get("bins"), int) and settings["bins"] < settings.get(
                "order", 0
            )
            if settings not in seen and not too_few:
                seen.append(settings)
                yield {"estimator": estimator, **settings}


def _measure(inputs: tuple[MiJob, MatrixScorer, list[Method], int], estimator: Estimator) -> Part:
    job, scorer, methods, seed = inputs
    job, measures = replace(job, estimator=estimator), []
    with open_workspace() as workspace:
        start = time.perf_counter()
        mi = job.matrix(workspace)
        mi_seconds = time.perf_counter() - start
        for method in methods:
            start = time.perf_counter()
            matrix = scores_of(method, mi, Context(job, workspace, seed))
            matrix = each_pair_once(matrix) if scorer.undirected else matrix
            scores = matrix.reindex(
                mi.regulators[scorer.rows], mi.targets[scorer.columns]
            ).to_numpy()
            seconds = mi_seconds + time.perf_counter() - start
            found = scorer.score(scores)
            measures.append([found.auprc, found.auroc, found.best_f_score, seconds, mi_seconds])
    return {"measures": np.array(measures)}
