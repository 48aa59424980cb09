"""The page's data about the edges."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskgrn.errors import counted
from daskgrn.io.edges.writer import is_directed
from daskgrn.pipeline.summary import Summary
from daskgrn.report import glossary
from daskgrn.report.encoding import Genes, best_rows, encoded_pairs, parts_of

MAX_EDGES = 500_000  # The strongest are shown; a browser slows down beyond.


def strongest(edges: pd.DataFrame) -> pd.DataFrame:
    """Those that a page holds, by group and then by rank."""
    by_row = edges.attrs.get("ranked_by_row")
    scores = -np.arange(len(edges)) if by_row else edges["weight"].to_numpy(float)
    return edges.iloc[best_rows(parts_of(edges, ["group"])[0], scores, MAX_EDGES)]


class Network(NamedTuple):
    edges: pd.DataFrame  # At least the strongest.
    total: int
    summary: Summary
    format: str | None = None  # Of the file that they were read from, as the run wrote it.

    @property
    def is_directed(self) -> bool:
        """Other tools' formats lack the column that says so, but the summary still knows."""
        words = set(self.edges.get("interaction", ()))
        return words != {"associates"} and is_directed(self.edges) and self.summary.is_directed


def network_data(network: Network, genes: Genes) -> dict[str, Any]:
    edges, total, summary, format = network
    shown = strongest(edges)
    parts, labels = parts_of(shown, ["group"])
    method, how, weight = glossary.METHODS.get(summary.method, (summary.method, "", ""))
    if "in_prior" in edges:
        how, weight = f"{how} {glossary.WITH_PRIOR}".strip(), glossary.PRIOR_WEIGHT
    if checked := summary.lines.get("Cross-validation"):
        how += f" Cross-validation on the prior: {checked}."
    if format in ("viper", "pyviper", "sif"):  # Other numbers take the weight's place.
        weight = ""
    meanings = {"weight": ("Weight", weight or glossary.ANY_WEIGHT), **glossary.EDGE_COLUMNS}
    signs = [name for name in ("correlation", "mor") if name in shown.select_dtypes("number")]
    signed = bool(edges.attrs.get("ranked_by_row")) and (shown["weight"] < 0).any()
    table = shown.drop(columns=["group", "undirected"], errors="ignore")
    return {
        **encoded_pairs(table, parts, genes, meanings),
        "groups": [label[0] for label in labels if label],
        "total": total,
        "directed": network.is_directed,
        "signColumn": signs[0] if signs else "weight" if signed else None,
        "method": method,
        "how": how,
        **_about_run(summary),
    }


def _about_run(summary: Summary) -> dict[str, Any]:
    """`limit` says which edges the run kept, if it left others out."""
    if not summary.is_versioned:
        return {}
    options, groups = summary["options"], summary.get("groups", {}).get("networks", [])
    limits = []
    if count := options.get("per_regulator"):
        limits.append(f"each regulator's {counted(count, 'best target')}")
    if summary["edges"]["cut"] or any(group["edges"] == options["top"] for group in groups):
        limits.append(
            f"its top {counted(options['top'], 'edge')}" + " in each group" * bool(groups)
        )
    samples = sum(part.get("samples", 0) for part in groups or [summary.get("data", {})])
    return {"samples": samples, "ofRun": summary["edges"]["count"], "limit": " and ".join(limits)}
