"""A whole replay, from the verb's options."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._base._workers import Workers
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import load_dataset
from suffice.robustness._lifecycle.choice import UnitCosts, account_of, choose
from suffice.robustness._lifecycle.feedback import FeedbackOptions, run_feedback
from suffice.robustness._lifecycle.learner import CannotFit, Fitted, Learner, built_in, load_recipe
from suffice.robustness._lifecycle.policies import DATA, Trainer, baselines, replay_all
from suffice.robustness._lifecycle.result import LifecycleResult
from suffice.robustness._lifecycle.safety_net import SafetyNetOptions, run_downstream
from suffice.robustness._lifecycle.stream import PartialResult, Simulation, StreamOptions, combined, make_stream
from suffice.robustness._lifecycle.summary import summarise
from suffice.robustness._models import what_models_expect
from suffice.robustness._options import as_setting
from suffice.robustness._quality import check_quality
from suffice.robustness._scoring import Scorer
from suffice.stats._metrics import ACCURACY, MAE, MSE, Metric, find_metric, sign_findings
from suffice.tables._open import open_table

_USUAL_CADENCES = (2, 6, 18)
_ROWS_TO_COMPARE = 1_000


@dataclass(frozen=True, kw_only=True)
class LifecycleOptions:
    columns: DatasetColumns
    stream: StreamOptions
    cadence: Sequence[float]
    window: int | None
    data: Sequence[str]
    alarm: str
    prices: UnitCosts
    metric: str | None
    threshold: float | None
    miss_cost: Mapping[str, float] | None
    feedback: FeedbackOptions
    net: SafetyNetOptions
    workers: Workers
    confidence: float
    seed: int


def run_lifecycle(model: Any, table: Any, options: LifecycleOptions) -> LifecycleResult:
    simulation, data = _simulation(model, table, options), _listed(options.data) or DATA
    for name in set(data) - set(DATA):
        raise InputError(f"--data: there is no {quoted(name)}. There are: {join_names(DATA)}.")
    trainer = Trainer(simulation, _first_model(simulation), options.window or simulation.stream.start, options.alarm)
    _check_fits_are_apart(simulation, trainer.first)
    feedback = run_feedback(simulation, options.feedback)
    cadences, notes = _cadences(simulation, options.cadence)
    replays = [*replay_all(trainer, cadences, data, options.workers), *baselines(simulation)]
    accounts = [account_of(simulation, replay, options.prices) for replay in replays]
    choice = choose(simulation, accounts)
    are_probabilities = trainer.first.predictor.adapter.are_probabilities
    downstream = run_downstream(simulation, replays[choice.best_model].answers, are_probabilities, options.net)
    leaks = [finding for finding in check_quality(simulation.learner.dataset) if finding.code == "leak"]
    parts = combined(
        PartialResult(findings=(*notes, *leaks, *sign_findings(options.metric or ""))), feedback, downstream
    )
    settings = {
        "target": simulation.learner.dataset.target,
        "schedule": as_setting(options.stream.schedule),
        "accept": options.feedback.accept,
        "response": as_setting(options.feedback.response),
        "fallback": as_setting(options.net.fallback),
    }
    return summarise(
        simulation, accounts, choice, parts, window=trainer.window, prices=options.prices, settings=settings
    )


def _simulation(model: Any, table: Any, options: LifecycleOptions) -> Simulation:
    recipe, metric = load_recipe(model), _metric(options.metric)
    columns = replace(options.columns, learns=True, **what_models_expect([recipe]) if hasattr(recipe, "fit") else {})
    if columns.is_classes is None and (metric or options.miss_cost or options.threshold is not None):
        columns = replace(columns, is_classes=metric in (None, ACCURACY))
    if isinstance(recipe, str) and isinstance(table.data, Mapping):
        # scikit-learn takes no dict of columns, so the built-in models get it as they would a file.
        opened = open_table(table)
        table = replace(table, data=opened.frame.select(opened.raw(name).alias(name) for name in opened.names))
    dataset = load_dataset(table, columns)
    if metric and (metric == ACCURACY) != bool(dataset.labels):
        raise InputError(f"--metric {quoted(options.metric)} does not fit this model. Leave it out.")
    if options.threshold is not None and len(dataset.labels) != 2:
        raise InputError("--threshold needs a target with two labels.")
    stream = make_stream(dataset, options.stream, options.seed)
    loss = "cost" if dataset.labels else "rmse" if metric == MSE else "mae"
    scorer = Scorer.of(loss, dataset.labels, dataset.clean.truth, options.miss_cost)
    recipe = built_in(recipe, dataset) if isinstance(recipe, str) else recipe
    learner = Learner(recipe, dataset, options.threshold, options.seed)
    return Simulation(stream, learner, scorer, options.confidence, options.seed)


def _metric(name: str | None) -> Metric | None:
    if name is None:
        return None
    if (metric := find_metric(name)) not in (ACCURACY, MAE, MSE):
        raise InputError(f"--metric must be accuracy, mae or mse, which price each row's decision, not {quoted(name)}.")
    return metric


def _listed(entries: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(part.strip() for entry in entries for part in entry.split(",")))


def _first_model(simulation: Simulation) -> Fitted:
    stream = simulation.stream
    try:
        return simulation.learner.fit(stream.sample.take(slice(stream.start)))
    except CannotFit as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        if error.kind == "one-class":
            raise InputError(f"The first {stream.start:,} rows hold only one label. Raise --start.") from None
        raise InputError(
            f"The model cannot be fitted on the first {stream.start:,} rows: {error.cause}. Check --features, or try "
            "the built-in model linear."
        ) from error


def _check_fits_are_apart(simulation: Simulation, first: Fitted) -> None:
    """A function that refits one shared object would let each policy use what another learned from later rows."""
    if hasattr(simulation.learner.recipe, "fit"):
        return
    stream = simulation.stream
    service = stream.sample.take(slice(stream.start, stream.start + _ROWS_TO_COMPARE))

    def answered() -> bytes:
        answers = first.answer(service)
        return answers.values.tobytes() + (b"" if answers.scores is None else answers.scores.tobytes())

    before = answered()
    if answered() != before:
        return  # Its answers are random, so a difference would show nothing.
    training = stream.sample.take(slice(stream.start))
    with suppress(CannotFit):
        simulation.learner.fit(replace(training, truth=simulation.rng("apart").permutation(training.truth)))
    if answered() != before:
        raise InputError(
            "Fitting again changed the earlier model, so rows would be scored by a model that has seen them. Make a "
            "new model inside the function, or give the estimator itself."
        )


def _cadences(simulation: Simulation, given: Sequence[float]) -> tuple[list[int], list[Finding]]:
    """In periods."""
    if not given:
        return [every for every in _USUAL_CADENCES if every < simulation.stream.periods / 2], []
    period = simulation.stream.period_rows
    cadences = [max(1, round(rows / period)) for rows in given]
    if all(abs(every * period - rows) <= 0.05 * rows for every, rows in zip(cadences, given, strict=True)):
        return sorted(set(cadences)), []
    message = f"Cadences were rounded to whole periods of {period:,.0f} rows. --period makes those shorter."
    return sorted(set(cadences)), [Finding("cadence-rounded", message, "warning")]
