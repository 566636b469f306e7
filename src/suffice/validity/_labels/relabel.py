"""Whether a ranking of models survives other labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._intervals import wilson
from suffice.stats._means import Estimate
from suffice.stats._ranks import kendall_tau
from suffice.validity._evidence import ConfidenceSet, OrderChange, SettledAt, between, settled_pairs
from suffice.validity._labels.consensus import Labelling, mean_ratings
from suffice.validity._labels.result import RankingStability, Relabelling
from suffice.validity._labels.votes import Votes

_REDRAWS = 200


@dataclass(frozen=True)
class ModelScores:
    """The models' accuracies, or mean absolute errors, by labelling. The first labelling is the reference."""

    scores: dict[str, list[Estimate]]
    ranking: RankingStability | None
    lacking: int
    """Rated items that were left out, since some model has no prediction."""
    settled: SettledAt | None = None
    """By the reference."""
    intervals: dict[FigurePath, IntervalAt] = field(default_factory=dict)
    confidence_sets: dict[FigurePath, ConfidenceSet] = field(default_factory=dict)


def score_models(votes: Votes, labellings: Sequence[Labelling], confidence: float, seed: int) -> ModelScores:
    columns = votes.predictions.T
    losses = {
        labelling.name: np.column_stack([labelling.distance_to(votes, column) for column in columns])
        for labelling in labellings
    }
    if votes.values is not None:
        off = np.abs(np.append(votes.values, np.nan)[votes.predictions] - mean_ratings(votes)[:, None])
        losses = {
            ("mean" if name == "majority" else name): (off if name == "majority" else loss)
            for name, loss in losses.items()
        }
    items = np.flatnonzero(~np.any([np.isnan(loss).any(axis=1) for loss in losses.values()], axis=0))
    losses = {name: loss[items] for name, loss in losses.items()}
    lacking = int((votes.predictions < 0).any(axis=1).sum()) if votes.values is not None else 0
    scores = {
        name: [votes.mean(1 - column if votes.values is None else column, items) for column in loss.T]
        for name, loss in losses.items()
    }
    by_reference = _settled(votes, next(iter(losses.values())), items) if len(items) else None
    if votes.truth is None:  # A single vote is the same under every labelling, so it tests nothing.
        is_relabelled = votes.sizes[items] > 1
        items, losses = items[is_relabelled], {name: loss[is_relabelled] for name, loss in losses.items()}
    if len(columns) < 2 or not len(items):
        return ModelScores(scores, None, lacking, by_reference)

    means = {name: loss.mean(axis=0).round(12) for name, loss in losses.items()}
    reference, *others = losses
    orders = {name: np.sign(mean[None, :] - mean[:, None]) for name, mean in means.items()}
    tests = {name: _settled(votes, loss, items) for name, loss in losses.items()}
    settled = {name: test(1 - (1 - confidence) / len(tests)) for name, test in tests.items()}
    before, leaders = settled[reference], means[reference] == means[reference].min()
    changes = tuple(
        Relabelling(
            labels=name,
            kendall_tau=kendall_tau(means[reference], means[name]),
            leader_stays=bool((leaders & (means[name] == means[name].min())).any()),
            swapped_pairs=int(((orders[reference] > 0) & (orders[name] < 0)).sum()),
            settled_pairs_lost=int((before & (orders[name] <= 0)).sum()),
            reversed_pairs=int((before & settled[name].T).sum()),
        )
        for name in others
    )
    overturned = any((settled[name] & (orders[reference] < 0)).any() for name in others)
    status = (
        "survives"
        if before.any() and not overturned and not any(change.settled_pairs_lost for change in changes)
        else "unsettled"
    )
    ranking = RankingStability(
        status="reverses" if any(change.reversed_pairs for change in changes) else status,
        reference=reference,
        items=len(items),
        pairs=math.comb(len(columns), 2),
        settled_pairs=int(before.sum()),
        leader_keeps_first=_redraws(votes, items, leaders, seed),
        relabellings=changes,
    )
    statuses: dict[FigurePath, ConfidenceSet] = {("ranking", "status"): partial(_statuses, before, [*tests.values()])}
    return ModelScores(scores, ranking, lacking, by_reference, _intervals(ranking, tests), statuses)


def _settled(votes: Votes, losses: Floats, items: Integers) -> SettledAt:
    return settled_pairs(-losses, None if votes.clusters is None else votes.clusters[items])


def _statuses(claimed: Booleans, tests: Sequence[SettledAt], confidence: float) -> list[str]:
    """That no pair was seen to swap proves nothing: each `claimed` pair must be settled under every labelling."""
    reference, *others = (test(1 - (1 - confidence) / len(tests)) for test in tests)
    if any((reference & other.T).any() for other in others):
        return ["reverses"]
    if claimed.any() and all(other[claimed].all() for other in others):
        return ["survives"]
    return ["survives", "reverses", "unsettled"]


def _intervals(ranking: RankingStability, tests: dict[str, SettledAt]) -> dict[FigurePath, IntervalAt]:
    intervals: dict[FigurePath, IntervalAt] = {
        ("ranking", "settled_pairs"): between(ranking.settled_pairs, ranking.pairs),
        ("ranking", "leader_keeps_first"): partial(wilson, ranking.leader_keeps_first * _REDRAWS, _REDRAWS),
    }
    for place, relabelling in enumerate(ranking.relabellings):
        change = OrderChange(tests[ranking.reference], tests[relabelling.labels])
        figures = {"kendall_tau": change.kendall_tau, "leader_stays": change.leader_stays}
        figures |= dict.fromkeys(("swapped_pairs", "settled_pairs_lost", "reversed_pairs"), change.swaps)
        intervals |= {("ranking", "relabellings", place, name): interval for name, interval in figures.items()}
    return intervals


def _redraws(votes: Votes, items: Integers, leaders: np.ndarray, seed: int) -> float:
    """How often a leader comes first when each item takes one of its votes at random. Ties share the place."""
    counts, predictions = votes.counts[items], votes.predictions[items]
    ends, sizes = np.cumsum(counts.data), votes.sizes[items]
    starts, random, kept = np.cumsum(sizes) - sizes, np.random.default_rng(seed), 0.0
    for _ in range(_REDRAWS):
        drawn = counts.indices[np.searchsorted(ends, starts + np.floor(random.random(len(items)) * sizes), "right")]
        losses = votes.distance(predictions, drawn[:, None]).mean(axis=0).round(12)
        kept += float(leaders[losses == losses.min()].mean())
    return kept / _REDRAWS
