"""Metrics by scikit-learn's names, and users' functions as metrics."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import suffice
from suffice._base._named_function import NamedFunction
from suffice.stats._metrics import BRIER, LOG_LOSS, METRICS, Target, find_metric, get_metric

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=120)
SCORES = {"y": Y, "a": special.expit(RNG.normal(2 * Y - 1)), "b": special.expit(RNG.normal(Y - 0.5))}
AMOUNTS = {"y": (x := RNG.normal(size=120)), "a": x + RNG.normal(size=120), "b": x + 2 * RNG.normal(size=120)}


def stating(function, **attributes):
    stated = partial(function)
    vars(stated).update(attributes)
    return stated


def absolute(y_true, y_pred):
    return np.abs(y_true - y_pred)


def root_mean_square(y_true, y_pred):
    return np.sqrt(np.mean((y_true - y_pred) ** 2))


def median_error(y_true, y_pred):
    return np.median(np.abs(y_true - y_pred))


def share_right(y_true, y_pred):
    return np.mean(y_true == y_pred)


@pytest.mark.parametrize(
    ("name", "table", "expected"),
    [
        ("roc_auc", SCORES, metrics.roc_auc_score),
        ("f1_macro", SCORES, lambda y, p: metrics.f1_score(y, p > 0.5, average="macro")),
        ("f1_micro", SCORES, lambda y, p: metrics.f1_score(y, p > 0.5, average="micro")),
        ("neg_log_loss", SCORES, metrics.log_loss),
        ("neg_brier_score", SCORES, metrics.brier_score_loss),
        ("mean_absolute_error", AMOUNTS, metrics.mean_absolute_error),
        ("neg_mean_squared_error", AMOUNTS, metrics.mean_squared_error),
        ("neg_root_mean_squared_error", AMOUNTS, metrics.root_mean_squared_error),
        (metrics.roc_auc_score, SCORES, metrics.roc_auc_score),
    ],
)
def test_scikit_learns_names_give_its_values(name, table, expected):
    result = suffice.rank(table, truth="y", metric=name)
    assert (result.winner.model, result.winner.score) == ("a", pytest.approx(expected(table["y"], table["a"])))
    assert ("loss-not-negated" in {found.code for found in result.findings}) == str(name).startswith("neg_")


def test_each_name_is_one_metrics_and_survives_pickling():
    for metric in METRICS:
        assert all(find_metric(name) is metric for name in (metric.name, *metric.aliases))
        assert pickle.loads(pickle.dumps(metric)).name == metric.name


def test_probabilities_of_many_labels():
    proba, y = np.random.default_rng(1).dirichlet(np.ones(3), 50), np.arange(50) % 3
    target = Target(y.astype(float), ("a", "b", "c"))
    brier = sum(metrics.brier_score_loss(y == label, proba[:, label]) for label in range(3))
    for metric, expected in ((LOG_LOSS, metrics.log_loss(y, proba)), (BRIER, brier)):
        assert metric.item_values(target, proba[:, None]).mean() == pytest.approx(expected)


def test_a_function_of_each_item_matches_the_built_in_metric():
    given = suffice.rank(AMOUNTS, truth="y", metric=absolute, lower_is_better=True)
    built_in = suffice.rank(AMOUNTS, truth="y", metric="mae")
    assert (given.models, given.pairs) == (built_in.models, built_in.pairs)
    assert json.loads(given.to_json())["settings"]["metric"] == given.metric == "absolute()"


@pytest.mark.parametrize(
    ("table", "function", "name"),
    [
        (AMOUNTS, stating(root_mean_square, greater_is_better=False), "rmse"),
        (SCORES, stating(share_right, greater_is_better=True, needs="classes"), "accuracy"),
    ],
)
@pytest.mark.parametrize(("copies", "cluster"), [(1, None), (1, "group"), (10, None)])
def test_the_jackknife_agrees_with_known_standard_errors(table, function, name, copies, cluster):
    table = {key: np.tile(column, copies) for key, column in table.items()} | {"group": np.arange(120 * copies) // 3}
    given, known = (suffice.rank(table, truth="y", models="a,b", metric=m, cluster=cluster) for m in (function, name))
    for one, other in zip(given.models, known.models, strict=True):
        assert (one.model, one.score) == (other.model, pytest.approx(other.score))
        assert one.standard_error == pytest.approx(other.standard_error, rel=0.2)


@pytest.mark.parametrize(("function", "truth"), [(root_mean_square, 1.0), (median_error, special.ndtri(0.75))])
def test_intervals_of_a_function_cover(function, truth):
    rng, target, covered = np.random.default_rng(2), Target(np.zeros(100)), 0
    metric = get_metric(NamedFunction.of(function), lower_is_better=True).fitted_to(target, has_scores=False)
    for _ in range(150):
        low, high = metric.estimate(target, rng.normal(size=100)).interval(0.95)
        covered += low <= truth <= high
    assert covered / 150 >= 0.91


def test_a_function_gets_labels_as_written_and_numbers_as_they_are():
    table = {"y": ["cat", "dog", "dog", "eel"], "a": ["cat", "dog", "cat", "yak"]}
    found_dog = stating(lambda y, p: (y == "dog") & (p == "dog"), greater_is_better=True)
    assert suffice.rank(table, truth="y", metric=found_dog).models[0].score == 0.25
    counts = {"y": [1, 5, 9], "a": [2, 5, 20]}
    assert suffice.rank(counts, truth="y", metric=absolute, lower_is_better=True).models[0].score == 4
    grades = {"y": [1, 2], "a": [1, 2], "b": [1, 3]}
    ranked = suffice.rank(grades, truth="y", metric=absolute, lower_is_better=True).models
    assert [model.score for model in ranked] == [0, 0.5]


def test_a_function_of_scikit_learn_has_its_direction_and_follows_positive():
    table = {"y": [0, 0, 0, 0, 1, 1] * 2, "a": [0, 0, 0, 1, 1, 1] * 2}
    result = suffice.rank(table, truth="y", metric=metrics.recall_score, positive=0)
    assert (result.models[0].score, result.lower_is_better) == (0.75, False)


def test_a_function_that_shows_no_variation_supports_no_claim():
    table = {"y": np.arange(150) % 2, "a": np.arange(150) % 2, "b": np.arange(150) % 3 % 2}
    result = suffice.rank(table, truth="y", metric=share_right, lower_is_better=False)
    assert (result.models[0].low, result.pairs[0].p, result.could_be_first) == (None, None, 2)
    assert "not-estimable" in {found.code for found in result.findings}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (absolute, {}, "Is higher better"),
        (stating(absolute, greater_is_better=True), {"lower_is_better": True}, "both when higher and when lower"),
        (stating(absolute, greater_is_better=False, needs="words"), {}, "needs 'words'"),
        (absolute, {"truth": None}, "computed from predictions"),
        (lambda y, p: 1 / 0, {"lower_is_better": True}, "ZeroDivisionError"),
        (lambda y, p: p[:3], {"lower_is_better": True}, "one for each item"),
        (lambda y, p: np.log(p), {"lower_is_better": True}, "empty or infinite"),
        (lambda y, p: None, {"lower_is_better": True}, "empty or infinite"),
        ("roc_acu", {}, "no metric 'roc_acu'"),
        (3, {}, "name or a function"),
    ],
)
def test_an_unclear_metric_is_refused(function, options, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.rank(AMOUNTS, **{"truth": "y", "metric": function} | options)


@pytest.mark.parametrize("items", [40, 400])
def test_intervals_of_macro_f1_cover(items):
    # A fifth of the items are positive, and a fifth of each label's predictions are wrong.
    rng, metric, covered = np.random.default_rng(3), get_metric("f1_macro"), 0
    truth = (0.32 / 0.52 + 1.28 / 1.48) / 2
    for _ in range(400):
        y = (rng.random(items) < 0.2).astype(float)
        low, high = metric.estimate(Target(y, (0, 1)), np.where(rng.random(items) < 0.2, 1 - y, y)).interval(0.95)
        covered += low <= truth <= high
    assert covered / 400 >= 0.93
