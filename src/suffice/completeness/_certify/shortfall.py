"""Why no rule passed, and what would help."""

import math
from dataclasses import dataclass
from typing import Literal

from suffice._base._format import join_names, percent, pluralize
from suffice.completeness._certify.calibrate import FEWEST_FITTING_ROWS, Calibrated, fitting_share
from suffice.completeness._groups import Grouping
from suffice.completeness._labelled import LabelledData
from suffice.stats._labels_needed import RowsNeeded, is_refuted, rows_needed, useful_rules
from suffice.stats._risk_control import fewest_rows
from suffice.stats._risks import RiskTargets
from suffice.stats._thresholds import TestedRules

Reason = Literal["too-few-labels", "evidence-does-not-separate", "evidence-needs-features"]
_ROWS_TO_LEARN_A_COLUMN = 10
_LIKELY = 0.9


@dataclass(frozen=True)
class Shortfall:
    reason: Reason
    needed: int | None = None
    """Labelled rows in all. Without `low`, it is only what a flawless rule would need."""
    low: int | None = None
    high: int | None = None
    attainable: float | None = None

    def verdict(self, wanted: str, have: int, unit: str, texts: list[str]) -> str:
        if self.reason == "evidence-needs-features":
            return (
                f"Nothing can be learned from {join_names(texts)} as it stands: the text differs in nearly every row, "
                "so turn it into features first."
            )
        if self.needed is None:
            return (
                f"The evidence does not suffice: it does not separate the actions well enough to promise that, "
                f"{wanted}, even for the tenth of candidates that look safest."
            )
        text = f"There are too few labels ({pluralize(have, unit)}) to promise that, {wanted}: "
        if self.low is None or self.attainable is None:
            return f"{text}at least {self.needed:,} are needed in all."
        span = f"{self.low:,} or more" if self.high is None else f"{self.low:,} to {self.high:,}"
        chance = percent(round(self.attainable, 2) or 0.01)
        doubt = (
            ""
            if self.attainable >= _LIKELY
            else (f", if the evidence can meet the limits at all (a chance of {chance})")
        )
        return f"{text}about {self.needed:,} ({span}) are needed in all{doubt}."


def shortfall(calibrated: Calibrated, rows: LabelledData, limits: RiskTargets, by: Grouping | None) -> Shortfall:
    """With groups, the labels needed are for the first group to pass."""
    units, columns = (
        calibrated.fitting_rows + len(calibrated.calibration),
        len(rows.inputs) - bool(by and not by.is_evidence),
    )
    largest = 1.0 if by is None else by.values(rows).unique_counts().to_numpy().max() / len(rows)
    floor = fewest_rows(limits, rows.codes) / largest
    lists = [tested for choice in calibrated.choices.values() for tested in choice.tested if len(useful_rules(tested))]
    could_learn = calibrated.fitting_rows >= _ROWS_TO_LEARN_A_COLUMN * (columns + len(rows.actions))
    open_ = [tested for tested in lists if not is_refuted(tested, limits.level)]
    if lists and not open_ and could_learn:
        return Shortfall("evidence-does-not-separate")

    def in_all(calibration_rows: float, least: float) -> int:
        needed = max(calibration_rows, floor)
        needed /= 1 - fitting_share(needed / 0.75, limits, columns, len(rows.actions))
        needed = max(needed, least * units, 7 * FEWEST_FITTING_ROWS)
        step = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return int(math.ceil(needed / step) * step)

    def estimate(tested: TestedRules) -> tuple[RowsNeeded, float] | None:
        """And the rows of all groups for each row of this one."""
        assert calibrated.learned is not None
        found = rows_needed(tested)
        seen = len(calibrated.calibration) + len(calibrated.learned.actual)
        return None if found is None else (found, seen / tested.seen.rows)

    # The test has just failed at this size, so the advice is always for clearly more.
    if not (estimates := list(filter(None, map(estimate, open_)))):
        return Shortfall("too-few-labels", in_all(0, 1.5))
    best, scale = min(estimates, key=lambda pair: (pair[0].attainable < 0.5, pair[0].rows * pair[1]))
    high = in_all(scale * best.high, 1.5) if math.isfinite(best.high) else None
    return Shortfall(
        "too-few-labels", in_all(scale * best.rows, 1.5), in_all(scale * best.low, 1), high, best.attainable
    )
