"""What `stress` returns, with its verdict and next steps.

A drop is a worsening: positive is worse, also for a loss. None stands for 'not estimable'.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import polars as pl

from suffice._base._format import format_gap, format_score, join_names, percent, pluralize
from suffice._core._figures import Conclusion, Detection, Estimated, Exact, FigurePath, LowerLimit, Ranked, UpperLimit
from suffice._core._result import IntervalAt, Result, internal, plain

CLEAN = "clean"
MOSTLY = 0.5
"""From this share of failed rows on, a model is taken not to work."""
_ABSOLUTE = ("accuracy", "score", "failed_rate", "worst_score", "stressed_score", "value")


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """An entry that brings its own intervals for gates, by the name of the field."""

    _intervals: Mapping[str, IntervalAt] = internal(dict)


@dataclass(frozen=True, kw_only=True)
class Flip(Diagnosis):
    """How little one column has to change for the decision to change. Sizes are for continuous columns only."""

    model: Exact[str]
    column: Exact[str]
    rows_tried: Exact[int]
    flipped_share: Estimated[float]
    smallest: Estimated[float | None]
    """The size of the change, in the column's own units."""
    median: Estimated[float | None]
    """Among the rows that flipped."""
    median_sd: Estimated[float | None]
    example_row: Exact[int | None]
    """The position in the user's table, from 0, of the row that flipped most easily."""


@dataclass(frozen=True, kw_only=True)
class Slice(Diagnosis):
    """Rows that score badly. The figures come from the half of the rows that had no part in choosing them."""

    model: Exact[str]
    under: Exact[Literal["clean", "stress"]]
    condition: Exact[str]
    """It holds cell values."""
    column: Exact[str]
    rows: Exact[int]
    value: Estimated[float | None]
    """The main metric; accuracy in place of F1 or AUC, which no row has on its own."""
    low: Annotated[float | None, LowerLimit("value")]
    high: Annotated[float | None, UpperLimit("value")]
    rest: Estimated[float | None]
    confirmed: Detection[bool]


@dataclass(frozen=True, kw_only=True)
class Stage(Diagnosis):
    """A step of a pipeline. The drop and the failures are under slight noise or, if worse, empty cells in its input.

    They are None where its input holds no numbers, or where every disturbance of it made the pipeline raise.
    """

    model: Exact[str]
    stage: Exact[str]
    position: Exact[int]
    """From 1."""
    drop: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("drop")]
    high: Annotated[float | None, UpperLimit("drop")]
    failed_rate: Estimated[float | None]
    amplification: Estimated[float | None]
    """How many times larger a harmful raw disturbance left the stage than it came in, at most."""
    raised: Detection[bool]
    """Whether a disturbance made it raise."""
    at_fault: Detection[bool]
    why: Estimated[str]
    """Empty unless it is at fault."""


@dataclass(frozen=True, kw_only=True)
class Shift(Diagnosis):
    """A period against the first, a site against the other sites, or a domain against the clean table."""

    model: Exact[str]
    by: Exact[Literal["time", "site", "domain"]]
    group: Exact[str]
    rows: Exact[int]
    value: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("value")]
    high: Annotated[float | None, UpperLimit("value")]
    drop: Estimated[float | None]
    """None for the first period, which is the reference."""
    drop_low: Annotated[float | None, LowerLimit("drop")]
    drop_high: Annotated[float | None, UpperLimit("drop")]
    failed_rate: Estimated[float]
    noticed: Detection[bool | None]
    """Whether a drift check on the inputs alone tells the group from its reference."""
    status: Conclusion[Literal["broken", "holds", "open"]]


