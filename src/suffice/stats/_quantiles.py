"""Quantile bins."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from suffice.stats._arrays import Floats, Integers

Batches = Callable[[], Iterable[tuple[Floats, Integers | None]]]
"""Each call goes through all the values again, with how often each occurs (None for once). None is NaN."""
Keys = NDArray[np.uint64]

MOST_HELD = 2_000_000
_COUNTER_BITS = 20
_SIGN = np.uint64(1 << 63)


def bin_edges(ordered: Floats, bins: int, counts: Integers | None = None) -> Floats:
    """The inner edges of quantile bins. A value's bin is `searchsorted(edges, value, side="right")`.

    `ordered` is sorted, and `counts` says how often each value occurs. The edges equal the distinct
    inner values of `numpy.quantile` to the last bit, without expanding the counts.
    """
    if not len(ordered):
        return np.empty(0)
    ends = None if counts is None else np.cumsum(counts)
    ranks, part = _places(len(ordered) if ends is None else int(ends[-1]), bins)
    return _between(ordered[ranks if ends is None else np.searchsorted(ends, ranks, side="right")], part)


def streamed_bin_edges(batches: Batches, bins: Sequence[int], most_held: int = MOST_HELD) -> list[Floats]:
    """`bin_edges` for each number of bins, in a few passes that hold at most `most_held` of the values."""
    leading = np.zeros(1 << _COUNTER_BITS, dtype=np.int64)
    for values, counts in batches():
        np.add.at(leading, _leading_bits(_keys(values)), 1 if counts is None else counts)
    if not leading.any():
        return [np.empty(0) for _ in bins]
    places = [_places(int(leading.sum()), count) for count in bins]
    wanted = np.unique(np.concatenate([ranks.ravel() for ranks, _ in places]))
    found = _values(_keys_at(batches, leading, wanted, most_held))
    return [_between(found[np.searchsorted(wanted, ranks)], part) for ranks, part in places]


def _places(total: int, bins: int) -> tuple[Integers, Floats]:
    """The ranks below and above each quantile, and how far between them it lies."""
    places = np.linspace(0, 1, bins + 1) * (total - 1)
    below = np.floor(places).astype(np.int64)
    return np.stack([below, np.minimum(below + 1, total - 1)]), places - below


def _between(neighbours: Floats, part: Floats) -> Floats:
    low, high = neighbours
    cuts = np.where(part >= 0.5, high - (high - low) * (1 - part), low + (high - low) * part)
    return np.unique(cuts)[1:-1]


def _keys_at(batches: Batches, counters: Integers, ranks: Integers, most_held: int) -> Keys:
    """Radix selection: each pass counts the next bits, only of keys that start as a wanted key does."""
    prefixes, step, unknown = np.zeros(1, dtype=np.uint64), _COUNTER_BITS, 64
    while True:
        ends = np.cumsum(counters)
        cells, cell_of_rank = np.unique(np.searchsorted(ends, ranks, side="right"), return_inverse=True)
        sizes = counters[cells]
        ranks = ranks - (ends[cells] - np.cumsum(sizes))[cell_of_rank]  # Now among the keys that are still in play.
        prefixes = prefixes[cells >> step] << np.uint64(step) | (cells & ((1 << step) - 1)).astype(np.uint64)
        unknown -= step
        if not unknown:
            return np.asarray(prefixes[cell_of_rank])
        in_play = partial(_starting_with, batches, prefixes, unknown)
        if sizes.sum() <= most_held:
            keys, _, counts = map(np.concatenate, zip(*in_play(), strict=True))
            order = np.argsort(keys)
            return np.asarray(keys[order[np.searchsorted(np.cumsum(counts[order]), ranks, side="right")]])
        step = min(unknown, max(4, _COUNTER_BITS + 1 - len(prefixes).bit_length()))
        counters = np.zeros(len(prefixes) << step, dtype=np.int64)
        for keys, owners, counts in in_play():
            digits = (keys >> np.uint64(unknown - step)).astype(np.int64) & ((1 << step) - 1)
            np.add.at(counters, owners << step | digits, counts)


def _starting_with(batches: Batches, prefixes: Keys, unknown: int) -> Iterator[tuple[Keys, Integers, Integers]]:
    """The keys that have one of the prefixes, which one each has, and their counts."""
    may_match = np.zeros(1 << _COUNTER_BITS, dtype=bool)  # A look-up spares most keys the search.
    may_match[_leading_bits(prefixes << np.uint64(unknown))] = True
    for values, counts in batches():
        keys = _keys(values)
        near = np.flatnonzero(may_match[_leading_bits(keys)])
        starts = keys[near] >> np.uint64(unknown)
        owners = np.minimum(np.searchsorted(prefixes, starts), len(prefixes) - 1)
        matches = prefixes[owners] == starts
        kept = near[matches]
        yield keys[kept], owners[matches], np.ones(len(kept), dtype=np.int64) if counts is None else counts[kept]


def _leading_bits(keys: Keys) -> Integers:
    return (keys >> np.uint64(64 - _COUNTER_BITS)).view(np.int64)


def _keys(values: Floats) -> Keys:
    """Whole numbers in the same order as the values."""
    return np.asarray(values.view(np.uint64) ^ ((values.view(np.int64) >> 63).view(np.uint64) | _SIGN))


def _values(keys: Keys) -> Floats:
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
