"""`bound` from start to finish."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice.completeness._bound import messages
from suffice.completeness._bound.constraints import from_constraints
from suffice.completeness._bound.greedy import greedy_steps
from suffice.completeness._bound.inputs import Inputs, Labels
from suffice.completeness._bound.intervals import CERTIFIED, Intervals
from suffice.completeness._bound.outcome import with_candidates
from suffice.completeness._bound.probes import Probes, read_probes
from suffice.completeness._bound.quantities import is_array
from suffice.completeness._bound.radii import Geometry, from_radii
from suffice.completeness._bound.request import BoundOptions
from suffice.completeness._bound.result import BoundResult, PlanStep, Response
from suffice.completeness._bound.span import NEARLY_DEPENDENT, Span, lengths
from suffice.stats._arrays import Floats

Forecast = Callable[[Floats], float | None]
"""The certified fraction at other residual sizes."""


def run_bound(request: BoundOptions) -> BoundResult:
    settings = {name: _recorded(value) for name, value in request.options.items() if _holds_array(value)}
    result = BoundResult(verdict="", assumptions=tuple(messages.assumptions(request)), settings=settings)
    result = _with_probes(result, request) if request.response is None else _with_formulas(result, request)
    findings = [found for place, found in enumerate(result.findings) if found not in result.findings[:place]]
    tables = {"responses": [asdict(row) for row in result.responses], "plan": [asdict(row) for row in result.plan]}
    return result._replace(
        verdict=messages.verdict(result),
        findings=tuple(findings),
        _tables={**result._tables, **{name: pl.DataFrame(rows) for name, rows in tables.items() if rows}},
    )


def _with_formulas(result: BoundResult, request: BoundOptions) -> BoundResult:
    inputs = Inputs(request)
    formulas = request.response or (), request.unknown or (), request.constraint or ()
    intervals, findings = from_constraints(inputs, *formulas)
    responses = tuple(Response(name, None, None) for name in intervals.responses.names)
    return _judged(result._replace(responses=responses, findings=tuple(findings)), request, inputs, intervals)[0]


def _with_probes(result: BoundResult, request: BoundOptions) -> BoundResult:
    assert request.measured is not None
    measured = read_probes(request.measured, "--measured", "measured probe")
    span = Span.of(measured)
    inputs = Inputs(request) if request.has_candidates else None
    findings = [*messages.span_findings(span), *measured.findings]
    if request.deployment is not None:
        deployment = read_probes(request.deployment, "--deployment", "deployment probe").aligned_with(measured)
        geometry = Geometry(measured.labels, span, deployment.labels, deployment.vectors[None])
        findings += deployment.findings
    else:
        assert inputs is not None
        gradients = inputs.each(request.gradient, "--gradient", measured.coordinates, shared=False)
        geometry = Geometry(measured.labels, span, Labels("response", ("response",)), gradients[:, None])
    responses = tuple(_responses(geometry))
    result = result._replace(
        residual_size=max((r.residual_size for r in responses if r.residual_size is not None), default=None),
        measured_rank=span.rank,
        responses=responses,
        findings=tuple(findings),
    )
    if span.weakest < NEARLY_DEPENDENT and not _allows_for_error(request, inputs, measured):
        result = result._replace(
            _gate_blockers={(): "The measured probes are nearly dependent, and taken to be exact."}
        )
    if inputs is None:
        return _with_plan(result, request, measured, geometry, lambda _: None)
    radius = inputs.one(request.radius, "--radius")[:, None]
    intervals = from_radii(inputs, geometry, request, radius)
    result, threshold = _judged(result, request, inputs, intervals)

    def forecast(residual_sizes: Floats) -> float:
        narrowed = intervals.narrowed(radius * (geometry.residual_sizes - residual_sizes))
        return float((narrowed.statuses(threshold) == CERTIFIED).all(axis=1).mean())

    return _with_plan(result, request, measured, geometry, forecast)


def _responses(geometry: Geometry) -> Iterator[Response]:
    sizes, whole = geometry.residual_sizes, lengths(geometry.targets)
    shares = np.minimum(sizes / np.where(whole > 0, whole, 1), 1)
    for place, name in enumerate(geometry.responses.names):
        known = ~np.isnan(whole[:, place])
        size, share = (float(values[known, place].max()) if known.any() else None for values in (sizes, shares))
        yield Response(name, size, share)


def _judged(
    result: BoundResult, request: BoundOptions, inputs: Inputs, intervals: Intervals
) -> tuple[BoundResult, Floats]:
    threshold = inputs.each(request.threshold, "--threshold", intervals.responses)
    truth = None if request.truth is None else inputs.each(request.truth, "--truth", intervals.responses, shared=False)
    return with_candidates(result, inputs, intervals, threshold, truth), threshold


def _with_plan(
    result: BoundResult, request: BoundOptions, measured: Probes, geometry: Geometry, forecast: Forecast
) -> BoundResult:
    if request.pool is None:
        return result
    pool = read_probes(request.pool, "--pool", "probe of the pool").aligned_with(measured)
    prices = pool.priced(request.prices)
    plan: list[PlanStep] = []
    for place, sizes in greedy_steps(geometry, pool.vectors, prices, request.budget):
        price = float(prices[place])
        cost = price + (plan[-1].cost if plan else 0)
        plan.append(PlanStep(pool.labels.names[place], price, cost, float(sizes.max()), forecast(sizes)))
    findings = list(pool.findings)
    if plan[-1].residual_size if plan else result.residual_size:
        within = "" if request.budget is None else " within the budget"
        message = f"No {'further ' if plan else ''}probe of the pool{within} lowers a residual size."
        findings.append(Finding("pool-falls-short", message))
    return result._replace(plan=tuple(plan), findings=(*result.findings, *findings))


def _allows_for_error(request: BoundOptions, inputs: Inputs | None, measured: Probes) -> bool:
    if inputs is None or request.error is None or request.estimate is not None:
        return False
    return not (inputs.each(request.error, "--error", measured.labels) == 0).any()


def _holds_array(value: Any) -> bool:
    return any(map(is_array, value.values())) if isinstance(value, Mapping) else is_array(value)


def _recorded(value: Any) -> Any:
    """Arrays are data, so the settings give only their length."""
    if isinstance(value, Mapping):
        return {name: _recorded(item) for name, item in value.items()}
    return f"an array of {len(value):,}" if is_array(value) and np.ndim(value) else value
