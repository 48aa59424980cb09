"""A table of activities, samples × regulators, and its statistics by group."""

import os
from typing import Any, NamedTuple

import pandas as pd

from daskgrn.errors import InputError
from daskgrn.expression import labels_in
from daskgrn.io.files import extension, with_path_in_errors
from daskgrn.io.samples import read_sample_table
from daskgrn.io.tables import read_parquet, read_table, typed


class GroupActivities(NamedTuple):
    """Groups × regulators, and the number of samples in each group."""

    means: pd.DataFrame
    deviations: pd.DataFrame
    samples: pd.Series


def read_activities(source: Any) -> pd.DataFrame:
    """A result of `activity`, or its file. A sample without activities has NaN."""
    if isinstance(source, pd.DataFrame):
        return _numeric(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Activities must be a path or a DataFrame; got {type(source).__name__}.")
    with with_path_in_errors(source):
        if extension(source) in (".parquet", ".pq"):
            return _numeric(read_parquet(source))
        table = read_table(source, lambda row: any(row[1:])).frame()
        return _numeric(table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0], object)))


def _numeric(table: pd.DataFrame) -> pd.DataFrame:
    if (
        table.shape[1]
        and isinstance(table.index, pd.RangeIndex)
        and table.dtypes.iloc[0].kind != "f"
    ):
        table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0], object))
    if table.empty or table.columns.has_duplicates:
        raise InputError(
            "Activities need a row for each sample, and one column for each regulator."
        )
    columns = {}
    for name, column in table.items():
        try:
            columns[name] = column.astype("float32[pyarrow]").astype("float32").array
        except (ValueError, TypeError):  # Empty cells, or decimal commas.
            if (cells := typed(column.astype(object))).dtype.kind not in "iuf":
                raise InputError(
                    f"The column {name} holds text. Activities have samples in rows, named in the "
                    "first column, and regulators in the others."
                ) from None
            columns[name] = cells.astype("float32").array
    return pd.DataFrame(columns, table.index)


def activities_by_group(activities: Any, groups: Any, sample_table: Any = None) -> GroupActivities:
    """`groups` is a label for each sample, or a column of `sample_table` or of an AnnData."""
    table = read_activities(activities)
    if isinstance(groups, str):
        if sample_table is None:
            raise InputError(f"Give the `sample_table` that has the column {groups}.")
        about = read_sample_table(getattr(sample_table, "obs", sample_table), table.index)
    else:
        groups, about = "group", read_sample_table(pd.Series(groups).to_frame("group"), table.index)
    grouped = table.groupby(labels_in(about, groups).values, observed=True)
    parts = grouped.mean(), grouped.std().fillna(0), grouped.size()
    return GroupActivities(*(part.set_axis(part.index.astype(str)) for part in parts))
