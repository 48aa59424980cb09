"""Where a text table's header, names and values are, judged from its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, takewhile

from daskgrn.errors import InputError
from daskgrn.io.expression.orientation import heads_names, is_annotation
from daskgrn.io.text import (
    MISSING_MARKS,
    SEPARATORS,
    Line,
    fields,
    is_comment,
    is_number,
    is_text,
    usual_width,
    word,
)

_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_NO_TABLE = "It holds no table of numbers. Expression needs a header and rows of values."


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # A label for every field of a row.
    first_line: int  # The number of the first line of values.
    names: int | None  # The column of the rows' names.
    values: list[int]
    decimal: str = "."
    has_header: bool = True

    @property
    def annotations(self) -> list[str]:
        used = {self.names, *self.values}
        return [label for at, label in enumerate(self.header) if label and at not in used]


def find_layout(head: Sequence[Line], genes_in: str | None) -> Layout:
    separator = _separator([line.text for line in head if not is_comment(line.text)][-5:])
    rows = [fields(line.text, separator) for line in head]
    start, width = _table_start(head, rows)
    columns = list(zip(*(row for row in rows[start + 1 :] if len(row) == width), strict=True))
    if not columns:
        raise InputError(_NO_TABLE)
    top = _full_header(head[start], separator, columns)
    texts = {at for at, cells in enumerate(columns) if _holds_text(cells)}
    used = [at for at in range(width) if top[at] or any(columns[at])]
    names = _names_column(top, columns, used, texts, genes_in)
    values = _value_columns(top, [at for at in used if at not in texts], names)
    if not values:
        raise InputError(_NO_TABLE)
    cells = [cell for at in values for cell in columns[at]]
    corner = None if names is None else top[names]
    has_header = _is_header([top[at] for at in values], corner, cells, head[start].number)
    if not has_header:
        top = [str(at - values[0]) if at in values else "" for at in range(width)]
    first_line = head[start].number + has_header
    return Layout(separator, top, first_line, names, values, _decimal(cells, separator), has_header)


def _separator(texts: Sequence[str]) -> str:
    """The one that sets most numbers apart, above all at the ends of the lines.

    Annotation may list numbers too, as featureCounts does with exons, but it comes first.
    """

    def numbers(separator: str) -> tuple[float, float]:
        rows = [[cell.strip(' "') for cell in text[-2000:].split(separator)] for text in texts]
        ends = [takewhile(lambda cell: not is_text(cell), reversed(row)) for row in rows]
        worth = 0.5 if separator == " " else 1  # Names hold spaces too.
        last, every = (sum(map(is_number, chain(*cells))) for cells in (ends, rows))
        return worth * last * (last > len(rows)), worth * every

    return max(SEPARATORS, key=numbers)


def _table_start(head: Sequence[Line], rows: list[list[str]]) -> tuple[int, int]:
    """The position of the first row under any titles and comments, and the table's width."""
    plain = [at for at, line in enumerate(head) if not is_comment(line.text)]
    numeric = [rows[at] for at in plain if any(map(is_number, rows[at]))]
    if not numeric:
        raise InputError(_NO_TABLE)
    width = usual_width(numeric[-20:])
    filled = max(sum(map(bool, row)) for row in numeric if len(row) == width)

    def is_title(row: list[str]) -> bool:
        return 2 * sum(map(bool, row)) <= filled and (len(row) != width or not _has_values(row))

    start = next(at for at in plain if not is_title(rows[at]))
    above = rows[start - 1] if start and is_comment(head[start - 1].text) else []
    # A header may stand behind a #, as NumPy's savetxt writes it.
    labelled = width - 1 <= len(above) <= width + 1 and len(above) > 2 and all(above[1:-1])
    return start - (labelled and _has_values(rows[start])), width


def _has_values(row: list[str]) -> bool:
    return sum(map(is_number, row)) > 1 and not any(map(is_text, row[1:]))


def _full_header(line: Line, separator: str, columns: list[tuple[str, ...]]) -> list[str]:
    """A label for each column. R leaves out the corner, and exports add a last separator."""
    labels = fields(line.text.lstrip("# ") if is_comment(line.text) else line.text, separator)
    if len(labels) < len(columns) and not any(columns[-1]):
        labels = [*labels, ""]
    if len(labels) == len(columns) - 1:
        first = columns[0]
        identifiers = len(set(first)) == len(first) and all(map(str.isdigit, first))
        if identifiers or not all(map(is_number, first)):
            labels = ["", *labels]
    if len(labels) < len(columns) or any(labels[len(columns) :]):
        raise InputError(
            f"Line {line.number} has {len(labels):,} fields, but the rows below it have "
            f"{len(columns):,}. The header needs one name for each column."
        )
    return labels[: len(columns)]


def _holds_text(cells: Sequence[str]) -> bool:
    return not any(map(is_number, cells)) and any(
        cell not in MISSING_MARKS and not re.fullmatch(r"[\d.,' ]+%?", cell) for cell in cells
    )


def _names_column(
    top: list[str],
    columns: list[tuple[str, ...]],
    used: list[int],
    texts: set[int],
    genes_in: str | None,
) -> int | None:
    first, cells = used[0], columns[used[0]]
    numbered = all(cell.isdigit() for cell in cells)
    if numbered and not top[first] and used[1:] and used[1] in texts:
        return used[1]  # R and pandas put row numbers before a column of names.
    if heads_names(top[first]) or 2 * sum(map(is_text, cells)) >= len(cells) or first in texts:
        return first
    if genes_in == "rows" and numbered and is_text(top[first]):
        return first
    return next((at for at in sorted(texts) if top[at] and heads_names(top[at])), None)


def _value_columns(top: list[str], numeric: list[int], names: int | None) -> list[int]:
    """Without row numbers, and without annotation such as a gene's Start and Length."""
    if names is None:
        return numeric
    values = [at for at in numeric if at > names or (at < names and top[at])]
    if "strand" in map(word, top):  # Then Start and End are not time points, wherever they are.
        return [at for at in values if not is_annotation(top[at])]
    return list(dropwhile(lambda at: is_annotation(top[at]), values))


def _is_header(labels: list[str], corner: str | None, cells: list[str], line: int) -> bool:
    """Names may look like numbers, as Entrez IDs and time points do."""
    if any(map(is_text, labels)) or (corner is not None and heads_names(corner)):
        return True
    if len(set(labels)) < len(labels) or any("." in label or "," in label for label in labels):
        return False
    positions = [str(at) for at in range(len(labels) + 1)]
    if labels in (positions[:-1], positions[1:]) or not all(map(str.isdigit, cells + labels)):
        return True
    if corner is None:
        raise InputError(
            f"Line {line} could be numeric gene names or counts. If it holds names, add a first "
            "column headed 'sample'; if not, add a header."
        )
    return False


def _decimal(cells: list[str], separator: str) -> str:
    commas = [cell for cell in cells if "," in cell and is_number(cell)]
    if 2 * len(commas) <= sum("." in cell for cell in cells if commas):
        return "."
    if separator != ";" and all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"The comma in {commas[0]!r} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return ","
