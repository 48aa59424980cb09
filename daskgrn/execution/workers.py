"""Checks of a cluster's workers."""

import logging
import platform
import time
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

from daskgrn.errors import InputError, first_few
from daskgrn.execution.owners import repeating
from daskgrn.execution.progress import LONGEST_SILENCE_SECONDS
from daskgrn.execution.resources import active_client
from daskgrn.version import __version__

log = logging.getLogger("daskgrn")

WATCH_SECONDS = 2.0
_SHARE_IT = (
    "Put it on a file system that all workers mount at the same path, or at a URL such as "
    "s3://bucket/run.zarr, with credentials on each."
)

_versions: WeakKeyDictionary[Any, dict[str, str]] = WeakKeyDictionary()  # Of each client's workers.


def check_versions(client: Any) -> None:
    """Refuse workers with another daskgrn."""

    def report() -> str:  # Nested, so it travels by value to workers that lack daskgrn.
        try:
            import daskgrn
        except ImportError:
            return "none"
        return daskgrn.__version__

    versions = _versions.setdefault(client, {})
    present = list(client.nthreads())
    if new := [worker for worker in present if worker not in versions]:
        versions |= client.run(report, workers=new, on_error="ignore")  # One may just have died.
    if others := {w: versions[w] for w in present if versions.get(w, __version__) != __version__}:
        found = first_few(f"{worker} has {version}" for worker, version in others.items())
        raise InputError(
            f"Every worker needs daskgrn {__version__}, as here, but {found}. "
            "Install the same version there and restart the workers."
        )


def check_visible(path: str, store: str) -> None:
    """Refuse a store if any worker cannot see `path` within it."""
    if not (client := active_client()):
        return
    check_versions(client)
    if blind := [
        worker for worker, sees in client.run(_sees, path, on_error="ignore").items() if not sees
    ]:
        raise InputError(f"These workers cannot see {store}: {first_few(blind)}. {_SHARE_IT}")


def cannot_see(store: str, alternative: str = "") -> InputError:
    """For a task to raise, since its worker may have joined after `check_visible`."""
    return InputError(f"The host {platform.node()} cannot see {store}{alternative}. {_SHARE_IT}")


def _sees(path: str) -> bool:
    import fsspec

    try:
        files, path = fsspec.url_to_fs(path, use_listings_cache=False)
        return files.isfile(path)
    except Exception:  # Each file system has errors of its own, for credentials and the like.
        return False


def watching_workers(client: Any) -> AbstractContextManager[None]:
    """Say so while there is no worker. The run waits, since one may be in a batch queue."""
    due = 0.0

    def look() -> None:
        nonlocal due
        if client.nthreads():
            due = 0
        elif time.monotonic() >= due:
            due = time.monotonic() + LONGEST_SILENCE_SECONDS
            log.warning("The cluster has no workers. The run goes on when one joins.")

    return repeating(look, WATCH_SECONDS)
