"""`ci_test` and `daskgrn citest`, as users call them."""

import logging
import tracemalloc

import dask
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import daskgrn as grn
from daskgrn.execution.workspace import open_workspace
from daskgrn.preprocess.loading import load_expression
from daskgrn.stats.independence import batches, cost
from daskgrn.stats.independence.citest import IndependenceTest
from daskgrn.stats.independence.selection import CANDIDATES, choose_given
from daskgrn.stats.independence.terms import ranked_genes

OWN = ["statistic", "p_value", "p_max", "reliability", "permutations"]
FEW = 999


@pytest.fixture(scope="module")
def data():
    """A chain a → b → c, a curved link d → e, and three unrelated genes."""
    noise = np.random.default_rng(0).normal(size=(120, 8))
    frame = pd.DataFrame(noise, columns=list("abcdefgh"))
    frame["b"] += 1.5 * frame.a
    frame["c"] += frame.b
    frame["e"] = frame.d**2 + frame.e / 2
    return frame


@pytest.fixture(scope="module")
def everything(data):
    return grn.ci_test(data, permutations=FEW)


def ask(data, *pairs, **options):
    return grn.ci_test(data, pairs=pairs, **{"permutations": FEW, **options})


def same(first, second):
    assert_frame_equal(first, second, check_exact=True)


def test_direct_links_come_first(everything):
    assert " ".join(everything.columns) == (
        "gene_a gene_b statistic p_value q_value p_max reliability reliable permutations"
    )
    assert len(everything) == 28
    top = everything.head(3)
    assert set(top.gene_a + top.gene_b) == {"ab", "bc", "de"}
    assert (top.p_value == 1 / (FEW + 1)).all() and top.statistic.is_monotonic_decreasing
    assert everything.reliable.tolist() == [True] * 3 + [False] * 25
    assert (everything.p_value[3:] <= 0.05).sum() <= 3  # Of 25 true nulls.


def test_q_values_are_benjamini_hochberg(everything):
    steps = everything.p_value * 28 / np.arange(1, 29)
    np.testing.assert_allclose(everything.q_value, np.minimum.accumulate(steps[::-1])[::-1])


def test_a_result_depends_on_the_pair_and_seed_alone(data, everything):
    rows = everything.iloc[[20, 0, 7]].reset_index(drop=True)
    backwards = list(zip(rows.gene_b, rows.gene_a, strict=True))
    found = ask(data, *backwards)
    same(found[OWN], rows[OWN])
    assert found.gene_a.tolist() == rows.gene_b.tolist()
    assert ask(data, *backwards, seed=1).p_value[0] != found.p_value[0]


def test_batches_threads_and_a_cluster_give_the_same_bytes(
    data, everything, on_cluster, monkeypatch
):
    monkeypatch.setattr(batches, "BATCH_SECONDS", 0.02)
    monkeypatch.setattr(batches, "HELD_VALUES", 1)
    for threads in (1, 4):
        with dask.config.set(num_workers=threads):
            same(grn.ci_test(data, permutations=FEW), everything)
    with on_cluster():
        same(grn.ci_test(data, permutations=FEW), everything)


def test_units_do_not_matter(data, everything):
    rescaled = grn.ci_test((data + 50) * np.logspace(-8, 8, 8), permutations=FEW, transform="none")
    assert_frame_equal(rescaled, everything, rtol=1e-6)


def test_given_decides_what_is_explained_away(data, tmp_path):
    (tmp_path / "given.txt").write_text("b\na\n")
    for given in (["b"], tmp_path / "given.txt", 1, 50, "all", None):
        assert ask(data, ("a", "c"), given=given).p_value[0] > 0.05
    for given in (["f", "g"], ["a", "c"], [], 0):
        assert ask(data, ("a", "c"), given=given).p_value[0] == 1 / (FEW + 1)
    subset = ask(data[["a", "b", "c", "f"]], ("a", "c"), given="all")
    assert_frame_equal(ask(data, ("a", "c"), given=["b", "f"]), subset)


