"""Compiled kernels on disk. A fault of the cache costs a compilation, never the run."""

import pickle
import uuid
import zlib
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class KernelCache(FunctionCache):
    """Numba's cache, with other files. Numba has no public way to choose them."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Entries(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first load all that it needs to compile, which takes a fifth of start-up.

        Compiled code needs only the symbols of the runtime and of hashing.
        """
        import_module("numba.cpython.hashing")
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # Such as a full disk.
            super().save_overload(sig, data)


class _Entries:
    """A file for each signature and processor, which holds its own key and a checksum.

    Numba numbers its files through an index, which it rewrites without a lock. Two processes can
    then take the same number, and load each other's code.
    """

    def __init__(self, stem: Path, source_stamp: Any) -> None:
        self.stem, self.source_stamp = stem, source_stamp

    def _path(self, key: Any) -> Path:
        digest = sha256(repr((numba.__version__, key)).encode()).hexdigest()
        return Path(f"{self.stem}.{digest[:16]}.nbc")

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[4:] and content[:4] == _checksum(content[4:]):
                stamp, packed = pickle.loads(content[4:])
                if stamp == self.source_stamp:  # Older source may name types that are gone.
                    found, code = pickle.loads(packed)
                    return code if found == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        content = pickle.dumps((self.source_stamp, dumps((key, code))))
        draft = Path(f"{self.stem}.{uuid.uuid4().hex[:16]}.tmp")
        try:
            draft.write_bytes(_checksum(content) + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
