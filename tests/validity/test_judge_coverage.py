"""The corrected intervals cover the human mean."""

import numpy as np
import polars as pl
import pytest

import suffice
from suffice.stats._prediction_powered import Contrast, corrected_mean

SHARE = (0.0, 1.0)


def covers(fit, truth):
    low, high = fit.interval(0.95)
    return low <= truth <= high


@pytest.mark.parametrize("judge", ["gpt-4-0125-preview", "claude-3-opus-20240229", "gpt-3.5-turbo"])
def test_500_arena_labels_cover_the_full_human_mean(data, judge):
    table = pl.read_csv(data / "judges/chatbot_arena_human_and_llm.csv.gz")
    human, proxy = (
        table[n].replace_strict({"model_a": 1.0, "model_b": 0.0}, default=0.5).to_numpy() for n in ("human", judge)
    )
    random, hits = np.random.default_rng(0), []
    for _ in range(600):
        gold, drawn = np.full(len(human), np.nan), random.choice(len(human), 500, replace=False)
        gold[drawn] = human[drawn]
        hits.append(covers(fit := corrected_mean(gold, proxy, bounds=SHARE), human.mean()))
    assert np.mean(hits) >= 0.93
    masked = table.with_columns(human=pl.when(pl.Series(~np.isnan(gold))).then("human"))
    result = suffice.judge(masked, judge=judge, human="human")
    assert (result.low, result.high) == pytest.approx(fit.interval(0.95))


@pytest.mark.parametrize("labels", [5, 12, 30, 100, 200])
@pytest.mark.parametrize(
    ("rate", "misses", "false_alarms"), [(0.5, 0.2, 0.2), (0.9, 0.02, 0.5), (0.7, 0, 0.1), (0.8, 0.1, 0.3)]
)
def test_yes_or_no_with_few_labels(labels, rate, misses, false_alarms):
    random, hits = np.random.default_rng(labels), []
    for _ in range(500):
        human = (random.random(800) < rate).astype(float)
        judge = np.where(random.random(800) < np.where(human, misses, false_alarms), 1 - human, human)
        human[labels:] = np.nan
        hits.append(covers(corrected_mean(human, judge, bounds=SHARE), rate))
    assert np.mean(hits) >= 0.915


@pytest.mark.parametrize("labels", [15, 60])
def test_skewed_ratings_and_a_judge_that_fails_on_bad_answers(labels):
    random, hits, chances = np.random.default_rng(1), [], np.array([0.05, 0.05, 0.1, 0.2, 0.6])
    for _ in range(500):
        human = random.choice(np.arange(1.0, 6), 500, p=chances)
        judge = np.where((human < 3) & (random.random(500) < 0.5), np.nan, human - 1 + random.normal(0, 0.7, 500))
        human[labels:] = np.nan
        hits.append(covers(corrected_mean(human, judge), chances @ np.arange(1, 6)))
    assert np.mean(hits) >= 0.92


@pytest.mark.parametrize("whole_clusters", [True, False])
def test_clusters(whole_clusters):
    random, clusters, hits, naive = np.random.default_rng(2), np.repeat(np.arange(60), 10), [], []
    for _ in range(400):
        human = random.normal(size=60)[clusters] + random.normal(0, 0.5, 600)
        judge = human + random.normal(1, 0.7, 60)[clusters]
        human[clusters >= 20 if whole_clusters else random.random(600) < 0.7] = np.nan
        hits.append(covers(corrected_mean(human, judge, clusters), 0))
        naive.append(covers(corrected_mean(human, judge), 0))
    assert np.mean(hits) >= 0.925 > 0.8 > np.mean(naive)


def test_differences_where_each_model_has_its_own_labels():
    random, hits = np.random.default_rng(3), []
    for _ in range(400):
        ease, fits = random.normal(size=400), []
        for skill in (0.5, 0.0):
            human = ease + skill + random.normal(0, 0.5, 400)
            judge = human - 2 * skill + random.normal(0, 0.5, 400)
            fits.append(corrected_mean(np.where(random.random(400) < 0.3, human, np.nan), judge))
        hits.append(covers(Contrast(*fits), 0.5))
    assert 0.925 <= np.mean(hits) <= 0.99


def test_two_win_rates_from_the_same_battles_are_one_piece_of_evidence():
    random = np.random.default_rng(4)
    human = (random.random(900) < 0.6).astype(float)
    judge = np.where(random.random(900) < 0.2, 1 - human, human)
    human[300:] = np.nan
    table = pl.DataFrame({"h": human, "j": judge, "a": ["x"] * 900, "b": ["y"] * 900})
    result = suffice.judge(table, judge="j", human="h", battle="a,b")
    assert (result.pairs[0].low, result.pairs[0].high) == pytest.approx((2 * result.low - 1, 2 * result.high - 1))


@pytest.mark.parametrize("chances", [(0.08, 0, 0, 0.32, 0.6), (0.02, 0.02, 0.06, 0.2, 0.7), (0.2,) * 5])
@pytest.mark.parametrize("sees_failures", [True, False])
def test_20_labels_from_1_to_5(chances, sees_failures):
    random, hits, grades = np.random.default_rng(5), [], np.arange(1.0, 6)
    for _ in range(500):
        human = random.choice(grades, 400, p=chances)
        seen = human if sees_failures else np.where(human == 1, 5, human)
        judge = np.clip(np.round(seen + random.normal(0.4, 0.5, 400)), 1, 5)
        human[20:] = np.nan
        hits.append(covers(corrected_mean(human, judge, bounds=(1.0, 5.0)), grades @ chances))
    assert np.mean(hits) >= 0.93


def test_the_scale_is_inferred_or_given():
    table = {"h": [4, 5] * 10 + [None] * 80, "j": [4, 5] * 49 + [1, 1]}
    inferred, given, longer = (suffice.judge(table, judge="j", human="h", scale=s) for s in (None, "1,5", (0, 10)))
    assert "scale-assumed" in [finding.code for finding in inferred.findings]
    assert longer.low < inferred.low == given.low
    for scale, message in (("1,4", "from 4 to 5"), ("5,1", "rising order")):
        with pytest.raises(suffice.InputError, match=message):
            suffice.judge(table, judge="j", human="h", scale=scale)
