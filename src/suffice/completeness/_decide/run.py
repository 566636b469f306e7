"""Applying a certificate to a stream of rows, and marking some for spot checks."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import join_names, percent, pluralize
from suffice._base._source import Source
from suffice.completeness._candidates import NO_EVIDENCE
from suffice.completeness._certificate import Certificate
from suffice.completeness._decide.result import DecideResult, InEngine
from suffice.completeness._rules.base import ACQUIRE, Input
from suffice.stats._random import splitmix64
from suffice.tables._columns import PLACEHOLDERS, as_text, typed_columns, typing_findings
from suffice.tables._names import unused_name
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table
from suffice.tables._write import passthrough_columns

SPOT_CHECK = "spot_check"
ROWS_HASHED = 100
_OUTCOME = pl.Struct({"code": pl.Int64, "reason": pl.String, "next_probe": pl.String})
_ROWS_KEPT_IN_MEMORY = 200_000


@dataclass(frozen=True)
class SpotChecks:
    rate: float
    seed: int

    def add_to(self, rows: pl.LazyFrame, evidence: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_row_index("position").with_columns(self.marks(evidence, "position"))

    def marks(self, evidence: pl.LazyFrame, position: str) -> pl.Expr:
        """A row's draw depends on its position and on one key for the table, so batches make no difference."""
        # Hashing the opening rows keeps a daily file from being checked at the same positions every day.
        opening = evidence.head(ROWS_HASHED).collect().write_csv()
        key = int.from_bytes(hashlib.sha256(f"{self.seed}\n{opening}".encode()).digest()[:8])
        draws = pl.col(position).map_batches(partial(_uniform, key), pl.Float64, is_elementwise=True)
        return ((draws < self.rate) & (pl.col("code") != ACQUIRE)).alias(SPOT_CHECK)


def _uniform(key: int, positions: pl.Series) -> pl.Series:
    return pl.Series(splitmix64(positions.to_numpy(), key))


def evidence_values(table: Table, inputs: Sequence[Input]) -> tuple[list[pl.Expr], list[Finding]]:
    """An expression `e{i}` for each input. The certificate sets the types, whatever this table's cells look like."""
    names = {
        given.name: table.resolve(given.name, "evidence of the certificate")
        for given in inputs
        if not given.optional or table.has(given.name)
    }
    numeric = [names[given.name] for given in inputs if given.name in names and given.kind != "text"]
    typed = {column.name: column for column in typed_columns(table, numeric, numbers=numeric)} if numeric else {}

    def values(given: Input) -> pl.Expr:
        if given.name not in names:
            return pl.lit(None)
        if given.kind != "text":
            return typed[names[given.name]].values
        cells = as_text(table, names[given.name]).str.normalize("NFC")
        return pl.when(~cells.is_in([mark for mark in PLACEHOLDERS if mark not in given.kept])).then(cells)

    expressions = [values(given).cast(given.dtype).alias(f"e{position}") for position, given in enumerate(inputs)]
    return expressions, typing_findings(typed.values())


def read_for(certificate: Certificate, source: Source) -> Source:
    """The source, to be read as the certificate's labelled rows were."""
    reading = replace(
        source.reading, na=(*source.reading.na, *certificate.na), decimal=source.reading.decimal or certificate.decimal
    )
    return replace(source, reading=reading)


def open_for(certificate: Certificate, source: Source, id: Sequence[str] | None) -> Table:
    return open_table(read_for(certificate, source), id=id, every_row=True)


def with_decisions(certificate: Certificate, frame: pl.LazyFrame, values: Sequence[pl.Expr]) -> pl.LazyFrame:
    """The frame with its evidence, and each row's `code`, `reason` and `next_probe`."""
    keys = [f"e{position}" for position in range(len(values))]
    outcome = pl.struct(keys).map_batches(partial(_apply, certificate), _OUTCOME, is_elementwise=True)
    return frame.with_columns(values).with_columns(outcome=outcome).unnest("outcome")


def decide_table(
    certificate: Certificate,
    table: Table,
    spot_checks: SpotChecks | None,
    to_native: Callable[[pl.LazyFrame], Any] | None = None,
) -> DecideResult:
    """`to_native` hands the decisions back to the engine that the rows came from."""
    with reading_errors(table.name):
        values, findings = evidence_values(table, certificate.inputs)
        rows = with_decisions(certificate, table.frame, values)
        if spot_checks:
            rows = spot_checks.add_to(rows, table.frame.with_columns(values).select(r"^e\d+$"))
        if table.frame.slice(_ROWS_KEPT_IN_MEMORY, 1).select(pl.first()).collect().is_empty():
            rows = rows.collect().lazy()
        counts = count_outcomes(certificate, rows, spot_checks is not None)
    added, passed = added_columns(certificate, spot_checks is not None), passthrough_columns(table)
    names, renamed = names_beside(list(passed), list(added))
    decisions = rows.select(*map(pl.Expr.alias, passed.values(), names), **added)
    engine = None if to_native is None else InEngine(cache(partial(to_native, decisions)))
    return result_of(certificate, table, counts, [*findings, *renamed], {"decisions": decisions}, engine)


