"""A run's store: a zarr group of finished matrices and parts, on disk or at an fsspec URL.

Every piece has a checksum of its content, its place and the store's header. One that is missing
or fails it counts as not done. Format 1 has only the checksums of zarr and zip, of the content.
"""

import hashlib
import io
import json
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem

from daskgrn.errors import InputError, RunError
from daskgrn.execution import claims
from daskgrn.execution.grid import Grid, even_chunks
from daskgrn.execution.lazy import task, view
from daskgrn.execution.running import compute
from daskgrn.execution.storage import (
    DRAFT,
    ZARR_FORMAT,
    Folder,
    create_array,
    with_storage_errors,
    write_labels,
)
from daskgrn.execution.workers import cannot_see
from daskgrn.options import PathLike
from daskgrn.version import __version__

FORMAT_VERSION = 2
WORK = "work"  # The subgroup for all but the result, so that xarray opens the root cleanly.
CHECKSUMS = "checksums"  # Within WORK. A zarr chunk has no room for ours, so they lie apart.
GROUPS = "groups"  # Within WORK: the stores of large groups of samples.
PLAN = "plan"  # The part that counts the others of its name.
DIMENSIONS = ("regulator", "target")

# Empty samples at the end can leave the fingerprint as it is. Stores of 0.1.0 lack their number.
_DATA = ("fingerprint", "samples")
_METADATA = "zarr.json"
_GROUP = json.dumps({"zarr_format": ZARR_FORMAT, "node_type": "group"}).encode()
_DAMAGE = (FileNotFoundError, ValueError, LookupError, TypeError, RuntimeError)  # From zarr.
_CHECKSUM_BYTES = 16

Part = dict[str, np.ndarray]


def _as_json(setting: Any) -> Any:
    return setting.tolist() if isinstance(setting, np.generic | np.ndarray) else repr(setting)


