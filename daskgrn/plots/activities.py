"""Regulators' activities in groups of samples."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, check_integer
from daskgrn.io.activities import activities_by_group
from daskgrn.io.names import match_names, read_names
from daskgrn.options import Genes, Shaped, TableLike
from daskgrn.plots.canvas import Axes, MaybeAxes, literal, new_axes

MAX_CELLS = 20_000


def activities(
    activities: TableLike,
    groups: str | Iterable[object],
    sample_table: TableLike | Shaped | None = None,
    regulators: Genes | int = 3,
    ax: MaybeAxes = None,
) -> Axes:
    """A heat map of the mean activity in each group.

    `groups` holds a label for each sample, or names a column of `sample_table`, which may be an
    AnnData. `regulators` names those to show, or says how many to take for each group: those that
    stand furthest above the next group.

    Examples
    --------
    >>> table = data.expression[data.regulators]
    >>> ax = grn.plots.activities(table, ["early", "late"] * 150)
    """
    means = activities_by_group(activities, groups, sample_table).means.fillna(0)
    if isinstance(regulators, int | np.integer):
        means = means[_markers(means, check_integer("regulators", regulators, 1))]
    else:
        means = means.iloc[:, match_names(read_names(regulators), list(map(str, means.columns)))]
    if not 0 < means.size <= MAX_CELLS:
        raise InputError(
            f"A map of {len(means):,} groups × {means.shape[1]:,} regulators cannot be read. "
            "Choose a column with a few groups, and fewer `regulators`."
        )
    ax = ax or new_axes(3.5 + 0.25 * means.shape[1], 1.4 + 0.3 * len(means))
    limit = float(means.abs().max().max()) or 1
    image = ax.imshow(means, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.set_xticks(range(means.shape[1]), map(literal, means.columns), rotation=90)
    ax.set_yticks(range(len(means)), map(literal, means.index))
    ax.figure.colorbar(image, ax=ax, label="Mean activity")
    return ax


def _markers(means: pd.DataFrame, count: int) -> list[Any]:
    second = np.sort(means.to_numpy(), axis=0)[-2] if len(means) > 1 else 0
    leads = (lead.nlargest(count).index for _, lead in (means - second).iterrows())
    return list(dict.fromkeys(name for names in leads for name in names))
