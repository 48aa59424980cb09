"""An array library and its device. All that is particular to CuPy is in `cuda`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from daskgrn.errors import InputError

Array = Any  # Of the backend's library, on its device.

_CUDA = '`device="cuda"`'


@dataclass(frozen=True)
class Backend:
    xp: Any  # A namespace of the array API, version 2024.12 or later.
    device: Any
    download: Callable[[Array], np.ndarray]

    def upload(self, values: np.ndarray) -> Array:
        return self.xp.asarray(values, device=self.device)


def cuda() -> Backend:
    """The first GPU that this process can see."""
    import cupy
    from array_api_compat import cupy as xp

    return Backend(xp, cupy.cuda.Device(), cupy.asnumpy)


@cache
def opened(find: Callable[[], Backend]) -> Backend:
    """The backend, once it has shown that it works."""
    try:
        exact = _keeps_float32(backend := find())
    except Exception as error:  # The driver, the compiler and cuBLAS each have errors of their own.
        if isinstance(error, ModuleNotFoundError) and error.name in ("cupy", "array_api_compat"):
            raise InputError(
                f'{_CUDA} needs the package {error.name}. Run pip install ".[cuda12]" in your '
                'clone of daskgrn, or ".[cuda13]" if the driver supports CUDA 13.'
            ) from error
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{_CUDA} found no GPU that works: {reason}. Check that nvidia-smi lists one, with "
            "a CUDA version no older than CuPy's, or leave out `device`."
        ) from error
    if not exact:
        raise InputError(
            f"{_CUDA} needs full float32 products, but this GPU is set to round them. "
            "Unset CUPY_TF32 and NVIDIA_TF32_OVERRIDE."
        )
    return backend


def _keeps_float32(backend: Backend) -> bool:
    """TF32 would drop the last bit of these factors. Libraries are loaded only at first use."""
    size, factor = 256, 1 + 2**-12
    ones = backend.upload(np.ones((size, size), np.float32))
    return bool((backend.download((ones * factor) @ ones) == size * factor).all())
