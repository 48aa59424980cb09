"""Score a ranked network against a known one."""

import hashlib
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, aligned, check_integer, check_number, first_few
from daskgrn.evaluation.curves import Curve
from daskgrn.evaluation.gold import GoldStandard, among
from daskgrn.io.edges.reader import read_edges, read_network


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well a ranking finds the true edges. `curve` has `precision_recall()` and `roc()`."""

    auprc: float
    auroc: float
    chance: float  # The share of judged pairs that are edges: a random ranking's AUPRC.
    best_f_score: float
    best_threshold: float | None  # None if no true edge is ranked.
    threshold: float | None
    f_score: float | None  # Of the pairs with a weight of at least `threshold`.
    k: int
    precision_at_k: float
    early_precision: float  # `precision_at_k` ÷ `chance`.
    judged_pairs: int
    true_edges: int
    ranked_pairs: int
    ranked_true_edges: int
    unranked_pairs: int  # Judged pairs that the ranking lacks. They tie for last place.
    cut_short: bool  # Fewer than k judged pairs are ranked, so that tie reaches into the top k.
    prior_pairs: int  # Not judged, since the network was given them.
    undirected: bool
    curve: Curve = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curve, ready for JSON."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.compare}

    def __repr__(self) -> str:
        lines = {
            "AUPRC": f"{self.auprc:.4f}  (chance {self.chance:.4f})",
            "AUROC": f"{self.auroc:.4f}  (chance 0.5)",
            f"Precision, top {self.k:,}": f"{self.precision_at_k:.4f}",
            "Early precision": f"{self.early_precision:.2f}  (chance 1)",
            "Best F-score": f"{self.best_f_score:.4f}",
        }
        if self.best_threshold is not None:
            lines["Best F-score"] += f"  (down to weight {self.best_threshold:.6g})"
        if self.threshold is not None:
            lines[f"F-score at {self.threshold:g}"] = f"{self.f_score:.4f}"
        kind = "undirected" if self.undirected else "directed"
        lines["Judged"] = f"{self.judged_pairs:,} {kind} pairs, {self.true_edges:,} of them edges"
        lines["Ranked"] = f"{self.ranked_pairs:,} of those, with {self.ranked_true_edges:,} edges"
        if self.prior_pairs:
            lines["Not judged"] = f"{self.prior_pairs:,} pairs that the prior had"
        return aligned(lines | self._warnings())

    def _warnings(self) -> dict[str, str]:
        """A table of edges does not tell why a pair is missing, so the advice names each cause."""
        if not self.unranked_pairs:
            return {}
        effect = "This affects the areas, but not the early precision."
        if self.cut_short:
            effect = f"They fill {self.k - self.ranked_pairs:,} of the top {self.k:,} places."
        label = "Cut short" if self.cut_short else "Not ranked"
        return {
            label: f"{self.unranked_pairs:,} judged pairs tie for last. {effect}",
            "": "If `top` cut them off, set it to all. Dropped genes and scores of 0 stay out.",
        }


def score_edges(
    edges: Any,
    gold: Any,
    undirected: bool,
    threshold: float | None,
    k: int | None,
    prior: Any = None,
    group: str | None = None,
) -> Evaluation:
    if threshold is not None:
        threshold = check_number("threshold", threshold, -np.finfo(float).max, np.finfo(float).max)
    if k is not None:
        k = check_integer("k", k, 1)
    table = _one_network(read_edges(edges), group)
    regulators, targets = table["regulator"], table["target"]
    network = list(regulators.unique()), list(targets.unique())
    truth = GoldStandard(gold, undirected, network)
    if "in_prior" in table:
        marks = table["in_prior"].astype(str).str.lower()
        truth.leave_out(table[marks.isin(["true", "1", "1.0", "yes"])])
    if prior is not None:
        truth.leave_out(read_network(prior, network))
    judged, codes = truth.judge(truth.positions(regulators), truth.positions(targets))
    if len(table) and not len(judged) and not len(truth.left_out):
        raise truth.mismatch(pd.concat([regulators, targets]).unique())
    weights = table["weight"].to_numpy(float)[judged]
    scores = -judged if table.attrs.get("ranked_by_row") else weights
    order = np.argsort(-scores, kind="stable")
    best = order[~pd.Index(codes[order]).duplicated()]
    is_edge = among(codes[best], truth.edges)
    return _measure(truth, scores[best], weights[best], is_edge, threshold, k)


def _one_network(table: pd.DataFrame, group: str | None) -> pd.DataFrame:
    labels = table["group"].astype(str) if "group" in table else pd.Series([], dtype=str)
    if group is None and labels.nunique() < 2:
        return table
    if group is None or not (labels == str(group)).any():
        found = first_few(labels.unique(), 20) or "none"
        raise InputError(f"Choose one of the edges' groups with `group`. They have {found}.")
    return table[labels == str(group)]


class MatrixScorer:
    """Scores many regulators × targets arrays against one gold standard. It pickles."""

    def __init__(self, gold: Any, regulators: Any, targets: Any, undirected: bool = False) -> None:
        self._truth = truth = GoldStandard(gold, undirected, (list(regulators), list(targets)))
        self.undirected = undirected
        down, across = truth.positions(regulators), truth.positions(targets)
        self.rows, self.columns = np.flatnonzero(down >= 0), np.flatnonzero(across >= 0)
        self._judged, self._is_edge = np.zeros((2, len(self.rows), len(self.columns)), bool)
        across = across[self.columns]
        for row, regulator in enumerate(down[self.rows]):
            judged, codes = truth.judge(np.full(len(across), regulator), across)
            self._judged[row, judged], self._is_edge[row, judged] = True, among(codes, truth.edges)
        if not self._judged.any():
            raise truth.mismatch(targets)

    def digest(self) -> str:
        """Equal for scorers that give the same results."""
        about = self._truth.pairs, len(self._truth.edges), self.undirected
        parts = np.array(about), self.rows, self.columns, self._judged, self._is_edge
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def score(self, scores: np.ndarray) -> Evaluation:
        """What `evaluate` gives for the positive scores in `rows` × `columns` of an array.

        Without direction, a pair may have a positive score in only one of its places.
        """
        ranked = self._judged & (scores > 0)
        scores = scores[ranked]
        return _measure(self._truth, scores, scores, self._is_edge[ranked], None, None)


def _measure(
    truth: GoldStandard,
    scores: np.ndarray,
    weights: np.ndarray,
    is_edge: np.ndarray,
    threshold: float | None,
    k: int | None,
) -> Evaluation:
    """`scores` rank the distinct judged pairs, and `weights` are what a threshold applies to."""
    edges = len(truth.edges)
    curve = Curve.of(scores, is_edge, truth.pairs, edges)
    k = min(k or edges, truth.pairs)
    precision, chance = curve.precision_at(k), edges / truth.pairs

    def f_score(found: Any, called: Any) -> Any:
        return 2 * found / (called + edges)

    f_scores = f_score(curve.found, curve.called)[curve.called <= len(scores)]
    best_threshold = f_at_threshold = None
    if found_at_best := int(curve.found[f_scores.argmax()]):
        best_threshold = float(weights[is_edge][np.argsort(scores[is_edge])[-found_at_best]])
    if threshold is not None:
        called = weights >= threshold
        f_at_threshold = float(f_score(is_edge[called].sum(), called.sum()))
    return Evaluation(
        auprc=curve.auprc(),
        auroc=curve.auroc(),
        chance=chance,
        best_f_score=float(f_scores.max()),
        best_threshold=best_threshold,
        threshold=threshold,
        f_score=f_at_threshold,
        k=k,
        precision_at_k=precision,
        early_precision=precision / chance,
        judged_pairs=truth.pairs,
        true_edges=edges,
        ranked_pairs=len(scores),
        ranked_true_edges=int(is_edge.sum()),
        unranked_pairs=truth.pairs - len(scores),
        cut_short=len(scores) < k,
        prior_pairs=len(truth.left_out),
        undirected=bool(truth.undirected),
        curve=curve,
    )
