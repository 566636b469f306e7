"""Why no rule passed, and what would help."""

import math
from dataclasses import dataclass, replace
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
_MORE_AFTER_A_FAILURE = 1.5
"""The test has just failed at this size, so the advice is always for clearly more."""
_LIKELY = 0.9
_WORTH_LABELLING = 0.5


@dataclass(frozen=True)
class Shortfall:
    reason: Reason
    needed: int | None = None
    """Labelled rows in all. Without `low`, it is only what a flawless rule would need."""
    low: int | None = None
    high: int | None = None
    attainable: float | None = None

    @property
    def is_long_shot(self) -> bool:
        return self.attainable is not None and self.attainable < _WORTH_LABELLING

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
        span = "or more" if self.high is None and self.low == self.needed else span
        chance = percent(round(self.attainable, 2) or 0.01)
        doubt = (
            ""
            if self.attainable >= _LIKELY
            else (f", if the evidence can meet the limits at all (a chance of {chance})")
        )
        return f"{text}about {self.needed:,} ({span}) are needed in all{doubt}."


def shortfall(calibrated: Calibrated, rows: LabelledData, limits: RiskTargets, by: Grouping | None) -> Shortfall:
    """With groups, the labels needed are for the first group to pass.

    A score from few fitting rows undersells the evidence, so one from all of the rows gets a say. What that one shows
    holds only once the fitting part is as large as all rows are now.
    """
    found = _shortfall(calibrated, rows, limits, by, _MORE_AFTER_A_FAILURE)
    units = calibrated.fitting_rows + len(calibrated.calibration)
    growth = units / max(calibrated.fitting_rows, 1)
    is_near = found.needed is not None and found.needed <= growth * units
    if is_near or not (choices := calibrated.cross_validated()):
        return found
    later = _shortfall(replace(calibrated, choices=choices), rows, limits, by, growth)
    return later if later.needed and (found.needed is None or later.low) else found


def _shortfall(
    calibrated: Calibrated, rows: LabelledData, limits: RiskTargets, by: Grouping | None, growth: float
) -> Shortfall:
    """The advice is for at least `growth` times the rows."""
    units, columns = (
        calibrated.fitting_rows + len(calibrated.calibration),
        len(rows.inputs) - bool(by and not by.is_evidence),
    )
    lists = [tested for choice in calibrated.choices.values() for tested in choice.tested if len(useful_rules(tested))]
    could_learn = calibrated.fitting_rows >= _ROWS_TO_LEARN_A_COLUMN * (columns + len(rows.actions))
    open_ = [tested for tested in lists if not is_refuted(tested, limits.level)]
    # A group that was too small to test may be one that the evidence does separate.
    all_tested = by is None or len(calibrated.choices) == len(by.levels(rows))
    if lists and not open_ and could_learn and all_tested:
        return Shortfall("evidence-does-not-separate")
    floor = fewest_rows(limits, rows.codes) / (1.0 if by is None else _largest_open_share(calibrated, rows, by, limits))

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

    if not (estimates := list(filter(None, map(estimate, open_)))):
        return Shortfall("too-few-labels", in_all(0, growth))
    best, scale = min(estimates, key=lambda pair: (pair[0].attainable < _WORTH_LABELLING, pair[0].rows * pair[1]))
    high = in_all(scale * best.high, growth) if math.isfinite(best.high) else None
    return Shortfall(
        "too-few-labels", in_all(scale * best.rows, growth), in_all(scale * best.low, 1), high, best.attainable
    )


def _largest_open_share(calibrated: Calibrated, rows: LabelledData, by: Grouping, limits: RiskTargets) -> float:
    """The share of the rows in the largest group that is not shown to break the limits, or else in the largest."""
    sizes = dict(by.values(rows).value_counts().iter_rows())
    refuted = [
        group
        for group, choice in calibrated.choices.items()
        if all(len(useful_rules(tested)) and is_refuted(tested, limits.level) for tested in choice.tested)
    ]
    return float(max([size for group, size in sizes.items() if group not in refuted] or sizes.values()) / len(rows))
