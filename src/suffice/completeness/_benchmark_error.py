"""How well each evidence column predicts the truth, and whether one simply is the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.completeness._action import ACTION
from suffice.completeness._candidates import Candidates
from suffice.tables._columns import Column, has_many_values, typed_columns
from suffice.tables._table import WEIGHT, Table, summaries

if TYPE_CHECKING:
    from suffice.stats._metrics import Metric

_ROUNDING = 0.01
"""A copy may differ from its original by this many standard deviations."""
_ROWS_TO_NOTICE_A_RELABELLING = 20
_FIRST_ROWS = 100
"""These clear most columns, which saves a pass over all the rows."""


@dataclass(frozen=True)
class BenchmarkErrors:
    metric: Metric
    by_column: dict[str, float | None]
    findings: list[Finding]


def _weights(table: Table) -> pl.Expr:
    return pl.col(WEIGHT) if table.weighted else pl.lit(1, pl.Int64)


def error_metric(candidates: Candidates) -> str:
    return benchmark_metric(candidates).name


def benchmark_metric(candidates: Candidates) -> Metric:
    """The mean absolute error for measurements, and the error rate for classes."""
    from suffice.stats._metrics import COST, MAE  # An audit without a truth needs no SciPy.

    error_rate = replace(COST, name="error_rate")
    truth = candidates.truth
    assert truth is not None
    if len({truth.kind, *(column.kind for column in candidates.evidence)}) > 1:
        names = [truth.name, *candidates.names]
        typed_columns(candidates.counted, names, numbers=names)
        raise InputError(f"--truth {truth.name!r} and the evidence must be all numbers or all text.")
    if truth.kind == "text":
        return error_rate
    values = truth.values.cast(pl.Float64)
    has_fractions = candidates.counted.frame.select((values != values.round()).any()).collect().item()
    is_measured = candidates.continuous or has_fractions or has_many_values(candidates.counted, truth)
    return MAE if is_measured else error_rate


def row_errors(predicted: pl.Series, truth: pl.Series, metric: Metric) -> pl.Series:
    """Each row's error; null where the prediction or the truth is empty."""
    from suffice.stats._metrics import Target

    if metric.needs == "classes":
        # A batch cannot know every label, so each row's own truth is class 0 and any other prediction class 1.
        predicted, truth = predicted != truth, pl.zeros(len(truth), eager=True)
    target = Target(truth.cast(pl.Float64).to_numpy())
    return pl.Series(metric.item_values(target, predicted.cast(pl.Float64).to_numpy()[:, None])[:, 0], nan_to_null=True)


def _batch_errors(metric: Metric, pairs: pl.Series) -> pl.Series:
    return row_errors(pairs.struct["predicted"], pairs.struct["truth"], metric)


def benchmark_errors(candidates: Candidates) -> BenchmarkErrors:
    """Each column's error, on the rows that all of them predict: errors on different rows do not compare."""
    assert candidates.truth is not None
    metric, table = benchmark_metric(candidates), candidates.counted
    errors = {
        key: pl.struct(predicted=column.values, truth=candidates.truth.values).map_batches(
            partial(_batch_errors, metric), pl.Float64, is_elementwise=True
        )
        for key, column in zip(candidates.keys, candidates.evidence, strict=True)
    }
    frame = table.frame.with_columns(**errors, w=_weights(table))
    filled = summaries(frame, [pl.col("w").filter(pl.col(key).is_not_null()).sum() for key in errors])
    scored = list(compress(errors, filled))
    totals = [pl.col("w").sum(), *((pl.col(key) * pl.col("w")).sum() for key in scored)]
    shared, *sums = summaries(frame.drop_nulls(scored), totals)
    fullest = max(filled)
    # Sums depend on the order of the rows in their last digits.
    means = {key: float(f"{total / shared:.12g}") for key, total in zip(scored, sums, strict=True)} if shared else {}
    message = (
        f"Some models lack predictions, so benchmark errors use the {pluralize(shared, 'row')} that all of them "
        f"predict, of {fullest:,}."
    )
    findings = [Finding("predictions-missing", message, "warning")] if shared < fullest else []
    return BenchmarkErrors(metric, dict(zip(candidates.names, map(means.get, errors), strict=True)), findings)


