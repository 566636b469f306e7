"""`--require`: a condition on a result's figures, judged on their whole intervals."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from suffice._base._errors import InputError, did_you_mean
from suffice._base._format import format_value, join_names, number, percent, quoted
from suffice._core._result import GateFigure, Outcome, Result
from suffice.tables._syntax import COMPARISONS, Node, parse

R = TypeVar("R", bound=Result)
Path = tuple[str | int, ...]
_OUTCOMES: dict[bool | None, Outcome] = {True: "pass", False: "fail", None: "inconclusive"}
_INCREASING: dict[str, Callable[[float], float]] = {"sqrt": math.sqrt, "exp": math.exp, "ln": math.log}


@dataclass(frozen=True)
class _Span:
    low: float
    high: float


_Value = _Span | str | None
"""A number known to lie in a span, a word, or nothing known."""


class Requirement:
    """A condition, checked for sense before any work is done."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tree = parse(text, "--require")
        if not any(self._tree.names()):
            raise InputError(f"--require {quoted(text)} names no figure. Write, for example, 'used >= 100'.")

    @property
    def names(self) -> set[Path]:
        return {node.value for node in self._tree.names()}

    @property
    def numbers(self) -> list[float]:
        """The constants that figures are held against."""
        return [node.value for node in self._tree.walk() if node.operation == "value" and isinstance(node.value, float)]

    def apply(self, result: R, confidence: float) -> R:
        """The result with its gate."""
        values = result.to_dict()
        found = {node.value: dict(_look_up(values, node.value, ())) for node in self._tree.names()}
        named = {path: value for matches in found.values() for path, value in matches.items()}
        estimates = [path for path in named if path in result._intervals]
        # Bonferroni: the intervals hold together at the stated confidence.
        each = 1 - (1 - confidence) / max(1, len(estimates))
        figures = {path: _figure(result, path, value, each) for path, value in named.items()}
        judge = _Judge({name: [figures[path] for path in matches] for name, matches in found.items()})
        holds = judge.truth(self._tree)
        gate_blockers = [
            why for under, why in result._gate_blockers.items() if any(path[: len(under)] == under for path in named)
        ]
        gate_blockers += [finding.message for finding in result.findings if finding.level == "error"]
        if holds and gate_blockers:
            holds = None
        facts = "; ".join(_described(figure) for figure in list(figures.values())[:6])
        level = f" Intervals hold together at {percent(confidence)} confidence." if estimates else ""
        reason = f"Required {self._text}. Found: {facts}.{level}" + (
            f" {gate_blockers[0]}" if holds is None and gate_blockers else ""
        )
        # A verb with a gate of its own must pass both.
        gate = all_of([_OUTCOMES[holds], *filter(None, [result.gate])])
        reason = " ".join(filter(None, [result.gate_reason, reason]))
        return result._replace(gate=gate, gate_reason=reason, gate_figures=tuple(figures.values()))


def all_of(gates: Sequence[Outcome]) -> Outcome | None:
    """The worst of the gates; None if there are none."""
    worst_first: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")
    return next((outcome for outcome in worst_first if outcome in gates), None)


def _look_up(value: Any, wanted: Path, path: Path) -> Iterator[tuple[Path, Any]]:
    """The figures at a dotted name. In a list, a step is a position, an entry's name, or a field of every entry."""
    if value is None or (not wanted and not isinstance(value, dict | list)):
        yield path + wanted, value
    elif isinstance(value, list):
        position = _position(value, wanted[0], path) if wanted else None
        for index in range(len(value)) if position is None else [position]:
            yield from _look_up(value[index], wanted if position is None else wanted[1:], (*path, index))
    elif isinstance(value, dict) and wanted and str(wanted[0]) in value:
        yield from _look_up(value[str(wanted[0])], wanted[1:], (*path, str(wanted[0])))
    else:
        known = [name for name in value if name not in ("findings", "settings")] if isinstance(value, dict) else []
        hint = did_you_mean(str(wanted[0]), known) if wanted else ""
        choices = f" There are: {join_names(known, 40)}." if known else ""
        raise InputError(f"--require: the result has no figure {quoted(_written(path + wanted))}.{hint}{choices}")


def _position(entries: Sequence[Any], step: str | int, path: Path) -> int | None:
    if isinstance(step, int):
        if step >= len(entries):
            raise InputError(f"--require: {_written(path)} has {len(entries)} entries, counted from 0.")
        return step
    named = [i for i, entry in enumerate(entries) if isinstance(entry, dict) and next(iter(entry.values())) == step]
    return named[0] if len(named) == 1 else None


