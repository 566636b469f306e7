"""Kendall's tau-b: how alike two orderings are."""

import numpy as np

from suffice.stats._arrays import Floats


def kendall_tau(first: Floats, second: Floats) -> float | None:
    """Tau-b over the places where both have a value. None if either is one big tie there.

    >>> kendall_tau(np.array([1.0, 2, 3, 4, 5]), np.array([1.0, 2, 3, 5, 4]))
    0.8
    """
    from scipy.stats import kendalltau

    both = ~(np.isnan(first) | np.isnan(second))
    first, second = first[both], second[both]
    if len(first) < 2 or first.min() == first.max() or second.min() == second.max():
        return None
    # The p-value is not used, so ask for the cheap one. It divides by zero for two values.
    tau = kendalltau(first, second, method="asymptotic" if len(first) > 2 else "exact").statistic
    # SciPy gives 0.9999999999999998 for equal orders of some lengths, which a gate would tell from 1.
    return round(float(tau), 14)


def tau_limits(first: Floats, second: Floats) -> tuple[float, float]:
    """The range of tau, given each pair's order in two rankings as 1 or -1, or as 0 where it could be either.

    >>> tau_limits(np.array([1.0, 1, 1, 0]), np.array([1.0, 1, -1, 1]))
    (0.0, 0.5)
    """
    agreement = first * second
    low, high = 2 * float((agreement > 0).mean()) - 1, 1 - 2 * float((agreement < 0).mean())
    return low, high


def concordance_sums(some: Floats, others: Floats) -> Floats:
    """What tau-b is made of, for every two columns, over each pair of a row of `some` and a row of `others`.

    The first matrix is concordant less discordant pairs, and the second the pairs untied on the first column.
    The sums add over rows, so a jackknife can subtract a group, where SciPy would start again for every two columns.
    """
    sums = np.zeros((2, some.shape[1], some.shape[1]))
    for row in some:
        gaps = others - row
        signs = np.nan_to_num(np.sign(gaps))
        sums[0] += signs.T @ signs
        sums[1] += np.abs(signs).T @ ~np.isnan(gaps)
    return sums


def tau_matrix(sums: Floats) -> Floats:
    """Tau-b of every two columns, from their `concordance_sums`. NaN where it is not defined."""
    scale = np.sqrt(sums[1] * sums[1].T)
    return np.asarray(sums[0] / np.where(scale > 0, scale, np.nan))
