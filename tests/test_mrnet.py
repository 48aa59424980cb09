"""MRNET's early stop: the edges are those of the whole selection."""

from dataclasses import dataclass
from unittest.mock import patch

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_networks import labelled, matrices, symmetric

import daskgrn as grn
from daskgrn.methods import mrnet

TRUTH = grn.simulate(genes=150, samples=80)
JOB = {"expression": TRUTH.expression, "estimator": "pearson", "method": "mrnet"}


def stopping_early():
    return patch.multiple(mrnet, _REGULATORS_PER_STEP=0, _SPARE_STEPS=1)


def selecting_all():
    return patch.multiple(mrnet, _REGULATORS_PER_STEP=10**9)


def assert_same_edges(job):
    with selecting_all():
        expected = job()
    with stopping_early():
        pd.testing.assert_frame_equal(job(), expected, check_exact=True)


@given(
    matrices(),
    st.integers(1, 60),
    st.sampled_from([{}, {"undirected": True}, {"per_regulator": 1}, {"per_regulator": 3}]),
    st.sampled_from(["as it is", "negative", "lopsided"]),
)
def test_the_top_edges_are_those_of_the_whole_selection(case, top, options, kind):
    mi = case[2] - 0.125 * (kind == "negative")
    if kind == "lopsided":
        mi = mi * np.random.default_rng(top).choice([0.5, 1, 2], mi.shape).astype(mi.dtype)
    assert_same_edges(lambda: grn.network(mi, method="mrnet", top=top, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"top": 100, "fdr": 0.01},
        {"top": 1000, "pvalue": 1e-6},
        {"top": 100, "undirected": True, "bootstraps": 2},
        {"per_regulator": 2, "regulators": TRUTH.regulators},
        {"top": 50, "prior": TRUTH.network},
        {"top": 50, "time": "t", "regulators": TRUTH.regulators},
        {"top": 50, "time": "t", "fdr": 0.9},
    ],
    ids=lambda options: " ".join(options),
)
def test_with_the_options_of_infer(options):
    if "time" in options:
        times = pd.DataFrame({"t": np.arange(80)}, TRUTH.expression.index)
        options = options | {"sample_table": times}
    assert_same_edges(lambda: grn.infer(**JOB, **options))


def test_ties_go_to_the_earlier_gene_across_vectors():
    mi = symmetric(np.random.default_rng(0).choice([1, 2, 8], (100, 100), p=[0.7, 0.2, 0.1]) / 8)
    np.testing.assert_array_equal(grn.mrnet(labelled(mi)), naive.mrnet(mi, range(100)))


def test_few_edges_take_few_steps_and_lazy_scores_take_all(monkeypatch):
    taken, select = [], mrnet._select_each

    def counting(*arguments):
        taken.append(np.count_nonzero(scores := select(*arguments)))
        return scores

    monkeypatch.setattr(mrnet, "_select_each", counting)
    mi = grn.mutual_information(TRUTH.expression).compute()
    with stopping_early():
        grn.network(mi, method="mrnet", top=20)
        few, whole = sum(taken), grn.mrnet(mi).values
    assert few < (sum(taken) - few) / 2
    np.testing.assert_allclose(whole, naive.mrnet(mi.values.astype(float), range(150)), atol=1e-7)


def test_partial_scores_in_a_store_serve_only_their_own_cut(tmp_path):
    with selecting_all():
        expected = grn.infer(**JOB, top="all")
    # The last finds the whole scores, and takes them.
    for top, stages in (10, 1), (10, 1), (200, 2), ("all", 3), (30, 3):
        with stopping_early():
            edges = grn.infer(**JOB, top=top, store=tmp_path / "run.zarr")
        best = expected if top == "all" else expected[:top]
        pd.testing.assert_frame_equal(edges, best, check_exact=True)
        assert len(list(tmp_path.glob("run.zarr/work/mrnet*/c"))) == stages
    assert grn.store_status(tmp_path / "run.zarr").complete


@dataclass(frozen=True)
class Weakest(mrnet.Mrnet):
    def score(self, mi, context):
        return super().score(mi, context).map_blocks(lambda block: (block > 0) * (9 - block))


def test_a_subclass_gets_whole_scores():
    assert_same_edges(lambda: grn.infer(**JOB | {"method": Weakest()}, top=10))
