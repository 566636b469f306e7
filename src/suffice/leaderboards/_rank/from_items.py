"""Comparing models from their scores on items."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._base._row_counts import RowCounts
from suffice.leaderboards._rank.comparison import ModelComparison
from suffice.stats._arrays import Booleans, Floats
from suffice.stats._classification import FEW_OF_A_LABEL, midranks
from suffice.stats._means import mean_estimate, variance_between_runs, weighted, widened_for_runs
from suffice.stats._metrics import AUC
from suffice.stats._paired import FEW_UNITS, PairedScores, compare
from suffice.tables._columns import MOST_DISCRETE_VALUES
from suffice.tables._results.shapes import ItemScores

_SHARED_ENOUGH = 0.5
_SWAPS_OF_A_FUNCTION = 1_000


def compare_items(scores: ItemScores, drop_failed: bool, seed: int) -> ModelComparison:
    failed, is_share = scores.incomplete.sum(axis=0).astype(float), scores.is_share
    is_bounded = not drop_failed and extremes(scores) is not None
    present = ~np.isnan(scores.values) | (scores.failed & is_bounded)
    if failed.any():
        others = tuple(found for found in scores.findings if found.code != "failed-samples")
        findings = (*others, _failures(scores, is_bounded, drop_failed))
        scores = replace(scores, findings=findings, lost=scores.lost if is_bounded else None)
    shared = np.asarray(present.all(axis=1))
    if shared.all():
        comparison = _on_shared_items(scores, is_share, seed)
    elif shared.any() and (len(scores.models) == 2 or shared.sum() >= _SHARED_ENOUGH * present.sum(axis=0).max()):
        comparison = _on_shared_items(_only_shared(scores, shared), is_share, seed)
    else:
        comparison = _pair_by_pair(scores, present, is_share, seed)
    missing = _mostly_missing(scores, present, shared if comparison.is_comparable else None)
    return replace(comparison, failed=failed, results=comparison.results.noting(*missing))


def _mostly_missing(scores: ItemScores, present: Booleans, shared: Booleans | None) -> list[Finding]:
    """`shared` is None where each model stands on its own items."""
    given = (present | scores.failed).sum(axis=0)
    kept = present.sum(axis=0) if shared is None else np.full(len(given), shared.sum())
    model = int(np.argmax(given - 2 * kept))
    message = (
        f"Most scores are missing or unmatched: {scores.models[model]} is judged on {kept[model]:,} of its "
        f"{pluralize(int(given[model]), 'item')}, which need not be like the rest."
    )
    return [Finding("mostly-missing", message, "warning")] * bool(given[model] > 2 * kept[model])


def _failures(scores: ItemScores, is_bounded: bool, were_dropped: bool) -> Finding:
    cells, models = int(scores.incomplete.sum()), int(scores.incomplete.any(axis=0).sum())
    found = (
        f"{pluralize(cells, 'score')} of {pluralize(models, 'model')} {'is' if cells == 1 else 'are'} empty or errored."
    )
    if scores.lost is not None:
        found = f"{found[:-1]}, in some or all samples."
    if is_bounded:
        handling = (
            "Scores count them as wrong; intervals and tests allow for their being right or wrong. If those items "
            "were simply not run, give --missing drop."
        )
        return Finding("failed-items", f"{found} {handling}", "warning", {"cells": cells})
    handling = "They were left out, which flatters a model that fails on hard items."
    if not were_dropped:
        handling += " Nothing bounds this metric, so no gate can pass until you accept that with --missing drop."
    return Finding("failed-items", f"{found} {handling}", "warning" if were_dropped else "error", {"cells": cells})


def _only_shared(scores: ItemScores, shared: Booleans) -> ItemScores:
    rows = scores.rows_of(~shared)
    message = (
        f"Not every model has a score on every item, so all figures are for the {int(shared.sum()):,} items, of "
        f"{len(shared):,}, that all of them share. They can differ from each model's own total."
    )
    dropped = RowCounts(scores.dropped, {"item not scored for every model": rows})
    kept = replace(scores.take(shared), used=scores.used - rows, dropped=dropped)
    return kept.noting(Finding("different-items", message, "warning", {"items": int(shared.sum())}))


def _on_shared_items(scores: ItemScores, is_share: bool, seed: int) -> ModelComparison:
    """A model with failed items gets two columns: its worst case, and after all those its best case."""
    inputs, models = scores.inputs, len(scores.models)
    open_ = np.flatnonzero(_unknown(scores).any(axis=0))
    worst, best = np.arange(models), np.arange(models)
    if len(open_) and (ends := extremes(scores)):
        inputs = np.hstack([filled(scores, ends[0]), filled(scores, ends[1])[:, open_]])
        best[open_] = models + np.arange(len(open_))
    columns = columns_of(scores, inputs, is_share)
    if scores.by_run is not None:
        columns = replace(columns, runs=_between_runs(scores, columns.scores)[np.r_[np.arange(models), open_]])
    lowest, highest = (best, worst) if scores.lower_is_better else (worst, best)
    first, second = np.triu_indices(models, 1)
    lower = compare(columns, lowest[first], highest[second], seed)
    upper = compare(columns, highest[first], lowest[second], seed) if len(open_) else lower
    unsettled = np.where(np.isnan(lower.p_values), np.nan, 1.0)
    differences = columns.scores[first] - columns.scores[second] if len(open_) else lower.values

    def interval(model: int, confidence: float) -> tuple[float, float]:
        low, high = interval_of(scores, columns, lowest[model], confidence)
        return low, interval_of(scores, columns, highest[model], confidence)[1] if model in open_ else high

    covariance = columns.spread[0][:models, :models]
    is_normal = columns.units >= FEW_UNITS and columns.spread[1] >= FEW_UNITS / 2 and not np.isnan(covariance).any()
    if columns.runs is not None:
        covariance = covariance + np.diag(columns.runs[:models, 0])
    variances = np.diag(covariance)
    return ModelComparison(
        results=scores.noting(*_findings(scores, columns)),
        method=_method(scores, columns),
        scores=columns.scores[:models],
        stderrs=np.sqrt(np.where(variances > 0, variances, np.nan)),
        interval=interval,
        items=np.full(models, len(inputs)),
        differences=differences,
        p_values=np.where(lower.values > 0, lower.p_values, np.where(upper.values < 0, upper.p_values, unsettled)),
        limits=lambda level: (lower.limits(level)[0], upper.limits(level)[1]),
        pair_items=np.full(len(first), len(inputs)),
        covariance=covariance if is_normal else None,
        is_joint=not len(open_) and (columns.runs is None or not columns.runs[:, 0].any()) and columns.bias is None,
        best_case=np.where(best >= models, columns.scores[best], np.nan),
        lower_is_better=scores.lower_is_better,
        is_share=is_share,
        clusters=scores.cluster_count,
        step=columns.is_binary / len(inputs),
    )


def _unknown(scores: ItemScores) -> Floats | Booleans:
    return np.isnan(scores.inputs) if scores.lost is None else np.isnan(scores.inputs) + scores.lost


def filled(scores: ItemScores, extreme: Floats) -> Floats:
    """The inputs, with one of the `extremes` for all that failed."""
    unknown = _unknown(scores)
    return np.asarray(np.nan_to_num(scores.inputs) * (1 - unknown) + unknown * extreme)


def _between_runs(scores: ItemScores, values: Floats) -> Floats:
    """For each model: the variance that its runs add to its score, and the degrees of freedom."""
    assert scores.by_run is not None
    by_model = [runs.contributions for runs in _runs_of_a_statistic(scores)] or list(scores.by_run.swapaxes(0, 1))
    runs = np.array([variance_between_runs(model, scores.weights) for model in by_model])
    if scores.scoring and scores.scoring.is_root:
        runs[:, 0] /= np.maximum(4 * values[: len(runs)] ** 2, 1e-300)
    return runs


def _runs_of_a_statistic(scores: ItemScores, models: slice = slice(None)) -> list[PairedScores]:
    """For each model, a column for each run. Empty unless the metric is one such as AUC, which is scored run by run."""
    if scores.by_run is None or scores.scoring is None or scores.scoring.is_itemwise:
        return []
    single = replace(scores, by_run=None)
    by_model = scores.by_run.swapaxes(0, 1)[models]
    return [columns_of(single, runs[:, ~np.isnan(runs[0])], scores.is_share) for runs in by_model]


def part_of(
    scores: ItemScores, models: list[int], present: Booleans, is_share: bool, seed: int
) -> ModelComparison | None:
    """Some models, on the items that all of them have."""
    shared = np.asarray(present[:, models].all(axis=1))
    part = scores.only(models).take(shared)
    has_one_label = part.predictions is not None and len(np.unique(part.predictions.truth)) < 2
    is_empty = not shared.any() or (scores.scoring is AUC and has_one_label)
    return None if is_empty else _on_shared_items(part, is_share, seed)


def _pair_by_pair(scores: ItemScores, present: Booleans, is_share: bool, seed: int) -> ModelComparison:
    singles = [part_of(scores, [model], present, is_share, seed) for model in range(len(scores.models))]
    pairs = [
        part_of(scores, list(map(int, pair)), present, is_share, seed)
        for pair in zip(*np.triu_indices(len(singles), 1), strict=True)
    ]

    def each(parts: list[ModelComparison | None], name: str, otherwise: float = math.nan) -> Floats:
        return np.array([otherwise if part is None else getattr(part, name)[0] for part in parts], dtype=float)

    def limits(level: float) -> tuple[Floats, Floats]:
        ends = np.array([(math.nan,) * 2 if part is None else np.ravel(part.limits(level)) for part in pairs])
        return ends.reshape(-1, 2)[:, 0], ends.reshape(-1, 2)[:, 1]

    def interval(model: int, confidence: float) -> tuple[float, float]:
        return part.interval(0, confidence) if (part := singles[model]) else (math.nan, math.nan)

    message = (
        "The models were scored on different items, so their scores do not compare and give no ranks. Each pair is "
        "compared on the items that both have, if any. --models picks some that share their items."
    )
    return ModelComparison(
        results=scores.noting(Finding("different-items", message, "warning")),
        method="paired tests on each pair's shared items",
        scores=each(singles, "scores"),
        stderrs=each(singles, "stderrs"),
        interval=interval,
        items=each(singles, "items", 0),
        differences=each(pairs, "differences"),
        p_values=each(pairs, "p_values"),
        limits=limits,
        pair_items=each(pairs, "pair_items", 0),
        best_case=each(singles, "best_case"),
        lower_is_better=scores.lower_is_better,
        is_share=is_share,
        is_comparable=len(singles) == 1,
        clusters=scores.cluster_count,
    )


def _method(scores: ItemScores, columns: PairedScores) -> str:
    over_runs = "" if columns.runs is None else ", with the variance between runs"
    if columns.is_binary and columns.clusters is None:
        return "exact McNemar tests" + over_runs
    test = "DeLong's tests" if scores.scoring is AUC else "paired t-tests"
    test += "" if columns.clusters is None else " by cluster"
    test += over_runs
    return test + (", checked by swapping the models' results" if columns.units < FEW_UNITS else "")


def _findings(scores: ItemScores, columns: PairedScores) -> list[Finding]:
    unit, df = "item" if columns.clusters is None else "cluster", columns.spread[1]
    if columns.units < 2 and not (columns.is_binary and columns.clusters is None):
        message = f"There is only one {unit}, so nothing shows how the scores vary: intervals cannot be estimated."
        return [Finding("not-estimable", message, "warning")]
    if unknown := int(np.isnan(columns.contributions).any(axis=0).sum()):
        message = (
            f"For {pluralize(unknown, 'model')}, leaving out any one {unit} does not move {scores.metric}, or makes it "
            "fail, so intervals cannot be estimated. Use a built-in metric, or return a value for each item."
        )
        return [Finding("not-estimable", message, "warning")]
    if columns.clusters is not None and df < 19.5:
        message = (
            f"The {columns.units:,} clusters carry as much information as {df + 1:.1f} equal ones, so the "
            "intervals are wide and themselves rough."
        )
        return [Finding("few-clusters", message, "warning")]
    if has_few_of_a_label(scores):
        message = f"A label has under {FEW_OF_A_LABEL} {unit}s, so the intervals of differences are rough."
        return [Finding("few-of-a-label", message, "warning")]
    if not columns.is_share and _is_too_skewed(columns.contributions):
        message = (
            "A few items dominate some scores. Intervals are stretched for values too rare to have been seen, and "
            "have no end where the tail is too heavy to tell. Add items, or use a bounded metric."
        )
        return [Finding("skewed-scores", message, "warning")]
    return []


def _is_too_skewed(values: Floats) -> bool:
    """Cochran's rule: a mean is near enough normal with 25 items for each unit of squared skewness."""
    spread = values.std(axis=0)
    standardised = (values - values.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    return bool((25 * (standardised * standardised * standardised).mean(axis=0) ** 2 > len(values)).any())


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
        means = weighted(inputs, scores.weights).mean(axis=0)
        paired = PairedScores(means, inputs, clusters, is_share, max_cost=max_cost, weights=scores.weights)
        is_rating = not (is_share or max_cost) and len(np.unique(inputs)) <= min(MOST_DISCRETE_VALUES, len(inputs) / 2)
        return replace(paired, rating_range=float(np.ptp(inputs))) if is_rating else paired
    if by_model := _runs_of_a_statistic(scores):
        contributions = np.column_stack([runs.contributions.mean(axis=1) for runs in by_model])
        bias = np.array([0.0 if runs.bias is None else runs.bias.mean() for runs in by_model])
        return PairedScores(
            np.array([runs.scores.mean() for runs in by_model]), contributions, clusters, is_share, bias=bias
        )
    if metric is AUC:
        if np.ptp(target.values) == 0:
            raise InputError(f"AUC needs items of both labels, and those in use from {scores.source} have only one.")
        inputs = midranks(inputs)  # Only on one scale can two models' scores be swapped.
    contributions = metric.contributions(target, inputs, clusters)
    paired = PairedScores(
        metric.score(target, inputs), contributions, clusters, is_share, inputs, partial(metric.score, target)
    )
    if (bias := metric.bias(target, inputs, clusters)).any():
        paired = replace(paired, bias=bias)
    return replace(paired, max_swaps=_SWAPS_OF_A_FUNCTION) if metric.function else paired


def interval_of(scores: ItemScores, columns: PairedScores, column: int, confidence: float) -> tuple[float, float]:
    values, clusters, metric = columns.contributions[:, column], columns.clusters, scores.scoring
    for runs in _runs_of_a_statistic(scores, slice(column, column + 1)):
        # Over items, a mean of runs varies no more than one run does.
        single = replace(scores, by_run=None)
        low, high = np.mean([interval_of(single, runs, run, confidence) for run in range(len(runs.scores))], axis=0)
        if columns.runs is not None:
            low, high = widened_for_runs(columns.scores[column], (low, high), tuple(columns.runs[column]), confidence)
        return (max(low, 0.0), min(high, 1.0)) if columns.is_share else (low, high)
    if metric is not None and columns.inputs is not None:
        estimate = metric.estimate(scores.target, columns.inputs[:, column], clusters, values)
    else:
        upper_bound = columns.max_cost or (1.0 if columns.is_share else None)
        estimate = mean_estimate(values, clusters, upper_bound=upper_bound, weights=columns.weights)
    if columns.runs is not None:
        variance, df = columns.runs[column]
        estimate = replace(estimate, runs=(variance * (4 * estimate.value**2 if estimate.is_root else 1), df))
    low, high = estimate.interval(confidence)
    floor = metric.bounds[0] if metric else 0.0 if scores.is_amount and values.min() >= 0 else -math.inf
    return max(low, floor), high


def has_few_of_a_label(scores: ItemScores) -> bool:
    metric, target = scores.scoring, scores.target
    if metric is None or metric.is_itemwise or not target.labels:
        return False
    return metric.rarest_label(target, scores.cluster_codes) < FEW_OF_A_LABEL
