"""A model that runs elsewhere: its inputs go out in a file, and its predictions come back in one."""

import math
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import make_folder, replacing
from suffice._base._format import join_names, pluralize, quoted
from suffice.robustness._calls import MeteredCaller, Reply, row_keys
from suffice.robustness._native import columns_of
from suffice.tables._columns import as_text, typed_columns
from suffice.tables._open import open_table
from suffice.tables._table import Table
from suffice.tables._write import write_table

KEY, PREDICTION, PROBA = "row_key", "prediction", "proba_"
_ENDINGS = {".csv", ".tsv", ".parquet", ".pq", ".arrow", ".feather", ".json", ".jsonl", ".ndjson", ".xlsx"}


def is_table_file(path: Path) -> bool:
    return not _ENDINGS.isdisjoint(ending.lower() for ending in path.suffixes[-2:])


def _are_images(table: Any) -> bool:
    return isinstance(table, list | np.ndarray) and (hasattr(table[0], "getbands") or np.ndim(table[0]) > 1)


def _input_columns(table: Any, names: list[str]) -> dict[str, list[Any]]:
    """`names` are for a table that has none."""
    if hasattr(table, "tocsr"):
        raise InputError("A sparse matrix cannot be written as rows. Give the model itself.")
    if isinstance(table, list | np.ndarray):
        return dict(zip(names, np.array(table, dtype=object).reshape(len(table), -1).T.tolist(), strict=True))
    return columns_of(table)


def write_rows(tables: Iterable[Any], names: list[str], path: Path, *, raw: bool) -> int:
    """Write each distinct row of some tables that were built for a model, and return how many there were."""
    if taken := [name for name in names if name in (KEY, PREDICTION) or name.startswith(PROBA)]:
        raise InputError(f"--export needs the name {quoted(taken[0])} for itself. Rename that column.")
    seen, parts = dict[str, None](), []
    for table in tables:
        new = {key: row for row, key in enumerate(row_keys(table)) if key not in seen}
        seen |= dict.fromkeys(new)
        if _are_images(table):
            columns = {"image": [_write_image(table[row], key, path) for key, row in new.items()]}
        else:
            columns = {
                name: [cells[row] for row in new.values()] for name, cells in _input_columns(table, names).items()
            }
        if new:
            parts.append(pl.DataFrame({KEY: list(new), **columns}, strict=False).fill_nan(None))
    rows = pl.concat(parts, how="diagonal_relaxed").lazy()
    with tempfile.TemporaryDirectory() as folder:
        if (
            not raw
            and {".csv", ".tsv"} & set(map(str.lower, path.suffixes))
            and write_table(rows, Path(folder, "trial.csv"))
        ):
            raise InputError(
                f"Some cells of {path.name} would run as formulas in a spreadsheet, and guarding them would change "
                "what the model reads. Write .parquet or .jsonl, or give --raw."
            )
    write_table(rows, path, raw=True)
    return len(seen)


def _write_image(image: Any, key: str, table: Path) -> str:
    """Arrays stay arrays, since PNG holds no floats. Returns the path from the table's folder."""
    folder = make_folder(table.with_name(f"{table.name.partition('.')[0]}-images"))
    name = f"{key}.png" if hasattr(image, "getbands") else f"{key}.npy"
    with replacing(folder / name) as scratch, scratch.open("wb") as file:
        if hasattr(image, "getbands"):
            image.save(file, "PNG", compress_level=1)
        else:
            np.save(file, image)
    return f"{folder.name}/{name}"


