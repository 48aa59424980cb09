"""What editors, type checkers and users' own code see of the package."""

import doctest
import inspect
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import daskgrn as grn
from daskgrn.estimators.bspline import BSpline
from daskgrn.methods.aracne import Aracne
from daskgrn.pairs.matrix import PerRow

matplotlib.use("Agg")

PUBLIC = [getattr(module, name) for module in (grn, grn.plots) for name in module.__all__]
FUNCTIONS = [function for function in PUBLIC if inspect.isfunction(function)]
DATA = grn.simulate()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_is_typed_and_has_an_example_that_runs(function, tmp_path, monkeypatch):
    signature = inspect.signature(function)
    assert "Any" not in str(signature) and "**" not in str(signature)
    assert all(p.annotation is not p.empty for p in signature.parameters.values())
    monkeypatch.chdir(tmp_path)
    names = {"grn": grn, "data": DATA, "edges": grn.infer(DATA.expression)}
    (example,) = doctest.DocTestFinder().find(function, globs=names)
    result = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert result.attempted and not result.failed


PROGRAM = """
import numpy as np
import daskgrn as grn

x = np.ones((9, 9))
grn.infer(x, regulators=["a"], method="aracne", top="all", covariates=["donor"]).head()
grn.plots.roc(grn.evaluate("edges.tsv", "gold.tsv")).set_title("ROC")
grn.clr(grn.mutual_information("x.tsv", "knn", k=3)).sel(regulator="a")
grn.no_such_function()  # wrong
grn.infer(x, regulator=["a"])  # wrong
grn.infer(x, method="genie3")  # wrong
grn.ci_test(x, transfrom="none")  # wrong
grn.evaluate("edges.tsv", "gold.tsv").area  # wrong
"""


@pytest.mark.slow
def test_mypy_rejects_mistakes_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "program.py"]
    root = Path(grn.__file__).parents[1]
    printed = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    rejected = {int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line}
    assert rejected == {n for n, line in enumerate(PROGRAM.split("\n"), 1) if "# wrong" in line}


@dataclass(frozen=True)
class Quadrants:
    def prepare(self, values, names):
        return (np.sign(values - np.median(values, axis=1, keepdims=True)).astype(np.int64),)

    def tile(self, rows, columns, samples, upper):
        return (rows[0] @ columns[0].T / samples) ** 2

    def nanoseconds(self, samples, density):
        return samples


@dataclass(frozen=True)
class AboveTheMean:
    offset: float = 0.0

    def score(self, mi, context):
        means = mi.per_row(np.mean, 1)
        return mi.map_blocks(lambda b, m: b - m[:, None] + self.offset, PerRow(means))


def test_a_users_estimator_and_method(tmp_path):
    signs = np.sign(DATA.expression - DATA.expression.median()).to_numpy()
    mi = (signs.T @ signs / len(signs)) ** 2 * (1 - np.eye(200))
    expected = pd.DataFrame(mi - mi.mean(1)[:, None] + 1, *[DATA.expression.columns] * 2).stack()
    own = {"estimator": Quadrants(), "method": AboveTheMean(1), "top": "all"}
    edges = grn.infer(DATA.expression, store=tmp_path / "run.zarr", **own)
    assert len(edges) == 200 * 199 and "AboveTheMean, offset 1" in str(edges.attrs["summary"])
    found = edges.set_index(["regulator", "target"]).weight
    np.testing.assert_allclose(found, expected[found.index], atol=1e-6)
    tested = grn.infer(DATA.expression, fdr=0.05, bootstraps=2, **own)
    assert 0 < len(tested) < len(edges) and tested.support.max() == 1
    with pytest.raises(grn.InputError, match="estimator Quadrants, not bspline"):
        grn.infer(DATA.expression, store=tmp_path / "run.zarr")


def test_objects_equal_names_and_hold_their_own_options():
    named = grn.infer(DATA.expression, method="aracne", tau=0.1, order=3)
    assert grn.infer(DATA.expression, method=Aracne(tau=0.1), estimator=BSpline(order=3)).equals(
        named
    )
    with pytest.raises(grn.InputError, match="`order`"):
        grn.infer(DATA.expression, estimator=BSpline(), order=3)
