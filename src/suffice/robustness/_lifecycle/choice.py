"""Choosing a policy on the earlier part of the stream, and checking it on the later part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from suffice.robustness._lifecycle.policies import Replay
from suffice.robustness._lifecycle.stream import Simulation, mean_over_time
from suffice.stats._arrays import Floats
from suffice.stats._means import Estimate

_EARLIER = 0.6


@dataclass(frozen=True)
class Prices:
    error: float
    label: float
    retraining: float


@dataclass(frozen=True)
class Account:
    """A policy's losses and costs for each row in service."""

    replay: Replay
    losses: Floats
    costs: Floats


@dataclass(frozen=True)
class Choice:
    chosen: int
    best_model: int
    """The policy that would be chosen if the model had to stay."""
    against: int
    """What the saving is measured against."""
    saving: Estimate
    check: str
    cheaper_later: int | None
    more_data_helps: bool


def earlier_periods(life: Simulation) -> int:
    return round(_EARLIER * life.stream.periods)


def earlier_rows(life: Simulation) -> int:
    return int(life.stream.edges[earlier_periods(life)]) - life.stream.start


def account_of(life: Simulation, replay: Replay, prices: Prices) -> Account:
    """Labels and retrainings are spread evenly over the part of the stream in which they were paid for."""
    losses = life.scorer.per_row(replay.answers, life.stream.sample.truth[life.stream.start :])
    attempts = [event.period for event in replay.events if event.kind in ("retrained", "refit-failed")]
    paid = prices.label * replay.labels + prices.retraining * np.bincount(attempts, minlength=life.stream.periods)
    periods, rows = earlier_periods(life), earlier_rows(life)
    overhead = np.repeat(
        [paid[:periods].sum() / rows, paid[periods:].sum() / (len(losses) - rows)], [rows, len(losses) - rows]
    )
    return Account(replay, losses, prices.error * losses + overhead)


def choose(life: Simulation, accounts: Sequence[Account], changed_earlier: bool, changed: bool) -> Choice:
    """`accounts` begins with never retraining."""
    rows = earlier_rows(life)
    earlier, later = [own.costs[:rows] for own in accounts], [own.costs[rows:] for own in accounts]
    naive = [place for place, own in enumerate(accounts) if own.replay.policy.trigger == "baseline"]
    models = [place for place in range(len(accounts)) if place not in naive]
    strict = 1 - (1 - life.confidence) / (len(accounts) - 1)

    def is_cheaper(costs: Sequence[Floats], one: int, other: int) -> bool:
        gaps = costs[other] - costs[one]
        return bool(gaps.min() > 0 or mean_over_time(gaps).interval(strict)[0] > 0)

    cheapest = min(models, key=lambda place: earlier[place].mean())
    # The least busy policy that is within a standard error of the cheapest.
    close = [
        p
        for p in models
        if not (gap := mean_over_time(earlier[p] - earlier[cheapest])).value > np.nan_to_num(gap.error)
    ]
    busyness = {p: sum(period < earlier_periods(life) for period in accounts[p].replay.retrainings) for p in close}
    best = min(close, key=lambda p: (busyness[p], p != 0, earlier[p].mean())) if changed_earlier else 0
    rule = min(naive, key=lambda place: earlier[place].mean())
    chosen = rule if is_cheaper(earlier, rule, cheapest) else best
    against = best if chosen == rule else 0 if chosen else rule
    saving = mean_over_time(later[against] - later[chosen])
    # On a steady stream, a model gains from more rows whenever it gets them. That is no case for a cadence.
    rivals = [p for p in (range(len(accounts)) if changed or chosen else naive) if is_cheaper(later, p, chosen)]
    cheaper = min(rivals, key=lambda place: later[place].mean(), default=None)
    _, high = saving.interval(life.confidence)
    # Only another way of retraining leaves the advice to retrain standing.
    retraining = set(models[1:])
    is_refuted = high < 0 or (cheaper is not None and not {chosen, *rivals} <= retraining)
    # Retirement is a claim against every way of keeping the model.
    others = models if chosen == rule else [against]
    holds = all(mean_over_time(later[p] - later[chosen]).interval(life.confidence)[0] > 0 for p in others)
    check = "refuted" if is_refuted else "confirmed" if holds and (chosen or not changed) else "open"
    helps = not changed and any(is_cheaper([own.costs for own in accounts], place, 0) for place in models)
    return Choice(chosen, best, against, saving, check, cheaper, helps)
