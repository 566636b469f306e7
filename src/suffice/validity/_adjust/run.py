"""From scores before and after to the result of `adjust`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._result import IntervalAt
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate
from suffice.tables._results.columns import among
from suffice.validity._adjust import cautions, messages, traits
from suffice.validity._adjust.agreement import measure_agreement
from suffice.validity._adjust.jackknife import figure
from suffice.validity._adjust.lead import measure_lead
from suffice.validity._adjust.read import Scores
from suffice.validity._adjust.request import AdjustOptions
from suffice.validity._adjust.result import AdjustResult, Agreement, Figure, Lead

_STAGES = ("before", "after")
_FEW_FAMILIES = 10


def run_adjust(scores: Scores, request: AdjustOptions, confidence: float) -> AdjustResult:
    losses = among(scores.benchmarks, request.losses or [], "--losses")
    signs = np.array([-1.0 if request.lower_is_better or name in losses else 1.0 for name in scores.benchmarks])
    # Before and after are compared on the same models.
    values = np.where(np.isnan(scores.values).any(axis=0), np.nan, scores.values * signs)
    work = _Work(scores, values, signs, traits.families(scores, request), confidence, np.zeros(values.shape[1:], bool))
    leads = work.leads(request) if request.newer else {}
    agreement = work.agreement(keeps_all=bool(request.tasks or request.losses))
    has_after = len(values) > 1
    if has_after and not leads and agreement is None:
        raise InputError(
            "There is nothing to compare. Give --compute, --newer and --chance, or two benchmarks on which the same "
            "models have differing scores before and after."
        )
    in_use = work.used.any(axis=1)
    families = len(np.unique(work.families[in_use]))
    if not (request.family or request.family_pattern):
        message = (
            "Models count as independent. If some are sizes or variants of one, intervals are too narrow: give "
            "--family."
        )
        work.findings.append(Finding("no-families", message, "warning"))
    if 0 < families < _FEW_FAMILIES:
        message = f"The intervals rest on only {pluralize(families, 'family', 'families')}, and are rough."
        work.findings.append(Finding("few-families", message, "warning"))
    account: dict[str, Any] = scores.reader.account()
    counts = scores.row_counts
    unused = int(counts[~(work.used if counts.shape == work.used.shape else in_use)].sum())
    return AdjustResult(
        verdict=messages.verdict(leads, agreement, has_after),
        findings=(*account["findings"], *work.findings),
        used=account["used"] - unused,
        dropped_reasons=dict(Counter(account["dropped"]) + Counter({"in no comparison": unused})),
        models=int(in_use.sum()),
        families=families,
        has_after=has_after,
        leads=leads,
        agreement=agreement,
        _source=account["source"],
        _tables={"scores": pl.concat(work.fitted) if leads else work.recorded(), **work.tables},
        _intervals=work.intervals,
        _gate_blockers={} if has_after else {(): messages.NO_AFTER},
    )


@dataclass
class _Work:
    scores: Scores
    values: Floats
    """With higher better."""
    signs: Floats
    families: Integers
    confidence: float
    used: np.ndarray
    """Models by benchmarks: whether the scores are in some figure."""
    findings: list[Finding] = field(default_factory=list)
    intervals: dict[tuple[str | int, ...], IntervalAt] = field(default_factory=dict)
    fitted: list[pl.DataFrame] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def leads(self, request: AdjustOptions) -> dict[str, Lead]:
        scores, leads = self.scores, {}
        x, newer = traits.log_compute(scores, request), traits.is_newer(scores, request.newer or "")
        for place, (name, chance) in enumerate(zip(scores.benchmarks, request.chances(scores.benchmarks), strict=True)):
            own, sign = ~np.isnan(self.values[0, :, place] + x + newer), self.signs[place]
            stages = self.values[:, own, place]
            stages = np.maximum.accumulate(stages) if request.keeps_best else stages
            measured = measure_lead(name, x[own], newer[own], stages - sign * chance, self.families[own])
            self.used[:, place] = own
            self.findings += cautions.of_fit(name, x[own], newer[own], stages, sign * chance)
            if not own.all():
                message = (
                    f"A fit leaves out {pluralize(int((~own).sum()), 'model')} without a score, compute or --newer."
                )
                self.findings.append(Finding("incomplete-models", message, "warning", examples=(name,)))
            leads[name] = Lead(
                status=measured.status(self.confidence),
                models=int(own.sum()),
                newer=int(newer[own].sum()),
                chance=chance,
                **self._figures(measured.estimates, ("leads", name)),
            )
            more = {"log10_compute": x[own], "newer": newer[own] == 1}
            for stage, fit, taken in zip(_STAGES, measured.fits, stages, strict=False):
                more |= {f"{stage}_in_fit": sign * taken, f"{stage}_curve": chance + sign * fit.curve(x[own])}
            self.fitted.append(self._rows(place, own).hstack(pl.DataFrame(more)))
        if request.keeps_best and len(self.values) > 1:
            worse = int(((self.values[1] < self.values[0]) & self.used).sum())
            message = (
                f"In the fit, 'after' is the better of a model's two scores, which replaces {pluralize(worse, 'score')} "
                "that tuning made worse. --after-score raw keeps those. Agreement always uses them."
            )
            self.findings.append(Finding("after-is-best", message, details={"replaced": worse}))
        return leads

    def agreement(self, *, keeps_all: bool) -> Agreement | None:
        names, known = np.array(self.scores.benchmarks), ~np.isnan(self.values[0])
        models = known.any(axis=1)
        kept = known[models].all(axis=0)
        if keeps_all or kept.sum() < max(2, 0.75 * len(kept)):
            kept[:] = True
        if len(names) < 2 or models.sum() < 3:
            return None
        taus, estimates = measure_agreement(self.values[:, models][..., kept], self.families[models])
        if not estimates:
            return None
        if not kept.all():
            message = (
                f"The agreement leaves out {pluralize(int((~kept).sum()), 'benchmark')} that some models lack. "
                "--tasks '*' keeps them."
            )
            self.findings.append(
                Finding("partial-benchmarks", message, "warning", examples=tuple(names[~kept].tolist()[:5]))
            )
        self.used |= known & kept
        self.findings += cautions.of_directions(names[kept].tolist(), taus[-1])
        first, second = np.triu_indices(int(kept.sum()), 1)
        columns = {stage: own[first, second] for stage, own in zip(_STAGES, taus, strict=False)}
        pairs = pl.DataFrame({"a": names[kept][first], "b": names[kept][second], **columns}).drop_nans(list(columns))
        self.tables["agreement"] = pairs
        return Agreement(benchmarks=len({*pairs["a"], *pairs["b"]}), **self._figures(estimates, ("agreement",)))

    def recorded(self) -> pl.DataFrame:
        return pl.concat(self._rows(place, own) for place, own in enumerate(self.used.T))

    def _rows(self, place: int, own: np.ndarray) -> pl.DataFrame:
        stages = dict(zip(_STAGES, self.scores.values[:, own, place], strict=False))
        rows = pl.DataFrame({"model": pl.Series(self.scores.models).filter(own), **stages})
        return rows.insert_column(1, pl.lit(self.scores.benchmarks[place]).alias("benchmark"))

    def _figures(self, estimates: dict[str, Estimate], path: tuple[str, ...]) -> dict[str, Figure]:
        self.intervals |= {(*path, name, "value"): own.interval for name, own in estimates.items()}
        is_tau = path == ("agreement",)
        return {
            name: figure(own, self.confidence, 1 if is_tau and name != "change" else np.inf)
            for name, own in estimates.items()
        }
