"""The commands. Each calls a public function, and prints or writes what it returns."""

import inspect
import json
import logging
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import click

import daskgrn as grn
from daskgrn.cli.flags import as_flags, help_of, parameters_of
from daskgrn.options import FDR, SEED

log = logging.getLogger("daskgrn")

_SCHEDULING = [
    click.Option(["--threads"], type=click.IntRange(1), help="In each process. By default, all."),
    click.Option(["--workers"], type=click.IntRange(1), help="Use this many local processes."),
    click.Option(["--scheduler"], metavar="ADDRESS", help="Use a running Dask cluster."),
    click.Option(["--scheduler-file"], metavar="PATH", help="Use the cluster in this file."),
]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(grn.__version__, prog_name="daskgrn")
def cli() -> None:
    """Infer gene regulatory networks from expression data."""


def _add(
    name: str,
    function: Callable[..., Any],
    *arguments: str,
    run: Callable[..., Any] | None = None,
    writes: bool = True,
    computes: bool = False,
) -> click.Command:
    """A command with the function's parameters, for which `run` may stand in."""

    def callback(**options: Any) -> None:
        scheduler: Any = nullcontext()
        if computes:
            from daskgrn.execution.clusters import chosen_scheduler

            scheduler = chosen_scheduler(*(options.pop(str(flag.name)) for flag in _SCHEDULING))
        with scheduler:
            (run or function)(**{key: value for key, value in options.items() if value is not None})

    output = help_of(function, "output") or "Where to write."
    flags = [click.Option(["-o", "--output"], required=True, metavar="PATH", help=output)] * writes
    parameters = [*flags, *parameters_of(function, arguments), *_SCHEDULING * computes]
    text = (inspect.getdoc(function) or "").split("\n---")[0].rpartition("\n\n")[0]
    cli.add_command(command := click.Command(name, None, callback, parameters, text))
    return command


def _written(function: Callable[..., Any], output: str, options: dict[str, Any]) -> Any:
    from daskgrn.io.writers import check_output, write_table
    from daskgrn.pipeline.inference import input_files

    check_output(output, input_files(options))
    write_table([table := function(**options)], output)
    return table


def _activity(output: str, **options: Any) -> None:
    def named(**options: Any) -> Any:
        return grn.activity(**options).reset_index(names="sample", allow_duplicates=True)

    _written(named, output, options)


def _citest(output: str, **options: Any) -> None:
    table = _written(grn.ci_test, output, options)
    found = (table["q_value"] <= FDR).sum()
    log.info("Wrote %s pairs to %s; %s have q ≤ %s.", f"{len(table):,}", output, f"{found:,}", FDR)


def _study(output: str, **options: Any) -> None:
    table = _written(grn.study, output, options)
    best = table.nlargest(5, "auprc").to_string(index=False, float_format="{:.3f}".format)
    best = best.replace("<NA>", "    ")
    log.info("Wrote %s rows to %s. The best by AUPRC:\n%s", len(table), output, best)


def _evaluate(as_json: bool, **options: Any) -> None:
    result = grn.evaluate(**options)
    click.echo(
        json.dumps(result.to_dict(), indent=2) if as_json else as_flags(repr(result), ["top"])
    )


def _simulate(output: str, **options: Any) -> None:
    from daskgrn.evaluation.simulator import FILES
    from daskgrn.io.output import check_folder_destination

    check_folder_destination(output, FILES)
    (simulation := grn.simulate(**options)).write(output)
    samples, genes = simulation.expression.shape
    log.info(
        f"Wrote {samples:,} samples × {genes:,} genes to %s, with "
        f"{len(simulation.network):,} edges from {len(simulation.regulators):,} regulators.",
        output,
    )


def _status(store: str) -> None:
    click.echo(repr(status := grn.store_status(store)))
    sys.exit(0 if status.complete else 1)


@cli.command()
@click.option("--seed", default=SEED, show_default=True, help=help_of(grn.simulate, "seed"))
def demo(seed: int) -> None:
    """Simulate a network, infer it and score the result. Needs no file."""
    truth = grn.simulate(seed=seed)
    edges = grn.infer(truth.expression, regulators=truth.regulators)
    marked = truth.network[["regulator", "target"]].assign(true="yes")
    best = edges.head(10).merge(marked, how="left")
    click.echo(f"The strongest of {len(edges):,} edges inferred from simulated data:\n")
    click.echo(best.to_string(index=False, na_rep="no", float_format="{:.2f}".format))
    click.echo(f"\nAgainst the true network:\n\n{grn.evaluate(edges, truth.network)}")
    click.echo("\nOn your own data: daskgrn infer expression.tsv --regulators tfs.txt -o edges.tsv")


_add("infer", grn.infer, "expression", computes=True)
_add("mi", grn.mutual_information, "expression", computes=True)
_add("network", grn.network, "mi", computes=True)
_add("repeat", grn.repeat, "summary", computes=True)
_add("activity", grn.activity, "expression", "edges", run=_activity, computes=True)
_add("citest", grn.ci_test, "expression", run=_citest, computes=True)
_add("study", grn.study, "expression", "gold", run=_study, computes=True)
_add("convert", grn.convert, "expression", "output", writes=False)
_add("report", grn.write_report, "edges")
_add("simulate", grn.simulate, run=_simulate)
_add("status", grn.store_status, "store", run=_status, writes=False)
_add("evaluate", grn.evaluate, "edges", "gold", run=_evaluate, writes=False).params.append(
    click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")
)
