"""The outcomes that can fairly test a certificate, in order of arrival."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from suffice._base._errors import InputError, NoRowsError
from suffice._base._findings import Finding
from suffice._base._format import format_value, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice._base._source import Source
from suffice.completeness._action import ACTION, ActionSpec
from suffice.completeness._candidates import NO_EVIDENCE
from suffice.completeness._certificate import Certificate
from suffice.completeness._decide.evidence import evidence_values, known_values, read_for
from suffice.completeness._decide.run import with_decisions
from suffice.completeness._decide.tally import SPOT_CHECK
from suffice.completeness._risks import action_code
from suffice.completeness._rules.base import ACQUIRE
from suffice.tables._columns import (
    MOST_DISCRETE_VALUES,
    PLACEHOLDERS,
    PLACEHOLDERS_AMONG_NUMBERS,
    as_text,
    typed_columns,
)
from suffice.tables._combine import id_text
from suffice.tables._labels import TRUTH_WORDS
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_DECIDED = pl.col("code") != ACQUIRE
_UNMEASURED = pl.col("truth").is_null()
_UNMARKED = _DECIDED & ~pl.col(SPOT_CHECK)
_COLUMNS = dict.fromkeys(("row", "code", "truth", "group"), pl.Int64)
_UNKNOWN = -2
"""The code of a value that is none of the actions. It must differ from ACQUIRE."""


@dataclass(frozen=True)
class Outcomes:
    rows: pl.DataFrame
    """`row`, counted from 1; `code`, the decision; `truth`, the measured action; `group`, its place
    among the certificate's groups, or -1."""
    of_all_rows: bool
    name: str = ""
    dropped: dict[str, int] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()


def read_outcomes(
    certificate: Certificate, source: Source, *, id: Sequence[str] | None, action: str | None, of_all_rows: bool
) -> Outcomes:
    try:
        table = open_table(read_for(certificate, source), id=id, every_row=True)
    except InputError as error:
        # A log that has only its header is where every life starts. Among several files, it would hide the others.
        is_several = isinstance(source.data, list | tuple) and len(source.data) > 1
        if is_several or not isinstance(error, NoRowsError):
            raise
        return Outcomes(pl.DataFrame(schema=_COLUMNS), of_all_rows)
    with reading_errors(table.name):
        rows, typing = _read(certificate, table, action or certificate.action)
    if of_all_rows and SPOT_CHECK in rows and rows.select((_UNMARKED & _UNMEASURED).any()).item():
        raise InputError(
            f"{table.name} has decided rows that were neither spot-checked nor measured, so its outcomes are no "
            "random sample of all rows. Leave out --sample all, or give only the rows of such a sample."
        )
    used, dropped = rows, {}
    for reason, is_left_out in _exclusions(rows.columns, of_all_rows):
        kept = used.filter(~is_left_out)
        used, dropped[reason] = kept, used.height - kept.height
    findings = (*_warnings(rows, used, of_all_rows), *table.findings, *typing)
    return Outcomes(used.select(list(_COLUMNS)), of_all_rows, table.name, RowCounts(table.dropped, dropped), findings)


def _read(certificate: Certificate, table: Table, action: str) -> tuple[pl.DataFrame, list[Finding]]:
    actions = certificate.actions
    values, findings = evidence_values(table, certificate.inputs, known_values(certificate))
    extras = {"group": _group(certificate)}
    if certificate.cluster:
        names = [table.resolve(name, "cluster of the certificate") for name in certificate.cluster]
        extras["cluster"] = id_text(table, names)
    if table.has(SPOT_CHECK):
        extras[SPOT_CHECK] = _marks(table)
    taken = {name.lower() for name in (action, *(given.name for given in certificate.inputs))}
    if table.has("decision") and "decision" not in taken:
        extras["recorded"] = _label_cells(table, table.resolve("decision", "the recorded decision"), actions)
    frame = with_decisions(certificate, _with_action(table, action, actions), values)
    rows = frame.select("code", "reason", "next_probe", ACTION, **extras).collect()
    _check_is_action(rows[ACTION], actions, table.name, action)
    if "recorded" in rows:
        rows = rows.with_columns(recorded=_codes_of(rows["recorded"], actions).fill_null(ACQUIRE))
    return rows.with_columns(truth=_codes_of(rows[ACTION], actions), row=pl.int_range(1, pl.len() + 1)), findings


def _group(certificate: Certificate) -> pl.Expr:
    if certificate.by is None or not certificate.groups:
        return pl.lit(-1, pl.Int64)
    groups = pl.Series(certificate.groups, dtype=certificate.inputs[certificate.by].dtype)
    return pl.col(f"e{certificate.by}").replace_strict(groups, range(len(groups)), default=-1, return_dtype=pl.Int64)


def _marks(table: Table) -> pl.Expr:
    name = table.resolve(SPOT_CHECK, "the spot checks")
    column = typed_columns(table, [name], lenient=[name])[0]
    seen = table.frame.select(column.values.drop_nulls().unique()).collect().to_series()
    if not set(seen) <= {0, 1}:
        raise InputError(f"{table.name}, column {name!r} must hold true or false, as `decide --spot-check` writes it.")
    return (column.values.cast(pl.Float64) == 1).fill_null(False)


