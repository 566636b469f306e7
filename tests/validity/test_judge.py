import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import suffice
from suffice import InputError


def judged(human, judge, **options):
    columns = {"h": human, "j": judge, **options.pop("columns", {})}
    return suffice.judge(pl.DataFrame(columns, strict=False, nan_to_null=True), judge="j", human="h", **options)


def codes(result):
    return {finding.code for finding in result.findings}


def published(yes=1, no=0, **options):
    judge = [yes] * 65 + [no] * 5 + [yes] * 10 + [no] * 20 + [yes] * 800 + [no] * 200
    return judged([yes] * 70 + [no] * 30 + [None] * 1000, judge, **options)


def noisy(seed, rows=2000, labels=200):
    random = np.random.default_rng(seed)
    truth = random.normal(size=rows)
    return truth, np.where(random.permutation(rows) < labels, truth, np.nan), truth + random.normal(0.5, 0.7, rows)


@pytest.mark.parametrize("spelling", [(1, 0), ("yes", "no"), (True, False), ("model_a", "model_b")])
def test_published_figures(spelling):
    result = published(*spelling)
    assert (result.estimate, result.low, result.high) == pytest.approx((0.7349, 0.6630, 0.8068), abs=6e-5)
    assert result.weight == pytest.approx(0.698, abs=5e-4)
    assert result.gain_limit == pytest.approx(1 / (1 - 0.125**2 / (0.21 * 0.1875)))
    assert result.effective_labels == pytest.approx(0.21 / (0.0719 / 1.96) ** 2, rel=0.005)
    assert result.bias.value == pytest.approx(875 / 1100 - 0.7349, abs=1e-4)
    assert result.agreement == 0.85


def test_gates_read_the_interval():
    assert [published(require=f"estimate > {x}").gate for x in (0.6, 0.7, 0.9)] == ["pass", "inconclusive", "fail"]
    assert published(require="judge_mean > 0.75").gate == "inconclusive"


@pytest.mark.parametrize("judge", [[1] * 125, [None] * 125, [0, 1] * 62 + [0]])
def test_constant_labels_or_judges_give_wilson(judge):
    result = judged([0] * 25 + [None] * 100, judge)
    assert (result.estimate, result.low, result.high) == pytest.approx((0, 0, 0.133), abs=5e-4)
    assert (result.effective_labels, result.weight) == (25, 0)
    assert result.to_html()


def test_without_unlabelled_rows_it_is_the_human_mean():
    truth, _, judge = noisy(0, 50)
    result = judged(truth, judge)
    assert (result.low, result.high) == pytest.approx(stats.ttest_1samp(truth, 0).confidence_interval())
    assert "all-labelled" in codes(result)


@pytest.mark.parametrize(
    ("human", "options"),
    [([None] * 40, {}), ([4] * 20 + [None] * 20, {}), ([0, 1] * 10 + [None] * 20, {"cluster": "c"})],
)
def test_what_is_not_estimable_passes_no_gate(human, options):
    result = judged(human, [0, 1] * 20, columns={"c": ["x"] * 40}, require="estimate > -9", **options)
    assert (result.low, result.high, result.plan, result.gate) == (None, None, None, "inconclusive")
    assert "Not estimable" in result.to_html()


def test_a_judge_that_is_perfect_on_a_few_labels_is_not_trusted_as_perfect():
    result = judged([0, 1] * 10 + [None] * 5000, [0, 1] * 2510)
    assert result.high - result.estimate > 1 - 0.05 ** (1 / 20)
    assert result.effective_labels < 40


def test_rows_on_which_the_judge_failed_stay():
    truth, human, judge = noisy(1, 4000, 800)
    result = judged(human, np.where(truth < -0.5, np.nan, judge))
    assert result.low < truth.mean() < result.high < truth[truth > -0.5].mean()
    assert (result.used, "judge-empty" in codes(result)) == (4000, True)


def test_labels_chosen_by_the_judges_score_are_flagged_and_random_ones_are_not():
    truth, _, judge = noisy(2)
    for chosen in (judge > 1.5, abs(judge - 0.5) < 0.2):
        result = judged(np.where(chosen, truth, np.nan), judge, require="estimate > -9")
        assert ("labels-not-random" in codes(result), result.gate) == (True, "inconclusive")
    assert sum("labels-not-random" in codes(judged(*noisy(seed, 300, 40)[1:])) for seed in range(60)) <= 2


def test_the_planned_labels_reach_the_width():
    truth, human, judge = noisy(3, 20_000, 500)
    plan = judged(human, judge, width=0.05).plan
    more = np.flatnonzero(np.isnan(human))[: plan.more_labels]
    human[more] = truth[more]
    result = judged(human, judge)
    assert result.high - result.low == pytest.approx(0.05, rel=0.08)
    assert plan.more_labels < plan.more_labels_without_judge
    assert judged(human, judge, width=0.01).plan.more_rows > 100_000


