"""What all rules share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import SerializerFunctionWrapHandler, StrictBool, StrictFloat, StrictInt, StrictStr, model_serializer

from suffice._core._stored import Stored
from suffice.stats._arrays import Booleans, Floats, Integers

Label = StrictBool | StrictInt | StrictFloat | StrictStr
Value = StrictFloat | StrictStr | None

ACQUIRE = -1
CERTIFIED = "certified"
UNANIMOUS = "fiber is unanimous (no guarantee)"
UNSETTLED = "evidence does not settle it"
UNSEEN = "unseen evidence"
OUT_OF_RANGE = "out of range"
MIXED = "fiber is mixed"
TOO_SMALL = "fiber is too small"
_RANGE_MARGIN = 0.2


class Extensible(Stored):
    """A part of a certificate with fields that format 1 lacks. They are stored only where they are used."""

    _since_format_2: ClassVar[tuple[str, ...]] = ()

    def newer_fields(self) -> list[str]:
        """Those in use, which a release that reads only format 1 would not understand."""
        fields = type(self).model_fields
        return [
            name
            for name in self._since_format_2
            if getattr(self, name) != fields[name].get_default(call_default_factory=True, validated_data={})
        ]

    @model_serializer(mode="wrap")
    def _without_unused(self, serialize: SerializerFunctionWrapHandler) -> Any:
        unused = set(self._since_format_2) - set(self.newer_fields())
        return {name: value for name, value in serialize(self).items() if name not in unused}


class Input(Stored):
    """A column that a rule reads. 'number' and 'text' are discrete."""

    name: str
    kind: Literal["continuous", "number", "text"]
    optional: bool = False
    """A probe, which a table may lack because it has not been measured yet."""
    kept: tuple[str, ...] = ()
    """Cells that usually mean empty, such as '-', but are values of this column."""

    @property
    def dtype(self) -> pl.DataType:
        return pl.String() if self.kind == "text" else pl.Float64()

    def check(self, values: Iterable[Value]) -> None:
        if any(value is not None and isinstance(value, str) != (self.kind == "text") for value in values):
            raise ValueError(f"a value of {self.name!r} has the wrong type")


class Support(Stored):
    """What an input held when the rule was learned: these levels, or numbers within `span`."""

    levels: tuple[Value, ...]
    span: tuple[float, float] | None = None

    def out_of_support(self, given: Input, values: pl.Series) -> list[tuple[Booleans, str]]:
        """Which rows hold something that fitting never saw, and what to say of them."""
        if given.kind == "text":
            seen = positions_among(values, self.levels) >= 0
        else:
            seen = np.isin(values.to_numpy(), [level for level in self.levels if level is not None])
            if None in self.levels:
                seen |= equals_value(values, None)
        if self.span is None:
            return [(~seen, f"{UNSEEN}: {given.name}")]
        numbers = values.to_numpy()
        return [
            (np.isnan(numbers) & ~seen, f"{UNSEEN}: {given.name} is empty"),
            (is_outside(numbers, *self.span), f"{OUT_OF_RANGE}: {given.name}"),
        ]


def usual_range(values: Floats) -> tuple[float, float]:
    """The range of the values, widened so that a small sample does not turn away its own tails."""
    margin = _RANGE_MARGIN * float(np.subtract(*np.quantile(values, [0.99, 0.01])))
    return float(values.min()) - margin, float(values.max()) + margin


def is_outside(numbers: Floats, low: float, high: float) -> Booleans:
    """An empty cell is not outside."""
    return (numbers < low) | (numbers > high)


def equals_value(values: pl.Series, value: Value) -> Booleans:
    """None matches the empty cells."""
    if isinstance(value, float):  # A call to Polars costs much more, which tells with hundreds of columns.
        return np.asarray(values.to_numpy() == value)
    return (values.is_null() if value is None else values.eq_missing(value)).to_numpy()


def positions_among(values: pl.Series, levels: Sequence[Value]) -> Integers:
    """Each value's position in `levels`, where None matches the empty cells; -1 if it is none of them."""
    places = {level: place for place, level in enumerate(levels)}
    empty = places.pop(None, -1)
    known = pl.Series(list(places), dtype=values.dtype)
    found = values.replace_strict(
        known, pl.Series(list(places.values()), dtype=pl.Int64), default=-1, return_dtype=pl.Int64
    )
    return np.where(values.is_null().to_numpy(), empty, found.to_numpy())


@dataclass(frozen=True)
class Decisions:
    """For each row: the position of its action, or ACQUIRE, and why."""

    codes: Integers
    reasons: pl.Series
    next_probes: pl.Series | None = None


@dataclass(frozen=True)
class Assessment:
    """For each row: the most likely action, and the estimated chance that it is wrong (infinite if unseen)."""

    codes: Integers
    error_probability: Floats


class BaseRule(Extensible):
    """`evidence` has a column `e{i}` for input i, of its dtype, null where empty."""

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        """Raise ValueError unless the rule fits these inputs and actions."""

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        raise NotImplementedError


class AcquireAll(BaseRule):
    type: Literal["acquire-all"] = "acquire-all"

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        reasons = pl.repeat("certificate is insufficient", evidence.height, eager=True)
        return Decisions(np.full(evidence.height, ACQUIRE), reasons)
