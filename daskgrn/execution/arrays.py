"""Lazy blocks as a Dask array that knows what it stands for, until it is changed."""

import uuid
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias

from daskgrn.execution.grid import Grid
from daskgrn.execution.lazy import as_graph


def as_dask_array(grid: Grid, origin: object) -> da.Array:
    name, indices = f"daskgrn-{uuid.uuid4().hex}", grid.indices()
    graph, keys = as_graph([grid.block(*index) for index in indices])
    graph |= {(name, *at): Alias((name, *at), key) for at, key in zip(indices, keys, strict=True)}
    layers = HighLevelGraph.from_collections(name, graph)
    array = da.Array(layers, name, grid.chunks, meta=np.empty((0, 0), grid.dtype))
    # Any operation gives an array without this field, and assigning into one changes its name.
    vars(array)["daskgrn_origin"] = name, origin
    return array


def origin_of(array: Any) -> object:
    name, origin = getattr(array, "daskgrn_origin", (None, None))
    return origin if name and name == array.name else None
