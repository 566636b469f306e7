"""False passes at the margin, on the statistics alone. benchmarks/bench_compare.py runs the verb itself."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import suffice
from suffice.stats._autocorrelation import p_of_drift, p_of_grouping
from suffice.stats._confidence_sequences import mixture_lower_limit
from suffice.stats._paired import BoundedGaps, PairedScores, compare


def drawn(rng, wins, losses, items):
    draws = rng.random(items)
    return (draws < wins) * 1.0 - (draws > 1 - losses)


@pytest.mark.parametrize("items", [10, 30, 100, 1000])
def test_few_disagreements_pass_falsely_in_at_most_5_percent_by_enumeration(items):
    counts = [(wins, losses) for wins in range(12) for losses in range(36) if wins + losses <= items]
    lows = []
    for wins, losses in counts:
        scores = np.repeat([[1.0, 0], [0, 1], [0, 0]], [wins, losses, items - wins - losses], axis=0)
        pair = compare(PairedScores(scores.mean(axis=0), scores, is_share=True), np.array([0]), np.array([1]), 0)
        lows.append(pair.limits(0.05)[0][0])
        if wins + losses < 30:
            assert lows[-1] <= BoundedGaps(scores @ [1, -1]).lower_limit(0.95) + 1e-12
    wins, losses = np.array(counts).T
    for margin in np.linspace(0, min(0.4, 15 / items), 40):
        for rate in np.array([0, 1, 2]) / items:
            chances = stats.binom.pmf(wins, items, rate)
            chances *= stats.binom.pmf(losses, items - wins, (rate + margin) / (1 - rate))
            assert chances.sum() > 0.999
            assert chances[np.array(lows) > -margin].sum() <= 0.05


def test_without_wins_the_limit_is_about_wilsons():
    for losses in (0, 3, 20):
        wilson = stats.binomtest(losses, 1000).proportion_ci(method="wilson").high
        assert BoundedGaps(-1.0 * (np.arange(1000) < losses)).lower_limit(0.95) == pytest.approx(-wilson, rel=0.02)


@pytest.mark.parametrize("clusters", [12, 50])
def test_clusters_pass_falsely_in_at_most_5_percent(clusters):
    rng, varied, broken = np.random.default_rng(0), 0, 0
    for _ in range(300):
        group = np.repeat(np.arange(clusters), rng.integers(2, 30, clusters))
        gaps = rng.uniform(-0.25, 0.15, clusters)[group]
        outcomes = drawn(rng, (0.3 + gaps) / 2, (0.3 - gaps) / 2, len(group))
        varied += BoundedGaps(outcomes, clusters=group).lower_limit(0.95) > -0.05
        broken += BoundedGaps(drawn(rng, 0, 0.05, clusters)[group], clusters=group).lower_limit(0.95) > -0.05
    assert max(varied, broken) <= 15


def test_slices_at_the_margin_rarely_pass_or_fail():
    rng, gates = np.random.default_rng(0), []
    for _ in range(40):
        gaps = drawn(rng, 0.09, 0.11, 800)
        table = {"new": 1 * (gaps >= 0), "old": 1 * (gaps <= 0), "part": rng.integers(4, size=800)}
        gates.append(suffice.compare(table, candidate="new", baseline="old", margin=0.02, by="part").gate)
    assert max(gates.count("pass"), gates.count("fail")) <= stats.binom.isf(0.01, 40, 0.05)


def first_pass(gaps, margin, clusters=None):
    for items in range(100, len(gaps) + 1, 100):
        so_far = None if clusters is None else clusters[:items]
        if 2 * mixture_lower_limit((gaps[:items] + 1) / 2, so_far, 0.025) - 1 > -margin:
            return items
    return np.inf


@pytest.mark.parametrize(("wins", "size"), [(0.05, 1), (0, 1), (0.2, 5)])
def test_a_look_every_100_items_passes_falsely_in_at_most_5_percent(wins, size):
    rng, clusters = np.random.default_rng(0), np.arange(1000) // size if size > 1 else None
    runs = (np.repeat(drawn(rng, wins, wins + 0.02, 1000 // size), size) for _ in range(60))
    assert sum(first_pass(gaps, 0.02, clusters) < np.inf for gaps in runs) <= 3


def test_the_mixture_is_at_most_as_sure_as_an_exact_test_and_not_far_behind():
    for right, items in ((50, 50), (80, 100), (500, 1000)):
        exact = stats.binomtest(right, items).proportion_ci().low
        limit = mixture_lower_limit(1.0 * (np.arange(items) < right), None, 0.025)
        assert exact - (right / items - exact) < limit < exact


def test_resnet152_passes_within_3000_items(data):
    table = pl.read_csv(data / "transfer/imagenet_val_correct.csv.gz", columns=["resnet152", "resnet101"])
    gaps, rng = table.cast(pl.Float64).to_numpy() @ [1, -1], np.random.default_rng(0)
    assert np.median([first_pass(rng.permutation(gaps), 0.01) for _ in range(51)]) <= 3000


def test_a_random_order_is_not_taken_for_a_grouped_one():
    rng = np.random.default_rng(0)
    for test, draw in ((p_of_grouping, lambda: rng.zipf(2, 300) % 50), (p_of_drift, lambda: drawn(rng, 0, 0.03, 300))):
        assert np.mean([test(draw()) <= 0.05 for _ in range(500)]) <= 0.06
