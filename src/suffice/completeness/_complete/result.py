"""What `complete` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, percent
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath
from suffice._core._result import Result
from suffice.completeness._certificate import Certificate, Status

NO_PLAN = "There is no plan to save without prices. Give --acquire-cost and --error-cost."
_STANDING = {
    "guaranteed": "and its error rate is guaranteed",
    "unguaranteed": "with no guarantee",
    "insufficient": "but none could be guaranteed, so the saved one acquires every candidate",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class BudgetPoint:
    """Means over splits, on held-out rows, with at most `budget` spent on each candidate's probes."""

    budget: Exact[float]
    probes: Estimated[tuple[str, ...]]
    """The panel that was chosen most often, in `probes_share` of the splits."""
    probes_share: Estimated[float]
    certified_fraction: Estimated[float]
    certified_fraction_sd: Estimated[float | None]
    false_rate: Estimated[float]
    false_rate_sd: Estimated[float | None]
    error_among_certified: Estimated[float | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Costs:
    """The mean cost of a held-out candidate: its probes, its acquisition and any false decision."""

    no_probes: Estimated[float]
    no_probes_sd: Estimated[float | None]
    best_panel: Estimated[float]
    best_panel_sd: Estimated[float | None]
    adaptive: Estimated[float]
    adaptive_sd: Estimated[float | None]
    acquire_all: Exact[float]


@dataclass(frozen=True, slots=True, kw_only=True)
class StrategyOutcome:
    """What is behind a strategy's cost."""

    decided_fraction: Estimated[float]
    decided_fraction_sd: Estimated[float | None]
    false_rate: Estimated[float]
    false_rate_sd: Estimated[float | None]
    probe_cost: Estimated[float]
    probe_cost_sd: Estimated[float | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanLine:
    """A line of the plan. It follows from the last line before it that is less deep, if `condition` holds."""

    depth: int
    condition: str | Mapping[str, Any] | None
    """In words, or as the evidence of one fiber."""
    do: Literal["check", "measure", "decide", "acquire"]
    column: str | None = None
    """What to check or measure. None, in a check, is the evidence as a whole."""
    decision: Any = None
    share: float
    """Of the rows that the plan was learned from."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CompleteResult(Result):
    """What further probes would certify and cost. From `costs` on, the fields need both prices."""

    kind: ClassVar[str] = "complete"
    _aggregates = ("curve", "curves", "probes", "completion_probes", "costs", "outcomes", "panel", "assumptions")

    policy: Exact[str]
    goal: Exact[float]
    completion_cost: Estimated[float | None]
    completion_probes: Estimated[tuple[str, ...] | None]
    reason: Estimated[str | None]
    """Why there is no completion cost."""
    splits: Exact[int]
    min_support: Exact[int]
    curve: tuple[BudgetPoint, ...]
    curves: Mapping[str, tuple[BudgetPoint, ...]]
    """Of every policy. The oracle's is only a bound."""
    costs: Costs | None = None
    outcomes: Mapping[str, StrategyOutcome] = field(default_factory=dict)
    panel: Estimated[tuple[str, ...] | None] = None
    """The best fixed panel, chosen like the plan from all of the rows."""
    plan: Estimated[tuple[PlanLine, ...]] = ()
    status: Conclusion[Status | None] = None
    """That of the plan. The curve never carries a guarantee."""
    guarantee: Conclusion[str | None] = None
    assumptions: Exact[tuple[str, ...]] = ()
    fitting_rows: Exact[int | None] = None
    calibration_rows: Exact[int | None] = None

    _certificate: Certificate | None = field(default=None, repr=False, compare=False)

    @property
    def table(self) -> pl.DataFrame:
        """Every policy's curve."""
        return self._table("curves")

    def _verdict(self) -> str:
        goal = f"the goal of {percent(self.goal)} certified"
        if self.completion_cost is None:
            # The last point, since the highest of a held-out curve is partly luck.
            last = self.curve[-1]
            text = f"No budget reaches {goal}: at the largest, {number(last.budget)} a candidate, {_figures(last)}"
        else:
            point = next(point for point in self.curve if point.budget == self.completion_cost)
            mostly = "" if point.probes_share == 1 else "most often "
            panel = f"Probes costing {number(point.budget)} a candidate ({mostly}{join_names(point.probes)}) reach"
            text = (
                f"{panel if point.probes or point.budget else 'The evidence alone reaches'} {goal}: {_figures(point)}"
            )
        if self.policy == "oracle":
            text += ", and that is only the oracle's bound"
        if self.costs is not None and self.status is not None:
            text += (
                f"; an adaptive plan costs {number(self.costs.adaptive)} a candidate in all, against "
                f"{number(self.costs.no_probes)} without probes, {_STANDING[self.status]}"
            )
        if self._is_constant:
            text += ", but it is no better than one answer for every candidate"
        return text + "."

    @property
    def _is_constant(self) -> bool:
        return any(finding.code == "no-better-than-constant" for finding in self.findings)

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        """The costs and error rates of a plan that is of no use are still true."""
        return code != "no-better-than-constant" or path[-1] in ("status", "verdict", "guarantee")

    def _next_steps(self) -> list[str]:
        if self.costs is None:
            return ["Give --acquire-cost and --error-cost for a plan that runs each probe only where it pays."]
        if self.status == "insufficient":
            return ["Label more candidates, drawn at random, or accept a looser limit."]
        if self._is_constant:
            return ["Limit the errors that matter to you with --miss, raise --error-cost, or offer other probes."]
        steps = [
            "Save the plan with -o FILE. `suffice decide FILE NEW_TABLE` then gives each row's decision or next probe."
        ]
        return steps if self.guarantee else [*steps, "Add --risk, --false-rate or --miss for a plan with a guarantee."]

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        if self._certificate is None:
            raise InputError(NO_PLAN)
        self._certificate.save(path)
        return []

    def _documents(self) -> dict[str, str]:
        return {} if self._certificate is None else {"plan.json": self._certificate.to_json()}


def _figures(point: BudgetPoint) -> str:
    return (
        f"{percent(point.certified_fraction)} of held-out candidates are certified and {percent(point.false_rate)} "
        "get a false decision"
    )
