"""The scikit-learn wrapper."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import suffice

ABSTAINS = ("check_classifiers_classes", "check_classifiers_one_label", "check_classifiers_train")
"""These want a class for every row of a tiny table, where no limit can be shown to hold."""


def labelled(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, np.where(rng.random(rows) < special.expit(3 * X[:, 0]), "hit", "dud")


def test_it_works_in_a_pipeline_with_clone_and_pickle():
    pipeline = make_pipeline(StandardScaler(), suffice.SelectiveClassifier(RidgeClassifier(), risk=0.05))
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(*labelled(3000))))
    assert fitted.predict([[-3, 0], [0, 0], [3, 0]]).tolist() == ["dud", None, "hit"]
    assert "at most 5% of the decisions" in fitted[-1].guarantee_
    X, y = labelled(5000, seed=1)
    assert (
        fitted.score(X, y) == np.mean(fitted.predict(X) == y) == pytest.approx(fitted[-1].decided_fraction_, abs=0.07)
    )


def test_the_limit_holds_for_an_overconfident_model():
    new = labelled(20_000, seed=999)[0]
    chance = special.expit(3 * new[:, 0])
    risks, shares = [], []
    for seed in range(60):
        model = suffice.SelectiveClassifier(GaussianNB(), risk=0.08, abstain="?", random_state=seed)
        called = model.fit(*labelled(1000, seed)).predict(new)
        decided = called != "?"
        risks.append(np.where(called == "hit", 1 - chance, chance)[decided].sum() / max(decided.sum(), 1))
        shares.append(decided.mean())
    assert np.sum(np.array(risks) > 0.08) <= stats.binom.isf(0.001, 60, 0.05)
    assert np.mean(shares) > 0.45


def test_a_frozen_model_under_a_limit_on_precision_calls_only_hits():
    frozen = FrozenEstimator(LogisticRegression().fit(*labelled(300, seed=2)))
    model = suffice.SelectiveClassifier(frozen, precision={"hit": 0.9}, calibration_size=0.8).fit(*labelled(1500))
    assert model.predict([[-3, 0], [3, 0]]).tolist() == [None, "hit"]


def test_copies_count_once_and_too_few_rows_decide_nothing():
    X, y = (np.repeat(part, 50, axis=0) for part in labelled(60))
    model = suffice.SelectiveClassifier(LogisticRegression()).fit(X, y, groups=np.repeat(np.arange(60), 50))
    assert (model.status_, model.guarantee_, set(model.predict(X))) == ("insufficient", None, {None})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": 5}, "`risk`.*between 0 and 1"),
        ({"abstain": "hit"}, "one of the classes"),
        ({"miss": {"hot": 0.1}}, "'dud' and 'hit'"),
        ({"calibration_size": 1}, "between 0 and 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.SelectiveClassifier(GaussianNB(), **options).fit(*labelled(50))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    ran = 0
    for model, check in estimator_checks_generator(suffice.SelectiveClassifier(GaussianNB(), risk=0.3, abstain=-7)):
        if check.func.__name__ not in (*ABSTAINS, "check_array_api_input"):
            check(model)
            ran += 1
    assert ran > 40


@pytest.mark.parametrize("kind", ["array", "polars", "pandas"])
def test_every_group_keeps_the_limit(kind):
    def sites(rows, seed):
        """The score tells at site 0 and where the site is empty, and not at site 1."""
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.normal(size=rows), rng.choice([0, 1, np.nan], rows, p=[0.6, 0.2, 0.2])])
        return X, np.where(X[:, 1] == 1, rng.random(rows) < 0.5, X[:, 0] + rng.normal(0, 0.3, rows) > 0)

    def table(X):
        frame = pl.DataFrame(X, ["score", "site"])
        return X if kind == "array" else frame if kind == "polars" else frame.to_pandas()

    scorer = make_pipeline(FunctionTransformer(lambda X: np.asarray(X)[:, :1]), LogisticRegression())
    X, y = sites(4000, 0)
    model = suffice.SelectiveClassifier(scorer, risk=0.1, by=1 if kind == "array" else "site").fit(table(X), y)
    assert set(model.groups_) == {0, None}
    assert model.thresholds_.shape == (2, 2)
    assert "in each group" in model.guarantee_
    X, y = sites(20_000, 1)
    X[:100, 1] = 7
    predicted = model.predict(table(X))
    decided = np.not_equal(predicted, None)
    assert not decided[np.isin(X[:, 1], [1, 7])].any()
    for rows in (X[:, 1] == 0, np.isnan(X[:, 1])):
        assert decided[rows].mean() > 0.6
        assert (predicted != y)[rows & decided].mean() <= 0.1
    with pytest.raises(suffice.InputError, match="one column"):
        model.set_params(by="nowhere").fit(table(X), y)
