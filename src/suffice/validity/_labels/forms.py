"""The three forms in which people keep votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice._core._options import Names
from suffice.stats._arrays import Floats, Integers
from suffice.tables._names import split_list
from suffice.tables._results.columns import Reader, codes_of
from suffice.validity._labels.coding import Codebook, class_names
from suffice.validity._labels.votes import EMPTY

_MOST_VOTES = 1e9


@dataclass(frozen=True)
class Annotations:
    ids: pl.Series
    row_item: Integers
    """The item of each row of the table."""
    item: Integers
    label: Integers
    weight: Floats
    rater: Integers | None = None
    raters: tuple[str, ...] = ()


def from_wide(
    reader: Reader, book: Codebook, item: Sequence[str], names: Sequence[str], are_numbers: bool
) -> Annotations:
    cells = np.column_stack(book.read(reader, names, are_numbers))
    voted = (cells != EMPTY).any(axis=1)
    ids = _ids(reader, item, pl.Series(voted))
    active = (cells != EMPTY).any(axis=0)
    if idle := [name for name, votes in zip(names, active, strict=True) if not votes]:
        message = f"No votes came from {pluralize(len(idle), 'rater')}."
        reader.findings.append(Finding("raters-empty", message, "warning", examples=tuple(idle[:3])))
    cells = cells[voted][:, active]
    rows, raters = np.nonzero(cells != EMPTY)
    kept = tuple(name for name in names if name not in idle)
    return Annotations(ids, np.arange(len(ids)), rows, cells[rows, raters], np.ones(len(rows)), raters, kept)


def from_counts(
    reader: Reader, book: Codebook, item: Sequence[str], names: Sequence[str], classes: Names | None
) -> Annotations:
    labels = split_list(classes, []) if classes else class_names(names)
    if len(names) < 2 or [book.code(label) for label in labels] != list(range(len(names))):
        raise InputError(
            "--counts takes a column for each of two or more classes, and --classes a distinct label for each."
        )
    counts = np.nan_to_num(reader.numbers(names))
    for row, column in np.argwhere((counts < 0) | (counts % 1 != 0) | (counts > _MOST_VOTES))[:1]:
        raise InputError(
            f"{reader.table.name}, column {quoted(names[column])}, row {row + 1}: {counts[row, column]:g} is no number "
            "of votes. Give whole counts of at most a billion, not shares."
        )
    voted = np.asarray(counts.any(axis=1))
    ids = _ids(reader, item, pl.Series(voted))
    rows, label = np.nonzero(counts := counts[voted])
    return Annotations(ids, np.arange(len(ids)), rows, label, counts[rows, label])


def from_long(
    reader: Reader, book: Codebook, item: Sequence[str], rater: Sequence[str], label: str, are_numbers: bool
) -> Annotations:
    reader.keep(reader.key(item).is_not_null(), "no item")
    if rater:
        reader.keep(reader.key(rater).is_not_null(), "no rater")
    (labels,) = book.read(reader, [label], are_numbers)
    reader.keep(pl.Series(labels != EMPTY), "no vote")
    labels = labels[labels != EMPTY]
    if rater:
        last = (
            reader.table.frame.select(pl.struct(a=reader.key(item), b=reader.key(rater)).is_last_distinct())
            .collect()
            .to_series()
        )
        if repeats := int((~last).sum()):
            message = (
                f"In {pluralize(repeats, 'row')}, a rater votes again on an item, and only the last vote counts. If "
                "those "
                "are different items, add a column to --item."
            )
            reader.findings.append(Finding("repeated-votes", message, "warning", {"rows": repeats}))
            reader.keep(last, "a later vote by the same rater")
            labels = labels[last.to_numpy()]
    ids = reader.text(item)
    items, who = codes_of(ids), reader.text(rater) if rater else None
    raters = (None, ()) if who is None else (codes_of(who), tuple(who.unique().sort()))
    return Annotations(ids.unique().sort(), items, items, labels, np.ones(len(items)), *raters)


def _ids(reader: Reader, item: Sequence[str], voted: pl.Series) -> pl.Series:
    """Keep the rows with a vote, and name them: by their row numbers, from 0, if by nothing else."""
    ids = (reader.text(item) if item else pl.int_range(len(voted), eager=True)).filter(voted)
    reader.keep(voted, "no vote")
    if not reader.table.ids and (repeats := len(ids) - ids.n_unique()):
        message = f"In {pluralize(repeats, 'row')} the item repeats, and counts as a new one. Add a column to --item."
        reader.findings.append(Finding("repeated-ids", message, "warning", {"rows": repeats}))
    return ids
