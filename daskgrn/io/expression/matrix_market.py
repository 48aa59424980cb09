"""Expression in a Matrix Market file with lists of its genes and cells beside it."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from daskgrn.errors import InputError, first_few
from daskgrn.io.expression.orientation import Orientation, by_format
from daskgrn.io.expression.raw import RawMatrix, Request, check_size, sliced
from daskgrn.io.expression.single_cell import only_genes
from daskgrn.io.files import extension, open_bytes, parsing, text_chunks, with_path_in_errors
from daskgrn.io.labels import heads_names
from daskgrn.io.tables import read_table, typed
from daskgrn.io.text import filled_lines, word

# The last of these words in a file's name says what it lists.
_LISTS = re.compile(r"(?P<genes>gene|feature)s?|(?P<cells>barcode|cell)s?")
_COMMON = re.compile(rf"{_LISTS.pattern}|matrix|counts?|names?|meta(data)?|ids?|all")
_SYMBOLS = re.compile(r"(gene|feature)?(short)?(name|symbol)s?")


def read_matrix_market(path: Path, request: Request) -> RawMatrix:
    """A folder from Cell Ranger, STARsolo, kallisto, Parse or GEO, or its matrix file."""
    from scipy.io import mmread

    file = _matrix_in(path) if path.is_dir() else path
    gene_files, (cell_file, *_) = _lists_beside(file, "genes"), _lists_beside(file, "cells")
    features, cells = _features(gene_files), _list(cell_file)
    sizes = next((line.text for line in filled_lines(text_chunks(file)) if line.text[0] != "%"), "")
    with parsing():
        rows, columns, *entries = map(int, sizes.split())
    fitting = {"rows": (len(features), len(cells)), "columns": (len(cells), len(features))}
    sides = [side for side, shape in fitting.items() if shape == (rows, columns)]
    check_size(rows, columns, sides[0] if sides else None)
    if not sides or sum(entries) > rows * columns:
        raise InputError(
            f"The matrix's sizes ({sizes}) do not fit the {len(features):,} genes in "
            f"{gene_files[0].name} and the {len(cells):,} cells in {cell_file.name}."
        )
    if len(sides) == 1:
        orientation = by_format(request.genes_in, sides[0], "a matrix of these sizes")
    else:  # Of the known writers, kallisto and Parse put the cells in rows.
        turned = "cells_x_" in file.name or "bc_wells" in cells or ".genes." in gene_files[0].name
        side = request.genes_in or ("columns" if turned else "rows")
        orientation = Orientation.because(side, "as asked" if request.genes_in else "as usual")
    with open_bytes(file) as opened, parsing():
        values = mmread(opened, spmatrix=False)
    if orientation.genes_in == "rows":
        values, orientation = values.T, orientation.turned()
    identifiers = features.iloc[:, 0]
    symbols = next((c for n, c in features.items() if _SYMBOLS.fullmatch(word(n))), identifiers)
    names = symbols.where(symbols != "", identifiers)
    values = values.tocsr() if entries else values
    matrix = sliced(values, cells.iloc[:, 0], names, orientation, sum(entries) or None)
    obs = pd.DataFrame({n: typed(c) for n, c in cells.iloc[:, 1:].items()}, cells.index)
    notes = (f"from {file.relative_to(path)}",) if path not in (file, file.parent) else ()
    return only_genes(replace(matrix, obs=obs, aliases=features, notes=notes))


def matrix_market_files(path: Path) -> list[Path]:
    """The files that are read for a folder or a matrix."""
    file = _matrix_in(path) if path.is_dir() else path
    return [file, *_lists_beside(file, "genes"), _lists_beside(file, "cells")[0]]


def _matrix_in(folder: Path) -> Path:
    """Its one matrix, or else its standard or filtered one, which may lie in a folder below."""
    depths = (sorted(folder.glob("*/" * depth + "*.mtx*")) for depth in range(3))
    lists = ([f for f in files if extension(f) == ".mtx" and f.name[0] != "."] for files in depths)
    found = next(filter(None, lists), [])
    found = [file for file in found if file.with_suffix("") not in found]  # Also there unpacked.
    for pattern in ("", r"(^|/)matrix\.mtx", r"(?<!un)filtered(.*/)?(count_)?matrix\.mtx"):
        chosen = [file for file in found if re.search(pattern, file.relative_to(folder).as_posix())]
        if len(chosen) == 1:
            return chosen[0]
    if found:
        names = first_few((file.relative_to(folder) for file in found), 6)
        raise InputError(f"It holds several matrices: {names}. Name one of these files.")
    raise InputError("It is no zarr store, and holds no .mtx or Parquet file. Name a file in it.")


def _lists_beside(matrix: Path, kind: str) -> list[Path]:
    """The files of this kind that share most of the matrix's name, and add nothing to it."""

    def words(file: Path) -> set[str]:
        stem = file.name.lower().rpartition(extension(file))[0]
        return set(re.findall(r"[^\W_]+", _COMMON.sub(" ", stem)))

    found = {
        file: len(words(file))
        for file in sorted(matrix.parent.iterdir(), key=lambda file: (len(file.name), file.name))
        if extension(file) in (".tsv", ".csv", ".txt")
        and [match.lastgroup for match in _LISTS.finditer(file.name.lower())][-1:] == [kind]
        and words(file) <= words(matrix)
        and file.name[0] != "."
    }
    if not found:
        example = "features.tsv" if kind == "genes" else "barcodes.tsv"
        prefix = re.sub(r"[-_.]?(matrix)?\.mtx.*", "", matrix.name)
        raise InputError(
            f"{matrix.name} needs a list of its {kind} beside it, "
            f"named {prefix}{'_' * bool(prefix)}{example}."
        )
    return [file for file, shared in found.items() if shared == max(found.values())]


def _list(path: Path) -> pd.DataFrame:
    def is_header(row: list[str]) -> bool:
        return any(cell == "x" or (cell and heads_names(cell)) for cell in row[:2])

    with with_path_in_errors(path.name):
        table = read_table(path, is_header).frame().astype(object)
    counts = table.shape[1] > 1 and table.columns[0] == "" and table.iloc[:, 0].str.isdigit().all()
    return table.iloc[:, int(counts) :].rename(columns=str)


def _features(files: list[Path]) -> pd.DataFrame:
    """With 10x's labels where there is no header. kallisto has the symbols in a second file."""
    table = _list(files[0])
    if table.shape[1] == 1:
        table = pd.concat([table, *(_list(f) for f in files[1:] if "name" in f.name)], axis=1)
    if not all(map(str.isdigit, table.columns)):
        return table
    labels = ["gene_id", "gene_name", "feature_type"][: table.shape[1]]
    return table.iloc[:, :3].set_axis(labels, axis=1).dropna()
