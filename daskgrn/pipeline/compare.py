"""The job `compare`, which takes its public keywords."""

import hashlib
import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, aligned, counted, first_and_last, first_few
from daskgrn.execution.workspace import open_workspace
from daskgrn.io.names import read_names
from daskgrn.io.writers import check_output, format_of, write_table
from daskgrn.options import FDR
from daskgrn.pairs.ranking import edge_count
from daskgrn.pipeline.edge_output import PAGE
from daskgrn.pipeline.inference import input_files
from daskgrn.pipeline.network_job import with_regulators
from daskgrn.preprocess.loading import reading_of
from daskgrn.preprocess.measured import measured
from daskgrn.stats.differences.design import design_of
from daskgrn.stats.differences.regulons import ranked_regulators
from daskgrn.stats.differences.scan import Scan, Tested
from daskgrn.stats.differences.scores import Scorer
from daskgrn.stats.independence.pairs import listed_pairs

log = logging.getLogger("daskgrn")


def compare(keywords: Mapping[str, Any]) -> Any:
    start, output, ranking = time.perf_counter(), keywords["output"], keywords["ranking"]
    edge_count(keywords["top"], 0)
    for path, others in (output, []), (ranking, [output]):
        if path is not None:
            check_output(path, [*input_files(keywords), *others])
            if format_of(path) in ("sif", "graphml"):
                raise InputError(f"Cannot write {path}: use .tsv, .csv or .parquet.")
    scan = _planned(keywords)
    with open_workspace(keywords["store"], lambda: _identity(scan)) as workspace:
        tested = scan.run(workspace)
        count = edge_count(keywords["top"], int(tested.counts.sum()))
        pages, changes = tested.pages(count, PAGE), None
        if output is None:
            changes = pd.concat(pages, ignore_index=True)
        else:
            write_table(pages, output)
        regulators = ranked_regulators(tested.regulons)
    if ranking is not None:
        write_table([regulators], ranking)
    about = _described(scan, tested, regulators)
    about["Rows"] = f"{count:,}" + ("" if output is None else f", in {output}")
    log.info(aligned(about := about | {"Time": f"{time.perf_counter() - start:.1f} s"}))
    if changes is not None:
        changes.attrs = {"summary": about}
    return changes


def _planned(keywords: Mapping[str, Any]) -> Scan:
    names = None if keywords["regulators"] is None else read_names(keywords["regulators"])
    found = measured(reading_of(keywords), keywords["expression"], names)
    expression, unit = found.expression, keywords["unit"]
    design = design_of(
        expression.column(keywords["groups"]),
        keywords["reference"],
        None if unit is None else expression.column(unit),
        found.covariates,
        found.depths,
    )
    scorer = Scorer(design, found.counts, found.deep, keywords["min_samples"] is not None)
    rows = np.arange(len(expression.genes))
    if names is not None:
        expression, rows = with_regulators(expression, names)
    scan = Scan(expression, rows, scorer, scorer.layout(found.probe))
    return scan if keywords["pairs"] is None else _of_listed(scan, keywords["pairs"])


def _of_listed(scan: Scan, pairs: Any) -> Scan:
    """Published networks name genes that were not measured, so those pairs are left out."""
    names = [
        tuple(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else ()
        for pair in listed_pairs(pairs)
    ]
    if not names or any(len(pair) != 2 for pair in names):
        raise InputError("`pairs` must be an edge table, or a list such as [('lacI', 'lacZ')].")
    expression = scan.expression
    ends = pd.Index(expression.genes).get_indexer(np.array(names, str).ravel()).reshape(-1, 2)
    usable = np.isin(ends[:, 0], scan.rows) & (ends[:, 1] >= 0) & (ends[:, 0] != ends[:, 1])
    if not usable.any():
        raise InputError(
            f"None of the `pairs` ({first_few(names, 2)}) joins a regulator to another of the "
            f"genes ({first_few(expression.genes)}). Use the same kind of identifier in both."
        )
    if lost := int((~usable).sum()):
        why = "a gene is absent, rare, no regulator or paired with itself"
        expression = expression.noted(f"{counted(lost, 'listed pair')} left out ({why})")
    ends = np.unique(ends[usable], axis=0)
    genes = np.unique(ends)
    rows, first = np.unique(genes.searchsorted(ends[:, 0]), return_inverse=True)
    listed = first, genes.searchsorted(ends[:, 1])
    return replace(scan, expression=expression.select(genes=genes), rows=rows, listed=listed)


def _identity(scan: Scan) -> dict[str, Any]:
    def digest(*arrays: Any) -> str:
        return hashlib.sha256(b"|".join(np.asarray(a).tobytes() for a in arrays)).hexdigest()[:12]

    groups, layout = scan.scorer.design.groups, scan.layout
    settings = {
        "groups": digest(*(group.samples for group in groups)),
        "reference": digest(layout.tested, layout.references),
        "unit": digest(layout.units, *(group.blocks for group in groups)),
        "covariates": digest(*(group.covariates for group in groups)),
        "regulators": digest(scan.rows),
        "pairs": digest(*scan.listed) if scan.listed else "all",
        "values": digest(scan.scorer.counts, scan.scorer.deep, layout.usual),
        "depths": digest(*(group.depths.astype(np.float32) for group in groups)),
        "rare genes": scan.scorer.keeps_rare,
    }
    return scan.expression.identity("compare", settings)


def _described(scan: Scan, tested: Tested, regulators: pd.DataFrame) -> dict[str, str]:
    expression, design = scan.expression, scan.scorer.design
    found = tested.counts[tested.lowest_level :].sum()
    sizes = (f"{group.label} ({len(group.samples):,})" for group in design.groups)
    reference = design.labels[0][1] if len(design.comparisons[0][1]) == 1 else "the rest"
    about = {
        "Groups": f"{first_few(sizes, 12)}; against {reference}",
        "Genes": f"{len(expression.genes):,} ({first_and_last(expression.genes)})",
        "Regulators": f"{len(scan.rows):,}",
        "Reading": "; ".join([*expression.notes, *design.notes]),
        "Changed": f"{found:,} of {tested.counts.sum():,} pairs tested, at q ≤ {FDR}",
        "Most rewired": ", ".join(
            f"{row.regulator}{f' in {row.group}' * bool(design.labels[1:])} "
            f"({row.regulon_changed:,} of {row.regulon_size:,})"
            for row in regulators.head(5).itertuples()
            if row.regulon_changed
        ),
    }
    return {name: text for name, text in about.items() if text}
