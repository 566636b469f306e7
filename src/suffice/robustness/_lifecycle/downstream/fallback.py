"""The answers that a case gets without a reviewer."""

import math
import numbers
import os
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.robustness._adapter import ModelAdapter
from suffice.robustness._dataset import Dataset
from suffice.robustness._lifecycle.stream import Stream
from suffice.robustness._models import load_object
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Floats, Integers
from suffice.tables._columns import label_key

_ROWS_TO_SETTLE = 200


def fallback_answers(given: Any, stream: Stream, dataset: Dataset, own: Floats, rows: Integers) -> tuple[str, Floats]:
    """The rule's name, and its answers for these rows in service. `own` holds the model's, NaN where there is none."""
    given = "majority" if given is None else given
    truth = stream.sample.truth
    # As of a case's arrival: by the time that it expires, its own label might be among the known ones.
    latest = np.maximum(stream.start, stream.start + rows - stream.delay) - 1
    word = given if isinstance(given, str) else None
    if word == "model":
        return "model", own[rows]
    if word == "last":
        return "last", truth[latest]
    if word in ("majority", "mean") and not dataset.labels:
        return "mean", truth.cumsum()[latest] / (latest + 1)
    if word == "majority":
        return "majority", _majority(truth, latest)
    if (constant := _constant(given, dataset.labels)) is not None:
        return "constant", np.full(len(rows), constant)
    return "rule", _ruled(_rule(given, dataset.labels), stream, dataset, stream.service.take(rows))


def _majority(truth: Floats, latest: Integers) -> Floats:
    """A tie goes to the first label."""
    best, most = np.zeros(len(latest)), np.zeros(len(latest))
    for label in np.unique(truth):
        seen = np.searchsorted(np.flatnonzero(truth == label), latest, side="right")
        best[seen > most] = label
        most = np.maximum(most, seen)
    return best


def _constant(given: Any, labels: tuple[Any, ...]) -> float | None:
    if not isinstance(given, str | numbers.Real | np.bool_):
        return None
    key, keys = label_key(given), list(map(label_key, labels))
    if labels:
        return float(keys.index(key)) if key in keys else None
    return key if isinstance(key, float) and math.isfinite(key) and abs(key) < 1e100 else None


def _rule(given: Any, labels: tuple[Any, ...]) -> Any:
    is_code = isinstance(given, os.PathLike) or (isinstance(given, str) and ":" in given)
    rule = load_object(given) if is_code else given
    if isinstance(rule, type) or not (callable(rule) or hasattr(rule, "predict")):
        constant = f"a label ({join_names(list(map(quoted, labels)), 4)})" if labels else "a finite number"
        raise InputError(
            f"--fallback cannot be {quoted(given)}. Give majority, last, model, {constant}, or a function as "
            "module:name."
        )
    return rule


def _ruled(rule: Any, stream: Stream, dataset: Dataset, cases: Sample) -> Floats:
    asker = ModelAdapter("--fallback", rule, dataset.labels)
    witness = stream.sample.take(slice(min(stream.start, _ROWS_TO_SETTLE)))
    try:
        asker = asker.settled(lambda: dataset.build(witness), len(witness))
    except InputError:
        raise
    except (Exception, SystemExit):
        pass  # It may fail on only some rows, and those are counted.
    if not len(cases):
        return np.zeros(0)
    predictor = Predictor(asker, dataset, asker.nothing(0))
    values = predictor.answer(cases).values
    if np.isnan(values).all() and predictor.answer(witness).failed.all():
        raise InputError(
            f"The --fallback rule answered no row ({predictor.usage.error or 'only empty values'}). It must take a "
            "table of inputs and return one answer for each row."
        )
    return values
