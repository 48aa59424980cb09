"""Genes in forms that cost nothing for a zero: as their entries, and as their distinct values."""

from typing import Any, NamedTuple

import numpy as np

from daskgrn.kernels.hashing import mix
from daskgrn.kernels.jit import kernel


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and the last one's end."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(values: Any, span: slice) -> Any:
    """`values[span]`, not to be changed. SciPy would copy those of a CSR array one by one."""
    if getattr(values, "format", None) != "csr" or not hasattr(values, "indptr"):
        return values[span]
    starts = values.indptr[span.start : span.stop + 1]
    entries = slice(starts[0], starts[-1])
    rows = type(values)((len(starts) - 1, values.shape[1]), dtype=values.dtype)
    rows.data, rows.indices = values.data[entries], values.indices[entries]
    rows.indptr = starts - starts[0]
    return rows


class Entries(NamedTuple):
    """A run of values for each gene, by rising sample. A sample that is not listed is 0.

    Zeros may be listed too, which must change no result.
    """

    values: np.ndarray
    samples: np.ndarray
    starts: np.ndarray
    width: int  # The number of samples.

    @classmethod
    def of(cls, values: Any, first: int = 0, stop: int | None = None) -> "Entries":
        """From genes × samples, as a NumPy array, or from these rows of a sorted CSR array."""
        genes, width = values.shape
        if isinstance(values, np.ndarray):
            flat, starts = values.ravel(), np.arange(genes + 1) * width
            samples = np.tile(np.arange(width, dtype=np.uint32), genes)
        else:
            starts = values.indptr[first : (stop or genes) + 1].astype(np.int64)
            span = slice(starts[0], starts[-1])
            samples = values.indices[span].astype(np.int32, copy=False).view(np.uint32)
            flat, starts = values.data[span], starts - starts[0]
        # Numba would compile again for an array that cannot be written.
        return cls(
            np.require(flat, float, ["C", "W"]),
            np.require(samples, None, ["C", "W"]),
            starts,
            width,
        )

    @classmethod
    def joined(cls, genes: list[tuple[np.ndarray, np.ndarray]], width: int) -> "Entries":
        """From each gene's values and samples."""
        values, samples = map(np.concatenate, zip(*genes, strict=True))
        return cls(values, samples, offsets(np.array([len(own) for own, _ in genes])), width)

    @property
    def genes(self) -> int:
        return len(self.starts) - 1

    def rows(self, genes: slice) -> "Entries":
        starts = self.starts[genes.start : genes.stop + 1]
        span = slice(starts[0], starts[-1])
        return Entries(self.values[span], self.samples[span], starts - starts[0], self.width)

    def take(self, chosen: np.ndarray) -> "Entries":
        """The genes that a mask marks."""
        if chosen.all():
            return self
        spans = (slice(*self.starts[gene : gene + 2]) for gene in np.flatnonzero(chosen))
        return self.joined([(self.values[span], self.samples[span]) for span in spans], self.width)

    def sparse(self, dtype: type = float) -> Any:
        """As a CSR array, without listed zeros."""
        from scipy.sparse import csr_array

        parts: Any = (
            self.values.astype(dtype),
            self.samples.astype(np.int32),
            self.starts.astype("i4"),
        )
        (array := csr_array(parts, (self.genes, self.width))).eliminate_zeros()
        return array

    def dense(self) -> np.ndarray:
        if len(self.values) == self.genes * self.width:
            return self.values.reshape(self.genes, self.width)
        return _scattered(self)

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's least value and its greatest, which are NaN if one is."""
        lengths, found = np.diff(self.starts), np.zeros((2, self.genes))
        for row, extreme in zip(found, (np.minimum, np.maximum), strict=True):
            row[lengths > 0] = extreme.reduceat(self.values, self.starts[:-1][lengths > 0])
            extreme(row, 0, out=row, where=lengths < self.width)
        return found[0], found[1]

    def constant(self) -> np.ndarray:
        return np.equal(*self.extremes())

    def levels(self) -> "Levels":
        whole = Entries.of(self.dense()) if self.values.min(initial=0) < 0 else self
        return Levels(
            *_levels(whole, np.zeros(4 << int(np.diff(whole.starts).max()).bit_length(), "u4"))
        )


class Levels(NamedTuple):
    """Each gene's distinct values, rising, and which samples have each but the first."""

    starts: np.ndarray  # Of each gene's run in the next two.
    values: np.ndarray
    sizes: np.ndarray
    first_member: np.ndarray  # Of each gene.
    members: np.ndarray  # By gene, then by level, then rising.

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)


@kernel
def _scattered(entries: Entries) -> np.ndarray:
    values = np.zeros((len(entries.starts) - 1, entries.width))
    for gene in range(len(values)):
        for entry in range(entries.starts[gene], entries.starts[gene + 1]):
            values[gene, entries.samples[np.uint64(entry)]] = entries.values[np.uint64(entry)]
    return values


@kernel
def _levels(entries: Entries, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """`table` is an empty hash table with 2ⁿ slots. No value lies below an unlisted zero."""
    genes, mask = len(entries.starts) - 1, np.uint64(len(table) - 1)
    starts, first_member = np.zeros(genes + 1, np.int64), np.zeros(genes + 1, np.int64)
    values = np.empty(len(entries.values) + genes + 1)
    sizes, members = np.empty(len(values), np.int64), np.empty(len(entries.values), np.uint32)
    # Numbered from 1 as they are met, so that 0 marks an empty slot. Number 0 is the value 0.
    met, codes = np.zeros(len(table) // 2), np.empty(len(table) // 2, np.uint32)
    tally, slots = np.empty(len(met), np.int64), np.empty(len(met), np.uint64)
    for gene in range(genes):
        own = entries.values[entries.starts[gene] : entries.starts[gene + 1]]
        samples = entries.samples[entries.starts[gene] : entries.starts[gene + 1]]
        bits, count, tally[0] = own.view(np.uint64), 1, entries.width - len(own)
        for entry, value in enumerate(own):
            code = np.uint32(0)
            if value != 0:
                slot = mix(bits[entry]) & mask
                while table[slot] and met[table[slot]] != value:
                    slot = (slot + np.uint64(1)) & mask
                if not table[slot]:
                    table[slot], met[count], tally[count], slots[count] = count, value, 0, slot
                    count += 1
                code = table[slot]
            codes[entry] = code
            tally[code] += 1
        for used in slots[1:count]:
            table[used] = 0
        level, filled, lowest = starts[gene], first_member[gene], -1
        for number in np.argsort(met[:count]):
            size = tally[number]
            values[level], sizes[level], tally[number] = met[number], size, filled
            level, filled = level + (size > 0), filled + size * (lowest >= 0)
            lowest = number if lowest < 0 and size else lowest
        for entry in range(len(own)):
            if codes[entry] != lowest:
                members[np.uint64(tally[codes[entry]])] = samples[entry]
                tally[codes[entry]] += 1
        starts[gene + 1], first_member[gene + 1] = level, filled
    end = starts[-1]
    return (
        starts,
        values[:end].copy(),
        sizes[:end].copy(),
        first_member,
        members[: first_member[-1]],
    )
