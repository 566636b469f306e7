import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.stats import proportion

import suffice


def paired(both, only_a, only_b, neither):
    counts = [both, only_a, only_b, neither]
    return {"a": np.repeat([1, 1, 0, 0], counts), "b": np.repeat([1, 0, 1, 0], counts)}


def codes(result):
    return {finding.code for finding in result.findings}


def by_name(result):
    return {entry.model: entry for entry in result.models}


@pytest.mark.parametrize(("counts", "p"), [((50, 8, 0, 42), 0.0078125), ((0, 3, 0, 0), 0.25), ((5, 0, 0, 5), 1)])
def test_pairs_are_tested_exactly(counts, p):
    pair = suffice.rank(paired(*counts), models="a,b").pairs[0]
    assert pair.p == pytest.approx(p)
    assert (pair.low > 0) == (p < 0.05)
    assert pair.low < pair.high


def test_few_continuous_scores_get_a_permutation_test():
    a, b = np.random.default_rng(0).normal([[3], [0]], size=(2, 9))
    expected = stats.permutation_test((a, b), lambda x, y: (x - y).mean(), permutation_type="samples").pvalue
    assert suffice.rank({"a": a, "b": b}).pairs[0].p == pytest.approx(max(expected, stats.ttest_rel(a, b).pvalue))
    assert suffice.rank({"a": [5.0, 5.1, 5.2], "b": [1.5, 1.61, 1.7]}).pairs[0].p == 0.25


@pytest.mark.parametrize(
    ("right", "items", "ends"), [(0, 25, (0, 0.1332)), (0, 5000, (0, 0.00077)), (20, 20, (0.8389, 1))]
)
def test_scores_at_the_edges_are_not_certain(right, items, ends):
    entry = suffice.rank({"a": np.arange(items) < right}).models[0]
    assert (entry.low, entry.high) == pytest.approx(ends, rel=0.005)


def test_failed_items_are_counted_and_bound_the_score():
    result = suffice.rank(
        {"model": ["a"] * 10, "item": range(10), "score": [1] * 5 + [None] * 5}, require="models[0].score > 0.4"
    )
    entry = result.models[0]
    assert (entry.score, entry.best_case, entry.failed, entry.high, result.gate) == (0.5, 1, 5, 1, "inconclusive")
    assert entry.low < 0.5


def test_a_lead_that_rests_on_failures_is_not_shown():
    table = {"a": [1.0] * 60, "b": [1.0] * 30 + [np.nan] * 30}
    assert suffice.rank(table).pairs[0].p == 1
    dropped = suffice.rank(table, missing="drop")
    assert (dropped.pairs[0].difference, dropped.used, dropped.dropped) == (0, 30, 30)


def test_an_unbounded_metric_with_a_gap_passes_no_gate():
    table = {"y": np.arange(50) + 0.5, "a": [*np.random.default_rng(0).normal(np.arange(49)), np.nan]}
    assert suffice.rank(table, truth="y", require="models[0].score < 5").gate == "inconclusive"
    assert suffice.rank(table, truth="y", require="models[0].score < 5", missing="drop").gate == "pass"


