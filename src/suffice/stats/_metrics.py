"""Every metric, for every verb. A new one is one `Metric` in `METRICS`.

Predictions are items by columns, with a column for each model. What they hold is the metric's `needs`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._base._named_function import NamedFunction
from suffice.stats import _classification as classification
from suffice.stats._arrays import Floats, Integers
from suffice.stats._jackknife import jackknife_influence
from suffice.stats._means import Estimate, mean_estimate

Needs = Literal["classes", "scores", "probabilities", "measurements", "any"]
"""Classes are positions among the labels, or -1 for none of them. Scores and probabilities are those of the last of
two labels; probabilities may instead have a third axis, over all labels. A user's function takes any, until fitted."""
SUREST = 1e-15
"""Log loss counts no probability as smaller."""


@dataclass(frozen=True)
class Target:
    """The truth that predictions are scored against: measurements, or positions in `labels`."""

    values: Floats
    labels: tuple[Any, ...] = ()
    costs: Floats | None = None
    """What an error on each label costs, if not 1."""

    @property
    def column(self) -> Floats:
        return self.values[:, None]

    def take(self, rows: Any) -> "Target":
        return replace(self, values=self.values[rows])


Formula = Callable[[Target, Floats], Floats]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """The mean of `per_item`, or the root of that mean, or else a `statistic` of all items together."""

    name: str
    aliases: tuple[str, ...] = ()
    needs: Needs
    greater_is_better: bool
    bounds: tuple[float, float] = (0.0, math.inf)
    per_item: Formula | None = None
    is_root: bool = False
    statistic: Formula | None = None
    influence: Formula | None = None
    """Each item's pull on the statistic, whose mean has the statistic's variance. Without it, the jackknife's."""
    best_constant: Callable[[Target], float] | None = None
    """The best prediction that ignores the item."""
    function: Callable[..., Any] | None = None
    """The user's function, if that is where the formula comes from."""

    @property
    def is_loss(self) -> bool:
        return not self.greater_is_better

    @property
    def is_itemwise(self) -> bool:
        """Whether the items' values are all that it takes, so that repeats of an item can be averaged."""
        return self.statistic is None

    @property
    def is_mean(self) -> bool:
        return self.is_itemwise and not self.is_root

    @property
    def is_share(self) -> bool:
        return self.bounds == (0, 1)

    @property
    def needs_scores(self) -> bool:
        return self.needs in ("scores", "probabilities")

    def upper_bound(self, target: Target) -> float | None:
        """The top of a range that starts at 0, if the metric has one on this target."""
        if self.name == COST.name:
            return 1.0 if target.costs is None else float(target.costs.max()) or 1.0
        if self.name == BRIER.name and len(target.labels) != 2:
            return 2.0
        return self.bounds[1] if self.bounds[0] == 0 and math.isfinite(self.bounds[1]) else None

    def fitted_to(self, target: Target, *, has_scores: bool) -> "Metric":
        """A user's function, once it is known what it gets and returns. Any other metric is returned as it is."""
        if self.function is None:
            return self
        given: Needs = "measurements" if not target.labels else "scores" if has_scores else "classes"
        needs = given if self.needs == "any" else self.needs
        formula = _FunctionFormula(self.function, self.name, needs)
        if formula.is_per_item(target):
            return replace(self, needs=needs, per_item=formula.per_item)
        return replace(self, needs=needs, statistic=formula.statistic)

    def item_values(self, target: Target, predicted: Floats, classes: Floats | None = None) -> Floats:
        """Each prediction's value, or NaN if there is none.

        A statistic has no value for one item. Whether the class is right, or how far off a measurement is, stands in
        for it, in the metric's direction. Give `classes` where `predicted` holds scores.
        """
        if self.per_item is not None:
            return self.per_item(target, predicted)
        if not target.labels:
            return _absolute_error(target, predicted) * (1 if self.is_loss else -1)
        right = _is_right(target, predicted if classes is None else classes)
        return 1 - right if self.is_loss else right

    def inputs(self, target: Target, predicted: Floats) -> Floats:
        """What `score`, `contributions` and `estimate` take: the items' values if they suffice, else predictions."""
        return self.item_values(target, predicted) if self.is_itemwise else predicted

    def score(self, target: Target, inputs: Floats) -> Floats:
        """One value for each column."""
        if self.statistic is not None:
            return self.statistic(target, inputs)
        return np.asarray(np.sqrt(inputs.mean(axis=0)) if self.is_root else inputs.mean(axis=0))

    def contributions(self, target: Target, inputs: Floats, clusters: Integers | None = None) -> Floats:
        """Items by columns. A column's mean is its score, and varies as the score does. NaN if that is unknown."""
        if self.is_mean:
            return inputs
        scores = self.score(target, inputs)
        if self.is_root:
            return np.asarray((inputs - scores**2) / (2 * np.where(scores > 0, scores, np.inf)) + scores)
        if self.influence is not None:
            return self.influence(target, inputs) + scores
        columns = [self._jackknife(target, inputs[:, [column]], clusters) for column in range(inputs.shape[1])]
        return np.column_stack(columns) + scores

    def estimate(
        self, target: Target, inputs: Floats, clusters: Integers | None = None, contributions: Floats | None = None
    ) -> Estimate:
        """From one column of inputs, without that axis. Give its `contributions` if they are at hand."""
        if self.is_root:
            mean = mean_estimate(inputs, clusters)
            return replace(mean, value=math.sqrt(mean.value), is_root=True)
        if self.is_mean:
            return mean_estimate(inputs, clusters, upper_bound=self.upper_bound(target))
        value = float(self.score(target, inputs[:, None])[0])
        if contributions is None:
            contributions = self.contributions(target, inputs[:, None], clusters)[:, 0]
        if np.isnan(contributions).any():
            return Estimate(value)
        if not (self.is_share and target.labels):
            return replace(mean_estimate(contributions, clusters), value=value)
        fewest = self.rarest_label(target, clusters)
        share = classification.share_estimate(value, contributions, target.values, len(target.labels), fewest, clusters)
        if self.name == AUC.name:
            counts = classification.effective_label_counts(target.values, contributions, clusters)
            return replace(share, label_counts=counts)
        return replace(share, bias=float(self.bias(target, inputs[:, None], clusters)[0]))

    def bias(self, target: Target, inputs: Floats, clusters: Integers | None = None) -> Floats:
        """How far each column's score is expected to lie above the truth, where that is no small matter."""
        if self.name == F1_MACRO.name or (self.name == F1.name and len(target.labels) > 2):
            return classification.macro_f1_bias(target.values, inputs, len(target.labels), clusters)
        return np.zeros(inputs.shape[1])

    def rarest_label(self, target: Target, clusters: Integers | None) -> int:
        """How many independent units hold the rarest of the labels that the metric rests on."""
        only_positive = self.name == F1.name and len(target.labels) == 2
        return classification.rarest_label(target.values, clusters, only_positive=only_positive)

    def _jackknife(self, target: Target, column: Floats, clusters: Integers | None) -> Floats:
        def statistic(rows: Integers) -> float:
            try:
                return float(self.score(target.take(rows), column[rows])[0])
            except InputError:  # A resample can lack a label.
                return math.nan

        kinds = None
        if self.needs == "classes":
            kinds = (target.values * (len(target.labels) + 1) + column[:, 0]).astype(np.int64)
        return jackknife_influence(statistic, len(column), clusters, kinds)


