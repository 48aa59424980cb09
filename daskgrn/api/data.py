"""Reading expression, and writing edges, reports and stores."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from daskgrn import options
from daskgrn.options import ExpressionLike, Genes, PathLike, TableLike

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    import xarray as xr

    from daskgrn.execution.status import StoreStatus


def read_expression(
    source: ExpressionLike,
    *,
    regulators: Genes | None = None,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
    seed: int = options.SEED,
) -> "xr.DataArray":
    """Read, check and transform expression, as every other function does.

    Parameters
    ----------
    source
        A file, a folder, an AnnData, a DataArray, or a DataFrame or array of samples × genes.
    regulators
        These only help to tell the genes from the samples.
    genes_in
        Where the genes are, if the source does not say.
    layer
        An AnnData layer or "raw", a loom layer, or a workbook's sheet.
    gene_names
        The column of the table, or of an AnnData's var, that names the genes.
    sample_table
        A table about the samples, which joins an AnnData's obs or a loom's column attributes.
    missing
        What to do with missing or infinite values.
    duplicates
        What to do with a repeated gene name.
    transform
        auto treats the values according to their kind, and corrects counts for depth. The others
        do only what they say: normalize scales to one library size, then takes log1p.
    min_samples
        Drop genes that are non-zero in fewer samples. By default, auto drops those that are seen
        too seldom to be judged.
    seed
        The seed of every random choice.

    Returns
    -------
    DataArray
        (sample, gene), with the sample table as coordinates. Sparse or stored data stays lazy.

    Examples
    --------
    >>> grn.read_expression(grn.simulate(counts=True).expression, transform="log1p").shape
    (300, 200)
    """
    from daskgrn.io.expression.labelled import as_labelled
    from daskgrn.io.names import read_names
    from daskgrn.preprocess.loading import Reading

    names = None if regulators is None else read_names(regulators)
    return as_labelled(*options.from_keywords(Reading, locals()).load(source, names))


def convert(
    expression: ExpressionLike,
    output: PathLike,
    *,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> None:
    """Write expression as a zarr store.

    The source may be larger than memory. Later runs read the store from disk as they need it.
    The values are transformed only if a transform is named.

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    output
        The store. An earlier one of that name is replaced.

    Examples
    --------
    >>> grn.convert(grn.simulate().expression, "expression.zarr")
    """
    from daskgrn.pipeline.convert import convert_to_store
    from daskgrn.preprocess.loading import Reading

    convert_to_store(expression, output, options.from_keywords(Reading, locals()))


def format_edges(
    edges: "pd.DataFrame", format: options.EdgeFormat, expression: ExpressionLike | None = None
) -> "pd.DataFrame":
    """Lay edges out as `format` has them in a file.

    Parameters
    ----------
    edges
        A table of regulator, target and weight.
    format
        The layout, for another tool.
    expression
        For the signs of "pyviper" and "decoupler", if the edges have no column ``correlation``.

    Examples
    --------
    >>> list(grn.format_edges(grn.simulate().network, "scenic"))
    ['TF', 'target', 'importance']
    """
    from daskgrn.pipeline.edge_output import EdgeOutput

    (wanted := EdgeOutput(format=format)).check([])
    return wanted.deliver(iter([edges]), expression)[0]


def write_edges(
    edges: "pd.DataFrame | Iterable[pd.DataFrame]",
    path: PathLike,
    format: options.EdgeFormat | None = None,
    expression: ExpressionLike | None = None,
) -> None:
    """Write edges to a file, whole or not at all.

    Parameters
    ----------
    edges
        A table, or consecutive pages of one, which are streamed.
    path
        The file. Add .gz to compress text.
    format, expression
        As in `format_edges`. By default the format follows the extension.

    Examples
    --------
    >>> grn.write_edges(grn.simulate().network, "network.graphml")
    """
    import pandas as pd

    from daskgrn.pipeline.edge_output import EdgeOutput

    (wanted := EdgeOutput(format=format, output=path)).check([expression])
    wanted.deliver(iter([edges] if isinstance(edges, pd.DataFrame | str) else edges), expression)


def to_networkx(edges: "pd.DataFrame") -> "nx.Graph":
    """Make a DiGraph, or a Graph of undirected edges. Columns become edge attributes.

    Examples
    --------
    >>> grn.to_networkx(grn.simulate().network).is_directed()
    True
    """
    from daskgrn.io.edges.writer import is_directed
    from daskgrn.io.files import require

    networkx = require("networkx", "graph")
    kind = networkx.DiGraph if is_directed(edges) else networkx.Graph
    return networkx.from_pandas_edgelist(edges, "regulator", "target", True, create_using=kind)


def write_report(
    edges: TableLike,
    output: PathLike,
    *,
    gold: TableLike | None = None,
    prior: TableLike | None = None,
    undirected: bool = False,
    summary: PathLike | Mapping[str, object] | None = None,
    title: str | None = None,
    changes: TableLike | None = None,
    activities: TableLike | None = None,
    groups: str | None = None,
    sample_table: TableLike | None = None,
) -> None:
    """Write an HTML page to explore a network offline.

    Parameters
    ----------
    edges
        An edge table, or a table of changes between groups, or the file of either.
    output
        The page to write.
    gold
        A known network, for precision-recall and ROC curves.
    prior
        With `gold`, the run's prior. Its pairs are not judged, even those that the edges lack.
    undirected
        Score the curves without direction.
    summary
        The run's summary, as infer saved it. A table that it returned has it already.
    title
        The page's heading. By default, the name of the run's data.
    changes
        Changes between groups, from compare, to show beside the network.
    activities
        Regulators' activities in each sample, from activity, to show by group.
    groups
        With `activities`, the column of the sample table that groups the samples.
    sample_table
        With `activities`, a table about the samples, such as an AnnData's obs.

    Examples
    --------
    >>> grn.write_report(grn.simulate().network, "report.html")
    """
    from daskgrn.report.page import Page

    options.from_keywords(Page, locals()).write(edges)


def store_status(store: PathLike) -> "StoreStatus":
    """Show and verify what a run's store holds.

    Every piece is read, and nothing is changed. The command exits with 1 if a stage that was
    begun is not whole.

    Examples
    --------
    >>> edges = grn.infer(grn.simulate().expression, store="run.zarr")
    >>> grn.store_status("run.zarr").complete
    True
    """
    from daskgrn.execution.status import status_of
    from daskgrn.execution.store import Store

    return status_of(Store.at(store))
