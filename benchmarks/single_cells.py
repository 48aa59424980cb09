"""Whole `infer` calls on single-cell counts, against Pearson's correlation by float32 BLAS.

The million cells need anndata and 25 GiB in TMPDIR. `pbmc` needs DATA, as for accuracy.py, in the
environment.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse
from timing import DASKGRN, command, header, main, race, row

import daskgrn as grn

BAND = 2000
DONORS = 20


def count_bands(cells: int, genes: int, mean: float) -> Iterator[sparse.csr_matrix]:
    """From rare genes to common ones, with shared programmes and uneven depth."""
    rng = np.random.default_rng(0)
    rates, programme = rng.lognormal(0, 1.6, genes), rng.integers(50, size=genes)
    rates *= mean / rates.mean()
    for _ in range(cells // BAND):
        activity = rng.lognormal(-0.2, 0.6, (BAND, 50)) * rng.lognormal(0, 0.4, (BAND, 1))
        # Each read picks a cell by its gene's programme, which needs no dense matrix.
        reads = rng.poisson(rates * activity.sum(0)[programme])
        shares = (activity / activity.sum(0)).T.ravel().cumsum()
        of_gene = np.repeat(np.arange(genes), reads)
        of_cell = shares.searchsorted(programme[of_gene] + rng.random(len(of_gene))) % BAND
        ones = np.ones(len(of_gene), np.float32)
        yield sparse.csr_matrix((ones, (of_cell, of_gene)), (BAND, genes))


def annotated(counts: Any, cells: int, genes: int) -> anndata.AnnData:
    rng = np.random.default_rng(1)
    obs = {"donor": pd.Categorical(rng.integers(DONORS, size=cells)), "age": rng.random(cells)}
    var = pd.DataFrame(index=[f"G{n}" for n in range(genes)])
    return anndata.AnnData(counts, pd.DataFrame(obs, [f"C{n}" for n in range(cells)]), var)


def standard_cells() -> tuple[anndata.AnnData, list[str]]:
    cells = annotated(sparse.vstack(list(count_bands(40_000, 12_000, 0.092))), 40_000, 12_000)
    return cells, list(cells.var_names[::12])


def numpy_pearson(counts: sparse.csr_matrix, regulators: np.ndarray) -> np.ndarray:
    logged = counts.astype(np.float32).log1p()
    products = np.zeros((len(regulators), counts.shape[1]), np.float32)
    for start in range(0, counts.shape[0], BAND):
        band = logged[start : start + BAND].toarray()
        products += band[:, regulators].T @ band
    means, squares = (np.asarray(m.mean(0)).ravel() for m in (logged, logged.power(2)))
    scales = np.sqrt(squares - means**2).clip(1e-12)
    centred = products / counts.shape[0] - np.outer(means[regulators], means)
    return centred / np.outer(scales[regulators], scales)


def against_numpy(cells: anndata.AnnData, regulators: list[str]) -> None:
    print(f"{cells.X.nnz / np.prod(cells.shape):.1%} non-zero\n")
    normalised = cells.copy()
    normalised.X = sparse.csr_matrix(cells.X.multiply(1e4 / cells.X.sum(1)), dtype="f4").log1p()
    jobs = [partial(grn.infer, data, regulators=regulators) for data in (cells, normalised)]
    jobs[0]()
    positions = np.flatnonzero(cells.var_names.isin(regulators))
    theirs, *ours = race(partial(numpy_pearson, sparse.csr_matrix(cells.X), positions), *jobs)
    header("Values", "NumPy's Pearson, s", "`infer`, s", "Ratio")
    for name, time in zip(("Counts", "Log-normalised"), ours, strict=True):
        row(name, theirs, time, theirs / time)


def standard() -> None:
    """40,000 cells × 12,000 genes with 1,000 regulators"""
    against_numpy(*standard_cells())


def pbmc() -> None:
    """3,774 blood cells × 16,782 genes with 2,009 regulators"""
    folder = Path(os.environ["DATA"], "human_pbmc")
    cells = anndata.read_h5ad(folder / "expression.h5ad")
    against_numpy(cells, (folder / "tfs.txt").read_text().split())


OPTIONS = {
    "none": {},
    "`--format beeline`, without `correlation`": {"format": "beeline"},
    "`--fdr 0.05`": {"fdr": 0.05},
    "`--covariates donor`": {"covariates": "donor"},
    "`--covariates donor,age`": {"covariates": "donor,age"},
    "`--method consensus`": {"method": "consensus"},
}


def options() -> None:
    """The 40,000 cells with other options"""
    cells, regulators = standard_cells()
    jobs = [partial(grn.infer, cells, regulators=regulators, **o) for o in OPTIONS.values()]
    times = race(*jobs, rounds=2)
    header("Flags", "Seconds", "Ratio")
    for name, time in zip(OPTIONS, times, strict=True):
        row(name, time, time / times[0])


def write_cells(folder: Path, cells: int) -> None:
    """cells.h5ad with 20,000 genes, about 5% non-zero, and tfs.txt with 1,600 of them."""
    empty = annotated(None, cells, 20_000)
    empty.write_h5ad(folder / "cells.h5ad")
    (folder / "tfs.txt").write_text("\n".join(empty.var_names[::12][:1600]))
    with h5py.File(folder / "cells.h5ad", "a") as file:
        for band in count_bands(cells, 20_000, 0.075):
            if "X" in file:
                anndata.io.sparse_dataset(file["X"]).append(band)
            else:
                anndata.io.write_elem(file, "X", band, dataset_kwargs={"chunks": (1 << 18,)})


def commands(cells: int, *lines: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_cells(Path(folder), cells)
        rng = np.random.default_rng(0)
        pairs = rng.choice(1600 * 20_000, 2_000_000, replace=False)
        ends = {"regulator": pairs // 20_000 * 12, "target": pairs % 20_000}
        ("G" + pd.DataFrame(ends).astype(str)).to_csv(
            Path(folder, "motifs.tsv"), sep="\t", index=False
        )
        header("Command", "Seconds", "Peak GiB")
        for line in lines:
            row(f"`{line}`", *command(*DASKGRN, *line.split(), folder=folder))


INFER = "infer cells.h5ad --regulators tfs.txt -o edges.tsv"


def hundred_thousand() -> None:
    """100,000 cells × 20,000 genes with 1,600 regulators and a prior of 2 million edges"""
    flags = ("", "--method aracne", "--method consensus", "--groups donor", "--prior motifs.tsv")
    lines = [f"{INFER} {flag}".strip() for flag in (*flags, "--per-regulator 50")]
    commands(100_000, *lines, "activity cells.h5ad edges.tsv -o activities.parquet")


def million() -> None:
    """1,000,000 cells × 20,000 genes with 1,600 regulators"""
    flags = ("", "--fdr 0.05", "--covariates donor", "--method consensus")
    commands(1_000_000, *(f"{INFER} {flag}".strip() for flag in flags))


if __name__ == "__main__":
    main(__doc__, standard, pbmc, options, hundred_thousand, million)
