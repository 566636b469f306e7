"""Intervals from declared formulas, which are linear in the unknowns.

Their coefficients may differ between candidates.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice.completeness._bound.inputs import CandidateInputs, Labels
from suffice.completeness._bound.intervals import MISSING, ROUNDING, Intervals
from suffice.completeness._bound.programs import Programs, extremes
from suffice.stats._arrays import Booleans, Floats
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
_NAMED = re.compile(r"\s*(\w[\w .-]*?)\s*:(.*)", re.DOTALL)


@dataclass(frozen=True)
class AffineForm:
    """`constant + weights @ unknowns`. Every array has a row for each candidate, or one for all."""

    constant: Floats
    weights: Floats
    size: Floats
    """The size of the terms that the constant was summed from."""
    is_known: bool

    def plus(self, other: "AffineForm") -> "AffineForm":
        both_known = self.is_known and other.is_known
        return AffineForm(
            self.constant + other.constant, self.weights + other.weights, self.size + other.size, both_known
        )

    def negated(self) -> "AffineForm":
        return AffineForm(-self.constant, -self.weights, self.size, self.is_known)

    def times(self, known: "AffineForm") -> "AffineForm":
        weights = self.weights * known.constant[:, None]
        return AffineForm(self.constant * known.constant, weights, self.size * known.size, self.is_known)


class Formula:
    """The text of a --response or a --constraint."""

    def __init__(self, text: str, option: str, unknowns: Sequence[str], inputs: CandidateInputs) -> None:
        self._text, self._option, self._unknowns, self._inputs = text, option, unknowns, inputs
        self._tree = parse(text, option)
        self.names = {_name(node) for node in self._tree.names()}

    def value(self) -> AffineForm:
        with np.errstate(all="ignore"):
            return self._value(self._tree)

    def at_most_zero(self) -> list[AffineForm]:
        """The condition, as values none of which may exceed zero."""
        with np.errstate(all="ignore"):
            return list(self._at_most_zero(self._tree))

    def _at_most_zero(self, node: Node) -> Iterator[AffineForm]:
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

    def _value(self, node: Node) -> AffineForm:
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
        return AffineForm(result.constant, result.weights, result.size + cancelled, True)

    def _named(self, name: str) -> AffineForm:
        if name in self._unknowns:
            weights = np.array([[float(name == unknown) for unknown in self._unknowns]])
            return AffineForm(np.zeros(1), weights, np.zeros(1), False)
        if name.casefold() in map(str.casefold, self._unknowns):
            raise self._error(f"{quoted(name)} differs from an --unknown only in case. Spell them alike")
        return self._known(self._inputs.column(name, f"{self._option}; if it is not measured, list it in --unknown"))

    def _known(self, values: Floats) -> AffineForm:
        values = np.where(np.isfinite(values), values, np.nan)
        return AffineForm(values, np.zeros((1, len(self._unknowns))), np.abs(values), True)

    def _error(self, problem: str) -> InputError:
        return InputError(f"Cannot use {quoted(self._text, 200)} ({self._option}): {problem}.")


def _name(node: Node) -> str:
    return ".".join(map(str, node.value))


def from_constraints(
    inputs: CandidateInputs, responses: Sequence[str], unknowns: Sequence[str], constraints: Sequence[str]
) -> tuple[Intervals, list[Finding]]:
    unknowns = list(dict.fromkeys(name.strip() for names in unknowns for name in names.split(",") if name.strip()))
    named = dict(map(_name_and_formula, responses))
    if len(named) < len(responses):
        raise InputError("--response repeats a name. Give each its own, as in 'hot: b + h'.")
    if not (unknowns and responses and constraints):
        raise InputError("--response, --unknown and --constraint cannot be empty. Give at least one of each.")
    formulas = [Formula(text, "--response", unknowns, inputs) for text in named.values()]
    conditions = [Formula(text, "--constraint", unknowns, inputs) for text in constraints]
    used = {name for formula in (*formulas, *conditions) for name in formula.names}
    if unused := [name for name in unknowns if name not in used]:
        raise InputError(f"No formula uses {join_names(unused)} (--unknown). Check the spelling.")

    centres, objectives, sizes, is_missing = _stacked([formula.value() for formula in formulas], inputs.count)
    sides = [side for condition in conditions for side in condition.at_most_zero()]
    constants, rows, limit_sizes, is_skipped = _stacked(sides, inputs.count)
    found = extremes(Programs(rows, -constants, limit_sizes), objectives)
    centres = np.where(is_missing, np.nan, centres)
    intervals = Intervals(
        Labels("response", tuple(named)),
        centres + found.low,
        centres + found.high,
        ROUNDING * (sizes + found.sizes),
        np.maximum(found.faults, MISSING * is_missing),
    )
    return intervals, _findings(inputs, unknowns, int(is_skipped.any(axis=1).sum()))


def _name_and_formula(text: str) -> tuple[str, str]:
    match = _NAMED.fullmatch(text)
    return (match[1], match[2]) if match else (text.strip(), text)


def _stacked(values: Sequence[AffineForm], count: int) -> tuple[Floats, Floats, Floats, Booleans]:
    """Constants, weights and sizes by candidate and formula, and where they are undefined and so set to zero."""
    constants = np.stack([np.broadcast_to(value.constant, count) for value in values], axis=1)
    sizes = np.stack([np.broadcast_to(value.size, count) for value in values], axis=1)
    weights = np.stack([np.broadcast_to(value.weights, (count, value.weights.shape[1])) for value in values], axis=1)
    is_undefined = ~(np.isfinite(constants) & np.isfinite(sizes) & np.isfinite(weights).all(axis=2))
    for array in (constants, weights, sizes):
        array[is_undefined] = 0
    return constants, weights, sizes, is_undefined


def _findings(inputs: CandidateInputs, unknowns: Sequence[str], skipped: int) -> list[Finding]:
    findings = []
    if skipped:
        message = (
            f"For {pluralize(skipped, 'candidate')} a constraint has an empty cell or an undefined value. It was left "
            "out there, which can only widen the interval."
        )
        findings.append(Finding("constraint-skipped", message, "warning", {"candidates": skipped}))
    if hidden := [name for name in unknowns if inputs.table is not None and inputs.table.has(name)]:
        message = f"The formulas do not read the table's {join_names(hidden)}, which --unknown names."
        findings.append(Finding("unknown-is-a-column", message))
    return findings