def test_clusters_give_the_published_standard_error():
    table = {"a": [1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 0, 0], "group": np.arange(12) // 3}
    assert suffice.rank(table, cluster="group").models[0].standard_error == pytest.approx(0.2152, abs=5e-5)


def test_one_cluster_has_no_interval():
    result = suffice.rank(
        paired(30, 30, 0, 30) | {"group": ["x"] * 90}, cluster="group", require="pairs[0].difference > 0"
    )
    assert (result.models[0].low, result.pairs[0].p, result.could_be_first, result.gate) == (
        None,
        None,
        2,
        "inconclusive",
    )


def test_repeated_samples_are_not_more_items():
    once = pl.DataFrame(paired(10, 4, 1, 5)).with_row_index("item").unpivot(index="item", variable_name="model")
    repeated = suffice.rank(pl.concat([once] * 20))
    assert (repeated.models, repeated.pairs) == (suffice.rank(once).models, suffice.rank(once).pairs)
    assert "repeated-samples" in codes(repeated)


def test_models_are_compared_only_on_items_that_they_share():
    rows = [("easy only", i, 1) for i in range(50)] + [("all", i, int(i < 50)) for i in range(100)]
    result = suffice.rank(pl.DataFrame(rows, ["model", "item", "score"], orient="row"))
    assert ([entry.rank for entry in result.models], result.rows, result.dropped) == ([1, 1], 150, 50)
    apart = [(model, f"{model}{i}", score) for model, score in (("a", 1), ("b", 0)) for i in range(50)]
    result = suffice.rank(pl.DataFrame(apart, ["model", "item", "score"], orient="row"))
    assert (result.models[0].rank, result.pairs[0].p, result.winner, result.could_be_first) == (None, None, None, 2)
    assert "different-items" in codes(result)


@pytest.fixture(scope="module")
def predictions():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.3
    return {"y": y.astype(int)} | {
        n: 1 / (1 + np.exp(rng.normal(size=400) - k * (y - 0.5))) for n, k in (("a", 2), ("b", 1))
    }


@pytest.mark.parametrize(
    ("metric", "expected"),
    {
        "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5),
        "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
        "auc": metrics.roc_auc_score,
        "log-loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
    }.items(),
)
def test_metrics_agree_with_scikit_learn_and_their_errors_with_a_bootstrap(predictions, metric, expected):
    result, y, a = suffice.rank(predictions, truth="y", metric=metric), predictions["y"], predictions["a"]
    assert (result.models[0].model, result.models[0].score) == ("a", pytest.approx(expected(y, a)))
    resampled = [expected(y[rows], a[rows]) for rows in np.random.default_rng(1).integers(400, size=(150, 400))]
    assert result.models[0].standard_error == pytest.approx(np.std(resampled), rel=0.2)


def test_f1_over_several_labels_is_their_mean():
    rng = np.random.default_rng(0)
    y = rng.choice(list("pqrs"), 300)
    guess = np.where(rng.random(300) < 0.6, y, rng.choice(list("pqrs"), 300))
    score = suffice.rank({"y": y, "a": guess}, truth="y", metric="f1").models[0].score
    assert score == pytest.approx(metrics.f1_score(y, guess, average="macro"))


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("safe", "toxic"), ("no", "yes")])
def test_auc_comes_from_scores_however_labels_are_spelled(labels):
    table = {"y": [labels[1]] * 8 + [labels[0]] * 2, "a": [0.4] * 8 + [0.2] * 2}
    entry = suffice.rank(table, truth="y", metric="auc").models[0]
    assert entry.score == 1
    assert entry.low < 0.5


def test_the_cheapest_model_changes_at_the_ratio_found_by_hand():
    table = {"y": [1] * 10 + [0] * 10, "timid": [1] * 6 + [0] * 14, "eager": [1] * 9 + [0] + [1] * 6 + [0] * 4}
    result = suffice.rank(table, truth="y", miss_cost={1: 5})
    assert [(entry.model, entry.score) for entry in result.models] == [("eager", 11 / 20), ("timid", 1.0)]
    assert [(entry.model, entry.to_ratio) for entry in result.cost_winners] == [("timid", 2.0), ("eager", None)]


def test_totals_are_unpaired_and_say_so():
    result = suffice.rank({"model": ["a", "b"], "score": [58.0, 50.5]}, score="score", size=200, unit="percent")
    low, high = proportion.confint_proportions_2indep(116, 200, 101, 200, method="newcomb")
    assert (result.pairs[0].low, result.pairs[0].high) == pytest.approx((low, high))
    assert result.pairs[0].p == pytest.approx(stats.fisher_exact([[116, 84], [101, 99]]).pvalue)
    assert (result.paired, "unpaired" in codes(result)) == (False, True)
    assert suffice.rank({"model": ["a", "b"], "score": [0.9, 0.1]}, score="score").could_be_first == 2


