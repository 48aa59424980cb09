"""Where a text table's header, names and values are, judged from its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, takewhile

from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.columns import find_columns, holds_text
from daskgrn.io.expression.raw import Request
from daskgrn.io.labels import heads_names, names_genes, shape
from daskgrn.io.text import (
    SEPARATORS,
    Line,
    fields,
    is_comment,
    is_number,
    is_text,
    usual_width,
)

_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}([,.][0-9]{3})+")
_NO_TABLE = "It holds no table of numbers. Expression needs a header and rows of values."


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # A label for every field of a row.
    first_line: int  # The number of the first line of values.
    names: int | None  # The column of the rows' names.
    values: list[int]
    annotation: list[int]
    decimal: str = "."
    has_header: bool = True


def find_layout(head: Sequence[Line], request: Request) -> Layout:
    separator = _separator([line.text for line in head if not is_comment(line.text)][-5:])
    rows = [fields(line.text, separator) for line in head]
    start, width = _table_start(head, rows)
    last = start + _has_second_header(rows[start : start + 2])
    columns = list(zip(*(row for row in rows[last + 1 :] if len(row) == width), strict=True))
    if not columns:
        raise InputError(_NO_TABLE)
    top = _full_header(head[start], separator, columns)
    if last > start and not names_genes(top[0]):
        top[0] = rows[last][0]
    texts = {at for at, cells in enumerate(columns) if holds_text(cells)}
    used = [at for at in range(width) if top[at] or any(columns[at])]
    names, values, annotation = find_columns(top, used, texts, columns.__getitem__, request)
    if not values:
        raise InputError(_NO_TABLE)
    cells = [cell for at in values for cell in columns[at]]
    corner = None if names is None else top[names]
    has_header = _is_header([top[at] for at in values], corner, cells, head[start].number)
    if not has_header:
        top = [str(at - values[0]) if at in values else f"column {at + 1}" for at in range(width)]
    first_line, decimal = head[last].number + has_header, _decimal(cells, separator)
    return Layout(separator, top, first_line, names, values, annotation, decimal, has_header)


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
    return start - (labelled and _is_like_the_next(*rows[start : start + 2])), width


def _is_like_the_next(row: list[str], below: Sequence[str] = ()) -> bool:
    """Whether it is a row of values, with text only where the row below has no number."""
    mixed = any(is_text(a) and is_number(b) for a, b in zip(row[1:], below[1:], strict=False))
    return sum(map(is_number, row)) > 1 and not mixed and not names_genes(row[0])


def _has_second_header(rows: list[list[str]]) -> bool:
    """Firehose and MAGE-TAB name the samples in one line, and the genes and unit in the next."""
    if len(rows) < 2 or not heads_names(rows[1][0]) or any(map(is_number, rows[1])):
        return False
    # Under repeated names, several units mean several columns for each sample.
    return len(set(rows[1][1:])) == 1 or len(set(rows[0])) == len(rows[0])


def _has_values(row: list[str]) -> bool:
    return sum(map(is_number, row)) > 1 and not any(map(is_text, row[1:]))


def _full_header(line: Line, separator: str, columns: list[tuple[str, ...]]) -> list[str]:
    """A label for each column. R leaves out the corner, and exports add a last separator."""
    labels = fields(line.text.lstrip("# ") if is_comment(line.text) else line.text, separator)
    if len(labels) < len(columns) and not any(columns[-1]):
        labels = [*labels, ""]
    elif not labels[-1] and all(columns[-1]) and shape(labels[0]) in map(shape, labels[1:]):
        labels = labels[:-1] if len(labels) == len(columns) and holds_text(columns[0]) else labels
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


def _is_header(labels: list[str], corner: str | None, cells: list[str], line: int) -> bool:
    """Names may look like numbers, as Entrez IDs and time points do."""
    if any(map(is_text, labels)) or (corner is not None and heads_names(corner)):
        return True
    if len(set(labels)) < len(labels) or any("." in label or "," in label for label in labels):
        if corner is not None and _may_be_times(labels, cells):
            raise InputError(
                f"Line {line} ({corner}, {first_few(labels)}) could be a header of times or a row "
                "of values. If it is the header, start it with 'gene'; if not, add a header."
            )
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


def _may_be_times(labels: list[str], cells: list[str]) -> bool:
    """Whether the numbers only rise, or are whole above values that are not."""
    numbers = [float(label.replace(",", ".")) for label in labels if is_number(label)]
    if len(numbers) < 6 or len(set(numbers)) < 2:
        return False
    whole = all(map(str.isdigit, labels)) and sum(map(str.isdigit, cells)) < len(cells) / 10
    return whole or (len(set(numbers)) > 2 and numbers == sorted(numbers))


def _decimal(cells: list[str], separator: str) -> str:
    commas = [cell for cell in cells if "," in cell and is_number(cell)]
    points = [cell for cell in cells if "." in cell]
    mark, marked = (",", commas) if 2 * len(commas) > len(points) else (".", points)
    if marked and all(map(_THOUSANDS.fullmatch, marked)):
        # Among counts, a point divides thousands if nothing reaches 1000 without one.
        lengths = [len(cell) for cell in cells if cell.isdigit() and cell != "0"]
        counts = len(lengths) > len(cells) / 5 and max(lengths) == 3
        if counts or (mark == "," and separator != ";"):
            raise InputError(
                f"The {mark!r} in {marked[0]!r} may mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator."
            )
    return mark
