"""Reading votes: a column for each rater, a row for each vote, or a count for each class."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, pluralize, quoted
from suffice._core._options import Names
from suffice.stats._arrays import Floats, Integers
from suffice.tables._classes import label_set_findings
from suffice.tables._columns import PLACEHOLDERS_AMONG_NUMBERS, typed_columns, typing_findings
from suffice.tables._labels import dense_codes, label_key
from suffice.tables._names import split_list
from suffice.tables._open import open_table, reading_errors
from suffice.tables._results.columns import Reader
from suffice.tables._results.read import keep_where
from suffice.validity._labels.votes import EMPTY, Votes

_RATERS = ("rater", "rater_id", "annotator", "annotator_id", "worker", "worker_id", "coder", "labeler", "labeller")
_LABELS = ("vote", "rating", "annotation", "label", "answer", "response", "score")
_MOST_VOTES = 1e9


@dataclass(frozen=True, kw_only=True)
class LabelsOptions:
    """Where the votes are in the table, and how to read them."""

    raters: Names | None
    counts: Names | None
    classes: Names | None
    item: Names | None
    rater: Names | None
    label: Names | None
    level: str | None
    truth: Names | None
    models: Names | None
    cluster: Names | None
    where: str | None
    id: Names | None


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


@dataclass
class Codebook:
    """Labels in the order in which they were met. 1, 1.0 and yes are one label."""

    codes: dict[float | str, int] = field(default_factory=dict)
    spellings: list[Any] = field(default_factory=list)

    def code(self, label: Any) -> int:
        if (key := label_key(label, keep_codes=True)) not in self.codes:
            self.codes[key] = len(self.spellings)
            self.spellings.append(label)
        return self.codes[key]

    def read(self, reader: Reader, names: Sequence[str], are_numbers: bool) -> list[Integers]:
        columns = typed_columns(reader.table, names, numbers=names if are_numbers else (), lenient=names)
        reader.findings += typing_findings(columns)
        cells = reader.table.frame.select(
            column.values.alias(str(place)) for place, column in enumerate(columns)
        ).collect()
        coded = []
        for column, values in zip(columns, cells.iter_columns(), strict=True):
            if values.dtype.is_float():
                reader.check_finite(values.to_numpy()[:, None], [column.name])
            seen = values.drop_nulls().unique().sort()
            codes = pl.Series([self.code(column.label(value)) for value in seen], dtype=pl.Int64)
            coded.append(values.replace_strict(seen, codes, default=EMPTY, return_dtype=pl.Int64).to_numpy())
        return coded

    def as_column(self) -> pl.Series:
        kinds = set(map(type, self.spellings))
        if len(kinds) == 1 or kinds == {int, float}:
            return pl.Series(self.spellings, strict=False)
        return pl.Series([format_value(label) for label in self.spellings])


def read_votes(source: Any, options: LabelsOptions) -> Votes:
    if bool(options.raters) + bool(options.counts) + bool(options.rater or options.label) > 1:
        raise InputError("Give the votes in one way: --raters, or --counts, or --item, --rater and --label.")
    if options.classes and not options.counts and options.level != "ordinal":
        raise InputError("--classes names the labels of --counts or --level ordinal. Give one too, or leave it out.")
    table = open_table(source, id=options.id)
    is_long = not (options.raters or options.counts)
    if is_long:  # There, an item's id repeats by design.
        table = replace(table, findings=tuple(finding for finding in table.findings if finding.code != "repeated-ids"))
    with reading_errors(table.name):
        reader = Reader(replace(table, frame=table.frame.collect().lazy()))
    if options.where:
        keep_where(reader, options.where)
    truths = _truth_columns(reader, options.truth)
    item = (
        reader.columns(options.item, "item")
        or list(table.ids)
        or reader.columns(None, "item", "item" if is_long else None)
    )
    cluster = reader.columns(options.cluster, "cluster")
    taken = [*truths, *item, *table.ids, *cluster]
    is_ordinal = options.level == "ordinal"
    codebook, are_numbers = Codebook(), options.level == "interval"
    if is_long:
        columns = _long_columns(reader, options, item, taken)
        annotations = _from_long(reader, codebook, item, columns[1:], columns[0], are_numbers)
    elif options.raters:
        columns = table.select(options.raters, "--raters", not_by_glob=taken)
        annotations = _from_wide(reader, codebook, item, columns, are_numbers)
    else:
        columns = table.select(options.counts or (), "--counts", not_by_glob=taken)
        annotations = _from_counts(reader, codebook, item, columns, options.classes)
    voted = list(codebook.codes)
    is_scale = (
        are_numbers
        or is_ordinal
        or (
            options.level is None
            and all(isinstance(key, float) for key in voted)
            and any(float(key) % 1 for key in voted)
        )
    )
    if are_numbers and any(isinstance(key, str) for key in voted):
        raise InputError("--level interval needs numbers. Give --classes the rating that each column stands for.")
    if options.level is None and len(voted) > 2 and not any(isinstance(key, str) for key in voted):
        read_as = "ratings on a scale. --level nominal" if is_scale else "classes, in no order. --level ordinal"
        reader.findings.append(Finding("level-chosen", f"The votes were read as {read_as} changes that."))
    if not options.counts:
        reader.findings += _doubtful_labels([key for key in voted if isinstance(key, str)], is_ordinal)
    if not is_long:
        reader.findings += _raters_in_rows(reader)

    not_models = [*taken, *columns, *filter(None, [reader.usual("item"), reader.usual("truth")])]
    not_models += [name for name in table.names if name.endswith(".label")]
    models = table.select(options.models, "--models", not_by_glob=not_models) if options.models else []
    others = [*truths[:1], *models]
    coded = codebook.read(reader, others, is_scale and not is_ordinal) if others else []
    coded = [_by_item(reader, annotations, name, codes) for name, codes in zip(others, coded, strict=True)]
    coded = _matched(
        reader, codebook, len(voted), others, coded, bool(options.counts and not options.classes), is_scale
    )
    values = _grades(codebook, len(voted), options) if is_ordinal else list(codebook.codes)
    groups = reader.groups(cluster, np.unique(annotations.row_item, return_index=True)[1], "cluster")
    if cluster:
        _by_item(reader, annotations, cluster[0], dense_codes(reader.text(cluster)))
    return Votes(
        item=annotations.item,
        label=annotations.label,
        weight=annotations.weight,
        rater=annotations.rater,
        raters=annotations.raters,
        ids=annotations.ids,
        classes=codebook.as_column(),
        values=np.array(values, dtype=float) if is_scale else None,
        level=options.level or ("interval" if is_scale else "nominal"),
        truth=coded[0] if truths else None,
        models=tuple(models),
        predictions=np.array(coded[bool(truths) :], dtype=np.int64).reshape(len(models), len(annotations.ids)).T,
        clusters=None if groups is None else groups.codes,
        account=reader.account(),
    )


def _grades(codebook: Codebook, voted: int, options: LabelsOptions) -> list[float | str]:
    """The number of each ordinal label: itself, or for words their place in --classes or --counts, from 1."""
    keys = list(codebook.codes)
    if not any(isinstance(key, str) for key in keys):
        return keys
    order = keys[:voted] if options.counts else []
    if options.classes:
        order = [label_key(label, keep_codes=True) for label in split_list(options.classes, [])]
    if unplaced := [label for key, label in zip(keys, codebook.spellings, strict=True) if key not in order]:
        raise InputError(
            f"--level ordinal does not know the place of {join_names([quoted(label) for label in unplaced])}. List the "
            "grades in --classes, lowest first, or declare a value empty with --na."
        )
    return [order.index(key) + 1.0 for key in keys]


def _doubtful_labels(labels: Sequence[str], are_declared: bool) -> Iterator[Finding]:
    if not are_declared and (empty := [label for label in labels if label in PLACEHOLDERS_AMONG_NUMBERS]):
        message = "Votes such as None were taken for a class. If they mean that no vote was cast, give them to --na."
        # Programs write None for a gap, but 'none' is a class of many coding schemes.
        yield Finding("placeholder-votes", message, "info" if empty == ["none"] else "warning", examples=tuple(empty))
    yield from label_set_findings(labels)


def _raters_in_rows(reader: Reader) -> Iterator[Finding]:
    for name in reader.table.names:
        is_named_so = re.sub(r"[ _-]|id$", "", name.lower()) in _RATERS
        if is_named_so and len(cells := reader.text([name])) > 2 and cells.n_unique() == len(cells):
            message = (
                f"Each row has another {quoted(name)}, so the rows look like raters, but were read as items. Transpose "
                "the table, or give a row for each vote with --item, --rater and --label."
            )
            yield Finding("raters-in-rows", message, "warning")


def _truth_columns(reader: Reader, truth: Names | None) -> list[str]:
    """The truth. Joined files may each hold it, which is no ambiguity while the copies agree."""
    if not truth:
        return []
    copies = [name for name in reader.table.names if name.endswith(f".{truth[0]}")]
    if copies and len(truth) == 1 and not reader.table.has(truth[0]):
        if all(reader.text([name]).equals(reader.text(copies[:1])) for name in copies):
            return copies
        raise InputError(f"The tables disagree on {quoted(truth[0])}. Give --truth one of {join_names(copies)}.")
    return [reader.table.one(truth, "--truth")]


def _long_columns(reader: Reader, options: LabelsOptions, item: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The column of votes, then any that name the rater."""

    def guess(option: str, usual: Sequence[str]) -> list[str]:
        found = [reader.table.resolve(name, f"--{option}") for name in usual if reader.table.has(name)]
        free = [name for name in found if name not in taken][:1]
        reader.guesses.update((option, name) for name in free)
        return free

    rater = reader.columns(options.rater, "rater") or guess("rater", _RATERS)
    label = [reader.table.one(options.label, "--label")] if options.label else guess("label", _LABELS)
    if not (item and label and (rater or options.label or reader.text(item).is_duplicated().any())):
        raise InputError(
            f"Say where the votes of {reader.table.name} are: --raters (a column for each rater), --counts (a column "
            "for each class), or --item, --rater and --label (a row for each vote). It has "
            f"{join_names(reader.table.names, 12)}."
        )
    return [*label, *rater]


