"""MI matrices and networks."""

from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, check_integer, first_few
from daskgrn.io.edges.reader import read_edges
from daskgrn.options import MiLike, TableLike
from daskgrn.pairs.matrix import gene_index
from daskgrn.pairs.ranking import best_edges, edge_table
from daskgrn.pipeline.saved_mi import read_mi
from daskgrn.plots.canvas import Axes, MaybeAxes, literal, new_axes

_MOST_LABELS = 60


def mi_heatmap(mi: MiLike, genes: int = 50, ax: MaybeAxes = None) -> Axes:
    """The MI among the genes of the strongest pairs, at most `genes` a side, clustered.

    Examples
    --------
    >>> ax = grn.plots.mi_heatmap(grn.mutual_information(data.expression), genes=20)
    """
    check_integer("genes", genes, 2, 2000)
    matrix = read_mi(mi)
    strongest = edge_table(matrix, best_edges(matrix, 50 * genes**2, False), False)
    if strongest.empty:
        raise InputError("All the MI is 0, so there is nothing to draw.")
    rows = strongest["regulator"].unique()[:genes]
    square = len(matrix.regulators) == len(matrix.targets)
    columns = rows if square else strongest["target"].unique()[:genes]
    shown = matrix.reindex(gene_index(rows), gene_index(columns))
    table = pd.DataFrame(shown.to_numpy(), *shown.labels)
    itself = table.index.to_numpy()[:, None] == table.columns.to_numpy()
    alike = table.mask(itself, table.max(axis=None)).to_numpy()
    table = table.mask(itself).iloc[_clustered(alike), _clustered(alike.T)]
    ax = ax or new_axes(7.5, 6.5)
    image = ax.imshow(table, aspect="auto", interpolation="nearest", vmin=0)
    ax.figure.colorbar(image, ax=ax, label="MI (nats)", shrink=0.6)
    for axis, names, angle in ((ax.yaxis, table.index, 0), (ax.xaxis, table.columns, 90)):
        ticks = [literal(name) for name in names] if len(names) <= _MOST_LABELS else []
        axis.set_ticks(range(len(ticks)), ticks, fontsize=7, rotation=angle)
    ax.set(xlabel="Target", ylabel="Regulator")
    return ax


def _clustered(rows: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import leaves_list, linkage

    return leaves_list(linkage(rows, "average")) if len(rows) > 1 else np.zeros(1, int)


def neighbourhood(edges: TableLike, gene: str, partners: int = 20, ax: MaybeAxes = None) -> Axes:
    """A gene with its strongest partners clockwise from the top, and the edges among them.

    Regulators are orange. Edges weaker than the gene's weakest are left out.

    Examples
    --------
    >>> ax = grn.plots.neighbourhood(edges, edges["regulator"][0])
    """
    check_integer("partners", partners, 1, 200)
    table = read_edges(edges).sort_values("weight", ascending=False, kind="stable")
    own = table[(table["regulator"] == gene) | (table["target"] == gene)]
    if own.empty:
        raise InputError(
            f"{gene} has no edge. The network has {first_few(table['regulator'].unique())}."
        )
    others = (
        own["target"].where(own["regulator"] == gene, own["regulator"]).drop_duplicates()[:partners]
    )
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(others)) / len(others)
    places = {gene: 0j} | dict(zip(others, np.exp(1j * angles), strict=True))
    inside = table["regulator"].isin(places) & table["target"].isin(places)
    shown = table[inside & (table["weight"] >= own["weight"][others.index[-1]])]
    ax, strongest = ax or new_axes(5.5, 5.5), shown["weight"].abs().max()
    for regulator, target, weight in shown.iloc[:, :3].itertuples(index=False):
        ends, spoke = np.array([places[regulator], places[target]]), gene in (regulator, target)
        style: dict[str, Any] = {"color": "0.35" if spoke else "0.85", "zorder": int(spoke)}
        ax.plot(ends.real, ends.imag, linewidth=0.3 + 3 * abs(weight) / strongest, **style)
    regulators = set(table["regulator"].unique())
    for name, place in places.items():
        box: dict[str, Any] = {"boxstyle": "round,pad=0.3", "linewidth": 0}
        box["color"] = "#fdd0a2" if name in regulators else "#c6dbef"
        font: dict[str, Any] = (
            {"fontsize": 11, "fontweight": "bold"} if name == gene else {"fontsize": 8}
        )
        ax.text(place.real, place.imag, literal(name), ha="center", va="center", bbox=box, **font)
    ax.set(xlim=(-1.2, 1.2), ylim=(-1.15, 1.15), aspect="equal")
    ax.set_axis_off()
    return ax
