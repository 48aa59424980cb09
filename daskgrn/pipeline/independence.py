"""The independence test as a job of its own, and on a network's top edges."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from daskgrn.execution.workspace import Workspace, open_workspace
from daskgrn.expression import Expression
from daskgrn.pipeline.old_stores import with_advice_on_old_stores
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.independence.citest import IndependenceTest

_OPTIONS = ("pairs", "given", "sets", "permutations", "preset", "seed")
_EDGE_COLUMNS = ["statistic", "p_value", "q_value", "p_max", "reliability", "reliable"]


def test_pairs(keywords: Mapping[str, Any]) -> pd.DataFrame:
    expression, store = load_expression(keywords["expression"], **keywords), keywords["store"]
    test = IndependenceTest(expression, *(keywords[name] for name in _OPTIONS))
    with (
        with_advice_on_old_stores(store, keywords),
        open_workspace(store, lambda: expression.identity("citest", test.settings())) as workspace,
    ):
        table = test.run(workspace)
    if keywords["pairs"] is not None:
        return table
    return table.sort_values(["p_value", "statistic"], ascending=[True, False], ignore_index=True)


class EdgeTests:
    """Tests of the top edges. Making it checks the call, before any network is inferred."""

    def __init__(self, expression: Expression, count: int, given: Any, seed: int) -> None:
        self.expression, self.count = expression, count
        self.options = {"given": given, "seed": seed}
        IndependenceTest(expression, [], **self.options)

    def added(self, pages: Iterator[pd.DataFrame], workspace: Workspace) -> Iterator[pd.DataFrame]:
        """Edges past the first `count` get empty cells."""
        for number, page in enumerate(pages):
            tests = pd.DataFrame(columns=_EDGE_COLUMNS, dtype=float)
            if number == 0 and len(page):
                test = IndependenceTest(self.expression, page.head(self.count), **self.options)
                tests = test.run(workspace)[_EDGE_COLUMNS]
            yield page.assign(**tests.astype({"reliable": "boolean"}).add_prefix("ci_"))
