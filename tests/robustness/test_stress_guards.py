"""Ways in which a stress test could flatter a model, or mistake its input."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import suffice

X = np.random.default_rng(0).normal(size=1200)
TABLE = pl.DataFrame({"x": X, "y": (X > 0).astype(int)})


def rule(table):
    return table["x"].to_numpy() > 0


def quick(model=rule, table=TABLE, **options):
    return suffice.stress(model, table, **{"target": "y", "skip": "all"} | options)


def drops(result):
    return [point.drop for point in result.curves if point.severity and point.metric == result.metric]


def test_covariate_shift_goes_both_ways():
    shifts = "covariate-shift=0.4,covariate-shift-opposite=0.4"
    result = quick(lambda table: np.ones(len(table)), perturbations=shifts)
    assert [point.status for point in result.breaking_points] == ["holds", "broken"]
    assert [condition.realised for condition in result.conditions[1:]] == pytest.approx([0.4, 0.4], abs=0.08)


@pytest.mark.parametrize(("truth", "answer", "drop"), [(X, 100.0, 0), (X * 0, 0.0, 0.5)])
def test_failing_never_helps_a_regressor(truth, answer, drop):
    table = TABLE.with_columns(y=truth)
    result = quick(lambda rows: rows["x"].to_numpy() * 0 + answer, table, perturbations="mcar=0.5", metric="mae")
    assert drops(result) == pytest.approx([drop], abs=0.05)


def test_a_rare_fault_that_happened_to_miss_passes_no_gate():
    table = pl.DataFrame({"x": X, "y": X + X[::-1]}).head(100)
    options = {"perturbations": "wrong-unit=0.01", "require": "mean_drop < 0.5 or worst_drop < 0.5"}
    results = [quick(lambda rows: rows["x"], table, seed=seed, **options) for seed in range(8)]
    assert 0 in [result.worst_drop for result in results]
    assert {result.gate for result in results} == {"inconclusive"}


def test_f1_has_no_interval_where_a_shift_leaves_few_positives():
    table = TABLE.head(100).with_columns(y=pl.col("x") > 1)
    shifts = "covariate-shift=0.6,covariate-shift-opposite=0.6"
    result = quick(lambda rows: rows["x"] > 1.2, table, perturbations=shifts, metric="f1")
    assert [point.drop_high is None for point in result.curves if point.severity and point.metric == "f1"] == [
        False,
        True,
    ]


def test_failing_on_rows_that_were_wrong_does_not_raise_f1():
    truth = np.arange(len(X)) % 3
    given = np.where(X > 0, (truth + 2) % 3, truth)

    def blank_the_wrong(table):
        return table.with_columns(given=pl.when(pl.col("x") <= 0).then("given"))

    table = TABLE.with_columns(y=truth, given=given)
    result = quick(lambda rows: rows["given"], table, perturbations=blank_the_wrong, metric="f1")
    assert result.worst_score == pytest.approx(f1_score(truth, given, average="macro"))


def test_a_model_that_looks_at_its_batch_is_asked_again_under_shift():
    def centred(table):
        return table["x"].to_numpy() > table["x"].mean()

    options = {"perturbations": "covariate-shift=0.6", "tiers": True}
    result = quick(centred, **options)
    assert result.status == "broken"
    assert {"answers-vary", "tiers-not-used"} <= {finding.code for finding in result.findings}
    assert not quick(**options).findings


def test_an_open_question_does_not_pass_as_no_silent_break():
    options = {"perturbations": "gaussian=0.01", "require": "not breaking_points[0].silent"}
    assert (quick(table=TABLE.head(4), **options).gate, quick(**options).gate) == ("inconclusive", "pass")


def test_calibration_passes_no_gate_where_rows_failed():
    def proba(table):
        return 1 / (1 + np.exp(-50 * table["x"].to_numpy()))

    gate = "max(conditions.calibration_error) < 0.2"
    gates = [quick(proba, perturbations=name, require=gate).gate for name in ("mcar=0.5", "gaussian=0.01")]
    assert gates == ["inconclusive", "pass"]


def test_resume_tells_apart_changes_to_dates(tmp_path):
    def undated(table, severity):
        return table.with_columns(day=pl.when(pl.int_range(pl.len()) >= severity).then("day"))

    def model(table):
        return rule(table) ^ table["day"].is_null().to_numpy()

    result = quick(model, TABLE.with_columns(day=pl.date(2020, 1, 1)), perturbations={undated: [1, 2]}, resume=tmp_path)
    assert drops(result) == pytest.approx([1 / len(X), 2 / len(X)])


def test_an_arrays_columns_keep_their_names_when_one_is_the_target():
    array = np.column_stack([X > 0, X[::-1], X])
    result = quick(lambda rows: rows[:, 1] > 0, array, target="x0", perturbations="gaussian", skip="flips")
    assert result.columns[0].column == "x2"


def test_a_chain_goes_on_from_an_array_that_was_a_file(tmp_path):
    TABLE.write_csv(tmp_path / "rows.csv")
    chain = [(lambda rows: rows * 2, "gaussian=0.001")]
    result = quick(lambda rows: rows[:, 0] > 0, tmp_path / "rows.csv", frame="numpy", perturbations=chain)
    assert result.worst_drop < 0.01


def test_a_polars_series_is_one_column():
    assert quick(lambda values: values > 0, TABLE["x"], target=X > 0, perturbations="gain").worst_score == 1


@pytest.mark.parametrize("table", [[[1, 2], [1]], {"x": 1}])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(suffice.InputError, match="The table"):
        quick(table=table, target=[0, 1])


@pytest.mark.parametrize("frame", [TABLE.select("x"), TABLE.select("x").to_pandas()], ids=["polars", "pandas"])
def test_a_file_keeps_its_names_for_an_estimator_beside_a_function(tmp_path, frame):
    TABLE.write_csv(tmp_path / "rows.csv")
    estimator = LogisticRegression().fit(frame, TABLE["y"])
    if not hasattr(estimator, "feature_names_in_"):
        pytest.skip("Before 1.9, scikit-learn keeps no names from a Polars 2 frame.")
    assert quick([estimator, rule], tmp_path / "rows.csv", perturbations="gain").failed_rate == 0
