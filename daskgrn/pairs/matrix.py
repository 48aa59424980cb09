"""A lazy value for each pair of a regulator and a target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.execution.grid import Grid, by_block, even_chunks, transposed
from daskgrn.execution.lazy import Lazy, task, view
from daskgrn.execution.resources import cores
from daskgrn.execution.running import compute
from daskgrn.execution.workspace import Workspace

_BANDS_PER_CORE, _LOWEST_BAND = 3, 32


class PerRow(NamedTuple):
    """An argument of which each block gets the part for its own rows.

    It holds an array with an entry for each regulator, perhaps lazy, or a result of `map_rows`.
    """

    values: np.ndarray | Lazy | list[Lazy]


class PerColumn(NamedTuple):
    """As `PerRow`, for the targets and `map_columns`."""

    values: np.ndarray | Lazy | list[Lazy]


def gene_index(names: Any) -> pd.Index:
    return pd.Index(names, dtype=object)


@dataclass(frozen=True, eq=False)
class PairMatrix:
    """Finite values, regulators × targets, which are 0 where a gene meets itself.

    Its operations take functions of NumPy arrays, which must not change them. Further arguments
    arrive as they are, but for `PerRow`, `PerColumn`, lazy values, which arrive computed, and
    other matrices with the same genes, of which the matching part arrives.
    """

    grid: Grid
    regulators: pd.Index
    targets: pd.Index
    symmetric: bool = False  # Known to equal its transpose.
    lagged: bool = False  # The regulators are at one time, and the targets at the next.

    @property
    def labels(self) -> tuple[pd.Index, pd.Index]:
        return self.regulators, self.targets

    @property
    def size(self) -> int:
        return len(self.regulators) * len(self.targets)

    @cached_property
    def column_of(self) -> np.ndarray:
        """Each regulator's column, or −1."""
        return self.targets.get_indexer(self.regulators)

    @cached_property
    def row_of(self) -> np.ndarray:
        """Each target's row, or −1."""
        return self.regulators.get_indexer(self.targets)

    def require_regulators_as_targets(self, method: str) -> None:
        if self.lagged:
            raise InputError(
                f"{method} needs the MI among the regulators at one time, which MI with `time` "
                "lacks. Use infer, with `store`."
            )
        if len(absent := self.regulators[self.column_of < 0]):
            raise InputError(
                f"{method} needs the MI among the regulators, so each must be a target too. "
                f"These are not: {first_few(absent)}."
            )

    def map_blocks(
        self, function: Callable[..., np.ndarray], *arguments: Any, costly: bool = False
    ) -> Self:
        """The matrix of `function(block, *arguments)`.

        A block is made again wherever it is used, unless it is `costly`.
        """
        return self.generate(function, self, *arguments, costly=costly)

    def generate(
        self, function: Callable[..., np.ndarray], *arguments: Any, costly: bool = False
    ) -> Self:
        """As `map_blocks`, for a function that does not need this matrix's own values."""

        def block(i: int, j: int) -> Lazy:
            given = self._resolved(arguments, i, j)
            if not costly:
                return view(function, *given)
            names = self.regulators[self.grid.rows[i]], self.targets[self.grid.columns[j]]
            return task(function, *given, what=" against ".join(map(gene_range, names)))

        return replace(self, grid=Grid(self.grid.chunks, self.grid.dtype, block), symmetric=False)

    def map_rows(self, function: Callable[..., Any], *arguments: Any) -> list[Lazy]:
        """`function(band, *arguments)` for each band of whole rows."""
        bands = range(len(self.grid.rows))
        return [task(function, *self._resolved((self, *arguments), i, None)) for i in bands]

    def map_columns(self, function: Callable[..., Any], *arguments: Any) -> list[Lazy]:
        """`function(band, *arguments)` for each band of whole columns."""
        bands = range(len(self.grid.columns))
        return [task(function, *self._resolved((self, *arguments), None, j)) for j in bands]

    def per_row(self, function: Callable[..., np.ndarray], *arguments: Any) -> Lazy:
        """The joined results of `map_rows`: an array with an entry for each regulator."""
        return task(np.concatenate, self.map_rows(function, *arguments))

    def per_column(self, function: Callable[..., np.ndarray], *arguments: Any) -> Lazy:
        return task(np.concatenate, self.map_columns(function, *arguments))

    def each_block(self, function: Callable[..., Any], *arguments: Any) -> list[Lazy]:
        """`function(block, *arguments)` for each block, whatever it returns."""
        given = (self._resolved((self, *arguments), i, j) for i, j in self.grid.indices())
        return [task(function, *each) for each in given]

    def _resolved(self, arguments: tuple[Any, ...], i: int | None, j: int | None) -> list[Any]:
        """The arguments for block (i, j), where None stands for a whole band."""
        rows = np.arange(len(self.regulators)) if i is None else self.grid.rows[i]
        columns = np.arange(len(self.targets)) if j is None else self.grid.columns[j]

        def resolved(argument: Any) -> Any:
            if isinstance(argument, PairMatrix):
                if None not in (i, j) and argument.grid.chunks == self.grid.chunks:
                    return argument.grid.block(i, j)
                return argument.grid.select(rows, columns)
            if not isinstance(argument, PerRow | PerColumn):
                return argument
            band, span = (i, rows) if isinstance(argument, PerRow) else (j, columns)
            if isinstance(values := argument.values, list):
                return values if band is None else values[band]
            return view(np.take, values, span, 0) if isinstance(values, Lazy) else values[span]

        return [resolved(argument) for argument in arguments]

    def reindex(
        self,
        regulators: pd.Index | None = None,
        targets: pd.Index | None = None,
        *,
        height: int | None = None,
        width: int | None = None,
    ) -> "PairMatrix":
        """These genes' rows and columns, 0 for those that it lacks, in blocks of this size."""
        regulators = self.regulators if regulators is None else regulators
        targets = self.targets if targets is None else targets
        rows, columns = self.regulators.get_indexer(regulators), self.targets.get_indexer(targets)
        chunks = (
            even_chunks(len(rows), height or self.grid.chunks[0][0]),
            even_chunks(len(columns), width or self.grid.chunks[1][0]),
        )

        def block(i: int, j: int) -> Lazy:
            return self.grid.select(rows[grid.rows[i]], columns[grid.columns[j]])

        grid = Grid(chunks, self.grid.dtype, block)
        return PairMatrix(grid, regulators, targets)

    def reindex_like(self, other: "PairMatrix") -> "PairMatrix":
        height, width = (sizes[0] for sizes in other.grid.chunks)
        return self.reindex(*other.labels, height=height, width=width)

    def in_enough_bands(self) -> "PairMatrix":
        """With its bands of rows divided, if they are too few for the cores."""
        parts = math.ceil(_BANDS_PER_CORE * cores() / len(self.grid.rows))
        height = max(_LOWEST_BAND, math.ceil(self.grid.chunks[0][0] / parts))
        return self.reindex(height=height) if height < self.grid.chunks[0][0] else self

    def mirrored(self) -> Self:
        """Each pair's value in the other direction, or 0 where there is none."""

        def block(i: int, j: int) -> Lazy:
            reverse = self.row_of[self.grid.columns[j]], self.column_of[self.grid.rows[i]]
            return view(transposed, self.grid.select(*reverse))

        return replace(self, grid=Grid(self.grid.chunks, self.grid.dtype, block))

    def without_self_pairs(self) -> Self:
        own, columns = PerRow(self.column_of), PerColumn(np.arange(len(self.targets)))
        return self.map_blocks(_without_own_columns, own, columns)

    def checked(self) -> Self:
        """For values from a user: self-pairs become 0, and one that is not finite is an error."""
        names = PerRow(self.regulators.values), PerColumn(self.targets.values)
        return self.without_self_pairs().map_blocks(_finite, self.grid.dtype, *names)

    def persist(self, workspace: Workspace | None, name: str, label: str) -> Self:
        """Computed now, for several passes to read. Without a workspace it stays lazy."""
        if workspace is None:
            return self
        return replace(self, grid=workspace.persist(name, self.grid, label, self.symmetric))

    def to_numpy(self, label: str = "Collecting") -> np.ndarray:
        return compute([self.per_row(np.asarray)], label)[0]

    def values_at(self, rows: np.ndarray, columns: np.ndarray, label: str) -> np.ndarray:
        """Compute `matrix[rows, columns]`."""
        grid, picks, destinations = self.grid, [], []
        if self.symmetric:  # Half the blocks will do.
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        for i, in_band, block_rows in by_block(rows, grid.chunks[0]):
            for j, within, block_columns in by_block(columns[in_band], grid.chunks[1]):
                index = block_rows[within], block_columns
                picks.append(task(np.ndarray.__getitem__, grid.block(i, j), index))
                destinations.append(in_band[within])
        values = np.zeros(len(rows), grid.dtype)
        for destination, picked in zip(destinations, compute(picks, label), strict=True):
            values[destination] = picked
        return values


def _without_own_columns(block: np.ndarray, own: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.where(own[:, None] == columns, 0, block) if np.isin(own, columns).any() else block


def _finite(block: np.ndarray, dtype: type, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if not np.isfinite(block).all():
        row, column = np.argwhere(~np.isfinite(block))[0]
        pair = f"{rows[row]} and {columns[column]}"
        raise InputError(f"The value for {pair} is {block[row, column]}. Replace it with a number.")
    return np.ascontiguousarray(block, dtype)


def gene_range(names: Any) -> str:
    return f"genes {names[0]} to {names[-1]}"
