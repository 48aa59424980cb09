"""Which way round a table lies. The shape is never evidence."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from daskgrn.errors import InputError, first_few
from daskgrn.io.text import loose, word

_GENE_LABEL = re.compile(
    r"(ensembl|entrez|hgnc|hugo|mgi|ncbi|external|official)?"
    r"(gene|symbol|probe|probeset|transcript|isoform|feature|locus|locustag|orf|protein)s?"
    r"(stable)?(id|name|symbol)?s?|(ensembl|entrez|tracking|target)(id)?|idref|hybridizationref"
)
_SAMPLE_LABEL = re.compile(
    r"(sample|cell|cellline|barcode|patient|subject|condition|experiment|obs|time|timepoint)s?"
    r"(id|name|barcode)?s?"
)
_NEUTRAL_LABEL = re.compile(r"|id|name|index|rownames?|unnamed0|indexlevel0")
_ANNOTATION = re.compile(
    r"chr|chrom|chromosome|start|end|stop|strand|(gene|effective)?length|width|description"
    r"|(gene)?(bio)?type|gweight|gorder"
)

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


def heads_names(label: object) -> bool:
    """Whether a first column with this label holds names, even if they look like numbers."""
    known = any(p.fullmatch(word(label)) for p in (_GENE_LABEL, _SAMPLE_LABEL, _NEUTRAL_LABEL))
    return known or str(label).lower().endswith(("_id", " id", ".id"))


def is_annotation(label: object) -> bool:
    """Whether a column beside the names describes the genes, as featureCounts' Length does."""
    return any(pattern.fullmatch(word(label)) for pattern in (_ANNOTATION, _GENE_LABEL))


def by_labels(genes_in: str | None, corner: object, rows_named: bool) -> Orientation | None:
    """What the caller or the table's header says, if anything."""
    if genes_in:
        return Orientation.because(genes_in, "as asked")
    if not rows_named:
        return Orientation.because("columns", "only they have names")
    for side, label in (("rows", _GENE_LABEL), ("columns", _SAMPLE_LABEL)):
        if label.fullmatch(word(corner)):
            return Orientation.because(side, f"the corner says {corner!r}")
    return None


def by_format(genes_in: str | None, side: str, format: str) -> Orientation:
    if genes_in not in (None, side):
        raise InputError(f"{format} always has genes in {side}. Leave out `genes_in`.")
    return Orientation.because(side, f"as always in {format}")


def by_names(
    rows: Iterable[str], columns: Iterable[str], regulators: Sequence[str] | None
) -> Orientation | None:
    if not COUNTER_ROWS.isdisjoint(rows):
        return Orientation.because("rows", "a read counter's summary rows are among them")
    wanted = set(map(loose, regulators)) if regulators is not None else set()
    sides = [
        side
        for side, names in (("rows", rows), ("columns", columns))
        if wanted and not wanted.isdisjoint(map(loose, names))
    ]
    return Orientation.because(sides[0], "the regulators are there") if len(sides) == 1 else None


def undecided(
    rows: Iterable[str], columns: Iterable[str], regulators: Sequence[str] | None
) -> InputError:
    tried = "" if regulators is None else f" Nor do the regulators ({first_few(regulators)})."
    return InputError(
        f"Nothing says whether the genes are the rows ({first_few(rows)}) or the columns "
        f'({first_few(columns)}).{tried} Give `genes_in="rows"` or `genes_in="columns"`.'
    )
