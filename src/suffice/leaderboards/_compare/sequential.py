"""What a gate needs if it is to be rerun on more items: bounded scores, in random order."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice.leaderboards._rank.from_items import extremes
from suffice.stats._arrays import Floats, Integers
from suffice.stats._autocorrelation import p_of_drift, p_of_grouping
from suffice.stats._means import cluster_sums
from suffice.tables._columns import is_flat
from suffice.tables._labels import dense_codes
from suffice.tables._results.columns import Reader
from suffice.tables._results.score_names import is_incidental
from suffice.tables._results.shapes import ItemScores

_LEVEL = 1e-4
_MOST_COLUMNS = 20
_FOLLOWS_THE_RUN = re.compile(
    r"(.*[ _.-])?(batch|shard|chunk|round|look|date|day|time|at|run|seed|log|file)([ _.-].*)?", re.IGNORECASE
)


def items_so_far(scores: ItemScores) -> ItemScores:
    """Without the items that the candidate has not reached, and with findings about their order."""
    _check(scores)
    rows = _rows_of_baseline(scores)
    order = np.argsort(rows, kind="stable")
    # A wide table cannot tell an item that errored from one that has not been run.
    was_run = ~np.isnan(scores.values[:, 0]) | (scores.failed[:, 0] & (scores.row_cells is not None))
    is_reached = rows <= rows[was_run].max()
    message = (
        "The intervals hold however often you rerun this on more items, provided that the items come in random "
        "order: shuffle them once, before the run."
    )
    if scores.clusters is not None:
        message += " Run whole clusters. Those still to come are taken to be no larger than the largest so far."
    findings = [Finding("random-order-assumed", message), *_order_findings(scores, rows, order)]
    if is_reached.all():
        return scores.noting(*findings)
    waiting = scores.rows_of(~is_reached)
    message = f"The baseline's last {pluralize(int((~is_reached).sum()), 'item')} were taken as not yet run."
    dropped = RowCounts(scores.dropped, {"not yet run for the candidate": waiting})
    kept = replace(scores.take(is_reached), used=scores.used - waiting, dropped=dropped)
    return kept.noting(*findings, Finding("not-yet-run", message))


def _check(scores: ItemScores) -> None:
    if not scores.is_mean:
        raise InputError(f"--sequential is for a mean over items, which {scores.metric} is not. Leave it out.")
    if extremes(scores) is None:
        raise InputError(
            f"--sequential needs scores from 0 to 1, and nothing bounds {scores.metric}: one item still to come could "
            "reverse any result. Rescale it by its least and greatest possible values, or compare only once."
        )
    if scores.weights is not None:
        raise InputError(
            "--sequential is for the mean over items, not tasks. Give --average items, and --by for tasks."
        )
    if scores.by_run is not None:
        raise InputError("--sequential cannot allow for several training runs. Pick one of each model with --where.")


def _rows_of_baseline(scores: ItemScores) -> Integers:
    """Each item's first row for the baseline, or failing that for the candidate."""
    assert scores.item_rows is not None
    if scores.row_cells is None or scores.model_rows is None:
        return scores.item_rows
    items, models = scores.row_cells
    own = np.flatnonzero(models == models[scores.model_rows[1]])
    known, first = np.unique(items[own], return_index=True)
    rows = np.full(items.max() + 1, -1)
    rows[known] = own[first]
    return np.where(rows[items[scores.item_rows]] < 0, scores.item_rows, rows[items[scores.item_rows]])


def _order_findings(scores: ItemScores, rows: Integers, order: Integers) -> list[Finding]:
    order = order[~np.isnan(scores.values[order, 1])]
    cause = next((cause for cause, p_value in _order_tests(scores, rows, order) if p_value < _LEVEL), None)
    message = (
        f"The items are not in random order: {cause}. Those run so far then say little about the rest. Shuffle the "
        "items before the run. If they were drawn at random and only sorted afterwards, the result holds."
    )
    return [Finding("items-grouped", message, "warning")] if cause else []


def _order_tests(scores: ItemScores, rows: Integers, order: Integers) -> Iterator[tuple[str, float]]:
    """The items of a cluster belong together, so each cluster counts once."""
    table, units = scores.table, np.arange(len(order)) if scores.clusters is None else scores.clusters.codes[order]
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    assert table is not None
    names = [name for name in table.names if name not in scores.scored_columns and is_flat(table.dtype(name))]
    for name in [n for n in names if not (is_incidental(n) or _FOLLOWS_THE_RUN.fullmatch(n))][:_MOST_COLUMNS]:
        cells = Reader(table).text([name]).gather(rows[order[np.sort(first)]])
        yield f"they are grouped by {quoted(name)}", p_of_grouping(dense_codes(cells))
    means: Floats = (cluster_sums(scores.values[order], units) / np.bincount(units)[:, None])[np.argsort(first)]
    for what, values in (("the scores", means[:, 1]), ("the differences", means[:, 0] - means[:, 1])):
        yield f"{what} drift from the first to the last", p_of_drift(values[~np.isnan(values)])
