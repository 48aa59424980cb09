"""A summary's data in words, for the log, a notebook and the report."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from daskgrn import options
from daskgrn.errors import counted, first_few
from daskgrn.pipeline.provenance import DESTINATIONS

Data = Mapping[str, Any]
Lines = dict[str, str]

_SHOWN_GROUPS = 12
_IN_OTHER_LINES = ("regulators", "fdr", "pvalue", "undirected", "top", *DESTINATIONS)
_NO_LINE = ("format", "format_version", "command", "date", "sketch")


def summary_lines(summary: Data) -> Lines:
    """A label and a line for each fact. A summary without a format version is that already."""
    if "format_version" not in summary and not set(summary) & set(_SECTIONS):
        return {name: str(value) for name, value in summary.items()}
    lines: Lines = {}
    # A section without a function of its own is listed as it is, before the edges.
    plain = [name for name in summary if name not in (*_SECTIONS, *_NO_LINE)]
    for name, worded in _SECTIONS.items():
        if name == "edges":
            lines |= {other.capitalize(): in_words(summary[other]) for other in plain}
        if summary.get(name) is not None:
            lines |= worded(summary[name], summary)
    return {label: line for label, line in lines.items() if line}


def summary_details(summary: Data) -> dict[str, Lines]:
    """What the lines leave out, under headings."""
    if "format_version" not in summary:
        return {}
    inputs = {
        name: f"{input_name(about)}; SHA-256 {about['sha256'] or 'unknown'}"
        for name, about in summary["inputs"].items()
    }
    given = {n: in_words(v) for n, v in summary["options"].items() if v is not None}
    return {"Inputs": inputs, "Options": given, "Versions": dict(summary["versions"])}


def in_words(value: Any) -> str:
    """Any option or figure."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {in_words(v)}" for name, v in value.items() if v is not None)
    if isinstance(value, list):
        return first_few(map(in_words, value), 6)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def input_name(about: Data) -> str:
    shape = " × ".join(f"{size:,}" for size in about.get("shape", ()))
    return about.get("path") or f"{about['type']}{f' of {shape}' if shape else ''}, in memory"


def _inputs(inputs: Data, summary: Data) -> Lines:
    first, others = list(inputs.values())[:1], list(inputs.items())[1:]
    named = [f"{name} {input_name(about)}" for name, about in others if name != "gold"]
    return {"Input": "; ".join([*map(input_name, first), *named])}


def _data(data: Data, summary: Data) -> Lines:
    def listed(what: str) -> str:
        names = data[f"first_and_last_{what}"]
        gap = ["…"] * (data[what] > len(names))
        return f"{data[what]:,} ({', '.join([*names[:3], *gap, *names[3:]])})"

    if "samples" not in data:
        return {"MI": f"{data['regulators']:,} regulators × {data['genes']:,} targets"}
    constant = data["constant_genes"]
    return {
        "Samples": listed("samples"),
        "Genes": listed("genes") + f"; {constant:,} are constant, and get no edge" * bool(constant),
        "Regulators": f"{data['regulators']:,} matched" if data["listed"] else "all genes",
    }


def _estimator(estimator: Data, summary: Data) -> Lines:
    settings = {name: value for name, value in estimator.items() if name != "typical_bins"}
    if settings.get("binning") == "bayesian-blocks":
        settings["bins"] = None
    elif "typical_bins" in estimator:
        settings["bins"] = f"{estimator['typical_bins']} ({estimator['bins']})"
    return {"Estimator": in_words(settings).removeprefix("name ")}


def _method(method: Data, summary: Data) -> Lines:
    settings = {**method, "seed": summary.get("options", {}).get("seed")}
    return {"Method": in_words(_not_default(settings.items())).removeprefix("name ")}


def _options(given: Data, summary: Data) -> Lines:
    shown = {*_IN_OTHER_LINES, "estimator", "method", "seed"}
    shown |= {name for part in ("inputs", "estimator", "method") for name in summary.get(part, ())}
    return {"Options": in_words(_not_default(i for i in given.items() if i[0] not in shown))}


def _not_default(settings: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {n: v for n, v in settings if v and v != getattr(options, n.upper(), None)}


def _significance(found: Data, summary: Data) -> Lines:
    limits = " and ".join(f"{name} {value:g}" for name, value in found["limits"].items())
    return {"Significant": f"{found['passed']:,} of {found['tested']:,} pairs, at {limits}"}


def _prior(prior: Data, summary: Data) -> Lines:
    used = f"{prior['used']:,} of its {prior['listed']:,} edges are between genes of this run, "
    used += f"from {counted(prior['regulators'], 'regulator')}"
    return {"Prior": used, "Cross-validation": _validation(prior)}


def _validation(prior: Data) -> str:
    line = f"AUPRC {prior['auprc']:.3f} on held-out targets, and {prior['baseline']:.3f} by "
    return (
        line
        + "counting each regulator's targets"
        + ": the data adds nothing" * (not prior["data_helps"])
    )


def _groups(groups: Data, summary: Data) -> Lines:
    lines = {}
    for group in groups["networks"][:_SHOWN_GROUPS]:
        counts = ", ".join(counted(group[f"{noun}s"], noun) for noun in ("sample", "gene", "edge"))
        checked = [_validation(group["prior"])] if "prior" in group else []
        lines[f"Group {group['name']}"] = "; ".join(
            [counts, *group.get("preprocessing", ()), *checked]
        )
    if more := groups["networks"][_SHOWN_GROUPS:]:
        names = first_few(group["name"] for group in more)
        lines["More groups"] = f"{len(more):,} ({names})"
    skipped = (f"{group['name']} ({group['reason']})" for group in groups.get("skipped", ()))
    unlabelled = (
        [f"{counted(n, 'sample')} with no label"] if (n := groups.get("unlabelled")) else []
    )
    return lines | {"Skipped": "; ".join([*skipped, *unlabelled])}


def _edges(edges: Data, summary: Data) -> Lines:
    line = f"{edges['count']:,} {'directed' if edges['directed'] else 'undirected'}"
    line += " (the top ones)" if edges["cut"] else ""
    paths = summary.get("groups", {}).get("files", {}).values() or [edges.get("path")]
    return {"Edges": line + (f", in {first_few(paths)}" if "path" in edges else "")}


def _versions(versions: Data, summary: Data) -> Lines:
    date = summary["date"][:16].replace("T", " ")
    return {"Run": f"daskgrn {versions['daskgrn']}, {date} UTC"}


# In the order of their lines. Each is given its section and the whole summary.
_SECTIONS: dict[str, Callable[[Any, Data], Lines]] = {
    "inputs": _inputs,
    "data": _data,
    "preprocessing": lambda notes, _: {"Reading": "; ".join(notes)},
    "estimator": _estimator,
    "method": _method,
    "options": _options,
    "significance": _significance,
    "prior": _prior,
    "groups": _groups,
    "edges": _edges,
    "versions": _versions,
    "seconds": lambda seconds, _: {"Time": f"{seconds:.1f} s"},
}
