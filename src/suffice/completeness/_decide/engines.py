"""Applying a certificate to rows that live in DuckDB or Spark."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike, check_writable
from suffice.completeness._certificate import Certificate
from suffice.completeness._decide.result import DecideResult, InEngine
from suffice.completeness._decide.run import (
    ROWS_HASHED,
    SpotChecks,
    added_columns,
    count_outcomes,
    decide_table,
    evidence_values,
    names_beside,
    result_of,
    with_decisions,
)
from suffice.tables._engines.census import take_census
from suffice.tables._engines.duck import DuckQuery
from suffice.tables._engines.query import MOST_ROWS_COLLECTED, POSITION, engine_errors
from suffice.tables._engines.remote import Remote
from suffice.tables._engines.spark import SparkQuery
from suffice.tables._table import alias

_OUTCOME = ("code", "reason", "next_probe")


def decide_remotely(certificate: Certificate, remote: Remote, spot_checks: SpotChecks | None) -> DecideResult:
    if isinstance(query := remote.query, SparkQuery):
        return _on_spark(certificate, remote, query, spot_checks)
    assert isinstance(query, DuckQuery)
    # DuckDB runs in this process, so its batches pass through the rule without being moved or kept.
    return decide_table(certificate, replace(remote.preview, frame=query.streamed()), spot_checks, query.beside)


@dataclass(frozen=True)
class _Batches:
    """What a Spark worker does with each batch of rows."""

    certificate: Certificate
    values: Sequence[pl.Expr]
    marks: pl.Expr | None

    def decisions(self, batch: pl.DataFrame) -> pl.DataFrame:
        return self._decided(batch).select(**added_columns(self.certificate, self.marks is not None)).collect()

    def counts(self, batch: pl.DataFrame) -> pl.DataFrame:
        return count_outcomes(self.certificate, self._decided(batch), self.marks is not None)

    def _decided(self, batch: pl.DataFrame) -> pl.LazyFrame:
        rows = with_decisions(self.certificate, batch.lazy(), self.values)
        return rows if self.marks is None else rows.with_columns(self.marks)


def _on_spark(
    certificate: Certificate, remote: Remote, query: SparkQuery, spot_checks: SpotChecks | None
) -> DecideResult:
    table = remote.preview
    present = [given for given in certificate.inputs if not given.optional or table.has(given.name)]
    names = {table.resolve(given.name, "evidence of the certificate"): given.kind for given in present}
    spelled = [name for name, kind in names.items() if kind != "text" and table.dtype(name) == pl.String]
    typing = table
    if spelled:
        cells = take_census(remote, spelled).table(spelled).frame.drop(map(remote.cells, set(names) - set(spelled)))
        typing = replace(table, frame=pl.concat([table.frame.clear(), cells], how="diagonal_relaxed"), weighted=True)
    values, findings = evidence_values(typing, certificate.inputs)
    marks, read = None, [remote.cells(name) for name in names]
    if spot_checks:
        marks = spot_checks.marks(table.frame.head(ROWS_HASHED).with_columns(values).select(r"^e\d+$"), POSITION)
        query, read = query.numbered(), [*read, POSITION]
    batches, first = _Batches(certificate, values, marks), table.frame.head(1).with_row_index(POSITION).collect()

    like = batches.counts(first)
    sums = {name: f"sum({name})" for name in like.columns if name not in _OUTCOME}
    like = like.cast(dict.fromkeys(sums, pl.Int64))
    counts = query.select(*read).mapped(batches.counts, like, []).grouped(_OUTCOME, sums)

    added = batches.decisions(first)
    passed, renamed = names_beside(table.output_names(), added.columns)
    decided = query.mapped(batches.decisions, added, [alias(position) for position in range(len(passed))])
    outcomes = counts.collect("outcomes", "Certify again.")
    frame = _SparkDecisions(decided, (*passed, *added.columns), int(outcomes["rows"].sum()))
    engine = InEngine(frame.native, frame.collect, frame.save)
    return result_of(certificate, table, outcomes, [*findings, *renamed], {}, engine)


@dataclass(frozen=True)
class _SparkDecisions:
    query: SparkQuery
    names: tuple[str, ...]
    rows: int

    def native(self) -> object:
        return self.query.native.toDF(*self.names)

    def collect(self) -> pl.DataFrame:
        if self.rows > MOST_ROWS_COLLECTED:
            raise self.query.too_many("rows", "Use the result's `native` frame, or -o.")
        rows = self.query.whole()
        return rows.rename(dict(zip(rows.columns, self.names, strict=True)))

    def save(self, path: PathLike) -> None:
        """A folder of Parquet files whose names are in the order of the rows. It appears whole or not at all."""
        check_spark_output(path)
        scratch = Path(tempfile.mkdtemp(".partial", ".", Path(path).resolve().parent))
        try:
            with engine_errors(self.query.name, self.query.engine):
                self.query.native.toDF(*self.names).write.parquet(f"file:{scratch / 'rows'}")
            parts = (pl.scan_parquet(part, glob=False) for part in (scratch / "rows").glob("*.parquet"))
            if sum(part.select(pl.len()).collect().item() for part in parts) != self.rows:
                raise InputError(f"Not every row reached {path}. Choose a disk that Spark's workers share.")
            (scratch / "rows").rename(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def check_spark_output(path: PathLike) -> None:
    check_writable(path)
    if Path(path).suffix.lower() != ".parquet" or Path(path).exists():
        raise InputError(
            f"Cannot write {path}: Spark writes decisions as a new folder of Parquet files. Give an unused name "
            "that ends in .parquet, or write the result's `native` frame."
        )
