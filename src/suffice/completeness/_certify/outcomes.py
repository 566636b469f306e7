"""What the chosen rule did on the calibration rows, with intervals that allow for its being chosen on them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.completeness._certify.calibrate import Calibrated
from suffice.completeness._certify.result import ActionOutcome, DecisionOutcome, GroupOutcome, RulePoint
from suffice.completeness._groups import Grouping
from suffice.completeness._rules.base import ACQUIRE, Value, positions_among
from suffice.stats._risk_control import chosen_rate_interval, nested_share_interval
from suffice.stats._risks import Precision, RiskTargets, SelectiveRisk

_CURVE_POINTS = 50


class CalibrationFigures:
    """The figures of a result, and in `intervals` what gates need of them."""

    def __init__(
        self, calibrated: Calibrated, limits: RiskTargets, by: Grouping | None, name_group: Callable[[Value], Any]
    ) -> None:
        self._calibrated, self._limits, self._rows = calibrated, limits, calibrated.calibration
        self._decided = calibrated.decisions != ACQUIRE
        self._wrong = self._decided & (calibrated.decisions != self._rows.codes)
        self._alternatives = math.prod(choice.alternatives for choice in calibrated.choices.values())
        self.intervals: dict[FigurePath, IntervalAt] = {}
        rows, decided, errors = len(self._rows), int(self._decided.sum()), int(self._wrong.sum())
        self.decided_fraction = decided / rows
        self.error_among_decided = errors / decided if decided else None
        self.intervals["decided_fraction",] = self._share(decided, rows, self._alternatives)
        if decided and sum(len(choice.tested) for choice in calibrated.choices.values()) == 1 and by is None:
            self.intervals["decided_fraction",] = partial(nested_share_interval, self.decided_fraction, rows)
        self.intervals["error_among_decided",] = self._error(errors, decided, self._alternatives)
        self.by_action = self._by_action()
        self.by_decision = self._by_decision()
        self.groups = () if by is None else self._groups(by, name_group)
        self.curve = self._curve()

    def _share(self, events: int, trials: int, alternatives: float, scale: int = 1) -> IntervalAt:
        """A rule that decides nothing does so for sure."""
        if not self._decided.any():
            return lambda confidence: (0.0, 0.0)

        def interval(confidence: float) -> tuple[float, float]:
            low, high = chosen_rate_interval(events, trials, alternatives, confidence)
            return scale * low, scale * high

        return interval

    def _error(self, errors: int, decided: int, alternatives: float, action: int | None = None) -> IntervalAt:
        """At the guarantee's own confidence, its limit is an upper bound too."""
        kind = SelectiveRisk if action is None else Precision
        limit = next((r.limit for r in self._limits.risks if isinstance(r, kind) and r.action == action), 1.0)

        def interval(confidence: float) -> tuple[float, float]:
            low, high = chosen_rate_interval(errors, decided, alternatives, confidence)
            return low, min(high, limit) if confidence <= self._limits.confidence + 1e-12 else high

        return interval

    def _by_action(self) -> tuple[ActionOutcome, ...]:
        masks = slice(None), self._decided & ~self._wrong, self._wrong
        counts = [np.bincount(self._rows.codes[mask], minlength=len(self._rows.actions)).tolist() for mask in masks]
        for place, (rows, right, wrong) in enumerate(zip(*counts, strict=True)):
            for name, count in (("decided_rightly", right), ("decided_wrongly", wrong)) if rows else ():
                self.intervals["by_action", place, name] = self._share(count, rows, self._alternatives, rows)
        return tuple(ActionOutcome(*parts) for parts in zip(self._rows.actions, *counts, strict=True))

    def _by_decision(self) -> tuple[DecisionOutcome, ...]:
        actions, total, found = self._rows.actions, len(self._rows), []
        counts = [
            np.bincount(self._calibrated.decisions[m], minlength=len(actions)).tolist()
            for m in (self._decided, self._wrong)
        ]
        for code, (action, rows, wrong) in enumerate(zip(actions, *counts, strict=True)):
            error = self.intervals["by_decision", code, "error"] = self._error(wrong, rows, self._alternatives, code)
            self.intervals["by_decision", code, "rows"] = self._share(rows, total, self._alternatives, total)
            self.intervals["by_decision", code, "wrong"] = self._share(wrong, total, self._alternatives, total)
            rates = (wrong / rows, *error(self._limits.confidence)) if rows else (None, None, None)
            found.append(DecisionOutcome(action, rows, wrong, *rates))
        return tuple(found)

    def _groups(self, by: Grouping, name_group: Callable[[Value], Any]) -> tuple[GroupOutcome, ...]:
        levels, found = by.levels(self._rows), []
        codes = positions_among(by.values(self._rows), levels)
        counts = [
            np.bincount(codes[m], minlength=len(levels)).tolist() for m in (slice(None), self._decided, self._wrong)
        ]
        for place, (level, rows, decided, wrong) in enumerate(zip(levels, *counts, strict=True)):
            alternatives = self._calibrated.choices[level].alternatives if decided else 1
            self.intervals["groups", place, "decided_fraction"] = (
                self._share(decided, rows, alternatives) if decided else lambda confidence: (0.0, 0.0)
            )
            self.intervals["groups", place, "error_among_decided"] = self._error(wrong, decided, alternatives)
            found.append(
                GroupOutcome(
                    name_group(level),
                    rows,
                    "guaranteed" if decided else "insufficient",
                    decided / rows,
                    wrong / decided if decided else None,
                )
            )
        return tuple(found)

    def _curve(self) -> tuple[RulePoint, ...]:
        """With one threshold for all groups and actions."""
        learned, scored, rows = self._calibrated.learned, self._calibrated.scored, len(self._rows)
        if learned is None or scored is None:
            return ()
        curve = scored.curve(learned.thresholds, RiskTargets())
        rules = np.unique(np.searchsorted(curve.decided, np.linspace(0, curve.decided[-1], _CURVE_POINTS + 1)[1:]))
        counts = [(int(curve.decided[rule]), int(curve.errors[rule])) for rule in rules if curve.decided[rule]]
        for place, (decided, errors) in enumerate(counts):
            self.intervals["curve", place, "decided_fraction"] = partial(nested_share_interval, decided / rows, rows)
            self.intervals["curve", place, "error_among_decided"] = partial(
                chosen_rate_interval, errors, decided, len(learned.thresholds)
            )
        return tuple(RulePoint(decided / rows, errors / decided) for decided, errors in counts)
