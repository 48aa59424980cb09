"""Gathering a run's summary while it goes, and telling the user at the end."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Event
from typing import Any, Protocol, Self

import pandas as pd

from daskgrn.components import Kind
from daskgrn.estimators.binning import typical_bins
from daskgrn.io.output import check_file_destination
from daskgrn.pairs.job import MiJob
from daskgrn.pipeline import provenance
from daskgrn.pipeline.edge_sketch import EdgeSketch
from daskgrn.pipeline.provenance import Keywords, about_component, plain
from daskgrn.pipeline.scoring import Scored, Scoring
from daskgrn.pipeline.summary import FORMAT, FORMAT_VERSION, Summary

log = logging.getLogger("daskgrn")


class Report(Protocol):
    """A page that is written once the run ends."""

    def add(self, edges: pd.DataFrame) -> None: ...

    def write(self, summary: Summary) -> None: ...


ReportMaker = Callable[[Keywords], Report | None]


class Recording:
    """The context of a run. Its files are hashed meanwhile, in a thread."""

    def __init__(
        self, command: str, keywords: Keywords, inputs: list[Any], new_report: ReportMaker
    ) -> None:
        self._command, self._keywords = command, keywords
        self._date, self._start = datetime.now(UTC), time.perf_counter()
        taken = [*inputs, keywords["output"]]
        for path in (keywords["summary"], keywords["report"]):
            if path is not None:
                taken.append(check_file_destination(path, taken))
        self._report, self._count = new_report(keywords), 0
        self._sketch = EdgeSketch("mi" if keywords["format"] == "viper" else "weight")
        # Otherwise the summary is only logged, which needs no sketch.
        self._is_kept = keywords["output"] is None or keywords["summary"] or keywords["report"]

    def __enter__(self) -> Self:
        self._pool, self._stop = ThreadPoolExecutor(1), Event()
        self._files = {
            name: self._pool.submit(provenance.about_path, value, self._stop)
            for name, value in self._keywords.items()
            if provenance.is_path(name, value)
        }
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._pool.shutdown(cancel_futures=True)

    def passing(self, pages: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The same pages, noted on their way out. All the run's edges must pass, with any group."""
        for page in pages:
            if self._is_kept:
                self._sketch.add(page)
            self._count += len(page)
            if self._report:
                self._report.add(page)
            yield page

    def finish(
        self,
        edges: pd.DataFrame | None,
        components: Mapping[Kind, Any],
        sections: Mapping[str, Any],
    ) -> None:
        """Log the summary, save it, attach it to the edges, and write the report."""
        summary = self._summary(components, plain(sections))
        if self._keywords["summary"] is not None:
            summary.write(self._keywords["summary"])
        log.info("%r", summary)
        if not summary.get("prior", {}).get("data_helps", True):
            log.warning(
                "The data adds nothing to the prior: its targets are found no better than by "
                "counting each regulator's targets. Do not take the new edges for findings."
            )
        if self._report:
            self._report.write(summary)
        if edges is not None:
            edges.attrs["summary"] = summary

    def _summary(self, components: Mapping[Kind, Any], sections: dict[str, Any]) -> Summary:
        keywords = provenance.resolved(self._keywords, components)
        keywords |= sections.get("significance", {}).get("limits", {})
        options, objects = provenance.options_and_objects(keywords)
        inputs = {name: hashed.result() for name, hashed in self._files.items()}
        inputs |= {n: provenance.about_object(n, value, options) for n, value in objects.items()}
        edges = {"count": self._count, "directed": not options["undirected"]}
        edges["cut"] = self._count == options["top"]
        if (output := options["output"]) is not None:
            # Reading it back is worth it only if the summary is kept.
            edges |= provenance.about_path(output) if options["summary"] else {"path": output}
        return Summary(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            command=self._command,
            date=self._date.isoformat(timespec="seconds"),
            seconds=round(time.perf_counter() - self._start, 2),
            versions=dict(provenance.versions()),
            inputs={name: inputs[name] for name in options if name in inputs},
            options=options,
            **sections,
            edges=edges,
            sketch=self._sketch.as_data(),
        )


def job_sections(job: MiJob) -> dict[str, Any]:
    def ends(names: Any) -> list[str]:
        """What does not belong tends to stand at one."""
        return [str(name) for name in (names if len(names) <= 6 else [*names[:3], *names[-3:]])]

    expression, estimator = job.expression, about_component(job.estimator)
    if estimator.get("bins") in ("cube-root", "square-root"):
        bins = typical_bins(estimator["bins"], len(expression.samples))
        if estimator.get("binning") != "bayesian-blocks":
            estimator["typical_bins"] = max(bins, estimator.get("order", 0))
    data = {
        "samples": len(expression.samples),
        "genes": len(expression.genes),
        "constant_genes": expression.constant.sum(),
        "regulators": len(job.rows),
        "listed": job.regulators is not None,
        "first_and_last_samples": ends(expression.samples),
        "first_and_last_genes": ends(expression.genes),
    }
    return plain({"data": data, "preprocessing": expression.notes, "estimator": estimator})


def scoring_sections(scoring: Scoring, scored: Scored) -> dict[str, Any]:
    sections = {"method": about_component(scoring.method)}
    if found := scored.significance:
        counts = {"tested": int(found.counts.sum()), "passed": found.passed}
        sections["significance"] = {"limits": scoring.limits, **counts}
    if scored.prior and scored.validation:
        known = scored.prior
        counts = {"listed": known.listed, "used": known.weights.nnz}
        counts["regulators"] = int(known.has_targets.sum())
        sections["prior"] = counts | scored.validation._asdict()
    return sections


def why_empty(scored: Scored, subsampled: bool) -> str:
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
