"""Rows and columns of numbers that stand in a table of expression, but are no genes or samples."""

import re

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.expression import Expression
from daskgrn.io.expression.orientation import COUNTER_ROWS, TOTALS
from daskgrn.io.expression.raw import ignored_columns
from daskgrn.io.labels import (
    annotation_among,
    facts_among,
    odd_ones,
    statistics_among,
)

_MEASURE = re.compile(
    r"(?:^|[\W_])((?:expected_|est_|raw_|read_?)?counts?|numreads|tpm|[fr]pkm|cpm)(?:$|[\W_])", re.I
)
_COMPARED = 200  # Genes, and samples, whose values show what is usual.


def without_strays(expression: Expression) -> Expression:
    """Those with a telling label are left out. Facts about the samples join the sample table."""
    genes, samples = expression.genes, expression.samples.tolist()
    _check_one_measure(samples)
    stray_samples = np.zeros(len(samples), bool)
    stray_samples[[*statistics_among(samples), *annotation_among(samples, after_names=False)]] = (
        True
    )
    if stray_samples.any():
        (note,) = ignored_columns(expression.samples[stray_samples].tolist())
        expression = expression.select(samples=~stray_samples).noted(note)
    facts = np.zeros(len(genes), bool)
    facts[facts_among(genes.tolist())] = True
    if facts.any() and not stray_samples.all():
        table = pd.DataFrame(expression.select(genes=facts).dense().T, columns=genes[facts])
        note = f"taken as facts about the samples: {first_few(genes[facts], 6)}"
        expression = expression.select(genes=~facts).with_columns(table).noted(note)
    return expression


def _check_one_measure(samples: list[str]) -> None:
    seen: dict[str, tuple[str, str]] = {}
    for label in samples[:_COMPARED]:
        if found := _MEASURE.search(label):
            measure, other = seen.setdefault(label.replace(found[0], ""), (found[1], label))
            if measure != found[1]:
                raise InputError(
                    f"{other} and {label} are two measures of one sample, not two samples. "
                    "A network needs a table of one measure, with a column for each sample."
                )


def check_alike(expression: Expression) -> None:
    """Refuse a gene or sample whose name and values are both unlike the others'."""
    genes, samples = expression.genes, expression.samples.to_numpy()
    odd_genes, odd_samples = (
        [at for at in odd_ones(names.tolist()) if names[at] not in COUNTER_ROWS | TOTALS]
        for names in (genes, samples)
    )
    if not (odd_genes or odd_samples) or min(len(genes), len(samples)) < 2:
        return
    rows = np.union1d(np.arange(len(genes))[:_COMPARED], odd_genes).astype(int)
    columns = np.union1d(np.arange(len(samples))[:_COMPARED], odd_samples).astype(int)
    values = expression.select(genes=rows, samples=columns).dense()
    for noun, names, odd, lines in (
        ("gene", genes[rows], np.isin(rows, odd_genes), values),
        ("sample", samples[columns], np.isin(columns, odd_samples), values.T),
    ):
        lines = lines[:, np.isfinite(lines).all(0)]
        for name, line in zip(names[odd], lines[odd], strict=True):
            if _is_unlike(line, lines[~odd], noun):
                raise InputError(
                    f"{name} ({first_few(f'{value:.10g}' for value in line)}) looks like "
                    f"identifiers, lengths, totals or scores, not a {noun}. Remove it, or if it "
                    f"is a {noun}, name it like the others ({first_few(names[~odd], 2)})."
                )


def _is_unlike(line: np.ndarray, others: np.ndarray, noun: str) -> bool:
    if len(line) < 6 or len(np.unique(line)) < 0.8 * len(line):
        return False
    if any(np.allclose(line, total, 0, 0.01) for total in (others.sum(0), others.mean(0))):
        return bool(np.ptp(line) > 1)
    if (line % 1).any():
        return not (others % 1).any()
    counter = np.median(np.diff(line)) == 1 and (np.diff(line) > 0).mean() > 0.9
    if counter or np.count_nonzero(others % 1) > 0.9 * np.count_nonzero(others):
        return True
    if noun == "gene" or line.min() <= 0:  # Genes do differ from each other in size and course.
        return False
    if np.median(line) > max(1e6, 1000 * np.median(others)):
        return True
    # Samples agree on which genes are high, however deep they are.
    agreement = pd.DataFrame([np.median(others, 0), line, *others[:20]]).T.corr("spearman")[0]
    return len(line) >= 30 and agreement[1] < 0.5 and agreement[2:].median() > 0.8
