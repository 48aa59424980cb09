"""The types, defaults and limits of options. It imports nothing heavy, so --help is quick."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, Union

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

T = TypeVar("T")
PathLike = str | os.PathLike[str]

Orientation = Literal["rows", "columns"]
MissingRule = Literal["refuse", "drop-genes", "drop-samples", "impute"]
DuplicateRule = Literal["refuse", "first", "highest", "average"]
Transform = Literal["auto", "none", "log1p", "normalize", "rank"]
EstimatorName = Literal[
    "bspline",
    "ml",
    "miller-madow",
    "chao-shen",
    "shrinkage",
    "kde",
    "knn",
    "pearson",
    "spearman",
    "adaptive",
]
BinRule = Literal["cube-root", "square-root", "freedman-diaconis", "bayesian-blocks"]
Binning = Literal["width", "frequency", "bayesian-blocks"]
MethodName = Literal["clr", "mrnet", "aracne", "relnet", "c3net", "consensus"]
Background = Literal["regulators", "all"]
Device = Literal["cpu", "cuda"]
Preset = Literal["paper"]
TestPreset = Literal["scaled", "constant-sigma", "paper"]
TableFormat = Literal["tsv", "csv", "parquet", "sif", "graphml"]
EdgeFormat = Literal[TableFormat, "scenic", "beeline", "dream", "viper", "pyviper", "decoupler"]
Top = int | Literal["all"]


class _Default(int):
    """A number that can be told from an equal one that the caller gave."""


MISSING: MissingRule = "refuse"
DUPLICATES: DuplicateRule = "refuse"
TRANSFORM: Transform = "auto"
ESTIMATOR: EstimatorName = "bspline"
BINS: BinRule = "cube-root"
METHOD: MethodName = "clr"
BACKGROUND: Background = "regulators"
TEST_PRESET: TestPreset = "scaled"
DEVICE: Device = "cpu"
SEED = 0
TOP: int = _Default(100_000)
MIN_TARGETS = 5
FDR = 0.05
PERMUTATIONS = 50_000

MIN_SAMPLES = 4
MAX_GENES = 1_000_000
MAX_SAMPLES = 10_000_000


def from_keywords(kind: type[T], keywords: Mapping[str, Any]) -> T:
    """A dataclass of options, from those keywords that are its fields and are not None."""
    names = (field.name for field in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: keywords[name] for name in names if keywords.get(name) is not None})


class Shaped(Protocol):
    """A DataFrame, AnnData, DataArray, or NumPy, SciPy or Dask array."""

    @property
    def shape(self) -> tuple[float, ...]: ...


ExpressionLike = Union[PathLike, Shaped, Sequence[Sequence[float]], "xr.Dataset"]
TableLike = Union[PathLike, "pd.DataFrame"]
MiLike = Union[TableLike, "xr.DataArray"]
Genes = PathLike | Iterable[str]
Given = Genes | int | Literal["all"]
Covariates = PathLike | Sequence[str | float] | Shaped
