"""What the calibration rows looked like, and whether new rows look the same."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import polars as pl
from pydantic import Field

from suffice._base._findings import Finding
from suffice._base._format import join_names, percent
from suffice._core._stored import Stored
from suffice.completeness._rules.base import Input, Value
from suffice.stats._drift import moved_shares
from suffice.stats._quantiles import bin_edges

_LEVEL = 0.01
_MOST_LEVELS = 20
_DIFFERENCE_THAT_MATTERS = 0.03
_Count = Annotated[int, Field(ge=0)]


class Profile(Stored):
    """One column's counts: of empty cells, then of each mark. A continuous column counts the values below it."""

    marks: tuple[Value, ...]
    counts: tuple[_Count, ...]


class Reference(Stored):
    rows: int = Field(gt=0)
    decided: _Count | None
    """None where the rule was learned on these very rows, or still waits for probes."""
    profiles: tuple[Profile, ...]
    """For the leading inputs, which are the evidence that every row has."""

    def check(self, inputs: Sequence[Input]) -> None:
        for profile, given in zip(self.profiles, inputs[: len(self.profiles)], strict=True):
            given.check(profile.marks)
            if len(profile.counts) != len(profile.marks) + 1 or max(*profile.counts, self.decided or 0) > self.rows:
                raise ValueError("the reference counts do not add up")

    def counters(self, inputs: Sequence[Input]) -> list[pl.Expr]:
        """Expressions that count new rows in the way that the profiles did."""
        tests = [test for i, profile in enumerate(self.profiles) for test in _tests(i, inputs[i], profile.marks)]
        return [test.sum().cast(pl.Int64).alias(f"count{position}") for position, test in enumerate(tests)]

    def differences(self, inputs: Sequence[Input], counts: Sequence[int], rows: int, decided: int) -> list[Finding]:
        """A warning if some share has moved by more than chance explains, and by enough to matter."""
        names = [inputs[i].name for i, profile in enumerate(self.profiles) for _ in profile.counts]
        old, new = [count for profile in self.profiles for count in profile.counts], list(counts)
        if self.decided is not None:
            names, old, new = [*names, "the share decided"], [*old, self.decided], [*new, decided]
        moved = moved_shares(old, self.rows, new, rows, level=_LEVEL, min_gap=_DIFFERENCE_THAT_MATTERS)
        if not moved:
            return []
        columns = list(dict.fromkeys(names[position] for position in moved))
        message = (
            f"The new rows do not look like the calibration rows: they differ in {join_names(columns)}, by up to "
            f"{percent(max(moved.values()))} of the rows. Any guarantee may not hold for them; label a random "
            "sample of them and certify again."
        )
        return [Finding("distribution-shift", message, "warning", {"columns": columns})]


def reference_of(inputs: Sequence[Input], evidence: pl.DataFrame, decided: int | None) -> Reference:
    """Describe calibration rows, of which the rule decided `decided`."""
    profiles = []
    for position, given in enumerate(inputs):
        values = evidence[f"e{position}"].drop_nulls().sort()
        if given.kind == "continuous":
            marks = bin_edges(values.to_numpy(), 10).tolist()
        else:
            marks = [value for value, _ in Counter(values).most_common(_MOST_LEVELS)]
        tests = (test.sum().alias(str(place)) for place, test in enumerate(_tests(position, given, marks)))
        profiles.append(Profile(marks=tuple(marks), counts=evidence.select(tests).row(0)))
    return Reference(rows=evidence.height, decided=decided, profiles=tuple(profiles))


def _tests(position: int, given: Input, marks: Sequence[Value]) -> list[pl.Expr]:
    values = pl.col(f"e{position}")
    return [
        values.is_null(),
        *(values < mark if given.kind == "continuous" else values == pl.lit(mark) for mark in marks),
    ]
