import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from suffice.stats._binomial import binom_cdf, clopper_pearson, critical_count
from suffice.stats._risk_control import RiskCurve, learn_then_test, nested_share_interval, plan_tests, risk_curve
from suffice.stats._risks import Cases, FalseRate, MissRate, Risk, RiskTargets, SelectiveRisk


def chosen_rule(decided, errors, alpha_weights, *risks, rows=1000):
    """Learn then Test on rows among which each nested rule makes these many decisions and errors."""
    first_rule = np.searchsorted(decided, np.arange(rows), side="right")
    place_in_step = np.arange(rows) - np.r_[0, decided][first_rule]
    wrong = place_in_step < np.r_[np.diff(errors, prepend=0), 0][first_rule]
    limits = RiskTargets(risks)
    curve = risk_curve(np.arange(len(decided)), first_rule, Cases(wrong.astype(int), np.zeros(rows, int)), limits)
    assert (curve.decided.tolist(), curve.errors.tolist()) == (list(decided), list(errors))
    return learn_then_test(curve, np.array(alpha_weights), limits)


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
    assert chosen_rule([decided], [0], [1], SelectiveRisk(0.01)) == chosen


def test_testing_stops_at_a_failure_unless_a_later_rule_has_its_own_share():
    counts = [300, 310, 1000], [0, 3, 3]
    assert chosen_rule(*counts, [1, 0, 0], SelectiveRisk(0.01)) == 0
    assert chosen_rule(*counts, [0.5, 0, 0.5], SelectiveRisk(0.01)) == 2


def test_a_narrower_rule_that_was_not_tested_for_risk_is_never_chosen():
    counts = [10, 1000], [2, 5]
    assert chosen_rule(*counts, [0, 1], SelectiveRisk(0.02)) == 1
    assert chosen_rule(*counts, [1, 0], FalseRate(0.004)) == 0
    assert chosen_rule(*counts, [0, 1], SelectiveRisk(0.02), FalseRate(0.004)) is None


def test_the_mean_bound_counts_one_error_more():
    assert chosen_rule([5, 10, 19], [0, 1, 2], [1, 0, 0], FalseRate(0.1), rows=19) == 1


@pytest.mark.parametrize(
    ("risk", "events", "trials"),
    [(SelectiveRisk(0.1), [2, 3], [3, 4]), (FalseRate(0.1), [2, 3], [5, 5]), (MissRate(0.1, 1), [1, 2], [3, 3])],
)
def test_each_risk_by_hand(risk, events, trials):
    scores, thresholds = np.array([0.1, 0.2, 0.2, 0.9, np.inf]), np.array([0.2, 1.0])
    cases = Cases(predicted=np.array([1, 0, 0, 0, 0]), actual=np.array([0, 1, 0, 1, 1]))
    curve = risk_curve(thresholds, scores, cases, RiskTargets((risk,)))
    assert (curve.events[risk].tolist(), curve.trials[risk].tolist()) == (events, trials)
    for rule, threshold in enumerate(thresholds):
        assert [mask.sum() for mask in risk.masks(cases, scores <= threshold)] == [events[rule], trials[rule]]


def test_the_level_is_kept_and_used_when_every_rule_is_at_the_limit():
    rng, shares, decided = np.random.default_rng(0), np.array([0.15, 0, 0.85, 0]), np.array([500, 1000, 2000, 4000])
    errors, risk = rng.binomial(np.diff(decided, prepend=0), 0.05, (4000, 4)).cumsum(axis=1), SelectiveRisk(0.05)
    curves = (RiskCurve(4000, decided, counts, {risk: counts}, {risk: decided}) for counts in errors)
    passed = np.mean([learn_then_test(curve, shares, RiskTargets((risk,))) is not None for curve in curves])
    assert 0.03 < passed <= 0.055


def test_a_risk_defined_in_a_few_lines_is_controlled():
    class WrongAmongCalled(Risk):
        per_action = only_decided = True

        def among(self, cases):
            return cases.predicted == self.action

    limits, thresholds = RiskTargets((WrongAmongCalled(0.1, 1),)), np.linspace(0.02, 1, 50)

    def curve(rows, rng):
        # Rows called 0 are never wrong. Those called 1, up to a threshold t, are wrong at the rate t / 4.
        scores, predicted = rng.random(rows), (rng.random(rows) < 0.3).astype(int)
        return risk_curve(thresholds, scores, Cases(predicted, predicted * (rng.random(rows) > scores / 2)), limits)

    rng = np.random.default_rng(0)
    chosen = [learn_then_test(curve(3000, rng), plan_tests(curve(1000, rng), 3000, limits), limits) for _ in range(200)]
    rates = np.array([0 if rule is None else thresholds[rule] / 4 for rule in chosen])
    assert (rates > 0.1).sum() <= stats.binom.isf(0.001, 200, 0.05)
    assert np.median(rates) > 0.05


def test_the_share_interval_covers_a_threshold_chosen_to_mislead():
    scores = np.sort(np.random.default_rng(1).random((2000, 200)))
    shares = np.arange(1, 201) / 200
    worst = np.abs(scores - shares).argmax(axis=1)
    intervals = np.array([nested_share_interval(shares[place], 200, 0.95) for place in worst])
    truth = scores[np.arange(2000), worst]
    assert ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean() >= 0.94
