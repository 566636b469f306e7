"""What each column is for, and reading it as that: the target, the model's inputs or images, and the order of time."""

import importlib.util
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.robustness._boosters import Categories, lightgbm_name
from suffice.robustness._images import has_channels_first
from suffice.robustness._native import FrameAsArray, Native, SparseMatrix, as_pandas, native_of
from suffice.robustness._sample import Cells, Feature, Sample, Texts
from suffice.robustness._text import holds_sentences
from suffice.stats._arrays import Floats
from suffice.tables._classes import class_findings
from suffice.tables._columns import (
    MOST_DISCRETE_VALUES,
    Column,
    as_text,
    typed_columns,
    typing_findings,
)
from suffice.tables._labels import label_key, label_position
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._open import open_table
from suffice.tables._table import Table
from suffice.tables._times import read_times

_MOST_LABELS = 30_000
_SHAPE_HINT = "Write height, width and any channels, as in 8x8, 32x32x3 or 3x32x32."


@dataclass(frozen=True, kw_only=True)
class DatasetColumns:
    """What the user said about the columns."""

    target: Any
    features: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    continuous: Sequence[str] | None = None
    discrete: Sequence[str] | None = None
    id: Sequence[str] | None = None
    time: Sequence[str] | None = None
    site: Sequence[str] | None = None
    cluster: Sequence[str] | None = None
    sentences: Sequence[str] | None = None
    choices: Sequence[str] | None = None
    image_shape: str | None = None
    channels: str | None = None
    frame: str | None = None
    positive: Any = None
    """The positive label, as the checked option holds it: in a tuple."""
    learns: bool = False
    """Whether the model is yet to be fitted, and so should not be given times or sites unasked."""
    is_classes: bool | None = None
    known_labels: Sequence[Any] = ()
    """Those that a model can predict, though the table may lack them."""
    wanted: Sequence[str] | None = None
    """The columns that the models were fitted on, where they say."""
    width: int | None = None
    """Otherwise, how many there were."""
    any_reads_names: bool = False
    categories: Categories = field(default_factory=dict)
    takes_text: bool = False
    """Whether the models are known to take a list of strings."""
    is_generated: bool = False
    """Whether the answers are free text, which a function of the user's scores."""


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
        truth = read_truth(
            open_table({"target": values.ravel()}, every_row=True), "target", is_classes, known, positive, rows
        )
        return Truth("target", [], truth.values, truth.labels, truth.findings)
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
    if len(columns) == 1:
        findings += class_findings(columns[0])
    is_whole = not seen.dtype.is_float() or bool((seen % 1 == 0).all())
    if is_classes is None:
        is_classes = not seen.dtype.is_numeric() or (is_whole and len(seen) <= MOST_DISCRETE_VALUES)
    if not is_classes:
        measured = series.cast(pl.Float64).to_numpy()
        if np.isinf(measured).any():
            raise InputError(f"{table.name}: the target {quoted(name)} has an infinite value. Fix or drop that row.")
        check_magnitudes(table.name, measured[:, None], [name])
        return Truth(name, names, measured, (), findings)
    if len(seen) > _MOST_LABELS or (not is_whole and len(seen) > MOST_DISCRETE_VALUES):
        raise InputError(
            f"The target {quoted(name)} has {len(seen):,} values, so it holds no classes. Give a threshold, as in 'y "
            "> 0'."
        )
    labels = _labels([label(value) for value in seen], known, positive)
    places = {label_key(known_label): float(place) for place, known_label in enumerate(labels)}
    codes = series.replace_strict(
        seen, [places[label_key(label(value))] for value in seen], default=None, return_dtype=pl.Float64
    )
    return Truth(name, names, codes.to_numpy(), labels, findings)


