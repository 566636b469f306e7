"""What is known of each candidate: from an option's number, column or array to a checked number for each.

NaN stands for an empty cell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice.completeness._bound.options import BoundOptions, is_array, number_or_name
from suffice.stats._arrays import Booleans, Floats
from suffice.tables._columns import typed_columns, typing_findings
from suffice.tables._combine import id_text, likely_id
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_NEVER_NEGATIVE = ("--radius", "--error", "--curvature")
_LARGEST = 1e50  # Products of several have to stay finite.


@dataclass(frozen=True)
class Labels:
    """The names of some probes, responses or coordinates. Those of an array are its positions, from 0."""

    noun: str
    names: tuple[str, ...]
    positional: bool = False


class CandidateInputs:
    """The candidates."""

    def __init__(self, options: BoundOptions) -> None:
        self.table: Table | None = None
        self.findings: list[Finding] = []
        self._read: list[str] = []
        if options.table is None:
            self.count = _length(options.estimate if options.readings is None else options.readings)
            return
        if is_array(options.table.data):
            raise InputError("An array has no column names. Pass it as readings= or estimate=, with no table.")
        table = open_table(options.table, id=options.id)
        with reading_errors(table.name):
            self.count = int(table.frame.select(pl.len()).collect().item())
        if not self.count:
            raise InputError(f"No candidates are left in {table.name}. Check that the ids match.")
        self.table = table
        self.findings += table.findings

    def ids(self) -> pl.Series:
        """Each candidate's id, or its row number from 1."""
        if self.table is not None and (names := self.table.ids or likely_id(self.table, self._read)):
            return self.table.frame.select(id_text(self.table, names).alias(" / ".join(names))).collect().to_series()
        return pl.Series("row", np.arange(1, self.count + 1))

    def column(self, name: str, option: str) -> Floats:
        if self.table is None:
            raise InputError(f"{option} names the column {quoted(name)}, but there is no table. Give an array.")
        names = [self.table.resolve(name, option)]
        values, findings = column_numbers(self.table, names)
        if option in _NEVER_NEGATIVE:
            refuse_cells(self.table, names, values < 0, f"is negative, which {option} cannot be. Correct the cell.")
        self._read += names
        self.findings += findings
        return values[:, 0]

    def one(self, value: Any, option: str) -> Floats:
        """A number for each candidate."""
        if isinstance(value, str):
            return self.column(value, option)
        if isinstance(value, Mapping):
            raise InputError(f"{option} does not differ between probes. Give one number or one column.")
        values = _checked(value, option)
        if values.shape not in ((), (self.count,)):
            raise InputError(
                f"{option} has the shape {values.shape}, but there are {pluralize(self.count, 'candidate')}. "
                "Give one number, or one for each candidate."
            )
        return np.broadcast_to(values, self.count)

    def each(self, value: Any, option: str, labels: Labels, *, shared: bool = True) -> Floats:
        """A row for each candidate and a column for each label. Only if `shared` may one value serve all labels."""
        if is_array(value) and (values := _checked(value, option)).ndim == 2:
            return self._matrix(values, option, labels)
        if isinstance(value, str) and not (self.table is not None and self.table.has(value)):
            value = _spelled_out(value, option, labels)
        if isinstance(value, Mapping):
            check_names(value, option, labels)
            return np.column_stack([self.one(value[name], option) for name in labels.names])
        if not shared and len(labels.names) > 1:
            raise InputError(
                f"{option} differs for each of the {pluralize(len(labels.names), labels.noun)}. Write "
                f"'NAME=COLUMN,NAME=COLUMN', or a pattern such as 'value_*' with * for the name."
            )
        return np.broadcast_to(self.one(value, option)[:, None], (self.count, len(labels.names)))

    def _matrix(self, values: Floats, option: str, labels: Labels) -> Floats:
        shape = self.count, len(labels.names)
        if not labels.positional and shape[1] > 1:
            raise InputError(f"{option} is a matrix, but each {labels.noun} has a name. Give a dict by name.")
        if values.shape not in (shape, (1, shape[1])):
            raise InputError(
                f"{option} has the shape {values.shape}, but needs {shape}: a row for each candidate and a "
                f"column for each {labels.noun}."
            )
        return np.broadcast_to(values, shape)


def check_names(given: Mapping[str, Any], option: str, labels: Labels) -> None:
    for name in given:
        if name not in labels.names:
            hint = did_you_mean(name, labels.names) or f" There are: {join_names(labels.names)}."
            raise InputError(f"{option} names {quoted(name)}, which is no {labels.noun}.{hint}")
    if absent := [name for name in labels.names if name not in given]:
        raise InputError(f"{option} has no value for {join_names(absent)}. Give one for every {labels.noun}.")


def _checked(value: Any, option: str) -> Floats:
    values = array_numbers(value, option)
    if option in _NEVER_NEGATIVE and (values < 0).any():
        raise InputError(f"{option} cannot be negative. Give 0 or more.")
    return values


def _spelled_out(text: str, option: str, labels: Labels) -> str | dict[str, float | str]:
    if "=" not in text:
        return {name: text.replace("*", name) for name in labels.names} if "*" in text else text
    pairs = [entry.rpartition("=") for entry in text.split(",")]
    named = {name.strip(): number_or_name(value) for name, _, value in pairs}
    if len(named) < len(pairs) or "" in named:
        raise InputError(f"{option} must be written like a=0.1,b=0.2, each name once, not {quoted(text)}.")
    return named


def _length(value: Any) -> int:
    arrays = [item for item in (value.values() if isinstance(value, Mapping) else [value]) if is_array(item)]
    return len(np.atleast_1d(array_numbers(arrays[0], "--readings or --estimate"))) if arrays else 1


def column_numbers(table: Table, names: Sequence[str]) -> tuple[Floats, list[Finding]]:
    """A matrix with these columns, and what was done to read them."""
    with reading_errors(table.name):
        columns = typed_columns(table, names, numbers=names)
        frame = table.frame.select(c.values.cast(pl.Float64).alias(str(i)) for i, c in enumerate(columns)).collect()
    values = frame.to_numpy(order="c")
    refuse_cells(table, names, np.abs(values) > _LARGEST, "is infinite or too large. Correct the cell.")
    return values, typing_findings(columns)


def refuse_cells(table: Table, names: Sequence[str], is_bad: Booleans, problem: str) -> None:
    if not is_bad.any():
        return
    row, position = map(int, np.argwhere(is_bad)[0])
    name = names[position]
    cell = table.frame.select(table.raw(name).cast(pl.String)).slice(row, 1).collect().item()
    place = table.place(name, [cell]) if cell else f"{table.name}, column {name!r}, row {row + 1}"
    raise InputError(f"{place} {problem}")


def array_numbers(value: Any, option: str) -> Floats:
    try:
        if np.iscomplexobj(value):
            raise TypeError
        values: Floats = np.ma.filled(np.ma.asarray(value, dtype=np.float64), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{option} is not an array of real numbers with equally long rows. Correct it.") from None
    if values.ndim > 2 or not values.size:
        raise InputError(f"{option} has the shape {values.shape}. Give a vector or a matrix that is not empty.")
    if (np.abs(values) > _LARGEST).any():
        raise InputError(f"{option} holds a number that is infinite or too large. Correct it.")
    return np.array(values, order="C")