def _by_item(reader: Reader, annotations: Annotations, name: str, codes: Integers) -> Integers:
    """An item's one value, which any of its rows may hold."""
    values = np.full(len(annotations.ids), EMPTY)
    np.maximum.at(values, annotations.row_item, codes)
    for row in np.flatnonzero((codes != EMPTY) & (codes != values[annotations.row_item]))[:1]:
        raise InputError(
            f"{reader.table.name}, column {quoted(name)} has several values for the item "
            f"{quoted(annotations.ids[int(annotations.row_item[row])])}. Give each item one, or add a column to --item."
        )
    return values


def _matched(
    reader: Reader,
    codebook: Codebook,
    voted: int,
    names: Sequence[str],
    coded: list[Integers],
    by_place: bool,
    is_scale: bool,
) -> list[Integers]:
    """Refuse labels that have nothing in common with the votes, unless they number the columns of counts."""
    if is_scale:
        return coded
    keys, matched, numbered = list(codebook.codes), [], False
    for name, codes in zip(names, coded, strict=True):
        seen = np.unique(codes[codes != EMPTY])
        if not len(seen) or seen.min() < voted:
            matched.append(codes)
        elif by_place and all(isinstance(keys[code], float) and keys[code] in range(voted) for code in seen):
            places = np.full(len(keys) + 1, EMPTY)
            places[seen] = [keys[code] for code in seen]
            matched.append(places[codes])
            numbered = True
        else:
            raise InputError(
                f"{reader.table.name}: no value of {quoted(name)} is a label that the raters use "
                f"({join_names(codebook.spellings[:voted])}). Spell them alike, or with --counts give --classes."
            )
    if numbered:
        message = "Labels 0, 1, ... were taken to number the columns of --counts in order. --classes changes that."
        reader.findings.append(Finding("classes-by-position", message))
    return matched


