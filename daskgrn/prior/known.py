"""The user's known edges, among the genes of a run."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from daskgrn.errors import InputError, TooLittleData, first_few
from daskgrn.io.names import positions_of
from daskgrn.pairs.job import MiJob

MIN_EDGES = 5
MAX_DENSITY = 0.9
FULL_WEIGHT_QUANTILE = 0.75  # So that a few large weights do not make the rest count for nothing.


@dataclass(frozen=True, eq=False)
class Prior:
    weights: csr_array  # The run's regulators × its genes: above 0 for an edge, and at most 1.
    listed: int  # The edges given, including those whose genes the run lacks.

    @classmethod
    def of(cls, edges: pd.DataFrame, job: MiJob) -> Self:
        """From a table of `read_network`. An edge given twice takes its larger weight."""
        genes, aliases = job.expression.genes, job.expression.aliases
        regulators, targets = (
            positions_of(edges[e], genes, aliases) for e in ("regulator", "target")
        )
        rows = pd.Index(job.rows).get_indexer(regulators)
        used = (rows >= 0) & (targets >= 0) & (regulators != targets)
        codes = rows[used] * len(genes) + targets[used]
        sizes = edges["weight"].abs()[used].groupby(codes).max()
        if len(sizes) < MIN_EDGES:
            raise TooLittleData(
                f"Only {len(sizes)} of the prior's {len(edges):,} edges lead from a regulator to "
                f"another gene of the data, and learning from them takes at least {MIN_EDGES}. Its "
                f"targets are {first_few(edges['target'].unique())}, and the genes "
                f"{first_few(genes)}."
            )
        values = np.minimum(sizes / sizes.quantile(FULL_WEIGHT_QUANTILE), 1).to_numpy(np.float32)
        places = np.divmod(sizes.index.to_numpy(), len(genes))
        prior = cls(csr_array((values, places), (len(job.rows), len(genes))), len(edges))
        if len(sizes) > MAX_DENSITY * prior.has_targets.sum() * (len(genes) - 1):
            raise InputError(
                "The prior links its regulators to nearly every gene, so nothing tells their "
                "targets from the rest. Keep only its likely edges."
            )
        return prior

    @cached_property
    def has_targets(self) -> np.ndarray:
        """For each of the run's regulators."""
        return np.diff(self.weights.indptr) > 0

    @cached_property
    def digest(self) -> str:
        parts = self.weights.data, self.weights.indices, self.weights.indptr
        return hashlib.sha256(b"".join(part.astype(float).tobytes() for part in parts)).hexdigest()

    def contains(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.weights[rows, columns] > 0 if len(rows) else np.zeros(0, bool)
