"""The cores and memory that this run may use."""

import math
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

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_thread = threading.local()  # `share`: the threads and bytes of the job that runs in this task.


@contextmanager
def using_share(threads: int, size: int) -> Iterator[None]:
    """Graphs run here stay within this task, and plan for these threads and bytes."""
    _thread.share = threads, size
    try:
        yield
    finally:
        _thread.share = None


def is_within_task() -> bool:
    """Also in a user's task on a cluster, which would deadlock if it waited for other tasks."""
    return _share() is not None


def _share() -> tuple[int, int] | None:
    if (share := getattr(_thread, "share", None)) or not (worker := _worker_resources()):
        return share
    return 1, worker[1] // worker[0]


def process_resources() -> tuple[int, int]:
    """The threads and bytes that all the tasks of this process have between them."""
    return _worker_resources() or (local_cores(), memory())


def _worker_resources() -> tuple[int, int] | None:
    """The threads and bytes of the cluster's worker that runs this task, if one does."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            worker = sys.modules["distributed"].get_worker()
            return worker.state.nthreads, min(worker.memory_manager.memory_limit or 2**63, memory())
    return None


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
    limits = [CPU_COUNT, int(granted or CPU_COUNT), *_cgroup_cores()]
    return dask.config.get("num_workers", None) or min(limits)


def cores() -> int:
    """The threads that will run tasks, here or on the cluster."""
    if share := _share():
        return share[0]
    client = active_client()
    return max(1, sum(client.nthreads().values())) if client else local_cores()


def memory() -> int:
    """The bytes that this process may use: the least of the machine, cgroups and SLURM."""
    limits = [psutil.virtual_memory().total, *_cgroup_memory()]
    if per_node := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        limits.append(per_node << 20)
    if per_core := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        limits.append(per_core * int(os.environ.get("SLURM_CPUS_ON_NODE", 1)) << 20)
    return min(limits)


def job_memory() -> int:
    """The bytes to plan for: less than `memory()` if other jobs run beside this one."""
    return share[1] if (share := _share()) else memory()


def _cgroup_memory() -> list[int]:
    return [limit for (limit,) in _cgroup_limits("memory", "max", "limit_in_bytes")]


def _cgroup_cores() -> list[int]:
    quotas = _cgroup_limits("cpu", "max", "cfs_quota_us", "cfs_period_us")
    return [math.ceil(quota / period) for quota, period in quotas]


@cache
def _cgroup_limits(controller: str, v2_file: str, *v1_files: str) -> list[list[int]]:
    """The numbers in these files, for each group with a limit. A job's may sit on any ancestor."""
    limits = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, files = (_CGROUPS / controller, v1_files) if controllers else (_CGROUPS, (v2_file,))
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError):
                texts = [(root / level / f"{controller}.{file}").read_text() for file in files]
                if all(map(str.isdigit, words := " ".join(texts).split())):  # Not "max" or −1.
                    limits.append([int(word) for word in words])
    return [numbers for numbers in limits if numbers]
