"""How far changes that should not matter can move a ranking."""

import numpy as np

from suffice.leaderboards._lottery.additions import TIE, worst_additions
from suffice.leaderboards._lottery.entrants import Leaderboard
from suffice.leaderboards._lottery.ranks import distances, ranks_of
from suffice.leaderboards._lottery.rescaling import worst_factors
from suffice.leaderboards._lottery.result import Sensitivity
from suffice.leaderboards._lottery.rules import CARDINAL, Contest
from suffice.tables._results.shapes import Booleans, Floats

_TOP_PART = 5
_FEWEST_TOP = 3


def sensitivity(entrants: Leaderboard, rng: np.random.Generator) -> Sensitivity:
    return _cardinal(entrants, rng) if entrants.rule in CARDINAL else _ordinal(entrants, rng)


def _cardinal(entrants: Leaderboard, rng: np.random.Generator) -> Sensitivity:
    contest = entrants.contest
    factors, proven = worst_factors(contest, rng)
    tau, change = distances(contest.ranks(contest.values.mean(axis=1)), contest.ranks(contest.values @ factors))
    weights = dict(zip(entrants.tasks, factors.tolist(), strict=True))
    proven = proven and tau is not None
    return Sensitivity(kind="cardinal", rule="mean", tau=tau, proven=proven, max_rank_change=change, weights=weights)


def _ordinal(entrants: Leaderboard, rng: np.random.Generator) -> Sensitivity:
    contest, rule = entrants.contest, "win-rate" if entrants.rule == "kemeny" else entrants.rule
    points = contest.points(rule, contest.everything)
    top = _top(contest, points)
    within, against = points[np.ix_(top, top)].sum(axis=1), points[np.ix_(top, ~top)]
    added, proven = np.zeros(against.shape[1], bool), True
    tau: float | None = 0.0
    change: float | None = 0.0
    if len(within) > 1 and np.ptp(within) > TIE:
        added, proven = worst_additions(within, against, rng)
        tau, change = distances(ranks_of(within, TIE), ranks_of(within + against @ added, TIE))
    elif not contest.benchbench and against.size and np.ptp(against, axis=0).any():
        tau, change, proven = None, None, False
    return Sensitivity(
        kind="ordinal",
        rule=rule,
        tau=tau,
        proven=proven,
        max_rank_change=change,
        top=tuple(sorted(entrants.rows[top].tolist())),
        added=tuple(sorted(entrants.rows[~top][added].tolist())),
    )


def _top(contest: Contest, points: Floats) -> Booleans:
    """BenchBench takes the first fifth of the rows. By default it is the best fifth, and all tied with those."""
    models = len(points)
    if contest.benchbench:
        return np.arange(models) < models // _TOP_PART
    ranks = contest.ranks(points.sum(axis=1))
    count = max(2, models // _TOP_PART, min(_FEWEST_TOP, models - 1))
    return np.asarray(ranks <= np.sort(ranks)[count - 1])
