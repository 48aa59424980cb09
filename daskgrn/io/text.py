"""Lines, fields and numbers, as every reader of tables sees them."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from daskgrn.errors import InputError
from daskgrn.io.files import parsing
from daskgrn.options import MAX_GENES, MAX_SAMPLES

MAX_FIELDS = MAX_GENES + 100  # In one line, annotation included.
# A spreadsheet runs a cell that starts so. Counting apostrophes in lets the guard be undone.
FORMULA = "'*[-=+@\t]"
SEPARATORS = ("\t", ";", ",", "|", " ")
BLANK = ' \t\n,;|"`'  # A line of these alone is an empty row, or a code fence.
MISSING_MARKS = frozenset(
    spelling
    for mark in (
        *("", "NA", "N/A", "NaN", "<NA>", "Null", "None", "-", ".", "?"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
    )
    for spelling in (mark, mark.lower(), mark.upper())
)
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_PUNCTUATION = re.compile(r"[\W_]")
_NUMBER = re.compile(r"[+-]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)", re.I)


class Line(NamedTuple):
    number: int
    text: str


def filled_lines(chunks: Iterable[str]) -> Iterator[Line]:
    """The lines that hold something, numbered as an editor numbers them."""
    start = 1
    for chunk in chunks:
        texts = chunk.removesuffix("\n").split("\n")
        if start + len(texts) > 1.01 * MAX_SAMPLES:
            raise InputError(f"It has more lines than the limit of {MAX_SAMPLES:,}.")
        yield from (Line(n, text) for n, text in enumerate(texts, start) if text.strip(BLANK))
        start += len(texts)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return cell not in MISSING_MARKS and not is_number(cell)


def is_comment(text: str) -> bool:
    return text.lstrip('"').startswith(("#", "!", "```"))


def tidy(text: str, separator: str) -> str:
    """In a table aligned with spaces, any run of them is one separator."""
    return " ".join(text.split()) if separator == " " else text


def fields(text: str, separator: str) -> list[str]:
    if text.count(separator) >= MAX_FIELDS:
        raise InputError(f"A line has more fields than the limit of {MAX_FIELDS:,}.")
    text = tidy(text, separator)
    if '"' not in text:
        return [cell.strip() for cell in text.split(separator)]
    with parsing():
        row = next(csv.reader([text], delimiter=separator))
    return [cell.strip() for cell in row]


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of fields; the larger on a tie, since titles are narrow."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def word(label: object) -> str:
    """A column's label, without the letter case and punctuation that vary between tools."""
    text = str(label).lower()
    return text if text.isalnum() else _PUNCTUATION.sub("", text)


def loose(name: str) -> str:
    """A name without its letter case and margins, and with one spelling of each accent."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()
