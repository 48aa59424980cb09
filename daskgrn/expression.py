"""Checked expression data, as every computation receives it."""

import hashlib
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np
import pandas as pd

from daskgrn.entries import Entries, rows_of
from daskgrn.errors import InputError, first_few
from daskgrn.execution.threads import in_threads

SLAB_VALUES = 1 << 19  # A slab of float64 this size stays in the processor's cache.

# Maps a genes × samples array and its gene names to a new array, each gene on its own.
Step = Callable[[np.ndarray, np.ndarray], np.ndarray]


# The tables of levels pay where most genes have a distinct value for this many samples or more.
SAMPLES_PER_LEVEL = 64
MIN_SAMPLES_FOR_LEVELS = 1000
_PROBED_GENES, _EXCEPTIONS = 32, 1 / 8
R = TypeVar("R")


class EntryStep(ABC):
    """A step that keeps sparse genes sparse."""

    @abstractmethod
    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries: ...

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        return self.on_entries(Entries.of(values), names).dense()


class Source(Protocol):
    """Genes × samples values, wherever they are kept. It must pickle."""

    def take(self, genes: np.ndarray) -> "Source":
        """These genes alone, in this order. Reads nothing from disk."""

    def load(self) -> Any:
        """Genes × samples, as a NumPy array or a CSR array with sorted indices."""

    @property
    def location(self) -> str | None:
        """The path or URL that `load` reads, which workers must see; None for memory."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """Rows of an array, which are copied only when they are loaded or sent to a worker."""

    values: Any
    rows: np.ndarray | None = None
    location = None

    def take(self, genes: np.ndarray) -> "InMemory":
        return InMemory(self.values, genes if self.rows is None else self.rows[genes])

    def load(self) -> Any:
        if self.rows is None:
            return self.values
        if len(self.rows) and (np.diff(self.rows) == 1).all():
            return rows_of(self.values, slice(self.rows[0], self.rows[-1] + 1))
        return self.values[self.rows]

    def __reduce__(self) -> tuple[Any, ...]:
        return InMemory, (self.load(),)


@dataclass(frozen=True, eq=False)
class _SelectSamples(EntryStep):
    positions: np.ndarray

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        return values.take(self.positions, axis=1)

    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries:
        return Entries.of(entries.sparse()[:, self.positions].sorted_indices())


@dataclass(frozen=True, eq=False)
class Expression:
    """Finite values of genes with distinct names, and a table of their samples.

    Steps, such as a transform, are applied to a few genes at a time as they are read. So sparse
    data stays sparse, stored data stays on disk, and a selection copies nothing.
    """

    source: Source
    genes: np.ndarray
    obs: pd.DataFrame  # A row for each sample, under its name.
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()  # What was done to the data, for the summary.
    left_out: frozenset[str] = frozenset()  # Genes that were seen too seldom to be judged.
    all_vary: bool = False  # Known, so that no pass has to look for constant genes.
    courses: np.ndarray | None = None  # If the samples are steps in time: each one's course.
    source_samples: np.ndarray | None = None  # Those of the source that are used, if not all.
    aliases: pd.DataFrame | None = None  # Other names, such as symbols: a row for each gene.

    @property
    def samples(self) -> pd.Index:
        return self.obs.index

    def select(self, *, genes: np.ndarray | None = None, samples: np.ndarray | None = None) -> Self:
        """These genes and samples alone, given as positions or as masks."""
        chosen = self
        if genes is not None:
            genes = np.flatnonzero(genes) if genes.dtype == bool else genes
            chosen = replace(self, source=self.source.take(genes), genes=self.genes[genes])
            if self.aliases is not None:
                chosen = replace(chosen, aliases=self.aliases.iloc[genes])
        if samples is None:
            return chosen
        positions = np.arange(len(self.obs))[samples]
        courses = None if self.courses is None else self.courses[positions]
        chosen = replace(chosen, obs=self.obs.iloc[positions], courses=courses, all_vary=False)
        if self.steps:  # They were fitted to all the samples, and may need them all.
            return chosen.then(_SelectSamples(positions))
        earlier = self.source_samples
        return replace(chosen, source_samples=positions if earlier is None else earlier[positions])

    def column(self, name: str) -> pd.Series:
        """A column of the sample table."""
        return column_of(self.obs, name)

    def with_columns(self, table: pd.DataFrame) -> Self:
        """With more columns in the sample table, whose rows are in the same order."""
        columns = {name: column.array for name, column in (*self.obs.items(), *table.items())}
        return replace(self, obs=pd.DataFrame(columns, self.samples))

    def members(self, column: str) -> dict[str, np.ndarray]:
        """Each value of a column of the sample table, in order, with its samples' positions."""
        labels = labels_in(self.obs, column)
        found = labels.groupby(labels.values, observed=True).indices
        return {str(label): positions for label, positions in found.items()}

    def groupby(self, column: str) -> Iterator[tuple[str, Self]]:
        return ((label, self.select(samples=at)) for label, at in self.members(column).items())

    def stacked(self, other: "Expression") -> "Expression":
        """These genes, and then those of `other` in the same samples, under names of their own."""
        count, parts = len(self.genes), (self.without_table(), other.without_table())
        source = _Stacked(parts, np.arange(count + len(other.genes)))
        return Expression(
            source, np.append(self.genes, second_names(other.genes)), self.obs, courses=self.courses
        )

    def then(self, step: Step) -> Self:
        return replace(self, steps=(*self.steps, step), all_vary=False)

    def noted(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def without_table(self) -> Self:
        """For tasks that need only the values, and should not carry a million cells' labels."""
        numbered = isinstance(self.samples, pd.RangeIndex) and not len(self.obs.columns)
        return self if numbered and not self.left_out and self.aliases is None else self._bare

    @cached_property
    def _bare(self) -> Self:
        obs = pd.DataFrame(index=pd.RangeIndex(len(self.obs)))
        return replace(self, obs=obs, left_out=frozenset(), aliases=None)

    def blocks(self, size: int) -> Iterator[Self]:
        bare = self.without_table()
        for start in range(0, len(self.genes), size):
            yield bare.select(genes=np.arange(start, min(start + size, len(self.genes))))

    def slabs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Contiguous float64 values (genes × samples, not to be changed) and their gene names."""
        return (slab for values, names in self._pieces() for slab in _in_slabs(values, names))

    def entries(self) -> Iterator[tuple[Entries, np.ndarray]]:
        """As `slabs`, without the work on zeros where the source and the steps allow."""
        for values, names in self._pieces():
            yield values if isinstance(values, Entries) else Entries.of(values), names

    def _pieces(self) -> Iterator[tuple[Entries | np.ndarray, np.ndarray]]:
        sparse = list(takewhile(lambda step: isinstance(step, EntryStep), self.steps))
        for block in self.blocks(max(SLAB_VALUES // len(self.obs), 256)):
            loaded = block.source.load()
            if self.source_samples is not None:
                loaded = loaded[:, self.source_samples]
            if isinstance(loaded, np.ndarray):
                yield from _stepped(loaded, block.genes, self.steps)
                continue
            loaded = loaded if self.source_samples is None else loaded.sorted_indices()
            starts = np.unique(loaded.indptr[:-1] // (SLAB_VALUES // 2), return_index=True)[1]
            for start, stop in pairwise([*starts, len(block.genes)]):
                entries, names = Entries.of(loaded, start, stop), block.genes[start:stop]
                for step in sparse:
                    entries = cast(EntryStep, step).on_entries(entries, names)
                rest = self.steps[len(sparse) :]
                yield from _stepped(entries, names, rest) if rest else [(entries, names)]

    def by_block(self, function: Callable[[Self], R]) -> Iterator[R]:
        """`function` of each block of genes, on this process's threads."""
        size = int(np.clip(4 * SLAB_VALUES // len(self.obs), 256, 2048))
        return (in_threads if len(self.genes) > size else map)(function, self.blocks(size))

    def per_gene(self, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`measure` of each slab of genes, joined."""
        return np.concatenate([measure(values) for values, _ in self.slabs()])

    def dense(self) -> np.ndarray:
        """All values as one genes × samples array."""
        return self.per_gene(np.asarray) if len(self.genes) else np.empty((0, len(self.obs)))

    @cached_property
    def constant(self) -> np.ndarray:
        """Marks the genes that have a single value."""
        if self.all_vary or not len(self.genes):
            return np.zeros(len(self.genes), bool)
        return np.concatenate(list(self.by_block(Expression._constant)))

    def _constant(self) -> np.ndarray:
        pieces = (values for values, _ in self._pieces())
        return np.concatenate(
            [v.constant() if isinstance(v, Entries) else is_constant(v) for v in pieces]
        )

    @cached_property
    def has_few_levels(self) -> bool:
        """Whether its genes have few distinct values, as counts in cells do. A sample decides."""
        if len(self.obs) < MIN_SAMPLES_FOR_LEVELS:
            return False
        if (bare := self.without_table()) is not self:
            return bare.has_few_levels  # Both forms are asked.
        by_name = np.argsort(self.genes.astype(str))
        probes = self.select(genes=np.sort(by_name[:: max(1, len(by_name) // _PROBED_GENES)]))
        counts = np.concatenate([entries.levels().counts for entries, _ in probes.entries()])
        many = counts > len(self.obs) / SAMPLES_PER_LEVEL
        return bool(many.sum() <= _EXCEPTIONS * (counts > 1).sum())

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the gene names and values, whatever file or layout they came from."""
        digest = hashlib.sha256(repr([str(gene) for gene in self.genes]).encode())
        for parts in self.by_block(Expression._as_bytes):
            for part in parts:
                digest.update(part.data)
        return digest.hexdigest()

    def _as_bytes(self) -> list[np.ndarray]:
        """For each gene, a bit for each sample that is not 0, and then those values."""
        parts = []
        for entries, _ in self.entries():
            for start, stop in pairwise(entries.starts):
                values, marks = entries.values[start:stop], np.zeros(entries.width, bool)
                marks[entries.samples[start:stop]] = present = values != 0
                parts += [np.packbits(marks), values if present.all() else values[present]]
        return parts

    def identity(self, job: str, settings: dict[str, Any]) -> dict[str, Any]:
        """What a run's store must match to be resumed."""
        data = {"fingerprint": self.fingerprint, "samples": len(self.obs)}
        return {"job": job, **data, "settings": settings}


@dataclass(frozen=True, eq=False)
class _Stacked:
    parts: tuple[Expression, Expression]
    genes: np.ndarray  # Counted through both.

    @property
    def location(self) -> str | None:
        return self.parts[0].source.location

    def take(self, genes: np.ndarray) -> "_Stacked":
        """With only the needed genes of each part, since a worker is sent the parts."""
        needed, positions = np.unique(self.genes[genes], return_inverse=True)
        first, second = np.split(needed, [needed.searchsorted(count := len(self.parts[0].genes))])
        parts = self.parts[0].select(genes=first), self.parts[1].select(genes=second - count)
        return _Stacked(parts, positions)

    def load(self) -> np.ndarray:
        return np.concatenate([part.dense() for part in self.parts])[self.genes]


def _in_slabs(
    values: Entries | np.ndarray, names: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    size = max(1, SLAB_VALUES // (values.width if isinstance(values, Entries) else values.shape[1]))
    for start in range(0, len(names), size):
        span = slice(start, start + size)
        slab = values.rows(span).dense() if isinstance(values, Entries) else values[span]
        yield np.ascontiguousarray(slab, dtype=np.float64), names[span]


def _stepped(
    values: Entries | np.ndarray, names: np.ndarray, steps: tuple[Step, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for slab, own in _in_slabs(values, names):
        for step in steps:
            slab = np.ascontiguousarray(step(slab, own), dtype=np.float64)
        yield slab, own


def second_names(genes: Iterable[str]) -> np.ndarray:
    """For a second copy of these genes. No real name holds a line break."""
    return np.array([f"{gene}\n" for gene in genes], object)


def column_of(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of a sample table."""
    if name not in table:
        found = f"Its columns are {first_few(table, 20)}."
        advice = found if table.shape[1] else "Give one as `sample_table`."
        raise InputError(f"There is no column {name!r} in a table of the samples. {advice}")
    return _spelled_once(table[name])


def labels_in(table: pd.DataFrame, name: str) -> pd.Series:
    """A column that names groups. Cluster 1 is not called 1.0 because another cell is empty."""
    column = column_of(table, name)
    return column.convert_dtypes() if column.dtype.kind == "f" else column


def _spelled_once(column: pd.Series) -> pd.Series:
    """With one Unicode form of each label. Letter case may be a slip or, as in Aa and AA, meant."""
    labels = [label for label in column.unique() if isinstance(label, str)]
    forms = {label: unicodedata.normalize("NFKC", label).strip() for label in labels}
    seen: dict[str, str] = {}
    for form in forms.values():
        if (other := seen.setdefault(form.casefold(), form)) != form:
            raise InputError(
                f"The labels {other!r} and {form!r} in the column {column.name} differ only in "
                "letter case. Spell them alike, or if they are two groups, rename one."
            )
    return column if len(seen) == len(forms) else column.astype(object).replace(forms)


def is_constant(values: np.ndarray) -> np.ndarray:
    """For each row of a genes × samples array."""
    return (values == values[:, :1]).all(1)
