"""What `lifecycle` returns. Times and waits are in rows of the stream, counted from 0; losses are means for a row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import polars as pl

from suffice._base._format import format_interval, format_score, number, percent, pluralize
from suffice._core._result import Result, internal

_RULES = {
    "constant": "always giving the same answer",
    "last-label": "repeating the last known label",
    "never": "never retraining",
}
Dynamics = Literal["settles", "cycles", "diverges", "undetermined"]
Progress = Literal["continues", "stalls", "worsens", "undetermined"]
TOLERATED = 0.05
"""The share of cases that may go unreviewed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyLife:
    """Over the whole time in service. `cost` is the mean for a row."""

    policy: str
    trigger: str
    data: str | None
    cadence: int | None
    loss: float
    low: float | None
    high: float | None
    accuracy: float | None
    cost: float
    cost_low: float | None
    cost_high: float | None
    total_cost: float
    retrainings: int
    labels: int
    model_age: float | None
    """How far the newest training row lies behind, on average."""
    depth: float | None
    recovery: int | None
    """None if there was no shock, or if it never recovers."""
    failed_rate: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Recommendation:
    """`saving` is for each row of the later part, against the policy `against`."""

    action: str
    """'keep' (no retraining), 'retrain' or 'retire'."""
    policy: str
    cadence: int | None
    chosen_before: int
    against: str
    saving: float
    saving_low: float | None
    saving_high: float | None
    check: str
    """'confirmed', 'open' or 'refuted'."""
    cheaper_later: str | None
    """A policy that the later part shows to be cheaper. It has had no check of its own."""


def with_range(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None or high is None else f" ({format_interval(low, high)})")


@dataclass(frozen=True, kw_only=True)
class SelectiveStep:
    row: int
    """Where in the stream this stretch between two refits ends."""
    seen_loss: float | None
    true_loss: float


@dataclass(frozen=True, kw_only=True)
class SelectiveRun:
    explore: float
    labelled_share: float
    seen_loss: float | None
    seen_loss_low: float | None
    seen_loss_high: float | None
    true_loss: float
    true_loss_low: float | None
    true_loss_high: float | None
    gap: float | None
    """The true loss less the seen one."""
    gap_low: float | None
    gap_high: float | None
    least_loss: float
    most_loss: float | None
    """With `least_loss`: what the labelled rows alone prove about the true loss on these rows."""
    weighted_loss: float | None
    """By inverse propensity, which needs exploration."""
    weighted_loss_low: float | None
    weighted_loss_high: float | None
    failed_refits: int
    steps: tuple[SelectiveStep, ...]


@dataclass(frozen=True, kw_only=True)
class Selective:
    summary: str
    runs: tuple[SelectiveRun, ...]
    """Without exploration, then with it."""
    loss_with_all_labels: float
    explored_share: float
    exploration_cost: float | None
    """The loss of the decisions taken with exploration, overruled ones included, less the loss without it."""
    exploration_cost_low: float | None
    exploration_cost_high: float | None


@dataclass(frozen=True, kw_only=True)
class ResponseStep:
    round: int
    seen_loss: float
    """Before the population responds to this round's model."""
    true_loss: float
    true_loss_low: float | None
    true_loss_high: float | None
    spread: float
    """The root mean square distance of the predictions from their centre."""
    moved: float | None
    """The root mean square change in the predictions since the round before."""
    refitted: bool


