"""How the winner depends on the tasks: who wins on subsets, the least change that unseats it, and their diversity."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from suffice.leaderboards._lottery.leaderboard import Leaderboard
from suffice.leaderboards._lottery.result import Removal, Reweighting, SubsetSize
from suffice.leaderboards._lottery.rules import BENCHBENCH_TIE, Contest, firsts, ranks_of
from suffice.tables._results.shapes import Booleans, Floats

_FEWEST = 4
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Draws:
    shares: Floats
    """Of all non-empty subsets, for each model."""
    sizes: tuple[SubsetSize, ...]
    effective: float | None
    """The size of a plain random sample that is as good. None if every subset was scored."""


def every_subset(tasks: int, size: int) -> Booleans:
    chosen = np.array(list(itertools.combinations(range(tasks), size)))
    subsets = np.zeros((len(chosen), tasks), bool)
    np.put_along_axis(subsets, chosen, True, axis=1)
    return subsets


def credit(ranks: Floats) -> Floats:
    first = firsts(ranks)
    return np.asarray(first / np.maximum(first.sum(axis=-1, keepdims=True), 1))


def draw(contest: Contest, rule: str, leaders: Booleans, rng: np.random.Generator) -> Draws:
    """Score all subsets, or a sample of each size that is weighted by how many there are of that size."""
    models, tasks = contest.values.shape
    budget, total = contest.affordable(rule), 2**tasks - 1
    shares, sizes, variance = np.zeros(models), [], 0.0
    for size in range(1, tasks + 1):
        possible = math.comb(tasks, size)
        weight = possible / total
        allowed = max(_FEWEST, int(budget * (weight + 1 / tasks) / 2))
        complete = total <= 2 * budget or possible <= allowed or size == 1
        if complete:
            subsets = every_subset(tasks, size)
        else:
            subsets = rng.permuted(np.tile(np.arange(tasks) < size, (allowed, 1)), axis=1)
            variance += weight**2 / allowed
        ranks = contest.ranks(contest.scores(rule, subsets))
        won = credit(ranks).mean(axis=0)
        shares += weight * won
        lists = len(np.unique(np.argsort(ranks, axis=1, kind="stable")[:, :3], axis=0))
        sizes.append(SubsetSize(size, len(subsets), complete, int((won > 0).sum()), lists, _share(won[leaders].sum())))
    return Draws(np.array([_share(share) for share in shares]), tuple(sizes), 1 / variance if variance else None)


def _share(total: float) -> float:
    """Without the rounding error that would turn 'all' into 'nearly all'."""
    return 1.0 if total > 1 - 1e-13 else float(total)


def fewest_removals(leaderboard: Leaderboard, leader: int, *, exact_rule: bool) -> Removal | None:
    parts = leaderboard.contest.per_task(leaderboard.rule)
    if parts is None:
        removal = _search_removals(leaderboard, leader)
        return removal and Removal(removal.tasks, removal.winner, removal.proven and exact_rule)
    # Against any one rival, it is best to drop the tasks with the largest lead first.
    places = np.argsort(np.argsort(parts - parts[leader], axis=1, kind="stable"), axis=1)
    for count in range(1, parts.shape[1]):
        kept = places >= count
        leads = ((parts[leader] - parts) * kept).sum(axis=1)
        if leads.min() < 0 and (removal := _first_upset(leaderboard, leader, kept[[leads.argmin()]], proven=True)):
            return removal
    return None


def _first_upset(leaderboard: Leaderboard, leader: int, kept: Booleans, *, proven: bool) -> Removal | None:
    """Removing every task that the winner has a score on does not count as beating it."""
    ranks = leaderboard.contest.ranks(leaderboard.contest.scores(leaderboard.rule, kept))
    first = firsts(ranks)
    for subset in np.flatnonzero(~first[:, leader] & ~np.isnan(ranks[:, leader]))[:1]:
        tasks = tuple(task for task, stays in zip(leaderboard.tasks, kept[subset], strict=True) if not stays)
        return Removal(tasks, leaderboard.names[first[subset].argmax()], proven)
    return None


def _search_removals(leaderboard: Leaderboard, leader: int) -> Removal | None:
    """Try all removals of one task, of two, and so on. Past the budget, aim at the nearest rivals."""
    contest, tasks = leaderboard.contest, len(leaderboard.tasks)
    budget, count = contest.affordable(leaderboard.rule), 1
    while count < tasks and (count == 1 or math.comb(tasks, count) <= budget):
        if removal := _first_upset(leaderboard, leader, ~every_subset(tasks, count), proven=True):
            return removal
        budget, count = budget - math.comb(tasks, count), count + 1
    rivals = np.argsort(-contest.overall(leaderboard.rule), kind="stable")[1:6]
    levels = contest.ranks(contest.values.T).T
    places = np.argsort(np.argsort(np.nan_to_num(levels[leader] - levels[rivals]), axis=1, kind="stable"), axis=1)
    for more in range(count, tasks):
        if removal := _first_upset(leaderboard, leader, places >= more, proven=more == count):
            return removal
    return None


def least_reweighting(leaderboard: Leaderboard, leader: int) -> Reweighting | None:
    """Exact for rules that average over tasks: move weight from the winner's best tasks to the rival's best one."""
    parts = leaderboard.contest.per_task(leaderboard.rule)
    if parts is None:
        return None
    best = None
    for rival, leads in enumerate(parts[leader] - parts):
        if leads.min() < -1e-11 * np.abs(leads).max():
            weights = _levelling_weights(leads)
            moved = float(weights.max() - 1 / len(leads))
            if best is None or moved < best.moved:
                named = dict(zip(leaderboard.tasks, weights.tolist(), strict=True))
                best = Reweighting(moved, leaderboard.names[rival], named)
    return best


def _levelling_weights(leads: Floats) -> Floats:
    weights, target = np.full(len(leads), 1 / len(leads)), leads.argmin()
    for source in np.argsort(-leads, kind="stable"):
        if leads[source] > leads[target]:
            moved = np.clip(weights @ leads / (leads[source] - leads[target]), 0, weights[source])
            weights[source] -= moved
            weights[target] += moved
    return weights


def diversity(values: Floats) -> float | None:
    """One minus Kendall's W, corrected for ties. A task on which all are tied is left out: it has no order."""
    ranks = ranks_of(values.T)
    ranks = ranks[np.nanmax(ranks, axis=1) > np.nanmin(ranks, axis=1)]
    if len(ranks) < 2:
        return 0.0
    if np.isnan(ranks).any():
        return _from_pairs_of_tasks(ranks)
    centred = ranks - ranks.mean()
    return float(1 - (centred.sum(axis=0) ** 2).sum() / (len(ranks) * (centred**2).sum()))


