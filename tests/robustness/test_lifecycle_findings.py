"""Each finding of `lifecycle`, from a small stream that is built to cause it."""

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import suffice

ROWS = 1200
X = np.random.default_rng(0).normal(size=ROWS)
LUCK = np.random.default_rng(1).random(ROWS)
# Above zero 5% are bad; below it 45% are good.
LOANS = pl.DataFrame({"x": X, "y": (np.where(X > 0, 0.95, 0.45) > LUCK).astype(int)})


def sign(rows):
    return (np.asarray(rows)[:, 0] > 0).astype(int)


def sign_rule(inputs, targets):
    return sign


def fails_on_large_values(inputs, targets):
    return lambda rows: np.where(np.asarray(rows)[:, 0] > 0.5, np.nan, sign(rows))


def fits_few_rows(inputs, targets):
    if len(targets) > 200:
        raise MemoryError
    return sign


def codes(model=sign_rule, table=LOANS, **options):
    options = {"target": "y", "period": 100, "data": "all", "cadence": 200} | options
    return {finding.code for finding in suffice.lifecycle(model, table, **options).findings}


def test_a_plain_replay_has_one_note():
    assert codes() == {"row-order"}


@pytest.mark.parametrize(
    ("expected", "options"),
    [
        ({"cadence-rounded"}, {"cadence": 150}),
        ({"selective-labels"}, {"feedback": "selective"}),
        ({"population-response"}, {"feedback": "response", "rounds": 2}),
        ({"rounds-not-comparable"}, {"feedback": "benchmark", "rounds": 2}),
        ({"feedback-refit-failed"}, {"model": fits_few_rows, "feedback": "selective"}),
        ({"feedback-one-class"}, {"response": lambda table, target, predict, rng: (table, 0 * target), "rounds": 2}),
        ({"model-fails", "feedback-failed-rows"}, {"model": fails_on_large_values, "feedback": "selective"}),
        ({"net-unused"}, {"review_capacity": 5}),
        ({"net-gives-way", "still-waiting"}, {"timeout_rate": 0.5, "review_capacity": 5}),
        ({"fallback-failed"}, {"timeout_rate": 0.1, "fallback": "model"}),
        ({"net-does-harm"}, {"model": "linear", "review_below": 0.99, "review_error": 0.9}),
    ],
)
def test_options_raise_their_findings(expected, options):
    assert expected <= codes(**options)


def test_a_model_that_does_not_age_may_still_need_more_rows():
    def learns_late(inputs, targets):
        return sign if len(targets) > 200 else lambda rows: (np.asarray(rows)[:, 0] > 1).astype(int)

    assert "more-data-helps" in codes(learns_late, LOANS.with_columns(y=(pl.col("x") > 0).cast(int)))


def test_collecting_noisy_errors_makes_a_tree_worse():
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)
    noisy = pl.DataFrame({"x": x, "y": (rng.random(len(x)) < np.where(x > 0, 0.9, 0.3)).astype(int)})
    assert "dynamic-benchmark" in codes(DecisionTreeClassifier(), noisy, period=800, feedback="benchmark")
