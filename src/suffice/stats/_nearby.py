"""Which points are near each point, and which classes they hold, without comparing every pair.

Points are distinct, sorted by stratum and then by coordinates, and never near across strata.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from suffice.stats._arrays import Booleans, Floats, Integers

_AFFORDABLE_VISITS = 3e8
_SAMPLED_POINTS = 2000
_QUERY_CELLS = 4_000_000
_CACHED_POINTS = 20_000


@dataclass(frozen=True)
class Points:
    """Distinct points. Entry i says that `counts[i]` rows of class `classes[i]` stand at point `at[i]`."""

    coordinates: Floats
    strata: Integers
    at: Integers
    classes: Integers
    counts: Integers

    def __len__(self) -> int:
        return len(self.strata)

    def rows(self, of_class: int | None = None) -> Integers:
        """How many rows stand at each point."""
        chosen = slice(None) if of_class is None else self.classes == of_class
        return np.bincount(self.at[chosen], self.counts[chosen], len(self)).astype(np.int64)


class Neighbourhoods(Protocol):
    """Each point's neighbourhood."""

    @property
    def tallied(self) -> Integers:
        """The points whose neighbourhoods `tallies` counts: all, unless that would take quadratic time."""

    def mixed(self) -> Booleans: ...
    def has_support(self, rows: int) -> Booleans: ...
    def tallies(self) -> Iterator[Integers]: ...
    def members(self, point: int) -> Integers: ...


def within(points: Points, widths: Floats) -> Neighbourhoods:
    """Everything that differs by at most `widths` in every coordinate."""
    if len(widths) == 1:
        values, ranks = np.unique(points.coordinates[:, 0], return_inverse=True)
        first, beyond = own_windows(values, widths[0])
        return _runs_of_ranks(points, ranks, first[ranks], beyond[ranks])
    coordinates, radius = window_space(points.coordinates, points.strata, widths)
    return _Balls(points, coordinates, np.full(len(points), radius), np.inf)


def window_space(coordinates: Floats, strata: Integers, widths: Floats) -> tuple[Floats, float]:
    """Coordinates in which each window is a cube within one stratum, and that cube's half-width."""
    widest = float(widths.max())
    coordinates = coordinates.copy()
    for axis, width in enumerate(widths):
        if width == 0:
            coordinates[:, axis] = np.unique(coordinates[:, axis], return_inverse=True)[1] * (2 * widest + 1)
        elif width != widest:
            coordinates[:, axis] *= widest / width
    return _apart(coordinates, strata, 2 * widest + 1), widest


def neighbour_space(coordinates: Floats, strata: Integers, spread: Floats) -> tuple[Floats, float]:
    """Standardised coordinates, and a distance that spans any one stratum but reaches no other."""
    scaled = coordinates / np.where(spread > 0, spread, 1)
    diameter = float(np.linalg.norm(np.ptp(scaled, axis=0))) + 1
    return _apart(scaled, strata, 2 * diameter), diameter