def _from_wide(
    reader: Reader, codebook: Codebook, item: Sequence[str], names: Sequence[str], are_numbers: bool
) -> Annotations:
    cells = np.column_stack(codebook.read(reader, names, are_numbers))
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


def _from_counts(
    reader: Reader, codebook: Codebook, item: Sequence[str], names: Sequence[str], classes: Names | None
) -> Annotations:
    labels = split_list(classes, []) if classes else _class_names(names)
    if len(names) < 2 or [codebook.code(label) for label in labels] != list(range(len(names))):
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


def _from_long(
    reader: Reader, codebook: Codebook, item: Sequence[str], rater: Sequence[str], label: str, are_numbers: bool
) -> Annotations:
    reader.keep(reader.key(item).is_not_null(), "no item")
    if rater:
        reader.keep(reader.key(rater).is_not_null(), "no rater")
    (labels,) = codebook.read(reader, [label], are_numbers)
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
    items, who = dense_codes(ids), reader.text(rater) if rater else None
    raters = (None, ()) if who is None else (dense_codes(who), tuple(who.unique().sort()))
    return Annotations(ids.unique().sort(), items, items, labels, np.ones(len(items)), *raters)


def _ids(reader: Reader, item: Sequence[str], voted: pl.Series) -> pl.Series:
    """Keep the rows with a vote, and name them: by their row numbers, from 0, if by nothing else."""
    ids = (reader.text(item) if item else pl.int_range(len(voted), eager=True)).filter(voted)
    reader.keep(voted, "no vote")
    if not reader.table.ids and (repeats := len(ids) - ids.n_unique()):
        message = f"In {pluralize(repeats, 'row')} the item repeats, and counts as a new one. Add a column to --item."
        reader.findings.append(Finding("repeated-ids", message, "warning", {"rows": repeats}))
    return ids


def _class_names(headers: Sequence[str]) -> list[str]:
    """Headers without the words that they all share: n_cat and n_dog are cat and dog."""
    start = len(re.sub(r"[^_ .:]*$", "", os.path.commonprefix(list(headers))))  # noqa: RUF071
    end = len(re.sub(r"[^_ .:]*$", "", os.path.commonprefix([header[start:][::-1] for header in headers])))  # noqa: RUF071
    return [header[start : len(header) - end] or header for header in headers]
