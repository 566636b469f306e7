"""The rows in order of time, cut into periods, and what every part of a replay starts from and returns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._result import IntervalAt
from suffice.robustness._dataset import Dataset
from suffice.robustness._lifecycle.learner import Learner
from suffice.robustness._lifecycle.schedule import read_schedule, scheduled
from suffice.robustness._sample import Sample
from suffice.robustness._scoring import Scorer
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate, mean_estimate

_USUAL_START = 0.15
_USUAL_PERIODS = 60
_FEWEST_PERIODS = 8
_MOST_PERIODS = 5_000
_FEWEST_ROWS_OF_A_PERIOD = 10
_BLOCKS = 8
Path = tuple[str | int, ...]


@dataclass(frozen=True, kw_only=True)
class StreamOptions:
    schedule: Sequence[Any] | None = None
    shuffle: bool = False
    start: int | None = None
    period: int | None = None
    delay: int = 0


@dataclass(frozen=True)
class Stream:
    """Period i is the rows from `edges[i]` to `edges[i + 1]`. Those before the first train the first model."""

    sample: Sample
    edges: Integers
    delay: int
    """How many rows later a label arrives."""
    onsets: tuple[int, ...]
    """Where scheduled changes begin."""
    turned_away: int
    findings: tuple[Finding, ...]

    @property
    def periods(self) -> int:
        return len(self.edges) - 1

    @property
    def start(self) -> int:
        return int(self.edges[0])

    @property
    def period_rows(self) -> float:
        return (len(self.sample) - self.start) / self.periods

    @property
    def service(self) -> Sample:
        """The rows that are scored."""
        return self.sample.take(slice(self.start, None))

    def known_at(self, period: int) -> int:
        """How many rows have their label when a period begins. The first model's rows always have."""
        return max(self.start, int(self.edges[period]) - self.delay)

    def by_period(self, values: Floats) -> Floats:
        """The mean in each period, of a value for each row in service."""
        return np.add.reduceat(values, self.edges[:-1] - self.start) / np.diff(self.edges)


@dataclass(frozen=True)
class Simulation:
    """What every part of a replay works from."""

    stream: Stream
    learner: Learner
    scorer: Scorer
    """Its `per_row` is a loss: a wrong decision's cost, or the size of an error."""
    confidence: float
    seed: int

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])


def mean_over_time(values: Floats, upper_bound: float | None = None) -> Estimate:
    """Neighbours in time are alike, so a few long blocks count as the independent units (batch means)."""
    return mean_estimate(
        values, np.arange(len(values)) * min(_BLOCKS, len(values)) // len(values), upper_bound=upper_bound
    )


def make_stream(dataset: Dataset, options: StreamOptions, seed: int) -> Stream:
    sample, findings = _in_order(dataset, options.shuffle, seed)
    changes = read_schedule(options.schedule or (), replace(dataset, clean=sample))
    sample = scheduled(sample, changes, seed)
    kept = np.ones(len(sample), dtype=bool) if sample.kept is None else sample.kept
    sample = replace(sample.take(np.flatnonzero(kept)), kept=None)
    onsets = tuple(int(kept[: int(np.ceil(change.start))].sum()) for change in changes)
    edges = _edges(sample, options.start, options.period)
    return Stream(sample, edges, options.delay, onsets, int((~kept).sum()), tuple(findings))


def _in_order(dataset: Dataset, shuffle: bool, seed: int) -> tuple[Sample, list[Finding]]:
    sample = dataset.clean
    if shuffle:
        return replace(sample.take(np.random.default_rng(seed).permutation(len(sample))), time=None), []
    if sample.time is None:
        return sample, [Finding("row-order", "The order of the rows is taken as time. --time names a column instead.")]
    findings = []
    if early := int((sample.time[1:] < sample.time[:-1]).sum()):
        message = f"The rows were not in order of time ({pluralize(early, 'step')} back), so they were sorted."
        findings.append(Finding("unsorted-times", message, "warning", {"steps": early}))
    if repeated := len(sample) - len(np.unique(sample.time)):
        message = f"{pluralize(repeated, 'row')} repeat an earlier time. Rows of one time always stay in one period."
        findings.append(Finding("repeated-times", message, details={"repeats": repeated}))
    return sample.take(np.argsort(sample.time, kind="stable")), findings


def _edges(sample: Sample, start: int | None, period: int | None) -> Integers:
    rows = len(sample)
    start = start or max(2, round(_USUAL_START * rows))
    period = period or max(_FEWEST_ROWS_OF_A_PERIOD, (rows - start) // _USUAL_PERIODS)
    edges = np.arange(start, rows - period // 2, period)
    if sample.time is not None:
        edges = np.searchsorted(sample.time, sample.time[edges - 1], side="right")
    edges = np.unique(np.append(edges, rows))
    if not _FEWEST_PERIODS <= len(edges) - 1 <= _MOST_PERIODS:
        raise InputError(
            f"After the first {start:,} of {pluralize(rows, 'row')}, periods of {period:,} rows with distinct times "
            f"make {pluralize(len(edges) - 1, 'period')}; from {_FEWEST_PERIODS} to {_MOST_PERIODS:,} are needed. Give "
            "more rows, or change --start, --period or --time."
        )
    return edges


@dataclass(frozen=True, kw_only=True)
class PartialResult:
    """What an optional part of a replay adds to the result."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    """Values for fields of the result."""
    findings: tuple[Finding, ...] = ()
    next_steps: tuple[str, ...] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    intervals: Mapping[Path, IntervalAt] = field(default_factory=dict)
    confidence_sets: Mapping[Path, Callable[[float], Collection[str]]] = field(default_factory=dict)
    gate_blockers: Mapping[Path, str] = field(default_factory=dict)


def combined(*parts: PartialResult) -> PartialResult:
    return PartialResult(
        fields={name: entry for part in parts for name, entry in part.fields.items()},
        findings=tuple(finding for part in parts for finding in part.findings),
        next_steps=tuple(step for part in parts for step in part.next_steps),
        tables={name: table for part in parts for name, table in part.tables.items()},
        intervals={path: interval for part in parts for path, interval in part.intervals.items()},
        confidence_sets={path: found for part in parts for path, found in part.confidence_sets.items()},
        gate_blockers={path: reason for part in parts for path, reason in part.gate_blockers.items()},
    )
