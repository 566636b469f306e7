"""How much better the candidate is, and how many more items would settle that. Above 0 is always better."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from suffice._core._result import IntervalAt, Outcome
from suffice.leaderboards._rank.comparison import ModelComparison
from suffice.leaderboards._rank.from_items import columns_of, filled
from suffice.stats._arrays import Floats
from suffice.stats._confidence_sequences import mixture_lower_limit, one_look_confidence
from suffice.stats._intervals import normal_critical_value
from suffice.stats._paired import BoundedGaps
from suffice.stats._power import items_against_level
from suffice.tables._results.shapes import ItemScores

POWER = 0.8
_MOST_ITEMS = 1e9
Extremes = tuple[Floats, Floats]


@dataclass(frozen=True, kw_only=True)
class EstimatedDifference:
    """NaN stands for what is not known. Pairs of figures are the candidate's, then the baseline's."""

    value: float
    interval: IntervalAt
    scores: tuple[float, float]
    score_interval: Callable[[int, float], tuple[float, float]]
    items: int | None
    cases: tuple[BoundedGaps, BoundedGaps] | None = None
    """For bounded scores: the candidate's lead if every failed item went against it, and the baseline's likewise."""
    is_sequential: bool = False
    items_help: bool = True

    @classmethod
    def unknown(cls, items: int) -> "EstimatedDifference":
        nothing = (math.nan, math.nan)
        return cls(
            value=math.nan, interval=lambda _: nothing, scores=nothing, score_interval=lambda *_: nothing, items=items
        )

    def status(self, margin: float, confidence: float) -> Outcome:
        low, high = self.interval(confidence)
        return "pass" if low > -margin else "fail" if high < -margin else "inconclusive"

    def items_needed(self, margin: float, confidence: float) -> int | None:
        """How many more would settle the gate four times in five, if the difference is truly as it seems."""
        if self.status(margin, confidence) != "inconclusive":
            return 0
        is_ahead = self.value > -margin
        case = self.cases and self.cases[not is_ahead]
        distance = case.mean + (margin if is_ahead else -margin) if case else abs(self.value + margin)
        if not (self.items and self.items_help and distance > 1e-12):
            return None
        total, as_one_look = 0, one_look_confidence(confidence) if self.is_sequential else confidence
        if case and not math.isnan(case.variance):
            at_margin = case.variance + distance * case.slope
            total = items_against_level(distance, case.variance, at_margin, as_one_look, POWER)
        if total <= self.items:
            width = abs(self.interval(confidence)[not is_ahead] - self.value)
            if math.isnan(variance := self.items * (width / normal_critical_value(as_one_look)) ** 2):
                return None
            total = items_against_level(distance, variance, variance, as_one_look, POWER)
        return max(total - self.items, 1) if total < _MOST_ITEMS else None


def from_ranking(comparison: ModelComparison, pair: tuple[str, str]) -> EstimatedDifference:
    """The pair's entry among `rank`'s comparisons."""
    new, old = places = [comparison.results.models.index(name) for name in pair]
    first, second = np.triu_indices(len(comparison.scores), 1)
    entry = int(np.flatnonzero((first == min(places)) & (second == max(places)))[0])
    is_reversed = (new > old) != comparison.lower_is_better

    def interval(confidence: float) -> tuple[float, float]:
        low, high = (float(end[entry]) for end in comparison.limits(1 - confidence))
        if comparison.is_share:
            low, high = max(low, -1.0), min(high, 1.0)
        return (0.0 - high, 0.0 - low) if is_reversed else (low, high)

    size = comparison.items[places].min()
    return EstimatedDifference(
        value=float(comparison.differences[entry]) * (-1 if is_reversed else 1) + 0.0,
        interval=cache(interval),
        scores=(float(comparison.scores[new]), float(comparison.scores[old])),
        score_interval=lambda model, confidence: comparison.interval(places[model], confidence),
        items=None if np.isnan(size) else int(size),
    )


def from_items(comparison: ModelComparison, extremes: Extremes | None, sequential: bool) -> EstimatedDifference:
    """For a comparison of the candidate with the baseline, in that order, on the same items."""
    scores = comparison.results
    assert isinstance(scores, ItemScores)
    plain = from_ranking(comparison, (scores.models[0], scores.models[1]))
    plain = replace(plain, items_help=scores.by_run is None)
    if extremes is None and not comparison.is_share:
        return _with_one_more_loss(plain, scores)
    worst, best = (filled(scores, end) for end in extremes) if extremes else (scores.inputs, scores.inputs)
    reach = float(np.abs(extremes[0] - extremes[1]).max()) if extremes and scores.is_mean else 1.0

    def lead(ahead: int) -> BoundedGaps:
        inputs = np.where(np.arange(2) == ahead, worst, best)
        each = columns_of(scores, inputs, comparison.is_share).contributions
        gaps = (each[:, ahead] - each[:, 1 - ahead]) * (-1 if scores.lower_is_better else 1)
        return BoundedGaps(gaps, max(reach, float(np.ptp(each))), scores.cluster_codes, scores.weights)

    cases = lead(0), lead(1)

    def at_one_look(confidence: float) -> tuple[float, float]:
        low, high = plain.interval(confidence)
        lowest, highest = cases[0].lower_limit(confidence), -cases[1].lower_limit(confidence)
        return max(min(low, lowest), -reach), min(max(high, highest), reach)

    def lowest(values: Floats, least: float, most: float, confidence: float) -> float:
        shares = (values - least) / (most - least)
        return least + (most - least) * mixture_lower_limit(shares, scores.cluster_codes, (1 - confidence) / 2)

    def at_any_time(confidence: float) -> tuple[float, float]:
        low, high = (lowest(case.gaps, -reach, reach, confidence) for case in cases)
        return low, -high

    def score_at_any_time(model: int, confidence: float) -> tuple[float, float]:
        least, most = np.minimum(worst, best)[:, model], np.maximum(worst, best)[:, model]
        return lowest(least, 0, reach, confidence), -lowest(-most, -reach, 0, confidence)

    if sequential:
        return replace(
            plain, interval=cache(at_any_time), score_interval=score_at_any_time, cases=cases, is_sequential=True
        )
    return replace(plain, interval=cache(at_one_look), cases=cases)


def _with_one_more_loss(plain: EstimatedDifference, scores: ItemScores) -> EstimatedDifference:
    """For ratings and other scores with no known bounds: an item may lose as much as the scores seen are apart."""
    each = columns_of(scores, scores.inputs, is_share=False).contributions
    if not (reach := float(np.ptp(each))):
        return plain
    gaps = (each[:, 0] - each[:, 1]) * (-1 if scores.lower_is_better else 1)
    ahead, behind = (BoundedGaps(sign * gaps, reach, scores.cluster_codes, scores.weights) for sign in (1, -1))

    def interval(confidence: float) -> tuple[float, float]:
        low, high = plain.interval(confidence)
        return min(low, ahead.lower_limit(confidence)), max(high, -behind.lower_limit(confidence))

    return replace(plain, interval=cache(interval))
