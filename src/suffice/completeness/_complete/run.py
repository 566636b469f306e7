"""From the probes on offer to curves, costs and a plan."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent
from suffice._base._progress import progress
from suffice._core._result import IntervalAt
from suffice.completeness._certificate import Certificate
from suffice.completeness._complete import describe
from suffice.completeness._complete.curve import BudgetCounts, Goal, PanelChoice, counts_at, shown_budgets
from suffice.completeness._complete.panels import Panels
from suffice.completeness._complete.plans import Planner, StrategyTotals, split_totals
from suffice.completeness._complete.probes import CompleteOptions, ProbeSet
from suffice.completeness._complete.result import BudgetPoint, CompleteResult, Costs, PlanLine, StrategyOutcome
from suffice.completeness._complete.search import exhaustive_size, frontier, search, stepwise_panels
from suffice.completeness._constant import rival_constant
from suffice.stats._splitting import spread

Intervals = dict[tuple[str | int, ...], IntervalAt]
_LEAST_SUPPORT, _USUAL_SUPPORT = 5, 20
_ROWS_FOR_EACH_OF_SUPPORT = 50
_ORACLE_CAVEAT = (
    "The oracle picks probes by the held-out actions, so it is only a bound that no real policy can promise."
)


@dataclass(frozen=True)
class _Design:
    """What follows from the options and the table's shape."""

    calibrating: int
    held_out: int
    min_support: int
    exhaustive: int
    search_name: str


@dataclass(frozen=True)
class _Splits:
    choices: dict[str, list[list[PanelChoice]]] = field(default_factory=partial(defaultdict, list))
    totals: dict[str, list[list[float]]] = field(default_factory=partial(defaultdict, list))


@dataclass(frozen=True)
class _Curves:
    """Every policy's curve, and where that of the chosen policy meets the goal, or why it does not."""

    policy: str
    by_policy: dict[str, tuple[BudgetPoint, ...]]
    reached: BudgetPoint | None
    reason: str | None
    intervals: Intervals


@dataclass(frozen=True)
class _Costing:
    """Empty without prices."""

    costs: Costs | None = None
    outcomes: dict[str, StrategyOutcome] = field(default_factory=dict)
    intervals: Intervals = field(default_factory=dict)


@dataclass(frozen=True)
class _FinalPlan:
    certificate: Certificate
    lines: tuple[PlanLine, ...]
    panel: tuple[str, ...]
    fitting_rows: int
    calibration_rows: int
    findings: list[Finding]


def run_complete(probe_set: ProbeSet, options: CompleteOptions) -> CompleteResult:
    design = _design(probe_set, options)
    planner = None
    if options.prices is not None:
        planner = Planner(
            probe_prices=probe_set.prices,
            prices=options.prices,
            options=options,
            min_support=design.min_support,
            exhaustive=design.exhaustive,
        )
    splits = _Splits()
    for split in progress(range(options.splits), "Trying probes"):
        _run_split(probe_set, options, design, planner, np.random.default_rng(options.seed + split), splits)
    curves = _curves(probe_set, options, design, splits)
    costing = _costs(planner, splits) if planner else _Costing()
    plan = _plan(probe_set, options, planner) if planner else None
    bounds = [("curves", "oracle"), *([("curve",), ("completion_cost",)] if options.policy == "oracle" else [])]
    probes = dict(zip(probe_set.names(tuple(probe_set.prices)), probe_set.prices.values(), strict=True))
    evidence = [name for name in probe_set.candidates.names if name not in probes]
    return CompleteResult(
        policy=curves.policy,
        curve=curves.by_policy[curves.policy],
        curves=curves.by_policy,
        completion_cost=curves.reached.budget if curves.reached else None,
        completion_probes=curves.reached.probes if curves.reached else None,
        reason=curves.reason,
        costs=costing.costs,
        outcomes=costing.outcomes,
        panel=plan.panel if plan else None,
        plan=plan.lines if plan else (),
        status=plan.certificate.status if plan else None,
        guarantee=plan.certificate.guarantee if plan else None,
        assumptions=plan.certificate.assumptions if plan else (),
        fitting_rows=plan.fitting_rows if plan else None,
        calibration_rows=plan.calibration_rows if plan else None,
        findings=(*_findings(curves, plan, options, design), *probe_set.findings),
        goal=options.goal,
        splits=options.splits,
        min_support=design.min_support,
        settings=probe_set.candidates.settings | {"evidence": evidence, "probes": probes},
        used=len(probe_set.rows),
        dropped_reasons=probe_set.loaded.dropped,
        _source=probe_set.candidates.table.name,
        _tables={"curves": _curve_table(curves.by_policy)},
        _certificate=plan.certificate if plan else None,
        _intervals=curves.intervals | costing.intervals,
        _gate_blockers=dict.fromkeys(bounds, _ORACLE_CAVEAT),
    )


