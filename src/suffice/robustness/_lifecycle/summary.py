"""The replays as a result."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice._base._row_counts import RowCounts
from suffice._core._result import IntervalAt
from suffice.robustness._lifecycle.choice import (
    Account,
    PolicyChoice,
    UnitCosts,
    could_be_cheapest,
    earlier_rows,
    fall_and_recovery,
    largest_jump,
)
from suffice.robustness._lifecycle.policies import Policy
from suffice.robustness._lifecycle.result import LifecycleResult, PolicyLife, Recommendation
from suffice.robustness._lifecycle.stream import PartialResult, Path, Simulation, mean_over_time
from suffice.stats._arrays import finite_or_none

_MISHAPS = {
    "one-class": "had only one label to learn from",
    "refit-failed": "failed",
}


def summarise(
    simulation: Simulation,
    accounts: Sequence[Account],
    choice: PolicyChoice,
    parts: PartialResult,
    *,
    window: int,
    prices: UnitCosts,
    settings: Mapping[str, Any],
) -> LifecycleResult:
    """`parts` holds what the feedback loops, the safety net and the checks of the input add."""
    stream, dataset, rows = simulation.stream, simulation.learner.dataset, earlier_rows(simulation)
    shock = largest_jump(stream, accounts[0].losses) if choice.changed or stream.onsets else None
    lives = [_policy_life(simulation, account, shock) for account in accounts]
    models = sum(entry.trigger != "baseline" for entry in lives)
    chosen, truth = accounts[choice.chosen], stream.sample.truth
    loss, cost = (
        mean_over_time(chosen.losses[rows:], simulation.scorer.upper_bound),
        mean_over_time(chosen.costs[rows:]),
    )
    intervals: dict[Path, IntervalAt] = {("loss",): loss.interval, ("cost",): cost.interval}
    intervals["recommendation", "saving"] = choice.saving.interval
    gate_blockers: dict[Path, str] = {}
    for place, account in enumerate(accounts):
        path: Path = ("policies", place) if place < models else ("baselines", place - models)
        intervals |= {(*path, name): interval for name, interval in _intervals(simulation, account).items()}
        gate_blockers |= {
            (*path, name): "That figure is of this one stream, and has no interval." for name in ("depth", "recovery")
        }
    later = [account.costs[rows:] for account in accounts]

    def contenders(confidence: float) -> list[PolicyLife]:
        # An alarm that never rang is never retraining, under another name.
        places = could_be_cheapest(later, choice.chosen, confidence)
        return [lives[0 if place < models and not lives[place].retrainings else place] for place in places]

    def cadences(confidence: float) -> tuple[float, float]:
        found = np.array([entry.cadence or np.nan for entry in contenders(confidence)])
        return float(found.min()), float(found.max())

    intervals["recommendation", "cadence"] = cadences
    repeats = (truth[1:] == truth[:-1]).astype(float)
    intervals["repeat_rate",] = mean_over_time(repeats, 1.0).interval
    if choice.check != "confirmed":
        gate_blockers |= {
            ("recommendation", name): "The later part did not confirm it." for name in ("action", "policy", "cadence")
        }
    return LifecycleResult(
        findings=(*dataset.findings, *stream.findings, *_mishaps(accounts), *_more_data(choice), *parts.findings),
        settings=settings,
        used=len(truth),
        dropped_reasons=RowCounts(dataset.dropped, {"left out by the schedule": stream.turned_away}),
        metric=_metric(simulation),
        start=stream.start,
        period=round(stream.period_rows),
        window=window,
        changed=choice.changed,
        shock=shock,
        loss=loss.value,
        cost=cost.value,
        recommendation=_recommendation(simulation, lives, choice),
        policies=tuple(lives[:models]),
        baselines=tuple(lives[models:]),
        repeat_rate=float(repeats.mean()) if dataset.labels else None,
        **parts.fields,
        _has_prices=bool(prices.label or prices.retraining),
        _further_steps=parts.next_steps,
        _source=dataset.name,
        _tables={
            "timeline": pl.concat(
                [_timeline(simulation, entry, account) for entry, account in zip(lives, accounts, strict=True)]
            ),
            "policies": pl.DataFrame(list(map(asdict, lives)), infer_schema_length=None),
            **parts.tables,
        },
        _intervals={**intervals, **parts.intervals},
        _confidence_sets={**_confidence_sets(choice, contenders), **parts.confidence_sets},
        _gate_blockers={**gate_blockers, **parts.gate_blockers},
    )


def _confidence_sets(
    choice: PolicyChoice, contenders: Callable[[float], list[PolicyLife]]
) -> dict[Path, Callable[[float], Collection[str]]]:
    def actions(confidence: float) -> set[str]:
        return {_action(entry) for entry in contenders(confidence)}

    def checks(confidence: float) -> tuple[str, ...]:
        # Keeping the model is 'confirmed' when no change is detected, which by itself proves nothing.
        is_shown = choice.check == "refuted" or (choice.check == "confirmed" and len(actions(confidence)) == 1)
        return () if is_shown else ("confirmed", "open", "refuted")

    return {
        ("recommendation", "action"): actions,
        ("recommendation", "policy"): lambda confidence: [entry.policy for entry in contenders(confidence)],
        ("recommendation", "check"): checks,
    }


def _action(entry: PolicyLife) -> str:
    return {"never": "keep", "baseline": "retire"}.get(entry.trigger, "retrain")


def _metric(simulation: Simulation) -> str:
    if simulation.scorer.labels:
        return "error rate" if (simulation.scorer.costs == 1).all() else "cost of errors"
    return "mean squared error" if simulation.scorer.name == "rmse" else "mean absolute error"


def _intervals(simulation: Simulation, account: Account) -> dict[str, IntervalAt]:
    answers, truth = account.replay.answers, simulation.stream.sample.truth[simulation.stream.start :]
    return {
        "loss": mean_over_time(account.losses, simulation.scorer.upper_bound).interval,
        "cost": mean_over_time(account.costs).interval,
        "total_cost": mean_over_time(account.costs * len(truth)).interval,
        "accuracy": mean_over_time((answers.values == truth).astype(float), 1.0).interval,
        "failed_rate": mean_over_time(answers.failed.astype(float), 1.0).interval,
    }


def _named(simulation: Simulation, policy: Policy) -> tuple[str, int | None]:
    cadence = policy.every and round(policy.every * float(np.median(np.diff(simulation.stream.edges))))
    if policy.trigger in ("never", "baseline"):
        return policy.data or "never", None
    return f"every-{cadence}/{policy.data}" if cadence else f"alarm/{policy.data}", cadence


def _policy_life(simulation: Simulation, account: Account, shock: int | None) -> PolicyLife:
    stream, replay, policy = simulation.stream, account.replay, account.replay.policy
    name, cadence = _named(simulation, policy)
    low, high = map(
        finite_or_none, mean_over_time(account.losses, simulation.scorer.upper_bound).interval(simulation.confidence)
    )
    cost_low, cost_high = map(finite_or_none, mean_over_time(account.costs).interval(simulation.confidence))
    depth, recovery = (None, None) if shock is None else fall_and_recovery(stream, account.losses, shock)
    ages = (stream.edges[:-1] + stream.edges[1:]) / 2 - replay.trained_to
    right = replay.answers.values == stream.sample.truth[stream.start :]
    return PolicyLife(
        policy=name,
        trigger=policy.trigger,
        data=None if policy.trigger == "baseline" else policy.data,
        cadence=cadence,
        loss=float(account.losses.mean()),
        low=low and max(low, 0.0),
        high=high,
        accuracy=float(right.mean()) if simulation.scorer.labels else None,
        cost=float(account.costs.mean()),
        cost_low=cost_low and max(cost_low, 0.0),
        cost_high=cost_high,
        total_cost=float(account.costs.sum()),
        retrainings=len(replay.retrainings),
        labels=int(replay.labels.sum()),
        model_age=None if policy.trigger == "baseline" else float(ages.mean()),
        depth=depth,
        recovery=recovery,
        failed_rate=float(replay.answers.failed.mean()),
    )


def _recommendation(simulation: Simulation, lives: Sequence[PolicyLife], choice: PolicyChoice) -> Recommendation:
    chosen = lives[choice.chosen]
    low, high = map(finite_or_none, choice.saving.interval(simulation.confidence))
    return Recommendation(
        action=_action(chosen),
        policy=chosen.policy,
        cadence=chosen.cadence,
        chosen_before=simulation.stream.start + earlier_rows(simulation),
        against=lives[choice.against].policy,
        saving=choice.saving.value,
        saving_low=low,
        saving_high=high,
        check=choice.check,
        cheaper_later=None if choice.cheaper_later is None else lives[choice.cheaper_later].policy,
    )


def _timeline(simulation: Simulation, entry: PolicyLife, account: Account) -> pl.DataFrame:
    stream, times = simulation.stream, simulation.learner.dataset.times
    columns = {"policy": entry.policy, "row": stream.edges[:-1], "rows": np.diff(stream.edges)}
    if times is not None and stream.sample.time is not None:
        columns["time"] = times.gather(
            np.searchsorted(simulation.learner.dataset.clean.rows, stream.sample.rows[stream.edges[:-1]])
        )
    columns["loss"] = stream.by_period(account.losses)
    for column, kinds in {"alarm": ["alarm"], "retrained": ["retrained"], "not_retrained": list(_MISHAPS)}.items():
        periods = [event.period for event in account.replay.events if event.kind in kinds]
        columns[column] = np.isin(np.arange(stream.periods), periods)
    return pl.DataFrame(columns)


def _mishaps(accounts: Sequence[Account]) -> Iterator[Finding]:
    events = {(account.replay.policy.data, event) for account in accounts for event in account.replay.events}
    counts = Counter(event.kind for _, event in events)
    for kind, what in _MISHAPS.items():
        if counts[kind]:
            causes = tuple(sorted({event.cause for _, event in events if event.kind == kind and event.cause})[:2])
            message = f"{pluralize(counts[kind], 'retraining')} {what}, so the earlier model stayed in service."
            yield Finding(kind, message, "warning", {"retrainings": counts[kind]}, causes)
    shares = [
        float(account.replay.answers.failed.mean())
        for account in accounts
        if account.replay.policy.trigger != "baseline"
    ]
    if max(shares):
        message = f"The model raised or returned NaN on up to {percent(max(shares))} of the rows. They count as wrong."
        yield Finding("model-fails", message, "error" if min(shares) >= 0.5 else "warning")


def _more_data(choice: PolicyChoice) -> Iterator[Finding]:
    if choice.more_data_helps:
        message = (
            "The model does not age, but it does better with more rows than it began with. Fit it once on all that "
            "you have; that needs no cadence."
        )
        yield Finding("more-data-helps", message)
