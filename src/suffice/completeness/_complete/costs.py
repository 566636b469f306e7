"""What each strategy costs on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice._core._result import IntervalAt
from suffice.completeness._complete.plans import Plan
from suffice.completeness._complete.result import Outcome
from suffice.completeness._labelled import LabelledData
from suffice.completeness._prices import Prices
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Floats
from suffice.stats._splits import rate_interval, spread


def bill(plan: Plan, held_out: LabelledData, upfront: float | None) -> list[float]:
    """One split's row of `Bills`. `upfront` is the price of a panel that every candidate gets."""
    walk = plan.walk(held_out)
    decided = walk.codes != ACQUIRE
    spent = walk.spent if upfront is None else np.full(len(held_out), upfront)
    dearest = sum(plan.rule.prices.values()) if upfront is None else upfront
    return [len(held_out), decided.sum(), (decided & (walk.codes != held_out.codes)).sum(), spent.sum(), dearest]


@dataclass(frozen=True)
class Bills:
    """One strategy's totals in each split."""

    prices: Prices
    rows: Floats
    decided: Floats
    false: Floats
    spent: Floats
    dearest: Floats

    @staticmethod
    def of(bills: Sequence[Sequence[float]], prices: Prices) -> "Bills":
        return Bills(prices, *np.array(bills, dtype=float).T)

    @property
    def costs(self) -> Floats:
        acquired = self.rows - self.decided
        return (self.spent + acquired * self.prices.acquisition + self.false * self.prices.error) / self.rows

    def outcome(self) -> Outcome:
        decided, false, spent = (part / self.rows for part in (self.decided, self.false, self.spent))
        return Outcome(
            decided_fraction=float(decided.mean()),
            decided_fraction_sd=spread(decided),
            false_rate=float(false.mean()),
            false_rate_sd=spread(false),
            probe_cost=float(spent.mean()),
            probe_cost_sd=spread(spent),
        )

    def intervals(self) -> dict[str, IntervalAt]:
        return {
            "decided_fraction": partial(rate_interval, self.decided, self.rows),
            "false_rate": partial(rate_interval, self.false, self.rows),
            "probe_cost": self._probe_cost_interval,
        }

    def cost_interval(self, confidence: float) -> tuple[float, float]:
        decided, false, spent = (interval(1 - (1 - confidence) / 3) for interval in self.intervals().values())
        low, high = (
            spent[end] + (1 - decided[1 - end]) * self.prices.acquisition + false[end] * self.prices.error
            for end in (0, 1)
        )
        return low, high

    def _probe_cost_interval(self, confidence: float) -> tuple[float, float]:
        """As if each candidate got all of the probes or none, which is the widest that spending can vary."""
        dearest = float(self.dearest.max())
        if not dearest:
            return 0.0, 0.0
        low, high = rate_interval(np.minimum(self.spent / dearest, self.rows), self.rows, confidence)
        return low * dearest, high * dearest
