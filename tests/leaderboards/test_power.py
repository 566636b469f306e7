import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import suffice
from suffice.stats._intervals import wilson
from suffice.stats._means import covariance_of_means
from suffice.stats._power import Design, mcnemar_gap, mcnemar_power

Z = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)


def paired(both, only_a, only_b, neither):
    a, b = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [both, only_a, only_b, neither], axis=0).T
    return pl.DataFrame({"a": a, "b": b})


def test_published_sample_size():
    assert suffice.power(variance=1 / 9, gap=0.03).items == 969
    assert suffice.power(variance=1 / 9, size=969).detectable_gap == pytest.approx(0.03, abs=1e-6)


@pytest.mark.parametrize(("disagreement", "expected"), [(0.025, 0.798), (0.1, 0.249)])
def test_exact_mcnemar_power(disagreement, expected):
    result = suffice.power(gap=0.02, disagreement=disagreement, size=500)
    assert result.exact.power == pytest.approx(expected, abs=5e-4)
    assert result.items == math.ceil(Z**2 * (disagreement - 0.02**2) / 0.02**2)
    assert result.suffices is False
    needed = result.exact.items
    assert mcnemar_power(needed - 1, disagreement, 0.02) < 0.8 <= mcnemar_power(needed, disagreement, 0.02)


def test_exact_power_equals_enumeration():
    outcomes = [(b, c, 20 - b - c) for b in range(21) for c in range(21 - b) if b > c]
    rejected = [counts for counts in outcomes if 2 * stats.binom.cdf(min(counts[:2]), sum(counts[:2]), 0.5) <= 0.05]
    assert mcnemar_power(20, 0.5, 0.3) == pytest.approx(stats.multinomial.pmf(rejected, 20, [0.4, 0.1, 0.5]).sum())
    assert mcnemar_gap(5, 1.0) is None


def test_cluster_and_wilson_figures():
    scores, clusters = np.array([1.0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0, 0]), np.repeat(np.arange(4), 3)
    assert math.sqrt(covariance_of_means(scores[:, None], clusters)[0][0, 0]) == pytest.approx(0.2152, abs=5e-5)
    result = suffice.power({"a": scores, "b": scores * 0, "repo": clusters}, models="a,b", cluster="repo")
    assert result.design_effect == pytest.approx(0.2152**2 / stats.sem(scores) ** 2, rel=1e-3)
    assert wilson(20, 20, 0.95) == pytest.approx((0.8389, 1), abs=5e-5)


@given(st.floats(0.01, 1), st.floats(0.01, 0.9), st.sampled_from([None, 5.0]))
def test_items_and_gap_are_inverse(share, part, cluster_size):
    design, gap = Design(share, 1, design_effect=1.5, cluster_size=cluster_size), share * part
    assert design.detectable_gap(design.items(gap)) <= gap * (1 + 1e-9)
    assert design.power_at(design.items(gap), gap) >= 0.8 - 1e-9


def test_planned_clusters_reach_their_power():
    result = suffice.power(variance=1, gap=0.4, cluster_size=10, icc=0.3)
    assert result.design_effect == pytest.approx(3.7)
    means = np.random.default_rng(0).normal(0.4, math.sqrt(0.3 + 0.7 / 10), (4000, result.clusters))
    assert 0.785 < (stats.ttest_1samp(means, 0, axis=1).pvalue < 0.05).mean() < 0.85


def test_accuracies_are_unpaired_and_give_no_power_of_their_own_gap():
    result = suffice.power(accuracies=[0.85, 0.8], size=500)
    assert (result.design, result.items) == ("unpaired", math.ceil(Z**2 * (0.1275 + 0.16) / 0.05**2))
    assert (result.power, result.suffices) == (None, None)


def test_a_table_gives_its_disagreement_and_never_its_gap():
    even, lopsided = (suffice.power(paired(600, a, 100 - a, 300), models="a,b", gap=0.02) for a in (50, 95))
    assert even.items == lopsided.items == suffice.power(gap=0.02, disagreement=0.1).items
    assert even.exact == lopsided.exact
    assert even.items_low < even.items < even.items_high
    assert suffice.power(paired(600, 95, 5, 300), models="a,b").power is None


def test_the_gate_allows_for_a_measured_variance():
    table = paired(60, 5, 5, 30)
    gates = [suffice.power(table, models="a,b", gap=0.02, require=f"items < {n}").gate for n in (500, 2000, 5000)]
    assert gates == ["fail", "inconclusive", "pass"]


def test_the_interval_of_items_covers():
    rng, truth = np.random.default_rng(1), Z**2 * 25 / 0.5**2
    tables = [{"a": rng.normal(0, 3, 200), "b": rng.normal(0, 4, 200)} for _ in range(100)]
    results = [suffice.power(table, models="a,b", gap=0.5) for table in tables]
    assert sum(plan.items_low <= truth <= plan.items_high for plan in results) >= 89


def test_what_cannot_be_estimated():
    one_cluster = paired(60, 5, 5, 30).with_columns(repo=pl.lit("x"))
    for result in (
        suffice.power(one_cluster, models="a,b", cluster="repo", gap=0.02),
        suffice.power(paired(60, 0, 0, 40), models="a,b", gap=0.02),
    ):
        assert (result.items, result.detectable_gap) == (None, None)
        assert "Not estimable" in str(result)


def test_repeats_divide_only_the_variance_within_items():
    assert suffice.power(variance=0.1, within_variance=0.2, repeats=4, gap=0.05).variance == pytest.approx(0.15)
    rng = np.random.default_rng(2)
    scores = rng.normal(0, 1, (1000, 2, 1)) + rng.normal(0, 2, (1000, 2, 4))
    item, model, sample = np.indices(scores.shape).reshape(3, -1)
    table = {"item": item, "model": np.array(["a", "b"])[model], "epoch": sample, "score": scores.ravel()}
    result = suffice.power(table, model="model", item="item", score="score", gap=0.2, repeats=8)
    assert result.variance == pytest.approx(2 + 8 / 8, rel=0.12)
    assert result.by_repeats[0].items == pytest.approx(Z**2 * 10 / 0.04, rel=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gap": 0.02}, "`disagreement`"),
        ({"disagreement": 0.1}, "`gap`"),
        ({"gap": 0.2, "disagreement": 0.1}, "cannot exceed"),
        ({"gap": 2, "disagreement": 0.1}, "2%"),
        ({"gap": 0, "variance": 1}, "above 0"),
        ({"accuracies": "0.9,0.9", "disagreement": 0.5}, "disagree on"),
        ({"gap": 0.02, "disagreement": 0.1, "size": "many"}, "`size`"),
        ({"gap": 0.02, "disagreement": 0.1, "cluster": "repo"}, "table"),
        ({"gap": 0.02, "disagreement": 0.1, "repeats": 3}, "repeats"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(suffice.InputError, match=cause):
        suffice.power(**options)


def test_command(cli, tmp_path):
    done = cli("power", "--gap", "2%", "--disagreement", 0.1, "--size", 500, "--html", tmp_path / "page.html")
    assert done.status == 0
    assert "24.9%" in done.out
    assert "<svg" in (tmp_path / "page.html").read_text("utf-8")
