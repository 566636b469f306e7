"""Lint's figures against independent answers, simulations and public benchmarks."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn import dummy, metrics

import suffice
from suffice.validity._lint.gaming import _Halves, _look_up
from suffice.validity._lint.headline import participation_ratio
from suffice.validity._lint.items import rank_sum_p_values


def status(result, code):
    return next(check.status for check in result.checks if check.code == code)


@pytest.mark.parametrize("only_first", [25, 50])
def test_power_ignores_the_observed_gap(only_first):
    first = np.r_[np.ones(only_first), np.zeros(50 - only_first), np.ones(450)]
    result = suffice.lint(pl.DataFrame({"a": first, "b": np.r_[1 - first[:50], first[50:]]}), gap=0.02)
    assert (result.disagreement, result.power) == pytest.approx((0.1, 0.249), abs=5e-4)


def test_items_for_a_variance_of_one_ninth():
    result = suffice.lint(pl.DataFrame({"a": [0.5 + 1 / 3, 0.5 - 1 / 3] * 50, "b": 0.5}), gap=0.03)
    assert result.items_needed == 969


def test_ten_models_show_6_4_of_twenty_independent_tasks():
    values = np.random.default_rng(0).random((10, 20))
    board = pl.DataFrame(values, orient="row").with_columns(model=pl.Series(list("abcdefghij")))
    result = suffice.lint(board)
    assert result.participation_ratio_if_independent == pytest.approx(6.4, abs=0.1)
    roots = np.linalg.eigvalsh(np.corrcoef(values.T))
    assert result.participation_ratio == pytest.approx(roots.sum() ** 2 / (roots**2).sum())
    assert participation_ratio(np.outer(values[:, 0], [1, 2, 3])) == pytest.approx(1)


def test_on_one_models_failures_its_equal_scores_a_third():
    random = np.random.default_rng(0)
    solves = (random.random((20_000, 2)) < random.random((20_000, 1))).astype(int)
    table = pl.DataFrame({f"{name}{copy}": solves[:, side] for side, name in enumerate("ab") for copy in range(3)})
    info = pl.DataFrame({"model": table.columns, "kin": list("aaabbb")})
    result = suffice.lint(table, model_info=info, family="kin", subset_size=9000, gap=0.1)
    assert result.tables["hard_subset"]["mean_score"].max() == 0
    assert result.hard_subset.score == pytest.approx(1 / 3, abs=0.015)


def test_error_similarity_by_hand():
    result = suffice.lint(pl.DataFrame({"a": [1, 1, 1, 0], "b": [1, 1, 0, 0]}))
    assert (result.error_agreement, result.error_agreement_if_independent) == (0.75, 0.5)


@pytest.mark.parametrize(("models", "method"), [(14, "exact"), (120, "asymptotic")])
def test_rank_sums_match_scipy(models, method):
    solved, ranks = np.random.default_rng(0).random((20, models)) < 0.5, np.arange(models)
    expected = [stats.mannwhitneyu(ranks[row], ranks[~row], alternative="less", method=method).pvalue for row in solved]
    assert rank_sum_p_values(solved) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "score"),
    [("accuracy", metrics.accuracy_score), ("mae", metrics.mean_absolute_error), ("brier", metrics.brier_score_loss)],
)
def test_baselines_match_scikit_learn(metric, score):
    random = np.random.default_rng(0)
    truth = (random.random(300) < 0.3).astype(int)
    table = pl.DataFrame({"label": truth, "a": random.random(300), "b": random.random(300)})
    constant = dummy.DummyRegressor(strategy="mean" if metric == "brier" else "median").fit(truth[:, None], truth)
    result = suffice.lint(table, truth="label", metric=metric)
    assert result.baseline == pytest.approx(score(truth, constant.predict(truth[:, None])))
    assert status(result, "trivial-baseline") == "warning"


def test_intervals_cover_and_equal_models_raise_few_alarms():
    random, covered, alarms = np.random.default_rng(0), [], []
    truths = {
        "best_score": 0.7,
        "headroom": 0.3,
        "error_agreement": 0.58,
        "solved_by_all": 0.7**5,
        "disagreement": 0.42,
    }
    for _ in range(80):
        result = suffice.lint(
            pl.DataFrame((random.random((300, 5)) < 0.7).astype(int), orient="row"), gap=0.2, baseline=0.7
        )
        ends = {name: result._intervals[name,](0.95) for name in truths}
        covered.append([ends[name][0] <= truth <= ends[name][1] for name, truth in truths.items()])
        alarms.append([status(result, "trivial-baseline") == "pass", result.implausible_models, result.copied_pairs])
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(alarms, axis=0).max() <= 0.05


def test_a_column_that_tells_nothing_is_rarely_significant():
    random, halves = np.random.default_rng(0), _Halves(np.arange(200), np.arange(200, 400))
    trials = [
        _look_up("", pl.Series(random.random(400)), random.choice(3, 400, p=[0.8, 0.1, 0.1]), halves)
        for _ in range(300)
    ]
    assert np.mean([trial.p <= 0.05 for trial in trials]) <= 0.06


@settings(max_examples=25)
@given(arrays(float, st.tuples(st.integers(1, 14), st.integers(1, 11)), elements=st.sampled_from([0, 1, 0.5, 7])))
def test_any_small_table_gives_a_result(values):
    result = suffice.lint(pl.DataFrame(values, orient="row"), gap=0.1)
    assert all(bool(check.remedy) == (check.status != "pass") for check in result.checks)
    assert "nan" not in str(result).lower().split()
    assert result.to_dict()["rows"] == len(values)


def test_public_benchmarks(data):
    assert suffice.lint(data / "items/humaneval.jsonl.gz").underpowered
    cifar = suffice.lint(data / "transfer/cifar10_test_predictions.csv.gz", truth="label")
    assert (cifar.saturated, cifar.best_score, cifar.chance) == (True, pytest.approx(0.9711), 0.1)
    imagenet = suffice.lint(data / "transfer/imagenet_val_correct.csv.gz", models="*")
    assert (imagenet.underpowered, imagenet.saturated, imagenet.models) == (False, False, 67)


def test_a_submission_far_from_its_published_score(data):
    result = suffice.lint(
        data / "items/swebench_verified_bash_only.csv.gz",
        model="submission",
        model_info=data / "items/swebench_leaderboards.csv",
        published="resolved_pct",
    )
    (row,) = result.tables["implausible_submissions"].to_dicts()
    assert "claude-3-7-sonnet" in row["model"]
    assert (row["score"], row["published"]) == pytest.approx((0.102, 0.528))


def test_totals_and_battles():
    totals = suffice.lint(pl.DataFrame({"model": ["a", "b"], "score": [0.5, 0.5]}), size=1000)
    assert totals.items_needed == np.ceil(stats.norm.ppf([0.975, 0.8]).sum() ** 2 * 0.5 / 0.01**2)
    assert status(totals, "suspect-items") == "not checked"
    for winners, expected in ((["a", "b", "b", "a"], "pass"), (["a", "b", "a", "a"], "warning")):
        battles = pl.DataFrame({"left": ["a", "b"] * 200, "right": ["b", "a"] * 200, "winner": winners * 100})
        result = suffice.lint(battles)
        assert status(result, "answer-position") == expected
        assert "<svg" in result.to_html()


def test_a_score_without_an_interval_passes_no_gate():
    board = pl.DataFrame({"model": ["a", "b"], "x": [0.5, 0.6], "z": [0.4, 0.7]})
    assert suffice.lint(board, require="headroom > 0.1").gate == "inconclusive"


def test_a_users_function_agrees_with_the_same_built_in_metric():
    def root_error(y_true, y_pred):
        return np.sqrt(np.mean((y_true - y_pred) ** 2))

    root_error.greater_is_better = False
    random = np.random.default_rng(0)
    truth = random.normal(size=150)
    table = {"y": truth, "a": truth + random.normal(0, 0.5, 150), "b": truth + random.normal(0, 0.6, 150)}
    built_in, given = (suffice.lint(table, truth="y", metric=metric, gap=0.1) for metric in ("rmse", root_error))
    assert given.best_score == pytest.approx(metrics.root_mean_squared_error(truth, table["a"]))
    # A bootstrap may widen the jackknife's error, which can only cost power.
    assert built_in.power - 0.1 < given.power <= built_in.power
    # Nothing says what its range is, or that readers know it.
    assert {status(given, code) for code in ("saturated", "trivial-baseline", "unusual-metric")} == {"not checked"}
