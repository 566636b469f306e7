"""The headline number: its floor, its ceiling, the progress between them, and what it hides of the tasks."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import number, percent
from suffice.stats._arrays import Floats, finite_or_none
from suffice.stats._means import mean_interval
from suffice.stats._metrics import ACCURACY, AUC
from suffice.tables._results.shapes import Battles
from suffice.validity._evidence import between
from suffice.validity._lint.inputs import LintOptions
from suffice.validity._lint.result import CheckOutcome, judged, lies_below, unchecked
from suffice.validity._lint.score_matrix import ScoreMatrix

_LEAST_HEADROOM = 0.05
_FEWEST_DATES = 4
_NEEDS_HEADLINE = "one score for each model, on a fixed scale"
_PERMUTATIONS = 200
_ONE_THING = 1.1
_FEWEST_MODELS = 5
_MOST_HIDDEN = 0.25
_STANDARD = ("accuracy", "acc", "acc_norm", "exact_match", "pass1", "pass@1", "f1", "auc", "mae", "rmse", "bleu")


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


def levels_of(matrix: ScoreMatrix, options: LintOptions, guessing: float | None) -> Levels:
    for name in ("chance", "baseline", "human"):
        if matrix.is_share and not 0 <= (getattr(options, name) or 0) <= 1:
            raise InputError(f"--{name} must lie from 0 to 1, as the scores do. Write 95% or 0.95.")
    items, chance, baseline, values = matrix.items, options.chance, options.baseline, None
    if chance is None and guessing and matrix.is_share and matrix.sign > 0:
        chance = guessing
    metric = items.scoring if items else None
    if items and metric and items.predictions and metric.best_constant:
        if chance is None and metric in (ACCURACY, AUC):
            chance = 1 / len(items.target.labels)
        # The best answer that ignores the item.
        inputs = metric.inputs(items.target, np.full((len(items.values), 1), metric.best_constant(items.target)))
        constant = float(metric.score(items.target, inputs)[0])
        if baseline is None or matrix.sign * constant > matrix.sign * baseline:
            baseline, values = constant, inputs[:, 0] if metric.is_mean else None
    perfect, noise = float(matrix.sign > 0) if matrix.is_share else None, options.label_noise
    if perfect is None and metric:
        perfect = finite_or_none(max(metric.bounds) if metric.greater_is_better else min(metric.bounds))
    if noise is not None:
        if not matrix.is_share or metric not in (None, ACCURACY):
            raise InputError("--label-noise sets a ceiling only on the share of items solved. Give --human instead.")
        noise = 1 - noise if matrix.sign > 0 else noise
    floors = [level for level in (chance, baseline) if level is not None]
    ceilings = [level for level in (perfect, options.human, noise) if level is not None]
    floor = max(
        floors, key=lambda level: matrix.sign * level, default=float(matrix.sign < 0) if matrix.is_share else None
    )
    ceiling = min(ceilings, key=lambda level: matrix.sign * level, default=None)
    return Levels(chance, baseline, options.human, noise, floor, ceiling, values)


def check_baseline(matrix: ScoreMatrix, levels: Levels, confidence: float) -> CheckOutcome:
    code = "trivial-baseline"
    if not matrix.has_headline:
        return unchecked(code, _NEEDS_HEADLINE)
    if levels.floor is None or (levels.chance is None and levels.baseline is None):
        has_truth = matrix.items and matrix.items.predictions
        return unchecked(code, "--baseline or --chance" if has_truth else "--truth, --baseline or --chance")
    best = int(matrix.order[0])
    floor = levels.floor
    floor_values = levels.baseline_values if floor == levels.baseline else None
    lead = float(matrix.scores[best] - matrix.sign * floor)

    def interval(level: float) -> tuple[float, float]:
        if matrix.items and matrix.values is not None and floor_values is not None:
            gains = matrix.values[:, best] - matrix.sign * floor_values
            return mean_interval(gains, matrix.items.cluster_codes, 1 - (1 - level) / len(matrix.scores))
        low, high = sorted(matrix.sign * (end - floor) for end in matrix.best_interval(level))
        return low, high

    least = interval(confidence)[0]
    warns = lead <= 0 or least <= 0
    message = (
        f"The best model scores {matrix.format_score(matrix.sign * matrix.scores[best])}, against "
        f"{matrix.format_score(levels.floor)} "
        f"for {'the trivial baseline' if levels.floor == levels.baseline else 'guessing'}"
    )
    if lead > 0 and warns:
        message += ", a lead that chance could explain"
    elif lead > 0 and math.isnan(least):
        message += "; the input gives no interval for that lead"
    remedy = "Check that the inputs carry the answer, balance the labels, and list the baseline beside the models."
    return judged(code, warns, lead, message + ".", remedy).with_evidence(interval, lies_below(interval, 0))


def check_saturation(matrix: ScoreMatrix, levels: Levels) -> CheckOutcome:
    code = "saturated"
    if not matrix.has_headline:
        return unchecked(code, _NEEDS_HEADLINE)
    best = float(matrix.sign * matrix.scores.max())
    if levels.floor is None or levels.ceiling is None:
        outcome = unchecked(code, "--human and --baseline, since these scores have no known range")
    else:
        ceiling = levels.ceiling
        headroom, span = matrix.sign * (ceiling - best), matrix.sign * (ceiling - levels.floor)
        warns = headroom <= 0 or headroom < _LEAST_HEADROOM * span
        name = {levels.noise_ceiling: "the ceiling that label noise sets", levels.human: "human level"}
        message = (
            f"The best score is {matrix.format_score(best)} and {name.get(ceiling, 'a perfect one')} is "
            f"{matrix.format_score(ceiling)}"
        )
        if headroom <= 0:
            message += ": no headroom is left."
        elif headroom > span:
            message += "."
        else:
            message += f": {percent(headroom / span)} of the way up from {matrix.format_score(levels.floor)} is left."

        def interval(confidence: float) -> tuple[float, float]:
            low, high = sorted(matrix.sign * (ceiling - end) for end in matrix.best_interval(confidence))
            return low, high

        remedy = "Add harder items or retire the benchmark, and check the labels of the errors that remain."
        outcome = judged(code, warns, headroom, message, remedy).with_intervals(headroom=interval)

        def may_be_saturated(confidence: float) -> tuple[float, float]:
            low, high = interval(confidence)
            return float(high < _LEAST_HEADROOM * span), float(not low >= _LEAST_HEADROOM * span)

        outcome = outcome.with_intervals(saturated=may_be_saturated).with_evidence(interval, may_be_saturated)
        outcome = outcome.with_figures(saturated=bool(warns), headroom=headroom)
    known = {name: getattr(levels, name) for name in ("chance", "baseline", "human", "noise_ceiling", "ceiling")}
    return outcome.with_figures(best_score=best, **known).with_intervals(best_score=matrix.best_interval)


def check_trend(matrix: ScoreMatrix, levels: Levels, years: Floats | None, gap: float | None) -> CheckOutcome:
    code = "stalled"
    if not matrix.has_headline:
        return unchecked(code, _NEEDS_HEADLINE)
    if years is None or len(dates := np.unique(years[~np.isnan(years)])) < _FEWEST_DATES:
        return unchecked(code, f"--date, with {_FEWEST_DATES} different dates or more")
    records = np.array([matrix.scores[years <= date].max() for date in dates])
    half = float(dates[-1] - dates[0]) / 2
    gain = float(records[-1] - records[dates <= dates[0] + half][-1])
    period = f"{number(half, 2)} years" if half > 1.5 else f"{number(half * 365.2425, 2)} days"
    message = f"The record improved by {matrix.format_gap(gain)} in the last {period}, the second half of the dates."
    if gain > 0 and levels.ceiling is not None and (left := matrix.sign * levels.ceiling - records[-1]) > 0:
        message += f" At that pace the headroom lasts {number(left * half / gain, 2)} years."
    remedy = "Check whether the unsolved items can be solved at all, and replace those that cannot."
    outcome = judged(code, gain <= 0 or gain < (gap or 0) - 1e-12, gain / half, message, remedy)

    def interval(confidence: float) -> tuple[float, float]:
        """From intervals that hold for all models at once, since the data chose both records."""
        each = 1 - (1 - confidence) / len(matrix.scores)
        ends = np.sort([matrix.sign * np.array(matrix.estimate(at).interval(each)) for at in range(len(years))])
        low, high = ends[~np.isnan(years)].max(axis=0)
        old_low, old_high = ends[years <= dates[0] + half].max(axis=0)
        return float(np.maximum(low - old_high, 0) / half), float((high - old_low) / half)

    outcome = outcome.with_intervals(gain_per_year=interval).with_evidence(
        interval, lies_below(interval, (gap or 0) / half)
    )
    return outcome.with_figures(gain_per_year=gain / half).with_tables(
        trend=pl.DataFrame({"year": dates, "record": matrix.sign * records})
    )


def check_metric(matrix: ScoreMatrix, declared: bool | None) -> CheckOutcome:
    code, items = "unusual-metric", matrix.items
    remedy = "Report a standard metric beside it, so that readers can compare."
    if declared is not None:
        return judged(
            code, not declared, None, f"The card says the metric is {'' if declared else 'not '}standard.", remedy
        )
    if items and items.scoring and items.scoring.function:
        return unchecked(code, "standard_metric in a --card")
    if (items is not None and items.is_computed) or matrix.results.metric.lower() in _STANDARD:
        return judged(code, False, None, f"The metric, {matrix.results.metric}, is a standard one.", remedy)
    if items is not None and items.is_binary:
        return judged(code, False, None, "The metric is a plain share of the items.", remedy)
    return unchecked(code, "--truth, or standard_metric in a --card")


def check_headline(matrix: ScoreMatrix, gap: float | None, level: float) -> CheckOutcome:
    code, by_task = "headline-hides", matrix.by_task
    remedy = "Publish the score of each task beside the headline. lottery shows how far the tasks pick the winner."
    if not matrix.has_headline and not isinstance(matrix.results, Battles):
        return judged(code, True, None, "The tasks mix gains and losses, so their mean is no headline number.", remedy)
    if by_task is None or len(by_task) < 3:
        return unchecked(code, "three models or more on several tasks: --task or --tasks")
    leader, tasks = int(matrix.order[0]), by_task.shape[1]
    medians = np.median(by_task, axis=0)
    hidden = medians - by_task[leader] > (gap or 0)
    if matrix.items and matrix.items.tasks and matrix.values is not None:
        clusters = matrix.items.cluster_codes
        for task in np.flatnonzero(hidden):
            in_task = matrix.items.tasks.codes == task
            middle = np.argsort(by_task[:, task])[len(by_task) // 2]
            behind = matrix.values[in_task, middle] - matrix.values[in_task, leader]
            groups = None if clusters is None else np.unique(clusters[in_task], return_inverse=True)[1]
            low = mean_interval(behind, groups, 1 - level / tasks)[0]
            # Equal differences have no t interval, but a sign test settles them.
            hidden[task] = low > 0 or (
                groups is None and behind.min() > 0 and 0.5 ** (in_task.sum() - 1) < level / tasks
            )
        warns, proof = hidden.any(), ", beyond chance,"
    else:
        warns, proof = hidden.mean() > _MOST_HIDDEN, ""
    first = int((by_task[leader] >= by_task.max(axis=0)).sum())
    message = (
        f"The leader is first on {first:,} of {tasks:,} tasks, and{proof} behind the median model on {hidden.sum():,}."
    )
    names = [matrix.task_names[task] for task in np.flatnonzero(hidden)]
    scores = {"leader": by_task[leader], "median": medians, "best": by_task.max(axis=0)}
    table = pl.DataFrame({"task": matrix.task_names} | {name: matrix.sign * values for name, values in scores.items()})
    outcome = judged(code, warns, len(names), message, remedy, names)
    # A leaderboard's cells are all that there is to count. On items, it is a count of detections.
    count = between(len(names), tasks if proof else len(names))
    outcome = outcome.with_evidence(count) if proof else outcome.as_fact()
    return outcome.with_figures(hidden_tasks=len(names)).with_intervals(hidden_tasks=count).with_tables(tasks=table)


def participation_ratio(by_task: Floats) -> float:
    """(sum of eigenvalues)^2 / sum of their squares, for the correlations between columns that all vary."""
    centred = by_task - by_task.mean(axis=0)
    units = centred / np.linalg.norm(centred, axis=0)
    products = units.T @ units if len(units) > units.shape[1] else units @ units.T
    return float(units.shape[1] ** 2 / (products**2).sum())


def check_dimensions(matrix: ScoreMatrix, options: LintOptions) -> CheckOutcome:
    code = "redundant-tasks"
    varied = None if matrix.by_task is None else matrix.by_task[:, np.ptp(matrix.by_task, axis=0) > 0]
    if varied is None or varied.shape[1] < 3 or len(varied) < _FEWEST_MODELS:
        return unchecked(code, f"{_FEWEST_MODELS} models or more that differ on 3 tasks or more: --task or --tasks")
    random = np.random.default_rng(options.seed)
    ratio = participation_ratio(varied)
    shuffled = np.array([participation_ratio(random.permuted(varied, axis=0)) for _ in range(_PERMUTATIONS)])
    message = (
        f"The {varied.shape[1]:,} tasks measure {number(ratio)} independent things among these models; unrelated "
        f"tasks would show {number(float(shuffled.mean()))}."
    )
    remedy = "Do not count the tasks as separate evidence. Drop some, or add tasks that need another skill."
    return judged(
        code, ratio < min(_ONE_THING, np.quantile(shuffled, options.level)), ratio, message, remedy
    ).with_figures(participation_ratio=ratio, participation_ratio_if_independent=float(shuffled.mean()))
