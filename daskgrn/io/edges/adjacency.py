"""A gold standard that is a matrix of regulators and targets."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.expression.orientation import TOTALS
from daskgrn.io.matching import locate
from daskgrn.io.tables import Table
from daskgrn.io.text import is_number, is_text, word

Network = tuple[Sequence[str], Sequence[str]]  # The names of its regulators and of its targets.

_SIDES = {
    **dict.fromkeys(("regulator", "tf", "transcriptionfactor", "source", "from"), True),
    **dict.fromkeys(("target", "targetgene", "to"), False),
}


def matrix_header(table: Table) -> list[str] | None:
    """The labels above the first rows that hold only numbers after their name, if it has such."""
    rows = [row for row in table.first_rows() if len(row) >= table.width - 1]
    for top, row in pairwise(rows):
        cells, labels = row[1:], top[1 - table.width :]
        if sum(map(is_number, cells)) > 1 and not any(map(is_text, cells)):
            named = not any(map(is_number, labels)) or len(top) < table.width or not top[0]
            if named and sum(map(bool, labels)) >= sum(map(bool, cells)):
                return labels
            if not named:
                break
    return None


def is_matrix(table: pd.DataFrame) -> bool:
    """Whether it has a row for each name, and then numbers that cannot be names themselves."""
    table = _indexed(table)
    if table.shape[1] < 2 or not table.index.is_unique:
        return False
    cells = table.iloc[:50, :2].astype(str).replace({"True": "1", "False": "0"}).to_numpy()
    if any(map(is_text, cells.ravel())):
        return False
    first = pd.to_numeric(cells[:, 0], errors="coerce")
    return bool((first < 1).any() or (first % 1).any() or (first == 1).all())


def listed_edges(table: pd.DataFrame, network: Network) -> pd.DataFrame:
    """Its non-zero cells, as regulators, targets and weights."""
    table = _indexed(table)
    try:
        values = table.to_numpy().astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Each cell of a matrix of edges must be a number ({error}).") from error
    if np.isnan(values).any():
        raise InputError("The matrix of edges has missing cells. Write 0 where there is no edge.")
    down, across = (
        axis.astype(str)[at] for axis, at in zip(table.axes, values.nonzero(), strict=True)
    )
    if not _regulators_in_rows(table, down, across, network):
        down, across = across, down
    return pd.DataFrame({"regulator": down, "target": across, "weight": values[values != 0]})


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    """With the rows' names as the index, and without totals."""
    if table.index.dtype.kind in "iu" and table.shape[1]:
        table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
    return table.loc[~table.index.isin(TOTALS), ~table.columns.isin([*TOTALS, ""])]


def _regulators_in_rows(
    table: pd.DataFrame, down: pd.Index, across: pd.Index, network: Network
) -> bool:
    """By the corner, else by where the network's regulators are, else by the shorter side."""
    if (corner := word(table.index.name).removesuffix("s")) in _SIDES:
        return _SIDES[corner]

    def regulating(names: pd.Index) -> float:
        present = locate(names.unique(), dict.fromkeys([*network[0], *network[1]]))
        return len(locate(present, network[0])) / max(1, len(present))

    shares = regulating(down), regulating(across)
    if max(shares) == 1 and min(shares) <= 0.5:
        return shares[0] == 1
    if table.shape[0] != table.shape[1]:
        return table.shape[0] < table.shape[1]
    if set(zip(down, across, strict=True)) == set(zip(across, down, strict=True)):
        return True
    raise InputError(
        "Nothing says whether the matrix's rows or its columns are the regulators. "
        "Write 'regulator' or 'target' in the corner, to say what the rows are."
    )
