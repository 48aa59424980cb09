"""From expression to MI, and to a network."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from daskgrn import options
from daskgrn.options import Covariates, ExpressionLike, Genes, MiLike, PathLike, TableLike

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from _typeshed import MaybeNone  # So that a returned table needs no check for None.

    from daskgrn.estimators.base import Estimator
    from daskgrn.methods.base import Method


def infer(
    expression: ExpressionLike,
    *,
    regulators: Genes | None = None,
    prior: TableLike | None = None,
    groups: str | None = None,
    method: "options.MethodName | Method" = options.METHOD,
    estimator: "options.EstimatorName | Estimator" = options.ESTIMATOR,
    bins: int | options.BinRule | None = None,
    binning: options.Binning | None = None,
    order: int | None = None,
    k: int | None = None,
    grid: int | None = None,
    preset: options.Preset | None = None,
    background: options.Background | None = None,
    covariates: Covariates | None = None,
    time: str | None = None,
    series: str | None = None,
    eps: float = 0,
    tau: float = 0,
    threshold: float = 0,
    fdr: float | None = None,
    pvalue: float | None = None,
    top: options.Top = options.TOP,
    per_regulator: int | None = None,
    undirected: bool = False,
    bootstraps: int = 0,
    citest: int = 0,
    given: options.Given | None = None,
    seed: int = options.SEED,
    device: options.Device = options.DEVICE,
    store: PathLike | None = None,
    format: options.EdgeFormat | None = None,
    output: PathLike | None = None,
    summary: PathLike | None = None,
    report: PathLike | None = None,
    gold: TableLike | None = None,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> "pd.DataFrame | MaybeNone":
    """Infer a ranked network from expression.

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    regulators, estimator, bins, binning, order, k, grid, background, covariates, seed, store
        As in `mutual_information`.
    time, series, device
        As in `mutual_information`.
    method, eps, tau, threshold, top, per_regulator, undirected
        As in `network`.
    format, output, summary, report, gold
        As in `network`.
    prior
        Known edges, in any form that a gold standard may have. A weight is then the chance of an
        edge, judged without its target's known ones, and in_prior marks those.
    groups
        The sample table's column of cell types or conditions, for a network of each.
    preset
        Take the estimator's options from Table 3 of Ish-Horowicz and Reid (2017).
    fdr
        Keep pairs whose MI is significant at this false discovery rate, and add q_value.
        Without either limit, aracne and c3net use 0.05.
    pvalue
        Keep pairs whose MI has at most this p-value.
    bootstraps
        Add each edge's support in this many subsamples.
    citest
        Test this many top edges for a direct link, and add the ci_ columns.
    given
        As in `ci_test`.

    Returns
    -------
    DataFrame or None
        The edges, strongest first, with the summary in ``attrs``; None with `output`. The sign of
        their ``correlation`` says activation or repression.

    Examples
    --------
    >>> data = grn.simulate()
    >>> edges = grn.infer(data.expression, regulators=data.regulators, top=50)
    >>> len(edges), list(edges.columns[:3])
    (50, ['regulator', 'target', 'weight'])
    """
    keywords = dict(locals())
    from daskgrn.pipeline import inference
    from daskgrn.report.of_run import new_report

    return inference.infer(keywords, new_report)


def mutual_information(
    expression: ExpressionLike,
    estimator: "options.EstimatorName | Estimator" = options.ESTIMATOR,
    *,
    regulators: Genes | None = None,
    bins: int | options.BinRule | None = None,
    binning: options.Binning | None = None,
    order: int | None = None,
    k: int | None = None,
    grid: int | None = None,
    background: options.Background | None = None,
    covariates: Covariates | None = None,
    time: str | None = None,
    series: str | None = None,
    seed: int = options.SEED,
    device: options.Device = options.DEVICE,
    store: PathLike | None = None,
    output: PathLike | None = None,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> "xr.DataArray":
    """Compute the mutual information (MI) between genes.

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    estimator
        How MI is estimated.
    regulators
        The candidate regulators, such as a file with one a line. By default, all genes.
    bins
        A number or a rule, for bspline and the histograms. By default, cube-root.
    binning
        Where a histogram's bins lie. By default, width.
    order
        The B-splines' order. By default, 4.
    k
        The neighbours of knn. By default, 10.
    grid
        Integrate kde over this many points a side, instead of at the samples.
    background
        The genes that clr judges a target against. By default, the regulators.
    covariates
        Batches or numbers to remove first: columns of the sample table, or a table of their own.
    time
        The sample table's column of times or pseudotimes. A regulator at one time is then related
        to its target at the next.
    series
        With `time`, the column that says which course a sample belongs to.
    seed
        The seed of every random choice.
    device
        Where MI is computed. cuda is an NVIDIA GPU, for all estimators but kde, knn and adaptive.
    store
        A folder or URL that keeps finished work, to resume from.
    output
        A table to write, or a .zarr store, which the same call resumes if it is cut short.

    Returns
    -------
    DataArray
        MI in nats, (regulator, target). It is lazy, but with a store it is computed now.

    Examples
    --------
    >>> grn.mutual_information(grn.simulate(genes=20).expression, "spearman").shape
    (20, 20)
    """
    from daskgrn.pipeline import inference

    return inference.mutual_information(locals())


def network(
    mi: MiLike,
    *,
    method: "options.MethodName | Method" = options.METHOD,
    background: options.Background | None = None,
    eps: float = 0,
    tau: float = 0,
    threshold: float = 0,
    top: options.Top = options.TOP,
    per_regulator: int | None = None,
    undirected: bool = False,
    format: options.EdgeFormat | None = None,
    output: PathLike | None = None,
    summary: PathLike | None = None,
    report: PathLike | None = None,
    gold: TableLike | None = None,
) -> "pd.DataFrame | MaybeNone":
    """Rank edges from saved MI: a store, or your own table.

    A table has regulators in rows and targets in columns, both named. Without the expression
    there is no test of significance; for that, give the store to infer.

    Parameters
    ----------
    mi
        A run's store, a table or its file, or a result of `mutual_information`.
    method
        How MI becomes a network.
    background
        Which of a store's backgrounds clr takes. By default, the last that it was asked for.
    eps, tau, threshold
        As in `aracne`.
    top
        How many edges to keep. With `per_regulator` or the scenic format, the default is all.
    per_regulator
        Keep this many targets of each regulator, as its regulon.
    undirected
        Take each pair once, without direction.
    format
        The layout, for another tool. By default it follows the output's extension.
    output
        The file to write.
    summary
        A file for the run's summary, as JSON: its inputs, options and counts. A report can show
        it, and repeat can run it again.
    report
        An HTML page to write too, in which to explore the network.
    gold
        With `report`, a known network for its curves. It does not change the edges.

    Returns
    -------
    DataFrame or None
        As from `infer`.

    Examples
    --------
    >>> len(grn.network(grn.mutual_information(grn.simulate().expression), method="mrnet", top=9))
    9
    """
    keywords = dict(locals())
    from daskgrn.pipeline import inference
    from daskgrn.report.of_run import new_report

    return inference.network(keywords, new_report)


def repeat(
    summary: PathLike | Mapping[str, object],
    output: PathLike | None = None,
    *,
    inputs: Mapping[str, object] | None = None,
) -> "pd.DataFrame | MaybeNone":
    """Repeat a run of infer or network from its summary.

    An input whose checksum has changed is refused. The last message says whether the result is
    the same as before.

    Parameters
    ----------
    summary
        The run's summary, or its file.
    output
        The file to write.
    inputs
        Inputs by their keyword: files that have moved, and objects that were in memory.

    Returns
    -------
    DataFrame or None
        As from `infer`.

    Examples
    --------
    >>> expression = grn.simulate().expression
    >>> edges = grn.infer(expression, top=50, summary="run.json")
    >>> grn.repeat("run.json", inputs={"expression": expression}).equals(edges)
    True
    """
    from daskgrn.pipeline.repeat import repeat_run

    return repeat_run(summary, output, inputs or {}, {"infer": infer, "network": network})
