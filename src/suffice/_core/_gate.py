"""`--require`: a condition on a result's figures, judged on all that the evidence leaves possible."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from suffice._base._errors import InputError, did_you_mean
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, number, percent, quoted
from suffice._core._figures import Basis, FigurePath, LowerLimit, UpperLimit, declaration_at, is_ranked
from suffice._core._interval_logic import Judge, Known, Operand, Span, written_path
from suffice._core._result import GateFigure, Outcome, Result
from suffice.tables._syntax import parse

R = TypeVar("R", bound=Result)
_OUTCOMES: dict[bool | None, Outcome] = {True: "pass", False: "fail", None: "inconclusive"}
_ANYTHING = Span(-math.inf, math.inf)
_MIRRORED = {"a": "b", "b": "a", "low": "high", "high": "low"}
_FIGURES_DESCRIBED = 6
_BY_POSITION = (
    "The gate names a pair by its position, which the data chose, as it may have chosen which model comes first. It "
    'tests no named model. Write pairs."new"."current".difference for new minus current.'
)


class Requirement:
    """A condition, checked for sense before any work is done."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tree = parse(text, "--require")
        if not any(self._tree.names()):
            raise InputError(f"--require {quoted(text)} names no figure. Write, for example, 'used >= 100'.")

    @property
    def names(self) -> set[FigurePath]:
        return {node.value for node in self._tree.names()}

    @property
    def numbers(self) -> list[float]:
        """The constants that figures are held against."""
        return [node.value for node in self._tree.walk() if node.operation == "value" and isinstance(node.value, float)]

    def apply(self, result: R, confidence: float, accept: Collection[str] = (), later: Sequence[Finding] = ()) -> R:
        """The result with its gate. `later` are findings that later steps of a study made about it."""
        result = with_assumptions_checked(result, accept, later)
        values = result.to_dict()
        found = {node.value: list(_look_up(result, values, node.value, _Match())) for node in self._tree.names()}
        named = [match for matches in found.values() for match in matches]
        # Bonferroni: the intervals hold together at the stated confidence.
        estimates = {(id(match.owner), match.subject) for match in named if match.is_estimate}
        level = (1 - confidence) / max(1, len(estimates))
        readings = {match: _read(match, level, accept, later) for match in named}
        operands = {name: [readings[match].operand for match in matches] for name, matches in found.items()}
        holds = Judge(operands).truth(self._tree)
        blockers = [why for match in named for why in match.blockers]
        errors = [finding for finding in result.findings if finding.level == "error"]
        blockers += [finding.message for finding in errors if finding.code not in accept]
        if holds and blockers:
            holds = None
        shown = list({reading.figure.name: reading for reading in readings.values()}.values())
        reason = [
            result.gate_reason,
            f"Required {self._text}. Found: {'; '.join(reading.text for reading in shown[:_FIGURES_DESCRIBED])}.",
            f"Intervals hold together at {percent(confidence)} confidence." if estimates else "",
        ]
        if holds is None:
            reason += list(dict.fromkeys(filter(None, [*(reading.why_open for reading in shown), *blockers[:1]])))[:3]
        warnings = [Finding("gate-by-position", _BY_POSITION, "warning")] * any(m.is_pair_by_position for m in named)
        waived = {*result.gate_waived, *(code for reading in shown for code in reading.waived)}
        return replace(
            result,
            gate=all_of([_OUTCOMES[holds], *filter(None, [result.gate])]),  # A verb's own gate must pass too.
            gate_reason=" ".join(filter(None, reason)),
            gate_figures=tuple(reading.figure for reading in shown),
            gate_waived=tuple(sorted(waived | {finding.code for finding in errors if finding.code in accept})),
            findings=(*result.findings, *warnings),
        )


def with_assumptions_checked(result: R, accept: Collection[str], later: Sequence[Finding] = ()) -> R:
    """For a verb with a gate of its own: a pass does not survive a broken assumption."""
    if result.gate != "pass":
        return result
    broken, waived = _broken_assumptions(result, ("gate",), accept, later)
    if broken:
        return replace(result, gate="inconclusive", gate_reason=f"{result.gate_reason or ''} {broken}".strip())
    return replace(result, gate_waived=tuple(sorted({*result.gate_waived, *waived})))


def all_of(gates: Sequence[Outcome]) -> Outcome | None:
    """The worst of the gates; None if there are none."""
    worst_first: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")
    return next((outcome for outcome in worst_first if outcome in gates), None)


