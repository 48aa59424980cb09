"""Work on this process's own threads, for data that is here and not worth sending to a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import call
from typing import Any, TypeVar

import numpy as np

from daskgrn.execution.resources import is_within_task, local_cores

R = TypeVar("R")
_SHARED_BYTES = 1 << 25  # Less is copied about as soon as threads have started.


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


def fill(copies: Iterable[Callable[[], object]], size: int) -> None:
    """Make these copies of `size` bytes in all. Fresh memory is slow enough to share the work."""
    deque((in_threads if size > _SHARED_BYTES else map)(call, copies), 0)


def concatenated(parts: Sequence[np.ndarray]) -> np.ndarray:
    """As `np.concatenate`, through `fill`."""
    ends = np.cumsum([len(part) for part in parts])
    whole = np.empty((ends[-1], *parts[0].shape[1:]), np.result_type(*{p.dtype for p in parts}))
    places = zip(np.split(whole, ends[:-1]), parts, strict=True)
    fill((partial(np.copyto, *place) for place in places), whole.nbytes)
    return whole
