"""For a new candidate, how many labelled rows of each action are in its fiber.

Votes have a row for each action and a column for each candidate.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from suffice.stats import _nearby
from suffice.stats._arrays import Booleans, Floats, Integers


def is_unanimous(votes: Integers, min_support: int) -> Booleans:
    size = votes.sum(axis=0)
    return np.asarray((votes.max(axis=0) == size) & (size >= min_support))


def group_numbers(frame: pl.DataFrame) -> Integers:
    """The same number for equal rows, empty cells included."""
    first = frame.select(pl.int_range(pl.len()).alias("row"), pl.struct(pl.all()).alias("key"))
    return first.select(pl.col("row").min().over("key").rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def grouped_votes(groups: Integers, known: Integers, codes: Integers, actions: int) -> Integers:
    """Votes for every row of `groups`, cast by the rows `known`, whose actions are `codes`."""
    count = int(groups.max()) + 1
    return np.bincount(codes * count + groups[known], minlength=actions * count).reshape(actions, count)[:, groups]


def nearby_votes(
    known: pl.DataFrame,
    codes: Integers,
    actions: int,
    new: pl.DataFrame,
    measured: Sequence[str],
    window: Sequence[float] | None,
    neighbors: int | None,
) -> Integers:
    """Votes from the labelled rows within a window, or from the nearest, that match in all that is discrete."""
    both = pl.concat([known, new])
    strata = group_numbers(both.with_columns(pl.col(measured).is_null()))
    centre = known.select(pl.col(measured).median().fill_null(0.0)).row(0, named=True)
    coordinates = both.select(pl.col(key).fill_null(centre[key]) for key in measured).to_numpy()
    if window is not None:
        placed, radius = _nearby.window_space(coordinates, strata, np.array(window))
        radii, norm = np.full(new.height, radius), np.inf
    else:
        assert neighbors is not None
        placed, diameter = _nearby.neighbour_space(coordinates, strata, coordinates[: known.height].std(axis=0))
        distances = _nearby.distance_to_rank(placed[: known.height], placed[known.height :], neighbors, 2, diameter)
        radii, norm = np.minimum(distances, diameter) * (1 + 1e-9), 2
    voters, centres = placed[: known.height], placed[known.height :]
    if window is not None and placed.shape[1] == 1:
        return np.array([_within(np.sort(voters[codes == code, 0]), centres[:, 0], radius) for code in range(actions)])
    return np.array([_nearby.count_within(voters[codes == code], centres, radii, norm) for code in range(actions)])


def _within(ordered: Floats, centres: Floats, width: float) -> Integers:
    first, beyond = _nearby.window_bounds(ordered, centres, width)
    return beyond - first
