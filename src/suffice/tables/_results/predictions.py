"""From predictions and true labels to a score for each item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, pluralize, quoted
from suffice.tables._columns import label_key, typed_columns, typing_findings
from suffice.tables._results.columns import Reader
from suffice.tables._results.request import Layout
from suffice.tables._results.shapes import Floats, Predictions

METRICS = ("accuracy", "f1", "auc", "log-loss", "brier", "mae", "rmse", "cost")
LOSSES = ("log-loss", "brier", "mae", "rmse", "cost")
_SPELLINGS = {"acc": "accuracy", "roc-auc": "auc", "auroc": "auc", "logloss": "log-loss"}
_SUREST = 1e-15


def read_predictions(reader: Reader, truth: str, names: Sequence[str], layout: Layout) -> tuple[Predictions, str]:
    """The predictions in these columns, row by row, and the metric to score them by."""
    metric = _metric(layout)
    everything = [truth, *names]
    measured = everything if metric in ("mae", "rmse") else ()
    columns = typed_columns(reader.table, everything, numbers=measured, lenient=everything)
    reader.findings += typing_findings(columns)
    cells = reader.table.frame.select(column.values.alias(str(place)) for place, column in enumerate(columns))
    actual, *predicted = cells.collect().iter_columns()
    labels = actual.unique().sort().to_list()
    if actual.dtype.is_numeric() and set(labels) <= {0, 1}:
        labels = [0, 1]
    if measured or (metric is None and len(labels) > 2 and any(map(_has_fractions, [actual, *predicted]))):
        values = reader.numbers(everything)
        made = Predictions(values[:, 0], (), values[:, 1:], False)
    else:
        labels = _positive_last(labels, layout, columns[0].spelling)
        codes = _codes(actual, labels)
        for name, own in zip(names, predicted, strict=True):
            if own.dtype == pl.String and len(labels) == 2 and _mostly_fractions(own, labels):
                reader.numbers([name])  # Refuses the word among the scores, and says where it is.
        are_scores = [_are_scores(column, labels, metric) for column in predicted]
        pairs = list(zip(predicted, are_scores, strict=True))
        values = np.column_stack([own.cast(pl.Float64) if scores else _codes(own, labels) for own, scores in pairs])
        reader.check_finite(values, names)
        _check_some_match(reader, values, names, truth)
        if unknown := int((values[:, ~np.array(are_scores)] == -1).sum()):
            message = f"In {pluralize(unknown, 'prediction')}, the label is one that no item has."
            if metric in ("auc", "log-loss", "brier"):
                raise InputError(f"{message} For {metric}, give scores, or leave those cells empty.")
            reader.findings.append(
                Finding("unknown-labels", f"{message} That is wrong: check the spelling.", "warning")
            )
        written = [columns[0].label(label) for label in labels]
        if layout.positive and len(labels) > 2 and (any(are_scores) or metric not in (None, "accuracy", "cost")):
            last = len(labels) - 1
            codes, written = (codes == last).astype(float), [f"not {written[-1]}", written[-1]]
            values = np.where(np.array(are_scores) | np.isnan(values), values, values == last)
        threshold = 0.5 if layout.threshold is None else layout.threshold
        made = Predictions(codes, tuple(written), values, any(are_scores), threshold)
    chosen = metric or default_metric(made)
    check_fits(made, chosen, layout.threshold is not None)
    reader.findings += _notes(made, chosen, layout)
    return made, chosen


def default_metric(made: Predictions) -> str:
    if not made.labels:
        return "mae"
    return "auc" if made.are_scores and not _are_probabilities(made.values) else "accuracy"


def check_fits(made: Predictions, metric: str, has_threshold: bool) -> None:
    if (metric in ("mae", "rmse")) == bool(made.labels):
        raise InputError(f"--metric {metric} does not fit these labels.")
    if (made.are_scores or metric in ("auc", "log-loss", "brier")) and len(made.labels) != 2:
        raise InputError(
            f"Scores or probabilities, and so auc, log-loss and brier, need two true labels, not {len(made.labels):,}. "
            "Give --positive to set one against the rest, or --metric mae for measurements."
        )
    needs_probabilities = metric in ("log-loss", "brier") or (metric != "auc" and not has_threshold)
    if made.are_scores and needs_probabilities and not _are_probabilities(made.values):
        raise InputError(
            f"The predictions lie outside 0 to 1, so {metric} cannot be computed. Give probabilities, "
            "--metric auc, or for accuracy, f1 and cost a --threshold."
        )


def item_values(made: Predictions, metric: str, miss_cost: Any = None) -> Floats:
    """Each prediction's score, or NaN if there is none."""
    truth = made.truth[:, None]
    if metric in ("mae", "rmse", "brier"):
        return np.asarray(np.abs(made.values - truth) ** (1 if metric == "mae" else 2))
    if metric == "log-loss":
        return np.asarray(-np.log(np.clip(np.where(truth == 1, made.values, 1 - made.values), _SUREST, 1)))
    right = np.where(np.isnan(made.values), np.nan, made.classes == truth)
    return (1 - right) * label_costs(made, miss_cost)[made.truth.astype(int), None] if metric == "cost" else right


