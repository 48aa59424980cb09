"""Finding names among genes that another file may spell otherwise."""

import re
from collections import defaultdict
from collections.abc import Iterable

from daskgrn.io.text import loose

# What divides TP53|7157, TP53 (7157) and ENSG00000141510.18_TP53. The version is no part.
_JOINT = re.compile(r"\||///| \(|(?<=\d)\)$|[_:-]?(ENS[A-Z]*\d{6,})(?:\.\d+)?[_:-]?")
_YEAST_PROTEIN = re.compile(r"([A-Z][a-z]{2}\d+|Y[a-z]{2}\d{3}[cw])p")


def locate(names: Iterable[str], genes: Iterable[str]) -> dict[str, list[int]]:
    """The positions in `genes` of each name that is there, whole or else as a part."""
    names, genes = list(names), list(genes)
    found = _look_up(names, enumerate(genes))
    if rest := {name: _core(name) for name in names if name not in found}:
        parts = ((at, part) for at, gene in enumerate(genes) for part in _parts(gene))
        by_part = _look_up(rest.values(), parts)
        found |= {name: by_part[core] for name, core in rest.items() if core in by_part}
    return found


def _look_up(names: Iterable[str], genes: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    """Exactly, or else in another letter case if only one spelling fits."""
    places, spellings = defaultdict(list), defaultdict(list)
    for at, gene in genes:
        places[gene].append(at)
    for gene in places:
        spellings[loose(gene)].append(gene)
    fits = ((name, [name] if name in places else spellings[loose(name.strip())]) for name in names)
    return {name: places[found[0]] for name, found in fits if name and len(found) == 1}


def _parts(name: str) -> list[str]:
    if len(parts := _JOINT.split(name)) == 1:
        return parts
    return [part.strip() for part in parts if part and part.strip(" ?-")] or [name]


def _core(name: str) -> str:
    return name[:-1] if _YEAST_PROTEIN.fullmatch(name) else _parts(name)[0]
