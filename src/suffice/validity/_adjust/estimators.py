"""The newer models' lead and the benchmarks' agreement, with standard errors from leaving out each family."""

import math
from dataclasses import dataclass
from typing import get_args

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate
from suffice.stats._ranks import concordance_sums, tau_matrix
from suffice.validity._adjust.result import Status

_FAR = 1e4
"""A knee this far below the data stands for the limit in which the curve is level."""
_FEWEST_MODELS = 6


@dataclass(frozen=True)
class Hinge:
    slope: float
    knee: float
    theta: float

    def curve(self, x: Floats) -> Floats:
        return self.slope * np.maximum(x - self.knee, 0)


def fit_hinge(x: Floats, newer: Floats, gain: Floats) -> Hinge:
    """Least squares for `gain = slope * max(x - knee, 0) + theta * newer`, at its global minimum.

    With the knee between two neighbouring x the model is linear, so each gap has one candidate (Hudson 1966).
    Theta is the newer models' mean residual, so it is projected out first. It is NaN if a group is empty.
    """
    size = newer.sum()
    if size in (0, len(x)):
        return Hinge(np.nan, np.nan, np.nan)
    order = np.argsort(x, kind="stable")
    top = x.max()
    x, newer, gain = x[order] - top, newer[order], gain[order]
    lead = gain @ newer / size
    rest = gain - lead * newer
    # Sums over the models from each position up: those that lie past the knee.
    terms = np.array([np.ones(len(x)), x, x * x, newer, newer * x, rest, rest * x])
    count, sum_x, sum_xx, new, new_x, rest_1, rest_x = np.cumsum(terms[:, ::-1], axis=1)[:, ::-1]
    xx, x1, ones = sum_xx - new_x**2 / size, sum_x - new_x * new / size, count - new**2 / size
    lowest = np.r_[x[0] - _FAR, x[:-1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        inner = np.nan_to_num((rest_x * x1 - rest_1 * xx) / (rest_x * ones - rest_1 * x1))
    knees = np.array([x, np.clip(inner, lowest, x), lowest])
    spread, along = xx - 2 * knees * x1 + knees**2 * ones, rest_x - knees * rest_1
    slopes = np.divide(along, spread, out=np.zeros_like(along), where=spread > 1e-10)
    best = np.unravel_index(np.argmax(slopes * along), knees.shape)
    slope, knee = float(slopes[best]), float(knees[best])
    return Hinge(slope, knee + float(top), float(lead - slope * (np.maximum(x - knee, 0) @ newer) / size))


def _df_of_theta(x: Floats, newer: Floats, fit: Hinge, families: Integers) -> float:
    """Satterthwaite's degrees of freedom: few if a few families carry most of the weight in theta."""
    past = x > fit.knee
    weights = np.linalg.pinv(np.column_stack([newer, past, past * (x - x.mean())]))[0]
    shares = np.bincount(families, weights) ** 2 + np.bincount(families, weights**2)
    return float(max(1.0, shares.sum() ** 2 / (shares**2).sum() - 1))


@dataclass(frozen=True)
class LeadFit:
    fits: list[Hinge]
    estimates: dict[str, Estimate]
    """`before`; and with tuned scores `after` and `change`."""
    past_half: Estimate | None
    """The lead after, less half the lead before."""

    def status(self, confidence: float) -> Status:
        if self.past_half is None:
            return "no-after"
        before, change = (self.estimates[name].interval(confidence) for name in ("before", "change"))
        half = self.past_half.interval(confidence)
        if np.isnan(before[0]):
            return "not-estimable"
        if before[0] <= 0:
            # The paired change can be clear where the lead itself is not.
            return "shrinks" if self.estimates["before"].value > 0 > change[1] else "no-lead-shown"
        if half[1] < 0:
            return "explained"
        if half[0] > 0:
            return "persists"
        return "shrinks" if change[1] < 0 else "unsettled"

    def possible_statuses(self, confidence: float) -> tuple[Status, ...]:
        """Those that more models could still bring."""
        status = self.status(confidence)
        if status in ("explained", "persists", "no-after"):
            return (status,)
        return ("shrinks", "explained", "persists") if status == "shrinks" else get_args(Status)


def measure_lead(name: str, x: Floats, newer: Floats, gains: Floats, families: Integers) -> LeadFit:
    """`gains` is stages by models: the scores above chance."""
    if len(x) < _FEWEST_MODELS or newer.sum() in (0, len(x)):
        raise InputError(
            f"On {quoted(name)}, {len(x)} models have every value, and {newer.sum():.0f} of them are newer. The fit "
            f"needs {_FEWEST_MODELS}, of both kinds. Check --newer and the empty cells."
        )
    if np.ptp(x[newer == 0]) == 0 == np.ptp(x[newer == 1]) and np.ptp(x) > 0:
        raise InputError(
            "Compute differs only between newer and older models, so the two cannot be told apart. Add models."
        )
    families = np.unique(families, return_inverse=True)[1]
    fits = [fit_hinge(x, newer, gain) for gain in gains]
    thetas = np.array([fit.theta for fit in fits])
    others = (families != family for family in range(families.max() + 1))
    refitted = np.array([[fit_hinge(x[kept], newer[kept], gain[kept]).theta for gain in gains] for kept in others])
    df = min(_df_of_theta(x, newer, fit, families) for fit in fits)

    def contrast(*weights: float) -> Estimate:
        return _jackknife(float(thetas @ weights), refitted @ weights, df)

    if len(gains) == 1:
        return LeadFit(fits, {"before": contrast(1)}, None)
    estimates = {"before": contrast(1, 0), "after": contrast(0, 1), "change": contrast(-1, 1)}
    return LeadFit(fits, estimates, contrast(-0.5, 1))


def measure_agreement(values: Floats, families: Integers) -> tuple[Floats, dict[str, Estimate]]:
    """From stages by models by benchmarks: each stage's matrix of taus, and the estimates of their means.

    Each Kendall tau-b is on the models that have both scores.
    """
    families = np.unique(families, return_inverse=True)[1]
    members = [families == family for family in range(families.max() + 1)]
    totals = [concordance_sums(stage, stage) for stage in values]
    taus = np.array([tau_matrix(total) for total in totals])
    pairs = np.triu(~np.isnan(taus).any(axis=0), 1)
    if not pairs.any():
        return taus, {}
    means = taus[:, pairs].mean(axis=1)
    without = np.array(
        [
            [
                tau_matrix(
                    total - 2 * concordance_sums(stage[family], stage) + concordance_sums(stage[family], stage[family])
                )[pairs].mean()
                for stage, total in zip(values, totals, strict=True)
            ]
            for family in members
        ]
    )
    sizes = np.bincount(families)
    df = max(1.0, float(sizes.sum() ** 2 / (sizes**2).sum()) - 1)
    contrasts = {"before": [1]} if len(values) == 1 else {"before": [1, 0], "after": [0, 1], "change": [-1, 1]}
    return taus, {
        name: _jackknife(float(means @ weights), without @ weights, df) for name, weights in contrasts.items()
    }


def _jackknife(value: float, without_each: Floats, df: float) -> Estimate:
    """Without an interval if some family cannot be spared, or if none makes any difference."""
    groups = len(without_each)
    stderr = math.sqrt((groups - 1) / groups * np.sum((without_each - value) ** 2)) if groups > 2 else math.nan
    return Estimate(float(value), stderr if stderr > 1e-12 else math.nan, df)
