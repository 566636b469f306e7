"""The smallest change of tasks, or of their weights, that unseats the winner."""

import math

import numpy as np

from suffice.leaderboards._lottery.entrants import Leaderboard
from suffice.leaderboards._lottery.ranks import firsts
from suffice.leaderboards._lottery.result import Removal, Reweighting
from suffice.leaderboards._lottery.subsets import every_subset
from suffice.tables._results.shapes import Booleans, Floats


def fewest_removals(entrants: Leaderboard, leader: int, *, exact_rule: bool) -> Removal | None:
    parts = entrants.contest.per_task(entrants.rule)
    if parts is None:
        removal = _search(entrants, leader)
        return removal and Removal(removal.tasks, removal.winner, removal.proven and exact_rule)
    # Against any one rival, it is best to drop the tasks with the largest lead first.
    places = np.argsort(np.argsort(parts - parts[leader], axis=1, kind="stable"), axis=1)
    for count in range(1, parts.shape[1]):
        kept = places >= count
        leads = ((parts[leader] - parts) * kept).sum(axis=1)
        if leads.min() < 0 and (removal := _first_upset(entrants, leader, kept[[leads.argmin()]], proven=True)):
            return removal
    return None


def _first_upset(entrants: Leaderboard, leader: int, kept: Booleans, *, proven: bool) -> Removal | None:
    """Removing every task that the winner has a score on does not count as beating it."""
    ranks = entrants.contest.ranks(entrants.contest.scores(entrants.rule, kept))
    first = firsts(ranks)
    for subset in np.flatnonzero(~first[:, leader] & ~np.isnan(ranks[:, leader]))[:1]:
        tasks = tuple(task for task, stays in zip(entrants.tasks, kept[subset], strict=True) if not stays)
        return Removal(tasks, entrants.names[first[subset].argmax()], proven)
    return None


def _search(entrants: Leaderboard, leader: int) -> Removal | None:
    """Try all removals of one task, of two, and so on. Past the budget, aim at the nearest rivals."""
    contest, tasks = entrants.contest, len(entrants.tasks)
    budget, count = contest.affordable(entrants.rule), 1
    while count < tasks and (count == 1 or math.comb(tasks, count) <= budget):
        if removal := _first_upset(entrants, leader, ~every_subset(tasks, count), proven=True):
            return removal
        budget, count = budget - math.comb(tasks, count), count + 1
    rivals = np.argsort(-contest.overall(entrants.rule), kind="stable")[1:6]
    levels = contest.ranks(contest.values.T).T
    places = np.argsort(np.argsort(np.nan_to_num(levels[leader] - levels[rivals]), axis=1, kind="stable"), axis=1)
    for more in range(count, tasks):
        if removal := _first_upset(entrants, leader, places >= more, proven=more == count):
            return removal
    return None


def least_reweighting(entrants: Leaderboard, leader: int) -> Reweighting | None:
    """Exact for rules that average over tasks: move weight from the winner's best tasks to the rival's best one."""
    parts = entrants.contest.per_task(entrants.rule)
    if parts is None:
        return None
    best = None
    for rival, leads in enumerate(parts[leader] - parts):
        if leads.min() < -1e-11 * np.abs(leads).max():
            weights = _levelling_weights(leads)
            moved = float(weights.max() - 1 / len(leads))
            if best is None or moved < best.moved:
                named = dict(zip(entrants.tasks, weights.tolist(), strict=True))
                best = Reweighting(moved, entrants.names[rival], named)
    return best


def _levelling_weights(leads: Floats) -> Floats:
    weights, target = np.full(len(leads), 1 / len(leads)), leads.argmin()
    for source in np.argsort(-leads, kind="stable"):
        if leads[source] > leads[target]:
            moved = np.clip(weights @ leads / (leads[source] - leads[target]), 0, weights[source])
            weights[source] -= moved
            weights[target] += moved
    return weights
