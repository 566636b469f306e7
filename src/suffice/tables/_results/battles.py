"""Pairwise battles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice.tables._columns import PLACEHOLDERS
from suffice.tables._labels import dense_codes
from suffice.tables._results.columns import Reader, among
from suffice.tables._results.options import Layout
from suffice.tables._results.shapes import Battles
from suffice.tables._table import WEIGHT

USUAL = (("model_a", "model_b"), ("left", "right"), ("a", "b"), ("model_1", "model_2"), ("player_a", "player_b"))
FIRST, SECOND = ("model_a", "a", "left", "first"), ("model_b", "b", "right", "second")
TIE = r"^(tie|draw|both|neither|equal)"
_VERDICTS = {
    **dict.fromkeys(("a>b", "a>>b", "b<a", "b<<a", "1-0"), 1.0),
    **dict.fromkeys(("b>a", "b>>a", "a<b", "a<<b", "0-1"), 0.0),
    **dict.fromkeys(("a=b", "b=a", "a==b", "a~b", "a≈b", "1/2-1/2"), 0.5),
}
_OUTCOMES = ("winner", "verdict", "judgment", "judgement", "outcome", "result", "preference")


def battle_columns(reader: Reader, layout: Layout) -> list[str]:
    """The two sides and the winner, if the table is one of battles."""
    if layout.battle:
        names = reader.table.select(layout.battle, "--battle")
        if len(names) != 3:
            raise InputError("--battle takes three columns: the two sides and the winner, as in left,right,winner.")
        return names
    if not (layout.model or layout.score or layout.truth or layout.tasks):
        for sides in USUAL:
            # Columns a, b and result may as well be two models and a label.
            for outcome in _OUTCOMES if sides[0].startswith("model") else _OUTCOMES[:1]:
                if all(map(reader.table.has, [*sides, outcome])) and (outcome == "winner" or _are_names(reader, sides)):
                    return reader.table.select([*sides, outcome], "--battle")
    return []


def _are_names(reader: Reader, sides: Sequence[str]) -> bool:
    """Whether the two columns name rivals, which always differ, and hold no predictions, which often agree."""
    first, second = (reader.text([reader.table.resolve(side, "--battle")]) for side in sides)
    return first.cast(pl.Float64, strict=False).count() == 0 and 4 * (first == second).sum() < len(first)


def read_battles(reader: Reader, layout: Layout, names: Sequence[str]) -> Battles:
    """Battles that are alike are counted first and read once, and so come out grouped."""
    cluster, table = reader.columns(layout.cluster, "cluster"), reader.table
    cells = [table.raw(name) for name in dict.fromkeys([*names, *cluster])]
    kinds = table.frame.group_by(cells).agg(pl.len().cast(pl.Int64).alias(WEIGHT)).sort(cells).collect()
    reader.table = replace(table, frame=kinds.lazy(), weighted=True)
    first, second, winner = (reader.key([name]) for name in names)
    reader.keep(first.is_not_null() & second.is_not_null() & ~winner.is_in(PLACEHOLDERS), "no model or winner")
    reader.keep(first != second, "a model against itself")
    if layout.models:
        known = pl.concat([reader.text(names[:1]), reader.text(names[1:2]).alias(reader.text(names[:1]).name)])
        chosen = among(known.unique().sort().to_list(), layout.models, "--models")
        reader.keep(first.is_in(chosen) & second.is_in(chosen), "not in --models")
    word = winner.str.to_lowercase()
    verdict = word.str.replace_all(r"[\s\[\]]", "").replace_strict(_VERDICTS, default=None, return_dtype=pl.Float64)
    by_name = pl.when(winner == first).then(1.0).when(winner == second).then(0.0)
    by_side = pl.when(word.is_in([*FIRST, names[0].lower()])).then(1.0).when(word.is_in([*SECOND, names[1].lower()]))
    tie = pl.when(word.str.contains(TIE) & by_name.is_null()).then(0.5)
    readings = {"name": pl.coalesce(by_name, tie), "side": pl.coalesce(by_side.then(0.0), verdict, tie)}
    rows = reader.table.frame.select(WEIGHT, a=first, b=second, winner=winner, **readings).collect()
    # One reading for the whole column: a model may itself be called "a".
    outcomes = min(rows["name"], rows["side"], key=lambda reading: reading.null_count())
    if outcomes.has_nulls():
        place = reader.table.place(names[2], rows["winner"].filter(outcomes.is_null()).head(1).to_list())
        raise InputError(f"{place} is no winner. Write the model's name, {names[0]} or {names[1]}, A>B, or tie.")
    sides = pl.concat([rows["a"], rows["b"].alias("a")])
    codes, each = dense_codes(sides), np.repeat(np.arange(rows.height), rows[WEIGHT].to_numpy())
    clusters = reader.groups(cluster, each, "cluster")
    account: dict[str, Any] = reader.account()
    return Battles(
        models=tuple(sides.unique().sort()),
        metric="log-strength",
        first=codes[: rows.height][each],
        second=codes[rows.height :][each],
        outcomes=outcomes.to_numpy()[each],
        clusters=clusters,
        **account,
    )
