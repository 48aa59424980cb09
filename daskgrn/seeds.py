"""Random streams that depend on what they are for, never on the order of the work."""

import hashlib
from collections.abc import Iterable

import numpy as np


def stream_number(seed: int, *purpose: object) -> int:
    """128 bits for a seed and a purpose, such as ("ties", gene name)."""
    text = repr([str(part) for part in (seed, *purpose)])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16])


def stream_numbers(seed: int, purpose: str, names: Iterable[object]) -> np.ndarray:
    """64 bits for each name."""
    return np.array([stream_number(seed, purpose, name) >> 64 for name in names], np.uint64)


def generator(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(stream_number(seed, *purpose))
