"""Opening users' files, and saying plainly why one cannot be read."""

import bz2
import errno
import gzip
import io
import lzma
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from daskgrn.errors import InputError, RunError, first_few
from daskgrn.options import PathLike

LONGEST_LINE = 32 << 20
# An archive may give this many bytes, and then this many for each byte of its own.
FREE_EXPANSION, MAX_EXPANSION = 16 << 20, 300
CHUNK_CHARACTERS = 1 << 20
_NOT_DAMAGE = (
    *(InputError, RunError, MemoryError, ImportError, UnicodeDecodeError),
    *(FileNotFoundError, PermissionError, ConnectionError, TimeoutError),
)


def require(module: str, extra: str) -> Any:
    """Import a library that only an extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the package {module.split('.')[0]}. "
            f'Run pip install ".[{extra}]" in your clone of daskgrn.'
        ) from error


@contextmanager
def with_path_in_errors(path: PathLike) -> Iterator[None]:
    """Name the file in every failure that is the file's."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8'), "
            "or give it the extension of its real format."
        ) from error
    except OSError as error:
        cause = error.strerror or (
            "no such file" if isinstance(error, FileNotFoundError) else error
        )
        raise InputError(f"Cannot read {path}: {cause}.") from error
    except MemoryError as error:
        raise InputError(f"{path} claims or holds more than fits in memory.") from error


@contextmanager
def parsing() -> Iterator[None]:
    """For a call to a format's library, which may raise any kind of error on a damaged file."""
    try:
        yield
    except _NOT_DAMAGE:
        raise
    except Exception as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # The system's own trouble.
            raise
        raise InputError(
            f"It is damaged, cut short or not in the format that its name says ({error})."
        ) from error


def check_layer(layer: str | None, layers: Iterable[str] | None = None) -> Any:
    """The chosen layer or sheet, if the source has it. `layers` is None if it can have none."""
    if layer is not None and layers is None:
        raise InputError("Only AnnData, loom and workbooks have layers. Leave out `layer`.")
    if layer is not None and layer not in (names := list(layers or ())):
        found = first_few(names, 20) or "none"
        raise InputError(f"There is no layer {layer!r}. Its layers: {found}.")
    return layer


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION + MAX_EXPANSION * packed:
        raise InputError(
            f"It expands to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it is real data, unpack it first."
        )


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one of them.")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}


def extension(path: PathLike) -> str:
    """The extension that names the format, under any compression."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _UNPACKERS else name.suffix


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: IO[bytes], unpacked: IO[bytes]) -> None:
        self.packed, self.unpacked, self.given = packed, unpacked, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with parsing():
            data = self.unpacked.read(len(buffer))
        self.given += len(data)
        check_expansion(self.packed.tell(), self.given)
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    with Path(path).expanduser().open("rb") as file:
        unpack = _UNPACKERS.get(Path(path).suffix.lower())
        with parsing():
            opened = io.BufferedReader(_Unpacked(file, unpack(file))) if unpack else file
        yield opened


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file, or a temporary copy if it is compressed, for libraries that need to seek."""
    if path.suffix.lower() not in _UNPACKERS:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with open_bytes(path) as packed, (copy := Path(folder, path.stem)).open("wb") as file:
            shutil.copyfileobj(packed, file)
        yield copy


def text_chunks(path: PathLike) -> Iterator[str]:
    """The file's text, in pieces that end at the end of a line."""
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        while chunk := text.read(CHUNK_CHARACTERS):
            rest = text.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise InputError(f"A line is longer than the limit of {LONGEST_LINE >> 20} MiB.")
            yield chunk + rest
