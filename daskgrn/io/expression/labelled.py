"""Expression as an xarray DataArray, and the way back."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.execution.grid import Grid, even_chunks
from daskgrn.execution.lazy import task
from daskgrn.expression import Expression, InMemory
from daskgrn.io.expression.aliases import as_aliases
from daskgrn.io.expression.raw import BLOCK_VALUES, as_names, coordinates


def as_labelled(expression: Expression, transform: str | None) -> Any:
    """Samples × genes. The sample table's columns are coordinates."""
    import xarray as xr

    from daskgrn.execution.arrays import as_dask_array

    source, (samples, genes) = expression.source, (len(expression.obs), len(expression.genes))
    if isinstance(source, InMemory) and isinstance(source.values, np.ndarray):
        values: Any = expression.dense().T
    else:
        size = max(1, BLOCK_VALUES // samples)
        blocks = [task(_by_sample, block) for block in expression.blocks(size)]
        grid = Grid(((samples,), even_chunks(genes, size)), np.float64, lambda _, j: blocks[j])
        values = as_dask_array(grid, expression)
    axes = [("sample", expression.samples.to_numpy()), ("gene", expression.genes)]
    about = {"transform": transform, "notes": "; ".join(expression.notes)}
    columns = {
        f"{name}_" if name in ("sample", "gene") else name: ("sample", _as_labels(column))
        for name, column in expression.obs.items()
    }
    for name, column in () if expression.aliases is None else expression.aliases.items():
        taken = name in (*columns, "sample", "gene")
        columns[f"{name}_" if taken else name] = ("gene", column.to_numpy())
    return xr.DataArray(values, axes, name="expression", attrs=about).assign_coords(columns)


def _by_sample(block: Expression) -> np.ndarray:
    return block.dense().T


def _as_labels(column: pd.Series) -> np.ndarray:
    """Categories become text, so that numbered ones are not taken for measurements."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.rename_categories(str)
    return column.to_numpy()


def unwrap_expression(array: Any) -> Expression | None:
    """The expression that a lazy, unchanged result of `as_labelled` reads from."""
    from daskgrn.execution.arrays import origin_of

    if not isinstance(origin := origin_of(array.data), Expression):
        return None
    samples, genes = (np.array(as_names(array[d].values), object) for d in array.dims)
    obs, aliases = (coordinates(array, dimension) for dimension in array.dims)
    return replace(origin, genes=genes, obs=obs.set_axis(samples), aliases=as_aliases(aliases))
