"""Ranked edges as tables, which are returned or streamed to a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, check_choice
from daskgrn.expression import Expression
from daskgrn.io.edges.writer import SIGNED, check_edges, formatted_pages, write_edge_pages
from daskgrn.io.writers import check_output
from daskgrn.options import EdgeFormat, PathLike, Top
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.ranking import Ranked, edge_count, edge_table, ranked_pages
from daskgrn.pipeline.scoring import Scored
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.correlation import correlations

PAGE = 4_000_000  # Edges held at once while a longer table is written.
_UNSIGNED = ("scenic", "beeline", "dream", "viper", "sif")  # These have no place for it.


@dataclass(frozen=True)
class EdgeOutput:
    """Which edges the caller wants, in what form and where."""

    top: Top = "all"
    undirected: bool = False
    format: EdgeFormat | None = None
    output: PathLike | None = None

    def check(self, inputs: list[Any]) -> None:
        edge_count(self.top, 0)
        if self.format is not None:
            check_choice("format", self.format, EdgeFormat)
        if self.output is not None:
            check_output(self.output, inputs)

    def pages(self, scored: Scored, job: MiJob | None) -> Iterator[pd.DataFrame]:
        count = edge_count(self.top, scored.mi.size)
        for ranked in ranked_pages(scored.scores, count, PAGE, self.undirected):
            yield self.table(scored, ranked, job)

    def table(self, scored: Scored, ranked: Ranked, job: MiJob | None) -> pd.DataFrame:
        table = edge_table(scored.scores, ranked, self.undirected)
        if job and self.format not in _UNSIGNED:
            table["correlation"] = correlations(table, job.expression, job.later)
        if scored.significance or self.format == "viper":
            rows, columns = np.divmod(ranked.indices, len(scored.mi.targets))
            mi = scored.mi.values_at(rows, columns, "Looking up MI")
            if scored.significance:
                table["q_value"] = scored.significance.q_values(mi, rows, columns)
            if self.format == "viper":
                table["mi"] = mi
        return table

    def deliver(self, pages: Iterator[pd.DataFrame], expression: Any) -> tuple[Any, int]:
        """The edges, or None if they went to a file, and their number."""
        lengths = []

        def ready() -> Iterator[pd.DataFrame]:
            source = expression
            for page in map(check_edges, pages):
                lengths.append(len(page))
                if self.format in SIGNED and "correlation" not in page:
                    source = _loaded(source, page, self.format)
                    page = page.assign(correlation=correlations(page, source))
                yield page

        if self.output is not None:
            write_edge_pages(ready(), self.output, self.format)
            return None, sum(lengths)
        tables = list(formatted_pages(ready(), self.format) if self.format else ready())
        return pd.concat(tables, ignore_index=True) if tables[1:] else tables[0], sum(lengths)


def _loaded(expression: Any, edges: pd.DataFrame, format: str) -> Expression:
    if expression is None:
        raise InputError(f"The {format} format is signed, so it needs the expression too.")
    return load_expression(expression, edges["regulator"].unique(), min_samples=0)
