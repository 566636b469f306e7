"""What the learners share."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import Assessment
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.scores import Linear, ScoreRule
from suffice.stats._arrays import Booleans, Floats, Integers

_FOLDS = 5
_MOST_RULES = 500
_ABSENT = -30.0
"""The log-odds of an action that the fitting rows lack."""


@dataclass(frozen=True)
class Learned:
    """A nested list of rules, and how its recipe did on fitting rows that it had not seen."""

    rule: FiberRule | ScoreRule
    thresholds: Floats
    out_of_fold: Assessment
    pilot_codes: Integers

    def assess(self, rows: LabelledData) -> Assessment:
        if isinstance(self.rule, FiberRule):
            return self.rule.assess(rows.actions, rows.evidence)
        return self.rule.assess(rows.inputs, rows.evidence)


def folds(rows: int) -> Iterator[Booleans]:
    """The held-out rows of each fold, for rows that are in random order."""
    return (np.arange(rows) % _FOLDS == fold for fold in range(min(_FOLDS, rows)))


def log_losses(proba: Floats, codes: Integers) -> Floats:
    return np.asarray(-np.log(np.maximum(proba[np.arange(len(codes)), codes], 1e-4)))


def rounded(values: Any) -> Any:
    return np.vectorize(lambda value: float(f"{value:.9g}"), otypes=[float])(values).tolist()


def fit_linear(features: Floats, codes: Integers, actions: int, counts: Floats | None = None) -> Linear:
    present = np.unique(codes)
    weights, intercepts = np.zeros((actions, features.shape[1])), np.full(actions, _ABSENT)
    intercepts[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # A poor fit costs power, never validity.
            model = LogisticRegression(max_iter=200).fit(features, codes, sample_weight=counts)
        fitted = present[-len(model.coef_) :]
        weights[fitted], intercepts[fitted] = model.coef_, model.intercept_
    return Linear(weights=rounded(weights), intercepts=rounded(intercepts))


def thresholds_between(error_probability: Floats) -> Floats:
    """Up to a few hundred cuts between the scores, evenly spread over the rows, and last the rule for all."""
    distinct = below = np.unique(error_probability)
    if len(distinct) > _MOST_RULES:
        below = np.unique(np.quantile(error_probability, np.linspace(0, 1, _MOST_RULES), method="lower"))
    above = np.append(distinct, 2.0)[np.searchsorted(distinct, below, side="right")]
    return np.append((below + above)[:-1] / 2, 1.0)
