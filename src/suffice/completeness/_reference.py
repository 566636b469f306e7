"""What the calibration rows looked like, and whether new rows look the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from suffice._base._findings import Finding
from suffice._base._format import join_names, percent
from suffice.completeness._fingerprint import Fingerprint, cell_hashes
from suffice.completeness._labelled import LoadResult
from suffice.completeness._rules.base import Extensible, Input, Value
from suffice.stats._arrays import Integers
from suffice.stats._drift import levels_differ, moved_shares
from suffice.stats._quantiles import bin_edges
from suffice.stats._random import splitmix64

_LEVEL = 0.01
_MOST_LEVELS = 20
_LEVELS_TO_POOL = 8
_BUCKETS = 512
_DIFFERENCE_THAT_MATTERS = 0.03
_Count = Annotated[int, Field(ge=0)]


class Profile(Extensible):
    """One column's counts: of empty cells, then of each mark. A continuous column counts the values below it."""

    _since_format_2: ClassVar = ("buckets",)

    marks: tuple[Value, ...]
    counts: tuple[_Count, ...]
    buckets: tuple[_Count, ...] = ()
    """With many levels, the counts by their hash. Levels that the rows chose would make every rare one look new."""


@dataclass(frozen=True)
class DetectedShift:
    """Where two samples differ by more than chance explains, and by enough to matter."""

    columns: list[str]
    gap: float

    def __str__(self) -> str:
        return f"they differ in {join_names(self.columns)}, by up to {percent(self.gap)} of the rows"

    def finding(self, message: str, code: str = "distribution-shift") -> Finding:
        return Finding(code, message, "warning", {"columns": self.columns})


class Reference(Extensible):
    _since_format_2: ClassVar = ("cluster_size", "fingerprint")

    rows: int = Field(gt=0)
    decided: _Count | None
    """None where the rule was learned on these very rows, or still waits for probes."""
    profiles: tuple[Profile, ...]
    """For the leading inputs, which are the evidence that every row has."""
    cluster_size: float = Field(1.0, ge=1)
    """The mean size of a labelled row's cluster."""
    fingerprint: Fingerprint | None = None

    def check(self, inputs: Sequence[Input]) -> None:
        for profile, given in zip(self.profiles, inputs[: len(self.profiles)], strict=True):
            given.check(profile.marks)
            largest = max(*profile.counts, sum(profile.buckets), self.decided or 0)
            if len(profile.counts) != len(profile.marks) + 1 or largest > self.rows:
                raise ValueError("the reference counts do not add up")

    def count(self, inputs: Sequence[Input], evidence: pl.DataFrame, weights: Integers | None = None) -> Integers:
        """New rows, counted as the profiles were: every profile's counts, then the buckets. Batches add up."""
        weights = np.ones(evidence.height, dtype=np.int64) if weights is None else weights
        columns = list(zip(self.profiles, inputs, evidence, strict=False))
        counts = [_marked(given, values, profile.marks, weights) for profile, given, values in columns]
        counts += [
            _bucketed(values, len(profile.buckets), weights) for profile, _, values in columns if profile.buckets
        ]
        return np.concatenate([np.zeros(0, dtype=np.int64), *counts])

    def shift(
        self, inputs: Sequence[Input], counts: Integers, rows: int, decided: int | None = None
    ) -> DetectedShift | None:
        """Compare `rows` independent rows with the reference. All the tests together have the level `_LEVEL`."""
        if not rows:
            return None
        names = [inputs[i].name for i, profile in enumerate(self.profiles) for _ in profile.counts]
        old = [count for profile in self.profiles for count in profile.counts]
        new, buckets = counts[: len(old)].tolist(), counts[len(old) :]
        if self.decided is not None and decided is not None:
            names, old, new = [*names, "the share decided"], [*old, self.decided], [*new, decided]
        pooled = {inputs[i].name: profile.buckets for i, profile in enumerate(self.profiles) if profile.buckets}
        level = _LEVEL / 2 if pooled else _LEVEL
        moved = moved_shares(old, self.rows, new, rows, level=level, min_gap=_DIFFERENCE_THAT_MATTERS)
        gaps = [(names[position], gap) for position, gap in moved.items()]
        for name, known in pooled.items():
            p, variation = levels_differ(buckets[: len(known)], np.array(known))
            buckets = buckets[len(known) :]
            if p < level / len(pooled) and variation >= _DIFFERENCE_THAT_MATTERS:
                gaps.append((name, variation))
        return (
            DetectedShift(list(dict.fromkeys(name for name, _ in gaps)), max(gap for _, gap in gaps)) if gaps else None
        )


def reference_of(
    inputs: Sequence[Input], evidence: pl.DataFrame, decided: int | None, labelled: LoadResult | None = None
) -> Reference:
    """Describe calibration rows, of which the rule decided `decided`. `labelled` is the table that they came from."""
    weights, profiles = np.ones(evidence.height, dtype=np.int64), []
    for given, values in zip(inputs, evidence, strict=False):
        marks, levels = _marks(given, values.drop_nulls())
        counts = _marked(given, values, marks, weights).tolist()
        buckets = _bucketed(values, _BUCKETS, weights).tolist() if levels > _LEVELS_TO_POOL else ()
        profiles.append(Profile(marks=tuple(marks), counts=tuple(counts), buckets=tuple(buckets)))
    cluster_size, fingerprint = 1.0, None
    if labelled is not None:
        fingerprint = Fingerprint.of(labelled.rows.evidence[:, : len(inputs)], labelled.left_out[:, : len(inputs)])
        if (clusters := labelled.rows.clusters) is not None:
            cluster_size = float(np.bincount(clusters)[clusters].mean())
    return Reference(
        rows=evidence.height,
        decided=decided,
        profiles=tuple(profiles),
        cluster_size=cluster_size,
        fingerprint=fingerprint,
    )


def shift_between(inputs: Sequence[Input], evidence: pl.DataFrame, other: pl.DataFrame) -> DetectedShift | None:
    """Compare two samples of independent rows that are both at hand."""
    reference = reference_of(inputs, evidence, None)
    return reference.shift(inputs, reference.count(inputs, other), other.height)


def _marks(given: Input, filled: pl.Series) -> tuple[list[Value], int]:
    """A continuous column's deciles; or the most common levels, and how many levels there are."""
    if given.kind == "continuous":
        return bin_edges(np.sort(filled.to_numpy()), 10).tolist(), 0
    levels, counts = np.unique(filled.to_numpy(), return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]].tolist(), len(levels)


def _marked(given: Input, values: pl.Series, marks: Sequence[Value], weights: Integers) -> Integers:
    if given.kind == "text":
        known = pl.Series(marks, dtype=pl.String)
        places = values.replace_strict(known, range(1, len(marks) + 1), default=len(marks) + 1, return_dtype=pl.Int64)
        slots = np.where(values.is_null().to_numpy(), 0, places.to_numpy())
        return np.bincount(slots, weights, len(marks) + 2)[:-1].astype(np.int64)
    numbers, test = values.to_numpy(), np.less if given.kind == "continuous" else np.equal
    return np.array(
        [np.isnan(numbers) @ weights, *(test(numbers, mark) @ weights for mark in np.array(marks))], dtype=np.int64
    )


def _bucketed(values: pl.Series, buckets: int, weights: Integers) -> Integers:
    places = (splitmix64(cell_hashes(values), 0) * buckets).astype(np.int64)
    return np.bincount(places, weights, buckets).astype(np.int64)
