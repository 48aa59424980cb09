"""Where output goes: checked before any work is done, and written whole or not at all."""

import gzip
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from daskgrn.errors import InputError
from daskgrn.options import PathLike


@contextmanager
def open_output(name: PathLike) -> Iterator[IO[bytes]]:
    """Every file that a user names is written through this. A name in .gz is compressed."""
    path = Path(name).expanduser()
    with ExitStack() as stack:
        draft = path if _is_stream(path) else stack.enter_context(atomic_write(path))
        file = stack.enter_context(draft.open("ab"))  # Standard output may be a job's log.
        if path.suffix.lower() == ".gz":  # With no name or time inside, for the same bytes.
            packed = gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0)
            yield cast(IO[bytes], stack.enter_context(packed))
        else:
            yield file


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yields a draft path for a file or folder, and moves it to `path` if the block succeeds."""
    target = Path(path).resolve()
    drafts = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        yield drafts / target.name
        (drafts / target.name).replace(target)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def check_file_destination(output: PathLike, inputs: Iterable[Any]) -> Path:
    path = check_destination(output, inputs)
    if path.is_dir() or str(output).endswith("/"):
        raise InputError(f"{output} is a folder. Name a file in it.")
    return path


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which must be written in place."""
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return path.exists() and (descriptor or not (path.is_file() or path.is_dir()))


def check_destination(output: PathLike, inputs: Iterable[Any]) -> Path:
    """Refuse a path that cannot be written, or that would destroy one of `inputs`."""
    if not isinstance(output, str | os.PathLike) or "://" in str(output) or output in ("", "-"):
        raise InputError(f"The output must be a local path, or /dev/stdout; got {output!r}.")
    path = Path(output).expanduser()
    try:
        if _is_stream(path):
            return path
        for source in inputs:
            if isinstance(source, str | os.PathLike) and _overlap(path, Path(source).expanduser()):
                raise InputError(
                    f"{output} would overwrite the input {source}. Choose another name."
                )
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {output}: it is read-only.")
        target = path.resolve()
        Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent)).rmdir()
    except FileNotFoundError as error:
        raise InputError(f"Cannot write {output}: there is no folder {path.parent}.") from error
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from error
    return path


def _overlap(output: Path, source: Path) -> bool:
    output, source = output.resolve(), source.resolve()
    if not (output.exists() and source.exists()):
        return output == source
    return output.samefile(source) or output in source.parents or source in output.parents
