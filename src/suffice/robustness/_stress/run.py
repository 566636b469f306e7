"""A whole stress test: the trials, more rows while a gate is open, and then the diagnoses."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._files import PathLike, make_folder
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._source import Source
from suffice._base._workers import Workers
from suffice._core._gate import Requirement
from suffice._core._result import plain
from suffice.robustness._catalogue.base import VERSION
from suffice.robustness._classes import relabelled
from suffice.robustness._context import EvaluationContext
from suffice.robustness._dataset import Dataset, load_dataset
from suffice.robustness._diagnose.flips import smallest_flips
from suffice.robustness._diagnose.shifts import real_shifts
from suffice.robustness._diagnose.slices import worst_slices
from suffice.robustness._diagnose.stages import trace_stages
from suffice.robustness._drift import DriftCheck
from suffice.robustness._models import ImportPath
from suffice.robustness._options import as_setting
from suffice.robustness._predict import Usage
from suffice.robustness._quality import check_quality
from suffice.robustness._sample import Sample
from suffice.robustness._stress.checkpoint import Checkpoint
from suffice.robustness._stress.findings import clean_findings, usage_findings
from suffice.robustness._stress.measure import CleanBaseline, possible_statuses
from suffice.robustness._stress.plan import Plan
from suffice.robustness._stress.result import Flip, Shift, Slice, Stage, StressResult, Timing
from suffice.robustness._stress.summary import (
    ConfidenceSets,
    Curves,
    Intervals,
    outcomes_table,
    summarise,
    worst_status,
)
from suffice.robustness._stress.trials import EarlyStopping, Trial, TrialRunner, TrialStore
from suffice.stats._means import Estimate

_PARTS = ("columns", "slices", "flips", "stages", "quality")
_SCREEN = 2_000
_FEWEST_FOR_DRIFT = 20
_DRIFT_REFERENCE = 2_000
_USUALLY_MET = 0.95
_TRACED = 4
_TIMED_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class StressOptions:
    plan: Plan
    scorer: Any
    within: float | None
    batch: int
    skipped: frozenset[str]
    tiers: bool
    workers: Workers
    resume: PathLike | None
    require: str | None
    accept: frozenset[str]
    domains: Source | None


def skipped_parts(given: Sequence[str] | None) -> frozenset[str]:
    parts = {part.strip() for entry in given or () for part in entry.split(",")}
    for part in sorted(parts - {*_PARTS, "all"}):
        raise InputError(
            f"--skip: there is no {quoted(part)}.{did_you_mean(part, _PARTS)} There are: {join_names(_PARTS)}."
        )
    return frozenset(_PARTS if "all" in parts else parts)


@dataclass(frozen=True, kw_only=True)
class _Diagnoses:
    """Where a model breaks. They are looked for once, after the last trial."""

    slices: tuple[Slice, ...] = ()
    flips: tuple[Flip, ...] = ()
    stages: tuple[Stage, ...] = ()
    shifts: tuple[Shift, ...] = ()
    findings: Sequence[Finding] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def intervals(self) -> Intervals:
        return {
            (part, place, name): interval
            for part in ("slices", "flips", "stages", "shifts")
            for place, entry in enumerate(getattr(self, part))
            for name, interval in entry._intervals.items()
        }

    def statuses(self, max_drop: float) -> ConfidenceSets:
        return {
            ("shifts", place, "status"): partial(
                possible_statuses, shift._intervals.get("drop", Estimate(math.nan).interval), max_drop
            )
            for place, shift in enumerate(self.shifts)
        }


def run_stress(context: EvaluationContext, options: StressOptions) -> StressResult:
    trials, notes = options.plan.trials(context.dataset)
    findings = [*context.dataset.findings, *context.findings, *notes, *clean_findings(context)]
    if any(predictor.is_metered for predictor in context.predictors):
        # Processes would not share what was sent, and these diagnoses pick their rows as they go.
        options = replace(options, workers=Workers(), skipped=options.skipped | {"flips", "stages"})
    requirement = Requirement(options.require) if options.require else None
    store = TrialStore(_runner(context, options, _tiers(context, options, requirement, len(trials), findings)), trials)
    store.run(range(len(trials)), options.workers)
    for later in _later_tiers(store.runner.tiers):
        if requirement is None:
            break
        so_far = _result(store, options, findings, _Diagnoses())
        if requirement.apply(so_far, context.confidence, options.accept).gate != "inconclusive":
            break
        store.runner = replace(store.runner, tiers=later)
        store.run([place for place in store.stopped_early if _needs_more(store, place, later)], options.workers)
    return _result(store, options, findings, _diagnose(store, options))


def _later_tiers(screen: EarlyStopping | None) -> list[EarlyStopping]:
    """While a gate is open: first more rows where its own numbers are in doubt, and then all rows."""
    if screen is None:
        return []
    return [replace(screen, most_rows=math.inf, drop_limits=()), replace(screen, may_stop=False)]


def _needs_more(store: TrialStore, place: int, tiers: EarlyStopping) -> bool:
    done = store.finished[place]
    is_in_doubt = done.trial.column is None and not tiers.are_settled(done.measured, store.runner.context.scorer.name)
    return is_in_doubt or not tiers.may_stop


def _tiers(
    context: EvaluationContext,
    options: StressOptions,
    requirement: Requirement | None,
    trials: int,
    findings: list[Finding],
) -> EarlyStopping | None:
    if not options.tiers:
        return None
    are_independent = context.scorer.clusters is None and all(predictor.is_steady for predictor in context.predictors)
    if not are_independent or not all(scorer.is_bounded_mean for scorer in context.scorers):
        message = (
            "Every row was used: tiers need independent rows and answers, and accuracy, brier or cost as the metrics."
        )
        findings.append(Finding("tiers-not-used", message, "warning"))
        return None
    figures = trials * len(context.predictors) * len(context.scorers) * (len(requirement.names) if requirement else 1)
    tiers = EarlyStopping(1 - (1 - context.confidence) / max(1, figures), [context.max_drop], ())
    return replace(tiers, other_limits=requirement.numbers, most_rows=_SCREEN) if requirement else tiers


def _runner(context: EvaluationContext, options: StressOptions, tiers: EarlyStopping | None) -> TrialRunner:
    clean, within = context.dataset.clean, options.within
    if within is not None and clean.classes:
        raise InputError("--within is for regressors. For a classifier, give --threshold or --miss-cost.")
    if within is None and not clean.classes:
        errors = np.abs(context.predictors[0].clean.values - clean.truth)
        errors = errors if clean.has_target else np.array([context.max_drop])
        within = 0.0 if np.isnan(errors).all() else float(np.nanquantile(errors, _USUALLY_MET))
    order = context.rng("order").permutation(len(clean))
    reference = order[: min(len(order) // 2, _DRIFT_REFERENCE)]
    return TrialRunner(
        ImportPath(),
        context,
        tuple(CleanBaseline.of(context, predictor, within or 0.0) for predictor in context.predictors),
        order,
        DriftCheck.fit(clean.take(reference)) if len(reference) >= _FEWEST_FOR_DRIFT else None,
        options.batch,
        tiers,
        None if options.resume is None else Checkpoint(make_folder(options.resume).resolve()),
    )


def _result(
    store: TrialStore, options: StressOptions, findings: Sequence[Finding], diagnoses: _Diagnoses
) -> StressResult:
    context = store.runner.context
    curves, summary = Curves.of(context, store.runner.baselines, store.in_order), summarise(store)
    if early := len(store.stopped_early):
        message = (
            f"{pluralize(early, 'trial')} of {len(store.trials):,} stopped early. Their intervals allow for that, but "
            "their values are rough, they have no calibration, and their outcomes have gaps."
        )
        findings = [*findings, Finding("stopped-early", message)]
    lists: dict[str, Sequence[Any]] = {
        "curves": curves.points,
        "breaking_points": curves.breaking_points,
        "models": summary.models,
        "columns": curves.columns,
        "slices": diagnoses.slices,
        "stages": diagnoses.stages,
        "shifts": diagnoses.shifts,
    }
    rows = {name: plain(entries) for name, entries in lists.items() if entries}
    rows["conditions"] = curves.condition_rows
    tables = {name: pl.DataFrame(entries, infer_schema_length=None) for name, entries in rows.items()}
    return StressResult(
        findings=(*findings, *diagnoses.findings),
        settings={
            "target": context.dataset.target or None,
            "perturbations": as_setting(options.plan.perturbations),
            "scorer": as_setting(options.scorer),
        },
        used=len(context.dataset.clean),
        dropped_reasons=context.dataset.dropped,
        metric=context.scorer.name,
        lower_is_better=context.scorer.is_loss,
        catalogue=VERSION,
        max_drop=context.max_drop,
        within=None if context.scorer.labels else store.runner.baselines[0].within,
        status=worst_status([point.status for point in curves.breaking_points]),
        predictions=sum(predictor.rows_sent for predictor in context.predictors),
        unanswered=sum(predictor.usage.unanswered for predictor in context.predictors),
        models=summary.models,
        curves=tuple(curves.points),
        conditions=tuple(curves.conditions),
        breaking_points=tuple(curves.breaking_points),
        columns=tuple(curves.columns),
        slices=diagnoses.slices,
        flips=diagnoses.flips,
        stages=diagnoses.stages,
        shifts=diagnoses.shifts,
        **summary.headline,
        _source=context.dataset.name,
        _tables={"outcomes": outcomes_table(store), **tables, **diagnoses.tables},
        _intervals=curves.intervals | summary.intervals | diagnoses.intervals(),
        _confidence_sets=curves.confidence_sets | summary.confidence_sets | diagnoses.statuses(context.max_drop),
        _gate_blockers=curves.gate_blockers,
        _is_share=context.scorer.is_share,
        _examples=tuple(done.example for done in store.in_order if done.example),
        _timing=cache(partial(_timing, context)),
    )


def _diagnose(store: TrialStore, options: StressOptions) -> _Diagnoses:
    context, skipped = store.runner.context, options.skipped
    findings = [] if "quality" in skipped else check_quality(context.dataset)
    slices: tuple[Slice, ...] = ()
    flips: tuple[Flip, ...] = ()
    stages: tuple[Stage, ...] = ()
    tables = {}
    if "slices" not in skipped:
        is_whole = "row_scores" in store.sums and not store.stopped_early
        slices, notes = worst_slices(context, list(store.sums["row_scores"] / store.input_weight) if is_whole else None)
        findings += notes
    if "flips" not in skipped:
        flips, notes, easiest = smallest_flips(context)
        tables = {"flips": easiest} if flips else {}
        findings += notes
    if (
        "stages" not in skipped
        and context.dataset.clean.references is None
        and any(hasattr(predictor.adapter.model, "steps") for predictor in context.predictors)
    ):
        stages, notes = trace_stages(context, [_most_harmful(store, model) for model in range(len(context.predictors))])
        findings += notes
    shifts, notes = real_shifts(context, _domains(context, options.domains))
    findings += [*notes, *usage_findings(context)]
    return _Diagnoses(slices=slices, flips=flips, stages=stages, shifts=shifts, findings=findings, tables=tables)


def _most_harmful(store: TrialStore, model: int) -> list[tuple[str, Sample]]:
    """The worst severity of each of the worst perturbations."""
    context, worst = store.runner.context, dict[str, Trial]()
    trials = [done for done in store.in_order if done.trial.column is None and done.changes_inputs]
    for done in sorted(trials, key=lambda done: -np.nan_to_num(done.measured[model].drops[context.scorer.name].value)):
        worst.setdefault(done.trial.perturbation.name, done.trial)
    return [
        (trial.name, trial.applied(context.dataset, context.seed).sample) for trial in list(worst.values())[:_TRACED]
    ]


def _domains(context: EvaluationContext, given: Source | None) -> dict[str, Dataset]:
    if given is None:
        return {}
    if not context.dataset.clean.has_target:
        raise InputError("--domains needs --target: other rows have no clean answers to be held to.")
    data: Any = given.data
    is_named = isinstance(data, Mapping) and all(
        isinstance(table, str | os.PathLike | Mapping | tuple) or hasattr(table, "columns") for table in data.values()
    )
    tables: dict[Any, Any] = dict(data) if is_named else dict(enumerate(data if isinstance(data, list) else [data]))
    labels, domains = context.dataset.labels, dict[str, Dataset]()
    roles = replace(context.roles, known_labels=labels, is_classes=bool(labels), time=None, site=None, columns=None)
    for key, table in tables.items():
        table, target = table if isinstance(table, tuple) else (table, roles.target)
        dataset = load_dataset(Source(table, given.reading), replace(roles, target=target))
        dataset = dataset if context.dataset.is_listed else dataset.as_table or dataset
        name = (
            key
            if isinstance(key, str)
            else dataset.name
            if isinstance(table, str | os.PathLike)
            else f"domain {key + 1}"
        )
        if len(dataset.labels) != len(labels):
            raise InputError(f"The domain {name} has labels that the table and the model lack. Spell them alike.")
        domains[name if name not in domains else f"{name} ({len(domains) + 1})"] = (
            relabelled(dataset, labels) if labels else dataset
        )
    return domains


def _timing(context: EvaluationContext) -> tuple[Timing, ...]:
    """Single rows are timed only when someone looks."""
    clean, timings = context.dataset.clean, []
    for predictor in context.predictors:
        seconds = []
        for row in np.flatnonzero(~predictor.clean.failed)[: 0 if predictor.is_metered else _TIMED_ROWS]:
            single = replace(predictor, usage=Usage())
            single.answer(clean.take([row]))
            seconds.append(single.usage.seconds)
        usage = predictor.usage
        timing = Timing(
            model=predictor.name,
            seconds=usage.seconds,
            rows_per_second=predictor.rows_sent / usage.seconds if usage.seconds else None,
            latency_median=float(np.median(seconds)) if seconds else None,
            latency_slowest=max(seconds, default=None),
        )
        timings.append(timing)
    return tuple(timings)
