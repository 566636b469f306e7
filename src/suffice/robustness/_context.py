"""Models, data and metrics, checked against one another and ready for any experiment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import quoted
from suffice._base._named_function import NamedFunction
from suffice._base._source import Source
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import Dataset, load_dataset
from suffice.robustness._models import load_models, load_object, what_models_expect
from suffice.robustness._predict import Predictor
from suffice.robustness._scoring import Scorer
from suffice.robustness._start import Sending, start_predictors
from suffice.stats._arrays import Integers
from suffice.stats._metrics import ACCURACY, AUC, COST, MAE, Metric, Target, get_metric, sign_findings

_TIME_BLOCKS = 40
_ROWS_OF_A_BLOCK = 5
_USUAL_DROP = 0.05
_USUAL_RISE = 0.25
_SCORE_NAMES = frozenset({"y_score", "y_prob", "y_proba"})
CONSISTENCY = replace(ACCURACY, name="consistency", aliases=())
"""Without a target: the share of answers that are those of the clean rows."""
CHANGE = replace(MAE, name="change", aliases=())
GRADE = replace(ACCURACY, name="grade", aliases=(), per_item=lambda _, grades: grades)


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
    findings: tuple[Finding, ...] = ()

    @property
    def scorer(self) -> Scorer:
        return self.scorers[0]

    def rng(self, purpose: str) -> np.random.Generator:
        return seeded(self.seed, purpose)


def seeded(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has a stream of its own, so that adding one changes no other."""
    return np.random.default_rng([seed, *purpose.encode()])


def set_up(
    model: Any,
    table: Any,
    roles: DatasetColumns,
    *,
    metric: Sequence[str] | None = None,
    threshold: float | None = None,
    miss_cost: Mapping[str, float] | None = None,
    max_drop: float | None = None,
    scorer: Any = None,
    sending: Sending | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> EvaluationContext:
    models, names = load_models(model), _metric_names(metric)
    metrics = [get_metric(name) for name in names]
    roles = replace(roles, **what_models_expect(list(models.values())), is_generated=scorer is not None)
    needs = [known.needs for known in metrics if known.needs != "any"]
    if roles.is_classes is None and (needs or miss_cost or threshold is not None):
        roles = replace(roles, is_classes=needs[:1] != ["measurements"])
    dataset = load_dataset(table if isinstance(table, Source) else Source(table), roles)
    if (names or miss_cost) and (scorer is not None or not dataset.clean.has_target):
        raise InputError("--metric and --miss-cost need --target, and do not go with --scorer.")
    predictors = start_predictors(
        models,
        dataset,
        sending or Sending(),
        is_classes=True if scorer else roles.is_classes,
        needs_scores=any(known.needs_scores or known.function for known in metrics),
        threshold=threshold,
        scorer=None if scorer is None else _scoring_function(scorer),
    )
    dataset = predictors[0].dataset
    predicts_scores = all(predictor.adapter.predicts_scores for predictor in predictors)
    scorers = tuple(
        each.covering([predictor.clean for predictor in predictors])
        for each in scorers_for(dataset, names, miss_cost, predicts_scores=predicts_scores)
    )
    for each in scorers:
        _check_fits(each, predictors)
    if max_drop is None:
        max_drop = _default_max_drop(scorers[0], predictors)
    findings = tuple(finding for name in names for finding in sign_findings(name))
    return EvaluationContext(dataset, roles, predictors, scorers, max_drop, confidence, seed, findings)


def _scoring_function(given: Any) -> Callable[[Any, Any], Any]:
    function: Callable[[Any, Any], Any] = load_object(given)
    if not callable(function):
        raise InputError("--scorer must be a function of (target, answer), module:name or file.py:name.")
    return function


def _metric_names(given: Sequence[str] | None) -> list[str]:
    return [
        name for entry in given or () for name in ([entry] if isinstance(entry, NamedFunction) else entry.split(","))
    ]


def scorers_for(
    dataset: Dataset, names: Sequence[str], miss_cost: Mapping[str, float] | None, *, predicts_scores: bool = False
) -> tuple[Scorer, ...]:
    labels, truth = dataset.labels, dataset.clean.truth
    usual = ([ACCURACY, COST] if miss_cost else [ACCURACY]) if labels else [] if names else [MAE]
    if not dataset.clean.has_target:
        usual = [CONSISTENCY if labels else CHANGE]
    scorers: dict[str, Scorer] = {}
    if dataset.clean.references is not None:
        scorers[GRADE.name] = replace(Scorer.of(GRADE, labels, truth, None, independent_units(dataset)), is_graded=True)
    for metric in [*map(get_metric, names), *usual]:
        fits_target = metric.needs == "any" or (metric.needs != "measurements") == bool(labels)
        if not fits_target or (metric.name == AUC.name and len(labels) != 2):
            held = f"{len(labels):,} labels" if labels else "measurements"
            raise InputError(f"--metric {metric.name} does not fit a target that holds {held}. Choose another.")
        if metric.name in scorers and scorers[metric.name].metric.function is not metric.function:
            raise InputError(f"Two metrics are called {metric.name}. Give each function a name of its own.")
        fitted = metric.fitted_to(Target(truth, labels), has_scores=predicts_scores or _asks_for_scores(metric))
        scorers[metric.name] = Scorer.of(fitted, labels, truth, miss_cost, independent_units(dataset))
    return tuple(scorers.values())


def _asks_for_scores(metric: Metric) -> bool:
    """scikit-learn's functions say so by the names of their arguments."""
    try:
        return metric.function is not None and not _SCORE_NAMES.isdisjoint(signature(metric.function).parameters)
    except ValueError:  # A compiled function may have no signature.
        return False


def independent_units(dataset: Dataset) -> Integers | None:
    """Rows that are close in time are alike, so blocks of time count as the independent units."""
    time = dataset.clean.time
    if dataset.clusters is not None or time is None:
        return dataset.clusters
    blocks = min(_TIME_BLOCKS, max(2, len(time) // _ROWS_OF_A_BLOCK))
    return np.unique(np.searchsorted(np.sort(time), time) * blocks // len(time), return_inverse=True)[1]


def _check_fits(scorer: Scorer, predictors: Sequence[Predictor]) -> None:
    for predictor in predictors:
        if predictor.clean.failed.all():
            continue
        adapter = predictor.adapter
        has_enough = adapter.output != "values" if scorer.metric.needs == "scores" else adapter.are_probabilities
        if scorer.metric.needs_scores and not has_enough:
            raise InputError(
                f"--metric {scorer.name} needs probabilities, which {quoted(predictor.name)} does not give."
            )
        if scorer.metric.function:
            scorer.value(predictor.clean, predictor.dataset.clean.truth)  # It must work on clean rows at least.


def _default_max_drop(scorer: Scorer, predictors: Sequence[Predictor]) -> float:
    """Where the metric has no natural scale, a share of the best clean score."""
    if scorer.is_share:
        return _USUAL_DROP
    if not (clean := predictors[0].dataset.clean).has_target:
        return float(f"{_USUAL_RISE * clean.truth.std():.2g}")
    scores = [scorer.value(predictor.clean, predictor.dataset.clean.truth) for predictor in predictors]
    limit = _USUAL_RISE * min(scores) if scorer.is_loss else _USUAL_DROP * max(scores)
    return float(f"{abs(limit):.2g}")
