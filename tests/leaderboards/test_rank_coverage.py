"""Simulations with known truth, and the published figures of the methods."""

import numpy as np
import pytest
from scipy import special, stats

import suffice
from suffice.leaderboards._rank.choices import _curve_p_value
from suffice.stats import _multiple_testing
from suffice.stats._bradley_terry import fit_strengths
from suffice.stats._means import mean_interval
from suffice.stats._paired import PairedScores, compare
from suffice.stats._winners_curse import corrected_winner, inflation_if_tied


def allowed(runs):
    """More misses than this would be seen once in a thousand simulations at a true rate of 5%."""
    return stats.binom.isf(0.001, runs, 0.05)


def test_ten_independent_models():
    family = _multiple_testing.adjust(np.full(45, 0.5), np.ones(45), np.eye(10), seed=0)
    assert -special.ndtri(family.level_of_each(0.95) / 2) == pytest.approx(3.164, abs=0.03)
    assert inflation_if_tied(np.eye(10), seed=0) == pytest.approx(1.539, abs=0.02)


def test_the_conditional_winner_matches_its_published_figure():
    found = corrected_winner(np.array([1.0, 0.0]), np.eye(2), 0.95, seed=0, hybrid=False)
    assert found == pytest.approx((0.686, -2.933, 2.933), abs=1e-3)


def test_the_corrected_winner_covers_and_is_median_unbiased_where_the_plain_score_is_not():
    draws = np.random.default_rng(0).normal(size=(300, 10))
    estimate, low, high = np.array([corrected_winner(draw, np.eye(10), 0.95, seed=0) for draw in draws]).T
    assert ((low > 0) | (high < 0)).sum() <= allowed(300) < (draws.max(axis=1) > 1.96).sum()
    assert (estimate > 0).mean() == pytest.approx(0.5, abs=0.09)


def leaderboard(rng, skills, items, clusters=None):
    """Right or wrong, with shared difficulty; and with clusters, each model's entry luck in each."""
    luck = rng.normal(size=(items, len(skills)))
    if clusters is not None:
        luck = (luck + rng.normal(size=(clusters.max() + 1, len(skills)))[clusters]) / np.sqrt(2)
    return ((rng.normal(size=(items, 1)) + luck) / np.sqrt(2) < skills).astype(float)


UNEQUAL = np.repeat(np.arange(12), [231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 1])


@pytest.mark.parametrize("skills", [np.zeros(8), np.linspace(0, 0.8, 8)], ids=["tied", "spread"])
@pytest.mark.parametrize(("items", "clusters"), [(20, None), (400, None), (500, UNEQUAL), (600, np.arange(600) // 4)])
def test_rank_and_pair_intervals_cover_all_at_once(skills, items, clusters, monkeypatch):
    monkeypatch.setattr(_multiple_testing, "_DRAWS", 4000)
    rng, (first, second), truth = np.random.default_rng(0), np.triu_indices(8, 1), special.ndtr(skills)
    wrong_ranks = wrong_gaps = wrong_scores = 0
    for run in range(120):
        values = leaderboard(rng, skills, items, clusters)
        columns = PairedScores(values.mean(axis=0), values, clusters, is_share=True)
        pairs = compare(columns, first, second, run)
        family = _multiple_testing.adjust(
            pairs.p_values, pairs.values, columns.spread[0] if columns.units >= 100 else None, run
        )
        best, worst = _multiple_testing.rank_limits(8, pairs.values, family.p_values, 0.95)
        # Tied models may stand in any order, so every one of their ranks must be covered.
        wrong_ranks += ((best > stats.rankdata(-truth, "min")) | (worst < stats.rankdata(-truth, "max"))).any()
        low, high = pairs.limits(family.level_of_each(0.95))
        wrong_gaps += ((low > truth[first] - truth[second]) | (high < truth[first] - truth[second])).any()
        low, high = mean_interval(values[:, -1], clusters, 0.95, is_share=True)
        wrong_scores += not low <= truth[-1] <= high
    assert max(wrong_ranks, wrong_gaps, wrong_scores) <= allowed(120)


def test_ignoring_clusters_would_be_caught():
    rng = np.random.default_rng(0)
    ends = [
        mean_interval(leaderboard(rng, np.zeros(1), 500, UNEQUAL)[:, 0], None, 0.95, is_share=True) for _ in range(120)
    ]
    assert sum(not low <= 0.5 <= high for low, high in ends) > allowed(120)


@pytest.mark.parametrize(("metric", "truth"), [("auc", special.ndtr(2**-0.5)), ("f1", 0.5735)])
@pytest.mark.parametrize("items", [40, 300])
def test_intervals_of_auc_and_f1_cover(metric, truth, items):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(100):
        y = rng.random(items) < 0.3
        entry = suffice.rank({"y": y, "a": special.expit(rng.normal(y - 0.5))}, truth="y", metric=metric).models[0]
        misses += not entry.low <= truth <= entry.high
    assert misses <= allowed(100)


@pytest.mark.parametrize("clustered", [False, True])
def test_strengths_cover(clustered):
    rng, logs, misses = np.random.default_rng(0), np.array([0.6, 0, -0.6]), 0
    for _ in range(100):
        first = rng.integers(3, size=300)
        second = (first + rng.integers(1, 3, size=300)) % 3
        gaps = (logs[first] - logs[second]) / 2
        outcomes = np.array([1, 0, 0.5])[(rng.gumbel(size=(3, 300)) + np.array([gaps, -gaps, 0 * gaps])).argmax(axis=0)]
        rows = np.repeat(np.arange(300), 4 if clustered else 1)
        fit = fit_strengths(first[rows], second[rows], outcomes[rows], 3, rows if clustered else None, halve_ties=False)
        misses += abs(fit.logs[0] - 0.6) > 1.96 * np.sqrt(fit.covariance[0, 0])
    assert 0 < misses <= allowed(100)


@pytest.mark.parametrize(("correlation", "some_cell"), [(0, 0.64), (0.8, 0.22)])
def test_the_joint_test_holds_its_level_where_single_analyses_do_not(correlation, some_cell):
    rng = np.random.default_rng(0)
    gaps = np.sqrt(correlation) * rng.normal(size=(2000, 1, 30)) + np.sqrt(1 - correlation) * rng.normal(
        size=(2000, 20, 30)
    )
    assert (np.abs(gaps.sum(axis=2)) > 1.96 * 30**0.5).any(axis=1).mean() == pytest.approx(some_cell, abs=0.03)
    p_values = [_curve_p_value([dict(enumerate(cell)) for cell in run], seed=0) for run in gaps[:80]]
    assert sum(p <= 0.05 for p in p_values) <= allowed(80)
