"""The standing of models from published totals, which cannot be paired."""

import numpy as np

from suffice._base._findings import Finding
from suffice.leaderboards._rank.standing import ModelComparison
from suffice.stats._arrays import Floats
from suffice.stats._fisher import share_p_values
from suffice.stats._means import normal_critical_value, wilson
from suffice.stats._paired import FEW_UNITS, student
from suffice.tables._results.shapes import Totals


def standing_of_totals(totals: Totals) -> ModelComparison:
    scores, sizes = totals.scores, totals.sizes
    is_counted = totals.is_share & ~np.isnan(sizes)
    stated = np.where(totals.standard_errors > 0, totals.standard_errors, np.nan)
    errors = np.where(is_counted, np.sqrt(np.abs(scores * (1 - scores)) / sizes), stated)
    # A stated error above the binomial one tells of clusters, or of a metric that is no plain share.
    is_counted &= ~(stated > 1.05 * errors * np.sqrt(sizes / np.maximum(sizes - 1, 1)))
    errors = np.where(is_counted, errors, stated)
    first, second = np.triu_indices(len(scores), 1)
    differences = scores[first] - scores[second]
    p_values = student(differences, np.hypot(errors[first], errors[second]), np.inf)
    exact = is_counted[first] & is_counted[second]
    one, other, right = first[exact], second[exact], np.round(scores * sizes)
    p_values[exact] = share_p_values(right[one], sizes[one], right[other], sizes[other])

    def interval(model: int, confidence: float) -> tuple[float, float]:
        if is_counted[model]:
            return wilson(scores[model] * sizes[model], sizes[model], confidence)
        half = normal_critical_value(confidence) * errors[model]
        return scores[model] - half, scores[model] + half

    def limits(level: float) -> tuple[Floats, Floats]:
        """Newcombe's interval, from the two models' own."""
        down, up = np.abs(np.array([interval(model, 1 - level) for model in range(len(scores))]).T - scores)
        low, high = differences - np.hypot(down[first], up[second]), differences + np.hypot(up[first], down[second])
        open_ = p_values > level
        return np.where(open_, np.minimum(low, 0), low), np.where(open_, np.maximum(high, 0), high)

    is_normal = not np.isnan(errors).any() and not (sizes < FEW_UNITS).any()
    return ModelComparison(
        results=totals.noting(*_cautions(totals, errors)),
        method="unpaired tests (Fisher's)" if is_counted.all() else "unpaired tests",
        scores=scores,
        errors=np.where(errors > 0, errors, np.nan),
        interval=interval,
        items=sizes,
        differences=differences,
        p_values=p_values,
        limits=limits,
        pair_items=np.full(len(first), np.nan),
        covariance=np.diag(errors**2) if is_normal else None,
        lower_is_better=totals.lower_is_better,
        is_share=totals.is_share,
        paired=False,
        step=float(1 / sizes.max()) if is_counted.all() else 0.0,
    )


def _cautions(totals: Totals, errors: Floats) -> list[Finding]:
    message = (
        "Only totals are known, so comparisons are unpaired, and assume independent items whose scores are averaged. "
        "Scores for each item would usually separate the models better."
    )
    findings = [Finding("unpaired", message, "warning")]
    if unknown := int(np.isnan(errors).sum()):
        message = f"{unknown:,} of the totals have no test-set size or standard error, and so no interval. Give --size."
        findings.append(Finding("not-estimable", message, "warning"))
    if len(np.unique(totals.sizes[~np.isnan(totals.sizes)])) > 1:
        message = "The totals come from test sets of different sizes. They compare only if those were drawn alike."
        findings.append(Finding("different-items", message, "warning"))
    return findings
