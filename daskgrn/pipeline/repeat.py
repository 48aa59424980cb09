"""Running again what a summary records, on inputs that are checked to be the same."""

import inspect
import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from daskgrn.errors import InputError, first_few
from daskgrn.io.output import check_file_destination
from daskgrn.options import PathLike
from daskgrn.pipeline import provenance
from daskgrn.pipeline.summary import Summary, read_summary
from daskgrn.pipeline.summary_text import input_name

log = logging.getLogger("daskgrn")


def repeat_run(
    source: PathLike | Mapping[str, Any],
    output: PathLike | None,
    inputs: Mapping[str, Any],
    commands: Mapping[str, Callable[..., Any]],
) -> Any:
    if output is not None:
        check_file_destination(output, [source])
    if not (summary := read_summary(source)).is_versioned:
        raise InputError(
            "This summary is from daskgrn 0.1.0, which recorded neither the inputs nor every "
            "option. Run the original command again."
        )
    if not (command := commands.get(summary["command"])):
        raise InputError(f"A run of {summary['command']} cannot be repeated.")
    keywords = _options(summary, command)
    recorded = {n: v for n, v in summary["inputs"].items() if n not in provenance.DESTINATIONS}
    if unknown := set(inputs) - set(recorded):
        raise InputError(f"The run had no input {min(unknown)}. It had {first_few(recorded, 9)}.")
    folder = Path() if isinstance(source, Mapping) else Path(source).expanduser().parent
    for name, about in recorded.items():
        keywords[name] = inputs[name] if name in inputs else _located(name, about, folder)
        _check_unchanged(name, keywords[name], about, summary["options"])
    with tempfile.TemporaryDirectory() as scratch:
        edges = command(**keywords, output=output, summary=(again := Path(scratch, "run.json")))
        _compare(summary, read_summary(again))
    return edges


def _options(summary: Summary, command: Callable[..., Any]) -> dict[str, Any]:
    """Without the store, so that everything is computed again."""
    options = {n: v for n, v in summary["options"].items() if n not in provenance.DESTINATIONS}
    unknown = options.keys() - inspect.signature(command).parameters
    if used := [name for name in unknown if options[name]]:
        raise InputError(
            f"This daskgrn has no option {first_few(used)}. "
            f"Install version {summary['versions']['daskgrn']}, which made the run."
        )
    return {name: value for name, value in options.items() if name not in unknown}


def _located(name: str, about: Mapping[str, Any], folder: Path) -> str:
    """Where it was, or else beside the summary, since a project's folder may have moved."""
    if "path" not in about:
        raise InputError(
            f"The run's {name} was no file ({input_name(about)}). "
            f"Give it again, in Python: inputs={{{name!r}: …}}."
        )
    path = about["path"]
    places = about.get("absolute_path", path), folder / path, folder / Path(path).name
    for place in places:
        if provenance.is_path(name, place):
            return str(place)
    raise InputError(
        f"The run's {name} is no longer at {places[0]}, nor beside the summary. "
        "Say where it is with `inputs`."
    )


def _check_unchanged(name: str, value: Any, about: Mapping[str, Any], options: Any) -> None:
    if isinstance(value, str | os.PathLike):
        if not provenance.is_path(name, value):
            raise InputError(f"Cannot read {value}: no such file.")
        now = provenance.about_path(value)
    else:
        now = provenance.about_object(name, value, options)
    if about["sha256"] is None:
        log.warning("The run's %s was a pipe or a lazy array, so it cannot be checked.", name)
    elif ("path" in now) != ("path" in about):
        raise InputError(f"The run's {name} was {input_name(about)}. Give it in that form.")
    elif now["sha256"] != about["sha256"]:
        raise InputError(
            f"The {name} given ({input_name(now)}) is not what the run read: its checksum "
            "differs. Give the original with `inputs`, or start a new run."
        )


def _compare(before: Summary, after: Summary) -> None:
    files = before["edges"].get("sha256"), after["edges"].get("sha256")
    if files[0] and files[0] == files[1]:
        log.info("The output has the same bytes as the original run's.")
    elif before["sketch"]["digest"] == after["sketch"]["digest"]:
        log.info("The pairs and their weights are exactly the original run's.")
    else:
        changed = [
            f"{name} was {version}, and is {after['versions'].get(name)}"
            for name, version in before["versions"].items()
            if after["versions"].get(name) != version
        ]
        cause = "; ".join(changed) or "the versions are the same, but processors round differently"
        log.warning("The edges are not exactly the original run's: %s.", cause)
