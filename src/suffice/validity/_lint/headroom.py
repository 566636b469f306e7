"""The floor, the ceiling, and the progress between them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import number, percent
from suffice.stats import _metrics as metrics
from suffice.stats._arrays import Floats
from suffice.stats._means import mean_interval
from suffice.tables._results.predictions import item_values
from suffice.tables._results.shapes import Predictions
from suffice.validity._lint.bench import ScoreMatrix
from suffice.validity._lint.outcome import Outcome, judged, unchecked
from suffice.validity._lint.request import LintOptions

_LEAST_HEADROOM = 0.05
_FEWEST_DATES = 4
_NEEDS_HEADLINE = "one score for each model, on a fixed scale"


@dataclass(frozen=True)
class Levels:
    """Scores to hold the models against, as recorded."""

    chance: float | None
    baseline: float | None
    human: float | None
    noise_ceiling: float | None
    floor: float | None
    ceiling: float | None
    baseline_values: Floats | None
    """The baseline's score on each item, where its mean is the headline number."""


def levels_of(bench: ScoreMatrix, request: LintOptions, guessing: float | None) -> Levels:
    for name in ("chance", "baseline", "human"):
        if bench.is_share and not 0 <= (getattr(request, name) or 0) <= 1:
            raise InputError(f"--{name} must lie from 0 to 1, as the scores do. Write 95% or 0.95.")
    items, chance, baseline, values = bench.items, request.chance, request.baseline, None
    if chance is None and guessing and bench.is_share and bench.sign > 0:
        chance = guessing
    if items is not None and (made := items.predictions) is not None:
        if chance is None and items.metric in ("accuracy", "auc"):
            chance = 1 / len(made.labels)
        constant, own = _constant_answer(made, items.metric)
        if baseline is None or bench.sign * constant > bench.sign * baseline:
            baseline, values = constant, own
    is_computed, noise = items is not None and items.is_computed, request.label_noise
    perfect = float(bench.sign > 0) if bench.is_share or is_computed else None
    if noise is not None:
        if not bench.is_share or (is_computed and bench.results.metric != "accuracy"):
            raise InputError("--label-noise sets a ceiling only on the share of items solved. Give --human instead.")
        noise = 1 - noise if bench.sign > 0 else noise
    floors = [level for level in (chance, baseline) if level is not None]
    ceilings = [level for level in (perfect, request.human, noise) if level is not None]
    floor = max(floors, key=lambda level: bench.sign * level, default=float(bench.sign < 0) if bench.is_share else None)
    ceiling = min(ceilings, key=lambda level: bench.sign * level, default=None)
    return Levels(chance, baseline, request.human, noise, floor, ceiling, values)


def _constant_answer(made: Predictions, metric: str) -> tuple[float, Floats | None]:
    """The score of the best answer that ignores the item."""
    truth = made.truth
    if metric == "auc":
        return 0.5, None
    if metric in ("mae", "rmse", "brier", "log-loss"):
        answer = float(np.median(truth) if metric == "mae" else truth.mean())
    else:
        weights = None if made.costs is None else made.costs[truth.astype(int)]
        answer = (
            1.0 if metric == "f1" and len(made.labels) == 2 else float(np.bincount(truth.astype(int), weights).argmax())
        )
    answers = np.full((len(truth), 1), answer)
    if metric == "f1":
        return float(metrics.f1(truth, answers, len(made.labels))[0]), None
    values = item_values(replace(made, values=answers, are_scores=False), metric)[:, 0]
    if made.costs is not None:
        values = values * made.costs[truth.astype(int)]
    return (math.sqrt(values.mean()), None) if metric == "rmse" else (float(values.mean()), values)


