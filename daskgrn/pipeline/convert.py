"""Conversion of any expression source to a store."""

import logging
from pathlib import Path
from typing import Any

from daskgrn.errors import InputError, first_and_last
from daskgrn.execution.scratch import scratch_folder
from daskgrn.io.expression.store import MEMBERS, is_store, write_store
from daskgrn.io.output import atomic_write, check_destination
from daskgrn.options import PathLike
from daskgrn.preprocess.loading import Reading

log = logging.getLogger("daskgrn")


def convert_to_store(expression: Any, output: PathLike, reading: Reading) -> None:
    target = check_destination(output, [expression, reading.sample_table]).resolve()
    if target.exists() and not _replaceable(target):
        raise InputError(f"{output} exists and is not an expression store. Choose another name.")
    with scratch_folder(target.parent) as scratch:
        data, transform = reading.load(expression, scratch=scratch)
        with atomic_write(target) as draft:
            write_store(data, draft, transform)
            if target.exists():  # A folder cannot be renamed over one that holds files.
                target.rename(scratch / "replaced")
    log.info(
        "Wrote %s: %s samples (%s) × %s genes (%s)%s.",
        output,
        *(f"{len(data.samples):,}", first_and_last(data.samples)),
        *(f"{len(data.genes):,}", first_and_last(data.genes)),
        "".join(f"; {note}" for note in data.notes),
    )


def _replaceable(path: Path) -> bool:
    import zarr

    if not path.is_dir():
        return False
    names = {entry.name for entry in path.iterdir()}
    try:
        ours = names <= MEMBERS
        return not names or (ours and is_store(zarr.open_group(path, mode="r")))
    except (OSError, ValueError):
        return False
