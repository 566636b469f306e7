"""How well each evidence column predicts the truth, and whether one simply is the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.completeness._action import ACTION
from suffice.completeness._candidates import Candidates
from suffice.tables._columns import Column, has_many_values, typed_columns
from suffice.tables._table import WEIGHT, Table

if TYPE_CHECKING:
    from suffice.stats._metrics import Metric

_ROUNDING = 0.01
"""A copy may differ from its original by this many standard deviations."""
_ROWS_TO_NOTICE_A_RELABELLING = 20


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
    filled = frame.select(pl.col("w").filter(pl.col(key).is_not_null()).sum().alias(key) for key in errors).collect()
    scored = [key for key in errors if filled[key].item()]
    sums = frame.drop_nulls(scored).select(pl.col("w").sum(), (pl.col(scored) * pl.col("w")).sum()).collect()
    shared, fullest = sums["w"].item(), max(filled.row(0))
    # Sums depend on the order of the rows in their last digits.
    means = {key: float(f"{sums[key].item() / shared:.12g}") for key in scored} if shared else {}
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
    if original.kind == "text":
        gaps = [(column.values != original.values).cast(pl.Float64) for column in alike]
    else:
        values = original.values.cast(pl.Float64)
        # The interquartile range, unlike the standard deviation, is not blown up by an outlier.
        spread = table.frame.head(100_000).select(values.quantile(0.75) - values.quantile(0.25)).collect().item()
        tolerance = _ROUNDING * (spread or 0.0) / 1.35
        gaps = [(column.values.cast(pl.Float64) - values).abs() - tolerance for column in alike]
    checks = [((gap.max() <= 0) & (gap.count() >= 2)).alias(str(position)) for position, gap in enumerate(gaps)]
    same = table.frame.select(checks).collect().row(0) if checks else ()
    return [column.name for column, is_same in zip(alike, same, strict=True) if is_same]


def _relabellings(candidates: Candidates) -> list[str]:
    """Discrete columns whose values pair off one to one with the actions."""
    rows = candidates.typed(candidates.counted.frame).drop_nulls(ACTION)
    discrete = {
        name: key
        for name, key in zip(candidates.names, candidates.keys, strict=True)
        if name not in candidates.continuous
    }
    pairs = pl.collect_all(
        rows.drop_nulls(key).group_by(key, ACTION).agg(candidates.counted.weight.alias(WEIGHT))
        for key in discrete.values()
    )
    return [
        name
        for (name, key), seen in zip(discrete.items(), pairs, strict=True)
        if 1 < seen.height == seen[key].n_unique() == seen[ACTION].n_unique()
        and int(seen[WEIGHT].sum()) >= _ROWS_TO_NOTICE_A_RELABELLING
    ]
