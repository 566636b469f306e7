"""A dynamic benchmark: collect the current model's errors, retrain on them, and repeat."""

import numpy as np

from suffice._base._findings import Finding
from suffice.robustness._lifecycle.feedback._shared import Loop, quarters, with_range
from suffice.robustness._lifecycle.feedback.entries import BenchmarkStep, Progress, Rounds
from suffice.robustness._lifecycle.learner import Fitted
from suffice.robustness._lifecycle.part import PartialResult
from suffice.robustness._lifecycle.stream import Simulation, mean_over_time
from suffice.stats._arrays import Floats, Integers

_WORST_MEASUREMENTS = 0.2
_HELD_BACK = 4
_NOT_COMPARABLE = (
    "Each round's collected rows were picked against a different model, so scores on them cannot be compared between "
    "rounds. Compare rounds on the untouched rows."
)


def run_benchmark(life: Simulation, rounds: int) -> PartialResult:
    loop, sample = Loop(life, "rounds"), life.stream.sample
    *rest, untouched = quarters(len(sample))
    training, *pools = np.array_split(life.rng("benchmark").permutation(np.concatenate(rest)), rounds + 1)
    model = loop.fit(sample.take(np.sort(training)))
    if model is None:
        return PartialResult(findings=loop.findings(is_done=False))

    def scored(model: Fitted, rows: Integers) -> Floats:
        return loop.losses(model.answer(sample.take(rows)), sample.truth[rows]) if len(rows) else np.zeros(0)

    steps, losses = [], []
    for turn, pool in enumerate([training[:0], *pools]):
        errors = _errors(life, model, pool) if turn else pool
        is_held = np.arange(len(errors)) % _HELD_BACK == _HELD_BACK - 1
        before, training = scored(model, errors[is_held]), np.concatenate([training, errors[~is_held]])
        refitted = loop.fit(sample.take(np.sort(training))) if len(errors) else model
        model = refitted or model
        after = scored(model, errors[is_held])
        losses.append(scored(model, untouched))
        for name, own in {"collected_loss_before": before, "collected_loss": after}.items():
            loop.figures(("steps", turn), {name: mean_over_time(own, life.scorer.most) if len(own) else None})
        steps.append(
            BenchmarkStep(
                round=turn,
                collected=len(errors),
                collected_loss_before=float(before.mean()) if len(before) else None,
                collected_loss=float(after.mean()) if len(after) else None,
                refitted=refitted is not None,
                **loop.figures(("steps", turn), {"untouched_loss": mean_over_time(losses[-1], life.scorer.most)}),
            )
        )
    gain = loop.figures((), {"gain": mean_over_time(losses[0] - losses[-1])})
    progress, last = ("undetermined", None) if loop.failures else _progress(losses, life.confidence)
    course = {
        "continues": "still helps in the last round",
        "stalls": f"shows no progress after round {last}" if last else "shows no progress",
        "worsens": "makes the model worse",
        "undetermined": "cannot be judged, as some refits failed",
    }[progress]
    summary = f"Retraining on collected errors {course}: on untouched rows the gain is {with_range(gain, 'gain')}."
    return PartialResult(
        {"rounds": Rounds(summary=summary, progress=progress, stalls_after=last, steps=tuple(steps), **gain)},
        (
            Finding("dynamic-benchmark", summary, "warning" if progress == "worsens" else "info"),
            Finding("rounds-not-comparable", _NOT_COMPARABLE),
            *loop.findings(),
        ),
        ("Mix random rows into each round's collection, and check the labels of the errors.",)
        * (progress == "worsens"),
        intervals=loop.intervals,
    )


def _errors(life: Simulation, model: Fitted, pool: Integers) -> Integers:
    rows = life.stream.sample.take(pool)
    answers = model.answer(rows)
    if rows.classes:
        return np.asarray(pool[answers.values != rows.truth])
    losses = life.scorer.per_row(answers, rows.truth)
    return pool[losses > np.quantile(losses, 1 - _WORST_MEASUREMENTS)]


def _progress(losses: list[Floats], confidence: float) -> tuple[Progress, int | None]:
    if mean_over_time(losses[-1] - losses[0]).interval(confidence)[0] > 0:
        return "worsens", None
    for turn, own in enumerate(losses[:-1]):
        later = losses[turn + 1 :]
        level = 1 - (1 - confidence) / len(later)
        if not any(mean_over_time(own - other).interval(level)[0] > 0 for other in later):
            return "stalls", turn
    return "continues", None
