"""From the panels that each split chose to completion curves and the completion cost."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice._core._result import IntervalAt
from suffice.completeness._complete.panels import Panel, PanelCounts
from suffice.completeness._complete.probes import ProbeSet
from suffice.completeness._complete.result import BudgetPoint
from suffice.completeness._risks import DEFAULT_RISK
from suffice.stats._arrays import Floats
from suffice.stats._risks import Risk, RiskTargets, SelectiveRisk
from suffice.stats._splitting import rate_interval, spread

_MOST_POINTS = 30


@dataclass(frozen=True)
class PanelChoice:
    """A panel that a policy holds from this price on."""

    price: float
    panel: Panel
    counts: PanelCounts


@dataclass(frozen=True)
class BudgetCounts:
    """What one policy buys with one budget, in each split."""

    budget: float
    panels: list[Panel]
    rows: Floats
    certified: Floats
    false: Floats
    supported: Floats

    def point(self, probe_set: ProbeSet) -> BudgetPoint:
        panel, times = Counter(self.panels).most_common(1)[0]
        certified, false = self.certified / self.rows, self.false / self.rows
        return BudgetPoint(
            budget=self.budget,
            probes=probe_set.names(panel),
            probes_share=times / len(self.panels),
            certified_fraction=float(self.certified.sum() / self.rows.sum()),
            certified_fraction_sd=spread(certified),
            false_rate=float(self.false.sum() / self.rows.sum()),
            false_rate_sd=spread(false),
            error_among_certified=float(self.false.sum() / self.certified.sum()) if self.certified.any() else None,
        )

    def trials(self, risk: Risk) -> Floats:
        return self.certified if risk.only_decided else self.rows

    def intervals(self) -> dict[str, IntervalAt]:
        return {
            "certified_fraction": partial(rate_interval, self.certified, self.rows),
            "false_rate": partial(rate_interval, self.false, self.rows),
            "error_among_certified": partial(rate_interval, self.false, self.certified),
        }


def counts_at(splits: Sequence[Sequence[PanelChoice]], budget: float, held_out: int) -> BudgetCounts:
    held = [choices[bisect_right(choices, budget, key=lambda choice: choice.price) - 1] for choices in splits]
    counts = np.array([(held_out, c.counts.held_certified, c.counts.held_false, c.counts.held_supported) for c in held])
    return BudgetCounts(budget, [choice.panel for choice in held], *counts.T)


@dataclass(frozen=True)
class Goal:
    """A certified fraction, which counts only while the decisions behind it are rarely wrong."""

    fraction: float
    risks: tuple[Risk, ...]

    @staticmethod
    def of(fraction: float, limits: RiskTargets) -> "Goal":
        """A panel's errors are not counted by action, so only the limits on all of them apply."""
        overall = tuple(risk for risk in limits.risks if not risk.per_action)
        return Goal(fraction, overall or (SelectiveRisk(DEFAULT_RISK),))

    def is_covered(self, spent: BudgetCounts) -> bool:
        return bool(spent.certified.sum() / spent.rows.sum() >= self.fraction)

    def is_met(self, spent: BudgetCounts) -> bool:
        return self.is_covered(spent) and all(
            spent.false.sum() <= risk.limit * spent.trials(risk).sum() for risk in self.risks
        )

    def cost_interval(self, curve: Sequence[BudgetCounts], confidence: float) -> tuple[float, float]:
        """From the first budget that may meet the goal to the first that surely does, over all budgets at once."""
        each = 1 - (1 - confidence) / (3 * len(curve))
        ends = [math.inf, math.inf]
        for spent in curve:
            certified = rate_interval(spent.certified, spent.rows, each)
            rates = [(rate_interval(spent.false, spent.trials(risk), each), risk.limit) for risk in self.risks]
            for end in (0, 1):
                if certified[1 - end] >= self.fraction and all(rate[end] <= limit for rate, limit in rates):
                    ends[end] = min(ends[end], spent.budget)
        return ends[0], ends[1]


def shown_budgets(budgets: Sequence[float], wanted: float | None) -> list[float]:
    """A readable number of them, with the first, the last and the one that is wanted."""
    places = np.linspace(0, len(budgets) - 1, _MOST_POINTS).round().astype(int)
    return sorted({budgets[place] for place in places} | ({wanted} if wanted is not None else set()))
