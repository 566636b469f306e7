"""Whether two samples differ: Fisher's exact test on shares of their rows, joined by Bonferroni's rule.

Each test is valid at any size for independent rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from suffice.stats._arrays import Floats, Integers

_QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_MOST_LEVELS = 12
_TAIL_TERMS = 16


class Shares(NamedTuple):
    """For some events, how many of each sample's rows have them."""

    counts: ArrayLike
    rows: ArrayLike
    other_counts: ArrayLike
    other_rows: ArrayLike


def share_p_values(counts: ArrayLike, rows: ArrayLike, other_counts: ArrayLike, other_rows: ArrayLike) -> Floats:
    """Fisher's exact test for each pair of counts, two-sided by doubling the smaller tail."""
    from scipy.stats import hypergeom

    counts = np.asarray(counts)
    margins = np.add(rows, other_rows), counts + np.asarray(other_counts), rows
    tail = np.minimum(hypergeom.cdf(counts, *margins), hypergeom.sf(counts - 1, *margins))
    return np.asarray(np.minimum(1, 2 * tail))


def log_share_p_values(counts: Integers, rows: Integers, other_counts: Integers, other_rows: Integers) -> Floats:
    """The log of a close upper bound on `share_p_values`, for monitors that run in a loop.

    It never underflows, so it can rank overwhelming signals. A geometric series bounds the far end of the tail.
    """
    is_low = counts * other_rows < other_counts * rows
    a, b = np.where(is_low, rows - counts, counts), np.where(is_low, other_rows - other_counts, other_counts)
    c, d = rows - a, other_rows - b
    margins = gammaln(np.array([a + b, c + d, rows, other_rows]) + 1).sum(axis=0)
    first = margins - gammaln(np.array([a, b, c, d, rows + other_rows]) + 1).sum(axis=0)
    steps = np.arange(_TAIL_TERMS, dtype=float)[:, None]
    ratios = np.maximum(b - steps, 0) * np.maximum(c - steps, 0) / ((a + steps + 1) * (d + steps + 1))
    terms = np.cumprod(ratios, axis=0)
    tail = 1 + terms.sum(axis=0) + terms[-1] * ratios[-1] / (1 - ratios[-1])
    return np.asarray(np.minimum(first + np.log(2 * tail), 0))


def moved_shares(
    counts: ArrayLike, rows: int, other_counts: ArrayLike, other_rows: int, *, level: float, min_gap: float
) -> dict[int, float]:
    """The gap of each share that moved by `min_gap` and by more than chance explains, by position, widest first."""
    counts, other_counts = np.asarray(counts), np.asarray(other_counts)
    gaps = np.abs(counts / rows - other_counts / other_rows)
    suspects = np.flatnonzero(gaps >= min_gap)
    if not len(suspects):
        return {}
    moved = suspects[share_p_values(counts[suspects], rows, other_counts[suspects], other_rows) < level / len(gaps)]
    return {int(position): float(gaps[position]) for position in moved[np.argsort(-gaps[moved], kind="stable")]}


def strongest_drift(columns: list[Iterator[Shares]]) -> tuple[float, int | None]:
    """The least p-value, adjusted for every test that was made, and its column. None if the p-value is 1."""
    tests = [
        (column, count, rows, other_count, other_rows)
        for column, shares in enumerate(columns)
        for counts, rows, other_counts, other_rows in shares
        for count, other_count in zip(np.asarray(counts).tolist(), np.asarray(other_counts).tolist(), strict=True)
        if rows and other_rows
    ]
    if not tests:
        return 1.0, None
    positions, *tables = np.array(tests).T
    logs = log_share_p_values(*tables)
    p = min(1.0, float(np.exp(logs.min())) * len(tests))
    return p, int(positions[logs.argmin()]) if p < 1 else None


def numeric_shares(batch: Floats, rows: int, reference: Floats, reference_rows: int) -> Iterator[Shares]:
    """What to compare in a numeric column, given each sample's filled values in order and its number of rows."""
    yield Shares([rows - len(batch)], rows, [reference_rows - len(reference)], reference_rows)
    if not len(batch) or not len(reference):
        return

    def among_filled(counts: ArrayLike, reference_counts: ArrayLike) -> Shares:
        return Shares(counts, len(batch), reference_counts, len(reference))

    # Cuts come from both samples together, so that exchanging rows between them leaves the tests as they are.
    pooled = np.sort(np.concatenate([reference, batch]), kind="stable")
    cuts = pooled[(_QUANTILES * len(pooled)).astype(np.int64)]
    below = np.unique(np.append(np.searchsorted(pooled, cuts, "right"), np.searchsorted(pooled, cuts[-1])))
    cuts = pooled[below[(below > 0) & (below < len(pooled))] - 1]
    yield among_filled(np.searchsorted(batch, cuts, "right"), np.searchsorted(reference, cuts, "right"))
    beyond = [np.searchsorted(batch, reference[0]), len(batch) - np.searchsorted(batch, reference[-1], "right")]
    yield among_filled(beyond, [0, 0])
    if len(levels := pooled[np.append(True, pooled[1:] != pooled[:-1])]) <= 2 * _MOST_LEVELS:
        yield among_filled(
            *(np.searchsorted(x, levels, "right") - np.searchsorted(x, levels) for x in (batch, reference))
        )


def label_shares(batch: Integers, rows: int, reference: Integers, reference_rows: int) -> Iterator[Shares]:
    """What to compare in a column of labels, given each sample's count of every label and its number of rows."""
    filled, reference_filled = int(batch.sum()), int(reference.sum())
    yield Shares([rows - filled], rows, [reference_rows - reference_filled], reference_rows)
    pooled = batch + reference
    commonest = np.argsort(-pooled, kind="stable")[: min(np.count_nonzero(pooled), _MOST_LEVELS)]
    yield Shares(batch[commonest], filled, reference[commonest], reference_filled)
    # New labels are rare in both together. Asking what the reference lacks would always flag ids and free text.
    total = filled + reference_filled
    rare = np.array([pooled <= limit for limit in (1, 0.002 * total, 0.02 * total)])
    yield Shares(rare @ batch, filled, rare @ reference, reference_filled)


def levels_differ(counts: Integers, other_counts: Integers) -> tuple[float, float]:
    """For two samples' counts of many levels: a p-value, and their total variation less what chance would give.

    Pearson's statistic is referred to a gamma law with its first three moments, since many counts are small.
    """
    from scipy.special import gammaincc

    totals = (counts + other_counts).astype(float)
    counts, totals = counts[totals > 0], totals[totals > 0]
    share = counts.sum() / max(totals.sum(), 1)
    if not 0 < share < 1 or len(totals) < 2:
        return 1.0, 0.0
    # Given a level's total, its count in the first sample is binomial.
    spread = share * (1 - share)
    variances, gaps = totals * spread, counts - totals * share
    variance = float(np.sum(2 + (1 - 6 * spread) / variances))
    third = float(np.sum(8 + (22 - 112 * spread) / variances + (1 - 30 * spread + 120 * spread**2) / variances**2))
    if variance <= 0 or third <= 0:
        return 1.0, 0.0
    scale = third / (2 * variance)
    shape = variance / scale**2
    p = gammaincc(shape, max(0.0, shape + (float(np.sum(gaps**2 / variances)) - len(totals)) / scale))
    by_chance = np.minimum(np.sqrt(2 / np.pi * variances), 2 * variances)
    return float(p), float(np.sum(np.abs(gaps) - by_chance) / (2 * spread * totals.sum()))
