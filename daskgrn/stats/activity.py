"""Each regulator's activity in each sample, by decoupler's univariate linear model.

Genes are standardised over the samples first, so that a highly expressed target counts no more
than another. The data stays sparse but for one block of samples in each task.
"""

from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from daskgrn.execution.lazy import shared, task
from daskgrn.execution.running import compute
from daskgrn.execution.workers import check_visible
from daskgrn.expression import Expression
from daskgrn.io.expression.pieces import GENE_AXIS, compressed, join

# BLAS rounds by the shapes that it is given, so these do not follow the machine.
BLOCK_VALUES = 1 << 24
MAX_BLOCK_SAMPLES = 2048
GENES_PER_TASK = 1024


class _Piece(NamedTuple):
    """Some genes' standardised values, as their least values and what lies above those."""

    floors: np.ndarray
    above: Any


def activities(expression: Expression, weights: Any) -> np.ndarray:
    """Samples × regulators, from sparse signed `weights` of genes × regulators. All genes vary."""
    if location := expression.source.location:
        check_visible(f"{location}/zarr.json", location)
    samples, network = len(expression.samples), task(_dense, shared(weights))
    size = int(np.clip(BLOCK_VALUES // len(expression.genes), 1, MAX_BLOCK_SAMPLES))
    starts = range(0, samples, size)
    pieces = [task(_pieces, block, starts) for block in expression.blocks(GENES_PER_TASK)]
    blocks = [
        task(_scores, [task(getitem, genes, at) for genes in pieces], network, what="activities")
        for at in range(len(starts))
    ]
    return join(compute(blocks, "Activities"), 0)


def _dense(weights: Any) -> np.ndarray:
    return weights.astype(np.float32).toarray()


def _pieces(block: Expression, starts: range) -> list[_Piece]:
    floors, parts = [], []
    for values, _ in block.slabs():
        above = values - values.min(1, keepdims=True)
        above /= above.max(1, keepdims=True)  # So that no unit makes the squares overflow.
        above /= above.std(1, keepdims=True)
        floors.append(-above.mean(1, dtype=float).astype(np.float32))
        parts.append(compressed(above.astype(np.float32)))
    floor, whole = np.concatenate(floors), join(parts, GENE_AXIS).tocsc()
    return [_Piece(floor, whole[:, start : start + starts.step]) for start in starts]


def _scores(pieces: list[_Piece], network: np.ndarray) -> np.ndarray:
    import decoupler

    values = np.hstack([piece.above.T.toarray() + piece.floors for piece in pieces])
    # The plain function, since its wrapper would prepare the network again for every block.
    return decoupler.mt.ulm.func(values, network)[0].astype(np.float32)
