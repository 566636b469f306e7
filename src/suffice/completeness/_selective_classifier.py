"""`certify`'s guarantee around the user's own scikit-learn classifier."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from scipy import special
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _num_samples, assert_all_finite, check_is_fitted, column_or_1d

from suffice._base._errors import InputError
from suffice._core._python_api import in_python_spelling
from suffice._core._verb import VERBS
from suffice.completeness._risks import DEFAULT_RISK, AskedLimits, guarantee_text
from suffice.completeness._rules.scores import assessed
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._risks import RISKS, Cases
from suffice.stats._splitting import held_out_masks, independent_rows, stratified_folds
from suffice.stats._thresholds import NEVER, Scored, callable_actions, choose_by_group, threshold_grid

if TYPE_CHECKING:  # scikit-learn has no type annotations to inherit.

    class _Classifier: ...

else:
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin

    class _Classifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
        def __sklearn_tags__(self) -> Any:
            tags = super().__sklearn_tags__()
            tags.input_tags = get_tags(self.estimator).input_tags
            tags.input_tags.pairwise = False
            tags.classifier_tags.poor_score = True  # It abstains where rows are few.
            return tags


_FOLDS = 5


class SelectiveClassifier(_Classifier):
    """A classifier that answers only where its error rate is guaranteed, and abstains elsewhere.

    `fit` trains a clone of `estimator` on a random part of the rows, and tests thresholds on its confidence on the
    others, as `certify` does. Steps that learn from the rows belong inside `estimator`: a step before this one in a
    pipeline sees the calibration rows, and invalidates the guarantee if it uses their labels.

    Parameters
    ----------
    estimator : classifier
        With `predict_proba` or `decision_function`. Wrap one that was trained on other rows in `FrozenEstimator`.
    risk, false_rate, miss, precision, confidence
        The limits, as for `certify`. With none, `risk` is 0.05.
    by : str or int, optional
        A column of `X`, by name or position. Every limit holds in each of its groups; in others, nothing is decided.
    calibration_size : float, default 0.5
        The share of the rows that tests the thresholds.
    abstain : default None
        What `predict` gives for a row that must be measured. It must not be a class.
    random_state : int, default 0
        Seeds the split.

    Attributes
    ----------
    status_ : 'guaranteed' or 'insufficient'
        An insufficient classifier abstains on every row.
    guarantee_ : str or None
    decided_fraction_ : float
        Of the calibration rows.
    thresholds_ : array
        For each of `classes_`, the largest estimated chance of error that is decided; -1 if none is. With `by`,
        it has a row for each of `groups_`.
    groups_ : list
        With `by`: the groups in which anything is decided. None stands for the empty cells.
    estimator_ : classifier

    Examples
    --------
    >>> import suffice
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_blobs(2000, centers=[[-1], [1]], random_state=0)
    >>> model = suffice.SelectiveClassifier(LogisticRegression(), risk=0.05).fit(X, y)
    >>> model.status_, model.predict([[-3], [0], [3]]).tolist()
    ('guaranteed', [0, None, 1])
    """

    __module__ = "suffice"

    def __init__(
        self,
        estimator: Any,
        *,
        risk: float | None = None,
        false_rate: float | None = None,
        miss: Any = None,
        precision: Any = None,
        by: str | int | None = None,
        confidence: float = 0.95,
        calibration_size: float = 0.5,
        abstain: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.risk = risk
        self.false_rate = false_rate
        self.miss = miss
        self.precision = precision
        self.by = by
        self.confidence = confidence
        self.calibration_size = calibration_size
        self.abstain = abstain
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train and calibrate. With `groups` of related rows, one random row of each is used, as with `cluster`."""
        asked = self._asked()
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        X, y, groups = indexable(X, y, groups)
        members = self._members(X)
        clusters = None if groups is None else np.unique(groups, return_inverse=True)[1]
        order = independent_rows(len(y), clusters, np.random.default_rng(self.random_state))
        fitting, calibration = np.split(order, [int(len(order) * (1 - self.calibration_size))])
        can_learn = len(fitting) >= _FOLDS and len(np.unique(y[fitting])) > 1
        # A model that will decide nothing is still fitted, so that bad input is refused in its own words.
        self.estimator_ = self._fitted(X, y, fitting) if can_learn else clone(self.estimator).fit(X, y)
        self.classes_ = np.union1d(y, self.estimator_.classes_)
        classes = self.classes_.tolist()
        if self.abstain in classes:
            raise InputError(f"`abstain={self.abstain!r}` is one of the classes. Give another value.")
        limits = asked.resolve(classes, "A limit")
        self._only = callable_actions(limits)
        self._thresholds: dict[Any, Floats] = {}
        self.decided_fraction_ = 0.0
        if can_learn:
            codes = np.searchsorted(self.classes_, y)
            out_of_fold = self._out_of_fold(X, y, codes, fitting)
            scores, predicted = self._assess(self.estimator_, _safe_indexing(X, calibration))
            tested = Scored(scores, Cases(predicted, codes[calibration]))
            levels = list(dict.fromkeys(members[fitting]))
            places = _places(members[fitting], levels), _places(members[calibration], levels)
            grid = threshold_grid(out_of_fold.scores)
            choices = choose_by_group(grid, out_of_fold, tested, places, limits, len(classes))
            self._thresholds = {levels[at]: c.thresholds for at, c in choices.items() if c.thresholds.max() > NEVER}
            self.decided_fraction_ = float(np.mean(self._is_decided(scores, predicted, members[calibration])))
        self.thresholds_ = self._thresholds.get(None, np.full(len(classes), NEVER))
        if self.by is not None:
            self.groups_ = list(self._thresholds)
            self.thresholds_ = np.reshape(list(self._thresholds.values()), (-1, len(classes)))
        self.status_ = "guaranteed" if self.decided_fraction_ else "insufficient"
        subject = "new rows like the labelled ones" if groups is None else "a random row of a new group"
        by = None if self.by is None else self.by if isinstance(self.by, str) else f"column {self.by}"
        clause = guarantee_text(limits, "y", classes, by)
        self.guarantee_ = f"For {subject}: {clause}." if self.decided_fraction_ else None
        for name in ("n_features_in_", "feature_names_in_"):
            vars(self).pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def predict(self, X: Any) -> Any:
        """Each row's class, or `abstain`. The array holds objects, unless `abstain` is of the classes' kind."""
        decided, predicted = self._decide(X)
        kinds = {np.asarray(self.abstain).dtype.kind, self.classes_.dtype.kind}
        is_alike = kinds <= set("if") or kinds == {"U"}
        labels = np.append(self.classes_.astype(self.classes_.dtype if is_alike else object), [self.abstain])
        return labels[np.where(decided, predicted, -1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are decided, and rightly."""
        decided, predicted = self._decide(X)
        return float(np.average(decided & (self.classes_[predicted] == column_or_1d(y)), weights=sample_weight))

    def _asked(self) -> AskedLimits:
        if not 0 < self.calibration_size < 1:
            raise InputError(f"`calibration_size` must be between 0 and 1, not {self.calibration_size!r}.")
        if not (hasattr(self.estimator, "predict_proba") or hasattr(self.estimator, "decision_function")):
            raise InputError("`estimator` gives no confidence. It needs predict_proba or decision_function.")
        options = VERBS["certify"].options
        try:
            limits = {name: options[name].check(getattr(self, name)) for name in (*RISKS, "confidence")}
        except InputError as error:
            raise InputError(in_python_spelling(str(error), VERBS["certify"])) from None
        return AskedLimits.given(**limits) or AskedLimits(risk=DEFAULT_RISK, confidence=limits["confidence"])

    def _fitted(self, X: Any, y: Any, rows: Integers) -> Any:
        return clone(self.estimator).fit(_safe_indexing(X, rows), y[rows])

    def _out_of_fold(self, X: Any, y: Any, codes: Integers, fitting: Integers) -> Scored:
        scores, predicted = np.full(len(fitting), np.inf), np.zeros(len(fitting), dtype=np.int64)
        for held in held_out_masks(stratified_folds(codes[fitting], _FOLDS)):
            if len(np.unique(codes[fitting[~held]])) > 1:
                model = self._fitted(X, y, fitting[~held])
                scores[held], predicted[held] = self._assess(model, _safe_indexing(X, fitting[held]))
        return Scored(scores, Cases(predicted, codes[fitting]))

    def _assess(self, model: Any, X: Any) -> tuple[Floats, Integers]:
        if hasattr(model, "predict_proba"):
            chances = model.predict_proba(X)
        else:
            margins = model.decision_function(X)
            chances = special.softmax(np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins, axis=1)
        proba = np.zeros((len(chances), len(self.classes_)))
        proba[:, np.searchsorted(self.classes_, model.classes_)] = chances
        assessment = assessed(proba, self._only)
        return np.minimum(assessment.error_probability, 1), assessment.codes

    def _decide(self, X: Any) -> tuple[Booleans, Integers]:
        check_is_fitted(self)
        scores, predicted = self._assess(self.estimator_, X)
        return self._is_decided(scores, predicted, self._members(X)), predicted

    def _is_decided(self, scores: Floats, predicted: Integers, members: Any) -> Booleans:
        thresholds = np.array([*self._thresholds.values(), np.full(len(self.classes_), NEVER)])
        return np.asarray(scores <= thresholds[_places(members, list(self._thresholds)), predicted])

    def _members(self, X: Any) -> Any:
        """Each row's group. Without `by`, all rows are the group None."""
        if self.by is None:
            return np.full(_num_samples(X), None)
        try:
            # Before 1.9, scikit-learn does not know the columns of a Polars 2 frame.
            column = X[:, self.by] if isinstance(X, pl.DataFrame) else _safe_indexing(X, self.by, axis=1)
            cells = np.array(column, dtype=object).reshape(_num_samples(X))
        except (ValueError, LookupError, TypeError, pl.exceptions.ColumnNotFoundError):
            raise InputError(f"`by={self.by!r}` must name one column of a data frame or a dense array.") from None
        return np.array([cell if _is_filled(cell) else None for cell in cells.tolist()], dtype=object)


def _places(members: Any, levels: list[Any]) -> Integers:
    """Each row's position in `levels`, or -1."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([places.get(member, -1) for member in members], dtype=np.int64)


def _is_filled(cell: Any) -> bool:
    """NaN, NaT and pandas' NA are not equal to themselves."""
    return isinstance(same := cell == cell, bool | np.bool_) and bool(same)
