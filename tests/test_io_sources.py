import gzip
import shutil
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.callbacks import Callback
from reference import TRANSFORMS
from scipy import sparse, stats

import daskgrn as grn
from daskgrn import InputError
from daskgrn.io.expression import gathering, labelled, raw
from daskgrn.preprocess.loading import load_expression

INPUTS = Path(__file__).parent / "data" / "inputs"
GENES = [f"g{n}" for n in range(12)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(raw, "BLOCK_VALUES", 40)


@pytest.fixture
def counts():
    random = np.random.default_rng(0)
    return (random.poisson(30, (50, 12)) * (random.random((50, 12)) < 0.15)).astype(np.float32)


def values_of(source, **options):
    return load_expression(source, **{"transform": "none", **options}).dense().T


def is_sparse(expression):
    return sparse.issparse(expression.source.load())


def test_every_kind_of_object(counts):
    frame = pd.DataFrame(counts, columns=GENES)
    labelled = xr.DataArray(counts, dims=("sample", "gene"), coords={"gene": GENES})
    for source in (
        *(counts, counts.astype(">i2"), counts.tolist(), da.from_array(counts, 7)),
        *(sparse.coo_matrix(counts), sparse.csc_array(counts), labelled, labelled.T),
        *(frame, frame.astype("Int64"), frame.astype(str), frame.T.rename_axis("gene")),
        *(frame.T.reset_index(names="gene"), frame.astype(pd.SparseDtype(float, 0))),
    ):
        np.testing.assert_array_equal(values_of(source), counts)
    np.testing.assert_array_equal(values_of(counts.T, genes_in="rows"), counts)
    np.testing.assert_array_equal(values_of(frame.T, regulators=["g3"]), counts)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (np.ones(9), {}, "two dimensions"),
        (np.ones((9, 1)), {}, "at least 2 genes"),
        (np.ones((0, 3)), {}, "no values"),
        (np.ones((9, 3), complex), {}, "real numbers"),
        (np.ma.masked_equal(np.eye(5), 1), {}, "missing value"),
        (sparse.csr_array((5, 10**9)), {}, "past the limit"),
        (pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, "two", 3, 4]}), {}, "Row 1, column b: 'two'"),
        (xr.DataArray(np.eye(5)), {}, "sample and gene"),
        ({"a": 1}, {}, "got dict"),
        ("absent.h5ad", {}, "Cannot read absent.h5ad"),
        (np.eye(5), {"layer": "x"}, "`layer`"),
        (np.eye(5), {"missing": "zero"}, "drop-genes"),
        (-np.eye(5), {"transform": "log1p"}, "negative"),
    ],
)
def test_refusals(source, options, words):
    with pytest.raises(InputError, match=words):
        load_expression(source, **options)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_sparse_and_dense_agree_to_the_bit(counts, transform):
    thin = load_expression(sparse.csr_array(counts), transform=transform, min_samples=6)
    full = load_expression(counts, transform=transform, min_samples=6)
    assert is_sparse(thin) and len(thin.genes) == ((counts > 0).sum(0) >= 6).sum() < 12
    assert thin.dense().tobytes() == full.dense().tobytes()


def test_a_large_dense_matrix_of_zeros_is_kept_sparse(counts, monkeypatch):
    monkeypatch.setattr(gathering, "LARGE_VALUES", 10)
    counts[:3] = 0
    assert is_sparse(load_expression(counts))
    np.testing.assert_array_equal(values_of(counts), counts)


def test_transforms_match_their_formulas(counts):
    counts = counts.astype(float)
    sizes = counts.sum(1, keepdims=True)
    evened = counts / np.maximum(sizes, 1) * np.median(sizes[sizes > 0])
    np.testing.assert_allclose(values_of(counts, transform="normalize"), np.log1p(evened))
    np.testing.assert_array_equal(values_of(counts, transform="log1p"), np.log1p(counts))
    for shifted in (counts, counts - 30, counts + 0.5):
        ranks = stats.rankdata(shifted, axis=0)
        np.testing.assert_array_equal(values_of(shifted, transform="rank"), ranks)


