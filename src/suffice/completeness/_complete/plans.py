"""Plans with no probes, a fixed panel or adaptive probes: learned, calibrated, and costed on held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from suffice._core._result import IntervalAt
from suffice.completeness._complete.panels import Panel, Panels
from suffice.completeness._complete.probes import CompleteOptions
from suffice.completeness._complete.result import StrategyOutcome
from suffice.completeness._complete.search import search
from suffice.completeness._complete.trees import (
    GrownNode,
    Pruned,
    Questionnaire,
    fiber_table,
    pruned_tree,
    questionnaire,
    support_of,
)
from suffice.completeness._labelled import LabelledData
from suffice.completeness._options import DecisionPrices
from suffice.completeness._rules.base import ACQUIRE
from suffice.completeness._rules.plan import InputQuestion, PlanRule, RuleStep, Walk
from suffice.stats._arrays import Floats
from suffice.stats._risk_control import learn_then_test, plan_tests, risk_curve
from suffice.stats._risks import Cases, RiskTargets
from suffice.stats._splitting import rate_interval, spread

_STANDARD_ERRORS = 2.0
"""The best of several tuned trees looks about this good by luck."""
STRATEGIES = ("no_probes", "best_panel", "adaptive")
_MOST_FITTING_ROWS = 50_000
_FITTING_SHARE = 0.5
_ROOM_UNDER_LIMITS = 0.7
_ERROR_PRICE_STEP = 3
_ERROR_PRICE_RISES = 4


@dataclass(frozen=True)
class Strategies:
    no_probes: Pruned
    best_panel: Pruned
    adaptive: Pruned
    panel: Panel


def cheapest_panel(panels: Panels) -> Panel:
    """Of the panels tried, the one with probes whose fibers promise the least cost."""
    return min(
        filter(None, panels.tried),
        key=lambda panel: (panels.tried[panel].stopping_cost / panels.calibrating + panels.price(panel), len(panel)),
    )


def learn_strategies(
    rows: LabelledData,
    asked: Questionnaire,
    probe_prices: Mapping[int, float],
    prices: DecisionPrices,
    hint: Panel,
    max_probes: int,
) -> Strategies:
    """`hint` is a panel worth a try, and `max_probes` the size limit of a panel."""
    free = pruned_tree(rows, asked, probe_prices, prices, None)
    use = free.probe_use(probe_prices)
    by_use = sorted(use, key=lambda probe: -use[probe])[:max_probes]
    shortlist = [(), hint, by_use[:1], [probe for probe in by_use if use[probe] >= 0.5], by_use]
    panels = list(dict.fromkeys(tuple(sorted(panel)) for panel in shortlist))
    fixed = [pruned_tree(rows, asked, probe_prices, prices, panel) for panel in panels]
    if table := fiber_table(rows.with_inputs(range(len(rows.inputs) - len(probe_prices))), prices):
        rivals = [table, fixed[0]]
        fixed[0] = rivals[_worth_it([rival.out_of_fold.losses(rows.codes, prices) for rival in rivals])]
    losses = [tree.out_of_fold.losses(rows.codes, prices) for tree in fixed]
    best = _worth_it([loss + sum(map(probe_prices.__getitem__, p)) for loss, p in zip(losses, panels, strict=True)])
    # A panel's tree is a plan too, and a cheaper one, once each probe is run only where it is asked.
    plans = [*fixed, free]
    adaptive = _worth_it([plan.out_of_fold.losses(rows.codes, prices) + plan.out_of_fold.spent for plan in plans])
    return Strategies(fixed[0], fixed[best], plans[adaptive], panels[best])


def _worth_it(costs: list[Floats]) -> int:
    """The option that surely saves most over the first, judged by the low end of each saving."""
    savings = costs[0] - np.array(costs)
    return int((savings.mean(axis=1) - _STANDARD_ERRORS * savings.std(axis=1) / np.sqrt(savings.shape[1])).argmax())


@dataclass(frozen=True)
class ProbePlan:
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
    by_strategy: dict[str, ProbePlan]
    panel: Panel
    fitting_rows: int
    calibration_rows: int


@dataclass(frozen=True, kw_only=True)
class Planner:
    probe_prices: Mapping[int, float]
    prices: DecisionPrices
    options: CompleteOptions
    min_support: int
    exhaustive: int

    def learn(self, rows: LabelledData, searched: Panels | None = None) -> Plans:
        """The rows are independent and in random order. `searched` is a finished search of just these rows."""
        limits = self.options.limits
        count = min(max(2, round(_FITTING_SHARE * len(rows))) if limits else len(rows), _MOST_FITTING_ROWS)
        fitting, calibration = rows.take(np.arange(count)), rows.take(np.arange(count, len(rows)))
        if searched is None or limits:
            searched = Panels(fitting, count, self.probe_prices, self.min_support, self.options.bins, self.prices)
            search(searched, self.exhaustive, self.options.max_probes)
        learned = self._strategies(fitting, cheapest_panel(searched))
        plans = {}
        for name in STRATEGIES:
            tree: Pruned = getattr(learned, name)
            plans[name] = self._calibrated(tree, fitting, calibration) if limits else self._plan(tree, fitting, 1)
        panel = learned.panel if plans["best_panel"].rule.prices else ()
        return Plans(plans, panel, count, len(calibration) if limits else 0)

    def _strategies(self, rows: LabelledData, hint: Panel) -> Strategies:
        """While the cheapest plan would break a limit, errors are priced higher, so that it looks harder."""
        asked, prices = questionnaire(rows, self.options.bins), self.prices
        learned = learn_strategies(rows, asked, self.probe_prices, prices, hint, self.options.max_probes)
        for _ in range(_ERROR_PRICE_RISES):
            if _has_room(learned.adaptive, rows, self.options.limits):
                break
            prices = replace(prices, error=_ERROR_PRICE_STEP * max(prices.error, prices.acquisition))
            stricter = learn_strategies(rows, asked, self.probe_prices, prices, hint, self.options.max_probes)
            if not self._plan(stricter.adaptive, rows, 1).decides:
                break
            learned = stricter
        return learned

    def _calibrated(self, tree: Pruned, fitting: LabelledData, calibration: LabelledData) -> ProbePlan:
        """Test the nested plans that decide at ever less certain ends, and acquire at the others."""
        limits, whole = self.options.limits, self._plan(tree, fitting, 1)
        thresholds = np.unique([step.estimated_error for step in whole.rule.steps if step.action is not None])
        if not len(thresholds) or not len(calibration):
            return self._plan(tree, fitting, -1)
        # The folds' trees differ from the final one, so their rows take its error probabilities by rank.
        ranked = np.empty(len(fitting))
        order = np.argsort(
            np.where(tree.out_of_fold.codes == ACQUIRE, np.inf, tree.out_of_fold.error_probability), kind="stable"
        )
        ranked[order] = np.sort(whole.walk(fitting).error_probability)
        ranked[tree.out_of_fold.codes == ACQUIRE] = np.inf
        out_of_fold = risk_curve(thresholds, ranked, Cases(tree.out_of_fold.codes, fitting.codes), limits)
        alpha_weights = plan_tests(out_of_fold, len(calibration), limits)
        # Everything above is blind to the calibration rows.
        walk = whole.walk(calibration)
        curve = risk_curve(thresholds, walk.error_probability, Cases(walk.codes, calibration.codes), limits)
        chosen = learn_then_test(curve, alpha_weights, limits)
        return self._plan(tree, fitting, -1 if chosen is None else float(thresholds[chosen]))

    def _plan(self, tree: Pruned, rows: LabelledData, threshold: float) -> ProbePlan:
        """The tree as a rule that decides only at ends whose chance of error is within the threshold."""
        root = _withheld(tree.tree, threshold)
        probes = sorted(replace(tree, tree=root).probe_use(self.probe_prices))
        positions = [*range(len(rows.inputs) - len(self.probe_prices)), *probes]

        def steps(node: GrownNode, place: int) -> list[RuleStep]:
            if node.branches is None:
                action = None if node.code == ACQUIRE else rows.actions[node.code]
                return [RuleStep(action=action, rows=node.rows, estimated_error=node.error_probability)]
            question = tree.asked.questions[node.question]
            if isinstance(question, InputQuestion):
                question = question.model_copy(update={"input": positions.index(question.input)})
            yes = steps(node.branches[0], place + 1)
            no = place + 1 + len(yes)
            step = RuleStep(
                question=question, yes=place + 1, no=no, rows=node.rows, estimated_error=node.error_probability
            )
            return [step, *yes, *steps(node.branches[1], no)]

        rule = PlanRule(
            prices={positions.index(probe): self.probe_prices[probe] for probe in probes},
            known=tuple(support_of(rows.inputs[place], rows.evidence.to_series(place)) for place in positions),
            steps=tuple(steps(root, 0)),
        )
        return ProbePlan(rule, positions)


def _withheld(node: GrownNode, threshold: float) -> GrownNode:
    """No probe is bought on the way to ends that all acquire. That changes no decision."""
    if node.branches is None:
        return node if node.error_probability <= threshold else replace(node, code=ACQUIRE)
    yes, no = (_withheld(branch, threshold) for branch in node.branches)
    if all(branch.branches is None and branch.code == ACQUIRE for branch in (yes, no)):
        return replace(node, code=ACQUIRE, branches=None)
    return replace(node, branches=(yes, no))


def _has_room(tree: Pruned, rows: LabelledData, limits: RiskTargets) -> bool:
    """Whether the cross-validated errors are far enough under the limits for a test to pass."""
    cases = Cases(tree.out_of_fold.codes, rows.codes)
    for risk in limits.risks:
        events, among = risk.masks(cases, cases.predicted != ACQUIRE)
        if events.sum() > _ROOM_UNDER_LIMITS * risk.limit * among.sum():
            return False
    return True


def split_totals(plan: ProbePlan, held_out: LabelledData, upfront: float | None) -> list[float]:
    """One split's row of `StrategyTotals`. `upfront` is the price of a panel that every candidate gets."""
    walk = plan.walk(held_out)
    decided = walk.codes != ACQUIRE
    spent = walk.spent if upfront is None else np.full(len(held_out), upfront)
    max_cost = sum(plan.rule.prices.values()) if upfront is None else upfront
    return [len(held_out), decided.sum(), (decided & (walk.codes != held_out.codes)).sum(), spent.sum(), max_cost]


