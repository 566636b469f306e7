"""Whether a rule that passed its tests does better than one answer for every row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from suffice._base._findings import Finding
from suffice._base._format import format_value, percent
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Booleans, Integers
from suffice.stats._risks import Precision, RiskTargets
from suffice.stats._thresholds import callable_actions


@dataclass(frozen=True)
class RivalConstant:
    code: int
    error: float
    rule_error: float

    def finding(self, action: str, actions: Sequence[Any]) -> Finding:
        message = (
            f"The rule is not clearly better than a constant answer: it was wrong in {percent(self.rule_error)} of its "
            f"decisions, and saying that {action} is {format_value(actions[self.code])} for every row is wrong in "
            f"{percent(self.error)}. The guarantee holds, but shows no use of the evidence."
        )
        details = {"action": actions[self.code], "error": self.error}
        return Finding("no-better-than-constant", message, "warning", details)


def rival_constant(decisions: Integers, actual: Integers, limits: RiskTargets) -> RivalConstant | None:
    """On the calibration rows: a constant answer that the decisions are not clearly more often right than."""
    decided = decisions != ACQUIRE
    if not decided.any():
        return None
    wrong, counts = decided & (decisions != actual), np.bincount(actual, minlength=decisions.max() + 1)

    def beats(constant: int, rows: Booleans) -> bool:
        # Each row's influence on the difference between the two error rates, times the share decided.
        error, share = 1 - counts[constant] / len(actual), rows.mean()
        gaps = rows * (wrong - error) - share * ((actual != constant) - error)
        # A few errors understate their own variance, so it is at least that of rows picked at random.
        spread = max(gaps.std(), math.sqrt(share * (1 - share) * error * (1 - error)))
        # The widest rule that passes stops just short of an error, which is counted against it.
        return bool(gaps.sum() + 1 < special.ndtri(limits.level) * spread * math.sqrt(len(actual)))

    limited = [risk.action for risk in limits.risks if isinstance(risk, Precision) and risk.action is not None]
    called = [code for code in limited if code in decisions]
    only_calls = bool(callable_actions(limits))
    constant = max(called, key=counts.__getitem__) if only_calls else int(counts.argmax())
    if any(beats(code, decisions == code) for code in called) or (not only_calls and beats(constant, decided)):
        return None
    return RivalConstant(constant, float(1 - counts[constant] / len(actual)), float(wrong.sum() / decided.sum()))
