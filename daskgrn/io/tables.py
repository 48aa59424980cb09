"""The one reader of tables that are not matrices: edges, samples, gene lists and gene sets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskgrn.errors import InputError
from daskgrn.io.files import extension, parsing
from daskgrn.io.text import (
    BLANK,
    FORMULA,
    MISSING_MARKS,
    Line,
    fields,
    filled_lines,
    is_comment,
    is_number,
    usual_width,
)
from daskgrn.io.workbook import table_text
from daskgrn.options import PathLike

MAX_COLUMNS = 100_000
_HEAD_LINES, _TITLE_LINES = 200, 20
_MISSING = MISSING_MARKS - {"None", "none", "-"}  # These three may well name a control group.


@dataclass(frozen=True)
class Table:
    """A table whose layout is known. Its body is read once, by `rows` or by `frame`."""

    header: list[str] | None
    separator: str
    width: int  # Of most rows.
    head: list[Line]  # The first lines of the body.
    chunks: Iterator[str]  # All the text.
    is_csv: bool

    def headed(self, is_header: Callable[[list[str]], bool]) -> "Table":
        """With the first row that `is_header` as its header, if one is. Titles may stand above."""
        for at, line in enumerate(self.head[:_TITLE_LINES]):
            row = fields(line.text, self.separator)
            row = [""] * (len(row) == self.width - 1) + row  # R leaves out the row names' label.
            remark = line.text.startswith("# ")
            if len(row) >= self.width and not remark and is_header(row[: self.width]):
                return replace(self, header=row[: self.width], head=self.head[at + 1 :])
        return self

    def first_rows(self) -> list[list[str]]:
        """A look at the body, which leaves it unread."""
        lines = (line for line in self.head[:_TITLE_LINES] if not is_comment(line.text))
        return [fields(line.text, self.separator) for line in lines]

    def rows(self) -> Iterator[list[str]]:
        """The fields of each line, however many it has."""
        first = self.head[0].number if self.head else None
        lines = (line for line in filled_lines(self.chunks) if first and line.number >= first)
        return (fields(line.text, self.separator) for line in lines if not is_comment(line.text))

    def frame(self) -> pd.DataFrame:
        """The full rows as text, below any titles. Without a header the columns are numbered."""
        full = [line.number for line in self.head if self._is_full(line.text)]
        if self.head and not full:
            raise InputError(f"No line is a whole row; one is {self.head[-1].text[:60]!r}.")
        if not full:
            return pd.DataFrame(columns=self.header, dtype=pd.ArrowDtype(pa.string()))
        start = self.head[0].number if self.header else full[0]
        first = (next(self.chunks) + "\n").split("\n", start - 1)[-1]
        table = pa.concat_tables(self._parsed(chain([first], self.chunks), start))
        if self.is_csv:  # Undo our guard against formulas.
            columns = [
                pc.replace_substring_regex(c, f"^'({FORMULA})", r"\1") for c in table.columns
            ]
            table = pa.table(columns, table.column_names)
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
        return frame.set_axis(self.header or range(self.width), axis=1)

    def _is_full(self, text: str) -> bool:
        row = fields(text, self.separator)
        if len(row) != self.width or sum(map(bool, row)) < min(2, self.width):
            return False
        # A name may start with #, but then a number follows it.
        return not is_comment(text) or (not text.startswith("# ") and any(map(is_number, row[2:])))

    def _parsed(self, chunks: Iterator[str], start: int) -> Iterator[pa.Table]:
        keys = [str(at) for at in range(self.width)]
        for chunk in chunks:
            try:
                if self.separator == " " or "#" in chunk:
                    raise pa.ArrowInvalid("only a line at a time can be read")
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(chunk.encode()),
                    pyarrow.csv.ReadOptions(use_threads=False, column_names=keys),
                    pyarrow.csv.ParseOptions(delimiter=self.separator),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
                )
                cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
                filled = pc.not_equal(pc.binary_join_element_wise(*cells, ""), "")
                yield pa.table(cells, keys).filter(filled)
            except pa.ArrowInvalid:
                rows = list(self._checked_rows(chunk, start))
                cells = [pa.array([row[at] for row in rows], pa.string()) for at in map(int, keys)]
                yield pa.table(cells, keys)
            start += chunk.count("\n")

    def _checked_rows(self, chunk: str, start: int) -> Iterator[list[str]]:
        for number, text in enumerate(chunk.split("\n"), start):
            if not text.strip(BLANK) or (is_comment(text) and not self._is_full(text)):
                continue
            row = fields(text, self.separator)
            if len(row) < min(self.width, 3) or any(row[self.width :]):
                raise InputError(
                    f"Line {number} ({text[:60]!r}) has {len(row)} field(s), but the table has "
                    f"{self.width}. The file is cut short, or a name holds a separator."
                )
            yield row + [""] * (self.width - len(row))


def read_table(
    path: PathLike,
    is_header: Callable[[list[str]], bool] = lambda row: False,
    separators: str = "\t;,",
) -> Table:
    """A text file or a workbook's sheet. Titles above a row that `is_header` are skipped."""
    chunks = table_text(path)
    first = next(chunks, "")
    head = list(islice(filled_lines([first]), _HEAD_LINES))
    if not (texts := [line.text for line in head if not is_comment(line.text)]):
        raise InputError("It is empty.")
    # Names may hold spaces, so by default these divide only a lone line or R's quoted columns.
    spaced = len(texts) == 1 or '" "' in texts[-1]
    separator = _separator(texts, separators + " " * spaced)
    width = usual_width([fields(text, separator) for text in texts[-_TITLE_LINES:]])
    if width > MAX_COLUMNS:
        raise InputError(f"It has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    table = Table(None, separator, width, head, chain([first], chunks), extension(path) == ".csv")
    return table.headed(is_header)


def _separator(texts: Sequence[str], choices: str) -> str:
    """Of those that divide most lines, the first that gives the most lines of one width."""

    def evenness(separator: str) -> tuple[int, bool, int]:
        rows = [row for text in texts if len(row := fields(text, separator)) > 1]
        if 2 * len(rows) <= len(texts):
            return 0, separator == "\t", 0
        width = usual_width(rows)
        # Commas and semicolons each make lists within the other's fields.
        return list(map(len, rows)).count(width), separator == "\t", width * (separator in ";,")

    return max("\t" + choices, key=evenness)


def read_parquet(path: PathLike) -> pd.DataFrame:
    with parsing():
        return pd.read_parquet(Path(path).expanduser())


def typed(column: pd.Series) -> pd.Series:
    """A column of text as numbers if it holds only those, and with its missing cells marked."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    cells = column.astype(str).mask(column.isna() | column.isin(_MISSING))
    if not all(map(is_number, cells.dropna().unique())):
        return cells
    return pd.to_numeric(cells.astype(object).map(_with_point, na_action="ignore"))


def _with_point(number: str) -> str:
    return number.replace(",", ".")
