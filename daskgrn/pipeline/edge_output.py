"""Ranked edges as tables, which are returned or streamed to a file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, check_choice, check_integer
from daskgrn.execution.workspace import Workspace
from daskgrn.expression import Expression
from daskgrn.io.edges.by_group import write_group_files
from daskgrn.io.edges.writer import SIGNED, check_edges, formatted_pages, write_edge_pages
from daskgrn.io.writers import check_output
from daskgrn.methods.base import Cut
from daskgrn.options import TOP, EdgeFormat, PathLike, Top
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.matrix import PairMatrix
from daskgrn.pairs.ranking import (
    Ranked,
    best_of_each_row,
    edge_count,
    edge_indices,
    edge_table,
    least_weights,
    ranked_pages,
    shared_out,
)
from daskgrn.pipeline.scoring import Scored
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.correlation import correlations, correlations_at

PAGE = 4_000_000  # Edges held at once while a longer table is written.
_UNSIGNED = ("scenic", "beeline", "dream", "viper", "sif")  # These have no place for it.


@dataclass(frozen=True)
class EdgeOutput:
    """Which edges the caller wants, in what form and where."""

    top: Top = "all"
    undirected: bool = False
    format: EdgeFormat | None = None
    output: PathLike | None = None
    per_regulator: int | None = None
    report: PathLike | None = None  # It shows the signs, whatever the format.

    def check(self, inputs: list[Any]) -> None:
        edge_count(self.top, 0)
        if self.per_regulator is not None:
            check_integer("per_regulator", self.per_regulator, 1)
            if self.undirected:
                raise InputError("`per_regulator` needs a direction, so leave out `undirected`.")
        if self.format is not None:
            check_choice("format", self.format, EdgeFormat)
        if self.output is not None:
            check_output(self.output, inputs)

    def cut(self, regulators: int, targets: int) -> Cut | None:
        """What a method may know of these edges, unless they are too many to hold."""
        count = edge_count(self.top, regulators * min(self.per_regulator or targets, targets))
        floors = partial(
            least_weights, count=count, per_row=self.per_regulator, undirected=self.undirected
        )
        one_pass = not (self.undirected or self.per_regulator)
        return Cut(count, floors, one_pass) if count <= PAGE else None

    def is_one_page(self, scored: Scored) -> bool:
        return edge_count(self.top, scored.mi.size) <= PAGE

    def pages(
        self, scored: Scored, job: MiJob | None, workspace: Workspace
    ) -> Iterator[pd.DataFrame]:
        last_use = workspace if self.is_one_page(scored) else None
        return (self.table(scored, ranked, job, last_use) for ranked in self.ranked(scored))

    def ranked(self, scored: Scored) -> Iterator[Ranked]:
        count = edge_count(self.top, scored.mi.size)
        yield from ranked_pages(self._candidates(scored), count, PAGE, self.undirected)

    def indices(self, scored: Scored) -> np.ndarray:
        """Of the edges in the flattened matrix, sorted."""
        count = edge_count(self.top, scored.mi.size)
        return edge_indices(self._candidates(scored), count, self.undirected)

    def _candidates(self, scored: Scored) -> PairMatrix:
        scores, count = scored.scores, edge_count(self.top, scored.mi.size)
        if self.per_regulator:
            return best_of_each_row(scores, self.per_regulator)
        if scored.prior and not scored.prior.has_targets.all() and count < scores.size:
            # Their edges are less sure, so one cut for all would leave them none.
            return shared_out(scores, count, ~scored.prior.has_targets)
        return scores

    def table(
        self, scored: Scored, ranked: Ranked, job: MiJob | None, last_use: Workspace | None = None
    ) -> pd.DataFrame:
        """`last_use` is the workspace, if no later table will need its matrices."""
        table = edge_table(scored.scores, ranked, self.undirected)
        rows, columns = np.divmod(ranked.indices, len(scored.mi.targets))
        if scored.significance or self.format == "viper":
            mi = scored.mi.values_at(rows, columns, "Looking up MI")
        if last_use:
            last_use.discard_temporary()
        if job and (self.report or self.format not in _UNSIGNED):
            genes = job.rows[rows], columns
            table["correlation"] = correlations_at(*genes, job.expression, job.later)
        if scored.prior:
            table["in_prior"] = scored.prior.contains(rows, columns)
        if scored.significance:
            table["q_value"] = scored.significance.q_values(mi, rows, columns)
        if self.format == "viper":
            table["mi"] = mi
        return table

    def deliver(
        self, pages: Iterator[pd.DataFrame], expression: Any, files: dict[str, Path] | None = None
    ) -> tuple[Any, int]:
        """The edges, or None if they went to a file or the groups' `files`, and their number."""
        lengths = []

        def ready() -> Iterator[pd.DataFrame]:
            source = expression
            for page in map(check_edges, pages):
                lengths.append(len(page))
                if self.format in SIGNED and "correlation" not in page:
                    source = _loaded(source, page, self.format)
                    page = page.assign(correlation=correlations(page, source))
                yield page

        if files:
            write_group_files(ready(), files, self.format)
            return None, sum(lengths)
        if self.output is not None:
            write_edge_pages(ready(), self.output, self.format)
            return None, sum(lengths)
        tables = list(formatted_pages(ready(), self.format) if self.format else ready())
        return pd.concat(tables, ignore_index=True) if tables[1:] else tables[0], sum(lengths)


def with_top_resolved(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The default cut gives way to a cut for each regulator, and to pySCENIC's own percentiles."""
    whole = keywords["per_regulator"] is not None or keywords["format"] == "scenic"
    return {**keywords, "top": "all" if whole and keywords["top"] is TOP else keywords["top"]}


def _loaded(expression: Any, edges: pd.DataFrame, format: str) -> Expression:
    if expression is None:
        raise InputError(f"The {format} format is signed, so it needs the expression too.")
    return load_expression(expression, edges["regulator"].unique(), min_samples=0)
