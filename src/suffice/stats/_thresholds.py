"""A threshold for each action and group, such that all limits hold together (see `docs/concepts/guarantees.md`)."""

from dataclasses import dataclass, replace

import numpy as np

from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._risk_control import RiskCurve, learn_then_test, plan_tests, power_of_rules, risk_curve
from suffice.stats._risks import Cases, Precision, RiskTargets

NEVER = -1.0
"""A threshold under every score."""
_MOST_RULES = 500
_CAPS = ((0.85, 0.45), (0.4, 0.45), (2.0, 0.1))
"""For precision beside other limits: the power that a cap should have, and its share of the level. None has 2."""
_SMALLEST_USEFUL_SHARE = 0.1


@dataclass(frozen=True)
class Scored:
    """Rows with the estimated chance that their predicted action is wrong: infinite where it must not be decided."""

    scores: Floats
    cases: Cases

    def take(self, rows: Booleans) -> "Scored":
        return Scored(self.scores[rows], Cases(self.cases.predicted[rows], self.cases.actual[rows]))

    def curve(self, grid: Floats, limits: RiskTargets, caps: Floats | None = None) -> RiskCurve:
        scores = self.scores
        if caps is not None:
            scores = np.where(scores <= caps[self.cases.predicted], scores, np.inf)
        return risk_curve(grid, scores, self.cases, limits)


@dataclass(frozen=True)
class TestedRules:
    """One list of nested rules, with its share of the level."""

    limits: RiskTargets
    seen: RiskCurve
    """On the calibration rows and out of fold together."""
    useful: float
    """How many of those rows a rule has to decide to be of use."""
    thresholds: Floats
    """For each action, of the rule that was chosen."""
    decided: float


@dataclass(frozen=True)
class Choice:
    thresholds: Floats
    """For each action."""
    tested: tuple[TestedRules, ...]
    alternatives: float
    """How many rules could have been chosen. Intervals on the calibration rows allow for them."""


def threshold_grid(error_probability: Floats) -> Floats:
    """Up to a few hundred cuts between the scores, evenly spread over the rows, and last the rule for all."""
    error_probability = np.minimum(error_probability, 1)
    distinct = below = np.unique(error_probability)
    if len(distinct) > _MOST_RULES:
        below = np.unique(np.quantile(error_probability, np.linspace(0, 1, _MOST_RULES), method="lower"))
    above = np.append(distinct, 2.0)[np.searchsorted(distinct, below, side="right")]
    return np.append((below + above)[:-1] / 2, 1.0)


def callable_actions(limits: RiskTargets) -> tuple[int, ...]:
    """Where precision is the only limit, the actions that have one: nothing would cover another decision."""
    actions = [risk.action for risk in limits.risks if isinstance(risk, Precision) and risk.action is not None]
    return tuple(sorted(actions)) if len(actions) == len(limits.risks) else ()


def choose_thresholds(
    grid: Floats, out_of_fold: Scored, calibration: Scored, limits: RiskTargets, actions: int
) -> Choice:
    """`grid` and `out_of_fold` must be blind to the calibration rows."""
    rows = len(calibration.scores)

    def test(caps: Floats, tested: RiskTargets, about: float) -> TestedRules:
        planned = out_of_fold.curve(grid, tested, caps)
        alpha_weights = plan_tests(planned, rows, tested)
        curve = calibration.curve(grid, tested, caps)
        # A bound on the mean has no level to share among lists, so it is met by the uncapped rule, which covers all.
        means = RiskTargets(tuple(risk for risk in tested.risks if risk.test == "mean"))
        uncapped = calibration.curve(grid, means).events if means else {}
        chosen = learn_then_test(replace(curve, events={**curve.events, **uncapped}), alpha_weights, tested)
        threshold, decided = (NEVER, 0.0) if chosen is None else (grid[chosen], curve.decided[chosen])
        return TestedRules(
            tested, curve + planned, _SMALLEST_USEFUL_SHARE * about, np.minimum(caps, threshold), decided
        )

    actual = np.append(out_of_fold.cases.actual, calibration.cases.actual)
    if callable_actions(limits):
        tests = [
            test(
                np.where(np.arange(actions) == risk.action, np.inf, NEVER),
                replace(limits.share(1 / len(limits.risks)), risks=(risk,)),
                int(np.count_nonzero(actual == risk.action)),
            )
            for risk in limits.risks
        ]
        thresholds = np.max([tested.thresholds for tested in tests], axis=0)
        return Choice(thresholds, tuple(tests), _power(len(grid) + 1, len(tests)))
    tests = []
    for caps, share in _planned_caps(grid, out_of_fold, rows, limits, actions).items():
        # An action that is never decided has no precision to test.
        risks = tuple(r for r in limits.risks if not (isinstance(r, Precision) and caps[r.action or 0] == NEVER))
        tests.append(test(np.array(caps), replace(limits.share(share), risks=risks), len(actual)))
    return Choice(max(tests, key=lambda tested: tested.decided).thresholds, tuple(tests), len(grid) * len(tests))


def _power(base: int, exponent: int) -> float:
    return float(min(base**exponent, 10**300))


def _planned_caps(
    grid: Floats, out_of_fold: Scored, rows: int, limits: RiskTargets, actions: int
) -> dict[tuple[float, ...], float]:
    """How far each action with a limit on precision may go: a safe try, a bold one and none, with their shares."""
    planned: dict[tuple[float, ...], float] = {}
    precisions = [risk for risk in limits.risks if isinstance(risk, Precision)]
    if not precisions:
        return {(np.inf,) * actions: 1.0}
    for wanted, share in _CAPS:
        caps = np.full(actions, np.inf)
        for risk in precisions:
            alone = replace(limits.share(share), risks=(risk,))
            power = power_of_rules(out_of_fold.curve(grid, alone), rows / len(out_of_fold.scores), alone)
            likely = np.flatnonzero((power >= wanted * power.max()) & (power > 0))
            caps[risk.action] = grid[likely[-1]] if len(likely) else NEVER
        planned[tuple(caps)] = planned.get(tuple(caps), 0.0) + share
    return planned


def choose_by_group(
    grid: Floats,
    out_of_fold: Scored,
    calibration: Scored,
    groups: tuple[Integers, Integers],
    limits: RiskTargets,
    actions: int,
) -> dict[int, Choice]:
    """A choice for each group that is large enough to pass. `groups` has the codes of both sets of rows."""
    sizes = np.bincount(groups[1][groups[1] >= 0], minlength=groups[0].max() + 1)
    largest = [int(group) for group in np.argsort(-sizes, kind="stable") if (groups[0] == group).any()]

    def has_room(count: int) -> bool:
        needs = [risk.fewest_trials(limits.level / count) for risk in limits.risks]
        return bool(sizes[largest[count - 1]] >= (min(needs) if callable_actions(limits) else max(needs)))

    count = max((count for count in range(1, len(largest) + 1) if has_room(count)), default=1)
    return {
        group: choose_thresholds(
            grid,
            out_of_fold.take(groups[0] == group),
            calibration.take(groups[1] == group),
            limits.share(1 / count),
            actions,
        )
        for group in largest[:count]
        if sizes[group]
    }
