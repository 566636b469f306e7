"""Asking a model, and reading whatever it returns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.stats._arrays import Booleans, Floats
from suffice.tables._labels import label_key


@dataclass(frozen=True)
class Predictions:
    values: Floats
    """Measurements, or positions among the labels (-1 for no known label). NaN where the model failed."""
    scores: Floats | None = None
    """Rows by labels, where the model gives probabilities or other scores."""

    @property
    def failed(self) -> Booleans:
        return np.isnan(self.values)

    def take(self, rows: Any) -> "Predictions":
        return Predictions(self.values[rows], None if self.scores is None else self.scores[rows])

    def copy(self) -> "Predictions":
        return Predictions(self.values.copy(), None if self.scores is None else self.scores.copy())

    def put(self, rows: Any, answers: "Predictions") -> None:
        self.values[rows] = answers.values
        if self.scores is not None:
            self.scores[rows] = answers.scores


@dataclass(frozen=True)
class ModelAdapter:
    """One model, and the way in which its output is read. That is settled once, on clean rows."""

    name: str
    model: Any
    labels: tuple[Any, ...]
    threshold: float | None = None
    output: Literal["values", "scores", "both"] = "values"
    """With 'scores' the decision follows from them, which saves a second call."""
    are_probabilities: bool = False

    @property
    def predicts_scores(self) -> bool:
        """Whether the model's plain answer is a score, and no label."""
        return self.output != "values" and self._scoring == "predict"

    def nothing(self, rows: int) -> Predictions:
        scores = None if self.output == "values" else np.full((rows, len(self.labels)), np.nan)
        return Predictions(np.full(rows, np.nan), scores)

    def raw(self, method: str, table: Any) -> Any:
        names = getattr(self.model, "feature_names_in_", None)
        held = list(getattr(table, "column_names" if _is_arrow(table) else "columns", ()))
        if names is not None and held != list(names) and set(names) <= set(held):
            table = table.select(list(names)) if _is_arrow(table) else table[list(names)]
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # Odd input is the point; a model's complaints would only repeat.
            output = getattr(self.model, method, self.model)(table)
        output = np.asarray(output, dtype=object if isinstance(output, list) and None in output else None)
        return output[:, 0] if output.ndim == 2 and output.shape[1] == 1 else output

    @property
    def _scoring(self) -> str:
        return next((name for name in ("predict_proba", "decision_function") if hasattr(self.model, name)), "predict")

    def ask(self, build: Any, rows: int) -> Predictions:
        """`build` makes a fresh table for each call. Whatever the model raises is passed on."""
        if self.output == "values":
            return Predictions(self._values(self.raw("predict", build()), rows))
        scores = self._scores(self.raw(self._scoring, build()), rows)
        values = self._values(self.raw("predict", build()), rows) if self.output == "both" else self._decided(scores)
        failed = np.isnan(values) | ~np.isfinite(scores).all(axis=1)
        values[failed], scores[failed] = np.nan, np.nan
        return Predictions(values, scores)

    def settled(self, build: Any, rows: int) -> "ModelAdapter":
        """Look at what the model returns for some rows on which it works."""
        plain = self.raw("predict", build())
        if plain.shape[:1] != (rows,) or plain.ndim > 1 + bool(self.labels):
            raise InputError(
                f"The model {quoted(self.name)} returned the shape {plain.shape} for {rows:,} rows. Return one "
                "prediction for each row, or for classes a row of probabilities."
            )
        if not self.labels:
            return self
        keys = set(map(label_key, self.labels))
        if self._scoring == "predict" and plain.ndim == 1:
            seen = {label_key(value) for value in set(plain.tolist()) if value is not None and value == value}
            is_number = all(isinstance(value, float) for value in seen)
            is_score = is_number and (any(value % 1 for value in seen) or (seen <= {0, 1} and not seen <= keys))
            if not is_score and self.threshold is None:
                self._check_labels(seen, keys)
                return self
        return self._settled_scores(build, rows, plain)

    def _settled_scores(self, build: Any, rows: int, plain: Any) -> "ModelAdapter":
        has_method = self._scoring != "predict"
        try:
            scores = self._scores(self.raw(self._scoring, build()) if has_method else plain, rows)
        except (ValueError, TypeError):
            if has_method and self.threshold is None:
                return self  # Scores of another form, such as one for each pair of labels.
            raise InputError(
                f"The model {quoted(self.name)} returned numbers that are neither the target's {len(self.labels):,} "
                "labels nor a score for each. For a regressor, give --metric mae."
            ) from None
        known = scores[np.isfinite(scores).all(axis=1)]
        are_probabilities = self._scoring != "decision_function" and bool(
            (known >= -1e-9).all() and np.allclose(known.sum(axis=1), 1, atol=1e-3)
        )
        if not has_method and plain.ndim == 1 and not are_probabilities and self.threshold is None:
            raise InputError(
                f"The model {quoted(self.name)} returned scores outside 0 to 1. Give --threshold, or --metric mae."
            )
        adapter = replace(self, output="scores", are_probabilities=are_probabilities)
        # A model may have a threshold of its own, as a tuned classifier does.
        if not has_method or self.threshold is not None:
            return adapter
        if _follows_scores(self.model) and np.array_equal(adapter._decided(scores), self._values(plain, rows)):
            return adapter
        return replace(adapter, output="both")

    def _check_labels(self, seen: set[Any], keys: set[Any]) -> None:
        if seen and not seen & keys:
            raise InputError(
                f"The model {quoted(self.name)} predicts {join_names(sorted(map(quoted, seen)), 4)}, but the target "
                f"holds {join_names(list(map(quoted, self.labels)), 4)}. Spell them alike, or for a regressor give "
                "--metric mae."
            )

    def _values(self, output: Any, rows: int) -> Floats:
        if output.shape != (rows,):
            raise ValueError(f"the model returned the shape {output.shape} for {rows} rows")
        if not self.labels:
            values = output.astype(float)
            return np.where(np.abs(values) < 1e100, values, np.nan)
        places = {label_key(label): float(place) for place, label in enumerate(self.labels)}
        listed = output.tolist()
        known = {
            value: np.nan if value is None or value != value else places.get(label_key(value), -1.0)
            for value in set(listed)
        }
        return np.array([known.get(value, np.nan) for value in listed], dtype=float)

    def _scores(self, output: Any, rows: int) -> Floats:
        output = output.astype(float)
        classes: Sequence[Any] | None = getattr(self.model, "classes_", None)
        keys = list(map(label_key, self.labels))
        # By the labels as they are spelt: the keys would put yes and no before every other word.
        in_order = sorted(self.labels, key=lambda label: (isinstance(label, str), label))
        order = list(map(label_key, in_order if classes is None else classes))
        if output.ndim == 1:
            order = keys if classes is None else order
            output = np.column_stack([-output if self._scoring == "decision_function" else 1 - output, output])
        if output.shape != (rows, len(order)):
            raise ValueError(f"the model returned the shape {output.shape} for {rows} rows and {len(order)} labels")
        scores = np.full((rows, len(keys)), -1e300 if self._scoring == "decision_function" else 0.0)
        scores[:, [keys.index(key) for key in order]] = output
        return scores

    def _decided(self, scores: Floats) -> Floats:
        decided = scores.argmax(axis=1) if self.threshold is None else scores[:, -1] > self.threshold
        return np.asarray(decided, dtype=float)


def _is_arrow(table: Any) -> bool:
    return type(table).__module__.startswith("pyarrow")


def _follows_scores(model: Any) -> bool:
    """Whether predict() is known to pick the highest score. Other models are asked for both."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    module, name = type(last).__module__, type(last).__name__
    is_exception = "Threshold" in name or "SVC" in name or "Dummy" in name or hasattr(last, "best_estimator_")
    return module.startswith(("sklearn.", "xgboost.", "lightgbm.")) and not is_exception
