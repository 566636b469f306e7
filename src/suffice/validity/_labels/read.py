"""Reading votes: a column for each rater, a row for each vote, or a count for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._core._options import Names
from suffice.stats._arrays import Integers
from suffice.tables._open import open_table, reading_errors
from suffice.tables._results.columns import Reader, codes_of
from suffice.tables._results.read import keep_where
from suffice.validity._labels.coding import Codebook
from suffice.validity._labels.forms import Annotations, from_counts, from_long, from_wide
from suffice.validity._labels.votes import EMPTY, Votes

_RATERS = ("rater", "rater_id", "annotator", "annotator_id", "worker", "worker_id", "coder", "labeler", "labeller")
_LABELS = ("vote", "rating", "annotation", "label", "answer", "response", "score")


@dataclass(frozen=True)
class LabelsColumns:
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


def read_votes(source: Any, roles: LabelsColumns) -> Votes:
    if bool(roles.raters) + bool(roles.counts) + bool(roles.rater or roles.label) > 1:
        raise InputError("Give the votes in one way: --raters, or --counts, or --item, --rater and --label.")
    if roles.classes and not roles.counts:
        raise InputError("--classes names the labels of --counts. Give that too, or leave it out.")
    table = open_table(source, id=roles.id)
    is_long = not (roles.raters or roles.counts)
    if is_long:  # There, an item's id repeats by design.
        table = replace(table, findings=tuple(own for own in table.findings if own.code != "repeated-ids"))
    with reading_errors(table.name):
        reader = Reader(replace(table, frame=table.frame.collect().lazy()))
    if roles.where:
        keep_where(reader, roles.where)
    truths = _truth_columns(reader, roles.truth)
    item = (
        reader.columns(roles.item, "item")
        or list(table.ids)
        or reader.columns(None, "item", "item" if is_long else None)
    )
    cluster = reader.columns(roles.cluster, "cluster")
    taken = [*truths, *item, *table.ids, *cluster]
    book, are_numbers = Codebook(), roles.level == "interval"
    if is_long:
        columns = _long_columns(reader, roles, item, taken)
        ballots = from_long(reader, book, item, columns[1:], columns[0], are_numbers)
    elif roles.raters:
        columns = table.select(roles.raters, "--raters", not_by_glob=taken)
        ballots = from_wide(reader, book, item, columns, are_numbers)
    else:
        columns = table.select(roles.counts or (), "--counts", not_by_glob=taken)
        ballots = from_counts(reader, book, item, columns, roles.classes)
    voted = list(book.codes)
    is_scale = are_numbers or (
        roles.level is None and all(isinstance(own, float) for own in voted) and any(float(own) % 1 for own in voted)
    )
    if is_scale and any(isinstance(own, str) for own in voted):
        raise InputError("--level interval needs numbers. Give --classes the rating that each column stands for.")
    if roles.level is None and len(voted) > 2 and not any(isinstance(own, str) for own in voted):
        read_as = "ratings on a scale. --level nominal" if is_scale else "classes, in no order. --level interval"
        reader.findings.append(Finding("level-chosen", f"The votes were read as {read_as} changes that."))

    not_models = [*taken, *columns, *filter(None, [reader.usual("item"), reader.usual("truth")])]
    not_models += [name for name in table.names if name.endswith(".label")]
    models = table.select(roles.models, "--models", not_by_glob=not_models) if roles.models else []
    others = [*truths[:1], *models]
    coded = book.read(reader, others, is_scale) if others else []
    coded = [_by_item(reader, ballots, name, codes) for name, codes in zip(others, coded, strict=True)]
    coded = _matched(reader, book, len(voted), others, coded, bool(roles.counts and not roles.classes), is_scale)
    groups = reader.groups(cluster, np.unique(ballots.row_item, return_index=True)[1], "cluster")
    if cluster:
        _by_item(reader, ballots, cluster[0], codes_of(reader.text(cluster).fill_null("")))
    return Votes(
        item=ballots.item,
        label=ballots.label,
        weight=ballots.weight,
        rater=ballots.rater,
        raters=ballots.raters,
        ids=ballots.ids,
        classes=book.as_column(),
        values=np.array(list(book.codes), dtype=float) if is_scale else None,
        truth=coded[0] if truths else None,
        models=tuple(models),
        predictions=np.array(coded[bool(truths) :], dtype=np.int64).reshape(len(models), len(ballots.ids)).T,
        clusters=None if groups is None else groups.codes,
        account=reader.account(),
    )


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


def _long_columns(reader: Reader, roles: LabelsColumns, item: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The column of votes, then any that name the rater."""

    def guess(option: str, usual: Sequence[str]) -> list[str]:
        found = [reader.table.resolve(name, f"--{option}") for name in usual if reader.table.has(name)]
        free = [name for name in found if name not in taken][:1]
        reader.guesses.update((option, name) for name in free)
        return free

    rater = reader.columns(roles.rater, "rater") or guess("rater", _RATERS)
    label = [reader.table.one(roles.label, "--label")] if roles.label else guess("label", _LABELS)
    if not (item and label and (rater or roles.label or reader.text(item).is_duplicated().any())):
        raise InputError(
            f"Say where the votes of {reader.table.name} are: --raters (a column for each rater), --counts (a column "
            "for each class), or --item, --rater and --label (a row for each vote). It has "
            f"{join_names(reader.table.names, 12)}."
        )
    return [*label, *rater]


def _by_item(reader: Reader, ballots: Annotations, name: str, codes: Integers) -> Integers:
    """An item's one value, which any of its rows may hold."""
    values = np.full(len(ballots.ids), EMPTY)
    np.maximum.at(values, ballots.row_item, codes)
    for row in np.flatnonzero((codes != EMPTY) & (codes != values[ballots.row_item]))[:1]:
        raise InputError(
            f"{reader.table.name}, column {quoted(name)} has several values for the item "
            f"{quoted(ballots.ids[int(ballots.row_item[row])])}. Give each item one, or add a column to --item."
        )
    return values


def _matched(
    reader: Reader,
    book: Codebook,
    voted: int,
    names: Sequence[str],
    coded: list[Integers],
    by_place: bool,
    is_scale: bool,
) -> list[Integers]:
    """Refuse labels that have nothing in common with the votes, unless they number the columns of counts."""
    if is_scale:
        return coded
    keys, matched, numbered = list(book.codes), [], False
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
                f"({join_names(book.spellings[:voted])}). Spell them alike, or with --counts give --classes."
            )
    if numbered:
        message = "Labels 0, 1, ... were taken to number the columns of --counts in order. --classes changes that."
        reader.findings.append(Finding("classes-by-position", message))
    return matched
