"""Rules that turn scores on tasks into a ranking of the models."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from suffice.tables._results.shapes import Booleans, Floats, Integers

BENCHBENCH_TIE = 1e-8
RELATIVE_TIE = 1e-11
"""By default only rounding error makes a tie, whatever the unit of the scores."""
CARDINAL = ("mean", "iqm")
_WORK = 60_000_000
"""Roughly the arithmetic steps that one pass over subsets of tasks may take."""
_MOST_SUBSETS = 2**15
EXACT_MODELS = 12
_PASSES = 8


def tie_width(scores: Floats) -> Floats:
    return np.asarray(RELATIVE_TIE * np.abs(np.nan_to_num(scores)).max(axis=-1, keepdims=True))


def ranks_of(scores: Floats, tie: float | None = None) -> Floats:
    """Along the last axis, 1 is the highest. Neighbours within `tie` share their mean place; NaN stays NaN."""
    order = np.argsort(-scores, axis=-1, kind="stable")
    ordered = np.take_along_axis(scores, order, axis=-1)
    starts = ~(-np.diff(ordered, axis=-1, prepend=np.inf) <= (tie_width(scores) if tie is None else tie))
    places = np.arange(1.0, scores.shape[-1] + 1)
    first = np.maximum.accumulate(np.where(starts, places, 0), axis=-1)
    last = np.minimum.accumulate(np.where(np.roll(starts, -1, axis=-1), places, np.inf)[..., ::-1], axis=-1)[..., ::-1]
    ranks = np.empty(scores.shape)
    np.put_along_axis(ranks, order, (first + last) / 2, axis=-1)
    return np.where(np.isnan(scores), np.nan, ranks)


def firsts(ranks: Floats) -> Booleans:
    return np.asarray(ranks == np.fmin.reduce(ranks, axis=-1, keepdims=True))


@dataclass(frozen=True)
class Contest:
    """Models by tasks, with higher better and NaN for a gap."""

    values: Floats
    benchbench: bool = False

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any())

    @property
    def everything(self) -> Booleans:
        return np.ones(self.values.shape[1], bool)

    @cached_property
    def _levels(self) -> Floats:
        """Tasks by models, where equal means tied."""
        return -ranks_of(self.values.T, 0.0 if self.benchbench else None)

    def ranks(self, scores: Floats) -> Floats:
        return ranks_of(scores, BENCHBENCH_TIE if self.benchbench else None)

    def wins(self, tasks: Booleans) -> Floats:
        """On how many of the tasks each model is strictly better than each other."""
        wins = np.zeros((len(self.values),) * 2, np.int16)
        for levels in self._levels[tasks].astype(np.float32):
            wins += levels[:, None] > levels
        return wins.astype(float)

    def shared(self, tasks: Booleans) -> Floats:
        known = (~np.isnan(self.values[:, tasks])).astype(float)
        return np.asarray(known @ known.T)

    def points(self, rule: str, tasks: Booleans) -> Floats:
        """What each model earns against each other. By default a pair that shares no task is a tie."""
        wins = self.wins(tasks)
        if rule == "copeland":
            return np.sign(wins - wins.T)
        shared = np.maximum(self.shared(tasks), 1)
        points: Floats = wins / shared if self.benchbench else 0.5 + (wins - wins.T) / (2 * shared)
        np.fill_diagonal(points, 0)
        return points

    def per_task(self, rule: str) -> Floats | None:
        """Models by tasks, if the rule's score is the mean of these."""
        if self.has_gaps or rule not in ("mean", "win-rate", "borda"):
            return None
        if rule == "mean":
            return self.values
        if self.benchbench:
            below = [np.searchsorted(np.sort(levels), levels) for levels in self._levels]
            return np.asarray(np.array(below).T / len(self.values))
        return (len(self.values) + self._levels.T) / (len(self.values) - 1)

    def scores(self, rule: str, subsets: Booleans) -> Floats:
        """Subsets by models. A model with no score in a subset has NaN there."""
        sizes = subsets.sum(axis=1, keepdims=True)
        if (parts := self.per_task(rule)) is not None:
            scores: Floats = subsets @ parts.T / sizes
        else:
            scores = np.array([self._scores_on(rule, tasks) for tasks in subsets])
        return scores * sizes * self._rivals if rule == "borda" else scores

    def overall(self, rule: str) -> Floats:
        return np.asarray(self.scores(rule, self.everything[None])[0])

    def affordable(self, rule: str) -> int:
        """How many subsets to score: a count, not a time, so that results repeat."""
        models, tasks = self.values.shape
        if self.per_task(rule) is not None:
            cost = 20 * models
        elif rule == "iqm":
            cost = 5 * models * tasks + 5000
        else:
            cost = (models**2 * (tasks // 8 + 2) + 10_000) * (5 if rule == "kemeny" else 1)
        return min(_MOST_SUBSETS, _WORK // cost)

    @property
    def _rivals(self) -> int:
        return len(self.values) - (not self.benchbench)

    def _scores_on(self, rule: str, tasks: Booleans) -> Floats:
        values = self.values[:, tasks]
        if rule in CARDINAL:
            cut = values.shape[1] // 4 if rule == "iqm" else 0
            scores = np.sort(values, axis=1)[:, cut : values.shape[1] - cut].mean(axis=1)
            return np.where(np.isnan(values).any(axis=1), np.nan, scores)
        present = ~np.isnan(values).all(axis=1)
        if rule == "kemeny":
            scores = np.full(len(values), np.nan)
            scores[present] = kemeny_scores(self.wins(tasks)[np.ix_(present, present)])[0]
            return np.asarray(scores)
        scores = self.points(rule, tasks).sum(axis=1) / (1 if rule == "copeland" else self._rivals)
        return np.where(present, scores, np.nan)


def condorcet(wins: Floats) -> tuple[int | None, list[Integers]]:
    """The model that beats every other on most tasks, if any, and the groups that beat each other in circles."""
    beats = wins > wins.T
    unbeaten = np.flatnonzero(beats.sum(axis=1) == len(wins) - 1)
    labels = connected_components(beats, connection="strong")[1]
    cycles = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= 3)]
    return int(unbeaten[0]) if len(unbeaten) else None, sorted(
        cycles, key=lambda cycle: -beats[cycle].sum(axis=1).max()
    )


def kemeny_scores(wins: Floats) -> tuple[Floats, bool]:
    """Minus each model's place, and whether the order is proved best. All that can be first are tied there.

    Every best order keeps to the tiers, in which each model beats all of the later tiers by majority.
    """
    margins = wins - wins.T
    copeland = np.sign(margins).sum(axis=1)
    order = np.argsort(-copeland, kind="stable")
    counts = np.arange(1, len(order) + 1)
    ends = counts[np.cumsum(copeland[order]) == counts * (len(order) - counts)]
    places, exact = np.zeros(len(order)), True
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        tier = order[start:end]
        within = margins[np.ix_(tier, tier)]
        if not within.any():
            places[tier] = start
        elif len(tier) <= EXACT_MODELS:
            places[tier] = start + _best_places(within)
        else:
            places[tier], exact = start + _good_places(within), False
    return -places, exact


@cache
def _sets(models: int) -> tuple[Integers, list[Integers]]:
    members = (np.arange(2**models)[:, None] >> np.arange(models)) & 1
    return members, [np.flatnonzero(members.sum(axis=1) == size) for size in range(1, models + 1)]


def _best_places(margins: Floats) -> Floats:
    """Dynamic programming over sets of models. Those that can equally well come next share a place."""
    members, by_size = _sets(len(margins))
    bits = 1 << np.arange(len(margins))
    gains = np.where(members, members @ margins.T, -np.inf)
    best = np.zeros(len(members))
    for sets in by_size:
        best[sets] = (gains[sets] + best[sets[:, None] ^ bits]).max(axis=1)
    places, left = np.zeros(len(margins)), len(members) - 1
    while left:
        next_up = gains[left] + best[left ^ bits] == best[left]
        places[next_up] = len(margins) - members[left].sum()
        left ^= int(bits[next_up].sum())
    return places


def _good_places(margins: Floats) -> Floats:
    """Move one model at a time to its best place, until none gains."""
    order = list(range(len(margins)))
    for _ in range(_PASSES):
        before = order.copy()
        for model in before:
            at = order.index(model)
            del order[at]
            losses = np.concatenate([[0], np.cumsum(margins[model, order])])
            order.insert(at if losses[at] == losses.min() else int(losses.argmin()), model)
        if order == before:
            break
    places = np.argsort(order).astype(float)
    ordered = margins[np.ix_(order, order)]
    places[np.array(order)[np.tril(ordered).sum(axis=1) == 0]] = 0  # These could go first at no cost.
    return places
