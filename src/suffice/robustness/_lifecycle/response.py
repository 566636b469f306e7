"""Repeated retraining on a population that responds to the model in service: it settles, cycles or diverges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from suffice._base._findings import Finding
from suffice.robustness._lifecycle.learner import CannotFit
from suffice.robustness._lifecycle.loops import Loop, quarters
from suffice.robustness._lifecycle.populations import Deployed, Population, centre_of
from suffice.robustness._lifecycle.result import Dynamics, PopulationResponse, ResponseStep
from suffice.robustness._lifecycle.stream import PartialResult, Path, Simulation, mean_over_time
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Floats, Integers

_STRETCHES = np.linspace(0.25, 3, 12)
_RESPLITS = 2
_ACTIONS = {
    "cycles": "Do not retrain on the latest response alone: it cycles. Try pooling the data of several rounds.",
    "diverges": "Do not retrain unattended: under this response the model moves further at every round.",
    "undetermined": "Give more --rounds or more rows to learn whether retraining settles.",
}
FEWEST_ROUNDS = 8
_LEEWAY = 3.0


def run_response(
    simulation: Simulation, population: Population, name: str, strength: float | None, rounds: int
) -> PartialResult:
    loop, sample = Loop(simulation, "response"), simulation.stream.sample
    # Two training sets take turns, so that no model learns from a response to predictions that it memorised.
    *training, choosing, scoring = quarters(len(sample))
    first, centre, probe = loop.fit(sample.take(training[0])), centre_of(sample), sample.take(choosing)
    if first is None:
        return PartialResult(findings=loop.findings(is_done=False))
    model, current, is_blind = Deployed(first, centre), sample, False
    steps: list[ResponseStep] = []
    predictions: list[Floats] = []
    for turn in range(rounds + 1):
        fitted = loop.fit(current.take(training[turn % 2])) if turn else first
        model = replace(model, fitted=fitted or model.fitted)
        seen, current = _losses(loop, model, current.take(scoring)), population(model)
        true, predicted = _losses(loop, model, current.take(scoring)), model.predictions(probe)
        # A model that stays because its refit failed, or that answers nothing, only looks settled.
        is_blind |= turn >= min(rounds // 2, rounds - 5) and (fitted is None or np.isnan(predicted).mean() > 0.5)
        predictions.append(np.nan_to_num(predicted, nan=centre))
        if not turn:
            gap = loop.figures((), {"gap": mean_over_time(true - seen)})
        loop.intervals["response", "steps", turn, "seen_loss"] = mean_over_time(
            seen, simulation.scorer.upper_bound
        ).interval
        steps.append(
            ResponseStep(
                round=turn,
                seen_loss=float(seen.mean()),
                spread=distance(predictions[-1], centre),
                moved=distance(*predictions[-2:]) if turn else None,
                refitted=fitted is not None,
                **loop.figures(("steps", turn), {"true_loss": mean_over_time(true, simulation.scorer.upper_bound)}),
            )
        )
    noise = _noise(simulation, training, probe, centre)
    dynamics, cycle = (
        ("undetermined", None) if is_blind or noise is None else classify_dynamics(predictions, noise, centre)
    )
    stable: dict[str, Any] = {}
    if dynamics == "settles":
        stable = {"stable_spread": steps[-1].spread, "stable_loss": steps[-1].true_loss}
        loop.intervals["response", "stable_loss"] = loop.intervals["response", "steps", rounds, "true_loss"]
        stable |= _optimum(loop, model, population, true, choosing, scoring) if model.can_stretch else {}
    entry = PopulationResponse(
        name=name,
        strength=strength,
        dynamics=dynamics,
        cycle=cycle,
        noise=noise,
        steps=tuple(steps),
        **gap,
        **stable,
    )
    actions = [_ACTIONS[dynamics]] if dynamics in _ACTIONS else []
    if entry.optimum_differs:
        actions.append(
            "Measure the real response before stretching predictions: the gain rests on the assumed one, and "
            "stretched predictions are no longer calibrated."
        )
    finding = Finding("population-response", entry.summary, "warning" if actions else "info")
    why = "It describes one simulated path of fits, and has no interval."
    gate_blockers: dict[Path, str] = {
        ("response", figure): why for figure in ("stable_spread", "optimum_spread", "stretch")
    }
    return PartialResult(
        fields={"response": entry},
        findings=(finding, *loop.findings()),
        next_steps=tuple(actions),
        intervals=loop.intervals,
        gate_blockers=gate_blockers,
    )


def _losses(loop: Loop, model: Deployed, sample: Sample) -> Floats:
    return loop.losses(model.answer(sample), sample.truth)


def _noise(simulation: Simulation, training: list[Integers], probe: Sample, centre: float) -> float | None:
    """The distance between fits on the two training sets, or on random halves of them if that is larger."""
    rng, distances = simulation.rng("noise"), []
    for halves in [training, *(np.array_split(rng.permutation(np.concatenate(training)), 2) for _ in range(_RESPLITS))]:
        try:
            fits = [
                Deployed(simulation.learner.fit(simulation.stream.sample.take(np.sort(rows))), centre)
                for rows in halves
            ]
        except CannotFit:
            return None
        distances.append(distance(*(np.nan_to_num(fit.predictions(probe), nan=centre) for fit in fits)))
    return max(distances[0], float(np.sqrt(np.mean(np.square(distances)))))


def _optimum(
    loop: Loop, stable: Deployed, population: Population, losses: Floats, choosing: Integers, scoring: Integers
) -> dict[str, Any]:
    def deploy(stretch: float, rows: Integers) -> Floats:
        model = replace(stable, stretch=stretch)
        return _losses(loop, model, population(model).take(rows))

    curve = np.array([deploy(stretch, choosing).mean() for stretch in _STRETCHES])
    best = int(np.lexsort((np.abs(_STRETCHES - 1), curve))[0])
    stretch, near = float(_STRETCHES[best]), slice(max(0, best - 2), best + 3)
    bend, slope, _ = np.polyfit(_STRETCHES[near], curve[near] - curve[best], 2)
    if bend > 0:  # A parabola evens out the noise, and reaches between the steps.
        stretch = float(np.clip(-slope / (2 * bend), *_STRETCHES[[max(0, best - 1), min(best + 1, len(curve) - 1)]]))
    better = deploy(stretch, scoring)
    gain = loop.figures((), {"gain": mean_over_time(losses - better)})
    loop.intervals["response", "optimum_loss"] = mean_over_time(better, loop.simulation.scorer.upper_bound).interval
    predictions = replace(stable, stretch=stretch).predictions(loop.simulation.stream.sample.take(choosing))
    return gain | {
        "stretch": stretch,
        "optimum_spread": distance(np.nan_to_num(predictions, nan=stable.centre), stable.centre),
        "optimum_loss": float(better.mean()),
        "optimum_differs": (gain["gain_low"] or 0) > 0,
    }


def distance(one: Floats, other: Floats | float) -> float:
    return float(np.sqrt(np.mean((one - other) ** 2)))


def classify_dynamics(predictions: Sequence[Floats], noise: float, centre: float) -> tuple[Dynamics, int | None]:
    """From each round's predictions on the same rows; with the length of the cycle, if there is one.

    Rounds two apart share their training rows and random numbers, so their distances hold little noise.
    """
    if len(predictions) <= FEWEST_ROUNDS:
        return "undetermined", None
    late = predictions[-max(6, len(predictions) // 2) :]

    def apart(lag: int) -> Floats:
        return np.array([distance(one, other) for one, other in zip(late[lag:], late, strict=False)])

    spread = max(distance(predictions[0], centre), distance(late[-1], centre))
    noise = max(noise, 0.003 * distance(predictions[0], centre), 1e-12 * abs(centre))
    steps, strides, tolerance = apart(1), apart(2), _LEEWAY * noise
    keeps_pace = bool((strides[2:] >= 0.999 * strides[:-2]).all())
    is_growing = keeps_pace and strides[-1] > 1.1 * strides[-3]
    travelled = distance(late[-1], late[-5])
    is_straight = travelled > 0.95 * (strides[-1] + strides[-3])
    if keeps_pace and (is_growing or is_straight) and travelled > tolerance:
        return "diverges", None
    if tolerance > 2 * spread:
        return "undetermined", None  # Not even a reversal of every prediction would show.
    if max(apart(lag)[-2:].max() for lag in range(1, 5)) <= tolerance:
        is_creeping = is_straight and strides[-1] > max(0.8 * strides[-3], noise / 3)
        return ("undetermined" if is_creeping else "settles"), None
    for length in range(2, len(late) // 2 + 1):
        earlier = steps[-1 - length * ((len(steps) - 1) // length)]
        returns = apart(length).max() <= min(tolerance, steps.max() / 2)
        if returns and steps.max() > tolerance and abs(steps[-1] - earlier) <= 0.1 * steps.max():
            return "cycles", length
    return "undetermined", None
