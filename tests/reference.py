"""Values from independent tools; see data/reference/README.md."""

from pathlib import Path
from typing import get_args

import pandas as pd
import xarray as xr

from daskgrn import options

ESTIMATORS, METHODS = get_args(options.EstimatorName), get_args(options.MethodName)
TRANSFORMS, EDGE_FORMATS = get_args(options.Transform), get_args(options.EdgeFormat)
REFERENCE = Path(__file__).parent / "data" / "reference"


def reference_expression(kind="continuous"):
    return pd.read_csv(REFERENCE / kind / "expression.tsv", sep="\t")


def reference_matrix(path):
    table = pd.read_csv(REFERENCE / path, sep="\t", index_col=0)
    return xr.DataArray(table.rename_axis(index="regulator", columns="target"))
