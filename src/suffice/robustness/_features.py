"""Describing the inputs for the perturbations: as columns of some kind, or as images."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.robustness._native import Native
from suffice.robustness._roles import DatasetColumns
from suffice.robustness._sample import Feature, Sample, Texts
from suffice.stats._arrays import Floats
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._table import Table

_MOST_DISCRETE_VALUES = 20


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
    measured = {n for n, known in numbers.items() if counts[n] > _MOST_DISCRETE_VALUES or (known % 1 != 0).any()}
    # In a plain array, or where nothing else is, few distinct values still mean a measurement.
    if isinstance(native.data, np.ndarray) or not measured - aside:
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
    targets = tuple(name for name in columns if (name.strip() in chosen if chosen else name.strip() not in aside))
    return replace(clean, features=features, columns=columns, targets=targets)


def _limits(dtype: Any) -> tuple[float, float] | None:
    if dtype.kind in "iu":
        return max(float(np.iinfo(dtype).min), -(2.0**62)), min(float(np.iinfo(dtype).max), 2.0**62)
    return (0.0, 1.0) if dtype.kind == "b" else None


def pixels(native: Native) -> Floats:
    if isinstance(native.data, np.ndarray) and native.data.dtype.kind in "biuf":
        return native.data.astype(np.result_type(native.data.dtype, np.float32))
    columns = [native.cells(name) for name in native.names]
    if not columns or not all(isinstance(cells, np.ndarray) for cells in columns):
        raise InputError("Images must be numbers throughout. Name the pixels' columns with --features.")
    return np.column_stack(columns)  # type: ignore[arg-type]


def with_images(clean: Sample, native: Native, roles: DatasetColumns) -> Sample:
    images = pixels(native)[clean.rows]
    if roles.image_shape:
        sides = roles.image_shape.lower().replace(",", "x").split("x")
        shape = [int(side) for side in sides if side.strip().isdecimal()]
        if len(shape) != len(sides) or len(shape) not in (2, 3) or math.prod(shape) != images[0].size:
            raise InputError(
                f"--image-shape {quoted(roles.image_shape)} does not fit rows of {images[0].size:,} values. Write "
                "height, width and any channels, as in 8x8 or 32x32x3."
            )
        images = images.reshape(-1, *shape)
    if images.ndim > 4 or not np.isfinite(images).all():
        raise InputError("Images must be finite numbers, as rows by height by width, and perhaps by channels.")
    return replace(clean, images=images, pixel_range=(float(images.min()), float(images.max())))