@dataclass(frozen=True)
class RecordedPredictions:
    """Predictions that were read back, by each row's key."""

    name: str
    places: dict[str, int]
    outputs: list[Any]
    texts: list[Any]
    """The predictions as they are written, for generated answers."""
    inputs: dict[str, list[Any]]
    """The file's other columns."""
    classes_: list[str] | None

    @classmethod
    def read(cls, path: Path) -> "RecordedPredictions":
        table = open_table(path)
        proba = [name for name in table.names if name.startswith(PROBA)]
        if not table.has(KEY) or not (proba or table.has(PREDICTION)):
            raise InputError(
                f"{table.name} is no model, and no table of predictions: that has the column {KEY}, as --export wrote "
                f"it, and {PREDICTION} or a column {PROBA}LABEL for each label. It has {join_names(table.names)}."
            )
        keys = table.frame.select(as_text(table, table.resolve(KEY, "MODEL"))).collect().to_series().to_list()
        outputs, places = _outputs(table, proba), dict[str, int]()
        for row, key in enumerate(keys):
            if outputs[row] is not None and outputs[places.setdefault(key, row)] != outputs[row]:
                raise InputError(f"{table.name} has two different predictions for the row {key}. Keep one.")
        others = [name for name in table.names if name not in (KEY, *proba)]
        inputs = table.frame.select(table.raw(name).alias(name) for name in others).collect().to_dict(as_series=False)
        texts = inputs.pop(PREDICTION, outputs)
        return cls(table.name, places, outputs, texts, inputs, [name.removeprefix(PROBA) for name in proba] or None)


def _outputs(table: Table, proba: list[str]) -> list[Any]:
    """None where a row has no prediction."""
    if proba:
        columns = typed_columns(table, proba, numbers=proba)
        rows = table.frame.select(column.values.alias(column.name) for column in columns).collect().rows()
        return [None if None in row else row for row in rows]
    name = table.resolve(PREDICTION, "MODEL")
    if isinstance(table.dtype(name), pl.List | pl.Array):
        return table.frame.select(table.raw(name)).collect().to_series().to_list()
    (column,) = typed_columns(table, [name], lenient=[name])
    return [column.label(value) for value in table.frame.select(column.values).collect().to_series()]


@dataclass(kw_only=True)
class RecordedCaller(MeteredCaller):
    """Looks answers up. A row that is missing, or whose inputs were changed, is unanswered."""

    recorded: RecordedPredictions
    names: list[str]
    is_generated: bool
    _found: set[str] = field(default_factory=set)
    _missing: set[str] = field(default_factory=set)
    _changed: set[str] = field(default_factory=set)

    def ask(self, method: str, call: Callable[[Any], Any], build: Callable[[], Any]) -> Reply:
        table, recorded, outputs = build(), self.recorded, {}
        keys, columns = row_keys(table), {} if _are_images(table) else _input_columns(table, self.names)
        pairs = [
            (cells, recorded.inputs[name.strip()]) for name, cells in columns.items() if name.strip() in recorded.inputs
        ]
        for row, key in enumerate(keys):
            if (place := recorded.places.get(key)) is None:
                self._missing.add(key)
            elif not all(_is_same(ours[row], theirs[place]) for ours, theirs in pairs):
                self._changed.add(key)
            else:
                self._found.add(key)
                outputs[row] = (recorded.texts if self.is_generated else recorded.outputs)[place]
        self.sent = len(self._found)
        return Reply.of(outputs, len(keys), self.why)

    @property
    def why(self) -> str:
        return (
            f"{self.recorded.name} has no prediction for {pluralize(len(self._missing), 'row')}, and other inputs than "
            f"were written in {len(self._changed):,}; the table, the options and the seed must be those of --export"
        )


def _is_same(ours: Any, theirs: Any) -> bool:
    """Allowing for what a trip through CSV and another program does to a cell."""
    ours, theirs = ("" if cell is None or cell != cell else cell for cell in (ours, theirs))
    if isinstance(ours, bool):
        return str(theirs).strip().lower() in (str(ours).lower(), str(int(ours)), str(float(ours)))
    if isinstance(ours, int | float):
        try:
            return math.isclose(ours, float(str(theirs).replace(",", ".")), rel_tol=1e-6, abs_tol=1e-12)
        except ValueError:
            return False
    # Dates and lists have many spellings.
    return not isinstance(ours, str) or ours.strip() == str(theirs).strip()
