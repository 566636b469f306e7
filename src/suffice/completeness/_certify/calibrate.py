"""From labelled rows to a rule with a guarantee, or to the reason why there is none."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from suffice.completeness._certify.learn import learn
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import AcquireAll, Assessment
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.scores import ScoreRule
from suffice.stats._arrays import Integers
from suffice.stats._risk_control import (
    RiskCurve,
    fewest_rows,
    learn_then_test,
    plan_tests,
    risk_curve,
    rows_needed,
)
from suffice.stats._risks import Cases, RiskTargets

Shortfall = Literal["too-few-labels", "evidence-does-not-separate"]
_FITTING_SHARE = 0.25
_LEAST_FITTING_SHARE = 0.15
_MOST_FITTING_ROWS = 200_000
_FEWEST_FITTING_ROWS = 5
_ROWS_TO_LEARN_A_COLUMN = 10


@dataclass(frozen=True)
class Calibrated:
    """The chosen rule, and how all the nested rules did on the calibration rows and out of fold."""

    rule: AcquireAll | FiberRule | ScoreRule
    fitting_rows: int
    calibration: LabelledData
    curve: RiskCurve | None = None
    out_of_fold: RiskCurve | None = None


def calibrate(rows: LabelledData, limits: RiskTargets, seed: int, bins: int | None = None) -> Calibrated:
    """Split at random, fix the rules and the order of their tests on one part, and test them on the other."""
    rng = np.random.default_rng(seed)
    order = rows.independent_rows(rng)
    count = fitting_rows(len(order), limits, len(rows.inputs))
    fitting, calibration = rows.take(order[:count]), rows.take(order[count:])
    if count < _FEWEST_FITTING_ROWS:
        return Calibrated(AcquireAll(), count, calibration)
    learned = learn(fitting, int(rng.integers(2**31)), bins)

    def curve_on(actual: Integers, assessed: Assessment) -> RiskCurve:
        return risk_curve(learned.thresholds, assessed.error_probability, Cases(assessed.codes, actual), limits)

    out_of_fold = curve_on(learned.actual, learned.out_of_fold)
    alpha_weights = plan_tests(out_of_fold, len(calibration), limits)
    # Everything above is blind to the calibration rows.
    curve = curve_on(calibration.codes, learned.assess(calibration))
    chosen = learn_then_test(curve, alpha_weights, limits)
    rule = AcquireAll() if chosen is None else learned.rule.at(float(learned.thresholds[chosen]))
    return Calibrated(rule, count, calibration, curve, out_of_fold)


def fitting_rows(total: int, limits: RiskTargets, columns: int) -> int:
    """How many rows to fit on. It depends on the sizes and the limits only, never on the labels."""
    floor = max((risk.fewest_trials(limits.level) for risk in limits.risks if not risk.per_action), default=0)
    # A single column, such as a user's own score, leaves little to learn; and scarce rows are best spent on the test.
    is_frugal = columns == 1 or (1 - _FITTING_SHARE) * total < 2 * floor
    return int(min(total * (_LEAST_FITTING_SHARE if is_frugal else _FITTING_SHARE), _MOST_FITTING_ROWS))


def shortfall(calibrated: Calibrated, rows: LabelledData, limits: RiskTargets) -> tuple[Shortfall, int | None, bool]:
    """Why nothing passed, about how many labelled rows in all would do, and whether that is only a floor."""
    units = calibrated.fitting_rows + len(calibrated.calibration)
    floor = fewest_rows(limits, rows.codes)
    estimate = None
    if calibrated.curve is not None and calibrated.out_of_fold is not None:
        estimate = rows_needed(calibrated.curve + calibrated.out_of_fold, limits)
    could_learn = calibrated.fitting_rows >= _ROWS_TO_LEARN_A_COLUMN * (len(rows.inputs) + 2)
    if estimate is None and len(calibrated.calibration) >= floor and could_learn:
        return "evidence-does-not-separate", None, False
    needed = max(estimate or 0, floor) / (1 - _FITTING_SHARE)
    # The test has just failed at this size, so the advice is always for clearly more.
    needed = max(needed, 1.5 * units, _FEWEST_FITTING_ROWS / _LEAST_FITTING_SHARE)
    step = 10 ** max(0, math.floor(math.log10(needed)) - 1)
    return "too-few-labels", math.ceil(needed / step) * step, estimate is None
