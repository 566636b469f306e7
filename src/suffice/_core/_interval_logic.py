"""The truth of a condition on figures that are known only to lie in intervals or sets."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from suffice._base._errors import InputError
from suffice._core._figures import FigurePath
from suffice.tables._syntax import COMPARISONS, Node

_INCREASING: dict[str, Callable[[float], float]] = {"sqrt": math.sqrt, "exp": math.exp, "ln": math.log}


@dataclass(frozen=True)
class Span:
    low: float
    high: float


Known = Span | frozenset[str] | None
"""A number known to lie in a span, text known to be one of several, or nothing known."""


@dataclass(frozen=True)
class Operand:
    value: Any
    """As reported."""
    known: Known
    is_void: bool = False
    """It rests on a broken assumption, so even whether there is one says nothing."""


def written_path(path: FigurePath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


@dataclass(frozen=True)
class Judge:
    """Three-valued logic over interval arithmetic. None is 'cannot tell'."""

    figures: Mapping[FigurePath, Sequence[Operand]]

    def truth(self, node: Node) -> bool | None:
        operation = node.operation
        if operation in ("and", "or"):
            parts = [self.truth(operand) for operand in node.operands]
            decisive = operation == "or"
            return decisive if decisive in parts else None if None in parts else not decisive
        if operation == "not":
            return _negated(self.truth(node.operands[0]))
        if operation == "is null":
            subject = node.operands[0]
            if any(operand.is_void for name in subject.names() for operand in self.figures[name.value]):
                return None
            return self._only(subject).value is None if subject.operation == "name" else self._is_null(subject)
        if operation in COMPARISONS.values():
            return _compare(operation, *map(self._value, node.operands))
        if operation == "name" and isinstance(flag := self._only(node).value, bool | None):
            # A flag that rests on an estimate may have both values in its interval.
            return None if flag is None else _compare("!=", self._only(node).known, Span(0, 0))
        raise InputError("--require must be a condition. Compare a figure with something, as in 'used >= 100'.")

    def _is_null(self, node: Node) -> bool | None:
        """Of a calculation. One that is merely not known may well have a value."""
        if any(operand.value is None for name in node.names() for operand in self.figures[name.value]):
            return True
        return None if self._value(node) is None else False

    def _only(self, node: Node) -> Operand:
        matches = self.figures[node.value]
        name = written_path(node.value)
        if len(matches) > 1:
            raise InputError(f"--require: {name} is a list of figures. Use min({name}) or max({name}), or pick one.")
        return matches[0] if matches else Operand(None, None)

    def _value(self, node: Node) -> Known:
        if node.operation == "value":
            return frozenset([node.value]) if isinstance(node.value, str) else Span(node.value, node.value)
        if node.operation == "name":
            return self._only(node).known
        operands: list[Known] = []
        for operand in node.operands:
            if node.operation in ("min", "max") and operand.operation == "name":
                operands += [figure.known for figure in self.figures[operand.value]] or [None]
            else:
                operands.append(self._value(operand))
        if any(isinstance(operand, frozenset) for operand in operands):
            raise InputError("--require does arithmetic on text. Compare text with == or != only.")
        spans = [operand for operand in operands if isinstance(operand, Span)]
        return _calculate(node.operation, spans) if len(spans) == len(operands) else None


def _negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _compare(operation: str, left: Known, right: Known) -> bool | None:
    if left is None or right is None:
        return None
    if isinstance(left, frozenset) or isinstance(right, frozenset):
        if not (isinstance(left, frozenset) and isinstance(right, frozenset)) or operation not in ("==", "!="):
            raise InputError("--require compares text with a number, or orders text. Use == or != between texts.")
        equal = False if left.isdisjoint(right) else True if len(left | right) == 1 else None
        return equal if operation == "==" else _negated(equal)
    if operation in ("==", "!="):
        apart = left.high < right.low or right.high < left.low
        equal = False if apart else True if left.low == left.high == right.low == right.high else None
        return equal if operation == "==" else _negated(equal)
    if operation in (">", "<="):
        left, right = right, left
    less = True if left.high < right.low else False if left.low >= right.high else None
    return less if operation in ("<", ">") else _negated(less)


def _calculate(operation: str, spans: Sequence[Span]) -> Span | None:
    first, last = spans[0], spans[-1]
    if operation in ("min", "max"):
        pick = min if operation == "min" else max
        return Span(pick(span.low for span in spans), pick(span.high for span in spans))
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
    return None if any(map(math.isnan, values)) else Span(min(values), max(values))
