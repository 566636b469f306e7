"""Watching an error rate that may change: tests and limits that hold however often they are read."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf, logsumexp

from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import cluster_sums

# Each bet is that the odds of an error are so many times those at the limit; beside it, its share of the stake.
_BETS = {1.1: 0.01, 1.4: 0.04, 2.6: 0.75, 5.0: 0.18, 15.0: 0.02}
# A quarter of the stake is kept for later starts, and half of that is still left after 3 * _PACE outcomes.
_HELD_BACK = 0.25
_PACE = 2000
_TILTS = 0.005 * 2 ** (np.arange(21) / 2)


def log_evidence(errors: Booleans, limit: float) -> Floats:
    """After each outcome, the log of an e-process against "the chance of an error is never above `limit`".

    A stake of 1 is spread over bets and over the outcomes at which they start, so that good history does not
    bury a later rise. By Ville's inequality it ever reaches 1 / a with a chance of at most a.
    """
    unstaked = _HELD_BACK / np.sqrt(1 + np.arange(len(errors)) / _PACE)
    stakes = np.log(-np.diff(unstaked, prepend=1.0))
    return np.asarray(np.logaddexp(np.log(unstaked), _log_wealth(errors, limit, stakes)))


def log_recent_evidence(errors: Booleans, limit: float) -> Floats:
    """After each outcome, the log of the Shiryaev-Roberts statistic: a stake of 1 at every outcome, so it never ages.

    While no chance of an error is above `limit`, it reaches A within n outcomes with a chance of at most n / A.
    """
    return _log_wealth(errors, limit, np.zeros(len(errors)))


def _log_wealth(errors: Booleans, limit: float, stakes: Floats) -> Floats:
    """`stakes` are the logs of what is staked just before each outcome."""
    total = np.full(len(errors), -np.inf)
    for odds, share in _BETS.items():
        gains = errors * math.log(odds) - math.log1p(limit * (odds - 1))
        growth = np.cumsum(gains)
        wealth = growth + np.logaddexp.accumulate(stakes - (growth - gains))
        total = np.logaddexp(total, math.log(share) + wealth)
    return np.asarray(total)


def rate_limits(errors: int, count: int, confidence: float) -> tuple[float, float]:
    """Limits, valid at all times together, on the mean chance of an error over the outcomes so far.

    That chance may drift: the bets are fixed, and by Jensen's inequality pay no more at its mean than along its path.
    """
    needed = math.log(2 * len(_TILTS) / (1 - confidence))

    def lowest(hits: int) -> float:
        def surplus(rate: float) -> float:
            return float(logsumexp(_TILTS * hits - count * np.log1p(rate * np.expm1(_TILTS)))) - needed

        return float(brentq(surplus, 0, 1)) if surplus(0) > 0 else 0.0

    return lowest(errors), 1 - lowest(count - errors)


_HALVINGS = 16


def anytime_interval(values: Floats, confidence: float, least: float = 0.0, most: float = 1.0) -> tuple[float, float]:
    """The means that no prefix of `values` rules out. The values must be in an order that is blind to them."""
    shares = (values - least) / (most - least)
    steps, needed = np.arange(1, len(shares) + 1), math.log(2 / (1 - confidence))
    means = (0.5 + np.cumsum(shares)) / (steps + 1)
    variances = (0.25 + np.cumsum((shares - means) ** 2)) / (steps + 1)
    # Each bet may know only the values before it.
    bets = np.sqrt(2 * needed / (np.append(0.25, variances[:-1]) * steps * np.log1p(steps)))
    low, high = _highest_refuted(shares, bets, needed), 1 - _highest_refuted(1 - shares, bets, needed)
    # The limits cross only by bad luck, or if the order is not blind. The span between them is then the safer answer.
    low, high = min(low, high, float(means[-1])), max(low, high, float(means[-1]))
    return least + low * (most - least), least + high * (most - least)


def _highest_refuted(shares: Floats, bets: Floats, needed: float) -> float:
    """Betting that the mean is above a candidate pays less as the candidate grows, so bisection finds the limit."""
    refuted, standing = 0.0, 1.0
    for _ in range(_HALVINGS):
        mean = (refuted + standing) / 2
        wealth = np.cumsum(np.log1p(np.minimum(bets, 0.5 / mean) * (shares - mean)))
        refuted, standing = (mean, standing) if wealth.max() >= needed else (refuted, mean)
    return refuted


# The shares of its wealth that each bettor stakes on every item.
_STAKES = np.append(0.95, 0.8 * 2 ** (-np.arange(16) / 2))
# The best stake is about the distance from the margin over the share of disagreements: usually from 0.1 to 0.6.
_PRIOR = 0.02 + np.exp(-(np.log(_STAKES / 0.25) ** 2) / 2)
_LOG_PRIOR = np.log(_PRIOR / _PRIOR.sum())
_COST_OF_MIXING = 1.7
"""About what the mixture's log wealth lies below that of its best bettor."""


def mixture_lower_limit(shares: Floats, clusters: Integers | None, level: float) -> float:
    """A limit on the mean of values from 0 to 1, which is ever too high, as they accrue, with a chance of `level`.

    The bets are fixed, so unlike `anytime_interval` it depends only on which values have come, not on their order.
    A bet on a cluster is in proportion to its size, and the largest so far is taken to be the largest of all.
    """
    if clusters is None:
        sums, counts = np.unique(shares, return_counts=True)
        sizes = np.ones(len(sums))
    else:
        sums, sizes = cluster_sums(shares, clusters), np.bincount(clusters).astype(float)
        counts = np.ones(len(sums), dtype=int)

    def surplus(mean: float) -> float:
        returns = (sums / mean - sizes) / sizes.max()
        wealth = counts @ np.log1p(np.outer(returns, _STAKES))
        return float(np.logaddexp.reduce(wealth + _LOG_PRIOR)) + math.log(level)

    # No bet gains at the values' own mean, and the limit is seldom far below it.
    highest = float(shares.mean())
    lowest = next((low for low in (highest / 2, 1e-12) if 0 < low < highest and surplus(low) > 0), None)
    return 0.0 if lowest is None else float(brentq(surplus, lowest, highest, xtol=1e-10))


def one_look_confidence(confidence: float) -> float:
    """For planning: the confidence at which a single interval is about as wide as the mixture's."""
    return float(erf(math.sqrt(math.log(2 / (1 - confidence)) + _COST_OF_MIXING)))
