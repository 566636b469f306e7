"""From the feedback options to the loops that they ask for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from suffice._base._errors import InputError, did_you_mean
from suffice._base._format import join_names, quoted
from suffice.robustness._lifecycle.feedback import populations
from suffice.robustness._lifecycle.feedback._shared import quarters
from suffice.robustness._lifecycle.feedback.benchmark import run_benchmark
from suffice.robustness._lifecycle.feedback.deployed import centre_of
from suffice.robustness._lifecycle.feedback.response import run_response
from suffice.robustness._lifecycle.feedback.selective import run_selective
from suffice.robustness._lifecycle.part import PartialResult
from suffice.robustness._lifecycle.stream import Simulation
from suffice.robustness._models import load_object
from suffice.tables._columns import label_key

KINDS = ("selective", "response", "benchmark")
_USUAL_STRENGTHS = {"outcome": 0.25, "gaming": 0.5}
_RESPONSE_ROUNDS = 12
_BENCHMARK_ROUNDS = 6
_MOST_ROUNDS = 200
_MOST_STRENGTH = 100
_FEWEST_ROWS_OF_A_ROUND = 10


@dataclass(frozen=True)
class FeedbackRequest:
    kinds: Sequence[str] = ()
    accept: str | None = None
    explore: float = 0.05
    response: Any = None
    strength: float | None = None
    rounds: int | None = None


def run_feedback(life: Simulation, request: FeedbackRequest) -> PartialResult:
    """An empty part if no feedback is asked for. Every option is checked before any model is fitted."""
    kinds = _kinds(request)
    runs: list[Callable[[], PartialResult]] = []
    if "selective" in kinds:
        runs.append(partial(run_selective, life, _accept(life, request.accept), request.explore))
    if "response" in kinds:
        runs.append(_response(life, request))
    if "benchmark" in kinds:
        rounds, rows = request.rounds or _BENCHMARK_ROUNDS, len(life.stream.sample)
        if 0.75 * rows < _FEWEST_ROWS_OF_A_ROUND * (rounds + 1):
            raise InputError(f"{rows:,} rows are too few for a benchmark of {rounds} rounds. Give fewer --rounds.")
        runs.append(partial(run_benchmark, life, rounds))
    parts = [run() for run in runs]
    # A summary is on the page already; only one that warns is worth repeating.
    summaries = {entry.summary for part in parts for entry in part.fields.values()}
    return PartialResult(
        {name: entry for part in parts for name, entry in part.fields.items()},
        tuple(own for part in parts for own in part.findings if own.level != "info" or own.message not in summaries),
        tuple(action for part in parts for action in part.next_steps),
        intervals={path: interval for part in parts for path, interval in part.intervals.items()},
        gate_blockers={path: doubt for part in parts for path, doubt in part.gate_blockers.items()},
    )


def _kinds(request: FeedbackRequest) -> set[str]:
    given = [request.kinds] if isinstance(request.kinds, str) else request.kinds or ()
    kinds = {kind.strip().lower() for entry in given for kind in entry.split(",")}
    for kind in sorted(kinds - set(KINDS)):
        raise InputError(
            f"There is no --feedback {quoted(kind)}.{did_you_mean(kind, KINDS)} There are: {join_names(KINDS)}."
        )
    kinds |= set() if request.response is None else {"response"}
    needs = {"accept": KINDS[:2], "strength": KINDS[1:2], "rounds": KINDS[1:]}
    for option, users in needs.items():
        if getattr(request, option) is not None and not kinds & set(users):
            raise InputError(f"--{option} needs --feedback {' or '.join(users)}.")
    if not 0 <= request.explore < 1:
        raise InputError("--explore is a share of the rejected cases: give at least 0 and less than 1, such as 0.05.")
    if request.rounds is not None and not 2 <= request.rounds <= _MOST_ROUNDS:
        raise InputError(f"--rounds must be from 2 to {_MOST_ROUNDS}.")
    if request.strength is not None and not abs(request.strength) <= _MOST_STRENGTH:
        raise InputError(f"--strength must be from -{_MOST_STRENGTH} to {_MOST_STRENGTH}.")
    return kinds


def _accept(life: Simulation, given: str | None) -> float:
    """A label's position, or for measurements the least prediction that is accepted."""
    labels, stream = life.learner.dataset.labels, life.stream
    if given is None:
        if len(labels) > 2:
            raise InputError(f"Give --accept: which of the {len(labels):,} labels is the favourable decision?")
        return len(labels) - 1.0 if labels else centre_of(stream.sample.take(slice(stream.start)))
    key, keys = label_key(given), list(map(label_key, labels))
    if labels and key not in keys:
        raise InputError(
            f"--accept: there is no label {quoted(given)}. There are: {join_names(list(map(quoted, labels)))}."
        )
    if not labels and not (isinstance(key, float) and math.isfinite(key)):
        raise InputError("--accept: the target is a measurement, so give the least prediction that is accepted.")
    return float(keys.index(key) if labels else key)


def _response(life: Simulation, request: FeedbackRequest) -> Callable[[], PartialResult]:
    given, sample = "outcome" if request.response is None else request.response, life.stream.sample
    training, strength = np.concatenate(quarters(len(sample))[:2]), request.strength
    if isinstance(given, str) and given in _USUAL_STRENGTHS:
        name, strength = given, _USUAL_STRENGTHS[given] if strength is None else strength
        if name == "outcome" and sample.classes > 2:
            raise InputError("--response outcome needs two labels or a measurement. Give gaming, or your own function.")
        if name == "gaming" and not populations.movable(sample):
            raise InputError("--response gaming needs a continuous input. Give outcome, or your own function.")
        population = (
            populations.outcome(life, strength, training)
            if name == "outcome"
            else populations.gaming(life, strength, _accept(life, request.accept), training)
        )
    else:
        function = load_object(given) if isinstance(given, str) and ":" in given else given
        if not callable(function):
            raise InputError(
                f"There is no --response {quoted(given)}.{did_you_mean(str(given), _USUAL_STRENGTHS)} Give outcome, "
                "gaming, or a function f(table, target, predict, rng) as module:name."
            )
        if strength is not None:
            raise InputError("--strength is for the built-in responses. Set the strength inside your function.")
        name, population = getattr(function, "__name__", "function"), populations.own(life, function)
    return partial(run_response, life, population, name, strength, request.rounds or _RESPONSE_ROUNDS)
