"""A run's store: a zarr group of finished matrices and parts, on disk or at an fsspec URL.

Every chunk and part carries a checksum. One that is missing or fails it counts as not done.
"""

import errno
import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem

from daskgrn.errors import InputError, RunError
from daskgrn.execution.claims import leased, locked
from daskgrn.execution.grid import Grid, even_chunks
from daskgrn.execution.lazy import task, view
from daskgrn.execution.running import compute
from daskgrn.options import PathLike
from daskgrn.version import __version__

FORMAT_VERSION = 1
WORK = "work"  # The subgroup for all but the result, so that xarray opens the root cleanly.
PLAN = "plan"  # The part that counts the others of its name.

# Empty samples at the end can leave the fingerprint as it is. Stores of 0.1.0 lack their number.
_DATA = ("fingerprint", "samples")

Part = dict[str, np.ndarray]


def _as_json(setting: Any) -> Any:
    return setting.tolist() if isinstance(setting, np.generic | np.ndarray) else repr(setting)


def write_labels(group: str, dimension: str, names: np.ndarray) -> None:
    """Names along a dimension, where xarray finds them."""
    import zarr

    layout: dict[str, Any] = {"shape": names.shape, "chunks": names.shape, "dtype": str}
    layout["compressors"] = zarr.codecs.ZstdCodec(), zarr.codecs.Crc32cCodec()
    array = zarr.create_array(
        group, name=dimension, dimension_names=[dimension], overwrite=True, **layout
    )
    array[:] = names


