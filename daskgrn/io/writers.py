"""Result tables, written page by page as delimited text, Parquet or GraphML."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from html import escape
from itertools import chain, groupby
from typing import IO, Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskgrn.errors import InputError
from daskgrn.execution.resources import local_cores
from daskgrn.execution.threads import in_threads
from daskgrn.io.files import extension
from daskgrn.io.output import check_file_destination, open_output
from daskgrn.io.text import CONTROL, FORMULA
from daskgrn.options import PathLike, TableFormat

ROWS_AT_ONCE = 1 << 18
CELLS_AT_ONCE = 1 << 23
TEXT_CELLS_AT_ONCE = 1 << 20  # For each thread.
_FEWEST_SHARED_CELLS = 1 << 17
_NOT_PLAIN = re.compile(r"[^\w. -]| -")  # Every format spells the other names as they are.
_BY_EXTENSION = {".pq": "parquet"} | {f".{format}": format for format in get_args(TableFormat)}
# Tab-separated text under one of these names would mislead the program that opens it.
_NOT_WRITTEN = {
    *(".xlsx", ".xls", ".json", ".h5", ".h5ad", ".loom", ".rds", ".feather", ".gml", ".gexf"),
    *(".zarr", ".bgz", ".bz2", ".xz", ".zip", ".zst"),
}


def format_of(path: PathLike) -> str:
    return _BY_EXTENSION.get(extension(path), "tsv")


def check_output(path: PathLike, inputs: Iterable[Any]) -> None:
    """Refuse, before any work, a table that cannot be written or would replace an input."""
    target = check_file_destination(path, inputs)
    if {target.suffix.lower(), extension(target)} & _NOT_WRITTEN:
        raise InputError(
            f"Cannot write {path}: use .tsv, .csv or .parquet, or for edges .sif or .graphml. "
            "Text may end in .gz."
        )


def write_table(
    pages: Iterable[pd.DataFrame], path: PathLike, format: str | None = None, header: bool = True
) -> None:
    """Write the pages of a table as Parquet, CSV or else TSV; by default, by the extension."""
    format = format or format_of(path)
    with open_output(path) as file:
        if format == "parquet":
            write_parquet(pages, file)
        else:
            write_text(pages, file, "," if format == "csv" else "\t", header)


def write_text(
    pages: Iterable[pd.DataFrame], file: IO[bytes], separator: str, header: bool
) -> None:
    """Files with a header quote names as CSV does; the tools that read the others never unquote."""
    spell = partial(_quoted, separator) if header else bare
    slices = _slices(pages, TEXT_CELLS_AT_ONCE, local_cores())
    if (first := next(slices, None)) is None:
        return
    if header:
        file.write(f"{separator.join(spell(str(name)) for name in first.columns)}\n".encode())
    for lines in in_threads(partial(_lines, separator, spell), chain([first], slices)):
        file.write(lines)


def _lines(separator: str, spell: Callable[[str], str], page: pd.DataFrame) -> Any:
    cells, start = [], 0
    for dtype, run in groupby(page.dtypes):
        columns = page.iloc[:, start : start + len(list(run))]
        start += columns.shape[1]
        if dtype in (np.float32, np.float64) and columns.shape[1] > 1:
            cells.append(_joined_numbers(columns.to_numpy(), separator))
        else:
            cells += [_cells(column, spell) for _, column in columns.items()]
    parts = [part for column in cells for part in (column, separator)]
    return _bytes_of([*parts[:-1], "\n"])


def _joined_numbers(values: np.ndarray, separator: str) -> pa.Array:
    """A string for each row. A matrix has too many columns to take one by one."""
    cells = pa.array(values.ravel(), from_pandas=True).cast(pa.string()).fill_null("")
    ends = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return pc.binary_join(pa.ListArray.from_arrays(ends, cells), separator)


def write_parquet(pages: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    import pyarrow.parquet

    tables = (
        pa.table({str(name): _column(column) for name, column in page.items()})
        for page in _slices(pages)
    )
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def write_graphml(pages: Iterable[pd.DataFrame], file: IO[bytes], directed: bool) -> None:
    """GraphML lets nodes and edges alternate, so each page declares its new genes."""
    declared: set[str] = set()
    for number, page in enumerate(_slices(pages)):
        attributes = page.iloc[:, 2:]
        if not number:
            file.write(_graphml_head(attributes, directed).encode())
        for name in map(str, pd.unique(page.iloc[:, :2].to_numpy(object).ravel())):
            if name not in declared:
                declared.add(name)
                file.write(f'<node id="{_xml(name)}"/>\n'.encode())
        regulators, targets = (_cells(page[end], _xml) for end in ("regulator", "target"))
        parts = ['<edge source="', regulators, '" target="', targets, '">']
        for key, (_, column) in enumerate(attributes.items()):
            parts.append(
                _joined([f'<data key="d{key}">', _cells(column, _xml), "</data>"], "emit_null")
            )
        file.write(_bytes_of([*parts, "</edge>\n"]))
    file.write(b"</graph>\n</graphml>\n")


def _graphml_head(attributes: pd.DataFrame, directed: bool) -> str:
    types = {"f": "double", "i": "long", "u": "long", "b": "boolean"}
    keys = "".join(
        f'<key id="d{key}" for="edge" attr.name="{_xml(str(name))}" '
        f'attr.type="{types.get(column.dtype.kind, "string")}"/>\n'
        for key, (name, column) in enumerate(attributes.items())
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{keys}'
        f'<graph edgedefault="{"directed" if directed else "undirected"}">\n'
    )


def _slices(
    pages: Iterable[pd.DataFrame], cells: int = CELLS_AT_ONCE, shares: int = 1
) -> Iterator[pd.DataFrame]:
    """Of at most this many cells. Unless a page is small, it gives at least `shares`."""
    for page in pages:
        most = min(cells, max(_FEWEST_SHARED_CELLS, page.size / shares))
        rows = min(ROWS_AT_ONCE, math.ceil(most / max(1, page.shape[1])))
        for start in range(0, max(1, len(page)), rows):
            yield page.iloc[start : start + rows]


def _column(column: pd.Series, spell: Callable[[str], str] = str) -> pa.Array:
    """Numbers as they are, and anything else as text, each distinct value spelled once."""
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    codes, distinct = pd.factorize(column)
    texts = list(map(str, distinct.tolist()))
    plain = not _NOT_PLAIN.search(" ".join(["", *texts]))
    spelled = pa.array(texts if plain else list(map(spell, texts)), pa.string())
    return spelled.take(pa.array(codes, mask=codes < 0))


def _cells(column: pd.Series, spell: Callable[[str], str]) -> pa.Array:
    """Arrow writes the fewest digits that read back as the same number."""
    return _column(column, spell).cast(pa.string())


def _joined(parts: list[Any], nulls: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "", null_handling=nulls)


def _bytes_of(parts: list[Any]) -> Any:
    if not len(rows := _joined(parts, "replace")):
        return b""
    _, offsets, characters = rows.buffers()
    return characters[: int(np.frombuffer(offsets, np.int32)[len(rows)])]


def _printable(name: str) -> str:
    if CONTROL.search(name):
        raise InputError(
            f"The name {name[:60]!r} holds a control character. Write Parquet instead."
        )
    return name


def _quoted(separator: str, name: str) -> str:
    if separator == "," and re.match(FORMULA, name):
        name = f"'{name}"
    if '"' in _printable(name) or separator in name:
        return '"' + name.replace('"', '""') + '"'
    return name


def bare(name: str) -> str:
    if "\t" in _printable(name) or name.startswith('"'):
        raise InputError(
            f"This format cannot hold the name {name[:60]!r}, which has a tab or starts with a "
            "quote. Rename the gene, or choose another format."
        )
    return name


def _xml(name: str) -> str:
    return escape(_printable(name)).replace("\t", "&#9;")
