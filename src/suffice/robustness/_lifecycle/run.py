"""A whole replay, from the verb's options."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._base._workers import Workers
from suffice.robustness._dataset import load_dataset
from suffice.robustness._lifecycle.choice import Prices, account_of
from suffice.robustness._lifecycle.downstream.run import NetRequest, run_downstream
from suffice.robustness._lifecycle.feedback.run import FeedbackRequest, run_feedback
from suffice.robustness._lifecycle.learner import CannotFit, Fitted, Learner, built_in, load_recipe
from suffice.robustness._lifecycle.messages import next_steps, verdict
from suffice.robustness._lifecycle.part import PartialResult
from suffice.robustness._lifecycle.policies import DATA, Trainer, baselines, replay_all
from suffice.robustness._lifecycle.result import LifecycleResult
from suffice.robustness._lifecycle.stream import Simulation, make_stream
from suffice.robustness._lifecycle.summary import summarise
from suffice.robustness._models import what_models_expect
from suffice.robustness._quality import check_quality
from suffice.robustness._roles import DatasetColumns
from suffice.robustness._scoring import Scorer, label_costs

_USUAL_CADENCES = (2, 6, 18)
_ROWS_TO_COMPARE = 1_000


def run_lifecycle(given: Mapping[str, Any]) -> LifecycleResult:
    life, data = life_of(given), _listed(given["data"]) or DATA
    for name in set(data) - set(DATA):
        raise InputError(f"--data: there is no {quoted(name)}. There are: {join_names(DATA)}.")
    asked = {name: given[name] for name in ("accept", "explore", "response", "strength", "rounds")}
    trainer = Trainer(life, _first_model(life), given["window"] or life.stream.start, given["alarm"])
    _check_fits_are_apart(life, trainer.first)
    feedback = run_feedback(life, FeedbackRequest(kinds=_listed(given["feedback"]), **asked))
    cadences, notes = _cadences(life, given["cadence"])
    replays = [*replay_all(trainer, cadences, data, Workers(given["jobs"], given["scheduler"])), *baselines(life)]
    prices = Prices(given["error_cost"], given["label_cost"], given["retrain_cost"])
    result, choice = summarise(life, [account_of(life, replay, prices) for replay in replays], trainer.window)
    net = NetRequest(**{own.name: given[own.name] for own in fields(NetRequest)})
    are_probabilities = trainer.first.predictor.asker.are_probabilities
    downstream = run_downstream(life, replays[choice.best_model].answers, are_probabilities, net)
    leaks = [finding for finding in check_quality(life.learner.dataset) if finding.code == "leak"]
    own = PartialResult(
        findings=(*notes, *leaks), next_steps=tuple(next_steps(result, bool(prices.label or prices.retraining)))
    )
    for part in (own, feedback, downstream):
        result = result._replace(
            **part.fields,
            findings=(*result.findings, *part.findings),
            next_steps=(*result.next_steps, *part.next_steps),
            _tables={**result._tables, **part.tables},
            _intervals={**result._intervals, **part.intervals},
            _gate_blockers={**result._gate_blockers, **part.gate_blockers},
        )
    return result._replace(verdict=verdict(result), settings={"target": life.learner.dataset.target})


def life_of(given: Mapping[str, Any]) -> Simulation:
    recipe, metric, miss_cost = load_recipe(given["model"]), given["metric"], given["miss_cost"]
    named = {name: given[name] for name in ("target", "features", "columns", "id", "time", "site", "frame", "positive")}
    roles = DatasetColumns(**named, **what_models_expect([recipe]) if hasattr(recipe, "fit") else {})
    if roles.is_classes is None and (metric or miss_cost or given["threshold"] is not None):
        roles = replace(roles, is_classes=metric in (None, "accuracy"))
    dataset = load_dataset(given["table"], replace(roles, learns=True))
    labels, truth = len(dataset.labels), dataset.clean.truth
    if metric and (metric == "accuracy") != bool(labels):
        raise InputError(f"--metric {metric} does not fit this model. Leave it out.")
    if given["threshold"] is not None and labels != 2:
        raise InputError("--threshold needs a target with two labels.")
    layout = (given[name] for name in ("shuffle", "start", "period", "delay", "seed"))
    stream = make_stream(dataset, given["schedule"] or (), *layout)
    name = "cost" if labels else "rmse" if metric == "mse" else "mae"
    scorer = Scorer(name, labels, (float(truth.min()), float(truth.max())), label_costs(dataset.labels, miss_cost))
    recipe = built_in(recipe, dataset) if isinstance(recipe, str) else recipe
    return Simulation(
        stream, Learner(recipe, dataset, given["threshold"], given["seed"]), scorer, given["confidence"], given["seed"]
    )


def _listed(entries: Any) -> list[str]:
    return list(dict.fromkeys(part.strip() for entry in entries or () for part in entry.split(",")))


def _first_model(life: Simulation) -> Fitted:
    stream = life.stream
    try:
        return life.learner.fit(stream.sample.take(slice(stream.start)))
    except CannotFit as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        if error.kind == "one-class":
            raise InputError(f"The first {stream.start:,} rows hold only one label. Raise --start.") from None
        raise InputError(
            f"The model cannot be fitted on the first {stream.start:,} rows: {error.cause}. Check --features, or try "
            "the built-in model linear."
        ) from error


def _check_fits_are_apart(life: Simulation, first: Fitted) -> None:
    """A function that refits one shared object would let each policy use what another learnt from later rows."""
    if hasattr(life.learner.recipe, "fit"):
        return
    stream = life.stream
    service = stream.sample.take(slice(stream.start, stream.start + _ROWS_TO_COMPARE))

    def answered() -> bytes:
        answers = first.answer(service)
        return answers.values.tobytes() + (b"" if answers.scores is None else answers.scores.tobytes())

    before = answered()
    if answered() != before:
        return  # Its answers are random, so a difference would show nothing.
    own = stream.sample.take(slice(stream.start))
    with suppress(CannotFit):
        life.learner.fit(replace(own, truth=life.rng("apart").permutation(own.truth)))
    if answered() != before:
        raise InputError(
            "Fitting again changed the earlier model, so rows would be scored by a model that has seen them. Make a "
            "new model inside the function, or give the estimator itself."
        )


def _cadences(life: Simulation, given: Any) -> tuple[list[int], list[Finding]]:
    """In periods."""
    if not given:
        return [every for every in _USUAL_CADENCES if every < life.stream.periods / 2], []
    period = life.stream.period_rows
    cadences = [max(1, round(rows / period)) for rows in given]
    if all(abs(every * period - rows) <= 0.05 * rows for every, rows in zip(cadences, given, strict=True)):
        return sorted(set(cadences)), []
    message = f"Cadences were rounded to whole periods of {period:,.0f} rows. --period makes those shorter."
    return sorted(set(cadences)), [Finding("cadence-rounded", message, "warning")]
