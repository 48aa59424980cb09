"""One run at a time in a store. A dead run's claim lapses by itself.

A claim is a file that its owner keeps rewriting, so it needs no locks, and no clocks need agree.
"""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from daskgrn.errors import InputError
from daskgrn.execution.owners import is_alive, new_owner, repeating
from daskgrn.execution.storage import Folder

log = logging.getLogger("daskgrn")

HEARTBEAT_SECONDS = 2.0
MISSED_BEATS = 5
SUFFIX = ".claim"


@contextmanager
def claim(folder: Folder, within: str) -> Iterator[str]:
    """Keep other runs out. Yields the claim's file, which is gone if another run takes over."""
    ours = f"{within}/{new_owner()}{SUFFIX}"

    def others() -> set[str]:
        return {f"{within}/{n}" for n in folder.names(within) if n.endswith(SUFFIX)} - {ours}

    def beat() -> None:
        if folder.exists(ours):
            folder.write(ours, str(time.time()).encode())

    try:
        while True:
            for other in others():
                _wait_out(folder, other)
            folder.write(ours, b"new")
            if not others():
                break
            folder.remove(ours)  # Two runs started together. The first to come back wins.
            time.sleep(random.SystemRandom().uniform(0, HEARTBEAT_SECONDS / 2))
        with repeating(beat, HEARTBEAT_SECONDS):
            yield ours
    finally:
        with suppress(Exception):  # It lapses anyway, and the run's own error matters more.
            folder.remove(ours)


def _wait_out(folder: Folder, other: str) -> None:
    """Remove a dead run's claim, and refuse to go on beside a live one."""
    alive = is_alive(other.rsplit("/", 1)[-1].removesuffix(SUFFIX))
    if alive is None and (first := folder.read(other)) is not None:
        log.info("Checking whether another run still uses %s.", folder.url)
        for _ in range(4 * MISSED_BEATS):
            time.sleep(HEARTBEAT_SECONDS / 4)
            if (latest := folder.read(other)) != first:
                alive = latest is not None
                break
    if alive:
        raise InputError(
            f"Another run is using {folder.url}. Wait for it to end, or use another store."
        )
    folder.remove(other)
