"""The one place for JIT settings.

Kernels are serial and release the GIL; Dask supplies the parallelism. Tasks must be plain
functions that call kernels, since a pickled dispatcher loses its cache.

Those of the default job call `sum` and `max`, not the arrays' methods: loading a kernel that uses
these makes Numba import SciPy's linear algebra.
"""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending

from daskgrn.kernels.cache import KernelCache

# Numba notices changes only in a kernel's own file. So a kernel may call its own file and this
# package, whose digest becomes part of every cache file's name.
_PRIMITIVES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    function.__qualname__ += f"_{_PRIMITIVES}"
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function)  # What `enable_caching` does, with our class.
    return dispatcher


def intrinsic(definition: Callable[..., Any]) -> Any:
    """A primitive that emits LLVM code itself. It sees a constant argument's value."""
    return numba.extending.intrinsic(prefer_literal=True)(definition)


def inline(function: Callable[..., Any]) -> Any:
    """A piece of a kernel, which LLVM merges into its callers."""
    never_from_python: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, **never_from_python)(function)
