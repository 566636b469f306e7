"""Cost and latency, beside the score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice._core._result import IntervalAt
from suffice.leaderboards._as_given import between
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import mean_estimate
from suffice.tables._results.columns import Reader
from suffice.tables._results.items import item_numbers
from suffice.tables._results.score_names import are_amounts, is_incidental
from suffice.tables._results.shapes import ItemScores, Results, Totals


@dataclass(frozen=True)
class Spending:
    """The candidate's mean, the baseline's, and the first less the second."""

    name: str
    means: tuple[float, ...]
    intervals: tuple[IntervalAt, ...]
    left_out: int
    """The items for which either model has no figure."""


def spending(results: Results, pair: tuple[str, str], columns: Sequence[str] | None) -> Iterator[Spending]:
    """Over the items for which both models have a figure. A column that was only guessed is skipped if it has none."""
    if not isinstance(results, ItemScores | Totals) or results.table is None or results.model_rows is None:
        if columns:
            raise InputError(f"--cost needs a column of costs beside a column of models; {results.source} has none.")
        return
    table, places = results.table, [results.models.index(name) for name in pair]
    usual = [name for name in table.names if is_incidental(name) and are_amounts([name]) and name != results.metric]
    for name in table.select(columns, "--cost") if columns else usual:
        clusters = results.cluster_codes if isinstance(results, ItemScores) else None
        try:
            if isinstance(results, ItemScores) and results.row_cells is not None:
                amounts = item_numbers(results, [name], "--cost")[:, places]
            else:
                amounts = Reader(table).numbers([name])[results.model_rows[places]].T
            if not (known := ~np.isnan(amounts).any(axis=1)).any():
                raise InputError(f"--cost: no item has a {name} for both models. Fill it in, or leave --cost out.")
        except InputError:
            if columns:
                raise
            continue
        each = np.column_stack([amounts, amounts[:, 0] - amounts[:, 1]])[known]
        intervals = tuple(_interval(values, None if clusters is None else clusters[known]) for values in each.T)
        yield Spending(name, tuple(each.mean(axis=0).tolist()), intervals, int((~known).sum()))


def gaps_in(costs: Sequence[Spending]) -> list[Finding]:
    gaps = [f"{spent.name} for {pluralize(spent.left_out, 'item')}" for spent in costs if spent.left_out]
    message = f"There is no {join_names(gaps)}. The means leave those out, and they could be the slow or costly ones."
    return [Finding("costs-incomplete", message, "warning")] if gaps else []


def _interval(values: Floats, clusters: Integers | None) -> IntervalAt:
    """As in `rank`, a cost that is stated once, or never varies, is exact."""
    is_constant = np.ptp(values) <= 1e-12 * np.abs(values).max()
    return between(values[0], values[0]) if is_constant else mean_estimate(values, clusters).interval
