"""The transpose of a large block, in one call that leaves the interpreter to other threads."""

import numpy as np

from daskgrn.kernels.jit import kernel

_STRIP = 16  # Rows, whose cache lines are used up before they are dropped.


@kernel
def turned(block: np.ndarray) -> np.ndarray:
    height, width = block.shape
    result = np.empty((width, height), block.dtype)
    for start in range(0, height, _STRIP):
        for column in range(np.uint64(width)):
            for row in range(np.uint64(start), np.uint64(min(start + _STRIP, height))):
                result[column, row] = block[row, column]
    return result
