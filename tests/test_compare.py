"""The test of what changes between groups."""

from dataclasses import replace

import anndata
import matplotlib
import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import sparse, stats

import daskgrn as grn
from daskgrn.evaluation.rewiring import Scenario
from daskgrn.stats.differences import scan, statistic
from daskgrn.stats.differences.attenuation import noise_of_counts
from daskgrn.stats.differences.design import design_of
from daskgrn.stats.differences.scores import Genes, Scorer, normal_scores, residuals

matplotlib.use("Agg")

COLUMNS = """regulator target difference p_value q_value group reference group_correlation
    reference_correlation change""".split()  # noqa: SIM905
KEYS = ["regulator", "target", "group"]
PLAIN = Scenario(changed=40).study()
CELLS = Scenario((150, 120, 90), 10, changed=20, count=3, donors=4, batches=0.5).study()
EVERYTHING = {"unit": "donor", "covariates": ["batch", "age"], "top": "all"}


def compared(study, **options):
    options = {"regulators": study.regulators, "sample_table": study.samples} | options
    return grn.compare(study.expression, **{"groups": "group"} | options)


def tally(scenario, seeds=1, **options):
    """The mean numbers of true and of false discoveries."""
    found = []
    for study in map(scenario.study, range(seeds)):
        changes = compared(study, top=2000, **options).query("q_value <= 0.05 and group == 'b'")
        true = len(changes.merge(study.links[study.links["changed"]]))
        found.append([true, len(changes) - true])
    return np.mean(found, axis=0)


def by_pair(changes):
    return changes.set_index(KEYS).sort_index()


def test_the_table():
    changes = compared(PLAIN, top="all")
    assert list(changes)[:10] == COLUMNS and len(changes) == 30 * 329
    assert changes["p_value"].is_monotonic_increasing
    assert set(changes["group"] + changes["reference"]) == {"ba"}
    np.testing.assert_allclose(changes.q_value, stats.false_discovery_control(changes.p_value))
    assert changes.difference.equals(changes.group_correlation - changes.reference_correlation)
    assert compared(PLAIN, top=7).equals(changes.head(7))
    best = changes.iloc[0]
    for side in "group", "reference":
        own = PLAIN.expression[PLAIN.samples["group"] == best[side]]
        expected = own[best.regulator].corr(own[best.target])
        assert best[f"{side}_correlation"] == pytest.approx(expected, abs=0.02)
    assert (changes["change"] == "none").equals(changes["q_value"] > 0.05)
    true = changes.merge(PLAIN.links[PLAIN.links["changed"]])
    assert true["change"].value_counts().to_dict() == {"reverses": 20, "vanishes": 20}
    turned = compared(PLAIN, reference="b", top="all").merge(true, on=KEYS[:2])
    assert set(turned["change_x"]) == {"reverses", "appears"}
    np.testing.assert_allclose(turned["difference_x"], -turned["difference_y"], rtol=1e-6)
    np.testing.assert_allclose(turned["p_value_x"], turned["p_value_y"], rtol=1e-9)


def test_power_and_false_share():
    true, false = tally(Scenario(changed=40), 20)
    assert true >= 38 and 0.01 < false / (true + false) < 0.07
    assert tally(Scenario(changed=40, count=100, level=4, spread=1.3), 3)[0] >= 34


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        (Scenario(level=4, spread=3), {}),
        (Scenario((1000, 1000), noise=1), {}),
        (Scenario((25, 1000)), {}),
        (Scenario((20, 20), 100, 2000, tails=4), {}),
        (Scenario((200,) * 3, level=20), {}),
        (Scenario(batches=2), {"covariates": ["batch", "age"]}),
        (Scenario((2000, 2000), count=2, depth=0.2), {}),
        (Scenario((2000, 2000), count=2, level=5), {}),
        (Scenario((2000, 2000), count=2, spread=1.7), {}),
        (Scenario((1500, 80), 100, count=0.2), {}),
        (Scenario((800, 800), count=1, batches=1), {"covariates": ["batch", "age"]}),
    ],
)
def test_faults_are_not_rewiring(scenario, options):
    assert tally(scenario, 2, **options)[1] <= 1