@dataclass(frozen=True)
class Store:
    url: str

    @classmethod
    def at(cls, place: PathLike) -> "Store":
        try:
            files, path = fsspec.url_to_fs(os.fspath(place))
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot use {place} as a store: {error}") from error
        return cls(path if isinstance(files, LocalFileSystem) else os.fspath(place).rstrip("/"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.url,)  # Each worker connects with its own credentials.

    @cached_property
    def files(self) -> Any:
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    @property
    def is_local(self) -> bool:
        return isinstance(self.files, LocalFileSystem)

    def header(self) -> dict[str, Any]:
        """What the store was made from. Anything but a run's store is refused."""
        try:
            header = json.loads(self.files.cat_file(f"{self.url}/zarr.json"))["attributes"][
                "daskgrn"
            ]
            version, _ = header["format_version"], header["job"]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.url} is not the store of a daskgrn run.") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{self.url} has format version {version}. Upgrade daskgrn to use it.")
        return header

    @contextmanager
    def claimed(self, identity: Mapping[str, Any]) -> Iterator[None]:
        """Create the store or check that it is this run's, and keep other runs out."""
        import zarr  # Slow to import, and most runs have no store.

        identity = json.loads(json.dumps(identity, default=_as_json))
        self._is_new(identity)  # Before the claim too, which would write into a stranger's folder.
        claim = f"{self.url}/{WORK}/claim"
        if self.is_local:
            try:
                self.files.makedirs(f"{self.url}/{WORK}", exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot write to {self.url}: {error.strerror}.") from error
        with locked(claim, self.url) if self.is_local else leased(self.files, claim, self.url):
            if self._is_new(identity):
                header = {"format_version": FORMAT_VERSION, "package_version": __version__}
                zarr.create_group(self.url, attributes={"daskgrn": header | identity})
            yield

    def _is_new(self, identity: dict[str, Any]) -> bool:
        if not self.files.isfile(self.url) and not self.files.exists(f"{self.url}/zarr.json"):
            # A run that died before it wrote its header leaves no more than these.
            paths = self.files.find(self.url, maxdepth=2, withdirs=True)
            names = {path.rsplit("/", 1)[-1] for path in paths} - {self.url.rsplit("/", 1)[-1]}
            if all(name in (WORK, "claim") or name.endswith(".partial") for name in names):
                return True
        header = self.header()
        if header["job"] != identity["job"]:
            found = f"by {header['job']}, not {identity['job']}"
        elif any(header.get(key, identity[key]) != identity[key] for key in _DATA):
            found = "from other expression data"
        elif header["settings"] != identity["settings"]:
            old, new = header["settings"], identity["settings"]
            changed = (name for name in old | new if old.get(name) != new.get(name))
            found = "with other settings: " + "; ".join(
                f"{name} {old.get(name)}, not {new.get(name)}" for name in changed
            )
        else:
            return False
        raise InputError(f"{self.url} was made {found}. Use another store, or delete that one.")

    def matrix(self, name: str) -> "StoredMatrix | None":
        import zarr

        try:
            return StoredMatrix(zarr.open_array(self.url, path=name, mode="r+"), self.url, name)
        except (FileNotFoundError, ValueError):
            return None

    def create_matrix(self, name: str, like: Grid) -> "StoredMatrix":
        import zarr

        array = zarr.create_array(
            self.url,
            name=name,
            shape=like.shape,
            chunks=(like.chunks[0][0], like.chunks[1][0]),
            dtype=like.dtype,
            fill_value=np.nan,  # No block is ever NaN, so none passes for one not yet written.
            compressors=zarr.codecs.Crc32cCodec(),  # Compression saves little here, and is slow.
            dimension_names=("regulator", "target"),
            overwrite=True,
        )
        return StoredMatrix(array, self.url, name)

    def check_space(self, needed: int) -> None:
        if self.is_local and (free := shutil.disk_usage(self.url).free) < needed:
            raise RunError(
                f"{self.url} needs {needed / 2**30:.2f} GiB more, and its disk has "
                f"{free / 2**30:.2f} GiB free. Free some space, or put the store elsewhere "
                "(`store`, or TMPDIR for a temporary one)."
            )

    def load_labels(self, dimension: str) -> np.ndarray:
        """Empty if they are missing or damaged."""
        import zarr

        try:
            names = np.asarray(zarr.open_array(self.url, path=dimension, mode="r")[:]).astype(
                object
            )
        except (FileNotFoundError, ValueError, RuntimeError):
            return np.empty(0, object)
        return names if names.any() else names[:0]

    def save_labels(self, dimension: str, names: np.ndarray) -> None:
        if not np.array_equal(self.load_labels(dimension), names):
            with self.writing():
                write_labels(self.url, dimension, names)

    def load_part(self, name: str) -> Part | None:
        try:
            with np.load(io.BytesIO(self.files.cat_file(f"{self.url}/{WORK}/{name}.npz"))) as part:
                return dict(part)
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):
            return None

    def save_part(self, name: str, part: Part) -> Part:
        packed, path = io.BytesIO(), f"{self.url}/{WORK}/{name}.npz"
        np.savez(packed, allow_pickle=False, **part)
        with self.writing():
            if self.is_local:
                self.files.makedirs(path.rsplit("/", 1)[0], exist_ok=True)
            self.files.pipe_file(path, packed.getvalue())
        return part

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise RunError(
                f"The disk that holds {self.url} is full. Free some space and run the same "
                "command again: work in a `store` is kept."
            ) from error

    @contextmanager
    def probe(self) -> Iterator[str]:
        """A file that exists only now, which a mere namesake of this store cannot hold."""
        path = f"{self.url}/{WORK}/probe-{uuid.uuid4().hex}"
        self.files.pipe_file(path, b"probe")
        try:
            yield path
        finally:
            self.files.rm_file(path)


@dataclass(frozen=True)
class StoredMatrix:
    array: Any
    url: str
    name: str

    def grid(self) -> Grid:
        rows, columns = map(even_chunks, self.array.shape, self.array.chunks)
        return Grid((rows, columns), self.array.dtype, lambda i, j: view(self.read, i, j))

    def read(self, i: int, j: int) -> np.ndarray:
        if (block := self._try_reading(i, j)) is None:
            raise InputError(
                f"Chunk {i}/{j} of {self.url}/{self.name} is missing or damaged. "
                "Run the command that made the store again, to compute it."
            )
        return block

    def has(self, i: int, j: int) -> bool:
        return self._try_reading(i, j) is not None

    def _try_reading(self, i: int, j: int) -> np.ndarray | None:
        try:
            block = self.array.get_block_selection((i, j))
        except ValueError:  # The checksum failed.
            return None
        return None if np.isnan(block[0, 0]) else block

    def write(self, i: int, j: int, block: np.ndarray) -> None:
        with Store(self.url).writing():
            self.array.set_block_selection((i, j), block)

    def missing(self, label: str) -> list[tuple[int, int]]:
        """The blocks that are not there whole."""
        indices = self.grid().indices()
        found = compute([task(self.has, *index) for index in indices], label)
        return [index for index, whole in zip(indices, found, strict=True) if not whole]
