"""From labelled rows to rules that can be saved, calibrated on untouched rows if limits are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from suffice.completeness._complete.grow import Node
from suffice.completeness._complete.panels import Panel, Panels
from suffice.completeness._complete.prune import Pruned
from suffice.completeness._complete.questions import known_of, questionnaire
from suffice.completeness._complete.request import CompleteOptions
from suffice.completeness._complete.search import search
from suffice.completeness._complete.strategies import Strategies, cheapest_panel, learn_strategies
from suffice.completeness._labelled import LabelledData
from suffice.completeness._prices import Prices
from suffice.completeness._rules.base import ACQUIRE
from suffice.completeness._rules.plan import PlanRule, Question, Step, Walk
from suffice.stats._risk_control import RiskTargets, learn_then_test, plan_tests, record_of

STRATEGIES = ("no_probes", "best_panel", "adaptive")
_MOST_FITTING_ROWS = 50_000
_FITTING_SHARE = 0.5
_ROOM_UNDER_LIMITS = 0.7
_ERROR_PRICE_STEP = 3
_ERROR_PRICE_RISES = 4


@dataclass(frozen=True)
class Plan:
    """A rule, and the positions of the inputs that it reads."""

    rule: PlanRule
    positions: list[int]

    def walk(self, rows: LabelledData) -> Walk:
        seen = rows.with_inputs(self.positions)
        return self.rule.walk(seen.inputs, seen.actions, seen.evidence)

    @property
    def decides(self) -> bool:
        return any(step.action is not None for step in self.rule.steps)


@dataclass(frozen=True)
class Plans:
    by_strategy: dict[str, Plan]
    panel: Panel
    fitting_rows: int
    calibration_rows: int


@dataclass(frozen=True)
class Planner:
    probe_prices: Mapping[int, float]
    prices: Prices
    request: CompleteOptions
    min_support: int
    exhaustive: int

    def learn(self, rows: LabelledData, searched: Panels | None = None) -> Plans:
        """The rows are independent and in random order. `searched` is a finished search of just these rows."""
        limits = self.request.limits
        count = min(max(2, round(_FITTING_SHARE * len(rows))) if limits else len(rows), _MOST_FITTING_ROWS)
        fitting, calibration = rows.take(np.arange(count)), rows.take(np.arange(count, len(rows)))
        if searched is None or limits:
            searched = Panels(fitting, count, self.probe_prices, self.min_support, self.request.bins, self.prices)
            search(searched, self.exhaustive, self.request.max_probes)
        learned = self._strategies(fitting, cheapest_panel(searched))
        plans = {}
        for name in STRATEGIES:
            tree: Pruned = getattr(learned, name)
            plans[name] = self._calibrated(tree, fitting, calibration) if limits else self._plan(tree, fitting, 1)
        panel = learned.panel if plans["best_panel"].rule.prices else ()
        return Plans(plans, panel, count, len(calibration) if limits else 0)

    def _strategies(self, rows: LabelledData, hint: Panel) -> Strategies:
        """While the cheapest plan would break a limit, errors are priced higher, so that it looks harder."""
        asked, prices = questionnaire(rows, self.request.bins), self.prices
        learned = learn_strategies(rows, asked, self.probe_prices, prices, hint, self.request.max_probes)
        for _ in range(_ERROR_PRICE_RISES):
            if _has_room(learned.adaptive, rows, self.request.limits):
                break
            prices = replace(prices, error=_ERROR_PRICE_STEP * max(prices.error, prices.acquisition))
            stricter = learn_strategies(rows, asked, self.probe_prices, prices, hint, self.request.max_probes)
            if not self._plan(stricter.adaptive, rows, 1).decides:
                break
            learned = stricter
        return learned

    def _calibrated(self, tree: Pruned, fitting: LabelledData, calibration: LabelledData) -> Plan:
        """Test the nested plans that decide at ever less certain ends, and acquire at the others."""
        limits, whole = self.request.limits, self._plan(tree, fitting, 1)
        thresholds = np.unique([step.estimated_error for step in whole.rule.steps if step.action is not None])
        if not len(thresholds) or not len(calibration):
            return self._plan(tree, fitting, -1)
        # The folds' trees differ from the final one, so their rows take its doubts by rank.
        ranked = np.empty(len(fitting))
        order = np.argsort(np.where(tree.trial.codes == ACQUIRE, np.inf, tree.trial.error_probability), kind="stable")
        ranked[order] = np.sort(whole.walk(fitting).error_probability)
        ranked[tree.trial.codes == ACQUIRE] = np.inf
        out_of_fold = record_of(thresholds, ranked, tree.trial.codes != fitting.codes, fitting.codes, limits)
        shares = plan_tests(out_of_fold, len(calibration), limits)
        # Everything above is blind to the calibration rows.
        walk = whole.walk(calibration)
        record = record_of(
            thresholds, walk.error_probability, walk.codes != calibration.codes, calibration.codes, limits
        )
        chosen = learn_then_test(record, shares, limits)
        return self._plan(tree, fitting, -1 if chosen is None else float(thresholds[chosen]))

    def _plan(self, tree: Pruned, rows: LabelledData, threshold: float) -> Plan:
        """The tree as a rule that decides only at ends whose doubt is within the threshold."""
        root = _withheld(tree.tree, threshold)
        probes = sorted(replace(tree, tree=root).probe_use(self.probe_prices))
        positions = [*range(len(rows.inputs) - len(self.probe_prices)), *probes]

        def steps(node: Node, place: int) -> list[Step]:
            if node.branches is None:
                action = None if node.code == ACQUIRE else rows.actions[node.code]
                return [Step(action=action, rows=node.rows, estimated_error=node.doubt)]
            question = tree.asked.questions[node.question]
            if isinstance(question, Question):
                question = question.model_copy(update={"input": positions.index(question.input)})
            yes = steps(node.branches[0], place + 1)
            no = place + 1 + len(yes)
            step = Step(question=question, yes=place + 1, no=no, rows=node.rows, estimated_error=node.doubt)
            return [step, *yes, *steps(node.branches[1], no)]

        rule = PlanRule(
            prices={positions.index(probe): self.probe_prices[probe] for probe in probes},
            known=tuple(known_of(rows.inputs[place], rows.evidence.to_series(place)) for place in positions),
            steps=tuple(steps(root, 0)),
        )
        return Plan(rule, positions)


def _withheld(node: Node, threshold: float) -> Node:
    """No probe is bought on the way to ends that all acquire. That changes no decision."""
    if node.branches is None:
        return node if node.doubt <= threshold else replace(node, code=ACQUIRE)
    yes, no = (_withheld(branch, threshold) for branch in node.branches)
    if all(branch.branches is None and branch.code == ACQUIRE for branch in (yes, no)):
        return replace(node, code=ACQUIRE, branches=None)
    return replace(node, branches=(yes, no))


def _has_room(tree: Pruned, rows: LabelledData, limits: RiskTargets) -> bool:
    """Whether the cross-validated errors are far enough under the limits for a test to pass."""
    decided = tree.trial.codes != ACQUIRE
    wrong = decided & (tree.trial.codes != rows.codes)
    among = [(decided, limits.risk), (np.ones(len(rows), dtype=bool), limits.false_rate)]
    among += [(rows.codes == code, rate) for code, rate in limits.miss.items()]
    return all(rate is None or wrong[group].sum() <= _ROOM_UNDER_LIMITS * rate * group.sum() for group, rate in among)
