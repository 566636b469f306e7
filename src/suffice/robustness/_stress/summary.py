"""A few figures for each model, and which model to prefer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.robustness._stress.curves import Intervals
from suffice.robustness._stress.figures import Biased, Figure, Pooled, ends_of
from suffice.robustness._stress.result import ModelSummary
from suffice.robustness._stress.tally import TrialStore
from suffice.stats._arrays import finite_or_none

_NEARLY_NO_HARM = 0.01


@dataclass(frozen=True)
class Summary:
    models: tuple[ModelSummary, ...]
    headline: dict[str, Any]
    intervals: Intervals


def summarise(tally: TrialStore) -> Summary:
    bench = tally.rig.bench
    worst = "max" if bench.scorer.is_loss else "min"
    figures = [_figures(tally, model, worst) for model in range(len(bench.predictors))]
    stressed = np.array([own["stressed_score"].value for own in figures])
    best = int(np.nan_to_num(stressed if bench.scorer.is_loss else -stressed, nan=np.inf).argmin())
    # The best was picked from all the pairs.
    strict = 1 - (1 - bench.confidence) / max(1, len(figures) * (len(figures) - 1) // 2)
    models, intervals = [], Intervals()
    for model, own in enumerate(figures):
        intervals |= {("models", model, name): figure.interval for name, figure in own.items()}
        behind = (0.0, 0.0, 0.0) if model == best else _behind(tally, best, model, stressed, strict)
        values: dict[str, Any] = {"accuracy": None} | {
            name: finite_or_none(figure.value) for name, figure in own.items()
        }
        _, values["mean_drop_low"], values["mean_drop_high"] = ends_of(own["mean_drop"], bench.confidence)
        values["behind"], values["behind_low"], values["behind_high"] = behind
        values["corruption_error"], values["relative_corruption_error"] = _corruption_errors(tally, model)
        models.append(ModelSummary(model=bench.predictors[model].name, **values))
    headline: dict[str, Any] = {"accuracy": None, "recommended": bench.predictors[best].name}
    ways = {
        "accuracy": "min",
        "score": worst,
        "worst_score": worst,
        "failed_rate": "max",
        "worst_drop": "max",
        "mean_drop": "max",
    }
    for name, how in ways.items():
        if name in figures[0]:
            pooled = Pooled([own[name] for own in figures], how)
            headline[name], intervals[name,] = finite_or_none(pooled.value), pooled.interval
    return Summary(tuple(models), headline, intervals)


def _figures(tally: TrialStore, model: int, worst: str) -> dict[str, Figure]:
    scorer, clean = tally.rig.bench.scorer, tally.rig.gauges[model].clean
    assert clean is not None
    trials = [done for done in tally.in_order if done.trial.column is None]
    values, drops = (
        [getattr(done.measured[model], part)[scorer.metric] for done in trials] for part in ("values", "drops")
    )
    weights = [tally.weights[done.trial.perturbation.name] for done in trials]
    figures: dict[str, Figure] = {
        "score": clean.values[scorer.metric],
        "failed_rate": clean.rates["failed_rate"],
        "worst_score": Pooled(values, worst),
        "worst_drop": Pooled(drops, "max"),
        "mean_drop": Pooled(drops, "mean", weights),
        "stressed_score": Pooled(values, "mean", weights),
    }
    if _is_paired(tally):
        figures["mean_drop"] = scorer.change(clean.contributions[scorer.metric], tally.sums["contributions"][model])
        if np.isinf(ends := np.array([drop.interval(tally.rig.bench.confidence) for drop in drops])).any():
            figures["mean_drop"] = Biased(figures["mean_drop"], np.inf if np.isinf(ends[:, 0]).any() else 0, np.inf)
    return figures | ({"accuracy": clean.values["accuracy"]} if "accuracy" in clean.values else {})


def _is_paired(tally: TrialStore) -> bool:
    """Means over trials can be paired row by row only if every trial scored all its rows, come what may."""
    scored = all(done.measured[0].rows for done in tally.in_order)
    return tally.rig.tiers is None and "contributions" in tally.sums and scored


def _behind(
    tally: TrialStore, best: int, model: int, stressed: Sequence[float] | Any, confidence: float
) -> tuple[Any, ...]:
    if not _is_paired(tally):
        return finite_or_none(abs(stressed[best] - stressed[model])), None, None
    sums = tally.sums["contributions"]
    return ends_of(tally.rig.bench.scorer.change(sums[best], sums[model]), confidence)


def _corruption_errors(tally: TrialStore, model: int) -> tuple[float | None, float | None]:
    """Hendrycks and Dietterich's two ratios. A perturbation that hardly harms the first model is left out."""
    scorer, totals = tally.rig.bench.scorer, defaultdict[str, Any](float)
    for done in tally.in_order:
        if done.trial.column is None and len(done.measured) > 1:
            pair = [done.measured[model], done.measured[0]]
            values = np.array([own.values[scorer.metric].value for own in pair])
            drops = [own.drops[scorer.metric].value for own in pair]
            totals[done.trial.perturbation.name] += np.array([values if scorer.is_loss else 1 - values, drops])

    def mean_ratio(part: int) -> float | None:
        ratios = [own[part, 0] / own[part, 1] for own in totals.values() if own[part, 1] > _NEARLY_NO_HARM * own[0, 1]]
        return finite_or_none(float(np.mean(ratios))) if ratios else None

    return mean_ratio(0), mean_ratio(1)
