"""Feedback through the labels: only accepted cases get one, or a benchmark collects the model's errors."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize
from suffice._core._result import IntervalAt
from suffice.robustness._adapter import Predictions
from suffice.robustness._lifecycle.learner import CannotFit, Fitted
from suffice.robustness._lifecycle.result import (
    BenchmarkStep,
    Progress,
    Rounds,
    Selective,
    SelectiveRun,
    SelectiveStep,
    with_range,
)
from suffice.robustness._lifecycle.stream import PartialResult, Path, Simulation, mean_over_time
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import Estimate

_BLOCKS_OF_A_QUARTER = 8
_REFITS = 12
_WORST_MEASUREMENTS = 0.2
_HELD_BACK = 4
_NOT_COMPARABLE = (
    "Each round's collected rows were picked against a different model, so scores on them cannot be compared between "
    "rounds. Compare rounds on the untouched rows."
)


@dataclass
class Loop:
    """One experiment's fits and estimates, with an account of what failed."""

    simulation: Simulation
    name: str
    failures: Counter[str] = field(default_factory=Counter)
    cause: str = ""
    failed_answers: int = 0
    intervals: dict[Path, IntervalAt] = field(default_factory=dict)

    def fit(self, sample: Sample) -> Fitted | None:
        try:
            return self.simulation.learner.fit(sample)
        except CannotFit as error:
            self.failures[error.kind] += 1
            self.cause = self.cause or error.cause
            return None

    def losses(self, answers: Predictions, truth: Floats) -> Floats:
        self.failed_answers += int(answers.failed.sum())
        return self.simulation.scorer.per_row(answers, truth)

    def figures(
        self, path: Path, estimates: Mapping[str, Estimate | None], upper_bound: float = math.inf
    ) -> dict[str, Any]:
        """The fields `name`, `name_low` and `name_high` of an entry. Gates get the same intervals."""
        fields: dict[str, Any] = {}
        for name, estimate in estimates.items():
            values = (math.nan,) * 3
            if estimate is not None:

                def interval(confidence: float, estimate: Estimate = estimate) -> tuple[float, float]:
                    low, high = estimate.interval(confidence)
                    return min(low, upper_bound), min(high, upper_bound)

                self.intervals[self.name, *path, name] = interval
                values = (min(estimate.value, upper_bound), *interval(self.simulation.confidence))
            for ending, value in zip(("", "_low", "_high"), values, strict=True):
                fields[name + ending] = value if math.isfinite(value) else None
        return fields

    def findings(self, is_done: bool = True) -> tuple[Finding, ...]:
        causes = {"one-class": "had rows of one class only", "refit-failed": "raised an error"}
        outcome = "The model before stayed in service." if is_done else "There is no first model, so no result."
        found = [
            Finding(
                f"feedback-{kind}",
                f"Feedback ({self.name}): {pluralize(count, 'fit')} {causes[kind]}. {outcome}",
                "warning",
                {"fits": count},
                (self.cause,) if kind == "refit-failed" else (),
            )
            for kind, count in sorted(self.failures.items())
        ]
        if self.failed_answers:
            message = (
                f"Feedback ({self.name}): {pluralize(self.failed_answers, 'prediction')} failed, scored as the worst."
            )
            found.append(Finding("feedback-failed-rows", message, "warning", {"predictions": self.failed_answers}))
        return tuple(found)


def quarters(rows: int) -> list[Integers]:
    """Long blocks dealt in turn: each quarter spans the stream, and few neighbours in time are parted."""
    hands = np.arange(rows) * 4 * _BLOCKS_OF_A_QUARTER // rows % 4
    return [np.flatnonzero(hands == hand) for hand in range(4)]


@dataclass(frozen=True)
class _SelectiveReplay:
    """The arrays have a value for each row in service."""

    explore: float
    losses: Floats
    accepted: Booleans
    labelled: Booleans
    edges: list[int]
    failed_refits: int