@pytest.mark.parametrize(("ties", "gap", "tie_rate"), [("outcome", 1.099, 0.577), ("half", 0.847, None)])
def test_battles_with_ties(ties, gap, tie_rate):
    table = {"model_a": ["x"] * 10, "model_b": ["y"] * 10, "winner": ["model_a"] * 6 + ["model_b"] * 2 + ["tie"] * 2}
    result = suffice.rank(table, ties=ties)
    assert (result.pairs[0].difference, result.tie_rate) == pytest.approx((gap, tie_rate), abs=5e-4)


def test_battles_that_bound_or_link_nothing():
    sweep = suffice.rank({"a": ["x"] * 3, "b": ["y"] * 3, "winner": ["x"] * 3})
    assert (sweep.pairs[0].p, sweep.models[0].high) == (0.25, None)
    with pytest.raises(suffice.InputError, match="no battle links"):
        suffice.rank({"a": ["x", "v"], "b": ["y", "w"], "winner": ["x", "v"]})


def prompts(gaps, seed=0):
    rng = np.random.default_rng(seed)
    cells = itertools.product(enumerate(gaps), (("a", 1), ("b", -1)))
    return pl.concat(
        pl.DataFrame(
            {
                "model": model,
                "prompt": f"p{prompt}",
                "item": range(200),
                "score": rng.random(200) < 0.5 + sign * gap / 2,
            }
        )
        for (prompt, gap), (model, sign) in cells
    )


@pytest.mark.parametrize(
    ("gaps", "status"), [((0.3, 0.4), "survives"), ((0.4, -0.3), "reverses"), ((0.4, 0), "unsettled")]
)
def test_choices_show_whether_a_lead_survives(gaps, status):
    result = suffice.rank(prompts(gaps), choices="prompt")
    assert (result.choices.status, result.choices.most_influential) == (status, "prompt")
    assert "Other analyses" in str(result)


def test_choices_of_metric_and_repeated_analyses(predictions):
    result = suffice.rank(predictions, truth="y", choices="metric")
    assert {entry.choice["metric"] for entry in result.choices.analyses} == {
        "accuracy",
        "f1",
        "auc",
        "log-loss",
        "brier",
    }
    once = prompts([0.3])
    twice = suffice.rank(pl.concat([once, once.with_columns(prompt=pl.lit("copy"))]), choices="prompt")
    assert (len(twice.choices.analyses), "choices-repeated" in codes(twice)) == (1, True)


@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([5, 120]))
def test_order_and_layout_change_nothing(seed, models, items):
    rng = np.random.default_rng(seed)
    wide = pl.DataFrame({f"m{model}": rng.random(items) < rng.random() for model in range(models)})
    long = (
        wide.with_row_index("item")
        .unpivot(index="item", variable_name="model")
        .sample(fraction=1, shuffle=True, seed=1)
    )
    one, other = suffice.rank(wide.select(reversed(wide.columns))), suffice.rank(long)
    ranks = [
        [(entry.model, entry.rank, entry.rank_low, entry.rank_high) for entry in result.models]
        for result in (one, other)
    ]
    assert ranks[0] == ranks[1]
    assert all(low <= rank <= high for _, rank, low, high in ranks[0])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"model": ["a"] * 5, "score": [1] * 5}, {}, "Give `item`"),
        ({"label": [0, 1], "a": [1, 1]}, {}, "`truth` label"),
        ({"a": [1.0, np.inf]}, {}, "row 2: inf"),
        ({"a": [1, 0]}, {"metric": "auc"}, "Give `truth`"),
        ({"y": [0, 1], "a": [-3.5, 2.5]}, {"truth": "y", "metric": "brier"}, "outside 0 to 1"),
        ({"y": ["cat", "dog"], "a": ["c", "d"]}, {"truth": "y"}, "no value of 'a' is a label"),
        ({"model": ["a", "a"], "item": [1, 1], "score": [1, 0], "filter": ["x", "y"]}, {}, "Give `filter`"),
        ({"model": ["a", "b"], "score": [45, 40]}, {"size": 50}, "percentages or counts"),
        ({"a": ["x"], "b": ["y"], "winner": ["z"]}, {}, "'z' is no winner"),
    ],
)
def test_unclear_input_is_refused(table, options, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.rank(table, **options)
