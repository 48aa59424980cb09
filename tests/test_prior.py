"""Networks from a prior, and scores that give it no credit."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import daskgrn as grn
from daskgrn.estimators.correlation import Pearson
from daskgrn.evaluation.curves import Curve
from daskgrn.io.edges.reader import read_network
from daskgrn.pairs.job import MiJob
from daskgrn.preprocess.loading import load_expression
from daskgrn.prior import regression

ENDS = ["regulator", "target"]
REGULATORS = [f"R{n}" for n in range(8)]


def hidden_activities(seed=0):
    """Each regulator has 20 targets. Only the last one's own expression shows its activity."""
    rng = np.random.default_rng(seed)
    activity = rng.normal(size=(80, 8))
    genes = {name: rng.normal(size=80) for name in [*REGULATORS, *(f"N{n}" for n in range(60))]}
    genes["R7"] = activity[:, 7] + rng.normal(0, 0.3, 80)
    edges = [(f"R{n % 8}", f"T{n}") for n in range(160)]
    genes |= {f"T{n}": activity[:, n % 8] + rng.normal(0, 0.8, 80) for n in range(160)}
    return pd.DataFrame(genes), pd.DataFrame(edges, columns=ENDS)


DATA, TRUE = hidden_activities()
PRIOR, HELD_OUT = TRUE[:120], TRUE[120:]


def weights(data=DATA, prior=PRIOR, **options):
    return grn.infer(data, prior=prior, top="all", **options).set_index(ENDS).weight.sort_index()


def test_new_targets_are_found_where_expression_alone_fails():
    edges = grn.infer(DATA, prior=PRIOR)
    assert set(edges.regulator) == set(REGULATORS)
    assert set(map(tuple, edges.loc[edges.in_prior, ENDS].values)) == set(map(tuple, PRIOR.values))
    assert grn.evaluate(edges, HELD_OUT).auprc > 0.95
    assert grn.evaluate(grn.infer(DATA, regulators=REGULATORS), HELD_OUT).auprc < 0.4
    checked = edges.attrs["summary"]["prior"]
    assert checked["data_helps"] and checked["auprc"] > 0.95 and checked["baseline"] < 0.15
    assert edges.weight.sum() == pytest.approx(len(PRIOR), rel=0.05)  # They are chances.


def test_false_edges_of_the_prior_rank_below_its_true_ones():
    false = PRIOR.assign(regulator=np.random.default_rng(0).choice(REGULATORS, len(PRIOR)))
    both = pd.concat([PRIOR, false]).drop_duplicates()
    found = weights(prior=both)[pd.MultiIndex.from_frame(both)].to_numpy()
    is_true = np.arange(len(both)) < len(PRIOR)
    assert Curve.of(found, is_true, len(both), len(PRIOR)).auroc() > 0.98


