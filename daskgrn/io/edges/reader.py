"""Rankings and gold standards, from our files and other tools'."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.edges.adjacency import Network, is_matrix, listed_edges, matrix_header
from daskgrn.io.edges.signs import signs_in
from daskgrn.io.files import extension, with_path_in_errors
from daskgrn.io.matching import locate
from daskgrn.io.tables import read_parquet, read_table
from daskgrn.io.text import is_number, word
from daskgrn.options import PathLike

MAX_COLUMNS = 1000
# The labels that other tools give our three columns, the most telling first.
LABELS = {
    "regulator": (
        *("regulator", "tf", "transcriptionfactor", "sourcegenesymbol", "source", "gene1", "genea"),
        *("from", "node1", "regulatorygene", "tfname", "regulatorname", "regulatorvalues"),
    ),
    "target": (
        *("targetgenesymbol", "target", "targetgene", "gene2", "geneb", "to", "node2"),
        *("targetname", "targetvalues", "tg", "gene"),
    ),
    "weight": ("weight", "importance", "edgeweight", "likelihood", "score", "mi", "mivalues"),
}
_NAME = r"(gene)?(name|symbol|id|orf|locus(tag)?|entrez(id)?|ensembl(id)?)?"
_ENDS = {
    "regulator": re.compile(rf"\d*(regulator|tf|transcriptionfactor|source){_NAME}"),
    "target": re.compile(rf"\d*((target|regulated|tg){_NAME}|gene(name|symbol|id))"),
}
_ABOUT_ENDS = re.compile(r"tfs?|\D*(regulat|target|factor|gene|source|symbol|node|stream)\D*")
_GOLD_LABELS = ("label", "edge", "isedge", "gold", "truth", "value", "type", "sign")
# Columns in which 0 says something about an edge, and not that there is none.
_ABOUT_EDGES = re.compile(
    r"stimulat|inhibit|activat|repress|directed|count|^n(um)?(ref|source|paper|stud|evid)|evidence"
    r"|reference|pubmed|pmid|distance|^[pq]val|^fdr$|^rank$|^mor$|^mode|confidence|delay|^lag$"
)
_GOLD_MARKS = {
    **dict.fromkeys(("+", "-", "+-", "-+", "+/-", "?", "true", "yes"), "1"),
    **dict.fromkeys(("false", "no"), "0"),
}


def read_edges(
    source: PathLike | pd.DataFrame, *, gold: bool = False, network: Network = ((), ())
) -> pd.DataFrame:
    """A table of regulator, target and weight, then the source's other columns.

    In a gold standard the weight is 1 for an edge and 0 for a listed non-edge. In a ranking it is
    the source's own, and `attrs["ranked_by_row"]` says that the order of the rows is the ranking:
    so it is with no header, with no weights, and with signed weights in order of size.
    The `network` that a gold standard will judge shows which of its columns hold the names.
    """
    with _opened(source, gold) as cells:
        return _edges(cells, gold, network)


def read_network(
    source: PathLike | pd.DataFrame,
    network: Network = ((), ()),
    earlier: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The edges of a prior or a published network, in any form that a gold standard may have.

    Weights keep their size, and are negative for repression; `attrs["signed"]` says whether the
    source tells. An `earlier` result stands, if the `network` knows most of its names.
    """
    if earlier is not None:
        names = pd.concat([earlier["regulator"], earlier["target"]]).unique()
        if 2 * len(locate(names, network[1])) > len(names):
            return earlier
    with _opened(source, True) as cells:
        edges = _edges(cells, True, network, sized=True)
        if (edges := edges[edges["weight"] != 0]).empty:
            raise InputError("The network has no edges.")
        return edges.reset_index(drop=True)


class _Cells(NamedTuple):
    table: pd.DataFrame
    has_header: bool = True
    from_text: bool = False


@contextmanager
def _opened(source: PathLike | pd.DataFrame, gold: bool) -> Iterator[_Cells]:
    """Errors within the block name the file."""
    if isinstance(source, pd.DataFrame):
        yield _Cells(source)
        return
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Edges must be a path or a DataFrame; got {type(source).__name__}.")
    with with_path_in_errors(source):
        if extension(source) in (".parquet", ".pq"):
            yield _Cells(read_parquet(source))
        elif extension(source) == ".sif":
            yield _Cells(_read_sif(source))
        elif extension(source) == ".graphml":
            raise InputError("GraphML is written but not read. Give the edges as a table.")
        else:
            yield _Cells(*_read_text(source, gold), from_text=True)


