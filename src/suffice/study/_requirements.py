"""A study's requirements: judged with what all of its steps found, and put in words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_interval, format_score, format_value, join_names, number
from suffice._core._figures import Basis, Conclusion, Estimated, FigurePath, declaration_at
from suffice._core._gate import Requirement, with_assumptions_checked
from suffice._core._result import GateFigure, IntervalAt, Result, internal
from suffice.stats._arrays import finite_or_none
from suffice.study._card import BuiltCard
from suffice.study._package import RequiredFigure, RequirementRecord
from suffice.study._steps import Runner, StepOutcome
from suffice.tables._syntax import Node, parse

CLAIM = "(claim)"
_RELATIONS = {">=": "at least", ">": "above", "<=": "at most", "<": "below", "==": "", "!=": "other than"}
_MIRRORED = {">=": "<=", ">": "<", "<=": ">=", "<": ">"}
_SHARES = re.compile(r"fraction$|rate$|share$|^accuracy$|^coverage$|^error_among")
_SCORES = ("score", "value", "difference", "advantage", "low", "high", "corrected")
_PLAIN_NAMES = {
    "certified_fraction": "share of candidates that the evidence settles",
    "ambiguous_fraction": "share of candidates that the evidence leaves open",
    "decided_fraction": "share of candidates decided without measuring",
    "unavoidable_errors": "number of errors that no rule can avoid",
    "could_be_first": "number of models that could be first",
    "measured": "number of rows measured",
    "decided": "number of rows decided without measuring",
    "low": "lower confidence limit",
    "high": "upper confidence limit",
}


def judged_together(runner: Runner) -> list[StepOutcome]:
    """The steps, of which none passes on an assumption that another one shows to be broken."""
    finished = []
    for done in runner.finished:
        if (result := done.result) is not None and result.gate == "pass" and (shown := runner.shown_by_others(done)):
            accepted = runner.accepted_in(done.step)
            if "require" in done.step.options:
                findings = tuple(finding for finding in result.findings if finding.code != "gate-by-position")
                ungated = replace(result, gate=None, gate_reason=None, findings=findings)
                requirement = Requirement(done.step.options["require"])
                result = requirement.apply(ungated, result.settings["confidence"], accepted, shown)
            # The verb's own gate, if that is what passed.
            if done.step.verb.name in ("compare", "monitor", "campaign"):
                result = with_assumptions_checked(result, accepted, shown)
        finished.append(replace(done, result=result))
    return finished


def step_requirement(done: StepOutcome) -> RequirementRecord | None:
    step, result = done.step, done.result
    text = step.options.get("require")
    if text is None and (result is None or result.gate is None):
        return None
    sentence, figure = (result.verdict, None) if result else (f"The step {step.name} did not finish.", None)
    if result and not text and step.verb.name == "compare":
        sentence = result.gate_reason or sentence  # Its verdict already leads the page.
    if result and text:
        sentence, figure = _in_words(text, result)
    return RequirementRecord(
        step=step.name,
        require=text or f"of {step.verb.name}",
        gate=result.gate if result and result.gate else "inconclusive",
        reason=(result.gate_reason or result.verdict) if result else f"Required {text}.",
        owner=step.owner,
        notify=step.notify,
        sentence=sentence,
        figure=figure,
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class CardFigures(Result):
    """What the claim's own requirement can name."""

    kind = "card"
    score: Estimated[float | None]
    certified_fraction: Estimated[float | None]
    ambiguous_fraction: Estimated[float | None]
    completion_cost: Estimated[float | None]
    certificate: Conclusion[str]
    is_share: bool = False

    _broken: Mapping[str, Sequence[Finding]] = internal(dict)
    """The findings that each figure's source, or a step related to it, made."""

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        return any(finding.code == code for finding in self._broken.get(str(path[0]), ()))


def card_figures(runner: Runner, built: BuiltCard) -> CardFigures:
    """Each figure is as sure as it is in the step that it comes from."""
    card, measured = built.card, built.score.measured
    intervals: dict[FigurePath, IntervalAt] = {("score",): measured.interval} if measured else {}
    blockers: dict[FigurePath, str] = {}
    broken = {"score": [*measured.findings, *runner.shown_of_claims_table()] if measured else []}
    own_name = "decided_fraction" if card.certificate == "calibrated" else "certified_fraction"
    sources = {
        "certified_fraction": (built.certifying, own_name),
        "completion_cost": (built.completing, "completion_cost"),
    }
    if card.certificate != "calibrated":
        sources["ambiguous_fraction"] = built.certifying, "ambiguous_fraction"
    for name, (done, field) in sources.items():
        if done is None or (result := done.result) is None:
            continue
        value, is_exact = getattr(card, name), declaration_at(type(result), (field,)) is Basis.EXACT
        if (field,) in result._intervals:
            intervals[name,], is_exact = result._intervals[field,], False
        elif is_exact or declaration_at(type(result), (field,)) is Basis.CONCLUSION:
            intervals[name,] = _just(value)
        findings = [] if is_exact else [*done.broken_assumptions, *runner.shown_by_others(done)]
        broken[name] = [finding for finding in findings if result._rests_on(finding.code, (field,))]
        if why := result._gate_blockers.get(()) or result._gate_blockers.get((field,)):
            blockers[name,] = why
    broken["certificate"] = broken.get("certified_fraction", [])
    if card.certificate == "calibrated" and (decided := intervals.get(("certified_fraction",))):
        intervals["ambiguous_fraction",] = lambda level: (1 - decided(level)[1], 1 - decided(level)[0])
        broken["ambiguous_fraction"] = broken["certified_fraction"]
        if why := blockers.get(("certified_fraction",)):
            blockers["ambiguous_fraction",] = why
    return CardFigures(
        score=card.score.value if card.score else None,
        certified_fraction=card.certified_fraction,
        ambiguous_fraction=card.ambiguous_fraction,
        completion_cost=card.completion_cost,
        certificate=card.certificate,
        is_share=measured is not None and measured.metric.is_share,
        findings=tuple(finding for findings in broken.values() for finding in findings),
        _intervals=intervals,
        _gate_blockers=blockers,
        _broken=broken,
    )