@pytest.mark.slow
@pytest.mark.parametrize("design", ["nested", "paired"])
def test_donors_as_units(design):
    scenario = Scenario((1500, 1500), changed=40, donors=10, design=design)
    true, false = tally(scenario, 3, unit="donor")
    assert true >= 34 and false <= 0.05 * true
    assert design == "paired" or tally(scenario)[1] > 20


def test_a_few_counts_that_coincide():
    """Five of 20 samples do so once in 15,504 pairs."""
    counts = np.random.default_rng(0).poisson(1, (40, 9))
    counts[:20, :2] = np.array([1, 1, 1, 2, 2] + [0] * 15)[:, None]
    counts[20:, :2] = np.column_stack([np.tile([0, 1], 10), np.repeat([0, 1], 10)])
    samples = pd.DataFrame({"group": ["a"] * 20 + ["b"] * 20})
    changes = grn.compare(counts, sample_table=samples, groups="group", pairs=[(0, 1)])
    assert changes["p_value"][0] > 0.5 / 15_504


def test_replicates_are_merged():
    study = Scenario((60, 60), 5, changed=10).study()
    twice = study.expression.iloc[np.arange(120).repeat(2)] + np.resize([0.1, -0.1], (55, 240)).T
    samples = study.samples.assign(donor=study.samples.index).loc[twice.index]
    merged = grn.compare(
        twice.reset_index(drop=True),
        sample_table=samples.reset_index(drop=True),
        groups="group",
        unit="donor",
        regulators=study.regulators,
    )
    pd.testing.assert_frame_equal(by_pair(merged), by_pair(compared(study)), rtol=1e-4)


def test_log_normalised_cells_give_their_counts():
    study = Scenario(changed=20, count=1, depth=0.5).study()
    logged = np.log1p(1e4 * study.expression.div(study.expression.sum(axis=1), axis=0))
    assert compared(study._replace(expression=logged)).equals(compared(study))


@pytest.mark.slow
def test_against_permutations():
    """Skewed products in unequal groups, where the normal approximation fails."""
    random = np.random.default_rng(0)
    values = random.poisson(0.4 * random.gamma(0.7, size=(400, 1)) * np.ones(60)) * 1.0
    labels, p = np.array(["a"] * 340 + ["b"] * 60), []
    for _ in range(40):
        table = pd.DataFrame({"group": random.permutation(labels)})
        p += list(grn.compare(values, sample_table=table, groups="group")["p_value"])
    for limit in 0.05, 0.01, 0.001:
        assert np.mean(np.array(p) <= limit) <= limit


def naive_p(x, y, design, layout, bounds):
    """Of the first comparison, from one pair's scores and its least and greatest ratios."""
    (own, references), groups = design.comparisons[0], []
    for at, group in enumerate(design.groups):
        starts = layout.starts[layout.first_blocks[at] :]
        sizes = np.diff(group.blocks)
        places = np.concatenate([s + np.arange(n) for s, n in zip(starts, sizes, strict=False)])
        u, v, unit = x[places], y[places], group.units.repeat(sizes)
        influence = u * v - (r := u @ v) * (u * u + v * v) / 2
        factor = max(influence @ influence / (1 - r * r) ** 2, (u * u) @ (v * v) / (1 + 2 * r * r))
        sums = [np.bincount(unit, w, layout.units.max() + 1) for w in (influence, u * u, v * v)]
        weight = np.sqrt(sums[1] * sums[2])
        groups.append((r, len(u) * factor, sums[0], weight / weight.sum()))
    r, factor, influence, weight = map(np.array, zip(*groups, strict=True))
    freedom, sides = layout.freedoms, np.zeros((2, len(r)))
    sides[0, own], sides[1, references] = 1, freedom[references] / freedom[references].sum()
    normal, sizes = sides**2 * (1 - r**2) ** 2 / freedom, (sides > 0) @ freedom
    factors, usual = (normal @ f / normal.sum(1) for f in (factor, layout.usual))
    least = np.maximum(usual, factors @ sizes / sizes.sum())
    (a, b), ratios = sides @ r, np.geomspace(*sides[1, references] @ bounds, 200)
    ratios = np.append(ratios, np.clip(1, ratios[0], ratios[-1]))
    if np.ptp(np.sign(ratios * a - b)):
        return 1.0

    def least_z(errors, floors, covariance=0):
        scales = np.minimum([ratios, 1 / ratios], 1)
        slopes = scales / (1 - (seen := scales * [[a], [b]]) ** 2)
        variance = np.maximum(errors @ slopes**2, floors @ slopes**2)
        return min(
            abs(np.diff(np.arctanh(seen), axis=0)[0])
            / (variance - 2 * covariance * slopes.prod(0)) ** 0.5
        )

    def satterthwaite(variances, freedoms):
        return variances.sum() ** 2 / (variances**2 / freedoms).sum()

    worth = sizes / np.maximum(least, factors)
    samples = satterthwaite(1 / worth, worth)
    z = least_z(normal.sum(1) * factors, normal.sum(1) * least)
    p = 2 * stats.norm.sf((2 * samples * np.log(np.cosh(z / samples**0.5))) ** 0.5)
    if len(layout.units) == len(r):
        return p
    weight = sides @ weight
    influence, heavy = sides @ influence / (1 - weight) ** 0.5, (weight**2).sum(1)
    errors, free = (influence**2).sum(1), 1 / heavy - 1
    t = least_z(errors, heavy * (free @ (errors / heavy)) / free.sum(), influence.prod(0).sum())
    units = 1 / (weight.mean(0) ** 2).sum()
    freedom = min(satterthwaite(errors, free), satterthwaite(heavy, free), units - 1)
    return max(p, 2 * stats.t.sf(t, freedom))


