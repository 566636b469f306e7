import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from suffice.robustness._columns import DatasetColumns
from suffice.robustness._context import set_up
from suffice.robustness._diagnose.stages import trace_stages
from suffice.robustness._sample import Texts

X = pd.DataFrame(np.random.default_rng(0).uniform(-2, 2, size=(600, 4)), columns=[*"abcd"])
Y = (X.a + X.b - X.c > 0).astype(int)


class Fragile(ClassifierMixin, BaseEstimator):
    """Right only on the very values that it was fitted on."""

    def fit(self, table, y):
        self.classes_, self.seen_ = np.array([0, 1]), dict(zip(table[:, 0].round(9), y, strict=True))
        return self

    def predict(self, table):
        return np.array([self.seen_.get(value, 0) for value in table[:, 0].round(9)])


def refuse(table):
    if (np.abs(table) > 2.5).any():
        raise OverflowError("secret")
    return table


def traced(model, table=X, y=Y, size=1.5):
    context = set_up(model.fit(table, y), table.assign(y=y), DatasetColumns(target="y"))
    clean, rng = context.dataset.clean, np.random.default_rng(1)
    worst = {
        "noise": clean.with_columns({n: clean.numbers(n) + size * rng.normal(size=600) for n in "abcd"}),
        "gaps": clean.blanked({n: rng.random(600) < size / 5 for n in "abcd"}),
    }
    if "k" in table:
        worst["unseen"] = clean.with_columns({"k": Texts(np.full(600, 9), (*clean.columns["k"].labels, "new"))})
    stages, findings = trace_stages(context, [list(worst.items())])
    return stages, [stage for stage in stages if stage.at_fault], findings


def pipeline(place=None, fault=None, last=None):
    """Sound, but for the fault. Gaps are filled as soon as the fault has met them."""
    steps = [FunctionTransformer(np.nan_to_num) if at > (place or 0) else FunctionTransformer() for at in range(3)]
    if place is not None:
        steps[place] = fault
    return Pipeline([*zip("pqr", steps, strict=True), ("model", last or LogisticRegression())])


FAULTS = {
    "fills -9999": (lambda t: np.nan_to_num(t, nan=-9999), "times larger"),
    "explodes": (lambda t: np.nan_to_num(np.where(np.abs(t) > 2.5, -1e4 * t, t)), "times larger"),
    "raises out of range": (lambda t: refuse(np.nan_to_num(t)), "raises OverflowError"),
    "raises on gaps": (np.asarray_chkfinite, "raises ValueError"),
}


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_traced(fault, place):
    function, why = FAULTS[fault]
    _, (blamed,), findings = traced(pipeline(place, FunctionTransformer(function)))
    assert blamed.position == place + 1
    assert why in blamed.why
    assert "secret" not in findings[0].message


@pytest.mark.parametrize("place", [1, 2])
def test_the_stage_that_makes_nan_is_blamed_not_the_one_that_raises_on_it(place):
    steps = [SimpleImputer(), FunctionTransformer(), FunctionTransformer(), LogisticRegression()]
    steps[place] = FunctionTransformer(lambda t: np.log(t + 2.5))
    stages, (blamed,), _ = traced(make_pipeline(*steps))
    assert (blamed.position, "NaN" in blamed.why, stages[3].raised) == (place + 1, True, True)


def test_a_fragile_final_model():
    assert [stage.position for stage in traced(pipeline(last=Fragile()))[1]] == [4]


@pytest.mark.parametrize("size", [0.02, 1.5])
@pytest.mark.parametrize("is_regressor", [False, True])
def test_a_sound_pipeline_has_no_stage_at_fault(is_regressor, size):
    last, y = (LinearRegression(), X.a + 0.01 * X.b**2) if is_regressor else (LogisticRegression(), Y)
    stages, blamed, findings = traced(
        make_pipeline(SimpleImputer(), StandardScaler(copy=False), PCA(), last), y=y, size=size
    )
    assert (len(stages), blamed) == (4, [])
    assert all(stage.failed_rate == 0 and not stage.raised for stage in stages)
    assert size < 1 or findings[0].code == "no-stage-at-fault"


def test_nested_and_sparse_stages_with_an_encoder_that_refuses_new_categories():
    encode = make_column_transformer((OneHotEncoder(), ["k"]), remainder=SimpleImputer(), sparse_threshold=1)
    prepare = Pipeline([("skip", "passthrough"), ("encode", encode)])
    table = X.assign(k=[str(row % 9) + "k" for row in range(600)])
    stages, (blamed,), _ = traced(Pipeline([("prepare", prepare), ("model", LogisticRegression())]), table)
    assert (blamed.stage, blamed.position, blamed.raised) == ("prepare/encode", 2, True)
    assert stages[1].low < 0.03 > stages[1].drop


@pytest.mark.parametrize("kind", ["pandas", "polars", "sparse"])
def test_a_fault_is_traced_through_any_kind_of_table(kind):
    fill = SimpleImputer(strategy="constant", fill_value=-9999)
    first = FunctionTransformer(lambda t: sparse.csr_matrix(t.to_numpy())) if kind == "sparse" else StandardScaler()
    model = make_pipeline(first, fill, LogisticRegression())
    blamed = traced(model if kind == "sparse" else model.set_output(transform=kind))[1]
    assert [stage.stage for stage in blamed] == ["simpleimputer"]


def test_a_plain_model_has_no_stages():
    assert traced(LogisticRegression()) == ((), [], [])
