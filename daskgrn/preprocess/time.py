"""Time courses as steps, each of which relates the genes at one time to those at the next."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import InputError, counted, first_few
from daskgrn.expression import Expression, is_constant
from daskgrn.options import MIN_SAMPLES

# Half of what a gene's present value predicts of its next is taken out: with none, slow genes
# mirror each other, and with all, the measurement noise of both times is left. A gene that persists
# for more than about this many steps is a trend, which any other would match, and loses nearly all.
TREND_STEPS = 8
_NUMBER = r"^\D*?(-?\d+(?:[.,]\d+)?)(\D*)$"


def time_steps(
    expression: Expression, time: str, series: str | None
) -> tuple[Expression, Expression]:
    """The values at the start of each step, and what is new at its end. Replicates are averaged."""
    times = _as_numbers(_complete(expression, time))
    courses = np.zeros(len(times), int)
    if series is not None:
        courses = pd.factorize(_complete(expression, series).astype(str), sort=True)[0]
    points, point_of = np.unique(np.column_stack([courses, times]), axis=0, return_inverse=True)
    starts = np.flatnonzero(points[1:, 0] == points[:-1, 0])
    if len(starts) < MIN_SAMPLES:
        raise InputError(
            f"{time} gives {counted(len(starts), 'step')} from one time to the next, and a network "
            f"needs {MIN_SAMPLES}. Samples of one time are averaged, unless `series` names a "
            "column that tells their courses apart."
        )
    # Replicates are summed in the order of their names, so that the rows' order has no say.
    order = np.lexsort((expression.samples.astype(str), point_of.ravel()))
    means = _Means(order, np.bincount(point_of.ravel()))
    lengths = points[starts + 1, 1] - points[starts, 1]
    note = f"{counted(len(starts), 'step')} in {counted(len(set(points[starts, 0])), 'course')}"
    note += ", with replicates averaged" * (len(points) < len(times))
    steps = replace(
        expression.then(means).noted(f"time: {note}"),
        obs=pd.DataFrame(index=expression.samples[order[means.firsts[starts]]]),
        courses=points[starts, 0].astype(int),
    )
    return steps.then(_Start(starts)), steps.then(_News(starts, lengths / np.median(lengths)))


def _complete(expression: Expression, name: str) -> pd.Series:
    if (missing := (column := expression.column(name)).isna()).any():
        raise InputError(f"{name} is missing for {first_few(column.index[missing])}.")
    return column


def _as_numbers(column: pd.Series) -> np.ndarray:
    """Numbers, dates, or labels that differ only in a number, such as day3 and day12."""
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().to_numpy()
    numbers: Any = column
    if column.dtype.kind not in "iuf":
        labels = column.astype(str)
        numbers = pd.to_numeric(labels.str.extract(_NUMBER)[0].str.replace(",", "."))
        if labels.str.replace(r"-?\d+([.,]\d+)?", "", regex=True).nunique() > 1:
            numbers = numbers * np.nan
    if not np.isfinite(times := numbers.to_numpy(float)).all():
        raise InputError(
            f"The times in {column.name} must be finite numbers in one unit; they are "
            f"{first_few(column.unique())}."
        )
    return times


@dataclass(frozen=True, eq=False)
class _Means:
    order: np.ndarray  # The samples, by course and time.
    sizes: np.ndarray  # How many each time of each course has.

    @property
    def firsts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        means = np.add.reduceat(values[:, self.order], self.firsts, axis=1) / self.sizes
        return np.where(is_constant(values)[:, None], values[:, :1], means)


@dataclass(frozen=True, eq=False)
class _Start:
    starts: np.ndarray

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        return values[:, self.starts]


@dataclass(frozen=True, eq=False)
class _News:
    """The next value, less what lingers of the present one. Less lingers after a longer step."""

    starts: np.ndarray
    lengths: np.ndarray  # Relative to the median step.

    def __call__(self, values: np.ndarray, names: np.ndarray) -> np.ndarray:
        spread = np.ptp(values, axis=1, keepdims=True)
        values = (values - values.mean(1, keepdims=True)) / np.where(spread > 0, spread, np.inf)
        now, later = values[:, self.starts], values[:, self.starts + 1]
        scale = np.sqrt(np.square(now).sum(1) * np.square(later).sum(1))
        persistence = (now * later).sum(1) / np.where(scale > 0, scale, np.inf)
        lingering = persistence.clip(0, 1)[:, None] ** self.lengths
        return later - lingering * (1 + lingering**TREND_STEPS) / 2 * now
