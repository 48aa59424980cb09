"""Each gene as a short vector, such that dot products are correlations.

With few samples the vector is the standardised gene. With many, it is the gene's projection on
a set of anchor genes, which keeps every correlation with an anchor exact. The regulators are the
first anchors, so all samples still count where it matters, and sparse data is never dense at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from daskgrn.estimators.sparse_products import BySample, Scaled
from daskgrn.execution.lazy import Lazy, shared, task
from daskgrn.execution.resources import single_threaded_blas
from daskgrn.execution.running import compute
from daskgrn.execution.store import Part
from daskgrn.execution.threads import concatenated
from daskgrn.execution.workspace import Workspace
from daskgrn.expression import Expression
from daskgrn.pairs.tiles import density
from daskgrn.seeds import generator

# BLAS rounds by the shapes that it is given, so no size here may depend on the machine.
LONGEST_VECTOR = 2048  # Room for all human transcription factors.
GENES_PER_TASK = 1024
HELD_VALUES, HELD_ENTRIES = 1 << 25, 1 << 24
FIELDS = ("vectors", "means", "deviations")
SPARSE_DENSITY = 0.25  # Above this, BLAS on all the values is as quick.
# An anchor counts while the others leave this share of its variance: well above float32's rounding.
LEAST_UNEXPLAINED = 1e-4


@dataclass(frozen=True, eq=False)
class Profiles:
    vectors: np.ndarray
    means: np.ndarray
    deviations: np.ndarray


def gene_profiles(
    expression: Expression,
    regulators: np.ndarray,
    workspace: Workspace,
    name: str,
    seed: int,
    longest: int | None = None,
) -> Profiles:
    """Of genes that all vary. `regulators` are positions among them, and the first anchors."""
    expression, longest = expression.without_table(), longest or LONGEST_VECTOR
    genes, anchors, anchor_data = len(expression.genes), None, None
    describe: Callable[..., Part] = _describe
    if len(expression.samples) > min(genes, longest):
        drawn = generator(seed, "anchors").permutation(genes)
        regulators_first = drawn[np.argsort(~np.isin(drawn, regulators), kind="stable")]
        anchors = np.sort(regulators_first[:longest])
        anchor_data = shared(expression.select(genes=anchors))
        if _is_sparse(expression):
            describe, anchor_data = _describe_sparse, task(_by_sample, anchor_data)
    tasks = [task(describe, block, anchor_data) for block in expression.blocks(GENES_PER_TASK)]
    parts = workspace.run_checkpointed(f"{name}-profiles", tasks, "Gene profiles")
    vectors, means, deviations = (
        concatenated([part.pop(field) for part in parts]) for field in FIELDS
    )
    if anchors is not None:
        projected = by_piece(np.matmul, vectors, task(_projection, vectors[anchors]))
        vectors = concatenated(compute(projected, "Projecting"))
    return Profiles(vectors, means, deviations)


def by_piece(function: Callable[..., Any], vectors: np.ndarray, *arguments: Any) -> list[Lazy]:
    """`function(rows, *arguments)` for each piece of the vectors."""
    starts = range(0, len(vectors), GENES_PER_TASK)
    return [task(function, vectors[at : at + GENES_PER_TASK], *arguments) for at in starts]


def summed_gram(vectors: np.ndarray) -> Lazy:
    return reduce(partial(task, np.add), by_piece(_gram, vectors))


def _gram(vectors: np.ndarray) -> np.ndarray:
    return (vectors.T @ vectors).astype(float)


def _projection(among_anchors: np.ndarray) -> np.ndarray:
    """Turns correlations with the anchors into coordinates in the space that they span."""
    from scipy.linalg import lapack  # Slow to import, and most runs do without it.

    with single_threaded_blas():  # Again, since SciPy's BLAS may have just been loaded.
        factor, order, rank, _ = lapack.dpstrf(among_anchors.astype(float), tol=LEAST_UNEXPLAINED)
        inverse = lapack.dtrtri(factor[:rank, :rank])[0]
    projection = np.zeros((len(order), rank), np.float32)
    projection[order[:rank] - 1] = np.triu(inverse)
    return projection


def _correlations(rows: Expression, columns: Expression) -> np.ndarray:
    size = max(2, HELD_VALUES // len(rows.samples))

    def against_rows(block: Expression) -> np.ndarray:
        held = _standardised(block)
        return np.vstack([_standardised(piece) @ held.T for piece in rows.blocks(size // 2)])

    return np.hstack([against_rows(block) for block in columns.blocks(size)])


def _describe(block: Expression, anchors: Expression | None) -> Part:
    means, deviations = np.hstack([_centred(values)[1:] for values, _ in block.slabs()])
    vectors = _standardised(block) if anchors is None else _correlations(block, anchors)
    return {"vectors": vectors, "means": means, "deviations": deviations}


def _is_sparse(expression: Expression) -> bool:
    return expression.has_few_levels and density(expression) < SPARSE_DENSITY


def _by_sample(anchors: Expression) -> BySample:
    """In two passes, so that the genes are not held in two forms at once."""
    counts, first = np.zeros(len(anchors.samples), np.int64), 0
    for entries, _ in anchors.entries():
        np.add.at(counts, entries.samples[entries.values != 0], 1)
    whole = BySample.empty(counts, len(anchors.genes))
    for entries, names in anchors.entries():
        whole.add(Scaled.of(entries), first)
        first += len(names)
    return whole


def _describe_sparse(block: Expression, anchors: BySample) -> Part:
    vectors, moments, held = [], [], list[Scaled]()
    for entries, names in block.entries():
        held.append(genes := Scaled.of(entries))
        moments.append([genes.means, genes.deviations])
        if names[-1] == block.genes[-1] or sum(len(g.entries.values) for g in held) > HELD_ENTRIES:
            vectors.append(anchors.correlations(held))
            held = []
    return dict(zip(FIELDS, [np.concatenate(vectors), *np.hstack(moments)], strict=True))


def _standardised(block: Expression) -> np.ndarray:
    vectors, done = np.empty((len(block.genes), len(block.samples)), np.float32), 0
    for values, _ in block.slabs():
        vectors[done : done + len(values)] = _centred(values)[0]
        done += len(values)
    return vectors


def _centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each gene centred and scaled to length 1, its mean and its standard deviation."""
    means, ranges = values.mean(1), np.ptp(values, axis=1)
    centred = values - means[:, None]
    centred /= ranges[:, None]  # So that no unit makes the squares overflow or vanish.
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    centred /= lengths[:, None]
    return centred, means, ranges * lengths / np.sqrt(values.shape[1])
