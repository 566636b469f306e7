"""A metric's value and interval, on items that have no gaps."""

from dataclasses import replace
from functools import partial

import numpy as np

from suffice._base._errors import InputError
from suffice.stats._arrays import Floats
from suffice.stats._classification import FEW_OF_A_LABEL, midranks
from suffice.stats._means import mean_estimate
from suffice.stats._metrics import AUC
from suffice.stats._paired import PairedScores
from suffice.tables._results.shapes import ItemScores

_SWAPS_OF_A_FUNCTION = 1_000


def extremes(scores: ItemScores) -> tuple[Floats, Floats] | None:
    """The worst and the best input that an item could have had, if the metric has such."""
    made, metric = scores.predictions, scores.scoring
    if made is not None and metric is not None and not metric.is_itemwise:
        truth = made.target.column
        if metric is AUC:
            best = np.where(truth == 1, 1e300, -1e300)
            return -best, best
        # With more labels, no one wrong label is the worst.
        return (1 - truth, truth) if metric.needs == "classes" and metric.is_share and len(made.labels) == 2 else None
    if made is not None and made.costs is not None:
        return made.costs[made.truth.astype(int), None], np.zeros(1)
    if not scores.is_share:
        return None
    return (np.ones(1), np.zeros(1)) if scores.lower_is_better else (np.zeros(1), np.ones(1))


def columns_of(scores: ItemScores, inputs: Floats, is_share: bool) -> PairedScores:
    clusters, metric, target = scores.cluster_codes, scores.scoring, scores.target
    if metric is None or metric.is_mean:
        max_cost = 0.0 if target.costs is None else float(target.costs.max())
        return PairedScores(inputs.mean(axis=0), inputs, clusters, is_share, max_cost=max_cost)
    if metric is AUC:
        if np.ptp(target.values) == 0:
            raise InputError(f"AUC needs items of both labels, and those in use from {scores.source} have only one.")
        inputs = midranks(inputs)  # Only on one scale can two models' scores be swapped.
    contributions = metric.contributions(target, inputs, clusters)
    paired = PairedScores(
        metric.score(target, inputs), contributions, clusters, is_share, inputs, partial(metric.score, target)
    )
    return replace(paired, max_swaps=_SWAPS_OF_A_FUNCTION) if metric.function else paired


def interval_of(scores: ItemScores, columns: PairedScores, column: int, confidence: float) -> tuple[float, float]:
    values, clusters, metric = columns.contributions[:, column], columns.clusters, scores.scoring
    if metric is not None and columns.inputs is not None:
        return metric.estimate(scores.target, columns.inputs[:, column], clusters, values).interval(confidence)
    upper_bound = columns.max_cost or (1.0 if columns.is_share else None)
    low, high = mean_estimate(values, clusters, most=upper_bound).interval(confidence)
    return (max(low, metric.bounds[0]) if metric else low), high


def has_few_of_a_label(scores: ItemScores) -> bool:
    metric, target = scores.scoring, scores.target
    if metric is None or metric.is_itemwise or not target.labels:
        return False
    return metric.rarest_label(target, scores.cluster_codes) < FEW_OF_A_LABEL
