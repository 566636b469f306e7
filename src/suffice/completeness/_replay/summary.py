"""From the counts of each split to a policy's figures."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from suffice._core._result import IntervalAt
from suffice.completeness._options import DecisionPrices
from suffice.completeness._replay.result import PolicyOutcome
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Floats, Integers
from suffice.stats._risks import Cases, MissRate, Precision, Risk
from suffice.stats._splitting import rate_interval, spread

ROWS, DECIDED, ERRORS, FIRST_RISK = range(4)
"""Positions in the counts. From FIRST_RISK on, each risk that is about one action has its trials and its events."""


def counts_of(decisions: Integers, actual: Integers, limited: Sequence[Risk]) -> list[int]:
    decided = decisions != ACQUIRE
    masks = [decided, decided & (decisions != actual)]
    for risk in limited:
        events, among = risk.masks(Cases(decisions, actual), decided)
        masks += [among, events]
    return [len(actual), *(int(np.count_nonzero(mask)) for mask in masks)]


def counts_by_group(
    decisions: Integers, actual: Integers, limited: Sequence[Risk], groups: Integers, count: int
) -> list[list[int]]:
    """Of all rows, and then of each group."""
    masks = [slice(None), *(groups == group for group in range(count))]
    return [counts_of(decisions[mask], actual[mask], limited) for mask in masks]


def summarise(
    counts: Floats, majority: Floats, limited: Sequence[tuple[str, str]], prices: DecisionPrices | None
) -> PolicyOutcome:
    """`counts` and `majority` are indexed by split, model and count. Models are averaged within each split.

    `limited` has the name and the action of each risk that was counted.
    """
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
            action: _ratio(totals[FIRST_RISK + 2 * place + 1], totals[FIRST_RISK + 2 * place])
            for place, (name, action) in enumerate(limited)
            if name == MissRate.name
        },
        precisions={
            action: _ratio(called - wrong, called)
            for place, (name, action) in enumerate(limited)
            if name == Precision.name
            for called, wrong in [totals[FIRST_RISK + 2 * place :][:2]]
        },
        break_even=_ratio((baseline - false).sum(), (1 - share).sum()),
        cost=None if cost is None else float(cost.mean()),
        cost_sd=None if cost is None else spread(cost.mean(axis=1)),
        deciding_splits=float((decided > 0).mean()),
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def intervals(
    counts: Floats, majority: Floats, limited: Sequence[tuple[str, str]], prices: DecisionPrices | None
) -> Mapping[tuple[str, ...], IntervalAt]:
    """For gates. Splits share their rows, so more of them must not narrow an interval."""
    means, baseline = counts.mean(axis=1), majority.mean(axis=1)
    rows, decided, errors = means[:, ROWS], means[:, DECIDED], means[:, ERRORS]
    pairs: dict[tuple[str, ...], tuple[Floats, Floats]] = {
        ("decided_fraction",): (decided, rows),
        ("false_rate",): (errors, rows),
        ("error_among_decided",): (errors, decided),
        ("false_rate_if_random",): (baseline[:, ERRORS] * decided / rows, rows),
        ("break_even",): (np.clip(baseline[:, ERRORS] - errors, 0, rows - decided), rows - decided),
    }
    for place, (name, action) in enumerate(limited):
        trials, events = means[:, FIRST_RISK + 2 * place], means[:, FIRST_RISK + 2 * place + 1]
        if name == Precision.name:
            pairs["precisions", action] = trials - events, trials
        else:
            pairs["miss_rates", action] = events, trials
    found: dict[tuple[str, ...], IntervalAt] = {path: partial(rate_interval, *pair) for path, pair in pairs.items()}
    if prices is not None:
        found["cost",] = partial(_cost_interval, found["decided_fraction",], found["false_rate",], prices)
    return found


def _cost_interval(
    decided: IntervalAt, false: IntervalAt, prices: DecisionPrices, confidence: float
) -> tuple[float, float]:
    shares, errors = decided((1 + confidence) / 2), false((1 + confidence) / 2)
    low, high = ((1 - shares[1 - end]) * prices.acquisition + errors[end] * prices.error for end in (0, 1))
    return low, high