def _written(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def _figure(result: Result, path: Path, value: Any, confidence: float) -> GateFigure:
    if value is None or isinstance(value, str):
        return GateFigure(_written(path), value, None, None)
    low, high = result._intervals[path](confidence) if path in result._intervals else (value, value)
    return GateFigure(
        _written(path), value, -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
    )


def _described(figure: GateFigure) -> str:
    if figure.value is None:
        return f"{figure.name} is unknown"
    if isinstance(figure.value, str | bool):
        return f"{figure.name} is {format_value(figure.value)}"
    if (figure.low, figure.high) == (-math.inf, math.inf):
        return f"{figure.name} is {number(figure.value, 4)}, with nothing to show how sure that is"
    span = "" if figure.low == figure.high else f" ({number(figure.low, 4)} to {number(figure.high, 4)})"
    return f"{figure.name} is {number(figure.value, 4)}{span}"


@dataclass(frozen=True)
class _Judge:
    """Three-valued logic over interval arithmetic. None is 'cannot tell'."""

    figures: Mapping[Path, Sequence[GateFigure]]

    def truth(self, node: Node) -> bool | None:
        operation = node.operation
        if operation in ("and", "or"):
            parts = [self.truth(operand) for operand in node.operands]
            decisive = operation == "or"
            return decisive if decisive in parts else None if None in parts else not decisive
        if operation == "not":
            return _negated(self.truth(node.operands[0]))
        if operation == "is null":
            return self._value(node.operands[0]) is None
        if operation in COMPARISONS.values():
            return _compare(operation, *map(self._value, node.operands))
        if operation == "name" and isinstance(flag := self._only(node).value, bool | None):
            # A flag that rests on an estimate may have both values in its interval.
            return flag if self._only(node).low == self._only(node).high else None
        raise InputError("--require must be a condition. Compare a figure with something, as in 'used >= 100'.")

    def _only(self, node: Node) -> GateFigure:
        matches = self.figures[node.value]
        name = _written(node.value)
        if len(matches) > 1:
            raise InputError(f"--require: {name} is a list of figures. Use min({name}) or max({name}), or pick one.")
        return matches[0] if matches else GateFigure(name, None, None, None)

    def _value(self, node: Node) -> _Value:
        if node.operation == "value":
            return node.value if isinstance(node.value, str) else _Span(node.value, node.value)
        if node.operation == "name":
            return _known(self._only(node))
        operands = []
        for operand in node.operands:
            spreads = node.operation in ("min", "max") and operand.operation == "name"
            operands += [*map(_known, self.figures[operand.value])] or [None] if spreads else [self._value(operand)]
        if any(isinstance(operand, str) for operand in operands):
            raise InputError("--require does arithmetic on text. Compare text with == or != only.")
        spans = [operand for operand in operands if isinstance(operand, _Span)]
        return _calculate(node.operation, spans) if len(spans) == len(operands) else None


def _known(figure: GateFigure) -> _Value:
    if figure.low is None or figure.high is None:
        return figure.value if isinstance(figure.value, str) else None
    return _Span(figure.low, figure.high)


def _negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _compare(operation: str, left: _Value, right: _Value) -> bool | None:
    if left is None or right is None:
        return None
    if isinstance(left, str) or isinstance(right, str):
        if type(left) is not type(right) or operation not in ("==", "!="):
            raise InputError("--require compares text with a number, or orders text. Use == or != between texts.")
        return (left == right) == (operation == "==")
    if operation in ("==", "!="):
        apart = left.high < right.low or right.high < left.low
        equal = False if apart else True if left.low == left.high == right.low == right.high else None
        return equal if operation == "==" else _negated(equal)
    if operation in (">", "<="):
        left, right = right, left
    less = True if left.high < right.low else False if left.low >= right.high else None
    return less if operation in ("<", ">") else _negated(less)


def _calculate(operation: str, spans: Sequence[_Span]) -> _Span | None:
    first, last = spans[0], spans[-1]
    if operation in ("min", "max"):
        pick = min if operation == "min" else max
        return _Span(pick(span.low for span in spans), pick(span.high for span in spans))
    corners = [(a, b) for a in (first.low, first.high) for b in (last.low, last.high)]
    ends: Mapping[str, Callable[[], list[float]]] = {
        "+": lambda: [a + b for a, b in corners],
        "-": lambda: [a - b for a, b in corners],
        "*": lambda: [a * b for a, b in corners],
        "/": lambda: [math.nan] if last.low <= 0 <= last.high else [a / b for a, b in corners],
        "negate": lambda: [-first.low, -first.high],
        "abs": lambda: [abs(first.low), abs(first.high), max(0, first.low, -first.high)],
    }
    if operation not in ends and operation not in _INCREASING:
        raise InputError(f"--require cannot use '{operation}' as a number. Join conditions with and, or and not.")
    try:
        values = ends[operation]() if operation in ends else [*map(_INCREASING[operation], (first.low, first.high))]
    except (ValueError, OverflowError):
        return None
    return None if any(map(math.isnan, values)) else _Span(min(values), max(values))
