"""A user's table about the samples, in the order of the expression's samples."""

import os
import re
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.files import extension, with_path_in_errors
from daskgrn.io.labels import heads_names, names_samples
from daskgrn.io.tables import Table, read_parquet, read_table, typed
from daskgrn.io.text import is_number, loose


def read_sample_table(source: Any, samples: pd.Index) -> pd.DataFrame:
    """From a file, or anything that makes a DataFrame. Columns of numbers become numeric."""
    if not isinstance(source, str | os.PathLike):
        return _in_sample_order(_with_names(pd.DataFrame(source)), samples)
    with with_path_in_errors(source):
        if extension(source) in (".parquet", ".pq"):
            return _in_sample_order(_with_names(read_parquet(source)), samples)
        found = read_table(source, lambda row: any(row[1:] or row))
        if found.header is None or not found.head:
            raise InputError("It needs a header, and a row for each sample.")
        found = _with_lowest_header(found, samples)
        table = found.frame().astype(object)
        named = (table.columns != "") | (table != "").any().to_numpy()
        return _in_sample_order(table.loc[:, named], samples)


def _with_lowest_header(table: Table, samples: pd.Index) -> Table:
    """Lines may describe the columns above the one that labels them, as in cBioPortal's tables."""
    rows = [row for row in table.first_rows() if len(row) == table.width]
    for cells in zip(*rows, strict=True):
        labels = [
            at for at, cell in enumerate(cells) if names_samples(cell) and cell not in samples
        ]
        if labels and samples.isin(cells).any():
            return table.headed(rows[labels[-1]].__eq__)
    return table


def _with_names(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.RangeIndex):
        return table
    return table.reset_index(names="", allow_duplicates=True)


def _in_sample_order(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Rows are matched by the column of sample names, or else taken in order."""
    wanted = samples.astype(str)
    columns = [_spelled_as(column, wanted) for _, column in table.items()]
    found = [wanted.isin(column).sum() for column in columns]
    across = wanted.isin(_spelled_as(table.columns.to_series(), wanted)).sum()
    if across > max(*found, len(wanted) // 2):
        return _in_sample_order(_turned(table, wanted), samples)
    at = int(np.argmax(found))
    # Samples that the expression only numbers match by position, unless all their numbers appear.
    numbered = wanted.equals(pd.RangeIndex(len(wanted)).astype(str))
    if len(columns) > 1 and (found[at] == len(wanted) or (not numbered and _names(columns[at]))):
        names = columns[at]
        if not names.is_unique:
            raise InputError(f"Samples are repeated: {first_few(names[names.duplicated()])}.")
        if len(absent := wanted[~wanted.isin(names)]):
            raise InputError(
                f"The table lacks the samples {first_few(absent)}; it has {first_few(names)}."
            )
        table = table.iloc[pd.Index(names).get_indexer(wanted), np.arange(len(columns)) != at]
    elif len(table) == len(wanted):
        table = table.iloc[:, int(len(columns) > 1 and _names(columns[0])) :]
    else:
        raise InputError(
            f"The table has {len(table):,} rows for {len(wanted):,} samples. "
            "Give a header and a row for each sample, with its name in the first column."
        )
    if table.columns.has_duplicates:
        repeated = first_few(map(repr, table.columns[table.columns.duplicated()]))
        raise InputError(f"Each column needs a name of its own, but these repeat: {repeated}.")
    return pd.DataFrame({name: typed(column).array for name, column in table.items()}, samples)


def _names(column: pd.Series) -> bool:
    return column.is_unique and (heads_names(column.name) or not column.map(is_number).all())


def _turned(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """A table with a column for each sample, as one with a row for each."""
    headings = _spelled_as(table.columns.to_series(), samples)
    for at in np.flatnonzero(~headings.isin(samples))[:1]:
        table = table.set_axis(table.iloc[:, at].tolist()).iloc[:, np.arange(len(headings)) != at]
    return table.T.reset_index(names="", allow_duplicates=True)


def _spelled_as(column: pd.Series, samples: pd.Index) -> pd.Series:
    """With the samples' own names where R rewrote either side's, if only one of each fits."""
    names = column.astype(str)
    absent, spare = samples.difference(pd.Index(names)), pd.Index(names).difference(samples)
    if not len(absent) or 2 * len(spare) < len(absent):
        return names
    ours, theirs = (pd.Series(side, side.map(_as_in_r)) for side in (absent, spare))
    ours, theirs = (side[~side.index.duplicated(keep=False)] for side in (ours, theirs))
    shared = ours.index.intersection(theirs.index)
    renamed = dict(zip(theirs[shared], ours[shared], strict=True))
    return names.map(lambda name: renamed.get(name, name))


def _as_in_r(name: str) -> str:
    """R's make.names turns 1-A into X1.A."""
    return re.sub(r"[\W_]", ".", loose(re.sub(r"^X(?=[\d\W_])", "", name)))