def read_references(table: Table, target: Any, rows: int) -> tuple[Truth, Any]:
    """For generated answers, whose targets stay as they are written. The truth only tells which rows have one."""
    if isinstance(target, str):
        name = table.one([target], "--target")
        cells = as_text(table, name) if table.home(name).written else table.raw(name)
        references, columns = table.frame.select(cells).collect().to_series().to_list(), [name]
    else:
        name, references, columns = "target", list(target), []
        if len(references) != rows:
            raise InputError(f"The target has {len(references):,} values, but there are {rows:,} rows.")
    values = np.array([np.nan if cell is None or cell != cell else 0.0 for cell in references])
    if np.isnan(values).all():
        raise InputError(f"{table.name}: the target {quoted(name)} is empty in every row. Give rows that have one.")
    return Truth(name, columns, values, ("right",), ()), np.fromiter(references, object, len(references))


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
    labels = [by_key[key] for key in keys]
    if positive:
        labels.append(labels.pop(label_position(positive[0], labels, "--positive")))
    return tuple(labels)


def table_of_array(native: Native) -> Table:
    """Only for finding columns by name, and for those that have a role."""
    is_sparse = isinstance(native, SparseMatrix)
    columns = map(native.cells, native.names) if is_sparse else native.data.reshape(len(native), -1).T
    return open_table(
        dict(zip(native.names, columns, strict=False)) or {"image": np.arange(len(native))}, every_row=True
    )


def input_names(table: Table, roles: DatasetColumns, truth: Truth, aside: set[str]) -> list[str]:
    held = {spelling(name): name for spelling in (lightgbm_name, str) for name in table.names}
    if roles.features:
        names = table.select(roles.features, "--features", not_by_glob={*truth.columns, *aside})
    elif roles.wanted and not (lacking := [name for name in roles.wanted if name.strip() not in held]):
        names = [held[name.strip()] for name in roles.wanted]
    elif roles.wanted and (len(lacking) < len(roles.wanted) or len(table.names) != len(roles.wanted)):
        raise InputError(
            f"The model was fitted on {join_names(lacking)}, which {table.name} lacks. Add or rename them."
        )
    else:
        names = [name for name in table.names if name not in truth.columns and name not in table.ids]
        names = [name for name in names if name not in table.index or roles.width == len(names)]
        names = (
            [name for name in names if name not in aside]
            if roles.width not in (None, len(names)) or (roles.learns and not roles.width)
            else names
        )
    if not names:
        raise InputError(f"{table.name} has no column besides the target. Give the model's inputs too.")
    return table.select(names, "--features")


def as_frame(table: Table, names: Sequence[str], roles: DatasetColumns, findings: list[Finding]) -> Native:
    """A file's columns, typed, as the kind of table that most models were fitted on."""
    written = [name for name in names if table.dtype(name) == pl.String and table.home(name).written]
    choices = table.select(roles.choices, "--choices") if roles.choices else []
    columns = typed_columns(table, [name for name in written if name not in choices], lenient=written)
    known = {lightgbm_name(name.strip()): values for name, values in roles.categories.items()}
    typed = {column.name: _as_fitted(table, column, known.get(lightgbm_name(column.name))) for column in columns}
    findings += typing_findings(column for column in columns if not _are_words(known.get(lightgbm_name(column.name))))
    frame = table.frame.select(typed.get(name, table.raw(name)).alias(name) for name in names).collect()
    unlisted = [name for name in names if known.get(lightgbm_name(name), ()) is None and frame[name].dtype == pl.String]
    frame = frame.cast(dict.fromkeys(unlisted, pl.Categorical))
    whole = [
        n
        for n in typed
        if frame[n].dtype.is_float() and (frame[n] % 1 == 0).all(ignore_nulls=False) and frame[n].abs().lt(2**53).all()
    ]
    frame = frame.cast(dict.fromkeys(whole, pl.Int64))
    if roles.wanted and [name.strip() for name in roles.wanted] == frame.columns:
        frame.columns = list(roles.wanted)
    has_pandas = importlib.util.find_spec("pandas") is not None
    kind = roles.frame or (
        "numpy" if roles.width and not roles.any_reads_names else "pandas" if has_pandas else "polars"
    )
    if kind == "pandas":
        if not has_pandas:
            raise InputError("--frame pandas needs pandas. Install it, or give --frame polars.")
        return native_of(as_pandas(frame))
    return FrameAsArray(frame) if kind == "numpy" else native_of(frame)


