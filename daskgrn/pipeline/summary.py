"""What a run tells its user at the end."""

import logging
import time
from typing import Any

from daskgrn.components import name_of, settings_of
from daskgrn.errors import aligned, first_and_last
from daskgrn.estimators.binning import typical_bins
from daskgrn.options import BACKGROUND
from daskgrn.pairs.job import MiJob
from daskgrn.pipeline.edge_output import EdgeOutput
from daskgrn.pipeline.scoring import Scored, Scoring

log = logging.getLogger("daskgrn")


def describe_job(job: MiJob) -> dict[str, str]:
    expression = job.expression
    about = {
        "Samples": f"{len(expression.samples):,} ({first_and_last(expression.samples)})",
        "Genes": f"{len(expression.genes):,} ({first_and_last(expression.genes)})",
        "Regulators": "all genes" if job.regulators is None else f"{len(job.rows):,} matched",
    }
    if constant := expression.constant.sum():
        about["Genes"] += f"; {constant:,} are constant, and get no edge"
    if expression.notes:
        about["Reading"] = "; ".join(expression.notes)
    settings = job.settings()
    if settings.get("binning") == "bayesian-blocks":
        del settings["bins"]
    elif settings.get("bins") in ("cube-root", "square-root"):
        bins = typical_bins(settings["bins"], len(expression.samples))
        settings["bins"] = f"{max(bins, settings.get('order', 0))} ({settings['bins']})"
    options = (f"{name} {value}" for name, value in settings.items() if value is not None)
    return about | {"Estimator": ", ".join(options).removeprefix("estimator ")}


def describe_scoring(scoring: Scoring, scored: Scored) -> dict[str, str]:
    options = settings_of(scoring.method) | {"seed": scoring.seed}
    settings = (f"{k} {v}" for k, v in options.items() if str(v) not in ("0", "0.0", BACKGROUND))
    about = {"Method": ", ".join([name_of(type(scoring.method)), *settings])}
    if found := scored.significance:
        limits = " and ".join(f"{name} {value:g}" for name, value in scoring.limits.items())
        about["Significant"] = f"{found.passed:,} of {found.counts.sum():,} pairs, at {limits}"
    return about


def describe_edges(wanted: EdgeOutput, count: int, start: float) -> dict[str, str]:
    edges = f"{count:,} {'undirected' if wanted.undirected else 'directed'}"
    edges += " (the top ones)" if count == wanted.top else ""
    edges += "" if wanted.output is None else f", in {wanted.output}"
    return {"Edges": edges, "Time": f"{time.perf_counter() - start:.1f} s"}


def finish(edges: Any, count: int, about: dict[str, str], scored: Scored, subsampled: bool) -> Any:
    """Log the summary and attach it to the edges. If there are none, say why."""
    log.info(aligned(about))
    if not count:
        log.warning(_why_empty(scored, subsampled))
    if edges is not None:
        edges.attrs["summary"] = about
    return edges


def _why_empty(scored: Scored, subsampled: bool) -> str:
    if (found := scored.significance) and not found.passed:
        return (
            f"No edge passed: no pair's MI is significant. The smallest q-value is "
            f"{found.smallest_q:.2g}. Raise `fdr` or `pvalue`, test fewer pairs with `regulators`, "
            'add samples, or rank all pairs with `method="clr"` and neither limit.'
        )
    if subsampled and found:
        return "No edge was kept by enough subsamples. Raise `fdr`, or leave out `bootstraps`."
    return (
        "No edge: the method scored every pair 0. Check that the genes vary and that there are "
        'more than a few of them, lower `threshold`, or try `method="relnet"`.'
    )
