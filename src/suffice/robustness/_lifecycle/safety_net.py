"""The safety net behind a model, replayed along the stream: time-outs, human review and fallback rules."""

import math
import numbers
import os
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, pluralize, quoted
from suffice._core._result import IntervalAt
from suffice.robustness._adapter import ModelAdapter, Predictions
from suffice.robustness._dataset import Dataset
from suffice.robustness._lifecycle.learner import ROWS_TO_SETTLE
from suffice.robustness._lifecycle.result import Collapse, Downstream, NetComparison, NetPeriod, Route
from suffice.robustness._lifecycle.review_queue import (
    Queue,
    capacity_that_holds,
    counts,
    first_collapse,
    serve,
)
from suffice.robustness._lifecycle.stream import PartialResult, Path, Simulation, Stream, mean_over_time
from suffice.robustness._models import load_object
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.tables._labels import label_key

_ROUTES = ("model", "reviewed", "expired", "still waiting", "no reviewer")
_MODEL, _REVIEWED, _EXPIRED, _WAITING, _NO_REVIEWER = range(len(_ROUTES))


@dataclass(frozen=True, kw_only=True)
class SafetyNetOptions:
    review_below: float | None = None
    review_capacity: float | None = None
    review_error: float = 0.0
    review_cost: float = 0.0
    patience: int | None = None
    fallback: Any = None
    timeout_rate: float = 0.0
    error_cost: float = 1.0

    def __post_init__(self) -> None:
        if self.patience is not None and not self.review_capacity:
            raise InputError("--patience limits the wait for a reviewer, so it needs --review-capacity above 0.")

    @property
    def is_wanted(self) -> bool:
        given = (self.review_below, self.review_capacity, self.fallback)
        return bool(self.timeout_rate) or any(value is not None for value in given)

    @property
    def reviewers(self) -> Literal["none", "limited", "unlimited"]:
        if self.review_capacity is None:
            return "none" if self.review_below is None else "unlimited"
        return "limited" if self.review_capacity else "none"


def run_downstream(
    simulation: Simulation, answers: Predictions, are_probabilities: bool, options: SafetyNetOptions
) -> PartialResult:
    if not options.is_wanted:
        return PartialResult()
    stream, truth = simulation.stream, simulation.stream.service.truth
    edges, rows = stream.edges - stream.start, len(truth)
    timed_out = simulation.rng("time-outs").random(rows) < (options.timeout_rate or 0)
    model_answers = np.where(timed_out, np.nan, answers.values)
    unsure = _unsure(simulation, answers, are_probabilities, options.review_below) & ~np.isnan(model_answers)
    arrivals = np.flatnonzero(np.isnan(model_answers) | unsure)
    queue = serve(arrivals, rows, options.review_capacity or math.inf, options.patience)
    routes, has_reviewers = np.full(rows, _MODEL), options.reviewers != "none"
    fates = np.select([queue.reviewed, queue.expired], [_REVIEWED, _EXPIRED], _WAITING)
    routes[arrivals] = fates if has_reviewers else _NO_REVIEWER
    reviewed, left = routes == _REVIEWED, np.flatnonzero(routes > _REVIEWED)
    final = np.where(reviewed, _reviews(simulation, truth, options.review_error), model_answers)
    fallback, final[left] = fallback_answers(options.fallback, stream, simulation.learner.dataset, model_answers, left)
    loss, alone = (simulation.scorer.per_row(Predictions(values), truth) for values in (final, model_answers))
    waits = np.full(rows, np.nan)
    waits[reviewed] = queue.waits[reviewed[arrivals]]

    intervals: dict[Path, IntervalAt] = {}
    confidence_sets: dict[Path, Callable[[float], Collection[str]]] = {}

    def compared(with_net: Floats, without: Floats, upper_bound: float | None, *path: str) -> NetComparison:
        estimates = {
            "with_net": mean_over_time(with_net, upper_bound),
            "alone": mean_over_time(without, upper_bound),
            "change": mean_over_time(with_net - without),
        }
        intervals.update({("downstream", *path, name): each.interval for name, each in estimates.items()})
        low, high = estimates["change"].interval(simulation.confidence)
        unclear: Any = "the same" if np.array_equal(with_net, without) else "not clearly different"

        def possible(confidence: float) -> list[str]:
            least, most = estimates["change"].interval(confidence)
            return ["worse"] if least > 0 else ["better"] if most < 0 else ["better", "worse", "the same"]

        confidence_sets["downstream", *path, "net_is"] = possible
        means = {name: each.value for name, each in estimates.items()}
        return NetComparison(
            **means, low=low, high=high, net_is="worse" if low > 0 else "better" if high < 0 else unclear
        )

    collapse = None
    if stretch := first_collapse(queue, edges):
        span = slice(*stretch)
        collapse = Collapse(
            row=stream.start + span.start,
            until=stream.start + span.stop - 1,
            recovers=span.stop < rows,
            demand=100 * float((routes[span] != _MODEL).mean()),
            expired=int((routes[span] == _EXPIRED).sum()),
            peak_backlog=int(queue.backlog[span].max()),
            loss=compared(loss[span], alone[span], simulation.scorer.upper_bound, "collapse", "loss"),
        )
    price, needs_reviewers = options.error_cost, has_reviewers and len(arrivals)
    net = Downstream(
        fallback=fallback,
        reviewers=options.reviewers,
        capacity=options.review_capacity,
        demand=100 * len(arrivals) / rows,
        timed_out=int(timed_out.sum()),
        failed=int((answers.failed & ~timed_out).sum()),
        unsure=int(unsure.sum()),
        unanswered=int(np.isnan(final).sum()),
        routes=tuple(_route(name, routes == code, loss, alone) for code, name in enumerate(_ROUTES)),
        loss=compared(loss, alone, simulation.scorer.upper_bound, "loss"),
        cost=compared(price * loss + options.review_cost * reviewed, price * alone, None, "cost"),
        peak_backlog=int(queue.backlog.max()),
        waiting_at_end=int(queue.waiting.sum()),
        mean_wait=_mean(waits[reviewed]),
        longest_wait=float(waits[reviewed].max()) if reviewed.any() else None,
        gives_way=collapse is not None,
        collapse=collapse,
        capacity_needed=capacity_that_holds(arrivals, edges, options.patience) if needs_reviewers else None,
        net_periods=_periods(simulation, queue, edges, waits, loss, alone),
    )
    intervals["downstream", "demand"] = mean_over_time(100.0 * (routes != _MODEL), 100.0).interval
    for code in range(len(_ROUTES)):
        taken = routes == code
        intervals["downstream", "routes", code, "share"] = mean_over_time(taken.astype(float), 1.0).interval
        for name, values in (("loss", loss), ("loss_alone", alone)) if taken.any() else ():
            intervals["downstream", "routes", code, name] = mean_over_time(
                values[taken], simulation.scorer.upper_bound
            ).interval
    if reviewed.any():
        intervals["downstream", "mean_wait"] = mean_over_time(waits[reviewed]).interval
    table = pl.DataFrame([asdict(each) for each in net.net_periods], schema_overrides={"wait": pl.Float64})
    gate_blockers: dict[Path, str] = {
        ("downstream", "capacity_needed"): "it was chosen in hindsight, on this very stream"
    }
    return PartialResult(
        fields={"downstream": net},
        findings=_findings(net),
        next_steps=_next_steps(net),
        tables={"downstream": table},
        intervals=intervals,
        confidence_sets=confidence_sets,
        gate_blockers=gate_blockers,
    )


