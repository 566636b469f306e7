"""Fibers: the sets of candidates that the evidence cannot tell apart."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._row_counts import RowCounts
from suffice.completeness._action import ACTION
from suffice.completeness._candidates import NO_ACTION, NO_EVIDENCE, Candidates
from suffice.completeness._resolution import Resolution
from suffice.stats._permutation_null import expected_in_pure_groups
from suffice.tables._columns import MOST_DISCRETE_VALUES
from suffice.tables._table import MANY_COLUMNS, WEIGHT

if TYPE_CHECKING:
    from suffice.stats._arrays import Floats, Integers

Pair = tuple[dict[str, Any], dict[str, Any]]
"""Two combinations of keys and action that share a fiber and differ in action."""
_BATCH_ROWS = 250_000
_EDGES_COMPARED = 4
"""So few cost less than a call into Python, which matters for thousands of columns."""


@dataclass(frozen=True)
class FiberCounts:
    """The rows, reduced to counts by fiber key and action."""

    keys: Mapping[str, pl.Expr]
    """How a row's evidence becomes its key."""
    edges: Mapping[str, list[float]]
    counts: pl.DataFrame
    """The rows that are used. `code` is the action's position in `totals`."""
    totals: dict[Any, int]
    incomplete: dict[Any, int]
    """By action, the rows that were dropped for incomplete evidence."""
    no_action: int

    @property
    def used(self) -> int:
        return sum(self.totals.values())

    @property
    def dropped(self) -> dict[str, int]:
        return RowCounts({NO_ACTION: self.no_action, NO_EVIDENCE: sum(self.incomplete.values())})

    @property
    def listed_actions(self) -> range:
        """The codes of the actions that get a column of counts."""
        return range(len(self.totals) if len(self.totals) <= MOST_DISCRETE_VALUES else 0)


@dataclass(frozen=True)
class Fibers:
    """A row for each key: `holders` candidates have it, and their fiber has `size` members.

    The other columns are `errors`, `majority`, `mixed`, `supported`, and `a0`, `a1`, ... for the actions.
    """

    tally: FiberCounts
    frame: pl.DataFrame
    by_chance: float
    worst: Callable[[int], Iterator[tuple[dict[str, Any], Pair | None]]] = field(repr=False)
    """The most harmful fibers that do not overlap, each with a witness if it is mixed."""
    overlapping: bool = False
    sampled: bool = False

    @property
    def certified(self) -> int:
        return int(self.frame["holders"].filter(~self.frame["mixed"] & self.frame["supported"]).sum())


