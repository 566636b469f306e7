import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import suffice
from suffice.stats._calibration import calibration_of
from suffice.stats._confidence_sequences import anytime_interval


def made(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    x, idle = rng.normal(size=(2, rows))
    return pd.DataFrame({"x": x, "idle": idle, "y": (x > 0).astype(int)})


def rule(table):
    return (np.asarray(table["x"]) > 0).astype(int)


def quick(model=rule, table=None, **options):
    options = {"target": "y", "perturbations": "gaussian", "skip": "all"} | options
    return suffice.stress(model, made() if table is None else table, **options)


def curve(result, metric="accuracy"):
    return [point for point in result.curves if point.metric == metric and point.severity]


def codes(result):
    return {finding.code for finding in result.findings}


def test_a_linear_rule_under_noise_matches_its_closed_form():
    result = quick(table=made(40_000), severities=[0.1, 0.5, 2], confidence=0.999)
    assert [point.low < 1 - np.arctan(point.severity) / np.pi < point.high for point in curve(result)] == [True] * 3
    point = result.breaking_points[0]
    assert (point.holds_to, point.broken_at, point.severity, result.status) == (0.1, 0.5, 0.5, "broken")


@pytest.mark.parametrize("tiers", [False, True])
def test_intervals_of_the_drop_cover(tiers):
    truth, misses = np.arctan(0.3) / np.pi, 0
    for seed in range(60):
        point = curve(quick(table=made(1500, seed), severities=0.3, seed=seed, tiers=tiers, max_drop=0.2))[0]
        misses += not point.drop_low <= truth <= point.drop_high
    assert misses <= stats.binom.isf(0.001, 60, 0.05)
    assert (point.rows < 1500) == tiers


def test_a_column_that_the_model_ignores_does_no_harm():
    assert quick(columns="idle", perturbations="noise,missing").worst_drop == 0
    harms = quick(skip="flips").columns
    assert {harm.drop for harm in harms if harm.column == "idle"} == {0}
    assert (harms[0].column, harms[0].status) == ("x", "broken")


def mixed():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=200).astype(np.float32),
            "count": rng.integers(100, size=200).astype(np.int16),
            "maybe": pd.array(rng.integers(50, size=200), dtype="Int64"),
            "kind": pd.Categorical(rng.choice(["a", "b"], 200)),
            "word": pd.Series(rng.choice(["red", "green"], 200), dtype=object),
            "flag": rng.random(200) < 0.5,
            "day": pd.date_range("2024-01-01", periods=200),
            "y": rng.integers(2, size=200),
        }
    ).set_axis(np.arange(200) * 7)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.copy, pl.from_pandas, lambda table: pa.table(table.reset_index(drop=True))]
)
def test_the_model_gets_the_users_kind_of_table_with_its_types(convert):
    def types(table):
        if isinstance(table, pa.Table):
            return type(table), [str(dtype) for dtype in table.schema.types[:7]]
        return type(table), [str(dtype) for dtype in list(table.dtypes)[:7]]

    seen, table = [], convert(mixed())
    suffice.stress(
        lambda rows: seen.append(types(rows)) or rule(rows), table, target="y", perturbations="noise", skip="all"
    )
    assert len(seen) > 20
    assert [kind for kind in seen if kind != types(table)] == []


def test_a_model_that_changes_its_input_harms_nothing():
    def vandal(rows):
        answers = rule(rows)
        rows.loc[:, "x"] = np.float32(0)
        return answers

    table = mixed()
    assert quick(vandal, table, perturbations=None).worst_drop == quick(rule, table, perturbations=None).worst_drop
    pd.testing.assert_frame_equal(table, mixed())


