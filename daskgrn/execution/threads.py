"""Work on this process's own threads, for data that is here and not worth sending to a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from daskgrn.execution.resources import is_within_task, local_cores

R = TypeVar("R")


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
