"""Who owns a claim or a scratch folder, and whether that process still lives.

File locks cannot tell: some shared file systems have none, and others keep them within a node.
So the name holds the process, which its own machine can look up, and others watch a heartbeat.
"""

import hashlib
import os
import platform
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

OWNER = re.compile(r"([0-9a-f]{12})-(\d+)-[0-9a-f]{8}")


def new_owner() -> str:
    """A name that is never used twice, and holds this machine and process."""
    return f"{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"


def is_alive(owner: str) -> bool | None:
    """False if its process has ended, True if that is suspended, and else the heartbeat decides."""
    if not (match := OWNER.fullmatch(owner)) or match[1] != _machine():
        return None
    try:
        status = psutil.Process(int(match[2])).status()
    except psutil.Error as error:
        return False if isinstance(error, psutil.NoSuchProcess) else None
    # A process that runs may be another, which was given the same id.
    return {psutil.STATUS_ZOMBIE: False, psutil.STATUS_STOPPED: True}.get(status)


def _machine() -> str:
    """Equal for processes that see each other. Containers and other users may not."""
    try:
        own = Path("/proc/self")
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        view: object = boot, (own / "ns/pid").readlink(), own.stat().st_uid
    except OSError:
        view = psutil.boot_time()
    return hashlib.sha256(repr((platform.node(), view)).encode()).hexdigest()[:12]


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` at intervals in a thread, while the block runs. A failure skips one turn."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            with suppress(Exception):  # A remote service's errors are not all OSErrors.
                action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
