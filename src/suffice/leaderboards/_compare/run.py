"""From two models' results to a gate."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, percent, pluralize, quoted
from suffice._core._figures import FigurePath
from suffice._core._gate import all_of, with_assumptions_checked
from suffice._core._result import IntervalAt
from suffice.leaderboards._compare.costs import Spending, gaps_in, spending
from suffice.leaderboards._compare.difference import EstimatedDifference, from_items, from_ranking
from suffice.leaderboards._compare.read import read_pair
from suffice.leaderboards._compare.result import CompareResult, Cost, Regression, Slice, rule_sentence
from suffice.leaderboards._compare.sequential import items_so_far
from suffice.leaderboards._rank.comparison import ModelComparison
from suffice.leaderboards._rank.from_items import compare_items, extremes, filled, part_of
from suffice.leaderboards._rank.result import InputShape
from suffice.leaderboards._rank.run import average_findings, compared, tasks_as_items
from suffice.stats._arrays import finite_or_none
from suffice.tables._results.from_logs import UNSHARED_TASK
from suffice.tables._results.items import item_groups, item_tries
from suffice.tables._results.options import Layout
from suffice.tables._results.read import Shape
from suffice.tables._results.recorded import against_logs
from suffice.tables._results.replicates import replicate_findings
from suffice.tables._results.shapes import Board, Groups, ItemScores

_MOST_SLICES = 1_000
_REGRESSIONS_LISTED = 100


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    candidate: str | None
    baseline: str | None
    margin: float
    by: Sequence[str] | None
    require_slices: bool
    sequential: bool
    cost: Sequence[str] | None
    halve_ties: bool
    accept: Collection[str]
    confidence: float
    seed: int


def run_compare(source: Any, layout: Layout, options: CompareOptions) -> CompareResult:
    if options.require_slices and not options.by:
        raise InputError("--require-slices needs --by, the column that names the slices.")
    results, layout, pair = read_pair(source, layout, options.candidate, options.baseline, options.by)
    comparison, shape = _compared(results, layout, pair, options)
    comparison.check_margin(options.margin)
    scores = comparison.results if isinstance(comparison.results, ItemScores) else None
    overall = from_items(comparison, extremes(scores), options.sequential) if scores else from_ranking(comparison, pair)
    groups = item_groups(scores, options.by, "--by") if scores and options.by else None
    parts = _slices(scores, groups, comparison.is_share, options) if scores and groups else {}
    if options.by and isinstance(results, ItemScores):  # A slice that lost all its items must not go unseen.
        parts = {
            name: parts.get(name, EstimatedDifference.unknown(0))
            for name in item_groups(results, options.by, "--by").names
        }
    slices = tuple(
        Slice(name=name, **_figures(part, options.margin, _each_of(len(parts), options.confidence)))
        for name, part in parts.items()
    )
    figures = _figures(overall, options.margin, options.confidence)
    required = [entry for entry in slices if options.require_slices or entry.status == "fail"]
    gate = all_of([figures["status"], *(entry.status for entry in required)])
    recorded = against_logs(comparison.results, comparison.scores, comparison.stderrs)
    costs = list(spending(comparison.results, pair, options.cost))
    findings = (*comparison.results.findings, *recorded, *_slice_findings(slices, options), *gaps_in(costs))
    errors = [found.message for found in findings if found.level == "error"]
    if gate == "inconclusive":
        figures["items_needed"] = _items_for_all(figures["items_needed"], overall.items, required)
    elif gate == "fail":
        figures["items_needed"] = 0
    changes = _changes(scores, groups) if scores else None
    worse = None if changes is None else changes.filter(pl.col("difference") < 0)
    new, old = (None if comparison.failed is None else int(comparison.failed[model]) for model in (0, 1))
    result = CompareResult(
        candidate=pair[0],
        baseline=pair[1],
        margin=options.margin,
        **figures,
        slices=slices,
        candidate_failed=new,
        baseline_failed=old,
        regressed=None if worse is None else worse.height,
        improved=None if changes is None else int((changes["difference"] > 0).sum()),
        regressions=() if worse is None else _regressions(worse),
        costs=tuple(_cost(spent, options.confidence) for spent in costs),
        shape=shape,
        metric=comparison.results.metric,
        lower_is_better=comparison.lower_is_better,
        is_share=comparison.is_share,
        method="a confidence sequence, by betting" if options.sequential else comparison.method,
        sequential=options.sequential,
        clusters=comparison.clusters,
        average=None if scores is None else "tasks" if scores.averages_tasks else "items",
        findings=findings,
        gate="inconclusive" if errors and gate == "pass" else gate,
        gate_reason=" ".join([_rule(comparison, options), *errors[:1]]),
        _awaits_slices=any(entry.status == "inconclusive" for entry in required),
        _is_binary=bool(scores and scores.is_binary and scores.is_share),
        _tables=({} if changes is None else {"changes": changes})
        | ({"slices": pl.DataFrame(list(map(asdict, slices)), infer_schema_length=None)} if slices else {}),
        _intervals=dict(_intervals(overall, list(parts.values()), [] if options.sequential else costs)),
        **comparison.results.account,
    )
    # The verdict is worded again, since a broken assumption may have voided the pass.
    result = with_assumptions_checked(result, options.accept)
    is_void = gate == "pass" and result.gate != "pass"
    return replace(result, verdict="", next_steps=(), items_needed=None if is_void else result.items_needed)


def _rule(comparison: ModelComparison, options: CompareOptions) -> str:
    slices = None if not options.by else options.require_slices
    return f"{rule_sentence(options.margin, comparison.is_share, slices)}, at {percent(options.confidence)} confidence."


def _compared(
    results: Shape, layout: Layout, pair: tuple[str, str], options: CompareOptions
) -> tuple[ModelComparison, InputShape]:
    if isinstance(results, ItemScores):
        scores = results.noting(*replicate_findings(results), *average_findings(results))
    elif options.by or options.sequential:
        raise InputError(
            f"{'--by' if options.by else '--sequential'} needs each model's score on each item, which "
            f"{results.source} lacks. Give --model, --item and --score, or logs with samples."
        )
    elif isinstance(results, Board):
        scores = tasks_as_items(results, layout)
    else:
        message = "The totals leave out tasks that a model lacks, which could hide a loss. Name the tasks with --tasks."
        if results.dropped.get(UNSHARED_TASK):
            results = results.noting(Finding("tasks-left-out", message, "warning"))
        return compared(results, layout, options.halve_ties, options.seed)
    scores = scores.only([scores.models.index(name) for name in pair])
    if np.isnan(scores.values).any(axis=1).all():
        raise InputError(
            f"{scores.source}: no item has a score for both {quoted(pair[0])} and {quoted(pair[1])}. Run both on the "
            "same items, and check that --item names them alike."
        )
    scores = _with_absent_as_failed(items_so_far(scores) if options.sequential else scores)
    scores = scores.noting(*_uneven_tries(scores))
    return compare_items(scores, layout.drop_failed, options.seed), "tasks" if isinstance(results, Board) else "items"


def _with_absent_as_failed(scores: ItemScores) -> ItemScores:
    """A candidate that skips items must gain no more than one that errors on them."""
    was_run = ~np.isnan(scores.values) | scores.failed
    absent = was_run[:, 1] & ~was_run[:, 0]
    message = (
        f"{scores.models[0]} has no result for {pluralize(int(absent.sum()), 'item')} that {scores.models[1]} has. "
        "That is treated like an empty score."
    )
    finding = Finding("candidate-incomplete", message, "warning", {"items": int(absent.sum())})
    failed = scores.failed | np.outer(absent, [True, False])
    return replace(scores, failed=failed).noting(finding) if absent.any() else scores


def _uneven_tries(scores: ItemScores) -> Iterator[Finding]:
    """A try that left no row, such as a timeout, may well be one that went wrong."""
    if (tries := item_tries(scores)) is None:
        return
    tries = tries[tries.all(axis=1)]
    if len(tries) and np.ptp(tries[:, 0] / tries[:, 1]):
        spans = [
            f"{model} has {own.min():,.0f} to {own.max():,.0f}"
            for model, own in zip(scores.models, tries.T, strict=True)
            if np.ptp(own)
        ]
        message = (
            f"The tries of an item differ in number: {join_names(spans)}. If tries that failed are absent, the others "
            "flatter the model. Rerun them, or give each a row with an empty score."
        )
        yield Finding("uneven-tries", message, "warning")


def _slices(
    scores: ItemScores, groups: Groups, is_share: bool, options: CompareOptions
) -> dict[str, EstimatedDifference]:
    if len(groups.names) > _MOST_SLICES:
        raise InputError(f"--by gives {len(groups.names):,} slices; the limit is {_MOST_SLICES:,}. Group its values.")
    ends, parts = extremes(scores), {}
    for code, name in enumerate(groups.names):
        inside = groups.codes == code
        comparison = part_of(scores, [0, 1], np.column_stack([inside, inside]), is_share, options.seed)
        if comparison is None:  # An AUC, where every item has one label.
            parts[name] = EstimatedDifference.unknown(int(inside.sum()))
            continue
        own = [end[inside] if len(end) == len(inside) else end for end in ends or ()]
        parts[name] = from_items(comparison, (own[0], own[1]) if own else None, options.sequential)
    return parts


def _each_of(count: int, confidence: float) -> float:
    """Bonferroni: the confidence of each interval, if all are to hold together."""
    return 1 - (1 - confidence) / count


def _figures(difference: EstimatedDifference, margin: float, confidence: float) -> dict[str, Any]:
    low, high = difference.interval(confidence)
    return {
        "status": difference.status(margin, confidence),
        "difference": finite_or_none(difference.value),
        "low": finite_or_none(low),
        "high": finite_or_none(high),
        "candidate_score": finite_or_none(difference.scores[0]),
        "baseline_score": finite_or_none(difference.scores[1]),
        "items": difference.items,
        "items_needed": difference.items_needed(margin, confidence),
    }


def _items_for_all(overall: int | None, items: int | None, required: Sequence[Slice]) -> int | None:
    """A slice gets only its share of any further items."""
    if overall is None or items is None or any(entry.items_needed is None for entry in required):
        return None
    return max([overall, *(-(-(entry.items_needed or 0) * items // entry.items) for entry in required)])


def _slice_findings(slices: Sequence[Slice], options: CompareOptions) -> list[Finding]:
    names = [entry.name for entry in slices if entry.status == "inconclusive"]
    message = f"Too few items to tell in {len(names):,} of {pluralize(len(slices), 'slice')}: {join_names(names)}."
    if not options.require_slices:
        message += " The candidate could be worse there. With --require-slices that blocks a pass."
    return [Finding("slices-unsettled", message, "warning", {"slices": len(names)})] * bool(names)


def _changes(scores: ItemScores, groups: Groups | None) -> pl.DataFrame:
    """Items that changed, the largest loss first, then the worst slice. A failure counts as the worst score."""
    ends = extremes(scores) if scores.is_mean else None
    values = filled(scores, ends[0]) if ends else scores.values
    # For F1 and AUC the values say whether the class is right, and a failure is not.
    values = np.nan_to_num(values) if scores.is_share else values
    columns = {
        "item": scores.items,
        **({"slice": pl.Series(groups.names).gather(groups.codes)} if groups else {}),
        "baseline": scores.values[:, 1],
        "candidate": scores.values[:, 0],
        "difference": (values[:, 0] - values[:, 1]) * (-1 if scores.lower_is_better else 1),
    }
    order = [pl.col("difference"), *[pl.col("difference").mean().over("slice")] * bool(groups)]
    items = pl.DataFrame(columns, nan_to_null=True).sort(order, maintain_order=True)
    return items.filter(pl.col("difference").abs() > 1e-12)


def _regressions(worse: pl.DataFrame) -> tuple[Regression, ...]:
    return tuple(Regression(**row) for row in worse.head(_REGRESSIONS_LISTED).drop("difference").to_dicts())


def _cost(spent: Spending, confidence: float) -> Cost:
    (new, old, increase), (low, high) = spent.means, map(finite_or_none, spent.intervals[2](confidence))
    return Cost(name=spent.name, candidate=new, baseline=old, increase=increase, low=low, high=high)


def _intervals(
    overall: EstimatedDifference, slices: Sequence[EstimatedDifference], costs: Sequence[Spending]
) -> Iterator[tuple[FigurePath, IntervalAt]]:
    parts: dict[FigurePath, EstimatedDifference] = {("slices", place): part for place, part in enumerate(slices)}
    for path, part in (((), overall), *parts.items()):
        yield (*path, "difference"), part.interval
        yield (*path, "candidate_score"), partial(part.score_interval, 0)
        yield (*path, "baseline_score"), partial(part.score_interval, 1)
    for place, spent in enumerate(costs):
        for name, interval in zip(("candidate", "baseline", "increase"), spent.intervals, strict=True):
            yield ("costs", place, name), interval
