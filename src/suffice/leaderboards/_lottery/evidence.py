"""For gates: what a lottery's figures could truly be.

A table of totals is taken as given. Per-item scores are a sample, so only the orders of models that they show count.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.leaderboards._as_given import as_given, between
from suffice.leaderboards._lottery.leaderboard import Leaderboard
from suffice.leaderboards._lottery.noise import FEW_ITEMS, TaskErrors, some_subsets
from suffice.leaderboards._lottery.result import LotteryResult
from suffice.leaderboards._lottery.subsets import Draws
from suffice.stats._intervals import t_critical_value, wilson
from suffice.stats._ranks import tau_limits
from suffice.tables._results.shapes import Booleans, Floats

Intervals = dict[FigurePath, IntervalAt]
ConfidenceSets = dict[FigurePath, Callable[[float], Collection[str]]]
_MOST_SUBSETS = 4095


def of_totals(result: LotteryResult, draws: Draws) -> Intervals:
    """Only the sampling of subsets, and a search that was cut short, leave a figure open."""
    moved = result.sensitivity
    intervals = as_given((), result, "leader_share", "diversity")
    for at, winner in enumerate(result.winners):
        intervals |= as_given(("winners", at), winner, "share", "tasks_won", "rank")
    for at, task in enumerate(result.tasks):
        intervals |= as_given(("tasks", at), task, "kendall_tau")
    for name, outcome in result.rules.items():
        if outcome.exact and result.rules[result.rule].exact:
            intervals |= as_given(("rules", name), outcome, "kendall_tau")
    for at, sized in enumerate(result.sizes):
        if sized.complete:
            intervals |= as_given(("sizes", at), sized, "winners", "top_three_lists", "leader_share")
        else:
            intervals["sizes", at, "leader_share"] = partial(wilson, sized.leader_share * sized.subsets, sized.subsets)
            intervals["sizes", at, "winners"] = between(sized.winners, result.models)
            intervals["sizes", at, "top_three_lists"] = between(sized.top_three_lists, math.inf)
    if (size := draws.effective) is not None:
        intervals["leader_share",] = partial(wilson, result.leader_share * size, size)
        for at, winner in enumerate(result.winners):
            intervals["winners", at, "share"] = partial(wilson, winner.share * size, size)
    if moved.tau is not None:
        intervals["sensitivity", "tau"] = between(moved.tau, moved.tau if moved.proven else 1.0)
    if moved.proven:
        intervals |= as_given(("sensitivity",), moved, "max_rank_change")
    if result.reweighting:
        intervals |= as_given(("reweighting",), result.reweighting, "moved")
    return intervals


def of_items(
    result: LotteryResult, leaderboard: Leaderboard, task_errors: Sequence[TaskErrors], rng: np.random.Generator
) -> tuple[Intervals, ConfidenceSets]:
    intervals: Intervals = {}
    orders = _Orders(leaderboard, [task_errors[column] for column in leaderboard.columns], rng)
    if orders.df + 1 < FEW_ITEMS or np.isnan(leaderboard.contest.values).any():
        return intervals, {}
    names = leaderboard.names
    for at, winner in enumerate(result.winners):
        intervals["winners", at, "share"] = partial(orders.share, names.index(winner.model))
    for at in range(len(result.tasks)):
        intervals["tasks", at, "kendall_tau"] = partial(orders.tau, at)

    def could_win(winner: str, subset: Booleans, confidence: float) -> list[str]:
        leads = orders.shown(names.index(winner), subset[None], confidence)[:, 0]
        return [name for name, lead in zip(names, leads, strict=True) if lead <= 0]

    sets: ConfidenceSets = {}
    for place, name in enumerate(result.leaders):
        sets["leaders", place] = partial(could_win, name, leaderboard.contest.everything)
    for at, task in enumerate(result.tasks):
        for place, name in enumerate(task.winners):
            sets["tasks", at, "winners", place] = partial(could_win, name, np.arange(len(result.tasks)) == at)
    if len(result.leaders) == 1:
        intervals["leader_share",] = partial(orders.share, names.index(result.leaders[0]))
    return intervals, sets


class _Orders:
    """Which model is shown to beat which on a subset of the tasks, by paired intervals that hold together."""

    def __init__(self, leaderboard: Leaderboard, task_errors: Sequence[TaskErrors], rng: np.random.Generator) -> None:
        self._leaderboard, self._task_errors = leaderboard, task_errors
        self._models, self._tasks = leaderboard.contest.values.shape
        self._subsets = some_subsets(self._tasks, _MOST_SUBSETS, rng)
        self.df = min(len(task.clusters) for task in task_errors) - 1

    def shown(self, model: int, subsets: Booleans, confidence: float) -> Floats:
        """Rivals by subsets: 1 where the model is shown to be ahead, -1 where behind, and 0 elsewhere."""
        is_mean = self._leaderboard.rule == "mean"
        used = subsets.any(axis=0)
        tested = (subsets if is_mean else np.eye(self._tasks)[used]).astype(float)
        comparisons = math.comb(self._models, 2) * len(tested)
        critical = t_critical_value(1 - (1 - confidence) / comparisons, self.df)
        values = self._leaderboard.contest.values
        gaps = (values[model] - values) @ tested.T
        variances = np.array(
            [(tested @ self._covariance(model, rival) * tested).sum(1) for rival in range(self._models)]
        )
        margins = critical * np.sqrt(np.maximum(variances, 0)) + 1e-11 * np.abs(values).max()
        signs: Floats = np.sign(gaps) * (np.abs(gaps) > margins)
        # Under every rule, a model that is ahead on each task is ahead on them all.
        return signs if is_mean else np.trunc(signs @ subsets[:, used].T / subsets.sum(axis=1))

    def share(self, model: int, confidence: float) -> tuple[float, float]:
        """From the subsets that the model is shown to win, to those that it is not shown to lose."""
        count = len(self._subsets)
        is_sampled = count < 2**self._tasks - 1
        level = (1 + confidence) / 2 if is_sampled else confidence
        leads = np.delete(self.shown(model, self._subsets, level), model, axis=0)
        won, possible = int((leads > 0).all(axis=0).sum()), int((leads >= 0).all(axis=0).sum())
        if is_sampled:
            return wilson(won, count, level)[0], wilson(possible, count, level)[1]
        return won / count, possible / count

    def tau(self, task: int, confidence: float) -> tuple[float, float]:
        subsets = np.vstack([np.arange(self._tasks) == task, self._leaderboard.contest.everything])
        pairs = np.vstack([self.shown(model, subsets, confidence)[:model] for model in range(1, self._models)])
        return tau_limits(pairs[:, 0], pairs[:, 1])

    def _covariance(self, model: int, rival: int) -> Floats:
        """Of their gaps on the tasks, which clusters may link."""
        one, other = self._leaderboard.positions[[model, rival]]
        errors = np.concatenate([task.deviations[:, one] - task.deviations[:, other] for task in self._task_errors])
        clusters = np.concatenate([task.clusters for task in self._task_errors])
        tasks = np.repeat(np.arange(self._tasks), [len(task.clusters) for task in self._task_errors])
        matrix = sparse.csc_array((errors, (clusters, tasks)))
        return np.asarray((matrix.T @ matrix).toarray())
