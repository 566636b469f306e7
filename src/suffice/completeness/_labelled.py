"""Candidates with known actions, in memory, for the verbs that learn from rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._base._row_counts import RowCounts
from suffice.completeness._action import ACTION
from suffice.completeness._candidates import NO_ACTION, NO_EVIDENCE, Candidates, check_finite, dropped_rows_differ
from suffice.completeness._fibers import check_some_complete
from suffice.completeness._rules.base import Input
from suffice.stats._arrays import Floats, Integers
from suffice.stats._splitting import independent_rows
from suffice.tables._columns import PLACEHOLDERS, is_flat
from suffice.tables._combine import id_text
from suffice.tables._labels import dense_codes
from suffice.tables._open import reading_errors

_NAMES_A_UNIT = re.compile(r"(?i:(.*[ _.-])?id|[a-z]{1,2}id|patient|subject|participant)|.*[a-z]I[dD]")
_MOST_ID_COLUMNS = 5


@dataclass(frozen=True)
class LabelledData:
    """The usable rows, in the order of the input."""

    inputs: tuple[Input, ...]
    evidence: pl.DataFrame
    """A column `e{i}` for each input: Float64 or String, null where empty."""
    codes: Integers
    """Each row's action, as a position in `actions`."""
    actions: tuple[Any, ...]
    clusters: Integers | None = None
    truth: Floats | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Integers) -> "LabelledData":
        clusters = None if self.clusters is None else self.clusters[rows]
        truth = None if self.truth is None else self.truth[rows]
        return LabelledData(self.inputs, self.evidence[rows], self.codes[rows], self.actions, clusters, truth)

    def with_inputs(self, positions: Sequence[int]) -> "LabelledData":
        evidence = _columns_at(self.evidence, positions)
        return replace(self, inputs=tuple(self.inputs[position] for position in positions), evidence=evidence)

    def independent_rows(self, rng: np.random.Generator) -> Integers:
        """In random order: every row, or one random row of each cluster."""
        return independent_rows(len(self), self.clusters, rng)


@dataclass(frozen=True)
class LoadResult:
    rows: LabelledData
    dropped: dict[str, int]
    findings: list[Finding]
    left_out: pl.DataFrame
    """The evidence of every other row of the table."""
    unlabelled: pl.DataFrame
    """The evidence of the rows that lack only their action."""
    unlabelled_clusters: Integers | None
    ids: dict[str, Integers]
    """By column, what names each of `rows`: --id, and columns whose names say so."""

    def with_inputs(self, positions: Sequence[int]) -> "LoadResult":
        left_out, unlabelled = (_columns_at(evidence, positions) for evidence in (self.left_out, self.unlabelled))
        return replace(self, rows=self.rows.with_inputs(positions), left_out=left_out, unlabelled=unlabelled)


def _columns_at(evidence: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
    return pl.DataFrame([evidence.to_series(old).alias(f"e{new}") for new, old in enumerate(positions)])


def load_labelled(candidates: Candidates) -> LoadResult:
    table, cluster = candidates.table, candidates.cluster
    extras = {"cluster": id_text(table, cluster)} if cluster else {}
    if candidates.truth is not None:
        extras["truth"] = candidates.truth.values
    ids = {} if cluster else _id_columns(candidates)
    extras |= {f"id{position}": cells for position, cells in enumerate(ids.values())}
    with reading_errors(table.name):
        frame = candidates.typed(table.frame).select(*candidates.keys, ACTION, **extras).collect()
    labelled = frame.drop_nulls(ACTION)
    used, incomplete = labelled.filter(candidates.is_complete), labelled.filter(~candidates.is_complete)
    check_some_complete(candidates, used.height, labelled.height)
    totals, left_out = (dict(part[ACTION].value_counts().sort(ACTION).iter_rows()) for part in (used, incomplete))
    candidates.action.check_values(list(totals), table.name)
    inputs = tuple(
        Input(
            name=column.name,
            kind="continuous" if column.name in candidates.continuous else column.kind,
            kept=tuple(sorted(set(frame[key].unique()) & set(PLACEHOLDERS))) if column.kind == "text" else (),
        )
        for key, column in zip(candidates.keys, candidates.evidence, strict=True)
    )
    discrete = [column for column in candidates.evidence if column.name not in candidates.continuous]
    check_finite(candidates.counted, [column for column in discrete if column.kind == "number"])
    rows = LabelledData(
        inputs,
        _evidence_of(used, inputs),
        dense_codes(used[ACTION]),
        tuple(candidates.action.label(value) for value in totals),
        dense_codes(used["cluster"], nulls="apart") if cluster else None,
        used["truth"].to_numpy() if "truth" in extras else None,
    )
    reasons = {
        NO_ACTION: frame.height - labelled.height,
        NO_EVIDENCE: incomplete.height,
    }
    findings = [*dropped_rows_differ(candidates.action, totals, left_out), *candidates.findings]
    if cluster and (loners := used["cluster"].null_count()):
        message = (
            f"The cluster is empty in {pluralize(loners, 'row')}, and each counts as a cluster of its own. If they "
            "are related, give them a shared value."
        )
        findings.insert(0, Finding("cluster-empty", message, "warning", {"rows": loners}))
    unlabelled = frame.filter(pl.col(ACTION).is_null() & candidates.is_complete)
    return LoadResult(
        rows,
        RowCounts(table.dropped, reasons),
        findings,
        _evidence_of(frame.filter(~candidates.is_used), inputs),
        _evidence_of(unlabelled, inputs),
        dense_codes(unlabelled["cluster"], nulls="apart") if cluster else None,
        {name: dense_codes(used[f"id{position}"], nulls="apart") for position, name in enumerate(ids)},
    )


def _evidence_of(rows: pl.DataFrame, inputs: Sequence[Input]) -> pl.DataFrame:
    pairs = zip(rows.get_columns(), inputs, strict=False)
    columns = [values if values.dtype == given.dtype else values.cast(given.dtype) for values, given in pairs]
    return pl.DataFrame([values.str.normalize("NFC") if values.dtype == pl.String else values for values in columns])


def _id_columns(candidates: Candidates) -> dict[str, pl.Expr]:
    table = candidates.table
    taken = {*candidates.names, *(column.name for column in candidates.action.columns)}
    named = [name for name in table.names if _NAMES_A_UNIT.fullmatch(name) and name not in taken][:_MOST_ID_COLUMNS]
    ids = {name: id_text(table, [name]) for name in named if is_flat(table.dtype(name))}
    return {" / ".join(table.ids): id_text(table, table.ids), **ids} if table.ids else ids