def _exclusions(columns: Sequence[str], of_all_rows: bool) -> Iterator[tuple[str, pl.Expr]]:
    yield NO_EVIDENCE, pl.col("reason") == NO_EVIDENCE
    if "cluster" in columns:
        # The first row stays first as the log grows. The first measured one would favour large clusters.
        yield (
            "not the first row of its cluster",
            pl.col("cluster").is_not_null() & ~pl.col("cluster").is_first_distinct(),
        )
    yield "no measured action", _UNMEASURED
    if not of_all_rows:
        yield "not decided", ~_DECIDED
        if SPOT_CHECK in columns:
            yield "not marked as a spot check", _UNMARKED


def _warnings(rows: pl.DataFrame, used: pl.DataFrame, of_all_rows: bool) -> Iterator[Finding]:
    def about(code: str, found: pl.DataFrame, message: str, column: str = "row") -> Iterator[Finding]:
        if found.height:
            shown = found[column].unique(maintain_order=True).head(3)
            examples = tuple(f"row {value}" if column == "row" else format_value(value) for value in shown)
            yield Finding(
                code, message.format(pluralize(found.height, "row")), "warning", {"rows": found.height}, examples
            )

    yield from about(
        "unknown-actions",
        used.filter(pl.col("truth") == _UNKNOWN),
        "In {} the measured action is one that the certificate never saw, so any decision there counts as wrong. "
        "If it is only written differently, correct it.",
        ACTION,
    )
    if "recorded" in rows:
        yield from about(
            "decisions-differ",
            rows.filter(pl.col("recorded") != pl.col("code")),
            "In {} the column 'decision' is not what this certificate decides; its own decisions were tested. "
            "Check that it is the certificate in service, and that the evidence has not changed.",
        )
    yield from about(
        "plan-unfinished",
        rows.filter(pl.col("next_probe").is_not_null()),
        "The plan still needs a probe in {}, counted as not decided. The guarantee covers finished plans, and the "
        "first decisions alone may exceed it: finish those rows before acting on this result.",
    )
    if "cluster" in rows:
        message = "The cluster is empty in {}, and each counts as a cluster of its own."
        yield from about("cluster-empty", used.filter(pl.col("cluster").is_null()), message)
    if SPOT_CHECK in rows:
        yield from about(
            "spot-checks-unmeasured",
            rows.filter(pl.col(SPOT_CHECK) & _UNMEASURED),
            "A spot check has no outcome yet in {}. If wrong decisions are measured sooner or later than right "
            "ones, the test is biased.",
        )
        if of_all_rows:
            message = "With --sample all, every measured row counts as drawn at random, whatever spot_check says."
            yield Finding("marks-ignored", message, "warning")
    elif rows.select((_DECIDED & _UNMEASURED).any()).item() and used.height:
        message = (
            "Only some decided rows were measured, and no column spot_check says which were drawn at random. If they "
            "were measured because they looked wrong, an alarm may be false."
        )
        yield Finding("sample-assumed-random", message, "warning")


def _with_action(table: Table, text: str, actions: Sequence[Any]) -> pl.LazyFrame:
    """The table's frame with the measured action, null where there is none yet."""
    spec = ActionSpec(text, table)
    if spec.columns == [spec.text]:
        return table.frame.with_columns(_label_cells(table, spec.text, actions).alias(ACTION))
    # An expression cannot be typed from columns that are still empty.
    filled = pl.any_horizontal(False, *(as_text(table, name).is_not_null() for name in spec.columns))
    if not table.frame.select(filled.any()).collect().item():
        return table.frame.with_columns(pl.lit(None, pl.String).alias(ACTION))
    return spec.bind(table).add_to(table.frame)


def _label_cells(table: Table, name: str, actions: Sequence[Any]) -> pl.Expr:
    """A column of actions. The certificate says whether they are words, as a few outcomes cannot."""
    empties = set(PLACEHOLDERS)
    if not any(isinstance(action, str) and action.lower() not in TRUTH_WORDS for action in actions):
        column = typed_columns(table, [name], lenient=[name])[0]
        if column.kind == "number":
            return column.values
        empties |= set(PLACEHOLDERS_AMONG_NUMBERS)
    cells = as_text(table, name).str.normalize("NFC")
    return pl.when(~cells.is_in(sorted(empties - set(actions)))).then(cells)


def _codes_of(values: pl.Series, actions: Sequence[Any]) -> pl.Series:
    """Each value's position among the actions: UNKNOWN if it is none of them, null if it is empty."""

    def code(value: Any) -> int:
        try:
            return action_code(format_value(value), actions, "--action")
        except InputError:
            return _UNKNOWN

    seen = values.drop_nulls().unique()
    if seen.is_empty():
        return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    return values.replace_strict(seen, [code(value) for value in seen], default=None, return_dtype=pl.Int64)


def _check_is_action(values: pl.Series, actions: Sequence[Any], table: str, text: str) -> None:
    if (count := values.drop_nulls().n_unique()) > len(actions) + MOST_DISCRETE_VALUES:
        raise InputError(
            f"{table}: the action {quoted(text)} has {count:,} different values, but the certificate has "
            f"{len(actions):,}. Give --action the column or expression that turns the measurement into one of those."
        )
