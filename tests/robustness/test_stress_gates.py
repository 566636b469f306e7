"""Gates on a stress test pass when they should, and rarely otherwise."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import suffice
from suffice.robustness._stress.breaking import BreakingLimits
from suffice.stats._means import mean_estimate


def made(rows, seed=0):
    x, twin = np.random.default_rng(seed).normal(size=(2, rows))
    return pl.DataFrame({"x": x, "twin": x, "idle": twin, "y": x > 0})


def rule(table, column="x"):
    return table[column].to_numpy() > 0


def quick(model=rule, table=None, **options):
    options = {"target": "y", "perturbations": "gaussian", "skip": "all"} | options
    return suffice.stress(model, made(3000) if table is None else table, **options)


@pytest.mark.parametrize(
    ("require", "gate"),
    [
        ("status == 'broken' and breaking_points.gaussian.holds_to >= 0.05", "pass"),
        ("breaking_points.gaussian.broken_at > 0.1 and max(curves.drop) < 0.3", "pass"),
        ("breaking_points.gaussian.holds_to >= 1", "fail"),
        ("breaking_points.gaussian.holds_to >= 0.15", "inconclusive"),
        ("conditions[2].status != 'broken'", "inconclusive"),
        ("max(columns.drop) < 0.6 and max(flips.flipped_share) > 0.5 and min(shifts.value) > 0.9", "pass"),
    ],
)
def test_gates_on_breaking_points_and_diagnoses(require, gate):
    table = made(3000).with_columns(site=pl.int_range(3000) % 2)
    assert quick(table=table, severities=[0.05, 0.157, 1], site="site", skip="slices", require=require).gate == gate


def test_the_worst_of_many_severities_and_the_breaking_point_allow_for_selection():
    rng, severities, passes = np.random.default_rng(0), np.arange(1.0, 6), np.zeros(2)
    for harms in rng.random((300, 5, 400)) < 0.0501:
        drops = [mean_estimate(harm * 1.0, None, upper_bound=1.0) for harm in harms]
        limits = BreakingLimits(severities, drops, [None] * 5, 0.05).intervals()
        passes += limits["holds_to"](0.95)[0] >= 1, limits["worst_drop"](0.95)[0] > 0.0501
    assert passes.max() <= 15


def test_a_requirement_that_is_false_by_a_hair_seldom_passes_and_equal_models_have_no_winner():
    models = {"one": rule, "other": lambda table: rule(table, "twin")}
    require = f"models.one.worst_drop < {np.arctan(0.5) / np.pi} or recommended == 'one' or models.other.behind <= 0"
    gates = [quick(models, made(300, seed), severities=0.5, seed=seed, require=require).gate for seed in range(40)]
    assert gates.count("pass") <= stats.binom.isf(0.01, 40, 0.05)
    models["other"] = lambda table: table["x"] + table["twin"] > 0
    assert quick(models, require="recommended == 'other' and models.one.behind > 0").gate == "pass"


@pytest.mark.parametrize("model", [lambda table: np.ones(len(table)), lambda table: rule(table, "idle")])
def test_a_model_that_guesses_passes_no_gate_on_its_drop_unless_that_is_accepted(model):
    options = {"require": "worst_drop < 0.1", "tiers": True}
    result, waived = quick(model, **options), quick(model, accept="no-better-than-chance", **options)
    assert (result.gate, waived.gate, waived.gate_waived) == ("inconclusive", "pass", ("no-better-than-chance",))
    assert "chance" in result.verdict
    assert waived.predictions < result.predictions
    assert quick(model, require="accuracy > 0.9").gate == "fail"


@pytest.mark.parametrize("classes", [2, 10, 40])
def test_a_good_model_with_few_errors_is_no_guess_and_a_guess_seldom_passes_for_good(classes):
    rng = np.random.default_rng(classes)

    def is_guess(right):
        y = rng.integers(classes, size=300)
        answers = np.where(rng.random(300) < right, y, rng.integers(classes, size=300))
        table = pl.DataFrame({"x": rng.normal(size=300), "answer": answers, "y": y})
        options = {"columns": "x", "severities": 1, "metric": "accuracy"}
        result = quick(lambda rows: rows["answer"].to_numpy(), table, **options)
        return "no-better-than-chance" in {finding.code for finding in result.findings}

    assert not any(is_guess(right) for right in np.linspace(0.88, 1, 7))
    assert sum(is_guess(0) for _ in range(8)) >= 7


def test_without_a_target_one_answer_for_all_rows_shows_no_robustness():
    result = quick(lambda table: np.ones(len(table), int), made(300).drop("y"), target=None, require="worst_drop < 0.1")
    assert result.gate == "inconclusive"
    assert "every clean row the same answer" in result.verdict


def test_a_model_that_ranks_a_rare_label_well_is_no_guess():
    table = made(3000).with_columns(y=pl.col("x") > 2)
    result = quick(lambda rows: 0.4 / (1 + np.exp(-rows["x"].to_numpy())), table, metric="auc")
    assert "no-better-than-chance" not in {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("edge", "accept", "gate"), [(0.5, None, "inconclusive"), (0.5, "model-fails", "pass"), (-2, None, "pass")]
)
def test_most_predictions_missing_is_a_broken_assumption(edge, accept, gate):
    def patchy(table):
        return np.where(table["idle"] < edge, np.nan, rule(table))

    assert quick(patchy, columns="x", require="worst_drop < 0.4", accept=accept).gate == gate


def test_times_sort_as_times_and_not_as_text():
    table = made(80).with_columns(at=pl.Series(["1/13/2024 11:00 AM", "1/13/2024 1:00 PM"] * 40))
    assert [shift.group[-2:] for shift in quick(table=table, time="at").shifts] == ["AM", "PM"]


def test_probability_columns_are_in_the_sorted_order_of_the_labels():
    table = pl.DataFrame({"x": np.arange(90) % 3, "y": ["maybe", "no", "yes"] * 30})
    assert quick(lambda rows: np.eye(3)[rows["x"].clip(0, 2)], table).accuracy == 1
