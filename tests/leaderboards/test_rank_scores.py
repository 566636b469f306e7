"""What a score is: which mean, over which runs and samples, in which direction and at what cost."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import suffice
from suffice.stats._means import pass_at_k
from suffice.tables._results.items import item_groups, item_numbers
from suffice.tables._results.options import Layout
from suffice.tables._results.read import read_results


def codes(result):
    return {finding.code for finding in result.findings}


def scores(result):
    return {entry.model: entry.score for entry in result.models}


def long(**models):
    """From each model's items by samples."""
    parts = []
    for model, values in models.items():
        items, samples = np.indices(np.shape(values)).reshape(2, -1)
        parts.append(pl.DataFrame({"model": model, "item": items, "try": samples, "score": np.ravel(values) * 1.0}))
    return pl.concat(parts)


def test_the_two_means_and_the_warning_where_they_differ():
    table = {"task": ["small"] * 10 + ["large"] * 200, "m": [1] * 10 + [1, 0] * 100}
    table["n"] = [0] * 10 + [1, 1, 1, 0, 0] * 40
    pooled, by_task = (suffice.rank(table, average=average) for average in (None, "tasks"))
    assert scores(pooled) == pytest.approx({"n": 120 / 210, "m": 110 / 210})
    assert scores(by_task) == pytest.approx({"m": 0.75, "n": 0.3})
    assert (pooled.average, by_task.average) == ("items", "tasks")
    assert "pooled" in pooled.verdict
    assert "means over 2 tasks" in by_task.verdict
    assert "average-decides" in codes(pooled) & codes(by_task)
    assert by_task.models[0].standard_error > pooled.models[0].standard_error
    assert "average-decides" not in codes(suffice.rank(table | {"n": [0] * 210}))
    with pytest.raises(suffice.InputError, match="each item's task"):
        suffice.rank({"m": [1, 0]}, average="tasks")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=7), st.data())
def test_pass_at_k_is_the_share_of_subsets_with_a_right_sample(samples, data):
    k = data.draw(st.integers(1, len(samples)))
    expected = np.mean([any(subset) for subset in itertools.combinations(samples, k)])
    assert pass_at_k(np.array([len(samples)]), np.array([sum(samples)]), k)[0] == pytest.approx(expected)


def test_pass_at_k_from_samples_with_a_failure():
    table = long(a=[[1, 0, 0, 0], [0, 0, 0, np.nan]], b=[[1, 1, 0, 0], [1, 1, 1, 0]])
    result = suffice.rank(table, metric="pass@2")
    assert result.metric == "pass@2"
    assert scores(result) == pytest.approx({"b": (5 / 6 + 1) / 2, "a": 0.25})
    assert result.models[1].best_case == pytest.approx(0.5)
    with pytest.raises(suffice.InputError, match="at least 5 samples"):
        suffice.rank(table, metric="pass@5")
    with pytest.raises(suffice.InputError, match="right or wrong"):
        suffice.rank(long(a=[[0.5, 1]] * 3), metric="pass@2")


def test_runs_are_a_second_source_of_variance():
    rng = np.random.default_rng(0)
    table = long(a=rng.random((2000, 3)) < [0.6, 0.7, 0.8], b=rng.random((2000, 3)) < [0.55, 0.65, 0.75])
    assert suffice.rank(table).could_be_first == 1
    for result in (suffice.rank(table, training_run="try"), suffice.rank(table.rename({"try": "seed"}))):
        assert result.could_be_first == 2
        assert "runs" in codes(result)
        assert result.models[0].standard_error == pytest.approx(0.1 / 3**0.5, rel=0.15)
        assert result.winner.low < 0.5
    wide = table.pivot("model", index=["item", "try"], values="score").rename({"try": "seed"})
    assert suffice.rank(wide).pairs[0].low == pytest.approx(result.pairs[0].low)
    assert "one-run" in codes(
        suffice.rank(table.filter((pl.col("model") == "a") | (pl.col("try") == 0)), training_run="try")
    )


