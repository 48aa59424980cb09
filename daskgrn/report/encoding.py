"""Tables as the page holds them: columns of packed numbers, with each name stored once."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

ENDS = ("regulator", "target")


def packed(values: Any) -> dict[str, str]:
    """For a JavaScript typed array, in the smallest type that keeps seven digits."""
    values = np.asarray(values)
    if values.dtype.kind in "iu":
        kind, code = ("Uint16", "<u2") if values.max(initial=0) < 1 << 16 else ("Uint32", "<u4")
    else:
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        fits = sizes.min(initial=1) > 1e-37 and sizes.max(initial=1) < 1 << 24
        kind, code = ("Float32", "<f4") if fits else ("Float64", "<f8")
    return {"type": kind, "bytes": base64.b64encode(values.astype(code).tobytes()).decode()}


class Genes:
    """The names in all of a page's tables. A gene is known by its place among them."""

    def __init__(self) -> None:
        self.names = pd.Index([], dtype=object)

    def places(self, names: Any) -> np.ndarray:
        codes, distinct = pd.factorize(names)
        distinct = pd.Index(list(map(str, distinct)), dtype=object)
        self.names = self.names.append(distinct).unique()
        return self.names.get_indexer(distinct)[codes]


def encoded_pairs(
    table: pd.DataFrame, parts: np.ndarray, genes: Genes, glossary: Mapping[str, tuple[str, str]]
) -> dict[str, Any]:
    """A table of pairs whose `parts`, such as groups, are numbered in order and lie together."""
    columns = [
        _column(str(name), column, *glossary.get(str(name), (str(name), "")))
        for name, column in table.drop(columns=list(ENDS)).items()
    ]
    ends = {end: packed(genes.places(table[end])) for end in ENDS}
    return {**ends, "part": packed(parts), "columns": columns}


def _column(name: str, column: pd.Series, heading: str, meaning: str) -> dict[str, Any]:
    about = {"name": name, "heading": heading, "meaning": meaning}
    if column.dtype.kind in "iuf":
        return about | {"values": packed(column.to_numpy(float, na_value=np.nan))}
    codes, levels = pd.factorize(column)
    words = [str(v).lower() if isinstance(v, bool | np.bool_) else str(v) for v in levels]
    return about | {"values": packed(codes + 1), "levels": ["", *words]}


def parts_of(table: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, list[list[str]]]:
    """Each row's part, and each part's labels in those of `columns` that the table has."""
    if not (columns := [name for name in columns if name in table]) or not len(table):
        return np.zeros(len(table), int), [[]]
    parts = table.groupby(columns, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    firsts = np.unique(parts, return_index=True)[1]
    return parts, table[columns].iloc[firsts].astype(str).to_numpy().tolist()


def best_rows(parts: np.ndarray, scores: np.ndarray, limit: int) -> np.ndarray:
    """Up to `limit` rows, by part and then by falling score. The parts share the limit evenly."""
    order = np.lexsort((-scores, parts))
    ranks = np.arange(len(order)) - np.searchsorted(parts[order], parts[order])
    return order[np.sort(np.argsort(ranks, kind="stable")[:limit])]
