"""From labelled rows to a rule with a guarantee, if there is one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from suffice.completeness._certify.columns import MOST_COLUMNS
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
_FEW_FITTING_ROWS, _MOST_FITTING_ROWS = 1000, 200_000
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
    cross_validated: Callable[[], Mapping[Value, Choice]] = dict
    """The same for a score learned from all rows, if they are few. It serves for advice, and guarantees nothing."""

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
    choices, decisions = _choose(learned.thresholds, (fitting, out_of_fold), (calibration, scored), limits, by)
    wanted = [*learned.positions, *([] if by is None else [by.position]), *(everything if needs_all_inputs else ())]
    positions = tuple(dict.fromkeys(wanted))
    passed = {group: choice.thresholds for group, choice in choices.items() if choice.thresholds.max() > NEVER}
    rule = _rule(learned, passed, rows, positions, by) if passed else AcquireAll()
    calibrated = Calibrated(rule, positions, count, calibration, decisions, learned, scored, choices)
    if passed or count > _FEW_FITTING_ROWS or len(evidence) > MOST_COLUMNS:
        return calibrated
    return replace(
        calibrated, cross_validated=partial(_cross_validated, rows.take(order), count, limits, seed, bins, by)
    )


def _choose(
    grid: Floats,
    planning: tuple[LabelledData, Scored],
    testing: tuple[LabelledData, Scored],
    limits: RiskTargets,
    by: Grouping | None,
) -> tuple[dict[Value, Choice], Integers]:
    """The choice for each group that is tested, and the decisions on the rows that test it."""
    (fitting, out_of_fold), (calibration, scored) = planning, testing
    levels: list[Value] = [None]
    if by is None:
        groups = np.zeros(len(calibration), dtype=np.int64)
        by_code = {0: choose_thresholds(grid, out_of_fold, scored, limits, len(fitting.actions))}
    else:
        levels = by.levels(fitting)
        known, groups = (positions_among(by.values(part), levels) for part in (fitting, calibration))
        codes = known[: len(out_of_fold.scores)], groups
        by_code = choose_by_group(grid, out_of_fold, scored, codes, limits, len(fitting.actions))
    decisions = np.full(len(calibration), ACQUIRE)
    for code, choice in by_code.items():
        decided = (groups == code) & (scored.scores <= choice.thresholds[scored.cases.predicted])
        decisions[decided] = scored.cases.predicted[decided]
    return {levels[code]: by_code[code] for code in sorted(by_code)}, decisions


def _cross_validated(
    rows: LabelledData, count: int, limits: RiskTargets, seed: int, bins: int | None, by: Grouping | None
) -> Mapping[Value, Choice]:
    evidence = range(len(rows.inputs)) if by is None else by.evidence_among(range(len(rows.inputs)))
    learned = learn(only_inputs(rows, evidence), seed, bins, only=callable_actions(limits))
    if len(learned.actual) < len(rows):
        return {}
    scored, is_first = _scored(learned.out_of_fold, learned.actual), np.arange(len(rows)) < count
    planning, testing = ((rows.take(np.flatnonzero(part)), scored.take(part)) for part in (is_first, ~is_first))
    return _choose(learned.thresholds, planning, testing, limits, by)[0]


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
