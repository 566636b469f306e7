"""The card: what a study found, drawn from whichever of its results have it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from suffice._base._format import format_value, percent
from suffice.completeness._campaign.result import CampaignResult
from suffice.completeness._certify.result import CertifyResult
from suffice.leaderboards._compare.result import CompareResult
from suffice.study._package import Backing, Card, Comparison, DecisionError, Difference, Release, Screen
from suffice.study._redact import SMALL_CELL
from suffice.study._score import ClaimScore, claim_score
from suffice.study._steps import Runner, StepOutcome
from suffice.study._study import Claim, Setting

_ASPECTS: tuple[Literal["task", "distribution", "scoring"], ...] = ("task", "distribution", "scoring")
_NEEDS_CERTIFIED = "Needs an audit of one evidence map, a certify step or a bound step that finishes."


@dataclass(frozen=True)
class BuiltCard:
    """The card, and where its figures come from."""

    card: Card
    score: ClaimScore
    certifying: StepOutcome | None
    completing: StepOutcome | None


def build_card(runner: Runner, redact: bool) -> BuiltCard:
    done = [step for step in runner.finished if step.result is not None]
    backed = [(step, backing) for step in done if (backing := _backing(step))]
    # A rule with no guarantee certifies nothing; an audit's exact figure comes before a rule's estimate.
    certifying = sorted(
        (pair for pair in backed if pair[1].certificate != "none"), key=lambda pair: pair[1].certificate == "calibrated"
    )
    source, lead = certifying[0] if certifying else (None, None)
    results = [step.result for step in (source, *done) if step and step.result]
    settings = next((result.settings for result in results if result.settings.get("evidence")), {})
    score = claim_score(runner, list(settings.get("evidence") or ()))
    completing = next((step for step in done if hasattr(step.result, "completion_cost")), None)
    completion = completing.result if completing else None
    items: dict[str, Any] = {
        "score": score.score,
        "evidence_map": settings.get("evidence"),
        "action": settings.get("action"),
        "certified_fraction": lead.fraction if lead else None,
        "ambiguous_fraction": 1 - lead.fraction if lead else None,
        "completion_cost": getattr(completion, "completion_cost", None),
    }
    if source and lead and lead.certificate != "calibrated":
        items["ambiguous_fraction"] = getattr(source.result, "ambiguous_fraction", items["ambiguous_fraction"])
    needs = {
        "score": "Needs prediction and truth columns, or a declared_score.",
        "evidence_map": "Needs evidence: the columns that the benchmark measured.",
        "action": "Needs action: what each candidate really needs.",
        "certified_fraction": _NEEDS_CERTIFIED,
        "ambiguous_fraction": _NEEDS_CERTIFIED,
        "completion_cost": _completion_needs(completion),
    }
    first: dict[str, Any] = {result.kind: result for result in reversed(results)}
    # Of several steps on one campaign, the last knows where it stands.
    last: dict[str, Any] = {result.kind: result for result in results}
    card = Card(
        **items,
        needs={item: needs[item] for item, value in items.items() if value is None},
        certificate=lead.certificate if lead else "none",
        backing=tuple(backing for _, backing in backed),
        comparison=_comparison(runner.study.claim),
        declared=score.declared,
        decisions=_decisions(first["certify"], redact) if "certify" in first else (),
        release=_release(first["compare"], redact) if "compare" in first else None,
        screen=_screen(last["campaign"], redact) if "campaign" in last else None,
    )
    return BuiltCard(card, score, source, completing)


def _backing(done: StepOutcome) -> Backing | None:
    result, name = done.result, done.step.name
    kind = getattr(result, "certificate", None)
    if kind in ("exact", "predicted") and (fraction := getattr(result, "certified_fraction", None)) is not None:
        says = {
            "exact": "True of these rows only; it promises nothing about new candidates.",
            "predicted": "True only if the declared assumptions are.",
        }
        doubt = result._gate_blockers.get(()) if result else None
        if not doubt and result and any(finding.code == "pure-by-chance" for finding in result.findings):
            doubt = "Most of it would be certified by chance alone."
        return Backing(step=name, certificate=kind, fraction=fraction, says=" ".join(filter(None, [says[kind], doubt])))
    if kind == "calibrated" and (fraction := getattr(result, "decided_fraction", None)) is not None:
        if getattr(result, "status", None) == "unguaranteed":
            return Backing(step=name, certificate="none", fraction=fraction, says="This rule carries no guarantee.")
        promise = (
            getattr(result, "guarantee", None) or "No rule could be guaranteed, so every candidate must be measured."
        )
        return Backing(step=name, certificate="calibrated", fraction=fraction, says=promise)
    return None


def _completion_needs(result: Any) -> str:
    if result is None:
        return "Needs probes: the further measurements on offer, with their prices, and a complete step."
    return f"Needs other probes or more labels to reach {percent(result.goal)} certified."


def _comparison(claim: Claim) -> tuple[Comparison, ...]:
    def compared(aspect: Literal["task", "distribution", "scoring"], sides: Sequence[Setting]) -> Comparison:
        texts = [" ".join((getattr(side, aspect) or "").split()) or None for side in sides]
        folded = {(text or "").casefold().rstrip(".") for text in texts}
        status: Any = "blank" if None in texts else "same" if len(folded) == 1 else "mismatch"
        return Comparison(aspect=aspect, benchmark=texts[0], deployment=texts[1], status=status)

    return tuple(compared(aspect, (claim.benchmark or Setting(), claim.deployment or Setting())) for aspect in _ASPECTS)


def _is_small(*counts: int) -> bool:
    return any(0 < count < SMALL_CELL for count in counts)


def _decisions(certificate: CertifyResult, redact: bool) -> tuple[DecisionError, ...]:
    """The least reliable decision first."""
    made = [outcome for outcome in certificate.by_decision if outcome.rows and not (redact and _is_small(outcome.rows))]
    return tuple(
        DecisionError(action=format_value(outcome.decision), decided=outcome.rows, wrong=outcome.wrong)
        for outcome in sorted(made, key=lambda outcome: -outcome.wrong / outcome.rows)
    )


def _release(comparison: CompareResult, redact: bool) -> Release:
    def difference(name: str, part: Any) -> Difference:
        return Difference(name=name, value=part.difference, low=part.low, high=part.high, status=part.status)

    slices = [part for part in comparison.slices if not (redact and _is_small(part.items))]
    return Release(
        candidate=comparison.candidate,
        baseline=comparison.baseline,
        margin=comparison.margin,
        is_share=comparison.is_share,
        overall=difference("All items", comparison),
        slices=tuple(difference(part.name, part) for part in slices),
        items_needed=comparison.items_needed,
    )


def _screen(campaign: CampaignResult, redact: bool) -> Screen:
    is_withheld = redact and _is_small(*campaign.found.values())
    return Screen(
        status=campaign.status,
        rows=campaign.candidates,
        measured=campaign.measured,
        decided=campaign.decided,
        hits=None if is_withheld else campaign.hits,
        found={} if is_withheld else {format_value(action): count for action, count in campaign.found.items()},
        limited="misses" if campaign.settings["miss"] else "errors",
        bound=campaign.error_bound,
        confidence=campaign.settings["confidence"],
        guarantee=campaign.guarantee,
    )