@pytest.mark.parametrize("sizes", [(2500, 70), (90, 150, 64)])
@pytest.mark.parametrize("units", [None, "nested", "paired"])
def test_the_kernel_against_a_naive_one(sizes, units):
    scenario = Scenario(sizes, 2, changed=8, count=8, depth=0.5, spread=1.5, donors=6)
    study = replace(scenario, design=units or "nested").study()
    design = design_of(
        study.samples["group"], "a" * (len(sizes) == 2) or None, units and study.samples["donor"]
    )
    scorer, values = Scorer(design, True, False, False), study.expression.to_numpy(float).T
    genes, layout = Genes(*scorer.prepare(values, None)), scorer.layout(values)
    rows, columns = np.mgrid[:2, 2:22].reshape(2, -1)
    found = statistic.evidence_of(genes, genes, rows, columns, layout, np.empty((0, 0, 0), "f"))
    scores, bounds = genes.scores.astype(float), genes.bounds[:, : len(sizes) - 1, ::2]
    expected = [
        naive_p(scores[i], scores[j], design, layout, bounds[i] * bounds[j])
        for i, j in zip(rows, columns, strict=True)
    ]
    np.testing.assert_allclose(abs(found[:, 0]), -np.log10(expected), rtol=2e-3, atol=1e-4)


def test_tails():
    tail = numba.njit(lambda t, freedom: statistic._minus_log_p_of_t(t, freedom))
    for freedom in 2, 3.5, 30:
        for t in 0.5, 1.4, 3, 12, 500:
            p = 10 ** -tail(float(t), float(freedom))
            assert p == pytest.approx(2 * stats.t.sf(t, freedom), rel=0.01, abs=0)
    for z in 1, 29, 31, 200:
        expected = -(stats.norm.logsf(z) + np.log(2)) / np.log(10)
        assert statistic._minus_log_p.py_func(z) == pytest.approx(expected, rel=1e-5)


def test_scores_against_naive_ones():
    random, samples = np.random.default_rng(0), CELLS.samples
    depths, values = random.lognormal(size=360), random.normal(size=(3, 150))
    design = design_of(samples["group"], None, samples["donor"], samples[["age"]], depths)
    group = design.groups[0]
    own, logs = samples.iloc[group.samples], np.log(depths[group.samples])
    terms = np.column_stack([pd.get_dummies(own["donor"]), own["age"], logs, logs**2])
    expected = values - (terms @ np.linalg.lstsq(terms, values.T, rcond=None)[0]).T
    np.testing.assert_allclose(residuals(values, group.blocks, group.basis), expected, atol=1e-10)
    spans = [(0.75, 1), (0, 0.5), (0, 0.5), (0.5, 0.75)]
    means = [stats.truncnorm.mean(*stats.norm.ppf(span)) for span in spans]
    np.testing.assert_allclose(normal_scores(np.array([[9.0, 1, 1, 2]]))[0], means)


