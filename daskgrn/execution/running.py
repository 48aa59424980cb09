"""Compute lazy values on the caller's scheduler."""

import math
import threading
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask
from dask import threaded
from dask.callbacks import Callback
from dask.local import get_async
from dask.tokenize import normalize_token

from daskgrn.errors import RunError
from daskgrn.execution.lazy import Graph, Lazy, as_graph, external, is_long, shared
from daskgrn.execution.progress import progress
from daskgrn.execution.resources import active_client, cores, is_within_task, local_cores
from daskgrn.execution.workers import check_versions, watching_workers

RETRIES = 2

this_run = threading.local()  # In a pool's threads: the event that marks the end of their run.


def compute(values: Sequence[Lazy], label: str) -> list[Any]:
    """Their results, with progress shown under `label`."""
    results, client = _start(values, label), active_client()
    if not client:
        return results
    with _waiting_for(client, results):  # A lost worker's results are computed again.
        return client.gather(results)


def persist(values: Sequence[Lazy], label: str) -> list[Lazy]:
    """Compute them now, and keep the results in memory: here, or on the cluster's workers."""
    results = _start(values, label)
    if active_client():
        return [external(future.key, {future.key: future}) for future in results]
    return [shared(result) for result in results]


def _start(values: Sequence[Lazy], label: str) -> list[Any]:
    if not values:
        return []
    graph, keys = as_graph(values)
    if is_within_task():
        return _in_this_task(graph, keys)
    if client := active_client():
        return _on_cluster(client, graph, keys, label)
    return _in_process(graph, keys, label)


def _in_process(graph: Graph, keys: list[Any], label: str) -> list[Any]:
    counted = {key for key, node in graph.items() if is_long(node)} or graph
    with progress(label, len(counted)) as advance:
        ours = (None, None, None, lambda key, *_: key in counted and advance(), None)
        callbacks = [*Callback.active, ours]  # Naming any replaces the user's, such as a profiler.
        # Asked without a setting, Dask would import `distributed` to look for a client.
        get = dask.base.get_scheduler() if dask.config.get("scheduler", None) else threaded.get
        if get is threaded.get and not dask.config.get("pool", None):
            return _on_threads(graph, keys, local_cores(), callbacks)
        return list(get(graph, keys, callbacks=callbacks))


def _on_threads(graph: Graph, keys: list[Any], threads: int, callbacks: list[Any]) -> list[Any]:
    ended = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(this_run, "ended", ended))
    # With a few tasks waiting in the pool, a thread that finishes need not wait for the scheduler.
    ahead = math.ceil(threads / 2)
    options: dict[str, Any] = {"callbacks": callbacks, "get_id": threading.get_ident}
    try:
        return list(get_async(pool.submit, threads + ahead, graph, keys, **options))
    finally:
        ended.set()
        pool.shutdown(cancel_futures=True)  # Waits, so that no task outlives an interrupt.


def stop_if_ended(*_: Any) -> None:
    """Give up a job within a task, once its run has failed or been interrupted."""
    if (ended := getattr(this_run, "ended", None)) and ended.is_set():
        raise CancelledError


def _in_this_task(graph: Graph, keys: list[Any]) -> list[Any]:
    callbacks = [(None, None, stop_if_ended, None, None)]
    if (threads := cores()) == 1:
        return list(dask.get(graph, keys, callbacks=callbacks))
    return _on_threads(graph, keys, threads, callbacks)


class _Unhashed(dict[Any, Any]):
    """A graph that Dask need not hash: a class from a notebook may not pickle alike twice."""


normalize_token.register(_Unhashed, lambda _: uuid.uuid4().hex)


def _on_cluster(client: Any, graph: Graph, keys: list[Any], label: str) -> list[Any]:
    from distributed import as_completed

    check_versions(client)
    with warnings.catch_warnings():
        # Inputs travel in the graph on purpose: scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = client.get(_Unhashed(graph), keys, sync=False, retries=RETRIES)
    with _waiting_for(client, futures), progress(label, len(futures)) as advance:
        for future in as_completed(futures, loop=client.loop):
            if future.status in ("error", "cancelled"):
                future.result()
            advance()
    return futures


@contextmanager
def _waiting_for(client: Any, futures: list[Any]) -> Iterator[None]:
    """Report the cluster's own troubles, and cancel the work if the wait fails."""
    from distributed import KilledWorker

    try:
        with watching_workers(client):
            yield
    except BaseException as error:
        if client.status == "running":
            client.cancel(futures)
        elif isinstance(error, Exception):
            raise RunError(
                "The connection to the scheduler was lost. Start the cluster and run the same "
                "command again: work in a `store` is kept."
            ) from error
        if isinstance(error, KilledWorker):
            raise RunError(
                f"The task {error.task} killed every worker that tried it. "
                "Give the workers more memory, or fewer threads each."
            ) from error
        raise
