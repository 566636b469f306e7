"""From the panels that each split chose to completion curves and the completion cost."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice._core._result import IntervalAt
from suffice.completeness._complete.panels import Panel, Tally
from suffice.completeness._complete.probes import ProbeSet
from suffice.completeness._complete.result import CurvePoint
from suffice.stats._arrays import Floats
from suffice.stats._risk_control import RiskTargets
from suffice.stats._splits import rate_interval, spread

DEFAULT_RISK = 0.05
_MOST_POINTS = 30


@dataclass(frozen=True)
class Choice:
    """A panel that a policy holds from this price on."""

    price: float
    panel: Panel
    tally: Tally


@dataclass(frozen=True)
class Spending:
    """What one policy buys with one budget, in each split."""

    budget: float
    panels: list[Panel]
    rows: Floats
    certified: Floats
    false: Floats
    supported: Floats

    def point(self, offer: ProbeSet) -> CurvePoint:
        panel, times = Counter(self.panels).most_common(1)[0]
        certified, false = self.certified / self.rows, self.false / self.rows
        return CurvePoint(
            budget=self.budget,
            probes=offer.names(panel),
            probes_share=times / len(self.panels),
            certified_fraction=float(self.certified.sum() / self.rows.sum()),
            certified_fraction_sd=spread(certified),
            false_rate=float(self.false.sum() / self.rows.sum()),
            false_rate_sd=spread(false),
            error_among_certified=float(self.false.sum() / self.certified.sum()) if self.certified.any() else None,
        )

    def intervals(self) -> dict[str, IntervalAt]:
        return {
            "certified_fraction": partial(rate_interval, self.certified, self.rows),
            "false_rate": partial(rate_interval, self.false, self.rows),
            "error_among_certified": partial(rate_interval, self.false, self.certified),
        }


def spending(splits: Sequence[Sequence[Choice]], budget: float, held_out: int) -> Spending:
    held = [choices[bisect_right(choices, budget, key=lambda choice: choice.price) - 1] for choices in splits]
    counts = np.array([(held_out, c.tally.held_certified, c.tally.held_false, c.tally.held_supported) for c in held])
    return Spending(budget, [choice.panel for choice in held], *counts.T)


@dataclass(frozen=True)
class Goal:
    """A certified fraction, which counts only while the decisions behind it are seldom wrong."""

    fraction: float
    risk: float
    false_rate: float

    @staticmethod
    def of(fraction: float, limits: RiskTargets) -> "Goal":
        return Goal(fraction, limits.risk or (1 if limits.false_rate else DEFAULT_RISK), limits.false_rate or 1)

    def is_covered(self, spent: Spending) -> bool:
        return bool(spent.certified.sum() / spent.rows.sum() >= self.fraction)

    def is_met(self, spent: Spending) -> bool:
        allowed = min(self.risk * spent.certified.sum(), self.false_rate * spent.rows.sum())
        return self.is_covered(spent) and bool(spent.false.sum() <= allowed)

    def cost_interval(self, curve: Sequence[Spending], confidence: float) -> tuple[float, float]:
        """From the first budget that may meet the goal to the first that surely does, over all budgets at once."""
        each = 1 - (1 - confidence) / (3 * len(curve))
        ends = [math.inf, math.inf]
        for spent in curve:
            found = {name: interval(each) for name, interval in spent.intervals().items()}
            for end in (0, 1):
                if (
                    found["certified_fraction"][1 - end] >= self.fraction
                    and found["error_among_certified"][end] <= self.risk
                    and found["false_rate"][end] <= self.false_rate
                ):
                    ends[end] = min(ends[end], spent.budget)
        return ends[0], ends[1]


def shown_budgets(budgets: Sequence[float], wanted: float | None) -> list[float]:
    """A readable number of them, with the first, the last and the one that is wanted."""
    places = np.linspace(0, len(budgets) - 1, _MOST_POINTS).round().astype(int)
    return sorted({budgets[place] for place in places} | ({wanted} if wanted is not None else set()))
