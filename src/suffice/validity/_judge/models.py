"""Corrected scores for each model, and for the differences between them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.stats._arrays import Booleans, Floats, Integers, finite_or_none
from suffice.stats._prediction_powered import Contrast, Corrected
from suffice.validity._evidence import ConfidenceSet, could_stand_at
from suffice.validity._judge.checks import excludes_zero
from suffice.validity._judge.result import JudgedModel, JudgedPair
from suffice.validity._judge.scores import JudgeScores

Intervals = dict[FigurePath, IntervalAt]
_MOST_FOR_ALL_PAIRS = 40
_SHARED_LABELS = 0.8


@dataclass(frozen=True)
class _ModelFit:
    code: int
    rows: Integers
    fit: Corrected
    judge_mean: float


@dataclass(frozen=True)
class _PairFit:
    a: int
    b: int
    fit: Corrected | Contrast
    judge_difference: float
    method: str
    labels: int


def mean_of_known(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def judge_models(
    scores: JudgeScores, confidence: float, intervals: Intervals
) -> tuple[tuple[JudgedModel, ...], tuple[JudgedPair, ...]]:
    ranked = _ranked(scores)
    models, pairs = [], []
    for place, entry in enumerate(ranked):
        intervals["models", place, "estimate"] = entry.fit.interval
        low, high = entry.fit.interval(confidence)
        models.append(
            JudgedModel(
                model=scores.names[entry.code],
                estimate=finite_or_none(entry.fit.value),
                low=finite_or_none(low),
                high=finite_or_none(high),
                judge_mean=finite_or_none(entry.judge_mean),
                rows=entry.fit.rows,
                labels=entry.fit.labels,
                effective_labels=entry.fit.effective_labels(confidence),
            )
        )
    for place, gap in enumerate(_pair_fits(scores, ranked)):
        interval = intervals["pairs", place, "difference"] = _bonferroni(gap.fit.interval, math.comb(len(ranked), 2))
        low, high = interval(confidence)
        pairs.append(
            JudgedPair(
                a=scores.names[gap.a],
                b=scores.names[gap.b],
                difference=finite_or_none(gap.fit.value),
                low=finite_or_none(low),
                high=finite_or_none(high),
                judge_difference=finite_or_none(gap.judge_difference),
                method=gap.method,
                labels=gap.labels,
                effective_labels=gap.fit.effective_labels(confidence) if isinstance(gap.fit, Corrected) else None,
            )
        )
    return tuple(models), tuple(pairs)


def possible_models(
    models: Sequence[JudgedModel], pairs: Sequence[JudgedPair], intervals: Intervals
) -> dict[FigurePath, ConfidenceSet]:
    """Who could truly stand at each place of `models`, by the intervals of the pairs."""
    names = [entry.model for entry in models]

    def settled(confidence: float) -> Booleans:
        beats = np.zeros((len(names), len(names)), dtype=bool)
        for place, pair in enumerate(pairs):
            low, high = intervals["pairs", place, "difference"](confidence)
            a, b = names.index(pair.a), names.index(pair.b)
            beats[a, b], beats[b, a] = low > 0, high < 0
        return beats

    return {("models", place, "model"): could_stand_at(settled, names, place) for place in range(len(names))}


def model_findings(
    scores: JudgeScores, models: Sequence[JudgedModel], pairs: Sequence[JudgedPair]
) -> Iterator[Finding]:
    if not np.isnan(scores.human).all() and (bare := [entry.model for entry in models if not entry.labels]):
        message = f"There is no human label for {pluralize(len(bare), 'model')}, and a judge's bias differs by model."
        yield Finding("models-unlabelled", message, "warning", examples=tuple(bare[:3]))
    if separate := sum(pair.method == "separate" for pair in pairs):
        remedy = "Give --item, and label" if scores.item is None else "Label"
        message = (
            f"In {pluralize(separate, 'pair')}, each model was corrected by its own labels. {remedy} the same items "
            "for every model, to compare them item by item."
        )
        yield Finding("labels-unpaired", message)
    if len(models) > _MOST_FOR_ALL_PAIRS:
        yield Finding("pairs-limited", f"With over {_MOST_FOR_ALL_PAIRS} models, only the leader's pairs are listed.")
    if wrong := [
        f"{pair.a} and {pair.b}"
        for pair in pairs
        if (pair.judge_difference or 0) * (pair.difference or 0) < 0 and excludes_zero(pair.low, pair.high)
    ]:
        message = f"The raw judge puts {pluralize(len(wrong), 'pair')} of models in the wrong order."
        yield Finding("judge-reverses", message, "warning", examples=tuple(wrong[:3]))


def _bonferroni(interval: IntervalAt, count: int) -> IntervalAt:
    return lambda confidence: interval(1 - (1 - confidence) / count)


def _ranked(scores: JudgeScores) -> list[_ModelFit]:
    """Highest first, and those without labels last."""
    found = []
    for code in range(len(scores.names)):
        is_first = np.asarray(scores.model == code)
        rows = np.flatnonzero(is_first if scores.opponent is None else is_first ^ (scores.opponent == code))
        human, judge = (
            np.where(is_first[rows], values[rows], 1 - values[rows]) for values in (scores.human, scores.judge)
        )
        found.append(_ModelFit(code, rows, scores.corrected(rows, human, judge, scores.bounds), mean_of_known(judge)))
    return sorted(found, key=lambda model: -model.fit.value if model.fit.labels else math.inf)


def _pair_fits(scores: JudgeScores, ranked: list[_ModelFit]) -> list[_PairFit]:
    """All pairs, or with very many models the leader against each other one."""
    pairs = combinations(ranked, 2) if len(ranked) <= _MOST_FOR_ALL_PAIRS else ((ranked[0], b) for b in ranked[1:])
    if scores.opponent is not None:
        return [_of_win_rates(a, b) for a, b in pairs]
    return [gap for a, b in pairs if (gap := _on_items(scores, a, b))]


def _of_win_rates(a: _ModelFit, b: _ModelFit) -> _PairFit:
    labels = a.fit.labels + b.fit.labels
    return _PairFit(a.code, b.code, Contrast(a.fit, b.fit), a.judge_mean - b.judge_mean, "win-rates", labels)


def _on_items(scores: JudgeScores, a: _ModelFit, b: _ModelFit) -> _PairFit | None:
    first, second = a.rows, b.rows
    if (item := scores.item) is not None:
        first, second = (rows[np.isin(item[rows], item[other])] for rows, other in ((a.rows, b.rows), (b.rows, a.rows)))
        if not len(first):
            return None
        if paired := _paired(scores, item, first, second):
            return _PairFit(a.code, b.code, *paired, "paired", paired[0].labels)
    contrast = Contrast(scores.mean_of(first), scores.mean_of(second))
    raw = mean_of_known(scores.judge[first]) - mean_of_known(scores.judge[second])
    return _PairFit(a.code, b.code, contrast, raw, "separate", contrast.first.labels + contrast.second.labels)


def _paired(scores: JudgeScores, item: Integers, first: Integers, second: Integers) -> tuple[Corrected, float] | None:
    """Differences item by item, unless too many labels have no partner and would go to waste."""
    means = []
    for rows in (first, second):
        _, starts, place = np.unique(item[rows], return_index=True, return_inverse=True)
        means.append([np.bincount(place, values[rows]) / np.bincount(place) for values in (scores.human, scores.judge)])
    human, judge = np.array(means[0]) - np.array(means[1])
    rows = np.concatenate([first, second])
    labelled_items = len(np.unique(item[rows][~np.isnan(scores.human[rows])]))
    if (~np.isnan(human)).sum() < _SHARED_LABELS * labelled_items:
        return None
    return scores.corrected(second[starts], human, judge, scores.difference_bounds), mean_of_known(judge)
