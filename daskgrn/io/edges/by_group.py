"""A file for each group, for the formats that can hold only one network."""

import re
from collections.abc import Iterable
from itertools import count, groupby
from pathlib import Path

import pandas as pd

from daskgrn.errors import InputError
from daskgrn.execution.scratch import scratch_folder
from daskgrn.io.edges.writer import write_edge_pages
from daskgrn.io.output import is_stream
from daskgrn.io.writers import format_of
from daskgrn.options import PathLike

_LONGEST_LABEL = 40


def group_files(output: PathLike, format: str | None, groups: Iterable[str]) -> dict[str, Path]:
    """edges.tsv becomes edges.B_cell.tsv, and so on. Empty if one file holds them all."""
    if (format := format or format_of(output)) in ("tsv", "csv", "parquet"):
        return {}
    if is_stream(path := Path(output).expanduser()):
        raise InputError(f"The {format} format needs a file for each group, so name a file.")
    ending = "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :])
    files, taken = {}, set()
    for group in groups:
        label = re.sub(r"[^\w+-]+", "_", group)[:_LONGEST_LABEL]
        numbered = (label + f"_{number}" * (number > 1) for number in count(1))
        label = next(name for name in numbered if name.casefold() not in taken)
        taken.add(label.casefold())  # Some file systems ignore the case.
        files[group] = path.with_name(f"{path.name.removesuffix(ending)}.{label}{ending}")
    return files


def write_group_files(
    pages: Iterable[pd.DataFrame], files: dict[str, Path], format: str | None
) -> None:
    """The files appear once all are whole. A group without edges gets an empty network."""
    with scratch_folder(next(iter(files.values())).parent) as drafts:
        filled = (page for page in pages if len(page))
        for group, own in groupby(filled, lambda page: page["group"].iloc[0]):
            plain = (page.drop(columns="group") for page in own)
            write_edge_pages(plain, drafts / files[group].name, format)
        for path in files.values():
            if not (drafts / path.name).exists():
                write_edge_pages([], drafts / path.name, format)
        for path in files.values():
            (drafts / path.name).replace(path)
