"""From a study's finished steps to its package, with its verdict and what to do next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, percent, pluralize
from suffice._core._gate import Requirement, all_of
from suffice._core._result import Outcome, Result, plain
from suffice.report._page import Page
from suffice.report._render import page_of
from suffice.study._card import build_card
from suffice.study._package import Card, Package, Provenance, RequirementRecord, StepRecord
from suffice.study._provenance import versions
from suffice.study._redact import WITHHELD, redacted_dict, redacted_report
from suffice.study._results import RunResult
from suffice.study._steps import Runner, StepOutcome

CLAIM = "(claim)"
_UNDERMINING = ("evidence-equals-truth", "distribution-shift", "repeated-rows", "dropped-rows-differ")


@dataclass(frozen=True, kw_only=True, repr=False)
class _CardFigures(Result):
    kind = "card"
    score: float | None
    certified_fraction: float | None
    ambiguous_fraction: float | None
    completion_cost: float | None
    certificate: str


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A package and its report, still without files or a digest."""

    package: Package
    gate_reason: str | None
    findings: tuple[Finding, ...]
    results: Mapping[str, Result]
    reports: tuple[tuple[Result, Page], ...]

    def result(self, sealed: Package | None = None, notes: Sequence[Finding] = ()) -> RunResult:
        """Without `sealed`, it is what the package's own report shows, which cannot hold the digest."""
        package = sealed or self.package
        return RunResult(
            title=package.title,
            verdict=package.verdict,
            digest=package.digest,
            card=package.card,
            next_steps=package.next_steps,
            requirements=package.requirements,
            steps=package.steps,
            gate=package.gate,
            gate_reason=self.gate_reason,
            findings=(*self.findings, *notes),
            _package=package,
            _results=self.results,
            _reports=self.reports,
        )