def _is_right(target: Target, classes: Floats) -> Floats:
    return np.where(np.isnan(classes), np.nan, classes == target.column)


def _error_cost(target: Target, classes: Floats) -> Floats:
    wrong = 1 - _is_right(target, classes)
    return wrong if target.costs is None else wrong * target.costs[target.column.astype(int)]


def _absolute_error(target: Target, predicted: Floats) -> Floats:
    return np.asarray(np.abs(predicted - target.column))


def _squared_error(target: Target, predicted: Floats) -> Floats:
    return np.asarray((predicted - target.column) ** 2)


def _proba_of_truth(target: Target, proba: Floats) -> Floats:
    if proba.ndim == 2:
        return np.where(target.column == 1, proba, 1 - proba)
    return np.asarray(proba[np.arange(len(proba)), :, target.values.astype(int)])


def _log_loss(target: Target, proba: Floats) -> Floats:
    return np.asarray(-np.log(np.clip(_proba_of_truth(target, proba), SUREST, 1)))


def _brier(target: Target, proba: Floats) -> Floats:
    if proba.ndim == 2:
        return _squared_error(target, proba)
    squares = (proba**2).sum(axis=2) - 2 * _proba_of_truth(target, proba) + 1
    return np.asarray(np.clip(squares, 0, 2) / (2 if len(target.labels) == 2 else 1))