def _are_words(categories: Sequence[Any] | None) -> bool:
    return any(isinstance(value, str) for value in categories or ())


def _as_fitted(table: Table, column: Column, categories: Sequence[Any] | None) -> pl.Expr:
    """A model that was fitted on '?', ' Private' or '12' as categories gets them so. Yes and no stay words."""
    text = pl.when(column.values.is_not_null()).then(as_text(table, column.name))
    if categories and _are_words(categories):
        spellings = {value.strip(): value for value in categories if isinstance(value, str)}
        return as_text(table, column.name).replace_strict(spellings, default=text, return_dtype=pl.String)
    if column.spelling is None or "yes-no" in column.notes or categories:
        return column.values
    is_boolean = {str(word).lower() for word in column.spelling} <= {"true", "false"}
    return column.values.cast(pl.Boolean) if is_boolean else text


def time_order(table: Table, names: Sequence[str]) -> Floats:
    """Numbers that sort as the times do: the times themselves for one numeric column, and otherwise their ranks."""
    keys: list[pl.Series] = []
    for name in names:
        values = read_times(table, name).alias(f"t{len(keys)}")
        if values.has_nulls():
            row = values.is_null().arg_max() or 0
            raise InputError(f"{table.name}, column {quoted(name)}, row {row + 1} has no time. Fill or drop it.")
        keys.append(values)
    if len(keys) == 1 and keys[0].dtype.is_numeric():
        return keys[0].cast(pl.Float64).to_numpy()
    return pl.DataFrame(keys).select(pl.struct(pl.all()).rank("dense")).to_series().cast(pl.Float64).to_numpy()


def with_columns(clean: Sample, native: Native, table: Table, roles: DatasetColumns, aside: set[str]) -> Sample:
    def named(option: str) -> set[str]:
        given = getattr(roles, option)
        return set(table.select(given, f"--{option}")) if given else set()

    read = {name: native.cells(name) for name in native.names}
    whole = {name: cells for name, cells in read.items() if cells is not None}
    for name, cells in whole.items():
        if not isinstance(cells, Texts):
            check_magnitudes(table.name, np.where(np.isinf(cells), np.nan, cells)[:, None], [name])
    columns = {
        name: Texts(c.codes[clean.rows], c.labels) if isinstance(c, Texts) else c[clean.rows]
        for name, c in whole.items()
    }
    numbers = {name: cells[np.isfinite(cells)] for name, cells in columns.items() if not isinstance(cells, Texts)}
    continuous, discrete, chosen = named("continuous"), named("discrete"), named("columns")
    counts = {name: len(np.unique(known)) for name, known in numbers.items()}
    measured = {n for n, known in numbers.items() if counts[n] > MOST_DISCRETE_VALUES or (known % 1 != 0).any()}
    # In a plain array, or where nothing else is, few distinct values still mean a measurement.
    if isinstance(native.data, np.ndarray) or isinstance(native, SparseMatrix) or not measured - aside:
        measured |= {name for name, count in counts.items() if count > 2}
    features = dict.fromkeys(columns, Feature("text"))
    for name, known in numbers.items():
        is_continuous = name.strip() in continuous or (name in measured and name.strip() not in discrete)
        centre, spread = (float(known.mean()), float(known.std())) if len(known) else (0.0, 0.0)
        features[name] = Feature(
            "continuous" if is_continuous else "discrete", centre, spread, _limits(native.dtype(name))
        )
    if strangers := chosen - {name.strip() for name in columns}:
        raise InputError(f"--columns: {join_names(sorted(strangers))} is not a number or text that the model reads.")
    choices = _choices(columns, table, roles)
    sentences = named("sentences") | (set() if roles.learns else _sentences(columns, roles, {*discrete, *aside}))
    if strangers := sentences - {name.strip() for name, cells in columns.items() if isinstance(cells, Texts)}:
        raise InputError(f"--sentences: {join_names(sorted(strangers))} is not text that the model reads.")
    features |= {name: Feature("sentences") for name in columns if name.strip() in sentences or name in choices}
    targets = [name for name in columns if (name.strip() in chosen if chosen else name.strip() not in aside)]
    return replace(
        clean,
        features=features,
        columns=columns,
        targets=tuple(name for name in targets if features[name].kind != "sentences"),
        sentences=tuple(name for name in targets if name.strip() in sentences and (chosen or name not in choices)),
        choices=choices,
    )


