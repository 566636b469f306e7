"""What `stress` returns, with its verdict and next steps.

A drop is a worsening: positive is worse, also for a loss. None stands for 'not estimable'.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._core._result import Result, internal, plain

CLEAN = "clean"


@dataclass(frozen=True, kw_only=True)
class Flip:
    """How little one column has to change for the decision to change. Sizes are for continuous columns only."""

    model: str
    column: str
    rows_tried: int
    flipped_share: float
    smallest: float | None
    """The size of the change, in the column's own units."""
    median: float | None
    """Among the rows that flipped."""
    median_sd: float | None
    example_row: int | None
    """The position in the user's table, from 0, of the row that flipped most easily."""


@dataclass(frozen=True, kw_only=True)
class Slice:
    """Rows that score badly. The figures come from the half of the rows that had no part in choosing them."""

    model: str
    under: Literal["clean", "stress"]
    condition: str
    """It holds cell values."""
    column: str
    rows: int
    value: float | None
    """The main metric; accuracy in place of F1 or AUC, which no row has on its own."""
    low: float | None
    high: float | None
    rest: float | None
    confirmed: bool


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A step of a pipeline. The drop and the failures are under slight noise or, if worse, empty cells in its input.

    They are None where its input holds no numbers, or where every disturbance of it made the pipeline raise.
    """

    model: str
    stage: str
    position: int
    """From 1."""
    drop: float | None
    low: float | None
    high: float | None
    failed_rate: float | None
    amplification: float | None
    """How many times larger a harmful raw disturbance left the stage than it came in, at most."""
    raised: bool
    """Whether a disturbance made it raise."""
    at_fault: bool
    why: str
    """Empty unless it is at fault."""


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A period against the first, a site against the other sites, or a domain against the clean table."""

    model: str
    by: Literal["time", "site", "domain"]
    group: str
    rows: int
    value: float | None
    low: float | None
    high: float | None
    drop: float | None
    """None for the first period, which is the reference."""
    drop_low: float | None
    drop_high: float | None
    failed_rate: float
    noticed: bool | None
    """Whether a drift check on the inputs alone tells the group from its reference."""
    status: Literal["broken", "holds", "open"]


@dataclass(frozen=True, slots=True, kw_only=True)
class SeverityPoint:
    model: str
    perturbation: str
    severity: float
    metric: str
    value: float | None
    low: float | None
    high: float | None
    drop: float | None
    drop_low: float | None
    drop_high: float | None
    rows: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Condition:
    """What else happened at one severity. The table `conditions` also has each rate's limits."""

    model: str
    perturbation: str
    severity: float
    realised: float | None
    status: str
    """'holds', 'broken' or 'open', for all conditions at once."""
    noticed: bool | None
    """Whether a check of the inputs alone would have seen it."""
    failed_rate: float | None = None
    error_rate: float | None = None
    miss_rate: float | None = None
    false_alarm_rate: float | None = None
    calibration_error: float | None = None
    calibration_if_perfect: float | None = None
    calibration_rise: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class BreakingPoint:
    perturbation: str
    model: str
    meaning: str
    """What the severity is."""
    realised_meaning: str
    status: str
    severity: float | None
    """The mildest severity tried at which the measured drop is too large."""
    holds_to: float | None
    """It is shown to hold at every severity tried up to this one."""
    broken_at: float | None
    """The mildest severity at which it is shown to be broken."""
    worst_drop: float | None
    silent: bool
    """Whether it is broken at some severity that a drift check missed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ColumnHarm:
    column: str
    model: str
    change: str
    """'shuffled' or 'emptied'."""
    drop: float | None
    low: float | None
    high: float | None
    failed_rate: float | None
    status: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelSummary:
    model: str
    accuracy: float | None
    score: float | None
    failed_rate: float | None
    worst_score: float | None
    worst_drop: float | None
    mean_drop: float | None
    mean_drop_low: float | None
    mean_drop_high: float | None
    stressed_score: float | None
    behind: float | None
    """How much worse than the recommended model under stress, with limits that allow for that choice."""
    behind_low: float | None
    behind_high: float | None
    corruption_error: float | None
    """Its errors under stress as a multiple of the first model's, averaged over the perturbations."""
    relative_corruption_error: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Timing:
    model: str
    seconds: float
    rows_per_second: float | None
    latency_median: float | None
    """Seconds for a single row."""
    latency_slowest: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class StressResult(Result):
    """How each model degrades. With several, the headline figures are the worst among them."""

    kind: ClassVar[str] = "stress"
    _aggregates = ("models", "curves", "conditions", "breaking_points", "columns", "stages")

    metric: str
    lower_is_better: bool
    catalogue: int
    max_drop: float
    within: float | None
    status: str
    accuracy: float | None
    """On clean rows, like `score` and `failed_rate`."""
    score: float | None
    failed_rate: float | None
    worst_score: float | None
    worst_drop: float | None
    mean_drop: float | None
    recommended: str
    predictions: int
    models: tuple[ModelSummary, ...]
    curves: tuple[SeverityPoint, ...]
    conditions: tuple[Condition, ...]
    breaking_points: tuple[BreakingPoint, ...]
    columns: tuple[ColumnHarm, ...] = ()
    slices: tuple[Slice, ...] = ()
    flips: tuple[Flip, ...] = ()
    stages: tuple[Stage, ...] = ()
    shifts: tuple[Shift, ...] = ()
    next_steps: tuple[str, ...] = ()

    _timing: Callable[[], tuple[Timing, ...]] = internal(lambda: tuple)

    @property
    def outcomes(self) -> pl.DataFrame:
        """A row for each example and model."""
        return self._table("outcomes")

    @property
    def timing(self) -> tuple[Timing, ...]:
        """Latency and throughput. They are in the JSON and the report only with `timing`."""
        return self._timing()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({"timing": plain(self.timing)} if self.settings.get("timing") else {})