def nearest(points: Points, size: int) -> Neighbourhoods:
    """The `size` nearest rows, and any tied with them, so that the order of rows does not matter.

    In one dimension they are consecutive in sorted order; in more, coordinates are standardised.
    """
    rows = points.rows()
    if points.coordinates.shape[1] == 1:
        ends = np.cumsum(rows)
        starts = ends - rows
        opening = starts[np.searchsorted(points.strata, points.strata, side="left")]
        closing = ends[np.searchsorted(points.strata, points.strata, side="right") - 1]
        first = np.maximum(np.minimum((starts + ends - 1) // 2 - size // 2, closing - size), opening)
        last = np.minimum(first + size, closing) - 1
        return _Runs(points, np.searchsorted(ends, first, side="right"), np.searchsorted(ends, last, side="right") + 1)
    centred = points.coordinates - np.average(points.coordinates, axis=0, weights=rows)
    spread = np.sqrt(np.average(centred**2, axis=0, weights=rows))
    coordinates, diameter = neighbour_space(centred, points.strata, spread)
    radii = np.minimum(_distance_to_row(coordinates, rows, size, 2, diameter), diameter)
    return _Balls(points, coordinates, radii * (1 + 1e-9), 2)


def window_bounds(values: Floats, centres: Floats, width: float) -> tuple[Integers, Integers]:
    """For each centre, the slice of the sorted `values` with `abs(value - centre) <= width`."""
    # centre + width rounds differently from value - centre, so bracket the bound and bisect on the true test.
    slack = 4 * np.spacing(np.abs(centres) + width)
    bounds = []
    for sign in (-1, 1):
        low = np.searchsorted(values, centres + sign * width - slack, side="left")
        high = np.searchsorted(values, centres + sign * width + slack, side="right")
        while len(open_ := np.flatnonzero(low < high)):
            middle = (low[open_] + high[open_]) // 2
            offset = values[middle] - centres[open_]
            is_past = offset >= -width if sign < 0 else offset > width
            high[open_[is_past]] = middle[is_past]
            low[open_[~is_past]] = middle[~is_past] + 1
        bounds.append(low)
    return bounds[0], bounds[1]


def own_windows(values: Floats, width: float) -> tuple[Integers, Integers]:
    """`window_bounds` around each of the sorted values themselves, in one search."""
    first = np.searchsorted(values, values - width)
    is_off = (values - values[first] > width) | ((values - values[first - 1] <= width) & (first > 0))
    if is_off.any():
        first[is_off] = window_bounds(values, values[is_off], width)[0]
    # Nearness is mutual: the windows that start by here are those of this value's neighbours and all before.
    return first, np.cumsum(np.bincount(first, minlength=len(values)))


def _runs_of_ranks(points: Points, ranks: Integers, first: Integers, beyond: Integers) -> "_Runs":
    offsets = points.strata * (len(points) + 1)
    keys = offsets + ranks
    return _Runs(points, np.searchsorted(keys, offsets + first), np.searchsorted(keys, offsets + beyond))


def _apart(coordinates: Floats, strata: Integers, gap: float) -> Floats:
    return np.column_stack([coordinates, strata * gap]) if strata.any() else coordinates


def _tree(coordinates: Floats) -> Any:
    from scipy.spatial import KDTree

    return KDTree(coordinates, balanced_tree=False)


def _close_together(centres: Floats) -> Integers:
    """An order in which each search finds the previous one's part of the tree still in the cache."""
    return np.asarray(_tree(centres).indices) if len(centres) > _CACHED_POINTS else np.arange(len(centres))


def distance_to_rank(known: Floats, centres: Floats, rank: int, norm: float, limit: float) -> Floats:
    """From each centre to its `rank`-th nearest among `known`; infinite beyond `limit`."""
    if rank > len(known):
        return np.full(len(centres), np.inf)
    tree = _tree(known)
    distances = np.empty(len(centres))
    for batch in np.array_split(_close_together(centres), 1 + len(centres) * rank // _QUERY_CELLS):
        distances[batch] = tree.query(centres[batch], [rank], p=norm, distance_upper_bound=limit)[0][:, 0]
    return distances


def count_within(known: Floats, centres: Floats, radii: Floats, norm: float) -> Integers:
    counts, order = np.empty(len(centres), dtype=np.int64), _close_together(centres)
    radii = np.broadcast_to(radii, len(centres))[order]
    counts[order] = _tree(known).query_ball_point(centres[order], radii, norm, return_length=True)
    return counts


def _distance_to_row(coordinates: Floats, rows: Integers, rank: int, norm: float, limit: float) -> Floats:
    return distance_to_rank(np.repeat(coordinates, np.minimum(rows, rank), axis=0), coordinates, rank, norm, limit)


@dataclass(frozen=True)
class _Runs:
    """Neighbourhoods that are runs of consecutive points."""

    points: Points
    first: Integers
    beyond: Integers

    @property
    def tallied(self) -> Integers:
        return np.arange(len(self.points))

    def mixed(self) -> Booleans:
        classes_present = sum((tally > 0).astype(np.int32) for tally in self.tallies())
        return np.asarray(classes_present > 1)

    def has_support(self, rows: int) -> Booleans:
        return self._summed(self.points.rows()) >= rows

    def tallies(self) -> Iterator[Integers]:
        for label in range(self.points.classes.max() + 1):
            yield self._summed(self.points.rows(label))

    def members(self, point: int) -> Integers:
        return np.arange(self.first[point], self.beyond[point])

    def _summed(self, rows: Integers) -> Integers:
        running = np.concatenate([[0], np.cumsum(rows)])
        return np.asarray(running[self.beyond] - running[self.first])


class _Balls:
    """Neighbourhoods that are balls, searched with k-d trees."""

    def __init__(self, points: Points, coordinates: Floats, radii: Floats, norm: float) -> None:
        self._points, self._coordinates, self._radii, self._norm = points, coordinates, radii, norm
        self._limit = float(radii.max()) * (1 + 1e-9) + 1e-150
        everyone = np.arange(len(points))
        sample = np.unique(np.linspace(0, len(points) - 1, _SAMPLED_POINTS).astype(np.int64))
        visits = self._count(points.rows(), sample[::10]).mean() + 20 * (points.classes.max() + 1)
        self.tallied = everyone if visits * len(points) <= _AFFORDABLE_VISITS else sample

    def mixed(self) -> Booleans:
        # Two classes differ in some bit, so a few nearest-point searches find any other class.
        points = self._points
        mixed = np.zeros(len(points), dtype=bool)
        for bit in range(int(points.classes.max()).bit_length()):
            sides = [np.unique(points.at[(points.classes >> bit) & 1 == side]) for side in (0, 1)]
            for centres, other in (sides, sides[::-1]):
                centres = centres[~mixed[centres]]
                centres = centres[_close_together(self._coordinates[centres])]
                distances, _ = _tree(self._coordinates[other]).query(
                    self._coordinates[centres], p=self._norm, distance_upper_bound=self._limit
                )
                mixed[centres] = distances <= self._radii[centres]
        return mixed

    def has_support(self, rows: int) -> Booleans:
        if rows <= 1:
            return np.ones(len(self._points), dtype=bool)
        return _distance_to_row(self._coordinates, self._points.rows(), rows, self._norm, self._limit) <= self._radii

    def tallies(self) -> Iterator[Integers]:
        for label in range(self._points.classes.max() + 1):
            yield self._count(self._points.rows(label), self.tallied)

    def members(self, point: int) -> Integers:
        distances = np.linalg.norm(self._coordinates - self._coordinates[point], ord=self._norm, axis=1)
        return np.flatnonzero(distances <= self._radii[point])

    def _count(self, rows: Integers, centres: Integers) -> Integers:
        known = np.repeat(self._coordinates, rows, axis=0)
        return count_within(known, self._coordinates[centres], self._radii[centres], self._norm)
