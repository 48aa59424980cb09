"""A run's summary: plain data, which is saved as JSON and which knows its own edges."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

from daskgrn.errors import InputError, aligned
from daskgrn.io.files import open_bytes, parsing, with_path_in_errors
from daskgrn.io.output import open_output
from daskgrn.options import PathLike
from daskgrn.pipeline.edge_sketch import why_foreign
from daskgrn.pipeline.summary_text import summary_details, summary_lines

FORMAT, FORMAT_VERSION = "daskgrn summary", 1
_NEEDED = {"command", "date", "versions", "inputs", "options", "edges", "sketch"}


class Summary(dict[str, Any]):
    """What JSON can hold, so that pandas can compare and save it. It prints as lines of text."""

    @property
    def is_versioned(self) -> bool:
        """daskgrn 0.1.0 kept only the lines."""
        return "format_version" in self

    @property
    def lines(self) -> dict[str, str]:
        return summary_lines(dict(self))

    @property
    def method(self) -> str:
        return self.lines.get("Method", "").split(",")[0]

    @property
    def is_directed(self) -> bool:
        return not re.match(r"[\d,]+ undirected", self.lines.get("Edges", ""))

    def __missing__(self, label: str) -> str:
        """A line by its label, such as "Samples"."""
        return self.lines[label]

    def __repr__(self) -> str:
        return aligned(self.lines) if self else "{}"

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # pandas copies attrs at every step, even for each row of iterrows.

    def write(self, path: PathLike) -> None:
        with open_output(path) as file:
            file.write(json.dumps(self, indent=2).encode() + b"\n")

    def why_not_of(self, edges: pd.DataFrame) -> str | None:
        """What proves that the edges are another run's. A selection of its own are its own."""
        if not self.is_versioned:
            return _why_too_many(edges, self)
        with parsing():
            return why_foreign(edges, self["sketch"])


def read_summary(source: PathLike | Mapping[str, Any]) -> Summary:
    if isinstance(source, Mapping):
        return _checked(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A summary must be a path or a dict; got {type(source).__name__}.")
    with with_path_in_errors(source), open_bytes(source) as file, parsing():
        return _checked(json.load(file))


def _checked(data: Any) -> Summary:
    if isinstance(data, Mapping) and data.get("format") == FORMAT:
        if data.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"The summary has format version {data.get('format_version')}, and this daskgrn "
                f"reads version {FORMAT_VERSION}. Upgrade daskgrn."
            )
        if absent := _NEEDED - set(data):
            raise InputError(f"The summary lacks its {', '.join(sorted(absent))}.")
    elif not isinstance(data, Mapping) or not all(isinstance(v, str) for v in data.values()):
        raise InputError("It is not a summary that infer or network wrote.")
    with parsing():
        # Fails now if a part is malformed, and not in the middle of a page.
        summary_lines(data), summary_details(data)
    return Summary(data)


def _why_too_many(edges: pd.DataFrame, lines: Mapping[str, str]) -> str | None:
    """All that lines of text can prove."""
    genes = pd.concat([edges["regulator"], edges["target"]])
    counts = {"Edges": len(edges), "Genes": genes.nunique()}
    if not edges.get("undirected", pd.Series([False])).all():
        counts["Regulators"] = edges["regulator"].nunique()
    for label, count in counts.items():
        stated = re.match(r"\d[\d,]*", lines.get(label, ""))
        if stated and count > int(stated[0].replace(",", "")):
            return f"it had {stated[0]} {label.lower()}, and here are {count:,}"
    return None
