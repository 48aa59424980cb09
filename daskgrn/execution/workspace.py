"""Where a run keeps finished work: in its store, in memory, or in a temporary store."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskgrn.execution.grid import Grid, transposed
from daskgrn.execution.journal import Journal
from daskgrn.execution.lazy import Lazy, task, view
from daskgrn.execution.resources import active_client, job_memory
from daskgrn.execution.running import compute, persist
from daskgrn.execution.scratch import scratch_folder
from daskgrn.execution.storage import Folder
from daskgrn.execution.store import PLAN, Part, Store
from daskgrn.execution.threads import in_threads
from daskgrn.execution.workers import check_visible
from daskgrn.options import PathLike

log = logging.getLogger("daskgrn")

_LARGEST_IN_MEMORY = 384 << 20
_ROOM_PER_MATRIX = 8
_SMALLEST_JOB = 64 << 20


def fits_in_memory(size: int) -> bool:
    return size <= min(_LARGEST_IN_MEMORY, job_memory() // _ROOM_PER_MATRIX)


def working_bytes(size: int) -> int:
    """The memory in which a job runs at full speed, if its matrices have this size."""
    return _SMALLEST_JOB + _ROOM_PER_MATRIX * min(size, _LARGEST_IN_MEMORY)


def work_name(prefix: str, key: str) -> str:
    """The name of stored work. `key` must spell out all that decides it, besides the data."""
    return f"{prefix}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


class Workspace:
    """A name given to a method must stand for everything that decides its result."""

    def __init__(self, store: Store | None = None) -> None:
        self.store, self.cleanup = store, ExitStack()
        self.journal = Journal(store) if store else None

    def persist(self, name: str, grid: Grid, label: str, symmetric: bool = False) -> Grid:
        """Compute a matrix once, for several passes to read."""
        if journal := self.journal:
            journal.begin(name)
            return _persist_in(journal.store, name, grid, label)
        if not active_client() and not fits_in_memory(grid.nbytes):  # Workers spill by themselves.
            folder = self.cleanup.enter_context(scratch_folder())
            self.cleanup.callback(_remove_chunks, folder / name)
            store = Store(Folder(str(folder)), temporary=True)
            return _persist_in(store, name, grid, label, half=symmetric)
        blocks = [task(np.ascontiguousarray, grid.block(*index)) for index in grid.indices()]
        kept = dict(zip(grid.indices(), persist(blocks, label), strict=True))
        return Grid(grid.chunks, grid.dtype, lambda i, j: kept[i, j])

    def discard_temporary(self) -> None:
        """Its matrices are no longer needed. Freeing a disk's space is slow, so the run goes on."""
        removal = self.cleanup.pop_all()
        self.cleanup.enter_context(ThreadPoolExecutor(1)).submit(removal.close)

    def run_checkpointed(
        self, name: str, parts: Sequence[Lazy], label: str, first: int = 0
    ) -> list[Part]:
        """Run tasks that each return a few small arrays, skipping those already in the store.

        A part is known by `name` and its position, counted from `first`.
        """
        if not (journal := self.journal):
            return compute(parts, label)
        journal.begin(name)
        store, names = journal.store, [f"{name}/{first + i}" for i in range(len(parts))]
        found = {i: part for i, name in enumerate(names) if (part := store.load_part(name))}
        missing = [i for i in range(len(parts)) if i not in found]
        _say_resumed(label, len(found), len(parts))
        store.save_part(f"{name}/{PLAN}", {"parts": np.array(first + len(parts))})
        saves = [task(store.save_part, names[i], parts[i]) for i in missing]
        found.update(zip(missing, compute(saves, label), strict=True))
        return [found[i] for i in range(len(parts))]

    def cached(self, name: str, make: Callable[[], Part]) -> Part:
        """One part, which `make` computes in this process unless the store has it."""
        if not (journal := self.journal):
            return make()
        journal.begin(name)
        with journal.intermediate():
            return journal.store.load_part(name) or journal.store.save_part(name, make())


@contextmanager
def open_workspace(
    place: PathLike | None = None, identity: Callable[[], Mapping[str, Any]] = dict
) -> Iterator[Workspace]:
    """The workspace of a run. `identity` gives the job, the input's fingerprint and settings."""
    with ExitStack() as stack:
        store = None if place is None else stack.enter_context(Store.at(place).claimed(identity()))
        if store:
            check_visible(f"{store.url}/{store.claim}", store.url)
        workspace = Workspace(store)
        stack.enter_context(workspace.cleanup)
        yield workspace
        if workspace.journal:
            workspace.journal.finish()


def _persist_in(store: Store, name: str, grid: Grid, label: str, half: bool = False) -> Grid:
    """With `half`, the blocks below the diagonal are read from those above it."""
    indices, stored = grid.indices(), store.matrix(name)
    if stored and stored.grid().chunks == grid.chunks:
        missing = stored.missing("Checking the store")
        _say_resumed(label, len(indices) - len(missing), len(indices))
    else:
        stored = store.create_matrix(name, grid)
        missing = [(i, j) for i, j in indices if i <= j or not half]
    store.check_space(grid.nbytes * len(missing) // len(indices))
    compute([task(stored.write, i, j, grid.block(i, j)) for i, j in missing], label)
    read = stored.grid().block

    def block(i: int, j: int) -> Lazy:
        return view(transposed, read(j, i)) if half and i > j else read(i, j)

    return Grid(grid.chunks, grid.dtype, block)


def _remove_chunks(array: Path) -> None:
    """On all cores, since freeing gigabytes takes a while."""
    list(in_threads(partial(shutil.rmtree, ignore_errors=True), array.glob("c/*")))


def _say_resumed(label: str, done: int, total: int) -> None:
    if done:
        log.info("%s: %s of %s pieces are already in the store.", label, f"{done:,}", f"{total:,}")
