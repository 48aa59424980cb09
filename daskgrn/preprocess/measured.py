"""Values as they were measured, for a test that models counting noise itself.

Evening depth draws the counts of shallow cells again, which would weaken the links of a group
that was sequenced less deeply. So counts stay as they are, and their depths go with them.
"""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskgrn.expression import Expression
from daskgrn.preprocess.automatic import (
    MIN_GENES_FOR_DEPTH,
    detection_tells_depth,
    without_rare_genes,
)
from daskgrn.preprocess.covariates import covariate_table
from daskgrn.preprocess.kinds import DEEP_MEAN_COUNT, Kind, hidden_counts, kind_of, some_genes
from daskgrn.preprocess.loading import Reading, without_redundant
from daskgrn.preprocess.survey import Survey
from daskgrn.preprocess.transforms import log1p, transformed

log = logging.getLogger("daskgrn")

_PROBED_GENES = 300


class Measured(NamedTuple):
    expression: Expression
    covariates: pd.DataFrame | None
    probe: np.ndarray  # The values of enough genes to judge the rest by.
    depths: np.ndarray | None  # Or a stand-in, whose effect is to be taken out.
    counts: bool
    deep: bool


def measured(reading: Reading, source: Any, regulators: Sequence[str] | None) -> Measured:
    opened = reading.open(source, regulators)
    (expression, survey), earlier = reading.cleaned(opened), opened.earlier
    table = None if reading.covariates is None else covariate_table(reading.covariates, expression)
    kind: Kind = "other"
    depths = None
    if earlier not in (None, "none"):
        log.warning(
            "These values were transformed earlier. If they were counts, give those instead: only "
            "they show which links merely look weaker for a lower level or depth."
        )
    if reading.transform != "auto":
        expression = transformed(expression, survey, reading.transform)
    elif not earlier:
        expression, survey, kept = without_redundant(expression, survey, True)
        table = None if table is None else table[kept]
        expression, survey, kind, depths = _recognised(expression, survey)
    probe = some_genes(expression, survey, _PROBED_GENES)
    if reading.transform == "auto" and reading.min_samples is None:
        expression = without_rare_genes(expression, survey.seen)
    deep = bool(survey.totals.mean() >= DEEP_MEAN_COUNT * np.count_nonzero(survey.seen))
    return Measured(expression, table, probe, depths, kind == "counts", deep)


def _recognised(
    expression: Expression, survey: Survey
) -> tuple[Expression, Survey, Kind, np.ndarray | None]:
    """Counts, or else values on a log scale; with their survey, their kind and any depths."""
    many, depths = np.count_nonzero(survey.seen) >= MIN_GENES_FOR_DEPTH, None
    if many and (way := hidden_counts(expression, survey)):
        expression = expression.then(way).noted("counts recovered from normalised values")
        survey = Survey.of(expression)
    kind = kind_of(survey)
    if many and (kind != "other" or detection_tells_depth(expression, survey, kind)):
        depths = survey.detected if kind == "other" else survey.depths
        depths = np.maximum(depths, depths[depths > 0].min())
        name = "single cells" if kind == "other" else kind
        expression = expression.noted(f"{name}: depth removed within each group")
    return expression.then(log1p) if kind == "abundances" else expression, survey, kind, depths