@dataclass(frozen=True)
class Store:
    folder: Folder
    claim: str | None = None  # This run's. Only now does it exist, so no namesake holds it.
    temporary: bool = False  # Private to one process: it has no header, and format 1's checksums.

    @classmethod
    def at(cls, place: PathLike) -> "Store":
        try:
            files, path = fsspec.url_to_fs(os.fspath(place))
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot use {place} as a store: {error}") from error
        is_local = isinstance(files, LocalFileSystem)
        return cls(Folder(path if is_local else os.fspath(place).rstrip("/")))

    @property
    def url(self) -> str:
        return self.folder.url

    def header(self) -> dict[str, Any]:
        """What the store was made from. Anything but a run's store is refused."""
        content = self.folder.read(_METADATA)
        try:
            header = json.loads(content or b"")["attributes"]["daskgrn"]
            version, *_ = int(header["format_version"]), header["job"], header["settings"].items()
        except (ValueError, KeyError, TypeError, AttributeError):
            damaged = "" if content is None else f", or its {_METADATA} is damaged"
            raise InputError(f"{self.url} is not the store of a daskgrn run{damaged}.") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{self.url} has format version {version}. Upgrade daskgrn to use it.")
        return header

    @contextmanager
    def claimed(self, identity: Mapping[str, Any]) -> Iterator["Store"]:
        """Create the store or check that it is this run's, and keep other runs out."""
        import zarr  # Slow to import, and most runs have no store.

        identity = json.loads(json.dumps(identity, default=_as_json))
        self._is_new(identity)  # Before the claim too, which would write into a stranger's folder.
        with claims.claim(self.folder, WORK) as claim:
            with with_storage_errors(self.url):
                if self._is_new(identity):
                    header = {"format_version": FORMAT_VERSION, "package_version": __version__}
                    attributes = {"daskgrn": header | identity}
                    zarr.create_group(self.url, zarr_format=ZARR_FORMAT, attributes=attributes)
                for draft in Path(self.url).rglob(f"*{DRAFT}") if self.folder.is_local else ():
                    draft.unlink()  # Of a run that was killed.
            self.folder.write(f"{WORK}/{_METADATA}", _GROUP)
            yield replace(self, claim=claim)

    def _is_new(self, identity: dict[str, Any]) -> bool:
        # A run that died before it wrote its header leaves no more than these.
        names = {*self.folder.names(), *self.folder.names(WORK)} - {WORK, "claim"}
        if all(name.endswith((claims.SUFFIX, DRAFT)) for name in names):
            return True
        header = self.header()
        if header["job"] != identity["job"]:
            found = f"by {header['job']}, not {identity['job']}"
        elif any(header.get(key, identity[key]) != identity[key] for key in _DATA):
            found = "from other expression data"
        elif header["settings"] != identity["settings"]:
            old, new = ({"device": "cpu"} | run["settings"] for run in (header, identity))
            changed = (name for name in old | new if old.get(name) != new.get(name))
            found = "with other settings: " + "; ".join(
                f"{name} {old.get(name)}, not {new.get(name)}" for name in changed
            )
        else:
            return False
        raise InputError(f"{self.url} was made {found}. Use another store, or delete that one.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Refuses a worker that does not see this store, and a run that has lost its claim."""
        if self.claim and not self.folder.exists(self.claim):
            raise cannot_see(self.url, ", or another run has taken it over")
        with with_storage_errors(self.url):
            yield

    @cached_property
    def _salt(self) -> bytes | None:
        """What ties a checksum to this store. None if it has only those of format 1."""
        if self.temporary or (header := self.header())["format_version"] == 1:
            return None
        return json.dumps([header.get(key) for key in ("job", *_DATA, "settings")]).encode()

    @property
    def is_salted(self) -> bool:
        return self._salt is not None

    def _checksum(self, name: str, content: bytes) -> bytes:
        if self._salt is None:
            return b""
        digest = hashlib.sha256(b"\0".join([self._salt, name.encode(), content])).digest()
        return digest[:_CHECKSUM_BYTES]

    def save_checksum(self, name: str, content: bytes) -> None:
        if checksum := self._checksum(name, content):
            self.folder.write(f"{WORK}/{CHECKSUMS}/{name}", checksum)

    def has_checksum(self, name: str, content: bytes) -> bool:
        checksum = self._checksum(name, content)
        return not checksum or checksum == self.folder.read(f"{WORK}/{CHECKSUMS}/{name}")

    def _array(self, name: str) -> Any:
        """None if it is missing, or its metadata is damaged."""
        import zarr

        metadata = self.folder.read(f"{name}/{_METADATA}")
        if metadata and self.has_checksum(f"{name}/metadata", metadata):
            with with_storage_errors(self.url), suppress(*_DAMAGE):
                return zarr.open_array(self.url, path=name, mode="r+", zarr_format=ZARR_FORMAT)
        return None

    def _save_metadata_checksum(self, name: str) -> None:
        self.save_checksum(f"{name}/metadata", self.folder.read(f"{name}/{_METADATA}") or b"")

    def matrix(self, name: str) -> "StoredMatrix | None":
        array = self._array(name)
        return None if array is None else StoredMatrix(array, self, name)

    def create_matrix(self, name: str, like: Grid) -> "StoredMatrix":
        from zarr.codecs import Crc32cCodec

        with self.writing():
            array = create_array(
                self.url,
                name,
                shape=like.shape,
                chunks=(like.chunks[0][0], like.chunks[1][0]),
                dtype=like.dtype,
                fill_value=np.nan,  # What other programs see of a block that is not yet written.
                compressors=Crc32cCodec(),  # Compression saves little here, and is slow.
                dimension_names=DIMENSIONS,
            )
        self._save_metadata_checksum(name)
        return StoredMatrix(array, self, name)

    def check_space(self, needed: int) -> None:
        if self.folder.is_local and (free := shutil.disk_usage(self.url).free) < needed:
            raise RunError(
                f"{self.url} needs {needed / 2**30:.2f} GiB more, and its disk has "
                f"{free / 2**30:.2f} GiB free. Free some space, or put the store elsewhere "
                "(`store`, or TMPDIR for a temporary one)."
            )

    def load_labels(self, dimension: str) -> np.ndarray:
        """Empty if they are missing or damaged."""
        array, names = self._array(dimension), np.empty(0, object)
        with with_storage_errors(self.url), suppress(*_DAMAGE):
            names = names if array is None else np.asarray(array[:]).astype(object)
        whole = names.any() and self.has_checksum(f"{dimension}/names", _as_bytes(names))
        return names if whole else names[:0]

    def save_labels(self, dimension: str, names: np.ndarray) -> None:
        if not np.array_equal(self.load_labels(dimension), names):
            with self.writing():
                write_labels(self.url, dimension, names)
            self._save_metadata_checksum(dimension)
            self.save_checksum(f"{dimension}/names", _as_bytes(names))

    def load_part(self, name: str) -> Part | None:
        content = self.folder.read(f"{WORK}/{name}.npz") or b""
        packed = content if self._salt is None else content[:-_CHECKSUM_BYTES]
        if content[len(packed) :] == self._checksum(name, packed):
            with suppress(Exception):  # Zip and NumPy fail in many ways, and NumPy may stop short.
                if not zipfile.ZipFile(io.BytesIO(packed)).testzip():
                    return dict(np.load(io.BytesIO(packed)))
        return None

    def save_part(self, name: str, part: Part) -> Part:
        np.savez(file := io.BytesIO(), allow_pickle=False, **part)
        with self.writing():
            packed = file.getvalue()
            self.folder.write(f"{WORK}/{name}.npz", packed + self._checksum(name, packed))
        return part


def _as_bytes(names: np.ndarray) -> bytes:
    return json.dumps([str(name) for name in names]).encode()


@dataclass(frozen=True)
class StoredMatrix:
    array: Any
    store: Store
    name: str

    def grid(self) -> Grid:
        rows, columns = map(even_chunks, self.array.shape, self.array.chunks)
        return Grid((rows, columns), self.array.dtype, lambda i, j: view(self.read, i, j))

    def read(self, i: int, j: int) -> np.ndarray:
        if (block := self._try_reading(i, j)) is None:
            raise InputError(
                f"Chunk {i}/{j} of {self.store.url}/{self.name} is missing or damaged. "
                "Run the command that made the store again, to compute it."
            )
        return block

    def has(self, i: int, j: int) -> bool:
        return self._try_reading(i, j) is not None

    def _try_reading(self, i: int, j: int) -> np.ndarray | None:
        chunk = self.store.folder.read_chunk(f"{self.name}/c/{i}/{j}", self.array)
        if chunk is not None:
            (height, width), (rows, columns) = chunk.shape, self.array.shape
            block = chunk[: rows - i * height, : columns - j * width].astype(self.array.dtype)
            if not self.store.is_salted or self.store.has_checksum(*self._described(i, j, block)):
                return block
        if not (self.store.temporary or self.store.folder.exists(_METADATA)):
            raise cannot_see(self.store.url)
        return None

    def write(self, i: int, j: int, block: np.ndarray) -> None:
        with self.store.writing():
            self.store.folder.write_chunk(f"{self.name}/c/{i}/{j}", self.array, block)
        if self.store.is_salted:
            self.store.save_checksum(*self._described(i, j, block))

    def _described(self, i: int, j: int, block: np.ndarray) -> tuple[str, bytes]:
        """Zarr's checksum finds damage. Sums of rows tell blocks apart, faster than a hash."""
        bits = np.ascontiguousarray(block, self.array.dtype).view(np.uint32)
        return f"{self.name}/{i}.{j}", bits.sum(1, np.uint32).tobytes()

    def missing(self, label: str) -> list[tuple[int, int]]:
        """The blocks that are not there whole."""
        indices = self.grid().indices()
        found = compute([task(self.has, *index) for index in indices], label)
        return [index for index, whole in zip(indices, found, strict=True) if not whole]
