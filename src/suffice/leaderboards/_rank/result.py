"""What `rank` returns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import polars as pl

from suffice._base._format import format_gap, format_score, pluralize
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath, LowerLimit, PValue, Ranked, UpperLimit
from suffice._core._result import IntervalAt, Result, internal

InputShape = Literal["items", "tasks", "totals", "battles"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRank:
    """`low` and `high` are for this model alone. The rank intervals hold for all models at once."""

    model: Exact[str]
    score: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("score")]
    high: Annotated[float | None, UpperLimit("score")]
    standard_error: Estimated[float | None]
    rank: Estimated[int | None]
    rank_low: Conclusion[int]
    rank_high: Conclusion[int]
    items: Exact[int | None]
    failed: Exact[int]
    best_case: Estimated[float | None]
    """The score if every failed item had been right. `score` counts them as wrong."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair:
    """`a` minus `b`. The interval and `p` allow for every pair having been compared."""

    a: Estimated[str]
    b: Estimated[str]
    difference: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("difference")]
    high: Annotated[float | None, UpperLimit("difference")]
    p: PValue[float | None]
    p_unadjusted: PValue[float | None]
    items: Exact[int | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Winner:
    model: Estimated[str]
    score: Estimated[float]
    corrected: Estimated[float | None]
    """`score`, less the luck that it takes on average to come first among these models."""
    low: Annotated[float | None, LowerLimit("corrected")]
    high: Annotated[float | None, UpperLimit("corrected")]
    inflation_if_tied: Estimated[float | None]
    """How much of `score` would be luck, on average, if all that could be first were truly equal."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CostWinner:
    """The cheapest model on these items while a missed positive costs between so many false alarms."""

    model: str
    from_ratio: float
    to_ratio: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Cheapest:
    """The cheapest model that is shown to be within `margin` of the best, whichever that truly is."""

    model: Estimated[str | None]
    cost: Estimated[float | None]
    margin: Exact[float]
    unsettled: Estimated[tuple[str, ...]]
    """Cheaper models that could be within the margin too, from the cheapest up."""
    costs: Estimated[Mapping[str, float | None]]
    """Every model's mean cost."""

    _could_be: Callable[[float], Collection[str]] = internal(lambda: None)
    _cost_limits: Mapping[str, IntervalAt] = internal(dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    """One way to compare two models. A positive advantage favours `a`."""

    choice: Exact[Mapping[str, str]]
    advantage: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("advantage")]
    high: Annotated[float | None, UpperLimit("advantage")]
    standardised: Estimated[float]
    items: Exact[int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    a: Estimated[str]
    b: Estimated[str]
    status: Estimated[Literal["survives", "reverses", "unsettled"]]
    analyses: Ranked[tuple[Analysis, ...]]
    share_for_a: Estimated[float]
    share_for_b: Estimated[float]
    median_advantage: Estimated[float | None]
    """None across different metrics."""
    most_influential: Estimated[str | None]
    p: PValue[float | None]
    """For all the analyses together, against the two models being interchangeable."""

    _limits: tuple[IntervalAt, ...] = internal(tuple)
    """Each analysis's interval."""
    _is_named: bool = internal(bool)
    """Whether the user chose the two models."""


@dataclass(frozen=True, kw_only=True, repr=False)
class RankResult(Result):
    """Models from best to worst, and how sure that order is."""

    kind: ClassVar[str] = "rank"
    _aggregates = (
        "models",
        "pairs",
        "winner",
        "cost_winners",
        "choices",
        "analyses",
        "choice",
        "cheapest",
        "unsettled",
        "costs",
    )

    shape: Exact[InputShape]
    metric: Exact[str]
    lower_is_better: Exact[bool]
    is_share: Exact[bool]
    paired: Exact[bool]
    method: Exact[str]
    items: Exact[int | None]
    clusters: Exact[int | None]
    could_be_first: Conclusion[int]
    models: Ranked[tuple[ModelRank, ...]]
    pairs: tuple[Pair, ...]
    """With over 150 models: the leader's, those of neighbours and those that --require names. The table has all."""
    winner: Winner | None
    tie_rate: Estimated[float | None] = None
    cost_winners: Estimated[tuple[CostWinner, ...]] = ()
    choices: Choices | None = None
    average: Exact[Literal["items", "tasks"] | None] = None
    """What counts alike in a score. None for totals and battles."""
    cheapest: Cheapest | None = None
    _task_count: int = internal(int)

    @property
    def table(self) -> pl.DataFrame:
        return self._table("models")

    @property
    def _leaves_out_failures(self) -> bool:
        return any(found.code == "failed-items" and found.level == "error" for found in self.findings)

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        return code != "choices-skipped" or path[0] == "choices"

    def _format(self, score: float | None) -> str:
        return format_score(score, self.is_share, 4)

    def _verdict(self) -> str:
        sentence = _ranking_sentence(self)
        if self._leaves_out_failures:
            sentence = sentence.replace("The ", "the ", sentence.startswith("The "))
            sentence = f"Leaving out the failed items, which could change this: {sentence}"
        if self._task_count > 1 and self.models[0].rank is not None:
            mean = "means over" if self.average == "tasks" else "pooled over the items of"
            sentence += f" ({mean} {self._task_count:,} tasks)"
        if self.choices:
            sentence += f"; {_choices_sentence(self.choices)}"
        return f"{sentence}; {_cheapest_sentence(self, self.cheapest)}." if self.cheapest else f"{sentence}."

    def _next_steps(self) -> list[str]:
        if self.models[0].rank is None:
            return ["Score every model on the same items."]
        steps = []
        if not self.paired:
            steps.append("Ask for each model's score on each item.")
        if self.could_be_first > 1:
            steps.append(
                "Choose among those that could be first on other grounds, or see `suffice power` for more items."
            )
        if self.shape in ("items", "battles") and self.clusters is None:
            steps.append("If items come in related groups, such as one repository or prompt, give --cluster.")
        return [*steps, "A rank says little about the level on your own data: see `suffice transfer`."]


def _ranking_sentence(result: RankResult) -> str:
    best, total = result.models[0], len(result.models)
    score = result._format(best.score)
    if total == 1:
        ends = f"{result._format(best.low)} to {result._format(best.high)}"
        if (best.low is None) != (best.high is None):
            ends = (
                f"at most {result._format(best.high)}" if best.low is None else f"at least {result._format(best.low)}"
            )
            return f"{best.model} scores {score} ({ends}; the tail is too heavy for the other limit)"
        return f"{best.model} scores {score} ({'no interval can be estimated' if best.low is None else ends})"
    if best.rank is None:
        return f"The {total:,} models were scored on different items, so this evidence does not rank them"
    basis = "" if result.paired else ", from unpaired totals"
    if all(pair.p is None for pair in result.pairs):
        return f"{best.model} has the best score ({score}), but nothing shows how much of any gap is chance"
    if result.could_be_first == 1 and best.rank_low == 1:
        sure = "is first" if best.rank_high == 1 else "is the only one that could be first"
        return f"{best.model} {sure} of {total:,} models, with {score}{basis}: its lead is more than chance"
    tied = sum(model.rank == 1 for model in result.models)
    leader = f"{best.model} has" if tied == 1 else f"{tied:,} models share"
    some = "either model" if total == 2 else f"{result.could_be_first:,} of the {total:,} models"
    if result.could_be_first == total > 2:
        some = f"any of the {total:,} models"
    return (
        f"The evidence does not settle the winner{basis}: {leader} the best score ({score}), but {some} could be first"
    )


def _cheapest_sentence(result: RankResult, cheapest: Cheapest) -> str:
    within = f"within {format_gap(cheapest.margin, result.is_share)} of the best"
    if cheapest.model is None:
        return f"no model is shown to be {within}" + "".join(
            f", and {name} is the cheapest that could be" for name in cheapest.unsettled[:1]
        )
    return f"{cheapest.model} is the cheapest that is shown to be {within}"


def _choices_sentence(choices: Choices) -> str:
    analyses = pluralize(len(choices.analyses), "analysis", "analyses")
    if choices.status == "survives":
        better, worse = (choices.a, choices.b) if choices.share_for_a else (choices.b, choices.a)
        return f"{better} beats {worse} in each of {analyses}"
    if choices.status == "reverses":
        return f"whether {choices.a} or {choices.b} is better depends on the choice of {choices.most_influential}"
    shown = round((choices.share_for_a + choices.share_for_b) * len(choices.analyses))
    return f"{shown:,} of {analyses} can tell {choices.a} from {choices.b}"
