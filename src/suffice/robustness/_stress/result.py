"""What `stress` returns, with its verdict and next steps.

A drop is a worsening: positive is worse, also for a loss. None stands for 'not estimable'.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._format import format_gap, format_score, join_names, percent, pluralize
from suffice._core._result import Result, internal, plain

CLEAN = "clean"
MOSTLY = 0.5
"""From this share of failed rows on, a model is taken not to work."""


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

    _is_share: bool = internal(bool)
    """Whether the main metric reads as a percentage."""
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

    def _verdict(self) -> str:
        return _verdict(self)

    def _next_steps(self) -> Iterator[str]:
        return _next_steps(self)


def format_metric(result: StressResult, value: float | None) -> str:
    return format_score(value, result._is_share)


def format_drop(result: StressResult, drop: float | None) -> str:
    """A share's drop is given to a tenth of a point."""
    return format_gap(round(100 * drop, 1) / 100 if drop and result._is_share else drop, result._is_share)


def worst_first(result: StressResult) -> list[BreakingPoint]:
    """The recommended model's breaking points."""
    points = [point for point in result.breaking_points if point.model == result.recommended]
    return sorted(points, key=lambda point: -(point.worst_drop or 0))


def _verdict(result: StressResult) -> str:
    best = next(summary for summary in result.models if summary.model == result.recommended)
    subject = (
        "The model" if len(result.models) == 1 else f"{best.model}, the best of {len(result.models)} under stress,"
    )
    if (best.failed_rate or 0) >= MOSTLY:
        return (
            f"{subject} fails on {percent(best.failed_rate)} of the clean rows, so this says nothing about its "
            "robustness."
        )
    points, limit = worst_first(result), format_drop(result, result.max_drop)
    clean = f"{result.metric} {format_metric(result, best.score)} on clean rows"
    broken, open_ = ([point for point in points if point.status == status] for status in ("broken", "open"))
    shifted = [shift for shift in result.shifts if shift.model == best.model and shift.status == "broken"]
    real = (
        f"; it also breaks under real shift, by {join_names(sorted({shift.by for shift in shifted}))}"
        if shifted
        else ""
    )
    if broken:
        silent = sum(point.silent for point in broken)
        unseen = f"; a drift check would miss {silent:,} of those" if silent else ""
        return (
            f"{subject} has {clean}, and worsens by over {limit} under {len(broken):,} of "
            f"{pluralize(len(points), 'perturbation')}, most under {broken[0].perturbation}{unseen}{real}."
        )
    if open_ or not points:
        return (
            f"The evidence does not suffice: {pluralize(result.used, 'row')} cannot show that {result.metric} "
            f"({format_metric(result, best.score)} clean) stays within {limit} under {len(open_):,} of "
            f"{pluralize(len(points), 'perturbation')}{real}."
        )
    tried = pluralize(len(points), "perturbation")
    return (
        f"{subject} has {clean}, and stays within {limit} under the {tried} "
        f"tried{real.replace('; it also', ', but it')}."
    )


def _next_steps(result: StressResult) -> Iterator[str]:
    """Most pressing first. They name columns and stages, never values."""
    codes = {finding.code for finding in result.findings}
    if "leak" in codes:
        yield "Remove the leak, refit, and run this again: the figures flatter a model that can see its target."
    if "model-fails" in codes:
        yield "Mend the model's failures on clean rows first."
    yield from _choice(result)
    yield from _guards(result)
    broken = [point for point in worst_first(result) if point.status == "broken"]
    if silent := [point.perturbation for point in broken if point.silent]:
        yield f"Monitor with fresh labels: a check of the inputs misses harmful {join_names(silent, 4)}."
    noticed = {
        condition.perturbation for condition in result.conditions if condition.noticed and condition.status == "broken"
    }
    if loud := [point.perturbation for point in broken if not point.silent and point.perturbation in noticed]:
        yield f"Monitor the inputs for drift: that catches harmful {join_names(loud, 4)}."
    if any(point.status == "open" for point in worst_first(result)):
        yield "Add labelled rows to settle the perturbations that are still open, if they can happen to you."
    yield "To ask whether clean results tell which rows are robust, write the outcomes with -o and run `suffice audit`."


def _choice(result: StressResult) -> Iterator[str]:
    rivals = [summary for summary in result.models if summary.model != result.recommended]
    if close := [rival.model for rival in rivals if rival.behind_low is None or rival.behind_low <= 0]:
        names = join_names([result.recommended, *close])
        yield f"Choose between {names} on other grounds: stress does not separate them."
    elif rivals:
        lead = format_drop(result, min(rival.behind or 0 for rival in rivals))
        yield f"Prefer {result.recommended}: over these perturbations it leads by {lead} on average."


def _guards(result: StressResult) -> Iterator[str]:
    harms = [harm for harm in result.columns if harm.model == result.recommended and (harm.low or 0) > 0]
    crashes = [harm.column for harm in harms if harm.change == "emptied" and (harm.failed_rate or 0) >= MOSTLY]
    if crashes:
        yield f"Fill or refuse empty cells before the model, which fails on them in {join_names(crashes, 4)}."
    if relied := list(
        dict.fromkeys(harm.column for harm in harms if harm.change == "shuffled" or harm.column not in crashes)
    ):
        cost = format_drop(result, next(harm.drop for harm in harms if harm.column == relied[0]))
        yield f"Guard {join_names(relied[:3])}: a wrong or empty column costs up to {cost}."
    for stage in result.stages:
        if stage.at_fault and stage.model == result.recommended:
            yield f"Look at the pipeline's stage {stage.stage}: the harm starts there."
    if slices := [slice_.column for slice_ in result.slices if slice_.model == result.recommended and slice_.confirmed]:
        yield f"Report results by {slices[0]}: some of those rows do worse than the rest."
