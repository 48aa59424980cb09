"""Whole runs with `device="cuda"`, with array-api-strict in CuPy's place; and its refusals."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import backends
import numpy as np
import pandas as pd
import pytest

import daskgrn as grn
from daskgrn.estimators.bspline import BSpline
from daskgrn.estimators.device import backend

DATA = grn.simulate(genes=30, samples=80)
TABLE = pd.DataFrame({"kind": ["a"] * 65 + ["b"] * 15, "hour": range(80)}, DATA.expression.index)
PAIR = ["regulator", "target"]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(backend, "cuda", backends.on_strict)
    backend.opened(backends.on_strict)
    backends.downloads.clear()


def infer(**options):
    return grn.infer(DATA.expression, sample_table=TABLE, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"regulators": DATA.regulators},
        {"groups": "kind"},
        {"time": "hour"},
        {"bootstraps": 2},
        {"method": "aracne", "fdr": 0.05},
        {"method": "consensus", "regulators": DATA.regulators},
        {"estimator": "chao-shen", "preset": "paper"},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_network_is_the_cpus(options, gpu, monkeypatch):
    def edges(**more):
        found = infer(top=40, **options, **more)
        return found.sort_values([*found.columns.intersection(["group"]), *PAIR], ignore_index=True)

    expected = edges()
    assert len(expected) and not backends.downloads
    for kind in ("bspline.BSpline", "histogram.MaximumLikelihood"):
        monkeypatch.setattr(f"daskgrn.estimators.{kind}.tile", None)
    found = edges(device="cuda")
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-4)
    assert found.attrs["summary"]["estimator"]["device"] == "cuda"


def test_the_summary_names_the_device_and_repeats_on_it(gpu, tmp_path):
    edges = infer(device="cuda", estimator=BSpline(order=3), summary=tmp_path / "run.json")
    summary = edges.attrs["summary"]
    assert "device cuda" in str(summary) and "device" not in str(infer().attrs["summary"])
    assert [summary["options"][name] for name in ("estimator", "order")] == ["bspline", 3]
    backends.downloads.clear()
    inputs = {"expression": DATA.expression, "sample_table": TABLE}
    assert grn.repeat(tmp_path / "run.json", inputs=inputs).equals(edges) and backends.downloads


def test_a_store_resumes(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("daskgrn.pairs.tiles.tile_shape", lambda *_, tall: (10, 10))
    store = tmp_path / "run.zarr"
    whole = grn.mutual_information(DATA.expression, device="cuda", store=store).values
    (store / "mi/c/1/2").unlink()
    backends.downloads.clear()
    again = grn.mutual_information(DATA.expression, device="cuda", store=store).values
    assert np.array_equal(again, whole) and backends.downloads[-1] == (10, 10)
    assert len(backends.downloads) <= 4  # The others check a few stored pairs.
    assert grn.network(store).equals(infer(device="cuda", store=store).iloc[:, :3])


@pytest.mark.parametrize("options", [{}, {"groups": "kind"}], ids=str)
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_store_keeps_to_its_device(first, second, options, gpu, tmp_path):
    infer(device=first, store=tmp_path / "run.zarr", **options)
    recorded = grn.store_status(tmp_path / "run.zarr").header["settings"]
    assert recorded.get("device") == {"cpu": None, "cuda": "cuda"}[first]
    with pytest.raises(grn.InputError, match=f"settings: device {first}, not {second}\\."):
        infer(device=second, store=tmp_path / "run.zarr", **options)


def test_workers_need_a_gpu_and_the_client_none(on_cluster, monkeypatch):
    folder = str(Path(backends.__file__).parent)

    def find():
        """It travels by value, and works only in a process that was given a GPU."""
        if not os.environ.get("HAS_GPU"):
            raise RuntimeError("no device")
        sys.path.append(folder)
        return __import__("backends").on_strict()

    monkeypatch.setattr(backend, "cuda", find)
    expected = grn.mutual_information(DATA.expression).values
    with on_cluster() as client:
        first, second = client.nthreads()
        try:
            client.run(lambda: os.environ.update(HAS_GPU="1"), workers=[first])
            with pytest.raises(grn.InputError, match=rf"lack one: {second}\. .*no device"):
                grn.infer("never-read.tsv", device="cuda")
            client.run(lambda: os.environ.update(HAS_GPU="1"))
            lazy = grn.mutual_information(DATA.expression, device="cuda")
            np.testing.assert_allclose(lazy.values, expected, rtol=0, atol=2e-5)
            client.run(lambda: os.environ.update(HAS_GPU=""))  # As workers that join later.
            with pytest.raises(grn.InputError, match="no device"):
                lazy.compute()
        finally:
            client.run(lambda: os.environ.pop("HAS_GPU", None))


NO_DRIVER = """
class cuda:
    def Device():
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")
"""


@pytest.mark.parametrize(
    ("command", "cupy", "words"),
    [
        ("infer", "raise ModuleNotFoundError(name='cupy')", 'pip install ".[cuda12]"'),
        ("mi", NO_DRIVER, "no GPU that works: cudaErrorInsufficientDriver"),
    ],
    ids=["no extra", "no driver"],
)
def test_without_a_gpu_nothing_is_begun(command, cupy, words, daskgrn, tmp_path):
    (tmp_path / "cupy.py").write_text(cupy)  # `python -m` looks in the current folder first.
    (tmp_path / "array_api_compat.py").write_text("cupy = None")
    flags = ["--device", "cuda", "--store", "run.zarr", "-o", "out.tsv"]
    (line,) = daskgrn(command, "never-read.tsv", *flags, status=2).stderr.splitlines()
    assert line.startswith("Error: --device cuda") and words in line
    assert not [*tmp_path.glob("run*"), *tmp_path.glob("out*")]


def test_a_gpu_that_rounds_to_tf32_is_refused():
    class Rounding(np.ndarray):
        def __matmul__(self, other):  # Float16 has the ten bits of TF32.
            return np.matmul(self.astype("f2").astype("f4"), other)

    class Library:
        def asarray(values, device):
            return values.view(Rounding)

    with pytest.raises(grn.InputError, match="Unset CUPY_TF32"):
        backend.opened(lambda: replace(backends.on_numpy(), xp=Library))


class Own(BSpline):
    pass


@pytest.mark.parametrize("estimator", ["kde", "knn", "adaptive", Own()], ids=str)
def test_other_estimators_are_refused(estimator):
    with pytest.raises(grn.InputError, match=r"does not run on a GPU.*bspline, ml, .*spearman"):
        grn.infer("never-read.tsv", estimator=estimator, device="cuda")


def test_other_devices_are_refused():
    with pytest.raises(grn.InputError, match="`device` must be one of cpu, cuda"):
        grn.mutual_information(DATA.expression, device="gpu")
