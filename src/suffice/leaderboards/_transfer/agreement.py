"""Level and ordering across models, with intervals for gates."""

import math

import numpy as np
from scipy import special, stats

from suffice._core._result import IntervalAt
from suffice.leaderboards._transfer.line import Line
from suffice.leaderboards._transfer.sample_size import finite
from suffice.stats._arrays import Floats
from suffice.stats._means import covariance_of_means


def kendall_tau(x: Floats, y: Floats) -> float | None:
    """Tau-b. Scores are rounded first, so that sums in another order still tie."""
    x, y = x.round(12), y.round(12)
    return finite(stats.kendalltau(x, y).statistic) if len(x) > 1 and np.ptp(x) and np.ptp(y) else None


def tau_interval(tau: float, count: int, confidence: float) -> tuple[float, float]:
    """From the bound 2(1 - tau^2)/n on its variance, which holds for any distribution."""
    pull = 2 * float(special.ndtri((1 + confidence) / 2)) ** 2 / count
    reach = math.sqrt(pull * (1 + pull - tau**2))
    return max((tau - reach) / (1 + pull), -1.0), min((tau + reach) / (1 + pull), 1.0)


def intervals(line: Line, drops: Floats, tau: float | None) -> dict[tuple[str | int, ...], IntervalAt]:
    """They treat the groups of models as a sample, and the two test sets as given."""
    count = line.group_count
    _, first, codes = np.unique(line.groups, return_index=True, return_inverse=True)

    def around(value: float, variance: float, confidence: float) -> tuple[float, float]:
        reach = float(special.stdtrit(count - 1, (1 + confidence) / 2)) * math.sqrt(variance) or math.inf
        return value - reach, value + reach

    return {
        ("mean_drop",): lambda level: around(
            float(drops.mean()), float(covariance_of_means(drops[:, None], codes)[0][0, 0]), level
        ),
        ("slope",): lambda level: around(line.slope, (count - 1) * float(line.held_out[1][first].var()), level),
        ("kendall_tau",): lambda level: tau_interval(tau or 0.0, count, level),
    }