@dataclass(frozen=True, kw_only=True)
class PopulationResponse:
    summary: str = field(init=False)
    name: str
    strength: float | None
    dynamics: Dynamics
    cycle: int | None
    noise: float | None
    """How far apart the predictions of two fits on different rows lie."""
    gap: float
    """The first model's loss once the population has responded, less its loss on the old data."""
    gap_low: float | None
    gap_high: float | None
    steps: tuple[ResponseStep, ...]
    stable_spread: float | None = None
    stable_loss: float | None = None
    stretch: float | None = None
    """The best factor found for the stable predictions' distance from their centre."""
    optimum_spread: float | None = None
    optimum_loss: float | None = None
    gain: float | None = None
    """The stable loss less the optimum's, on rows that did not choose the stretch."""
    gain_low: float | None = None
    gain_high: float | None = None
    optimum_differs: bool | None = None
    """True if the gain is shown to be positive; false means only that it is not."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", self._summary())

    def _summary(self) -> str:
        first, rounds = self.steps[0], pluralize(len(self.steps) - 1, "round")
        course = {
            "settles": "Retraining settles, within sampling noise.",
            "cycles": f"Retraining cycles every {self.cycle} rounds.",
            "diverges": "Retraining diverges.",
            "undetermined": f"Whether retraining settles is not determined by {rounds}.",
        }[self.dynamics]
        text = (
            f"The first model's loss is {number(first.seen_loss)} on the old data and {number(first.true_loss)} once "
            f"the simulated population has responded. {course}"
        )
        if self.optimum_differs:
            return (
                f"{text} The stable point is not the best: predictions {number(self.optimum_spread)} from their "
                f"centre, not {number(self.stable_spread)}, lower the loss by "
                f"{with_range(self.gain, self.gain_low, self.gain_high)}."
            )
        return text + ("" if self.stretch is None else " No stretch of its predictions is shown to do better.")


@dataclass(frozen=True, kw_only=True)
class BenchmarkStep:
    round: int
    collected: int
    collected_loss_before: float | None
    collected_loss: float | None
    """Of the retrained model, on the collected rows that were held back."""
    untouched_loss: float
    untouched_loss_low: float | None
    untouched_loss_high: float | None
    refitted: bool


@dataclass(frozen=True, kw_only=True)
class Rounds:
    summary: str
    progress: Progress
    stalls_after: int | None
    """The first round that no later one is shown to beat."""
    gain: float
    """The first model's loss on untouched rows, less the last one's."""
    gain_low: float | None
    gain_high: float | None
    steps: tuple[BenchmarkStep, ...]


@dataclass(frozen=True)
class Route:
    """The rows that got their answer in one way, with their mean loss, and the model's on the same rows."""

    route: str
    cases: int
    share: float
    loss: float | None
    loss_alone: float | None


@dataclass(frozen=True)
class NetComparison:
    """Means for each row. `change` is the net's less the model's alone, so below zero the net helps."""

    with_net: float
    alone: float
    change: float
    low: float
    high: float
    net_is: Literal["better", "worse", "the same", "not clearly different"]


@dataclass(frozen=True)
class NetPeriod:
    row: int
    """The period's last row, at which `backlog` is counted."""
    demand: float
    """Cases sent to the net for every 100 rows."""
    backlog: int
    expired: int
    wait: float | None
    """The mean among the period's cases that were reviewed."""
    loss: float
    loss_alone: float


@dataclass(frozen=True)
class Collapse:
    """The first lasting stretch in which the reviewers did not keep up."""

    row: int
    until: int
    recovers: bool
    demand: float
    expired: int
    peak_backlog: int
    loss: NetComparison


