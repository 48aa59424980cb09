"""Lists of gene names, and where their genes are in the data."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from daskgrn.errors import InputError, first_few
from daskgrn.io.files import with_path_in_errors
from daskgrn.io.tables import read_table
from daskgrn.io.text import loose, word
from daskgrn.options import MAX_GENES, PathLike

log = logging.getLogger("daskgrn")

_HEADER = re.compile(
    r"(tf|regulator|transcriptionfactor|gene|hgnc|hugo)s?(name|symbol|id|list)?s?|symbols?|source"
)
_VAGUE_HEADER = re.compile(r"x|v1|0|names?|ids?")  # R's and pandas' own, among others.


def read_names(source: PathLike | Iterable[str]) -> list[str]:
    """The names in a file, one a line, or in a collection."""
    if isinstance(source, str | os.PathLike):
        with with_path_in_errors(source):
            return _not_empty(_names_in_file(source))
    if hasattr(source, "iloc") and getattr(source, "ndim", 1) == 2:
        source = source.iloc[:, 0]
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(
            f"A list of genes must be a path or a collection of names; got {source!r}."
        )
    names = [str(name) for name in source]
    return _not_empty(sorted(names) if isinstance(source, set | frozenset) else names)


def _not_empty(names: list[str]) -> list[str]:
    if not names:
        raise InputError("The list of genes is empty. It needs one name a line.")
    return names


def _names_in_file(path: PathLike) -> list[str]:
    """The column with a telling header, else the first that is more than row numbers."""

    def labelled(row: list[str]) -> list[int]:
        return [at for at, label in enumerate(row) if _HEADER.fullmatch(word(label))]

    table = read_table(path, lambda row: len(row) > 1 and bool(labelled(row)))
    rows = list(islice(table.rows(), MAX_GENES + 1))
    if len(rows) > MAX_GENES:
        raise InputError(f"It has more names than the limit of {MAX_GENES:,}.")
    if table.header and rows:
        at = labelled(table.header)[0]
        cells = [row[at] for row in rows if len(row) > at]
    elif len(rows) > 1:
        firsts = [row[0] for row in rows[1:]]
        numbered = any(firsts == [str(n + base) for n in range(len(firsts))] for base in (0, 1, 2))
        cells = [row[:2][-1 if numbered or not any(firsts) else 0] for row in rows]
    else:
        cells = table.header or rows[0]
    return [re.sub(r"^'(.+)'$", r"\1", cell) for cell in cells if cell]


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
    names: Iterable[str], genes: Sequence[str] | np.ndarray, what: str = "regulators"
) -> np.ndarray:
    """The sorted positions of `names` in `genes`: exact, or else in one other letter case."""
    wanted = list(dict.fromkeys(names))
    exact = {gene: at for at, gene in enumerate(genes)}
    if len(wanted) > 1 and _is_header(wanted[0]):
        if wanted[0] in exact:
            log.info("The first of the %s, %s, is taken as a gene, not a header.", what, wanted[0])
        else:
            del wanted[0]
    found = {name: exact[name] for name in wanted if name in exact}
    recased = _by_other_case([name for name in wanted if name not in found], genes)
    found |= recased
    if not found:
        raise InputError(
            f"None of the {len(wanted):,} {what} ({first_few(wanted)}) is among the genes "
            f"({first_few(genes)}). Use the same kind of identifier in both, and check `genes_in`."
        )
    missed = [name for name in wanted if name not in found]
    log.info(
        "%s of %s %s matched%s%s.",
        *(f"{len(found):,}", f"{len(wanted):,}", what),
        f", {len(recased):,} in another letter case" if recased else "",
        f"; not found: {first_few(missed)}" if missed else "",
    )
    return np.unique(list(found.values()))


def _is_header(name: str) -> bool:
    return any(pattern.fullmatch(word(name)) for pattern in (_HEADER, _VAGUE_HEADER))


def _by_other_case(names: list[str], genes: Iterable[str]) -> dict[str, int]:
    places = defaultdict(list)
    for at, gene in enumerate(genes if names else ()):
        places[loose(gene)].append(at)
    candidates = ((name, places[loose(name.strip())]) for name in names)
    return {name: found[0] for name, found in candidates if len(found) == 1}
