"""From the feedback options to the loops that they ask for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from suffice._base._errors import InputError, did_you_mean
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._base._format import join_names, quoted
from suffice.robustness._lifecycle import populations
from suffice.robustness._lifecycle.loops import quarters, run_benchmark, run_selective
from suffice.robustness._lifecycle.populations import centre_of
from suffice.robustness._lifecycle.response import run_response
from suffice.robustness._lifecycle.stream import PartialResult, Simulation, combined
from suffice.robustness._models import load_object
from suffice.tables._labels import label_key, label_position

KINDS = ("selective", "response", "benchmark")
_USUAL_STRENGTHS = {"outcome": 0.25, "gaming": 0.5}
_RESPONSE_ROUNDS = 12
_BENCHMARK_ROUNDS = 6
_MOST_ROUNDS = 200
_MOST_STRENGTH = 100
_FEWEST_ROWS_OF_A_ROUND = 10


@dataclass(frozen=True, kw_only=True)
class FeedbackOptions:
    kinds: Sequence[str] = ()
    accept: str | None = None
    waivers: Sequence[str] = ()
    explore: float = 0.05
    response: Any = None
    strength: float | None = None
    rounds: int | None = None


def run_feedback(simulation: Simulation, options: FeedbackOptions) -> PartialResult:
    """An empty part if no feedback is asked for. Every option is checked before any model is fitted."""
    kinds = _kinds(options)
    runs: list[Callable[[], PartialResult]] = []
    if "selective" in kinds:
        runs.append(partial(run_selective, simulation, _accept(simulation, options), options.explore))
    if "response" in kinds:
        runs.append(_response(simulation, options))
    if "benchmark" in kinds:
        rounds, rows = options.rounds or _BENCHMARK_ROUNDS, len(simulation.stream.sample)
        if 0.75 * rows < _FEWEST_ROWS_OF_A_ROUND * (rounds + 1):
            raise InputError(f"{rows:,} rows are too few for a benchmark of {rounds} rounds. Give fewer --rounds.")
        runs.append(partial(run_benchmark, simulation, rounds))
    loops = combined(*(run() for run in runs))
    # A summary is on the page already; only one that warns is worth repeating.
    summaries = {entry.summary for entry in loops.fields.values()}
    findings = [finding for finding in loops.findings if finding.level != "info" or finding.message not in summaries]
    return replace(loops, findings=tuple(findings))


def _kinds(options: FeedbackOptions) -> set[str]:
    given = [options.kinds] if isinstance(options.kinds, str) else options.kinds or ()
    kinds = {kind.strip().lower() for entry in given for kind in entry.split(",")}
    for kind in sorted(kinds - set(KINDS)):
        raise InputError(
            f"There is no --feedback {quoted(kind)}.{did_you_mean(kind, KINDS)} There are: {join_names(KINDS)}."
        )
    kinds |= set() if options.response is None else {"response"}
    needs = {"accept": KINDS[:2], "strength": KINDS[1:2], "rounds": KINDS[1:]}
    for option, users in needs.items():
        if getattr(options, option) is not None and not kinds & set(users):
            hint = did_you_mean(options.accept or "", BROKEN_ASSUMPTIONS) if option == "accept" else ""
            raise InputError(f"--{option} needs --feedback {' or '.join(users)}.{hint}")
    if not 0 <= options.explore < 1:
        raise InputError("--explore is a share of the rejected cases: give at least 0 and less than 1, such as 0.05.")
    if options.rounds is not None and not 2 <= options.rounds <= _MOST_ROUNDS:
        raise InputError(f"--rounds must be from 2 to {_MOST_ROUNDS}.")
    if options.strength is not None and not abs(options.strength) <= _MOST_STRENGTH:
        raise InputError(f"--strength must be from -{_MOST_STRENGTH} to {_MOST_STRENGTH}.")
    return kinds


def _accept(simulation: Simulation, options: FeedbackOptions) -> float:
    """A label's position, or for measurements the least prediction that is accepted."""
    labels, stream = simulation.learner.dataset.labels, simulation.stream
    given = options.accept
    if given is None:  # A label of the target may be spelled like a finding's code.
        given = next((code for code in options.waivers if code in labels), None)
    if given is None:
        if len(labels) > 2:
            raise InputError(f"Give --accept: which of the {len(labels):,} labels is the favourable decision?")
        return len(labels) - 1.0 if labels else centre_of(stream.sample.take(slice(stream.start)))
    if labels:
        return float(label_position(given, labels, "--accept"))
    if not (isinstance(least := label_key(given), float) and math.isfinite(least)):
        raise InputError("--accept: the target is a measurement, so give the least prediction that is accepted.")
    return least


def _response(simulation: Simulation, options: FeedbackOptions) -> Callable[[], PartialResult]:
    given, sample = "outcome" if options.response is None else options.response, simulation.stream.sample
    training, strength = np.concatenate(quarters(len(sample))[:2]), options.strength
    if isinstance(given, str) and given in _USUAL_STRENGTHS:
        name, strength = given, _USUAL_STRENGTHS[given] if strength is None else strength
        if name == "outcome" and sample.classes > 2:
            raise InputError("--response outcome needs two labels or a measurement. Give gaming, or your own function.")
        if name == "gaming" and not populations.movable(sample):
            raise InputError("--response gaming needs a continuous input. Give outcome, or your own function.")
        population = (
            populations.outcome(simulation, strength, training)
            if name == "outcome"
            else populations.gaming(simulation, strength, _accept(simulation, options), training)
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
        name, population = getattr(function, "__name__", "function"), populations.from_function(simulation, function)
    return partial(run_response, simulation, population, name, strength, options.rounds or _RESPONSE_ROUNDS)
