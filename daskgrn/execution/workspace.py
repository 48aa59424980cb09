"""Where a run keeps finished work: in its store, in memory, or in a temporary store."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from daskgrn.errors import InputError
from daskgrn.execution.claims import locked
from daskgrn.execution.grid import Grid
from daskgrn.execution.lazy import Lazy, task
from daskgrn.execution.resources import active_client, memory
from daskgrn.execution.running import compute, persist
from daskgrn.execution.store import PLAN, Part, Store
from daskgrn.execution.workers import check_visible
from daskgrn.options import PathLike

log = logging.getLogger("daskgrn")

_TEMPORARY = "daskgrn-temporary-"


def fits_in_memory(size: int) -> bool:
    return size <= min(384 << 20, memory() // 8)


def work_name(prefix: str, key: str) -> str:
    """The name of stored work. `key` must spell out all that decides it, besides the data."""
    return f"{prefix}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


class Workspace:
    """A name given to a method must stand for everything that decides its result."""

    def __init__(self, store: Store | None = None) -> None:
        self.store, self.cleanup = store, ExitStack()

    def persist(self, name: str, grid: Grid, label: str) -> Grid:
        """Compute a matrix once, for several passes to read."""
        if self.store:
            return _persist_in(self.store, name, grid, label)
        if not active_client() and not fits_in_memory(grid.nbytes):  # Workers spill by themselves.
            return _persist_in(self.cleanup.enter_context(_temporary_store()), name, grid, label)
        blocks = [task(np.ascontiguousarray, grid.block(*index)) for index in grid.indices()]
        kept = dict(zip(grid.indices(), persist(blocks, label), strict=True))
        return Grid(grid.chunks, grid.dtype, lambda i, j: kept[i, j])

    def run_checkpointed(
        self, name: str, parts: Sequence[Lazy], label: str, first: int = 0
    ) -> list[Part]:
        """Run tasks that each return a few small arrays, skipping those already in the store.

        A part is known by `name` and its position, counted from `first`.
        """
        if not (store := self.store):
            return compute(parts, label)
        names = [f"{name}/{first + i}" for i in range(len(parts))]
        found = {i: part for i, name in enumerate(names) if (part := store.load_part(name))}
        missing = [i for i in range(len(parts)) if i not in found]
        _say_resumed(label, len(found), len(parts))
        store.save_part(f"{name}/{PLAN}", {"parts": np.array(first + len(parts))})
        saves = [task(store.save_part, names[i], parts[i]) for i in missing]
        found.update(zip(missing, compute(saves, label), strict=True))
        return [found[i] for i in range(len(parts))]

    def cached(self, name: str, make: Callable[[], Part]) -> Part:
        """One part, which `make` computes in this process unless the store has it."""
        if not self.store:
            return make()
        return self.store.load_part(name) or self.store.save_part(name, make())


@contextmanager
def open_workspace(
    place: PathLike | None = None, identity: Callable[[], Mapping[str, Any]] = dict
) -> Iterator[Workspace]:
    """The workspace of a run. `identity` gives the job, the input's fingerprint and settings."""
    workspace = Workspace(None if place is None else Store.at(place))
    with workspace.cleanup:
        if store := workspace.store:
            workspace.cleanup.enter_context(store.claimed(identity()))
            if active_client():
                with store.probe() as path:
                    check_visible(path, store.url)
        yield workspace


def _persist_in(store: Store, name: str, grid: Grid, label: str) -> Grid:
    indices, stored = grid.indices(), store.matrix(name)
    if stored and stored.grid().chunks == grid.chunks:
        missing = stored.missing("Checking the store")
        _say_resumed(label, len(indices) - len(missing), len(indices))
    else:
        stored, missing = store.create_matrix(name, grid), indices
    store.check_space(grid.nbytes * len(missing) // len(indices))
    compute([task(stored.write, i, j, grid.block(i, j)) for i, j in missing], label)
    return stored.grid()


def _say_resumed(label: str, done: int, total: int) -> None:
    if done:
        log.info("%s: %s of %s pieces are already in the store.", label, f"{done:,}", f"{total:,}")


@contextmanager
def _temporary_store() -> Iterator[Store]:
    _remove_abandoned_stores()
    with (
        tempfile.TemporaryDirectory(prefix=_TEMPORARY) as folder,
        locked(f"{folder}/claim", folder),
    ):
        yield Store(f"{folder}/store")


def _remove_abandoned_stores() -> None:
    """A run that was killed could not remove its own. Those in use are locked."""
    for store in Path(tempfile.gettempdir()).glob(f"{_TEMPORARY}*/store"):
        with suppress(InputError, OSError), locked(f"{store.parent}/claim", str(store)):
            shutil.rmtree(store.parent)
