"""Models' scores on clean items beside those on all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._figures import FigurePath
from suffice._core._result import Interval, IntervalAt
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import Estimate, mean_estimate
from suffice.tables._results.shapes import ItemScores
from suffice.validity._evidence import (
    RESULTS_INCOMPLETE,
    ConfidenceSet,
    OrderChange,
    between,
    could_stand_at,
    rank_interval,
    settled_pairs,
)
from suffice.validity._overlap.result import ModelOverlap, Ranking


@dataclass
class CleanComparison:
    models: list[ModelOverlap] = field(default_factory=list)
    ranking: Ranking | None = None
    favoured: int | None = None
    findings: list[Finding] = field(default_factory=list)
    intervals: dict[FigurePath, IntervalAt] = field(default_factory=dict)
    confidence_sets: dict[FigurePath, ConfidenceSet] = field(default_factory=dict)
    gate_blocker: str | None = None


def check_metric(scores: ItemScores) -> None:
    if not scores.is_mean:
        raise InputError(
            f"overlap compares means over items, which {scores.metric} is not. Use accuracy, brier or mae."
        )


def compare(
    scores: ItemScores, checked: NDArray[np.bool_], flagged: NDArray[np.bool_], confidence: float
) -> CleanComparison:
    found, values, is_share = CleanComparison(), scores.values, scores.is_share
    if is_share and (failed := int(scores.incomplete[checked].sum())):
        worst, lost = float(scores.lower_is_better), 0 if scores.lost is None else scores.lost
        values = np.where(scores.failed, worst, values * (1 - lost) + worst * lost)
        found.findings.append(Finding("failed-items", f"{pluralize(failed, 'empty score')} count as wrong.", "warning"))
    kept = checked & ~np.isnan(values).any(axis=1)
    if not kept.any():
        raise InputError("No item has both a text and every model's score. Choose fewer with --models.")
    if left := int((~kept).sum()):
        message = f"The scores leave out {pluralize(left, 'item')} without a text, or without some model's score."
        found.findings.append(Finding("items-not-compared", message, "warning", {"items": left}))
    if found.findings:
        found.findings.append(RESULTS_INCOMPLETE)
    values, flagged, sign = values[kept], flagged[kept], -1 if scores.lower_is_better else 1
    clusters = None if scores.cluster_codes is None else scores.cluster_codes[kept]

    def grouped(rows: NDArray[np.bool_]) -> Integers | None:
        return None if clusters is None else np.unique(clusters[rows], return_inverse=True)[1]

    def means(rows: NDArray[np.bool_]) -> list[Estimate]:
        groups, upper_bound = grouped(rows), 1.0 if is_share else None
        return [
            mean_estimate(column, groups, upper_bound=upper_bound) if len(column) else Estimate(math.nan)
            for column in values[rows].T
        ]

    overall, clean, dirty = means(flagged | True), means(~flagged), means(flagged)
    merit, clean_merit = (sign * np.round([mean.value for mean in part], 12) for part in (overall, clean))
    share, inflations = float(flagged.mean()), []
    settled = settled_pairs(sign * values, grouped(flagged | True))
    clean_settled = settled_pairs(sign * values[~flagged], grouped(~flagged)) if share < 1 else None
    for place, model in enumerate(np.argsort(-merit, kind="stable")):
        inflation = partial(_inflation, dirty[model], clean[model], sign * share)
        parts = {"all": overall[model], "clean": clean[model], "overlapping": dirty[model]}
        figures = {name: (mean.value, mean.interval) for name, mean in parts.items()}
        figures["inflation"] = (sign * (overall[model].value - clean[model].value), inflation)
        found.intervals |= {("models", place, name, "value"): interval for name, (_, interval) in figures.items()}
        found.confidence_sets["models", place, "model"] = could_stand_at(settled, scores.models, place)
        found.intervals["models", place, "rank"] = rank_interval(settled, int(model))
        if clean_settled:
            found.intervals["models", place, "clean_rank"] = rank_interval(clean_settled, int(model))
        inflations.append(inflation)
        model_scores = ModelOverlap(
            model=scores.models[model],
            rank=int((merit > merit[model]).sum()) + 1,
            clean_rank=None if share == 1 else int((clean_merit > clean_merit[model]).sum()) + 1,
            **{
                name: Interval(*(None if math.isnan(end) else float(end) for end in (value, *interval(confidence))))
                for name, (value, interval) in figures.items()
            },
        )
        found.models.append(model_scores)
    if clean_settled:
        found.intervals["favoured",] = partial(_favoured, inflations)
        found.favoured = int(_favoured(inflations, confidence)[0])
        if any(entry.inflation.low is None for entry in found.models):
            found.gate_blocker = "There are too few independent items to tell whether overlap raises the scores."
        if len(merit) > 1:
            found.ranking = _ranking(merit, clean_merit, clean_settled(confidence))
            change = OrderChange(settled, clean_settled)
            of_ranking = {
                "changes": change.any_swap,
                "leader_changes": change.leader_changes,
                "reversed_pairs": change.swaps,
                "settled_reversals": change.swaps,
            }
            # Without overlap, the two orders are one.
            found.intervals |= {("ranking", name): at if share else between(0, 0) for name, at in of_ranking.items()}
    return found


def _inflation(dirty: Estimate, clean: Estimate, factor: float, confidence: float) -> tuple[float, float]:
    """The flagged share times the gap between flagged and clean items, by Newcombe's way of joining intervals."""
    if factor == 0:
        return 0.0, 0.0
    (dirty_low, dirty_high), (clean_low, clean_high) = dirty.interval(confidence), clean.interval(confidence)
    gap = dirty.value - clean.value
    low = factor * (gap - math.hypot(dirty.value - dirty_low, clean_high - clean.value))
    high = factor * (gap + math.hypot(dirty_high - dirty.value, clean.value - clean_low))
    return (low, high) if factor > 0 else (high, low)


def _favoured(inflations: Sequence[IntervalAt], confidence: float) -> tuple[float, float]:
    """How many models are shown to gain, and how many may."""
    ends = [inflation(1 - (1 - confidence) / len(inflations)) for inflation in inflations]
    return sum(low > 0 for low, _ in ends), sum(not high <= 0 for _, high in ends)


def _ranking(merit: Floats, clean_merit: Floats, clean_settled: Booleans) -> Ranking:
    first, second = np.triu_indices(len(merit), 1)
    before, after = merit[first] - merit[second], clean_merit[first] - clean_merit[second]
    is_settled = (clean_settled | clean_settled.T)[first, second]
    return Ranking(
        changes=bool((np.sign(before) != np.sign(after)).any()),
        leader_changes=bool(((merit == merit.max()) != (clean_merit == clean_merit.max())).any()),
        reversed_pairs=int((before * after < 0).sum()),
        settled_reversals=int(((before * after < 0) & is_settled).sum()),
    )
