"""The variance that a plan rests on, from stated rates or from two models' results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent
from suffice._core._option_types import whole
from suffice.stats._power import Design
from suffice.tables._results.request import Layout


@dataclass(frozen=True)
class Stated:
    gap: float | None
    disagreement: float | None
    accuracies: Sequence[Any] | None
    variance: float | None
    within_variance: float | None
    repeats: int | None
    cluster_size: float | None
    icc: float | None
    power: float
    confidence: float

    def __post_init__(self) -> None:
        faults = {
            "--gap must be above 0. Give the smallest difference that would change your decision.": self.gap is not None
            and not 1e-9 <= self.gap <= 1e100,
            "--disagreement must be above 0 and at most 1. Write 10% as 0.1.": self.disagreement is not None
            and not 1e-9 <= self.disagreement <= 1,
            "--power must be 0.5 or more. The usual choice is 0.8.": self.power < 0.5,
            "Give --cluster-size and --icc together.": (self.cluster_size is None) != (self.icc is None),
            "--icc must be from 0 to 1.": (self.icc or 0) > 1,
            "--cluster-size must be 1 or more.": self.cluster_size is not None and self.cluster_size < 1,
        }
        for message in filter(faults.get, faults):
            raise InputError(message)

    def design(self, spread: float, shrink: float = 0.0) -> Design:
        effect = 1 + ((self.cluster_size or 1) - 1) * (self.icc or 0)
        return Design(spread, shrink, self.confidence, self.power, effect, self.cluster_size)


@dataclass(frozen=True, kw_only=True)
class VarianceModel:
    design: Design
    gap: float | None
    size: int | None
    is_share: bool
    pairing: Literal["paired", "unpaired"] = "paired"
    disagreement: float | None = None
    parts: tuple[float, float] | None = None
    """The variance that repeats leave, and that which they divide."""
    extremes: Callable[[float], tuple[Design, Design]] | None = None
    """For a measured variance: the designs at the two ends of its interval."""
    unknown: str | None = None
    """Why no plan can be made."""
    models: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    account: Mapping[str, Any] = field(default_factory=dict)


def stated_basis(stated: Stated, layout: Layout) -> VarianceModel:
    for name in (own.name for own in fields(layout) if own.name != "size" and getattr(layout, own.name)):
        raise InputError(f"--{name.replace('_', '-')} describes a results table. Give the table, or leave it out.")
    if stated.variance is None and stated.disagreement is None and stated.accuracies is None:
        raise InputError("Give a results table, or one of --disagreement, --accuracies and --variance.")
    if (stated.repeats or stated.within_variance) and None in (stated.variance, stated.within_variance):
        raise InputError("Planning repeats needs --variance and --within-variance, or a table with repeated samples.")
    basis = (
        _from_rates(stated, planned_size(layout))
        if stated.variance is None
        else _from_variance(stated, planned_size(layout))
    )
    if basis.gap is None and basis.size is None:
        raise InputError("Give --gap for the items that it needs, or --size for the gap that so many items detect.")
    return basis


def planned_size(layout: Layout) -> int | None:
    if not layout.size:
        return None
    try:
        (written,) = layout.size
        size: int = whole("", 1, 10**12).convert(written.replace(",", ""))
    except ValueError:
        raise InputError("--size must be the number of items, such as 500.") from None
    return size


def _from_variance(stated: Stated, size: int | None) -> VarianceModel:
    if stated.disagreement or stated.accuracies:
        raise InputError("--variance stands in for --disagreement and --accuracies. Give one or the other.")
    between, within = stated.variance or 0.0, stated.within_variance or 0.0
    if not 0 < between + within < 1e100:
        raise InputError("--variance must be above 0. Measure it on a pilot run, and give that table.")
    design = stated.design(between + within / (stated.repeats or 1))
    return VarianceModel(
        design=design, gap=stated.gap, size=size, is_share=False, parts=(between, within) if within else None
    )


def _from_rates(stated: Stated, size: int | None) -> VarianceModel:
    gap, share, findings = stated.gap, stated.disagreement, []
    check_share(gap)
    if stated.accuracies:
        a, b = stated.accuracies
        least, most = abs(a - b), min(a + b, 2 - a - b)
        if share and not least - 1e-12 <= share <= most + 1e-12:
            raise InputError(
                f"Models with these accuracies disagree on {percent(least)} to {percent(most)} of items. Correct "
                "--disagreement."
            )
        if gap is None and least > 1e-9:
            gap = round(least, 12)
            message = (
                "The items needed take the difference of the accuracies as the true gap. An observed difference is a "
                "poor guide, so no power is given: state the --gap that matters."
            )
            findings.append(Finding("gap-from-accuracies", message, "warning"))
    if share is None:
        if not (spread := a * (1 - a) + b * (1 - b)):
            raise InputError("Accuracies of 0 and 1 have no variance. Give the rates that you expect on more items.")
        message = (
            "Each model is taken to have items of its own. Testing both on the same items usually needs far fewer: "
            "give --disagreement."
        )
        findings.append(Finding("unpaired", message))
        return VarianceModel(
            design=stated.design(spread),
            gap=gap,
            size=size,
            is_share=True,
            pairing="unpaired",
            findings=tuple(findings),
        )
    if gap and gap > share:
        raise InputError(
            "--gap cannot exceed --disagreement: a model gains only on items where the two differ. Correct either."
        )
    return VarianceModel(
        design=stated.design(share, 1), gap=gap, size=size, is_share=True, disagreement=share, findings=tuple(findings)
    )


def check_share(gap: float | None) -> None:
    if gap and gap >= 1:
        raise InputError("--gap is a fraction of the items here, so it must be below 1. Write 2 points as 0.02 or 2%.")
