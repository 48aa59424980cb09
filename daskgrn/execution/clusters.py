"""The schedulers that the command line can ask for."""

import json
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask

from daskgrn.errors import InputError
from daskgrn.execution.resources import local_cores, memory

SCHEDULER_FILE_PATIENCE_SECONDS = 30
_WORKER_SETTINGS = {
    # Dask has its workers return all freed memory at once, so each tile would fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 128 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
    # Tiles take a fraction of a second, so an idle worker should not wait a whole one for more.
    "distributed.scheduler.work-stealing-interval": "50ms",
}


@contextmanager
def chosen_scheduler(
    threads: int | None, workers: int | None, address: str | None, file: str | None
) -> Iterator[None]:
    """Make threads, local processes or a running cluster the current scheduler."""
    if sum(choice is not None for choice in (workers or threads, address, file)) > 1:
        raise InputError(
            "Give only one of --threads/--workers, --scheduler and --scheduler-file: "
            "a running cluster has its own workers."
        )
    if not (workers or address or file):
        with dask.config.set(num_workers=threads or local_cores()):
            yield
        return
    from distributed import Client

    with ExitStack() as stack:
        if workers:
            stack.enter_context(dask.config.set(_WORKER_SETTINGS))
            client = Client(stack.enter_context(_local_cluster(workers, threads)))
            client.run(_ignore_interrupts)
        else:
            address = address or _address_in(Path(str(file)))
            try:
                client = Client(address)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise InputError(f"Cannot use the scheduler at {address}: {error}") from error
        stack.enter_context(client)  # No wait for workers: an adaptive cluster needs tasks first.
        yield


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the workers too, but the client stops them, and without a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _local_cluster(workers: int, threads: int | None) -> Any:
    from distributed import LocalCluster

    # Without these addresses Dask serves HTTP on every interface, even with no dashboard.
    loopback = "127.0.0.1:0"
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads or max(1, local_cores() // workers),
        memory_limit=memory() // workers,
        host="127.0.0.1",
        dashboard_address=loopback,
        worker_dashboard_address=loopback,
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def _address_in(file: Path) -> str:
    """A job script may start us just before the scheduler has written its file."""
    deadline = time.monotonic() + SCHEDULER_FILE_PATIENCE_SECONDS
    while True:
        try:
            return json.loads(file.read_text())["address"]
        except (OSError, ValueError, KeyError) as error:
            if time.monotonic() > deadline:
                raise InputError(f"No scheduler has written its address to {file}.") from error
            time.sleep(0.2)
