"""The report that a run writes as it ends."""

import logging
from dataclasses import replace

import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.edges.reader import read_edges
from daskgrn.pipeline.provenance import Keywords
from daskgrn.pipeline.summary import Summary
from daskgrn.report.network import MAX_EDGES, Network, strongest
from daskgrn.report.page import Page

log = logging.getLogger("daskgrn")


class RunReport:
    """Keeps the edges as they were ranked, since the output's format may drop columns."""

    def __init__(self, keywords: Keywords) -> None:
        self._page = Page(keywords["report"], keywords["gold"], keywords.get("prior"))
        self._kept: list[pd.DataFrame] = []
        if self._page.gold is not None:
            read_edges(self._page.gold, gold=True)  # So that a bad file stops the run now.

    def add(self, edges: pd.DataFrame) -> None:
        self._kept.append(edges)
        if self._page.gold is None and sum(map(len, self._kept)) > 2 * MAX_EDGES:
            self._kept = [strongest(pd.concat(self._kept, ignore_index=True))]

    def write(self, summary: Summary) -> None:
        edges = pd.concat(self._kept, ignore_index=True)
        network = Network(edges, summary["edges"]["count"], summary)
        try:
            self._page.write_results(network)
        except InputError as error:  # The run's work is done, and must not be lost to its curves.
            if self._page.gold is None:
                raise
            log.warning("The report has no curves. %s", error)
            replace(self._page, gold=None).write_results(network)


def new_report(keywords: Keywords) -> RunReport | None:
    if keywords["report"] is None and keywords["gold"] is not None:
        raise InputError("`gold` is for the curves of a report, so give `report` too.")
    return None if keywords["report"] is None else RunReport(keywords)