def _sentences(columns: Mapping[str, Cells], roles: DatasetColumns, left_out: set[str]) -> set[str]:
    is_only_input = len(columns) == 1
    return {
        name.strip()
        for name, cells in columns.items()
        if name.strip() not in left_out and name not in roles.categories
        if holds_sentences(cells, is_only_input=is_only_input) or (is_only_input and roles.takes_text)
    }


def _choices(columns: Mapping[str, Cells], table: Table, roles: DatasetColumns) -> tuple[str, ...]:
    texts = {name.strip(): name for name, cells in columns.items() if isinstance(cells, Texts)}
    names = table.select(roles.choices, "--choices") if roles.choices else []
    if len(names) == 1 or not set(names) <= set(texts):
        raise InputError("--choices takes two or more columns of text that the model reads, with one option in each.")
    return tuple(texts[name] for name in names)


def _limits(dtype: Any) -> tuple[float, float] | None:
    if dtype.kind in "iu":
        return max(float(np.iinfo(dtype).min), -(2.0**62)), min(float(np.iinfo(dtype).max), 2.0**62)
    return (0.0, 1.0) if dtype.kind == "b" else None


def pixels(native: Native) -> Floats:
    if isinstance(native.data, np.ndarray) and native.data.dtype.kind in "biuf":
        return native.data.astype(np.result_type(native.data.dtype, np.float32))
    columns = [cells for name in native.names if isinstance(cells := native.cells(name), np.ndarray)]
    if not columns or len(columns) < len(native.names):
        raise InputError("Images must be numbers throughout. Name the pixels' columns with --features.")
    return np.column_stack(columns)


def image_shape(roles: DatasetColumns) -> list[int]:
    sides = (roles.image_shape or "").lower().replace(",", "x").split("x")
    if len(sides) not in (2, 3) or not all(side.strip().isdecimal() and int(side) for side in sides):
        raise InputError(f"--image-shape {quoted(roles.image_shape)} does not fit. {_SHAPE_HINT}")
    return list(map(int, sides))


def with_images(clean: Sample, native: Native, roles: DatasetColumns) -> tuple[Sample, bool]:
    """The sample, whose channels come last, and whether the user's come first."""
    images = pixels(native)[clean.rows]
    if roles.image_shape:
        if math.prod(shape := image_shape(roles)) != images[0].size:
            raise InputError(
                f"--image-shape {quoted(roles.image_shape)} does not fit rows of {images[0].size:,} values. "
                f"{_SHAPE_HINT}"
            )
        images = images.reshape(-1, *shape)
    if images.ndim > 4 or not np.isfinite(images).all():
        raise InputError("Images must be finite numbers, as rows by height by width, and perhaps by channels.")
    is_first = images.ndim == 4 and (
        roles.channels == "first" if roles.channels else has_channels_first(images.shape[1:])
    )
    images = np.ascontiguousarray(np.moveaxis(images, 1, 3)) if is_first else images
    return replace(clean, images=images, pixel_range=(float(images.min()), float(images.max()))), is_first
