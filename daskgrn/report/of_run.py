"""The report that a run writes as it ends."""

import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.edges.reader import read_edges
from daskgrn.pipeline.provenance import Keywords
from daskgrn.pipeline.summary import Summary


class RunReport:
    """Keeps the edges as they were ranked, since the output's format may drop columns."""

    def __init__(self, keywords: Keywords) -> None:
        self._keywords, self._pages = keywords, list[pd.DataFrame]()
        if keywords["gold"] is not None:
            read_edges(keywords["gold"], gold=True)  # So that a bad file stops the run now.

    def add(self, edges: pd.DataFrame) -> None:
        self._pages.append(edges)

    def write(self, summary: Summary) -> None:
        from daskgrn.report.page import write_page

        output, gold, undirected = (self._keywords[n] for n in ("report", "gold", "undirected"))
        write_page(pd.concat(self._pages, ignore_index=True), output, gold, undirected, summary)


def new_report(keywords: Keywords) -> RunReport | None:
    if keywords["report"] is None and keywords["gold"] is not None:
        raise InputError("`gold` is for the curves of a report, so give `report` too.")
    return None if keywords["report"] is None else RunReport(keywords)
