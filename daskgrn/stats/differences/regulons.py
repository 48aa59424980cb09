"""Regulators in order of how much of their regulon changes."""

from typing import Any

import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.edges.reader import read_edges

STEADY_TARGETS = 10  # Added to each regulon, so that one changed target of one does not lead.
_KEYS = ["regulator", "group", "reference"]
_TALLIES = ["regulon_changed", "regulon_size"]


def read_changes(changes: Any, columns: list[str]) -> pd.DataFrame:
    """A result of `compare`, or its file, which must have these columns."""
    table = changes if isinstance(changes, pd.DataFrame) else read_edges(changes)
    if absent := [name for name in [*_KEYS, *columns] if name not in table]:
        raise InputError(f"The table has no column {absent[0]}. Give a result of compare.")
    return table


def ranked_regulators(changes: Any) -> pd.DataFrame:
    table = read_changes(changes, _TALLIES)[_KEYS + _TALLIES].drop_duplicates(_KEYS)
    changed, size = (table[name] for name in _TALLIES)
    table = table.assign(share=changed / size.clip(1), score=changed / (size + STEADY_TARGETS))
    order = {"by": ["score", *_KEYS], "ascending": [False, True, True, True]}
    return table.sort_values(**order, ignore_index=True)
