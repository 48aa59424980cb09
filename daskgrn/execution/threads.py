"""Work on this process's own threads, for data that is here and not worth sending to a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from daskgrn.execution.resources import is_within_task, local_cores

R = TypeVar("R")
_SHARED_BYTES = 1 << 23  # Less is copied before threads have started.


def in_threads(function: Callable[[Any], R], items: Iterable[Any]) -> Iterator[R]:
    """As `map`, with only a few items in hand at once."""
    if is_within_task() or (threads := local_cores()) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting = deque[Future[R]]()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def concatenated(parts: Sequence[np.ndarray]) -> np.ndarray:
    """As `np.concatenate`. Filling fresh memory is slow enough to share among the cores."""
    if sum(part.nbytes for part in parts) < _SHARED_BYTES:
        return np.concatenate(parts)
    ends = np.cumsum([len(part) for part in parts])
    whole = np.empty((ends[-1], *parts[0].shape[1:]), np.result_type(*{p.dtype for p in parts}))
    list(in_threads(lambda pair: np.copyto(*pair), zip(np.split(whole, ends), parts, strict=False)))
    return whole
