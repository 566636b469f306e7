"""From labelled rows to a rule with a guarantee, if there is one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from suffice.completeness._certify.learn import Learned, learn, only_inputs
from suffice.completeness._groups import Grouping
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import ACQUIRE, AcquireAll, Assessment, Value, positions_among
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.scores import ScoreRule
from suffice.completeness._rules.thresholds import ThresholdRule
from suffice.stats._arrays import Floats, Integers
from suffice.stats._risks import Cases, RiskTargets
from suffice.stats._thresholds import NEVER, Choice, Scored, callable_actions, choose_by_group, choose_thresholds

CalibratedRule = AcquireAll | FiberRule | ScoreRule | ThresholdRule
FEWEST_FITTING_ROWS = 5
_LEAST_FITTING_SHARE, _FITTING_SHARE, _MOST_FITTING_SHARE = 0.15, 0.25, 0.4
_MOST_FITTING_ROWS = 200_000
_ROWS_FOR_AN_ACTION = 100
_ROWS_FOR_A_COLUMN, _COLUMNS_COUNTED = 5, 100


@dataclass(frozen=True)
class Calibrated:
    """The chosen rule, and what it was chosen from."""

    rule: CalibratedRule
    positions: tuple[int, ...]
    """The inputs of the rule, among those of the rows."""
    fitting_rows: int
    calibration: LabelledData
    decisions: Integers
    """For the calibration rows."""
    learned: Learned | None = None
    scored: Scored | None = None
    """The calibration rows."""
    choices: Mapping[Value, Choice] = field(default_factory=dict)
    """For each group that was tested. Without groups, all rows are the group None."""

    def decide(self, rows: LabelledData) -> Integers:
        read = only_inputs(rows, self.positions)
        return self.rule.apply(read.inputs, read.actions, read.evidence).codes


def calibrate(
    rows: LabelledData,
    limits: RiskTargets,
    seed: int,
    bins: int | None = None,
    *,
    by: Grouping | None = None,
    needs_all_inputs: bool = False,
) -> Calibrated:
    """Split at random, fix the rules and the order of their tests on one part, and test them on the other.

    With `needs_all_inputs`, those that the score does not read stay inputs of the rule.
    """
    rng, everything = np.random.default_rng(seed), tuple(range(len(rows.inputs)))
    evidence = everything if by is None else by.evidence_among(everything)
    order = rows.independent_rows(rng)
    count = int(
        min(len(order) * fitting_share(len(order), limits, len(evidence), len(rows.actions)), _MOST_FITTING_ROWS)
    )
    fitting, calibration = rows.take(order[:count]), rows.take(order[count:])
    if count < FEWEST_FITTING_ROWS:
        return Calibrated(AcquireAll(), everything, count, calibration, np.full(len(calibration), ACQUIRE))
    learned = learn(only_inputs(fitting, evidence), int(rng.integers(2**31)), bins, only=callable_actions(limits))
    learned = learned.among(evidence)
    out_of_fold = _scored(learned.out_of_fold, learned.actual)
    # Everything above is blind to the calibration rows.
    scored = _scored(learned.assess(calibration), calibration.codes)
    choices: dict[Value, Choice]
    if by is None:
        groups = np.zeros(len(calibration), dtype=np.int64)
        by_code = {0: choose_thresholds(learned.thresholds, out_of_fold, scored, limits, len(rows.actions))}
        choices = {None: by_code[0]}
    else:
        levels = by.levels(fitting)
        known, groups = (positions_among(by.values(part), levels) for part in (fitting, calibration))
        codes = known[: len(learned.actual)], groups
        by_code = choose_by_group(learned.thresholds, out_of_fold, scored, codes, limits, len(rows.actions))
        choices = {levels[code]: by_code[code] for code in sorted(by_code)}
    decisions = np.full(len(calibration), ACQUIRE)
    for code, choice in by_code.items():
        decided = (groups == code) & (scored.scores <= choice.thresholds[scored.cases.predicted])
        decisions[decided] = scored.cases.predicted[decided]
    wanted = [*learned.positions, *([] if by is None else [by.position]), *(everything if needs_all_inputs else ())]
    positions = tuple(dict.fromkeys(wanted))
    passed = {group: choice.thresholds for group, choice in choices.items() if choice.thresholds.max() > NEVER}
    rule = _rule(learned, passed, rows, positions, by) if passed else AcquireAll()
    return Calibrated(rule, positions, count, calibration, decisions, learned, scored, choices)


def _scored(assessment: Assessment, actual: Integers) -> Scored:
    return Scored(assessment.error_probability, Cases(assessment.codes, actual))


def _rule(
    learned: Learned,
    passed: Mapping[Value, Floats],
    rows: LabelledData,
    positions: tuple[int, ...],
    by: Grouping | None,
) -> CalibratedRule:
    """In the plainest form that can hold the thresholds."""
    thresholds = tuple(tuple(each.tolist()) for each in passed.values())
    if by is None and not learned.labels and positions == learned.positions:
        if isinstance(learned.rule, FiberRule):
            return learned.rule.at(dict(zip(rows.actions, thresholds[0], strict=True)))
        if len(shared := {thresholds[0][code] for code in learned.rule.only or range(len(rows.actions))}) == 1:
            return learned.rule.at(*shared)
    grouped = {} if by is None else {"by": positions.index(by.position), "groups": tuple(passed)}
    return learned.whole.model_copy(update={"thresholds": thresholds, **grouped})


def fitting_share(total: float, limits: RiskTargets, columns: int, actions: int) -> float:
    """How much to fit on. It depends on the sizes and the limits only, never on which row has which label."""
    floor = max((risk.fewest_trials(limits.level) for risk in limits.risks if not risk.per_action), default=0)
    # A single column, such as a user's own score, leaves little to learn; and scarce rows are best spent on the test.
    if columns == 1 or (1 - _FITTING_SHARE) * total < 2 * floor:
        return _LEAST_FITTING_SHARE
    wanted = max(_ROWS_FOR_AN_ACTION * actions * (actions > 2), _ROWS_FOR_A_COLUMN * min(columns, _COLUMNS_COUNTED))
    is_starved = columns > 2 and _FITTING_SHARE * total < wanted
    return _MOST_FITTING_SHARE if is_starved and (1 - _MOST_FITTING_SHARE) * total >= 2 * floor else _FITTING_SHARE
