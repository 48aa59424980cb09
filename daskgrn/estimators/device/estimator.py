"""An estimator whose tiles are computed on a device, in parts of bounded size."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from daskgrn.entries import offsets
from daskgrn.estimators.base import Estimator, Prepared
from daskgrn.estimators.device.backend import Array, Backend, opened
from daskgrn.estimators.device.forms import Form, form_of

# Only these use the device, however many threads Dask has: each holds a part, and cuBLAS a
# workspace for it. With two, one can unpack its genes while the device is busy with the other's.
DEVICE_THREADS = 2
_pools: dict[int, ThreadPoolExecutor] = {}  # By process, as a fork has no threads.


class _Genes(NamedTuple):
    """Those on one side of a part."""

    span: slice  # Within the tile.
    codes: sparse.csr_array  # Samples × genes.
    keys: np.ndarray


@dataclass(frozen=True)
class OnDevice:
    """Prepared genes stay on the host, without their zeros, where Dask can move and spill them."""

    wrapped: Estimator
    device: str
    find_backend: Callable[[], Backend]  # Called where a tile runs, which may be another host.
    part_features: int = 8192  # The most on each side of a part: its genes × their bins.
    part_genes: int = 1024
    band_samples: int = 1024
    follows_density = True

    def __post_init__(self) -> None:
        form_of(self.wrapped)

    @property
    def _form(self) -> Form:
        return form_of(self.wrapped)

    def prepare(self, values: np.ndarray, names: np.ndarray) -> Prepared:
        codes, keys = self._form.encode(values)
        kept = codes != 0
        samples = np.broadcast_to(np.arange(kept.shape[1], dtype=np.int32), kept.shape)
        return keys, kept.sum(1), samples[kept], codes[kept]

    def tile(self, rows: Prepared, columns: Prepared, samples: int, upper: bool) -> np.ndarray:
        mi = np.zeros((len(rows[0]), len(columns[0])), np.float32)
        pool = _pools.setdefault(os.getpid(), ThreadPoolExecutor(DEVICE_THREADS))
        for down, across in product(self._split(rows, samples), self._split(columns, samples)):
            if not upper or down.span.start < across.span.stop:
                mi[down.span, across.span] = pool.submit(self._part, down, across).result()
        return mi

    def nanoseconds(self, samples: int, density: float) -> float:
        """Zeros cost as much as other values. Assumes 25 TFLOP/s."""
        return 1 + 8e-5 * samples * self._form.typical_width(samples) ** 2

    def _split(self, genes: Prepared, samples: int) -> list[_Genes]:
        keys, lengths, owners, codes = genes
        whole = sparse.csc_array((codes, owners, offsets(lengths)), (samples, len(keys)))
        step = max(1, min(self.part_genes, self.part_features // self._form.width(keys)))
        spans = (slice(start, start + step) for start in range(0, len(keys), step))
        return [_Genes(span, whole[:, span].tocsr(), keys[span]) for span in spans]

    def _part(self, rows: _Genes, columns: _Genes) -> np.ndarray:
        backend, form, samples = opened(self.find_backend), self._form, rows.codes.shape[0]
        xp, sides = backend.xp, (rows, columns)
        keys = [backend.upload(side.keys) for side in sides]
        widths = [form.width(side.keys) for side in sides]

        def features(side: int, start: int) -> Array:
            band = backend.upload(sides[side].codes[start : start + self.band_samples].toarray())
            found = form.features(backend, band, keys[side], widths[side])
            return xp.reshape(found, (band.shape[0], -1))

        sums = features(0, 0).T @ features(1, 0)
        for start in range(self.band_samples, samples, self.band_samples):
            sums += features(0, start).T @ features(1, start)
        sums = xp.reshape(sums, (widths[0], len(rows.keys), widths[1], len(columns.keys)))
        mi = form.mi(xp, sums, keys[0], keys[1], samples)
        return backend.download(xp.astype(mi, xp.float32))
