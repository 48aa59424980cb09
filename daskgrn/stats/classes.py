"""Sort genes into classes whose shuffled MI behaves alike."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from daskgrn.entries import Entries
from daskgrn.estimators.base import Estimator
from daskgrn.estimators.scaling import unit_length
from daskgrn.execution.lazy import task
from daskgrn.execution.running import compute
from daskgrn.expression import EntryStep, Expression
from daskgrn.pairs.tiles import pair_tiles
from daskgrn.preprocess.covariates import Adjustment
from daskgrn.seeds import generator

PROBES = 64  # Shuffled genes that each gene is tried against.


@dataclass(frozen=True)
class _Shuffle:
    seed: int
    adjustments: tuple[Adjustment, ...]

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        values = np.sort(values, axis=1)  # So that the order of the samples has no say.
        for gene, name in zip(values, names, strict=True):
            generator(self.seed, name).shuffle(gene)
            for adjustment in self.adjustments:
                gene[:] = adjustment.restored(gene, name)
        return values


@dataclass(frozen=True, eq=False)
class _Rotate:
    """The shuffle for time courses, which keeps how each gene follows from its own past.

    Each course is rotated by a random number of steps, and courses of equal length change places.
    """

    seed: int
    courses: np.ndarray

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        _, firsts, sizes = np.unique(self.courses, return_index=True, return_counts=True)
        within, by_size = (
            np.arange(len(self.courses)) - firsts.repeat(sizes),
            sizes.argsort(kind="stable"),
        )
        rotated, sources = np.empty_like(values), np.empty_like(firsts)
        for gene, name in enumerate(names):
            rng = generator(self.seed, name)
            sources[by_size] = firsts[np.lexsort((rng.random(len(sizes)), sizes))]
            steps = (within + rng.integers(sizes).repeat(sizes)) % sizes.repeat(sizes)
            rotated[gene] = values[gene, sources.repeat(sizes) + steps]
        return rotated


@dataclass(frozen=True, eq=False)
class _UnderOwnNames(EntryStep):
    """A step that draws by name gives a renamed copy the values of the gene itself."""

    step: EntryStep
    own: dict[str, str]

    def on_entries(self, entries: Entries, names: np.ndarray) -> Entries:
        return self.step.on_entries(entries, np.array([self.own[name] for name in names], object))


def shuffled(expression: Expression, genes: np.ndarray, seed: int, purpose: str) -> Expression:
    """Independently shuffled copies of these genes, under names that no real gene has."""
    names = np.array([f"\0shuffled {purpose} {i}" for i in range(len(genes))], object)
    own = dict(zip(names, expression.genes[genes], strict=True))
    steps = tuple(
        _UnderOwnNames(s, own) if isinstance(s, EntryStep) else s for s in expression.steps
    )
    copies = replace(expression.select(genes=genes), genes=names, steps=steps)
    if expression.courses is not None:
        return copies.then(_Rotate(seed, expression.courses))
    adjustments = tuple(step for step in steps if isinstance(step, Adjustment))
    # A subsample is taken afterwards, since an adjustment was fitted to all the samples.
    at = steps.index(adjustments[-1]) + 1 if adjustments else len(steps)
    return replace(copies, steps=(*steps[:at], _Shuffle(seed, adjustments), *steps[at:]))


def evenly(items: np.ndarray, count: int) -> np.ndarray:
    """`count` of the items at even steps, repeated if they are too few."""
    return items[(2 * np.arange(count) + 1) * len(items) // (2 * count)]


def classify(
    expression: Expression, estimator: Estimator, count: int, seed: int
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """At most `count` classes of the genes that vary; each gene's bias, and share off its median.

    The mean MI of two shuffled genes is close to the product of their biases. What is left
    depends on their outliers and ties, which decide the classes together with the bias.
    """
    measure = _shapes_by_levels if expression.has_few_levels else _shapes
    tasks = [task(measure, block) for block in expression.blocks(512)]
    shapes = np.concatenate(compute(tasks, "Sorting genes by kind"))
    varying = np.flatnonzero(np.isfinite(shapes[:, 0]))
    genes = varying[np.lexsort((expression.genes[varying].astype(str), shapes[varying, 0]))]
    bias, untied = np.zeros(len(shapes)), np.exp(shapes[:, 1])
    if not len(genes):
        return [], bias, untied
    probes = shuffled(expression, evenly(genes, PROBES), seed, "probe")
    mi = pair_tiles(probes, expression.select(genes=varying), estimator)
    (means,) = compute([mi.per_column(_column_means)], "Measuring each gene's bias")
    usual = max(np.sort(means).mean(), 1e-12)
    bias[varying] = means / np.sqrt(usual)
    features = np.column_stack([shapes, 2 * np.log(bias / np.sqrt(usual) + 0.1)])
    return _split(genes, features, count), bias, untied


def _shapes(block: Expression) -> np.ndarray:
    """For each gene, the logarithms of its kurtosis and of its share of values off the median."""

    def of_slab(values: np.ndarray) -> np.ndarray:
        ordered = np.sort(values, axis=1)
        kurtosis = np.square(np.square(unit_length(ordered))).sum(1) * values.shape[1]
        return np.column_stack([kurtosis, (ordered != ordered[:, [values.shape[1] // 2]]).mean(1)])

    with np.errstate(invalid="ignore", divide="ignore"):  # A constant gene gets NaN.
        return np.log(block.per_gene(of_slab))


def _shapes_by_levels(block: Expression) -> np.ndarray:
    found = []
    with np.errstate(invalid="ignore", divide="ignore"):
        for entries, _ in block.entries():
            levels = entries.levels()
            for start, stop in pairwise(levels.starts):
                values, shares = levels.values[start:stop], levels.sizes[start:stop] / entries.width
                squares = np.square((values - (values * shares).sum()) / (values[-1] - values[0]))
                median = levels.sizes[start:stop].cumsum().searchsorted(entries.width // 2, "right")
                kurtosis = (squares**2 * shares).sum() / (squares * shares).sum() ** 2
                found.append((kurtosis, 1 - shares[median]))
        return np.log(found)


def _column_means(band: np.ndarray) -> np.ndarray:
    return band.cumsum(0, dtype=np.float64)[-1] / PROBES  # Summed in one order.


def _split(genes: np.ndarray, features: np.ndarray, count: int) -> list[np.ndarray]:
    """Halve the widest class again and again, so that rare kinds get classes of their own."""
    classes, widths = [genes], [np.ptp(features[genes], axis=0)]
    while len(classes) < count and np.max(widths) >= 1e-9:
        widest, feature = divmod(int(np.argmax(widths)), features.shape[1])
        members, _ = classes.pop(widest), widths.pop(widest)
        values = features[members, feature]
        low = values <= (values.min() + values.max()) / 2
        classes += [members[low], members[~low]]
        widths += [np.ptp(features[half], axis=0) for half in classes[-2:]]
    return classes
