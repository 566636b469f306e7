"""Reading a judge's scores and the human ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._core._options import Names
from suffice.stats._arrays import Floats, Integers
from suffice.stats._prediction_powered import Bounds, Corrected, corrected_mean
from suffice.tables._columns import PLACEHOLDERS, PLACEHOLDERS_AMONG_NUMBERS
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table, reading_errors
from suffice.tables._results.battles import FIRST, SECOND, TIE, USUAL
from suffice.tables._results.columns import Reader, among
from suffice.tables._results.read import keep_where

_USUAL_SCALES = ((1.0, 5.0), (0.0, 5.0), (1.0, 10.0), (0.0, 10.0))


@dataclass(frozen=True, kw_only=True)
class JudgeColumns:
    judge: Names
    human: Names
    model: Names | None
    item: Names | None
    models: Names | None
    battle: Names | None
    length: Names | None
    scale: Bounds
    cluster: Names | None
    where: str | None
    id: Names | None


@dataclass(frozen=True, kw_only=True)
class JudgeScores:
    """A value for each row, with NaN for an empty score."""

    judge: Floats
    human: Floats
    are_verdicts: bool
    bounds: Bounds
    names: tuple[str, ...]
    model: Integers | None
    """In battles, the first side."""
    opponent: Integers | None
    item: Integers | None
    clusters: Integers | None
    """Those that were named, or else the items."""
    lengths: Floats | None
    account: dict[str, Any]

    def clusters_of(self, rows: Any) -> Integers | None:
        """None where each of these rows stands alone."""
        if self.clusters is None:
            return None
        clusters = self.clusters[rows]
        return clusters if len(np.unique(clusters)) < len(clusters) else None

    def corrected(
        self, rows: Any, human: Floats, judge: Floats, bounds: Bounds, weight: float | None = None
    ) -> Corrected:
        """The corrected mean of values that belong to `rows`, with units that match those of other such means."""
        clusters = self.clusters_of(rows)
        fit = corrected_mean(human, judge, clusters, bounds, weight)
        if clusters is not None:
            return fit
        return replace(fit, units=(np.arange(len(self.judge)) if self.clusters is None else self.clusters)[rows])

    def mean_of(self, rows: Any) -> Corrected:
        return self.corrected(rows, self.human[rows], self.judge[rows], self.bounds)

    @property
    def difference_bounds(self) -> Bounds:
        return None if self.bounds is None else (self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0])


def read_scores(source: Any, roles: JudgeColumns) -> JudgeScores:
    # A second file of human labels holds only the labelled rows, and the others must stay.
    table = open_table(source, id=roles.id, every_row=bool(roles.id))
    with reading_errors(table.name):
        reader = Reader(replace(table, frame=table.frame.collect().lazy()))
    if roles.where:
        keep_where(reader, roles.where)
    judge = table.one(roles.judge, "--judge")
    humans = table.select(roles.human, "--human", not_by_glob=[judge])
    if judge in humans:
        raise InputError("--judge and --human name the same column. Give the judge's scores and people's separately.")
    sides = _sides(reader, roles)
    model = reader.columns(roles.model, "model")
    are_verdicts = bool(roles.battle) or any(_has_verdicts(reader, name, sides) for name in [judge, *humans])
    sides = sides if are_verdicts and not model else []
    keys = [reader.key([side]) for side in sides] or ([reader.key(model)] if model else [])
    named = _keep_models(reader, keys, roles.models)

    columns = [_verdicts(reader, n, sides) if are_verdicts else reader.scores([n])[:, 0] for n in [judge, *humans]]
    given = np.column_stack(columns[1:])
    counts = (~np.isnan(given)).sum(axis=1)
    human = np.where(counts > 0, np.nansum(given, axis=1) / np.maximum(counts, 1), np.nan)
    rows = np.arange(len(human))
    items = reader.groups(reader.columns(roles.item, "item", "item" if model else None), rows, "item")
    clusters = reader.groups(reader.columns(roles.cluster, "cluster"), rows, "cluster") or items
    lengths = _lengths(reader, roles, are_verdicts)
    human_share, judge_share = (lies_within(values, (0, 1)) for values in (given, columns[0]))
    if human_share != judge_share and counts.any() and not np.isnan(columns[0]).all():
        message = (
            "Only one of the judge and the people scores from 0 to 1. The estimate holds, on the human scale, but "
            "the judge's bias means little unless the scales are the same."
        )
        reader.findings.append(Finding("scales-differ", message, "warning"))
    # A few labels of 0 or 1 may come from a longer scale, if the judge uses one.
    is_share = human_share and (judge_share or int(counts.sum()) >= 30)
    bounds = (0.0, 1.0) if is_share else _usual_scale(given[~np.isnan(given)], columns[0])
    if roles.scale:
        bounds = roles.scale
        if are_verdicts and bounds != (0, 1):
            raise InputError("Verdicts always run from 0 to 1. Leave out --scale.")
        if not lies_within(given, bounds):
            raise InputError(f"The human scores run from {np.nanmin(given):g} to {np.nanmax(given):g}, past --scale.")
    elif bounds and not is_share:
        message = f"People were taken to score from {bounds[0]:g} to {bounds[1]:g}. If they do not, give --scale."
        reader.findings.append(Finding("scale-assumed", message))
    codes = None if named is None else dense_codes(named)
    return JudgeScores(
        judge=columns[0],
        human=human,
        are_verdicts=are_verdicts,
        bounds=bounds,
        names=() if named is None else tuple(named.unique().sort()),
        model=None if codes is None else codes[: len(rows)],
        opponent=codes[len(rows) :] if sides and codes is not None else None,
        item=None if items is None else items.codes,
        clusters=None if clusters is None else clusters.codes,
        lengths=lengths,
        account=reader.account(),
    )


def lies_within(values: Floats, bounds: tuple[float, float]) -> bool:
    return not ((values < bounds[0]) | (values > bounds[1])).any()


def _usual_scale(labels: Floats, judge: Floats) -> Bounds:
    """The shortest usual scale that holds the labels and, if one does, the judge's many more scores."""
    if len(np.unique(labels)) < 2 or (labels % 0.5).any():
        return None
    fitting = [scale for scale in _USUAL_SCALES if lies_within(labels, scale)]
    return next((scale for scale in fitting if lies_within(judge, scale)), fitting[0] if fitting else None)


