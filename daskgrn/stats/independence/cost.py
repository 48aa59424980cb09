"""What a job will cost, told or refused before it starts."""

import logging

from daskgrn.errors import InputError
from daskgrn.execution.resources import active_client, cores, memory

log = logging.getLogger("daskgrn")

MIN_SAMPLES, MAX_SAMPLES = 10, 10_000
MAX_DAYS = 7
WORTH_TELLING_SECONDS = 5
MATRICES = 12  # Of samples × samples float64, alive at once in a task.
LARGE_JOB_PAIRS = 1_000


def pair_seconds(samples: int, permutations: int, genes: float, share: float = 1) -> float:
    """Roughly, on one core, for a pair with `genes` on its two sides together.

    `share` is the part of the permutations that is made before the test stops.
    """
    fits = 1e-3 + 1.5e-7 * samples**2 + 3e-10 * samples**3
    shuffle = 2.5e-9 * samples if genes <= 2 else 2e-10 * samples**2
    return fits * (1 + genes / 2) + shuffle * permutations * share


def check_samples(samples: int) -> None:
    if samples < MIN_SAMPLES:
        raise InputError(f"The test needs at least {MIN_SAMPLES} samples; there are {samples}.")
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{samples:,} samples are too many for the test, whose time grows with their cube; "
            f"the limit is {MAX_SAMPLES:,}. Use a random 1,000 or so of the samples, or pool "
            "similar cells, and give a network's top edges as `pairs`."
        )


def check_cost(samples: int, pairs: int, seconds_each: float) -> float:
    """The estimated seconds on the present cores. A job that cannot fit is refused."""
    threads = max(1, min(cores(), pairs))
    needed = MATRICES * 8 * samples**2 * threads
    if not active_client() and needed > memory():
        raise InputError(
            f"Testing {samples:,} samples on {threads} threads needs about {needed / 1e9:.1f} GB, "
            f"and there are {memory() / 1e9:.1f} GB. Use fewer samples or threads."
        )
    seconds = pairs * seconds_each / threads
    if seconds > MAX_DAYS * 86_400:
        raise InputError(
            f"Testing {pairs:,} pairs at {samples:,} samples would take about {_span(seconds)} on "
            f"{threads} threads; the limit is {MAX_DAYS} days. Give a network's top edges as "
            "`pairs`, use fewer samples or permutations, or run on more cores."
        )
    return seconds


def announce(pairs: int, seconds: float) -> None:
    if seconds >= WORTH_TELLING_SECONDS or pairs >= LARGE_JOB_PAIRS:
        log.info("Testing %s pairs. Estimated time: about %s.", f"{pairs:,}", _span(seconds))


def _span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
