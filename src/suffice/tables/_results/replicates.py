"""Items that are replicates of one another, though no --cluster says so."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import special

from suffice._base._findings import Finding
from suffice._base._format import quoted
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import cluster_sums
from suffice.tables._columns import is_flat
from suffice.tables._labels import dense_codes
from suffice.tables._results.columns import NAMED_LIKE_AN_ID, Reader
from suffice.tables._results.shapes import ItemScores

_FEWEST_GROUPS = 20
_SIZES = (1.5, 20)
"""The mean size of a group of replicates. Larger groups are topics, which may well be the population itself."""
_LEVEL = 1e-4
_HARMFUL_DESIGN_EFFECT = 1.25
_MOST_COLUMNS = 20


def replicate_findings(scores: ItemScores) -> list[Finding]:
    if scores.clusters is not None or len(scores.values) < _SIZES[0] * _FEWEST_GROUPS:
        return []
    values = np.nan_to_num(scores.values)
    cause = next((cause for cause, groups in _groupings(scores) if _are_alike(values, groups)), None)
    if cause is None and (copies := _copies(values)) > 1:
        cause = f"Every row of scores comes {copies:,} times, or a multiple of that"
    message = (
        f"{cause}. They look like replicates, which hold less evidence than as many independent items, so the "
        "intervals are too narrow. Give --cluster, a column that says which belong together."
    )
    return [Finding("repeated-rows", message, "warning")] if cause else []


def _groupings(scores: ItemScores) -> Iterator[tuple[str, Integers]]:
    table = scores.table
    if table is not None and scores.item_rows is not None:
        names = [name for name in table.names if name not in scores.scored_columns and is_flat(table.dtype(name))]
        for name in names[:_MOST_COLUMNS]:
            cells = Reader(table).text([name]).gather(scores.item_rows)
            # Other scores and measurements repeat without naming anything.
            if NAMED_LIKE_AN_ID.fullmatch(name) or cells.cast(pl.Float64, strict=False).count() == 0:
                yield f"Items with the same {quoted(name)} have alike scores", dense_codes(cells, nulls="apart")
    stems = scores.items.str.replace(r"([^\W_])(?:[_#:.-]| / )[A-Za-z]*\d{0,2}$", "${1}")
    yield "Items whose ids differ only at the end have alike scores", dense_codes(stems)


def _are_alike(values: Floats, groups: Integers) -> bool:
    """Whether a group's items correlate, in their mean over models or in the gap between the two highest."""
    sizes = np.bincount(groups)
    if (sizes > 1).sum() < _FEWEST_GROUPS or not _SIZES[0] <= sizes.mean() <= _SIZES[1]:
        return False
    leaders = np.argsort(-values.mean(axis=0))[:2]
    columns = np.column_stack([values.mean(axis=1), values[:, leaders[0]] - values[:, leaders[-1]]])
    residuals = columns - columns.mean(axis=0)
    squares = residuals**2
    # Each group's products of different items have mean zero if items are independent, whatever their distribution.
    products = cluster_sums(residuals, groups) ** 2 - cluster_sums(squares, groups)
    spread = np.sqrt((products**2).sum(axis=0))
    is_shown = products.sum(axis=0) > -special.ndtri(_LEVEL) * spread
    return bool((is_shown & (products.sum(axis=0) > (_HARMFUL_DESIGN_EFFECT - 1) * squares.sum(axis=0))).any())


def _copies(values: Floats) -> int:
    """The number that divides how often each row comes, in all or in succession. By chance it is 1."""
    keys = values @ np.random.default_rng(0).normal(size=values.shape[1])
    in_succession = np.diff(np.flatnonzero(np.r_[True, (values[1:] != values[:-1]).any(axis=1), True]))
    counts = (in_succession, np.unique(keys.round(12), return_counts=True)[1])
    return max((int(np.gcd.reduce(times)) for times in counts if len(times) >= _FEWEST_GROUPS), default=1)