def harm_order(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments for a sort that puts the most harmful fiber first, whatever the order of the rows."""
    return {
        "by": ["mixed", "errors", "size", *keys],
        "descending": [True] * 3 + [False] * len(keys),
        "nulls_last": True,
    }


def find_fibers(candidates: Candidates, resolution: Resolution, min_support: int) -> Fibers:
    tally = count_rows(candidates, resolution)
    if resolution.method in ("window", "neighbors"):
        from suffice.completeness._overlapping import overlapping_fibers

        return overlapping_fibers(candidates, tally, resolution, min_support)
    count, code, actions = pl.col(WEIGHT), pl.col("code"), len(tally.totals)
    # One maximum finds both the largest count and the first action that has it.
    claim, best = count * actions + (actions - 1 - code), pl.col("best")
    listed = {f"a{listed}": count * (code == listed) for listed in tally.listed_actions}
    frame = (
        tally.counts.lazy()
        .select(*tally.keys, size=count, best=claim, **listed)
        .group_by(*tally.keys)
        .agg(pl.col("size", *listed).sum(), best.max())
        .with_columns(errors=pl.col("size") - best // actions, majority=actions - 1 - best % actions)
        .drop("best")
        .collect(engine="in-memory")
        .with_columns(holders=pl.col("size"), mixed=pl.col("errors") > 0, supported=pl.col("size") >= min_support)
    )
    return Fibers(tally, frame, chance_certified(frame, tally), partial(_worst, frame, tally))


def chance_certified(frame: pl.DataFrame, tally: FiberCounts) -> float:
    """How many of these fibers' candidates would be certified if the actions were shuffled."""
    by_size = frame.lazy().filter("supported").group_by("size").agg(pl.col("holders").sum()).collect()
    return expected_in_pure_groups(dict(by_size.iter_rows()), tally.totals.values())


def count_rows(candidates: Candidates, resolution: Resolution) -> FiberCounts:
    """Reduce the rows to counts, in one pass."""
    keys = {key: pl.col(key) for key in candidates.keys}
    edges = {}
    if resolution.method == "bins":
        fixed = with_edges(candidates, [resolution.value])[0].table.edges
        edges = {key: fixed[name] for name, key in candidates.continuous_keys.items()}
        keys |= {key: bin_of(pl.col(key), cuts) for key, cuts in edges.items()}
    counts = candidates.count_by(keys)
    labelled = counts.filter(pl.col(ACTION).is_not_null())
    used, incomplete = labelled.filter(candidates.is_complete), labelled.filter(~candidates.is_complete)
    check_some_complete(candidates, used.height, labelled.height)
    totals, left_out = (
        dict(part.group_by(ACTION).agg(pl.col(WEIGHT).sum()).sort(ACTION).iter_rows()) for part in (used, incomplete)
    )
    candidates.action.check_values(list(totals), candidates.table.name)
    used = used.with_columns(
        code=pl.col(ACTION).replace_strict(list(totals), range(len(totals)), return_dtype=pl.Int64)
    )
    return FiberCounts(keys, edges, used, totals, left_out, int(counts[WEIGHT].sum()) - int(labelled[WEIGHT].sum()))


def check_some_complete(candidates: Candidates, used: int, labelled: int) -> None:
    if labelled and not used:
        raise InputError(
            f"{candidates.table.name}: every row lacks some evidence, so --missing drop leaves none. "
            "Use --missing keep, or fewer evidence columns."
        )


def bin_of(values: pl.Expr, edges: list[float]) -> pl.Expr:
    """The bin of each value; null stays null."""
    if 0 < len(edges) <= _EDGES_COMPARED:
        return reduce(operator.add, ((values >= edge).cast(pl.Int32) for edge in edges))
    bins = values.map_batches(partial(_search, pl.Series(edges, dtype=pl.Float64)), pl.Int32, is_elementwise=True)
    return pl.when(values.is_not_null()).then(bins)


def _search(edges: pl.Series, values: pl.Series) -> pl.Series:
    return edges.search_sorted(values.fill_null(0.0), side="right").cast(pl.Int32)


def _worst(frame: pl.DataFrame, tally: FiberCounts, limit: int) -> Iterator[tuple[dict[str, Any], Pair | None]]:
    keys = list(tally.keys)
    top = frame.lazy().sort(**harm_order(tally.keys)).head(limit).collect()
    members = tally.counts.join(top.select(keys).with_row_index("place"), on=keys, nulls_equal=True)
    members = members.sort("place", WEIGHT, "code", descending=[False, True, False]).select("place", ACTION, *keys)
    for fiber, group in zip(top.to_dicts(), members.partition_by("place", include_key=False), strict=True):
        yield fiber, (group.row(0, named=True), group.row(1, named=True)) if fiber["mixed"] else None


def with_edges(candidates: Candidates, bins: Sequence[int]) -> list[Candidates]:
    """The candidates with their edges fixed, for each number of bins. All share the passes over the rows."""
    fixed = candidates.table.edges
    wanted = {name: key for name, key in candidates.continuous_keys.items() if name not in fixed}
    if not wanted:
        return [candidates] * len(bins)
    rows = candidates.typed(candidates.counted.frame).filter(candidates.is_used)
    weight = [WEIGHT] if candidates.counted.weighted else []
    if len(wanted) > MANY_COLUMNS:
        held = rows.select(*wanted.values(), *weight).collect(engine="in-memory").to_dict()
        columns = (pl.DataFrame([held[name] for name in (key, *weight)]).drop_nulls() for key in wanted.values())
        found = {name: _edges_in_memory(column, bins) for name, column in zip(wanted, columns, strict=True)}
    else:
        found = {name: _edges(rows.select(key, *weight).drop_nulls(), bins) for name, key in wanted.items()}
    choices = ({name: edges[place].tolist() for name, edges in found.items()} for place in range(len(bins)))
    return [replace(candidates, table=replace(candidates.table, edges={**fixed, **edges})) for edges in choices]


def _edges(rows: pl.LazyFrame, bins: Sequence[int]) -> list[Floats]:
    """`rows` has the values, and perhaps their weights."""
    from suffice.stats._quantiles import MOST_HELD, streamed_bin_edges  # An exact audit needs no NumPy.

    first = rows.head(MOST_HELD + 1).collect()
    return (
        streamed_bin_edges(partial(_batches, rows), bins) if first.height > MOST_HELD else _edges_in_memory(first, bins)
    )


def _edges_in_memory(rows: pl.DataFrame, bins: Sequence[int]) -> list[Floats]:
    from suffice.stats._quantiles import bin_edges

    values, counts = _arrays(rows)
    order = values.argsort()
    values, counts = values[order], None if counts is None else counts[order]
    return [bin_edges(values, count, counts) for count in bins]


def _batches(rows: pl.LazyFrame) -> Iterator[tuple[Floats, Integers | None]]:
    return map(_arrays, rows.collect_batches(chunk_size=_BATCH_ROWS))


def _arrays(rows: pl.DataFrame) -> tuple[Floats, Integers | None]:
    return rows.to_series().to_numpy(), rows[WEIGHT].cast(pl.Int64).to_numpy() if WEIGHT in rows else None
