"""What `judge` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import polars as pl

from suffice._base._format import format_interval, number, pluralize
from suffice._core._figures import Estimated, Exact, FigurePath, LowerLimit, PValue, Ranked, UpperLimit
from suffice._core._result import Interval, Result


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgedModel:
    """A model's mean score, or its win rate against the opponents that it met."""

    model: Exact[str]
    estimate: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("estimate")]
    high: Annotated[float | None, UpperLimit("estimate")]
    judge_mean: Estimated[float | None]
    rows: Exact[int]
    labels: Exact[int]
    effective_labels: Estimated[float]


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgedPair:
    """`a` minus `b`. The intervals hold for all pairs at once."""

    a: Exact[str]
    b: Exact[str]
    difference: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("difference")]
    high: Annotated[float | None, UpperLimit("difference")]
    judge_difference: Estimated[float | None]
    method: Exact[str]
    """paired, separate (each model corrected by its own labels) or win-rates."""
    labels: Exact[int]
    effective_labels: Estimated[float | None]


@dataclass(frozen=True, slots=True)
class PlanPoint:
    labels: int
    width: float
    width_without_judge: float


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelPlan:
    """What a narrower interval would take, if further labels are like the present ones."""

    width: float
    more_labels: int
    more_labels_without_judge: int
    more_rows: int
    """Rows to add to the table, where labelling all of it would not do."""
    curve: tuple[PlanPoint, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class JudgeResult(Result):
    """The mean score that people would give, and what the judge adds to their labels."""

    kind: ClassVar[str] = "judge"
    _aggregates = ("models", "pairs", "curve")

    estimate: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("estimate")]
    high: Annotated[float | None, UpperLimit("estimate")]
    labels: Exact[int]
    unlabelled: Exact[int]
    effective_labels: Estimated[float]
    """How many human labels alone would be as precise."""
    gain: Estimated[float | None]
    gain_limit: Estimated[float | None]
    """1 / (1 - correlation squared). None if that is unknown or unbounded."""
    weight: Estimated[float]
    """How far the estimate leans on the judge, from 0 to 1: the lambda of PPI++."""
    correlation: Estimated[float | None]
    agreement: Estimated[float | None]
    """The share of rows with both scores on which they are equal."""
    judge_mean: Estimated[float | None]
    human_only: Interval
    bias: Interval
    """The judge's mean minus people's, on the rows that the judge scored."""
    are_battles: Exact[bool]
    position_bias: Interval | None
    """In battles: the share of the points that the judge gives the first side, minus the share that people do."""
    judge_picks_first: Estimated[float | None]
    """Among the verdicts that are not ties."""
    humans_pick_first: Estimated[float | None]
    length_bias: Interval | None
    """In battles, the extra share that the judge gives the longer side; else its bias on long minus short answers."""
    random_sample_p: PValue[float | None]
    """Small if the labelled rows differ from the others."""
    plan: Estimated[LabelPlan | None]
    models: Ranked[tuple[JudgedModel, ...]]
    pairs: Ranked[tuple[JudgedPair, ...]]

    @property
    def table(self) -> pl.DataFrame:
        """The estimate of each model, or else that of the whole table."""
        return self._table("estimates")

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        if code == "results-incomplete":  # The corrected means hold whatever the judge lacks.
            return path[0] not in ("estimate", "human_only", "humans_pick_first", "models", "pairs")
        return path != ("random_sample_p",)

    def _verdict(self) -> str:
        if self.estimate is None:
            return "No row has a human label, so what people would say is not estimable."
        what = "give the first side a share of" if self.are_battles else "give a mean score of"
        if self.low is None:
            return f"The human labels average {number(self.estimate)}, but are too few or too alike for an interval."
        said = f"people would {what} {number(self.estimate)} ({format_interval(self.low, self.high)})"
        if self._has("labels-not-random"):
            return f"The labelled rows do not look like a random sample; only if they are one, {said}."
        said = said[0].upper() + said[1:]
        if self.judge_mean is not None:
            said += f", where the judge gives {number(self.judge_mean)}"
        if round(self.effective_labels) <= self.labels:
            return f"{said}; the judge adds nothing to the {pluralize(self.labels, 'label')}."
        return f"{said}; with the judge, {self.labels:,} labels are worth {self.effective_labels:,.0f}."

    def _next_steps(self) -> Iterator[str]:
        if (plan := self.plan) is None or self._has("labels-not-random"):
            yield "Draw 100 or more rows at random, have people label them, and run this again."
            return
        width = number(plan.width)
        if not plan.more_labels:
            yield f"The interval is already within a width of {width}."
        elif plan.more_rows:
            yield f"A width of {width} takes about {pluralize(plan.more_rows, 'more row')}, with all rows labelled."
        else:
            yield (
                f"For a width of {width}, label about {pluralize(plan.more_labels, 'more row')} at random "
                f"({plan.more_labels_without_judge:,} without the judge)."
            )
        if self._has("position-bias"):
            yield "Ask the judge in both orders, and average its two verdicts."
        if self.length_bias is None:
            yield "Give --length to check whether the judge favours long answers."

    def _has(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)
