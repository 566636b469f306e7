"""Each model's two scores, read from a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice.leaderboards._transfer.result import WHOLE, Unit
from suffice.stats._arrays import Floats, Integers
from suffice.tables._columns import is_flat, typed_columns, typing_findings
from suffice.tables._combine import id_text
from suffice.tables._labels import dense_codes
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._open import open_table
from suffice.tables._results.options import Layout
from suffice.tables._table import Table


@dataclass(frozen=True, kw_only=True)
class TransferColumns:
    benchmark: Sequence[str]
    deployment: Sequence[str]
    id: Sequence[str] | None
    family: Sequence[str] | None
    family_pattern: str | None


@dataclass(frozen=True, kw_only=True)
class ScorePairs:
    source: str
    names: list[str]
    benchmark: Floats
    deployment: Floats
    """NaN for a model that is yet to be scored."""
    groups: Integers
    has_families: bool
    unit: Unit
    edge: float | None
    """For a probit line: how far inside 0 and 1 a perfect score is put. None for a straight line."""
    lower_is_better: bool
    dropped: Mapping[str, int]
    findings: tuple[Finding, ...]

    def to_line(self, scores: Floats) -> Floats:
        if self.edge is None:
            return scores
        shares = scores / WHOLE[self.unit]
        probits: Floats = special.ndtri(np.where(shares == 0, self.edge, np.where(shares == 1, 1 - self.edge, shares)))
        return probits

    def from_line(self, values: Floats) -> Floats:
        if self.edge is None:
            return np.clip(values, 0, WHOLE[self.unit]) if self.unit else values
        # Limits past the place of a perfect score take that score in.
        shares = special.ndtr(values)
        return np.where(shares < self.edge, 0, np.where(shares > 1 - self.edge, 1, shares)) * WHOLE[self.unit]


def read_pairs(source: Any, columns: TransferColumns, layout: Layout, line: str | None) -> ScorePairs:
    for option in fields(layout):
        if option.name not in ("model", "unit", "lower_is_better") and getattr(layout, option.name):
            raise InputError(
                f"--{option.name.replace('_', '-')} does not apply to two columns of scores. Leave it out."
            )
    table = open_table(source, id=columns.id or layout.model, every_row=True)
    chosen = [table.one(columns.benchmark, "--benchmark"), table.one(columns.deployment, "--deployment")]
    if chosen[0] == chosen[1]:
        raise InputError("--benchmark and --deployment name the same column. Give the scores on two sets of data.")
    typed = typed_columns(table, chosen, numbers=chosen)
    name = _name(table, chosen)
    family = id_text(table, table.select(columns.family, "--family")) if columns.family else name
    frame = table.frame.select(name=name, family=family, x=typed[0].values, y=typed[1].values).collect()
    if frame["x"].is_infinite().any() or frame["y"].is_infinite().any():
        raise InputError(f"{table.name} has an infinite score. Leave that cell empty.")
    check_magnitudes(table.name, frame.select(pl.col("x", "y").cast(pl.Float64)).to_numpy(), chosen)
    dropped = RowCounts(table.dropped, {"no benchmark score": frame["x"].null_count()})
    frame = frame.with_columns(pl.col("name").fill_null(_row_name())).drop_nulls("x")
    if (both := frame["y"].count()) < 3:
        raise InputError(
            f"{table.name} has {pluralize(both, 'model')} with both scores; a line needs 3. Score more models on your "
            "data."
        )
    x, y = frame["x"].to_numpy(), frame["y"].to_numpy()
    unit, notes = _unit(x, y[~np.isnan(y)], layout, line)
    edge = None
    if unit and line != "linear":
        shares = np.concatenate([x, y[~np.isnan(y)]]) / WHOLE[unit]
        room = np.minimum(shares, 1 - shares)
        edge = float(min(room[room > 0].min(initial=1) / 2, 0.005))
        if perfect := int((room == 0).sum()):
            message = (
                f"Scores of exactly 0 or 100% ({perfect:,}) have no probit, and were moved in by {edge:.2%}. Compare "
                "with --line linear."
            )
            notes.append(Finding("scores-at-the-edge", message, "warning"))
    has_families = bool(columns.family or columns.family_pattern)
    if not has_families and not table.ids and frame["name"].is_duplicated().any():
        message = (
            "Some models have several rows, which were left out together. If they are different models, give --id "
            "the columns that tell them apart."
        )
        notes.append(Finding("repeated-models", message, "warning"))
    return ScorePairs(
        source=table.name,
        names=frame["name"].to_list(),
        benchmark=x,
        deployment=y,
        groups=_groups(frame["family"], columns.family_pattern),
        has_families=has_families,
        unit=unit,
        edge=edge,
        lower_is_better=bool(layout.lower_is_better),
        dropped=dropped,
        findings=(*table.findings, *typing_findings(typed), *notes),
    )


def _row_name() -> pl.Expr:
    return pl.format("row {}", pl.int_range(1, pl.len() + 1))


def _name(table: Table, taken: Sequence[str]) -> pl.Expr:
    """The id; or else a column called model or name, or the first that holds distinct words; or the row's number."""
    if table.ids:
        return id_text(table, table.ids)
    free = [name for name in table.names if name not in taken and table.names.count(name) == 1]
    for name in free:
        if name.lower() in ("model", "model_name", "model name", "name", "system"):
            return id_text(table, [name])
    for name in free[:5]:
        if is_flat(table.dtype(name)):
            cells = table.frame.select(id_text(table, [name])).collect().to_series()
            if cells.is_unique().all() and cells.str.contains(r"\p{L}").all():
                return id_text(table, [name])
    return _row_name()