def result_of(
    certificate: Certificate,
    table: Table,
    counts: pl.DataFrame,
    findings: Sequence[Finding],
    tables: Mapping[str, pl.LazyFrame],
    engine: InEngine | None,
) -> DecideResult:
    shift = _shift(certificate, counts)
    total = int(counts["rows"].sum())
    by_code = _totals(counts, "code")
    decided = total - by_code.pop(ACQUIRE, 0)
    marked = int(counts[SPOT_CHECK].sum()) if SPOT_CHECK in counts.columns else None
    return DecideResult(
        verdict=_verdict(certificate, decided, total, _totals(counts, "next_probe"), bool(shift)),
        status=certificate.status,
        guarantee=certificate.guarantee,
        assumptions=certificate.assumptions,
        decided=decided,
        acquire=total - decided,
        decided_fraction=decided / total,
        decisions={certificate.actions[code]: count for code, count in by_code.items()},
        reasons=_totals(counts, "reason"),
        next_probes=_totals(counts, "next_probe"),
        shifted=bool(shift),
        spot_checks=marked,
        findings=(*shift, *_status_findings(certificate), *table.findings, *findings),
        used=total,
        dropped_reasons=dict(table.dropped),
        _source=table.name,
        _tables=tables,
        _engine=engine,
    )


def _apply(certificate: Certificate, batch: pl.Series) -> pl.Series:
    evidence = batch.struct.unnest()
    if evidence.is_empty():
        return pl.Series(dtype=_OUTCOME)
    decided = certificate.rule.apply(certificate.inputs, certificate.actions, evidence)
    outcome = pl.DataFrame({"code": decided.codes.astype(np.int64), "reason": decided.reasons})
    outcome = outcome.with_columns(next_probe=pl.lit(decided.next_probes, pl.String))
    if certificate.missing == "drop" and certificate.status != "insufficient":
        complete = evidence.select(_is_complete(certificate)).to_series()
        outcome = outcome.with_columns(
            code=pl.when(complete).then("code").otherwise(ACQUIRE),
            reason=pl.when(complete).then("reason").otherwise(pl.lit(NO_EVIDENCE)),
            next_probe=pl.when(complete).then("next_probe"),
        )
    return outcome.to_struct()


def _is_complete(certificate: Certificate) -> pl.Expr:
    required = [f"e{position}" for position, given in enumerate(certificate.inputs) if not given.optional]
    return pl.all_horizontal(pl.col(required).is_not_null())


def count_outcomes(certificate: Certificate, rows: pl.LazyFrame, has_marks: bool) -> pl.DataFrame:
    """In one pass: counts by outcome, with what is needed to compare the rows with the calibration rows."""
    sums = certificate.reference.counters(certificate.inputs) if certificate.reference else []
    sums += [pl.col(SPOT_CHECK).cast(pl.Int64).sum()] if has_marks else []
    return rows.group_by("code", "reason", "next_probe").agg(*sums, rows=pl.len().cast(pl.Int64)).collect()


def _shift(certificate: Certificate, counts: pl.DataFrame) -> list[Finding]:
    reference = certificate.reference
    # Rows that --missing drop turns away were no part of the calibration rows either.
    comparable = counts.filter(pl.col("reason") != NO_EVIDENCE)
    if reference is None or comparable.is_empty():
        return []
    shares = comparable.select(pl.col(r"^count\d+$").sum()).row(0)
    decided = int(comparable.filter(pl.col("code") != ACQUIRE)["rows"].sum())
    return reference.differences(certificate.inputs, shares, int(comparable["rows"].sum()), decided)


def _totals(counts: pl.DataFrame, by: str) -> dict[Any, int]:
    totals: Counter[Any] = Counter()
    for key, rows in counts.drop_nulls(by).select(by, "rows").sort(by).iter_rows():
        totals[key] += rows
    return dict(totals.most_common())


def added_columns(certificate: Certificate, has_marks: bool) -> dict[str, pl.Expr]:
    labels = pl.Series(certificate.actions, strict=False)
    added = {
        "decision": pl.col("code").replace_strict(range(len(labels)), labels, default=None),
        "reason": pl.col("reason"),
    }
    if any(given.optional for given in certificate.inputs):
        added["next_probe"] = pl.col("next_probe")
    if has_marks:
        added[SPOT_CHECK] = pl.col(SPOT_CHECK)
    return added


def names_beside(names: Sequence[str], added: Sequence[str]) -> tuple[list[str], list[Finding]]:
    """The input's names, changed where a column that is added has the same."""
    clashes = {name: unused_name(f"{name}_input", names) for name in names if name in added}
    message = f"The input already has {join_names(list(clashes))}; kept as {join_names(list(clashes.values()))}."
    return [clashes.get(name, name) for name in names], [Finding("renamed-columns", message)] if clashes else []


def _status_findings(certificate: Certificate) -> list[Finding]:
    if certificate.status == "unguaranteed":
        return [Finding("no-guarantee", "These decisions carry no guarantee of their error rate.", "warning")]
    return []


def _verdict(certificate: Certificate, decided: int, total: int, probes: dict[str, int], shifted: bool) -> str:
    if certificate.status == "insufficient":
        return f"The certificate is insufficient, so all {pluralize(total, 'row')} must be measured."
    waiting = sum(probes.values())
    rest = (
        f"{waiting:,} need another probe and " if waiting else ""
    ) + f"{total - decided - waiting:,} must be measured"
    if certificate.status == "unguaranteed":
        standing = "the decisions carry no guarantee"
    elif shifted:
        standing = "the rows differ from the calibration rows, so the guarantee may not hold"
    elif waiting:
        standing = "the guarantee covers all the decisions once every row has finished the plan, not these first ones"
    else:
        standing = "the certificate's guarantee applies if these rows come from the same population"
    return f"Decided {decided:,} of {pluralize(total, 'row')} ({percent(decided / total)}), and {rest}; {standing}."
