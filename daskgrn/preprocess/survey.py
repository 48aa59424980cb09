"""What one pass over the values shows. A pass over a large store is slow, so checks share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskgrn.expression import Expression


@dataclass(frozen=True, eq=False)
class Survey:
    lowest: np.ndarray  # Of each gene; not finite if a value is missing.
    highest: np.ndarray
    whole_numbers: bool
    library_sizes: np.ndarray  # Without constant genes, so that adding one changes nothing.

    @classmethod
    def of(cls, expression: Expression) -> Self:
        lowest, highest, whole, sizes = [], [], True, np.zeros(len(expression.samples))
        for values, _ in expression.slabs():
            lowest.append(values.min(1))
            highest.append(values.max(1))
            whole = whole and bool((values == np.floor(values)).all())
            varied = highest[-1] > lowest[-1]
            with np.errstate(invalid="ignore", over="ignore"):
                sizes += (values if varied.all() else values[varied]).sum(0)
        return cls(np.concatenate(lowest), np.concatenate(highest), whole, sizes)

    @property
    def incomplete(self) -> np.ndarray:
        """Marks the genes with a missing or infinite value."""
        return ~(np.isfinite(self.lowest) & np.isfinite(self.highest))
