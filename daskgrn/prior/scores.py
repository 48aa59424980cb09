"""The chance of each edge, from a prior and a network method's scores."""

from dataclasses import dataclass, replace

import numpy as np

from daskgrn.execution.lazy import shared
from daskgrn.execution.resources import single_threaded_blas
from daskgrn.execution.workspace import Workspace, work_name
from daskgrn.pairs.job import MiJob
from daskgrn.pairs.matrix import PairMatrix, PerColumn, PerRow
from daskgrn.prior.calibration import (
    Calibration,
    CrossValidation,
    Evidence,
    calibrate,
    cross_validation,
)
from daskgrn.prior.known import Prior
from daskgrn.prior.regression import BLOCK_HEIGHT, Examples, deviations
from daskgrn.prior.space import gene_points
from daskgrn.seeds import generator

REVISION = 1
RIDGES = (
    0.3,
    3,
)  # The first follows single neighbours, as in an operon; the second many weak ones.
CHECKED_PAIRS = 1 << 21
MIN_CHECKED_GENES = 256
STRIP_VALUES = 1 << 21
UNSEEN = 0.5  # Targets that each regulator is granted, so that no share is 0.


def prior_scores(
    scores: PairMatrix, key: str, prior: Prior, job: MiJob, workspace: Workspace, seed: int
) -> tuple[PairMatrix, CrossValidation]:
    """`key` names the method's `scores`."""
    expression, known = job.later or job.expression, scores.regulators[prior.has_targets]
    name = work_name("prior", repr((REVISION, seed)))
    points = gene_points(expression, workspace, name, seed)
    examples = Examples.drawn(prior.weights[prior.has_targets], expression.genes, seed)
    own = scores.reindex(known, height=BLOCK_HEIGHT)
    regressions = [
        deviations(own, points, examples, ridge).persist(
            workspace, f"work/{work_name(name, repr((prior.digest, ridge)))}", "Prior"
        )
        for ridge in RIDGES
    ]
    scorer, validation = _calibrated(own, regressions, examples, seed)
    height = int(np.clip(STRIP_VALUES // len(scores.targets), 1, BLOCK_HEIGHT))
    strips = scores.reindex(height=height, width=len(scores.targets))
    rows = PerRow(known.get_indexer(scores.regulators))
    found = [regression.reindex_like(strips) for regression in regressions]
    chances = strips.generate(_Scorer.chances, shared(scorer), strips, rows, *found, costly=True)
    chances = chances.map_blocks(
        _where_both, PerRow(~job.expression.constant[job.rows]), PerColumn(~expression.constant)
    )
    stored = f"work/{work_name(name, repr((prior.digest, key)))}"
    chances = chances.without_self_pairs().reindex(width=scores.grid.chunks[1][0])
    return chances.persist(workspace, stored, "Chances").reindex_like(scores), validation


def _where_both(block: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return block * (rows[:, None] & columns)


@dataclass(frozen=True, eq=False)
class _Scorer:
    examples: Examples
    unit: float  # Of the method's scores.
    calibrations: tuple[Calibration, ...] = ()  # For the prior's regulators, and for the others.

    def evidence(
        self, scores: np.ndarray, rows: np.ndarray, columns: np.ndarray | slice, *found: np.ndarray
    ) -> Evidence:
        """For these of the prior's regulators."""
        weights = self.examples.weights[rows]
        others = weights.sum(1)[:, None] - weights[:, columns].toarray()
        return Evidence(self._shares(others), scores.clip(0) / self.unit, found)

    def chances(self, scores: np.ndarray, rows: np.ndarray, *found: np.ndarray) -> np.ndarray:
        """A regulator that the prior lacks has row −1, and counts as one with the median share."""
        chances, known = np.empty(scores.shape, np.float32), rows >= 0
        evidence = self.evidence(scores[known], rows[known], np.s_[:], *(f[known] for f in found))
        chances[known] = self.calibrations[0].chances(evidence)
        share, alone = self._shares(np.median(self.examples.totals)), scores[~known].clip(0)
        chances[~known] = self.calibrations[1].chances(Evidence(share, alone / self.unit))
        chances[~known] *= alone > 0
        return chances

    def _shares(self, targets: np.ndarray) -> np.ndarray:
        return np.asarray((targets + UNSEEN) / len(self.examples.genes), np.float32)


def _calibrated(
    scores: PairMatrix, regressions: list[PairMatrix], examples: Examples, seed: int
) -> tuple[_Scorer, CrossValidation]:
    """On all the pairs of as many examples as fit."""
    genes = examples.genes[: max(MIN_CHECKED_GENES, CHECKED_PAIRS // len(scores.regulators))]
    method, *found = (
        matrix.reindex(targets=scores.targets[genes], width=len(genes)).to_numpy("Checking")
        for matrix in (scores, *regressions)
    )
    scorer = _Scorer(examples, float(np.sqrt(np.mean(method.clip(0) ** 2, dtype=float))) or 1)
    evidence = scorer.evidence(method, np.arange(len(method)), genes, *found)
    weights, distinct = examples.weights[:, genes].toarray(), scores.column_of[:, None] != genes
    counts = distinct * examples.counts[genes]
    with single_threaded_blas():
        whole, alone, deviance = calibrate(
            evidence, weights, counts, generator(seed, "calibration")
        )
    judged = distinct & weights.any(0)
    totals = np.broadcast_to(examples.totals[:, None], judged.shape)
    checked = (values[judged] for values in (whole.chances(evidence), totals, weights > 0))
    return replace(scorer, calibrations=(whole, alone)), cross_validation(deviance, *checked)
