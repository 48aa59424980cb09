"""Which edges of a published network are repressions."""

import numpy as np
import pandas as pd

from daskgrn.io.text import word

_NUMBERS = ("correlation", "mor", "rho", "regulation", "sign")
_INHIBITION = ("consensusinhibition", "isinhibition")
_STIMULATION = ("consensusstimulation", "isstimulation")
_DOWN = r"-|(repress|inhibit|suppress|negativ|down)\w*"
_OTHER = r"|[-+/?]+|(activat|stimulat|induc|positiv|up)\w*|unknown|dual|both|nan?|none"


def signs_in(columns: list[tuple[object, pd.Series]]) -> np.ndarray | None:
    """1 or −1 for each edge, if one of these labelled columns tells. An unknown sign is 1."""
    by_label = {word(label): column for label, column in columns}

    def numbers(labels: tuple[str, ...]) -> np.ndarray | None:
        for label in filter(by_label.__contains__, labels):
            cells = by_label[label].astype(str).str.lower().str.replace(",", ".")
            values = pd.to_numeric(
                cells.mask(cells == "true", "1").mask(cells == "false", "0"), "coerce"
            )
            if values.notna().any():
                return values.to_numpy(float, na_value=0)
        return None

    if (values := numbers(_NUMBERS)) is not None:
        return np.where(values < 0, -1, 1)
    if (values := numbers(_INHIBITION)) is not None:
        stimulates = numbers(_STIMULATION)
        return np.where(values > (0 if stimulates is None else stimulates), -1, 1)
    for _, column in columns:
        if column.dtype.kind not in "biuf" and column.head(100).nunique() < 10:
            codes, marks = pd.factorize(column, use_na_sentinel=False)
            marks = marks.astype(str).str.lower().fillna("")
            down = np.asarray(marks.str.fullmatch(_DOWN), bool)
            if (down | marks.str.fullmatch(f"({_OTHER})")).all() and any(marks):
                return np.where(down[codes], -1, 1)
    return None