def test_a_statistic_is_scored_run_by_run():
    rng, truth = np.random.default_rng(0), np.arange(1500) % 2
    skills = {"a": [0.8, 1.2, 1.6], "b": [0.6, 1.0, 1.4]}
    predicted = {model: rng.normal(truth[:, None] * skill) for model, skill in skills.items()}
    table = long(**predicted).with_columns(y=pl.col("item") % 2)
    result = suffice.rank(table, truth="y", metric="auc", training_run="try")
    each = {model: [roc_auc_score(truth, run) for run in runs.T] for model, runs in predicted.items()}
    assert scores(result) == pytest.approx({model: np.mean(values) for model, values in each.items()})
    assert (result.models[0].low, result.models[0].high) == pytest.approx(
        tuple(stats.ttest_1samp(each["a"], 0).confidence_interval()), abs=0.01
    )
    assert result.could_be_first == 2
    with pytest.raises(suffice.InputError, match="training runs"):
        suffice.rank(table, truth="y", metric="auc")
    with pytest.raises(suffice.InputError, match="absent or repeated"):
        suffice.rank(table[1:], truth="y", metric="auc", training_run="try")


def test_a_model_just_outside_the_margin_is_rarely_called_within_it():
    rng, costs = np.random.default_rng(0), {"model": list("abcde"), "price": [5, 4, 3, 2, 1]}
    rates = np.array([0.8, 0.749, 0.749, 0.749, 0.749])
    picks = [
        suffice.rank(costs | {"score": rng.binomial(2000, rates) / 2000}, size=2000, margin=0.05) for _ in range(40)
    ]
    assert sum(result.cheapest.model not in ("a", None) for result in picks) <= stats.binom.isf(0.01, 40, 0.05)


def priced(items):
    rng = np.random.default_rng(0)
    right = rng.random((items, 1)) < 0.8
    table = long(
        large=right, medium=right ^ (rng.random((items, 1)) < 0.003), small=right & (rng.random((items, 1)) < 0.8)
    )
    return table.with_columns(cost=np.repeat([0.03, 0.01, 0.001], items) * rng.uniform(0.5, 1.5, 3 * items))


def test_the_cheapest_model_within_a_margin():
    result = suffice.rank(priced(3000), cost="cost", require="cheapest.model == 'medium' and cheapest.cost < 0.011")
    assert (result.cheapest.model, result.cheapest.unsettled, result.gate) == ("medium", (), "pass")
    assert result.cheapest.costs == pytest.approx({"small": 0.001, "medium": 0.01, "large": 0.03}, rel=0.03)
    assert "medium is the cheapest that is shown to be within 1 point of the best" in result.verdict
    assert "Mean cost" in str(result)
    assert suffice.rank(priced(3000), margin=0.3).cheapest.model == "small"
    few = suffice.rank(priced(30), margin=0.01, require="cheapest.model == 'medium'")
    assert (few.cheapest.model, few.gate) == (None, "inconclusive")
    assert "medium" in few.cheapest.unsettled
    totals = {"model": ["a", "b"], "score": [0.8, 0.79], "price": [9, 1]}
    assert suffice.rank(totals, size=10**6, margin=0.02).cheapest.cost == 1


@pytest.mark.parametrize(
    ("name", "first", "is_share"),
    [
        *[(name, "small", False) for name in ("cost", "totalCost", "latency_ms", "time", "val_loss")],
        ("bleu", "large", False),
        ("tokens_per_second", "large", False),
        ("error_free", "large", True),
        ("time_series", "large", True),
    ],
)
def test_a_cost_is_no_share_and_is_not_ranked_highest_first(name, first, is_share):
    table = priced(50).rename({"cost": name})
    result = suffice.rank(table, score=name)
    assert (result.winner.model, result.is_share, "%" in result.verdict) == (first, is_share, is_share)
    assert suffice.rank(table, score=name, lower_is_better=False).winner.model == "large"