def _unsure(simulation: Simulation, answers: Predictions, are_probabilities: bool, below: float | None) -> Booleans:
    """Confidence is the probability of the answer given, which under a threshold need not be the highest."""
    if below is None:
        return np.zeros(len(answers.values), dtype=bool)
    if not simulation.scorer.labels or not are_probabilities or answers.scores is None:
        remedy = "Give a model with predict_proba" if simulation.scorer.labels else "A regressor has none"
        raise InputError(
            f"--review-below needs probabilities. {remedy}; --review-capacity alone reviews failures and time-outs."
        )
    given = np.nan_to_num(answers.values, nan=-1).astype(int)
    return np.asarray((given < 0) | ~(answers.scores[np.arange(len(given)), given] >= below))


def _reviews(simulation: Simulation, truth: Floats, error: float) -> Floats:
    """A reviewer who errs gives another label, or for measurements the value of one of the first model's rows."""
    rng, labels = simulation.rng("reviewers"), simulation.scorer.labels
    errs = rng.random(len(truth)) < error
    if labels:
        return np.where(errs, (truth + rng.integers(1, max(labels, 2), len(truth))) % labels, truth)
    return np.where(errs, rng.choice(simulation.stream.sample.truth[: simulation.stream.start], len(truth)), truth)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _route(name: str, taken: Booleans, loss: Floats, alone: Floats) -> Route:
    return Route(name, int(taken.sum()), float(taken.mean()), _mean(loss[taken]), _mean(alone[taken]))


def _periods(
    simulation: Simulation, queue: Queue, edges: Integers, waits: Floats, loss: Floats, alone: Floats
) -> tuple[NetPeriod, ...]:
    columns = (
        (simulation.stream.edges[1:] - 1).tolist(),
        (100 * counts(queue.arrivals, edges) / np.diff(edges)).tolist(),
        queue.backlog[edges[1:] - 1].tolist(),
        counts(queue.arrivals[queue.expired], edges).tolist(),
        [_mean(part[~np.isnan(part)]) for part in np.split(waits, edges[1:-1])],
        simulation.stream.by_period(loss).tolist(),
        simulation.stream.by_period(alone).tolist(),
    )
    return tuple(NetPeriod(*cells) for cells in zip(*columns, strict=True))


