"""What a job will cost, told or refused before it starts."""

import logging
from typing import NamedTuple

from daskgrn.errors import InputError
from daskgrn.execution.resources import active_client, cores, memory

log = logging.getLogger("daskgrn")

MIN_SAMPLES = 10
# Whole kernel matrices serve a named Z up to the first, and a large one up to the second.
FULL_SAMPLES, MAX_FULL_SAMPLES = 1_000, 10_000
SMALL_Z = 20  # Genes.
MAX_DAYS = 7
WORTH_TELLING_SECONDS = 5
MATRICES = 12  # Of samples × samples float64, alive at once in a task.
LARGE_JOB_PAIRS = 1_000


class Cost(NamedTuple):
    """Of one pair, roughly, on one core."""

    seconds: float
    bytes: float


def suits_low_rank(samples: int, given: int) -> bool:
    """For a Z of `given` genes that the user named or counted."""
    return samples > FULL_SAMPLES and given <= SMALL_Z


def full_cost(samples: int, permutations: int, genes: float, share: float) -> Cost:
    """With whole kernel matrices, for a pair with `genes` on its two sides together.

    `share` is the part of the permutations that is made before the test stops.
    """
    fits = 1e-3 + 1.5e-7 * samples**2 + 3e-10 * samples**3
    shuffle = 2.5e-9 * samples if genes <= 2 else 2e-10 * samples**2
    seconds = fits * (1 + genes / 2) + shuffle * permutations * share
    return Cost(seconds, MATRICES * 8 * samples**2)


def low_rank_cost(samples: int, permutations: int, genes: float, share: float) -> Cost:
    """As `full_cost`, with kernels of low rank."""
    fits = 1.5e-3 + 6e-6 * samples
    shift = 3e-10 * min(samples, 1_500) * (1 if genes <= 2 else min(genes, 16) ** 2 / 2)
    seconds = fits * (1 + genes / 2) + shift * permutations * share
    return Cost(seconds, samples * (4_000 + 1_200 * genes))


def check_samples(samples: int, low_rank: bool) -> None:
    if samples < MIN_SAMPLES:
        raise InputError(f"The test needs at least {MIN_SAMPLES} samples; there are {samples}.")
    if samples > MAX_FULL_SAMPLES and not low_rank:
        raise InputError(
            f"{samples:,} samples are too many to condition on over {SMALL_Z} genes, as the time "
            f"then grows with their cube; the limit is {MAX_FULL_SAMPLES:,}. Leave `given` out, "
            f"or give at most {SMALL_Z} genes or {SMALL_Z // 2} neighbours."
        )


def check_cost(samples: int, pairs: int, each: Cost) -> float:
    """The estimated seconds on the present cores. A job that cannot fit is refused."""
    threads = max(1, min(cores(), pairs))
    needed = each.bytes * threads
    if not active_client() and needed > memory():
        raise InputError(
            f"Testing {samples:,} samples on {threads} threads needs about {needed / 1e9:.1f} GB, "
            f"and there are {memory() / 1e9:.1f} GB. Use fewer samples or threads."
        )
    seconds = pairs * each.seconds / threads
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
