"""Inputs that invite a confident wrong answer."""

import io

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import suffice
from suffice.stats._intervals import half_width, hall_transform


def rank(text, **options):
    return suffice.rank(io.BytesIO(text.replace(" ", "\n").encode()), **options)


def scores(result):
    return {entry.model: entry.score for entry in result.models}


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("paths", [("gpt.csv", "llama.csv"), ("gpt/out.parquet", "llama/out.parquet")])
def test_a_file_for_each_model(tmp_path, paths):
    for path, right in zip(paths, ([1, 1, 0, 1], [1, 0, 0, 0]), strict=True):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        frame = pl.DataFrame({"id": ["007", "7", "8", "9"], "correct": right, "latency": [3, 4, 5, 6]})
        (frame.write_csv if path.endswith("csv") else frame.write_parquet)(tmp_path / path)
    for source in (tmp_path, [tmp_path / path for path in paths]):
        result = suffice.rank(source)
        assert (scores(result), result.used) == ({"gpt": 0.75, "llama": 0.25}, 8)


def test_files_that_share_no_item_are_one_model():
    parts = [pl.DataFrame({"id": [1, 2], "correct": [1, 1]}), pl.DataFrame({"id": [3, 4], "correct": [1, 0]})]
    assert scores(suffice.rank(parts)) == {"correct": 0.75}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,correct,latency 1,1,5 2,0,9", {}, {"correct": 0.5}),
        ("qid,a,b,c 1,1,0, 2,1,1,", {}, {"a": 1, "b": 0.5}),
        ("model,item,score a,1,1 a,2,0 b,1,0 b,3,1", {}, {"a": 1, "b": 0}),
        ("model,score,n a,85%,500 b,80%,500", {"unit": "percent"}, {"a": 0.85, "b": 0.8}),
    ],
)
def test_columns_keep_their_meaning(text, options, expected):
    assert scores(rank(text, **options)) == pytest.approx(expected)


def test_ratings_with_standard_errors_are_totals():
    best = rank("model,score,stderr a,8.5,0.1 b,7.9,0.1").models[0]
    assert (best.score, best.low) == pytest.approx((8.5, 8.304), abs=1e-3)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("model,score,n a,8.5,80 b,7.9,80", {}, "ratings"),
        ("model,score,n a,1250,8000 b,1200,30000", {}, "ratings"),
        ("y,a 1,0.9 0,0.1 1,ERROR 1,1.0", {"truth": "y"}, "ERROR"),
        ("y,a cat,x dog,dog", {"truth": "y", "metric": "brier"}, "no item has"),
        ("model_a,model_b,winner x,y,x", {"lower_is_better": True}, "Battles"),
    ],
)
def test_what_is_unclear_is_refused(text, options, cause):
    with pytest.raises(suffice.InputError, match=cause):
        rank(text, **options)


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        ("y,a cat,Cat dog,dog", {"truth": "y"}, "unknown-labels"),
        ("llm,score a,1 b,0", {"score": "score"}, "one-model"),
        ("model,item,score GPT,1,1 gpt,2,0", {}, "similar-names"),
        ("model,item,val_loss a,1,3 b,1,2", {"score": "val_loss"}, "looks-like-a-loss"),
    ],
)
def test_doubtful_readings_are_named(text, options, code):
    assert code in codes(rank(text, **options))


def test_logs_without_a_shared_task_say_so(data):
    with pytest.raises(suffice.InputError, match="no task that every model"):
        suffice.rank(data / "logs/lm_eval/results_only")


def test_failed_samples_do_not_vanish():
    text = "model,item,score " + " ".join(f"a,{item},1 a,{item}," for item in range(30))
    entry = rank(text).models[0]
    assert (entry.score, entry.best_case, entry.failed) == (0.5, 1, 30)
    assert rank(text, missing="drop").models[0].score == 1


def test_a_failure_costs_what_an_error_would():
    entry = rank("y,a 1,1 0,1 1, 0,0", truth="y", miss_cost={"1": 10}).models[0]
    assert (entry.score, entry.best_case) == (11 / 4, 1 / 4)


def test_a_win_without_the_failed_items_says_so():
    result = suffice.rank({"a": [1.5] * 20 + [None] * 20, "b": np.linspace(2, 3, 40)}, lower_is_better=True)
    assert result.verdict.startswith("Leaving out the failed items")


def test_the_stretched_limit_inverts_the_statistic():
    assert half_width(2.0, 0.3) == pytest.approx(-optimize.brentq(lambda t: hall_transform(t, 0.3) + 2, -20, 0))
    assert half_width(2.0, -0.3) == half_width(2.0, 0.0) == 2


def test_rare_large_losses_seldom_make_a_winner():
    rng, ours, plain = np.random.default_rng(0), 0, 0
    for _ in range(150):
        a, b = 20.0 * (rng.random(120) < 0.04), rng.normal(0.8, 0.1, 120)
        ours += suffice.rank({"a": a, "b": b}, lower_is_better=True).could_be_first == 1
        plain += stats.ttest_rel(a, b).pvalue < 0.05
    assert ours <= stats.binom.isf(0.01, 150, 0.05) < plain


def test_f1_over_rare_labels_covers():
    rng, shares, misses = np.random.default_rng(0), np.arange(1, 21) ** -1.5, 0
    for _ in range(60):
        y, guess = rng.choice(20, (2, 200), p=shares / shares.sum())
        entry = suffice.rank({"y": y, "a": np.where(rng.random(200) < 0.8, y, guess)}, truth="y", metric="f1").models[0]
        misses += not entry.low <= 0.8 + 0.2 / 20 <= entry.high
    assert misses <= stats.binom.isf(0.01, 60, 0.05)


@pytest.mark.parametrize(("wins", "status"), [(6, "unsettled"), (12, "reverses")])
def test_a_reversal_allows_for_the_number_of_analyses(wins, status):
    items = np.arange(40)
    a, b = np.r_[items < wins, items < 0, items == 1], np.r_[items < 0, items < wins, items == 2]
    table = {"item": np.tile(items, 3), "prompt": np.repeat(["x", "y", "z"], 40), "a": a, "b": b}
    assert suffice.rank(table, models="a,b", choices="prompt").choices.status == status


def test_a_dear_error_that_was_not_seen_is_allowed_for():
    y = np.arange(200) < 10
    result = suffice.rank({"y": 1 * y, "a": 1 * y, "b": 1 * (np.arange(200) < 110)}, truth="y", miss_cost={"1": 50})
    # Missing a fifth of the positives costs 0.5 an item, as b does, and shows no miss in ten one time in nine.
    assert result.could_be_first == 2
    assert result.models[0].high > 0.5
