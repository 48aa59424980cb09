"""Finding names among genes that another file may spell otherwise."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from daskgrn.io.text import loose

# What divides TP53|7157, TP53 (7157) and ENSG00000141510.18_TP53. The version is no part.
_JOINT = re.compile(r"\||///| \(|(?<=\d)\)$|[_:-]?(ENS[A-Z]*\d{6,})(?:\.\d+)?[_:-]?")
_MAY_BE_JOINED = re.compile(r"\||///| \(|ENS[A-Z]*\d")  # A quicker search than the one above.
_YEAST_PROTEIN = re.compile(r"([A-Z][a-z]{2}\d+|Y[a-z]{2}\d{3}[cw])p")


def locate(names: Iterable[str], genes: Iterable[str]) -> dict[str, list[int]]:
    """The positions in `genes` of each name that is there, whole or else as a part."""
    names, genes = list(names), list(genes)
    found = _look_up(names, genes, range(len(genes)))
    rest = {name: _core(name) for name in names if name not in found}
    if rest and (list(rest) != list(rest.values()) or _MAY_BE_JOINED.search("\n".join(genes))):
        parts = [_parts(gene) for gene in genes]
        places = [at for at, some in enumerate(parts) for _ in some]
        by_part = _look_up(list(rest.values()), list(chain(*parts)), places)
        found |= {name: by_part[core] for name, core in rest.items() if core in by_part}
    return found


def _look_up(names: list[str], genes: list[str], places: Sequence[int]) -> dict[str, list[int]]:
    """Exactly, or else in another letter case if only one spelling fits."""
    keys = {name: loose(name) for name in names if name}
    fits: dict[str, dict[str, list[int]]] = {key: {} for key in keys.values()}
    for key, gene, at in zip(map(loose, genes), genes, places, strict=True):
        if key in fits:
            fits[key].setdefault(gene, []).append(at)
    return {
        name: fits[key].get(name) or next(iter(fits[key].values()))
        for name, key in keys.items()
        if name in fits[key] or len(fits[key]) == 1
    }


def _parts(name: str) -> list[str]:
    if len(parts := _JOINT.split(name)) == 1:
        return parts
    return [part.strip() for part in parts if part and part.strip(" ?-")] or [name]


def _core(name: str) -> str:
    return name[:-1] if _YEAST_PROTEIN.fullmatch(name) else _parts(name)[0]