def test_a_file_named_all_needs_its_folder(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all").write_text("f\n")
    same(ask(data, ("a", "c"), given="./all"), ask(data, ("a", "c"), given=["f"]))
    same(ask(data, ("a", "c"), given="all"), ask(data, ("a", "c"), given=list(data)))


def test_a_store_tells_the_default_from_a_number(data, tmp_path):
    ask(data, ("a", "c"), store=tmp_path / "store")
    with pytest.raises(grn.InputError, match="given"):
        ask(data, ("a", "c"), given=CANDIDATES, store=tmp_path / "store")


def modules(genes, size):
    """Every `size`-th gene regulates those up to the next."""
    values = np.random.default_rng(0).normal(size=(100, genes))
    targets = np.flatnonzero(np.arange(genes) % size)
    values[:, targets] += values[:, targets - targets % size]
    return pd.DataFrame(values).rename(columns=str)


@pytest.mark.parametrize("size", [10, 50])
def test_siblings_are_indirect_in_a_large_genome(size):
    found = ask(modules(1_000, size), *((g, g + 1) for g in range(1_000) if g % 10 in (1, 3)))
    assert (found.p_value <= 0.05).mean() <= 0.08


def test_regulators_are_direct_in_a_large_genome():
    links = [(g - g % 10, g) for g in range(1_000) if g % 10 in (1, 3)]
    assert (ask(modules(1_000, 10), *links).p_value <= 0.05).mean() >= 0.9


def test_a_common_child_makes_no_link():
    z, x, y, child = np.random.default_rng(0).normal(size=(4, 100, 100))
    found = ask(np.hstack([x, y, child + x + y, z]), *((g, g + 100) for g in range(100)))
    assert (found.p_value <= 0.05).mean() <= 0.08


def test_z_holds_the_shared_causes_alone():
    genes = np.random.default_rng(0).normal(size=(30, 250))
    e, f, z, w, own = genes[:5]
    for x, y, causes in (
        (z + own + e, z + f, {0}),
        (*driven(z, e, f), {0}),
        (np.exp(z) * e, np.exp(z) * f, {0}),
        (z + w + e, z - w + f, {0, 1}),
        (own + e, f, set()),
    ):
        ranked = ranked_genes([np.vstack([x, y, genes[2:]])], 250)
        assert set(choose_given(ranked, *np.split(np.arange(30), [1, 2]))[0] - 2) == causes


@pytest.mark.parametrize("counts", [False, True])
def test_the_default_ignores_gene_order_direction_and_other_pairs(counts):
    genome = modules(300, 10)
    if counts:  # Many genes then tie, in MI and in their gains.
        genome = (genome.head(30) > 1).astype(float)
    pairs = [(str(gene), str(gene + 1)) for gene in range(20)]
    found = ask(genome, *pairs, (list(genome)[50:55], "60"))[OWN].head(20)
    shuffled = genome.sample(frac=1, axis=1, random_state=0)
    same(ask(shuffled, *(pair[::-1] for pair in pairs))[OWN], found)
    same(ask(genome, pairs[0])[OWN], found.head(1))


@pytest.mark.parametrize("shape", [(10, 2), (10, 300), (25, 3)])
def test_the_default_works_on_the_smallest_data(shape):
    values = np.random.default_rng(0).normal(size=shape)
    assert np.isfinite(ask(values + 3 * values[:, -1:], (0, 1))[OWN]).all(axis=None)


def test_neighbours_do_not_depend_on_the_other_pairs(data):
    together = ask(data, ("a", "c"), ("d", "e"), ("b", "h"), given=2)
    same(ask(data, ("a", "c"), given=2)[OWN], together[OWN].head(1))


def test_edges_keep_their_rows_and_a_repeat_counts_once(data, tmp_path):
    edges = pd.DataFrame({"regulator": list("bfa"), "target": list("agb"), "weight": [3, 2, 1]})
    found = grn.ci_test(data, pairs=edges, permutations=FEW)
    assert found.gene_a.tolist() == list("bfa")
    assert found.q_value[0] == found.q_value[2] == 2 / (FEW + 1)
    edges.to_csv(tmp_path / "edges.tsv", sep="\t", index=False)
    found.to_csv(tmp_path / "tests.tsv", sep="\t", index=False)
    for pairs in (tmp_path / "edges.tsv", tmp_path / "tests.tsv", found, edges.values[:, :2]):
        same(grn.ci_test(data, pairs=pairs, permutations=FEW), found)
    with open_workspace() as workspace:
        same(IndependenceTest(load_expression(data), edges, permutations=FEW).run(workspace), found)
        none = IndependenceTest(load_expression(data), edges.head(0)).run(workspace)
    assert none.empty and list(none.columns) == list(found.columns)


def test_constant_and_duplicate_genes(data):
    found = ask(data.assign(flat=3.0), ("a", "b"), ("a", "flat"))
    assert_frame_equal(found.head(1), ask(data, ("a", "b")))
    assert found.loc[1, ["p_value", "q_value", "permutations"]].tolist() == [1, 1, 0]
    copied = ask(data.assign(copy=data.a), ("a", "copy"), ("a", "f"))
    assert copied.p_value[0] == 1 / (FEW + 1) and np.isfinite(copied[OWN]).all(axis=None)


def test_sparse_input_equals_dense():
    counts = np.random.default_rng(0).poisson(0.3, (60, 4)).astype(float)
    counts[:, 3] = np.arange(60) == 7
    dense = grn.ci_test(counts, permutations=FEW)
    same(grn.ci_test(sparse.csr_array(counts), permutations=FEW), dense)
    assert np.isfinite(dense[OWN]).all(axis=None)


def test_gene_sets(data, tmp_path):
    sets = {"up": ["a", "f", "unmeasured"], "down": ["c", "g"], "middle": ["b", "h"]}
    found = grn.ci_test(data, sets=sets, permutations=FEW)
    linked = found[found.q_value < 0.05]
    assert set(linked.gene_a + " " + linked.gene_b) == {"up middle", "down middle"}
    lines = ("\t".join([name, "", *genes]) for name, genes in sets.items())
    (tmp_path / "sets.gmt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    same(grn.ci_test(data, sets=tmp_path / "sets.gmt", permutations=FEW), found)
    inline = ask(data, (["f", "a"], ["c", "g"]))
    assert inline.gene_a[0] == "a+f"
    same(inline[OWN], ask(data, ("up", "down"), sets=sets)[OWN])
    assert ask(data, ("up", "down"), sets=sets, given=[]).p_value[0] == 1 / (FEW + 1)


def test_genes_in_both_sets_are_left_out_of_both(data):
    found = ask(data, (["a", "b"], ["b", "c"]), (["a", "b"], "a"))
    same(found[OWN].head(1), ask(data, ("a", "c"))[OWN])
    assert found.permutations[1] == 0


def test_the_papers_grid_works_on_its_own_scale(data):
    found = ask(data / 10, ("b", "c"), ("f", "g"), preset="paper")
    assert found.p_value[0] < 0.01 < found.p_value[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pairs": [("a", "nobody")]}, "lacks: nobody"),
        ({"pairs": [("a", "a")]}, "against itself"),
        ({"pairs": ("a", "b")}, "list of pairs"),
        ({"pairs": [("a", [])]}, "empty"),
        ({"pairs": 5}, "`pairs` must be"),
        ({"given": ["nobody"]}, "nobody"),
        ({"given": -1}, "`given` must be"),
        ({"given": 0.5}, "`given` must be"),
        ({"sets": ["a"]}, "`sets` must be"),
        ({"sets": {"one": ["a"]}}, "two gene sets"),
        ({"sets": {"one": ["nobody"]}}, "No set"),
        ({"sets": "absent.gmt"}, "absent.gmt"),
        ({"permutations": 0}, "permutations"),
        ({"preset": "best"}, "preset"),
    ],
)
def test_mistakes_are_named(data, options, words):
    with pytest.raises(grn.InputError, match=words):
        grn.ci_test(data, **options)


@pytest.mark.parametrize(
    ("shape", "given", "words"),
    [
        ((20_000, 25), "all", "Leave `given` out"),
        ((20_000, 25), 11, "10 neighbours"),
        ((5, 4), None, "at least 10"),
        ((12, 7_000), None, "top edges"),
    ],
)
def test_jobs_out_of_range_are_refused(shape, given, words):
    with pytest.raises(grn.InputError, match=words):
        grn.ci_test(np.random.default_rng(0).normal(size=shape), given=given)


def test_jobs_too_long_or_too_large_for_this_machine_are_refused(monkeypatch):
    values = np.random.default_rng(0).normal(size=(2_000, 1_500))
    with dask.config.set(num_workers=1), pytest.raises(grn.InputError, match="days"):
        grn.ci_test(values, given="all")
    monkeypatch.setattr(cost, "memory", lambda: 10**8)
    with pytest.raises(grn.InputError, match="GB"):
        grn.ci_test(values[:, :30], given="all")
    monkeypatch.setattr(cost, "memory", lambda: 10**6)
    with pytest.raises(grn.InputError, match="GB"):
        grn.ci_test(values[:, :3])


def test_the_estimate_comes_first_and_a_failure_names_its_genes(data, monkeypatch, caplog):
    monkeypatch.setattr(batches, "judge_pair", lambda *_: 1 / 0)
    monkeypatch.setattr(cost, "WORTH_TELLING_SECONDS", 1)
    with caplog.at_level(logging.INFO, "daskgrn"), pytest.raises(grn.RunError, match="a and b"):
        ask(data, ("a", "b"), permutations=10**8)
    assert "Estimated time" in caplog.text


def test_the_command_equals_the_function(data, daskgrn, tmp_path):
    data.to_csv(tmp_path / "data.tsv", sep="\t", index=False)
    (tmp_path / "edges.tsv").write_text("regulator\ttarget\tweight\na\tb\t2\na\tc\t1\n")
    daskgrn("citest", "data.tsv", "-o", "tests.tsv", "--pairs", "edges.tsv", "--given", 2)
    expected = grn.ci_test(data, pairs=[("a", "b"), ("a", "c")], given=2)
    assert_frame_equal(pd.read_csv(tmp_path / "tests.tsv", sep="\t"), expected, check_dtype=False)
    assert expected.permutations[0] == 50_000


def driven(z, e, f):
    sigma = 0.5 * np.exp(0.6 * z)
    return np.sin(1.5 * z) + z**2 / 2 + sigma * e, z**2 + sigma * f


def mostly_zero(z, e, f):
    return np.maximum(z / 2 + e - 1, 0), np.maximum(z / 2 + f - 1, 0)


def rejected(model, correlation, repeats, unrelated=0, **options):
    found = []
    for seed in range(repeats):
        z, e, other, *rest = np.random.default_rng(seed).normal(size=(3 + unrelated, 250))
        x, y = model(z, e, correlation * e + np.sqrt(1 - correlation**2) * other)
        frame = pd.DataFrame({"x": x, "y": y, "z": z} | {f"u{i}": u for i, u in enumerate(rest)})
        found.append(ask(frame, ("x", "y"), seed=seed, **options).p_value[0])
    return np.mean(np.array(found) <= 0.05)


def test_power_and_the_need_for_the_sigma_model():
    assert rejected(driven, 0.45, 20) >= 0.8
    assert rejected(driven, 0, 20, preset="constant-sigma") >= 0.5


def test_a_tight_shared_driver_is_regressed_out():
    values = np.random.default_rng(0).normal(size=(250, 12))
    values[:, :6] = values[:, 6:7] + 0.03 * values[:, :6]
    frame = pd.DataFrame(values, columns=list("abcdefzuvwxy"))
    assert ask(frame, ("a", "b"), ("c", "d"), ("e", "f"), given=list("zuvwxy")).q_value.min() > 0.05


def switched(cells, genes):
    """Sparse counts. Gene 0 is on in half of the cells, and the others are nearly 0 elsewhere.

    The last gene follows gene 1.
    """
    random = np.random.default_rng(0)
    means = random.gamma(2, 8, (cells, genes))
    means[:, 0], means[:, -1] = 30, means[:, 1]
    return sparse.csr_array(random.poisson(0.01 + means * (random.random((cells, 1)) < 0.5)))


def test_many_cells_need_no_matrix_of_their_pairs():
    counts = switched(30_000, 8)
    ask(counts[:3_000], (1, 2))  # Compiles the kernels.
    tracemalloc.start()
    with dask.config.set(num_workers=1):  # The estimate is for one thread.
        found = ask(counts, (1, 7), (1, 2), (3, 4), (5, 6), permutations=50_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < cost.low_rank_cost(30_000, 50_000, 2, 1).bytes
    assert found.p_value[0] == 1 / 50_001
    # The residuals' skew depends on gene 0, which alone would make these look direct.
    assert found.p_value[1:].min() > 0.01


@pytest.mark.parametrize("given", [[0], "all", 2])
def test_a_small_z_of_ones_own_works_on_many_cells(given):
    found = ask(switched(12_000, 6), (1, 2), ([1, 2], [3, 4]), given=given)
    assert np.isfinite(found[OWN]).all(axis=None)
    assert given == 2 or found.p_value.min() > 0.01


def test_many_cells_given_nothing():
    found = ask(switched(12_000, 3), (1, 2), given=0)
    assert found.loc[0, ["p_value", "p_max"]].tolist() == [1 / (FEW + 1), 1]


def test_low_rank_agrees_with_whole_kernels(data, monkeypatch):
    pairs = [("a", "c"), ("d", "e"), ("f", "g"), ("a", "h"), (["a", "f"], ["c", "g"])]
    whole = ask(data, *pairs, given=["b"], permutations=5_000)
    monkeypatch.setattr(cost, "FULL_SAMPLES", 0)
    found = ask(data, *pairs, given=["b"], permutations=5_000)
    np.testing.assert_allclose(found.statistic, whole.statistic, rtol=0.1)
    np.testing.assert_allclose(found.p_value, whole.p_value, rtol=0.4)  # Each is within 10%.


@pytest.mark.slow
@pytest.mark.parametrize(("model", "unrelated"), [(driven, 0), (driven, 5), (mostly_zero, 0)])
def test_calibration(model, unrelated):
    assert rejected(model, 0, 500, unrelated) <= 0.08
