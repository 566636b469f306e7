"""Replaying the safety net along the stream."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._core._result import IntervalAt
from suffice.robustness._adapter import Predictions
from suffice.robustness._lifecycle.downstream import messages
from suffice.robustness._lifecycle.downstream.entries import Collapse, Downstream, NetComparison, NetPeriod, Route
from suffice.robustness._lifecycle.downstream.fallback import fallback_answers
from suffice.robustness._lifecycle.downstream.queue import Queue, capacity_that_holds, counts, first_collapse, serve
from suffice.robustness._lifecycle.part import PartialResult, Path
from suffice.robustness._lifecycle.stream import Simulation, mean_over_time
from suffice.stats._arrays import Booleans, Floats, Integers

_ROUTES = ("model", "reviewed", "expired", "still waiting", "no reviewer")
_MODEL, _REVIEWED, _EXPIRED, _WAITING, _NO_REVIEWER = range(len(_ROUTES))


@dataclass(frozen=True)
class NetRequest:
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
        return bool(self.timeout_rate) or any(own is not None for own in given)

    @property
    def reviewers(self) -> Literal["none", "limited", "unlimited"]:
        if self.review_capacity is None:
            return "none" if self.review_below is None else "unlimited"
        return "limited" if self.review_capacity else "none"


def run_downstream(
    life: Simulation, answers: Predictions, are_probabilities: bool, request: NetRequest
) -> PartialResult:
    if not request.is_wanted:
        return PartialResult()
    stream, truth = life.stream, life.stream.service.truth
    edges, rows = stream.edges - stream.start, len(truth)
    timed_out = life.rng("time-outs").random(rows) < (request.timeout_rate or 0)
    own = np.where(timed_out, np.nan, answers.values)
    unsure = _unsure(life, answers, are_probabilities, request.review_below) & ~np.isnan(own)
    arrivals = np.flatnonzero(np.isnan(own) | unsure)
    queue = serve(arrivals, rows, request.review_capacity or math.inf, request.patience)
    routes, has_reviewers = np.full(rows, _MODEL), request.reviewers != "none"
    fates = np.select([queue.reviewed, queue.expired], [_REVIEWED, _EXPIRED], _WAITING)
    routes[arrivals] = fates if has_reviewers else _NO_REVIEWER
    reviewed, left = routes == _REVIEWED, np.flatnonzero(routes > _REVIEWED)
    final = np.where(reviewed, _reviews(life, truth, request.review_error), own)
    fallback, final[left] = fallback_answers(request.fallback, stream, life.learner.dataset, own, left)
    loss, alone = (life.scorer.per_row(Predictions(values), truth) for values in (final, own))
    waits = np.full(rows, np.nan)
    waits[reviewed] = queue.waits[reviewed[arrivals]]

    intervals: dict[Path, IntervalAt] = {}

    def compared(with_net: Floats, without: Floats, most: float | None, *path: str) -> NetComparison:
        estimates = {
            "with_net": mean_over_time(with_net, most),
            "alone": mean_over_time(without, most),
            "change": mean_over_time(with_net - without),
        }
        intervals.update({("downstream", *path, name): each.interval for name, each in estimates.items()})
        low, high = estimates["change"].interval(life.confidence)
        unclear: Any = "the same" if np.array_equal(with_net, without) else "not clearly different"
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
            loss=compared(loss[span], alone[span], life.scorer.most, "collapse", "loss"),
        )
    price, needs_reviewers = request.error_cost, has_reviewers and len(arrivals)
    net = Downstream(
        summary="",
        fallback=fallback,
        reviewers=request.reviewers,
        capacity=request.review_capacity,
        demand=100 * len(arrivals) / rows,
        timed_out=int(timed_out.sum()),
        failed=int((answers.failed & ~timed_out).sum()),
        unsure=int(unsure.sum()),
        unanswered=int(np.isnan(final).sum()),
        routes=tuple(_route(name, routes == code, loss, alone) for code, name in enumerate(_ROUTES)),
        loss=compared(loss, alone, life.scorer.most, "loss"),
        cost=compared(price * loss + request.review_cost * reviewed, price * alone, None, "cost"),
        peak_backlog=int(queue.backlog.max()),
        waiting_at_end=int(queue.waiting.sum()),
        mean_wait=_mean(waits[reviewed]),
        longest_wait=float(waits[reviewed].max()) if reviewed.any() else None,
        gives_way=collapse is not None,
        collapse=collapse,
        capacity_needed=capacity_that_holds(arrivals, edges, request.patience) if needs_reviewers else None,
        net_periods=_periods(life, queue, edges, waits, loss, alone),
    )
    intervals["downstream", "demand"] = mean_over_time(100.0 * (routes != _MODEL), 100.0).interval
    for code in range(len(_ROUTES)):
        taken = routes == code
        intervals["downstream", "routes", code, "share"] = mean_over_time(taken.astype(float), 1.0).interval
        for name, values in (("loss", loss), ("loss_alone", alone)) if taken.any() else ():
            intervals["downstream", "routes", code, name] = mean_over_time(values[taken], life.scorer.most).interval
    if reviewed.any():
        intervals["downstream", "mean_wait"] = mean_over_time(waits[reviewed]).interval
    table = pl.DataFrame([asdict(each) for each in net.net_periods], schema_overrides={"wait": pl.Float64})
    gate_blockers: dict[Path, str] = {
        ("downstream", "capacity_needed"): "it was chosen in hindsight, on this very stream"
    }
    fields = {"downstream": replace(net, summary=messages.summary(net))}
    return PartialResult(
        fields, messages.findings(net), messages.next_steps(net), {"downstream": table}, intervals, gate_blockers
    )


def _unsure(life: Simulation, answers: Predictions, are_probabilities: bool, below: float | None) -> Booleans:
    """Confidence is the probability of the answer given, which under a threshold need not be the highest."""
    if below is None:
        return np.zeros(len(answers.values), dtype=bool)
    if not life.scorer.labels or not are_probabilities or answers.scores is None:
        remedy = "Give a model with predict_proba" if life.scorer.labels else "A regressor has none"
        raise InputError(
            f"--review-below needs probabilities. {remedy}; --review-capacity alone reviews failures and time-outs."
        )
    given = np.nan_to_num(answers.values, nan=-1).astype(int)
    return np.asarray((given < 0) | ~(answers.scores[np.arange(len(given)), given] >= below))


def _reviews(life: Simulation, truth: Floats, error: float) -> Floats:
    """A reviewer who errs gives another label, or for measurements the value of one of the first model's rows."""
    rng, labels = life.rng("reviewers"), life.scorer.labels
    errs = rng.random(len(truth)) < error
    if labels:
        return np.where(errs, (truth + rng.integers(1, max(labels, 2), len(truth))) % labels, truth)
    return np.where(errs, rng.choice(life.stream.sample.truth[: life.stream.start], len(truth)), truth)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _route(name: str, taken: Booleans, loss: Floats, alone: Floats) -> Route:
    return Route(name, int(taken.sum()), float(taken.mean()), _mean(loss[taken]), _mean(alone[taken]))


def _periods(
    life: Simulation, queue: Queue, edges: Integers, waits: Floats, loss: Floats, alone: Floats
) -> tuple[NetPeriod, ...]:
    columns = (
        (life.stream.edges[1:] - 1).tolist(),
        (100 * counts(queue.arrivals, edges) / np.diff(edges)).tolist(),
        queue.backlog[edges[1:] - 1].tolist(),
        counts(queue.arrivals[queue.expired], edges).tolist(),
        [_mean(part[~np.isnan(part)]) for part in np.split(waits, edges[1:-1])],
        life.stream.by_period(loss).tolist(),
        life.stream.by_period(alone).tolist(),
    )
    return tuple(NetPeriod(*cells) for cells in zip(*columns, strict=True))
