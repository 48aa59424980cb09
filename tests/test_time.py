import numpy as np
import pandas as pd
import pytest
from reference import ESTIMATORS, METHODS

import daskgrn as grn

TIMED = {"time": "hour", "series": "dish"}
PAIR = ["regulator", "target"]
LINKS = {(f"g{n}", f"g{n + 10}") for n in range(10)}


def courses(count=8, times=20, persistence=0.5, effect=1.0, genes=40, seed=0):
    """Each of the first ten genes drives another, one step later; every other one represses."""
    values = np.random.default_rng(seed).normal(size=(count, times, genes))
    for time in range(1, times):
        values[:, time] += persistence * values[:, time - 1]
        values[:, time, 10:20] += effect * values[:, time - 1, :10] * np.resize([1, -1], 10)
    table = pd.DataFrame(list(np.ndindex(count, times)), columns=["dish", "hour"]) * 2
    table.index = [f"s{n}" for n in range(len(table))]
    return pd.DataFrame(np.vstack(values), table.index).add_prefix("g"), table


VALUES, TABLE = courses()


def infer(values=VALUES, table=TABLE, **options):
    return grn.infer(values, sample_table=table, **TIMED | options)


@pytest.mark.parametrize(
    "options",
    [
        *({"estimator": e, "method": "relnet"} for e in ESTIMATORS),
        *({"method": m} for m in METHODS),
    ],
    ids=str,
)
def test_edges_get_their_direction_and_sign(options):
    edges = infer(top=10, **options)
    assert set(edges[PAIR].itertuples(index=False, name=None)) == LINKS
    assert ((edges.correlation < 0) == (edges.regulator.str[1:].astype(int) % 2 == 1)).all()


def test_mi_follows_its_definition_with_unequal_steps_and_replicates():
    hours = np.array([0, 1, 2, 4, 8, 9, 10, 16])
    values = np.random.default_rng(0).normal(size=(2, 8, 6)).cumsum(1)
    table = pd.DataFrame({"hour": [f"{hour}h" for hour in hours] * 2, "dish": "a"})
    mi = grn.mutual_information(np.vstack(values), "pearson", sample_table=table, **TIMED)
    means = values.mean(0) - values.mean((0, 1))
    now, later = means[:-1], means[1:]
    persistence = (now * later).sum(0) / np.sqrt((now**2).sum(0) * (later**2).sum(0))
    lingering = persistence.clip(0) ** np.diff(hours)[:, None]
    news = later - (lingering + lingering**9) / 2 * now
    rho = np.corrcoef(now.T, news.T)[:6, 6:] * (1 - np.eye(6))
    np.testing.assert_allclose(mi, -np.log(1 - rho**2) / 2, atol=1e-5)


def test_row_order_sparsity_a_store_and_a_cluster_change_nothing(tmp_path, on_cluster):
    options = {"method": "aracne", "regulators": VALUES.columns[::2], "bootstraps": 2}
    expected = infer(**options)
    assert len(expected) >= 5
    assert infer(VALUES.sample(frac=1, random_state=0), **options).equals(expected)
    assert infer(VALUES.astype(pd.SparseDtype(float, 0)), **options).equals(expected)
    for _ in range(2):
        assert infer(store=tmp_path / "run.zarr", **options).equals(expected)
    with on_cluster():
        assert infer(**options).equals(expected)
    with pytest.raises(grn.InputError, match="other"):
        grn.infer(VALUES, regulators=options["regulators"], store=tmp_path / "run.zarr")


def test_saved_mi_knows_that_it_is_lagged(tmp_path):
    mi = grn.mutual_information(VALUES, sample_table=TABLE, store=tmp_path / "mi.zarr", **TIMED)
    for saved in (tmp_path / "mi.zarr", mi, mi.compute()):
        assert grn.network(saved).equals(infer().iloc[:, :3])
        with pytest.raises(grn.InputError, match="at one time"):
            grn.network(saved, method="mrnet")


def test_aracne_removes_a_link_that_a_shared_cause_makes():
    values = VALUES.assign(echo=VALUES.g0 + 0.4 * VALUES.g39).drop(columns="g39")
    found = (infer(values, method=m, fdr=0.05).set_index(PAIR).index for m in ("relnet", "aracne"))
    assert [(("g0", "g10") in edges, ("echo", "g10") in edges) for edges in found] == [
        (True, True),
        (True, False),
    ]


@pytest.mark.parametrize(("count", "times"), [(8, 20), (1, 150)])
def test_the_null_keeps_the_order_within_a_course(count, times):
    values, table = courses(count, times, persistence=0.9, effect=0, genes=200)
    options = {"method": "relnet", "fdr": 0.05}
    assert len(infer(values, table, **options)) <= 3 < 1000 < len(grn.infer(values, **options))


def test_times_are_never_taken_for_row_numbers():
    values = courses(1, 60)[0].reset_index(drop=True)
    order = np.random.default_rng(0).permutation(60)
    table = pd.DataFrame({"time": order, "dish": "a"})
    expected = infer(values, table.assign(time=np.arange(60) + 0.5), time="time")
    assert infer(values.to_numpy()[order], table, time="time").weight.equals(expected.weight)


def test_courses_that_start_alike_keep_their_first_samples():
    values = VALUES.copy()
    values[TABLE.hour == 0] = values.iloc[0].to_numpy()
    assert "152 steps in 8 courses" in infer(values).attrs["summary"]["Reading"]


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (TABLE, {"time": None}, "give `time` too"),
        (TABLE, {"citest": 3}, "independent samples"),
        (TABLE.assign(hour=TABLE.hour // 20), {"series": None}, "1 step .*`series`"),
        (TABLE.assign(hour=["1h", "2d"] * 80), {}, "one unit"),
        (TABLE.assign(hour=TABLE.hour.mask(TABLE.index == "s3")), {}, "hour is missing for s3"),
    ],
)
def test_mistakes_are_named(table, options, words):
    with pytest.raises(grn.InputError, match=words):
        infer(table=table, **options)