def test_arrays_files_and_label_spellings_give_the_same(tmp_path):
    table = made(300)
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    words = np.array(["safe", "toxic"])
    results = [
        quick(table=table),
        quick(table=tmp_path / "t.csv"),
        quick(table=table.to_dict("list")),
        quick(lambda rows: rows[:, 0] > 0, table[["x", "idle"]].to_numpy(), target=table["y"]),
        quick(lambda rows: words[rule(rows)], table.assign(y=words[table["y"]])),
        quick(lambda rows: rule(rows) + 1, table.assign(y=table["y"] + 1)),
    ]
    assert len({tuple(point.value for point in curve(result)) for result in results}) == 1


@pytest.mark.parametrize("how", ["raise", "nan"])
def test_failed_rows_are_found_and_count_as_wrong(how):
    def fragile(rows):
        if how == "raise" and (rows["idle"] > 2).any():
            raise RuntimeError("out of range")
        return np.where(rows["idle"] > 2, np.nan, rule(rows))

    share = (made(600)["idle"] > 2).mean()
    result = quick(fragile, made(600), severities=0.1)
    assert (result.failed_rate, result.accuracy, result.used) == (pytest.approx(share), pytest.approx(1 - share), 600)


def test_a_model_that_refuses_empty_cells_fails_on_just_those_rows():
    table = made()
    model = LogisticRegression().fit(table[["x", "idle"]], table["y"])
    result = quick(model, perturbations="mcar=0.3")
    assert result.conditions[1].failed_rate == pytest.approx(1 - 0.7**2, abs=0.04)
    assert "cells" in result.breaking_points[0].meaning
    assert result.conditions[1].realised == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    ("model", "message"),
    [(lambda rows: 1 / 0, "ZeroDivisionError"), (lambda rows: np.where(rows["x"] > 2, 1, np.nan), "9.*returns NaN")],
)
def test_a_model_that_fails_on_nearly_all_clean_rows_is_bad_input(model, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.stress(model, made(300), target="y", require="accuracy >= 0")


@pytest.mark.parametrize(("rows", "wrong", "gate"), [(4, 0, "inconclusive"), (1000, 50, "pass"), (1000, 200, "fail")])
def test_the_gate_knows_the_sample_size(rows, wrong, gate):
    table = made(rows)
    table.loc[: wrong - 1, "y"] = 1 - table["y"]
    assert suffice.stress(rule, table, target="y", require="accuracy >= 0.9").gate == gate


def test_metrics_agree_with_scikit_learn():
    table = made().assign(y=lambda rows: (rows["x"] + np.random.default_rng(1).logistic(size=2000) > 0).astype(int))
    model = LogisticRegression().fit(table[["x", "idle"]], table["y"])
    proba, y = model.predict_proba(table[["x", "idle"]])[:, 1], table["y"]
    result = quick(model, table, metric="auc,f1,log-loss,brier", threshold=0.3, miss_cost={1: 4})
    (_, alarms), (misses, _) = metrics.confusion_matrix(y, proba > 0.3)
    assert {point.metric: point.value for point in result.curves if not point.severity} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, proba),
            "f1": metrics.f1_score(y, proba > 0.3),
            "log-loss": metrics.log_loss(y, proba),
            "brier": metrics.brier_score_loss(y, proba),
            "accuracy": metrics.accuracy_score(y, proba > 0.3),
            "cost": (alarms + 4 * misses) / 2000,
        }
    )
    clean, harshest = result.conditions[0], result.conditions[-1]
    assert clean.miss_rate == pytest.approx(misses / y.sum())
    assert clean.calibration_error < 1.6 * clean.calibration_if_perfect < harshest.calibration_error
    tuned = FixedThresholdClassifier(LogisticRegression(), threshold=0.3).fit(table[["x", "idle"]], y)
    assert quick(tuned, table).accuracy == result.accuracy


def test_a_regressor_under_noise_matches_its_closed_form():
    table = made(20_000).assign(y=lambda rows: 3 * rows["x"] + rows["idle"])
    result = quick(
        LinearRegression().fit(table[["x"]], table["y"]), table, metric="rmse", severities=0.5, confidence=0.999
    )
    point = curve(result, "rmse")[0]
    assert point.low < np.hypot(1, 1.5) < point.high
    assert (result.accuracy, point.drop > 0, result.outcomes["correct"].mean()) == (
        None,
        True,
        pytest.approx(0.95, abs=1e-3),
    )


