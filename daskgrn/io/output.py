"""Where output goes: checked before any work is done, and written whole or not at all."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from daskgrn.errors import InputError
from daskgrn.execution.scratch import scratch_folder
from daskgrn.options import PathLike


@contextmanager
def open_output(name: PathLike) -> Iterator[IO[bytes]]:
    """Every file that a user names is written through this. A name in .gz is compressed."""
    path = Path(name).expanduser()
    with ExitStack() as stack:
        draft = path if is_stream(path) else stack.enter_context(atomic_write(path))
        file = stack.enter_context(_open_to_append(draft))
        if path.suffix.lower() == ".gz":  # With no name or time inside, for the same bytes.
            packed = gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0)
            yield cast(IO[bytes], stack.enter_context(packed))
        else:
            yield file


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yields a draft path for a file or folder, and moves it to `path` if the block succeeds."""
    target = Path(path).resolve()
    with scratch_folder(target.parent) as drafts:
        yield drafts / target.name
        (drafts / target.name).replace(target)


def check_file_destination(output: PathLike, inputs: Iterable[Any]) -> Path:
    path = check_destination(output, inputs)
    if path.is_dir() or str(output).endswith("/"):
        raise InputError(f"{output} is a folder. Name a file in it.")
    return path


def check_folder_destination(output: PathLike, names: Iterable[str]) -> Path:
    """Refuse a folder in which these files cannot be written. It and its parents may be new."""
    folder = Path(os.path.expanduser(output))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if new := [path for path in (folder, *folder.parents) if not os.path.lexists(path)]:
        check_destination(new[-1] if "://" not in str(output) else output, [])
    elif not folder.is_dir():
        raise InputError(f"{output} is not a folder. Name a new folder.")
    for name in () if new else names:
        check_file_destination(folder / name, [])
    return folder


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which must be written in place."""
    return bool(_descriptor(path)) or (path.exists() and not (path.is_file() or path.is_dir()))


def _descriptor(path: Path) -> Path | None:
    """The entry in a process's open files that it leads to, as /dev/stdout does to /dev/fd/1."""
    folder = path.parent.resolve()
    if folder.name == "fd" and folder.parts[1] in ("dev", "proc") and path.name.isdigit():
        return folder / path.name
    return _descriptor(folder / path.readlink()) if path.is_symlink() and path.exists() else None


def _open_to_append(path: Path) -> IO[bytes]:
    entry = _descriptor(path)
    if not entry or entry.parent != Path("/dev/fd").resolve():
        return path.open("ab")
    # Opened anew it would have a position of its own, and a job's next log line would overwrite us.
    if sys.stdout:
        sys.stdout.flush()
    return os.fdopen(int(entry.name), "wb", closefd=False)


def check_destination(output: PathLike, inputs: Iterable[Any]) -> Path:
    """Refuse a path that cannot be written, or that would destroy one of `inputs`."""
    if not isinstance(output, str | os.PathLike) or "://" in str(output) or output in ("", "-"):
        raise InputError(f"The output must be a local path, or /dev/stdout; got {output!r}.")
    try:
        path = Path(output).expanduser()
        if _descriptor(path):
            with _open_to_append(path) as file:
                os.write(file.fileno(), b"")  # Fails unless it is open for writing.
            return path
        if path.is_socket() or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {output}: it is read-only, or a socket.")
        if is_stream(path):
            return path
        for source in inputs:
            if isinstance(source, str | os.PathLike) and _overlap(path, Path(source).expanduser()):
                raise InputError(
                    f"{output} would overwrite the input {source}. Choose another name."
                )
        with suppress(FileNotFoundError):
            path.stat()  # Nothing else fails on a loop of links.
        with scratch_folder((target := path.resolve()).parent) as drafts:
            (drafts / (target.name or "root")).touch()
    except FileNotFoundError as error:
        raise InputError(f"Cannot write {output}: there is no folder {path.parent}.") from error
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from error
    except RuntimeError as error:  # An unknown user after ~.
        raise InputError(f"Cannot write {output}: {error}") from error
    return path


def _overlap(output: Path, source: Path) -> bool:
    output, source = output.resolve(), source.resolve()
    if not (output.exists() and source.exists()):
        return output == source
    return output.samefile(source) or output in source.parents or source in output.parents
