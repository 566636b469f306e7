"""The models' first answers, from which follow how each is called and read, and what the labels are."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import percent, quoted
from suffice.robustness._adapter import Grader, ModelAdapter
from suffice.robustness._calls import Caller, MeteredCaller, Unanswered, described
from suffice.robustness._classes import are_class_ids, classes_of, labelled_by_model, with_choice_labels, with_labels
from suffice.robustness._dataset import Dataset
from suffice.robustness._exchange import RecordedCaller, RecordedPredictions
from suffice.robustness._images import ImageFiles
from suffice.robustness._predict import Predictor, Probe

_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Sending:
    """How many rows the models may be sent."""

    budget: int | None = None
    """For each model."""
    plan: Callable[[Dataset, bool], Dataset] = lambda dataset, _: dataset
    """Called before any row is sent, with whether rows are metered. It returns the rows to use."""

    def caller(self, model: Any, dataset: Dataset, is_generated: bool) -> Caller:
        if isinstance(model, RecordedPredictions):
            return RecordedCaller(recorded=model, names=dataset.native.names, is_generated=is_generated)
        clean = dataset.clean
        is_costly = bool(clean.sentences or clean.choices) or isinstance(clean.images, ImageFiles)
        if self.budget is not None or (is_costly and not hasattr(model, "fit")):
            return MeteredCaller(budget=math.inf if self.budget is None else self.budget)
        return Caller()


def start_predictors(
    models: Mapping[str, Any],
    dataset: Dataset,
    sending: Sending,
    *,
    is_classes: bool | None,
    needs_scores: bool,
    threshold: float | None,
    scorer: Callable[[Any, Any], Any] | None,
) -> tuple[Predictor, ...]:
    """All of them share one dataset, which may have other labels and fewer rows than the one given."""
    if not dataset.clean.has_target and len(models) > 1:
        raise InputError("Without --target, a model is held to its own clean answers. Give one model at a time.")
    grader = None if scorer is None else Grader(scorer)
    adapters = [
        ModelAdapter(name, model, (), threshold, grader=grader, caller=sending.caller(model, dataset, bool(grader)))
        for name, model in models.items()
    ]
    dataset, probes = _probed(adapters, dataset, sending)
    outputs = [probe.output for probe in probes]
    if is_classes is None and dataset.clean.has_target and not dataset.labels and are_class_ids(outputs[0], dataset):
        dataset = with_labels(dataset, ())
    if not grader and is_classes is not False and (dataset.labels or not dataset.clean.has_target):
        adapters = [
            replace(adapter, classes=classes_of(adapter, output, dataset))
            for adapter, output in zip(adapters, outputs, strict=True)
        ]
    if not dataset.clean.has_target:
        dataset = labelled_by_model(adapters[0], outputs[0], dataset, is_classes)
    for adapter in adapters:
        dataset = with_labels(dataset, adapter.classes) if adapter.classes else dataset
    dataset = with_choice_labels(dataset) if dataset.clean.choices else dataset
    if threshold is not None and len(dataset.labels) != 2 and not grader:
        raise InputError("--threshold needs a target with two labels.")
    predictors = [
        _started(replace(adapter, labels=dataset.labels), dataset, probe, needs_scores)
        for adapter, probe in zip(adapters, probes, strict=True)
    ]
    dataset = _with_clean_answers(dataset, predictors)
    return tuple(replace(predictor, dataset=dataset) for predictor in predictors)


def _probed(adapters: list[ModelAdapter], dataset: Dataset, sending: Sending) -> tuple[Dataset, list[Probe]]:
    """A list of texts or images is tried first, and then the table that it came from."""
    is_metered, errors = any(isinstance(adapter.caller, MeteredCaller) for adapter in adapters), []
    for form in filter(None, [replace(dataset, as_table=None), dataset.as_table]):
        planned = sending.plan(form, is_metered)
        probes = [Probe.of(adapter, planned) for adapter in adapters]
        failing = [(adapter.name, probe.error) for adapter, probe in zip(adapters, probes, strict=True) if probe.error]
        if not failing:
            return planned, probes
        errors.append(failing[0])
        if not isinstance(failing[0][1], TypeError | AttributeError | LookupError):
            break
    name, error = errors[0]
    if isinstance(error, Unanswered):
        raise InputError(f"The model {quoted(name)} answered none of the clean rows tried: {error}.")
    raise _refusal(name, "every clean row tried", described(error)) from error


def _started(adapter: ModelAdapter, dataset: Dataset, probe: Probe, needs_scores: bool) -> Predictor:
    try:
        predictor = Predictor.start(adapter, dataset, probe, needs_scores=needs_scores)
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # From its scores, which the probe did not ask for.
        raise _refusal(adapter.name, "clean rows", described(error)) from error
    if (share := (predictor.clean.failed & predictor.clean.answered).mean()) >= _NEARLY_ALL:
        raise _refusal(adapter.name, f"{percent(share)} of the clean rows", predictor.usage.error or "it returns NaN")
    return predictor


def _refusal(name: str, rows: str, error: str) -> InputError:
    return InputError(
        f"The model {quoted(name)} fails on {rows}: {error}. Check the columns and types that it expects; "
        "--features and --frame set what it gets."
    )


def _with_clean_answers(dataset: Dataset, predictors: list[Predictor]) -> Dataset:
    """Rows without a clean answer are set aside, but stay in place, so that the others are perturbed as ever."""
    clean, answers = dataset.clean, predictors[0].clean
    kept = np.all([predictor.clean.answered for predictor in predictors], axis=0)
    if not clean.has_target:
        kept &= ~answers.failed
        clean = clean if clean.references is not None else replace(clean, truth=np.nan_to_num(answers.values))
    if not kept.any():
        raise InputError("No clean row was answered by every model.")
    return replace(dataset, clean=clean if kept.all() else clean.keeping(kept))
