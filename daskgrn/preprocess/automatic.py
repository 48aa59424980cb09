"""The default treatment of values: what a careful analyst would do for their kind."""

import logging
from dataclasses import replace
from functools import reduce

import numpy as np

from daskgrn.errors import TooLittleData
from daskgrn.estimators.scaling import unit_length
from daskgrn.expression import Expression, Step
from daskgrn.preprocess.cleaning import drop_genes
from daskgrn.preprocess.covariates import TIED_SHARE, Adjustment
from daskgrn.preprocess.depth import EvenDepth
from daskgrn.preprocess.depth_noise import independent_depths
from daskgrn.preprocess.drawing import computed_once
from daskgrn.preprocess.kinds import DEEP_MEAN_COUNT, Kind, hidden_counts, kind_of, some_genes
from daskgrn.preprocess.survey import Survey
from daskgrn.preprocess.transforms import Scale, log1p, ranks

log = logging.getLogger("daskgrn")

MIN_GENES_FOR_DEPTH = 100  # In fewer, what the genes share is as likely to be biology.
MIN_BULK_READS = 5.0  # In a bulk library, a gene with fewer is not seen: its edges are noise.
CLEAR_DEPTH = 1.5  # Times the variance that equal depths would show by chance.
SMALLEST_TOP_COUNT = 20  # Whole numbers that stay below this, at even depth, are levels.
UNEVEN_DETECTION = 0.1  # Cells differ more than this in how many genes they show; tissues less.
MAX_CONTRARY_SHARE = 0.1  # Of the genes. By chance, 2.3% clearly go against any measure.
MIN_LIFT = 0.5  # One read lifts a cell's logarithm well off zero, and a tissue's hardly at all.
MIN_TELLING_VALUES = 20  # Samples with fewer may be equal by chance.

_NAMES = {"counts": "counts", "abundances": "abundances", "other": "single cells"}
_THINNED, _MATCHED = "depth evened", "evened for the number of genes detected"


def redundant_samples(survey: Survey, copies: bool) -> dict[str, np.ndarray]:
    """Masks of the samples that hold nothing of their own, by the reason.

    Time courses keep their `copies`, since they may well share a first sample.
    """
    later = np.ones(len(survey.digests), bool)
    later[np.unique(survey.digests, return_index=True)[1]] = False
    genes, empty = np.count_nonzero(survey.seen), survey.digests == 0
    # Measured to many digits, a few values are as telling as many counts.
    telling = survey.detected >= (MIN_TELLING_VALUES if survey.whole_share > 0.5 else 3)
    return {
        "an exact copy": later & telling & copies,
        "empty": empty & (genes >= MIN_GENES_FOR_DEPTH),
    }


def min_seen(samples: int) -> int:
    """The samples that a gene must be seen in to be judged: two for each of the default bins."""
    return min(int(2 * np.cbrt(samples) + 1e-9), samples // 2)


def without_rare_genes(expression: Expression, seen: np.ndarray) -> Expression:
    fewest = min_seen(len(expression.samples))
    if (seen >= fewest).sum() < 2:
        raise TooLittleData(
            f"Fewer than two genes vary in at least {fewest} samples, so there is nothing to "
            "judge. `min_samples=0` keeps every gene."
        )
    expression = replace(
        expression, left_out=frozenset(expression.genes[seen < fewest]), all_vary=True
    )
    return drop_genes(expression, seen < fewest, f"seen in under {fewest:,} samples")


def treated(expression: Expression, survey: Survey, seed: int, filtered: bool) -> Expression:
    """Corrected for depth and transformed, and if `filtered` without the genes that are rare."""
    kind, genes = kind_of(survey), int(np.count_nonzero(survey.seen))
    name, steps = _NAMES[kind], dict[str, Step]()
    if genes >= MIN_GENES_FOR_DEPTH:
        if way := hidden_counts(expression, survey):
            expression, name = expression.then(way), f"{'log-' * bool(way.base)}normalised counts"
            survey, kind = Survey.of(expression), "counts"
        steps = _depth_steps(expression, survey, kind, seed)
    elif kind == "counts":
        name = "counts of too few genes to tell their depth"
    if kind == "other" and _are_scaled_cells(expression, survey):
        log.warning(
            "These values are scaled for each gene, and no counts come with them. Depth can then "
            "be corrected only roughly, signs may be reversed, and genes that were dropped before "
            "scaling, often most regulators, get no edge. Give the counts if you have them."
        )
    seen, deep = survey.seen, bool(survey.totals.mean() >= DEEP_MEAN_COUNT * genes)
    top = survey.highest[survey.seen > 0].max(initial=0)
    bulk = deep and kind == "counts" and genes >= MIN_GENES_FOR_DEPTH
    expression = reduce(Expression.then, steps.values(), expression)
    if bulk or _THINNED in steps or _MATCHED in steps:
        kept = None if _THINNED not in steps else np.float32  # As they were drawn.
        least = MIN_BULK_READS if bulk else -np.inf
        expression, still_seen = computed_once(expression, "Evening depth", kept, least)
        seen = np.minimum(seen, still_seen)
    done = list(steps)
    if kind != "other" and (steps or top >= SMALLEST_TOP_COUNT):
        # Ranks give the best networks on deep counts, and log1p keeps shallow ones sparse.
        expression = expression.then(ranks if deep else log1p)
        done.append("ranks within each gene" if deep else "log1p")
    expression = expression.noted(f"{name}: {', then '.join(done)}") if done else expression
    return without_rare_genes(expression, seen) if filtered else expression


def _depth_steps(expression: Expression, survey: Survey, kind: Kind, seed: int) -> dict[str, Step]:
    """By their descriptions. There are none if the samples show no differences in depth."""
    uneven = kind != "other" and survey.depths.var() > CLEAR_DEPTH * survey.depth_noise
    if kind == "counts":
        if not uneven:
            return {}
        return {_THINNED: EvenDepth.fit(independent_depths(expression, survey, seed), seed)}
    steps: dict[str, Step] = {"divided by size factors": Scale(1 / survey.depths)} if uneven else {}
    if detection_tells_depth(expression, survey, kind):
        steps[_MATCHED] = Adjustment.for_detection(survey.detected, seed)
    return steps


def detection_tells_depth(expression: Expression, survey: Survey, kind: Kind) -> bool:
    """Whether zeros are commoner in some samples, and in nearly all genes alike.

    If many genes go the other way, as among chosen variable genes, it is the cells' state.
    """
    detected, share = survey.detected, survey.seen / len(survey.detected)
    if detected.var() <= 2 * CLEAR_DEPTH * (share * (1 - share)).sum():
        return False
    if kind == "other" and detected.std() < UNEVEN_DETECTION * detected.mean():
        return False
    values = some_genes(expression, survey)
    lifts = values - values.min(1, keepdims=True)
    shown = lifts > 0
    tied = shown.mean(1) <= 1 - TIED_SHARE
    if not tied.any():
        return False
    if kind == "other" and np.median(lifts[tied].sum(1) / shown[tied].sum(1)) < MIN_LIFT:
        return False
    z_scores = (unit_length(1.0 * shown) * (detected - detected.mean())).sum(1) / detected.std()
    return bool((z_scores < -2).mean() < MAX_CONTRARY_SHARE)


def _are_scaled_cells(expression: Expression, survey: Survey) -> bool:
    """Mostly at their least value, as zeros are, but with a standard deviation near 1."""
    if survey.lowest.min() >= 0 or np.median(survey.seen) > len(survey.detected) / 2:
        return False
    return bool(abs(np.median(some_genes(expression, survey).std(1)) - 1) < 0.3)