@dataclass(frozen=True)
class StrategyTotals:
    """One strategy's totals in each split."""

    prices: DecisionPrices
    rows: Floats
    decided: Floats
    false: Floats
    spent: Floats
    max_cost: Floats

    @staticmethod
    def of(splits: Sequence[Sequence[float]], prices: DecisionPrices) -> "StrategyTotals":
        return StrategyTotals(prices, *np.array(splits, dtype=float).T)

    @property
    def costs(self) -> Floats:
        acquired = self.rows - self.decided
        return (self.spent + acquired * self.prices.acquisition + self.false * self.prices.error) / self.rows

    def outcome(self) -> StrategyOutcome:
        decided, false, spent = (part / self.rows for part in (self.decided, self.false, self.spent))
        return StrategyOutcome(
            decided_fraction=float(decided.mean()),
            decided_fraction_sd=spread(decided),
            false_rate=float(false.mean()),
            false_rate_sd=spread(false),
            probe_cost=float(spent.mean()),
            probe_cost_sd=spread(spent),
        )

    def intervals(self) -> dict[str, IntervalAt]:
        return {
            "decided_fraction": partial(rate_interval, self.decided, self.rows),
            "false_rate": partial(rate_interval, self.false, self.rows),
            "probe_cost": self._probe_cost_interval,
        }

    def cost_interval(self, confidence: float) -> tuple[float, float]:
        decided, false, spent = (interval(1 - (1 - confidence) / 3) for interval in self.intervals().values())
        low, high = (
            spent[end] + (1 - decided[1 - end]) * self.prices.acquisition + false[end] * self.prices.error
            for end in (0, 1)
        )
        return low, high

    def _probe_cost_interval(self, confidence: float) -> tuple[float, float]:
        """As if each candidate got all of the probes or none, which is the widest that spending can vary."""
        max_cost = float(self.max_cost.max())
        if not max_cost:
            return 0.0, 0.0
        low, high = rate_interval(np.minimum(self.spent / max_cost, self.rows), self.rows, confidence)
        return low * max_cost, high * max_cost