@pytest.mark.parametrize("mean", [0.5, 200])
def test_dispersions(mean):
    random = np.random.default_rng(0)
    expected = mean * random.lognormal(0, 0.5, 1000)
    counts = random.poisson(expected * random.gamma(2, 0.5, (200, 1000))) * 1.0
    noise = noise_of_counts(counts, counts.mean(1)[:, None] * expected / expected.mean(), 1)
    assert noise.spread.mean() == pytest.approx(0.5, rel=0.1)
    assert noise.spread.std() == pytest.approx(np.median(noise.error) ** 0.5, rel=0.15)


@pytest.fixture(scope="module")
def whole():
    return compared(CELLS, **EVERYTHING)


@settings(max_examples=8)
@given(st.integers(1, 12), st.integers(9, 120), st.booleans(), st.booleans())
def test_tiles_and_sparsity_change_nothing(whole, height, width, held, compressed):
    data = anndata.AnnData(CELLS.expression.astype("f4"), CELLS.samples)
    data.X = sparse.csr_matrix(data.X) if compressed else data.X
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan.Scan, "_shape", lambda _: (height, width))
        patch.setattr(scan.Scan, "holds_targets", held)
        found = grn.compare(data, groups="group", regulators=CELLS.regulators, **EVERYTHING)
    assert found.equals(whole)


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_the_order_of_genes_and_samples(whole, seed):
    mixed = CELLS.expression.sample(frac=1, random_state=seed)
    mixed = mixed.sample(frac=1, axis=1, random_state=seed)
    found, expected = (
        by_pair(compared(CELLS._replace(expression=mixed), **EVERYTHING)),
        by_pair(whole),
    )
    assert found.index.equals(expected.index)
    np.testing.assert_allclose(found["difference"], expected["difference"], atol=1e-5)
    np.testing.assert_allclose(found["p_value"], expected["p_value"], rtol=0.024)  # One level.


def test_several_groups(whole):
    assert set(whole["reference"]) == {"rest"} and set(whole["group"]) == set("abc")
    against = compared(CELLS, reference="c", top="all")
    assert set(against["group"] + against["reference"]) == {"ac", "bc"}


def test_listed_pairs(whole, tmp_path):
    listed = pd.concat([CELLS.links[::3], pd.DataFrame({"regulator": ["x"], "target": ["y"]})])
    listed[KEYS[:2]].to_csv(tmp_path / "pairs.tsv", sep="\t", index=False)
    found = compared(CELLS, pairs=tmp_path / "pairs.tsv", regulators=None, **EVERYTHING)
    assert by_pair(found)["p_value"].equals(by_pair(whole.merge(listed))["p_value"])
    np.testing.assert_allclose(found.q_value, stats.false_discovery_control(found.p_value))
    assert "1 listed pair left out" in found.attrs["summary"]["Reading"]


def test_silent_and_constant_genes_are_not_tested():
    values = PLAIN.expression.assign(flat=1.0)
    values.loc[PLAIN.samples["group"] == "b", "G00040"] = 0
    for options in {}, {"transform": "none"}:
        changes = compared(PLAIN._replace(expression=values), top="all", **options)
        assert len(changes) == 30 * 328 and not changes["target"].isin(["flat", "G00040"]).any()


@pytest.mark.filterwarnings("error")
def test_a_gene_that_a_covariate_explains_in_one_group():
    study = Scenario((50,) * 3, 2).study()
    study.expression.loc[study.samples["group"] == "c", "G00005"] = study.samples["age"]
    changes = compared(study, covariates=["age"]).query("target == 'G00005'")
    assert set(changes["group"]) == {"a", "b"} and len(changes) == 4


