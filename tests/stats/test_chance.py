import pytest
from scipy.stats import hypergeom

from suffice.stats._permutation_null import expected_in_pure_groups


@pytest.mark.parametrize("totals", [(990, 10), (10**7 - 500, 400, 100)])
def test_agrees_with_the_hypergeometric_distribution(totals):
    members = {1: 7, 3: 9, 64: 64, 200: 400}
    chances = {size: sum(hypergeom.pmf(size, sum(totals), total, size) for total in totals) for size in members}
    expected = sum(members[size] * chance for size, chance in chances.items())
    assert expected_in_pure_groups(members, totals) == pytest.approx(expected)