def _broken_assumptions(
    result: Result, path: FigurePath, accept: Collection[str], later: Sequence[Finding]
) -> tuple[str, list[str]]:
    """Why the figure at `path` cannot be relied on, if it cannot; and the codes that were waived."""
    findings = [
        finding
        for finding in (*result.findings, *later)
        if finding.code in BROKEN_ASSUMPTIONS and finding.level != "info" and result._rests_on(finding.code, path)
    ]
    standing = [
        f"An assumption is broken. {finding.message} To go on at your own risk, give --accept {finding.code}."
        for finding in findings
        if finding.code not in accept
    ]
    return next(iter(standing), ""), [finding.code for finding in findings if finding.code in accept]


@dataclass(frozen=True, eq=False)
class _Match:
    """A figure that a name leads to."""

    shown: FigurePath = ()
    path: FigurePath = ()
    """From `owner`, which in a study is the step's own result."""
    value: Any = None
    owner: Any = None
    choices: int = 1
    """How many entries could have come to stand at the positions that were named."""
    is_negated: bool = False
    is_pair_by_position: bool = False

    def step(self, key: str | int) -> "_Match":
        return replace(self, shown=(*self.shown, key), path=(*self.path, key))

    @property
    def declaration(self) -> Basis | LowerLimit | UpperLimit | None:
        return declaration_at(type(self.owner), self.path)

    @property
    def subject(self) -> FigurePath:
        """The figure whose interval decides: for a confidence limit, the one that it belongs to."""
        declared = self.declaration
        return (*self.path[:-1], declared.figure) if isinstance(declared, LowerLimit | UpperLimit) else self.path

    @property
    def is_estimate(self) -> bool:
        return self.subject in self.owner._intervals or self.subject in self.owner._confidence_sets

    @property
    def blockers(self) -> list[str]:
        paths = self.path, self.subject
        return [why for under, why in self.owner._gate_blockers.items() if under in (p[: len(under)] for p in paths)]


def _look_up(owner: Result, value: Any, wanted: FigurePath, at: _Match) -> Iterator[_Match]:
    """The figures at a dotted name."""
    if (nested := owner._nested_result(at.path)) is not None:
        owner, at = nested, replace(at, path=())
    if value is None or (not wanted and not isinstance(value, dict | list)):
        yield replace(at, shown=at.shown + wanted, path=at.path + wanted, value=value, owner=owner)
    elif isinstance(value, list):
        yield from _in_list(owner, value, wanted, at)
    elif isinstance(value, dict) and wanted and str(wanted[0]) in value:
        yield from _look_up(owner, value[str(wanted[0])], wanted[1:], at.step(str(wanted[0])))
    else:
        known = [name for name in value if name not in ("findings", "settings")] if isinstance(value, dict) else []
        hint = did_you_mean(str(wanted[0]), known) if wanted else ""
        if len(wanted) == 1 and not hint and owner._is_zero_count(at.path + wanted):
            yield replace(at.step(wanted[0]), value=0, owner=owner)
            return
        choices = f" There are: {join_names(known, 40)}." if known else ""
        name = quoted(written_path(at.shown + wanted))
        raise InputError(f"--require: the result has no figure {name}.{hint}{choices}")


def _in_list(owner: Result, entries: list[Any], wanted: FigurePath, at: _Match) -> Iterator[_Match]:
    """In a list, a step is a position, an entry's name, the two names of a pair, or a field of every entry."""
    records = [entry if isinstance(entry, dict) else {} for entry in entries]
    are_pairs = bool(records) and {"a", "b"} <= records[0].keys()
    if wanted and isinstance(index := wanted[0], int):
        if index >= len(entries):
            raise InputError(f"--require: {written_path(at.shown)} has {len(entries)} entries, counted from 0.")
        choices = at.choices * (len(entries) if is_ranked(type(owner), at.path) else 1)
        at = replace(at.step(index), choices=choices, is_pair_by_position=are_pairs)
        yield from _look_up(owner, entries[index], wanted[1:], at)
    elif are_pairs and len(wanted) == 3:
        yield from _in_pair(owner, records, wanted, at)
    elif wanted and len(named := [i for i, record in enumerate(records) if _name_of(record) == wanted[0]]) == 1:
        at = replace(at.step(named[0]), shown=(*at.shown, wanted[0]), is_pair_by_position=are_pairs)
        yield from _look_up(owner, entries[named[0]], wanted[1:], at)
    else:
        for index, entry in enumerate(entries):
            yield from _look_up(owner, entry, wanted, at.step(index))


def _name_of(record: dict[str, Any]) -> str | None:
    name = next(iter(record.values()), None)
    return None if name is None else format_value(name)