def _findings(net: Downstream) -> tuple[Finding, ...]:
    found = []
    if net.collapse:
        message = (
            f"The reviewers first fall behind from row {net.collapse.row:,} to {net.collapse.until:,}: the backlog "
            f"reaches {net.collapse.peak_backlog:,}, with {pluralize(net.collapse.expired, 'expired case')}."
        )
        found.append(Finding("net-gives-way", message, "warning", {"row": net.collapse.row}))
    if net.loss.net_is == "worse" or (net.collapse and net.collapse.loss.net_is == "worse"):
        when = "Over the whole stream" if net.loss.net_is == "worse" else "Once it gives way"
        found.append(Finding("net-does-harm", f"{when}, the safety net does worse than the model alone.", "warning"))
    if net.waiting_at_end:
        message = (
            f"The stream ends with {pluralize(net.waiting_at_end, 'case')} still waiting, scored with the fallback's "
            "answer."
        )
        found.append(Finding("still-waiting", message, details={"cases": net.waiting_at_end}))
    if net.unanswered:
        message = f"The fallback had no answer for {pluralize(net.unanswered, 'row')}, scored with the worst loss."
        found.append(Finding("fallback-failed", message, "warning", {"rows": net.unanswered}))
    if not net.demand:
        found.append(
            Finding("net-unused", "No row failed, timed out or fell under --review-below: the net is untested.")
        )
    return tuple(found)


def _next_steps(net: Downstream) -> tuple[str, ...]:
    steps = []
    if net.gives_way or net._is_short:
        steps.append(
            f"Raise the review capacity, or send fewer cases: {number(net.capacity_needed)} for every 100 rows would "
            "have held on this stream, with no margin."
        )
    harmful = {route.route for route in net.routes if (route.loss or 0) > (route.loss_alone or 0)}
    if net.loss.net_is == "worse" or (net.collapse and net.collapse.loss.net_is == "worse"):
        if harmful - {"reviewed"}:
            steps.append("The fallback does worse than the answers that it replaces. Try --fallback model.")
        if "reviewed" in harmful:
            steps.append("The reviewers do worse than the model on their cases. Lower --review-below.")
    elif net.cost.net_is == "worse":
        steps.append("At these prices the reviews cost more than the errors that they prevent. Review fewer cases.")
    return tuple(steps)


def fallback_answers(
    given: Any, stream: Stream, dataset: Dataset, model_answers: Floats, rows: Integers
) -> tuple[str, Floats]:
    """The rule's name, and its answers for these rows in service. `model_answers` is NaN where there is none."""
    given = "majority" if given is None else given
    truth = stream.sample.truth
    # As of a case's arrival: by the time that it expires, its own label might be among the known ones.
    latest = np.maximum(stream.start, stream.start + rows - stream.delay) - 1
    word = given if isinstance(given, str) else None
    if word == "model":
        return "model", model_answers[rows]
    if word == "last":
        return "last", truth[latest]
    if word in ("majority", "mean") and not dataset.labels:
        return "mean", truth.cumsum()[latest] / (latest + 1)
    if word == "majority":
        return "majority", _majority(truth, latest)
    if (constant := _constant(given, dataset.labels)) is not None:
        return "constant", np.full(len(rows), constant)
    return "rule", _ruled(_rule(given, dataset.labels), stream, dataset, stream.service.take(rows))


def _majority(truth: Floats, latest: Integers) -> Floats:
    """A tie goes to the first label."""
    best, best_count = np.zeros(len(latest)), np.zeros(len(latest))
    for label in np.unique(truth):
        seen = np.searchsorted(np.flatnonzero(truth == label), latest, side="right")
        best[seen > best_count] = label
        best_count = np.maximum(best_count, seen)
    return best


def _constant(given: Any, labels: tuple[Any, ...]) -> float | None:
    if not isinstance(given, str | numbers.Real | np.bool_):
        return None
    key, keys = label_key(given), list(map(label_key, labels))
    if labels:
        return float(keys.index(key)) if key in keys else None
    return key if isinstance(key, float) and math.isfinite(key) and abs(key) < 1e100 else None


def _rule(given: Any, labels: tuple[Any, ...]) -> Any:
    is_code = isinstance(given, os.PathLike) or (isinstance(given, str) and ":" in given)
    rule = load_object(given) if is_code else given
    if isinstance(rule, type) or not (callable(rule) or hasattr(rule, "predict")):
        constant = f"a label ({join_names(list(map(quoted, labels)), 4)})" if labels else "a finite number"
        raise InputError(
            f"--fallback cannot be {quoted(given)}. Give majority, last, model, {constant}, or a function as "
            "module:name."
        )
    return rule


def _ruled(rule: Any, stream: Stream, dataset: Dataset, cases: Sample) -> Floats:
    adapter = ModelAdapter("--fallback", rule, dataset.labels)
    witness = stream.sample.take(slice(min(stream.start, ROWS_TO_SETTLE)))
    try:
        adapter = adapter.settled(lambda: dataset.build(witness), len(witness))
    except InputError:
        raise
    except (Exception, SystemExit):
        pass  # It may fail on only some rows, and those are counted.
    if not len(cases):
        return np.zeros(0)
    predictor = Predictor(adapter, dataset, adapter.nothing(0))
    values = predictor.answer(cases).values
    if np.isnan(values).all() and predictor.answer(witness).failed.all():
        raise InputError(
            f"The --fallback rule answered no row ({predictor.usage.error or 'only empty values'}). It must take a "
            "table of inputs and return one answer for each row."
        )
    return values
