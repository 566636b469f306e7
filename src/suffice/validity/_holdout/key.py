"""The answer key, and the scoring of a submission against it."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import join_names, pluralize, quoted
from suffice.stats._arrays import Booleans, Floats
from suffice.stats._metrics import ACCURACY, BRIER, MAE, Metric, Target, find_metric, get_metric
from suffice.tables._columns import as_text, typed_columns
from suffice.tables._labels import label_key
from suffice.tables._results.columns import Reader
from suffice.tables._table import Table

_FEWEST_ITEMS = 10


@dataclass(frozen=True)
class AnswerKey:
    metric: str
    """Its name, as the ledger stores it."""
    id_columns: Sequence[str]
    """Empty if items go by their order."""
    ids: Sequence[str]
    labels: Sequence[Any]
    sealed: Sequence[bool]
    salt: str = ""
    """Without it, the ledger's head would let someone test a guess at the labels."""

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, payload: bytes) -> "AnswerKey":
        return cls(**json.loads(payload))

    @property
    def scoring(self) -> Metric:
        return get_metric(self.metric)

    @property
    def span(self) -> float:
        """The Ladder's cap on an item's loss. Submitters can learn it, so no sealed label is in it."""
        shown = [label for label, is_sealed in zip(self.labels, self.sealed, strict=True) if not is_sealed]
        return float(max(shown) - min(shown) or 1) if self.scoring == MAE else 1.0

    def score(self, loss: float) -> float:
        """The metric's value, from a mean loss on the Ladder's scale."""
        return round(loss * self.span if self.scoring.is_loss else 1 - loss, 12)

    def split(self, is_final: bool) -> Booleans:
        return np.asarray(np.array(self.sealed) == is_final)


def make_key(table: Table, truth: Sequence[str] | None, metric_name: str, final_share: float, seed: int) -> AnswerKey:
    if (metric := find_metric(metric_name)) is None or metric not in (ACCURACY, BRIER, MAE):
        raise InputError(
            f"--metric must be accuracy, brier or mae, whose loss the Ladder can bound, not {quoted(metric_name)}."
        )
    reader = Reader(table)
    name = reader.column(truth, "truth", "truth")
    if name is None:
        raise InputError(f"Give --truth, the column of labels. {table.name} has: {join_names(table.names, 15)}.")
    usual = reader.usual("item")
    id_columns = table.ids or ([usual] if usual and usual != name else [])
    labels = _values(table, name, are_numbers=metric == MAE)
    if None in labels:
        raise InputError(
            f"{table.name}, column {quoted(name)}, row {labels.index(None) + 1} has no label. Fill or drop it."
        )
    distinct = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
    has_fractions = any(isinstance(label, float) and label % 1 for label in distinct)
    if len(distinct) < 2 or (metric == BRIER and len(distinct) > 2) or (metric == ACCURACY and has_fractions):
        raise InputError(
            f"{table.name}, column {quoted(name)} has {pluralize(len(distinct), 'distinct label')}, which "
            f"{metric.name} cannot score. Use accuracy for classes, brier for probabilities of two, and mae for "
            "measurements."
        )
    labels = [float(label == distinct[-1]) for label in labels] if metric == BRIER else labels
    count = round(final_share * len(labels))
    if len(labels) - count < _FEWEST_ITEMS or (final_share and not count):
        raise InputError(
            f"{pluralize(len(labels), 'item')} are too few for this --final-share. At least {_FEWEST_ITEMS} must stay "
            "open."
        )
    sealed = np.random.default_rng(seed).permutation(len(labels)) < count
    return AnswerKey(
        metric.name, list(id_columns), _ids(table, id_columns), labels, sealed.tolist(), secrets.token_hex(16)
    )


