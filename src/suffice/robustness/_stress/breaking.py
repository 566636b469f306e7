"""Where a perturbation breaks a model, from intervals that hold at all of its severities at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from suffice._core._result import IntervalAt
from suffice.robustness._stress.measure import Pooled, Statistic, status_of


@dataclass(frozen=True)
class BreakingLimits:
    """One model under one perturbation, from the mildest severity to the most severe."""

    severities: Sequence[float]
    drops: Sequence[Statistic]
    noticed: Sequence[bool | None]
    max_drop: float

    @property
    def worst_drop(self) -> Statistic:
        return Pooled(self.drops, "max")

    def intervals(self) -> dict[str, IntervalAt]:
        return {
            "severity": self._first_break,
            "broken_at": self._first_break,
            "holds_to": self._last_hold,
            "worst_drop": self.worst_drop.interval,
            "silent": self._silent,
        }

    def _statuses(self, confidence: float) -> list[str]:
        return [status_of(drop, self.max_drop, 1 - (1 - confidence) / len(self.drops)) for drop in self.drops]

    def _held(self, confidence: float) -> tuple[int, int]:
        """At how many severities the model holds before it first breaks: at least, and at most."""
        statuses = self._statuses(confidence)
        return len(list(takewhile("holds".__eq__, statuses))), len(list(takewhile("broken".__ne__, statuses)))

    def _first_break(self, confidence: float) -> tuple[float, float]:
        least, most = self._held(confidence)
        return [*self.severities, self.severities[-1]][least], [*self.severities, math.inf][most]

    def _last_hold(self, confidence: float) -> tuple[float, float]:
        least, most = self._held(confidence)
        return [0.0, *self.severities][least], [0.0, *self.severities][most]

    def _silent(self, confidence: float) -> tuple[float, float]:
        pairs = list(zip(self._statuses(confidence), self.noticed, strict=True))
        return ("broken", False) in pairs, any(status != "holds" and not noticed for status, noticed in pairs)
