"""Intervals where the usual ones miss. benchmarks/bench_rank_coverage.py has the cases, and runs them at full size."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from suffice.stats._classification import f1, macro_f1_bias
from suffice.stats._intervals import newcombe_auc, unseen_tail
from suffice.stats._means import covariance_of_means, mean_estimate, variance_between_runs
from suffice.stats._winners_curse import selection_bias

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    CASES = importlib.import_module("bench_rank_coverage").CASES


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover(name):
    rng, runs = np.random.default_rng(1), 40 if "F1" in name or "gap in" in name else 250
    assert sum(CASES[name](rng) for _ in range(runs)) <= stats.binom.isf(0.01, runs, 0.05)


@pytest.mark.parametrize("clusters", [None, np.arange(60) // 4])
def test_the_bias_of_macro_f1_is_that_of_leaving_each_unit_out(clusters):
    rng = np.random.default_rng(0)
    truth, guesses = rng.integers(25, size=60).astype(float), rng.integers(-1, 25, size=(60, 2)).astype(float)
    guesses = np.where(rng.random((60, 2)) < 0.6, truth[:, None], guesses)
    units = np.arange(60) if clusters is None else clusters
    left_out = [f1(truth[units != unit], guesses[units != unit], 25) for unit in np.unique(units)]
    expected = (len(left_out) - 1) * (np.mean(left_out, axis=0) - f1(truth, guesses, 25))
    assert macro_f1_bias(truth, guesses, 25, clusters) == pytest.approx(expected)


def test_newcombes_interval_for_one_pair_is_wilsons():
    expected = stats.binomtest(1, 1).proportion_ci(method="wilson")
    assert newcombe_auc(1.0, 1, 1, stats.norm.isf(0.025)) == pytest.approx(tuple(expected))


def test_the_variance_between_runs_is_that_of_a_two_way_analysis():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)) + np.array([0, 0.1, 0.2, 0.3])
    residuals = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    component = values.mean(axis=0).var(ddof=1) - (residuals**2).sum() / (499 * 3) / 500 * (2 / 4)
    assert variance_between_runs(values) == pytest.approx((component / 4, 3), rel=0.01)


def test_a_tail_without_a_mean_has_no_upper_limit_and_a_light_one_costs_little():
    rng = np.random.default_rng(0)
    low, high = mean_estimate(rng.pareto(0.6, 1000), None).interval(0.95)
    assert np.isfinite(low)
    assert np.isnan(high)
    light = rng.exponential(size=2000)
    assert np.ptp(mean_estimate(light, None).interval(0.95)) < 1.1 * 2 * 1.96 * stats.sem(light)
    assert unseen_tail(-light) == -unseen_tail(light) < 0
    assert unseen_tail(rng.normal(size=2000)) == 0


def test_equal_weights_change_nothing():
    values, clusters = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 7
    for plain, weighted in zip(*(covariance_of_means(values, clusters, w) for w in (None, np.ones(30))), strict=True):
        assert plain == pytest.approx(weighted)


@pytest.mark.parametrize("truths", [np.zeros(2), np.zeros(10), np.linspace(0, 3, 10), np.array([0.0, 8.0])])
def test_the_corrected_score_has_a_small_error(truths):
    draws = truths + np.random.default_rng(0).normal(size=(100, len(truths)))
    plain = draws.max(axis=1) - truths[draws.argmax(axis=1)]
    corrected = plain - [selection_bias(draw, np.eye(len(truths)), seed=0) for draw in draws]
    assert abs(corrected.mean()) < 0.4
    assert (corrected**2).mean() < 1.3
