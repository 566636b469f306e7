"""Sample sizes, detectable gaps and power, by the normal formula and for the exact McNemar test."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from suffice.stats._arrays import Floats, Integers
from suffice.stats._binomial import critical_count
from suffice.stats._intervals import normal_critical_value, t_critical_value

MOST_EXACT_DISAGREEMENTS = 20_000
"""Past this many, the exact test and the normal formula agree to about 1%."""
_BLOCK = 128


@dataclass(frozen=True)
class Design:
    """A two-sided test of a mean difference. One item's difference has variance `spread - shrink * gap**2`."""

    spread: float
    shrink: float = 0.0
    """1 for paired right-or-wrong scores, whose `spread` is the share of items that just one model solves."""
    confidence: float = 0.95
    power: float = 0.8
    design_effect: float = 1.0
    cluster_size: float | None = None
    """With it, quantiles are Student's, on one less than the number of clusters."""
    balance: float = 1.0
    """The share of those degrees of freedom that clusters of unequal size leave."""

    def variance(self, gap: float) -> float:
        return max(self.spread - self.shrink * gap**2, 0.0)

    def items(self, gap: float) -> int:
        """The items needed to detect `gap`.

        >>> Design(1 / 9).items(0.03)
        969
        """
        load = self.variance(gap) * self.design_effect / gap**2
        size = self.cluster_size
        if size is None:
            return max(math.ceil(self._multiplier(math.inf) ** 2 * load), 1)
        clusters = _least(lambda count: count * size >= self._multiplier(count * size) ** 2 * load, 2)
        return math.ceil(clusters * size)

    def detectable_gap(self, items: float) -> float | None:
        """None if no gap is: there is one cluster, or the gap would exceed the disagreement."""
        load = self._multiplier(items) ** 2 * self.design_effect
        gap = math.sqrt(load * self.spread / (items + load * self.shrink))
        return None if math.isnan(gap) or (self.shrink == 1 and gap > self.spread) else gap

    def power_at(self, items: float, gap: float) -> float:
        """The chance of a significant result in the gap's direction; NaN with one cluster."""
        stderr = math.sqrt(self.variance(gap) * self.design_effect / items)
        df = self._freedom(items)
        critical = t_critical_value(self.confidence, df)
        return float(special.stdtr(df, (gap / stderr if stderr else math.inf) - critical))

    def _freedom(self, items: float) -> float:
        if self.cluster_size is None:
            return math.inf
        df = round(items / self.cluster_size, 9) - 1
        return max(df * self.balance, 1.0) if df >= 1 else math.nan

    def _multiplier(self, items: float) -> float:
        levels, df = [(1 + self.confidence) / 2, self.power], self._freedom(items)
        return float((special.ndtri(levels) if df == math.inf else special.stdtrit(df, levels)).sum())


def mcnemar_power(items: int, disagreement: float, gap: float, confidence: float = 0.95) -> float:
    """The chance that the exact two-sided McNemar test rejects in favour of the better model."""
    return _mcnemar_curve(items, disagreement, confidence)(gap)


def mcnemar_items(disagreement: float, gap: float, confidence: float = 0.95, power: float = 0.8) -> int:
    """A size at which the exact test has this power, and at which one item fewer does not."""
    return _least(lambda items: mcnemar_power(items, disagreement, gap, confidence) >= power, 1)


def mcnemar_gap(items: int, disagreement: float, confidence: float = 0.95, power: float = 0.8) -> float | None:
    """The smallest gap that the exact test detects; None if even one-sided disagreement would not do."""
    curve = _mcnemar_curve(items, disagreement, confidence)
    if curve(disagreement) < power:
        return None
    return float(optimize.brentq(lambda gap: curve(gap) - power, 0, disagreement)) if curve(0) < power else 0.0


def items_for_margin(variance: float, margin: float, confidence: float) -> int:
    """The items for which a mean's interval reaches `margin` to either side."""
    return max(math.ceil(normal_critical_value(confidence) ** 2 * variance / margin**2), 1)


def items_against_level(gap: float, variance: float, variance_at_level: float, confidence: float, power: float) -> int:
    """The items that tell a mean from a fixed level that is `gap` away."""
    detectable = special.ndtri([(1 + confidence) / 2, power]) @ np.sqrt([variance_at_level, variance])
    return max(math.ceil((detectable / gap) ** 2), 1)


def _mcnemar_curve(items: int, disagreement: float, confidence: float) -> Callable[[float], float]:
    centre = items * disagreement
    half_width = 8 * math.sqrt(centre * (1 - disagreement)) + 8
    first, last = max(0, math.floor(centre - half_width)), min(items, math.ceil(centre + half_width))
    counts = np.arange(first, last + 1)
    proba = np.diff(_quick_binom_cdf(counts, items, disagreement), prepend=0.0)
    blocks = [_losses_allowed(block, confidence) for block in range(first // _BLOCK, last // _BLOCK + 1)]
    allowed = np.concatenate(blocks)[counts - first // _BLOCK * _BLOCK]
    can_reject = allowed >= 0
    proba, counts, allowed = proba[can_reject], counts[can_reject], allowed[can_reject]

    def curve(gap: float) -> float:
        return float(proba @ _quick_binom_cdf(allowed, counts, max((1 - gap / disagreement) / 2, 0.0)))

    return curve


@lru_cache(maxsize=4096)
def _losses_allowed(block: int, confidence: float) -> Floats:
    """The test's critical values, for a block of counts of disagreements. A search asks for the same ones again."""
    return critical_count(np.arange(block * _BLOCK, (block + 1) * _BLOCK), 0.5, (1 - confidence) / 2)


def _quick_binom_cdf(events: Floats | Integers, trials: Integers | int, rate: float) -> Floats:
    """Four times as quick as `binom_cdf`, whose care for tiny rates a sum of probabilities does not need."""
    return np.where(events >= trials, 1.0, special.betainc(np.maximum(trials - events, 1), events + 1, 1 - rate))


def _least(enough: Callable[[int], bool], start: int) -> int:
    low, high = start - 1, start
    while not enough(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
