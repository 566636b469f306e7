"""`bound` from start to finish."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice.completeness._bound.formulas import from_constraints
from suffice.completeness._bound.inputs import CandidateInputs, Labels
from suffice.completeness._bound.intervals import Classification, Intervals, TruthCheck
from suffice.completeness._bound.options import BoundOptions
from suffice.completeness._bound.probes import NEARLY_DEPENDENT, Probes, ProbeSpan, lengths, read_probes
from suffice.completeness._bound.radii import Geometry, from_radii, greedy_steps
from suffice.completeness._bound.result import BoundResult, PlanStep, Response
from suffice.stats._arrays import Floats

Forecast = Callable[[Floats], float | None]
"""The certified fraction at other residual sizes."""


@dataclass(frozen=True)
class _Judged:
    """The candidates, held against the threshold and the truth."""

    inputs: CandidateInputs
    classification: Classification
    truth: TruthCheck


@dataclass(frozen=True)
class _ProbePlan:
    steps: Sequence[PlanStep] = ()
    findings: Sequence[Finding] = ()


@dataclass(frozen=True, kw_only=True)
class _Analysis:
    """What either way of declaring the assumptions leads to."""

    responses: Sequence[Response]
    findings: Sequence[Finding]
    judged: _Judged | None
    measured_rank: int | None = None
    plan: _ProbePlan = _ProbePlan()
    is_ill_conditioned: bool = False


def run_bound(options: BoundOptions) -> BoundResult:
    analysis = _by_probes(options) if options.response is None else _by_formulas(options)
    judged, responses, findings = analysis.judged, analysis.responses, analysis.findings
    truth = judged.truth if judged else TruthCheck()
    table = judged.inputs.table if judged else None
    counts = judged.classification.counts if judged else {}
    total, certified = sum(counts.values()), counts.get("certified", 0)
    tables = {}
    if judged:
        responses = [judged.classification.with_counts(response, place) for place, response in enumerate(responses)]
        findings = [*truth.refutations, *judged.classification.findings(), *findings, *judged.inputs.findings]
        tables["candidates"] = judged.classification.table()
    tables["responses"] = pl.DataFrame([asdict(response) for response in responses])
    if analysis.plan.steps:
        tables["plan"] = pl.DataFrame([asdict(step) for step in analysis.plan.steps])
    findings = [*findings, *analysis.plan.findings]
    return BoundResult(
        assumptions=tuple(options.assumptions()),
        candidates=total,
        certified=certified if judged else None,
        ambiguous=total - certified if judged else None,
        certified_fraction=certified / total if judged else None,
        ambiguous_fraction=(total - certified) / total if judged else None,
        statuses=counts,
        residual_size=_largest_residual(responses),
        measured_rank=analysis.measured_rank,
        responses=tuple(responses),
        plan=tuple(analysis.plan.steps),
        checked=truth.checked,
        coverage=truth.coverage,
        false_certificates=truth.false_certificates,
        findings=tuple(finding for place, finding in enumerate(findings) if finding not in findings[:place]),
        settings=options.array_settings,
        used=total,
        dropped_reasons=dict(table.dropped) if table else {},
        _source=table.name if table else "",
        _tables=tables,
        _is_ill_conditioned=analysis.is_ill_conditioned,
    )


def _by_formulas(options: BoundOptions) -> _Analysis:
    inputs = CandidateInputs(options)
    intervals, findings = from_constraints(
        inputs, responses=options.response or (), unknowns=options.unknown or (), constraints=options.constraint or ()
    )
    responses = [Response(name, None, None) for name in intervals.responses.names]
    return _Analysis(responses=responses, findings=findings, judged=_judge(options, inputs, intervals))


def _by_probes(options: BoundOptions) -> _Analysis:
    assert options.measured is not None
    measured = read_probes(options.measured, "--measured", "measured probe")
    span = ProbeSpan.of(measured)
    inputs = CandidateInputs(options) if options.has_candidates else None
    findings = [*span.findings(), *measured.findings]
    if options.deployment is not None:
        deployment = read_probes(options.deployment, "--deployment", "deployment probe").aligned_with(measured)
        geometry = Geometry(measured.labels, span, deployment.labels, deployment.vectors[None])
        findings += deployment.findings
    else:
        assert inputs is not None
        gradients = inputs.each(options.gradient, "--gradient", measured.coordinates, shared=False)
        geometry = Geometry(measured.labels, span, Labels("response", ("response",)), gradients[:, None])
    is_ill_conditioned = span.weakest < NEARLY_DEPENDENT and not _allows_for_error(options, inputs, measured)
    judged = None
    if inputs is not None:
        radius = inputs.one(options.radius, "--radius")[:, None]
        judged = _judge(options, inputs, from_radii(inputs, geometry, options, radius))

    def forecast(residual_sizes: Floats) -> float | None:
        return judged.classification.forecast(radius * (geometry.residual_sizes - residual_sizes)) if judged else None

    return _Analysis(
        responses=list(_responses(geometry)),
        findings=findings,
        judged=judged,
        measured_rank=span.rank,
        plan=_plan(options, measured, geometry, forecast),
        is_ill_conditioned=is_ill_conditioned,
    )


def _responses(geometry: Geometry) -> Iterator[Response]:
    sizes, whole = geometry.residual_sizes, lengths(geometry.targets)
    shares = np.minimum(sizes / np.where(whole > 0, whole, 1), 1)
    for place, name in enumerate(geometry.responses.names):
        known = ~np.isnan(whole[:, place])
        size, share = (float(values[known, place].max()) if known.any() else None for values in (sizes, shares))
        yield Response(name, size, share)


def _largest_residual(responses: Iterable[Response]) -> float | None:
    return max((response.residual_size for response in responses if response.residual_size is not None), default=None)


def _judge(options: BoundOptions, inputs: CandidateInputs, intervals: Intervals) -> _Judged:
    threshold = inputs.each(options.threshold, "--threshold", intervals.responses)
    truth = None if options.truth is None else inputs.each(options.truth, "--truth", intervals.responses, shared=False)
    # The id is looked for last, among the columns that nothing else has read.
    classification = Classification(intervals, threshold, inputs.ids())
    return _Judged(inputs, classification, TruthCheck() if truth is None else classification.against(truth))


def _plan(options: BoundOptions, measured: Probes, geometry: Geometry, forecast: Forecast) -> _ProbePlan:
    if options.pool is None:
        return _ProbePlan()
    pool = read_probes(options.pool, "--pool", "probe of the pool").aligned_with(measured)
    prices = pool.priced(options.prices)
    plan: list[PlanStep] = []
    for place, sizes in greedy_steps(geometry, pool.vectors, prices, options.budget):
        price = float(prices[place])
        cost = price + (plan[-1].cost if plan else 0)
        plan.append(PlanStep(pool.labels.names[place], price, cost, float(sizes.max()), forecast(sizes)))
    findings = list(pool.findings)
    if plan[-1].residual_size if plan else _largest_residual(_responses(geometry)):
        within = "" if options.budget is None else " within the budget"
        message = f"No {'further ' if plan else ''}probe of the pool{within} lowers a residual size."
        findings.append(Finding("pool-falls-short", message))
    return _ProbePlan(plan, findings)


def _allows_for_error(options: BoundOptions, inputs: CandidateInputs | None, measured: Probes) -> bool:
    if inputs is None or options.error is None or options.estimate is not None:
        return False
    return not (inputs.each(options.error, "--error", measured.labels) == 0).any()
