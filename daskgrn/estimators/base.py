"""What an estimator must provide."""

from typing import Protocol

import numpy as np

# Arrays whose first axis runs through the genes, so that those of two blocks can be joined.
Prepared = tuple[np.ndarray, ...]


class Estimator(Protocol):
    """A frozen dataclass whose fields are its options. It never sees a constant gene.

    A pair's value must not depend on which other genes are in the tile. It may have these traits:

    - `min_samples`: the fewest samples that it can work on.
    - `follows_density`: it keeps nothing of a gene's zeros.
    - `costly`: its permutation null is to be small.
    - `null_tail_with_ties`: the least scale, in nats, of its null's tail for mostly tied genes.
    - `by_levels(samples)`: another estimator of the same values, or None, for genes with few
      distinct values. That one has `prepare_entries` for `prepare`, and `as_rows`.
    """

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        """All the work that involves one gene only. `values` is genes × samples."""

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        """MI in nats, as float32. With `upper`, only values above the diagonal are needed."""

    def nanoseconds(self, samples: int, density: float) -> float:
        """Roughly what a pair costs, when `density` of the values are above the gene's least."""
