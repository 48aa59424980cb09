"""Which samples are compared with which, and what is taken out of each group first."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from daskgrn.entries import offsets
from daskgrn.errors import InputError, counted, first_few
from daskgrn.preprocess.covariates import Adjustment, as_terms, coded_covariates

log = logging.getLogger("daskgrn")

LANES = 32  # The samples that the kernel takes at once.
MIN_GROUP = 10  # Samples, beyond the terms that are fitted to them.
MIN_UNITS = 3
MAX_GROUPS = 100
CELLS_PER_UNIT = 10  # Units that usually have fewer in a group are replicates, and are merged.
AMPLE_CELLS = 100  # With this many, a unit's chance error is about as large as units differ.
REST = "rest"


@dataclass(frozen=True, eq=False)
class Group:
    label: str
    samples: np.ndarray  # Their positions, unit by unit.
    replicates: np.ndarray | None  # If they are to be merged: where each unit's samples start.
    # The rest is about the samples after any merging. A block is a unit's cells, or the group.
    blocks: np.ndarray  # Where each starts, and the last one's end.
    units: np.ndarray  # Of each block.
    depths: np.ndarray
    basis: np.ndarray  # Orthonormal rows, centred in each block, that span depth and covariates.
    covariates: np.ndarray  # Terms × samples.

    @property
    def size(self) -> int:
        return int(self.blocks[-1])

    @property
    def terms(self) -> int:
        return len(self.basis) + len(self.units)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of each sample's score, so that a unit with very many cells does not rule its group."""
        sizes = np.diff(self.blocks)
        return np.repeat((AMPLE_CELLS / (AMPLE_CELLS + sizes)) ** 0.5, sizes)


class Layout(NamedTuple):
    """The design as the kernel reads it. Blocks are padded to whole vectors and laid end to end."""

    starts: np.ndarray  # Of each block among a gene's scores, and the last one's end.
    units: np.ndarray  # Of each block.
    first_blocks: np.ndarray  # Of each group, and the number of blocks.
    sizes: np.ndarray  # Of each group.
    freedoms: np.ndarray  # Of each group: 1 ÷ the variance of Fisher's z for normal values.
    tested: np.ndarray  # The group of each comparison.
    first_references: np.ndarray  # Where each comparison starts in `references`.
    references: np.ndarray
    usual: np.ndarray  # Of each group: most pairs' variance of r, relative to normal values'.


