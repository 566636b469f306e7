"""Boosted trees, the types in a file, sparse matrices, and classes that the test set lacks."""

import json

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import suffice

QUICK = {"perturbations": "gaussian=0.5", "skip": "all"}
X = np.random.default_rng(0).normal(size=(400, 3))
FRAME = pd.DataFrame(X, columns=["a b", "c", "d"])
Y = (X[:, 0] > 0).astype(int)


@pytest.fixture(scope="module")
def adult(data):
    """As pandas reads it: with a space before each name and category, and '?' as a category."""
    table = pd.read_csv(data / "drift/adult.data.csv.gz", nrows=3000).rename(columns=str.strip)
    y = table.pop("outcome").str.contains(">").astype(int)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return table[:2000], y[:2000], table[2000:], y[2000:]


@pytest.mark.parametrize("ending", ["parquet", "csv"])
@pytest.mark.parametrize(
    "saved", ["lightgbm.joblib", "lightgbm.txt", "xgboost.joblib", "xgboost.json", "xgboost.ubj", "sklearn.joblib"]
)
def test_each_library_scores_from_the_command_line_as_by_its_own_predict(saved, ending, adult, cli, tmp_path):
    train, y, test, truth = adult
    model = {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
        "xgboost": xgboost.XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
        "sklearn": HistGradientBoostingClassifier(max_iter=10),
    }[saved.partition(".")[0]].fit(train, y)
    if saved.endswith("joblib"):
        joblib.dump(model, tmp_path / saved)
    else:
        getattr(model, "booster_", model).save_model(tmp_path / saved)
    reordered = test.assign(y=truth).iloc[:, ::-1]
    getattr(reordered, f"to_{ending}")(tmp_path / f"test.{ending}", index=False)
    options = ["--target", "y", "--perturbations", "swap=0.2,mcar=0.2", "--skip", "all", "--json"]
    result = json.loads(cli("stress", tmp_path / saved, tmp_path / f"test.{ending}", *options).out)
    assert result["accuracy"] == pytest.approx((model.predict(test) == truth).mean())
    assert max(condition["failed_rate"] for condition in result["conditions"]) == 0


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas])
def test_boosters_match_columns_by_name_and_probabilities_by_label(convert):
    table = convert(FRAME.assign(y=np.array(["bad", "good"])[Y]).iloc[:, ::-1])
    boosters = {
        "lightgbm": lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(FRAME, Y), 5),
        "xgboost": xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(FRAME, Y), 5),
    }
    for booster in boosters.values():
        assert suffice.stress(booster, table, target="y", positive="bad", **QUICK).accuracy > 0.97
    with pytest.raises(suffice.InputError, match="fitted on c"):
        suffice.stress(boosters["xgboost"], FRAME.drop(columns="c"), target=Y)
    with pytest.raises(suffice.InputError, match="NotFitted"):
        suffice.stress(xgboost.XGBClassifier(), FRAME, target=Y)


def test_a_saved_regressor_stops_at_its_best_round(tmp_path):
    noisy = X[:, 0] + np.random.default_rng(1).normal(size=400)
    model = xgboost.XGBRegressor(early_stopping_rounds=5, n_jobs=1)
    model.fit(X[:200], noisy[:200], eval_set=[(X[200:], noisy[200:])], verbose=False).save_model(tmp_path / "m.json")
    result = suffice.stress(tmp_path / "m.json", X, target=noisy, **QUICK)
    assert result.score == pytest.approx(np.abs(model.predict(X) - noisy).mean())


def test_only_rows_with_a_new_category_fail_in_xgboost():
    table = FRAME.assign(kind=pd.Categorical(np.array(["p", "q"])[Y]))
    model = xgboost.XGBClassifier(n_estimators=2, enable_categorical=True).fit(table, Y)
    condition = suffice.stress(model, table, target=Y, perturbations="unseen=0.2", skip="all").conditions[1]
    assert condition.failed_rate == pytest.approx(condition.realised)


def test_a_files_own_types_reach_the_model(tmp_path):
    table = pd.DataFrame(
        {"x": X[:, 0], "zip": np.array(["10", "20"])[Y], "member": np.array(["no", "yes"])[Y], "flag": Y > 0}
    )
    table.assign(y=Y, kind=pd.Categorical(table["member"])).to_parquet(tmp_path / "t.parquet")
    table.assign(y=Y).to_csv(tmp_path / "t.csv", index=False)
    seen = []
    for name in ("t.parquet", "t.csv"):
        suffice.stress(lambda rows: seen.append(rows) or rows["member"] == "yes", tmp_path / name, target="y", **QUICK)
    assert (seen[0]["kind"].dtype, set(seen[0]["zip"]), seen[-1]["flag"].dtype) == ("category", {"10", "20"}, bool)
    assert set(seen[-1]["member"]) == {"no", "yes"}
    encoder = make_column_transformer((OneHotEncoder(), ["zip", "member"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(table, Y)
    assert suffice.stress(model, tmp_path / "t.csv", target="y", **QUICK).accuracy == 1


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_a_sparse_matrix_gives_the_curves_of_the_dense_one(kind):
    dense = np.maximum(X, 0)
    model = RandomForestClassifier(3, random_state=0).fit(dense, Y)
    options = {"target": Y, "perturbations": ["gaussian", "spikes", lambda rows: rows * 2], "skip": "flips"}
    assert suffice.stress(model, kind(dense), **options).curves == suffice.stress(model, dense, **options).curves


def test_a_wide_sparse_matrix_says_how_much_was_perturbed():
    matrix = sparse.random(60, 5000, density=0.02, format="csr", random_state=0)
    result = suffice.stress(LogisticRegression().fit(matrix, Y[:60]), matrix, target=Y[:60], **QUICK)
    assert "sparse-columns-limited" in {finding.code for finding in result.findings}


@pytest.mark.parametrize("present", [3, 40])
@pytest.mark.parametrize("answer", [lambda ids: np.eye(100)[ids], lambda ids: ids])
def test_a_model_may_know_more_classes_and_their_ids_are_no_measurements(present, answer):
    ids = np.arange(200) % present * 2
    table = {"x": ids + 0.25, "y": ids}
    options = {"target": "y", "domains": {"few": {"x": [4.25] * 20, "y": [4] * 20}}, **QUICK}
    result = suffice.stress(lambda rows: answer(np.clip(rows["x"], 0, 99).astype(int)), table, **options)
    assert (result.metric, result.accuracy, result.shifts[0].value) == ("accuracy", 1, 1)


def test_jobs_find_the_neighbours_of_a_models_file(tmp_path):
    (tmp_path / "stress_neighbour.py").write_text("def above(x):\n    return x > 0\n")
    (tmp_path / "mine.py").write_text(
        "from stress_neighbour import above\ndef rule(rows):\n    return above(rows['a b'])\n"
    )
    results = [suffice.stress(f"{tmp_path}/mine.py:rule", FRAME, target=Y, jobs=jobs, **QUICK) for jobs in (2, 1)]
    assert results[0].to_json() == results[1].to_json()
