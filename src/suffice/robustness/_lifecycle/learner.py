"""Fitting the user's model again, on any rows."""

import inspect
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.robustness._adapter import ModelAdapter, Predictions
from suffice.robustness._dataset import Dataset
from suffice.robustness._models import described, load_object
from suffice.robustness._options import BUILT_IN
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Floats
from suffice.stats._encoding import column_encoder

ROWS_TO_SETTLE = 200


class CannotFit(Exception):
    """`kind` is 'one-class' or 'refit-failed'."""

    def __init__(self, kind: str, cause: str = "") -> None:
        super().__init__(kind, cause)
        self.kind, self.cause = kind, cause


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor

    @property
    def model(self) -> Any:
        return self.predictor.adapter.model

    def answer(self, sample: Sample) -> Predictions:
        """Rows on which the model raises or returns NaN come back as failed."""
        predictor = self.predictor
        answers = predictor.answer(sample)
        if predictor.adapter.labels and (answers.values == -1).any():
            # Probabilities that were all 0 or 1 on the training rows were taken for labels.
            with suppress(Exception):
                usable = sample.take(np.flatnonzero(~answers.failed))
                adapter = predictor.adapter.settled(lambda: predictor.dataset.build(usable), len(usable))
                return predictor.with_adapter(adapter).answer(sample)
        return answers


@dataclass(frozen=True)
class Learner:
    recipe: Any
    """An estimator to copy, or a function from inputs and targets to a fitted model."""
    dataset: Dataset
    threshold: float | None
    seed: int

    def fit(self, sample: Sample, weights: Floats | None = None) -> Fitted:
        """Raises CannotFit."""
        labels = self.dataset.labels
        if not len(sample) or (labels and np.ptp(sample.truth) == 0):
            raise CannotFit("one-class")
        if weights is not None and self._weight_name is None:
            sample, weights = sample.take(_resampled(weights, self.seed)), None
        targets = np.array(labels)[sample.truth.astype(int)] if labels else sample.truth.copy()
        extra = {} if weights is None else {str(self._weight_name): weights / weights.mean()}
        witness = sample.take(slice(-ROWS_TO_SETTLE, None))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # They would repeat at every refit.
                model = self._fitted(self.dataset.build(sample), targets, extra)
            adapter = ModelAdapter("the model", model, labels, self.threshold)
            adapter = adapter.settled(lambda: self.dataset.build(witness), len(witness))
        except InputError as error:
            raise CannotFit("refit-failed", str(error)) from error
        except (Exception, SystemExit) as error:
            raise CannotFit("refit-failed", described(error)) from error
        return Fitted(Predictor(adapter, self.dataset, adapter.nothing(0)))

    def _fitted(self, inputs: Any, targets: Any, extra: dict[str, Floats]) -> Any:
        if not hasattr(self.recipe, "fit"):
            return self.recipe(inputs, targets, **extra)
        from sklearn.base import clone

        model = clone(self.recipe, safe=False)
        if hasattr(model, "get_params"):
            unseeded = [
                name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
            ]
            model.set_params(**dict.fromkeys(unseeded, self.seed % 2**32))
        model.fit(inputs, targets, **extra)
        return model

    @property
    def _weight_name(self) -> str | None:
        last, prefix = self.recipe, ""
        while hasattr(last, "steps"):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        takes_weights = "sample_weight" in inspect.signature(getattr(last, "fit", last)).parameters
        return f"{prefix}sample_weight" if takes_weights else None


def _resampled(weights: Floats, seed: int) -> Any:
    """For a model that takes no weights: each row is kept with a chance in proportion to its weight."""
    return np.flatnonzero(np.random.default_rng(seed).random(len(weights)) * weights.max() <= weights)


def load_recipe(given: Any) -> Any:
    if isinstance(given, str) and given in BUILT_IN:
        return given
    recipe = load_object(given)
    recipe = recipe() if isinstance(recipe, type) and hasattr(recipe, "fit") else recipe
    if hasattr(recipe, "fit"):
        return recipe
    try:
        inspect.signature(recipe).bind(None, None)
    except (TypeError, ValueError):
        raise InputError(
            f"The model {quoted(getattr(recipe, '__name__', given))} cannot be retrained. Give an estimator with "
            "fit(), a function that takes inputs and targets and returns a fitted model, or linear or boosting."
        ) from None
    return recipe


def built_in(name: str, dataset: Dataset) -> Any:
    """A plain model that copes with text and empty cells."""
    from sklearn import ensemble, linear_model, pipeline

    features, places = dataset.clean.features, {name: place for place, name in enumerate(dataset.native.names)}
    encoder = column_encoder(
        numbers=[places[name] for name in features if features[name].kind != "text"],
        categories=[places[name] for name in features if features[name].kind == "text"],
        scaling="bins" if name == "boosting" else "standard",
    )
    if name == "linear":
        last = linear_model.LogisticRegression(max_iter=300) if dataset.labels else linear_model.Ridge(1e-3)
    else:
        kind = ensemble.HistGradientBoostingClassifier if dataset.labels else ensemble.HistGradientBoostingRegressor
        last = kind(max_iter=50, learning_rate=0.2, early_stopping=False)
    return pipeline.make_pipeline(encoder, last)
