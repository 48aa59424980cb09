"""A gold standard that is a matrix of regulators and targets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.io.matching import locate
from daskgrn.io.text import is_number, word

Network = tuple[Sequence[str], Sequence[str]]  # The names of its regulators and of its targets.

_SIDES = {
    **dict.fromkeys(("regulator", "tf", "transcriptionfactor", "source", "from"), True),
    **dict.fromkeys(("target", "targetgene", "to"), False),
}


def is_matrix(table: pd.DataFrame) -> bool:
    """Whether it has a row for each name, and numbers that are too few to be names themselves."""
    table = _indexed(table)
    if table.shape[1] < 2 or not table.index.is_unique:
        return False
    corner = table.iloc[:50, :50].astype(str).to_numpy()
    numbers = all(is_number(cell) or cell in ("True", "False") for cell in corner.ravel())
    return numbers and any(cell.strip("0.") in ("", "False") for cell in corner[:, 0])


def listed_edges(table: pd.DataFrame, network: Network) -> pd.DataFrame:
    """Its non-zero cells, as regulators and targets."""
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
    return pd.DataFrame({"regulator": down, "target": across})


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    if table.index.dtype.kind not in "iu" or not table.shape[1]:
        return table
    return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))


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
