"""A metric's value and interval, on items that have no gaps."""

from dataclasses import replace
from functools import partial

import numpy as np

from suffice._base._errors import InputError
from suffice.stats import _metrics as metrics
from suffice.stats._arrays import Floats
from suffice.stats._means import mean_estimate
from suffice.stats._paired import PairedScores
from suffice.tables._results.shapes import ItemScores


def is_computed(scores: ItemScores, *names: str) -> bool:
    """Whether the metric is one of these, and comes from predictions, not from a column that has its name."""
    return scores.is_computed and scores.metric in names


def inputs_of(scores: ItemScores) -> Floats:
    """What the metric is computed from: items by models, with NaN where there is nothing."""
    if scores.predictions is None or not is_computed(scores, "auc", "f1"):
        return scores.values
    return scores.predictions.values if scores.metric == "auc" else scores.predictions.classes


def extremes(scores: ItemScores) -> tuple[Floats, Floats] | None:
    """The worst and the best input that an item could have had, if the metric has such."""
    made = scores.predictions
    if made is not None and is_computed(scores, "auc"):
        best = np.where(made.truth == 1, 1e300, -1e300)[:, None]
        return -best, best
    if made is not None and is_computed(scores, "f1"):
        return (1 - made.truth[:, None], made.truth[:, None]) if len(made.labels) == 2 else None
    if made is not None and made.costs is not None and is_computed(scores, "cost"):
        return made.costs[made.truth.astype(int), None], np.zeros(1)
    if not scores.is_share:
        return None
    return (np.ones(1), np.zeros(1)) if scores.lower_is_better else (np.zeros(1), np.ones(1))


def columns_of(scores: ItemScores, inputs: Floats, is_share: bool) -> PairedScores:
    clusters, made = scores.cluster_codes, scores.predictions
    plain = PairedScores(inputs.mean(axis=0), inputs, clusters, is_share)
    if is_computed(scores, "rmse"):
        evaluate, influence = partial(metrics.rmse), metrics.rmse_influence(inputs)
    elif made is not None and is_computed(scores, "f1"):
        evaluate = partial(metrics.f1, made.truth, labels=len(made.labels))
        influence = metrics.f1_influence(made.truth, inputs, len(made.labels))
    elif made is not None and is_computed(scores, "auc"):
        if np.ptp(made.truth) == 0:
            raise InputError(f"AUC needs items of both labels, and those in use from {scores.source} have only one.")
        inputs = metrics.midranks(inputs)  # Only on one scale can two models' scores be swapped.
        evaluate, influence = partial(metrics.auc, made.truth), metrics.auc_influence(made.truth, inputs)
    elif made is not None and made.costs is not None:
        return replace(plain, max_cost=float(made.costs.max()))
    else:
        return plain
    values = evaluate(inputs)
    return replace(plain, scores=values, contributions=influence + values, inputs=inputs, evaluate=evaluate)


def interval_of(scores: ItemScores, columns: PairedScores, column: int, confidence: float) -> tuple[float, float]:
    values, clusters, made = columns.contributions[:, column], columns.clusters, scores.predictions
    if columns.inputs is None:
        most = columns.max_cost or (1.0 if columns.is_share else None)
        low, high = mean_estimate(values, clusters, most=most).interval(confidence)
        return (max(low, 0.0) if scores.is_computed else low), high
    if made is None or scores.metric == "rmse":
        return metrics.rmse_estimate(columns.inputs[:, column], clusters).interval(confidence)
    value = float(columns.scores[column])
    return metrics.label_estimate(scores.metric, value, values, made.truth, len(made.labels), clusters).interval(
        confidence
    )


def has_few_of_a_label(scores: ItemScores) -> bool:
    made = scores.predictions
    if made is None or not is_computed(scores, "auc", "f1"):
        return False
    return (
        metrics.rarest_label(scores.metric, made.truth, len(made.labels), scores.cluster_codes) < metrics.FEW_OF_A_LABEL
    )
