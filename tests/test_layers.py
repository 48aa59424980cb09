"""Imports run one way: a layer may import itself and those before it."""

import ast
from pathlib import Path

import pytest

import daskgrn

LAYERS = """
    version errors options seeds components kernels entries execution expression estimators io
    preprocess pairs methods stats evaluation prior pipeline plots report api cli __main__
""".split()  # noqa: SIM905
KNOWS_NOTHING_OF = {
    "kernels": {"dask", "zarr", "xarray", "pandas"},
    "estimators": {"dask", "zarr", "xarray", "pandas", "daskgrn.execution", "daskgrn.io"},
}
PACKAGE = Path(daskgrn.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert files
    for name in {name for path in files for name in imports(path)}:
        assert not any(
            f"{name}.".startswith(f"{other}.") for other in KNOWS_NOTHING_OF.get(layer, ())
        )
        if name.startswith("daskgrn."):
            assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), name


def test_dask_graphs_are_built_in_two_modules():
    sources = {path.name: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    assert {name for name, text in sources.items() if "task_spec" in text} == {
        "lazy.py",
        "arrays.py",
    }


def test_every_module_is_in_a_layer():
    assert {path.stem for path in PACKAGE.glob("[a-z]*") if path.suffix != ".typed"} <= set(LAYERS)
