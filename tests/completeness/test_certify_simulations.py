"""Thresholds, intervals and advice, simulated on scores that are each row's true chance of error."""

import numpy as np
import pytest
from scipy import stats

from suffice.completeness._constant import rival_constant
from suffice.stats._labels_needed import is_refuted, rows_needed
from suffice.stats._risk_control import chosen_rate_interval
from suffice.stats._risks import Cases, FalseRate, MissRate, Precision, RiskTargets, SelectiveRisk
from suffice.stats._thresholds import NEVER, Scored, choose_by_group, choose_thresholds

GRID = np.linspace(0.025, 1, 40)


def draw(rows, rng, floor=(0, 0), slope=(0.4, 0.8)):
    """Among the rows called v with a score of at most t, the error rate is floor[v] + slope[v] t / 2."""
    scores, predicted = rng.random(rows), (rng.random(rows) < 0.3).astype(int)
    wrong = rng.random(rows) < np.take(floor, predicted) + np.take(slope, predicted) * scores
    return Scored(scores, Cases(predicted, predicted ^ wrong))


def true_rates(thresholds, floor=(0, 0), slope=(0.4, 0.8)):
    """The share decided, the pooled error rate, and that of each decision."""
    reach = np.maximum(thresholds, 0)
    shares, each = reach * [0.7, 0.3], (np.array(floor) + np.array(slope) * reach / 2) * (reach > 0)
    return shares.sum(), shares @ each / max(shares.sum(), 1e-9), each


def at_most(runs, rate=0.05):
    return stats.binom.isf(0.001, runs, rate)


@pytest.mark.parametrize(
    "risks", [(Precision(0.1, 0), Precision(0.15, 1)), (SelectiveRisk(0.1), Precision(0.12, 1))], ids=["alone", "both"]
)
def test_precision_holds_with_the_other_limits(risks):
    rng, limits, broken, shares = np.random.default_rng(0), RiskTargets(risks), 0, []
    for _ in range(200):
        share, pooled, each = true_rates(
            choose_thresholds(GRID, draw(1500, rng), draw(5000, rng), limits, 2).thresholds
        )
        broken += any((pooled if risk.action is None else each[risk.action]) > risk.limit + 1e-9 for risk in risks)
        shares.append(share)
    assert broken <= at_most(200)
    assert np.mean(shares) > 0.28  # The best rules decide 46% and 45%.


def test_groups_share_the_level():
    rng, limits, flat = np.random.default_rng(0), RiskTargets((SelectiveRisk(0.1),)), ((0.101, 0.101), (0, 0))
    passed = 0
    for _ in range(150):
        groups = rng.integers(0, 8, 1000), rng.integers(0, 8, 4000)
        choices = choose_by_group(GRID, draw(1000, rng, *flat), draw(4000, rng, *flat), groups, limits, 2)
        assert len(choices) == 8
        passed += any(choice.thresholds.max() > NEVER for choice in choices.values())
    assert passed <= at_most(150)


def test_a_gate_on_the_best_point_of_a_curve_allows_for_its_choice():
    rng, trials = np.random.default_rng(0), np.arange(1, 41) * 50

    def passes(rate, alternatives):
        errors = rng.binomial(50, rate, (200, 40)).cumsum(axis=1)
        best = stats.binom.cdf(errors, trials, 0.1).argmin(axis=1)
        ends = [
            chosen_rate_interval(row[j], trials[j], alternatives, 0.95) for row, j in zip(errors, best, strict=True)
        ]
        return sum(high <= 0.1 for _, high in ends)

    assert passes(0.1001, 40) <= at_most(200, 0.025) < passes(0.1001, 1)
    assert passes(0.06, 40) >= 195


@pytest.mark.parametrize("risk", [MissRate(0.1, 1), MissRate(0.3, 1), FalseRate(0.002)])
def test_a_rule_cut_from_noise_seldom_seems_to_beat_a_constant(risk):
    rng, limits, grid = np.random.default_rng(0), RiskTargets((risk,)), np.linspace(0.004, 1, 250)

    def rare_hits(rows, is_telling):
        scores = rng.random(rows)
        hits = rng.random(rows) < (0.1 * scores**4 if is_telling else 0.02)
        return Scored(scores, Cases(np.zeros(rows, dtype=int), hits.astype(int)))

    def beats(is_telling):
        tested = rare_hits(2500, is_telling)
        threshold = choose_thresholds(grid, rare_hits(600, is_telling), tested, limits, 2).thresholds[0]
        decisions = np.where(tested.scores <= threshold, 0, -1)
        return threshold > NEVER and rival_constant(decisions, tested.cases.actual, limits) is None

    assert sum(beats(is_telling=False) for _ in range(300)) <= 15
    assert sum(beats(is_telling=True) for _ in range(50)) >= 42


def test_precision_risk_and_the_mean_bound_hold_together_in_every_group():
    rng, broken, false_rates = np.random.default_rng(0), 0, []
    limits = RiskTargets((SelectiveRisk(0.1), Precision(0.12, 1), FalseRate(0.03)))
    populations = [((0, 0), (0.4, 0.8)), ((0.101, 0.121), (0, 0)), ((0, 0.121), (0.1, 0))]

    def grouped(rows):
        groups = np.sort(rng.integers(0, 3, rows))
        parts = [draw(size, rng, *given) for size, given in zip(np.bincount(groups), populations, strict=True)]
        columns = zip(*((part.scores, part.cases.predicted, part.cases.actual) for part in parts), strict=True)
        scores, predicted, actual = map(np.concatenate, columns)
        return Scored(scores, Cases(predicted, actual)), groups

    for _ in range(100):
        (known, known_groups), (tested, groups) = grouped(2400), grouped(9000)
        choices = choose_by_group(GRID, known, tested, (known_groups, groups), limits, 2)
        rates = [true_rates(choices[group].thresholds, *given) for group, given in enumerate(populations)]
        broken += any(pooled > 0.1 or each[1] > 0.12 for _, pooled, each in rates)
        false_rates.append([share * pooled for share, pooled, _ in rates])
    assert broken <= at_most(100)
    assert 0.01 < np.mean(false_rates, axis=0).max() <= 0.03


def pilot(rows, rng, limits, *population):
    fitting = rows // 4
    choice = choose_thresholds(GRID, draw(fitting, rng, *population), draw(rows - fitting, rng, *population), limits, 2)
    return choice.tested[0]


def test_evidence_is_blamed_only_from_a_lower_bound():
    rng, limits = np.random.default_rng(0), RiskTargets((SelectiveRisk(0.05),))

    def blamed(rate):
        return sum(is_refuted(pilot(400, rng, limits, (rate, rate), (0, 0)), 0.05) for _ in range(200))

    assert blamed(0.049) <= at_most(200)
    assert blamed(0.25) >= 190


@pytest.mark.parametrize(("rows", "population"), [(300, ((0.025, 0.025), (0, 0))), (400, ((0.015, 0.015), (0.1, 0.1)))])
def test_the_labels_that_are_advised_mostly_succeed(rows, population):
    rng, limits, successes = np.random.default_rng(0), RiskTargets((SelectiveRisk(0.05),)), []
    while len(successes) < 50:
        if not (tested := pilot(rows, rng, limits, *population)).decided:
            needed = rows_needed(tested)
            assert needed.low <= needed.rows <= needed.high
            successes.append(pilot(min(int(needed.rows / 0.75), 40_000), rng, limits, *population).decided > 0)
    assert np.mean(successes) >= 0.7