@dataclass(frozen=True, eq=False)
class Design:
    groups: list[Group]
    comparisons: list[tuple[int, list[int]]]  # A group, and those that make up its reference.
    notes: list[str]

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Each comparison's group and reference."""
        names = [group.label for group in self.groups]
        return [(names[g], REST if rest[1:] else names[rest[0]]) for g, rest in self.comparisons]

    @cached_property
    def layout(self) -> Layout:
        lengths = np.concatenate([np.diff(group.blocks) for group in self.groups])
        return Layout(
            offsets(-(-lengths // LANES) * LANES),
            np.concatenate([group.units for group in self.groups]),
            offsets(np.array([len(group.units) for group in self.groups])),
            np.array([group.size for group in self.groups], float),
            np.array([group.size - group.terms - 2 for group in self.groups], float),
            np.array([group for group, _ in self.comparisons]),
            offsets(np.array([len(rest) for _, rest in self.comparisons])),
            np.concatenate([rest for _, rest in self.comparisons]),
            np.ones(len(self.groups)),
        )


def design_of(
    groups: pd.Series,
    reference: str | None = None,
    units: pd.Series | None = None,
    covariates: pd.DataFrame | None = None,
    depths: np.ndarray | None = None,
) -> Design:
    """All arguments but `reference` have an entry for each sample."""
    codes, labels = _coded(groups)
    if len(labels) > MAX_GROUPS:
        raise InputError(
            f"The column {groups.name} has {len(labels):,} values, and at most {MAX_GROUPS} groups "
            "can be compared. Give a column of labels, such as conditions or cell types."
        )
    if reference is not None and str(reference) not in labels:
        raise InputError(
            f"The `reference` {reference!r} is not among the groups: {first_few(labels, 20)}."
        )
    terms, notes = np.empty((0, len(codes))), []
    if covariates is not None:
        _refuse_confounded(covariates, codes, str(groups.name))
        columns, described = coded_covariates(covariates)
        terms = as_terms(columns)
        notes.append(f"covariates removed within each group: {', '.join(described)}")
    owners, merged = np.zeros(len(codes), np.int64), False
    if units is not None:
        owners, names = _coded(units)
        sizes = np.unique(codes * len(names) + owners, return_counts=True)[1]
        merged = bool(np.median(sizes) < CELLS_PER_UNIT)
        way = (
            "each one's samples in a group are merged" if merged else "links are taken within each"
        )
        notes.append(f"{counted(len(names), 'unit')} by {units.name}: {way}")
        if not merged and (few := _in_small_blocks(codes * len(names) + owners)).any():
            codes = np.where(few, -1, codes)
            notes.append(f"{counted(few.sum(), 'sample')} left out (under 3 of a unit in a group)")
    members = [np.flatnonzero(codes == code) for code in range(len(labels))]
    members = [found[np.argsort(owners[found], kind="stable")] for found in members]
    sizes = np.array([len(np.unique(owners[m]) if merged else m) for m in members])
    # The same curve in every group, or they would differ in what is left.
    degree = 1 + np.searchsorted([50, 500], sizes[sizes >= MIN_GROUP].min(initial=500), "right")
    kept, skipped = [], []
    for label, samples, size in zip(labels, members, sizes, strict=True):
        count = len(np.unique(owners[samples]))
        if units is not None and count < MIN_UNITS:
            skipped.append(f"{label} ({counted(count, 'unit')}, of {MIN_UNITS} needed)")
            continue
        group = _group(label, samples, owners[samples], merged, terms, depths, int(degree))
        if size >= (needed := MIN_GROUP + group.terms - 1):
            kept.append(group)
        else:
            found = counted(size, "unit" if merged else "sample")
            why = " with these `covariates`" if covariates is not None and size >= MIN_GROUP else ""
            skipped.append(f"{label} ({found}, of {needed} needed{why})")
    return _compared(kept, skipped, reference, notes, str(groups.name))


def _coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """In the order of the categories, or else sorted."""
    if (blank := (column.isna() | (column.astype(str) == "")).to_numpy()).any():
        raise InputError(
            f"The column {column.name} has no label for {counted(blank.sum(), 'sample')}: "
            f"{first_few(column.index[blank])}. Label them, or remove them from the expression."
        )
    codes, labels = pd.factorize(column.astype(str) if column.dtype == object else column, True)
    return codes.astype(np.int64), [str(label) for label in labels]


def _in_small_blocks(blocks: np.ndarray) -> np.ndarray:
    _, block, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    return sizes[block] < 3


def _refuse_confounded(covariates: pd.DataFrame, codes: np.ndarray, column: str) -> None:
    for name, values in covariates.items():
        if values.nunique() > 1 and (values.groupby(codes).nunique(dropna=False) == 1).all():
            raise InputError(
                f"The covariate {name} has one value in each group of {column}, so its effect "
                "cannot be told from theirs. Leave it out of `covariates`: any change that is "
                "found may then be due to either."
            )


def _group(
    label: str,
    samples: np.ndarray,
    owners: np.ndarray,
    merged: bool,
    terms: np.ndarray,
    depths: np.ndarray | None,
    degree: int,
) -> Group:
    units, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
    terms, own = terms[:, samples], np.ones(len(samples)) if depths is None else depths[samples]
    blocks = offsets(sizes)
    if merged:
        terms, own = np.add.reduceat(terms, starts, 1) / sizes, np.add.reduceat(own, starts)
        blocks, units = np.array([0, len(units)]), np.zeros(1, np.int64)
    covariates = terms
    if depths is not None:
        terms = np.vstack([terms, *(np.log(own / own.mean()) ** (n + 1) for n in range(degree))])
    sizes = np.diff(blocks)
    centred = terms - (np.add.reduceat(terms, blocks[:-1], 1) / sizes).repeat(sizes, 1)
    # What the blocks explain leaves only rounding, which must not be scaled up into a term.
    centred = centred[np.ptp(centred, axis=1) > 1e-9 * abs(terms).max(1)]
    basis = Adjustment.fit(centred, 0).basis if len(centred) else centred
    return Group(label, samples, starts if merged else None, blocks, units, own, basis, covariates)


def _compared(
    groups: list[Group], skipped: list[str], reference: str | None, notes: list[str], column: str
) -> Design:
    labels, small = [group.label for group in groups], first_few(skipped, 10)
    if len(groups) < 2 or (reference is not None and str(reference) not in labels):
        found = f"These are too small: {small}." if skipped else f"It has only {labels[0]}."
        needed = "two groups" if len(groups) < 2 else "its `reference`"
        raise InputError(f"A comparison needs {needed} in the column {column}. {found}")
    if skipped:
        log.warning("Skipped, as too small to compare: %s.", ", ".join(skipped))
        notes = [*notes, f"groups skipped: {small}"]
    every = range(len(groups))
    if reference is None and len(groups) > 2:
        return Design(groups, [(g, [k for k in every if k != g]) for g in every], notes)
    base = 0 if reference is None else labels.index(str(reference))
    return Design(groups, [(g, [base]) for g in every if g != base], notes)
