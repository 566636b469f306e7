"""The package's verdict, and what to do next, most pressing first."""

from collections.abc import Iterator, Sequence
from typing import Any

from suffice._base._format import join_names, number, percent, pluralize
from suffice._core._result import Outcome
from suffice.study._package import Card, RequirementRecord
from suffice.study._steps import Finished

_UNDERMINING = ("evidence-equals-truth", "distribution-shift", "repeated-rows", "dropped-rows-differ")


def verdict_of(
    card: Card, gate: Outcome | None, requirements: Sequence[RequirementRecord], finished: Sequence[Finished]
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


def next_steps(card: Card, requirements: Sequence[RequirementRecord], finished: Sequence[Finished]) -> tuple[str, ...]:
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
    if differing := [own.aspect for own in card.comparison if own.status == "mismatch"]:
        steps.append(
            f"Get evidence from the deployment itself: the benchmark differs from it in {join_names(differing)}."
        )
    steps += [advice for done in finished if done.result for advice in _from_figures(done.step.name, done.result)]
    if card.score and card.score.declared:
        steps.append("Ask for the predictions behind the declared score, so that it can be checked.")
    if not any(backing.certificate == "calibrated" for backing in card.backing) and card.certificate == "exact":
        steps.append("Add a risk limit and a certify step for a rule that holds on new candidates.")
    steps += [f"The {item.replace('_', ' ')} {need[0].lower()}{need[1:]}" for item, need in card.needs.items()]
    if blank := [own.aspect for own in card.comparison if own.status == "blank"]:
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
