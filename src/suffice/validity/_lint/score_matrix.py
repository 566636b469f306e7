"""Any shape of results, as the checks see it: higher is better, and no cell is empty."""

from dataclasses import dataclass, replace

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_gap, format_score, pluralize
from suffice._base._row_counts import RowCounts
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate, cluster_sums, mean_estimate
from suffice.stats._metrics import find_metric
from suffice.tables._results.read import Shape
from suffice.tables._results.shapes import Battles, Board, ItemScores, Totals

NEEDS_ITEMS = "each model's score on each item"
_TOP_OF_A_RATING = 10


@dataclass(frozen=True)
class ScoreMatrix:
    results: Shape
    scores: Floats
    """Each model's headline number, times `sign`."""
    sign: float = 1.0
    is_share: bool = False
    values: Floats | None = None
    """Items by models, times `sign`."""
    contributions: Floats | None = None
    """Like `values`, but each column varies as its headline number does, which matters for F1, AUC and RMSE."""
    by_task: Floats | None = None
    """Models by tasks, higher better."""
    task_names: tuple[str, ...] = ()
    has_headline: bool = True
    is_incomplete: bool = False
    """Whether empty scores were counted as wrong, or cost an item or a model."""

    @property
    def items(self) -> ItemScores | None:
        return self.results if isinstance(self.results, ItemScores) else None

    @property
    def order(self) -> Integers:
        """The models, best first."""
        return np.argsort(-self.scores, kind="stable")

    def format_score(self, score: float | None) -> str:
        return format_score(score, self.is_share)

    def format_gap(self, gap: float) -> str:
        """Points are given to two digits."""
        return format_gap(float(f"{round(100 * gap, 6):.2g}") / 100 if self.is_share else gap, self.is_share)

    def estimate(self, model: int) -> Estimate:
        """A model's score, as recorded. Its interval is NaN where the input does not give one."""
        results, score = self.results, float(self.sign * self.scores[model])
        if isinstance(results, Totals):
            size = float(results.sizes[model])
            if self.is_share and size > 0:
                return Estimate(score, trials=size)
            return Estimate(score, float(results.standard_errors[model]))
        if not isinstance(results, ItemScores) or self.contributions is None:
            return Estimate(score)
        clusters = results.cluster_codes
        if (metric := results.scoring) and not metric.is_mean:
            contributions = self.sign * self.contributions[:, model]
            return metric.estimate(results.target, results.inputs[:, model], clusters, contributions)
        return mean_estimate(results.values[:, model], clusters, upper_bound=1.0 if self.is_share else None)

    def best_interval(self, confidence: float) -> tuple[float, float]:
        """For the best of the true scores. It is widened for the number of models, since the best was picked."""
        return self.estimate(int(self.order[0])).interval(1 - (1 - confidence) / len(self.scores))


def score_matrix_of(results: Shape, unit: str | None) -> ScoreMatrix:
    if isinstance(results, ItemScores):
        return _from_items(results)
    if isinstance(results, Board):
        return _from_board(results, unit)
    if isinstance(results, Totals):
        sign = -1.0 if results.lower_is_better else 1.0
        return ScoreMatrix(results, sign * results.scores, sign, results.is_share)
    won = np.bincount(np.r_[results.first, results.second], np.r_[results.outcomes, 1 - results.outcomes])
    return ScoreMatrix(results, won / np.maximum(battles_fought(results), 1), has_headline=False)


def battles_fought(results: Battles) -> Integers:
    return np.bincount(np.r_[results.first, results.second], minlength=len(results.models))


