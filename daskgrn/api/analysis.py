"""Testing links, and scoring networks against known or simulated ones."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, get_args

from daskgrn import options
from daskgrn.options import ExpressionLike, Genes, PathLike, TableLike

if TYPE_CHECKING:
    import pandas as pd

    from daskgrn.evaluation.metrics import Evaluation
    from daskgrn.evaluation.simulator import Simulation


def activity(
    expression: ExpressionLike,
    edges: TableLike,
    *,
    min_targets: int = options.MIN_TARGETS,
    covariates: options.Covariates | None = None,
    seed: int = options.SEED,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> "pd.DataFrame":
    """Score each regulator's activity in each sample, from the expression of its targets.

    A score is the t-value of decoupler's univariate linear model, on genes standardised over the
    samples. So 0 is the average sample. It needs the extra "activity".

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    edges
        A result of `infer`, or a published network such as CollecTRI.
    min_targets
        Leave out regulators with fewer targets in the data.
    covariates, seed
        As in `mutual_information`.

    Returns
    -------
    DataFrame
        Samples × regulators, which fits an AnnData's ``obsm``. An empty sample has NaN.

    Examples
    --------
    >>> data = grn.simulate()
    >>> edges = grn.infer(data.expression, regulators=data.regulators, per_regulator=10)
    >>> grn.activity(data.expression, edges).shape
    (300, 20)
    """
    keywords = dict(locals())
    from daskgrn.pipeline.activity import score_activities

    return score_activities(keywords)


def ci_test(
    expression: ExpressionLike,
    *,
    pairs: TableLike | Iterable[Iterable[str | Iterable[str]]] | None = None,
    given: options.Given | None = None,
    sets: PathLike | Mapping[str, Iterable[str]] | None = None,
    permutations: int = options.PERMUTATIONS,
    preset: options.TestPreset = options.TEST_PRESET,
    seed: int = options.SEED,
    store: PathLike | None = None,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> "pd.DataFrame":
    """Test whether pairs of genes are linked directly.

    A small p-value says that two genes are still related once the given genes are accounted for.
    For a real network, give its top edges as the pairs.

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    pairs
        An edge table, or pairs of genes or sets. By default, all pairs.
    given
        The genes that the independence test conditions on, all others, or a number of each tested
        gene's strongest neighbours. By default, the few that help to predict both sides of a pair.
    sets
        Gene sets to test against each other, such as the pathways in a GMT file.
    permutations
        The most for one pair.
    preset
        The grid of hyper-parameters.
    seed, store
        As in `mutual_information`.

    Returns
    -------
    DataFrame
        A row for each of `pairs` in their order, or for all pairs with the strongest first.

    Examples
    --------
    >>> list(grn.ci_test(grn.simulate(genes=9).expression, pairs=[("G1", "G2")]))[:5]
    ['gene_a', 'gene_b', 'statistic', 'p_value', 'q_value']
    """
    from daskgrn.pipeline.independence import test_pairs

    return test_pairs(locals())


def study(
    expression: ExpressionLike,
    gold: TableLike,
    *,
    regulators: Genes | None = None,
    estimators: Iterable[options.EstimatorName] = get_args(options.EstimatorName),
    binnings: Iterable[options.Binning] = get_args(options.Binning),
    bins: Iterable[int | options.BinRule] = get_args(options.BinRule),
    orders: Iterable[int] = (2, 3, 4, 5),
    ks: Iterable[int] = (3, 5, 10, 15),
    methods: Iterable[options.MethodName] = ("clr", "mrnet", "aracne"),
    undirected: bool = False,
    seed: int = options.SEED,
    store: PathLike | None = None,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    sample_table: TableLike | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> "pd.DataFrame":
    """Compare estimators and methods on a known network.

    As in Ish-Horowicz and Reid (2017), no method applies a test of significance.

    Parameters
    ----------
    expression, genes_in, layer, gene_names, sample_table
        As in `read_expression`.
    missing, duplicates, transform, min_samples
        As in `read_expression`.
    gold, undirected
        As in `evaluate`.
    estimators, binnings, bins, orders, ks, methods
        The values to compare, in every combination.
    regulators, seed, store
        As in `mutual_information`.

    Returns
    -------
    DataFrame
        A row for each combination, with auprc, auroc, best_f_score, and seconds.

    Examples
    --------
    >>> data = grn.simulate(genes=30)
    >>> list(grn.study(data.expression, data.network, estimators=["pearson"])["method"])
    ['clr', 'mrnet', 'aracne']
    """
    from daskgrn.pipeline.study import compare_settings

    return compare_settings(locals())


def evaluate(
    edges: TableLike,
    gold: TableLike,
    *,
    undirected: bool = False,
    threshold: float | None = None,
    k: int | None = None,
    prior: TableLike | None = None,
    group: str | None = None,
) -> "Evaluation":
    """Score a ranked network against a known one.

    A file with no header ranks by row order, and any other table by weight. A pair that is given
    twice takes its better place, and judged pairs that are missing tie for last.

    Parameters
    ----------
    edges
        An edge table, or its file.
    gold
        The true edges. A 0 in its third column marks a known non-edge.
    undirected
        Ignore which gene of a pair is the regulator.
    threshold
        Also give the F-score of the edges with at least this weight.
    k
        Give the precision of this many top edges. By default, as many as are true.
    prior
        The known edges that the network was given. They are not judged, and nor are any edges
        that its column in_prior marks.
    group
        Which group's network to score, if the table has several.

    Examples
    --------
    >>> truth = grn.simulate().network
    >>> grn.evaluate(truth, truth).auprc
    1.0
    """
    from daskgrn.evaluation.metrics import score_edges

    return score_edges(edges, gold, undirected, threshold, k, prior, group)


def simulate(
    *,
    genes: int = 200,
    samples: int = 300,
    seed: int = options.SEED,
    noise: float = 0.5,
    counts: bool = False,
    depth: float = 0.5,
) -> "Simulation":
    """Simulate expression from a known network.

    The command writes expression.tsv, gold.tsv and tfs.txt into the output folder.

    Parameters
    ----------
    genes
        How many genes, of which a tenth regulate. With the seed, it decides the network.
    samples
        How many samples or cells.
    seed
        The seed of every random choice.
    noise
        The measurement error, as a multiple of a gene's biological spread.
    counts
        Give raw counts in place of log2 levels.
    depth
        With `counts`, the mean count of a gene in a sample.

    Examples
    --------
    >>> grn.simulate(genes=50, samples=20).expression.shape
    (20, 50)
    """
    from daskgrn.evaluation.simulator import simulation

    return simulation(genes, samples, seed, noise, counts, depth)
