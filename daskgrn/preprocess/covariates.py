"""Remove the effect of batches and other covariates from each gene."""

import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.expression import Expression
from daskgrn.io.samples import read_sample_table
from daskgrn.io.text import word
from daskgrn.preprocess.drawing import computed_once
from daskgrn.preprocess.strata import MatchStrata
from daskgrn.seeds import generator

MAX_TERMS = 1000
# Whole numbers are labels, such as batches 1 to 5, if each has this many samples on average,
# or if their column's name says so.
SAMPLES_PER_LABEL = 10
_LABELS = re.compile(
    r"(batch|block|plate|lane|run|chip|flowcell|site|pair|patient|donor|subject|individual|animal"
    r"|mouse|family|litter|rep|replicate|group|cluster)(id|no|nr|number)?"
)
# A gene with this share of its values at its minimum, as in single cells, is treated by rank.
TIED_SHARE = 0.1
_RESTORING_ROUNDS = 3
_IDENTIFIER = re.compile(r"(\b|_)(?i:id|identifier|accession)$|[a-z]I[Dd]$")
_CHOOSE = "To use only some columns, give the table as `sample_table` and them as `covariates`."


def without_covariates(
    expression: Expression, table: pd.DataFrame, seed: int, by_levels: bool
) -> Expression:
    """With `by_levels`, genes with few distinct values may be treated in a quicker way."""
    columns, described = coded_covariates(table)
    labels, numbers = np.zeros(len(table), np.int64), np.empty((0, len(table)))
    for column in columns:
        if column.dtype.kind == "f":
            numbers = np.vstack([numbers, column])
        else:
            labels = pd.factorize(labels * (column.max() + 1) + column)[0]
    noted = expression.noted(f"covariates removed: {', '.join(described)}")
    if by_levels and expression.has_few_levels and (step := MatchStrata.fit(labels, numbers, seed)):
        if expression.source.location:  # In so many samples, no gene that varied becomes constant.
            return replace(noted.then(step), all_vary=expression.all_vary)
        matched, seen = computed_once(noted.then(step), "Removing covariates", float)
        return replace(matched, all_vary=bool(seen.all()))
    return noted.then(Adjustment.fit(as_terms(columns), seed))


def as_terms(columns: list[np.ndarray]) -> np.ndarray:
    """Terms × samples: a row for each numeric covariate, and one for each label."""
    terms = [[c] if c.dtype.kind == "f" else c == np.arange(c.max() + 1)[:, None] for c in columns]
    return np.vstack(terms, dtype=float)


def covariate_table(covariates: Any, expression: Expression) -> pd.DataFrame:
    """The named columns of the sample table, or else a table of the covariates' own."""
    names = covariates
    if isinstance(covariates, str) and not Path(covariates).expanduser().exists():
        names = [name.strip() for name in covariates.split(",")]
        if names[0] not in expression.obs and (os.sep in covariates or Path(covariates).suffix):
            names = None  # A file that is missing.
    elif not isinstance(names, list | tuple) or len(names) == len(expression.samples):
        names = None
    if not names or not all(isinstance(n, str) for n in names) or len(set(names)) < len(names):
        table = read_sample_table(covariates, expression.samples)
        # A further identifier, such as a patient's, explains nothing if no two samples share it.
        names = [n for n, c in table.items() if not (_IDENTIFIER.search(str(n)) and c.is_unique)]
        names, expression = names or list(table), expression.with_columns(table)
    return pd.DataFrame({n: expression.column(n).array for n in names}, expression.samples)


