"""Spreadsheets, turned into the text that the table readers know."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from daskgrn.errors import InputError, first_few
from daskgrn.io.files import (
    check_expansion,
    check_layer,
    extension,
    open_bytes,
    parsing,
    require,
    text_chunks,
    unpacked,
)
from daskgrn.io.text import is_number
from daskgrn.options import PathLike

MAX_SHEET_CELLS = 100_000_000
_OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"


def table_text(path: PathLike, layer: str | None = None) -> Iterator[str]:
    """The chunks of a text file, or a workbook's sheet as tab-separated text."""
    path = Path(path).expanduser()
    if _is_workbook(path):
        with unpacked(path) as plain:
            return _as_text(_sheet(plain, layer))
    check_layer(layer)
    return text_chunks(path)


def _is_workbook(path: Path) -> bool:
    if extension(path) != ".xls":
        return extension(path) in (".xlsx", ".xlsm")
    with open_bytes(path) as file:  # Many pipelines give this extension to plain text.
        return file.read(4) == _OLD_EXCEL_SIGNATURE


def _sheet(path: Path, layer: str | None) -> Any:
    calamine = require("python_calamine", "excel")
    if path.suffix.lower() != ".xls":
        _check_extent(path)
    with parsing(), calamine.CalamineWorkbook.from_path(str(path)) as book:
        names = book.sheet_names
        names = names if layer is None else [check_layer(layer, names)]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    tables = [sheet for sheet in sheets if sheet.height and _holds_values(sheet)]
    if len(tables) > 1:
        found = first_few((sheet.name for sheet in tables), 20)
        raise InputError(f"Several sheets hold tables: {found}. Choose one with `layer`.")
    return (tables or sheets)[0]


def _holds_values(sheet: Any) -> bool:
    rows = islice(sheet.iter_rows(), 100)
    return sum(sum(is_number(str(cell)) for cell in row) > 1 for row in rows) > 1


def _check_extent(path: Path) -> None:
    """The library allocates the rectangle around all cells, however few there are."""
    with parsing(), zipfile.ZipFile(path) as archive:
        check_expansion(path.stat().st_size, sum(part.file_size for part in archive.infolist()))
        for name in filter(re.compile(r"worksheets/[^/]+\.xml$").search, archive.namelist()):
            rows = columns = 0
            with archive.open(name) as part:
                while xml := part.read(1 << 24):
                    for letters in set(re.findall(rb' r="([A-Z]+)', xml)):
                        places = enumerate(reversed(letters))
                        columns = max(columns, sum((c - 64) * 26**p for p, c in places))
                    rows = max([rows, *map(int, set(re.findall(rb' r="[A-Z]*([0-9]+)', xml)))])
            if rows * columns > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet spans {rows:,} × {columns:,} cells, past the limit of "
                    f"{MAX_SHEET_CELLS:,}. Delete stray cells, or save the table as text."
                )


def _as_text(sheet: Any) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for number, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        dates = [cell for cell in row if isinstance(cell, datetime.date)]
        if dates and sum(cell != "" for cell in row) > 2:
            raise InputError(
                f"Row {number} holds the date {dates[0]}. Excel turns gene names such as SEPT2 "
                "into dates: format the cell as text and type the name again."
            )
        writer.writerow(
            str(cell).removesuffix(".0") if type(cell) is float else cell for cell in row
        )
    yield text.getvalue()
