"""Random numbers that can be read at any position, so that batches and library versions make no difference."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from suffice.stats._arrays import Floats


def splitmix64(positions: ArrayLike, key: int) -> Floats:
    """A number in [0, 1) for each position: the output there of the SplitMix64 generator whose seed is `key`.

    >>> splitmix64([1, 2], 0).round(4).tolist()
    [0.8833, 0.4315]
    """
    bits = np.asarray(positions, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53)


def text_positions(texts: Iterable[str]) -> NDArray[np.uint64]:
    """A position for each text, from its BLAKE2b digest. Polars' and Python's hashes are not stable."""
    digests = b"".join([hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts])
    return np.frombuffer(digests, dtype=">u8").astype(np.uint64)
