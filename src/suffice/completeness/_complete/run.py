"""From the probes on offer to curves, costs and a plan."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._progress import progress
from suffice._core._result import IntervalAt
from suffice.completeness._complete import describe, messages
from suffice.completeness._complete.costs import Bills, bill
from suffice.completeness._complete.curve import Choice, Goal, shown_budgets, spending
from suffice.completeness._complete.panels import Panels
from suffice.completeness._complete.plans import Planner
from suffice.completeness._complete.policies import orders
from suffice.completeness._complete.probes import ProbeSet
from suffice.completeness._complete.request import CompleteOptions
from suffice.completeness._complete.result import CompleteResult, Costs, CurvePoint
from suffice.completeness._complete.search import exhaustive_size, frontier, search
from suffice.stats._splits import spread

Intervals = dict[tuple[str | int, ...], IntervalAt]
_LEAST_SUPPORT, _USUAL_SUPPORT = 5, 20
_ROWS_FOR_EACH_OF_SUPPORT = 50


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
    choices: dict[str, list[list[Choice]]] = field(default_factory=partial(defaultdict, list))
    bills: dict[str, list[list[float]]] = field(default_factory=partial(defaultdict, list))


def run_complete(offer: ProbeSet, request: CompleteOptions) -> CompleteResult:
    design = _design(offer, request)
    planner = None
    if request.prices is not None:
        planner = Planner(offer.prices, request.prices, request, design.min_support, design.exhaustive)
    splits = _Splits()
    for split in progress(range(request.splits), "Trying probes"):
        _run_split(offer, request, design, planner, np.random.default_rng(request.seed + split), splits)
    intervals: Intervals = {}
    fields = _curves(offer, request, design, splits, intervals)
    if planner is not None:
        fields |= _plan(offer, request, planner) | _costs(planner, splits, intervals)
    bounds = [("curves", "oracle"), *([("curve",), ("completion_cost",)] if request.policy == "oracle" else [])]
    probes = dict(zip(offer.names(tuple(offer.prices)), offer.prices.values(), strict=True))
    evidence = [name for name in offer.candidates.names if name not in probes]
    result = CompleteResult(
        **fields,
        verdict="",
        goal=request.goal,
        splits=request.splits,
        min_support=design.min_support,
        settings=offer.candidates.settings | {"evidence": evidence, "probes": probes},
        used=len(offer.rows),
        dropped_reasons=offer.dropped,
        _source=offer.candidates.table.name,
        _tables={"curves": _curve_table(fields["curves"])},
        _intervals=intervals,
        _gate_blockers=dict.fromkeys(bounds, messages.ORACLE_DOUBT),
    )
    findings = (*messages.findings(result, request, design.exhaustive), *offer.findings)
    return result._replace(verdict=messages.verdict(result), findings=findings)


def _design(offer: ProbeSet, request: CompleteOptions) -> _Design:
    rows = offer.rows
    units = len(rows) if rows.clusters is None else int(rows.clusters.max()) + 1
    calibrating = round(request.calibration_share * units)
    if min(calibrating, units - calibrating) < 2:
        raise InputError(
            f"Each side of a split needs at least 2 {'usable rows' if rows.clusters is None else 'clusters'}, and "
            f"there are {units:,} in all. Give more, or a --calibration-share nearer to 0.5."
        )
    usual = min(max(calibrating // _ROWS_FOR_EACH_OF_SUPPORT, _LEAST_SUPPORT), _USUAL_SUPPORT)
    exhaustive = exhaustive_size(len(offer.prices), request.max_probes, insist=request.policy == "exact")
    name = "exact" if exhaustive == min(len(offer.prices), request.max_probes) else "greedy"
    return _Design(calibrating, units - calibrating, request.min_support or usual, exhaustive, name)


def _run_split(
    offer: ProbeSet,
    request: CompleteOptions,
    design: _Design,
    planner: Planner | None,
    rng: np.random.Generator,
    splits: _Splits,
) -> None:
    rows = offer.rows.take(offer.rows.independent_rows(rng))
    panels = Panels(rows, design.calibrating, offer.prices, design.min_support, request.bins, request.prices)
    search(panels, design.exhaustive, request.max_probes)
    stepwise = orders(panels, request.max_probes, rng)
    chosen = {
        design.search_name: frontier(panels, lambda tally: tally.trusted),
        **stepwise,
        "oracle": frontier(panels, lambda tally: tally.held_certified),
    }
    for policy, held in chosen.items():
        splits.choices[policy].append([Choice(panels.price(panel), panel, panels.tried[panel]) for panel in held])
    if planner is not None:
        plans = planner.learn(rows.take(np.arange(design.calibrating)), panels)
        held_out = rows.take(np.arange(design.calibrating, len(rows)))
        for name, plan in plans.by_strategy.items():
            splits.bills[name].append(bill(plan, held_out, panels.price(plans.panel) if name == "best_panel" else None))


def _curves(
    offer: ProbeSet, request: CompleteOptions, design: _Design, splits: _Splits, intervals: Intervals
) -> dict[str, Any]:
    policy, goal = request.policy or design.search_name, Goal.of(request.goal, request.limits)
    prices = {name: {choice.price for split in held for choice in split} for name, held in splits.choices.items()}
    own = [spending(splits.choices[policy], budget, design.held_out) for budget in sorted(prices[policy])]
    reached = next(filter(goal.is_met, own), None)
    budgets = shown_budgets(sorted(set().union(*prices.values())), reached.budget if reached else None)
    curves = {}
    for name, held in splits.choices.items():
        curve = [spending(held, budget, design.held_out) for budget in budgets]
        curves[name] = tuple(spent.point(offer) for spent in curve)
        for path in [("curves", name), *([("curve",)] if name == policy else [])]:
            intervals |= {(*path, i, key): at for i, spent in enumerate(curve) for key, at in spent.intervals().items()}
    intervals["completion_cost",] = partial(goal.cost_interval, own)
    widest = spending(splits.choices["response-rank"], budgets[-1], design.held_out)
    return {
        "policy": policy,
        "curve": curves[policy],
        "curves": curves,
        "completion_cost": reached.budget if reached else None,
        "completion_probes": reached.point(offer).probes if reached else None,
        "reason": None if reached else messages.shortfall(goal, own, widest, design.min_support),
    }


def _costs(planner: Planner, splits: _Splits, intervals: Intervals) -> dict[str, Any]:
    costs: dict[str, Any] = {"acquire_all": planner.prices.acquisition}
    outcomes = {}
    for name, each_split in splits.bills.items():
        bills = Bills.of(each_split, planner.prices)
        costs |= {name: float(bills.costs.mean()), f"{name}_sd": spread(bills.costs)}
        outcomes[name] = bills.outcome()
        intervals["costs", name] = bills.cost_interval
        intervals |= {("outcomes", name, key): at for key, at in bills.intervals().items()}
    return {"costs": Costs(**costs), "outcomes": outcomes}


def _plan(offer: ProbeSet, request: CompleteOptions, planner: Planner) -> dict[str, Any]:
    """The plan to use, from all rows. No result of the splits goes into it."""
    rows = offer.rows.take(offer.rows.independent_rows(np.random.default_rng(request.seed)))
    plans = planner.learn(rows)
    certificate = describe.certificate_of(offer, rows, plans.by_strategy["adaptive"], request.limits)
    return {
        "panel": offer.names(plans.panel),
        "plan": describe.plan_steps(offer, plans.by_strategy["adaptive"]),
        "status": certificate.status,
        "guarantee": certificate.guarantee,
        "assumptions": certificate.assumptions,
        "fitting_rows": plans.fitting_rows,
        "calibration_rows": plans.calibration_rows,
        "_certificate": certificate,
    }


def _curve_table(curves: dict[str, tuple[CurvePoint, ...]]) -> pl.DataFrame:
    rows = [
        {"policy": policy, **asdict(point), "probes": ", ".join(point.probes)}
        for policy, curve in curves.items()
        for point in curve
    ]
    return pl.DataFrame(rows, {name: pl.String if name in ("policy", "probes") else pl.Float64 for name in rows[0]})