def _from_pairs_of_tasks(ranks: Floats) -> float | None:
    """W is linear in the mean Spearman correlation, which needs only the models that two tasks share."""
    correlations, weights = [], []
    for first, second in itertools.combinations(range(len(ranks)), 2):
        one, other = ranks[first], ranks[second]
        both = ~np.isnan(one + other)
        if both.sum() > 1 and np.ptp(one[both]) and np.ptp(other[both]):
            correlations.append(np.corrcoef(ranks_of(one[both]), ranks_of(other[both]))[0, 1])
            weights.append(both.sum() - 1)
    if not weights:
        return None
    return float(np.clip((1 - 1 / len(ranks)) * (1 - np.average(correlations, weights=weights)), 0, 1))


def benchbench_diversity(values: Floats) -> float:
    """Gaps are filled from similar models, ranks are rounded down, and ties count as disagreement."""
    if np.isnan(values).any():
        from sklearn.impute import KNNImputer

        # Rounding picks among equally near neighbours, and depends on memory order. BenchBench's is by column.
        values = KNNImputer(n_neighbors=_NEIGHBOURS).fit_transform(np.asfortranarray(values))
    models, tasks = values.shape
    sums = np.floor(ranks_of(values.T, BENCHBENCH_TIE)).sum(axis=0)
    return float(1 - 12 * ((sums - sums.mean()) ** 2).sum() / (tasks**2 * (models**3 - models)))
