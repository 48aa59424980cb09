"""Whole jobs as single tasks, such as a bootstrap's subsamples, within the process's memory."""

import gc
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil

from daskgrn.execution.resources import process_resources, using_share
from daskgrn.execution.running import stop_if_ended, this_run

# Jobs keep to a few threads, since malloc holds on to what each thread has freed.
_pools: dict[tuple[int, int], ThreadPoolExecutor] = {}  # By process, as a fork has no threads.
_uncollected = 0  # The bytes that jobs have needed since the last collection.


def run_job(needed: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that needs this many bytes, and computes graphs within the present task.

    Only as many run at once as fit in the memory, and they divide the threads among them.
    """
    threads, total = process_resources()
    each = math.ceil(threads / max(total // needed, 1))
    jobs, ended = threads // each, getattr(this_run, "ended", None)

    def run() -> Any:
        this_run.ended = ended
        stop_if_ended()
        _collect_if_short(needed, total)
        with using_share(each, total // jobs):
            return function(*arguments)

    if jobs == threads:
        return run()
    return _pools.setdefault((os.getpid(), jobs), ThreadPoolExecutor(jobs)).submit(run).result()


def _collect_if_short(needed: int, total: int) -> None:
    """Cycles in finished graphs hold their matrices. Collecting takes longer than a small job."""
    global _uncollected
    if _uncollected > total // 2 and psutil.Process().memory_info().rss > total // 3:
        _uncollected = 0
        gc.collect()
    _uncollected += needed
