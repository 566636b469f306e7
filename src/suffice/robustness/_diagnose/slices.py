"""The rows on which a model does worst: chosen on one half of the table, and scored on the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import format_value, pluralize
from suffice.robustness._context import EvaluationContext
from suffice.robustness._sample import Cells, Texts
from suffice.robustness._scoring import Scorer
from suffice.robustness._stress.result import Slice
from suffice.robustness._text import described_columns
from suffice.stats._arrays import Booleans, Floats, Integers, finite_or_none
from suffice.stats._means import Estimate
from suffice.stats._splitting import group_folds

_MOST_SLICES = 5
_FEWEST_ROWS = 10
_BINS = 10
_PAIRED = 3


@dataclass(frozen=True)
class _Column:
    """A column's rows in bins, of which 0 is for empty cells. A candidate runs from a `first` bin to a `last`."""

    name: str
    bins: Integers
    first: Integers
    last: Integers
    describe: Callable[[int, int], str]


@dataclass(frozen=True)
class _Choice:
    column: str
    condition: str
    members: Booleans
    strength: float


def worst_slices(
    context: EvaluationContext, stressed: Sequence[Floats | None] | None
) -> tuple[tuple[Slice, ...], list[Finding]]:
    """`stressed` holds, for each model, each row's mean score over the perturbations."""
    clean, scorer = context.dataset.clean, context.scorer
    units = np.arange(len(clean)) if scorer.clusters is None else scorer.clusters
    choosing = group_folds(units, 2, context.rng("slices")) == 0
    if not clean.columns:
        return (), []
    if min(choosing.sum(), (~choosing).sum()) < 2 * _FEWEST_ROWS:
        return (), [Finding("too-few-for-slices", "There are too few rows or clusters to look for weak slices.")]
    columns = [_binned(name, cells, choosing) for name, cells in described_columns(clean).items()]
    chosen: list[tuple[str, Literal["clean", "stress"], Floats, _Choice]] = []
    for place, predictor in enumerate(context.predictors):
        both: dict[Literal["clean", "stress"], Floats | None] = {
            "clean": scorer.per_row(predictor.clean, clean.truth),
            "stress": None if stressed is None else stressed[place],
        }
        for under, scores in both.items():
            if scores is not None:
                scores = scores if clean.kept is None else np.where(clean.kept, scores, np.nan)
                choices = _choose(columns, scores if scorer.is_loss else -scores, choosing & np.isfinite(scores))
                chosen += [(predictor.name, under, scores, choice) for choice in choices]
    strict = 1 - (1 - context.confidence) / max(len(chosen), 1)
    entries = tuple(_scored(context, *candidate, held=~choosing, strict=strict) for candidate in chosen)
    return entries, _findings(context, entries)


def _binned(name: str, cells: Cells, choosing: Booleans) -> _Column:
    shown = name.strip()
    if isinstance(cells, Texts):
        each, labels = (
            np.arange(len(cells.labels) + 1),
            ["empty", *(format_value(label).strip() for label in cells.labels)],
        )
        return _Column(name, cells.codes + 1, each, each, lambda first, _: f"{shown} is {labels[first]}")
    seen = cells[choosing & np.isfinite(cells)]
    edges = np.unique(seen)
    if len(edges) > 2 * _BINS:
        edges = np.unique(np.quantile(seen, np.linspace(0, 1, _BINS + 1)[1:], method="lower"))
    edges = edges[:-1]
    top, bins = len(edges) + 1, np.where(np.isnan(cells), 0, np.searchsorted(edges, cells) + 1)

    def describe(first: int, last: int) -> str:
        if not first or (first, last) == (1, top):
            return f"{shown} is {'not ' if first else ''}empty"
        held = cells[(bins >= first) & (bins <= last)]
        if held.min() == held.max():
            return f"{shown} is {format_value(float(held[0]))}"
        if last == top:
            return f"{shown} > {edges[first - 2]:.6g}"
        return f"{f'{edges[first - 2]:.6g} < ' if first > 1 else ''}{shown} <= {edges[last - 1]:.6g}"

    first, last = np.triu_indices(top)
    return _Column(name, bins, np.append(0, first + 1), np.append(0, last + 1), describe)


