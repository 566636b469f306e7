"""Asking a model, and reading whatever it returns."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.robustness._boosters import BoostedTrees
from suffice.robustness._calls import Caller, Reply, WrongShape, as_output, described
from suffice.stats._arrays import Booleans, Floats
from suffice.tables._labels import label_key

_PASS_MARK = 0.5


@dataclass(frozen=True)
class Predictions:
    values: Floats
    """Measurements, or positions among the labels (-1 for no known label). NaN where the model failed."""
    scores: Floats | None = None
    """Rows by labels, where the model gives probabilities or other scores. In one column: grades, or the top score."""
    unanswered: Booleans | None = None
    """The failed rows that are no fault of the model's."""

    @property
    def failed(self) -> Booleans:
        return np.isnan(self.values)

    def take(self, rows: Any) -> "Predictions":
        scores, unanswered = (None if part is None else part[rows] for part in (self.scores, self.unanswered))
        return Predictions(self.values[rows], scores, unanswered)

    def copy(self) -> "Predictions":
        return self.take(np.arange(len(self.values)))

    def put(self, rows: Any, answers: "Predictions") -> None:
        self.values[rows] = answers.values
        if self.scores is not None:
            self.scores[rows] = answers.scores
        if self.unanswered is not None:
            self.unanswered[rows] = False if answers.unanswered is None else answers.unanswered

    @property
    def answered(self) -> Booleans:
        return np.ones(len(self.values), dtype=bool) if self.unanswered is None else ~self.unanswered


@dataclass(frozen=True)
class Grader:
    """A user's function of (target, answer), which may itself cost money, and so sees no pair twice."""

    function: Callable[[Any, Any], Any]
    _grades: dict[str, float] = field(default_factory=dict)

    def grade(self, target: Any, answer: Any) -> float:
        if (key := repr((target, answer))) not in self._grades:
            try:
                grade = float(self.function(target, answer))
            except Exception as error:
                raise InputError(f"--scorer failed on the answer {quoted(answer)}: {described(error)}.") from error
            if not 0 <= grade <= 1:
                raise InputError(f"--scorer returned {grade:g}. Return True or False, or a score from 0 to 1.")
            self._grades[key] = grade
        return self._grades[key]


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
    classes: Sequence[Any] | None = None
    """The label of each column of scores, where that had to be worked out."""
    keeps_top_only: bool = False
    """Whether only the most likely label's score is kept, to save memory."""
    grader: Grader | None = None
    vocabulary: dict[Any, tuple[int, Any]] | None = None
    """While a model's labels are still being collected: each answer so far and its code, by its key."""
    caller: Caller = field(default_factory=Caller, compare=False)

    @property
    def predicts_scores(self) -> bool:
        """Whether the model's plain answer is a score, and no label."""
        return self.output != "values" and self._scoring == "predict"

    def nothing(self, rows: int) -> Predictions:
        width = 1 if self.grader or self.keeps_top_only else 0 if self.output == "values" else len(self.labels)
        scores = np.full((rows, width), np.nan) if width else None
        return Predictions(np.full(rows, np.nan), scores, np.zeros(rows, dtype=bool))

    def reply(self, method: str, build: Callable[[], Any]) -> Reply:
        return self.caller.ask(method, lambda table: self._call(method, table), build)

    def _call(self, method: str, table: Any) -> Any:
        names = getattr(self.model, "feature_names_in_", None)
        held = list(getattr(table, "column_names" if _is_arrow(table) else "columns", ()))
        if names is not None and held != list(names) and set(names) <= set(held):
            table = table.select(list(names)) if _is_arrow(table) else table[list(names)]
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # Odd input is the point; a model's complaints would only repeat.
            return as_output(getattr(self.model, method, self.model)(table))

    @property
    def _scoring(self) -> str:
        return next((name for name in ("predict_proba", "decision_function") if hasattr(self.model, name)), "predict")

    def ask(self, build: Any, rows: int, references: Any = None) -> Predictions:
        """`build` makes a fresh table for each call. Whatever the model raises is passed on."""
        replies = [self.reply("predict" if self.output == "values" else self._scoring, build)]
        if self.grader:
            answers = self._graded(self.grader, replies[0], references)
        elif self.output == "values":
            answers = Predictions(self._values(replies[0].output, rows))
        else:
            scores = self._scores(replies[0].output, rows)
            replies += [self.reply("predict", build)] if self.output == "both" else []
            values = self._values(replies[1].output, rows) if self.output == "both" else self._decided(scores)
            failed = np.isnan(values) | ~np.isfinite(scores).all(axis=1)
            values[failed], scores[failed] = np.nan, np.nan
            answers = Predictions(values, scores.max(axis=1, keepdims=True) if self.keeps_top_only else scores)
        gaps = [reply.unanswered for reply in replies if reply.unanswered is not None]
        if not np.any(gaps):
            return answers
        unanswered = np.any(gaps, axis=0)
        answers.put(unanswered, self.nothing(int(unanswered.sum())))
        return replace(answers, unanswered=unanswered)

    def _graded(self, grader: Grader, reply: Reply, references: Any) -> Predictions:
        """An answer that is good enough counts as the one label, and any other as none."""
        grades = np.full(len(references), np.nan)
        for row, (target, answer) in enumerate(zip(references, reply.output.tolist(), strict=True)):
            if answer is not None and answer == answer and (reply.unanswered is None or not reply.unanswered[row]):
                grades[row] = grader.grade(target, answer)
        is_right = grades > (_PASS_MARK if self.threshold is None else self.threshold)
        return Predictions(np.where(np.isnan(grades), np.nan, is_right - 1.0), grades[:, None])

    def plain_output(self, build: Any, rows: int) -> Any:
        """What `predict` returns, if it has an entry for each row."""
        try:
            plain = self.reply("predict", build).output
            if plain.shape[:1] != (rows,) or plain.ndim > 2:
                raise WrongShape(f"the shape {plain.shape} for {rows:,} rows")
        except WrongShape as error:
            raise self._wrong_shape(str(error)) from error
        return plain

    def _wrong_shape(self, what: str) -> InputError:
        return InputError(
            f"The model {quoted(self.name)} returned {what}. Return one prediction for each row, or for classes a row "
            "of probabilities. If it takes a list of texts, name their column with --features."
        )

    def settled(self, build: Any, rows: int, plain: Any = None) -> "ModelAdapter":
        """Look at what the model returns for some rows on which it works."""
        plain = self.plain_output(build, rows) if plain is None else plain
        if self.grader:
            return self
        if plain.ndim > 1 and not self.labels:
            raise self._wrong_shape(f"the shape {plain.shape} for {rows:,} rows")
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
            scores = self._scores(self.reply(self._scoring, build).output if has_method else plain, rows)
        except (ValueError, TypeError, KeyError):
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
                "--metric mae. For generated answers, give --scorer."
            )

    def _values(self, output: Any, rows: int) -> Floats:
        if output.shape != (rows,):
            raise ValueError(f"the model returned the shape {output.shape} for {rows} rows")
        if (words := self.vocabulary) is not None:
            given = [None if value != value else value for value in output.tolist()]
            codes = [None if v is None else words.setdefault(label_key(v), (len(words), v))[0] for v in given]
            return np.array(codes, dtype=float)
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
        classes = self.classes or getattr(self.model, "classes_", None)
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
        places = {key: place for place, key in enumerate(keys)}
        scores[:, [places[key] for key in order]] = output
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
    is_known = isinstance(last, BoostedTrees) or module.startswith(("sklearn.", "xgboost.", "lightgbm."))
    return is_known and not is_exception