def label_costs(made: Predictions, miss_cost: Any) -> Floats:
    costs = np.ones(len(made.labels))
    for label, cost in (miss_cost or {}).items():
        costs[_position(label, made.labels, "--miss-cost")] = cost
    return costs


def _metric(layout: Layout) -> str | None:
    if layout.metric is None:
        return "cost" if layout.miss_cost else None
    name = layout.metric.lower().replace("_", "-").replace(" ", "-")
    if (name := _SPELLINGS.get(name, name)) not in METRICS:
        hint = did_you_mean(name, METRICS)
        raise InputError(f"There is no metric {quoted(layout.metric)}.{hint} There are: {join_names(METRICS, 10)}.")
    return name


def _position(label: str, labels: Sequence[Any], option: str) -> int:
    known = [label_key(own) for own in labels]
    if label_key(label) not in known:
        raise InputError(f"{option}: no item has the label {quoted(label)}. There are: {join_names(labels)}.")
    return known.index(label_key(label))


def _positive_last(labels: list[Any], layout: Layout, spelling: tuple[Any, Any] | None) -> list[Any]:
    if layout.positive:
        labels.append(labels.pop(_position(layout.positive[0], spelling or labels, "--positive")))
    return labels


def _codes(column: pl.Series, labels: Sequence[Any]) -> Floats:
    exact = {label: code for code, label in enumerate(labels)}
    loose = {label_key(label): code for code, label in enumerate(labels)}
    seen = column.drop_nulls().unique()
    codes = [float(exact.get(value, loose.get(label_key(value), -1))) for value in seen]
    return column.replace_strict(seen, codes, default=None, return_dtype=pl.Float64).to_numpy()


def _has_fractions(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool((column != column.round()).any())


def _mostly_fractions(words: pl.Series, labels: Sequence[Any]) -> bool:
    numbers = words.filter(_codes(words, labels) == -1).str.replace(",", ".").cast(pl.Float64, strict=False)
    return 2 * numbers.count() > len(numbers) and _has_fractions(numbers)


def _are_scores(column: pl.Series, labels: Sequence[Any], metric: str | None) -> bool:
    if not column.dtype.is_numeric():
        return False
    values = set(column.drop_nulls().unique())
    if values <= set(map(label_key, labels)):
        return False
    return _has_fractions(column) or metric == "auc" or (len(labels) == 2 and values <= {0, 1})


def _are_probabilities(values: Floats) -> bool:
    return not ((values < 0) | (values > 1)).any()


def _check_some_match(reader: Reader, values: Floats, names: Sequence[str], truth: str) -> None:
    for name, column in zip(names, values.T, strict=True):
        if (column == -1).any() and ((column == -1) | np.isnan(column)).all():
            raise InputError(
                f"{reader.table.name}: no value of {quoted(name)} is a label of {quoted(truth)}. Spell the labels "
                "alike, or name the columns of predictions with --models."
            )


def _notes(made: Predictions, metric: str, layout: Layout) -> list[Finding]:
    notes = []
    if layout.metric is None and not layout.miss_cost:
        notes.append(Finding("metric-chosen", f"The metric is {metric}. --metric chooses another."))
    if len(made.labels) == 2 and not layout.positive and (made.are_scores or metric == "f1"):
        message = "The label that sorts last is taken as the positive one. --positive chooses the other."
        level: Any = "warning" if isinstance(label_key(made.labels[1]), str) else "info"
        notes.append(Finding("positive-label", message, level, examples=(format_value(made.labels[1]),)))
    if metric in ("auc", "log-loss", "brier") and not made.are_scores:
        message = f"The predictions are labels, but {metric} is about scores or probabilities. Give those."
        notes.append(Finding("hard-labels", message, "warning"))
    if metric == "log-loss" and (np.abs(made.values - made.truth[:, None]) == 1).any():
        message = f"Some predictions are certain and wrong, so their loss is infinite. They count as {_SUREST:g} off."
        notes.append(Finding("infinite-loss", message, "warning"))
    return notes
