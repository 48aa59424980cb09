import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from daskgrn import InputError, simulate
from daskgrn.cli import cli
from daskgrn.evaluation import simulator


def test_the_seed_decides_everything():
    first = simulate(seed=3)
    assert first.expression.equals(simulate(seed=3).expression)
    assert first.network.equals(simulate(seed=3, samples=20, counts=True).network)
    assert not first.network.equals(simulate(seed=4).network)


def test_the_network_has_hubs_and_shows_in_the_data():
    data = simulate(genes=1000)
    network = data.network
    assert set(network.regulator) == set(data.regulators)
    assert not (network.regulator == network.target).any() and not network.duplicated().any()
    degrees = network.regulator.value_counts()
    assert degrees.max() > 5 * degrees.median()
    strength = data.expression.corr().abs()
    linked = [strength.at[r, t] for r, t in zip(network.regulator, network.target, strict=True)]
    assert np.median(linked) > 5 * np.median(strength)


def test_counts_look_like_single_cells():
    counts = simulate(genes=1000, counts=True).expression.to_numpy()
    assert counts.dtype.kind == "i" and counts.min() == 0
    assert 0.6 < (counts == 0).mean() < 0.9
    assert counts.mean() == pytest.approx(0.5, rel=0.1)
    assert counts.sum(1).max() > 4 * counts.sum(1).min()


@pytest.mark.parametrize("counts", [False, True])
def test_the_command_writes_what_the_function_returns(tmp_path, counts):
    folder = tmp_path / "new" / "data"
    arguments = ["simulate", "-o", str(folder), "--genes", "30", *["--counts"] * counts]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    data = simulate(genes=30, counts=counts)
    assert (pd.read_csv(folder / "expression.tsv", sep="\t") == data.expression).all(axis=None)
    assert (folder / "tfs.txt").read_text().split() == data.regulators
    assert len((folder / "gold.tsv").read_text().splitlines()) == len(data.network)


def test_a_failed_write_changes_nothing(tmp_path, monkeypatch):
    def disk_full(_, path):
        path.write(b"half")
        raise OSError("full")

    (tmp_path / "expression.tsv").write_text("old")
    monkeypatch.setattr(simulator, "_write_matrix", disk_full)
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(OSError, match="full"):
            simulate(genes=10).write(folder)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"expression.tsv": "old"}
    with pytest.raises(InputError, match="new folder"):
        simulate(genes=10).write(tmp_path / "expression.tsv")


@pytest.mark.parametrize(
    "options", [{"genes": 1}, {"genes": 10**9}, {"samples": 10**9}, {"noise": -1}, {"seed": 0.5}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        simulate(**options)


def test_the_demo_does_far_better_than_chance():
    printed = CliRunner().invoke(cli, ["demo"], catch_exceptions=False).stdout
    auprc, chance = re.search(r"AUPRC +(\S+) +\(chance (\S+)\)", printed).groups()
    assert float(auprc) > 5 * float(chance)
