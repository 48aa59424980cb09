"""Files and zarr arrays on disk or at an fsspec URL, with errors that say what to do."""

import errno
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
from google_crc32c import value as crc32c

from daskgrn.errors import InputError, RunError

ZARR_FORMAT: Any = 3  # Always named, since zarr's default is a setting of the user's.
DRAFT = ".partial"  # Ends the name of a file that is being written, as in zarr.
_CRC_RESIDUE = 0x48674BC7  # The CRC-32C of any content that ends with its own.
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

    def write(self, name: str, content: bytes | bytearray) -> None:
        path = f"{self.url}/{name}"
        with with_storage_errors(self.url):
            if self.is_local:
                self.files.makedirs(path.rsplit("/", 1)[0], exist_ok=True)
            self.files.pipe_file(path, content)

    # Zarr would pass every chunk through one thread, which limits a run on many cores.
    def read_chunk(self, name: str, like: Any, blosc: bool = False) -> np.ndarray | None:
        """A chunk of the zarr array `like`, or None unless it is whole.

        The array's codecs are Blosc, if so marked, and CRC-32C.
        """
        if crc32c(content := self.read(name) or b"") != _CRC_RESIDUE:
            return None
        values: Any = memoryview(content)[:-4]
        if blosc:
            from numcodecs.blosc import decompress

            values = decompress(values)
        if len(values) != math.prod(like.chunks) * like.dtype.itemsize:
            return None
        return np.frombuffer(values, like.dtype.newbyteorder("<")).reshape(like.chunks)

    def write_chunk(self, name: str, like: Any, block: np.ndarray) -> None:
        """It appears whole, so that other programs can read a store that is being written."""
        content = bytearray(math.prod(like.chunks) * like.dtype.itemsize + 4)
        values = np.frombuffer(content, np.uint8)[:-4]
        chunk = values.view(like.dtype.newbyteorder("<")).reshape(like.chunks)
        chunk[: block.shape[0], : block.shape[1]] = block
        content[-4:] = crc32c(values).to_bytes(4, "little")
        if not self.is_local:
            return self.write(name, content)
        self.write(draft := f"{name}.{uuid.uuid4().hex}{DRAFT}", content)
        with with_storage_errors(self.url):
            Path(self.url, draft).replace(Path(self.url, name))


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