def run_selective(simulation: Simulation, accept: float, explore: float) -> PartialResult:
    """`accept` is a label's position, or the least prediction of a measurement that is accepted."""
    loop, stream = Loop(simulation, "selective"), simulation.stream
    first = loop.fit(stream.sample.take(slice(stream.start)))
    if first is None:
        return PartialResult(findings=loop.findings(is_done=False))
    replays = [_replay(loop, first, accept, rate) for rate in dict.fromkeys([0.0, explore])]
    runs = tuple(_selective_run(loop, replay, place) for place, replay in enumerate(replays))
    everything = _replay(loop, first, accept, 1.0).losses
    loop.intervals["selective", "loss_with_all_labels"] = mean_over_time(
        everything, simulation.scorer.upper_bound
    ).interval
    explored, cost = replays[-1].labelled & ~replays[-1].accepted, None
    if explore and simulation.scorer.name == "cost":
        overruled = simulation.scorer.per_row(Predictions(np.full(len(explored), accept)), stream.service.truth)
        cost = mean_over_time(np.where(explored, overruled, replays[-1].losses) - replays[0].losses)
    entry = Selective(
        summary=_selective_summary(runs),
        runs=runs,
        loss_with_all_labels=float(everything.mean()),
        explored_share=float(explored.mean()),
        **loop.figures((), {"exploration_cost": cost}),
    )
    is_misled = runs[0].gap is None or (runs[0].gap_low or 0) > 0 or (runs[0].gap_high or 0) < 0
    action = "Accept a random share of rejected cases and weight their labels: the accepted cases alone mislead."
    return PartialResult(
        fields={"selective": entry},
        findings=(Finding("selective-labels", entry.summary, "warning" if is_misled else "info"), *loop.findings()),
        next_steps=(action,) if is_misled else (),
        intervals=loop.intervals,
    )


def _replay(loop: Loop, model: Fitted, accept: float, explore: float) -> _SelectiveReplay:
    stream, sample, failed = loop.simulation.stream, loop.simulation.stream.sample, 0
    drawn = loop.simulation.rng("explore").random(len(sample)) < explore
    losses, accepted = np.zeros(len(sample)), np.arange(len(sample)) < stream.start
    periods = np.unique(np.linspace(0, stream.periods, _REFITS + 1).astype(int))
    trained_on = stream.start
    for begin, end in pairwise(periods):
        known = np.flatnonzero((accepted | drawn)[: stream.known_at(begin)])
        if len(known) > trained_on:
            refitted = loop.fit(sample.take(known))
            model, failed, trained_on = refitted or model, failed + (refitted is None), len(known)
        rows = slice(stream.edges[begin], stream.edges[end])
        answers = model.answer(sample.take(rows))
        losses[rows] = loop.losses(answers, sample.truth[rows])
        accepted[rows] = answers.values == accept if sample.classes else answers.values >= accept
    service, edges = slice(stream.start, None), (stream.edges[periods] - stream.start).tolist()
    return _SelectiveReplay(explore, losses[service], accepted[service], (accepted | drawn)[service], edges, failed)


def _selective_run(loop: Loop, replay: _SelectiveReplay, place: int) -> SelectiveRun:
    losses, labelled, upper_bound = replay.losses, replay.labelled, loop.simulation.scorer.upper_bound
    share, least = float(labelled.mean()), float((losses * labelled).mean())
    seen = gap = weighted = None
    if labelled.any():
        seen = mean_over_time(losses[labelled], upper_bound)
        # The seen loss is a ratio; this is its first-order part, so the two losses are paired row by row.
        gap = mean_over_time(losses - seen.value - labelled * (losses - seen.value) / share)
    if replay.explore:
        propensities = np.where(replay.accepted, 1.0, replay.explore)
        weighted = mean_over_time(losses * labelled / propensities, upper_bound and upper_bound / replay.explore)
    steps = []
    for begin, end in pairwise(replay.edges):
        seen_losses = losses[begin:end][labelled[begin:end]]
        steps.append(
            SelectiveStep(
                row=end + loop.simulation.stream.start,
                seen_loss=float(seen_losses.mean()) if len(seen_losses) else None,
                true_loss=float(losses[begin:end].mean()),
            )
        )
    return SelectiveRun(
        explore=replay.explore,
        labelled_share=share,
        least_loss=least,
        most_loss=None if upper_bound is None else least + (1 - share) * upper_bound,
        failed_refits=replay.failed_refits,
        steps=tuple(steps),
        **loop.figures(
            ("runs", place), {"seen_loss": seen, "true_loss": mean_over_time(losses, upper_bound), "gap": gap}
        ),
        **loop.figures(("runs", place), {"weighted_loss": weighted}, upper_bound or np.inf),
    )


