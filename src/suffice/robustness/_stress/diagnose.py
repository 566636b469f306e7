"""Where a model breaks: the data's quality, slices, flips, stages, real shifts, and its speed."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._source import Source
from suffice.robustness._bench import EvaluationContext
from suffice.robustness._dataset import Dataset, load_dataset
from suffice.robustness._diagnose.flips import smallest_flips
from suffice.robustness._diagnose.shifts import real_shifts
from suffice.robustness._diagnose.slices import worst_slices
from suffice.robustness._diagnose.stages import trace_stages
from suffice.robustness._predict import Usage
from suffice.robustness._quality import check_quality
from suffice.robustness._sample import Sample
from suffice.robustness._stress.request import StressOptions
from suffice.robustness._stress.result import StressResult, Timing
from suffice.robustness._stress.tally import TrialStore
from suffice.robustness._stress.trials import Trial

_TRACED = 4
_TIMED_ROWS = 20


def diagnosed(result: StressResult, tally: TrialStore, request: StressOptions) -> StressResult:
    bench, skipped, tables = tally.rig.bench, request.skipped, dict(result._tables)
    parts: dict[str, Any] = {}
    findings: list[Finding] = [] if "quality" in skipped else check_quality(bench.dataset)
    if "slices" not in skipped:
        is_whole = "own_scores" in tally.sums and not tally.stopped_early
        stressed = list(tally.sums["own_scores"] / tally.own_weight) if is_whole else [None] * len(bench.predictors)
        parts["slices"] = worst_slices(bench, stressed)
    if "flips" not in skipped:
        flips, notes, table = smallest_flips(bench)
        parts["flips"] = flips, notes
        tables |= {"flips": table} if flips else {}
    if "stages" not in skipped and any(hasattr(own.asker.model, "steps") for own in bench.predictors):
        parts["stages"] = trace_stages(bench, [_most_harmful(tally, model) for model in range(len(bench.predictors))])
    parts["shifts"] = real_shifts(bench, _domains(bench, request.domains))
    why = "That figure was measured once, on some of the rows. Gate on its limits or its status."
    gate_blockers = {
        (part, place, name): why
        for part, (entries, _) in parts.items()
        for place in range(len(entries))
        for name in ("value", "drop", "rest", "failed_rate", "flipped_share", "smallest", "median", "amplification")
    }
    timing = cache(partial(_timing, bench))
    return result._replace(
        **{part: entries for part, (entries, _) in parts.items()},
        findings=(*result.findings, *findings, *(found for _, notes in parts.values() for found in notes)),
        _tables=tables,
        _gate_blockers={**result._gate_blockers, **gate_blockers},
        _timing=timing,
    )


def _most_harmful(tally: TrialStore, model: int) -> list[tuple[str, Sample]]:
    """The worst severity of each of the worst perturbations."""
    bench, worst = tally.rig.bench, dict[str, Trial]()
    trials = [done for done in tally.in_order if done.trial.column is None and done.changes_inputs]
    for done in sorted(trials, key=lambda done: -np.nan_to_num(done.measured[model].drops[bench.scorer.metric].value)):
        worst.setdefault(done.trial.perturbation.name, done.trial)
    return [(trial.name, trial.applied(bench).sample) for trial in list(worst.values())[:_TRACED]]


def _domains(bench: EvaluationContext, given: Source | None) -> dict[str, Dataset]:
    if given is None:
        return {}
    data = given.data
    is_named = isinstance(data, Mapping) and all(
        isinstance(own, str | os.PathLike | Mapping | tuple) or hasattr(own, "columns") for own in data.values()
    )
    tables = dict(data) if is_named else dict(enumerate(data if isinstance(data, list) else [data]))  # type: ignore[call-overload]
    labels, domains = bench.dataset.labels, dict[str, Dataset]()
    roles = replace(bench.roles, known_labels=labels, is_classes=bool(labels), time=None, site=None, columns=None)
    for key, table in tables.items():
        table, target = table if isinstance(table, tuple) else (table, roles.target)
        dataset = load_dataset(Source(table, given.reading), replace(roles, target=target))
        name = (
            key
            if isinstance(key, str)
            else dataset.name
            if isinstance(table, str | os.PathLike)
            else f"domain {key + 1}"
        )
        if len(dataset.labels) != len(labels):
            raise InputError(f"The domain {name} has labels that the table and the model lack. Spell them alike.")
        domains[name if name not in domains else f"{name} ({len(domains) + 1})"] = dataset
    return domains


def _timing(bench: EvaluationContext) -> tuple[Timing, ...]:
    """Single rows are timed only when someone looks."""
    clean, timings = bench.dataset.clean, []
    for predictor in bench.predictors:
        seconds = []
        for row in np.flatnonzero(~predictor.clean.failed)[:_TIMED_ROWS]:
            single = replace(predictor, usage=Usage())
            single.answer(clean.take([row]))
            seconds.append(single.usage.seconds)
        usage = predictor.usage
        timing = Timing(
            model=predictor.name,
            seconds=usage.seconds,
            rows_per_second=usage.rows / usage.seconds if usage.seconds else None,
            latency_median=float(np.median(seconds)) if seconds else None,
            latency_slowest=max(seconds, default=None),
        )
        timings.append(timing)
    return tuple(timings)