def _read_text(path: PathLike, gold: bool) -> tuple[pd.DataFrame, bool]:
    def names_both_ends(row: list[str]) -> bool:
        return all(_labelled(row, end) for end in _ENDS)

    table = read_table(path, names_both_ends, "\t;, |")
    if gold and not table.header and (top := matrix_header(table)):
        return table.headed(lambda row: row[1 - table.width :] == top).frame(), True
    if not 2 <= table.width <= MAX_COLUMNS:
        raise InputError(
            f"Its lines have {table.width:,} field(s). An edge is a regulator, a target "
            "and perhaps a weight, separated by tabs or commas."
        )
    cells = table.frame()
    if table.header or len(cells) < 2:
        return cells, bool(table.header)
    top, below = cells.iloc[0].tolist(), cells.iloc[1:6]
    numeric = (top[at] for at in range(2, table.width) if all(map(is_number, below[at])))
    described = all(_ABOUT_ENDS.fullmatch(word(label)) for label in top[:2])
    if described or any(label.replace("_", "").isalpha() and len(label) > 3 for label in numeric):
        return cells[1:].set_axis(top, axis=1), True
    return cells, False


def _read_sif(path: PathLike) -> pd.DataFrame:
    """Each line is a gene, a kind of interaction and any number of targets."""
    rows = read_table(path, separators="\t ").rows()
    edges = [(row[0], target, row[1]) for row in rows for target in row[2:] if target]
    return pd.DataFrame(edges, columns=["regulator", "target", "interaction"])


def _edges(source: _Cells, gold: bool, network: Network, sized: bool = False) -> pd.DataFrame:
    table, has_header, from_text = source
    labelled = all(_labelled(table.columns, end) for end in _ENDS)
    if gold and has_header and not labelled and is_matrix(table):
        table = listed_edges(table, network)
    regulator, target, weight = _roles(table, gold, [*network[0], *network[1]])
    sizes = _sizes(table, weight, has_header) if sized else None
    if gold and weight is not None and not _marks_non_edges(table, weight, has_header):
        weight = None
    ends = {"regulator": table.iloc[:, regulator], "target": table.iloc[:, target]}
    edges = pd.DataFrame({end: _names(names, end) for end, names in ends.items()})
    cells = None if weight is None else table.iloc[:, weight]
    weights = np.ones(len(edges)) if cells is None else _weights(cells, edges, gold)
    edges["weight"] = (weights != 0).astype(float) if gold else weights
    for at, (label, column) in enumerate(table.items()):
        if at not in (regulator, target, weight) and label not in ("", *edges) and has_header:
            parsed = from_text and label != "group"
            edges[label] = (_numbers_if_all(column) if parsed else column).array
    signed = weights.min(initial=0) < 0 and (np.diff(np.abs(weights)) <= 0).all()
    by_row = table.attrs.get("ranked_by_row") or not has_header or cells is None or signed
    edges.attrs = {**table.attrs, "ranked_by_row": bool(by_row and not gold)}
    if sizes is not None:
        others = [item for at, item in enumerate(table.items()) if at not in (regulator, target)]
        signs = signs_in(others)
        edges["weight"] *= sizes if signs is None else signs * np.abs(sizes)
        edges.attrs["signed"] = bool(signs is not None or sizes.min(initial=0) < 0)
    return edges


def _sizes(table: pd.DataFrame, at: int | None, has_header: bool) -> np.ndarray:
    """Each edge's weight, if a column clearly holds them, and otherwise 1."""
    label = "" if at is None else word(table.columns[at])
    named = has_header and label in (*LABELS["weight"], *_GOLD_LABELS, "mor")
    if at is None or not (named or (table.shape[1] == 3 and not _ABOUT_EDGES.search(label))):
        return np.ones(len(table))
    sizes = _as_numbers(table.iloc[:, at], gold=False)
    return sizes if np.isfinite(sizes).all() else np.ones(len(table))


def _labelled(labels: Iterable[object], end: str) -> list[int]:
    """The columns that may hold this end of the edges: the usual labels first, identifiers last."""
    words = [word(label) for label in labels]
    usual = [words.index(label) for label in LABELS[end] if label in words]
    others = [at for at, label in enumerate(words) if _ENDS[end].fullmatch(label)]
    return list(dict.fromkeys(usual + sorted(others, key=lambda at: words[at].endswith("id"))))


