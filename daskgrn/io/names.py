"""Lists of gene names, and where their genes are in the data."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress, islice

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.files import with_path_in_errors
from daskgrn.io.labels import names_genes
from daskgrn.io.matching import locate
from daskgrn.io.tables import read_table
from daskgrn.io.text import loose, word
from daskgrn.options import MAX_GENES, PathLike

log = logging.getLogger("daskgrn")

_MAX_COLUMNS = 100
_HEADER = re.compile(
    r"(tf|regulator|transcriptionfactor|gene|hgnc|hugo)s?(name|symbol|id|list)?s?|symbols?|source"
)
_VAGUE_HEADER = re.compile(r"x|v1|0|names?|ids?")  # R's and pandas' own, among others.
_VERDICT = re.compile(r"(isa?)?(tf|regulator|transcriptionfactor)(status|flag)?")
_YES, _NO = {"yes", "y", "true", "t", "1", "1.0", "x"}, {"no", "n", "false", "f", "0", "0.0", ""}


class Names(list[str]):
    """A list of genes. `others` are further columns of its table, with other kinds of name."""

    others: Sequence[list[str]] = ()


def read_names(source: PathLike | Iterable[str]) -> list[str]:
    """The names in a file, one a line, or in a collection."""
    if isinstance(source, str | os.PathLike):
        with with_path_in_errors(source):
            return _not_empty(_names_in_file(source))
    if isinstance(source, pd.DataFrame):
        rows = source.astype(object).where(source.notna(), "").astype(str).to_numpy().tolist()
        return _not_empty(_names_in_table(list(map(str, source.columns)), rows))
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(
            f"A list of genes must be a path or a collection of names; got {source!r}."
        )
    if isinstance(source, Names):
        return source
    names = [str(name) for name in source]
    return _not_empty(sorted(names) if isinstance(source, set | frozenset) else names)


def _not_empty(names: list[str]) -> list[str]:
    if not names:
        raise InputError("The list of genes is empty. It needs one name a line.")
    return names


def _names_in_file(path: PathLike) -> list[str]:
    def is_header(row: list[str]) -> bool:
        tests = _HEADER.fullmatch, _VERDICT.fullmatch, names_genes
        # A label such as TF may also be a class that several rows have.
        labels = (word(label) for label in row if len(row) > 1 and repeats[label] < 2)
        return any(test(label) for label in labels for test in tests)

    table = read_table(path)
    repeats = Counter(chain.from_iterable(map(set, table.first_rows())))
    table = table.headed(is_header)
    rows = list(islice(table.rows(), MAX_GENES + 1))
    if len(rows) > MAX_GENES:
        raise InputError(f"It has more names than the limit of {MAX_GENES:,}.")
    if len(rows) + bool(table.header) == 1:
        return _names_in_table(None, [[cell] for cell in table.header or rows[0]])
    return _names_in_table(table.header, rows)


def _names_in_table(header: list[str] | None, rows: list[list[str]]) -> Names:
    """The column with a telling label, else the first that is more than row numbers."""
    width = len(header) if header else min(max(map(len, rows), default=0), _MAX_COLUMNS)
    labels = [word(label) for label in header or [""] * width]
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
    wanted, choices = [True] * len(rows), []
    for at, (label, cells) in enumerate(zip(labels, columns, strict=True)):
        marks, below = {cell.lower() for cell in cells}, cells[1:]
        counts = ([str(n + base) for n in range(len(below))] for base in (0, 1, 2))
        labelled = _VERDICT.fullmatch(label) and (label.startswith("is") or marks <= _YES | _NO)
        if labelled or (not header and at and marks in ({"yes", "no"}, {"true", "false"})):
            wanted = [cell.lower() not in _NO for cell in cells]
        elif width == 1 or (any(below or cells) and not (below and below in counts)):
            choices.append(at)
    choices.sort(key=lambda at: (not _HEADER.fullmatch(labels[at]), not names_genes(labels[at])))
    choices[1:] = [at for at in choices[1:] if "target" not in labels[at]]
    first, *others = [
        [re.sub(r"^'(.+)'$", r"\1", cell) for cell in compress(columns[at], wanted) if cell]
        for at in choices
    ] or [[]]
    names = Names(first)
    names.others = [cells for cells in others if len(set(cells)) > 0.9 * len(set(first))]
    return names


def read_gene_sets(path: PathLike) -> dict[str, list[str]]:
    """The sets in a GMT file."""
    sets = {}
    with with_path_in_errors(path):
        for name, *fields in read_table(path, separators="\t").rows():
            if len(fields) < 2 or name in sets:
                raise InputError(
                    f"At {name[:60]}: a GMT line has a new set's name, a description "
                    "and then its genes, separated by tabs."
                )
            sets[name] = [gene for gene in fields[1:] if gene]
    return sets


def match_names(
    names: Iterable[str],
    genes: Sequence[str] | np.ndarray,
    what: str = "regulators",
    aliases: pd.DataFrame | None = None,
    quiet: bool = False,
) -> np.ndarray:
    """The sorted positions of `names` in `genes`, or in a column of `aliases` with more."""
    say = log.debug if quiet else log.info
    lists = [list(dict.fromkeys(column)) for column in (names, *getattr(names, "others", ()))]
    for wanted in lists:
        if len(wanted) > 1 and _is_header(wanted[0]):
            if wanted[0] in genes:
                say("The first of the %s, %s, is taken as a gene, not a header.", what, wanted[0])
            else:
                del wanted[0]
        found, how = _best_match(wanted, genes, aliases)
        if found:
            break
    else:
        raise InputError(
            f"None of the {len(lists[0]):,} {what} ({first_few(lists[0])}) is among the genes "
            f"({first_few(genes)}). Use the same kind of identifier in both. If those are the "
            "samples, the matrix is transposed: give the other `genes_in`."
        )
    missed = [name for name in wanted if name not in found]
    say(
        "%s of %s %s matched%s%s.",
        *(f"{len(found):,}", f"{len(wanted):,}", what, how),
        f"; not found: {first_few(missed)}" if missed else "",
    )
    return np.unique(np.concatenate(list(found.values())))


def positions_of(
    names: pd.Series, genes: Sequence[str] | np.ndarray, aliases: pd.DataFrame | None
) -> np.ndarray:
    """Each name's position in `genes`, matched as by `match_names`, or −1."""
    codes, distinct = pd.factorize(names)
    found = _best_match(list(distinct), genes, aliases)[0]
    return np.array([found.get(name, [-1])[0] for name in distinct], np.int64)[codes]


def _is_header(name: str) -> bool:
    return any(pattern.fullmatch(word(name)) for pattern in (_HEADER, _VAGUE_HEADER))


def _best_match(
    wanted: list[str], genes: Sequence[str] | np.ndarray, aliases: pd.DataFrame | None
) -> tuple[dict[str, list[int]], str]:
    """Where each name is, and how it was found, for the log."""
    found = best = direct = locate(wanted, genes)
    other = [(name, genes[at[0]]) for name, at in direct.items() if genes[at[0]] != name]
    recased = sum(loose(name) == loose(gene) for name, gene in other)
    how = f", {recased:,} in another letter case" if recased else ""
    for label, column in () if aliases is None else aliases.items():
        if len(best) < len(wanted) and len(through := locate(wanted, column)) > len(best):
            found, best, how = through | direct, through, f", through the column {label}"
    return found, how
