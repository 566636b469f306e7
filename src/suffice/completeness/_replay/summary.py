"""From the counts of each split to a policy's figures."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from suffice._core._result import IntervalAt
from suffice.completeness._prices import Prices
from suffice.completeness._replay.result import PolicyOutcome
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Floats, Integers
from suffice.stats._splits import rate_interval, spread

ROWS, DECIDED, ERRORS, FIRST_MISS = range(4)
"""Positions in the counts. From FIRST_MISS on, each action with a limit has its rows and its errors."""


def counts_of(decisions: Integers, actual: Integers, limited: Sequence[int]) -> list[int]:
    decided = decisions != ACQUIRE
    wrong = decided & (decisions != actual)
    masks = [decided, wrong, *(mask for code in limited for mask in (actual == code, wrong & (actual == code)))]
    return [len(actual), *(int(np.count_nonzero(mask)) for mask in masks)]


def summarise(counts: Floats, majority: Floats, limited: Sequence[str], prices: Prices | None) -> PolicyOutcome:
    """`counts` and `majority` are indexed by split, model and count. Models are averaged within each split."""
    rows, decided, errors = counts[..., ROWS], counts[..., DECIDED], counts[..., ERRORS]
    share, false, baseline = decided / rows, errors / rows, majority[..., ERRORS] / rows
    among = np.ma.masked_array(errors / np.maximum(decided, 1), mask=decided == 0)
    cost = None if prices is None else (1 - share) * prices.acquisition + false * prices.error
    totals = counts.sum(axis=(0, 1))
    return PolicyOutcome(
        decided_fraction=float(share.mean()),
        decided_fraction_sd=spread(share.mean(axis=1)),
        false_rate=float(false.mean()),
        false_rate_sd=spread(false.mean(axis=1)),
        error_among_decided=float(among.mean()) if decided.any() else None,
        error_among_decided_sd=spread(among.mean(axis=1).compressed()),
        false_rate_if_random=float((share * baseline).mean()),
        false_rate_if_random_sd=spread((share * baseline).mean(axis=1)),
        miss_rates={
            name: _ratio(totals[FIRST_MISS + 2 * place + 1], totals[FIRST_MISS + 2 * place])
            for place, name in enumerate(limited)
        },
        break_even=_ratio((baseline - false).sum(), (1 - share).sum()),
        cost=None if cost is None else float(cost.mean()),
        cost_sd=None if cost is None else spread(cost.mean(axis=1)),
        deciding_splits=float((decided > 0).mean()),
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def intervals(
    counts: Floats, majority: Floats, limited: Sequence[str], prices: Prices | None
) -> Mapping[tuple[str, ...], IntervalAt]:
    """For gates. Splits share their rows, so more of them must not narrow an interval."""
    own, baseline = counts.mean(axis=1), majority.mean(axis=1)
    rows, decided, errors = own[:, ROWS], own[:, DECIDED], own[:, ERRORS]
    pairs: dict[tuple[str, ...], tuple[Floats, Floats]] = {
        ("decided_fraction",): (decided, rows),
        ("false_rate",): (errors, rows),
        ("error_among_decided",): (errors, decided),
        ("false_rate_if_random",): (baseline[:, ERRORS] * decided / rows, rows),
        ("break_even",): (np.clip(baseline[:, ERRORS] - errors, 0, rows - decided), rows - decided),
    }
    for place, name in enumerate(limited):
        pairs["miss_rates", name] = own[:, FIRST_MISS + 2 * place + 1], own[:, FIRST_MISS + 2 * place]
    found: dict[tuple[str, ...], IntervalAt] = {path: partial(rate_interval, *pair) for path, pair in pairs.items()}
    if prices is not None:
        found["cost",] = partial(_cost_interval, found["decided_fraction",], found["false_rate",], prices)
    return found


def _cost_interval(decided: IntervalAt, false: IntervalAt, prices: Prices, confidence: float) -> tuple[float, float]:
    shares, errors = decided((1 + confidence) / 2), false((1 + confidence) / 2)
    low, high = ((1 - shares[1 - end]) * prices.acquisition + errors[end] * prices.error for end in (0, 1))
    return low, high
