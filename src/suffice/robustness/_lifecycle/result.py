"""What `lifecycle` returns. Times and waits are in rows of the stream, counted from 0; losses are means for a row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import polars as pl

from suffice._base._format import format_interval, format_score, number, percent, pluralize
from suffice._core._figures import Detection, Estimated, Exact, LowerLimit, UpperLimit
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

    policy: Exact[str]
    trigger: Exact[str]
    data: Exact[str | None]
    cadence: Exact[int | None]
    loss: Estimated[float]
    low: Annotated[float | None, LowerLimit("loss")]
    high: Annotated[float | None, UpperLimit("loss")]
    accuracy: Estimated[float | None]
    cost: Estimated[float]
    cost_low: Annotated[float | None, LowerLimit("cost")]
    cost_high: Annotated[float | None, UpperLimit("cost")]
    total_cost: Estimated[float]
    retrainings: Exact[int]
    labels: Exact[int]
    model_age: Exact[float | None]
    """How far the newest training row lies behind, on average."""
    depth: Estimated[float | None]
    recovery: Estimated[int | None]
    """None if there was no shock, or if it never recovers."""
    failed_rate: Estimated[float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Recommendation:
    """`saving` is for each row of the later part, against the policy `against`."""

    action: Estimated[str]
    """'keep' (no retraining), 'retrain' or 'retire'."""
    policy: Estimated[str]
    cadence: Estimated[int | None]
    chosen_before: Exact[int]
    against: Estimated[str]
    saving: Estimated[float]
    saving_low: Annotated[float | None, LowerLimit("saving")]
    saving_high: Annotated[float | None, UpperLimit("saving")]
    check: Estimated[str]
    """'confirmed', 'open' or 'refuted'."""
    cheaper_later: Estimated[str | None]
    """The cheapest policy on the later part, where that part shows another to beat the choice. It has had no check."""


def with_range(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None or high is None else f" ({format_interval(low, high)})")


@dataclass(frozen=True, kw_only=True)
class SelectiveStep:
    row: Exact[int]
    """Where in the stream this stretch between two refits ends."""
    seen_loss: Estimated[float | None]
    true_loss: Estimated[float]


@dataclass(frozen=True, kw_only=True)
class SelectiveRun:
    explore: Exact[float]
    labelled_share: Estimated[float]
    seen_loss: Estimated[float | None]
    seen_loss_low: Annotated[float | None, LowerLimit("seen_loss")]
    seen_loss_high: Annotated[float | None, UpperLimit("seen_loss")]
    true_loss: Estimated[float]
    true_loss_low: Annotated[float | None, LowerLimit("true_loss")]
    true_loss_high: Annotated[float | None, UpperLimit("true_loss")]
    gap: Estimated[float | None]
    """The true loss less the seen one."""
    gap_low: Annotated[float | None, LowerLimit("gap")]
    gap_high: Annotated[float | None, UpperLimit("gap")]
    least_loss: Exact[float]
    most_loss: Exact[float | None]
    """With `least_loss`: what the labelled rows alone prove about the true loss on these rows."""
    weighted_loss: Estimated[float | None]
    """By inverse propensity, which needs exploration."""
    weighted_loss_low: Annotated[float | None, LowerLimit("weighted_loss")]
    weighted_loss_high: Annotated[float | None, UpperLimit("weighted_loss")]
    failed_refits: Exact[int]
    steps: Estimated[tuple[SelectiveStep, ...]]


@dataclass(frozen=True, kw_only=True)
class Selective:
    summary: Estimated[str]
    runs: tuple[SelectiveRun, ...]
    """Without exploration, then with it."""
    loss_with_all_labels: Estimated[float]
    explored_share: Estimated[float]
    exploration_cost: Estimated[float | None]
    """The loss of the decisions taken with exploration, overridden ones included, less the loss without it."""
    exploration_cost_low: Annotated[float | None, LowerLimit("exploration_cost")]
    exploration_cost_high: Annotated[float | None, UpperLimit("exploration_cost")]


@dataclass(frozen=True, kw_only=True)
class ResponseStep:
    round: Exact[int]
    seen_loss: Estimated[float]
    """Before the population responds to this round's model."""
    true_loss: Estimated[float]
    true_loss_low: Annotated[float | None, LowerLimit("true_loss")]
    true_loss_high: Annotated[float | None, UpperLimit("true_loss")]
    spread: Estimated[float]
    """The root mean square distance of the predictions from their centre."""
    moved: Estimated[float | None]
    """The root mean square change in the predictions since the round before."""
    refitted: Exact[bool]


