"""The network methods as steps, from any DataArray (regulator, target) to lazy scores."""

from typing import TYPE_CHECKING

from daskgrn import options

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def clr(mi: "xr.DataArray") -> "xr.DataArray":
    """Score each pair by how far its MI stands out from both genes' other pairs.

    For a short list of regulators, `mutual_information` adds a wider background as coordinates.
    It serves any selection or multiple of those values; other values are their own background.

    Examples
    --------
    >>> grn.clr(grn.mutual_information(grn.simulate().expression)).dims
    ('regulator', 'target')
    """
    return _scores("clr", mi)


def mrnet(mi: "xr.DataArray") -> "xr.DataArray":
    """Score each target's regulators by forward selection, against those already selected.

    Examples
    --------
    >>> scores = grn.mrnet(grn.mutual_information(grn.simulate().expression)).to_pandas()
    """
    return _scores("mrnet", mi)


def aracne(
    mi: "xr.DataArray", *, eps: float = 0, tau: float = 0, threshold: float = 0
) -> "xr.DataArray":
    """Keep the MI of the pairs that are not the weakest side of a triangle.

    Parameters
    ----------
    mi
        The MI, whose regulators must be targets too.
    eps
        The additive tolerance of aracne.
    tau
        The multiplicative tolerance of aracne. With both, a pair falls by either rule.
    threshold
        Only MI above this is kept by aracne.

    Examples
    --------
    >>> scores = grn.aracne(grn.mutual_information(grn.simulate().expression), tau=0.1)
    """
    return _scores("aracne", mi, eps=eps, tau=tau, threshold=threshold)


def c3net(mi: "xr.DataArray") -> "xr.DataArray":
    """Keep the MI of the pairs in which one gene is the other's strongest partner.

    Examples
    --------
    >>> scores = grn.c3net(grn.mutual_information(grn.simulate().expression))
    """
    return _scores("c3net", mi)


def relnet(mi: "xr.DataArray") -> "xr.DataArray":
    """Take the MI itself as the score.

    Examples
    --------
    >>> scores = grn.relnet(grn.mutual_information(grn.simulate().expression))
    """
    return _scores("relnet", mi)


def top_edges(
    scores: "xr.DataArray", top: options.Top | None = options.TOP, *, undirected: bool = False
) -> "pd.DataFrame":
    """Rank the positive scores as a table of regulator, target and weight.

    Parameters
    ----------
    scores
        From one of the methods. Ties stand in the order of the genes.
    top, undirected
        As in `network`. Of a pair's two directions, the one that scores higher is kept.

    Examples
    --------
    >>> grn.top_edges(grn.clr(grn.mutual_information(grn.simulate().expression)), 5).shape
    (5, 3)
    """
    from daskgrn.pairs.labelled import from_xarray
    from daskgrn.pairs.ranking import best_edges, edge_count, edge_table

    matrix = from_xarray(scores)
    ranked = best_edges(matrix, edge_count(top, matrix.size), undirected)
    return edge_table(matrix, ranked, undirected)


def _scores(name: options.MethodName, mi: "xr.DataArray", **keywords: float) -> "xr.DataArray":
    from daskgrn.components import make
    from daskgrn.methods.base import Context
    from daskgrn.pairs.labelled import from_xarray, to_xarray
    from daskgrn.pipeline.saved_mi import read_background

    method, matrix = make("method", name, keywords), from_xarray(mi)
    context = Context(background=read_background(mi, matrix, None))
    return to_xarray(method.score(matrix, context), name)
