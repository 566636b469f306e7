"""Verdicts, findings and refusals of the audit."""

import dataclasses
import json
import pickle

import numpy as np
import polars as pl
import pytest

import suffice

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 1000))
COIN = RNG.integers(0, 2, 1000)


def codes(result):
    return {finding.code for finding in result.findings}


def test_a_complete_benchmark():
    table = {"a": [0, 0, 1, 1] * 10, "b": [0, 1, 0, 1] * 10, "act": ["x", "y", "y", "x"] * 10}
    result = suffice.audit(table, evidence="a,b", action="act", require="certified_fraction >= 0.9")
    assert (result.status, result.certified, result.gate, result.witnesses) == ("complete", 40, "pass", ())
    assert codes(result) == set()
    assert "this set only" in result.verdict


@pytest.mark.parametrize("columns", [1, 2, 12])
def test_unique_continuous_values_get_a_stated_resolution_and_a_sweep(columns):
    table = {f"x{i}": np.random.default_rng(i).normal(size=1000) for i in range(columns)} | {"act": COIN}
    result = suffice.audit(table, evidence="x*", action="act")
    assert result.status == "incomplete"
    assert result.certified_fraction < 0.05
    assert result.resolution.automatic
    assert str(result.resolution) in result.verdict
    assert result.resolution.value in [point.value for point in result.sweep]
    assert max(point.certified_fraction for point in result.sweep) > 0.3
    assert "resolution-chosen" in codes(result)


@pytest.mark.parametrize(
    ("evidence", "options"),
    [(X[:12], {}), (X, {"discrete": "e"}), ([f"s{i}" for i in range(1000)], {}), (X, {"window": 0})],
)
def test_all_unique_evidence_is_never_complete_and_passes_no_gate(evidence, options):
    table = {"e": evidence, "act": COIN[: len(evidence)]}
    result = suffice.audit(table, evidence="e", action="act", require="certified_fraction >= 0.9", **options)
    assert (result.status, result.gate) == ("untested", "inconclusive")
    assert "pure-by-chance" in codes(result)


def test_a_resolution_makes_a_small_column_continuous_but_leaves_flags_alone():
    table = {"x": [0.1, 0.2, 0.9, 1.0], "flag": [0, 0, 0, 1], "act": [0, 1, 0, 1]}
    result = suffice.audit(table, evidence="x,flag", action="act", window=2)
    assert result.table["status"].to_list() == ["ambiguous"] * 3 + ["certified"]


def test_an_expression_with_three_values():
    action = "case when x < -1 then 'low' when x < 1 then 'middle' else 'high' end"
    result = suffice.audit({"x": X, "e": X > 0}, evidence="e", action=action)
    assert result.action_counts == {"low": (X < -1).sum(), "middle": (abs(X) < 1).sum(), "high": (X >= 1).sum()}
    assert result.unavoidable_errors == (abs(X) >= 1).sum()


def test_each_says_when_the_orderings_disagree():
    table = {"truth": X, "accurate": X + 0.3 * NOISE, "biased": X + 1}
    result = suffice.audit(table, evidence="*", each=True, truth="truth", action="truth > 0", bins=20)
    assert [model.benchmark_error for model in result.models] == pytest.approx([np.abs(0.3 * NOISE).mean(), 1])
    assert (result.best_by_error, result.best_by_certified, result.orderings_agree) == ("accurate", "biased", False)
    assert "orderings-disagree" in codes(result)
    assert "disagree" in result.verdict
    alone = suffice.audit(table, evidence="biased", action="truth > 0", bins=20)
    assert result.models[1].certified == alone.certified
    assert result.table.filter(model="biased", status="certified").height == alone.certified
    assert result.fiber_table.height == 40


def test_models_are_scored_on_the_rows_that_all_of_them_predict():
    table = {"truth": X, "a": X + (X > 0) * 5 + 0.1, "b": np.where(X > 0, np.nan, X + 0.2)}
    result = suffice.audit(table, evidence="a,b", each=True, truth="truth", action="truth > -1", window="mae")
    assert [model.benchmark_error for model in result.models] == pytest.approx([0.1, 0.2])
    assert result.models[1].resolution.value == pytest.approx({"b": 0.2})
    assert "predictions-missing" in codes(result)


@pytest.mark.parametrize(
    ("evidence", "is_leak"), [(X.round(3), True), (np.where(X > 0, "up", "down"), True), (X + 0.02 * NOISE, False)]
)
def test_evidence_that_is_the_answer_key(evidence, is_leak):
    result = suffice.audit({"e": evidence, "t": X}, evidence="e", action="t > 0")
    assert ("evidence-equals-truth" in codes(result)) == is_leak


def test_rows_dropped_at_random_rarely_raise_the_warning():
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        table = {"e": np.where(rng.random(200) < 0.3, np.nan, 1.0), "act": rng.random(200) < 0.2}
        alarms += "dropped-rows-differ" in codes(suffice.audit(table, evidence="e", action="act", missing="drop"))
    assert alarms <= 1


def test_witnesses_are_found_anywhere_in_a_large_table():
    rows = 400_000
    table = pl.select(e=pl.int_range(rows) % 2, act=pl.int_range(rows) == 250_001)
    (witness,) = suffice.audit(table, evidence="e", action="act").witnesses
    assert (witness.ids, witness.actions) == (("2", "250002"), (False, True))


def test_columns_named_like_the_output_are_kept_apart():
    table = {"status": [0, 0, 1], "size": [5, 5, 5], "action": [0, 1, 1]}
    result = suffice.audit(table, evidence="status,size", action="action")
    assert result.table["status_2"].to_list() == ["ambiguous", "ambiguous", "certified"]
    assert result.fiber_table["size_2"].to_list() == [2, 1]


def test_the_result_is_frozen_strict_and_portable():
    result = suffice.audit({"x": X, "act": COIN}, evidence="x", action="act")
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.certified = 1
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evidence": "scor"}, "Did you mean 'score'"),
        ({"action": "one"}, "single value"),
        ({"action": "score > 99"}, "single value"),
        ({"action": "score"}, "threshold"),
        ({"action": "none"}, "empty in every row"),
        ({"evidence": "none", "missing": "drop"}, "leaves none"),
        ({"evidence": "huge"}, "row 3: 'inf' is infinite"),
        ({"evidence": "word", "bins": 3}, "'a' is not a number"),
        ({"bins": 3, "window": 1}, "Give one of them"),
        ({"bins": 0}, "`bins` must be a whole number"),
        ({"window": -1}, "`window` must be"),
        ({"window": "mae"}, "needs a numeric `truth`"),
        ({"missing": "skip"}, "one of keep, drop"),
        ({"bin": 3}, "Did you mean 'bins'"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    huge = np.where(np.arange(1000) == 2, np.inf, X)
    table = {"score": X, "act": COIN, "one": [1] * 1000, "none": [None] * 1000, "huge": huge, "word": ["a", "b"] * 500}
    with pytest.raises(suffice.InputError, match=message):
        suffice.audit(table, **{"evidence": "score", "action": "act"} | options)


def test_chance_passes_a_gate_only_when_every_fiber_was_counted():
    table = {"e": [0] * 30 + [1] * 30, "act": [0] * 30 + [1] * 30}
    assert suffice.audit(table, evidence="e", action="act", require="certified_by_chance < 1").gate == "pass"
    each = suffice.audit(table, evidence="e", action="act", each=True, require="max(models.certified_by_chance) < 1")
    assert each.gate == "pass"
