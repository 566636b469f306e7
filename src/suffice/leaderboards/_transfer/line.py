"""A least-squares line with prediction intervals, and checks that leave out one group of models at a time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suffice._core._result import IntervalAt
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._intervals import normal_critical_value, t_critical_value
from suffice.stats._means import covariance_of_means
from suffice.stats._ranks import kendall_tau

_MOST_OUTLIERS = 100
_FEWEST_FOR_LOCAL_SCALES = 100
_FEWEST_NEIGHBOURS = 20
_MOST_BANDS = 5
_MISSES_IN_A_BAND = 10
"""A band of scores gets its own width once it has enough models for this many to fall outside."""


def groups_needed(confidence: float) -> int:
    """The fewest residuals whose largest is a bound at this confidence."""
    return math.ceil(round(confidence / (1 - confidence), 9))


def order_statistic(scores: Floats, confidence: float) -> float:
    """The value that a further exchangeable score stays within, with this chance."""
    rank = max(math.ceil(round((len(scores) + 1) * confidence, 9)), 1)
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


@dataclass(frozen=True)
class LineFit:
    x: Floats
    y: Floats
    groups: Integers

    @cached_property
    def group_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.groups)))

    @property
    def is_determined(self) -> bool:
        return len(self.x) >= 3 and bool(np.ptp(self.x) > 0)

    @cached_property
    def slope(self) -> float:
        x = self.x - self.x.mean()
        return float(x @ (self.y - self.y.mean()) / (x @ x))

    def take(self, kept: Booleans) -> "LineFit":
        return LineFit(self.x[kept], self.y[kept], self.groups[kept])

    def at(self, x: Floats) -> Floats:
        return float(self.y.mean()) + self.slope * (x - float(self.x.mean()))

    def is_ranked(self, confidence: float) -> bool:
        return self.group_count >= groups_needed(confidence)

    def predict(self, x: Floats, confidence: float) -> tuple[Floats, Floats, Floats]:
        """Values and limits. What the models cannot determine is NaN or infinite."""
        if not self.is_determined:
            return np.full(len(x), np.nan), np.full(len(x), -np.inf), np.full(len(x), np.inf)
        leverage = (1 + (x - self.x.mean()) ** 2 / self.x.var()) / len(self.x)
        half_width = self._width(x, confidence) * np.sqrt(1 + leverage)
        # Models exactly on a line show no noise, which is not the same as having none.
        half_width = np.where(half_width > 1e-9 * np.ptp(self.y) + 1e-12 * np.abs(self.y).max(), half_width, np.inf)
        value = self.at(x)
        return value, value - half_width, value + half_width

    @cached_property
    def held_out(self) -> tuple[Floats, Floats]:
        """For each model, by the line without its group: its error over that error's scale, and the slope."""
        x, y = self.x - self.x.mean(), self.y - self.y.mean()
        count, sum_x, sum_y, sum_xx, sum_xy = (
            term.sum() - np.bincount(self.groups, term)[self.groups] for term in (np.ones(len(x)), x, y, x * x, x * y)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            squares = sum_xx - sum_x**2 / count
            slopes = np.where(squares > 1e-10 * (x @ x), (sum_xy - sum_x * sum_y / count) / squares, np.nan)
            offset = x - sum_x / count
            errors = (y - sum_y / count - slopes * offset) / np.sqrt(1 + 1 / count + offset**2 / squares)
        return np.where(np.isnan(errors), np.inf, errors), slopes

    def outliers(self, confidence: float) -> Booleans:
        """Models whose studentised residual is past Bonferroni's limit.

        They are set aside one by one, since a wild model pulls the line away from its innocent neighbours.
        """
        far = np.zeros(len(self.x), dtype=bool)
        for _ in range(min(len(far) // 5, _MOST_OUTLIERS)):
            rest = LineFit(self.x, self.y, np.arange(len(far))).take(~far)
            if not rest.is_determined:
                break
            count, residuals = len(rest.x), rest.y - rest.at(rest.x)
            total = residuals @ residuals
            errors = np.nan_to_num(np.abs(rest.held_out[0]), posinf=0)
            scale = math.sqrt(max(total - errors.max() ** 2, 0) / (count - 3))
            limit = t_critical_value(1 - (1 - confidence) / count, count - 3)
            if total <= 1e-18 * count * rest.y.var() or errors.max() <= limit * scale:
                break
            far[rest.groups[errors.argmax()]] = True
        return far

    def _width(self, x: Floats, confidence: float) -> Floats:
        if not self.is_ranked(confidence):
            return np.full(len(x), self._student_width(confidence))
        errors = np.abs(self.held_out[0])
        of_models, at_x = self._local_scales(errors, x)
        errors = errors / of_models
        room = min(
            len(errors) // (_MISSES_IN_A_BAND * (groups_needed(confidence) + 1)),
            self.group_count // groups_needed(confidence),
        )
        bands = min(max(room, 1), _MOST_BANDS)
        edges = np.quantile(self.x, np.arange(1, bands) / bands)
        known, wanted = np.searchsorted(edges, self.x), np.searchsorted(edges, x)
        width = np.empty(len(x))
        for band in np.unique(wanted):
            width[wanted == band] = order_statistic(errors[known == band], confidence)
        return width * at_x

    def _local_scales(self, errors: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The mean error of the models nearest in rank: for each model, and at `x`.

        A model's scale leaves out its group, as a new model's must. The overall mean counts as one more neighbour.
        """
        count, errors = len(errors), np.nan_to_num(errors, posinf=0)
        if self.group_count < _FEWEST_FOR_LOCAL_SCALES or not errors.any():
            return np.ones(count), np.ones(len(x))
        size, order = max(math.isqrt(count), _FEWEST_NEIGHBOURS), np.argsort(self.x, kind="stable")
        in_order, groups, errors = self.x[order], self.groups[order].astype(np.int64), errors[order]
        totals = np.append(0.0, errors.cumsum())

        def window(at: Floats) -> tuple[Integers, Floats]:
            middle = (np.searchsorted(in_order, at) + np.searchsorted(in_order, at, side="right")) // 2
            start = np.clip(middle - size // 2, 0, count - size)
            return start, totals[start + size] - totals[start] + errors.mean()

        start, sums = window(in_order)
        # Sorted by group and then by rank, a group's members within a window stand together.
        by_group = np.argsort(groups, kind="stable")
        keys = groups[by_group] * count + by_group
        first, last = (np.searchsorted(keys, groups * count + edge) for edge in (start, start + size))
        of_groups = np.append(0.0, errors[by_group].cumsum())
        scales = np.empty(count)
        scales[order] = (sums - (of_groups[last] - of_groups[first])) / (size + 1 - (last - first))
        return scales, window(x)[1] / (size + 1)

    def _student_width(self, confidence: float) -> float:
        if self.group_count < 3:
            return math.inf
        residuals = self.y - self.at(self.x)
        alone = self.group_count == len(self.x)
        variance = residuals @ residuals / (len(self.x) - 2) if alone else np.mean(self.held_out[0] ** 2)
        return t_critical_value(confidence, self.group_count - 2) * math.sqrt(variance)


def left_out(line: LineFit, confidence: float, groups: Integers) -> Floats:
    """Rows of value, low and high for the models of these groups. Fit, bands and widths are all redone without each."""
    limits = np.full((3, len(line.x)), np.nan)
    for group in groups:
        members = line.groups == group
        limits[:, members] = line.take(~members).predict(line.x[members], confidence)
    return limits


def tau_of_scores(x: Floats, y: Floats) -> float | None:
    """Scores are rounded first, so that sums in another order still tie."""
    return kendall_tau(x.round(12), y.round(12))


def tau_interval(tau: float, count: int, confidence: float) -> tuple[float, float]:
    """From the bound 2(1 - tau^2)/n on its variance, which holds for any distribution."""
    pull = 2 * normal_critical_value(confidence) ** 2 / count
    half_width = math.sqrt(pull * (1 + pull - tau**2))
    return max((tau - half_width) / (1 + pull), -1.0), min((tau + half_width) / (1 + pull), 1.0)


def agreement_intervals(line: LineFit, drops: Floats, tau: float | None) -> dict[tuple[str | int, ...], IntervalAt]:
    """For the drop, slope and tau. They treat the groups of models as a sample, and the two test sets as given."""
    count = line.group_count
    _, first, codes = np.unique(line.groups, return_index=True, return_inverse=True)

    def around(value: float, variance: float, confidence: float) -> tuple[float, float]:
        half_width = t_critical_value(confidence, count - 1) * math.sqrt(variance) or math.inf
        return value - half_width, value + half_width

    return {
        ("mean_drop",): lambda level: around(
            float(drops.mean()), float(covariance_of_means(drops[:, None], codes)[0][0, 0]), level
        ),
        ("slope",): lambda level: around(line.slope, (count - 1) * float(line.held_out[1][first].var()), level),
        ("kendall_tau",): lambda level: tau_interval(tau or 0.0, count, level),
    }
