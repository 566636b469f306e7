"""Kendall's tau-b, against a count of the pairs."""

import itertools

import numpy as np
import pytest

from suffice.stats._ranks import concordance_sums, kendall_tau, tau_matrix


def counted_tau(first, second):
    rows = [(x, y) for x, y in zip(first, second, strict=True) if not np.isnan(x + y)]
    signs = [(np.sign(a[0] - b[0]), np.sign(a[1] - b[1])) for a, b in itertools.combinations(rows, 2)]
    untied = sum(x != 0 for x, _ in signs) * sum(y != 0 for _, y in signs)
    return sum(x * y for x, y in signs) / untied**0.5 if untied else None


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12])
def test_both_forms_equal_a_count_of_pairs_with_ties_and_gaps(rows):
    rng = np.random.default_rng(rows)
    values = np.where(rng.random((rows, 6)) < 0.15, np.nan, rng.integers(0, 4, (rows, 6)))
    matrix = tau_matrix(concordance_sums(values, values))
    for a, b in itertools.product(range(6), repeat=2):
        expected = counted_tau(values[:, a], values[:, b])
        assert kendall_tau(values[:, a], values[:, b]) == pytest.approx(expected)
        assert matrix[a, b] == pytest.approx(np.nan if expected is None else expected, nan_ok=True)


def test_equal_and_opposite_orders_are_exactly_one():
    for count in range(2, 40):
        order = np.arange(float(count))
        assert (kendall_tau(order, order), kendall_tau(order, -order)) == (1, -1)
