"""A plan as a certificate, and as lines in the user's own names and values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from suffice._base._format import format_value
from suffice.completeness._certificate import Certificate, Status, issue
from suffice.completeness._complete.plans import ProbePlan
from suffice.completeness._complete.probes import ProbeSet
from suffice.completeness._complete.result import PlanLine
from suffice.completeness._labelled import LabelledData
from suffice.completeness._reference import reference_of
from suffice.completeness._rules.base import AcquireAll, Input, Value
from suffice.completeness._rules.plan import NO_RESULT, FiberQuestion, InputQuestion, PlanRule
from suffice.stats._risks import RiskTargets
from suffice.tables._columns import Column
from suffice.tables._names import unused_name

_LEVELS_NAMED = 4
_PROBE_ASSUMPTION = (
    "Every candidate is taken to the end of the plan: the rates are those of the final decisions, not of one round. "
    "Probes were run on all labelled rows, and fail to give a result as they did there."
)


def certificate_of(probe_set: ProbeSet, rows: LabelledData, plan: ProbePlan, limits: RiskTargets) -> Certificate:
    status: Status = "unguaranteed" if not limits else "guaranteed" if plan.decides else "insufficient"
    read = rows.with_inputs(plan.positions)
    inputs = [given.model_copy(update={"optional": i in plan.rule.prices}) for i, given in enumerate(read.inputs)]
    evidence = [given for given in inputs if not given.optional]
    inputs.append(Input(name=unused_name(NO_RESULT, probe_set.candidates.names), kind="text", optional=True))
    rule = AcquireAll() if status == "insufficient" else plan.rule
    reference = None if status == "insufficient" else reference_of(evidence, read.evidence, None, probe_set.loaded)
    certificate = issue(probe_set.candidates, replace(read, inputs=tuple(inputs)), rule, status, limits, reference)
    if status == "guaranteed" and plan.rule.prices:
        return certificate.model_copy(update={"assumptions": (*certificate.assumptions, _PROBE_ASSUMPTION)})
    return certificate


@dataclass(frozen=True)
class _Possible:
    """What an input can still be, after some answers."""

    levels: tuple[Value, ...]
    is_continuous: bool
    low: float | None = None
    high: float | None = None

    def split(self, question: InputQuestion) -> "tuple[_Possible, _Possible]":
        cut = question.below
        yes = [v for v in self.levels if (v == question.equals if cut is None else isinstance(v, float) and v < cut)]
        first, second = tuple(yes), tuple(level for level in self.levels if level not in yes)
        if cut is None:
            return _Possible(first, False), replace(self, levels=second)
        return replace(self, levels=first, high=cut), replace(self, levels=second, low=cut)

    def joined(self, later: "_Possible") -> "_Possible | None":
        """Both together, unless that takes two ranges, or more levels than are named."""
        both = self.is_continuous and later.is_continuous
        if (both and self.high != later.low) or len(levels := self.levels + later.levels) > _LEVELS_NAMED:
            return None
        ranged = later if later.is_continuous else self
        return replace(ranged, levels=levels, low=self.low if both else ranged.low)

    def words(self, column: Column, empty: str) -> str:
        if len(self.levels) > _LEVELS_NAMED:
            return "any other value" if self.low is None and self.high is None else self._range()
        values = [empty if level is None else format_value(column.label(level)) for level in self.levels]
        return " or ".join([self._range(), *values] if self.is_continuous else values)

    def _range(self) -> str:
        if self.low is None:
            return "any number" if self.high is None else f"under {self.high:.5g}"
        return f"{self.low:.5g} or more" if self.high is None else f"from {self.low:.5g} to under {self.high:.5g}"


def plan_steps(probe_set: ProbeSet, plan: ProbePlan) -> tuple[PlanLine, ...]:
    """Questions in a row about one input read as one question with several answers."""
    rule = plan.rule

    def lines(place: int, depth: int, condition: Any, possible: dict[int, _Possible]) -> Iterator[PlanLine]:
        step = rule.steps[place]
        line = PlanLine(depth=depth, condition=condition, do="acquire", share=step.rows / rule.steps[0].rows)
        if step.question is None:
            yield line if step.action is None else replace(line, do="decide", decision=step.action)
            return
        if isinstance(step.question, FiberQuestion):
            yield replace(line, do="check")
            while isinstance(step.question, FiberQuestion):
                values = zip(probe_set.candidates.evidence, step.question.fiber, strict=False)
                yield from lines(step.yes, depth + 1, {column.name: column.label(v) for column, v in values}, possible)
                place, step = step.no, rule.steps[step.no]
            yield from lines(place, depth + 1, "any other", possible)
            return
        position = step.question.input
        column, is_probe = probe_set.candidates.evidence[plan.positions[position]], position in rule.prices
        yield replace(line, do="measure" if is_probe and position not in possible else "check", column=column.name)
        known = rule.known[position]
        before = possible.get(position, _Possible(known.levels, known.span is not None))
        for branch, left, rows in _merged(rule, _answers(rule, place, position, before)):
            words = left.words(column, "no result" if is_probe else "empty")
            first, *rest = lines(branch, depth + 1, words, possible | {position: left})
            yield from (replace(first, share=rows / rule.steps[0].rows), *rest)

    return tuple(lines(0, 0, None, {}))


def _merged(rule: PlanRule, answers: Iterator[tuple[int, _Possible]]) -> list[tuple[int, _Possible, int]]:
    """Each answer's step, values and rows. Neighbours that end alike are one answer."""
    merged: list[tuple[int, _Possible, int]] = []
    for place, possible in answers:
        step = rule.steps[place]
        if merged and step.question is None:
            before, earlier, rows = merged[-1]
            ends_alike = rule.steps[before].question is None and rule.steps[before].action == step.action
            if ends_alike and (both := earlier.joined(possible)):
                merged[-1] = before, both, rows + step.rows
                continue
        merged.append((place, possible, step.rows))
    return merged


def _answers(rule: PlanRule, place: int, position: int, possible: _Possible) -> Iterator[tuple[int, _Possible]]:
    step = rule.steps[place]
    if not isinstance(step.question, InputQuestion) or step.question.input != position:
        yield place, possible
        return
    for branch, left in zip((step.yes, step.no), possible.split(step.question), strict=True):
        yield from _answers(rule, branch, position, left)
