"""Whether a ranking of models survives other labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from suffice.stats._arrays import Floats, Integers
from suffice.stats._intervals import t_critical_value
from suffice.stats._means import Estimate, covariance_of_means
from suffice.stats._ranks import kendall_tau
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
    if votes.truth is None:  # A single vote is the same under every labelling, so it tests nothing.
        is_relabelled = votes.sizes[items] > 1
        items, losses = items[is_relabelled], {name: loss[is_relabelled] for name, loss in losses.items()}
    if len(columns) < 2 or not len(items):
        return ModelScores(scores, None, lacking)

    means = {name: loss.mean(axis=0).round(12) for name, loss in losses.items()}
    reference, *others = losses
    orders = {name: np.sign(mean[None, :] - mean[:, None]) for name, mean in means.items()}
    tests = math.comb(len(columns), 2) * len(losses)
    settled = {name: _settled(votes, loss, items, 1 - (1 - confidence) / tests) for name, loss in losses.items()}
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
    return ModelScores(scores, ranking, lacking)


def _settled(votes: Votes, losses: Floats, items: Integers, confidence: float) -> np.ndarray:
    """Whether each row's model beats each column's beyond chance."""
    covariance, df = covariance_of_means(losses, None if votes.clusters is None else votes.clusters[items])
    variances, means = np.diag(covariance), losses.mean(axis=0)
    # Two more items, one for each model, keep a handful of equal differences from looking certain.
    variance = np.maximum(variances[:, None] + variances - 2 * covariance, 0) + 2 * (np.ptp(losses) / len(items)) ** 2
    return np.asarray(means - means[:, None] > t_critical_value(confidence, df) * np.sqrt(variance))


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