def _just(value: float) -> IntervalAt:
    return lambda _: (value, value)


def claim_requirement(runner: Runner, figures: CardFigures) -> tuple[RequirementRecord | None, tuple[str, ...]]:
    """The claim's own requirement, and the findings that it waived."""
    claim = runner.study.claim
    if claim.require is None:
        return None, ()
    try:
        gated = Requirement(claim.require).apply(figures, runner.confidence, runner.accepted)
    except InputError as error:
        raise InputError(f"claim.require: {error}") from None
    sentence, figure = _in_words(claim.require, gated)
    record = RequirementRecord(
        step=CLAIM,
        require=claim.require,
        gate=gated.gate or "inconclusive",
        reason=gated.gate_reason or "",
        owner=claim.owner,
        notify=claim.notify,
        sentence=sentence,
        figure=figure,
    )
    return record, gated.gate_waived


def _in_words(text: str, result: Result) -> tuple[str, RequiredFigure | None]:
    """A gated result's requirement as sentences, and its first figure that is held against a number."""
    tree = parse(text, "require")
    parts = tree.operands if tree.operation in ("and", "or") else (tree,)
    clauses = [_clause(part, result) for part in parts]
    if None in clauses:
        return result.gate_reason or "", None
    sentence = ("; or " if tree.operation == "or" else "; and ").join(clause[0] for clause in clauses if clause)
    figure = next((clause[1] for clause in clauses if clause and clause[1]), None)
    return f"{sentence[0].upper()}{sentence[1:]}.", figure


def _clause(node: Node, result: Result) -> tuple[str, RequiredFigure | None] | None:
    """None for anything but one figure, or the least or greatest of a list, against a constant."""
    if node.operation not in _RELATIONS:
        return None
    operation, (subject, constant) = node.operation, node.operands
    if subject.operation == "value":
        operation, subject, constant = _MIRRORED.get(operation, operation), constant, subject
    sign, constant = (-1, constant.operands[0]) if constant.operation == "negate" else (1, constant)
    extreme = subject.operation if subject.operation in ("min", "max") and len(subject.operands) == 1 else None
    name = subject.operands[0] if extreme else subject
    if constant.operation != "value" or name.operation != "name":
        return None
    figures = _figures_named(name.value, result.gate_figures)
    label = {"min": "the lowest ", "max": "the highest ", None: "the "}[extreme] + _label(name.value, result.to_dict())
    demand = " ".join(filter(None, [label, "must be", _RELATIONS[operation]]))
    if not figures or any(figure.value is None for figure in figures):
        return f"{demand} {format_value(constant.value)}, but it is not known", None
    if isinstance(constant.value, str | bool):
        return f"{demand} {format_value(constant.value)}: it is {format_value(figures[0].value)}", None
    pick, field = (min if extreme == "min" else max), str(name.value[-1])
    is_share = bool(_SHARES.search(field)) or (field in _SCORES and bool(getattr(result, "is_share", False)))
    value, low, high = (pick(getattr(figure, part) for figure in figures) for part in ("value", "low", "high"))
    low, high, bound = finite_or_none(low), finite_or_none(high), sign * constant.value

    def write(amount: float) -> str:
        return format_score(amount, True) if is_share else number(amount, 4)

    spread = "" if low == high == value else f" ({format_interval(low, high, write)})"
    spread = ", with no interval that can be relied on" if None in (low, high) else spread
    figure = RequiredFigure(label=label[4:], value=value, low=low, high=high, bound=bound, is_share=is_share)
    return f"{demand} {write(bound)}: it is {write(value)}{spread}", figure


def _figures_named(path: FigurePath, figures: Sequence[GateFigure]) -> list[GateFigure]:
    """A name that skips a list's position stands for all of its entries."""
    steps = [rf"\[{step}\]" if isinstance(step, int) else rf"\.?{re.escape(step)}" for step in path]
    pattern = re.compile("".join(rf"(\[\d+\])*?{step}" for step in steps) + r"(\[\d+\])*")
    return [figure for figure in figures if pattern.fullmatch(figure.name)]


def _label(path: FigurePath, values: Any) -> str:
    """models[0].score becomes 'score of', and the name of that model."""
    *parents, field = path
    owners = [f"the {values['kind']} step"] if path == ("status",) else []
    for step in parents:
        if isinstance(values, list) and isinstance(step, int):
            values = values[step]
            names = [values[side] for side in "ab" if side in values] or list(values.values())[:1]
            owners[-1:] = [" against ".join(map(format_value, names))]
        elif isinstance(values, dict):
            values = values.get(step)
            owners.append(f"the {str(step).replace('_', ' ')}")
        else:
            owners[-1:] = [f"{owners[-1]} against {step}" if values is None and owners else str(step)]
            values = None
    name = _PLAIN_NAMES.get(str(field), str(field).replace("_", " "))
    return f"{name} of {join_names(owners[-1:])}" if owners else name
