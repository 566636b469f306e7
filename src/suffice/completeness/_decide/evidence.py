"""New rows' evidence, read as the labelled rows' was, however the file spells it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, quoted
from suffice._base._source import Source
from suffice.completeness._certificate import Certificate
from suffice.completeness._rules.base import BaseRule, Input, Value
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.nearby import NearbyRule
from suffice.completeness._rules.plan import PlanRule
from suffice.completeness._rules.scores import ScoreRule
from suffice.completeness._rules.thresholds import ThresholdRule
from suffice.stats._arrays import Floats
from suffice.tables._columns import PLACEHOLDERS, as_text, typed_columns, typing_findings
from suffice.tables._labels import label_key
from suffice.tables._table import Table
from suffice.tables._wide import held

Known = Sequence[Sequence[Value]]
"""For each input, the values that a decision turns on: its levels, or the edges of its bins."""
_PREVIEW_ROWS = 2_000
_MOST_WORDS = 200
_SHORTEST_WORD = 3
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(\.\d+)?)?(?:Z|\+00:?00)?)?")
_INITIALS = {"y": "yes", "n": "no", "t": "true", "f": "false"}


def read_for(certificate: Certificate, source: Source) -> Source:
    """The source, to be read as the certificate's labelled rows were."""
    reading = replace(
        source.reading, na=(*source.reading.na, *certificate.na), decimal=source.reading.decimal or certificate.decimal
    )
    return replace(source, reading=reading)


def known_values(certificate: Certificate) -> Known:
    return _known_to(certificate.rule, certificate.inputs)


def _known_to(rule: BaseRule, inputs: Sequence[Input]) -> list[Sequence[Value]]:
    known: list[Sequence[Value]] = []
    if isinstance(rule, FiberRule):
        columns = enumerate(zip(*(entry.evidence for entry in rule.fibers), strict=True))
        known = [rule.bins[i].edges if i in rule.bins else list(dict.fromkeys(cells)) for i, cells in columns]
    elif isinstance(rule, ScoreRule):
        known = [encoder.levels for encoder in rule.codings]
    elif isinstance(rule, PlanRule):
        known = [support.levels for support in rule.known]
    elif isinstance(rule, NearbyRule):
        pairs = zip(inputs, rule.columns, strict=True)
        known = [() if given.kind == "continuous" else list(dict.fromkeys(cells)) for given, cells in pairs]
    elif isinstance(rule, ThresholdRule):
        known = _known_to(rule.score, inputs)
        for position, values in ((rule.reads, rule.labels), (rule.by, rule.groups)):
            if values and position is not None:
                known[position] = list(dict.fromkeys([*known[position], *values]))
    return [*known, *[()] * (len(inputs) - len(known))]


def evidence_names(table: Table, inputs: Sequence[Input]) -> dict[str, str]:
    """The table's column for each input that it has."""
    return {
        given.name: table.resolve(given.name, "evidence of the certificate")
        for given in inputs
        if not given.optional or table.has(given.name)
    }


def evidence_frame(table: Table, inputs: Sequence[Input], known: Known) -> tuple[pl.DataFrame, list[Finding]]:
    """`evidence_values`, computed, for a table that fits in memory."""
    names = evidence_names(table, inputs)
    table = held(table, [names[given.name] for given in inputs if given.name in names and given.kind != "text"])
    values, findings = evidence_values(table, inputs, known)
    return table.frame.select(values).collect(engine="in-memory"), findings


def evidence_values(table: Table, inputs: Sequence[Input], known: Known) -> tuple[list[pl.Expr], list[Finding]]:
    """An expression `e{i}` for each input. The inputs set the types, whatever this table's cells look like."""
    names = evidence_names(table, inputs)
    numeric = [names[given.name] for given in inputs if given.name in names and given.kind != "text"]
    typed = (
        {column.name: column for column in typed_columns(table, numeric, numbers=numeric, censored=numeric)}
        if numeric
        else {}
    )
    expressions, texts = [], {}
    for position, (given, seen) in enumerate(zip(inputs, known, strict=True)):
        levels = [level for level in seen if level is not None]
        if given.name not in names:
            values = pl.lit(None, given.dtype)
        elif given.kind == "text":
            cells = as_text(table, names[given.name]).str.normalize("NFC")
            values = pl.when(~cells.is_in([mark for mark in PLACEHOLDERS if mark not in given.kept])).then(cells)
            if levels:
                spellings = _Spellings(list(map(str, levels)))
                texts[given.name] = values, spellings
                values = values.map_batches(spellings.as_known, pl.String, is_elementwise=True)
        else:
            values = typed[names[given.name]].values.cast(pl.Float64)
            if any(float(level) % 1 for level in levels):
                values = values.map_batches(partial(_narrowed, np.sort(levels)), pl.Float64, is_elementwise=True)
        expressions.append(values.alias(f"e{position}"))
    return expressions, [*_spelling_findings(table, texts), *typing_findings(typed.values())]