def _groups(families: pl.Series, pattern: str | None) -> Integers:
    """A model without a family is one of its own."""
    if pattern:
        try:
            families = families.str.extract(pattern, 0)
        except pl.exceptions.PolarsError:
            raise InputError(f"--family-pattern {quoted(pattern)} is no regular expression. Try '^[a-z]+'.") from None
        if not families.count():
            raise InputError(f"--family-pattern {quoted(pattern)} matches no model's name. Try '^[a-z]+'.")
    return np.where(families.is_null().to_numpy(), len(families) + np.arange(len(families)), dense_codes(families))


def _unit(x: Floats, y: Floats, layout: Layout, line: str | None) -> tuple[Unit, list[Finding]]:
    lowest, highest = min(x.min(), y.min()), max(x.max(), y.max())
    if layout.unit == "count":
        raise InputError("Counts on two test sets are not comparable. Divide each by its number of items.")
    if layout.unit:
        unit: Unit = "percent" if layout.unit == "percent" else "fraction"
        if lowest < 0 or highest > WHOLE[unit]:
            raise InputError(
                f"--unit {unit} needs scores from 0 to {WHOLE[unit]:g}, but they run from {lowest:g} to {highest:g}."
            )
        return unit, []
    if line != "linear" and lowest >= 0 and min(x.max(), y.max()) <= 1 and 10 < highest <= 100:
        raise InputError(
            "One column looks like fractions and the other like per cent. Write both the same way, or give --unit "
            "percent if both are per cent, or --line linear."
        )
    may_be_share = line == "probit" or (line is None and not layout.lower_is_better)
    if may_be_share and lowest >= 0 and (highest <= 1 or (highest <= 100 and (highest > 10 or line == "probit"))):
        message = (
            f"Scores were read as {'fractions' if highest <= 1 else 'per cent'} of items solved. If they are something "
            "else, give --line linear."
        )
        return "fraction" if highest <= 1 else "percent", [Finding("scores-as-shares", message)]
    if line == "probit":
        raise InputError("--line probit needs scores from 0 to 1, or to 100. Use --line linear.")
    return None, [
        Finding("scores-as-numbers", "Scores were read as plain numbers. If they are shares of items, give --unit.")
    ]
