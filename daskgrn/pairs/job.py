"""The MI that a run asks for, and its place in the run's store."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from daskgrn.components import name_and_settings
from daskgrn.errors import InputError
from daskgrn.estimators.base import Estimator
from daskgrn.execution.store import DIMENSIONS, Store, StoredMatrix
from daskgrn.execution.workers import check_visible
from daskgrn.execution.workspace import Workspace, open_workspace, work_name, working_bytes
from daskgrn.expression import Expression
from daskgrn.options import PathLike
from daskgrn.pairs.matrix import PairMatrix, gene_index
from daskgrn.pairs.tiles import mi_tiles, pair_tiles

_CHECKED_GENES = 8


@dataclass(frozen=True, eq=False)
class MiJob:
    expression: Expression
    regulators: np.ndarray | None  # Sorted positions among the genes; None for all.
    estimator: Estimator
    later: Expression | None = None  # With time: the same genes as targets, one step on.

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.expression.genes)) if self.regulators is None else self.regulators

    @property
    def working_bytes(self) -> int:
        return working_bytes(4 * len(self.rows) * len(self.expression.genes))

    def select(self, **which: np.ndarray) -> Self:
        """As `Expression.select`, at both times."""
        later = self.later and self.later.select(**which)
        return replace(self, expression=self.expression.select(**which), later=later)

    def both_sides(self) -> tuple[Expression, int]:
        """The genes as regulators and as targets, and the position of the first target."""
        if self.later is None:
            return self.expression, 0
        return self.expression.stacked(self.later), len(self.expression.genes)

    def tiles(self, shape: tuple[int, int] | None = None) -> PairMatrix:
        if self.later is None:
            return mi_tiles(self.expression, self.estimator, self.rows, shape)
        rows = self.expression.select(genes=self.rows)
        return replace(pair_tiles(rows, self.later, self.estimator, shape), lagged=True)

    def settings(self) -> dict[str, Any]:
        name, settings = name_and_settings(self.estimator)
        return {"estimator": name, **settings}

    def workspace(self, store: PathLike | None) -> AbstractContextManager[Workspace]:
        def identity() -> dict[str, Any]:
            rows = self.rows.tolist()
            listed = "all" if self.regulators is None else work_name(str(len(rows)), f"({rows},)")
            lag = {"time": self.later.fingerprint[:12]} if self.later else {}
            return self.expression.identity("mi", self.settings() | {"regulators": listed} | lag)

        return open_workspace(store, identity)

    def matrix(self, workspace: Workspace | None = None, name: str = "mi") -> PairMatrix:
        """Lazy MI, or with a workspace MI that is computed now, for several passes to read."""
        store = workspace.store if workspace else None
        stored = store.matrix(name) if store else None
        if stored:
            self._check_definition(stored)
        mi = self.tiles(stored.array.chunks if stored else None)
        if store and name == "mi":
            for dimension, names in zip(DIMENSIONS, (mi.regulators, mi.targets), strict=True):
                store.save_labels(dimension, names.to_numpy())
        return mi.persist(workspace, name, "Mutual information")

    def _check_definition(self, stored: StoredMatrix) -> None:
        """Compute a few stored pairs again, since the code may have changed under its name."""
        grid = stored.grid()
        if not (index := next((index for index in grid.indices() if stored.has(*index)), None)):
            return
        block = stored.read(*index)
        rows, columns = (np.argsort(-block.max(axis))[:_CHECKED_GENES] for axis in (1, 0))
        regulators, targets = self.rows[grid.rows[index[0]][rows]], grid.columns[index[1]][columns]
        genes = np.union1d(regulators, targets)
        some = replace(self.select(genes=genes), regulators=genes.searchsorted(np.sort(regulators)))
        again = some.tiles().to_numpy()
        again = again[regulators.argsort().argsort()][:, genes.searchsorted(targets)]
        # Another processor rounds differently, and may tip a few of kNN's counts.
        if np.isclose(again, block[rows][:, columns], rtol=1e-4, atol=2e-5).mean() < 0.75:
            raise InputError(
                f"{stored.store.url} holds other values than this data and estimator give: one of "
                "the two has changed since it was made. Use another store, or delete that one."
            )


def stored_mi(store: Store) -> PairMatrix:
    """The MI in a run's store, read lazily."""
    header, stored = store.header(), store.matrix("mi")
    regulators, targets = (gene_index(store.load_labels(name)) for name in DIMENSIONS)
    if not stored or stored.array.shape != (len(regulators), len(targets)):
        raise InputError(
            f"{store.url} holds no MI, or its genes' names are damaged. "
            "Run the command that made it again."
        )
    check_visible(f"{store.url}/zarr.json", store.url)
    lagged, square = "time" in header["settings"], header["settings"]["regulators"] == "all"
    return PairMatrix(stored.grid(), regulators, targets, square and not lagged, lagged)
