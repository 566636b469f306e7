"""Models, data and metrics, checked against one another and ready for any experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError, did_you_mean
from suffice._base._format import join_names, quoted
from suffice._base._source import Source
from suffice.robustness._adapter import ModelAdapter
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import Dataset, load_dataset
from suffice.robustness._models import load_models, what_models_expect
from suffice.robustness._predict import Predictor
from suffice.robustness._scoring import FOR_CLASSES, FOR_MEASUREMENTS, Scorer, label_costs
from suffice.stats._arrays import Integers

_TIME_BLOCKS = 40
_ROWS_OF_A_BLOCK = 5
_USUAL_DROP = 0.05
_USUAL_RISE = 0.25


@dataclass(frozen=True)
class EvaluationContext:
    dataset: Dataset
    roles: DatasetColumns
    predictors: tuple[Predictor, ...]
    scorers: tuple[Scorer, ...]
    """The first is the main metric."""
    max_drop: float
    """A worsening of the main metric by more than this counts as broken."""
    confidence: float
    seed: int

    @property
    def scorer(self) -> Scorer:
        return self.scorers[0]

    def rng(self, purpose: str) -> np.random.Generator:
        """Each purpose has a stream of its own, so that adding one changes no other."""
        return np.random.default_rng([self.seed, *purpose.encode()])


def set_up(
    model: Any,
    table: Any,
    roles: DatasetColumns,
    *,
    metric: Sequence[str] | None = None,
    threshold: float | None = None,
    miss_cost: Mapping[str, float] | None = None,
    max_drop: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> EvaluationContext:
    models, names = load_models(model), metric_names(metric)
    roles = replace(roles, **what_models_expect(list(models.values())))
    if roles.is_classes is None and (names or miss_cost or threshold is not None):
        roles = replace(roles, is_classes=not names or names[0] in FOR_CLASSES)
    dataset = load_dataset(table if isinstance(table, Source) else Source(table), roles)
    if threshold is not None and len(dataset.labels) != 2:
        raise InputError("--threshold needs a target with two labels.")
    adapters = [ModelAdapter(name, model, dataset.labels, threshold) for name, model in models.items()]
    predictors = tuple(Predictor.start(adapter, dataset) for adapter in adapters)
    scorers = [
        scorer.covering([predictor.clean for predictor in predictors])
        for scorer in scorers_for(dataset, names, miss_cost)
    ]
    for scorer in scorers:
        _check_fits(scorer, predictors)
    if max_drop is None:
        best = min(scorers[0].score(predictor.clean, dataset.clean.truth).estimate.value for predictor in predictors)
        max_drop = float(f"{_USUAL_RISE * best:.2g}") if scorers[0].is_loss else _USUAL_DROP
    return EvaluationContext(dataset, roles, predictors, tuple(scorers), max_drop, confidence, seed)


def metric_names(given: Sequence[str] | None) -> list[str]:
    known = (*FOR_CLASSES, *FOR_MEASUREMENTS)
    names = [name.strip().lower().replace("_", "-") for entry in given or () for name in entry.split(",")]
    for name in names:
        if name not in known:
            raise InputError(
                f"There is no metric {quoted(name)}.{did_you_mean(name, known)} There are: {join_names(known, 9)}."
            )
    return names


def scorers_for(dataset: Dataset, names: Sequence[str], miss_cost: Mapping[str, float] | None) -> tuple[Scorer, ...]:
    labels, truth = len(dataset.labels), dataset.clean.truth
    usual = (["accuracy", "cost"] if miss_cost else ["accuracy"]) if labels else [] if names else ["mae"]
    for name in names:
        if (name in FOR_CLASSES) != bool(labels) or (name == "auc" and labels != 2):
            held = f"{labels:,} labels" if labels else "measurements"
            raise InputError(f"--metric {name} does not fit a target that holds {held}. Choose another.")
    span, costs = (float(truth.min()), float(truth.max())), label_costs(dataset.labels, miss_cost)
    return tuple(Scorer(name, labels, span, costs, _clusters(dataset)) for name in dict.fromkeys([*names, *usual]))


def _clusters(dataset: Dataset) -> Integers | None:
    """Rows that are close in time are alike, so blocks of time count as the independent units."""
    time = dataset.clean.time
    if dataset.clusters is not None or time is None:
        return dataset.clusters
    blocks = min(_TIME_BLOCKS, max(2, len(time) // _ROWS_OF_A_BLOCK))
    return np.unique(np.searchsorted(np.sort(time), time) * blocks // len(time), return_inverse=True)[1]


def _check_fits(scorer: Scorer, predictors: Sequence[Predictor]) -> None:
    for predictor in predictors:
        has_enough = (
            predictor.adapter.output != "values" if scorer.name == "auc" else predictor.adapter.are_probabilities
        )
        if scorer.name in ("auc", "log-loss", "brier") and not has_enough and not predictor.clean.failed.all():
            raise InputError(
                f"--metric {scorer.name} needs probabilities, which {quoted(predictor.name)} does not give."
            )
