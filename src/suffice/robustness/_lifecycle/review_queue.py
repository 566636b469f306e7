"""A first-come queue for review. Time is counted in rows in service."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.robustness._lifecycle.result import TOLERATED
from suffice.stats._arrays import Booleans, Floats, Integers

LASTING_PERIODS = 3
_FEWEST_CASES = 10
_SLACK = 1e-6


@dataclass(frozen=True)
class Queue:
    """`backlog` has an entry for each row, and the other arrays one for each case."""

    arrivals: Integers
    waits: Floats
    reviewed: Booleans
    expired: Booleans
    backlog: Integers

    @property
    def waiting(self) -> Booleans:
        return ~self.reviewed & ~self.expired


def serve(arrivals: Integers, rows: int, capacity: float, patience: int | None) -> Queue:
    """A review takes 100 / capacity rows. Idle time is not saved up, and a case that expires takes none."""
    limit = math.inf if patience is None else patience + _SLACK
    each, free, found = 100 / capacity, 0.0, []
    for row in arrivals.tolist():
        wait = free - row if free > row + _SLACK else 0.0
        found.append(wait)
        if wait <= limit:
            free = row + wait + each
    waits = np.array(found, dtype=float)
    in_time = waits <= limit
    leaves = np.ceil(arrivals + np.where(in_time, waits, patience or 0) - _SLACK).clip(0, rows).astype(int)
    changes = np.bincount(arrivals, minlength=rows + 1) - np.bincount(leaves, minlength=rows + 1)
    return Queue(arrivals, waits, in_time & (leaves < rows), ~in_time & (leaves < rows), changes.cumsum()[:rows])


def counts(arrivals: Integers, edges: Integers) -> Integers:
    """How many of these cases arrive in each period."""
    return np.diff(np.searchsorted(arrivals, edges))


def first_collapse(queue: Queue, edges: Integers) -> tuple[int, int] | None:
    """The first row of the first lasting run of strained periods, and the row after its last."""
    lost, cases = queue.arrivals[queue.expired], counts(queue.arrivals, edges)
    never_empty = np.minimum.reduceat(queue.backlog, edges[:-1]) > 0
    strained = never_empty | (counts(lost, edges) > TOLERATED * cases)
    for first, after in np.flatnonzero(np.diff(strained, prepend=False, append=False)).reshape(-1, 2):
        begin, end = int(edges[first]), int(edges[after])
        within = lost[(lost >= begin) & (lost < end)]
        # Any busy queue builds up now and then, so ask for three times the chance spread of the arrivals.
        spread = math.sqrt(LASTING_PERIODS * cases[first:after].mean())
        unserved = queue.backlog[begin:end].max() + len(within)
        if after - first < LASTING_PERIODS or unserved < max(_FEWEST_CASES, 3 * spread):
            continue
        anchor = begin if never_empty[first] else int(within[0])
        empty = np.flatnonzero(queue.backlog[:anchor] == 0)
        return int(empty[-1]) + 1 if len(empty) else 0, end
    return None


def capacity_that_holds(arrivals: Integers, edges: Integers, patience: int | None) -> float:
    """By bisection, in tenths. The answer is always one that was seen to hold; at 100 no case waits."""
    low, high = 0, 1000
    while high - low > 1:
        middle = (low + high) // 2
        queue = serve(arrivals, int(edges[-1]), middle / 10, patience)
        holds = (~queue.reviewed).sum() <= TOLERATED * len(arrivals) and first_collapse(queue, edges) is None
        low, high = (low, middle) if holds else (middle, high)
    return high / 10
