import numpy as np
import pytest
from scipy import stats

from suffice.stats._binomial import critical_count


@pytest.mark.parametrize("rate", [1e-4, 0.02, 0.5, 0.97])
@pytest.mark.parametrize("level", [1e-12, 0.024, 0.6])
def test_events_allowed_equal_a_count_of_every_outcome(rate, level):
    trials = [*range(60), 299, 1000, 5001]
    expected = [(stats.binom.cdf(np.arange(n + 1), n, rate) <= level).sum() - 1 for n in trials]
    assert critical_count(trials, rate, level).tolist() == expected
    assert critical_count(299.5, rate, level) == expected[-3]