def test_a_paired_difference_corrects_a_judge_that_prefers_the_worse_model():
    truth, human, judge = noisy(4, 1000, 150)
    lift = np.random.default_rng(0).normal(0.3, 0.3, 1000)
    columns = {"m": ["good"] * 1000 + ["flatterer"] * 1000, "item": [*range(1000)] * 2}
    result = judged(
        np.r_[human + lift, human], np.r_[judge + lift, judge + 0.6 + truth / 9], columns=columns, model="m"
    )
    (pair,) = result.pairs
    alone = judged(human * 0 + lift, lift - 0.6 - truth / 9)
    assert (pair.a, pair.method) == ("good", "paired")
    assert (pair.difference, pair.low, pair.high) == pytest.approx((alone.estimate, alone.low, alone.high))
    assert "judge-reverses" in codes(result)


def test_win_rates_by_hand():
    columns = {"model_a": list("xxyz"), "model_b": list("yzxx")}
    result = judged(["x", "tie (bothbad)", "y", None], ["model_a"] * 4, columns=columns)
    assert {entry.model: (entry.estimate, entry.judge_mean) for entry in result.models} == dict.fromkeys(
        "xyz", (0.5, 0.5)
    )
    assert [(entry.rows, entry.labels) for entry in result.models] == [(4, 3), (2, 2), (2, 1)]


@pytest.mark.parametrize("liking", [0, 0.4])
def test_length_bias_is_told_from_position_bias(liking):
    random = np.random.default_rng(5)
    human, first_longer = (random.random(3000) < 0.5).astype(float), random.random(3000) < 0.8
    draw = random.random(3000)
    judge = np.where(draw < 0.3, 1, np.where(draw < 0.3 + liking, first_longer, human))
    human[1000:] = np.nan
    columns = {"a": ["p"] * 3000, "b": ["q"] * 3000, "la": 1 + 2 * first_longer, "lb": [2] * 3000}
    result = judged(human, judge, columns=columns, battle="a,b", length="la,lb")
    assert result.length_bias.low < liking / 2 < result.length_bias.high
    assert ("length-bias" in codes(result), "position-bias" in codes(result)) == (liking > 0, True)


def test_arena_position_bias(data):
    result = suffice.judge(data / "judges/chatbot_arena_human_and_llm.csv.gz", judge="gpt-3.5-turbo", human="human")
    assert result.judge_picks_first == pytest.approx(23176 / (23176 + 3691))
    assert result.humans_pick_first == pytest.approx(9516 / (9516 + 9391))
    assert result.agreement == pytest.approx(0.400, abs=5e-4)


def test_labels_in_a_second_file(cli, tmp_path):
    _, human, judge = noisy(6, 300, 60)
    table = pl.DataFrame({"id": range(300), "h": human, "j": judge}, nan_to_null=True)
    table.drop("h").write_csv(tmp_path / "j.csv")
    table.drop("j").drop_nulls().write_csv(tmp_path / "h.csv")
    options = ["--id", "id", "--judge", "j", "--human", "h", "--json"]
    done = cli("judge", tmp_path / "j.csv", tmp_path / "h.csv", *options)
    assert json.loads(done.out)["estimate"] == pytest.approx(judged(human, judge).estimate)


@pytest.mark.parametrize("seed", range(4))
def test_row_order_and_units_do_not_matter(seed):
    _, human, judge = noisy(seed, 200, 40)
    result, other = judged(human, judge), judged(10 * human[::-1] + 3, 10 * judge[::-1] + 3)
    assert (other.low, other.high) == pytest.approx((10 * result.low + 3, 10 * result.high + 3))
    assert result.gain <= result.gain_limit


@pytest.mark.parametrize(
    ("judge", "options", "message"),
    [
        (["model_a", "model_b", "dunno"], {}, "row 3.*no verdict"),
        (["1", "0", "good"], {}, "not a number"),
        ([1, 0, 1], {"width": 0}, "above 0"),
        ([1, 0, 1], {"length": "h,j"}, "one column"),
        ([1, 0, 1], {"models": "x"}, "Give `model`"),
    ],
)
def test_bad_input(judge, options, message):
    with pytest.raises(InputError, match=message):
        judged([1, 0, None], judge, **options)


ALTERNATE = [0, 1] * 30
EVERY_THIRD = [None if row % 3 else row % 2 for row in range(60)]


@pytest.mark.parametrize(
    ("code", "human", "judge", "columns"),
    [
        ("no-labels", [None] * 60, ALTERNATE, {}),
        ("not-estimable", [4.0] + [None] * 59, list(range(60)), {}),
        ("judge-unused", EVERY_THIRD, ALTERNATE[::-1], {}),
        ("labels-in-a-block", ALTERNATE[:20] + [None] * 40, ALTERNATE, {}),
        ("scales-differ", EVERY_THIRD, [1, 5] * 30, {}),
        ("judge-bias", EVERY_THIRD, [1] * 60, {}),
        ("models-unlabelled", EVERY_THIRD, ALTERNATE, {"m": ["a", "b", "c"] * 20}),
        ("labels-unpaired", EVERY_THIRD, ALTERNATE, {"m": ["a"] * 30 + ["b"] * 30}),
        ("pairs-limited", ALTERNATE, ALTERNATE, {"m": [f"m{row % 41}" for row in range(60)]}),
    ],
)
def test_each_finding_has_a_table_that_raises_it(code, human, judge, columns):
    assert code in codes(judged(human, judge, columns=columns, model="m" if columns else None))
    assert code not in codes(judged([None if row % 3 else row % 2 for row in range(180)], ALTERNATE * 3))
