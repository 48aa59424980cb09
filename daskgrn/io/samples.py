"""A user's table about the samples, in the order of the expression's samples."""

import os
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.orientation import heads_names
from daskgrn.io.files import extension, with_path_in_errors
from daskgrn.io.tables import read_table
from daskgrn.io.text import MISSING_MARKS, is_number

_MISSING = MISSING_MARKS - {"None", "none", "-"}  # These three may well name a control group.


def read_sample_table(source: Any, samples: pd.Index) -> pd.DataFrame:
    """From a file, or anything that makes a DataFrame. Columns of numbers become numeric."""
    if not isinstance(source, str | os.PathLike):
        return _in_sample_order(_with_names(pd.DataFrame(source)), samples)
    with with_path_in_errors(source):
        if extension(source) in (".parquet", ".pq"):
            return _in_sample_order(_with_names(pd.read_parquet(source)), samples)
        found = read_table(source, lambda row: any(row[1:] or row))
        if found.header is None or not found.head:
            raise InputError("It needs a header, and a row for each sample.")
        table = found.frame().astype(object)
        named = (table.columns != "") | (table != "").any().to_numpy()
        return _in_sample_order(table.loc[:, named], samples)


def _with_names(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.RangeIndex):
        return table
    return table.reset_index(names="", allow_duplicates=True)


def _in_sample_order(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Rows are matched by the column of sample names, or else taken in order."""
    wanted = samples.astype(str)
    columns = [column.astype(str) for _, column in table.items()]
    found = [wanted.isin(column).sum() for column in columns]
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
    return pd.DataFrame({name: _typed(column).array for name, column in table.items()}, samples)


def _names(column: pd.Series) -> bool:
    return column.is_unique and (heads_names(column.name) or not column.map(is_number).all())


def _typed(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    cells = column.astype(str).mask(column.isna() | column.isin(_MISSING))
    if not all(map(is_number, cells.dropna().unique())):
        return cells
    return pd.to_numeric(cells.str.replace(",", "."))
