"""A rule that is a table of fibers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from suffice._core._stored import Stored
from suffice.completeness._fibers import bin_of
from suffice.completeness._rules.base import (
    ACQUIRE,
    CERTIFIED,
    OUT_OF_RANGE,
    UNSEEN,
    Assessment,
    BaseRule,
    Decisions,
    Input,
    Label,
    Value,
    is_outside,
    usual_range,
)
from suffice.stats._arrays import Integers
from suffice.stats._quantiles import bin_edges


class Bins(Stored):
    """How a continuous input is cut. Values outside `low` and `high` are in no bin."""

    edges: tuple[float, ...]
    low: float
    high: float


def bins_of(inputs: Sequence[Input], evidence: pl.DataFrame, count: int) -> dict[int, Bins]:
    """Quantile bins for each continuous input."""
    bins = {}
    for position, given in enumerate(inputs):
        if given.kind == "continuous":
            values = evidence[f"e{position}"].drop_nulls().sort().to_numpy()
            low, high = usual_range(values) if len(values) else (1.0, -1.0)  # With nothing seen, nothing is in range.
            edges = bin_edges(values, count)
            # An edge is often a common value itself, which must not change bins when its last digit does.
            bins[position] = Bins(edges=tuple((edges - 1e-14 * abs(edges)).tolist()), low=low, high=high)
    return bins


def binned(evidence: pl.DataFrame, bins: Mapping[int, Bins]) -> pl.DataFrame:
    return evidence.with_columns(
        bin_of(pl.col(f"e{position}"), list(cuts.edges)).cast(pl.Float64).alias(f"e{position}")
        for position, cuts in bins.items()
    )


class FiberEntry(Stored):
    """A fiber. A binned input's evidence is the number of its bin."""

    evidence: tuple[Value, ...]
    action: Label
    decided: bool
    reason: str
    rows: int
    estimated_error: float


class _FiberColumns:
    """The fibers by column, so that a stream of batches goes through the entries once."""

    def __init__(self, fibers: Sequence[FiberEntry]) -> None:
        self.evidence = [
            pl.Series(column, strict=False) for column in zip(*(entry.evidence for entry in fibers), strict=True)
        ]
        self.actions = list(dict.fromkeys(entry.action for entry in fibers))
        places = {action: place for place, action in enumerate(self.actions)}
        self.places = np.array([places[entry.action] for entry in fibers], dtype=np.int64)
        self.decided = np.array([*(entry.decided for entry in fibers), False, False])
        self.error_probability = np.array([*(entry.estimated_error for entry in fibers), np.inf, np.inf])
        self.reasons = pl.Series([*(entry.reason for entry in fibers), UNSEEN, OUT_OF_RANGE])

    def codes(self, actions: Sequence[Label]) -> Integers:
        codes = np.array([actions.index(action) for action in self.actions], dtype=np.int64)
        return np.append(codes[self.places], [ACQUIRE, ACQUIRE])


class FiberRule(BaseRule):
    type: Literal["fibers"] = "fibers"
    bins: dict[int, Bins] = Field(default_factory=dict)
    fibers: tuple[FiberEntry, ...]

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        if any(len(entry.evidence) != len(inputs) or entry.action not in actions for entry in self.fibers):
            raise ValueError("a fiber does not fit the inputs or the actions")
        if len({entry.evidence for entry in self.fibers}) < len(self.fibers):
            raise ValueError("a fiber is listed twice")
        if set(self.bins) != {position for position, given in enumerate(inputs) if given.kind == "continuous"}:
            raise ValueError("the bins do not fit the inputs")
        for position, given in enumerate(inputs):
            given.check(entry.evidence[position] for entry in self.fibers)

    @cached_property
    def _listed(self) -> _FiberColumns:
        return _FiberColumns(self.fibers)

    def locate(self, evidence: pl.DataFrame) -> Integers:
        """Each row's position among the fibers. The two positions after them mean unseen and out of range."""
        columns = dict(zip(evidence.columns, self._listed.evidence, strict=False))
        known = pl.DataFrame(columns).cast(evidence.schema) if columns else evidence.clear()
        found = binned(evidence, self.bins).join(
            known.with_row_index("fiber"), on=evidence.columns, how="left", nulls_equal=True, maintain_order="left"
        )
        places = found["fiber"].cast(pl.Int64).fill_null(len(self.fibers)).to_numpy(writable=True)
        for position, bins in self.bins.items():
            values = evidence[f"e{position}"].to_numpy()
            places[is_outside(values, bins.low, bins.high)] = len(self.fibers) + 1
        return places

    def assess_with_refusals(self, actions: Sequence[Label], evidence: pl.DataFrame) -> tuple[Assessment, pl.Series]:
        """The assessment, and the reason for each row that is in no fiber."""
        places = self.locate(evidence)
        refusals = pl.Series([None, UNSEEN, OUT_OF_RANGE]).gather(np.maximum(places - len(self.fibers) + 1, 0))
        return Assessment(self._listed.codes(actions)[places], self._listed.error_probability[places]), refusals

    def at(self, thresholds: Mapping[Label, float]) -> "FiberRule":
        """The rule that also decides the fibers whose estimated error is within their action's threshold."""
        settled = {"decided": True, "reason": CERTIFIED}
        fibers = [
            entry.model_copy(update=settled) if entry.estimated_error <= thresholds[entry.action] else entry
            for entry in self.fibers
            if entry.rows or entry.estimated_error <= thresholds[entry.action]
        ]
        return FiberRule(bins=self.bins, fibers=tuple(fibers))  # A copy would keep `_listed`.

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        places = self.locate(evidence)
        codes = np.where(self._listed.decided, self._listed.codes(actions), ACQUIRE)
        return Decisions(codes[places], self._listed.reasons.gather(places))
