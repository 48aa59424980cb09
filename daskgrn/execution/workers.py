"""Checks of a cluster's workers, made before any work is sent to them."""

from typing import Any
from weakref import WeakKeyDictionary

from daskgrn.errors import InputError, first_few
from daskgrn.execution.resources import active_client
from daskgrn.version import __version__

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
        raise InputError(
            f"These workers cannot see {store}: {first_few(blind)}. Put it on a file system that "
            "all of them mount at the same path, or at a URL such as s3://bucket/run.zarr."
        )


def _sees(path: str) -> bool:
    import fsspec

    try:
        with fsspec.open(path) as file:
            return bool(file.read(1))
    except Exception:  # Each file system has errors of its own, for credentials and the like.
        return False
