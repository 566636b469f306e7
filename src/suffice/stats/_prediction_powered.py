"""PPI++ (Angelopoulos, Duchi and Zrnic 2023): the mean of a few gold scores, sharpened by a proxy on every row."""

import math
from dataclasses import dataclass, replace

import numpy as np

from suffice.stats._arrays import Floats, Integers
from suffice.stats._intervals import normal_critical_value, t_critical_value
from suffice.stats._means import Estimate, covariance_of_means, mean_estimate

Bounds = tuple[float, float] | None
FEWEST_TO_WEIGH = 10
_AMPLE_LABELS = 100
_AMPLE_RESIDUALS = 15
_UNSEEN = 2


@dataclass(frozen=True)
class GoldMean:
    """The mean of the gold scores alone. `shifted` measures it from `origin`, the lowest possible score."""

    shifted: Estimate
    origin: float = 0.0

    @property
    def value(self) -> float:
        return self.shifted.value + self.origin

    def interval(self, confidence: float) -> tuple[float, float]:
        low, high = self.shifted.interval(confidence)
        return low + self.origin, high + self.origin


@dataclass(frozen=True, kw_only=True)
class Corrected:
    """A corrected mean. NaN stands for 'not estimable'."""

    value: float
    gold: GoldMean
    labels: int
    rows: int
    units: Integers
    influence: Floats
    """What each of `units` adds to the estimate's error."""
    weight: float = 0.0
    correlation: float = math.nan
    variance_gain: float = 1.0
    bounds: Bounds = None
    df: float = math.inf
    """Infinite where the labels are ample, so that the normal interval serves."""
    variance: float = math.nan
    growth: tuple[float, float] = (0.0, 0.0)
    """How fast the variance would grow if the true mean lay lower, and higher."""

    def interval(self, confidence: float) -> tuple[float, float]:
        if not self.weight:
            return self.gold.interval(confidence)
        squared = (normal_critical_value(confidence) if self.is_ample else t_critical_value(confidence, self.df)) ** 2
        # As in Wilson's interval, each limit is judged by the variance that would hold there.
        down, up = (squared * g / 2 + math.sqrt((squared * g / 2) ** 2 + squared * self.variance) for g in self.growth)
        least, most = self.bounds or (-math.inf, math.inf)
        return max(least, self.value - down), min(most, self.value + up)

    @property
    def is_ample(self) -> bool:
        return math.isinf(self.df)

    @property
    def gain_limit(self) -> float:
        """The most that any unbiased use of this proxy can multiply the labels by."""
        unexplained = 1 - self.correlation**2
        return math.inf if unexplained < 1e-12 else 1 / unexplained

    def effective_labels(self, confidence: float) -> float:
        """How many gold scores alone would be as precise. With few labels, as the interval's width says."""
        if not self.weight:
            return float(self.labels)
        gain = min(self.variance_gain, self.gain_limit, self.rows / self.labels)
        if not self.is_ample:
            gain = min(gain, float(np.ptp(self.gold.interval(confidence)) / np.ptp(self.interval(confidence))) ** 2)
        return self.labels * gain


