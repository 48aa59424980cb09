"""Expression in text tables: delimited files, GCT and GEO series matrices."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from daskgrn.errors import InputError
from daskgrn.io.expression.columns import Columns, as_table, holds_text, names_column
from daskgrn.io.expression.layout import Layout, find_layout
from daskgrn.io.expression.orientation import Orientation, as_told, by_format
from daskgrn.io.expression.raw import Block, RawMatrix, Request, check_size
from daskgrn.io.labels import may_name
from daskgrn.io.text import MISSING_MARKS, Line, fields, filled_lines, is_comment, is_number, tidy

HEAD_LINES, HEAD_CHARACTERS, MIN_HEAD_LINES = 1000, 1 << 17, 12
BATCH_CHARACTERS = 1 << 24
_GEO_BEGIN, _GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"


def read_delimited(chunks: Iterable[str], request: Request) -> RawMatrix:
    lines = filled_lines(chunks)
    first = next(lines, None)
    if first is None:
        raise InputError("It is empty.")
    if first.text.rstrip() in ("#1.2", "#1.3"):
        return _gct(lines, request)
    lines, orientation = chain([first], lines), None
    if first.text.lower().startswith(("!series_", "!sample_")):
        orientation = by_format(request.genes_in, "rows", "a GEO series matrix")
        lines = _geo_table(lines)
    head = _head(lines)
    layout = find_layout(head, request)
    body = (line for line in chain(head, lines) if line.number >= layout.first_line)
    return _matrix(layout, body, orientation or _orientation(layout, request.table_side))


def _head(lines: Iterator[Line]) -> list[Line]:
    head, rows, characters = [], 0, 0
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        rows, characters = rows + (not is_comment(line.text)), characters + len(line.text)
        if characters > (HEAD_CHARACTERS if rows >= MIN_HEAD_LINES else 8 * BATCH_CHARACTERS):
            break
    return head


def _orientation(layout: Layout, genes_in: str | None) -> Orientation | None:
    named = layout.names is not None
    if not (named or layout.has_header or genes_in):
        raise InputError(
            "It has no header and no names. Add a first line of gene names, "
            'or give `genes_in="rows"` or `genes_in="columns"` to number the genes.'
        )
    if genes_in == "rows" and layout.has_header and not named:
        raise InputError("`genes_in` is rows, but only the columns have names. Leave it out.")
    return as_told(genes_in, named)


def _matrix(layout: Layout, body: Iterable[Line], orientation: Orientation | None) -> RawMatrix:
    blocks = (_parse(batch, layout) for batch in _batches(body, layout))
    return as_table(
        layout.header, Columns(layout.names, layout.values, layout.annotation), blocks, orientation
    )


def _gct(lines: Iterator[Line], request: Request) -> RawMatrix:
    """The second line counts genes and samples, and in version 1.3 their annotations."""
    top = [fields(line.text, "\t") for line in islice(lines, 2)]
    sizes = " ".join(top[0]).split() if len(top) == 2 else []
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise InputError("GCT needs the numbers of genes and samples in line 2, and then a header.")
    header, (genes, samples, *annotations) = top[1], map(int, sizes)
    gene_annotations, sample_annotations = annotations or (1, 0)
    check_size(genes, samples, "rows")
    values = range(1 + gene_annotations, len(header))
    if len(values) != samples:
        raise InputError(
            f"Line 2 promises {samples:,} samples, but the header has {len(values):,}."
        )

    def body() -> Iterator[Line]:
        count = 0
        for line in islice(lines, sample_annotations, None):
            count += 1
            yield line
        if count != genes:
            raise InputError(f"Line 2 promises {genes:,} genes, but there are {count:,}.")

    rows, before = body(), list(range(values.start))
    head = _head(rows)
    cells = list(
        zip_longest(*(fields(line.text, "\t")[: values.start] for line in head), fillvalue="")
    )
    texts = {at for at, column in enumerate(cells) if holds_text(column)}
    names = (names_column(header, before, texts, cells.__getitem__) if cells else 0) or 0
    layout = Layout("\t", header, 0, names, list(values), [at for at in before if at != names])
    return _matrix(layout, chain(head, rows), by_format(request.genes_in, "rows", "GCT"))


def _geo_table(lines: Iterator[Line]) -> Iterator[Line]:
    for line in lines:
        if line.text.startswith(_GEO_BEGIN):
            break
    for count, line in enumerate(lines):
        if line.text.startswith(_GEO_END):
            if count < 2:
                raise InputError(
                    "This series matrix describes the samples but holds no values, as is usual "
                    "for sequencing. Download the table among the series' supplementary files."
                )
            return
        yield line
    raise InputError(f"It ends before {_GEO_END}, so it is cut short. Download it again.")


def _batches(lines: Iterable[Line], layout: Layout) -> Iterator[list[Line]]:
    batch, characters = [], 0
    for line in lines:
        # A gene's name may start with #, but then a full row of values follows it.
        if is_comment(line.text) and not _is_row(fields(line.text, layout.separator), layout):
            continue
        batch.append(line)
        characters += len(line.text) + 64  # Short lines cost memory too.
        if characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _is_row(cells: list[str], layout: Layout) -> bool:
    return len(cells) == len(layout.header) and any(is_number(cells[at]) for at in layout.values)


def _parse(batch: list[Line], layout: Layout) -> Block:
    try:
        return _parse_text([tidy(line.text, layout.separator) for line in batch], layout)
    except pa.ArrowInvalid:
        return _parse_text([_checked(line, layout) for line in batch], layout)


def _parse_text(texts: list[str], layout: Layout) -> Block:
    data = "\n".join([*texts, ""]).encode()
    keys = [str(at) for at in range(len(layout.header))]
    types = dict.fromkeys((keys[at] for at in layout.values), pa.float64())
    kept = [at for at in layout.annotation if may_name(layout.header[at])]
    types |= {keys[at]: pa.string() for at in (layout.names, *kept) if at is not None}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys),
        pyarrow.csv.ParseOptions(delimiter=layout.separator),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=list(MISSING_MARKS),
            decimal_point=layout.decimal,
        ),
    )
    if len(table) != len(texts):
        raise pa.ArrowInvalid("an open quote joins lines")
    (numbers,) = table.select(range(len(layout.values))).combine_chunks().to_batches()
    values = np.asarray(numbers.to_tensor(null_to_nan=True, row_major=False))

    def text(at: int) -> list[str]:
        return [cell.strip() for cell in table[keys[at]].to_pylist()]

    annotation = {layout.header[at]: text(at) for at in kept}
    names = None if layout.names is None else text(layout.names)
    return Block(names, values, pd.DataFrame(annotation, dtype=object) if annotation else None)


def _checked(line: Line, layout: Layout) -> str:
    """The line without stray spaces and separators, or an error that says what is wrong in it."""
    cells, width = fields(line.text, layout.separator), len(layout.header)
    if len(cells) <= layout.values[-1] or any(cells[width:]):
        raise InputError(
            f"Line {line.number} ({cells[0][:40]}) has {len(cells):,} fields, but the table has "
            f"{width:,}. The file is cut short, or a name holds a separator, quote or line break."
        )
    wrong_mark = "," if layout.decimal == "." else "."
    for at in layout.values:
        if cells[at] not in MISSING_MARKS and (wrong_mark in cells[at] or not is_number(cells[at])):
            row = "" if layout.names is None else f", row {cells[layout.names]}"
            raise InputError(
                f"Line {line.number}{row}, column {layout.header[at]}: {cells[at][:40]!r} is not "
                f"a number with the decimal mark {layout.decimal!r}. Correct it or write NA; "
                "the header must be a single line."
            )
    quoted = ('"' + cell.replace('"', '""') + '"' for cell in (cells + [""] * width)[:width])
    return layout.separator.join(quoted)
