"""The page's data about links that change between groups."""

from typing import Any

import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.options import FDR
from daskgrn.report.encoding import ENDS, Genes, best_rows, encoded_pairs, parts_of
from daskgrn.report.glossary import CHANGE_COLUMNS

MAX_CHANGES = 200_000
_SIDES = ["group", "reference"]
_NUMBERS = ["p_value", "q_value", "group_correlation", "reference_correlation"]


def are_changes(table: pd.DataFrame) -> bool:
    return {*_SIDES, *_NUMBERS} <= set(table.columns)


def changes_data(table: pd.DataFrame, genes: Genes) -> dict[str, Any]:
    """From the table as `read_edges` gives it, which takes the difference for the weight."""
    numeric = table.select_dtypes("number")
    if not are_changes(table) or (len(table) and not set(_NUMBERS) <= set(numeric)):
        raise InputError(
            f"`changes` must be a table from compare, with {', '.join(_SIDES + _NUMBERS)}; "
            f"its columns are {first_few(table.columns, 9)}."
        )
    table = table.assign(difference=table.get("difference", table["weight"]))
    table = table.drop(columns="weight").astype(dict.fromkeys(_NUMBERS, float))
    parts, sides = parts_of(table, _SIDES)
    rows = best_rows(parts, -table["p_value"].to_numpy(), MAX_CHANGES)
    known = [*ENDS, *(name for name in CHANGE_COLUMNS if name in table)]
    shown = table.iloc[rows][[*known, *table.columns.drop([*known, *_SIDES])]]
    significant = (table["q_value"] <= FDR).groupby(parts).sum().tolist()
    return {
        **encoded_pairs(shown, parts[rows], genes, CHANGE_COLUMNS),
        "comparisons": [
            {"group": group, "reference": reference, "significant": count}
            for (group, reference), count in zip(filter(None, sides), significant, strict=True)
        ],
        "total": len(table),
        "fdr": FDR,
    }
