import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import daskgrn as grn
from daskgrn.cli import cli
from daskgrn.execution import progress


def test_from_simulation_to_score(daskgrn, tmp_path, cluster_address):
    daskgrn("simulate", "-o", "sim", "--genes", 80, "--samples", 150)
    job = ["infer", "sim/expression.tsv", "--regulators", "sim/tfs.txt"]
    done = daskgrn(*job, "-o", "edges.tsv")
    assert not done.stdout
    for word in ("Samples", "150", "Genes", "80", "matched", "bspline", "clr", "Edges", "Time"):
        assert word in done.stderr
    scores = json.loads(daskgrn("evaluate", "edges.tsv", "sim/gold.tsv", "--json").stdout)
    assert scores["auprc"] > 3 * scores["chance"]
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": cluster_address}))
    daskgrn(*job, "-o", "cluster.tsv", "--scheduler-file", "scheduler.json")
    daskgrn("mi", *job[1:], "-o", "mi.zarr", "--scheduler", cluster_address)
    daskgrn("network", "mi.zarr", "-o", "saved.tsv", "--threads", 1)
    assert (tmp_path / "cluster.tsv").read_bytes() == (tmp_path / "edges.tsv").read_bytes()
    edges, saved = (pd.read_csv(tmp_path / name, sep="\t") for name in ("edges.tsv", "saved.tsv"))
    assert saved.equals(edges.drop(columns="correlation"))
    assert "fingerprint" in daskgrn("status", "mi.zarr").stdout
    daskgrn(
        "study", job[1], "sim/gold.tsv", "-o", "study.tsv", "--estimators", "ml", "--bins", "3,5"
    )
    assert len(pd.read_csv(tmp_path / "study.tsv", sep="\t")) == 15


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["infer", "absent.tsv", "-o", "edges.tsv"], "absent.tsv"),
        (["infer", "absent.tsv", "-o", "nowhere/edges.tsv"], "no folder"),
        (["infer", "absent.tsv", "-o", "edges.tsv", "--top", "many"], "top"),
        (["mi", "absent.tsv", "-o", "mi.tsv", "--workers", 2, "--scheduler", "x"], "only one"),
        (["infer"], "Missing"),
    ],
)
def test_a_mistake_is_one_error_and_status_2(daskgrn, tmp_path, arguments, words):
    done = daskgrn(*arguments, status=2)
    assert words in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_compiled_kernels_load_without_the_compiler_or_linear_algebra():
    script = (
        "import sys, numpy, daskgrn; values = numpy.random.default_rng(0).normal(size=(50, 20)); "
        "print(len(daskgrn.infer(values, top=5)), 'scipy.linalg' in sys.modules)"
    )
    command = [sys.executable, "-c", script]
    runs = [subprocess.run(command, capture_output=True, text=True) for _ in range(2)]
    assert runs[1].stdout.split() == ["5", "False"]


def test_help_imports_nothing_heavy():
    script = "import sys; from daskgrn.cli import cli; cli(['--help'], standalone_mode=False)"
    check = "; assert not {'numpy', 'pandas', 'dask', 'numba'} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", script + check], capture_output=True, text=True)
    assert done.returncode == 0 and all(name in done.stdout for name in cli.commands)


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("infer", "infer"),
        ("mi", "mutual_information"),
        ("network", "network"),
        ("study", "study"),
        ("compare", "compare"),
    ],
)
def test_flags_are_the_functions_keywords(command, function):
    parameters = cli.commands[command].params
    flags = {flag.name for flag in parameters} - {
        "threads",
        "workers",
        "scheduler",
        "scheduler_file",
    }
    assert flags == set(inspect.signature(getattr(grn, function)).parameters) | {"output"}
    assert all(flag.help.split("  [")[0] for flag in parameters if flag.opts[0][0] == "-")


def test_errors_name_the_keyword_or_the_flag(daskgrn, tmp_path):
    (tmp_path / "x.tsv").write_text(
        "\ta\tb\tc\td\n" + "".join(f"{g}\t1\t2\t3\t4\n" for g in "wxyz")
    )
    assert "--genes-in rows or" in daskgrn("infer", "x.tsv", "-o", "e.tsv", status=2).stderr
    with pytest.raises(grn.InputError, match='genes_in="rows"') as error:
        grn.infer(tmp_path / "x.tsv")
    assert "--" not in str(error.value).replace(str(tmp_path), "")


def test_no_message_names_a_flag_in_python():
    for path in Path(grn.__file__).parent.rglob("*.py"):
        if path.parent.name != "cli" and path.name not in ("clusters.py", "options.py"):
            assert not re.search(r"--[a-z]", path.read_text(encoding="utf-8")), path


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(monkeypatch, capsys, caplog):
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(progress, "BAR_DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with caplog.at_level("INFO", "daskgrn"), progress.progress("Work", 4) as advance:
        advance()
    assert caplog.messages == ["Work: 25%"] and not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress("Work", 1) as advance:
        advance()
    assert "\rWork: 100%|" in capsys.readouterr().err


@pytest.mark.slow
def test_an_install_with_no_writable_cache(tmp_path):
    package = shutil.copytree(
        Path(grn.__file__).parent,
        tmp_path / "daskgrn",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # A file in the way stops root too.
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    command = [sys.executable, "-m", "daskgrn", "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | nowhere, capture_output=True)
    assert b"AUPRC" in done.stdout and not list(tmp_path.rglob("*.nbc"))
