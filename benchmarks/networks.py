"""The network methods against R's parmigene, and as the genes grow."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import xarray as xr
from numpy_mi import workload
from timing import header, main, parmigene, race, row

import daskgrn as grn

METHODS = {"clr": grn.clr, "aracne": grn.aracne, "mrnet": grn.mrnet}


def scores(method: Callable[[xr.DataArray], xr.DataArray], mi: xr.DataArray) -> None:
    method(mi).compute()


def against_parmigene() -> None:
    """From MI in memory to scores in memory, 4,297 genes"""
    mi = grn.mutual_information(workload()).compute()
    header("Method", "parmigene, s", "daskgrn, s", "Ratio")
    for name, call in {
        "clr": "clr(m)",
        "aracne": "aracne.a(m, eps = 1e-12)",
        "mrnet": "mrnet(m)",
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            theirs = parmigene(Path(folder), mi.values, call)
        (mine,) = race(partial(scores, METHODS[name], mi))
        row(name, theirs, mine, theirs / mine)


def growth() -> None:
    """Seconds, and in brackets nanoseconds a pair"""
    header("Genes", *METHODS)
    for genes in (2000, 5000, 10_000, 20_000):
        mi = grn.mutual_information(workload(805, genes)).compute()
        rivals = (partial(scores, method, mi) for method in METHODS.values())
        times = race(*rivals, rounds=2 if genes <= 5000 else 1)
        row(f"{genes:,}", *(f"{time:.3g} ({time / (genes**2 / 2) * 1e9:.0f})" for time in times))


def top_of_mrnet() -> None:
    """From MI in memory to MRNET's best 100,000 edges"""
    header("Genes", "Seconds")
    for genes in (5000, 20_000):
        mi = grn.mutual_information(workload(805, genes)).compute()
        row(f"{genes:,}", *race(partial(grn.network, mi, method="mrnet"), rounds=1))


if __name__ == "__main__":
    main(__doc__, against_parmigene, growth, top_of_mrnet)