def _narrowed(known: Floats, values: pl.Series) -> pl.Series:
    """A number that is a known one, but for a trip through single precision by either, becomes that one."""
    numbers = values.to_numpy()
    with np.errstate(over="ignore"):
        single, known_single = numbers.astype(np.float32), known.astype(np.float32)
    places = np.minimum(np.searchsorted(known_single, single), len(known) - 1)
    is_sole = np.searchsorted(known_single, known_single, "right") - np.searchsorted(known_single, known_single) == 1
    was_single = (single == numbers) | (known_single == known)[places]
    is_same = (known_single[places] == single) & is_sole[places] & was_single
    return pl.Series(np.where(is_same, known[places], numbers), nan_to_null=True)


class _Spellings:
    """A text input's levels, and the other ways in which programs write them."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels = levels
        self._is_yes_or_no = {label_key(_INITIALS.get(level.lower(), level)) for level in levels} <= {0.0, 1.0}
        # Among many levels, such as formulas, or in symbols, such as Co and CO, case has a meaning.
        self._folds_case = len(levels) <= _MOST_WORDS and len({level.lower() for level in levels}) == len(levels)
        self._by_key: dict[Any, str | None] = {}
        for level in levels:
            key = self._key(level)
            self._by_key[key] = None if key in self._by_key else level

    def _key(self, cell: str) -> Any:
        if time := _TIME.fullmatch(cell):
            return time[1], time[2] or "00:00", time[3] or "00", float(time[4] or 0)
        if self._is_yes_or_no:
            return label_key(_INITIALS.get(cell.lower(), cell))
        return cell.lower() if self._folds_case and len(cell) >= _SHORTEST_WORD else cell

    def unknown(self, cells: pl.Series) -> dict[str, str | None]:
        """Each cell that is no level as it stands, with the level that it spells, if any."""
        others = cells.filter(~cells.is_in(self.levels)).unique(maintain_order=True)
        return {cell: self._by_key.get(self._key(cell)) for cell in others}

    def as_known(self, cells: pl.Series) -> pl.Series:
        changes = {cell: level for cell, level in self.unknown(cells).items() if level is not None}
        return cells.replace(changes) if changes else cells


def _spelling_findings(table: Table, texts: Mapping[str, tuple[pl.Expr, _Spellings]]) -> Iterator[Finding]:
    if not texts:
        return
    columns = [values.alias(str(position)) for position, (values, _) in enumerate(texts.values())]
    preview = table.frame.head(_PREVIEW_ROWS).select(columns).collect()
    respelled, strange = [], []
    for (name, (_, spellings)), cells in zip(texts.items(), preview, strict=True):
        unknown = spellings.unknown(cells)
        changes = [f"{quoted(cell)} as {quoted(level)}" for cell, level in unknown.items() if level is not None]
        if changes:
            respelled.append(f"{changes[0]} in {quoted(name)}")
        elif unknown and len(unknown) == cells.drop_nulls().n_unique():
            strange.append(
                f"{quoted(name)} holds {quoted(next(iter(unknown)))} where the labelled rows had values such as "
                f"{quoted(format_value(spellings.levels[0]))}"
            )
    if respelled:
        message = f"Evidence is spelled otherwise than in the labelled rows. Read {join_names(respelled)}."
        yield Finding("evidence-respelled", message, "warning")
    if strange:
        message = (
            f"No value is a known one: {join_names(strange)}. If they are the same values, saved another way, write "
            "them as the labelled table does."
        )
        yield Finding("evidence-unrecognised", message, "warning")