def _in_pair(owner: Result, pairs: list[dict[str, Any]], wanted: FigurePath, at: _Match) -> Iterator[_Match]:
    """A pair in the order named: if it is listed the other way round, its differences change sign."""
    first, second, field = map(str, wanted)
    index = next((i for i, pair in enumerate(pairs) if sorted([pair["a"], pair["b"]]) == sorted([first, second])), None)
    if index is None:
        names = [pair[side] for pair in pairs for side in "ab"]
        hint = "".join(did_you_mean(name, names) for name in (first, second) if name not in names)
        raise InputError(f"--require: {written_path(at.shown)} has no pair of {first!r} and {second!r}.{hint}")
    is_reversed = pairs[index]["a"] != first
    is_negated = is_reversed and (field.endswith("difference") or field in ("low", "high"))
    listed = _MIRRORED.get(field, field) if is_reversed else field
    for match in _look_up(owner, pairs[index], (listed,), at.step(index)):
        yield replace(match, shown=at.shown + wanted, is_negated=is_negated)


@dataclass(frozen=True)
class _Reading:
    """What the evidence says of one figure."""

    figure: GateFigure
    operand: Operand
    text: str
    why_open: str
    waived: list[str]


def _read(match: _Match, level: float, accept: Collection[str], later: Sequence[Finding]) -> _Reading:
    value, name = match.value, written_path(match.shown)
    is_sure = not match.is_estimate and match.declaration in (Basis.EXACT, Basis.DETECTION)
    broken, waived = ("", []) if is_sure else _broken_assumptions(match.owner, match.subject, accept, later)
    if value is None:
        operand = Operand(None, None, bool(broken))
        return _Reading(GateFigure(name, None, None, None), operand, f"{name} is unknown", broken, waived)
    known, why_open = _evidence(match, 1 - level / match.choices)
    if match.is_negated and isinstance(known, Span):
        value, known = -value + 0.0, Span(-known.high, -known.low)
    text = f"{name} is {_described(value, known)}"
    if broken:
        known, why_open = None if isinstance(value, str) else _ANYTHING, broken
    ends = (known.low, known.high) if isinstance(known, Span) else (None, None)
    # An unbounded span would pass `x < 1e999`, and arithmetic on it gives nothing.
    operand = Operand(value, None if known == _ANYTHING else known, bool(broken))
    return _Reading(GateFigure(name, value, *ends), operand, text, why_open, waived)


def _evidence(match: _Match, confidence: float) -> tuple[Known, str]:
    """What is known of a figure at this confidence, and why that may settle nothing."""
    value, declared, name = match.value, match.declaration, written_path(match.shown)
    selected = f"The data chose what stands at {name}, and the gate allows for that." if match.choices > 1 else ""
    as_it_stands = declared in (Basis.EXACT, Basis.CONCLUSION)
    if isinstance(value, str):
        if match.path in match.owner._confidence_sets:
            return frozenset([value, *match.owner._confidence_sets[match.path](confidence)]), ""
        return (frozenset([value]), "") if as_it_stands and not selected else (None, f"{name} is only an estimate.")
    if match.subject in match.owner._intervals:
        low, high = match.owner._intervals[match.subject](confidence)
        low, high = -math.inf if math.isnan(low) else float(low), math.inf if math.isnan(high) else float(high)
        if isinstance(declared, LowerLimit | UpperLimit):
            # The limit as printed stands alone; this one holds together with the gate's other figures.
            low, high = sorted([value, low if isinstance(declared, LowerLimit) else high])
        return Span(low, high), selected
    if declared is Basis.DETECTION and not value:
        return Span(0, 1), f"Not detected is not the same as absent: {name} being false proves nothing."
    if declared is Basis.P_VALUE:
        return Span(0, value), f"A p-value that is not small proves nothing: {name} shows no absence of an effect."
    return (Span(value, value), "") if as_it_stands or declared is Basis.DETECTION else (_ANYTHING, "")


def _described(value: Any, known: Known) -> str:
    written = format_value(value) if isinstance(value, str | bool) else number(value, 4)
    if known is None or known == _ANYTHING:
        return f"{written}, with nothing to show how sure that is"
    if isinstance(known, frozenset):
        return written + (f", but could be {join_names(sorted(known - {value}))}" if len(known) > 1 else "")
    if isinstance(value, bool) or number(known.low, 4) == number(known.high, 4):
        return written
    return f"{written} ({number(known.low, 4)} to {number(known.high, 4)})"
