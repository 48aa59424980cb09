"""Checksums of a run's inputs: files, folders, stores and objects in memory."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.execution.storage import Folder, with_storage_errors
from daskgrn.execution.store import WORK
from daskgrn.io.expression.frames import parquet_parts
from daskgrn.io.expression.labelled import unwrap_expression
from daskgrn.io.expression.matrix_market import matrix_market_files
from daskgrn.io.files import extension

_BYTES_AT_ONCE = 1 << 22


class _UnreadError(Exception):
    """The values are not in memory, and reading them for a checksum would double the work."""


def checksum_of_path(name: str, stop: Event | None = None) -> dict[str, Any]:
    """The size and SHA-256 of what a reader takes from a path. A pipe has neither."""
    if "://" in (name := name.removeprefix("file://")):
        return _of_listing(name)
    path, stop = Path(name).expanduser(), stop or Event()
    files = _files_read(path)
    digests = {file: _of_file(file, stop) for file in files}
    size = sum(file.stat().st_size for file in files)
    if files == [path]:
        return {"bytes": size, "sha256": digests[path]}
    folder = path if path.is_dir() else path.parent
    listing = [f"{digests[file]}  {file.relative_to(folder).as_posix()}\n" for file in files]
    return {"files": len(files), "bytes": size, "sha256": _of_text(listing) if files else None}


def _files_read(path: Path) -> list[Path]:
    if not path.is_dir():
        if not path.is_file():
            return []
        return matrix_market_files(path) if extension(path) == ".mtx" else [path]
    if any((path / mark).is_file() for mark in ("zarr.json", ".zgroup")):
        files = (file for file in path.rglob("*") if file.is_file())
        return sorted(file for file in files if _is_content(file.relative_to(path).as_posix()))
    if (parts := parquet_parts(path)) and not any(path.glob("*.mtx*")):
        return parts
    return matrix_market_files(path)  # Not the whole folder, where alignments may lie too.


def _is_content(member: str) -> bool:
    """Of a store. Later runs add to its work, and a file manager leaves its own files."""
    return not member.startswith(f"{WORK}/") and not member.endswith(".DS_Store")


def _of_file(path: Path, stop: Event) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while not stop.is_set() and (chunk := file.read(_BYTES_AT_ONCE)):
            digest.update(chunk)
    return digest.hexdigest()


def _of_text(lines: list[str]) -> str:
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def _of_listing(url: str) -> dict[str, Any]:
    """From the server's own checksums, so that nothing is downloaded again."""
    system = Folder(url).files
    with with_storage_errors(url):
        root, found = system.info(url)["name"], system.find(url, detail=True)
    members = {name.removeprefix(root).lstrip("/"): about for name, about in sorted(found.items())}
    members = {name: about for name, about in members.items() if _is_content(name)}
    listing = [f"{about.get('ETag')} {about['size']} {name}\n" for name, about in members.items()]
    size = sum(about["size"] for about in members.values())
    return {"files": len(members), "bytes": size, "sha256": _of_text(listing)}


def checksum_of_object(value: Any, named: Collection[str]) -> str | None:
    """The SHA-256 of its values and labels; None if they are lazy.

    Of an AnnData's columns only those `named` count, since an analysis keeps adding others.
    """
    digest = hashlib.sha256()
    try:
        for part in _parts(value, named):
            digest.update(part)
    except _UnreadError:
        return None
    return digest.hexdigest()


def _parts(value: Any, named: Collection[str]) -> Iterator[Any]:
    """Buffers that together say all that the value holds."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield f"{value.dtype.name}{value.shape}".encode()
        rows = np.atleast_1d(value)
        step = max(1, _BYTES_AT_ONCE // max(1, rows[:1].nbytes))
        yield from (np.ascontiguousarray(rows[at : at + step]) for at in range(0, len(rows), step))
    elif isinstance(value, np.ndarray | list | tuple):
        yield repr(np.asarray(value, object).tolist()).encode()
    elif value is None or isinstance(value, str):
        yield repr(value).encode()
    else:
        for member in _members(value, named):
            yield from _parts(member, named)


def _members(value: Any, named: Collection[str]) -> Iterator[Any]:
    if isinstance(value, pd.DataFrame):
        yield from (value.index, value.columns)
        yield from (column.to_numpy() for _, column in value.items())
    elif isinstance(value, pd.Index):
        yield list(map(str, value.tolist()))
    elif isinstance(value, pd.Series):
        yield value.to_frame()
    elif isinstance(value, pd.api.extensions.ExtensionArray):
        yield np.asarray(value)
    elif hasattr(value, "var_names"):
        yield from _anndata_members(value, named)
    elif hasattr(value, "dims") and hasattr(value, "ndim"):
        yield {name: labels.values for name, labels in value.coords.items()}
        yield from (str(value.attrs.get("transform")), value.dims)
        yield origin.fingerprint if (origin := unwrap_expression(value)) else value.data
    elif hasattr(value, "tocsr"):
        packed = value if value.format in ("csr", "csc") else value.tocsr()
        if not packed.has_sorted_indices:  # SciPy sorts them in place, as it finds need to.
            packed = packed.sorted_indices()
        yield from (f"{packed.format}{packed.shape}", packed.indptr, packed.indices, packed.data)
    elif isinstance(value, Mapping):
        yield from (part for name in sorted(value, key=str) for part in (str(name), value[name]))
    else:
        raise _UnreadError


def _anndata_members(data: Any, named: Collection[str]) -> Iterator[Any]:
    yield from (table.loc[:, table.columns.isin(named)] for table in (data.obs, data.var))
    if getattr(data, "isbacked", False):
        yield checksum_of_path(str(data.filename))["sha256"]
        return
    layers = {name: data.layers[name] for name in data.layers if name is not None}
    layers |= {"X": data.X} | ({} if data.raw is None else {"raw": data.raw.X})
    yield {name: layers[name] for name in layers if name in named} or layers
    yield None if data.raw is None else data.raw.var_names
