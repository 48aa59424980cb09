"""The report: which results it shows, and that they belong together."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from daskgrn.errors import InputError, counted
from daskgrn.io.edges.reader import read_edges
from daskgrn.io.output import check_file_destination, open_output
from daskgrn.io.text import FORMULA
from daskgrn.options import PathLike
from daskgrn.pipeline.summary import Summary, read_summary
from daskgrn.pipeline.summary_text import summary_details
from daskgrn.report.accuracy import accuracy_data
from daskgrn.report.activities import activities_data
from daskgrn.report.changes import are_changes, changes_data
from daskgrn.report.encoding import Genes
from daskgrn.report.glossary import short_name
from daskgrn.report.html import as_html
from daskgrn.report.network import Network, network_data

log = logging.getLogger("daskgrn")


@dataclass(frozen=True)
class Page:
    """The options of `write_report`."""

    output: PathLike
    gold: Any = None
    prior: Any = None
    undirected: bool = False
    summary: Any = None
    title: str | None = None
    changes: Any = None
    activities: Any = None
    groups: str | None = None
    sample_table: Any = None

    def write(self, source: Any) -> None:
        self._check(source)
        if not are_changes(table := read_edges(source)):
            summary = self._summary_of(table)
            format = summary.get("options", {}).get("format")
            self.write_results(Network(table, len(table), summary, format), source)
        elif any(given is not None for given in (self.gold, self.summary, self.changes)):
            raise InputError(
                "These are changes between groups, and `gold`, `summary` and `changes` go with "
                "a network. Give its edges first, and this table as `changes`."
            )
        else:
            replace(self, changes=table).write_results(None, source)

    def write_results(self, network: Network | None, source: Any = None) -> None:
        genes, data = Genes(), dict[str, Any]()
        if network:
            data["edges"] = network_data(network, genes)
        if network and self.gold is not None:
            undirected = self.undirected or not network.is_directed
            data["accuracy"] = accuracy_data(network.edges, self.gold, self.prior, undirected)
        if self.changes is not None:
            data["changes"] = changes_data(read_edges(self.changes), genes)
        if self.activities is not None:
            grouping = self.groups, self.sample_table
            data["activities"] = activities_data(self.activities, *grouping, genes)
        summary = network.summary if network else Summary()
        untitled = "Gene network" if network else "Changes between groups"
        data |= {
            "title": self.title or _data_name(source, summary) or untitled,
            "genes": genes.names.tolist(),
            "settings": summary.lines,
            "details": summary_details(summary),
            "formula": FORMULA,
        }
        with open_output(self.output) as file:
            file.write(as_html(data).encode())
        held = counted(network.total, "edge") if network else counted(len(self.changes), "pair")
        log.info("Wrote a report of %s to %s.", held, self.output)

    def _check(self, source: Any) -> None:
        tables = self.gold, self.prior, self.changes, self.activities, self.sample_table
        check_file_destination(self.output, [source, self.summary, *tables])
        if self.groups is not None and self.activities is None:
            raise InputError("`groups` and `sample_table` are for `activities`, so give those too.")
        if self.sample_table is not None and self.groups is None:
            raise InputError("Name the column of `sample_table` to group by, with `groups`.")
        if self.prior is not None and self.gold is None:
            raise InputError("`prior` is left out of the curves, so give `gold` too.")

    def _summary_of(self, edges: pd.DataFrame) -> Summary:
        """One that was named must fit the edges. One that they only carry is dropped if not."""
        if (found := edges.attrs.get("summary") if self.summary is None else self.summary) is None:
            return Summary()
        if not (reason := (summary := read_summary(found)).why_not_of(edges)):
            if not summary.is_versioned:
                log.info("This summary is from 0.1.0, so only its counts could be checked.")
            return summary
        if self.summary is not None:
            raise InputError(
                f"The summary is another run's: {reason}. Give the one that was written with "
                "these edges, or leave out `summary`."
            )
        log.warning("The edges have changed, so their run's summary is left out: %s.", reason)
        return Summary()


def _data_name(source: Any, summary: Summary) -> str | None:
    """The name of the run's data, or else of the edges' file."""
    inputs = list(summary.get("inputs", {}).values())
    name = inputs[0].get("absolute_path") if inputs else None
    if name is None and isinstance(source, pd.DataFrame | None):
        return None
    return short_name(name or source)
