"""Files and zarr arrays on disk or at an fsspec URL, with errors that say what to do."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import fsspec
import numpy as np

from daskgrn.errors import InputError, RunError

ZARR_FORMAT: Any = 3  # Always named, since zarr's default is a setting of the user's.
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


@contextmanager
def with_storage_errors(url: str) -> Iterator[None]:
    """Around calls to a file system. A remote one has errors of its own, besides OSError."""
    try:
        yield
    except (InputError, RunError, ImportError, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise RunError(
                f"The disk that holds {url} is full. Free some space and run the same "
                "command again: work in a `store` is kept."
            ) from error
        reason = str(getattr(error, "strerror", None) or error).rstrip(".") or repr(error)
        problem = f"Cannot use {url}: {reason}."
        if "://" in url:
            problem += (
                " Check the bucket's name, and this host's credentials, endpoint and connection."
                " Then run the same command again: work in a `store` is kept."
            )
        refused = isinstance(error, (PermissionError, FileExistsError, *_ABSENT))
        raise (InputError if refused else RunError)(problem) from error


@dataclass(frozen=True)
class Folder:
    """Files by their names within `url`, which is an absolute path unless it has a protocol."""

    url: str

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.url,)  # Each worker connects with its own credentials.

    @cached_property
    def files(self) -> Any:
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    def _unless_absent(self, call: str, name: str, **options: Any) -> Any:
        with with_storage_errors(self.url), suppress(*_ABSENT):
            return getattr(self.files, call)(f"{self.url}/{name}".rstrip("/"), **options)
        return None

    def exists(self, name: str) -> bool:
        return self._unless_absent("info", name) is not None  # fsspec's `exists` hides errors.

    def names(self, within: str = "") -> list[str]:
        paths = self._unless_absent("ls", within, detail=False) or []
        return sorted(path.rstrip("/").rsplit("/", 1)[-1] for path in paths)

    def read(self, name: str) -> bytes | None:
        return self._unless_absent("cat_file", name)

    def remove(self, name: str) -> None:
        self._unless_absent("rm_file", name)

    def write(self, name: str, content: bytes) -> None:
        path = f"{self.url}/{name}"
        with with_storage_errors(self.url):
            if self.is_local:
                self.files.makedirs(path.rsplit("/", 1)[0], exist_ok=True)
            self.files.pipe_file(path, content)


def create_array(group: object, name: str, **layout: Any) -> Any:
    """A new array in a group that exists."""
    import zarr  # Slow to import, and most runs have no store.

    # At its own location: given a name in a group, zarr makes hard links, which exFAT and SMB lack.
    return zarr.create_array(f"{group}/{name}", zarr_format=ZARR_FORMAT, overwrite=True, **layout)


def write_labels(group: str, dimension: str, names: np.ndarray) -> None:
    """Names along a dimension, where xarray finds them."""
    from zarr.codecs import Crc32cCodec, ZstdCodec

    layout: dict[str, Any] = {"shape": names.shape, "chunks": names.shape, "dtype": str}
    layout["compressors"] = ZstdCodec(), Crc32cCodec()
    create_array(group, dimension, dimension_names=[dimension], **layout)[:] = names
