"""A rule in the user's own names and values."""

from typing import Any

import numpy as np
import polars as pl

from suffice.completeness._audit.tables import bin_names
from suffice.completeness._candidates import Candidates
from suffice.completeness._certify.result import ActionOutcome, FiberDecision, RulePoint
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import ACQUIRE, Value
from suffice.completeness._rules.fibers import FiberRule
from suffice.stats._arrays import Integers
from suffice.stats._risk_control import RiskCurve
from suffice.tables._names import named_apart

_CURVE_POINTS = 50


def action_outcomes(rows: LabelledData, decisions: Integers) -> tuple[ActionOutcome, ...]:
    masks = np.ones(len(rows), dtype=bool), decisions == rows.codes, (decisions != rows.codes) & (decisions != ACQUIRE)
    counts = [np.bincount(rows.codes[mask], minlength=len(rows.actions)).tolist() for mask in masks]
    return tuple(ActionOutcome(*parts) for parts in zip(rows.actions, *counts, strict=True))


def curve_of(record: RiskCurve | None) -> tuple[RulePoint, ...]:
    if record is None:
        return ()
    wanted = np.linspace(0, record.decided[-1], _CURVE_POINTS + 1)[1:]
    rules = np.unique(np.searchsorted(record.decided, wanted))
    return tuple(
        RulePoint(float(record.decided[rule] / record.rows), float(record.errors[rule] / record.decided[rule]))
        for rule in rules
        if record.decided[rule]
    )


def fiber_decisions(candidates: Candidates, rule: FiberRule) -> list[FiberDecision]:
    """Every fiber of the rule, the largest first."""
    names = {position: bin_names(bins.edges) for position, bins in rule.bins.items()}

    def shown(position: int, value: Value) -> Any:
        if position in names and value is not None:
            return names[position][int(value)]
        return candidates.evidence[position].label(value)

    return [
        FiberDecision(
            {name: shown(position, entry.evidence[position]) for position, name in enumerate(candidates.names)},
            entry.action if entry.decided else None,
            entry.reason,
            entry.rows,
        )
        for entry in sorted(rule.fibers, key=lambda entry: -entry.rows)
    ]


def fiber_table(fibers: list[FiberDecision]) -> pl.DataFrame:
    columns = [(name, [fiber.evidence[name] for fiber in fibers]) for name in fibers[0].evidence]
    columns += [(name, [getattr(fiber, name) for fiber in fibers]) for name in ("decision", "reason", "rows")]
    return pl.select(named_apart((name, pl.lit(pl.Series(cells, strict=False))) for name, cells in columns))
