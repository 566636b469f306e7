import math

import numpy as np
import polars as pl
import pytest
from scipy import special

import suffice
from suffice.stats._reweighting import Weighting, stratum_weights

ITEMS = pl.DataFrame(
    {
        "kind": ["easy"] * 900 + ["hard"] * 100,
        "a": np.repeat([1, 0, 1, 0], [810, 90, 30, 70]),
        "b": np.repeat([1, 0, 1, 0], [720, 180, 80, 20]),
    }
)


def test_strata_by_hand():
    result = suffice.transfer(ITEMS, by="kind", mix="easy=0.5,hard=0.5", goal=0.7)
    assert result.effective_sample_size == pytest.approx(360)
    assert [model.value for model in result.models] == pytest.approx([0.6, 0.8])
    assert (result.mean_drop, result.kendall_tau) == pytest.approx((0.12, -1))
    assert (result.leader_holds, result.meets_goal, result.uncovered) == (False, False, 0)
    assert "<svg" in result.to_html()
    strata = np.repeat([0, 1], [900, 100])
    weighting = Weighting(stratum_weights(strata, np.array([0.5, 0.5])), strata)
    assert weighting.variances(ITEMS["a"].to_numpy())[0] == pytest.approx(0.25 * (0.09 / 899 + 0.21 / 99))


def test_a_table_of_cases_adds_its_own_error():
    stated = suffice.transfer(ITEMS, by="kind", mix={"easy": 50, "hard": 50}).prediction
    counted = suffice.transfer(ITEMS, by="kind", cases={"kind": ["Easy", "hard"] * 10}).prediction
    assert counted.value == pytest.approx(stated.value)
    assert counted.high - counted.low > 2 * (stated.high - stated.low)


def test_uncovered_cases_are_bounded():
    result = suffice.transfer(ITEMS, by="kind", mix="easy=0.7,new=0.3", require="prediction.value > 0.8")
    assert (result.uncovered, result.prediction.value, result.mean_drop) == (0.3, None, None)
    assert (result.prediction.low, result.prediction.high) == pytest.approx((0.63 - 0.015, 0.93 + 0.013), abs=0.003)
    assert result.gate == "inconclusive"
    assert "anything from" in result.to_html()


def test_failed_items_and_single_clusters_are_not_certain():
    weighting = Weighting(np.full(10, 0.1))
    assert weighting.bounds(np.repeat([1, np.nan], 5), (0, 1)) == pytest.approx((0.5, 1))
    assert weighting.interval(np.ones(10), (0, 1), 0.95)[0] < 0.75
    one = Weighting(np.full(10, 0.1), clusters=np.zeros(10, dtype=int))
    assert one.interval(np.arange(10.0), (-math.inf, math.inf), 0.95) == (-math.inf, math.inf)


@pytest.mark.parametrize(
    ("sizes", "rates", "cluster"),
    [((900, 100), (0.9, 0.5), 1), ((500, 5), (0.7, 0.8), 1), ((500, 1), (0.95, 0.5), 1), ((400, 200), (0.8, 0.5), 10)],
)
def test_intervals_cover(sizes, rates, cluster):
    rng, strata, inside = np.random.default_rng(0), np.repeat([0, 1], sizes), 0
    clusters = np.arange(len(strata)) // cluster if cluster > 1 else None
    weighting = Weighting(stratum_weights(strata, np.array([0.5, 0.5])), strata, clusters)
    for _ in range(400):
        scores = rng.random(len(strata) // cluster).repeat(cluster) < np.take(rates, strata)
        low, high = weighting.interval(scores.astype(float), (0, 1), 0.95)
        inside += low <= np.mean(rates) <= high
    assert inside / 400 >= 0.93


def shifted(rng, length):
    x = rng.normal(size=1500)
    items = {"length": x, "a": (rng.random(1500) < special.ndtr(1 - x)).astype(int)}
    return suffice.transfer(items, models="a", covariates="length", cases={"length": length})


def test_the_classifier_recovers_a_shift():
    rng, truth = np.random.default_rng(0), special.ndtr(0.3 / math.sqrt(1 + 0.8**2))
    guesses = [shifted(rng, rng.normal(0.7, 0.8, 500)).prediction for _ in range(25)]
    assert sum(model.low <= truth <= model.high for model in guesses) >= 22
    assert np.mean([model.value for model in guesses if model.value]) == pytest.approx(truth, abs=0.015)


def test_cases_beyond_the_items_are_uncovered():
    rng = np.random.default_rng(1)
    result = shifted(rng, np.r_[rng.normal(size=300), rng.normal(9, 1, 200)])
    assert result.uncovered == pytest.approx(0.4, abs=0.02)


def test_a_combination_that_no_item_has_is_uncovered():
    items = {"topic": ["x", "x", "y"] * 100, "tongue": ["en", "fr", "en"] * 100, "a": [1, 0] * 150}
    cases = {"topic": ["x", "y"] * 50, "tongue": ["en", "fr"] * 50}
    assert suffice.transfer(items, models="a", covariates="topic,tongue", cases=cases).uncovered == 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mix": "easy=0.5"}, "add up"),
        ({"mix": "x=1"}, "None of your"),
        ({}, "either"),
        ({"mix": "easy=1", "predict": 0.8}, "names a model"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(suffice.InputError, match=cause):
        suffice.transfer(ITEMS, by="kind", **options)