def test_a_store_resumes(whole, tmp_path, monkeypatch):
    store = tmp_path / "run.zarr"
    with monkeypatch.context() as patch:
        patch.setattr(scan.Scan, "_shape", lambda _: (4, 60))
        assert compared(CELLS, store=store, **EVERYTHING).equals(whole)
    (store / scan.STORED / "c/1/1").unlink()
    assert not grn.store_status(store).complete
    calls, tile = [], scan._tile
    monkeypatch.setattr(scan, "_tile", lambda *given: calls.append(1) or tile(*given))
    assert compared(CELLS, store=store, **EVERYTHING).equals(whole)
    assert len(calls) == 1 and grn.store_status(store).complete
    for name, value in ("reference", "a"), ("covariates", ["age"]), ("unit", None):
        with pytest.raises(grn.InputError, match=f"other settings.*{name}"):
            compared(CELLS, store=store, **EVERYTHING | {name: value})


@pytest.mark.slow
def test_on_a_cluster(whole, on_cluster, tmp_path):
    with on_cluster():
        assert compared(CELLS, **EVERYTHING).equals(whole)
        assert compared(CELLS, store=tmp_path / "run.zarr", **EVERYTHING).equals(whole)


@pytest.mark.slow
def test_the_command_the_ranking_and_the_plot(daskgrn, tmp_path):
    values, in_b = (study := Scenario().study()).expression.copy(), study.samples["group"] == "b"
    values.loc[in_b, "G00007"] *= -1
    values.to_csv(tmp_path / "x.tsv", sep="\t")
    study.samples.to_csv(tmp_path / "samples.tsv", sep="\t")
    (tmp_path / "tfs.txt").write_text("\n".join(study.regulators))
    files = "compare x.tsv --sample-table samples.tsv --regulators tfs.txt -o changes.tsv".split()  # noqa: SIM905
    assert "--groups" in daskgrn(*files, status=2).stderr
    done = daskgrn(*files, "--groups", "group", "--top", 4, "--ranking", "ranking.tsv")
    assert "G00007 (10 of 10)" in done.stderr
    ranking = pd.read_csv(tmp_path / "ranking.tsv", sep="\t")
    assert len(ranking) == 30 and ranking["regulon_size"].between(10, 12).all()
    pd.testing.assert_frame_equal(
        grn.rank_regulators(tmp_path / "changes.tsv"), ranking.head(1), check_dtype=False
    )
    ax = grn.plots.rewiring(tmp_path / "changes.tsv", "G00007", 3)
    assert len(ax.get_yticks()) == 3 and ax.get_legend_handles_labels()[1] == ["a", "b"]
    pyplot.close("all")
    with pytest.raises(grn.InputError, match="G00001 has no row"):
        grn.plots.rewiring(tmp_path / "changes.tsv", "G00001")


def test_small_groups_are_skipped_and_named(caplog):
    samples = PLAIN.samples.assign(group=["c"] * 4 + list(PLAIN.samples["group"][4:]))
    assert set(compared(PLAIN, sample_table=samples, top=5)["reference"]) == {"a"}
    assert "c (4 samples, of 10 needed)" in caplog.text


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({}, {"groups": "kind"}, "no column 'kind'"),
        ({"group": [None] + ["a"] * 399}, {}, "no label for 1 sample: s0"),
        ({"group": "a"}, {}, "It has only a"),
        ({"group": ["b"] * 5 + ["a"] * 395}, {}, r"too small: b \(5 samples"),
        ({}, {"groups": "age"}, "has 400 values"),
        ({}, {"reference": "z"}, "not among the groups: a, b"),
        ({"site": ["x"] * 200 + ["y"] * 200}, {"covariates": ["site"]}, "one value in each group"),
        ({"donor": list("wx") * 100 + list("yz") * 100}, {"unit": "donor"}, "2 units, of 3"),
        ({}, {"unit": "group"}, "1 unit, of 3"),
        ({"donor": list(range(200)) * 2}, {"covariates": ["donor"]}, "with these `covariates`"),
        ({}, {"pairs": [("x", "y")]}, "None of the `pairs`"),
        ({}, {"pairs": ["G00001", "G00002"]}, "must be an edge table"),
        ({}, {"top": 0}, "`top` must"),
        ({}, {"output": "changes.sif"}, "Cannot write"),
        ({}, {"output": "c.tsv", "ranking": "c.tsv"}, "c.tsv"),
    ],
)
def test_mistakes(columns, options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(grn.InputError, match=words):
        compared(PLAIN, sample_table=PLAIN.samples.assign(**columns), **options)
