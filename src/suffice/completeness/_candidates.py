"""A table seen as candidates, each with evidence and an action."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, percent
from suffice.completeness._action import ACTION, Action, ActionSpec
from suffice.tables._classes import class_findings
from suffice.tables._columns import Column, typed_columns, typing_findings, with_many_values
from suffice.tables._open import reading_errors
from suffice.tables._table import MANY_COLUMNS, WEIGHT, Table, engine_for, summaries
from suffice.tables._wide import held

NO_ACTION = "action is empty"
NO_EVIDENCE = "evidence is incomplete"
_DROPPED_ALPHA = 0.01
_RATIO_THAT_MATTERS = 1.1
_LARGEST_VALUE = 1e150
"""Squared distances have to stay finite too."""


@dataclass(frozen=True)
class CandidateColumns:
    """What the user said about the columns."""

    evidence: Sequence[str]
    action: str
    missing: str = "keep"
    truth: Sequence[str] | None = None
    discrete: Sequence[str] | None = None
    continuous: Sequence[str] | None = None
    expects_continuous: bool = False
    """Whether a resolution was given, so that some column is meant to be continuous."""
    cluster: Sequence[str] | None = None
    reserved: Collection[str] = ()
    """Columns with some other use, which globs in the evidence pass over."""


@dataclass(frozen=True)
class Candidates:
    """Typed evidence and action. In frames, evidence column i is `e{i}`."""

    table: Table
    counted: Table
    """The same rows, as counts where that saves work."""
    evidence: list[Column]
    continuous: frozenset[str]
    action: Action
    truth: Column | None = None
    drops_incomplete: bool = False
    findings: tuple[Finding, ...] = ()
    cluster: tuple[str, ...] = ()
    positions: pl.Series | None = None
    """Where an engine made the counts: the place in its table of the row that stands for each."""

    @cached_property
    def keys(self) -> list[str]:
        return [f"e{position}" for position in range(len(self.evidence))]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.evidence]

    @cached_property
    def continuous_keys(self) -> dict[str, str]:
        """The key of each continuous column, by its name."""
        return {name: key for name, key in zip(self.names, self.keys, strict=True) if name in self.continuous}

    @cached_property
    def whole_keys(self) -> set[str]:
        """The keys of the discrete columns that hold whole numbers as floats."""
        discrete = {
            key: c.values for key, c in zip(self.keys, self.evidence, strict=True) if c.name not in self.continuous
        }
        floats = self.counted.frame.select(**discrete).select(pl.col(pl.Float64))
        if not (keys := set(floats.collect_schema())):
            return keys
        value = pl.col("value")
        others = floats.unpivot().filter((value != value.floor()) | (value.abs() >= 2**53)).select("variable").unique()
        return keys - set(others.collect()["variable"])

    @property
    def is_complete(self) -> pl.Expr:
        """Whether a row's evidence is good enough to use."""
        return pl.all_horizontal(pl.col(self.keys).is_not_null()) if self.drops_incomplete else pl.lit(True)

    @property
    def is_used(self) -> pl.Expr:
        return pl.col(ACTION).is_not_null() & self.is_complete

    @property
    def settings(self) -> dict[str, Any]:
        """The options that name columns, with the names that they turned out to mean."""
        named = {"id": list(self.table.ids), "truth": self.truth and self.truth.name, "cluster": list(self.cluster)}
        return {"evidence": self.names, "action": self.action.text} | {key: name for key, name in named.items() if name}

    def typed(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """A frame of the table's raw cells, with the evidence and action added."""
        values = {
            key: column.values.cast(pl.Float64) if column.name in self.continuous else column.values
            for key, column in zip(self.keys, self.evidence, strict=True)
        }
        return self.action.add_to(frame.with_columns(**values))

    @property
    def weighed(self) -> pl.LazyFrame:
        """The typed rows, with weights of 64 bits to sum: Polars' own counts have 32."""
        weight = pl.col(WEIGHT) if self.counted.weighted else pl.lit(1)
        return self.typed(self.counted.frame).with_columns(weight.cast(pl.Int64).alias(WEIGHT))

    def count_by(self, keys: Mapping[str, pl.Expr]) -> pl.DataFrame:
        """How many rows have each combination of `keys` and the action, used or not."""
        grouped = self.weighed.group_by(ACTION, *(values.alias(key) for key, values in keys.items()))
        return grouped.agg(pl.col(WEIGHT).sum()).collect(engine=engine_for(len(keys)))

    def alone(self, column: Column) -> "Candidates":
        """The same candidates with one evidence column."""
        alone = replace(self, evidence=[column], findings=())
        if len(self.evidence) <= MANY_COLUMNS:
            return alone
        # Otherwise each of its queries would take time for all the other columns.
        sides = [side for source in self.action.columns for side in source.bounds or ()]
        columns = [column, *self.action.columns, *sides, *filter(None, [self.truth])]
        table = self.table.narrowed([*(needed.name for needed in columns), *self.table.ids])
        return replace(alone, table=table, counted=table)


def load_candidates(table: Table, declared: CandidateColumns) -> Candidates:
    """Find, read and check the columns."""
    with reading_errors(table.name):
        return _load(table, declared)


def _load(table: Table, declared: CandidateColumns) -> Candidates:
    action = ActionSpec(declared.action, table)
    truth = [table.one(declared.truth, "--truth")] if declared.truth else []
    cluster = table.select(declared.cluster, "--cluster") if declared.cluster else []
    reserved = {*action.columns, *truth, *cluster, *table.ids, *declared.reserved}
    names = table.select(declared.evidence, "--evidence", not_by_glob=reserved)
    chosen = set(names)
    passed_over = [name for name in table.select(declared.evidence, "--evidence") if name not in chosen]
    discrete = set(table.select(declared.discrete, "--discrete") if declared.discrete else ())
    stated = set(table.select(declared.continuous, "--continuous", not_by_glob=reserved) if declared.continuous else ())
    if both := sorted(stated & discrete):
        raise InputError(f"{join_names(both)} cannot be both discrete and continuous. Name it in one option only.")

    table = held(table, names, keep=reserved)
    counted = table.condensed([*names, *action.columns, *truth])
    evidence = typed_columns(counted, names, numbers=stated, lenient=discrete, censored=names)
    numeric = [column for column in evidence if column.kind == "number" and column.name not in discrete]
    measured = stated | with_many_values(counted, [column for column in numeric if column.name not in stated])
    continuous = [column for column in numeric if column.name in measured]
    findings = []
    if declared.expects_continuous and not continuous:
        continuous = _meant_as_continuous(counted, numeric, [name for name in names if name not in discrete])
        message = f"Treated {join_names([c.name for c in continuous])} as continuous, since a resolution was given."
        findings.append(Finding("few-values-continuous", message))
    check_finite(counted, continuous)
    if passed_over:
        message = (
            f"Left {join_names(passed_over)} out of the evidence, as another option uses it. Name it to include it."
        )
        findings.append(Finding("left-out-of-evidence", message))
    bound = action.bind(counted)
    findings += bound.unsettled(counted)
    if len(bound.columns) == 1:
        findings += class_findings(bound.columns[0])
    truths = typed_columns(counted, truth) if truth else []
    return Candidates(
        table,
        counted,
        evidence,
        frozenset(column.name for column in continuous),
        bound,
        truths[0] if truths else None,
        declared.missing == "drop",
        (*table.findings, *typing_findings([*bound.columns, *truths, *evidence]), *findings),
        tuple(cluster),
    )


def _meant_as_continuous(table: Table, numeric: Sequence[Column], names: Sequence[str]) -> list[Column]:
    """Among columns with few values: those with fractions, or else those with more than two values."""
    if not numeric:
        typed_columns(table, names, numbers=names)  # Points at the first cell that is not a number.
        raise InputError("--bins, --window and --neighbors need continuous evidence, but all of it is discrete.")
    values = [column.values.cast(pl.Float64) for column in numeric]
    for checks in ([(v != v.round()).any() for v in values], [v.drop_nulls().n_unique() > 2 for v in values]):
        if chosen := [c for c, passes in zip(numeric, summaries(table.frame, checks), strict=True) if passes]:
            return chosen
    return list(numeric)


def check_finite(table: Table, columns: Sequence[Column]) -> None:
    columns = [column for column in columns if not table.dtype(column.name).is_integer()]
    sizes = summaries(table.frame, [column.values.abs().max() for column in columns])
    for column, size in zip(columns, sizes, strict=True):
        if (size or 0) > _LARGEST_VALUE:
            test = column.values.abs() > _LARGEST_VALUE
            cells = table.frame.filter(test).select(table.raw(column.name).cast(pl.String)).head(1).collect()
            raise InputError(
                f"{table.place(column.name, [cells.item()])} is infinite or too large to compare. Correct the "
                "cell, or declare the value empty with --na."
            )


def dropped_rows_differ(action: Action, kept: Mapping[Any, int], dropped: Mapping[Any, int]) -> list[Finding]:
    """Whether rows dropped for incomplete evidence are unlike the rest: Fisher's test, with Bonferroni's rule."""
    if not dropped:
        return []
    from suffice.stats._drift import share_p_values

    kept_rows, dropped_rows = sum(kept.values()), sum(dropped.values())
    values = list({**kept, **dropped})
    differences = []
    for value in values:
        lost, stayed = dropped.get(value, 0), kept.get(value, 0)
        rates = lost / dropped_rows, stayed / kept_rows
        matters = max(rates) > _RATIO_THAT_MATTERS * min(rates)
        if matters and share_p_values(lost, dropped_rows, stayed, kept_rows) < _DROPPED_ALPHA / (len(values) - 1):
            differences.append((abs(rates[0] - rates[1]) / sum(rates), value, *rates))
    if not differences:
        return []
    _, value, dropped_rate, kept_rate = max(differences, key=lambda difference: difference[0])
    message = (
        f"The {dropped_rows:,} rows dropped for incomplete evidence differ from the rest: {action.text} is "
        f"{format_value(action.label(value))} in {percent(dropped_rate)} of them, but in {percent(kept_rate)} of the "
        "rows kept. The result does not speak for them; --missing keep includes them."
    )
    details = {"action": action.label(value), "dropped_rate": dropped_rate, "kept_rate": kept_rate}
    return [Finding("dropped-rows-differ", message, "warning", details)]
