"""The page as one file that needs no network."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from string import Template
from typing import Any

from daskgrn.version import __version__

_LIBRARIES = ("d3.min.js", "plot.umd.min.js", "tabulator.min.js")
# Each may use those before it.
_SCRIPTS = "dom data address search saving figure table picture network regulators"
_SCRIPTS += " changes activities accuracy about main"


def _asset(*path: str) -> str:
    return files("daskgrn.report").joinpath("assets", *path).read_text(encoding="utf-8")


def as_html(data: dict[str, Any]) -> str:
    own = "\n".join(_asset("scripts", f"{name}.js") for name in _SCRIPTS.split())
    libraries = ";\n".join(_asset("vendor", name) for name in _LIBRARIES)
    script = f'{libraries};\n(() => {{\n"use strict";\n{own}}})();'
    return Template(_asset("report.html")).substitute(
        style=_asset("vendor", "tabulator_simple.min.css") + _asset("report.css"),
        script=script,
        # The page's policy lets only this script run, and lets it fetch nothing.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        licences=html.escape(_asset("vendor", "LICENSES.txt")),
        version=__version__,
    )
