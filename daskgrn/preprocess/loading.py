"""Expression from any source, checked and ready to compute on."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daskgrn import options
from daskgrn.errors import check_choice, check_integer
from daskgrn.expression import Expression
from daskgrn.io.expression.raw import Request
from daskgrn.io.expression.sources import has_features, open_source
from daskgrn.io.files import with_path_in_errors
from daskgrn.io.samples import read_sample_table
from daskgrn.preprocess.cleaning import clean
from daskgrn.preprocess.transforms import transformed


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
    min_samples: int = 0

    def __post_init__(self) -> None:
        if self.genes_in is not None:
            check_choice("genes_in", self.genes_in, options.Orientation)
        check_choice("missing", self.missing, options.MissingRule)
        check_choice("duplicates", self.duplicates, options.DuplicateRule)
        check_choice("transform", self.transform, options.Transform)
        check_integer("min_samples", self.min_samples, 0)

    def load(
        self, source: Any, regulators: Sequence[str] | None = None, scratch: Path | None = None
    ) -> tuple[Expression, str]:
        """The expression and the name of its transform.

        For a conversion, give a `scratch` folder to keep the data in. The transform then stays
        "auto" unless one was chosen, so that a store holds the values of its source.
        """
        if isinstance(source, Expression):
            return source, "none"
        request = Request(
            self.genes_in, self.layer, regulators, self.transform == "auto", self.gene_names
        )
        symbols = self.gene_names is not None or has_features(source)
        duplicates = "rename" if self.duplicates == "refuse" and symbols else self.duplicates
        with (
            with_path_in_errors(source) if isinstance(source, str | os.PathLike) else nullcontext()
        ):
            expression, earlier = open_source(source, request, scratch)
            expression, survey = clean(expression, self.missing, duplicates, self.min_samples)
        if self.sample_table is not None:
            expression = expression.with_columns(
                read_sample_table(self.sample_table, expression.samples)
            )
        if earlier not in (None, "none"):
            expression = expression.noted(f"transformed earlier ({earlier})")
        if earlier and self.transform in ("auto", "none"):
            return expression, earlier
        if scratch and self.transform == "auto":
            return expression, "auto"
        return transformed(expression, survey, self.transform)


def load_expression(
    source: Any, regulators: Sequence[str] | None = None, **keywords: Any
) -> Expression:
    """With those of a public function's `keywords` that are options of reading."""
    return options.from_keywords(Reading, keywords).load(source, regulators)[0]