def test_published_bleu_gets_no_binomial_interval():
    result = suffice.rank({"model": ["a", "b"], "bleu": [82.6, 40.1]}, score="bleu", size=500)
    assert (result.models[0].score, result.models[0].low, result.is_share) == (82.6, None, False)


def test_other_columns_follow_the_items_and_models_that_are_kept():
    table = {"model": list("bbbaaa"), "item": list("321123"), "score": [1] * 6, "cost": [6, 5, 4, 1, 2, 3]}
    read = read_results(table | {"language": ["fr", "en", None, None, "en", "fr"]}, Layout())
    part = read.only([1, 0]).take(np.array([True, False, True]))
    assert item_numbers(part, ["cost"], "--cost").tolist() == [[4, 1], [6, 3]]
    assert item_groups(part, ["language"], "--by").names == ("empty", "fr")


@pytest.mark.parametrize(("right", "wrong"), [("PASS", "fail"), ("C", "I"), ("correct", "Incorrect")])
def test_grades_are_scores(right, wrong):
    wide = {"a": [right] * 3 + [wrong], "b": [right, wrong, wrong, "ERROR"]}
    with pytest.raises(suffice.InputError, match="'ERROR' is no grade"):
        suffice.rank(wide)
    result = suffice.rank(wide, na="ERROR")
    assert (scores(result), result.models[1].failed) == ({"a": 0.75, "b": 0.25}, 1)
    assert "grades" in codes(result)


@pytest.mark.parametrize("heading", ["winner", "verdict"])
def test_verdicts_are_winners(heading):
    sides = {"model_a": ["x", "y", "x", "y", "x"], "model_b": ["y", "x", "y", "x", "x"]}
    written = suffice.rank(sides | {heading: ["[[B>A]]", "A>>B", "A=B", "A < B", "A>B"]})
    assert scores(written) == scores(suffice.rank(sides | {"winner": ["y", "y", "tie", "x", "x"]}))
    assert (written.used, written.dropped) == (4, 1)


@pytest.mark.parametrize("index", ["", "Unnamed: 0", "__index_level_0__"])
def test_an_index_names_rows_and_is_no_model(index, tmp_path):
    (path := tmp_path / "t.csv").write_text(f"{index},A,B\n7,0,1\n8,1,1\n9,0,1\n")
    assert list(scores(suffice.rank(path))) == list(scores(suffice.rank(path, models="*"))) == ["B", "A"]
    path.write_text(f"{index},win_rate,n_total\nalpha,77.8,805\nbeta,40.1,805\n")
    assert scores(suffice.rank(path, score="win_rate", size="n_total")) == pytest.approx(
        {"alpha": 0.778, "beta": 0.401}
    )


def test_settings_counts_and_timings_are_no_models():
    table = {
        name: [1, 0, 1] for name in ("low-cost", "stats.durationMs", "total_tokens", "temperature", "n_turns", "b")
    }
    assert set(scores(suffice.rank(table))) == {"low-cost", "b"}
    assert set(scores(suffice.rank({"Seed": [1, 0, 1], "b": [0, 0, 1]}))) == {"Seed", "b"}
    assert set(scores(suffice.rank({"seed": [42] * 3, "b": [0, 0, 1]}))) == {"b"}


def test_standard_errors_counts_and_lengths_are_no_tasks():
    others = ["standard_error", "gsm8k std err", "n_wins", "n_wins_base", "num_questions", "avg_length", "ci_lower"]
    tasks = ["gsm8k", "N-Queens", "length generalisation"]
    table = {"name": ["a", "b"]} | {name: [place, 2 * place + 1] for place, name in enumerate(tasks + others)}
    assert list(read_results(table, Layout(), prefer="board").tasks) == tasks


def test_an_index_beside_a_rate_and_a_size_names_the_models(tmp_path):
    (tmp_path / "t.csv").write_text(",win_rate,n_total\nalpha,77.8,805\nbeta,40.1,805\n")
    assert scores(suffice.rank(tmp_path / "t.csv")) == pytest.approx({"alpha": 0.778, "beta": 0.401})
