"""Applying a certificate to a stream of rows, and marking some for spot checks."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice.completeness._candidates import NO_EVIDENCE
from suffice.completeness._certificate import Certificate
from suffice.completeness._decide.evidence import evidence_frame, evidence_names, evidence_values, known_values
from suffice.completeness._decide.result import DecideResult, InEngine
from suffice.completeness._decide.tally import CLUSTER, OUTCOME, SPOT_CHECK, assumption_findings, counter, tally
from suffice.completeness._rules import base
from suffice.completeness._rules.base import ACQUIRE
from suffice.completeness._rules.plan import PLANNED
from suffice.completeness._rules.thresholds import GROUP_NOT_CERTIFIED, ThresholdRule
from suffice.stats._random import splitmix64
from suffice.tables._columns import is_flat
from suffice.tables._combine import id_text
from suffice.tables._open import reading_errors
from suffice.tables._passthrough import Passthrough
from suffice.tables._table import WEIGHT, Table

ROWS_HASHED = 100
_ROWS_KEPT_IN_MEMORY = 400_000
_CELLS_KEPT_IN_MEMORY = 12_000_000
_CELLS_AT_A_TIME = 2_000_000
_PREVIEW_ROWS = 50_000
_MOST_INPUTS_LISTED = 50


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


def with_decisions(certificate: Certificate, frame: pl.LazyFrame, values: Sequence[pl.Expr]) -> pl.LazyFrame:
    """The frame with its evidence, and each row's `code`, `reason` and `next_probe`."""
    keys = [pl.col(f"e{position}") for position in range(len(values))]
    return _with_outcomes(frame.with_columns(values), keys, partial(_apply, certificate))


