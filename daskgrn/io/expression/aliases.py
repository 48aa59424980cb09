"""The other names that a source gives its genes, such as symbols beside Ensembl identifiers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from daskgrn.expression import Expression
from daskgrn.io.expression.raw import no_such_column
from daskgrn.io.labels import may_name, names_genes
from daskgrn.io.text import MISSING_MARKS


def as_aliases(table: pd.DataFrame | None, chosen: str | None = None) -> pd.DataFrame | None:
    """Those columns of a table about the genes that may name them, as text."""
    kept = {}
    for label, column in () if table is None else table.items():
        text = column.dtype.kind in "OSU" and may_name(label)
        if text or label == chosen or names_genes(label):
            cells = column.astype(object).where(column.notna(), "").astype(str)
            # One missing identifier turns the others into floats.
            cells = cells.str.removesuffix(".0") if column.dtype.kind == "f" else cells
            marked = cells[cells.isin(MISSING_MARKS | {"---"})]
            absent = set(marked[marked.duplicated()])  # A single NA may be a gene's name.
            kept[str(label)] = (cells.mask(cells.isin(absent), "") if absent else cells).to_numpy(
                object
            )
    return pd.DataFrame(kept, dtype=object) if kept else None


def named_by(expression: Expression, column: str | None, label: object = None) -> Expression:
    """With the names in a column of the aliases. `label` is that of the present names."""
    if column is None or column == label:
        return expression
    aliases = pd.DataFrame() if expression.aliases is None else expression.aliases
    if column not in aliases:
        raise no_such_column(column, filter(None, [label, *aliases]))
    names = aliases[column].to_numpy(object)
    aliases = aliases.assign(**{str(label or "source_name"): expression.genes})
    return replace(
        expression, genes=np.where(names == "", expression.genes, names), aliases=aliases
    )
