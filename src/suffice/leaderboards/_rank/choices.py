"""Whether one comparison survives other reasonable analyses (a specification curve)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._result import IntervalAt
from suffice.leaderboards._rank.comparison import ModelComparison
from suffice.leaderboards._rank.from_items import columns_of, compare_items
from suffice.leaderboards._rank.result import Analysis, Choices
from suffice.stats._arrays import Floats, finite_or_none
from suffice.stats._means import cluster_sums, weighted
from suffice.stats._metrics import ACCURACY, AUC, BRIER, COST, F1, LOG_LOSS, MAE, RMSE
from suffice.tables._names import split_list
from suffice.tables._results.columns import Reader
from suffice.tables._results.options import Layout
from suffice.tables._results.read import opened, shaped
from suffice.tables._results.shapes import ItemScores

_RECORDED = ("metric", "filter", "split")
_FOR_CLASSES = (ACCURACY, F1, AUC, LOG_LOSS, BRIER, COST)
_FOR_MEASUREMENTS = (MAE, RMSE)
_MOST_ANALYSES = 1_000
_SWAPS = 9_999
_SWAP_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class AnalysisGrid:
    """The rows of every analysis, and what tells the analyses apart."""

    reader: Reader
    layout: Layout
    columns: list[str]
    by_metric: bool
    """Whether the metric varies too: over those that predictions allow, or over several --score columns."""

    @classmethod
    def open(cls, source: Any, layout: Layout, patterns: Sequence[str]) -> "AnalysisGrid":
        names = split_list(patterns, ())
        varying = [name for name in _RECORDED if name in names]
        reader, layout = opened(source, layout.recording(dict.fromkeys(varying)), varying)
        by_metric = "metric" in names and bool(layout.truth or not reader.table.has("metric"))
        rest = [name for name in names if not (by_metric and name == "metric")]
        return cls(reader, layout, reader.table.select(rest, "--choices") if rest else [], by_metric)

    def cells(self) -> Iterator[tuple[dict[str, str], ItemScores]]:
        keys = pl.DataFrame({name: self.reader.text([name]).fill_null("empty") for name in self.columns})
        combinations = keys.unique().sort(self.columns).rows() if self.columns else [()]
        if len(combinations) > _MOST_ANALYSES:
            raise InputError(f"--choices gives {len(combinations):,} analyses; the limit is {_MOST_ANALYSES:,}.")
        for values in combinations:
            choice = dict(zip(self.columns, values, strict=True))
            for metric, layout in self._layouts():
                reader = Reader(self.reader.table)
                if choice:
                    wanted = pl.all_horizontal(pl.col(n).eq(v) for n, v in zip(keys.columns, values, strict=True))
                    reader.keep(keys.select(wanted).to_series(), "another choice")
                try:
                    scores = shaped(reader, replace(layout, models=layout.models if not layout.model else None))
                except InputError:
                    if layout.truth and metric:
                        continue  # This metric does not fit these predictions.
                    raise
                if not isinstance(scores, ItemScores):
                    raise InputError("--choices needs each model's score on each item.")
                is_for_scores = metric and scores.scoring and scores.scoring.needs_scores
                if not (is_for_scores and scores.predictions and not scores.predictions.are_scores):
                    yield choice | ({"metric": metric} if metric else {}), scores

    def _layouts(self) -> list[tuple[str, Layout]]:
        layout = self.layout
        if not self.by_metric:
            return [("", layout)]
        if layout.truth:
            usual = shaped(Reader(self.reader.table), layout)
            is_measured = isinstance(usual, ItemScores) and usual.scoring and usual.scoring.needs == "measurements"
            usual_metrics = _FOR_MEASUREMENTS if is_measured else _FOR_CLASSES
            tried = {metric.name: metric.name for metric in usual_metrics if metric is not COST or layout.miss_cost}
            tried.setdefault(usual.metric, layout.metric or usual.metric)
            return [(name, replace(layout, metric=metric)) for name, metric in tried.items()]
        names = self.reader.table.select(layout.score, "--score") if layout.score else []
        if len(names) < 2:
            raise InputError("--choices metric needs --truth, a column 'metric', or several --score columns.")
        losses = self.reader.table.select(layout.losses, "--losses") if layout.losses else []
        return [(n, replace(layout, score=[n], lower_is_better=layout.lower_is_better or n in losses)) for n in names]


def across_choices(
    grid: AnalysisGrid, pair: Sequence[str], picked_from: int | None, drop_failed: bool, confidence: float, seed: int
) -> tuple[Choices, list[Finding]]:
    """`picked_from` is how many pairs the data chose this one from, if it did; the levels allow for that."""
    is_named, pairs_seen = picked_from is None, picked_from or 1
    level, lacking, repeats = (1 - confidence) / pairs_seen, 0, 0
    analyses: list[tuple[Analysis, IntervalAt]] = []
    gaps: list[dict[str, float]] = []
    tests: list[tuple[float, bool]] = []
    cannot_swap = False
    for choice, scores in grid.cells():
        both = scores.only([scores.models.index(name) for name in pair if name in scores.models])
        complete = np.asarray(~np.isnan(both.values).any(axis=1))
        if len(both.models) < 2 or not complete.any():
            lacking += 1
            continue
        sign, comparison = -1 if both.lower_is_better else 1, compare_items(both, drop_failed, seed)
        by_unit = _gaps_by_unit(both.take(complete), sign)
        if by_unit in gaps:
            repeats += 1
            continue
        gaps.append(by_unit)
        interval = partial(_advantage_limits, comparison, pairs_seen)
        low, high = map(finite_or_none, interval(confidence))
        advantage, items = sign * float(comparison.differences[0]) + 0.0, int(comparison.pair_items[0])
        tests.append((float(comparison.p_values[0]), advantage > 0))
        # Swapping items knows nothing of failures or of runs.
        cannot_swap |= (not drop_failed and bool(both.incomplete.any())) or both.by_run is not None
        size = sum(by_unit.values())
        analysis = Analysis(choice=choice, advantage=advantage, low=low, high=high, standardised=size, items=items)
        analyses.append((analysis, interval))
    if not analyses:
        raise InputError("--choices: no analysis has both models on the same items. Check --compare.")
    p_value = None if cannot_swap else _curve_p_value(gaps, seed)
    # Among many analyses, chance alone would give a win to each side.
    reverses = len({for_a for p, for_a in tests if p <= level / len(tests)}) == 2
    analyses.sort(key=lambda entry: entry[0].standardised)
    summary = _summary(pair, [entry[0] for entry in analyses], p_value and min(1, p_value * pairs_seen), reverses)
    summary = replace(summary, _limits=tuple(entry[1] for entry in analyses), _is_named=is_named)
    notes: dict[str, tuple[int, str, Any]] = {
        "choices-skipped": (lacking, "had no items with both models", "warning"),
        "choices-repeated": (repeats, "gave the same results as another, and would only stuff the vote", "info"),
    }
    return summary, [
        Finding(code, f"Left out: {pluralize(count, 'analysis', 'analyses')} that {why}.", severity)
        for code, (count, why, severity) in notes.items()
        if count
    ]


def _advantage_limits(comparison: ModelComparison, pairs_seen: int, confidence: float) -> tuple[float, float]:
    low, high = (float(end[0]) for end in comparison.limits((1 - confidence) / pairs_seen))
    return (-high, -low) if comparison.lower_is_better else (low, high)


def _gaps_by_unit(scores: ItemScores, sign: int) -> dict[str, float]:
    """Each item's or cluster's advantage, on a scale that swapping the models leaves alone."""
    columns = columns_of(scores, scores.inputs, False)
    gaps = sign * cluster_sums(weighted(columns.contributions @ [1, -1], columns.weights), columns.clusters)
    if np.isnan(gaps).any():
        raise InputError(f"--choices needs the spread of {scores.metric}, which these items do not show. Leave it out.")
    gaps = (gaps / (np.linalg.norm(gaps) or 1)).round(12)
    return dict(zip(scores.clusters.names if scores.clusters else scores.items, gaps.tolist(), strict=True))


def _curve_p_value(gaps: list[dict[str, float]], seed: int) -> float | None:
    """Swap the models unit by unit, in the same way in every analysis, and compare the median advantage."""
    units = sorted({unit for by_unit in gaps for unit in by_unit})
    if len(units) < 2:
        return None
    matrix: Floats = np.array([[by_unit.get(unit, 0.0) for unit in units] for by_unit in gaps])
    observed, rng, reached = abs(np.median(matrix.sum(axis=1))), np.random.default_rng(seed), 0
    for part in np.array_split(np.arange(_SWAPS), 1 + _SWAPS * len(units) // _SWAP_CELLS_AT_ONCE):
        signs = 1 - 2.0 * rng.integers(2, size=(len(units), len(part)), dtype=bool)
        reached += int((np.abs(np.median(matrix @ signs, axis=0)) >= observed - 1e-9).sum())
    return (1 + reached) / (1 + _SWAPS)


def _summary(pair: Sequence[str], analyses: list[Analysis], p_value: float | None, reverses: bool) -> Choices:
    for_a = float(np.mean([analysis.low is not None and analysis.low > 0 for analysis in analyses]))
    for_b = float(np.mean([analysis.high is not None and analysis.high < 0 for analysis in analyses]))
    swings = {}
    for name in analyses[0].choice:
        levels = {analysis.choice[name] for analysis in analyses}
        means = [
            np.mean([analysis.standardised for analysis in analyses if analysis.choice[name] == level])
            for level in levels
        ]
        swings[name] = float(np.ptp(means))
    one_scale = len({analysis.choice.get("metric") for analysis in analyses}) == 1
    return Choices(
        a=pair[0],
        b=pair[1],
        status="survives" if 1 in (for_a, for_b) else "reverses" if reverses else "unsettled",
        analyses=tuple(analyses),
        share_for_a=for_a,
        share_for_b=for_b,
        median_advantage=float(np.median([analysis.advantage or 0.0 for analysis in analyses])) if one_scale else None,
        most_influential=max(swings, key=swings.__getitem__) if any(swings.values()) else None,
        p=p_value,
    )
