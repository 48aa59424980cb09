"""Random bits that depend on a number alone, and so on no order of work."""

import numpy as np

from daskgrn.kernels.jit import inline


@inline
def mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(stream: np.uint64, number: np.uint64) -> float:
    """A stream's draw of that number, strictly between 0 and 1."""
    bits = mix(stream + number * np.uint64(0x9E3779B97F4A7C15))
    return (np.float64(np.int64(bits >> np.uint64(12))) + 0.5) / 2.0**52
