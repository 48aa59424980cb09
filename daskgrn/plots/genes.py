"""The values of one gene, or of two."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskgrn import options
from daskgrn.errors import InputError
from daskgrn.estimators.binning import assign_bins, check_bins
from daskgrn.estimators.bspline import BSpline
from daskgrn.expression import Expression
from daskgrn.io.names import match_names
from daskgrn.options import ExpressionLike
from daskgrn.pairs.tiles import mi_tiles
from daskgrn.plots.canvas import Axes, MaybeAxes, labelled, literal, new_axes
from daskgrn.preprocess.loading import load_expression

_TITLES = {
    "width": "Equal width",
    "frequency": "Equal frequency",
    "bayesian-blocks": "Bayesian Blocks",
}


def binnings(
    expression: ExpressionLike,
    gene: str,
    bins: int | options.BinRule = options.BINS,
    axes: Sequence[Axes] | None = None,
    *,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> Sequence[Axes]:
    """A gene's histogram under each of the three binnings, on three `axes`.

    Examples
    --------
    >>> axes = grn.plots.binnings(data.expression, "G001")
    """
    check_bins(bins)
    values = _genes(expression, [gene], locals()).dense()
    if np.ptp(values) == 0:
        raise InputError(f"{gene} is constant, so it has no bins.")
    axes = new_axes(10, 3, ncols=3, sharey=True) if axes is None else axes
    values.sort()
    for ax, binning in zip(axes, _TITLES, strict=True):
        codes, (count,) = assign_bins(values, binning, bins)
        changes = np.flatnonzero(np.diff(codes[0]))
        inner = (values[0, changes] + values[0, changes + 1]) / 2
        edges = count if binning == "width" else [values.min(), *inner, values.max()]
        ax.hist(values[0], edges, density=True, edgecolor="white", linewidth=0.5)
        labelled(ax, literal(gene), "", f"{_TITLES[binning]}: {count} bins")
    axes[0].set_ylabel("Density")
    return axes


def pair(
    expression: ExpressionLike,
    x: str,
    y: str,
    ax: MaybeAxes = None,
    *,
    genes_in: options.Orientation | None = None,
    layer: str | None = None,
    gene_names: str | None = None,
    missing: options.MissingRule = options.MISSING,
    duplicates: options.DuplicateRule = options.DUPLICATES,
    transform: options.Transform = options.TRANSFORM,
    min_samples: int | None = None,
) -> Axes:
    """One gene against another, with their MI by the default estimator.

    Examples
    --------
    >>> ax = grn.plots.pair(data.expression, "G001", "G002")
    """
    both = _genes(expression, [x, y], locals())
    ax, samples = ax or new_axes(4.2), len(both.samples)
    style: dict[str, Any] = {"s": 12, "alpha": np.clip(500 / samples, 0.05, 0.6), "linewidths": 0}
    ax.scatter(*both.dense(), rasterized=samples > 5000, **style)
    mi = mi_tiles(both, BSpline()).to_numpy()[0, 1]
    return labelled(ax, literal(x), literal(y), f"MI {mi:.3f} nats")


def _genes(source: Any, names: list[str], reading: dict[str, Any]) -> Expression:
    if len(set(names)) < len(names):
        raise InputError("Give two different genes.")
    expression = load_expression(
        source, names, **reading | {"min_samples": reading["min_samples"] or 0}
    )
    return expression.select(
        genes=np.concatenate(
            [match_names([n], expression.genes, "names", expression.aliases)[:1] for n in names]
        )
    )
