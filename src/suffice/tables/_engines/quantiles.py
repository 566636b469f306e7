"""Exact bin edges without sorting the rows or bringing them back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from suffice._base._errors import InputError
from suffice.tables._engines.query import Query

_BUCKETS_A_PASS = 50_000


@dataclass(frozen=True)
class _QuantileRange:
    """`rows` values lie from `low` to `high`, and `before` below them."""

    low: float
    high: float
    rows: int
    before: int


def bin_of(query: Query, values: str, edges: Sequence[float]) -> str:
    """SQL for how many edges are at most the value. Null stays null."""
    bins = [str(position) for position in range(len(edges) + 1)]
    return f"CASE WHEN {values} IS NOT NULL THEN {_halving(query, values, edges, bins)} END"


def _halving(query: Query, values: str, edges: Sequence[float], outcomes: Sequence[str]) -> str:
    if not edges:
        return outcomes[0]
    half = len(edges) // 2
    below = _halving(query, values, edges[:half], outcomes[: half + 1])
    above = _halving(query, values, edges[half + 1 :], outcomes[half + 1 :])
    return f"CASE WHEN {values} < {query.literal(edges[half])} THEN {below} ELSE {above} END"


def values_around_edges(query: Query, column: str, bins: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Ordered values and counts that have the same quantiles at these bins as the whole column.

    Each pass counts the values in finer buckets, but only within the buckets that hold a wanted rank.
    """
    query = query.select(f"{column} AS v").where("v IS NOT NULL")
    low, high, rows = query.grouped([], {"low": "min(v)", "high": "max(v)", "n": "count(*)"}).head(1).row(0)
    if not rows:
        return np.empty(0), np.empty(0, np.int64)
    below = np.floor(np.linspace(0, 1, bins + 1) * (rows - 1)).astype(np.int64)
    ranks = np.unique([below, np.minimum(below + 1, rows - 1)])
    spans = [_QuantileRange(low, high, rows, 0)]
    while open_spans := [span for span in spans if span.low < span.high]:
        spans = [span for span in spans if span.low == span.high] + _narrowed(query, open_spans, ranks)
    spans.sort(key=lambda span: span.before)
    ends = [span.before + span.rows for span in spans]
    return np.array([span.low for span in spans]), np.diff(ends, prepend=0)


def _narrowed(query: Query, spans: Sequence[_QuantileRange], ranks: NDArray[np.int64]) -> list[_QuantileRange]:
    parts, number = max(16, _BUCKETS_A_PASS // len(spans)), query.literal
    starts = [span.low for span in spans[1:]]
    buckets = [
        f"CASE WHEN v BETWEEN {number(span.low)} AND {number(span.high)} THEN "
        + ("v" if span.rows <= parts else f"floor((v - {number(span.low)}) / {number(span.high - span.low)} * {parts})")
        + " END"
        for span in spans
    ]
    keys = {"span": bin_of(query, "v", starts), "bucket": _halving(query, "v", starts, buckets)}
    counts = query.adding(keys).where("bucket IS NOT NULL")
    counts = counts.grouped(list(keys), {"low": "min(v)", "high": "max(v)", "n": "count(*)"})
    found = counts.collect("buckets", "Use fewer bins.").sort("low").partition_by("span", as_dict=True)
    narrower = []
    for place, span in enumerate(spans):
        if (place,) not in found or found[place,]["n"].sum() != span.rows:
            raise changed(query)
        ends = span.before + found[place,]["n"].cum_sum().to_numpy()
        wanted = ranks[(ranks >= span.before) & (ranks < span.before + span.rows)]
        for index in np.unique(np.searchsorted(ends, wanted, side="right")):
            low, high, rows = found[place,].select("low", "high", "n").row(int(index))
            narrower.append(_QuantileRange(low, high, rows, int(ends[index]) - rows))
    return narrower


def changed(query: Query) -> InputError:
    return InputError(f"{query.name} gave other rows when {query.engine} read it again. Store it first.")
