"""What a network method must provide, and what it is given."""

from dataclasses import dataclass
from typing import Protocol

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
