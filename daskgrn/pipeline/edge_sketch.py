"""A few kilobytes about a run's edges, which tell them from another run's.

A checksum would not do: users filter edges, round them, and save them in other formats. So the
sketch holds Bloom filters of the genes and of a sample of the pairs, and a few edges' weights.
Samples are chosen by hash, so that any table shows which of its own rows must be among them.
"""

import base64
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.errors import first_few

_BITS = 1 << 14  # Of a filter, and the most members that it is given.
_STRONGEST, _SAMPLED = 16, 48  # Edges whose weights are kept.
_MAX_DECIMALS = 6
_NO_HASHES = np.empty(0, np.uint64)


def _mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64. Stored summaries depend on it, so it is no library's."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


def _hashes(names: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    digests = (hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in distinct)
    return np.frombuffer(b"".join(digests), "<u8")[codes]


class _Keys:
    """Hashes of a table's regulators, targets, pairs, and pairs within their groups."""

    def __init__(self, edges: pd.DataFrame) -> None:
        self.regulators, self.targets = _hashes(edges["regulator"]), _hashes(edges["target"])
        self.pairs = _mixed(_mixed(self.regulators) + self.targets)
        self.edges = (
            _mixed(self.pairs + _hashes(edges["group"])) if "group" in edges else self.pairs
        )


def _lowest(kept: np.ndarray, new: np.ndarray) -> np.ndarray:
    new = new[new < kept[-1]] if len(kept) == _BITS else new
    both = pd.unique(np.append(kept, new))
    return both[_smallest(both, _BITS)]


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, in order, and the earlier of equal ones first."""
    limit = np.partition(values, count)[count] if len(values) > count else values.max(initial=0)
    places = np.flatnonzero(values <= limit)
    return places[np.argsort(values[places], kind="stable")[:count]]


def _as_filter(lowest: np.ndarray) -> dict[str, str]:
    bits = np.zeros(_BITS, bool)
    bits[lowest % _BITS] = True
    limit = lowest[-1] if len(lowest) == _BITS else np.iinfo(np.uint64).max
    return {"up_to": f"{limit:016x}", "bits": base64.b64encode(np.packbits(bits).data).decode()}


def _surely_absent(hashes: np.ndarray, bloom: Mapping[str, str]) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(base64.b64decode(bloom["bits"]), np.uint8))
    return (hashes <= np.uint64(int(bloom["up_to"], 16))) & (bits[hashes % _BITS] == 0)


class EdgeSketch:
    """Gathered page by page. `weights` names the column that a file gives as the weight."""

    def __init__(self, weights: str = "weight") -> None:
        self._column, self._digest = weights, 0
        self._genes = self._pairs = self._edges = _NO_HASHES
        self._weights = np.empty(0)

    def add(self, page: pd.DataFrame) -> None:
        keys, weights = _Keys(page), page.get(self._column, page["weight"]).to_numpy(float)
        self._genes = _lowest(_lowest(self._genes, keys.regulators), keys.targets)
        self._pairs = _lowest(self._pairs, keys.pairs)
        self._digest += int(_mixed(keys.edges + weights.view(np.uint64)).sum())
        edges, weights = np.append(self._edges, keys.edges), np.append(self._weights, weights)
        kept = pd.unique(np.append(_smallest(-weights, _STRONGEST), _smallest(edges, _SAMPLED)))
        self._edges, self._weights = edges[kept], weights[kept]

    def as_data(self) -> dict[str, Any]:
        weights = " ".join(map("{:016x}:{:.7g}".format, self._edges, self._weights))
        filters = {"genes": _as_filter(self._genes), "pairs": _as_filter(self._pairs)}
        digest = f"{self._digest % 2**64:016x}"
        return {"digest": digest, **filters, "column": self._column, "weights": weights}


def why_foreign(edges: pd.DataFrame, sketch: Mapping[str, Any]) -> str | None:
    """What proves that these edges are not all the sketched run's, if anything does."""
    keys = _Keys(edges)
    for end, hashes in {"regulator": keys.regulators, "target": keys.targets}.items():
        if (absent := _surely_absent(hashes, sketch["genes"])).any():
            return f"its network lacks genes such as {first_few(edges[end][absent].unique()[:3])}"
    if (absent := _surely_absent(keys.pairs, sketch["pairs"])).any():
        return f"it has no edge {_edge_name(edges, int(absent.argmax()))}"
    known = {int(k, 16): float(v) for k, v in (e.split(":") for e in sketch["weights"].split())}
    places = pd.Index(np.array(list(known), np.uint64)).get_indexer(keys.edges)
    weights = np.abs(edges.get(sketch["column"], edges["weight"]).to_numpy(float))
    rows = np.flatnonzero(places >= 0)
    if not len(rows) or (weights == 1).all():  # Some formats have no weights.
        return None
    expected, found = np.abs(list(known.values()))[places[rows]].clip(1e-30), weights[rows]
    # Users round, and other formats divide by the largest weight: one factor must fit them all.
    decimals = next((d for d in range(_MAX_DECIMALS) if _is_rounded(weights, d)), _MAX_DECIMALS)
    slack = 0.5 * 10.0**-decimals + 0.005 * found  # Or three significant digits.
    if ((found - slack) / expected).max() > ((found + slack) / expected).min():
        furthest = rows[np.abs(found - expected).argmax()]
        return f"its edge {_edge_name(edges, furthest)} has another weight"
    return None


def _is_rounded(weights: np.ndarray, decimals: int) -> bool:
    return np.allclose(weights.round(decimals), weights, rtol=1e-6, atol=0)


def _edge_name(edges: pd.DataFrame, row: int) -> str:
    return f"{edges['regulator'].iloc[row]} → {edges['target'].iloc[row]}"