def _with_outcomes(
    frame: pl.LazyFrame, read: Sequence[pl.Expr], outcomes_of: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.LazyFrame:
    def on_batch(batch: pl.Series) -> pl.Series:
        return outcomes_of(batch.struct.unnest()).to_struct()

    outcome = pl.struct(read).map_batches(on_batch, pl.Struct(OUTCOME), is_elementwise=True)
    return frame.with_columns(outcome=outcome).unnest("outcome")


def cluster_names(certificate: Certificate, table: Table) -> list[str]:
    """The columns of the certificate's clusters, if the table has them all."""
    has_all = all(map(table.has, certificate.cluster))
    return [table.resolve(name, "cluster of the certificate") for name in certificate.cluster if has_all]


def decide_table(
    certificate: Certificate,
    table: Table,
    spot_checks: SpotChecks | None,
    to_native: Callable[[pl.LazyFrame], Any] | None = None,
) -> DecideResult:
    """`to_native` hands the decisions back to the engine that the rows came from."""
    cluster = cluster_names(certificate, table)
    with reading_errors(table.name):
        rows, batches, findings = _decide(certificate, table, cluster, spot_checks)
        counts = tally(certificate, batches)
    decisions = Passthrough("decisions", table, rows, added_columns(certificate, spot_checks is not None))
    engine = None if to_native is None else InEngine(cache(lambda: to_native(decisions["decisions"])))
    return result_of(certificate, table, counts, [*findings, *decisions.findings], spot_checks, decisions, engine)


def _decide(
    certificate: Certificate, table: Table, cluster: Sequence[str], spot_checks: SpotChecks | None
) -> tuple[pl.LazyFrame, Iterable[pl.DataFrame], list[Finding]]:
    """The table's rows with their outcomes; the same in batches, for `tally`; and how the evidence was read."""
    known, names = known_values(certificate), list(evidence_names(table, certificate.inputs).values())
    cells = list(map(table.raw, names))
    most_rows = min(_ROWS_KEPT_IN_MEMORY, _CELLS_KEPT_IN_MEMORY // len(table.names))
    extras = [id_text(table, cluster).alias(CLUSTER)] if cluster else []
    if table.frame.select(pl.first()).slice(most_rows, 1).collect().is_empty():
        whole = table.frame.collect(engine="in-memory")
        evidence, findings = evidence_frame(replace(table, frame=whole.lazy()), certificate.inputs, known)
        outcomes = _apply(certificate, evidence)
        if spot_checks:
            outcomes = spot_checks.add_to(outcomes.lazy(), evidence.lazy()).drop("position").collect()
        return whole.hstack(outcomes).lazy(), [evidence.hstack([*outcomes, *whole.select(extras)])], findings
    may_condense = not cluster and not spot_checks and _repeats(table.frame.select(cells).head(_PREVIEW_ROWS).collect())
    counted = table.condensed(names) if may_condense else table
    values, findings = evidence_values(counted, certificate.inputs, known)
    if counted.weighted:
        # Each distinct evidence is decided once, and the rows look their outcome up.
        distinct = counted.frame.collect()
        evidence = distinct.select(values)
        outcomes = _apply(certificate, evidence)
        rows = _with_outcomes(table.frame, cells, partial(_look_up, distinct.select(cells).hstack(outcomes)))
        return rows, [evidence.hstack([*outcomes, distinct[WEIGHT]])], findings
    rows = with_decisions(certificate, table.frame, values)
    if spot_checks:
        rows = spot_checks.add_to(rows, table.frame.select(values))
        extras.append(pl.col(SPOT_CHECK))
    read = rows.select(r"^e\d+$", *OUTCOME, *extras)
    return rows, read.collect_batches(chunk_size=_CELLS_AT_A_TIME // (len(values) + 10)), findings


def _repeats(cells: pl.DataFrame) -> bool:
    """Whether the distinct rows are so few that those of the whole table will fit in memory."""
    return all(is_flat(dtype) for dtype in cells.dtypes) and cells.n_unique() <= cells.height // 10


def _look_up(decided: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """A batch at a time, since Polars' streaming join holds rows back to keep their order."""
    return cells.join(decided, on=cells.columns, how="left", nulls_equal=True, maintain_order="left")[list(OUTCOME)]


def _apply(certificate: Certificate, evidence: pl.DataFrame) -> pl.DataFrame:
    if evidence.is_empty():
        return pl.DataFrame(schema=OUTCOME)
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
    return outcome


def _is_complete(certificate: Certificate) -> pl.Expr:
    required = [f"e{position}" for position, given in enumerate(certificate.inputs) if not given.optional]
    return pl.all_horizontal(pl.col(required).is_not_null())


def result_of(
    certificate: Certificate,
    table: Table,
    counts: pl.DataFrame,
    findings: Sequence[Finding],
    spot_checks: SpotChecks | None,
    tables: Mapping[str, pl.LazyFrame],
    engine: InEngine | None,
) -> DecideResult:
    by_code = _totals(counts, "code", range(len(certificate.actions)))
    total = sum(by_code.values())
    decided = total - by_code.pop(ACQUIRE, 0)
    broken = assumption_findings(certificate, counts, total, bool(cluster_names(certificate, table)))
    codes = {finding.code for finding in broken}
    probes = _totals(counts, "next_probe", [given.name for given in certificate.inputs[:-1] if given.optional])
    return DecideResult(
        verdict=_verdict(certificate, decided, total, probes, codes),
        status=certificate.status,
        guarantee=certificate.guarantee,
        assumptions=certificate.assumptions,
        decided=decided,
        acquire=total - decided,
        decided_fraction=decided / total if total else None,
        decisions={certificate.actions[code]: count for code, count in by_code.items()},
        reasons=_totals(counts, "reason", _possible_reasons(certificate)),
        next_probes=probes,
        shifted="distribution-shift" in codes,
        spot_checks=int(counter(counts, SPOT_CHECK).sum()) if spot_checks else None,
        findings=(*broken, *_status_findings(certificate), *table.findings, *findings),
        used=total,
        dropped_reasons=dict(table.dropped),
        _source=table.name,
        _tables=tables,
        _engine=engine,
    )


def _totals(counts: pl.DataFrame, by: str, possible: Iterable[Any]) -> dict[Any, int]:
    """The most common first, and then 0 for each possible key that no row has."""
    totals: Counter[Any] = Counter()
    for key, rows in counts.drop_nulls(by).select(by, "rows").sort(by).iter_rows():
        totals[key] += rows
    return dict(totals.most_common()) | {key: 0 for key in possible if key not in totals}


def _possible_reasons(certificate: Certificate) -> list[str]:
    rule, kind, inputs = certificate.rule, certificate.rule.type, certificate.inputs
    reasons = [PLANNED if kind == "plan" else base.CERTIFIED, base.UNSETTLED, NO_EVIDENCE]
    if certificate.status == "unguaranteed" and kind != "plan":
        reasons += [base.UNANIMOUS, base.MIXED, base.TOO_SMALL]
    if certificate.by is not None:
        reasons.append(GROUP_NOT_CERTIFIED)
    if (rule.score if isinstance(rule, ThresholdRule) else rule).type in ("fibers", "nearby"):
        return [*reasons, base.UNSEEN, base.OUT_OF_RANGE]
    # The other rules name the column.
    for given in inputs[: -1 if kind == "plan" else None] if len(inputs) <= _MOST_INPUTS_LISTED else ():
        if given.kind != "text":
            reasons += [f"{base.OUT_OF_RANGE}: {given.name}", f"{base.UNSEEN}: {given.name} is empty"]
        if given.kind != "continuous":
            reasons.append(f"{base.UNSEEN}: {given.name}")
    return reasons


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


def _status_findings(certificate: Certificate) -> list[Finding]:
    if certificate.status == "unguaranteed":
        return [Finding("no-guarantee", "These decisions carry no guarantee of their error rate.", "warning")]
    return []


def _verdict(certificate: Certificate, decided: int, total: int, probes: dict[str, int], broken: set[str]) -> str:
    if not total:
        return "The table has no rows, so there is nothing to decide."
    if certificate.status == "insufficient":
        return f"The certificate is insufficient, so all {pluralize(total, 'row')} must be measured."
    waiting = sum(probes.values())
    rest = (
        f"{waiting:,} need another probe and " if waiting else ""
    ) + f"{total - decided - waiting:,} must be measured"
    if certificate.status == "unguaranteed":
        standing = "the decisions carry no guarantee"
    elif "distribution-shift" in broken:
        standing = "the rows differ from the calibration rows, so the guarantee may not hold"
    elif "same-rows" in broken:
        standing = "the rule was learned from rows among these, and the guarantee is about new ones only"
    elif waiting:
        standing = "the guarantee covers all the decisions once every row has finished the plan, not these first ones"
    else:
        standing = "the certificate's guarantee applies if these rows come from the same population"
    return f"Decided {decided:,} of {pluralize(total, 'row')} ({percent(decided / total)}), and {rest}; {standing}."