def answer_keys(candidates: Candidates) -> dict[str, str]:
    """The evidence columns that are the truth or the action in disguise, each with what it copies."""
    originals = [*filter(None, [candidates.truth]), *candidates.action.columns]
    copies = dict.fromkeys(_relabellings(candidates), f"the action {candidates.action.text!r}")
    for original in reversed(originals):
        role = "the truth" if original is candidates.truth else "the action's column"
        copies |= dict.fromkeys(_copies(candidates.counted, candidates.evidence, original), f"{role} {original.name!r}")
    return {name: copies[name] for name in candidates.names if name in copies}


def leak_finding(name: str, original: str) -> Finding:
    message = (
        f"The evidence {name!r} equals {original}, up to rounding or relabelling. It looks like the answer key, "
        "not a prediction: check that the right column was read."
    )
    return Finding("evidence-equals-truth", message, "warning", {"column": name})


def _copies(table: Table, columns: Sequence[Column], original: Column) -> list[str]:
    alike = [column for column in columns if column.kind == original.kind]
    if not alike:
        return []
    dtype = pl.String if original.kind == "text" else pl.Float64
    values, cells = original.values.cast(dtype), pl.col("value")
    if original.kind == "text":
        gap = (cells != pl.col("original")).cast(pl.Float64)
    else:
        # The interquartile range, unlike the standard deviation, is not blown up by an outlier.
        spread = table.frame.head(100_000).select(values.quantile(0.75) - values.quantile(0.25)).collect().item()
        gap = (cells - pl.col("original")).abs() - _ROUNDING * (spread or 0.0) / 1.35
    for frame, fewest in ((table.frame.head(_FIRST_ROWS), 0), (table.frame, 2)):
        if alike:
            gaps = _long(frame, alike, dtype, original=values).group_by("variable").agg(gap=gap.max(), rows=gap.count())
            same = gaps.filter(pl.col("gap").fill_null(0) <= 0, pl.col("rows") >= fewest).collect()
            alike = [alike[int(position)] for position in same["variable"]]
    return [column.name for column in alike]


def _long(frame: pl.LazyFrame, columns: Sequence[Column], dtype: type[pl.DataType], **beside: pl.Expr) -> pl.LazyFrame:
    """A row for each cell, so that one short query serves any number of columns. `variable` is its position."""
    values = (column.values.cast(dtype).alias(str(position)) for position, column in enumerate(columns))
    return frame.select(*values, **beside).unpivot(index=list(beside))


def _relabellings(candidates: Candidates) -> list[str]:
    """Discrete columns whose values pair off one to one with the actions."""
    table, found = candidates.counted, []
    rows = candidates.action.add_to(table.frame.with_columns(_weights(table).alias(WEIGHT))).drop_nulls(ACTION)
    pairs = pl.len()
    is_one_to_one = (pairs == pl.col("value").n_unique()) & (pairs == pl.col(ACTION).n_unique())
    is_plain = is_one_to_one & (pairs > 1) & (pl.col(WEIGHT).sum() >= _ROWS_TO_NOTICE_A_RELABELLING)
    for kind, dtype in (("number", pl.Float64), ("text", pl.String)):
        columns = [c for c in candidates.evidence if c.kind == kind and c.name not in candidates.continuous]
        for frame, is_whole in ((rows.head(_FIRST_ROWS), False), (rows, True)):
            if columns:
                cells = _long(frame, columns, dtype, **{name: pl.col(name) for name in (ACTION, WEIGHT)})
                seen = cells.drop_nulls("value").group_by("variable", "value", ACTION).agg(pl.col(WEIGHT).sum())
                fits = seen.group_by("variable").agg(fits=is_plain if is_whole else is_one_to_one).collect()
                verdicts = dict(fits.iter_rows())
                columns = [c for position, c in enumerate(columns) if verdicts.get(str(position), not is_whole)]
        found += [column.name for column in columns]
    return found
