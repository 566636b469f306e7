"""From a study's finished steps to its package."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice._core._gate import Requirement, all_of
from suffice._core._result import Result, plain
from suffice.report._page import Page
from suffice.report._render import page_of
from suffice.study._advice import next_steps, verdict_of
from suffice.study._card import build_card
from suffice.study._package import Card, Package, Provenance, RequirementRecord, StepRecord
from suffice.study._provenance import versions
from suffice.study._redact import WITHHELD, redacted_dict, redacted_report
from suffice.study._results import RunResult
from suffice.study._steps import Finished, Runner

CLAIM = "(claim)"


@dataclass(frozen=True, kw_only=True, repr=False)
class _CardFigures(Result):
    kind = "card"
    score: float | None
    certified_fraction: float | None
    ambiguous_fraction: float | None
    completion_cost: float | None
    certificate: str


def assemble(runner: Runner, redact: bool) -> RunResult:
    """The package and its report, still without files or a digest."""
    study = runner.study
    reports = _reports(runner, redact)
    finished = [replace(done, error=WITHHELD) if redact and done.error else done for done in runner.finished]
    card, source = build_card(runner)
    requirements = [*filter(None, map(_requirement, finished)), *_claim_requirement(runner, card, source)]
    broken = [done for done in finished if done.result is None]
    gates = [requirement.gate for requirement in requirements]
    gate = all_of([*gates, "inconclusive"] if broken else gates)
    package = Package(
        title=study.title,
        verdict=verdict_of(card, gate, requirements, finished),
        gate=gate,
        redacted=redact,
        card=card,
        next_steps=next_steps(card, requirements, finished),
        requirements=tuple(requirements),
        review_date=study.claim.review_date.isoformat() if study.claim.review_date else None,
        notes=study.notes,
        steps=tuple(_step_record(done, redact) for done in finished),
        provenance=Provenance(
            inputs=tuple(runner.inputs.values()),
            seed=study.claim.options.get("seed", runner.defaults["seed"]),
            confidence=study.claim.options.get("confidence", runner.defaults["confidence"]),
            versions=versions(),
        ),
    )
    findings = [Finding("step-failed", f"{done.step.name}: {done.error}", "error") for done in broken]
    findings += [
        replace(finding, message=f"{name}: {finding.message}")
        for name, (shown, _) in reports.items()
        for finding in shown.findings
        if finding.level != "info"
    ]
    unmet = [requirement.reason for requirement in requirements if requirement.gate != "pass"]
    unmet += [f"{join_names([done.step.name for done in broken])} did not finish."] if broken else []
    return RunResult(
        title=package.title,
        verdict=package.verdict,
        digest=None,
        card=card,
        next_steps=package.next_steps,
        requirements=package.requirements,
        steps=package.steps,
        gate=gate,
        gate_reason=" ".join(unmet or [requirement.reason for requirement in requirements][:2]) or None,
        findings=tuple(findings),
        _package=package,
        _results={done.step.name: done.result for done in finished if done.result},
        _reports=tuple(reports.values()),
    )


def _reports(runner: Runner, redact: bool) -> dict[str, tuple[Result, Page]]:
    reports = {}
    for done in runner.finished:
        if done.result is not None:
            shown, page = redacted_report(done.result) if redact else (done.result, page_of(done.result))
            # A verb's own next steps are about its command line; the card has the package's.
            title = page.title if done.step.name == done.step.verb.name else f"{page.title} ({done.step.name})"
            reports[done.step.name] = shown, replace(page, title=title, next_steps=(), appendices=())
    return reports


def _step_record(done: Finished, redact: bool) -> StepRecord:
    result = None if done.result is None else redacted_dict(done.result) if redact else done.result.to_dict()
    step = done.step
    return StepRecord(
        name=step.name,
        run=step.verb.name,
        status=done.status,
        error=done.error,
        options=plain(step.options),
        result=result,
    )


def _requirement(done: Finished) -> RequirementRecord | None:
    step, result = done.step, done.result
    if "require" not in step.options and (result is None or result.gate is None):
        return None
    return RequirementRecord(
        step=step.name,
        require=step.options.get("require", f"of {step.verb.name}"),
        gate=result.gate if result and result.gate else "inconclusive",
        reason=(result.gate_reason or result.verdict) if result else f"Required {step.options['require']}.",
        owner=step.owner,
        notify=step.notify,
    )


def _claim_requirement(runner: Runner, card: Card, source: Finished | None) -> Sequence[RequirementRecord]:
    claim = runner.study.claim
    if claim.require is None:
        return []
    intervals: dict[Any, Any] = {}
    gate_blockers: dict[Any, str] = {}
    if card.score is not None:
        # The score's interval is at one fixed confidence; without one, the score is no ground for a pass.
        ends = card.score.low, card.score.high
        intervals["score",] = lambda _: (float("nan"),) * 2 if None in ends else ends
    if source is not None and source.result is not None:
        if decided := source.result._intervals.get(("decided_fraction",)):
            intervals["certified_fraction",] = decided
            intervals["ambiguous_fraction",] = lambda confidence: tuple(1 - end for end in decided(confidence)[::-1])
        if doubt := source.result._gate_blockers.get(()):
            gate_blockers = dict.fromkeys([("certified_fraction",), ("ambiguous_fraction",)], doubt)
    for done in runner.finished:
        if done.result is not None and (cost := done.result._intervals.get(("completion_cost",))):
            intervals.setdefault(("completion_cost",), cost)
    figures = _CardFigures(
        verdict="",
        score=card.score.value if card.score else None,
        certified_fraction=card.certified_fraction,
        ambiguous_fraction=card.ambiguous_fraction,
        completion_cost=card.completion_cost,
        certificate=card.certificate,
        _intervals=intervals,
        _gate_blockers=gate_blockers,
    )
    try:
        gated = Requirement(claim.require).apply(
            figures, claim.options.get("confidence", runner.defaults["confidence"])
        )
    except InputError as error:
        raise InputError(f"claim.require: {error}") from None
    assert gated.gate is not None
    reason = gated.gate_reason or ""
    return [
        RequirementRecord(
            step=CLAIM, require=claim.require, gate=gated.gate, reason=reason, owner=claim.owner, notify=claim.notify
        )
    ]
