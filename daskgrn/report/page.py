"""Build the report: one file that needs no network."""

import base64
import hashlib
import json
import logging
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.evaluation.metrics import Evaluation, score_edges
from daskgrn.io.edges.reader import read_edges
from daskgrn.io.output import check_file_destination, open_output
from daskgrn.options import PathLike
from daskgrn.pipeline.summary import read_summary
from daskgrn.pipeline.summary_text import summary_lines
from daskgrn.version import __version__

log = logging.getLogger("daskgrn")

MAX_EDGES = 500_000  # The strongest are shown; a browser slows down beyond.
_CURVE_POINTS = 1000


def write_page(edges: Any, output: PathLike, gold: Any, undirected: bool, summary: Any) -> None:
    check_file_destination(output, [edges, gold, summary])
    table = read_edges(edges)
    scores = None if gold is None else score_edges(table, gold, undirected, None, None)
    data = {
        "title": "Gene network" if isinstance(edges, pd.DataFrame) else Path(edges).name,
        "settings": _settings(table, summary),
        "total": len(table),
        "accuracy": scores and _accuracy(scores),
        **_edges(table),
    }
    with open_output(output) as file:
        file.write(_page(data).encode())
    log.info("Wrote a report of %s edges to %s.", f"{len(table):,}", output)


def _settings(table: pd.DataFrame, source: Any) -> dict[str, str]:
    """A summary that was named must fit the edges. One that they only carry is dropped if not."""
    if (found := table.attrs.get("summary") if source is None else source) is None:
        return {}
    summary = read_summary(found)
    if not (reason := summary.why_not_of(table)):
        return summary_lines(summary)
    if source is not None:
        raise InputError(
            f"The summary is another run's: {reason}. Give the one that was written with these "
            "edges, or leave out `summary`."
        )
    log.warning("The edges have changed since their run (%s), so its summary is left out.", reason)
    return {}


def _edges(table: pd.DataFrame) -> dict[str, Any]:
    if not table.attrs.get("ranked_by_row"):
        table = table.sort_values("weight", ascending=False, kind="stable")
    table = table.head(MAX_EDGES)
    codes, genes = pd.factorize(pd.concat([table["regulator"], table["target"]]))
    return {
        "genes": genes.tolist(),
        "regulators": codes[: len(table)].tolist(),
        "targets": codes[len(table) :].tolist(),
        "columns": [[str(name), _cells(table[name])] for name in table.columns[2:]],
    }


def _cells(column: pd.Series) -> list[Any]:
    """Numbers to five digits; JSON has no NaN or infinity."""
    if column.dtype.kind != "f":
        return column.astype(str).where(column.notna(), "").tolist()
    return [float(f"{v:.5g}") if np.isfinite(v) else None for v in column.to_numpy(float).tolist()]


def _accuracy(scores: Evaluation) -> dict[str, Any]:
    def thinned(curve: tuple[np.ndarray, np.ndarray]) -> list[list[float]]:
        points = np.column_stack(curve).round(4)
        return points[
            np.unique(np.linspace(0, len(points) - 1, _CURVE_POINTS).astype(int))
        ].tolist()

    curves = {"pr": thinned(scores.curve.precision_recall()), "roc": thinned(scores.curve.roc())}
    return scores.to_dict() | curves


def _page(data: dict[str, Any]) -> str:
    def asset(name: str) -> str:
        return files("daskgrn.report").joinpath("assets", name).read_text(encoding="utf-8")

    script = f"{asset('cytoscape.min.js')}\n{asset('report.js')}"
    return Template(asset("report.html")).substitute(
        style=asset("report.css"),
        script=script,
        # The page's policy lets only this script run, and lets it fetch nothing.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        version=__version__,
    )
