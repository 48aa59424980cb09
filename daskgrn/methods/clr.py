"""Context likelihood of relatedness (Faith et al. 2007, PLoS Biol 5:e8).

A pair scores √(z_r² + z_t²), where each z is the pair's MI in standard deviations above one
gene's mean MI, or 0 if it is below.
"""

from dataclasses import dataclass

import numpy as np

from daskgrn.errors import check_choice
from daskgrn.kernels.jit import kernel
from daskgrn.methods.background import gene_moments, target_background
from daskgrn.methods.base import Context
from daskgrn.options import BACKGROUND, Background
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow


@dataclass(frozen=True)
class Clr:
    name = "clr"
    background: Background = BACKGROUND

    def __post_init__(self) -> None:
        check_choice("background", self.background, Background)

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        of_rows, of_columns = gene_moments(mi, target_background(context, self.background))
        return mi.map_blocks(_score, PerRow(of_rows), PerColumn(of_columns))


def _score(block: np.ndarray, of_rows: np.ndarray, of_columns: np.ndarray) -> np.ndarray:
    def mean_and_scale(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, deviation = moments.T.copy()
        return mean, np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 0)

    return _combine(block, *mean_and_scale(of_rows), *mean_and_scale(of_columns))


@kernel
def _combine(
    block: np.ndarray,
    row_means: np.ndarray,
    row_scales: np.ndarray,
    column_means: np.ndarray,
    column_scales: np.ndarray,
) -> np.ndarray:
    scores = np.empty(block.shape, block.dtype)
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            value = block[row, column]
            z_row = max((value - row_means[row]) * row_scales[row], 0.0)
            z_column = max((value - column_means[column]) * column_scales[column], 0.0)
            scores[row, column] = np.sqrt(z_row * z_row + z_column * z_column)
    return scores
