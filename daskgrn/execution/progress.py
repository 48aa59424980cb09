"""Progress: a live bar on a terminal or in a notebook, and plain log lines elsewhere."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import TqdmWarning, tqdm

log = logging.getLogger("daskgrn")

BAR_DELAY_SECONDS = 0.5
FIRST_LINE_SECONDS = 2
LONGEST_SILENCE_SECONDS = 60
SHORTEST_SAMPLE_SECONDS = 0.25  # Threads finish steps in bursts, whose pace means nothing.


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Yields a function to call after each of `total` steps. Short work shows nothing."""
    if "ipykernel" not in sys.modules and not (sys.stderr and sys.stderr.isatty()):
        yield _log_lines(label, total)
        return
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from tqdm.auto import tqdm as live_bar  # Without ipywidgets it warns, and draws text.
    shape, times = "{l_bar}{bar}| {elapsed} so far{postfix}", [time.monotonic()]
    with live_bar(total=total, desc=label, bar_format=shape, delay=BAR_DELAY_SECONDS) as bar:

        def advance() -> None:
            times.append(time.monotonic())
            bar.set_postfix_str(time_left(times, total), refresh=False)
            bar.update()

        yield advance


def _log_lines(label: str, total: int) -> Callable[[], None]:
    times, due = [time.monotonic()], float(FIRST_LINE_SECONDS)

    def advance() -> None:
        nonlocal due
        times.append(time.monotonic())
        if (elapsed := times[-1] - times[0]) >= due:
            share, left = 100 * (len(times) - 1) // total, time_left(times, total)
            log.info("%s: %d%%%s", label, share, left and f", {left}")
            due = elapsed + min(elapsed, LONGEST_SILENCE_SECONDS)

    return advance


def time_left(times: list[float], total: int) -> str:
    """From the start and the end of each step so far. Empty until the pace is steady.

    Early steps wait for kernels to compile or for workers to start, so only the later half counts.
    """
    done = len(times) - 1
    quarter = done // 4
    start, middle, end = (times[done - back * quarter] for back in (2, 1, 0))
    quicker, slower = sorted((middle - start, end - middle))
    if quicker < SHORTEST_SAMPLE_SECONDS or slower > 2 * quicker:
        return ""
    return f"{tqdm.format_interval((end - start) * (total - done) / (2 * quarter))} left"