def _roles(table: pd.DataFrame, gold: bool, genes: list[str]) -> tuple[int, int, int | None]:
    """The positions of the regulator, the target and the weight: by label, else by order."""

    @cache
    def known(at: int) -> int:
        return len(locate(map(str, table.iloc[:, at].unique()), genes)) if genes else 0

    words = [word(label) for label in table.columns]
    free = [at for at, label in enumerate(words) if label not in ("", "unnamed0")]
    choices = [_labelled(table.columns, end) for end in _ENDS]
    if all(choices):
        regulator, target = (max(found, key=known) if found[1:] else found[0] for found in choices)
    elif len(free) < 2:
        raise InputError(f"Edges need a regulator and a target; got {first_few(table.columns)}.")
    else:
        matching = list(islice(filter(known, free if len(free) > 2 else ()), 2))
        regulator, target = matching if len(matching) == 2 else free[:2]
    labels = LABELS["weight"] + _GOLD_LABELS * gold
    weight = next((words.index(label) for label in labels if label in words), None)
    ends = {regulator, target, *choices[0], *choices[1]} if all(choices) else range(target + 1)
    others = [at for at in free if at not in ends]
    if weight is None and others and _holds_weights(table.iloc[:, others[0]]):
        weight = others[0]
    return regulator, target, weight


def _marks_non_edges(table: pd.DataFrame, at: int, has_header: bool) -> bool:
    """Whether a gold standard's column tells edges from non-edges, or only describes edges."""
    label, counts = word(table.columns[at]), table.iloc[:, at].value_counts()
    numbers = _as_numbers(counts.index.to_series(), gold=True)
    marks = counts.index[np.isin(numbers, (0, 1))].astype(str)
    if _ABOUT_EDGES.search(label) or marks.str.fullmatch(r"[-+/?]+").all():
        return False
    if table.shape[1] <= 3 or label in LABELS["weight"] + _GOLD_LABELS:  # As the manual says.
        return True
    zeros, binary = counts[numbers == 0].sum(), np.isin(numbers, (-1, 0, 1)).all()
    if binary and (not has_header or 2 * zeros > len(table)):
        return True
    if zeros and (binary or 2 * zeros > len(table)):
        raise InputError(
            f"A 0 in column {at + 1} may mark a non-edge, or only describe an edge. Head the "
            "columns regulator, target and label if it marks non-edges; if not, remove the column."
        )
    return False


def _holds_weights(column: pd.Series) -> bool:
    cells = column.head(100).astype(str).str.lower().str.replace(",", ".")
    cells = cells.map(lambda cell: _GOLD_MARKS.get(cell, cell))
    return bool(pd.to_numeric(cells, errors="coerce").notna().any())


def _names(column: pd.Series, end: str) -> pd.Series:
    blank = (column.isna() | (column == "")).to_numpy(bool)
    if blank.any():
        raise InputError(
            f"Edge number {blank.argmax() + 1:,} has no {end}. Name it or remove the row. "
            "(pandas needs keep_default_na=False to read a gene named NA.)"
        )
    codes, distinct = pd.factorize(column)  # Millions of edges share a few thousand names.
    return pd.Series(distinct.astype(str).array.take(codes))


def _as_numbers(cells: pd.Series, gold: bool) -> np.ndarray:
    with suppress(ValueError, TypeError):  # Plain numbers in text need no look at each cell.
        cells = cells.astype("float64[pyarrow]") if cells.dtype.kind == "U" else cells
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.array([_number(str(cell), gold) for cell in distinct], float)[codes]


def _weights(cells: pd.Series, edges: pd.DataFrame, gold: bool) -> np.ndarray:
    weights = _as_numbers(cells, gold)
    if not (finite := np.isfinite(weights)).all():
        at = finite.argmin()
        raise InputError(
            f"Edge number {at + 1:,} ({edges['regulator'][at]} → {edges['target'][at]}) has the "
            f"weight {str(cells.iloc[at])[:40]!r}. It must be a finite number"
            + (", 0 for a non-edge, or + or -." if gold else ".")
        )
    return weights


def _number(cell: str, gold: bool) -> float:
    with suppress(ValueError):
        return float(_GOLD_MARKS.get(cell.lower(), cell) if gold else cell.replace(",", "."))
    return np.nan


def _numbers_if_all(column: pd.Series) -> pd.Series:
    with suppress(ValueError, TypeError):  # Plain fractions need no look at each cell.
        numbers = column.astype("float64[pyarrow]").astype(float)
        if (numbers != numbers.round()).any():
            return numbers
    column = column.astype(object)
    if len(column) and column.isin(["true", "false"]).all():
        return column == "true"
    with suppress(ValueError):
        return pd.to_numeric(column)
    return column