def test_a_constant_gene_stays_constant_and_changes_no_other(counts):
    wider = values_of(np.c_[counts, np.full(50, 7)], transform="normalize")
    np.testing.assert_array_equal(wider[:, :-1], values_of(counts, transform="normalize"))
    assert np.ptp(wider[:, -1]) == 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_missing_values(form):
    values = np.arange(18.0).reshape(6, 3)
    values[1, 2], values[4, 2] = np.nan, -np.inf
    np.testing.assert_array_equal(values_of(form(values), missing="drop-genes"), values[:, :2])
    kept = values_of(form(values), missing="drop-samples")
    np.testing.assert_array_equal(kept, values[[0, 2, 3, 5]])
    assert values_of(form(values), missing="impute")[:, 2].tolist() == [2, 8, 8, 11, 8, 17]


@pytest.mark.parametrize(("rule", "start"), [("first", 0), ("highest", 2), ("average", 1)])
def test_repeated_genes(rule, start):
    frame = pd.DataFrame(np.arange(16).reshape(4, 4), columns=list("abac"))
    merged = load_expression(frame, duplicates=rule)
    assert list(merged.genes) == ["a", "b", "c"]
    assert merged.select(genes=np.array([2, 0])).dense().tolist() == [
        [3, 7, 11, 15],
        [*range(start, 15, 4)],
    ]


