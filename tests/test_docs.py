"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import anndata
import pandas as pd
import pytest

import daskgrn as grn

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    """Those that start with daskgrn. Blocks marked `shell` need other hosts or data."""
    lines = "".join(examples(page, "(?:sh|bash)")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("daskgrn ")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) or examples(p, "python")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, daskgrn):
    daskgrn("simulate", "-o", ".", "--genes", 40, "--samples", 60)
    (tmp_path / "batches.tsv").write_text("batch\n" + "a\nb\n" * 30)
    counts = grn.simulate(genes=40, samples=60, counts=True, depth=5).expression.rename(index=str)
    obs = {"cell_type": ["B", "T"] * 30, "condition": ["control"] * 30 + ["treated"] * 30}
    anndata.AnnData(counts, pd.DataFrame(obs, counts.index)).write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "example.py").write_text("".join(examples(page, "python")), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
    for command in [*commands(page), "python example.py"]:
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_is_complete():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = [name for name in grn.__all__ + grn.plots.__all__ if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", page)] == []