def _from_items(given: ItemScores) -> ScoreMatrix:
    results = _completed(given)
    sign = -1.0 if results.lower_is_better else 1.0
    values, target = results.values, results.target
    scores, contributions = values.mean(axis=0), values
    if (metric := results.scoring) and not metric.is_mean:
        if target.labels and len(np.unique(target.values)) < 2:
            raise InputError(f"All items have the same label, so {metric.name} is undefined. Choose another --metric.")
        scores = metric.score(target, results.inputs)
        contributions = metric.contributions(target, results.inputs, results.cluster_codes)
    oriented = values if sign > 0 else -values
    contributions = oriented if contributions is values else sign * contributions
    matrix = ScoreMatrix(
        results, sign * scores, sign, results.is_share, oriented, contributions, is_incomplete=results is not given
    )
    if results.tasks is None or len(results.tasks.names) < 2:
        return matrix
    by_task = cluster_sums(oriented, results.tasks.codes).T / np.bincount(results.tasks.codes)
    return replace(matrix, by_task=by_task, task_names=results.tasks.names)


def _completed(results: ItemScores) -> ItemScores:
    """Failures count as wrong where there is such a thing. Other gaps cost the item."""
    metric = results.scoring or find_metric(results.metric)
    if results.failed.any() and results.is_share and (metric is None or metric.is_itemwise):
        count = int(results.failed.sum())
        message = f"{pluralize(count, 'empty or errored score')} counted as wrong."
        values = np.where(results.failed, float(results.lower_is_better), results.values)
        results = replace(results, values=values).noting(Finding("failed-items", message, "warning", {"cells": count}))
    gaps = np.isnan(results.values)
    partial = np.asarray(gaps.any(axis=1))
    if partial.all():
        raise InputError(f"{results.source}: no item has a score from every model. Keep some with --models or --tasks.")
    if not partial.any():
        return results
    message = (
        f"Left out: {pluralize(int(partial.sum()), 'item')} that not every model has a score for. The checks describe "
        "the rest. --models leaves out a partial submission instead."
    )
    names = tuple(results.models[model] for model in np.argsort(-gaps.sum(axis=0))[:3] if gaps[:, model].any())
    rows = results.rows_of(partial)
    dropped = RowCounts(results.dropped, {"item not scored for every model": rows})
    kept = replace(results.take(~partial), used=results.used - rows, dropped=dropped)
    return kept.noting(Finding("unshared-items", message, "warning", examples=names))


def _from_board(board: Board, unit: str | None) -> ScoreMatrix:
    whole = ~np.isnan(board.values).any(axis=1)
    if not whole.any():
        raise InputError(f"{board.source}: no model has a score on every task. Keep some with --tasks.")
    if not whole.all():
        message = f"Left out: {pluralize(int((~whole).sum()), 'model')} without a score on every task."
        names = np.array(board.models, dtype=object)
        is_long = board.used != len(names)
        rows = min(int((~np.isnan(board.values[~whole])).sum() if is_long else (~whole).sum()), board.used)
        board = replace(
            board.noting(Finding("incomplete-models", message, "warning", examples=tuple(names[~whole][:3]))),
            models=tuple(names[whole]),
            values=board.values[whole],
            model_rows=None if board.model_rows is None else board.model_rows[whole],
            used=board.used - rows,
            dropped=RowCounts(board.dropped, {"model lacks a task": rows}),
        )
    top, could_be_share = board.values.max(), board.values.min() >= 0 and not board.is_loss.any()
    if unit in ("percent", "fraction") and (board.values.min() < 0 or top > (100 if unit == "percent" else 1)):
        raise InputError(f"With --unit {unit}, some scores are negative or above a perfect score. Check it.")
    if unit is None and could_be_share and (top <= 1 or _TOP_OF_A_RATING < top <= 100):
        unit = "fraction" if top <= 1 else "percent"
        message = f"The scores were read as --unit {unit}, so that a perfect score is {1 if top <= 1 else 100}."
        board = board.noting(Finding("unit-guessed", message))
    by_task = board.oriented / (100 if unit == "percent" else 1)
    return ScoreMatrix(
        board,
        by_task.mean(axis=1),
        -1.0 if board.is_loss.all() else 1.0,
        unit in ("percent", "fraction"),
        by_task=by_task if len(board.tasks) > 1 else None,
        task_names=board.tasks,
        has_headline=bool(board.is_loss.all() or not board.is_loss.any()),
        is_incomplete=not whole.all(),
    )