def test_models_meet_the_same_rows_and_the_sturdier_is_recommended():
    table = made().assign(copy=lambda rows: rows["x"])
    models = {"one": rule, "same": rule, "both": lambda rows: rows["x"] + rows["copy"] > 0}
    result = quick(models, table)
    one, same, both = result.models
    assert (result.recommended, one.mean_drop, same.corruption_error) == ("both", same.mean_drop, 1)
    assert one.behind_low > 0
    assert both.corruption_error < 1
    assert result.outcomes.height == 3 * len(table)


def test_outcomes_feed_an_audit():
    result = quick(severities=[0.1, 0.5])
    outcomes = result.outcomes
    assert outcomes["gaussian@0.5"].mean() == pytest.approx(curve(result)[1].value)
    assert outcomes["robust"].equals(outcomes["correct"] & outcomes["gaussian@0.1"] & outcomes["gaussian@0.5"])
    assert suffice.audit(outcomes, evidence="correct", action="robust").certified == 0


def test_a_change_in_the_target_alone_is_harmful_and_silent():
    points = {point.perturbation: point for point in quick(perturbations="concept-shift,gaussian=2").breaking_points}
    assert [(point.status, point.silent) for point in points.values()] == [("broken", True), ("broken", False)]


def test_jobs_and_repeats_give_the_same_bytes():
    options = {"table": made(300), "perturbations": ["mcar", "gaussian", lambda rows: rows.assign(x=rows["x"] + 1)]}
    assert (
        quick(lambda rows: rows["x"] > 0, jobs=2, **options).to_json()
        == quick(lambda rows: rows["x"] > 0, **options).to_json()
    )
    timed = quick(timing=True, **options)
    assert timed.to_dict()["timing"][0]["rows_per_second"] > 0


@pytest.mark.parametrize(
    "require", ["worst_drop <= 0.1", "worst_drop <= 0.3", "mean_drop <= 0.09", "min(curves.value) > 0.7"]
)
def test_tiers_reach_the_same_gate(require):
    options = {"table": made(30_000), "severities": [0.02, 0.05, 0.8], "require": require}
    whole, tiered = quick(**options), quick(tiers=True, **options)
    assert tiered.gate == whole.gate != "inconclusive"
    assert tiered.predictions < whole.predictions or "mean" in require