def _sides(reader: Reader, roles: JudgeColumns) -> list[str]:
    if not roles.battle:
        usual = (pair for pair in USUAL if all(map(reader.table.has, pair)))
        return [reader.table.resolve(name, "--battle") for name in next(usual, ())]
    sides = reader.table.select(roles.battle, "--battle")
    if len(sides) != 2 or roles.model:
        raise InputError(
            "--battle takes the two sides, as in left,right, and replaces --model. Verdicts go in --judge."
        )
    return sides


def _keep_models(reader: Reader, keys: Sequence[pl.Expr], wanted: Names | None) -> pl.Series | None:
    """The model of each row that is kept: for battles, all first sides and then all second ones."""
    if not keys:
        if wanted:
            raise InputError("--models keeps some models by name. Give --model or --battle to say where they are.")
        return None

    def names() -> pl.Series:
        return pl.concat([reader.table.frame.select(name=key).collect().to_series() for key in keys])

    reader.keep(pl.all_horizontal(key.is_not_null() for key in keys), "no model")
    if wanted:
        chosen = among(names().unique().sort().to_list(), wanted, "--models")
        reader.keep(pl.all_horizontal(key.is_in(chosen) for key in keys), "not in --models")
    return names()


def _readings(reader: Reader, name: str, sides: Sequence[str]) -> pl.DataFrame:
    """A column's cells, and their values if read as sides or as models' names."""
    cell = reader.key([name])
    cell = pl.when(~cell.is_in([*PLACEHOLDERS, *PLACEHOLDERS_AMONG_NUMBERS])).then(cell)
    word = cell.str.to_lowercase().str.replace(" ", "_")
    tie = pl.when(word.str.contains(TIE)).then(0.5)
    first, second = ([*usual, *(s.lower() for s in sides[at : at + 1])] for at, usual in enumerate((FIRST, SECOND)))
    by_side = pl.when(word.is_in(first)).then(1.0).when(word.is_in(second)).then(0.0).otherwise(tie)
    by_name = by_side
    if sides:
        a, b = (reader.key([side]) for side in sides)
        by_name = pl.when(cell == a).then(1.0).when(cell == b).then(0.0).otherwise(tie)
    return reader.table.frame.select(cell=cell, side=by_side, name=by_name).collect()


def _has_verdicts(reader: Reader, name: str, sides: Sequence[str]) -> bool:
    if reader.table.dtype(name).is_numeric():
        return False
    read = _readings(reader, name, sides)
    return 2 * max(read["side"].count(), read["name"].count()) > read["cell"].count()


def _verdicts(reader: Reader, name: str, sides: Sequence[str]) -> Floats:
    read = _readings(reader, name, sides)
    numbers = read["cell"].cast(pl.Float64, strict=False)
    shares = numbers.set(~numbers.is_between(0, 1).fill_null(True), None)
    # One reading for the whole column: a model may itself be called "a".
    values = min(read["name"], read["side"], shares, key=lambda reading: reading.null_count())
    if len(unread := read["cell"].filter(values.is_null()).drop_nulls()):
        raise InputError(
            f"{reader.table.place(name, unread.head(1).to_list())} is no verdict. Write model_a, model_b, tie or the "
            "winner's name, or declare the value empty with --na."
        )
    return values.to_numpy()


def _lengths(reader: Reader, roles: JudgeColumns, are_verdicts: bool) -> Floats | None:
    if not (names := reader.columns(roles.length, "length")):
        return None
    if len(names) != 1 + are_verdicts:
        wanted = "two columns for battles: the first side's, then the second's" if are_verdicts else "one column"
        raise InputError(f"--length takes {wanted}.")
    lengths = reader.numbers(names)
    return lengths[:, 0] - lengths[:, 1] if are_verdicts else lengths[:, 0]