@pytest.mark.parametrize("max_examples", [4096, 70])
def test_predictions_equal_refitting_without_each_gene(monkeypatch, max_examples):
    for name, value in {"MAX_EXAMPLES": max_examples, "BLOCK_WIDTH": 16, "BLOCK_HEIGHT": 3}.items():
        monkeypatch.setattr(regression, name, value)
    monkeypatch.setattr(regression, "MIN_OTHERS", 20)
    monkeypatch.setattr(regression, "MAX_OTHERS", 20)
    rng, expression = np.random.default_rng(0), load_expression(DATA)
    points = rng.normal(size=(DATA.shape[1], 6)).astype("f4")
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    known = (rng.random((8, len(points))) * (rng.random((8, len(points))) < 0.08)).astype("f4")
    examples = regression.Examples.drawn(sparse.csr_array(known), expression.genes, 0)
    mi = MiJob(expression, np.arange(8), Pearson()).tiles()
    found = regression.deviations(mi, points, examples, 0.3).reindex_like(mi).to_numpy()
    regions = regression._regions(points, np.arange(len(points)), examples.counts > 0)
    assert (len(regions) > 1) == (max_examples == 70)
    kernel = np.exp(3 * (points @ points.T - 1.0)).astype(float)
    for region in regions:
        for gene in region:
            others = np.setdiff1d(examples.genes, gene)
            near = np.intersect1d(others, region)
            centred = known[:, near] - known[:, others].mean(1, keepdims=True)
            factors = np.linalg.solve(kernel[near][:, near] + 0.3 * np.eye(len(near)), centred.T)
            np.testing.assert_allclose(found[:, gene], kernel[gene, near] @ factors, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_run_says_when_the_data_adds_nothing(caplog, seed):
    shuffled = DATA.set_axis(np.random.default_rng(seed).permutation(DATA.columns), axis=1)
    with caplog.at_level(logging.WARNING, "daskgrn"):
        summary = grn.infer(shuffled, prior=PRIOR).attrs["summary"]
    assert not summary["prior"]["data_helps"] and "adds nothing" in caplog.text
    assert "adds nothing" in summary["Cross-validation"]


def test_regulators_that_the_prior_lacks_get_their_share_of_any_cut():
    options = {"prior": PRIOR[PRIOR.regulator != "R7"], "regulators": REGULATORS}
    edges = grn.infer(DATA, top=120, **options)
    own = edges[edges.regulator == "R7"]
    assert len(edges) == 120 and len(own) == 15 and not own.in_prior.any()
    assert set(own.target) <= set(TRUE.target[TRUE.regulator == "R7"])
    assert edges.weight.is_monotonic_decreasing


def test_one_regulator_as_from_a_single_chip_experiment():
    edges = grn.infer(DATA, prior=PRIOR[PRIOR.regulator == "R0"], top=20)
    assert set(edges.target) == set(TRUE.target[TRUE.regulator == "R0"])


def test_every_form_of_a_gold_standard_gives_the_same(tmp_path):
    matrix = pd.crosstab(PRIOR.target, PRIOR.regulator)
    matrix.to_csv(tmp_path / "matrix.csv")
    PRIOR.assign(label=1).to_csv(tmp_path / "dream.tsv", sep="\t", header=False, index=False)
    PRIOR.assign(sign=["+", "-"] * 60).to_csv(tmp_path / "signs.csv", index=False)
    non_edges = HELD_OUT.assign(label=0)
    forms = [tmp_path / name for name in ("matrix.csv", "dream.tsv", "signs.csv")]
    forms += [matrix.T, PRIOR.map(str.lower), pd.concat([PRIOR, PRIOR[::-1]])]
    forms += [pd.concat([PRIOR.assign(label=1), non_edges]), PRIOR.assign(weight=[7, -7] * 60)]
    forms += [
        PRIOR.assign(
            tf_name=PRIOR.regulator, gene_name=PRIOR.target, regulator="x", target=range(120)
        ).astype(str)
    ]
    expected = weights()
    for form in forms:
        pd.testing.assert_series_equal(weights(prior=form), expected)


def test_weak_edges_of_the_prior_count_for_less():
    false = pd.DataFrame({"regulator": "R0", "target": PRIOR.target[PRIOR.regulator == "R1"]})
    lured = pd.MultiIndex.from_product([["R0"], HELD_OUT.target[HELD_OUT.regulator == "R1"]])
    found = [
        weights(prior=pd.concat([PRIOR.assign(score=9), false.assign(score=score)]))[lured].mean()
        for score in (9, 0.5)
    ]
    assert found[1] < found[0] / 4


@settings(max_examples=4)
@given(st.integers(0, 99))
def test_the_order_of_genes_and_samples_does_not_matter(seed):
    mixed = DATA.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    pd.testing.assert_series_equal(weights(mixed), weights(), atol=1e-3)


def test_tiles_stores_and_clusters_give_the_same_bits(monkeypatch, tmp_path, on_cluster, caplog):
    expected, store = weights(), tmp_path / "run.zarr"
    monkeypatch.setattr("daskgrn.execution.plan.LONGEST_SIDE", 48)
    with on_cluster():
        assert weights(store=store).equals(expected)
    with caplog.at_level(logging.INFO, "daskgrn"):
        assert weights(store=store).equals(expected) and "Prior: 1 of 1 pieces" in caplog.text
    for other in {"prior": TRUE}, {"method": "relnet"}, {"background": "all"}:
        assert weights(store=store, **other).equals(weights(**other))
    assert grn.store_status(store).complete


def test_with_other_options():
    data = DATA.assign(flat=1.0)
    prior = pd.concat([PRIOR, pd.DataFrame([("R0", "flat"), ("R0", "R0")], columns=ENDS)])
    edges = grn.infer(data, prior=prior, transform="none", per_regulator=20, bootstraps=3)
    assert len(edges.merge(TRUE)) > 150 and edges.support.mean() > 0.9
    assert (grn.infer(DATA, prior=PRIOR, fdr=0.05).q_value <= 0.05).all()
    assert "flat" not in set(grn.infer(data, prior=prior, transform="none", top="all").target)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": PRIOR[:3]}, "Only 3 of"),
        ({"prior": PRIOR.assign(target="x" + PRIOR.target)}, "Only 0 of.*xT0"),
        ({"prior": PRIOR.assign(label=0)}, "no edges"),
        ({"prior": pd.DataFrame({"regulator": "R0", "target": DATA.columns})}, "nearly every gene"),
        ({"prior": PRIOR, "undirected": True}, "direction"),
        ({"prior": "absent.tsv"}, "absent.tsv"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(grn.InputError, match=message):
        grn.infer(DATA, **options)


def test_scores_give_no_credit_for_the_prior(tmp_path):
    edges = grn.infer(DATA, prior=PRIOR, top="all")
    echo = edges[edges.in_prior]
    nothing = grn.evaluate(echo, TRUE)
    assert (nothing.true_edges, nothing.prior_pairs, nothing.ranked_pairs) == (40, 120, 0)
    assert nothing.auprc == pytest.approx(nothing.chance) and "Not judged" in repr(nothing)
    grn.write_edges(edges, tmp_path / "marked.csv")
    grn.write_edges(edges, tmp_path / "plain.tsv", "beeline")
    expected = grn.evaluate(edges, TRUE).auprc
    assert grn.evaluate(tmp_path / "marked.csv", TRUE).auprc == pytest.approx(expected)
    assert grn.evaluate(tmp_path / "plain.tsv", TRUE, prior=PRIOR).auprc == pytest.approx(expected)
    with pytest.raises(grn.InputError, match="all in the prior"):
        grn.evaluate(edges, PRIOR)


@pytest.mark.parametrize(
    ("text", "expected", "signed"),
    [
        ("A\tB\nA\tC\n", [1, 1], False),
        ("TF,target,importance\nA,B,3\nA,C,2\n", [3, 2], False),
        ("source,target,weight,PMID\nA,B,1,12\nA,C,-1,13\n", [1, -1], True),
        ("tf,confidence,target,mor\nA,A,B,1\nA,B,C,-1\n", [1, -1], True),
        ("A\tB\tUnknown\t123\nA\tC\tRepression\t456\n", [1, -1], True),
        ("Gene1,Gene2,Type\nA,B,+\nA,C,-\n", [1, -1], True),
        ("regulator,target,weight,correlation\nA,B,3,0\nA,C,2,-0.1\n", [3, -2], True),
        ("regulator,target,mor,likelihood\nA,B,0.3,1\nA,C,-0.2,0.5\n", [1, -0.5], True),
        (
            "source,target,is_stimulation,is_inhibition\nA,B,True,True\nA,C,False,True\n",
            [1, -1],
            True,
        ),
        ("regulator,target,pvalue\nA,B,0.01\nA,C,0.5\n", [1, 1], False),
        ("target,A,D\nB,2,0\nC,-1,0\nE,0,0\n", [2, -1], True),
    ],
)
def test_published_networks_keep_their_weights_and_signs(tmp_path, text, expected, signed):
    (tmp_path / "net.txt").write_text(text)
    edges = read_network(tmp_path / "net.txt")
    assert edges[ENDS].values.tolist() == [["A", "B"], ["A", "C"]]
    assert (edges.weight.tolist(), edges.attrs["signed"]) == (expected, signed)
