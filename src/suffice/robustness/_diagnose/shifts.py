"""How a model fares in later periods, at each site, and in other domains. No rows are perturbed."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice.robustness._adapter import Predictions
from suffice.robustness._bench import EvaluationContext
from suffice.robustness._dataset import Dataset
from suffice.robustness._diagnose.entries import Shift
from suffice.robustness._diagnose.schema import aligned, schema_findings
from suffice.robustness._drift import DriftCheck
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.robustness._scoring import Scorer
from suffice.robustness._setup import scorers_for
from suffice.stats._arrays import Floats, Integers, finite_or_none
from suffice.stats._means import Estimate
from suffice.tables._columns import label_key

_PERIODS = 8
_BLOCKS = 10
_MOST_SITES = 20
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class _Side:
    """Some rows, with an estimate and a failure rate for each model."""

    rows: int
    estimates: list[Estimate]
    failed_rates: list[float]

    @classmethod
    def of(cls, scorer: Scorer, answers: list[Predictions], truth: Floats) -> "_Side":
        is_defined = scorer.metric not in ("f1", "auc") or np.ptp(truth) > 0
        estimates = [scorer.score(own, truth).estimate if is_defined else Estimate(math.nan) for own in answers]
        return cls(len(truth), estimates, [float(own.failed.mean()) for own in answers])


@dataclass(frozen=True)
class _Group:
    by: Literal["time", "site", "domain"]
    name: str
    own: _Side
    reference: _Side | None
    noticed: bool | None


def real_shifts(bench: EvaluationContext, domains: Mapping[str, Dataset]) -> tuple[tuple[Shift, ...], list[Finding]]:
    """A drop's interval, and so its status, holds for all groups and models at once."""
    findings: list[Finding] = []
    groups = [*_periods(bench), *_sites(bench, findings), *_domains(bench, domains, findings)]
    tests = len(bench.predictors) * sum(group.reference is not None for group in groups)
    strict = 1 - (1 - bench.confidence) / max(tests, 1)
    entries = tuple(_shift(bench, place, group, strict) for place in range(len(bench.predictors)) for group in groups)
    for model, by in dict.fromkeys((own.model, own.by) for own in entries if own.status == "broken"):
        broken = tuple(own.group for own in entries if (own.model, own.by, own.status) == (model, by, "broken"))
        where = pluralize(len(broken), "later period" if by == "time" else by)
        message = f"{model} loses more than the allowed drop in {where}."
        findings.append(Finding(f"breaks-by-{by}", message, "warning", {"count": len(broken)}, broken[:5]))
    return entries, findings


def _side(bench: EvaluationContext, rows: Integers, scorer: Scorer | None = None) -> _Side:
    answers = [predictor.clean.take(rows) for predictor in bench.predictors]
    return _Side.of(scorer or bench.scorer.on(rows), answers, bench.dataset.clean.truth[rows])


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


