"""What a study's reader is told: whether the claim stands, the decision, what was assumed, and what to do next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from suffice._base._finding_codes import BROKEN_ASSUMPTIONS, CODES
from suffice._base._findings import Finding
from suffice._base._format import exact_percent, format_score, join_names, number, percent, pluralize
from suffice._core._result import Outcome
from suffice.study._package import Card, ClaimStatus, RequirementRecord, Screen
from suffice.study._requirements import CLAIM
from suffice.study._score import declared_text
from suffice.study._steps import StepOutcome

_UNDERMINING = BROKEN_ASSUMPTIONS | {"evidence-equals-truth", "dropped-rows-differ"}
_SETTLES = {
    "exact": "it settles the action for {} of these candidates",
    "calibrated": "a guaranteed rule decides about {} of new ones",
    "predicted": "declared assumptions settle {}",
}
_ASSUMES = {
    "exact": "The share that the evidence settles is true of these rows only, not of new candidates.",
    "calibrated": "New candidates are drawn like the labelled ones, and independently.",
    "predicted": "The declared formulas and ranges are right.",
}


@dataclass(frozen=True)
class Conclusions:
    card: Card
    gate: Outcome | None
    requirements: Sequence[RequirementRecord]
    finished: Sequence[StepOutcome]
    findings: Sequence[Finding]
    waived: frozenset[str]
    confidence: float

    @property
    def claim(self) -> ClaimStatus:
        """Supported only if everything that was asked is shown, and no assumption is known to be broken."""
        declared = self.card.declared.status if self.card.declared else None
        if declared == "refuted" or any(map(self._refutes, self.requirements)):
            return "refuted"
        is_asked = self.gate is not None or declared is not None
        is_shown = self.gate in ("pass", None) and declared in ("supported", None)
        return "supported" if is_asked and is_shown and not self._broken else "open"

    def _refutes(self, record: RequirementRecord) -> bool:
        """A guarantee that wants more measurements fails its requirement, but shows nothing false."""
        steps = {record.step}
        if record.step == CLAIM and self.card.certificate == "calibrated":
            steps = {backing.step for backing in self.card.backing}
        return record.gate == "fail" and not any(
            getattr(done.result, "status", None) in ("learning", "checking", "insufficient")
            and getattr(done.result, "reason", None) != "evidence-does-not-separate"
            for done in self.finished
            if done.step.name in steps
        )

    @property
    def _broken(self) -> list[str]:
        codes = dict.fromkeys(finding.code for finding in self.findings if finding.level != "info")
        return [code for code in codes if code in BROKEN_ASSUMPTIONS and code not in self.waived]

    @property
    def _unfinished(self) -> list[str]:
        return [done.step.name for done in self.finished if done.result is None]

    def verdict(self) -> str:
        card, opening = self.card, self._of_requirements()
        if card.declared and (card.declared.measured or self.gate == "pass"):
            rest = f"; {opening[0].lower()}{opening[1:]}" if self.gate else ""
            figure, measured = self.requirements[0].figure if self.requirements else None, card.declared.measured
            if (
                self.gate == "fail"
                and len(self.requirements) == 1
                and figure
                and measured
                and figure.value == measured.value
            ):
                rest = f"; that does not meet the required {format_score(figure.bound, figure.is_share)}"
            return f"{declared_text(card.declared)}{rest}."
        if card.screen and not self._unfinished:
            return f"{opening}. {_screened(card.screen)}" if self.gate not in (None, "pass") else _screened(card.screen)
        leading = next((done.result for done in self.finished if done.step.verb.name == "compare"), None)
        if leading and not self._unfinished and (len(self.requirements) <= 1 or self.gate == leading.gate):
            is_all_said = self.gate in (None, "pass") or self.requirements[0].require.startswith("of ")
            return leading.verdict if is_all_said else f"{opening}. {leading.verdict}"
        first = {backing.certificate: backing for backing in reversed(card.backing)}
        facts = [self._settled(kind, first[kind].fraction) for kind in first.keys() & _SETTLES.keys()]
        facts.sort(key=lambda fact: not fact.startswith("it "))
        if facts and not opening.startswith("The evidence"):
            facts[0] = facts[0].replace("it settles", "the evidence settles")
        return f"{opening}; {', and '.join(facts)}." if facts else f"{opening}."

    def _settled(self, kind: str, fraction: float) -> str:
        if kind == "calibrated" and not fraction:
            return "no rule can be guaranteed"
        if kind == "calibrated" and any(finding.code == "no-better-than-constant" for finding in self.findings):
            return "its rule is no better than one answer for every candidate"
        return _SETTLES[kind].format(percent(fraction))

    def _of_requirements(self) -> str:
        count, failed = len(self.requirements), sum(record.gate == "fail" for record in self.requirements)
        if self.gate == "fail":
            return "The evidence fails " + (
                f"{failed} of its {count} requirements" if count > 1 else "its one requirement"
            )
        if self._unfinished:
            return f"There is no verdict, as {join_names(self._unfinished)} did not finish"
        if self.gate == "inconclusive" and self._broken:
            return "The evidence cannot show that the requirements are met, as an assumption is broken"
        if self.gate == "inconclusive":
            return "The evidence is too thin to tell whether the requirements are met"
        if self.gate == "pass":
            return "The evidence meets " + (f"all {count} requirements" if count > 1 else "its one requirement")
        return "The study sets no requirement"

    def decision(self) -> str:
        card, claim = self.card, self.claim
        if (declared := card.declared) and declared.status == "refuted" and (measured := declared.measured):
            stated, found = (format_score(value, declared.is_share) for value in (declared.value, measured.value))
            follows = {
                "pass": f"The measured {found} still meets what was required.",
                "fail": "Do not sign off: the model also falls short of what was required.",
                "inconclusive": "Do not sign off yet: it is open whether the model meets what was required.",
                None: f"Decide on the measured {found}, or ask for a better model.",
            }
            return f"Do not rely on the declared {stated}. {follows[self.gate]}"
        if release := card.release:
            more = f" About {release.items_needed:,} more test items would settle it." if release.items_needed else ""
            return {
                "supported": f"{release.candidate} may replace {release.baseline}.",
                "refuted": f"Keep {release.baseline}. Do not release {release.candidate}.",
                "open": f"Keep {release.baseline} for now.{more}",
            }[claim]
        if (screen := card.screen) and screen.status == "insufficient":
            return "Measure every row that matters: the campaign could not decide any within its limit."
        if screen and screen.status != "certified":
            return "Do not act on unmeasured rows yet: the campaign has no guarantee so far."
        if screen and (claim == "supported" or (self.gate is None and not self._broken)):
            left = screen.rows - screen.measured - screen.decided
            rest = f", and measure the other {left:,}" if left else ""
            rows = pluralize(screen.decided, "row")
            if screen.limited == "misses":
                return f"Follow up the hits, and set {rows} aside without measuring them{rest}."
            return f"Accept the decisions on {rows} without measuring them{rest}."
        if claim == "open" and self.gate is None and card.declared is None:
            return "There is nothing to sign off yet: state what the evidence must show."
        waivers = ", if you accept what was waived" if self.waived else ""
        return {
            "supported": f"The claim can be signed off{waivers}.",
            "refuted": "Do not sign off: the evidence shows that the claim does not hold.",
            "open": "Do not sign off yet: the evidence does not settle the claim.",
        }[claim]

    def assumed(self) -> tuple[str, ...]:
        """What is known not to hold comes first."""
        card = self.card
        lines = [f"Broken: {CODES[code]} ({code})" for code in self._broken]
        if differing := [compared.aspect for compared in card.comparison if compared.status == "mismatch"]:
            lines.append(f"The benchmark differs from the deployment in {join_names(differing)}.")
        if card.screen:
            lines.append("The measurements are right, and this is the only campaign that was tried on this library.")
            lines.append("The guarantee is about this library as a whole: not about others, or any one row.")
        else:
            kinds = dict.fromkeys(backing.certificate for backing in card.backing if backing.fraction)
            lines += [_ASSUMES[kind] for kind in kinds if kind in _ASSUMES]
        if card.release and (open_ := [part.name for part in card.release.slices if part.status == "inconclusive"]):
            lines.append(f"Too few items to tell for {join_names(open_)}: the candidate could be worse there.")
        if card.release or (not card.backing and not card.screen):
            lines.append("The test items are a random sample of the real cases, and their labels are right.")
            lines.append(f"Ranges allow for chance, at {exact_percent(self.confidence)} confidence.")
        return tuple(lines)

    def next_steps(self) -> tuple[str, ...]:
        """What blocks a verdict, then what undermines it, then what would improve it, then what the card lacks."""
        card = self.card
        steps = [f"Repair the step {name}, and run again." for name in self._unfinished]
        for record in self.requirements:
            if record.gate != "pass":
                told = join_names(list(dict.fromkeys(filter(None, [record.owner, *record.notify]))))
                outcome = "failed" if record.gate == "fail" else "is inconclusive"
                about = f"on the {record.figure.label}" if record.figure else f"of {record.step.strip('()')}"
                steps.append(f"Do not sign off: the requirement {about} {outcome}.{f' Tell {told}.' if told else ''}")
        results = [(done.step.name, done.result) for done in self.finished if done.result]
        steps += [
            f"Resolve the warning {finding.code} in {name} before relying on its figures."
            for name, result in results
            for finding in result.findings
            if finding.code in _UNDERMINING - self.waived and finding.level != "info"
        ]
        if differing := [compared.aspect for compared in card.comparison if compared.status == "mismatch"]:
            aspects = join_names(differing)
            steps.append(f"Get evidence from the deployment itself: the benchmark differs from it in {aspects}.")
        steps += _about_declared(card)
        if card.screen is None and card.backing:
            steps += [advice for name, result in results for advice in _from_figures(name, result)]
            steps += _what_the_card_lacks(card)
        return tuple(dict.fromkeys(steps))


def _screened(screen: Screen) -> str:
    spent = f"Measuring {screen.measured:,} of {screen.rows:,} rows ({percent(screen.measured / screen.rows)})"
    if screen.status != "certified":
        return f"{spent} has not settled the rest."
    if screen.hits is not None and screen.bound is not None:
        return (
            f"{spent} found {pluralize(screen.hits, 'hit')}. With {exact_percent(screen.confidence)} confidence, the "
            f"{screen.decided:,} rows set aside hold at most {exact_percent(screen.bound)} of the library's hits."
        )
    return f"{spent} decided {screen.decided:,} others: {screen.guarantee}."


def _about_declared(card: Card) -> Iterator[str]:
    if (declared := card.declared) is None:
        return
    if declared.measured is None:
        yield "Ask for the predictions behind the declared score, so that it can be checked."
    elif declared.status == "refuted":
        yield "Ask which data the declared score was measured on, and how it differs from yours."
    elif declared.status == "open":
        yield "Score more of your own rows, to show or refute the declared score."


def _what_the_card_lacks(card: Card) -> Iterator[str]:
    """For a claim that the evidence settles an action."""
    if card.certificate == "exact" and not any(backing.certificate == "calibrated" for backing in card.backing):
        yield "Add a risk limit and a certify step for a rule that holds on new candidates."
    if need := card.needs.get("completion_cost"):
        yield f"The completion cost {need[0].lower()}{need[1:]}"
    if blank := [compared.aspect for compared in card.comparison if compared.status == "blank"]:
        yield f"State the {join_names(blank)} of both the benchmark and the deployment, so that they can be compared."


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
