"""Edges in the layout of the tool that comes next, as a table or a file."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.output import open_output
from daskgrn.io.writers import bare, format_of, write_graphml, write_table
from daskgrn.options import PathLike

log = logging.getLogger("daskgrn")

COLUMNS = ["regulator", "target", "weight"]
SIGNED = ("pyviper", "decoupler")
_HEADERLESS = ("dream", "viper", "sif")
_ANY_CONTAINER = ("scenic", "pyviper", "decoupler")  # Their readers take TSV, CSV or a DataFrame.
_RENAMED = {
    "scenic": ["TF", "target", "importance"],
    "beeline": ["Gene1", "Gene2", "EdgeWeight"],
    "dream": COLUMNS,
}


def is_directed(edges: pd.DataFrame) -> bool:
    marks = check_edges(edges).get("undirected", pd.Series([], dtype=bool)).dropna()
    return not marks.all() if len(marks) else bool(edges.attrs.get("directed", True))


def formatted_pages(pages: Iterable[pd.DataFrame], format: str) -> Iterator[pd.DataFrame]:
    """Consecutive pages of one table, the strongest edges first, each laid out as `format`.

    The signed formats need the column `correlation`.
    """
    strongest = 0.0
    for number, page in enumerate(map(check_edges, pages)):
        strongest = max(strongest, np.abs(page["weight"].to_numpy(float)).max(initial=0))
        if format == "viper" and "mi" not in page and not number:
            log.info("These edges have no mi column, so their weights stand in for MI.")
        formatted = _formatted(page, format, strongest or 1.0)
        yield formatted.assign(group=page["group"]) if "group" in page else formatted


def check_edges(edges: Any) -> pd.DataFrame:
    if not isinstance(edges, pd.DataFrame) or not set(COLUMNS) <= set(edges.columns):
        found = (
            first_few(edges.columns) if isinstance(edges, pd.DataFrame) else type(edges).__name__
        )
        raise InputError(f"Edges must be a DataFrame of {', '.join(COLUMNS)}; got {found}.")
    return edges


def _formatted(edges: pd.DataFrame, format: str, strongest: float) -> pd.DataFrame:
    regulator, target, weight = (edges[name] for name in COLUMNS)
    if format in _RENAMED:
        return edges[COLUMNS].set_axis(_RENAMED[format], axis=1)
    if format == "viper":
        return edges[COLUMNS[:2]].assign(mi=edges.get("mi", weight))
    if format == "sif":
        interaction = "regulates" if is_directed(edges) else "associates"
        return pd.DataFrame({"regulator": regulator, "interaction": interaction, "target": target})
    if format == "pyviper":
        mode = edges["correlation"].astype(np.float32)
        likelihood = (weight.abs().astype(float) / strongest).astype(np.float32)
        return edges[COLUMNS[:2]].assign(mor=mode, likelihood=likelihood)
    if format == "decoupler":
        signed = weight.abs().where(edges["correlation"] >= 0, -weight.abs())
        return pd.DataFrame({"source": regulator, "target": target, "weight": signed})
    return edges[[*COLUMNS, *edges.columns.drop(COLUMNS)]]


def write_edge_pages(pages: Iterable[pd.DataFrame], path: PathLike, format: str | None) -> None:
    """Stream consecutive pages of one table to a file."""
    format, pages = format or format_of(path), iter(pages)
    first = next(pages, pd.DataFrame(columns=COLUMNS).astype({"weight": np.float32}))
    if format in SIGNED and not len(first):
        first = first.assign(correlation=first["weight"])
    formatted = formatted_pages(chain([first], pages), format)
    if format == "graphml":
        with open_output(path) as file:
            write_graphml(formatted, file, is_directed(first))
    else:
        container = None if format in _ANY_CONTAINER else format
        write_table(formatted, path, container, header=format not in _HEADERLESS)


def check_gene_names(genes: Iterable[str], path: PathLike, format: str | None = None) -> None:
    """Refuse, before any work, a name that the output could not hold."""
    for name in genes if (format or format_of(path)) in _HEADERLESS else ():
        bare(name)
