"""Checks of names and values, and the remedies that a user may choose."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from daskgrn.errors import InputError, TooLittleData, counted, first_few
from daskgrn.expression import Expression
from daskgrn.io.expression.orientation import COUNTER_ROWS, TOTALS
from daskgrn.io.text import CONTROL
from daskgrn.options import MIN_SAMPLES
from daskgrn.preprocess.survey import Survey

LARGEST_VALUE = 1e300  # Differences between larger values overflow.


def clean(
    expression: Expression, missing: str, duplicates: str, min_samples: int | None
) -> tuple[Expression, Survey]:
    """Expression that is fit to compute on, and a survey of its values."""
    expression = _with_usable_names(expression, missing)
    check_size(expression)
    surveyed, survey = expression, Survey.of(expression)
    expression = _without_missing(expression, survey.incomplete, missing)
    check_size(expression)
    expression = _without_repeats(expression, duplicates)
    if min_samples:
        rare = expression.per_gene(lambda values: (values != 0).sum(1)) < min_samples
        expression = drop_genes(expression, rare, f"non-zero in under {min_samples:,} samples")
    check_size(expression)
    survey = survey if expression is surveyed else Survey.of(expression)
    if (huge := np.maximum(-survey.lowest, survey.highest) > LARGEST_VALUE).any():
        raise InputError(
            f"Gene {expression.genes[huge.argmax()]} has a value beyond ±{LARGEST_VALUE:g}, which "
            "is the limit. If it stands for a missing value, write NA instead."
        )
    return expression, survey


def drop_genes(expression: Expression, dropped: np.ndarray, why: str) -> Expression:
    note = f"{counted(dropped.sum(), 'gene')} dropped ({why})"
    return expression.select(genes=~dropped).noted(note) if dropped.any() else expression


def drop_samples(expression: Expression, dropped: np.ndarray, why: str) -> Expression:
    note = f"{counted(dropped.sum(), 'sample')} dropped ({why})"
    return expression.select(samples=~dropped).noted(note) if dropped.any() else expression


def check_size(expression: Expression) -> None:
    for noun, names, fewest in (
        ("samples", expression.samples, MIN_SAMPLES),
        ("genes", expression.genes, 2),
    ):
        if len(names) < fewest:
            shown = f" ({first_few(names)})" if len(names) else ""
            read = f" It was read with {'; '.join(expression.notes)}." if expression.notes else ""
            raise TooLittleData(
                f"A network needs at least {fewest} {noun}; this has {len(names)}{shown}.{read}"
            )


def without_summaries(expression: Expression) -> Expression:
    summaries = COUNTER_ROWS | TOTALS
    genes = np.array([name in summaries for name in expression.genes], bool)
    if genes.any():
        note = f"summaries left out: {first_few(expression.genes[genes], 5)}"
        expression = expression.select(genes=~genes).noted(note)
    totals = np.zeros(len(expression.samples), bool)
    totals[-1] = expression.samples[-1] in TOTALS
    return drop_samples(expression, totals, "a total")


def _with_usable_names(expression: Expression, missing: str) -> Expression:
    blank = expression.genes == ""
    if blank.any() and missing != "drop-genes":
        raise InputError(
            f"Gene number {blank.argmax() + 1:,} has no name. "
            'Name it, remove it, or give `missing="drop-genes"`.'
        )
    for name in filter(CONTROL.search, expression.genes):
        raise InputError(f"The gene name {name[:60]!r} holds a control character. Remove it.")
    return drop_genes(expression, blank, "no name")


def _without_missing(expression: Expression, incomplete: np.ndarray, rule: str) -> Expression:
    if rule == "drop-genes" or not incomplete.any():
        return drop_genes(expression, incomplete, "missing values")
    if rule == "refuse":
        first = expression.select(genes=np.flatnonzero(incomplete)[:1])
        (values,) = first.dense()
        at = np.isfinite(values).argmin()
        kind = "a missing" if np.isnan(values[at]) else "an infinite"
        raise InputError(
            f"Gene {first.genes[0]} has {kind} value in sample {expression.samples[at]}"
            f" ({counted(incomplete.sum(), 'such gene')} in all). "
            'Correct it, or give `missing="drop-genes"`, "drop-samples" or "impute".'
        )
    if rule == "drop-samples":
        complete = np.ones(len(expression.samples), bool)
        for values, _ in expression.slabs():
            complete &= np.isfinite(values).all(0)
        return drop_samples(expression, ~complete, "missing values")
    gaps = expression.per_gene(lambda values: (~np.isfinite(values)).sum(1))
    empty = gaps == len(expression.samples)
    note = f"{counted(gaps[~empty].sum(), 'missing value')} set to the gene's median"
    return drop_genes(expression, empty, "no values").then(_impute).noted(note)


def _impute(values: np.ndarray, _: np.ndarray) -> np.ndarray:
    """The lower median is one of the gene's own values, so counts stay counts."""
    values, finite = values.copy(), np.isfinite(values)
    for gene in np.flatnonzero(~finite.all(1)):
        values[gene, ~finite[gene]] = np.quantile(values[gene, finite[gene]], 0.5, method="lower")
    return values


