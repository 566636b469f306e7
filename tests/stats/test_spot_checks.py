import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from suffice.stats._spot_checks import crossing_probability, simultaneous_bounds


@pytest.mark.parametrize(
    ("rate", "top", "alpha", "bounds", "crossing"),
    [
        (0.2, 38, 0.045, (24, 24, 31, 37), 0.041607),
        (0.2, 92, 0.045, (51, 51, 51, 51, 51, 51, 57, 63, 68, 74, 79, 85, 90), 0.043940),
        (0.4, 29, 0.0045, (16, 16, 19, 22, 25, 28), 0.003939),
    ],
)
def test_independent_vectors(rate, top, alpha, bounds, crossing):
    assert simultaneous_bounds(top, rate, alpha) == bounds
    assert crossing_probability(bounds, rate) == pytest.approx(crossing, abs=1e-6)


def test_a_small_pool_has_no_bounds():
    assert (simultaneous_bounds(12, 0.2, 0.045), simultaneous_bounds(13, 0.2, 0.045)) == ((), (13,))


@given(st.integers(15, 150), st.sampled_from([0.2, 0.3, 0.4]))
def test_bounds_hold_together_when_coins_are_tossed(top, rate):
    bounds = simultaneous_bounds(top, rate, 0.045)
    unmarked = np.cumsum(np.random.default_rng(top).geometric(rate, (10_000, len(bounds))) - 1, axis=1)
    assert np.mean((unmarked > bounds).any(axis=1)) == pytest.approx(crossing_probability(bounds, rate), abs=0.009)
    assert crossing_probability(bounds, rate) <= 0.045