def _auc(target: Target, scores: Floats) -> Floats:
    return classification.auc(target.values, scores)


def _auc_influence(target: Target, scores: Floats) -> Floats:
    return classification.auc_influence(target.values, scores)


def _f1(target: Target, classes: Floats, macro: bool = False) -> Floats:
    return classification.f1(target.values, classes, len(target.labels), macro)


def _f1_influence(target: Target, classes: Floats, macro: bool = False) -> Floats:
    return classification.f1_influence(target.values, classes, len(target.labels), macro)


def _commonest(target: Target) -> float:
    codes = target.values.astype(int)
    return float(np.bincount(codes, None if target.costs is None else target.costs[codes]).argmax())


def _positive_or_commonest(target: Target) -> float:
    return 1.0 if len(target.labels) == 2 else _commonest(target)


def _mean(target: Target) -> float:
    return float(target.values.mean())


def _median(target: Target) -> float:
    return float(np.median(target.values))


ACCURACY = Metric(
    name="accuracy",
    aliases=("acc", "accuracy_score", "f1_micro"),
    needs="classes",
    greater_is_better=True,
    bounds=(0, 1),
    per_item=_is_right,
    best_constant=_commonest,
)
F1 = Metric(
    name="f1",
    aliases=("f1_score",),
    needs="classes",
    greater_is_better=True,
    bounds=(0, 1),
    statistic=_f1,
    influence=_f1_influence,
    best_constant=_positive_or_commonest,
)
F1_MACRO = replace(
    F1,
    name="f1-macro",
    aliases=(),
    statistic=partial(_f1, macro=True),
    influence=partial(_f1_influence, macro=True),
    best_constant=_commonest,
)
AUC = Metric(
    name="auc",
    aliases=("roc_auc", "roc_auc_score", "auroc"),
    needs="scores",
    greater_is_better=True,
    bounds=(0, 1),
    statistic=_auc,
    influence=_auc_influence,
    best_constant=_mean,
)
LOG_LOSS = Metric(
    name="log-loss",
    aliases=("logloss", "neg_log_loss"),
    needs="probabilities",
    greater_is_better=False,
    per_item=_log_loss,
    best_constant=_mean,
)
BRIER = Metric(
    name="brier",
    aliases=("brier_score", "brier_score_loss", "neg_brier_score"),
    needs="probabilities",
    greater_is_better=False,
    bounds=(0, 1),
    per_item=_brier,
    best_constant=_mean,
)
MAE = Metric(
    name="mae",
    aliases=("mean_absolute_error", "neg_mean_absolute_error"),
    needs="measurements",
    greater_is_better=False,
    per_item=_absolute_error,
    best_constant=_median,
)
MSE = Metric(
    name="mse",
    aliases=("mean_squared_error", "neg_mean_squared_error"),
    needs="measurements",
    greater_is_better=False,
    per_item=_squared_error,
    best_constant=_mean,
)
RMSE = replace(MSE, name="rmse", aliases=("root_mean_squared_error", "neg_root_mean_squared_error"), is_root=True)
COST = Metric(name="cost", needs="classes", greater_is_better=False, per_item=_error_cost, best_constant=_commonest)

METRICS = (ACCURACY, F1, F1_MACRO, AUC, LOG_LOSS, BRIER, MAE, MSE, RMSE, COST)