def losses_of(key: AnswerKey, table: Table, prediction: Sequence[str] | None, is_final: bool) -> tuple[Floats, str]:
    """Each item's loss, capped for the Ladder, and a digest of the predictions. No refusal tells which are right."""
    id_columns = (table.ids or table.select(key.id_columns, "the ledger's --id")) if key.id_columns else []
    name = _prediction_column(table, prediction, id_columns)
    given = dict(zip(_ids(table, id_columns), _values(table, name, are_numbers=key.scoring != ACCURACY), strict=True))
    if not key.id_columns and len(given) != len(key.ids):
        raise InputError(f"{table.name} has {len(given):,} rows, but the ledger has {len(key.ids):,} items, in order.")
    if unknown := sorted(set(given) - set(key.ids)):
        raise InputError(
            f"{table.name} has {pluralize(len(unknown), 'id')} that the ledger lacks, such as {quoted(unknown[0])}."
        )
    places = np.flatnonzero(key.split(is_final)).tolist()
    predicted = [given.get(key.ids[place]) for place in places]
    if lacking := [key.ids[place] for place, guess in zip(places, predicted, strict=True) if guess is None]:
        raise InputError(
            f"{table.name} has no prediction for {pluralize(len(lacking), 'item')}, such as {quoted(lacking[0])}."
        )
    truth = [key.labels[place] for place in places]
    if key.scoring == ACCURACY:
        _check_are_labels(table, name, predicted, key)
        losses = np.array([guess != label for guess, label in zip(predicted, truth, strict=True)], dtype=float)
    else:
        values = np.array(predicted, dtype=float)
        if key.scoring == BRIER and not ((values >= 0) & (values <= 1)).all():
            raise InputError(f"{table.name}, column {quoted(name)} must hold probabilities, from 0 to 1.")
        losses = key.scoring.item_values(Target(np.array(truth, dtype=float)), values[:, None])[:, 0] / key.span
        losses = losses if is_final else np.minimum(losses, 1)
    return losses, hashlib.sha256(json.dumps(predicted).encode()).hexdigest()


def _check_are_labels(table: Table, name: str, predicted: Sequence[Any], key: AnswerKey) -> None:
    """Only the kind of label is checked. Whether some value occurs among the labels is part of the secret."""
    are_numbers = all(isinstance(label, float) for label in key.labels)
    odd = [guess for guess in predicted if are_numbers and (isinstance(guess, str) or guess % 1)]
    if odd or (
        all(isinstance(label, str) for label in key.labels) and not any(isinstance(guess, str) for guess in predicted)
    ):
        kind = "whole numbers" if are_numbers else "words"
        raise InputError(
            f"{table.name}, column {quoted(name)} holds {quoted((odd or predicted)[0])}, but the labels are {kind}."
        )


def _prediction_column(table: Table, given: Sequence[str] | None, id_columns: Sequence[str]) -> str:
    free = [name for name in table.names if name and name not in id_columns]
    name = free[0] if len(free) == 1 and not given else Reader(table).column(given, "prediction", "prediction")
    if name is None:
        raise InputError(
            f"Give --prediction, the column of predictions. {table.name} has: {join_names(table.names, 15)}."
        )
    return name


def _ids(table: Table, names: Sequence[str]) -> list[str]:
    if not names:
        return [str(row + 1) for row in range(table.frame.select(pl.len()).collect().item())]
    ids = (
        table.frame.select(pl.concat_str([as_text(table, name) for name in names], separator=" / "))
        .collect()
        .to_series()
    )
    if (odd := ids.is_null() | ids.is_duplicated()).any():
        raise InputError(
            f"{table.name}, row {(odd.arg_max() or 0) + 1} has an empty or repeated id. Give each item one row."
        )
    return ids.to_list()


def _values(table: Table, name: str, *, are_numbers: bool) -> list[Any]:
    column = typed_columns(table, [name], numbers=[name] * are_numbers, lenient=[name])[0]
    if are_numbers and "bounds-as-values" in column.notes:
        raise InputError(
            f"{table.name}: a relation column marks some values of {quoted(name)} as bounds, but exact numbers are "
            "needed. Remove those rows, or the relation column to score against the limits."
        )
    values = table.frame.select(column.values).collect().to_series()
    if values.dtype.is_float() and (values.abs() > 1e100).any():
        raise InputError(f"{table.name}, column {quoted(name)} has an infinite value. Give finite numbers.")
    keys = {value: label_key(value) for value in values.drop_nulls().unique()}
    return [keys.get(value) for value in values]
