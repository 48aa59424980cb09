"""The job `activity`: from expression and a network to a table of samples × regulators."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from daskgrn.errors import InputError, aligned, check_integer, counted, first_few
from daskgrn.expression import Expression
from daskgrn.io.edges.reader import read_network
from daskgrn.io.files import require
from daskgrn.io.names import positions_of
from daskgrn.options import from_keywords
from daskgrn.preprocess.loading import Reading
from daskgrn.stats.activity import activities
from daskgrn.stats.correlation import correlations

log = logging.getLogger("daskgrn")

MAX_WEIGHTS = 1 << 27  # Genes × regulators, which decoupler takes as one dense array.


def score_activities(keywords: Mapping[str, Any]) -> pd.DataFrame:
    fewest = check_integer("min_targets", keywords["min_targets"], 1)
    reading = replace(from_keywords(Reading, keywords), keep_copies=True)
    edges = read_network(keywords["edges"])
    if "group" in edges and edges["group"].nunique() > 1:
        raise InputError(
            f"These edges are a network for each group ({first_few(edges['group'].unique())}), and "
            "activities compare only within one network. Infer it from all the samples together."
        )
    require("decoupler", "activity")
    names = list(edges["regulator"].unique())
    opened = reading.open(keywords["expression"], [*names, *edges["target"].unique()])
    expression = reading.prepare(opened)[0]
    expression = expression.select(genes=~expression.constant)
    edges = read_network(keywords["edges"], (names, list(expression.genes)), edges)
    regulators, weights, about = _regulons(edges, expression, fewest)
    table = pd.DataFrame(
        activities(expression, weights), expression.samples, regulators, copy=False
    )
    if len(table) < len(samples := opened.expression.samples) and samples.is_unique:
        table = table.reindex(samples)  # So that it fits the data's own table of samples.
    counts = {"Samples": f"{len(expression.samples):,}", "Genes": f"{len(expression.genes):,}"}
    notes = {"Reading": "; ".join(expression.notes)} if expression.notes else {}
    log.info(aligned(counts | notes | about))
    return table


def _regulons(
    edges: pd.DataFrame, expression: Expression, fewest: int
) -> tuple[pd.Index, Any, dict[str, str]]:
    """The regulators with enough targets, their signed weights, and a description."""
    targets = positions_of(edges["target"], expression.genes, expression.aliases)
    found = edges.assign(column=targets)[targets >= 0]
    found = found.iloc[np.argsort(-found["weight"].abs().to_numpy(), kind="stable")]
    found = found.drop_duplicates(["regulator", "column"])
    found = found[found.groupby("regulator")["column"].transform("size") >= fewest]
    if found.empty:
        raise InputError(
            f"No regulator has {counted(fewest, 'target')} among the genes. The network's targets "
            f"are {first_few(edges['target'].unique())}, and the genes "
            f"{first_few(expression.genes)}. Use the same kind of name in both, keep more edges, "
            "or lower `min_targets`."
        )
    weights, signs = _signed(found, edges.attrs["signed"], expression)
    rows, regulators = pd.factorize(found["regulator"].astype(object), sort=True)
    if len(regulators) * len(expression.genes) > MAX_WEIGHTS:
        raise InputError(
            f"The network has {len(regulators):,} regulators, and with these genes the limit is "
            f"{MAX_WEIGHTS // len(expression.genes):,}. Infer it with a list of `regulators`."
        )
    shape = len(expression.genes), len(regulators)
    weights /= pd.Series(np.abs(weights)).groupby(rows).transform("max").to_numpy()
    left_out = edges["regulator"].nunique() - len(regulators)
    about = {
        "Regulators": f"{len(regulators):,}"
        + f"; {left_out:,} more have under {counted(fewest, 'target')} here" * bool(left_out),
        "Edges": f"{len(found):,} of {len(edges):,}",
        "Signs": f"{(weights < 0).mean():.0%} repress ({signs})",
    }
    return regulators, csc_array((weights, (found["column"], rows)), shape), about


def _signed(edges: pd.DataFrame, signed: bool, expression: Expression) -> tuple[np.ndarray, str]:
    weights = edges["weight"].to_numpy(float, copy=True)
    if signed:
        return weights, "as the network says"
    if not np.ptp(weights):
        return weights, "a plain list has no signs"
    # Weights without signs come from a tool that ranks links of either kind, such as GRNBoost2.
    rows = positions_of(edges["regulator"], expression.genes, expression.aliases)
    ends = {"regulator": rows[rows >= 0], "target": edges["column"].to_numpy()[rows >= 0]}
    pairs = pd.DataFrame({end: expression.genes[at] for end, at in ends.items()})
    weights[rows >= 0] *= np.where(correlations(pairs, expression) < 0, -1, 1)
    return weights, "by their correlation here"
