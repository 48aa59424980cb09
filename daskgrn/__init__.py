"""Gene regulatory networks from expression data."""

from importlib import import_module
from typing import TYPE_CHECKING

from daskgrn.api.analysis import activity, ci_test, evaluate, simulate, study
from daskgrn.api.data import (
    convert,
    format_edges,
    read_expression,
    store_status,
    to_networkx,
    write_edges,
    write_report,
)
from daskgrn.api.inference import infer, mutual_information, network, repeat
from daskgrn.api.methods import aracne, c3net, clr, mrnet, relnet, top_edges
from daskgrn.errors import InputError, RunError
from daskgrn.version import __version__

__all__ = [
    "InputError",
    "RunError",
    "__version__",
    "activity",
    "aracne",
    "c3net",
    "ci_test",
    "clr",
    "convert",
    "evaluate",
    "format_edges",
    "infer",
    "mrnet",
    "mutual_information",
    "network",
    "plots",
    "read_expression",
    "relnet",
    "repeat",
    "simulate",
    "store_status",
    "study",
    "to_networkx",
    "top_edges",
    "write_edges",
    "write_report",
]

if TYPE_CHECKING:
    from daskgrn import plots
else:

    def __getattr__(name: str) -> object:
        if name != "plots":  # Loaded on first use, since it imports the heavy libraries.
            raise AttributeError(f"module 'daskgrn' has no attribute {name!r}")
        return import_module("daskgrn.plots")

    def __dir__() -> list[str]:
        return __all__
