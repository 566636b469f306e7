"""`stress` takes the metrics that every other verb takes."""

import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import suffice

X, NOISE = np.random.default_rng(0).normal(size=(2, 200))
Y = (X + NOISE > 0).astype(int)
CLASSES, MEASURED = pl.DataFrame({"x": X, "y": Y}), pl.DataFrame({"x": X, "y": X + NOISE})


def proba(rows):
    return special.expit(2 * rows["x"].to_numpy())


def line(rows):
    return rows["x"].to_numpy()


def stress(model, table, metric, perturbations="bias=1", **options):
    return suffice.stress(
        model, table, target="y", metric=metric, perturbations=perturbations, **({"skip": "all"} | options)
    )


def stressed(result):
    return next(point for point in result.curves if point.severity and point.metric == result.metric)


def stating(greater_is_better, **attributes):
    def state(function):
        vars(function).update(attributes, greater_is_better=greater_is_better)
        return function

    return state


@stating(False)
def shortfall(y_true, y_pred):
    return np.maximum(y_true - y_pred, 0) * 10 + np.maximum(y_pred - y_true, 0)


@stating(True)
def closeness(y_true, y_pred):
    return -np.abs(y_true - y_pred)


@stating(True)
def recall(y_true, y_pred):
    return (y_pred[y_true == 1] == 1).mean()


@stating(True)
def correlation(y_true, y_pred):
    a, b = y_true - y_true.mean(), y_pred - y_pred.mean()
    return a @ b / np.sqrt((a @ a) * (b @ b))


@pytest.mark.parametrize(
    ("name", "model", "table", "reference"),
    [
        ("roc_auc", proba, CLASSES, metrics.roc_auc_score),
        ("neg_log_loss", proba, CLASSES, metrics.log_loss),
        ("brier_score_loss", proba, CLASSES, metrics.brier_score_loss),
        ("f1_macro", proba, CLASSES, lambda y, p: metrics.f1_score(y, p > 0.5, average="macro")),
        ("mean_squared_error", line, MEASURED, metrics.mean_squared_error),
        (metrics.mean_absolute_error, line, MEASURED, metrics.mean_absolute_error),
        (shortfall, line, MEASURED, lambda y, p: shortfall(y, p).mean()),
        (correlation, line, MEASURED, correlation),
    ],
)
def test_a_metric_works_in_stress_as_in_rank(name, model, table, reference):
    result, truth = stress(model, table, name), table["y"].to_numpy()
    assert result.score == pytest.approx(reference(truth, model(table)))
    assert stressed(result).value == pytest.approx(reference(truth, model(pl.DataFrame({"x": X + X.std()}))))
    both = pl.DataFrame({"y": truth, "a": model(table), "b": model(table)[::-1]})
    ranked = next(
        entry for entry in suffice.rank(both, truth="y", models="a,b", metric=name).models if entry.model == "a"
    )
    assert (result.curves[0].low, result.curves[0].high) == pytest.approx((ranked.low, ranked.high))
    assert ("loss-not-negated" in {finding.code for finding in result.findings}) == (name == "neg_log_loss")


def test_a_function_gets_what_predict_gives_unless_it_asks_for_scores():
    def separation(y_true, y_score):
        return y_score * (2 * y_true - 1)

    model = LogisticRegression().fit(CLASSES[["x"]], Y)
    result = stress(model, CLASSES, [recall, stating(True)(separation)], skip=None)
    assert result.score == pytest.approx(metrics.recall_score(Y, model.predict(CLASSES[["x"]])))
    assert result.curves[1].value == pytest.approx(separation(Y, model.predict_proba(CLASSES[["x"]])[:, 1]).mean())
    assert result.to_dict()["settings"]["metric"] == ["recall()", "separation()"]
    assert "%" not in result.verdict


def test_a_function_scores_a_failed_row_as_the_worst_answer():
    truth = MEASURED["y"].to_numpy()
    ends = min(truth.min(), X.min()), max(truth.max(), X.max())
    worst = np.maximum(shortfall(truth, ends[0]), shortfall(truth, ends[1])).mean()
    assert stressed(stress(line, MEASURED, shortfall, "mcar=1")).value == pytest.approx(worst)

    def decide(rows):
        return np.round(proba(rows))

    lost = stressed(stress(decide, CLASSES, recall, "mcar=1"))
    assert (lost.value, lost.drop) == (0, pytest.approx(metrics.recall_score(Y, X > 0)))
    ranking = stating(True, needs="scores")(lambda y, p: (p[y == 1][:, None] > p[y == 0]).mean())
    assert stressed(stress(proba, CLASSES, ranking, "mcar=1")).value == 0


def test_a_rare_fault_leaves_an_unbounded_score_open_on_the_side_of_harm():
    point = stressed(stress(line, MEASURED, closeness, "spikes=0.02"))
    assert (point.low, point.drop_high) == (None, None)
    assert point.high > point.value


def test_a_statistic_that_a_fault_leaves_undefined_passes_no_gate():
    def steady(rows):
        return np.nan_to_num(line(rows))

    result = stress(steady, MEASURED, correlation, "mcar=1", require="worst_drop < 0.5")
    assert (stressed(result).value, result.status, result.gate) == (None, "open", "inconclusive")


def test_functions_that_cannot_be_used_are_refused():
    with pytest.raises(suffice.InputError, match="failed on predicted"):
        stress(line, MEASURED, stating(True)(lambda y, p: 1 / 0))
    with pytest.raises(suffice.InputError, match="Two metrics are called"):
        stress(line, MEASURED, [stating(False)(lambda y, p: y - p), stating(False)(lambda y, p: p - y)])


def test_the_drop_in_a_function_is_covered():
    # With y = x + e, noise of one standard deviation on x lowers the correlation from 1 / sqrt(2) to 1 / 2.
    covered = 0
    for seed in range(30):
        x, noise = np.random.default_rng(seed + 1).normal(size=(2, 100))
        point = stressed(stress(line, pl.DataFrame({"x": x, "y": x + noise}), correlation, "gaussian=1", seed=seed))
        covered += point.drop_low <= 0.5**0.5 - 0.5 <= point.drop_high
    assert covered >= 26