@pytest.mark.parametrize("transform", ["auto", "none", "rank"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_read_array_comes_back_unchanged(counts, form, transform):
    expected = load_expression(counts, transform=transform).dense()
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        array = grn.read_expression(form(counts), transform=transform)
        again = load_expression(array)
    assert array.dims == ("sample", "gene") and is_sparse(again) == (form is not np.array)
    np.testing.assert_array_equal(again.dense(), expected)
    np.testing.assert_array_equal(array.T, expected)
    np.testing.assert_array_equal(
        load_expression(array[5:, 2:9], min_samples=0).dense(), expected[2:9, 5:]
    )
    np.testing.assert_array_equal(load_expression(array[::-1]).dense(), expected[:, ::-1])


def test_a_selection_of_a_lazy_array_is_read_once(counts, monkeypatch):
    monkeypatch.setattr(labelled, "BLOCK_VALUES", 100)
    array, reads = grn.read_expression(sparse.csr_array(counts), transform="none"), []
    chosen = array.isel(sample=np.arange(50) % 3 > 0)
    with Callback(pretask=lambda key, *_: "by_sample" in key[0] and reads.append(key)):
        np.testing.assert_array_equal(values_of(chosen), counts[np.arange(50) % 3 > 0])
    assert len(reads) == array.data.npartitions == 6


def test_a_gene_is_dropped_from_plain_values():
    frame = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (9, 4)), columns=list("aabc"))
    np.testing.assert_array_equal(
        grn.read_expression(frame, duplicates="first"), frame.iloc[:, [0, 2, 3]]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata(tmp_path, counts, form):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(form(counts), var=pd.DataFrame(index=GENES))
    data.raw = data
    data = data[:, 2:].copy()
    data.layers["twice"] = form(2 * counts[:, 2:])
    data.write_h5ad(tmp_path / "a.h5ad")
    data.write_zarr(tmp_path / "a.zarr")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    for source in (data, data[:], backed, tmp_path / "a.h5ad", tmp_path / "a.zarr"):
        found = load_expression(source, transform="none")
        assert list(found.genes) == GENES[2:] and is_sparse(found) == (form is not np.array)
        np.testing.assert_array_equal(values_of(source), counts[:, 2:])
        np.testing.assert_array_equal(values_of(source, layer="twice"), 2 * counts[:, 2:])
        np.testing.assert_array_equal(values_of(source, layer="raw"), counts)
        with pytest.raises(InputError, match="twice, raw"):
            load_expression(source, layer="counts")
    np.testing.assert_array_equal(values_of(data.raw), counts)
    np.testing.assert_array_equal(values_of(backed[10:30]), counts[10:30, 2:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("centred", [True, False])
def test_a_scaled_anndata_is_read_from_its_counts_or_raw(tmp_path, counts, centred):
    data = pytest.importorskip("anndata").AnnData(np.log1p(counts), var=pd.DataFrame(index=GENES))
    data.layers["counts"], data.raw = sparse.csr_matrix(counts), data
    data.X = (data.X - centred * data.X.mean(0)) / data.X.std(0)
    if not centred:
        data.var["std"] = 1.0
    data.write_h5ad(tmp_path / "a.h5ad")
    for source, layer in [(data, "counts"), (tmp_path / "a.h5ad", "counts"), (data[:, 2:], "raw")]:
        found = load_expression(source)
        assert f"X is scaled, so {layer!r} was read instead" in found.notes
        assert found.fingerprint == load_expression(source, layer=layer).fingerprint
    np.testing.assert_array_equal(values_of(data), data.X)
    assert "X is scaled" not in str(load_expression(data, layer="X").notes)


def test_a_repeated_symbol_is_normal_in_tenx(tmp_path):
    folder = shutil.copytree(INPUTS / "tenx", tmp_path / "tenx")
    clean = load_expression(folder, transform="none")
    lower, higher = clean.genes[:2][np.argsort(clean.dense()[:2].mean(1))]
    features = gzip.decompress((folder / "features.tsv.gz").read_bytes()).decode()
    (folder / "features.tsv.gz").write_bytes(
        gzip.compress(features.replace(lower, higher).encode())
    )
    found = load_expression(folder, transform="none")
    assert list(found.genes) == [f"{higher}-1" if gene == lower else gene for gene in clean.genes]
    assert len(load_expression(folder, duplicates="first").genes) == len(clean.genes) - 1


def test_tenx_hdf5_keeps_only_genes(tmp_path, counts):
    h5py = pytest.importorskip("h5py")
    stored = sparse.csc_array(counts.T)
    with h5py.File(tmp_path / "filtered.h5", "w") as file:
        for part in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{part}"] = getattr(stored, part)
        file["matrix/barcodes"] = np.arange(50).astype("S")
        file["matrix/features/name"] = np.array(GENES, "S")
        file["matrix/features/feature_type"] = [b"Gene Expression"] * 10 + [b"Antibody Capture"] * 2
    assert list(load_expression(tmp_path / "filtered.h5", min_samples=0).genes) == GENES[:10]
    np.testing.assert_array_equal(values_of(tmp_path / "filtered.h5"), counts[:, :10])
    with h5py.File(tmp_path / "filtered.h5", "r+") as file:
        file["matrix/indices"][3] = 10**6
    with pytest.raises(InputError, match="damaged"):
        load_expression(tmp_path / "filtered.h5")


def test_hdf5_that_claims_a_billion_genes(tmp_path):
    h5py = pytest.importorskip("h5py")
    shutil.copyfile(INPUTS / "sparse.h5ad", tmp_path / "x.h5ad")
    with h5py.File(tmp_path / "x.h5ad", "r+") as file:
        file["X"].attrs["shape"] = (40, 10**9)
    with pytest.raises(InputError, match="past the limit"):
        load_expression(tmp_path / "x.h5ad")


def test_tenx_files_with_a_prefix(tmp_path):
    for file in (INPUTS / "tenx").iterdir():
        shutil.copyfile(file, tmp_path / f"GSM1_{file.name}")
    path = tmp_path / "GSM1_matrix.mtx.gz"
    np.testing.assert_array_equal(values_of(path), values_of(INPUTS / "clean.tsv"))
    text = gzip.decompress(path.read_bytes())
    for bad, words in [
        (text[:-200], "cut short"),
        (text.replace(b"8 40", b"1000000000 40"), "limit"),
    ]:
        path.write_bytes(gzip.compress(bad))
        with pytest.raises(InputError, match=words):
            load_expression(tmp_path)


@pytest.mark.parametrize("name", ["sparse.h5ad", "cells.loom", "workbook.xlsx", "table.parquet"])
def test_a_binary_file_cut_short(tmp_path, name):
    (tmp_path / name).write_bytes((INPUTS / name).read_bytes()[:3000])
    with pytest.raises(InputError, match=name):
        load_expression(tmp_path / name)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r'pip install "\.\[hdf5\]"'):
        load_expression(INPUTS / "cells.loom")
