"""Expression from any source, checked and ready to compute on."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from daskgrn import options
from daskgrn.errors import check_choice, check_integer
from daskgrn.expression import Expression
from daskgrn.io.expression.raw import Request
from daskgrn.io.expression.sources import has_features, open_source
from daskgrn.io.files import with_path_in_errors
from daskgrn.io.samples import read_sample_table
from daskgrn.preprocess import automatic
from daskgrn.preprocess.cleaning import check_size, clean, drop_samples, without_summaries
from daskgrn.preprocess.covariates import covariate_table, without_covariates
from daskgrn.preprocess.survey import Survey
from daskgrn.preprocess.transforms import transformed


class Opened(NamedTuple):
    """Expression as its source has it, with the sample table."""

    expression: Expression
    earlier: str | None  # The transform that it has had.
    duplicates: str  # What to do with a repeated name.
    path: options.PathLike | None


def _naming(path: options.PathLike | None) -> AbstractContextManager[None]:
    return nullcontext() if path is None else with_path_in_errors(path)


@dataclass(frozen=True)
class Reading:
    """The options of every function that reads expression. See `read_expression`."""

    genes_in: options.Orientation | None = None
    layer: str | None = None
    gene_names: str | None = None
    sample_table: Any = None
    missing: options.MissingRule = options.MISSING
    duplicates: options.DuplicateRule = options.DUPLICATES
    transform: options.Transform = options.TRANSFORM
    min_samples: int | None = None
    covariates: Any = None
    keep_copies: bool = False
    seed: int = options.SEED

    def __post_init__(self) -> None:
        if self.genes_in is not None:
            check_choice("genes_in", self.genes_in, options.Orientation)
        check_choice("missing", self.missing, options.MissingRule)
        check_choice("duplicates", self.duplicates, options.DuplicateRule)
        check_choice("transform", self.transform, options.Transform)
        check_integer("min_samples", self.min_samples or 0, 0)
        check_integer("seed", self.seed, 0)

    def load(
        self, source: Any, regulators: Sequence[str] | None = None, scratch: Path | None = None
    ) -> tuple[Expression, str | None]:
        """The expression and the name of its transform.

        For a conversion, give a `scratch` folder to keep the data in. Nothing is then transformed
        unless a transform was named, so that a store holds the values of its source.
        """
        if isinstance(source, Expression):
            return source, "none"
        return self.prepare(self.open(source, regulators, scratch), scratch is not None)

    def open(
        self, source: Any, regulators: Sequence[str] | None = None, scratch: Path | None = None
    ) -> Opened:
        request = Request(
            self.genes_in, self.layer, regulators, self.transform == "auto", self.gene_names
        )
        symbols = self.gene_names is not None or has_features(source)
        duplicates = "rename" if self.duplicates == "refuse" and symbols else self.duplicates
        with _naming(path := source if isinstance(source, str | os.PathLike) else None):
            expression, earlier = open_source(source, request, scratch)
            check_size(expression := without_summaries(expression))
        if self.sample_table is not None:
            expression = expression.with_columns(
                read_sample_table(self.sample_table, expression.samples)
            )
        return Opened(expression, earlier, duplicates, path)

    def cleaned(self, opened: Opened) -> tuple[Expression, Survey]:
        with _naming(opened.path):
            return clean(opened.expression, self.missing, opened.duplicates, self.min_samples)

    def prepare(self, opened: Opened, converting: bool = False) -> tuple[Expression, str | None]:
        (expression, survey), earlier = self.cleaned(opened), opened.earlier
        if converting and self.transform == "auto":
            return expression, earlier
        table = None if self.covariates is None else covariate_table(self.covariates, expression)
        if earlier not in (None, "none"):
            expression = expression.noted(f"transformed earlier ({earlier})")
        transform = earlier if earlier and self.transform in ("auto", "none") else self.transform
        if self.transform == "auto" and not earlier:
            expression, survey, kept = without_redundant(expression, survey, not self.keep_copies)
            table = None if table is None else table[kept]
            expression = automatic.treated(expression, survey, self.seed, self.min_samples is None)
        elif self.transform == earlier == "auto" and self.min_samples is None:
            expression = automatic.without_rare_genes(expression, survey.seen)  # As in a selection.
        elif self.transform != "auto":
            expression = transformed(expression, survey, self.transform)
        if table is not None:
            expression = without_covariates(expression, table, self.seed, transform == "auto")
        return expression, transform


def without_redundant(
    expression: Expression, survey: Survey, copies: bool
) -> tuple[Expression, Survey, np.ndarray]:
    """Without empty samples and, if asked, `copies`; with a mask of the samples that were kept."""
    kept = np.ones(len(expression.samples), bool)
    for reason, dropped in automatic.redundant_samples(survey, copies).items():
        expression, kept = drop_samples(expression, dropped[kept], reason), kept & ~dropped
    if not kept.all():
        check_size(expression)
        survey = Survey.of(expression)
    return expression, survey, kept


def load_expression(
    source: Any, regulators: Sequence[str] | None = None, **keywords: Any
) -> Expression:
    """With those of a public function's `keywords` that are options of reading."""
    return reading_of(keywords).load(source, regulators)[0]


def reading_of(keywords: Mapping[str, Any]) -> Reading:
    """Time courses may well share a first sample."""
    return options.from_keywords(
        Reading, {**keywords, "keep_copies": keywords.get("time") is not None}
    )
