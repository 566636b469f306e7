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
from suffice.completeness._decide import tally
from suffice.completeness._decide.evidence import evidence_values, known_values
from suffice.completeness._decide.result import DecideResult, InEngine
from suffice.completeness._decide.run import (
    ROWS_HASHED,
    SpotChecks,
    added_columns,
    cluster_names,
    decide_table,
    result_of,
    with_decisions,
)
from suffice.tables._engines.census import take_census
from suffice.tables._engines.duck import DuckQuery
from suffice.tables._engines.query import MOST_ROWS_COLLECTED, POSITION, engine_errors
from suffice.tables._engines.remote import Remote
from suffice.tables._engines.spark import SparkQuery
from suffice.tables._passthrough import names_beside
from suffice.tables._table import alias

_DRAWN = "drawn"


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
        rows = self._decided(batch).select(r"^e\d+$", *tally.OUTCOME, f"^({tally.SPOT_CHECK}|{_DRAWN})$").collect()
        compared = rows.filter(_DRAWN) if _DRAWN in rows else rows
        parts = [tally.profile_counts(self.certificate, compared), tally.fingerprint_counts(self.certificate, rows)]
        return tally.summed([tally.outcome_counts(rows), *parts])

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
    values, findings = evidence_values(typing, certificate.inputs, known_values(certificate))
    marks, read = None, [remote.cells(name) for name in names]
    if spot_checks:
        marks = spot_checks.marks(table.frame.head(ROWS_HASHED).with_columns(values).select(r"^e\d+$"), POSITION)
        query, read = query.numbered(), [*read, POSITION]
    batches, first = _Batches(certificate, values, marks), table.frame.head(1).with_row_index(POSITION).collect()

    counted = query
    if cluster := list(map(remote.cells, cluster_names(certificate, table))):
        counted, read = _one_row_a_cluster(query if spot_checks else query.numbered(), cluster), [*read, _DRAWN]
    counts = (
        counted.select(*read).mapped(batches.counts, tally.NO_ROWS, []).grouped(list(tally.KEYS), {"rows": "sum(rows)"})
    )

    added = batches.decisions(first)
    passed, renamed = names_beside(table.output_names(), added.columns)
    decided = query.mapped(batches.decisions, added, [alias(position) for position in range(len(passed))])
    outcomes = counts.collect("outcomes", "Certify again.")
    frame = _SparkDecisions(decided, (*passed, *added.columns), int(outcomes.drop_nulls("code")["rows"].sum()))
    engine = InEngine(frame.native, frame.collect, frame.save)
    return result_of(certificate, table, outcomes, [*findings, *renamed], spot_checks, {}, engine)


def _one_row_a_cluster(numbered: SparkQuery, cluster: Sequence[str]) -> SparkQuery:
    """Marks a random row of each cluster. A row without a cluster is one of its own."""
    is_alone = " OR ".join(f"{cells} IS NULL" for cells in cluster)
    order = f"row_number() OVER (PARTITION BY {', '.join(cluster)} ORDER BY md5(CAST({POSITION} AS STRING)))"
    return numbered.adding({_DRAWN: f"({is_alone} OR {order} = 1)"})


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
