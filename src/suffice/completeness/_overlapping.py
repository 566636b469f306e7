"""Windows and neighbours: fibers that are centred on each candidate, and so overlap."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice.completeness._action import ACTION
from suffice.completeness._candidates import Candidates
from suffice.completeness._fibers import FiberCounts, Fibers, Pair, chance_certified, harm_order
from suffice.completeness._resolution import Resolution
from suffice.stats import _nearby
from suffice.tables._table import WEIGHT


def overlapping_fibers(candidates: Candidates, tally: FiberCounts, resolution: Resolution, min_support: int) -> Fibers:
    measured = list(candidates.continuous_keys.values())
    # Candidates are compared only if their discrete evidence, and which cells are empty, are the same.
    continuous = set(measured)
    strata = [pl.col(key).is_null() if key in continuous else pl.col(key) for key in tally.keys]
    entries = tally.counts.sort([*strata, *measured, "code"]).with_columns(
        stratum=pl.struct(strata).rle_id(), point=pl.struct(*tally.keys).rle_id()
    )
    distinct = entries.filter(pl.col("point").is_first_distinct())
    # Any one value serves for empty cells, as they meet only each other.
    coordinates = distinct.select(pl.col(measured).fill_null(pl.col(measured).median()).fill_null(0.0))
    points = _nearby.Points(
        coordinates.to_numpy(),
        distinct["stratum"].cast(pl.Int64).to_numpy(),
        entries["point"].cast(pl.Int64).to_numpy(),
        entries["code"].to_numpy(),
        entries[WEIGHT].to_numpy(),
    )
    if resolution.method == "window":
        near = _nearby.within(points, np.array(list(resolution.value.values())))
    else:
        near = _nearby.nearest(points, resolution.value)
    frame = (
        distinct.select(*tally.keys, pl.col("point").cast(pl.Int64))
        .with_columns(holders=points.rows(), mixed=near.mixed(), supported=near.has_support(min_support))
        .join(_contents(near, tally), on="point", how="left", maintain_order="left")
    )
    tallied = frame.filter(pl.col("size").is_not_null())
    by_chance = chance_certified(tallied, tally) * tally.used / int(tallied["holders"].sum())
    worst = partial(_worst, frame, entries.select(ACTION, *tally.keys), points, near)
    return Fibers(tally, frame, by_chance, worst, overlapping=True, sampled=tallied.height < frame.height)


def _contents(near: _nearby.Neighbourhoods, tally: FiberCounts) -> pl.DataFrame:
    size, largest, majority = np.zeros((3, len(near.tallied)), dtype=np.int64)
    listed = {}
    for code, counts in enumerate(near.tallies()):
        size += counts
        majority[counts > largest] = code
        np.maximum(largest, counts, out=largest)
        if code in tally.listed_actions:
            listed[f"a{code}"] = counts
    return pl.DataFrame({"point": near.tallied, "size": size, "errors": size - largest, "majority": majority, **listed})


def _worst(
    frame: pl.DataFrame,
    entries: pl.DataFrame,
    points: _nearby.Points,
    near: _nearby.Neighbourhoods,
    limit: int,
) -> Iterator[tuple[dict[str, Any], Pair | None]]:
    order = frame.sort(**harm_order(dict.fromkeys(entries.columns[1:])))["point"].to_numpy()
    covered = np.zeros(len(points), dtype=bool)
    for _ in range(limit):
        order = order[~covered[order]]
        if not len(order):
            return
        centre = int(order[0])
        members = near.members(centre)
        covered[members] = True
        entry = int(np.searchsorted(points.at, centre))
        rivals = np.flatnonzero(np.isin(points.at, members) & (points.classes != points.classes[entry]))
        pair = None
        if len(rivals):
            distances = np.abs(points.coordinates[points.at[rivals]] - points.coordinates[centre]).max(axis=1)
            pair = entries.row(entry, named=True), entries.row(int(rivals[distances.argmin()]), named=True)
        yield frame.row(centre, named=True), pair
