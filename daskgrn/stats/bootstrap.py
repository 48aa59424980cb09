"""How often each edge is kept when the network is inferred from subsamples."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskgrn.errors import InputError
from daskgrn.execution.jobs import run_job
from daskgrn.execution.lazy import shared, task
from daskgrn.execution.resources import cores, memory
from daskgrn.execution.store import Part
from daskgrn.execution.workspace import Workspace, open_workspace
from daskgrn.pairs.job import MiJob
from daskgrn.seeds import generator

# A bootstrap sample holds this share of distinct samples. Repeats would break kNN and inflate MI.
SUBSAMPLE_SHARE = 1 - 1 / math.e
MAX_BOOTSTRAPS = 100_000
MIN_SAMPLES = 8
CONSENSUS_ERROR_RATE = 0.05
_BYTES_PER_EDGE = 64  # While it is ranked.
_WAVE_BYTES = 1 << 27
_TALLIED_AT_ONCE = 1 << 20

# Infers a network, and gives its edges' indices in the flattened matrix, sorted.
EdgeFinder = Callable[[MiJob, Workspace], np.ndarray]


class Support(NamedTuple):
    indices: np.ndarray  # Of edges in the flattened matrix, sorted.
    counts: np.ndarray
    subsamples: int

    def shares(self, indices: np.ndarray) -> np.ndarray:
        return self._counts_of(indices) / self.subsamples

    def p_values(self, indices: np.ndarray) -> np.ndarray:
        """The chance of such support, had each subsample picked at random among all edges seen."""
        from scipy.special import bdtrc

        rate = self.counts.mean() / self.subsamples if len(self.counts) else 0
        return bdtrc(self._counts_of(indices) - 1, self.subsamples, rate)

    def consensus(self) -> np.ndarray:
        """Edges with significant support after Bonferroni's correction, or that of a majority."""
        significant = self.p_values(self.indices) * len(self.indices) <= CONSENSUS_ERROR_RATE
        return self.indices[significant | (self.counts > self.subsamples // 2)]

    def _counts_of(self, indices: np.ndarray) -> np.ndarray:
        # Searched in order, they find their neighbours in the cache.
        narrow, counts = indices.astype(self.indices.dtype), np.empty(len(indices), np.int64)
        order = np.argsort(narrow)
        counts[order] = self.counts[np.searchsorted(self.indices, narrow[order])]
        return counts


def subsample_size(samples: int) -> int:
    if samples < MIN_SAMPLES:
        raise InputError(f"Bootstraps need at least {MIN_SAMPLES} samples; there are {samples}.")
    return round(SUBSAMPLE_SHARE * samples)


def edge_support(
    job: MiJob,
    find_edges: EdgeFinder,
    subsamples: int,
    seed: int,
    workspace: Workspace,
    name: str,
    watched: np.ndarray | None,
) -> Support:
    """Count the subsamples whose edges include each of those `watched` (sorted), or any edge."""
    indices = np.empty(0, np.int64) if watched is None else watched
    counts = np.zeros(len(indices), np.min_scalar_type(subsamples))
    needed, stop = job.working_bytes + _BYTES_PER_EDGE * len(indices), 0
    while (first := stop) < subsamples:
        # Tallied in waves, so memory does not grow with their number. A cluster may grow meanwhile.
        wave = min(8 * cores(), max(cores(), _WAVE_BYTES // (indices.nbytes + 1)))
        wave = min(wave, max(1, memory() // (8 * indices.nbytes + 1)))
        stop, sent = min(first + wave, subsamples), shared(job)
        tasks = [
            task(run_job, needed, _edges, sent, find_edges, seed, n, what=f"subsample {n + 1}")
            for n in range(first, stop)
        ]
        label = f"Subsamples {first + 1} to {stop} of {subsamples}"
        for part in workspace.run_checkpointed(name, tasks, label, first):
            if watched is None:
                new = np.setdiff1d(part["places"], indices, assume_unique=True)
                at = np.searchsorted(indices, new)
                indices, counts = np.insert(indices, at, new), np.insert(counts, at, 0)
            _tally(counts, indices, part["places"])
    return Support(indices, counts, subsamples)


def _tally(counts: np.ndarray, indices: np.ndarray, found: np.ndarray) -> None:
    """Add 1 for each of `indices` that is among `found`. Both are sorted."""
    found = found.astype(indices.dtype, copy=False)
    for start in range(0, len(indices), _TALLIED_AT_ONCE):
        some = indices[start : start + _TALLIED_AT_ONCE]
        near = found[found.searchsorted(some[0]) : found.searchsorted(some[-1], "right")]
        counts[start : start + len(some)] += np.isin(some, near, assume_unique=True)


def _edges(job: MiJob, find_edges: EdgeFinder, seed: int, number: int) -> Part:
    samples, rng = len(job.expression.samples), generator(seed, "subsample", number)
    chosen = np.sort(rng.choice(samples, subsample_size(samples), replace=False))
    job = job.select(samples=chosen)
    with open_workspace() as workspace:
        return {"places": find_edges(job, workspace)}
