"""The target: a column, an expression or an array, as labels or measurements."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.stats._arrays import Floats
from suffice.tables._columns import label_key, typed_columns, typing_findings
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._open import open_table
from suffice.tables._table import Table

_MOST_DISCRETE_VALUES = 20
_MOST_LABELS = 30_000


@dataclass(frozen=True)
class Truth:
    name: str
    columns: Sequence[str]
    values: Floats
    """Positions in `labels`, or measurements; NaN where there is none."""
    labels: tuple[Any, ...]
    findings: Sequence[Finding]


def read_truth(
    table: Table, target: Any, is_classes: bool | None, known: Sequence[Any], positive: Sequence[str] | None, rows: int
) -> Truth:
    if not isinstance(target, str):
        values = np.asarray(target, dtype=object if isinstance(target, list | tuple) else None)
        height = rows or table.frame.select(pl.len()).collect().item()
        if values.shape not in ((height,), (height, 1)):
            raise InputError(
                f"The target has the shape {values.shape}, but one value for each of {height:,} rows is needed."
            )
        own = read_truth(
            open_table({"target": values.ravel()}, every_row=True), "target", is_classes, known, positive, rows
        )
        return Truth("target", [], own.values, own.labels, own.findings)
    if table.has(target) or not re.search(r"[<>=(+*/]", target):
        name = table.one([target], "--target")
        columns = typed_columns(table, [name], numbers=[name] if is_classes is False else ())
        series, label = table.frame.select(columns[0].values).collect().to_series(), columns[0].label
    else:
        from suffice.tables._expression import Expression

        bound, name, label = Expression(target, table, "--target").bind(table), target, lambda value: value
        columns, series = bound.columns, bound.add_to(table.frame, "target").select("target").collect().to_series()
    seen = series.drop_nulls().unique().sort()
    if seen.is_empty():
        raise InputError(f"{table.name}: the target {quoted(name)} is empty in every row. Give rows that have one.")
    names, findings = [column.name for column in columns], typing_findings(columns)
    is_whole = not seen.dtype.is_float() or bool((seen % 1 == 0).all())
    if is_classes is None:
        is_classes = not seen.dtype.is_numeric() or (is_whole and len(seen) <= _MOST_DISCRETE_VALUES)
    if not is_classes:
        measured = series.cast(pl.Float64).to_numpy()
        if np.isinf(measured).any():
            raise InputError(f"{table.name}: the target {quoted(name)} has an infinite value. Mend or drop that row.")
        check_magnitudes(table.name, measured[:, None], [name])
        return Truth(name, names, measured, (), findings)
    if len(seen) > _MOST_LABELS or (not is_whole and len(seen) > _MOST_DISCRETE_VALUES):
        raise InputError(
            f"The target {quoted(name)} has {len(seen):,} values, so it holds no classes. Give a threshold, as in 'y "
            "> 0'."
        )
    labels = _labels([label(value) for value in seen], known, positive)
    places = {label_key(own): float(place) for place, own in enumerate(labels)}
    codes = series.replace_strict(
        seen, [places[label_key(label(value))] for value in seen], default=None, return_dtype=pl.Float64
    )
    return Truth(name, names, codes.to_numpy(), labels, findings)


def _labels(seen: list[Any], known: Sequence[Any], positive: Sequence[str] | None) -> tuple[Any, ...]:
    by_key = {label_key(label): label for label in [*known, *seen]}
    if known and len(by_key) == len(seen) + len(known):
        raise InputError(
            f"The model's labels ({join_names(list(map(quoted, known)), 4)}) are none of the target's "
            f"({join_names(list(map(quoted, seen)), 4)}). Spell them alike."
        )
    if set(by_key) < {0, 1}:
        by_key = {0: 0, 1: 1} | by_key
    keys = sorted(by_key, key=lambda key: (isinstance(key, str), key))
    if positive:
        if label_key(positive[0]) not in by_key:
            raise InputError(f"--positive: there is no label {quoted(positive[0])}. There are: {join_names(seen)}.")
        keys.append(keys.pop(keys.index(label_key(positive[0]))))
    return tuple(by_key[key] for key in keys)
