"""C3NET (Altay and Emmert-Streib 2010, BMC Syst Biol 4:132): each gene's strongest partner."""

from dataclasses import dataclass

import numpy as np

from daskgrn.execution.lazy import task
from daskgrn.methods.base import Context
from daskgrn.options import FDR
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow


@dataclass(frozen=True)
class C3net:
    name = "c3net"
    needs_mi_among_regulators = True
    default_fdr = FDR
    needs_significant_mi = True

    def score(self, mi: PairMatrix, context: Context) -> PairMatrix:
        mi.require_regulators_as_targets("C3NET")
        strongest = mi.per_row(np.argmax, 1), mi.per_column(np.argmax, 0)
        genes = PerRow(mi.column_of), PerColumn(np.arange(len(mi.targets)))
        return mi.map_blocks(_keep_partners, task(_partners, *strongest, mi.column_of), *genes)


def _partners(of_rows: np.ndarray, of_columns: np.ndarray, column_of: np.ndarray) -> np.ndarray:
    """A regulator chooses among all genes, and any other gene among the regulators."""
    partners = column_of[of_columns]
    partners[column_of] = of_rows
    return partners


def _keep_partners(
    block: np.ndarray, partners: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    chosen = (partners[rows, None] == columns) | (partners[columns] == rows[:, None])
    return np.where(chosen & (block > 0), block, 0)