@dataclass(frozen=True)
class Downstream:
    summary: str = field(init=False)
    fallback: str
    reviewers: Literal["none", "limited", "unlimited"]
    capacity: float | None
    demand: float
    timed_out: int
    failed: int
    unsure: int
    unanswered: int
    """Rows that even the fallback gave no answer for. They get the worst loss."""
    routes: tuple[Route, ...]
    loss: NetComparison
    cost: NetComparison
    peak_backlog: int
    waiting_at_end: int
    mean_wait: float | None
    longest_wait: float | None
    gives_way: bool
    collapse: Collapse | None
    capacity_needed: float | None
    """The capacity that would have held on this stream, in hindsight."""
    net_periods: tuple[NetPeriod, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", self._summary())

    @property
    def _unreviewed(self) -> float:
        missed = sum(route.cases for route in self.routes if route.route in ("expired", "still waiting"))
        return missed / max(1, self.timed_out + self.failed + self.unsure)

    @property
    def _is_short(self) -> bool:
        return self._unreviewed > TOLERATED

    def _summary(self) -> str:
        text = (
            f"The safety net takes {percent(self.demand / 100)} of rows. Its loss is {number(self.loss.with_net)} "
            f"against {number(self.loss.alone)} for the model alone: {self.loss.net_is}."
        )
        if self.collapse:
            bursts = ", but come in bursts" if self.collapse.demand < (self.capacity or 0) else ""
            busiest = max(self.net_periods, key=lambda period: period.demand)
            return (
                f"{text} It first gives way at row {self.collapse.row:,}, where {number(self.collapse.demand)} cases "
                f"in 100 rows meet a capacity of {number(self.capacity)}{bursts}. In that stretch, against no net, it "
                f"is {self.collapse.loss.net_is}. Demand peaks at {number(busiest.demand)} near row {busiest.row:,}, "
                f"and in all {percent(self._unreviewed)} of cases go unreviewed."
            )
        if self._is_short:
            return f"{text} No overload lasts, but {percent(self._unreviewed)} of its cases go unreviewed."
        return text + (" The reviewers keep up." if self.reviewers == "limited" and self.demand else "")


@dataclass(frozen=True, kw_only=True, repr=False)
class LifecycleResult(Result):
    """How each way of running a model would have gone. `loss` and `cost` are the choice's, in the later part."""

    kind: ClassVar[str] = "lifecycle"
    _aggregates = (
        "recommendation",
        "policies",
        "baselines",
        "next_steps",
        "selective",
        "response",
        "rounds",
        "downstream",
        "routes",
        "net_periods",
        "collapse",
        "loss",
        "cost",
        "runs",
        "steps",
    )

    metric: str
    start: int
    period: int
    window: int
    changed: bool
    """Whether the first model's loss changes over time."""
    shock: int | None
    loss: float
    cost: float
    recommendation: Recommendation
    policies: tuple[PolicyLife, ...]
    baselines: tuple[PolicyLife, ...]
    repeat_rate: float | None
    """The share of all rows whose label is that of the row before."""
    selective: Selective | None = None
    response: PopulationResponse | None = None
    rounds: Rounds | None = None
    downstream: Downstream | None = None

    _has_prices: bool = internal(bool)
    _further_steps: tuple[str, ...] = internal(tuple)
    """Those of the feedback loops and the safety net."""

    @property
    def table(self) -> pl.DataFrame:
        """Each policy's loss and events in each period."""
        return self._table("timeline")

    def _format_loss(self, loss: float | None) -> str:
        return format_score(loss, is_share=self.metric == "error rate")

    def _policy(self, policy: str) -> PolicyLife:
        return next(entry for entry in (*self.policies, *self.baselines) if entry.policy == policy)

    def _describe(self, policy: str) -> str:
        if policy in _RULES:
            return _RULES[policy]
        entry = self._policy(policy)
        data = {
            "all": "all rows so far",
            "window": f"the last {self.window:,} rows",
            "reweight": "all rows, weighted to the recent",
        }
        when = f"every {entry.cadence:,} rows" if entry.cadence else "at each alarm"
        return f"retraining {when} on {data[str(entry.data)]}"

    def _verdict(self) -> str:
        advice = self.recommendation
        chosen, other = self._describe(advice.policy), self._describe(advice.against)
        if advice.check == "refuted":
            better = self._describe(advice.cheaper_later or advice.against)
            return (
                f"The evidence does not suffice: the earlier part of the stream favours {chosen}, but on the later "
                f"part {better} was cheaper."
            )
        saving = f"{number(advice.saving)} a row ({format_interval(advice.saving_low, advice.saving_high)})"
        if advice.action == "keep":
            if self.changed:
                return "No retraining is shown to pay, though the model's loss changes over time: keep watching it."
            why = "" if advice.check == "confirmed" else f", but it is not shown to beat {other} either"
            return (
                f"No retraining is recommended: the model's {self.metric} ({self._format_loss(self.loss)}) shows no "
                f"change over time{why}."
            )
        lead = (
            f"Retire the model: {chosen} is cheaper"
            if advice.action == "retire"
            else f"{chosen[0].upper()}{chosen[1:]} is recommended"
        )
        if advice.check == "confirmed":
            return f"{lead}; on the later part of the stream it saved {saving} against {other}."
        if advice.action == "retire" and (advice.saving_low or 0) > 0:
            return (
                f"The evidence does not suffice to retire the model: {chosen} beats {other}, but not clearly every "
                "policy."
            )
        return (
            f"{lead} on the earlier part of the stream, but the later part does not confirm it: it saved {saving} "
            f"against {other}."
        )

    def _next_steps(self) -> Iterator[str]:
        advice, never = self.recommendation, self.policies[0]
        chosen = self._policy(advice.policy)
        if advice.action == "retrain":
            back = (
                ""
                if not chosen.recovery
                else f" It was back {pluralize(chosen.recovery, 'row')} after the largest shock."
            )
            yield (
                f"The trade-off over the whole stream: {self.metric} {self._format_loss(chosen.loss)} instead of "
                f"{self._format_loss(never.loss)}, and a model {number(chosen.model_age)} rows old instead of "
                f"{number(never.model_age)}, for {pluralize(chosen.retrainings, 'retraining')} and "
                f"{pluralize(chosen.labels, 'label')}.{back}"
            )
        if advice.policy == "last-label":
            yield "That rule needs every label at once. If labels arrive late, give --delay; or make it an input."
        if advice.cheaper_later:
            yield f"Check {self._describe(advice.cheaper_later)} on new rows: it was cheaper on the later part."
        if advice.action == "keep":
            yield "Keep an alarm on the loss: a steady past does not promise a steady future."
        if not self._has_prices:
            yield "Labels and retraining were taken as free. Give --label-cost and --retrain-cost to weigh them."
        yield from self._further_steps