def check_baseline(bench: ScoreMatrix, levels: Levels, confidence: float) -> Outcome:
    code = "trivial-baseline"
    if not bench.has_headline:
        return unchecked(code, _NEEDS_HEADLINE)
    if levels.floor is None or (levels.chance is None and levels.baseline is None):
        return unchecked(code, "--truth, --baseline or --chance")
    best = int(bench.order[0])
    lead = float(bench.scores[best] - bench.sign * levels.floor)
    if (
        bench.items
        and bench.values is not None
        and levels.baseline_values is not None
        and levels.floor == levels.baseline
    ):
        gains = bench.values[:, best] - bench.sign * levels.baseline_values
        least = mean_interval(gains, bench.items.cluster_codes, 1 - (1 - confidence) / len(bench.scores))[0]
    else:
        least = min(bench.sign * (end - levels.floor) for end in bench.best_interval(confidence))
    warns = lead <= 0 or least <= 0
    message = (
        f"The best model scores {bench.written(bench.sign * bench.scores[best])}, against "
        f"{bench.written(levels.floor)} "
        f"for {'the trivial baseline' if levels.floor == levels.baseline else 'guessing'}"
    )
    if lead > 0 and warns:
        message += ", a lead that chance could explain"
    elif lead > 0 and math.isnan(least):
        message += "; the input gives no interval for that lead"
    remedy = "Check that the inputs carry the answer, balance the labels, and list the baseline beside the models."
    return judged(code, warns, lead, message + ".", remedy)


def check_saturation(bench: ScoreMatrix, levels: Levels) -> Outcome:
    code = "saturated"
    if not bench.has_headline:
        return unchecked(code, _NEEDS_HEADLINE)
    best = float(bench.sign * bench.scores.max())
    if levels.floor is None or levels.ceiling is None:
        outcome = unchecked(code, "--human and --baseline, since these scores have no known range")
    else:
        ceiling = levels.ceiling
        headroom, span = bench.sign * (ceiling - best), bench.sign * (ceiling - levels.floor)
        warns = headroom <= 0 or headroom < _LEAST_HEADROOM * span
        name = {levels.noise_ceiling: "the ceiling that label noise sets", levels.human: "human level"}
        message = (
            f"The best score is {bench.written(best)} and {name.get(ceiling, 'a perfect one')} is "
            f"{bench.written(ceiling)}"
        )
        if headroom <= 0:
            message += ": no headroom is left."
        elif headroom > span:
            message += "."
        else:
            message += f": {percent(headroom / span)} of the way up from {bench.written(levels.floor)} is left."

        def interval(confidence: float) -> tuple[float, float]:
            low, high = sorted(bench.sign * (ceiling - end) for end in bench.best_interval(confidence))
            return low, high

        remedy = "Add harder items or retire the benchmark, and check the labels of the errors that remain."
        outcome = judged(code, warns, headroom, message, remedy).within(headroom=interval)

        def may_be_saturated(confidence: float) -> tuple[float, float]:
            low, high = interval(confidence)
            return float(high < _LEAST_HEADROOM * span), float(not low >= _LEAST_HEADROOM * span)

        outcome = outcome.within(saturated=may_be_saturated)
        outcome = outcome.giving(saturated=bool(warns), headroom=headroom)
    known = {name: getattr(levels, name) for name in ("chance", "baseline", "human", "noise_ceiling", "ceiling")}
    return outcome.giving(best_score=best, **known).within(best_score=bench.best_interval)


def check_trend(bench: ScoreMatrix, levels: Levels, years: Floats | None, gap: float | None) -> Outcome:
    code = "stalled"
    if not bench.has_headline:
        return unchecked(code, _NEEDS_HEADLINE)
    if years is None or len(dates := np.unique(years[~np.isnan(years)])) < _FEWEST_DATES:
        return unchecked(code, f"--date, with {_FEWEST_DATES} different dates or more")
    records = np.array([bench.scores[years <= date].max() for date in dates])
    half = float(dates[-1] - dates[0]) / 2
    gain = float(records[-1] - records[dates <= dates[0] + half][-1])
    period = f"{number(half, 2)} years" if half > 1.5 else f"{number(half * 365.2425, 2)} days"
    message = f"The record improved by {bench.difference(gain)} in the last {period}, the second half of the dates."
    if gain > 0 and levels.ceiling is not None and (left := bench.sign * levels.ceiling - records[-1]) > 0:
        message += f" At that pace the headroom lasts {number(left * half / gain, 2)} years."
    remedy = "Check whether the unsolved items can be solved at all, and replace those that cannot."
    outcome = judged(code, gain <= 0 or gain < (gap or 0) - 1e-12, gain / half, message, remedy)
    return outcome.giving(gain_per_year=gain / half).listing(
        trend=pl.DataFrame({"year": dates, "record": bench.sign * records})
    )