def _spelled_plainly(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def find_metric(name: str) -> Metric | None:
    """The built-in metric with this name or alias, in any case and with - or _."""
    wanted = _spelled_plainly(name)
    return next((m for m in METRICS if wanted in map(_spelled_plainly, (m.name, *m.aliases))), None)


def get_metric(given: str, *, lower_is_better: bool | None = None) -> Metric:
    """The metric that an option names. `lower_is_better` is for a function that does not state its direction."""
    if isinstance(given, NamedFunction):
        return _from_function(given, lower_is_better)
    if (metric := find_metric(given)) is None:
        names = [known.name for known in METRICS]
        raise InputError(
            f"There is no metric {quoted(given)}.{did_you_mean(_spelled_plainly(given), names)} There are: "
            f"{join_names(names, len(names))}. In Python, give any other as a function of (y_true, y_pred)."
        )
    return metric


def sign_findings(given: str) -> list[Finding]:
    """A gate written for scikit-learn's negated losses would pass on any of ours."""
    if not _spelled_plainly(given).startswith("neg-") or (metric := find_metric(given)) is None:
        return []
    message = f"{given} is reported as {metric.name}, without the minus sign: lower is better, in gates too."
    return [Finding("loss-not-negated", message, "warning")]


def _from_function(given: NamedFunction, lower_is_better: bool | None) -> Metric:
    function = given.function
    inner = function.func if isinstance(function, partial) else function
    is_sklearn = (getattr(inner, "__module__", None) or "").startswith("sklearn.metrics.")
    if is_sklearn and inner is function and (built_in := find_metric(given.name)):
        return built_in
    directions = {
        getattr(function, "greater_is_better", None),
        None if lower_is_better is None else not lower_is_better,
    }
    if is_sklearn and given.name.endswith(("_score", "_loss", "_error")):  # Its documented rule for names.
        directions.add(given.name.endswith("_score"))
    directions.discard(None)
    if len(directions) > 1:
        raise InputError(f"The metric {given} is said to be better both when higher and when lower. State it once.")
    if directions not in ({True}, {False}):
        raise InputError(
            f"Is higher better for the metric {given}? Set the function's attribute greater_is_better to True or False."
        )
    needs: Needs = getattr(function, "needs", "any")
    if needs not in get_args(Needs):
        raise InputError(f"The metric {given} needs {quoted(needs)}. Choose from {join_names(get_args(Needs))}.")
    return Metric(
        name=str(given),
        needs=needs,
        greater_is_better=directions == {True},
        bounds=(-math.inf, math.inf),
        function=function,
    )


@dataclass(frozen=True)
class _FunctionFormula:
    """Calls a user's function with labels as the user writes them, and checks what comes back."""

    function: Callable[..., Any]
    name: str
    needs: Needs

    def is_per_item(self, target: Target) -> bool:
        # Halfway probabilities, since the logarithm of a certain one can fail.
        perfect = target.values
        if self.needs in ("scores", "probabilities"):
            count = len(target.labels)
            perfect = (perfect + 0.5) / 2 if count == 2 else (np.eye(count)[perfect.astype(int)] + 1 / count) / 2
        return self._call(target, perfect).ndim == 1

    def per_item(self, target: Target, predicted: Floats) -> Floats:
        values = np.full(predicted.shape[:2], np.nan)
        for place, column in enumerate(predicted.swapaxes(0, 1)):
            if (known := ~np.isnan(column).reshape(len(column), -1).any(axis=1)).any():
                values[known, place] = self._checked(target.take(known), column[known], ndim=1)
        return values

    def statistic(self, target: Target, predicted: Floats) -> Floats:
        return np.array([self._checked(target, column, ndim=0) for column in predicted.swapaxes(0, 1)])

    def _checked(self, target: Target, predicted: Floats, ndim: int) -> Floats:
        values = self._call(target, predicted)
        if values.ndim != ndim:
            raise InputError(f"The metric {self.name} must always return one number, or always one for each item.")
        if not (np.abs(values) < 1e100).all():
            raise InputError(
                f"The metric {self.name} returned a value that is empty or infinite. Return finite numbers."
            )
        return values

    def _call(self, target: Target, predicted: Floats) -> Floats:
        y_true = self._as_labels(target, target.values) if target.labels else target.values.copy()
        y_pred = self._as_labels(target, predicted) if self.needs == "classes" else predicted.copy()
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.function(y_true, y_pred), dtype=float)
        except Exception as error:
            hint = " If it takes labels, set its attribute needs to 'classes'." * (self.needs == "scores")
            raise InputError(
                f"The metric {self.name} failed on predicted {self.needs}: {type(error).__name__}: "
                f"{str(error).rstrip('.')}.{hint}"
            ) from error
        if values.shape not in ((), y_true.shape):
            raise InputError(
                f"The metric {self.name} returned values of shape {values.shape} for {len(y_true):,} items. Return one "
                "number, or one for each item."
            )
        return values

    def _as_labels(self, target: Target, classes: Floats) -> Any:
        if all(isinstance(label, str) for label in target.labels):
            return np.array([*target.labels, ""])[classes.astype(int)]
        if (classes < 0).any():
            raise InputError(f"Some predictions are labels that no item has, which {self.name} cannot be given.")
        return np.array(target.labels)[classes.astype(int)]
