"""The comparison that every shape of results is reduced to, and how totals and battles become one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.stats._arrays import Floats
from suffice.stats._bradley_terry import Strengths, fit_strengths, groups_of
from suffice.stats._drift import share_p_values
from suffice.stats._intervals import normal_critical_value, t_interval, wilson
from suffice.stats._multiple_testing import variance_of_differences
from suffice.stats._paired import FEW_UNITS, Differences, student
from suffice.tables._results.shapes import Battles, Results, Totals

_DOUBTFUL_MARGIN = 0.1


@dataclass(frozen=True, kw_only=True)
class ModelComparison:
    """Pairs are in the order of `numpy.triu_indices`. NaN stands for what is not known."""

    results: Results
    method: str
    scores: Floats
    stderrs: Floats
    interval: Callable[[int, float], tuple[float, float]]
    """A model's interval at a confidence."""
    items: Floats
    differences: Floats
    p_values: Floats
    limits: Callable[[float], tuple[Floats, Floats]]
    """The pairs' intervals at a two-sided level."""
    pair_items: Floats
    covariance: Floats | None = None
    """Only where the scores are close enough to normal to rely on it."""
    is_joint: bool = True
    """Whether the covariance also describes the pairs' tests."""
    failed: Floats | None = None
    best_case: Floats | None = None
    lower_is_better: bool = False
    is_share: bool = False
    is_comparable: bool = True
    paired: bool = True
    clusters: int | None = None
    step: float = 0.0
    tie_rate: float | None = None

    def check_margin(self, margin: float) -> None:
        """Beside scores such as 85%, a margin of 0.5 is meant as half a point, and would allow fifty."""
        if not 0 <= margin < (1 if self.is_share else math.inf):
            raise InputError("--margin must be 0 or more, and for a share of items a fraction: 0.01 is one point.")
        results = self.results
        were_converted = isinstance(results, Totals) and results.were_converted
        if margin >= _DOUBTFUL_MARGIN and (were_converted or "percentages" in {f.code for f in results.findings}):
            raise InputError(
                f"The scores were turned into fractions, so --margin {margin:g} would allow {100 * margin:g} points. "
                f"For {margin:g} points, give {margin / 100:g}. For so wide a margin, write the scores as fractions."
            )


def compare_totals(totals: Totals) -> ModelComparison:
    scores, sizes = totals.scores, totals.sizes
    is_counted = totals.is_share & ~np.isnan(sizes)
    stated = np.where(totals.standard_errors > 0, totals.standard_errors, np.nan)
    stderrs = np.where(is_counted, np.sqrt(np.abs(scores * (1 - scores)) / sizes), stated)
    # A stated error above the binomial one tells of clusters, or of a metric that is no plain share.
    of_a_sample = stderrs * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    is_counted &= ~(stated > 1.05 * of_a_sample)
    stderrs = np.where(is_counted & ~np.isclose(stated, of_a_sample), stderrs, stated)
    first, second = np.triu_indices(len(scores), 1)
    differences = scores[first] - scores[second]
    p_values = student(differences, np.hypot(stderrs[first], stderrs[second]), np.inf)
    exact = is_counted[first] & is_counted[second]
    one, other, right = first[exact], second[exact], np.round(scores * sizes)
    p_values[exact] = share_p_values(right[one], sizes[one], right[other], sizes[other])

    def interval(model: int, confidence: float) -> tuple[float, float]:
        if is_counted[model]:
            return wilson(scores[model] * sizes[model], sizes[model], confidence)
        half_width = normal_critical_value(confidence) * stderrs[model]
        return scores[model] - half_width, scores[model] + half_width

    def limits(level: float) -> tuple[Floats, Floats]:
        """Newcombe's interval, from the two models' own."""
        down, up = np.abs(np.array([interval(model, 1 - level) for model in range(len(scores))]).T - scores)
        low, high = differences - np.hypot(down[first], up[second]), differences + np.hypot(up[first], down[second])
        open_ = p_values > level
        return np.where(open_, np.minimum(low, 0), low), np.where(open_, np.maximum(high, 0), high)

    is_normal = not np.isnan(stderrs).any() and not (sizes < FEW_UNITS).any()
    return ModelComparison(
        results=totals.noting(*_totals_findings(totals, stderrs)),
        method="unpaired tests (Fisher's)" if is_counted.all() else "unpaired tests",
        scores=scores,
        stderrs=np.where(stderrs > 0, stderrs, np.nan),
        interval=interval,
        items=sizes,
        differences=differences,
        p_values=p_values,
        limits=limits,
        pair_items=np.full(len(first), np.nan),
        covariance=np.diag(stderrs**2) if is_normal else None,
        lower_is_better=totals.lower_is_better,
        is_share=totals.is_share,
        paired=False,
        step=float(1 / sizes.max()) if is_counted.all() else 0.0,
    )