def assemble(runner: Runner, redact: bool, *, auc_interval: bool = True) -> Draft:
    study = runner.study
    reports = _reports(runner, redact)
    finished = [replace(done, error=WITHHELD) if redact and done.error else done for done in runner.finished]
    card, source = build_card(runner, auc_interval)
    requirements = [*filter(None, map(_requirement, finished)), *_claim_requirement(runner, card, source)]
    broken = [done for done in finished if done.result is None]
    gates = [requirement.gate for requirement in requirements]
    gate = all_of([*gates, "inconclusive"] if broken else gates)
    package = Package(
        title=study.title,
        verdict=_verdict(card, gate, requirements, finished),
        gate=gate,
        redacted=redact,
        card=card,
        next_steps=_next_steps(card, requirements, finished),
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
    return Draft(
        package=package,
        gate_reason=" ".join(unmet or [requirement.reason for requirement in requirements][:2]) or None,
        findings=tuple(findings),
        results={done.step.name: done.result for done in finished if done.result},
        reports=tuple(reports.values()),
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


def _step_record(done: StepOutcome, redact: bool) -> StepRecord:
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


def _requirement(done: StepOutcome) -> RequirementRecord | None:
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


def _claim_requirement(runner: Runner, card: Card, source: StepOutcome | None) -> Sequence[RequirementRecord]:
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


def _verdict(
    card: Card, gate: Outcome | None, requirements: Sequence[RequirementRecord], finished: Sequence[StepOutcome]
) -> str:
    failed = sum(requirement.gate == "fail" for requirement in requirements)
    if gate == "fail":
        which = "one requirement" if len(requirements) == 1 else pluralize(len(requirements), "requirement")
        opening = f"The evidence fails {f'{failed} of ' if len(requirements) > 1 else ''}its {which}"
    elif broken := [done.step.name for done in finished if done.result is None]:
        opening = f"There is no verdict, as {join_names(broken)} did not finish"
    elif gate == "inconclusive":
        opening = "The evidence is too thin to tell whether the requirements are met"
    elif gate == "pass":
        opening = "The evidence meets " + (
            "its one requirement" if len(requirements) == 1 else f"all {len(requirements)} requirements"
        )
    else:
        opening = "The study sets no requirement"
    clauses = {
        "exact": "it settles the action for {} of these candidates",
        "calibrated": "a guaranteed rule decides about {} of new ones",
        "predicted": "declared assumptions settle {}",
    }
    first = {backing.certificate: backing for backing in reversed(card.backing)}
    facts = [
        "no rule can be guaranteed"
        if kind == "calibrated" and not first[kind].fraction
        else clause.format(percent(first[kind].fraction))
        for kind, clause in clauses.items()
        if kind in first
    ]
    if facts and not opening.startswith("The evidence"):
        facts[0] = facts[0].replace("it settles", "the evidence settles")
    return f"{opening}; {', and '.join(facts)}." if facts else f"{opening}."


def _next_steps(
    card: Card, requirements: Sequence[RequirementRecord], finished: Sequence[StepOutcome]
) -> tuple[str, ...]:
    """What blocks a verdict, then what undermines it, then what would improve it, then what the card lacks."""
    steps = [f"Repair the step {done.step.name}, and run again." for done in finished if done.result is None]
    for requirement in requirements:
        if requirement.gate != "pass":
            told = join_names(list(dict.fromkeys(filter(None, [requirement.owner, *requirement.notify]))))
            outcome = "failed" if requirement.gate == "fail" else "is inconclusive"
            tell = f" Tell {told}." if told else ""
            steps.append(f"Do not sign off: the requirement {requirement.require} {outcome}.{tell}")
    steps += [
        f"Resolve the warning {finding.code} in {done.step.name} before relying on its figures."
        for done in finished
        for finding in (done.result.findings if done.result else ())
        if finding.code in _UNDERMINING
    ]
    if differing := [compared.aspect for compared in card.comparison if compared.status == "mismatch"]:
        steps.append(
            f"Get evidence from the deployment itself: the benchmark differs from it in {join_names(differing)}."
        )
    steps += [advice for done in finished if done.result for advice in _from_figures(done.step.name, done.result)]
    if card.score and card.score.declared:
        steps.append("Ask for the predictions behind the declared score, so that it can be checked.")
    if not any(backing.certificate == "calibrated" for backing in card.backing) and card.certificate == "exact":
        steps.append("Add a risk limit and a certify step for a rule that holds on new candidates.")
    steps += [f"The {item.replace('_', ' ')} {need[0].lower()}{need[1:]}" for item, need in card.needs.items()]
    if blank := [compared.aspect for compared in card.comparison if compared.status == "blank"]:
        steps.append(
            f"State the {join_names(blank)} of both the benchmark and the deployment, so that they can be compared."
        )
    return tuple(dict.fromkeys(steps))


def _from_figures(name: str, result: Any) -> Iterator[str]:
    if needed := getattr(result, "labels_needed", None):
        yield f"Label about {needed:,} random candidates in all: the step {name} has too few for its guarantee."
    if getattr(result, "reason", None) == "evidence-does-not-separate":
        yield f"Measure something else: the step {name} finds that this evidence does not separate the actions."
    if probes := getattr(result, "completion_probes", None):
        yield (
            f"Measure {join_names(probes)}, at {number(result.completion_cost)} a candidate, to reach "
            f"{percent(result.goal)} certified."
        )
    for finding in result.findings:
        if finding.code == "action-often-missed":
            yield (
                f"Add a miss limit to the step {name}: its rule wrongly decides {percent(finding.details['rate'])} of "
                "the candidates that need one of the actions."
            )
        if finding.code == "pure-by-chance":
            yield f"Raise min_support in the step {name}, or use coarser evidence: small groups agree by luck."
    if getattr(result, "certificate", None) == "calibrated" and getattr(result, "guarantee", None):
        yield (
            f"If its guarantee is enough, decide new candidates with the certificate from the step {name}, and measure "
            f"the {percent(1 - result.decided_fraction)} that it leaves."
        )
