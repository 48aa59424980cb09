import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import daskgrn as grn
from daskgrn.preprocess.loading import load_expression

NAMES = [f"s{n}" for n in range(60)]
VALUES = grn.simulate(genes=20, samples=60).expression.set_axis(NAMES)
TABLE = pd.DataFrame(
    {"donor": ["a", "b", "c"] * 20, "age": np.linspace(20, 80, 60), "note": NAMES[::-1]}, NAMES
).assign(note=lambda table: "was " + table.note)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("transform", ["none", "rank"])
def test_selections_and_groups_share_the_values(form, transform):
    table = TABLE.reset_index(drop=True)
    whole = load_expression(form(VALUES.to_numpy()), sample_table=table, transform=transform)
    groups = dict(whole.groupby("donor"))
    assert list(groups) == ["a", "b", "c"]
    part = groups["b"].select(genes=np.array([5, 2]), samples=np.arange(20) >= 15)
    assert part.source.values is whole.source.values
    assert part.obs.age.tolist() == TABLE.age[1::3][15:].tolist()
    np.testing.assert_array_equal(part.dense(), whole.dense()[[5, 2], 1::3][:, 15:])


@pytest.mark.filterwarnings("ignore")
def test_every_source_of_the_table_gives_the_same_network(tmp_path, daskgrn):
    cells = pytest.importorskip("anndata").AnnData(VALUES, obs=TABLE.copy())
    cells.write_h5ad(tmp_path / "cells.h5ad")
    with pytest.importorskip("h5py").File(tmp_path / "cells.loom", "w") as file:
        file["matrix"], file["row_attrs/Gene"] = VALUES.to_numpy().T, np.array(VALUES.columns, "S")
        file["col_attrs/donor"], file["col_attrs/age"] = np.array(TABLE.donor, "S"), TABLE.age
    grn.convert(cells, tmp_path / "cells.zarr")
    TABLE[::-1].to_csv(tmp_path / "samples.csv", index_label="sample")
    expected = grn.infer(VALUES, covariates=TABLE[["donor", "age"]])
    assert not expected.equals(grn.infer(VALUES))
    files = (tmp_path / f"cells.{kind}" for kind in ("h5ad", "loom", "zarr"))
    for source in (
        cells,
        grn.read_expression(cells),
        grn.read_expression(cells)[::-1][::-1],
        *files,
    ):
        assert grn.infer(source, covariates=["donor", "age"]).equals(expected)
    VALUES.to_csv(tmp_path / "x.csv", index_label="sample")
    daskgrn(
        "infer",
        "x.csv",
        "-o",
        "e.tsv",
        "--sample-table",
        "samples.csv",
        "--covariates",
        "donor,age",
    )
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "e.tsv", sep="\t").weight, expected.weight, 1e-6
    )


@pytest.mark.parametrize(("name", "kind"), [("origin", "category"), ("Patient ID", int)])
def test_numbered_categories_and_patients_are_labels(name, kind):
    patients = pd.DataFrame({name: np.arange(60) // 3}).astype(kind)
    expected = grn.infer(VALUES, covariates=[f"p{n // 3:02}" for n in range(60)])
    found = grn.infer(VALUES, sample_table=patients, covariates=name)
    np.testing.assert_allclose(found.weight, expected.weight, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"covariates": ["batch"]}, "no column 'batch'.*`sample_table`"),
        ({"covariates": "donor,sex", "sample_table": TABLE}, "'sex'.*donor, age, note"),
        ({"covariates": "batches.tsv"}, "Cannot read batches.tsv"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(grn.InputError, match=words):
        grn.infer(VALUES, **options)
