"""Which way round a table lies. The shape is never evidence."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.labels import (
    is_place,
    look_like_genes,
    look_like_samples,
    names_genes,
    names_samples,
    names_times,
)
from daskgrn.io.matching import locate
from daskgrn.io.text import is_number, word

# Rows that counting tools add below or above the genes: HTSeq's, then STAR's.
COUNTER_ROWS = frozenset(
    [
        prefix + name
        for prefix in ("__", "")
        for name in (
            *("no_feature", "ambiguous", "too_low_aQual"),
            *("not_aligned", "alignment_not_unique"),
        )
    ]
    + ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
)
TOTALS = frozenset(["Total", "total", "TOTAL", "Totals", "Grand Total", "Sum", "SUM"])


class Orientation(NamedTuple):
    genes_in: str
    note: str

    @classmethod
    def because(cls, genes_in: str, reason: str) -> "Orientation":
        return cls(genes_in, f"genes in {genes_in} ({reason})")

    def turned(self) -> "Orientation":
        """For a matrix that is read by its columns. The note still describes the source."""
        return self._replace(genes_in="columns" if self.genes_in == "rows" else "rows")


def as_told(genes_in: str | None, rows_named: bool = True) -> Orientation | None:
    """What needs no look at the names: the caller's word, or a lone header."""
    if genes_in:
        return Orientation.because(genes_in, "as asked")
    return None if rows_named else Orientation.because("columns", "only they have names")


def by_format(genes_in: str | None, side: str, format: str) -> Orientation:
    if genes_in not in (None, side):
        raise InputError(
            f"{format} always has genes in {side}. Leave out `genes_in`, "
            "or if this matrix is transposed, save it the other way round."
        )
    return Orientation.because(side, f"as always in {format}")


def by_label(label: object) -> Orientation | None:
    """What the label of the rows' names says."""
    side = "rows" if names_genes(label) else "columns" if names_samples(label) else None
    return Orientation.because(side, f"the label says {label!r}") if side else None


def by_annotation(labels: Iterable[object]) -> Orientation | None:
    """Rows that have a symbol or a chromosome are genes."""
    found = [label for label in labels if names_genes(label) or is_place(label)]
    return Orientation.because("rows", f"they have a column {found[0]!r}") if found else None


def by_names(
    rows: Sequence[str],
    columns: Sequence[str],
    regulators: Sequence[str] | None = None,
    aliases: pd.DataFrame | None = None,
) -> list[Orientation]:
    """Each piece of evidence that holds for one side only. `aliases` are those of the rows."""
    evidence = {
        "their names look like genes'": (look_like_genes(rows), look_like_genes(columns)),
        "the others look like samples": (look_like_samples(columns), look_like_samples(rows)),
        "a read counter's summaries are there": (not COUNTER_ROWS.isdisjoint(rows), False),
    }
    if regulators is not None:
        wanted = set(regulators).union(*getattr(regulators, "others", ()))
        sides = [*rows, *(() if aliases is None else aliases.to_numpy().ravel())], columns
        found = [not wanted.isdisjoint(side) for side in sides]
        found = found if any(found) else [bool(locate(wanted, side)) for side in sides]
        evidence["the regulators are there"] = found[0], found[1]
    return [
        Orientation.because("rows" if in_rows else "columns", reason)
        for reason, (in_rows, in_columns) in evidence.items()
        if in_rows != in_columns
    ]


def weighed(
    rows: Sequence[str],
    columns: Sequence[str],
    evidence: list[Orientation],
    corner: object,
    usual: Orientation | None,
) -> Orientation:
    """The side that all evidence agrees on. The corner comes last, and `usual` if there is none."""
    if names_times(corner) and all(map(is_number, columns)) and not any(map(is_number, rows)):
        corner = None  # It may label the header instead.
    # Xena writes "sample" above its genes, and any corner may outlive a transposition.
    if (labelled := by_label(corner)) and len(evidence) < (1 if word(corner) == "sample" else 2):
        evidence = [*evidence, labelled]
    sides = {found.genes_in: found for found in evidence or filter(None, [usual])}
    if len(sides) == 1:
        return (evidence or [*sides.values()])[0]
    conflict = f" There are signs of {' and of '.join(o.note for o in sides.values())}."
    raise InputError(
        f"It is not clear whether the genes are the rows ({first_few(rows)}) or the columns "
        f"({first_few(columns)}).{conflict if sides else ''} "
        'Give `genes_in="rows"` or `genes_in="columns"`.'
    )
