"""How a model fares in later periods, at each site, and in other domains. No rows are perturbed."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._core._result import IntervalAt
from suffice.robustness._adapter import Predictions
from suffice.robustness._context import EvaluationContext, independent_units
from suffice.robustness._dataset import Dataset
from suffice.robustness._drift import DriftCheck
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample, Texts, recoded
from suffice.robustness._scoring import Scorer
from suffice.robustness._stress.result import Shift
from suffice.stats._arrays import Floats, Integers, finite_or_none
from suffice.stats._means import Estimate, mean_estimate
from suffice.tables._labels import label_key

_PERIODS = 8
_BLOCKS = 10
_MOST_SITES = 20
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class _Side:
    """Some rows, with an estimate and a failure rate for each model."""

    rows: int
    estimates: list[Estimate]
    failed_rates: list[Estimate]

    @classmethod
    def of(cls, scorer: Scorer, answers: list[Predictions], truth: Floats) -> "_Side":
        is_defined = scorer.metric.is_itemwise or np.ptp(truth) > 0
        estimates = [
            scorer.score(predictions, truth).estimate if is_defined else Estimate(math.nan) for predictions in answers
        ]
        failed = [mean_estimate(given.failed.astype(float), scorer.clusters, upper_bound=1.0) for given in answers]
        return cls(len(truth), estimates, failed)


@dataclass(frozen=True)
class _Group:
    by: Literal["time", "site", "domain"]
    name: str
    side: _Side
    reference: _Side | None
    noticed: bool | None


def real_shifts(context: EvaluationContext, domains: Mapping[str, Dataset]) -> tuple[tuple[Shift, ...], list[Finding]]:
    """A drop's interval, and so its status, holds for all groups and models at once."""
    findings: list[Finding] = []
    groups = [*_periods(context), *_sites(context, findings), *_domains(context, domains, findings)]
    tests = len(context.predictors) * sum(group.reference is not None for group in groups)
    strict = 1 - (1 - context.confidence) / max(tests, 1)
    entries = tuple(
        _shift(context, place, group, strict) for place in range(len(context.predictors)) for group in groups
    )
    for model, by in dict.fromkeys((shift.model, shift.by) for shift in entries if shift.status == "broken"):
        broken = tuple(
            shift.group for shift in entries if (shift.model, shift.by, shift.status) == (model, by, "broken")
        )
        where = pluralize(len(broken), "later period" if by == "time" else by)
        message = f"{model} loses more than the allowed drop in {where}."
        findings.append(Finding(f"breaks-by-{by}", message, "warning", {"count": len(broken)}, broken[:5]))
    return entries, findings


def _side(context: EvaluationContext, rows: Integers, scorer: Scorer | None = None) -> _Side:
    answers = [predictor.clean.take(rows) for predictor in context.predictors]
    return _Side.of(scorer or context.scorer.on(rows), answers, context.dataset.clean.truth[rows])


def _monitor(reference: Sample, grouping: Sequence[str] | None) -> DriftCheck:
    """The columns that define the groups are not watched, since they differ by construction."""
    watched = {name: cells for name, cells in reference.columns.items() if name.strip() not in (grouping or ())}
    return DriftCheck.fit(replace(reference, columns=watched))


def _noticed(check: DriftCheck, batch: Sample) -> bool | None:
    return bool(check.check(batch).noticed()) if len(batch) >= _FEWEST_ROWS else None


def _equal_parts(times: Floats, count: int) -> Integers:
    """Rows of the same time stay together."""
    _, places, sizes = np.unique(times, return_inverse=True, return_counts=True)
    middles = (sizes.cumsum() - sizes / 2) * count // len(times)
    return np.unique(middles, return_inverse=True)[1][places]


