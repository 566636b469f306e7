"""The standing of models from battles."""

import math

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.leaderboards._rank.standing import ModelComparison
from suffice.stats._bradley_terry import Strengths, fit_strengths, groups_of
from suffice.stats._means import t_critical_value
from suffice.stats._multiple_testing import variance_of_differences
from suffice.stats._paired import FEW_UNITS, Differences, student
from suffice.tables._results.shapes import Battles


def standing_of_battles(battles: Battles, halve_ties: bool) -> ModelComparison:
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
    errors = np.sqrt(np.maximum(*map(np.diag, both)))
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
        half = math.nan if fit.is_penalised else t_critical_value(confidence, fit.df) * errors[model]
        return fit.logs[model] - half, fit.logs[model] + half

    is_normal = fought.min() >= FEW_UNITS and fit.df >= FEW_UNITS / 2 and not fit.is_penalised
    return ModelComparison(
        results=battles.noting(*_cautions(fit)),
        method="Bradley-Terry strengths, with ties " + ("as half a win" if halve_ties else "after Davidson"),
        scores=fit.logs.round(12) + 0.0,
        errors=errors,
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


def _cautions(fit: Strengths) -> list[Finding]:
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
