import numpy as np
import pandas as pd
import pytest
from reference import METHODS

import daskgrn as grn
from daskgrn.seeds import generator
from daskgrn.stats.bootstrap import subsample_size

TRUTH = grn.simulate(genes=60, samples=200, seed=1)
PAIR = ["regulator", "target"]


def is_true(edges):
    return pd.MultiIndex.from_frame(edges[PAIR]).isin(TRUTH.network.set_index(PAIR).index)


def test_support_is_the_share_of_subsamples_that_kept_the_edge():
    options = {"top": 150, "regulators": TRUTH.regulators}
    edges = grn.infer(TRUTH.expression, bootstraps=20, **options).set_index(PAIR)
    kept = np.zeros(150)
    for number in range(20):
        rows = generator(0, "subsample", number).choice(200, subsample_size(200), replace=False)
        repeat = grn.infer(TRUTH.expression.iloc[np.sort(rows)], **options)
        kept += edges.index.isin(repeat.set_index(PAIR).index)
    assert edges.support.tolist() == (kept / 20).tolist()
    assert edges.weight.tolist() == grn.infer(TRUTH.expression, **options).weight.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_true_edges_have_more_support(method):
    options = {"method": method, "regulators": TRUTH.regulators, "top": 150}
    edges = grn.infer(TRUTH.expression, bootstraps=4, **options)
    assert edges.support.between(0, 1).all()
    assert edges.support[is_true(edges)].mean() > edges.support[~is_true(edges)].mean()


def test_aracne_gives_a_consensus_network():
    edges = grn.infer(TRUTH.expression, method="aracne", bootstraps=12, undirected=True)
    assert (edges.support > 0).all() and edges.weight.is_monotonic_decreasing
    assert edges.sort_values("support").support_p_value.is_monotonic_decreasing
    assert edges.support_p_value.min() < 0.01


def batches(zeros, seed=0):
    """Independent genes, but for g10 and g11; the second half also follow a batch and an age."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"batch": rng.choice(list("abc"), 600), "age": rng.normal(50, 9, 600)})
    values = rng.normal(size=(600, 20))
    values[:, 11] += 1.5 * values[:, 10]
    values[:, 10:] += pd.get_dummies(table.batch).to_numpy() @ rng.normal(
        [[-2], [0], [2]], 1, (3, 10)
    )
    values[:, 10:] += table[["age"]].to_numpy() / 9 * 0.6
    values = np.maximum(values - np.quantile(values, zeros, axis=0), 0)
    table.index = [f"s{i}" for i in range(600)]
    return pd.DataFrame(values, table.index).add_prefix("g"), table


@pytest.mark.parametrize("zeros", [0, 0.6])
@pytest.mark.parametrize("estimator", ["bspline", "spearman", "knn"])
def test_edges_of_a_batch_disappear_and_true_ones_stay(zeros, estimator):
    values, table = batches(zeros)
    options = {"method": "relnet", "fdr": 0.01, "undirected": True, "estimator": estimator}
    assert len(grn.infer(values, **options)) > 20
    edges = grn.infer(values, covariates=table, **options)
    assert edges.iloc[0, :2].tolist() == ["g10", "g11"] and len(edges) <= 2


def test_covariate_files_as_users_save_them(tmp_path):
    values, table = batches(0)
    expected = grn.infer(values, covariates=table)
    numbered = table.assign(batch=table.batch.map({"a": 1, "b": 2, "c": 3}))
    forms = {
        "shuffled.tsv": table.sample(frac=1).to_csv(sep="\t", index_label="sample"),
        "european.csv": "Samples\n\n" + table.to_csv(sep=";", decimal=","),
        "short-header.tsv": numbered.to_csv(sep="\t", index_label=False),
        "names-last.csv": table.assign(name=table.index)[::-1].to_csv(index=False),
        "trailing-comma.csv": table.to_csv().replace("\n", ",\n"),
        "in-order.csv": table.to_csv(index=False),
    }
    for name, text in forms.items():
        (tmp_path / name).write_text(text)
        pd.testing.assert_frame_equal(grn.infer(values, covariates=tmp_path / name), expected)


def test_samples_named_by_number_are_matched_by_name():
    values, table = batches(0)
    expected = grn.infer(values, covariates=table)
    values.index = table.index = pd.Index(np.arange(1, 601))
    pd.testing.assert_frame_equal(grn.infer(values, covariates=table[::-1]), expected)


def test_bad_covariates():
    values, table = batches(0)
    cases = {
        "lacks the samples s0": table[1:],
        "599 rows for 600": table.batch.tolist()[1:],
        "age is missing for s2": table.assign(age=table.age.mask(table.index == "s2")),
        "Leave out names": table.assign(barcode=table.index + "x"),
    }
    for words, covariates in cases.items():
        with pytest.raises(grn.InputError, match=words):
            grn.infer(values, covariates=covariates)
