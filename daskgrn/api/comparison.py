"""What changes between groups of samples."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from daskgrn import options
from daskgrn.options import Covariates, ExpressionLike, Genes, PathLike, TableLike

if TYPE_CHECKING:
    import pandas as pd
    from _typeshed import MaybeNone


def compare(
    expression: ExpressionLike,
    *,
    groups: str,
    reference: str | None = None,
    unit: str | None = None,
    regulators: Genes | None = None,
    pairs: TableLike | Iterable[Iterable[str]] | None = None,
    covariates: Covariates | None = None,
    top: options.Top = options.TOP,
    store: PathLike | None = None,
    output: PathLike | None = None,
    ranking: PathLike | None = None,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> "pd.DataFrame | MaybeNone":
    """Test which links differ between groups of samples.

    A link may appear, vanish, change sign or change strength. A shift in a gene's level or spread
    is no such change, and neither is a difference in depth. Give counts as they were measured.

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    groups
        The sample table's column of conditions or cell types.
    reference
        The group that the others are compared with. By default, the first of two groups; more
        are each compared with the rest.
    unit
        The sample table's column of donors, or other sources of several samples. A change must
        then hold across them.
    regulators, covariates, store
        As in `mutual_information`.
    pairs
        Test only these pairs: an edge table, such as a known network.
    top
        How many rows to keep. The q-values allow for every pair that was tested.
    output
        The file to write.
    ranking
        A file for the regulators, in order of how much of their regulon changes.

    Returns
    -------
    DataFrame or None
        A row for each pair and comparison, the most significant first, with the summary in
        ``attrs``; None with `output`.

    Examples
    --------
    >>> data = grn.simulate(genes=30, samples=100)
    >>> samples = data.expression[[]].assign(dose=["high", "low"] * 50)
    >>> list(grn.compare(data.expression, sample_table=samples, groups="dose"))[:5]
    ['regulator', 'target', 'difference', 'p_value', 'q_value']
    """
    from daskgrn.pipeline import compare as job

    return job.compare(locals())


def rank_regulators(changes: TableLike) -> "pd.DataFrame":
    """Rank regulators by how much of their regulon changes.

    Parameters
    ----------
    changes
        A result of `compare`, or its file.

    Returns
    -------
    DataFrame
        A row for each regulator and comparison in `changes`, the most rewired first. Its counts
        are of all the pairs that were tested, however few rows were kept.

    Examples
    --------
    >>> data = grn.simulate(genes=30, samples=100)
    >>> samples = data.expression[[]].assign(dose=["high", "low"] * 50)
    >>> changes = grn.compare(data.expression, sample_table=samples, groups="dose")
    >>> list(grn.rank_regulators(changes))[3:]
    ['regulon_changed', 'regulon_size', 'share', 'score']
    """
    from daskgrn.stats.differences.regulons import ranked_regulators

    return ranked_regulators(changes)
