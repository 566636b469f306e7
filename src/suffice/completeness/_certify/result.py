"""What `certify` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import polars as pl

from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath, LowerLimit, UpperLimit
from suffice._core._result import Result
from suffice.completeness._certificate import Certificate, Status

FEATURISE = (
    "Turn the text into numbers, such as a fingerprint for SMILES, an embedding or a model's score, and give those "
    "as --evidence."
)


@dataclass(frozen=True, slots=True)
class ActionOutcome:
    """What the rule did with the calibration rows that need one action."""

    action: Exact[Any]
    rows: Exact[int]
    decided_rightly: Estimated[int]
    decided_wrongly: Estimated[int]


@dataclass(frozen=True, slots=True)
class DecisionOutcome:
    """The calibration rows that were given one decision, and how many of them did not need it."""

    decision: Exact[Any]
    rows: Estimated[int]
    wrong: Estimated[int]
    error: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("error")]
    high: Annotated[float | None, UpperLimit("error")]


@dataclass(frozen=True, slots=True)
class GroupOutcome:
    """The calibration rows of one group. All of an insufficient group's candidates are measured."""

    group: Exact[Any]
    rows: Exact[int]
    status: Conclusion[Status]
    decided_fraction: Estimated[float]
    error_among_decided: Estimated[float | None]


@dataclass(frozen=True, slots=True)
class Cutoff:
    """A range of one score that is decided. None is no end; as a decision, it stands for the predicted label."""

    decision: Exact[Any]
    column: Exact[str]
    low: Conclusion[float | None]
    high: Conclusion[float | None]
    group: Exact[Any]


@dataclass(frozen=True, slots=True)
class RulePoint:
    """One of the nested rules, on the calibration rows."""

    decided_fraction: Estimated[float]
    error_among_decided: Estimated[float]


@dataclass(frozen=True, slots=True)
class FiberDecision:
    evidence: Exact[Mapping[str, Any]]
    decision: Conclusion[Any]
    reason: Conclusion[str]
    rows: Exact[int]
    """Among the rows that the table was learned from."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CertifyResult(Result):
    """A rule for new candidates and its guarantee, or the reason why there is none."""

    kind: ClassVar[str] = "certify"
    _aggregates = ("assumptions", "curve", "by_decision")

    status: Conclusion[Status]
    certificate: Exact[Literal["calibrated"]] = "calibrated"
    decided_fraction: Estimated[float]
    error_among_decided: Estimated[float | None] = None
    """On the calibration rows, with all decisions pooled."""
    guarantee: Conclusion[str | None] = None
    assumptions: Exact[tuple[str, ...]] = ()
    reason: Conclusion[Literal["too-few-labels", "evidence-does-not-separate", "evidence-needs-features"] | None] = None
    labels_needed: Estimated[int | None] = None
    """About how many labelled rows, or clusters, are needed in all."""
    labels_needed_low: Estimated[int | None] = None
    labels_needed_high: Estimated[int | None] = None
    """None where no number may be enough."""
    rule: Exact[str]
    fitting_rows: Exact[int]
    calibration_rows: Exact[int]
    by_action: tuple[ActionOutcome, ...] = ()
    """The rule was chosen on these rows, so its errors here flatter it a little. The guarantee allows for that."""
    by_decision: tuple[DecisionOutcome, ...] = ()
    groups: tuple[GroupOutcome, ...] = ()
    cutoffs: tuple[Cutoff, ...] = ()
    """The rule, where it is monotone in one score."""
    curve: tuple[RulePoint, ...] = ()
    fiber_decisions: tuple[FiberDecision, ...] = ()
    """The largest fibers, where the rule is a table."""

    _certificate: Certificate = field(repr=False, compare=False)
    _is_long_shot: bool = field(default=False, repr=False, compare=False)

    @property
    def fiber_table(self) -> pl.DataFrame | None:
        """The whole rule, if it is a table of fibers."""
        return self._table("fibers") if "fibers" in self._tables else None

    def _next_steps(self) -> list[str]:
        probes = "Use `suffice complete` to find the cheapest further measurements"
        if self.reason == "too-few-labels":
            labels = (
                "Label more candidates, drawn at random, all at once. Each further try is another chance to pass by "
                "luck, so raise --confidence for it."
            )
            better = f"{probes}, since these rows leave it open whether any number of labels would do."
            return [labels, better] if self._is_long_shot else [labels]
        if self.reason == "evidence-needs-features":
            return [FEATURISE]
        if any(finding.code == "no-better-than-constant" for finding in self.findings):
            return ["Limit the errors that matter to you with --miss or --precision, or give better evidence."]
        if self.reason is not None:
            return [f"{probes}: more labels are unlikely to help."]
        return [
            "Save the certificate with -o FILE, and apply it with `suffice decide FILE NEW_TABLE`.",
            f"{probes} for the rest.",
        ]

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        """The error rates of a rule that is of no use are still true."""
        return code != "no-better-than-constant" or path[-1] in ("status", "verdict", "guarantee", "decided_fraction")

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        self._certificate.save(path)
        return []

    def _documents(self) -> dict[str, str]:
        return {"certificate.json": self._certificate.to_json()}