def _selective_summary(runs: tuple[SelectiveRun, ...]) -> str:
    plain, last = runs[0], runs[-1]
    text = (
        f"The model accepts no case, so the operator sees nothing of its loss of {number(plain.true_loss)}."
        if plain.seen_loss is None
        else f"With labels for the accepted {percent(plain.labelled_share)} only, the operator sees a loss of "
        f"{number(plain.seen_loss)}; the true one is {number(plain.true_loss)}, a gap of "
        f"{with_range(plain.gap, plain.gap_low, plain.gap_high)}."
    )
    if last.explore:
        text += (
            f" Accepting {percent(last.explore)} of the rest at random gives an estimate of "
            f"{with_range(last.weighted_loss, last.weighted_loss_low, last.weighted_loss_high)} for a "
            f"true {number(last.true_loss)}."
        )
    return text


def run_benchmark(simulation: Simulation, rounds: int) -> PartialResult:
    loop, sample = Loop(simulation, "rounds"), simulation.stream.sample
    *rest, untouched = quarters(len(sample))
    training, *pools = np.array_split(simulation.rng("benchmark").permutation(np.concatenate(rest)), rounds + 1)
    model = loop.fit(sample.take(np.sort(training)))
    if model is None:
        return PartialResult(findings=loop.findings(is_done=False))

    def scored(model: Fitted, rows: Integers) -> Floats:
        return loop.losses(model.answer(sample.take(rows)), sample.truth[rows]) if len(rows) else np.zeros(0)

    steps, losses = [], []
    for turn, pool in enumerate([training[:0], *pools]):
        errors = _errors(simulation, model, pool) if turn else pool
        is_held = np.arange(len(errors)) % _HELD_BACK == _HELD_BACK - 1
        before, training = scored(model, errors[is_held]), np.concatenate([training, errors[~is_held]])
        refitted = loop.fit(sample.take(np.sort(training))) if len(errors) else model
        model = refitted or model
        after = scored(model, errors[is_held])
        losses.append(scored(model, untouched))
        for name, values in {"collected_loss_before": before, "collected_loss": after}.items():
            loop.figures(
                ("steps", turn), {name: mean_over_time(values, simulation.scorer.upper_bound) if len(values) else None}
            )
        steps.append(
            BenchmarkStep(
                round=turn,
                collected=len(errors),
                collected_loss_before=float(before.mean()) if len(before) else None,
                collected_loss=float(after.mean()) if len(after) else None,
                refitted=refitted is not None,
                **loop.figures(
                    ("steps", turn), {"untouched_loss": mean_over_time(losses[-1], simulation.scorer.upper_bound)}
                ),
            )
        )
    gain = loop.figures((), {"gain": mean_over_time(losses[0] - losses[-1])})
    progress, last = ("undetermined", None) if loop.failures else _progress(losses, simulation.confidence)
    course = {
        "continues": "still helps in the last round",
        "stalls": f"shows no progress after round {last}" if last else "shows no progress",
        "worsens": "makes the model worse",
        "undetermined": "cannot be judged, as some refits failed",
    }[progress]

    def possible(confidence: float) -> tuple[str, ...]:
        # Stalling is only progress that was not detected.
        is_shown = progress in ("continues", "worsens") and _progress(losses, confidence)[0] == progress
        return () if is_shown else ("continues", "stalls", "worsens")

    summary = f"Retraining on collected errors {course}: on untouched rows the gain is {with_range(*gain.values())}."
    return PartialResult(
        fields={"rounds": Rounds(summary=summary, progress=progress, stalls_after=last, steps=tuple(steps), **gain)},
        findings=(
            Finding("dynamic-benchmark", summary, "warning" if progress == "worsens" else "info"),
            Finding("rounds-not-comparable", _NOT_COMPARABLE),
            *loop.findings(),
        ),
        next_steps=("Mix random rows into each round's collection, and check the labels of the errors.",)
        * (progress == "worsens"),
        intervals=loop.intervals,
        confidence_sets={("rounds", "progress"): possible},
    )


def _errors(simulation: Simulation, model: Fitted, pool: Integers) -> Integers:
    rows = simulation.stream.sample.take(pool)
    answers = model.answer(rows)
    if rows.classes:
        return np.asarray(pool[answers.values != rows.truth])
    losses = simulation.scorer.per_row(answers, rows.truth)
    return pool[losses > np.quantile(losses, 1 - _WORST_MEASUREMENTS)]


def _progress(losses: list[Floats], confidence: float) -> tuple[Progress, int | None]:
    if mean_over_time(losses[-1] - losses[0]).interval(confidence)[0] > 0:
        return "worsens", None
    for turn, current in enumerate(losses[:-1]):
        later = losses[turn + 1 :]
        level = 1 - (1 - confidence) / len(later)
        if not any(mean_over_time(current - other).interval(level)[0] > 0 for other in later):
            return "stalls", turn
    return "continues", None