def _periods(context: EvaluationContext) -> Iterator[_Group]:
    clean, written = context.dataset.clean, context.dataset.times
    if clean.time is None or written is None:
        return
    periods = _equal_parts(clean.time, int(np.clip(len(clean) // (2 * _FEWEST_ROWS), 2, _PERIODS)))
    if not periods.any():
        return
    first, check = None, _monitor(clean.take(periods == 0), context.roles.time)
    for period in range(periods.max() + 1):
        rows = np.flatnonzero(periods == period)
        times, scorer = clean.time[rows], context.scorer.on(rows)
        if context.dataset.clusters is None:
            scorer = replace(scorer, clusters=_equal_parts(times, _BLOCKS) if np.ptp(times) else None)
        name = " to ".join(dict.fromkeys(str(written[int(rows[at])]) for at in (times.argmin(), times.argmax())))
        side = _side(context, rows, scorer)
        yield _Group("time", name, side, first, _noticed(check, clean.take(rows)) if first else None)
        first = first or side


def _sites(context: EvaluationContext, findings: list[Finding]) -> Iterator[_Group]:
    clean, names = context.dataset.clean, context.dataset.sites
    if clean.site is None or len(names) < 2:
        return
    if len(names) > _MOST_SITES:
        findings.append(Finding("sites-limited", f"Only the {_MOST_SITES} largest of {len(names):,} sites are listed."))
    for site in np.sort(np.argsort(-np.bincount(clean.site), kind="stable")[:_MOST_SITES]):
        rows, others = np.flatnonzero(clean.site == site), np.flatnonzero(clean.site != site)
        noticed = _noticed(_monitor(clean.take(others), context.roles.site), clean.take(rows))
        yield _Group("site", names[site] or "empty", _side(context, rows), _side(context, others), noticed)


def _domains(context: EvaluationContext, domains: Mapping[str, Dataset], findings: list[Finding]) -> Iterator[_Group]:
    if not domains:
        return
    clean = context.dataset.clean
    reference, check = _side(context, np.arange(len(clean))), DriftCheck.fit(clean)
    for name, domain in domains.items():
        if list(map(label_key, domain.labels)) != list(map(label_key, context.dataset.labels)):
            message = f"The domain {quoted(name)} has other labels than the table, so it was not scored."
            findings.append(Finding("domain-labels", message, "warning"))
            continue
        findings += _schema_findings(name, domain.clean, clean)
        ends = (float(domain.clean.truth.min()), float(domain.clean.truth.max()), *context.scorer.target_range)
        scorer = replace(context.scorer, clusters=independent_units(domain), target_range=(min(ends), max(ends)))
        answers = [_answers_in(domain, predictor) for predictor in context.predictors]
        scorer = scorer.covering(answers)
        batch = _aligned(domain.clean, clean)
        noticed = True if batch is None else _noticed(check, batch)
        yield _Group("domain", name, _Side.of(scorer, answers, domain.clean.truth), reference, noticed)


def _answers_in(domain: Dataset, predictor: Predictor) -> Predictions:
    began = time.perf_counter()
    try:
        there = Predictor.start(predictor.adapter, domain)
    except InputError:
        return predictor.adapter.nothing(len(domain.clean))
    predictor.usage.add(replace(there.usage, seconds=time.perf_counter() - began))
    return there.clean


def _drop_limits(better: Estimate, worse: Estimate, confidence: float) -> tuple[float, float]:
    """For the difference of independent estimates, recovered from their own (Zou and Donner's MOVER)."""
    (one_low, one_high), (other_low, other_high) = better.interval(confidence), worse.interval(confidence)
    value = better.value - worse.value
    down = math.hypot(better.value - one_low, other_high - worse.value)
    return value - down, value + math.hypot(one_high - better.value, worse.value - other_low)


def _shift(context: EvaluationContext, place: int, group: _Group, strict: float) -> Shift:
    estimate, failed, drop = group.side.estimates[place], group.side.failed_rates[place], math.nan
    intervals: dict[str, IntervalAt] = {"value": estimate.interval, "failed_rate": failed.interval}
    if (reference := group.reference) is not None:
        other = reference.estimates[place]
        better, worse = (estimate, other) if context.scorer.is_loss else (other, estimate)
        drop = better.value - worse.value
        if min(group.side.rows, reference.rows) >= _FEWEST_ROWS and reference.failed_rates[place].value < 1:
            intervals["drop"] = partial(_drop_limits, better, worse)
    drop_low, drop_high = intervals["drop"](strict) if "drop" in intervals else (math.nan, math.nan)
    low, high = estimate.interval(context.confidence)
    return Shift(
        model=context.predictors[place].name,
        by=group.by,
        group=group.name,
        rows=group.side.rows,
        value=finite_or_none(estimate.value),
        low=finite_or_none(low),
        high=finite_or_none(high),
        drop=finite_or_none(drop),
        drop_low=finite_or_none(drop_low),
        drop_high=finite_or_none(drop_high),
        failed_rate=failed.value,
        _intervals=intervals,
        noticed=group.noticed,
        status="broken" if drop_low > context.max_drop else "holds" if drop_high <= context.max_drop else "open",
    )


def _unlike(other: Sample, clean: Sample) -> list[str]:
    """The columns that are absent, or text in one table and numbers in the other."""
    return [
        name
        for name, cells in clean.columns.items()
        if name not in other.columns or isinstance(cells, Texts) != isinstance(other.columns[name], Texts)
    ]


def _aligned(other: Sample, clean: Sample) -> Sample | None:
    """`other` with the clean table's codes for categories, or None if the two cannot be compared."""
    if _unlike(other, clean) or _image_shape(other) != _image_shape(clean):
        return None
    columns = {name: other.columns[name] for name in clean.columns}
    for name, cells in columns.items():
        if isinstance(cells, Texts) and isinstance(clean_cells := clean.columns[name], Texts):
            columns[name] = recoded(cells, clean_cells.labels)
    return replace(other, columns=columns, features=clean.features, changed=frozenset(columns))


def _image_shape(sample: Sample) -> object:
    return sample.images.shape[1:] if isinstance(sample.images, np.ndarray) else type(sample.images)


def _schema_findings(domain: str, other: Sample, clean: Sample) -> list[Finding]:
    unlike = _unlike(other, clean)
    shared = [name for name in clean.columns if name not in unlike]
    unseen = {name: new for name in shared if (new := _unseen(other, clean, name))}
    differences = {
        "another type or no column for": unlike,
        "unseen categories in": list(unseen),
        "empty cells, which the table has not, in": [
            name for name in shared if other.empty(name).any() and not clean.empty(name).any()
        ],
    }
    parts = [f"{what} {join_names([quoted(name) for name in names])}" for what, names in differences.items() if names]
    examples = tuple(f"{name.strip()}: {quoted(labels[0])}" for name, labels in unseen.items())[:5]
    message = f"The domain {quoted(domain)} has {'; '.join(parts)}."
    return [Finding("domain-schema", message, "warning", examples=examples)] if parts else []


def _unseen(other: Sample, clean: Sample, name: str) -> list[object]:
    theirs, ours = other.columns[name], clean.columns[name]
    if not isinstance(theirs, Texts) or not isinstance(ours, Texts) or name in clean.running_text:
        return []
    theirs = recoded(theirs, ours.labels)
    return [theirs.labels[code] for code in np.setdiff1d(theirs.codes, ours.codes) if code >= 0]
