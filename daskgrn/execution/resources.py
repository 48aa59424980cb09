"""The cores and memory that this run may use."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

_thread = threading.local()


@contextmanager
def within_task() -> Iterator[None]:
    """Graphs run here use this thread alone, so that a whole small job can be one task."""
    _thread.within_task = True
    try:
        yield
    finally:
        _thread.within_task = False


def is_within_task() -> bool:
    """Also in a user's task on a cluster, which would deadlock if it waited for other tasks."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            sys.modules["distributed"].get_worker()
            return True
    return getattr(_thread, "within_task", False)


class _BlasLimit:
    """One BLAS thread while any task runs: Dask has the cores, and BLAS rounds by its threads.

    The limit is global to the process, so the first task in sets it and the last out lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._before: dict[str, tuple[Any, int]] = {}  # Each library, and the threads it had.

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            self._holders += 1
            for library in _blas_libraries("scipy.linalg" in sys.modules):  # SciPy has its own.
                if library.filepath not in self._before:
                    self._before[library.filepath] = library, library.num_threads
                    _set_threads(library, 1)
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                while self._before and not self._holders:
                    _set_threads(*self._before.popitem()[1])


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(library: Any, threads: int) -> None:
    # From 3.8, threadpoolctl obeys only the thread that last set a limit, until that is cleared.
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(threads)
    clear(force=True)


single_threaded_blas = _BlasLimit().held


def active_client() -> Any:
    """The `distributed.Client` that Dask would use now, or None."""
    if is_within_task() or "distributed" not in sys.modules:  # Importing it is slow.
        return None
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def local_cores() -> int:
    """Dask's setting if there is one, else what affinity, cgroups and SLURM allow."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return dask.config.get("num_workers", None) or min(CPU_COUNT, int(granted or CPU_COUNT))


def cores() -> int:
    """The threads that will run tasks, here or on the cluster."""
    if is_within_task():
        return 1
    client = active_client()
    return max(1, sum(client.nthreads().values())) if client else local_cores()


def memory() -> int:
    """The bytes that this process may use: the least of the machine, cgroups and SLURM."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    if per_node := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        limits.append(per_node << 20)
    if per_core := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        limits.append(per_core * int(os.environ.get("SLURM_CPUS_ON_NODE", 1)) << 20)
    return min(limits)


def _cgroup_limits(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> list[int]:
    """A batch job's limit sits on an ancestor of its own group, so all of them are read."""
    files = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                files.append(root / level / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(root / "memory" / level / "memory.limit_in_bytes")
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdigit()]