def _design(probe_set: ProbeSet, options: CompleteOptions) -> _Design:
    rows = probe_set.rows
    units = len(rows) if rows.clusters is None else int(rows.clusters.max()) + 1
    calibrating = round(options.calibration_share * units)
    if min(calibrating, units - calibrating) < 2:
        raise InputError(
            f"Each side of a split needs at least 2 {'usable rows' if rows.clusters is None else 'clusters'}, and "
            f"there are {units:,} in all. Give more, or a --calibration-share nearer to 0.5."
        )
    usual = min(max(calibrating // _ROWS_FOR_EACH_OF_SUPPORT, _LEAST_SUPPORT), _USUAL_SUPPORT)
    exhaustive = exhaustive_size(len(probe_set.prices), options.max_probes, insist=options.policy == "exact")
    name = "exact" if exhaustive == min(len(probe_set.prices), options.max_probes) else "greedy"
    return _Design(calibrating, units - calibrating, options.min_support or usual, exhaustive, name)


def _run_split(
    probe_set: ProbeSet,
    options: CompleteOptions,
    design: _Design,
    planner: Planner | None,
    rng: np.random.Generator,
    splits: _Splits,
) -> None:
    rows = probe_set.rows.take(probe_set.rows.independent_rows(rng))
    panels = Panels(rows, design.calibrating, probe_set.prices, design.min_support, options.bins, options.prices)
    search(panels, design.exhaustive, options.max_probes)
    stepwise = stepwise_panels(panels, options.max_probes, rng)
    chosen = {
        design.search_name: frontier(panels, lambda counts: counts.trusted),
        **stepwise,
        "oracle": frontier(panels, lambda counts: counts.held_certified),
    }
    for policy, held in chosen.items():
        splits.choices[policy].append([PanelChoice(panels.price(panel), panel, panels.tried[panel]) for panel in held])
    if planner is not None:
        plans = planner.learn(rows.take(np.arange(design.calibrating)), panels)
        held_out = rows.take(np.arange(design.calibrating, len(rows)))
        for name, plan in plans.by_strategy.items():
            splits.totals[name].append(
                split_totals(plan, held_out, panels.price(plans.panel) if name == "best_panel" else None)
            )


def _curves(probe_set: ProbeSet, options: CompleteOptions, design: _Design, splits: _Splits) -> _Curves:
    policy, goal = options.policy or design.search_name, Goal.of(options.goal, options.limits)
    prices = {name: {choice.price for split in held for choice in split} for name, held in splits.choices.items()}
    chosen_curve = [counts_at(splits.choices[policy], budget, design.held_out) for budget in sorted(prices[policy])]
    reached = next(filter(goal.is_met, chosen_curve), None)
    budgets = shown_budgets(sorted(set().union(*prices.values())), reached.budget if reached else None)
    curves = {}
    intervals: Intervals = {}
    for name, held in splits.choices.items():
        curve = [counts_at(held, budget, design.held_out) for budget in budgets]
        curves[name] = tuple(spent.point(probe_set) for spent in curve)
        for path in [("curves", name), *([("curve",)] if name == policy else [])]:
            intervals |= {(*path, i, key): at for i, spent in enumerate(curve) for key, at in spent.intervals().items()}
    intervals["completion_cost",] = partial(goal.cost_interval, chosen_curve)
    widest = counts_at(splits.choices["response-rank"], budgets[-1], design.held_out)
    if reached is None:
        return _Curves(policy, curves, None, _shortfall(goal, chosen_curve, widest, design.min_support), intervals)
    return _Curves(policy, curves, reached.point(probe_set), None, intervals)


def _costs(planner: Planner, splits: _Splits) -> _Costing:
    costs: dict[str, Any] = {"acquire_all": planner.prices.acquisition}
    outcomes = {}
    intervals: Intervals = {}
    for name, each_split in splits.totals.items():
        totals = StrategyTotals.of(each_split, planner.prices)
        costs |= {name: float(totals.costs.mean()), f"{name}_sd": spread(totals.costs)}
        outcomes[name] = totals.outcome()
        intervals["costs", name] = totals.cost_interval
        intervals |= {("outcomes", name, key): at for key, at in totals.intervals().items()}
    return _Costing(Costs(**costs), outcomes, intervals)


def _plan(probe_set: ProbeSet, options: CompleteOptions, planner: Planner) -> _FinalPlan:
    """The plan to use, from all rows. No result of the splits goes into it."""
    rows = probe_set.rows.take(probe_set.rows.independent_rows(np.random.default_rng(options.seed)))
    plans = planner.learn(rows)
    adaptive = plans.by_strategy["adaptive"]
    findings = []
    if plans.calibration_rows:
        tested = rows.take(np.arange(plans.fitting_rows, len(rows)))
        if constant := rival_constant(adaptive.walk(tested).codes, tested.codes, options.limits):
            findings.append(constant.finding(probe_set.candidates.action.text, rows.actions))
    return _FinalPlan(
        findings=findings,
        certificate=describe.certificate_of(probe_set, rows, adaptive, options.limits),
        lines=describe.plan_steps(probe_set, adaptive),
        panel=probe_set.names(plans.panel),
        fitting_rows=plans.fitting_rows,
        calibration_rows=plans.calibration_rows,
    )


def _curve_table(curves: dict[str, tuple[BudgetPoint, ...]]) -> pl.DataFrame:
    rows = [
        {"policy": policy, **asdict(point), "probes": ", ".join(point.probes)}
        for policy, curve in curves.items()
        for point in curve
    ]
    return pl.DataFrame(rows, {name: pl.String if name in ("policy", "probes") else pl.Float64 for name in rows[0]})


def _shortfall(goal: Goal, curve: Sequence[BudgetCounts], largest_panel: BudgetCounts, min_support: int) -> str:
    """Why no budget meets the goal."""
    if any(map(goal.is_covered, curve)):
        limits = [f"{percent(risk.limit)} of {risk.population}" for risk in goal.risks]
        return (
            f"Enough candidates are certified, but on held-out rows the errors exceed {' or '.join(limits)}: the "
            "fibers are pure by luck. Raise --min-support."
        )
    if largest_panel.supported.sum() < goal.fraction * largest_panel.rows.sum():
        return (
            f"Too many candidates are in fibers that are mixed or have fewer than {min_support:,} calibration rows. "
            "Other probes, more labelled rows or fewer evidence columns may help."
        )
    return (
        "Too many candidates stay in mixed fibers, where one exception is enough to certify nothing. Other probes may "
        "help, or more --bins for continuous ones."
    )


def _findings(curves: _Curves, plan: _FinalPlan | None, options: CompleteOptions, design: _Design) -> list[Finding]:
    found = list(plan.findings) if plan else []
    if curves.policy == "oracle":
        found.append(Finding("oracle-is-a-bound", _ORACLE_CAVEAT, "warning"))
    if curves.policy == "greedy":
        message = (
            f"There are too many probes to try every panel. All panels of up to {design.exhaustive} were tried, "
            "and the best grown greedily, so larger sets that help only together may be missed."
        )
        found.append(Finding("search-not-exhaustive", message))
    if curves.reached and curves.reached.budget:
        low, high = curves.intervals["completion_cost",](options.limits.confidence)
        if high > curves.reached.budget:
            message = "The goal is reached on average, but not beyond sampling error, so it may cost more than this."
            found.append(Finding("goal-barely-reached", message, "warning", {"low": low, "high": high}))
    if options.limits and options.prices is None:
        message = (
            "The curve carries no guarantee, whatever the limits. Give --acquire-cost and --error-cost for a plan "
            "that does."
        )
        found.append(Finding("limits-need-prices", message))
    if plan and plan.certificate.status == "insufficient":
        message = (
            f"No plan that is cheaper than acquiring passed the tests on {plan.calibration_rows:,} "
            "calibration rows. Label more candidates, loosen the limits, or offer other probes."
        )
        found.append(Finding("plan-insufficient", message, "warning"))
    return found
