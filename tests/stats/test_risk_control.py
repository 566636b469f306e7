import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from suffice.stats._binomial import binom_cdf, clopper_pearson, critical_count
from suffice.stats._risk_control import RiskCurve, RiskTargets, learn_then_test, nested_share_interval, record_of


def record(decided, errors, rows=1000):
    return RiskCurve(rows, np.array(decided, dtype=float), np.array(errors, dtype=float), {}, {})


@given(st.integers(1, 3000), st.floats(0, 1), st.floats(0.001, 0.5))
def test_binomial_tools_agree_with_scipy(trials, share, rate):
    events = round(share * trials)
    assert binom_cdf(events, trials, rate) == pytest.approx(stats.binom.cdf(events, trials, rate))
    assert clopper_pearson(events, trials, 0.9) == pytest.approx(
        tuple(stats.binomtest(events, trials).proportion_ci(0.9)), abs=1e-9
    )
    assert (
        critical_count([trials], rate, 0.05)[0]
        == (stats.binom.cdf(np.arange(trials + 1), trials, rate) <= 0.05).sum() - 1
    )


@pytest.mark.parametrize(("decided", "chosen"), [(298, None), (299, 0)])
def test_one_percent_needs_299_flawless_decisions(decided, chosen):
    assert learn_then_test(record([decided], [0]), np.ones(1), RiskTargets(0.01)) == chosen


def test_testing_stops_at_a_failure_unless_a_later_rule_has_its_own_share():
    counts = record([300, 310, 1000], [0, 3, 3])
    assert learn_then_test(counts, np.array([1, 0, 0]), RiskTargets(0.01)) == 0
    assert learn_then_test(counts, np.array([0.5, 0, 0.5]), RiskTargets(0.01)) == 2


def test_a_narrower_rule_that_was_not_tested_for_risk_is_never_chosen():
    counts, shares = record([10, 1000], [2, 5]), np.array([0, 1])
    assert learn_then_test(counts, shares, RiskTargets(0.02)) == 1
    assert learn_then_test(counts, np.array([1, 0]), RiskTargets(false_rate=0.004)) == 0
    assert learn_then_test(counts, shares, RiskTargets(0.02, 0.004)) is None


def test_the_mean_bound_counts_one_error_more():
    assert (
        learn_then_test(record([5, 10, 19], [0, 1, 2], rows=19), np.array([1, 0, 0]), RiskTargets(false_rate=0.1)) == 1
    )


def test_a_record_by_hand():
    scores, actual = np.array([0.1, 0.2, 0.2, 0.9, np.inf]), np.array([0, 1, 0, 1, 1])
    found = record_of(np.array([0.2, 1.0]), scores, actual == 1, actual, RiskTargets(miss={1: 0.1}))
    assert (found.decided.tolist(), found.errors.tolist(), found.missed[1].tolist(), found.totals) == (
        [3, 4],
        [1, 2],
        [1, 2],
        {1: 3},
    )


def test_the_level_is_kept_and_used_when_every_rule_is_at_the_limit():
    rng, shares, decided = np.random.default_rng(0), np.array([0.15, 0, 0.85, 0]), np.array([500, 1000, 2000, 4000])
    errors = rng.binomial(np.diff(decided, prepend=0), 0.05, (4000, 4)).cumsum(axis=1)
    passed = np.mean(
        [learn_then_test(record(decided, own, 4000), shares, RiskTargets(0.05)) is not None for own in errors]
    )
    assert 0.03 < passed <= 0.055


def test_the_share_interval_covers_a_threshold_chosen_to_mislead():
    scores = np.sort(np.random.default_rng(1).random((2000, 200)))
    shares = np.arange(1, 201) / 200
    worst = np.abs(scores - shares).argmax(axis=1)
    intervals = np.array([nested_share_interval(shares[place], 200, 0.95) for place in worst])
    truth = scores[np.arange(2000), worst]
    assert ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean() >= 0.94
