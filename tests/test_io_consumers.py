"""Each format is read by the tool that it is for. A test skips where its tool is absent."""

import numpy as np
import pandas as pd
import pytest

import daskgrn as grn

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

REGULATORS = ["A", "B", "C"]


@pytest.fixture
def expression():
    """Each regulator activates 30 targets and represses 10."""
    random = np.random.default_rng(0)
    levels = {name: random.normal(size=120) for name in REGULATORS}
    for name in REGULATORS:
        for n in range(40):
            sign = 1 if n < 30 else -1
            levels[f"{name}{n}"] = sign * levels[name] + random.normal(0, 0.4, 120)
    return pd.DataFrame(levels).add_prefix("cell", axis=0)


@pytest.fixture
def written(tmp_path, expression):
    def write(name, format):
        edges = grn.infer(expression, regulators=REGULATORS, top=120)
        grn.write_edges(edges, tmp_path / name, format, expression)
        return str(tmp_path / name)

    return write


def assert_activity_follows_the_regulators(activity, expression):
    assert all(activity[name].corr(expression[name]) > 0.7 for name in REGULATORS)


def test_decoupler(written, expression):
    decoupler = pytest.importorskip("decoupler")
    net = pd.read_csv(written("net.csv", "decoupler"))
    activity, _ = decoupler.mt.ulm(expression, net)
    assert_activity_follows_the_regulators(activity, expression)


@pytest.mark.isolated
@pytest.mark.parametrize("name", ["net.tsv", "net.csv", "net.parquet"])
def test_pyviper(written, expression, name):
    pyviper = pytest.importorskip("pyviper")
    interactome = pyviper.Interactome("net", written(name, "pyviper"))
    cells = pytest.importorskip("anndata").AnnData(expression)
    activity = pyviper.viper(cells, interactome, min_targets=10, return_as_df=True, verbose=False)
    assert_activity_follows_the_regulators(activity, expression)


@pytest.mark.isolated
@pytest.mark.parametrize("name", ["adjacencies.tsv", "adjacencies.csv"])
def test_pyscenic_modules(written, expression, name, monkeypatch):
    monkeypatch.setattr(np, "object", object, raising=False)  # pySCENIC 0.12.1 predates NumPy 1.24.
    files, steps = pytest.importorskip("pyscenic.cli.utils"), pytest.importorskip("pyscenic.utils")
    adjacencies = files.load_adjacencies(written(name, "scenic"))
    modules = steps.modules_from_adjacencies(adjacencies, expression)
    assert {module.transcription_factor for module in modules} == set(REGULATORS)
    for module in modules:
        assert all(gene.startswith(module.transcription_factor) for gene in module.genes)