def _totals_findings(totals: Totals, stderrs: Floats) -> list[Finding]:
    message = (
        "Only totals are known, so comparisons are unpaired, and assume independent items whose scores are averaged. "
        "Scores for each item would usually separate the models better."
    )
    findings = [Finding("unpaired", message, "warning")]
    if unknown := int(np.isnan(stderrs).sum()):
        lack = "test-set size or standard error" if totals.is_share else "standard error"
        remedy = (
            "Give --size."
            if totals.is_share
            else "They are no shares of items, so only a column 'stderr' can give one."
        )
        message = f"{unknown:,} of the totals have no {lack}, and so no interval. {remedy}"
        findings.append(Finding("not-estimable", message, "warning"))
    if len(np.unique(totals.sizes[~np.isnan(totals.sizes)])) > 1:
        message = "The totals come from test sets of different sizes. They compare only if those were drawn alike."
        findings.append(Finding("different-items", message, "warning"))
    return findings


def compare_battles(battles: Battles, halve_ties: bool) -> ModelComparison:
    models, clusters = len(battles.models), battles.cluster_codes
    if (groups := groups_of(battles.first, battles.second, models)).max() > 0:
        smallest = [battles.models[place] for place in np.flatnonzero(groups == np.bincount(groups).argmin())]
        raise InputError(
            f"{battles.source}: no battle links {join_names(smallest)} to the other models, so they cannot be ranked "
            "together. Pick one group with --models."
        )
    fit = fit_strengths(battles.first, battles.second, battles.outcomes, models, clusters, halve_ties=halve_ties)
    first, second = np.triu_indices(models, 1)
    both = (fit.covariance, fit.independent_covariance)
    stderrs = np.sqrt(np.maximum(*map(np.diag, both)))
    spreads = np.sqrt(np.maximum(*(variance_of_differences(covariance, first, second) for covariance in both)))
    met = np.bincount(battles.first * models + battles.second, minlength=models**2).reshape(models, models)
    met = met + met.T
    fought, gaps = met.sum(axis=0), fit.logs[first] - fit.logs[second]
    gaps[np.abs(gaps) < 1e-9] = 0
    # No model shows more than a clean sweep of its battles would.
    sweep = np.minimum(1, 2.0 ** (1.0 - np.minimum(fought[first], fought[second])))
    p_values = np.maximum(student(gaps, spreads, fit.df), sweep)
    pairs = Differences(gaps, p_values, gaps, spreads + (math.nan if fit.is_penalised else 0), np.array(fit.df))

    def interval(model: int, confidence: float) -> tuple[float, float]:
        return t_interval(fit.logs[model], math.nan if fit.is_penalised else stderrs[model], fit.df, confidence)

    is_normal = fought.min() >= FEW_UNITS and fit.df >= FEW_UNITS / 2 and not fit.is_penalised
    return ModelComparison(
        results=battles.noting(*_battle_findings(fit)),
        method="Bradley-Terry strengths, with ties " + ("as half a win" if halve_ties else "after Davidson"),
        scores=fit.logs.round(12) + 0.0,
        stderrs=stderrs,
        interval=interval,
        items=fought,
        differences=gaps,
        p_values=p_values,
        limits=pairs.limits,
        pair_items=met[first, second].astype(float),
        covariance=fit.covariance if is_normal else None,
        clusters=battles.cluster_count,
        tie_rate=fit.tie_rate,
    )


def _battle_findings(fit: Strengths) -> list[Finding]:
    findings = []
    if fit.is_penalised:
        message = (
            "Some models never beat, or never lost to, the rest, so the battles put no limit on their strength. "
            "Strengths were shrunk towards the mean and have no intervals."
        )
        findings.append(Finding("strengths-unbounded", message, "warning"))
    if math.isnan(fit.df):
        findings.append(Finding("not-estimable", "There is only one cluster, so no interval is estimable.", "warning"))
    return findings