@dataclass(frozen=True, slots=True, kw_only=True)
class SeverityPoint:
    model: Exact[str]
    perturbation: Exact[str]
    severity: Exact[float]
    metric: Exact[str]
    value: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("value")]
    high: Annotated[float | None, UpperLimit("value")]
    drop: Estimated[float | None]
    drop_low: Annotated[float | None, LowerLimit("drop")]
    drop_high: Annotated[float | None, UpperLimit("drop")]
    rows: Exact[int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Condition:
    """What else happened at one severity. The table `conditions` also has each rate's limits."""

    model: Exact[str]
    perturbation: Exact[str]
    severity: Exact[float]
    realised: Exact[float | None]
    status: Conclusion[str]
    """'holds', 'broken' or 'open', for all conditions at once."""
    noticed: Detection[bool | None]
    """Whether a check of the inputs alone would have seen it."""
    unanswered: Exact[int] = 0
    """Rows that passing errors, a budget or a file of predictions left without an answer."""
    failed_rate: Estimated[float | None] = None
    error_rate: Estimated[float | None] = None
    miss_rate: Estimated[float | None] = None
    false_alarm_rate: Estimated[float | None] = None
    calibration_error: Estimated[float | None] = None
    calibration_if_perfect: Estimated[float | None] = None
    calibration_rise: Estimated[float | None] = None


@dataclass(frozen=True, slots=True, kw_only=True)
class BreakingPoint:
    perturbation: Exact[str]
    model: Exact[str]
    meaning: Exact[str]
    """What the severity is."""
    realised_meaning: Exact[str]
    status: Conclusion[str]
    severity: Estimated[float | None]
    """The mildest severity tried at which the measured drop is too large."""
    holds_to: Estimated[float | None]
    """It is shown to hold at every severity tried up to this one."""
    broken_at: Estimated[float | None]
    """The mildest severity at which it is shown to be broken."""
    worst_drop: Estimated[float | None]
    silent: Estimated[bool]
    """Whether it is broken at some severity that a drift check missed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ColumnHarm:
    column: Exact[str]
    model: Exact[str]
    change: Exact[str]
    """'shuffled' or 'emptied'."""
    drop: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("drop")]
    high: Annotated[float | None, UpperLimit("drop")]
    failed_rate: Estimated[float | None]
    status: Conclusion[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelSummary:
    model: Exact[str]
    accuracy: Estimated[float | None]
    score: Estimated[float | None]
    failed_rate: Estimated[float | None]
    worst_score: Estimated[float | None]
    worst_drop: Estimated[float | None]
    mean_drop: Estimated[float | None]
    mean_drop_low: Annotated[float | None, LowerLimit("mean_drop")]
    mean_drop_high: Annotated[float | None, UpperLimit("mean_drop")]
    stressed_score: Estimated[float | None]
    behind: Estimated[float | None]
    """How much worse than the recommended model under stress, with limits that allow for that choice."""
    behind_low: Annotated[float | None, LowerLimit("behind")]
    behind_high: Annotated[float | None, UpperLimit("behind")]
    corruption_error: Estimated[float | None]
    """Its errors under stress as a multiple of the first model's, averaged over the perturbations."""
    relative_corruption_error: Estimated[float | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Timing:
    model: Exact[str]
    seconds: Exact[float]
    rows_per_second: Exact[float | None]
    latency_median: Exact[float | None]
    """Seconds for a single row."""
    latency_slowest: Exact[float | None]


@dataclass(frozen=True)
class Example:
    """One row under one condition: text, or the bytes of a PNG file. Only reports show it."""

    condition: str
    clean: str | bytes
    perturbed: str | bytes


@dataclass(frozen=True, kw_only=True, repr=False)
class StressResult(Result):
    """How each model degrades. With several, the headline figures are the worst among them."""

    kind: ClassVar[str] = "stress"
    _aggregates = ("models", "curves", "conditions", "breaking_points", "columns", "stages")

    metric: Exact[str] = ""
    lower_is_better: Exact[bool] = False
    catalogue: Exact[int]
    max_drop: Exact[float | None] = None
    within: Exact[float | None] = None
    status: Conclusion[str] = "open"
    accuracy: Estimated[float | None] = None
    """On clean rows, like `score` and `failed_rate`."""
    score: Estimated[float | None] = None
    failed_rate: Estimated[float | None] = None
    worst_score: Estimated[float | None] = None
    worst_drop: Estimated[float | None] = None
    mean_drop: Estimated[float | None] = None
    recommended: Estimated[str] = ""
    predictions: Exact[int]
    unanswered: Exact[int] = 0
    models: tuple[ModelSummary, ...] = ()
    """Empty, like all that rests on a model, where the rows were only exported."""
    curves: tuple[SeverityPoint, ...] = ()
    conditions: tuple[Condition, ...] = ()
    breaking_points: tuple[BreakingPoint, ...] = ()
    columns: Ranked[tuple[ColumnHarm, ...]] = ()
    slices: tuple[Slice, ...] = ()
    flips: Ranked[tuple[Flip, ...]] = ()
    stages: tuple[Stage, ...] = ()
    shifts: tuple[Shift, ...] = ()

    _is_share: bool = internal(bool)
    """Whether the main metric reads as a percentage."""
    _examples: tuple[Example, ...] = internal(tuple)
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

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        if code == "model-fails":
            is_mostly = any(found.code == code and found.level == "error" for found in self.findings)
            return is_mostly and path[-1] != "failed_rate"
        # A model that guesses has nothing to lose, so its drops mislead. Its scores do not.
        return code != "no-better-than-chance" or path[-1] not in _ABSOLUTE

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
    if result.unanswered:
        return (
            f"The test is incomplete: {pluralize(result.unanswered, 'row')} got no answer, so it shows no robustness."
        )
    points, limit = worst_first(result), format_drop(result, result.max_drop)
    clean = f"{result.metric} {format_metric(result, best.score)} on clean rows"
    guessing = [found.details["model"] for found in result.findings if found.code == "no-better-than-chance"]
    broken, open_ = ([point for point in points if point.status == status] for status in ("broken", "open"))
    has_target = result.settings.get("target") is not None
    if best.model in guessing and has_target:
        return f"{subject} has {clean}, which may be no better than chance, so this says nothing about its robustness."
    if best.model in guessing and not broken:
        return f"{subject} gives every clean row the same answer, so keeping it says nothing about its robustness."
    if not has_target and points:
        return _verdict_without_target(result, points[0], len(broken), len(open_))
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


def _verdict_without_target(result: StressResult, worst: BreakingPoint, broken: int, open_: int) -> str:
    write = partial(format_metric, result)
    change = f"changes on up to {write(worst.worst_drop)} of rows"
    if result.metric != "consistency":
        change = f"moves by up to {write(worst.worst_drop)} on average"
    unsettled = f", and {open_:,} {'is' if open_ == 1 else 'are'} not settled" if open_ else ""
    return (
        f"The model's answer {change}, under {worst.perturbation}. The change is shown to exceed "
        f"{write(result.max_drop)} under {broken:,} of {pluralize(len(result.breaking_points), 'perturbation')}"
        f"{unsettled}. With no target, nothing shows that the answers are right."
    )


def _next_steps(result: StressResult) -> Iterator[str]:
    """Most pressing first. They name columns and stages, never values."""
    codes = {finding.code for finding in result.findings}
    if result.unanswered:
        yield "Get the missing answers, and run this again. With --resume, finished conditions are kept."
    if "leak" in codes:
        yield "Remove the leak, refit, and run this again: the figures flatter a model that can see its target."
    if "model-fails" in codes:
        yield "Fix the model's failures on clean rows first."
    if "no-better-than-chance" in codes:
        yield "Check that the model gets the columns, and gives the labels, that it was fitted on."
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
        rows = "rows" if result.settings.get("target") is None else "labelled rows"
        yield f"Add {rows} to settle the perturbations that are still open, if they can happen to you."
    yield (
        "To ask whether clean results tell which rows are robust, write the outcomes with -o and run `suffice audit` "
        "with --action robust, or 'survived >= 0.8' if no row survives everything."
    )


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
