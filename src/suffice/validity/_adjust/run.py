"""From scores before and after to the result of `adjust`, with what could make its figures mislead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._base._row_counts import RowCounts
from suffice._core._figures import FigurePath
from suffice._core._result import Interval, IntervalAt
from suffice.stats._arrays import Floats, Integers, finite_or_none
from suffice.stats._means import Estimate
from suffice.tables._results.columns import among
from suffice.validity._adjust.estimators import measure_agreement, measure_lead
from suffice.validity._adjust.read import AdjustOptions, StagedScores, family_codes, is_newer, log_compute
from suffice.validity._adjust.result import NO_AFTER, AdjustResult, Agreement, Lead
from suffice.validity._evidence import ConfidenceSet

_STAGES = ("before", "after")
_FEW_FAMILIES = 10


def run_adjust(scores: StagedScores, options: AdjustOptions, confidence: float) -> AdjustResult:
    losses = among(scores.benchmarks, options.losses or [], "--losses")
    signs = np.array([-1.0 if options.lower_is_better or name in losses else 1.0 for name in scores.benchmarks])
    # Before and after are compared on the same models.
    values = np.where(np.isnan(scores.values).any(axis=0), np.nan, scores.values * signs)
    analysis = _Analysis(
        scores, values, signs, family_codes(scores, options), confidence, np.zeros(values.shape[1:], bool)
    )
    leads = analysis.leads(options) if options.newer else {}
    agreement = analysis.agreement(keeps_all=bool(options.tasks or options.losses))
    has_after = len(values) > 1
    if has_after and not leads and agreement is None:
        raise InputError(
            "There is nothing to compare. Give --compute, --newer and --chance, or two benchmarks on which the same "
            "models have differing scores before and after."
        )
    in_use = analysis.used.any(axis=1)
    families = len(np.unique(analysis.families[in_use]))
    if not (options.family or options.family_pattern):
        message = (
            "Models count as independent. If some are sizes or variants of one, intervals are too narrow: give "
            "--family."
        )
        analysis.findings.append(Finding("no-families", message, "warning"))
    if 0 < families < _FEW_FAMILIES:
        message = f"The intervals rest on only {pluralize(families, 'family', 'families')}, and are rough."
        analysis.findings.append(Finding("few-families", message, "warning"))
    account: dict[str, Any] = scores.reader.account()
    counts = scores.row_counts
    unused = int(counts[~(analysis.used if counts.shape == analysis.used.shape else in_use)].sum())
    return AdjustResult(
        findings=(*account["findings"], *analysis.findings),
        used=account["used"] - unused,
        dropped_reasons=RowCounts(account["dropped"], {"in no comparison": unused}),
        models=int(in_use.sum()),
        families=families,
        has_after=has_after,
        leads=leads,
        agreement=agreement,
        _source=account["source"],
        _tables={"scores": pl.concat(analysis.fitted) if leads else analysis.recorded(), **analysis.tables},
        _intervals=analysis.intervals,
        _confidence_sets=analysis.statuses,
        _gate_blockers={} if has_after else {(): NO_AFTER},
    )


@dataclass
class _Analysis:
    scores: StagedScores
    values: Floats
    """With higher better."""
    signs: Floats
    families: Integers
    confidence: float
    used: np.ndarray
    """Models by benchmarks: whether the scores are in some figure."""
    findings: list[Finding] = field(default_factory=list)
    intervals: dict[FigurePath, IntervalAt] = field(default_factory=dict)
    statuses: dict[FigurePath, ConfidenceSet] = field(default_factory=dict)
    fitted: list[pl.DataFrame] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def leads(self, options: AdjustOptions) -> dict[str, Lead]:
        scores, leads = self.scores, {}
        x, newer = log_compute(scores, options), is_newer(scores, options.newer or "")
        chance_scores = options.chance_scores(scores.benchmarks)
        for place, (name, chance) in enumerate(zip(scores.benchmarks, chance_scores, strict=True)):
            complete, sign = ~np.isnan(self.values[0, :, place] + x + newer), self.signs[place]
            stages = self.values[:, complete, place]
            stages = np.maximum.accumulate(stages) if options.keeps_best else stages
            measured = measure_lead(name, x[complete], newer[complete], stages - sign * chance, self.families[complete])
            self.used[:, place] = complete
            self.findings += _fit_findings(name, x[complete], newer[complete], stages, sign * chance)
            if not complete.all():
                left_out = pluralize(int((~complete).sum()), "model")
                message = f"A fit leaves out {left_out} without a score, compute or --newer."
                self.findings.append(Finding("incomplete-models", message, "warning", examples=(name,)))
            self.statuses["leads", name, "status"] = measured.possible_statuses
            leads[name] = Lead(
                status=measured.status(self.confidence),
                models=int(complete.sum()),
                newer=int(newer[complete].sum()),
                chance=chance,
                **self._figures(measured.estimates, ("leads", name)),
            )
            more = {"log10_compute": x[complete], "newer": newer[complete] == 1}
            for stage, fit, taken in zip(_STAGES, measured.fits, stages, strict=False):
                more |= {f"{stage}_in_fit": sign * taken, f"{stage}_curve": chance + sign * fit.curve(x[complete])}
            self.fitted.append(self._rows(place, complete).hstack(pl.DataFrame(more)))
        if options.keeps_best and len(self.values) > 1:
            worse = int(((self.values[1] < self.values[0]) & self.used).sum())
            message = (
                "In the fit, 'after' is the better of a model's two scores, which replaces "
                f"{pluralize(worse, 'score')} that tuning made worse. --after-score raw keeps those. "
                "Agreement always uses them."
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
        self.findings += _direction_findings(names[kept].tolist(), taus[-1])
        first, second = np.triu_indices(int(kept.sum()), 1)
        columns = {stage: matrix[first, second] for stage, matrix in zip(_STAGES, taus, strict=False)}
        pairs = pl.DataFrame({"a": names[kept][first], "b": names[kept][second], **columns}).drop_nans(list(columns))
        self.tables["agreement"] = pairs
        return Agreement(benchmarks=len({*pairs["a"], *pairs["b"]}), **self._figures(estimates, ("agreement",)))

    def recorded(self) -> pl.DataFrame:
        return pl.concat(self._rows(place, in_use) for place, in_use in enumerate(self.used.T))

    def _rows(self, place: int, in_use: np.ndarray) -> pl.DataFrame:
        stages = dict(zip(_STAGES, self.scores.values[:, in_use, place], strict=False))
        rows = pl.DataFrame({"model": pl.Series(self.scores.models).filter(in_use), **stages})
        return rows.insert_column(1, pl.lit(self.scores.benchmarks[place]).alias("benchmark"))

    def _figures(self, estimates: dict[str, Estimate], path: tuple[str, ...]) -> dict[str, Interval]:
        self.intervals |= {(*path, name, "value"): estimate.interval for name, estimate in estimates.items()}
        is_tau = path == ("agreement",)
        return {
            name: _interval(estimate, self.confidence, 1 if is_tau and name != "change" else np.inf)
            for name, estimate in estimates.items()
        }


def _interval(estimate: Estimate, confidence: float, bound: float) -> Interval:
    """Kept within `bound` of zero."""
    return Interval(*map(finite_or_none, np.clip([estimate.value, *estimate.interval(confidence)], -bound, bound)))


def _fit_findings(name: str, x: Floats, newer: Floats, scores: Floats, chance: float) -> Iterator[Finding]:
    """`scores` is stages by models, with higher better."""
    old, new = x[newer == 0], x[newer == 1]
    cautions = {
        "compute-differs": (
            np.mean((new < old.min()) | (new > old.max())) > 0.5,
            "Most newer models lie outside the older ones' range of compute, so the lead rests on the curve's shape.",
        ),
        "compute-narrow": (
            np.ptp(x) < 0.3,
            "Compute varies less than twofold. If the column holds logarithms, give the compute itself.",
        ),
        "chance-doubtful": (
            np.median(scores[-1]) < chance or (0 < chance < 1 and np.median(scores) > 1),
            "--chance is above most scores, or in another unit. Give it in the unit of the scores.",
        ),
        "ceiling": (
            len(scores) > 1 and scores.max() <= 1 and np.median(scores[-1]) > 0.95,
            "Most tuned scores are over 0.95, where any lead shrinks for lack of room. Use a harder benchmark.",
        ),
    }
    for code, (applies, message) in cautions.items():
        if applies:
            yield Finding(code, message, "warning", examples=(name,))


def _direction_findings(names: Sequence[str], taus: Floats) -> Iterator[Finding]:
    others = np.where(np.eye(len(names), dtype=bool), np.nan, taus)
    means = np.nansum(others, axis=1) / np.maximum((~np.isnan(others)).sum(axis=1), 1)
    if against := [name for name, mean in zip(names, means, strict=True) if mean < -0.2]:
        message = (
            f"The ranking on {pluralize(len(against), 'benchmark')} opposes the rest. If lower is better, "
            "give --losses."
        )
        yield Finding("opposite-direction", message, "warning", examples=tuple(against[:5]))
    if level := [name for name, row in zip(names, others, strict=True) if np.isnan(row).all()]:
        message = f"The agreement leaves out {pluralize(len(level), 'benchmark')} with too few distinct scores."
        yield Finding("no-ranking", message, "warning", examples=tuple(level[:5]))
