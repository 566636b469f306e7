"""Formulas that are linear in the unknowns, with coefficients that may differ between candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.completeness._bound.inputs import Inputs
from suffice.stats._arrays import Floats
from suffice.tables._syntax import Node, parse

_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
_NOT_LINEAR = "it is not linear in the unknowns. Name the nonlinear term as a new unknown, and constrain that"


@dataclass(frozen=True)
class Linear:
    """`constant + weights @ unknowns`. Every array has a row for each candidate, or one for all."""

    constant: Floats
    weights: Floats
    size: Floats
    """The size of the terms that the constant was summed from."""
    is_known: bool

    def plus(self, other: "Linear") -> "Linear":
        both_known = self.is_known and other.is_known
        return Linear(self.constant + other.constant, self.weights + other.weights, self.size + other.size, both_known)

    def negated(self) -> "Linear":
        return Linear(-self.constant, -self.weights, self.size, self.is_known)

    def times(self, known: "Linear") -> "Linear":
        weights = self.weights * known.constant[:, None]
        return Linear(self.constant * known.constant, weights, self.size * known.size, self.is_known)


class Formula:
    """The text of a --response or a --constraint."""

    def __init__(self, text: str, option: str, unknowns: Sequence[str], inputs: Inputs) -> None:
        self._text, self._option, self._unknowns, self._inputs = text, option, unknowns, inputs
        self._tree = parse(text, option)
        self.names = {_name(node) for node in self._tree.names()}

    def value(self) -> Linear:
        with np.errstate(all="ignore"):
            return self._value(self._tree)

    def at_most_zero(self) -> list[Linear]:
        """The condition, as values none of which may exceed zero."""
        with np.errstate(all="ignore"):
            return list(self._at_most_zero(self._tree))

    def _at_most_zero(self, node: Node) -> Iterator[Linear]:
        if node.operation == "and":
            for operand in node.operands:
                yield from self._at_most_zero(operand)
            return
        if node.operation not in ("<", "<=", "==", ">=", ">"):
            raise self._error("it must compare with <=, >= or ==, and join comparisons only with and")
        left, right = node.operands
        orders = {"<": [(left, right)], ">": [(right, left)], "=": [(left, right), (right, left)]}[node.operation[0]]
        for small, large in orders:
            limit = self._value(large).negated()
            if small.operation == "abs":
                inner = self._value(small.operands[0])
                yield from (inner.plus(limit), inner.negated().plus(limit))
            else:
                yield self._value(small).plus(limit)

    def _value(self, node: Node) -> Linear:
        operation = node.operation
        if operation == "name":
            return self._named(_name(node))
        if operation == "value" and isinstance(node.value, float):
            return self._known(np.array([node.value]))
        if operation not in ("+", "-", "*", "/", "negate", *_FUNCTIONS):
            raise self._error("only numbers, names, + - * /, abs, sqrt, exp, ln, min and max make a value")
        terms = [self._value(operand) for operand in node.operands]
        first, last = terms[0], terms[-1]
        if operation == "negate":
            return first.negated()
        if operation in ("+", "-"):
            return first.plus(last if operation == "+" else last.negated())
        if operation == "*" and (first.is_known or last.is_known):
            return first.times(last) if last.is_known else last.times(first)
        if operation == "/" and last.is_known:
            return first.times(self._known(1 / last.constant))
        if not all(term.is_known for term in terms):
            raise self._error(_NOT_LINEAR)
        result = self._known(_FUNCTIONS[operation](*(term.constant for term in terms)))
        cancelled = reduce(np.maximum, [term.size - np.abs(term.constant) for term in terms])
        return Linear(result.constant, result.weights, result.size + cancelled, True)

    def _named(self, name: str) -> Linear:
        if name in self._unknowns:
            weights = np.array([[float(name == unknown) for unknown in self._unknowns]])
            return Linear(np.zeros(1), weights, np.zeros(1), False)
        if name.casefold() in map(str.casefold, self._unknowns):
            raise self._error(f"{quoted(name)} differs from an --unknown only in case. Spell them alike")
        return self._known(self._inputs.column(name, f"{self._option}; if it is not measured, list it in --unknown"))

    def _known(self, values: Floats) -> Linear:
        values = np.where(np.isfinite(values), values, np.nan)
        return Linear(values, np.zeros((1, len(self._unknowns))), np.abs(values), True)

    def _error(self, problem: str) -> InputError:
        return InputError(f"Cannot use {quoted(self._text, 200)} ({self._option}): {problem}.")


def _name(node: Node) -> str:
    return ".".join(map(str, node.value))
