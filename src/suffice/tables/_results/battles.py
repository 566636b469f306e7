"""Pairwise battles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice.tables._columns import PLACEHOLDERS
from suffice.tables._labels import dense_codes
from suffice.tables._results.columns import Reader, among
from suffice.tables._results.options import Layout
from suffice.tables._results.shapes import Battles

USUAL = (("model_a", "model_b"), ("left", "right"), ("a", "b"), ("model_1", "model_2"), ("player_a", "player_b"))
FIRST, SECOND = ("model_a", "a", "left", "first"), ("model_b", "b", "right", "second")
TIE = r"^(tie|draw|both|neither|equal)"


def battle_columns(reader: Reader, layout: Layout) -> list[str]:
    """The two sides and the winner, if the table is one of battles."""
    if layout.battle:
        names = reader.table.select(layout.battle, "--battle")
        if len(names) != 3:
            raise InputError("--battle takes three columns: the two sides and the winner, as in left,right,winner.")
        return names
    if not (layout.model or layout.score or layout.truth or layout.tasks):
        for sides in USUAL:
            if all(map(reader.table.has, [*sides, "winner"])):
                return reader.table.select([*sides, "winner"], "--battle")
    return []


def read_battles(reader: Reader, layout: Layout, names: Sequence[str]) -> Battles:
    first, second, winner = (reader.key([name]) for name in names)
    reader.keep(first.is_not_null() & second.is_not_null() & ~winner.is_in(PLACEHOLDERS), "no model or winner")
    reader.keep(first != second, "a model against itself")
    if layout.models:
        known = pl.concat([reader.text(names[:1]), reader.text(names[1:2]).alias(reader.text(names[:1]).name)])
        chosen = among(known.unique().sort().to_list(), layout.models, "--models")
        reader.keep(first.is_in(chosen) & second.is_in(chosen), "not in --models")
    word = winner.str.to_lowercase()
    by_name = pl.when(winner == first).then(1.0).when(winner == second).then(0.0)
    by_side = pl.when(word.is_in([*FIRST, names[0].lower()])).then(1.0).when(word.is_in([*SECOND, names[1].lower()]))
    tie = pl.when(word.str.contains(TIE) & by_name.is_null()).then(0.5)
    readings = {"name": pl.coalesce(by_name, tie), "side": pl.coalesce(by_side.then(0.0), tie)}
    rows = reader.table.frame.select(a=first, b=second, winner=winner, **readings).collect()
    # One reading for the whole column: a model may itself be called "a".
    outcomes = min(rows["name"], rows["side"], key=lambda reading: reading.null_count())
    if outcomes.has_nulls():
        place = reader.table.place(names[2], rows["winner"].filter(outcomes.is_null()).head(1).to_list())
        raise InputError(f"{place} is no winner. Write the model's name, {names[0]} or {names[1]}, or tie.")
    sides = pl.concat([rows["a"], rows["b"].alias("a")])
    codes = dense_codes(sides)
    clusters = reader.groups(reader.columns(layout.cluster, "cluster"), np.arange(rows.height), "cluster")
    account: dict[str, Any] = reader.account()
    return Battles(
        models=tuple(sides.unique().sort()),
        metric="log-strength",
        first=codes[: rows.height],
        second=codes[rows.height :],
        outcomes=outcomes.to_numpy(),
        clusters=clusters,
        **account,
    )