def _without_repeats(expression: Expression, rule: str) -> Expression:
    if len(set(expression.genes)) == len(expression.genes):
        return expression
    positions = defaultdict(list)
    for at, name in enumerate(expression.genes):
        positions[name].append(at)
    repeated = [name for name, group in positions.items() if len(group) > 1]
    if rule == "refuse":
        first, second = (at + 1 for at in positions[repeated[0]][:2])
        raise InputError(
            f"Repeated gene names: {first_few(repeated)} (the first is gene number {first:,} and "
            f'{second:,}). Rename them, or give `duplicates="first"`, "highest" or "average".'
        )
    if rule == "rename":
        return _renamed(expression, [positions[name] for name in repeated])
    groups = list(positions.values())
    if rule == "average":
        firsts = expression.select(genes=np.array([group[0] for group in groups]))
        source = _Averaged.of(expression, groups)
        merged = replace(firsts, source=source, steps=(), source_samples=None)
    elif rule == "highest":
        means = expression.per_gene(lambda values: values.mean(1))
        merged = expression.select(
            genes=np.array([max(group, key=means.__getitem__) for group in groups])
        )
    else:
        merged = expression.select(genes=np.array([group[0] for group in groups]))
    return merged.noted(f"{counted(len(repeated), 'repeated gene')} merged ({rule})")


def _renamed(expression: Expression, groups: list[list[int]]) -> Expression:
    """The most expressed feature keeps the symbol, and the others gain -1, -2, … as in Scanpy."""
    members = np.concatenate(groups)
    means = expression.select(genes=members).per_gene(lambda values: values.mean(1))
    mean_of = dict(zip(members, means, strict=True))
    genes, taken = expression.genes.copy(), set(expression.genes)
    for group in groups:
        numbered = (f"{genes[group[0]]}-{number}" for number in count(1))
        free = (name for name in numbered if name not in taken)
        others = sorted(group, key=lambda at: -mean_of[at])[1:]
        genes[others] = list(islice(free, len(others)))
    note = f"{counted(len(groups), 'repeated symbol')} numbered"
    return replace(expression, genes=genes).noted(note)


@dataclass(frozen=True, eq=False)
class _Averaged:
    """A source whose gene i is the mean of the members from starts[i] to starts[i + 1]."""

    members: Expression
    starts: np.ndarray

    @classmethod
    def of(cls, expression: Expression, groups: list) -> "_Averaged":
        return cls(
            expression.without_table().select(genes=np.concatenate(groups)),
            np.cumsum([0, *map(len, groups)]),
        )

    @property
    def location(self) -> str | None:
        return self.members.source.location

    def take(self, genes: np.ndarray) -> "_Averaged":
        return self.of(self.members, [np.arange(*self.starts[at : at + 2]) for at in genes])

    def load(self) -> np.ndarray:
        sums = np.add.reduceat(self.members.dense(), self.starts[:-1])
        return sums / np.diff(self.starts)[:, None]