def coded_covariates(table: pd.DataFrame) -> tuple[list[np.ndarray], list[str]]:
    """Each covariate as floats if it is a number, or else as its labels' codes; and in words."""
    columns, described, terms = [], [], 0
    for name, column in table.items():
        if (blank := column.isna().to_numpy()).any():
            raise InputError(
                f"The covariate {name} is missing for {first_few(table.index[blank])}. {_CHOOSE}"
            )
        codes, labels = pd.factorize(column.astype(str), sort=True)
        as_number = column.dtype.kind in "iuf"
        if as_number and not np.isfinite(column).all():
            raise InputError(f"The covariate {name} holds an infinite value.")
        few = len(labels) <= max(2, len(column) // SAMPLES_PER_LABEL)
        if as_number and (few or _LABELS.fullmatch(word(name))):
            as_number = bool((column % 1 != 0).any())
        terms += 1 if as_number else len(labels)
        if terms > min(MAX_TERMS, 2 * len(column) // 3):
            raise InputError(
                f"With {name}, which has {len(labels):,} values, the covariates have more terms "
                f"than two thirds of the samples or {MAX_TERMS:,}. "
                f"Leave out names and stray text. {_CHOOSE}"
            )
        columns.append(column.to_numpy(float) if as_number else codes)
        described.append(f"{name} (number)" if as_number else f"{name} ({len(labels)} labels)")
    return columns, described


@dataclass(frozen=True, eq=False)
class Adjustment:
    basis: np.ndarray  # Orthonormal rows that span the centred covariates.
    seed: int
    only_tied: bool = False  # Genes without many zeros are left as they are.

    @classmethod
    def fit(cls, design: np.ndarray, seed: int) -> Self:
        design = design - design.mean(1, keepdims=True)
        design /= np.linalg.norm(design, axis=1, keepdims=True).clip(np.finfo(float).tiny)
        _, strengths, directions = np.linalg.svd(design, full_matrices=False)
        # Samples with equal covariates form a group, and must get equal fitted values.
        _, first, group = np.unique(design, axis=1, return_index=True, return_inverse=True)
        return cls(np.ascontiguousarray(directions[strengths > 1e-8][:, first][:, group]), seed)

    @classmethod
    def for_detection(cls, detected: np.ndarray, seed: int) -> Self:
        return replace(cls.fit(detected[None], seed), only_tied=True)

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        return np.array([self._adjusted(*gene) for gene in zip(values, names, strict=True)])

    def restored(self, shuffled: np.ndarray, name: str) -> np.ndarray:
        """A shuffled result of this step, made into one that it could have given.

        Residuals have fewer degrees of freedom than samples: in a paired design, half as many.
        Taking out the covariates again would blur the gene's distribution, so that is put back
        in turn.
        """
        if self.only_tied or _is_tied(shuffled):
            return self._adjusted(shuffled, f"{name} again")
        ordered, gene = np.sort(shuffled), shuffled.copy()
        for _ in range(_RESTORING_ROUNDS):
            gene[np.argsort(gene - self.basis @ gene @ self.basis, kind="stable")] = ordered
        return gene - self.basis @ gene @ self.basis

    def _adjusted(self, gene: np.ndarray, name: str) -> np.ndarray:
        if (gene == gene[0]).all():
            return gene
        centred = gene - gene.mean()
        # Not BLAS, whose rounding varies with its threads.
        fitted = (self.basis * (self.basis * centred).sum(1, keepdims=True)).sum(0)
        if np.ptp(centred - fitted) <= 1e-9 * np.ptp(gene):  # The covariates explain it all.
            return np.zeros_like(gene)
        if not _is_tied(gene):
            return gene if self.only_tied else gene - fitted
        return _matched_across_strata(gene, fitted, generator(self.seed, "covariates", name))


def _is_tied(gene: np.ndarray) -> bool:
    return (gene == gene.min()).sum() >= max(3, TIED_SHARE * len(gene))


def _matched_across_strata(
    gene: np.ndarray, fitted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give samples of like fitted value the whole gene's distribution, keeping their order.

    Subtracting would move each batch's zeros to a level of their own, from which MI would read
    the batch in every gene.
    """
    samples = len(gene)
    _, stratum, sizes = np.unique(fitted, return_inverse=True, return_counts=True)
    if len(sizes) > samples // 4:
        stratum = (sizes.cumsum() - sizes)[stratum] * math.isqrt(samples) // samples
        sizes = np.bincount(stratum)
    order = np.lexsort((rng.random(samples), gene, stratum))
    within = np.arange(samples) - (sizes.cumsum() - sizes)[stratum[order]]
    quantile = (within + rng.random(samples)) / sizes[stratum[order]]
    matched = np.empty_like(gene)
    matched[order] = np.sort(gene)[(quantile * samples).astype(int).clip(max=samples - 1)]
    return matched
