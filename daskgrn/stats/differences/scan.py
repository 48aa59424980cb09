"""The test over tiles of pairs, with Benjamini-Hochberg over all of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError
from daskgrn.execution.grid import Grid, by_block, even_chunks, spans
from daskgrn.execution.lazy import Lazy, shared, task, tree_reduce
from daskgrn.execution.plan import tile_shape
from daskgrn.execution.resources import job_memory
from daskgrn.execution.running import compute
from daskgrn.execution.workers import check_visible
from daskgrn.execution.workspace import Workspace
from daskgrn.expression import Expression
from daskgrn.options import FDR
from daskgrn.pairs.matrix import PairMatrix, gene_index
from daskgrn.pairs.ranking import edge_table, ranked_pages
from daskgrn.pairs.tiles import Ready, tile_side
from daskgrn.stats.differences.design import Layout
from daskgrn.stats.differences.scores import Genes, Scorer
from daskgrn.stats.differences.statistic import CHANGES, evidence_of
from daskgrn.stats.fdr import q_by_level
from daskgrn.stats.null import HIGHEST_LEVEL, LEVELS_PER_DECADE, p_values

STORED = "work/changes-1"  # Raise the number when a change alters results.
_ROOM_FOR_SCORES = 32  # The part of the memory that either side's may take.
_CACHED_BYTES = 1 << 19  # Of the regulators' scores, past which the targets' are streamed.


@dataclass(frozen=True, eq=False)
class Scan:
    """The pairs of the genes at `rows` with all genes; if any are `listed`, only those."""

    expression: Expression
    rows: np.ndarray
    scorer: Scorer
    layout: Layout
    listed: tuple[np.ndarray, np.ndarray] | None = None  # Positions in `rows`, and among the genes.

    def run(self, workspace: Workspace) -> "Tested":
        if stored := workspace.store and workspace.store.matrix(STORED):
            height, width = stored.array.chunks
            tiles = _Tiles(self, height // len(self.layout.tested), width)
        else:
            tiles = _Tiles(self, *self._shape())
        return Tested(tiles, tiles.evidence().persist(workspace, STORED, "Comparing"))

    @property
    def gene_bytes(self) -> int:
        """Of a gene's scores and all that goes with them."""
        layout = self.layout
        return int(4 * layout.starts[-1] + 8 * len(layout.units) + 24 * len(layout.references))

    @property
    def holds_targets(self) -> bool:
        """Scores are dense. If the targets' cannot all be held, each tile makes its own."""
        return len(self.expression.genes) * self.gene_bytes <= job_memory() // _ROOM_FOR_SCORES

    def _shape(self) -> tuple[int, int]:
        count, targets = len(self.layout.tested), len(self.expression.genes)
        seconds = self.scorer.nanoseconds(len(self.expression.samples), 1) * 1e-9 / count
        height, width = tile_shape(len(self.rows), targets, seconds, 2 * self.gene_bytes)
        if self.holds_targets:
            return max(1, height // count), width
        # A tall tile repays making its targets' scores. A band of tiles must fit too.
        room = job_memory() // (_ROOM_FOR_SCORES * max(self.gene_bytes, 4 * count * targets))
        return math.ceil(len(self.rows) / math.ceil(len(self.rows) / max(room, 1))), width


class _Tiles:
    def __init__(self, scan: Scan, height: int, width: int) -> None:
        self.scan, self.layout = scan, shared(scan.layout)
        targets = scan.expression.without_table()
        if location := targets.source.location:
            check_visible(f"{location}/zarr.json", location)
        scorer: Any = scan.scorer  # It prepares genes as an estimator does.
        self.chunks = even_chunks(len(scan.rows), height), even_chunks(len(targets.genes), width)
        regulators = targets.select(genes=scan.rows).blocks(height)
        self.row_sides = [tile_side(scorer, block) for block in regulators]
        self.column_sides = [
            tile_side(scorer, block, scan.holds_targets) for block in targets.blocks(width)
        ]

    def evidence(self) -> PairMatrix:
        """That of `evidence_of`, with a row for each regulator and comparison."""
        scan, (heights, widths) = self.scan, self.chunks
        count, rows, columns = len(scan.layout.tested), spans(heights), spans(widths)
        listed = scan.listed and {at: pairs for at, _, pairs in self._by_tile(*scan.listed)}

        def block(i: int, j: int) -> Lazy:
            if listed and (i, j) not in listed:
                return task(np.zeros, (count * heights[i], widths[j]), np.float32)
            own = scan.rows[rows[i]] - columns[j][0]
            return self._task(_tile, i, j, own, listed and listed[i, j])

        grid = Grid((tuple(count * h for h in heights), widths), np.float32, block)
        genes = scan.expression.genes
        return PairMatrix(grid, gene_index(genes[scan.rows].repeat(count)), gene_index(genes))

    def details(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Those of `evidence_of`, for these cells of the matrix."""
        rows, comparisons = np.divmod(rows, len(self.scan.layout.tested))
        parts, details = list(self._by_tile(rows, columns)), np.zeros((len(rows), 3), np.float32)
        tasks = [self._task(_details, *tile, *pairs, comparisons[at]) for tile, at, pairs in parts]
        for (_, at, _), found in zip(parts, compute(tasks, "Strengths"), strict=True):
            details[at] = found
        return details

    def _task(self, function: Any, i: int, j: int, *arguments: Any) -> Lazy:
        rows, columns = self.row_sides[i], self.column_sides[j]
        what = f"{rows.what} against {columns.what}"
        return task(function, rows, columns, self.layout, *arguments, what=what)

    def _by_tile(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[Any]:
        """Each tile that has some of the pairs, which they are, and their positions in it."""
        for i, in_band, tile_rows in by_block(rows, self.chunks[0]):
            for j, within, tile_columns in by_block(columns[in_band], self.chunks[1]):
                yield (i, j), in_band[within], (tile_rows[within], tile_columns)


def _evidence(
    x: Ready, y: Ready, layout: Layout, rows: np.ndarray, columns: np.ndarray, details: np.ndarray
) -> np.ndarray:
    if not (x.arrays and y.arrays):
        return np.zeros((len(rows), len(layout.tested)), np.float32)
    first, second = (np.where(side.varying, side.varying.cumsum() - 1, -1) for side in (x, y))
    genes = Genes(*x.arrays), Genes(*y.arrays)
    return evidence_of(*genes, first[rows], second[columns], layout, details)


def _tile(x: Ready, y: Ready, layout: Layout, own: np.ndarray, listed: Any) -> np.ndarray:
    """`own` is each row's column, if it were in the tile."""
    height, width, count = len(x.varying), len(y.varying), len(layout.tested)
    tile, step = np.zeros((height, count, width), np.float32), _CACHED_BYTES // (4 * x.samples) + 1
    strips = (np.mgrid[:width, at : min(at + step, height)][::-1] for at in range(0, height, step))
    for rows, columns in [listed] if listed else (strip.reshape(2, -1) for strip in strips):
        tile[rows, :, columns] = _evidence(x, y, layout, rows, columns, np.empty((0, 0, 0), "f"))
    inside = np.flatnonzero((own >= 0) & (own < width))
    tile[inside, :, own[inside]] = 0
    return tile.reshape(-1, width)


def _details(
    x: Ready, y: Ready, layout: Layout, rows: np.ndarray, columns: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    details = np.zeros((len(rows), len(layout.tested), 3), np.float32)
    _evidence(x, y, layout, rows, columns, details)
    return details[np.arange(len(rows)), wanted]


@dataclass(frozen=True, eq=False)
class Tested:
    tiles: _Tiles
    evidence: PairMatrix

    @cached_property
    def counts(self) -> np.ndarray:
        """Of the tests, at each level of p."""
        histograms = self.evidence.each_block(_histogram)
        (counts,) = compute([tree_reduce(np.sum, histograms, 0)], "Counting tests")
        if not counts.any():
            raise InputError(
                "No pair can be tested, since no two of the genes vary in enough samples of both "
                "groups. Give larger groups, or `min_samples=0` to test rare genes too."
            )
        return counts

    @cached_property
    def lowest_level(self) -> int:
        """That is a discovery."""
        return int((q_by_level(self.counts) > FDR).sum())

    @cached_property
    def regulons(self) -> pd.DataFrame:
        """A row for each regulator and comparison, with its linked targets and the changed ones."""
        tallies = self.evidence.per_row(_regulons, self.lowest_level)
        labels = pd.DataFrame(self.tiles.scan.scorer.design.labels, columns=["group", "reference"])
        table = labels.take(np.arange(len(self.evidence.regulators)) % len(labels))
        table.insert(0, "regulator", self.evidence.regulators.values)
        table[["regulon_changed", "regulon_size"]] = compute([tallies], "Regulons")[0]
        return table.reset_index(drop=True)

    def pages(self, count: int, page: int) -> Iterator[pd.DataFrame]:
        """The `count` most significant tests in order, at most `page` at a time."""
        q, width = q_by_level(self.counts), len(self.evidence.targets)
        for ranked in ranked_pages(self.evidence.map_blocks(np.abs), count, page, False):
            rows, columns = np.divmod(ranked.indices, width)
            group, reference, change = self.tiles.details(rows, columns).T
            levels, regulons = _levels(ranked.weights), self.regulons.take(rows)
            about = {name: column.array for name, column in regulons.items()}
            yield edge_table(self.evidence, ranked, False)[["regulator", "target"]].assign(
                difference=group - reference,
                p_value=p_values(levels),
                q_value=q[levels],
                group=about["group"],
                reference=about["reference"],
                group_correlation=group,
                reference_correlation=reference,
                change=np.where(levels >= self.lowest_level, CHANGES[change.astype(int)], "none"),
                regulon_changed=about["regulon_changed"],
                regulon_size=about["regulon_size"],
            )


def _levels(evidence: np.ndarray) -> np.ndarray:
    return np.minimum(abs(evidence) * LEVELS_PER_DECADE, HIGHEST_LEVEL).astype(np.int32)


def _histogram(evidence: np.ndarray) -> np.ndarray:
    counts = np.bincount(_levels(evidence).ravel(), minlength=HIGHEST_LEVEL + 1)
    counts[0] -= evidence.size - np.count_nonzero(evidence)
    return counts


def _regulons(evidence: np.ndarray, lowest: int) -> np.ndarray:
    changed = _levels(evidence) >= lowest
    return np.column_stack([changed.sum(1), (changed | (evidence < 0)).sum(1)])