def test_an_interrupted_run_resumes_but_not_for_a_changed_model(tmp_path):
    asked = []

    def model(rows, stop_after=np.inf, blind=False):
        asked.append(len(rows))
        if len(asked) > stop_after:
            raise KeyboardInterrupt
        return np.where(rows["idle"].isna() & blind, 0, rule(rows))

    options = {"perturbations": "mcar", "severities": [0.1, 0.2, 0.3], "resume": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        quick({"m": lambda rows: model(rows, 5)}, **options)
    asked.clear()
    resumed = quick({"m": model}, **options)
    assert asked.count(2000) == 3  # Twice for the clean rows, and the one severity that was left.
    assert resumed.to_json() == quick({"m": model}, **options | {"resume": None}).to_json()
    changed = {"m": lambda rows: model(rows, blind=True)}
    assert quick(changed, **options).curves == quick(changed, **options | {"resume": None}).curves != resumed.curves


def test_the_command_and_a_study_load_models(cli, tmp_path, monkeypatch):
    made(300).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "mine.py").write_text("def rule(rows):\n    return rows['x'] > 0\n")
    done = cli(
        "stress",
        f"{tmp_path}/mine.py:rule",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--json",
        "--require",
        "worst_drop < 0.01",
    )
    assert (done.status, json.loads(done.out)["accuracy"]) == (1, 1)
    step = 'run = "stress"\nmodel = "mine:rule"\ntable = "t.csv"\ntarget = "y"\nperturbations = "gaussian=0.1"'
    audit = 'run = "audit"\ntable = "@stress"\nevidence = "correct"\naction = "robust"'
    (tmp_path / "study.toml").write_text(f'[[step]]\n{step}\nrequire = "worst_drop < 0.2"\n[[step]]\n{audit}\n')
    monkeypatch.chdir(tmp_path.parent)
    suffice.run(f"{tmp_path.name}/study.toml", output=tmp_path / "package").assert_passes()
    assert "mine.py" in (tmp_path / "package/package.json").read_text()
    with pytest.raises(suffice.InputError, match="run_code"):
        suffice.verify(tmp_path / "package", recompute=True)
    suffice.verify(tmp_path / "package", recompute=True, run_code=True).assert_passes()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (rule, {"target": "z"}, "no column 'z'"),
        (rule, {"metric": "auc"}, "needs probabilities"),
        (rule, {"perturbations": "gausian"}, "gaussian"),
        (lambda rows: ["cat"] * len(rows), {}, "Spell them alike"),
        (lambda rows: [1], {}, "one prediction for each row"),
        ("no_such_module:model", {}, "Cannot load"),
        (42, {}, "neither a function"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(suffice.InputError, match=message):
        quick(model, **options)


def test_the_anytime_interval_matches_its_published_figures():
    gaps = np.tile([1.0, 0, 0, 0, 1, 0, -1, 0, 1, 0], 100)
    assert anytime_interval(gaps[:74], 0.95, -1)[0] <= 0 < anytime_interval(gaps[:75], 0.95, -1)[0]
    assert anytime_interval(gaps, 0.95, -1) == pytest.approx((0.134, 0.274), abs=0.002)


def test_the_anytime_interval_survives_being_read_at_every_step():
    runs = np.random.default_rng(0).random((200, 500)) < 0.1
    assert sum(not low <= 0.1 <= high for low, high in (anytime_interval(run * 1.0, 0.95) for run in runs)) <= 16


@pytest.mark.parametrize(("rows", "expected"), [(200, 0.063), (1000, 0.028)])
def test_a_perfect_model_shows_the_published_calibration_error(rows, expected):
    rng = np.random.default_rng(0)
    runs = [calibration_of(p, rng.random(rows) < p, np.arange(1, 15) / 15) for p in rng.uniform(0.5, 1, (200, rows))]
    assert np.mean([(run.error, run.if_perfect) for run in runs], axis=0) == pytest.approx([expected] * 2, abs=0.003)


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / f"examples/stress/{name}.py"))


def test_adult(data):
    result = example("adult")["example"](data, rows=1500)
    assert 0.8 < result.accuracy < 0.9
    assert len({point.perturbation for point in result.breaking_points}) > 15
    assert "Drop at each severity" in result.to_html()


def test_heart_sites(data):
    sites = {shift.group: shift for shift in example("heart")["example"](data).shifts}
    assert {name: shift.rows for name, shift in sites.items()} == {
        "cleveland": 153,
        "hungarian": 294,
        "switzerland": 123,
        "va": 200,
    }


def test_bikes(data):
    bikes = example("bikes")
    honest = bikes["example"](data, perturbations="outage")
    leaky = bikes["example"](
        data, [*bikes["HONEST"], "casual", "registered"], perturbations="gaussian=0.1", skip="columns"
    )
    assert ("leak" in codes(honest), "leak" in codes(leaky), honest.metric) == (False, True, "mae")
    assert any((shift.drop_low or 0) > 0 for shift in honest.shifts)


def test_digits():
    stressed, audited, completed = example("digits")["example"]()
    assert stressed.accuracy > 0.9 > audited.certified_fraction
    assert completed.curve[-1].certified_fraction > completed.curve[0].certified_fraction
