"""From a study's finished steps to its package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from suffice._base._files import Inputs
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice._core._figures import FigurePath
from suffice._core._gate import all_of
from suffice._core._result import Result, plain
from suffice.report._page import Page
from suffice.report._render import page_of
from suffice.study._card import build_card
from suffice.study._conclusions import Conclusions
from suffice.study._package import Package, Provenance, StepRecord
from suffice.study._provenance import versions
from suffice.study._redact import WITHHELD, redacted_dict, redacted_report
from suffice.study._requirements import CardFigures, card_figures, claim_requirement, judged_together, step_requirement
from suffice.study._results import RunResult
from suffice.study._steps import Runner, StepOutcome

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A package and its report, still without files or a digest."""

    package: Package
    gate_reason: str | None
    findings: tuple[Finding, ...]
    finished: Sequence[StepOutcome]
    figures: CardFigures
    reports: tuple[tuple[Result, Page], ...]
    inputs: Inputs

    def result(self, sealed: Package | None = None, notes: Sequence[Finding] = ()) -> RunResult:
        """Without `sealed`, it is what the package's own report shows, which cannot hold the digest."""
        package = sealed or self.package
        return RunResult(
            title=package.title,
            verdict=package.verdict,
            claim=package.claim or "open",
            decision=package.decision or "",
            assumed=package.assumed,
            digest=package.digest,
            card=package.card,
            next_steps=package.next_steps,
            requirements=package.requirements,
            steps=package.steps,
            gate=package.gate,
            gate_reason=self.gate_reason,
            gate_waived=package.waived,
            findings=(*self.findings, *notes),
            _package=package,
            _results={done.step.name: done.result for done in self.finished if done.result},
            _reports=self.reports,
            _card_figures=self.figures,
            _intervals=_on_card(self.figures._intervals),
            _gate_blockers=_on_card(self.figures._gate_blockers),
            _inputs=self.inputs,
        )


def _on_card(by_figure: Mapping[FigurePath, T]) -> dict[FigurePath, T]:
    """For `run --require`, which names the same figures under `card`."""
    return {("card", *path, *["value"] * (path == ("score",))): value for path, value in by_figure.items()}


def assemble(runner: Runner, redact: bool) -> Draft:
    study = runner.study
    finished = judged_together(runner)
    reports = _reports(finished, redact)
    finished = [replace(done, error=WITHHELD) if redact and done.error else done for done in finished]
    built = build_card(runner, redact)
    figures = card_figures(runner, built)
    of_claim, waived = claim_requirement(runner, figures)
    requirements = tuple(filter(None, [*map(step_requirement, finished), of_claim]))
    broken = [done for done in finished if done.result is None]
    gates = [requirement.gate for requirement in requirements]
    gate = all_of([*gates, "inconclusive"] if broken else gates)
    findings = [Finding("step-failed", f"{done.step.name}: {done.error}", "error") for done in broken]
    findings += built.score.findings
    findings += [
        replace(finding, message=f"{name}: {finding.message}")
        for name, (shown, _) in reports.items()
        for finding in shown.findings
        if finding.level != "info"
    ]
    waived += tuple(code for done in finished if done.result for code in done.result.gate_waived)
    waived += tuple(finding.code for finding in built.score.findings if finding.code in runner.accepted)
    concluded = Conclusions(built.card, gate, requirements, finished, findings, frozenset(waived), runner.confidence)
    package = Package(
        title=study.title,
        verdict=concluded.verdict(),
        gate=gate,
        claim=concluded.claim,
        decision=concluded.decision(),
        assumed=concluded.assumed(),
        waived=tuple(sorted(concluded.waived)),
        redacted=redact,
        card=built.card,
        next_steps=concluded.next_steps(),
        requirements=requirements,
        review_date=study.claim.review_date.isoformat() if study.claim.review_date else None,
        notes=study.notes,
        steps=tuple(_step_record(done, redact) for done in finished),
        provenance=Provenance(
            inputs=tuple(runner.inputs.values()),
            seed=study.claim.options.get("seed", runner.defaults["seed"]),
            confidence=runner.confidence,
            versions=versions(),
            accept=runner.accept,
        ),
    )
    unmet = [requirement.reason for requirement in requirements if requirement.gate != "pass"]
    unmet += [f"{join_names([done.step.name for done in broken])} did not finish."] if broken else []
    return Draft(
        package=package,
        gate_reason=" ".join(unmet or [requirement.reason for requirement in requirements][:2]) or None,
        findings=tuple(findings),
        finished=finished,
        figures=figures,
        reports=tuple(reports.values()),
        inputs=study.inputs,
    )


def _reports(finished: Sequence[StepOutcome], redact: bool) -> dict[str, tuple[Result, Page]]:
    reports = {}
    for done in finished:
        if done.result is not None:
            shown, page = redacted_report(done.result) if redact else (done.result, page_of(done.result))
            # A verb's own next steps are about its command line; the card has the package's.
            title = page.title if done.step.name == done.step.verb.name else f"{page.title} ({done.step.name})"
            reports[done.step.name] = shown, replace(page, title=title, next_steps=())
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