def _choose(columns: Sequence[_Column], losses: Floats, rows: Booleans) -> list[_Choice]:
    """Each column's most clearly worse slice, and overlaps of the best ones where those are clearer still."""
    total = int(rows.sum())
    if not total or np.ptp(losses[rows]) == 0:
        return []
    excess = losses[rows] - losses[rows].mean()

    def strength(sums: Floats, counts: Floats) -> Floats:
        is_fit = (counts >= _FEWEST_ROWS) & (total - counts >= _FEWEST_ROWS)
        return np.where(is_fit, sums / np.sqrt(np.maximum(counts * (total - counts), 1)), 0)

    singles = []
    for column in columns:
        bins, size = column.bins[rows] + 1, int(column.last.max()) + 2
        running = [np.bincount(bins, weights, size).cumsum(dtype=float) for weights in (excess, None)]
        strengths = strength(*(totals[column.last + 1] - totals[column.first] for totals in running))
        if strengths[best := strengths.argmax()] > 0:
            singles.append((float(strengths[best]), column, int(column.first[best]), int(column.last[best])))
    choices = [
        _Choice(column.name, column.describe(first, last), (column.bins >= first) & (column.bins <= last), value)
        for value, column, first, last in sorted(singles, key=lambda single: -single[0])[:_MOST_SLICES]
    ]
    for one, other in combinations(choices[:_PAIRED], 2):
        members = one.members & other.members
        value = float(strength(excess[members[rows]].sum(), members[rows].sum()))
        if value > 1.1 * one.strength:
            names = f"{one.column} and {other.column}"
            choices.append(_Choice(names, f"{one.condition} and {other.condition}", members, value))
    return sorted(choices, key=lambda choice: -choice.strength)[:_MOST_SLICES]


def _estimate(scorer: Scorer, scores: Floats, rows: Booleans) -> Estimate:
    return scorer.on(rows).mean_of(scores[rows]) if rows.any() else Estimate(np.nan)


def _scored(
    context: EvaluationContext,
    model: str,
    under: Literal["clean", "stress"],
    scores: Floats,
    choice: _Choice,
    *,
    held: Booleans,
    strict: float,
) -> Slice:
    inside, outside = (held & np.isfinite(scores) & side for side in (choice.members, ~choice.members))
    estimate, rest = (_estimate(context.scorer, scores, rows) for rows in (inside, outside))
    # Intervals that do not meet show a difference even where the two sides share clusters.
    worse, better = (estimate, rest) if context.scorer.is_loss else (rest, estimate)
    ceiling = 0.0 if better.value == 0 and context.scorer.upper_bound is None else better.interval(strict)[1]
    low, high = estimate.interval(context.confidence)
    return Slice(
        model=model,
        under=under,
        condition=choice.condition,
        column=choice.column,
        rows=int(inside.sum()),
        value=finite_or_none(estimate.value),
        low=finite_or_none(low),
        high=finite_or_none(high),
        rest=finite_or_none(rest.value),
        _intervals={"value": estimate.interval, "rest": rest.interval},
        confirmed=bool(min(inside.sum(), outside.sum()) >= _FEWEST_ROWS and worse.interval(strict)[0] > ceiling),
    )


def _findings(context: EvaluationContext, entries: Sequence[Slice]) -> list[Finding]:
    findings = []
    for predictor in context.predictors:
        weak = tuple(
            dict.fromkeys(slice_.condition for slice_ in entries if slice_.confirmed and slice_.model == predictor.name)
        )
        if weak:
            message = f"{predictor.name} does worse on {pluralize(len(weak), 'slice')} than on the other rows."
            findings.append(Finding("weak-slices", message, details={"count": len(weak)}, examples=weak[:3]))
    scorer = context.scorer
    if entries and not scorer.metric.is_itemwise:
        if scorer.labels:
            stand_in = "error rate" if scorer.is_loss else "accuracy"
        else:
            stand_in = "absolute error" if scorer.is_loss else "negated absolute error"
        name = scorer.name if scorer.metric.function else scorer.name.upper()
        message = f"Slices are scored by {stand_in}, since a single row has no {name}."
        findings.append(Finding("slices-by-accuracy", message))
    return findings
