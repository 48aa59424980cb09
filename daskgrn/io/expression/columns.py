"""Which of a table's columns hold the names, the values, and annotation of the rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.orientation import Orientation, by_annotation
from daskgrn.io.expression.raw import Block, RawMatrix, Request, ignored_columns, no_such_column
from daskgrn.io.labels import (
    annotation_among,
    facts_among,
    heads_names,
    is_property,
    look_like_samples,
    names_genes,
    odd_ones,
    shape,
)
from daskgrn.io.text import MISSING_MARKS, is_number, is_text, word

_ROW_NUMBER = re.compile(r"|id|index|unnamed0|x|v?1|n[or]?|num(ber)?|row")

Cells = Callable[[int], Sequence[str]]  # The first cells of the column at a position.


class Columns(NamedTuple):
    names: int | None
    values: list[int]
    annotation: list[int]


def as_table(
    labels: Sequence[str], columns: Columns, blocks: Iterable[Block], told: Orientation | None
) -> RawMatrix:
    names, values, annotation = columns
    about, corner = [labels[at] for at in annotation], "" if names is None else labels[names]
    matrix = RawMatrix([labels[at] for at in values], blocks, told, ignored_columns(about))
    return replace(matrix, corner=corner, usual=by_annotation(about))


def holds_text(cells: Sequence[str]) -> bool:
    return not any(map(is_number, cells)) and any(
        cell not in MISSING_MARKS and not re.fullmatch(r"[\d.,' ]+%?", cell) for cell in cells
    )


def find_columns(
    labels: Sequence[str],
    used: list[int],
    texts: set[int],
    cells: Cells,
    request: Request,
    names: int | None = None,
) -> Columns:
    """`used` are the columns that hold anything, and `texts` those without a number.

    `names` is given where they are known, as a DataFrame's index is.
    """
    chosen = None
    if request.gene_names is not None:
        if request.gene_names not in labels:
            raise no_such_column(request.gene_names, filter(None, labels))
        chosen = labels.index(request.gene_names)
    if names is None:
        names = names_column(labels, used, texts, cells)
    if names is None:
        names = _numeric_names(labels, used, cells, request) if chosen is None else chosen
    # A column without a label before the names holds row numbers.
    others = [at for at in used if at != names and (labels[at] or at > (names or -1))]
    described = texts | {chosen}
    if names is not None:
        numeric = [at for at in others if at not in described or is_property(labels[at])]
        described |= {numeric[n] for n in annotation_among([labels[at] for at in numeric])}
        placed = used[0] in texts and 2 * names < len(used)  # As in BED without a header.
        before = [at for at in others if at < names and at not in described]
        described |= {at for at in before if placed or _is_identifier(labels[at], cells(at))}
        described |= _cut_off(labels, others, described)
    values = [at for at in others if at not in described]
    return Columns(names, values, [at for at in others if at in described and labels[at]])


def names_column(
    labels: Sequence[str], used: list[int], texts: set[int], cells: Cells
) -> int | None:
    """The first column, or a later one if the first only numbers, places or groups the rows."""
    first, top = used[0], cells(used[0])
    named = heads_names(labels[first]) or first in texts or 2 * sum(map(is_text, top)) >= len(top)
    later = [at for at in sorted(texts) if at != first and not is_property(labels[at])]
    if is_property(labels[first]):  # As in BED.
        beside = [at for at in used[1:8] if labels[at] and heads_names(labels[at])]
        return min(later + beside, default=first if named else None)
    if not labels[first] and all(map(str.isdigit, top)) and used[1:] and used[1] in texts:
        return used[1]  # R and pandas put row numbers before a column of names.
    grouping = named and not names_genes(labels[first]) and 2 * len(set(top)) <= len(top)
    if grouping or _is_row_number(labels[first], top):
        for at in later:
            if len(set(cells(at))) == len(top):
                return at
    labelled = (at for at in later if labels[at] and heads_names(labels[at]))
    return first if named else next(labelled, None)


def _is_row_number(label: str, cells: Sequence[str]) -> bool:
    counts = any(list(cells) == [str(n + base) for n in range(len(cells))] for base in (0, 1))
    return counts and bool(_ROW_NUMBER.fullmatch(word(label)))


def _is_identifier(label: str, cells: Sequence[str]) -> bool:
    labelled = word(label).endswith("id") and all(map(str.isdigit, cells))
    return labelled or _is_row_number(label, cells)


def _numeric_names(
    labels: Sequence[str], used: list[int], cells: Cells, request: Request
) -> int | None:
    """The first column, if its whole numbers are names under a label that we do not know."""
    first, top = used[0], cells(used[0])
    if request.genes_in == "columns" or not (
        is_text(labels[first]) and all(map(str.isdecimal, top))
    ):
        return None
    if request.genes_in == "rows" or _is_row_number(labels[first], top):
        return first
    if len(set(top)) < max(len(top), 6):
        return None
    if look_like_samples(labels) and not look_like_samples([labels[first]]):
        return first
    wanted = () if request.regulators is None else set(request.regulators)
    if any(cell in wanted for cell in top) and not any(label in wanted for label in labels):
        return first
    beside = [cell for at in used[1:20] for cell in cells(at)]
    fractions = sum(not float(c.replace(",", ".")).is_integer() for c in filter(is_number, beside))
    rising = len(top) >= 10 and list(top) == sorted(top, key=float)
    odd = 0 in odd_ones([labels[at] for at in used]) or _is_identifier(labels[first], top)
    if odd or rising or fractions > 0.9 * len(beside):
        raise InputError(
            f"The first column, {labels[first]} ({first_few(top, 3)}), may hold names or values. "
            'Give `genes_in="rows"` if it names genes, or `genes_in="columns"` if it is a gene. '
            "If it names samples, label it 'sample'."
        )
    return None


def _cut_off(labels: Sequence[str], others: list[int], described: set[int | None]) -> set[int]:
    """Numeric columns that known annotation parts from the values, and that are not named alike."""
    borders = {
        at
        for at in described.intersection(others)
        if at is not None
        and (is_property(labels[at]) or names_genes(labels[at]) or facts_among([labels[at]]))
    }
    runs = [
        [at for at in run if at not in described]
        for _, run in groupby(others if borders else (), borders.__contains__)
    ]
    main = max(runs, key=len, default=[])
    outside = [at for run in runs if run is not main for at in run]
    if not outside or len(main) < max(4, 2 * len(outside)):
        return set()
    shapes = {shape(labels[at]) for at in main}
    apart = [shape(labels[at]) for at in outside]
    return {
        at
        for at, one in zip(outside, apart, strict=True)
        if one not in shapes and apart.count(one) == 1
    }
