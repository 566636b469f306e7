"""From predictions and true labels to a score for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, pluralize, quoted
from suffice.stats._arrays import Booleans, Floats
from suffice.stats._metrics import ACCURACY, AUC, COST, F1, LOG_LOSS, MAE, SUREST, Metric, get_metric, sign_findings
from suffice.tables._classes import class_findings
from suffice.tables._columns import typed_columns, typing_findings
from suffice.tables._labels import UNKNOWN, label_codes, label_costs, label_key, label_position
from suffice.tables._results.columns import Reader
from suffice.tables._results.options import Layout
from suffice.tables._results.shapes import PredictionMatrix


def read_predictions(
    reader: Reader, truth: str, names: Sequence[str], layout: Layout
) -> tuple[PredictionMatrix, Metric]:
    """The predictions in these columns, row by row, and the metric to score them by."""
    metric = COST if layout.miss_cost else None
    if layout.metric is not None:
        metric = get_metric(layout.metric, lower_is_better=layout.lower_is_better)
    needs, everything = metric.needs if metric else None, [truth, *names]
    measured = everything if needs == "measurements" else ()
    columns = typed_columns(reader.table, everything, numbers=measured, lenient=everything)
    reader.findings += [*typing_findings(columns), *class_findings(columns[0], columns[1:])]
    cells = reader.table.frame.select(column.values.alias(str(place)) for place, column in enumerate(columns))
    actual, *predicted = cells.collect().iter_columns()
    labels = actual.unique().sort().to_list()
    if actual.dtype.is_numeric() and set(labels) <= {0, 1}:
        labels = [0, 1]
    has_fractions = needs is None and any(map(_has_fractions, [actual, *predicted]))
    # A user's function gets numbers as they are, whether they stand for classes or for amounts.
    as_they_are = needs == "any" and actual.dtype.is_numeric() and not layout.positive and layout.threshold is None
    if measured or (len(labels) > 2 and has_fractions) or (as_they_are and labels != [0, 1]):
        values = reader.numbers(everything)
        made = PredictionMatrix(values[:, 0], (), values[:, 1:], False)
    else:
        labels = _positive_last(labels, layout, columns[0].spelling)
        values, are_scores = _classes_or_scores(reader, dict(zip(names, predicted, strict=True)), labels, metric)
        _check_some_match(reader, values, names, truth)
        _check_labels_known(reader, values[:, ~are_scores], metric)
        codes, written = label_codes(actual, labels), [columns[0].label(label) for label in labels]
        is_for_any_labels = metric is None or (metric.needs == "classes" and metric.is_mean and not metric.function)
        if layout.positive and len(labels) > 2 and (are_scores.any() or not is_for_any_labels):
            last = len(labels) - 1
            codes, written = (codes == last).astype(float), [f"not {written[-1]}", written[-1]]
            values = np.where(are_scores | np.isnan(values), values, values == last)
        if layout.positive and metric and metric.function:
            written = [0, 1]  # A function cannot be told which label is the positive one.
        threshold = 0.5 if layout.threshold is None else layout.threshold
        made = PredictionMatrix(codes, tuple(written), values, bool(are_scores.any()), threshold)
    metric = metric or _default_metric(made)
    if metric.needs == "any" and made.labels and layout.threshold is not None:
        metric = replace(metric, needs="classes")
    _check_fits(made, metric, layout.threshold is not None)
    metric = metric.fitted_to(made.target, has_scores=made.are_scores)
    reader.findings += _notes(made, metric, layout)
    return (replace(made, costs=label_costs(made.labels, layout.miss_cost)) if metric is COST else made), metric


def _classes_or_scores(
    reader: Reader, predicted: Mapping[str, pl.Series], labels: Sequence[Any], metric: Metric | None
) -> tuple[Floats, Booleans]:
    """The predictions as numbers, and which of the columns hold scores."""
    for name, column in predicted.items():
        if column.dtype == pl.String and len(labels) == 2 and _mostly_fractions(column, labels):
            reader.numbers([name])  # Refuses the word among the scores, and says where it is.
    are_scores = [_are_scores(column, labels, metric) for column in predicted.values()]
    pairs = zip(predicted.values(), are_scores, strict=True)
    values = np.column_stack(
        [column.cast(pl.Float64) if is_score else label_codes(column, labels) for column, is_score in pairs]
    )
    reader.check_finite(values, list(predicted))
    return values, np.array(are_scores)


def _check_labels_known(reader: Reader, classes: Floats, metric: Metric | None) -> None:
    if unknown := int((classes == UNKNOWN).sum()):
        message = f"In {pluralize(unknown, 'prediction')}, the label is one that no item has."
        if metric and metric.needs_scores:
            raise InputError(f"{message} For {metric.name}, give scores, or leave those cells empty.")
        reader.findings.append(Finding("unknown-labels", f"{message} That is wrong: check the spelling.", "warning"))


def _default_metric(made: PredictionMatrix) -> Metric:
    if not made.labels:
        return MAE
    return AUC if made.are_scores and not _are_probabilities(made.values) else ACCURACY


def _check_fits(made: PredictionMatrix, metric: Metric, has_threshold: bool) -> None:
    if metric.needs != "any" and (metric.needs == "measurements") == bool(made.labels):
        raise InputError(f"--metric {metric.name} does not fit these labels.")
    if (made.are_scores or metric.needs_scores) and len(made.labels) != 2:
        raise InputError(
            f"Scores or probabilities, and so auc, log-loss and brier, need two true labels, not {len(made.labels):,}. "
            "Give --positive to set one against the rest, or --metric mae for measurements."
        )
    needs_probabilities = metric.needs == "probabilities" or (metric.needs == "classes" and not has_threshold)
    if made.are_scores and needs_probabilities and not _are_probabilities(made.values):
        raise InputError(
            f"The predictions lie outside 0 to 1, so {metric.name} cannot be computed. Give probabilities, "
            "--metric auc, or for accuracy, f1 and cost a --threshold."
        )


def _positive_last(labels: list[Any], layout: Layout, spelling: tuple[Any, Any] | None) -> list[Any]:
    if layout.positive:
        labels.append(labels.pop(label_position(layout.positive[0], spelling or labels, "--positive")))
    return labels


def _has_fractions(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool((column != column.round()).any())


def _mostly_fractions(words: pl.Series, labels: Sequence[Any]) -> bool:
    numbers = words.filter(label_codes(words, labels) == UNKNOWN).str.replace(",", ".").cast(pl.Float64, strict=False)
    return 2 * numbers.count() > len(numbers) and _has_fractions(numbers)


def _are_scores(column: pl.Series, labels: Sequence[Any], metric: Metric | None) -> bool:
    if not column.dtype.is_numeric():
        return False
    values = set(column.drop_nulls().unique())
    if values <= set(map(label_key, labels)):
        return False
    takes_any_score = metric is not None and metric.needs in ("scores", "any")
    return _has_fractions(column) or takes_any_score or (len(labels) == 2 and values <= {0, 1})


def _are_probabilities(values: Floats) -> bool:
    return not ((values < 0) | (values > 1)).any()


def _check_some_match(reader: Reader, values: Floats, names: Sequence[str], truth: str) -> None:
    for name, column in zip(names, values.T, strict=True):
        if (column == -1).any() and ((column == -1) | np.isnan(column)).all():
            raise InputError(
                f"{reader.table.name}: no value of {quoted(name)} is a label of {quoted(truth)}. Spell the labels "
                "alike, or name the columns of predictions with --models."
            )


def _notes(made: PredictionMatrix, metric: Metric, layout: Layout) -> list[Finding]:
    notes = sign_findings(layout.metric or "")
    if layout.metric is None and not layout.miss_cost:
        notes.append(Finding("metric-chosen", f"The metric is {metric.name}. --metric chooses another."))
    if len(made.labels) == 2 and not layout.positive and (made.are_scores or metric is F1):
        message = "The label that sorts last is taken as the positive one. --positive chooses the other."
        level: Any = "warning" if isinstance(label_key(made.labels[1]), str) else "info"
        notes.append(Finding("positive-label", message, level, examples=(format_value(made.labels[1]),)))
    if metric.needs_scores and not made.are_scores:
        message = f"The predictions are labels, but {metric.name} is about scores or probabilities. Give those."
        notes.append(Finding("hard-labels", message, "warning"))
    if metric is LOG_LOSS and (np.abs(made.values - made.truth[:, None]) == 1).any():
        message = f"Some predictions are certain and wrong, so their loss is infinite. They count as {SUREST:g} off."
        notes.append(Finding("infinite-loss", message, "warning"))
    return notes
