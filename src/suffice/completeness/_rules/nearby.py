"""The unanimous rule for windows and neighbours, which keeps the labelled rows themselves."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from suffice.completeness._rules.base import (
    ACQUIRE,
    MIXED,
    OUT_OF_RANGE,
    TOO_SMALL,
    UNANIMOUS,
    UNSEEN,
    BaseRule,
    Decisions,
    Input,
    Label,
    Value,
    is_outside,
    usual_range,
)
from suffice.completeness._votes import is_unanimous, nearby_votes


class NearbyRule(BaseRule):
    type: Literal["nearby"] = "nearby"
    window: tuple[float, ...] | None = None
    """A width for each continuous input."""
    neighbors: int | None = Field(default=None, ge=1)
    min_support: int = Field(ge=1)
    columns: tuple[tuple[Value, ...], ...]
    codes: tuple[int, ...] = Field(min_length=1)

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        for column, given in zip(self.columns, inputs, strict=True):
            given.check(column)
        measured = sum(given.kind == "continuous" for given in inputs)
        has_neighbourhood = self.neighbors is not None if self.window is None else len(self.window) == measured
        fits = {len(column) for column in self.columns} == {len(self.codes)} and set(self.codes) <= set(
            range(len(actions))
        )
        if not (measured and has_neighbourhood and fits):
            raise ValueError("the labelled rows do not fit the inputs or the actions")

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        known = pl.DataFrame(list(self.columns), schema=evidence.schema, orient="col")
        measured = [f"e{position}" for position, given in enumerate(inputs) if given.kind == "continuous"]
        outside = np.zeros(evidence.height, dtype=bool)
        for key in measured:
            if known[key].count():
                outside |= is_outside(evidence[key].to_numpy(), *usual_range(known[key].drop_nulls().to_numpy()))
        inside = evidence.with_columns(pl.when(~pl.Series(outside)).then(pl.col(key)).alias(key) for key in measured)
        votes = nearby_votes(known, np.array(self.codes), len(actions), inside, measured, self.window, self.neighbors)
        size = votes.sum(axis=0)
        decided = is_unanimous(votes, self.min_support) & ~outside
        which = np.select([outside, decided, size == 0, votes.max(axis=0) < size], [0, 1, 2, 3], 4)
        reasons = pl.Series([OUT_OF_RANGE, UNANIMOUS, UNSEEN, MIXED, TOO_SMALL]).gather(which)
        return Decisions(np.where(decided, votes.argmax(axis=0), ACQUIRE), reasons)
