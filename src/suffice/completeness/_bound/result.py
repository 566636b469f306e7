"""What `bound` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import number, percent, pluralize
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath
from suffice._core._result import Result, internal


@dataclass(frozen=True, slots=True)
class Response:
    """One deployment probe or formula. The counts are None without candidates."""

    name: Exact[str]
    residual_size: Conclusion[float | None]
    """The length of the probe's part outside the measured span; of candidates' own gradients, the largest."""
    unmeasured_share: Conclusion[float | None]
    """That length over the probe's own: 0 if the measured probes determine it, 1 if they say nothing of it."""
    above: Conclusion[int | None] = None
    below: Conclusion[int | None] = None
    ambiguous: Conclusion[int | None] = None
    median_width: Conclusion[float | None] = None


@dataclass(frozen=True, slots=True)
class PlanStep:
    """A probe to add, and how things stand with it and the ones before it."""

    probe: Conclusion[str]
    price: Exact[float]
    cost: Exact[float]
    residual_size: Conclusion[float]
    forecast_fraction: Estimated[float | None]
    """The share certified if the new readings were exact and moved no estimate. It certifies nothing."""


@dataclass(frozen=True, kw_only=True, repr=False)
class BoundResult(Result):
    """Which candidates' actions follow from the declared assumptions."""

    kind: ClassVar[str] = "bound"
    _aggregates = ("assumptions", "statuses", "responses", "plan")

    certificate: Exact[Literal["predicted"]] = "predicted"
    assumptions: Exact[tuple[str, ...]]
    candidates: Exact[int] = 0
    certified: Conclusion[int | None] = None
    ambiguous: Conclusion[int | None] = None
    """Every candidate that is not certified, whatever the reason."""
    certified_fraction: Conclusion[float | None] = None
    ambiguous_fraction: Conclusion[float | None] = None
    statuses: Conclusion[Mapping[str, int]] = field(default_factory=dict)
    residual_size: Conclusion[float | None] = None
    """The largest over the responses. None for formulas."""
    measured_rank: Conclusion[int | None] = None
    responses: tuple[Response, ...] = ()
    plan: tuple[PlanStep, ...] = ()
    checked: Exact[int | None] = None
    """With `truth`: how many intervals had a true response to compare with."""
    coverage: Exact[float | None] = None
    false_certificates: Exact[int | None] = None

    _is_ill_conditioned: bool = internal(bool)
    """Whether nearly dependent probes were taken to be exact."""

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        if code == "nearly-dependent-probes":
            return self._is_ill_conditioned
        is_geometry = path[-1] in ("residual_size", "unmeasured_share", "measured_rank")
        return not is_geometry and path not in (("statuses", "infeasible"), ("statuses", "missing"))

    @property
    def table(self) -> pl.DataFrame:
        """Each candidate's id, status and intervals, in the order of the input."""
        if "candidates" not in self._tables:
            raise InputError("No candidates were given, so there is no table of them. See `responses` and `plan`.")
        return self._table("candidates")

    def _verdict(self) -> str:
        if not self.candidates:
            if not self.residual_size:
                return "The measured probes determine every deployment response, if those are linear."
            open_ones = sum(bool(response.residual_size) for response in self.responses)
            return (
                f"The measured probes leave {open_ones:,} of {pluralize(len(self.responses), 'deployment response')} "
                f"undetermined, with a residual size of up to {number(self.residual_size)}."
            )
        count = f"{self.certified:,} of {pluralize(self.candidates, 'candidate')} ({percent(self.certified_fraction)})"
        if self.coverage is not None and self.coverage < 1:
            return f"The declared assumptions would certify {count}, but true responses refute them."
        rest = f"; {self.ambiguous:,} {'is' if self.ambiguous == 1 else 'are'} left open" if self.ambiguous else ""
        return f"If the declared assumptions hold, they certify the action for {count}{rest}."

    def _next_steps(self) -> list[str]:
        steps = []
        if self.plan:
            steps.append(f"Measure {self.plan[0].probe}, and add it to --measured.")
        elif self.residual_size and not any(finding.code == "pool-falls-short" for finding in self.findings):
            steps.append("List the probes that you could add in --pool, to see which helps most for its price.")
        if not self.candidates:
            return [*steps, "Give a table of candidates, a --radius and a --threshold to certify them."]
        if self.checked is None:
            steps.append("Test the assumptions: measure the true response of some candidates, and give it as --truth.")
        elif self.coverage is not None and self.coverage < 1:
            steps.insert(0, "Widen the assumptions, or use `suffice certify`, which rests on labels instead.")
        return [*steps, "Write each candidate's status and interval with -o FILE."]