def corrected_mean(
    gold: Floats, proxy: Floats, clusters: Integers | None = None, bounds: Bounds = None, weight: float | None = None
) -> Corrected:
    """`gold` is NaN on unlabelled rows. Where `proxy` is NaN its median stands in, since any proxy is valid."""
    known, scored = ~np.isnan(gold), ~np.isnan(proxy)
    labels, rows = int(known.sum()), len(gold)
    units, unit = (np.arange(rows),) * 2 if clusters is None else np.unique(clusters, return_inverse=True)
    if not labels:
        nothing = GoldMean(Estimate(math.nan))
        return Corrected(value=math.nan, gold=nothing, labels=0, rows=rows, units=units, influence=np.zeros(len(units)))
    proxy = np.where(scored, proxy, np.median(proxy[scored]) if scored.any() else 0.0)
    y, seen, unseen = gold[known], proxy[known], proxy[~known]
    groups = None if clusters is None else np.unique(unit[known], return_inverse=True)[1]
    origin, span = (bounds[0], bounds[1] - bounds[0]) if bounds else (0.0, None)
    alone = GoldMean(mean_estimate(y - origin, groups, upper_bound=span), origin)
    varies = np.ptp(y) > 1e-12 * np.abs(y).max() and np.ptp(seen) > 0
    covariance = float(np.mean((y - y.mean()) * (seen - seen.mean()))) if varies else 0.0
    plain = Corrected(
        value=alone.value,
        gold=alone,
        labels=labels,
        rows=rows,
        units=units,
        influence=_influence(y, unit[known], len(units)),
        correlation=float(np.clip(covariance / (y.std() * seen.std()), -1, 1)) if varies else math.nan,
        bounds=bounds,
    )
    labelled_units = labels if groups is None else int(groups.max()) + 1
    if not varies or not len(unseen) or labelled_units < FEWEST_TO_WEIGH:
        return plain
    if weight is None:
        weight = min(1.0, max(0.0, covariance / ((1 + labels / len(unseen)) * float(proxy.var(ddof=1)))))
    if not weight:
        return plain

    residuals = y - weight * seen
    from_labels = _influence(residuals, unit[known], len(units))
    borrowed = _influence(weight * unseen, unit[~known], len(units))
    variance = float(((from_labels + borrowed) ** 2).sum())
    least, most = bounds or (float(y.min()), float(y.max()))
    value = float(residuals.mean() + weight * unseen.mean())
    fitted = replace(
        plain,
        value=min(max(value, least), most) if bounds else value,
        weight=weight,
        influence=from_labels + borrowed,
        variance=variance,
        variance_gain=float((plain.influence**2).sum()) / variance if variance else math.inf,
    )
    if clusters is None and labels >= _AMPLE_LABELS and _carriers(from_labels) >= _AMPLE_RESIDUALS:
        return fitted

    df = labels - 1.0 if groups is None else covariance_of_means(residuals[:, None], groups)[1]
    # How far below and above the residual of an item that the labels missed could lie.
    # On a share, the proxy may be at one end and the gold at the other. On a longer scale that is far too cautious.
    if bounds and -1 <= least < most <= 1:
        centre, leaned = float(residuals.mean()), weight * proxy
        room = (centre - least + float(leaned.max()), most - float(leaned.min()) - centre)
    else:
        room = (float(y.mean()) - least, most - float(y.mean()))
    independent = min(labels, max(df + 1, float(residuals.var() / ((from_labels**2).sum() or np.inf))))
    down, up = (_growth(side * from_labels, far / independent) for side, far in zip((-1, 1), room, strict=True))
    left = max(df - 1, 1.0)  # The weight was fitted too.
    return replace(fitted, df=left, variance=variance * (df + 1) / left, growth=(down, up))


@dataclass(frozen=True)
class Contrast:
    """One corrected mean minus another, with limits recovered from theirs (Zou and Donner 2008)."""

    first: Corrected
    second: Corrected
    scale: float = 1.0

    @property
    def value(self) -> float:
        return self.scale * (self.first.value - self.second.value)

    def interval(self, confidence: float) -> tuple[float, float]:
        a, b = self.first, self.second
        (a_low, a_high), (b_low, b_high) = a.interval(confidence), b.interval(confidence)
        _, in_a, in_b = np.intersect1d(a.units, b.units, assume_unique=True, return_indices=True)
        norms = float(np.linalg.norm(a.influence) * np.linalg.norm(b.influence))
        shared = float(a.influence[in_a] @ b.influence[in_b]) / norms if norms else 0.0
        if shared > 0:  # Few labels can look perfectly correlated by chance.
            shared *= max(0.0, 1 - FEWEST_TO_WEIGH / min(a.labels, b.labels))
        sides = ((a.value - a_low, b_high - b.value), (a_high - a.value, b.value - b_low))
        down, up = (self.scale * math.sqrt(abs(x * x + y * y - 2 * shared * x * y)) for x, y in sides)
        return self.value - down, self.value + up


def _influence(values: Floats, unit: Integers, units: int) -> Floats:
    return np.asarray(np.bincount(unit, values - values.mean(), units) / len(values))


def _carriers(influence: Floats) -> float:
    """How many equal residuals would carry the variance as these do. It is small if a few carry it all."""
    scaled = influence / (np.abs(influence).max() or 1)
    return float((scaled**2).sum() ** 2 / ((scaled**4).sum() or 1))


def _growth(influence: Floats, far: float) -> float:
    """The third moment over the second, with a few unseen units at the far end."""
    squares = float((influence**2).sum()) + _UNSEEN * far**2
    return max(0.0, (float((influence**3).sum()) + _UNSEEN * far**3) / squares) if squares else 0.0
