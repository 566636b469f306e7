"""A whole stress test."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import make_folder
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._gate import Requirement
from suffice.robustness._bench import EvaluationContext
from suffice.robustness._catalogue.base import VERSION, Perturbation
from suffice.robustness._drift import DriftCheck
from suffice.robustness._stress.checkpoint import Checkpoint
from suffice.robustness._stress.curves import Curves, worst_status
from suffice.robustness._stress.diagnose import diagnosed
from suffice.robustness._stress.measure import CleanBaseline
from suffice.robustness._stress.messages import failures, next_steps, verdict
from suffice.robustness._stress.outcomes import outcomes_table
from suffice.robustness._stress.request import StressOptions
from suffice.robustness._stress.result import StressResult
from suffice.robustness._stress.summary import summarise
from suffice.robustness._stress.tally import TrialStore
from suffice.robustness._stress.trials import EarlyStopping, Trial, TrialRunner, column_trials

_MOST_COLUMNS = 64
_SCREEN = 2_000
_FEWEST_FOR_DRIFT = 20
_DRIFT_REFERENCE = 2_000
_USUALLY_MET = 0.95


def run_stress(
    bench: EvaluationContext, perturbations: Sequence[Perturbation], request: StressOptions, notes: Sequence[Finding]
) -> StressResult:
    findings = [*bench.dataset.findings, *notes]
    trials = [Trial(own, severity) for own in perturbations for severity in sorted(own.severities)]
    trials += _column_trials(bench, request, findings)
    requirement = Requirement(request.require) if request.require else None
    tally = TrialStore(_rig(bench, request, _tiers(bench, request, requirement, len(trials), findings)), trials)
    tally.run(range(len(trials)), request.workers)
    result = _result(tally, findings)
    for later in _later_tiers(tally.rig.tiers):
        if requirement is None or requirement.apply(result, bench.confidence).gate != "inconclusive":
            break
        tally.rig = replace(tally.rig, tiers=later)
        tally.run([place for place in tally.stopped_early if _needs_more(tally, place, later)], request.workers)
        result = _result(tally, findings)
    result = diagnosed(result, tally, request)
    lists = {name: list(map(asdict, getattr(result, name))) for name in _TABLES}
    tables = {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in lists.items() if rows}
    result = result._replace(
        findings=(*result.findings, *failures(bench)),
        predictions=sum(own.usage.rows for own in bench.predictors),
        _tables={"outcomes": outcomes_table(tally), **tables, **result._tables},
    )
    return result._replace(verdict=verdict(result), next_steps=tuple(next_steps(result)))


_TABLES = ("curves", "breaking_points", "models", "columns", "slices", "stages", "shifts")


def _later_tiers(screen: EarlyStopping | None) -> list[EarlyStopping]:
    """While a gate is open: first more rows where its own numbers are in doubt, and then all rows."""
    if screen is None:
        return []
    return [replace(screen, most_rows=math.inf, drop_limits=()), replace(screen, may_stop=False)]


def _needs_more(tally: TrialStore, place: int, tiers: EarlyStopping) -> bool:
    done = tally.finished[place]
    is_in_doubt = done.trial.column is None and not tiers.are_settled(done.measured, tally.rig.bench.scorer.metric)
    return is_in_doubt or not tiers.may_stop


def _column_trials(bench: EvaluationContext, request: StressOptions, findings: list[Finding]) -> list[Trial]:
    columns = bench.dataset.clean.targets
    if "columns" in request.skipped:
        return []
    if len(columns) > _MOST_COLUMNS:
        message = f"With over {_MOST_COLUMNS} columns, they were not tried one by one. Name some with --columns."
        findings.append(Finding("columns-not-tried", message))
        return []
    return column_trials(columns)


def _tiers(
    bench: EvaluationContext,
    request: StressOptions,
    requirement: Requirement | None,
    trials: int,
    findings: list[Finding],
) -> EarlyStopping | None:
    if not request.tiers:
        return None
    are_independent = bench.scorer.clusters is None and all(own.is_steady for own in bench.predictors)
    if not are_independent or not all(scorer.is_bounded_mean for scorer in bench.scorers):
        message = (
            "Every row was used: tiers need independent rows and answers, and accuracy, brier or cost as the metrics."
        )
        findings.append(Finding("tiers-not-used", message, "warning"))
        return None
    figures = trials * len(bench.predictors) * len(bench.scorers) * (len(requirement.names) if requirement else 1)
    tiers = EarlyStopping(1 - (1 - bench.confidence) / max(1, figures), [bench.max_drop], ())
    return replace(tiers, other_limits=requirement.numbers, most_rows=_SCREEN) if requirement else tiers


def _rig(bench: EvaluationContext, request: StressOptions, tiers: EarlyStopping | None) -> TrialRunner:
    clean, within = bench.dataset.clean, request.within
    if within is not None and clean.classes:
        raise InputError("--within is for regressors. For a classifier, give --threshold or --miss-cost.")
    if within is None and not clean.classes:
        errors = np.abs(bench.predictors[0].clean.values - clean.truth)
        within = 0.0 if np.isnan(errors).all() else float(np.nanquantile(errors, _USUALLY_MET))
    order = bench.rng("order").permutation(len(clean))
    reference = order[: min(len(order) // 2, _DRIFT_REFERENCE)]
    return TrialRunner(
        bench,
        tuple(CleanBaseline.of(bench, predictor, within or 0.0) for predictor in bench.predictors),
        order,
        DriftCheck.fit(clean.take(reference)) if len(reference) >= _FEWEST_FOR_DRIFT else None,
        request.batch,
        tiers,
        None if request.resume is None else Checkpoint(make_folder(request.resume).resolve()),
    )


def _result(tally: TrialStore, findings: Sequence[Finding]) -> StressResult:
    bench = tally.rig.bench
    curves, summary = Curves.of(bench, tally.rig.gauges, tally.in_order), summarise(tally)
    if early := len(tally.stopped_early):
        message = (
            f"{pluralize(early, 'trial')} of {len(tally.trials):,} stopped early. Their intervals allow for that, but "
            "their values are rough, they have no calibration, and their outcomes have gaps."
        )
        findings = [*findings, Finding("stopped-early", message)]
    why = "That figure has no interval of its own. Gate on its limits or its status, or on `curves`."
    loose = [
        ("breaking_points", place, name)
        for place in range(len(curves.breaking_points))
        for name in ("severity", "worst_drop")
    ]
    loose += [
        ("models", place, name)
        for place in range(len(summary.models))
        for name in ("behind", "corruption_error", "relative_corruption_error")
    ]
    return StressResult(
        verdict="",
        findings=tuple(findings),
        used=len(bench.dataset.clean),
        dropped_reasons=bench.dataset.dropped,
        metric=bench.scorer.metric,
        lower_is_better=bench.scorer.is_loss,
        catalogue=VERSION,
        max_drop=bench.max_drop,
        within=None if bench.scorer.labels else tally.rig.gauges[0].within,
        status=worst_status([point.status for point in curves.breaking_points]),
        predictions=0,
        models=summary.models,
        curves=tuple(curves.points),
        conditions=tuple(curves.conditions),
        breaking_points=tuple(curves.breaking_points),
        columns=tuple(curves.columns),
        **summary.headline,
        _source=bench.dataset.name,
        _tables={"conditions": pl.DataFrame(curves.condition_rows, infer_schema_length=None)},
        _intervals=curves.intervals | summary.intervals,
        _gate_blockers=dict.fromkeys(loose, why) | curves.gate_blockers,
    )