@dataclass(frozen=True, kw_only=True)
class PopulationResponse:
    summary: Estimated[str] = field(init=False)
    name: Exact[str]
    strength: Exact[float | None]
    dynamics: Estimated[Dynamics]
    cycle: Estimated[int | None]
    noise: Estimated[float | None]
    """How far apart the predictions of two fits on different rows lie."""
    gap: Estimated[float]
    """The first model's loss once the population has responded, less its loss on the old data."""
    gap_low: Annotated[float | None, LowerLimit("gap")]
    gap_high: Annotated[float | None, UpperLimit("gap")]
    steps: tuple[ResponseStep, ...]
    stable_spread: Estimated[float | None] = None
    stable_loss: Estimated[float | None] = None
    stretch: Estimated[float | None] = None
    """The best factor found for the stable predictions' distance from their centre."""
    optimum_spread: Estimated[float | None] = None
    optimum_loss: Estimated[float | None] = None
    gain: Estimated[float | None] = None
    """The stable loss less the optimum's, on rows that did not choose the stretch."""
    gain_low: Annotated[float | None, LowerLimit("gain")] = None
    gain_high: Annotated[float | None, UpperLimit("gain")] = None
    optimum_differs: Detection[bool | None] = None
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
    round: Exact[int]
    collected: Exact[int]
    collected_loss_before: Estimated[float | None]
    collected_loss: Estimated[float | None]
    """Of the retrained model, on the collected rows that were held back."""
    untouched_loss: Estimated[float]
    untouched_loss_low: Annotated[float | None, LowerLimit("untouched_loss")]
    untouched_loss_high: Annotated[float | None, UpperLimit("untouched_loss")]
    refitted: Exact[bool]


@dataclass(frozen=True, kw_only=True)
class Rounds:
    summary: Estimated[str]
    progress: Estimated[Progress]
    stalls_after: Estimated[int | None]
    """The first round that no later one is shown to beat."""
    gain: Estimated[float]
    """The first model's loss on untouched rows, less the last one's."""
    gain_low: Annotated[float | None, LowerLimit("gain")]
    gain_high: Annotated[float | None, UpperLimit("gain")]
    steps: tuple[BenchmarkStep, ...]


@dataclass(frozen=True)
class Route:
    """The rows that got their answer in one way, with their mean loss, and the model's on the same rows."""

    route: Exact[str]
    cases: Exact[int]
    share: Estimated[float]
    loss: Estimated[float | None]
    loss_alone: Estimated[float | None]


@dataclass(frozen=True)
class NetComparison:
    """Means for each row. `change` is the net's less the model's alone, so below zero the net helps."""

    with_net: Estimated[float]
    alone: Estimated[float]
    change: Estimated[float]
    low: Annotated[float, LowerLimit("change")]
    high: Annotated[float, UpperLimit("change")]
    net_is: Estimated[Literal["better", "worse", "the same", "not clearly different"]]


@dataclass(frozen=True)
class NetPeriod:
    row: Exact[int]
    """The period's last row, at which `backlog` is counted."""
    demand: Estimated[float]
    """Cases sent to the net for every 100 rows."""
    backlog: Exact[int]
    expired: Exact[int]
    wait: Estimated[float | None]
    """The mean among the period's cases that were reviewed."""
    loss: Estimated[float]
    loss_alone: Estimated[float]


@dataclass(frozen=True)
class Collapse:
    """The first lasting stretch in which the reviewers did not keep up."""

    row: Estimated[int]
    until: Estimated[int]
    recovers: Estimated[bool]
    demand: Estimated[float]
    expired: Exact[int]
    peak_backlog: Exact[int]
    loss: NetComparison


@dataclass(frozen=True)
class Downstream:
    summary: Estimated[str] = field(init=False)
    fallback: Exact[str]
    reviewers: Exact[Literal["none", "limited", "unlimited"]]
    capacity: Exact[float | None]
    demand: Estimated[float]
    timed_out: Exact[int]
    failed: Exact[int]
    unsure: Exact[int]
    unanswered: Exact[int]
    """Rows that even the fallback gave no answer for. They get the worst loss."""
    routes: tuple[Route, ...]
    loss: NetComparison
    cost: NetComparison
    peak_backlog: Exact[int]
    waiting_at_end: Exact[int]
    mean_wait: Estimated[float | None]
    longest_wait: Estimated[float | None]
    gives_way: Detection[bool]
    collapse: Collapse | None
    capacity_needed: Estimated[float | None]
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

    metric: Exact[str]
    start: Exact[int]
    period: Exact[int]
    window: Exact[int]
    changed: Detection[bool]
    """Whether the first model's loss changes over time."""
    shock: Estimated[int | None]
    loss: Estimated[float]
    cost: Estimated[float]
    recommendation: Recommendation
    policies: tuple[PolicyLife, ...]
    baselines: tuple[PolicyLife, ...]
    repeat_rate: Estimated[float | None]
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
