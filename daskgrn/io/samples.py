"""A user's table about the samples, in the order of the expression's samples."""

import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.files import extension, with_path_in_errors
from daskgrn.io.labels import heads_names, names_samples, names_times
from daskgrn.io.tables import Table, read_parquet, read_table, typed
from daskgrn.io.text import is_number, loose

_LOOKED_AT = 2000  # Cells of a column, to see whether it names samples.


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
    columns = [column.astype(str) for _, column in table.items()]
    headings = table.columns.to_series().astype(str)
    # Samples that the expression only numbers match by position, unless all their numbers appear.
    numbered = wanted.equals(pd.RangeIndex(len(wanted)).astype(str))
    if not (numbered or any(wanted.isin(column).all() for column in columns)):
        spelled = _speller(wanted)
        columns, headings = list(map(spelled, columns)), spelled(headings)
    found = [0 if numbered and names_times(c.name) else wanted.isin(c).sum() for c in columns]
    if not numbered and wanted.isin(headings).sum() > max([*found, len(wanted) // 2]):
        return _in_sample_order(_turned(table, ~headings.isin(wanted).to_numpy()), samples)
    if not columns:
        raise InputError("The table of the samples has no columns.")
    at = int(np.argmax(found))
    if len(columns) > 1 and (found[at] == len(wanted) or (not numbered and _names(columns[at]))):
        names = columns[at]
        if not names.is_unique:
            raise InputError(f"Samples are repeated: {first_few(names[names.duplicated()])}.")
        if len(absent := wanted[~wanted.isin(names)]):
            raise InputError(
                f"The table lacks the samples {first_few(absent)}; it has {first_few(names)}."
            )
        others = (np.arange(len(columns)) != at) | names_times(names.name)
        table = table.iloc[pd.Index(names).get_indexer(wanted), others]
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
    if not column.is_unique or names_times(column.name):
        return False
    return heads_names(column.name) or not column.map(is_number).all()


def _turned(table: pd.DataFrame, others: np.ndarray) -> pd.DataFrame:
    """With a row for each sample. The first of the `others`, which are no samples, labels them."""
    for at in np.flatnonzero(others)[:1]:
        table = table.set_axis(table.iloc[:, at].tolist()).iloc[:, np.arange(len(others)) != at]
    return table.T.reset_index(names="", allow_duplicates=True)


def _speller(samples: pd.Index) -> Callable[[pd.Series], pd.Series]:
    """Gives a column the samples' own names where R rewrote either, if only one sample fits."""
    exact, forms = set(samples), samples.map(_as_in_r)
    single = ~forms.duplicated(keep=False)
    own = dict(zip(forms[single], samples[single], strict=True))

    def spelled(names: pd.Series) -> pd.Series:
        if not any(_as_in_r(name) in own for name in names.head(_LOOKED_AT)):
            return names
        taken = exact.intersection(names)
        fits = ((name, own.get(_as_in_r(name), name)) for name in names)
        renamed = [name if name in exact or fit in taken else fit for name, fit in fits]
        return pd.Series(renamed, names.index, name=names.name)

    return spelled


def _as_in_r(name: str) -> str:
    """R's make.names turns 1-A into X1.A."""
    return re.sub(r"[\W_]", ".", loose(re.sub(r"^X(?=[\d\W_])", "", str(name))))
