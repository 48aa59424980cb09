"""What a network method must provide, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from daskgrn.errors import InputError
from daskgrn.execution.lazy import Lazy
from daskgrn.execution.workspace import Workspace
from daskgrn.expression import Expression
from daskgrn.options import SEED
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.matrix import PairMatrix


@dataclass(frozen=True, eq=False)
class Context:
    """What a method may use besides the MI."""

    job: MiJob | None = None  # None if the MI was given.
    workspace: Workspace | None = None  # None if the scores are to stay lazy.
    seed: int = SEED
    background: Lazy | None = None  # CLR's background for the targets, if it came with the MI.

    @property
    def expression(self) -> Expression:
        if self.job is None:
            raise InputError("This method needs the expression itself. Use infer, with `store`.")
        return self.job.expression


class Cut(NamedTuple):
    """Which edges will be taken from the scores, for a built-in method's `score_within`.

    That is `score`, but a weight below its regulator's floor may come out lower still.
    """

    edges: int  # At most.
    # From scores that are nowhere too high: for each regulator, a weight that its edges will reach.
    floors: Callable[[PairMatrix], np.ndarray]
    one_pass: bool  # The scores will be read only once, band by band.

    def after(self, step: Callable[[PairMatrix], PairMatrix]) -> "Cut":
        """For scores that first go through `step`, which keeps the rows and only drops pairs."""
        return self._replace(floors=lambda scores: self.floors(step(scores)))


class Method(Protocol):
    """A frozen dataclass whose fields are its options. It may also have these traits:

    - `default_fdr`: the false discovery rate to apply unless the user sets a limit.
    - `needs_significant_mi`: the MI of the pairs that fail the limit arrives as 0.
    - `needs_mi_among_regulators`: with time, the regulators at one time are targets as well.
    - `subsamples_decide`: with bootstraps, their consensus replaces the ranking.
    - `revision`: a number to raise when its results change, so that stored work is done again.
    """

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        """The weight of each edge, where 0 or less means none."""
