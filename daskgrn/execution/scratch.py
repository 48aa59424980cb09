"""Scratch folders, which a later run removes if their own run is killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from daskgrn.execution.owners import OWNER, is_alive, new_owner, repeating

HEARTBEAT_SECONDS = 60
ABANDONED_SECONDS = 24 * 3600  # Another node's job may be suspended for hours, and then go on.


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder: hidden in `parent`, or else in TMPDIR."""
    prefix = ".daskgrn-scratch-" if parent else "daskgrn-scratch-"
    folder = (parent or Path(tempfile.gettempdir())).absolute() / f"{prefix}{new_owner()}"
    folder.mkdir(0o700)
    try:
        _remove_abandoned(folder, prefix)
        with repeating(lambda: os.utime(folder), HEARTBEAT_SECONDS):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(ours: Path, prefix: str) -> None:
    now = ours.stat().st_mtime  # By the file server's clock, as the others' times are.
    for other in ours.parent.glob(f"{prefix}*"):
        if other != ours and OWNER.fullmatch(owner := other.name.removeprefix(prefix)):
            with suppress(OSError):  # Another run may be removing it.
                if (alive := is_alive(owner)) is None:
                    alive = now - other.stat().st_mtime < ABANDONED_SECONDS
                if not alive:
                    shutil.rmtree(other)