def _periods(bench: EvaluationContext) -> Iterator[_Group]:
    clean, written = bench.dataset.clean, bench.dataset.times
    if clean.time is None or written is None:
        return
    periods = _equal_parts(clean.time, int(np.clip(len(clean) // (2 * _FEWEST_ROWS), 2, _PERIODS)))
    if not periods.any():
        return
    first, check = None, _monitor(clean.take(periods == 0), bench.roles.time)
    for period in range(periods.max() + 1):
        rows = np.flatnonzero(periods == period)
        times, scorer = clean.time[rows], bench.scorer.on(rows)
        if bench.dataset.clusters is None:
            scorer = replace(scorer, clusters=_equal_parts(times, _BLOCKS) if np.ptp(times) else None)
        name = " to ".join(dict.fromkeys(str(written[int(rows[at])]) for at in (times.argmin(), times.argmax())))
        own = _side(bench, rows, scorer)
        yield _Group("time", name, own, first, _noticed(check, clean.take(rows)) if first else None)
        first = first or own


def _sites(bench: EvaluationContext, findings: list[Finding]) -> Iterator[_Group]:
    clean, names = bench.dataset.clean, bench.dataset.sites
    if clean.site is None or len(names) < 2:
        return
    if len(names) > _MOST_SITES:
        findings.append(Finding("sites-limited", f"Only the {_MOST_SITES} largest of {len(names):,} sites are listed."))
    for site in np.sort(np.argsort(-np.bincount(clean.site), kind="stable")[:_MOST_SITES]):
        rows, others = np.flatnonzero(clean.site == site), np.flatnonzero(clean.site != site)
        noticed = _noticed(_monitor(clean.take(others), bench.roles.site), clean.take(rows))
        yield _Group("site", names[site] or "empty", _side(bench, rows), _side(bench, others), noticed)


def _domains(bench: EvaluationContext, domains: Mapping[str, Dataset], findings: list[Finding]) -> Iterator[_Group]:
    if not domains:
        return
    clean = bench.dataset.clean
    reference, check = _side(bench, np.arange(len(clean))), DriftCheck.fit(clean)
    for name, domain in domains.items():
        if list(map(label_key, domain.labels)) != list(map(label_key, bench.dataset.labels)):
            message = f"The domain {quoted(name)} has other labels than the table, so it was not scored."
            findings.append(Finding("domain-labels", message, "warning"))
            continue
        findings += schema_findings(name, domain.clean, clean)
        own = scorers_for(domain, [bench.scorer.metric], None)[0]
        ends = (*own.target_range, *bench.scorer.target_range)
        scorer = replace(bench.scorer, clusters=own.clusters, target_range=(min(ends), max(ends)))
        answers = [_answers_in(domain, predictor) for predictor in bench.predictors]
        scorer = scorer.covering(answers)
        batch = aligned(domain.clean, clean)
        noticed = True if batch is None else _noticed(check, batch)
        yield _Group("domain", name, _Side.of(scorer, answers, domain.clean.truth), reference, noticed)


def _answers_in(domain: Dataset, predictor: Predictor) -> Predictions:
    began = time.perf_counter()
    try:
        there = Predictor.start(predictor.asker, domain)
    except InputError:
        return predictor.asker.nothing(len(domain.clean))
    predictor.usage.add(replace(there.usage, seconds=time.perf_counter() - began))
    return there.clean


def _drop(better: Estimate, worse: Estimate, confidence: float) -> tuple[float, float, float]:
    """The difference of independent estimates, with limits recovered from their own (Zou and Donner's MOVER)."""
    (one_low, one_high), (other_low, other_high) = better.interval(confidence), worse.interval(confidence)
    value = better.value - worse.value
    down = math.hypot(better.value - one_low, other_high - worse.value)
    return value, value - down, value + math.hypot(one_high - better.value, worse.value - other_low)


def _shift(bench: EvaluationContext, place: int, group: _Group, strict: float) -> Shift:
    own, (drop, least, most) = group.own.estimates[place], (math.nan,) * 3
    if group.reference is not None:
        other = group.reference.estimates[place]
        drop, least, most = _drop(own, other, strict) if bench.scorer.is_loss else _drop(other, own, strict)
        if min(group.own.rows, group.reference.rows) < _FEWEST_ROWS or group.reference.failed_rates[place] == 1:
            least = most = math.nan
    low, high = own.interval(bench.confidence)
    return Shift(
        model=bench.predictors[place].name,
        by=group.by,
        group=group.name,
        rows=group.own.rows,
        value=finite_or_none(own.value),
        low=finite_or_none(low),
        high=finite_or_none(high),
        drop=finite_or_none(drop),
        drop_low=finite_or_none(least),
        drop_high=finite_or_none(most),
        failed_rate=group.own.failed_rates[place],
        noticed=group.noticed,
        status="broken" if least > bench.max_drop else "holds" if most <= bench.max_drop else "open",
    )
