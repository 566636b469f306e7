"""Expressions over a table's columns. They compile to Narwhals, and so to any engine."""

import operator
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import narwhals as nw
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.tables import _censored
from suffice.tables._columns import PLACEHOLDERS, Column, typed_columns
from suffice.tables._numbers import TRUTH_WORDS
from suffice.tables._syntax import Node, parse
from suffice.tables._table import Table

Type = Literal["number", "text", "truth"]
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[..., nw.Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda top, bottom: nw.when(bottom != 0).then(top / bottom),
    "negate": lambda value: value * -1,
    "abs": lambda value: value.abs(),
    "sqrt": lambda value: value.sqrt(),
    "exp": lambda value: value.exp(),
    "ln": lambda value: value.log(),
}


@dataclass(frozen=True)
class _Term:
    values: nw.Expr
    type: Type
    column: Column | None = None
    literal: Any = None
    side: nw.Expr | None = None
    """If `values` may be only limits: on which side the truth lies, as in `_censored`; null if on either."""

    @property
    def exact(self) -> nw.Expr:
        return self.values if self.side is None else nw.when(self.side == 0).then(self.values)


class Expression:
    """An expression whose names have been found in a table."""

    def __init__(self, text: str, table: Table, option: str) -> None:
        self.text, self._option = text, option
        self._tree = parse(text, option)
        self._names = {node.value: self._find(node, table) for node in self._tree.names()}
        self._named = list(dict.fromkeys(self._names.values()))
        if not self._named:
            raise self._error("it names no column")
        # An expression that names the relation deals with it in its own way.
        self._relations = {
            name: relation
            for name, relation in _censored.relation_columns(table).items()
            if name in self._named and relation not in self._named
        }
        self.columns = [*self._named, *self._relations.values()]

    def bind(self, table: Table) -> "Bound":
        """Type the columns that it reads, and check the operations against those types."""
        lenient = self._compared_with_words()
        typed = typed_columns(table, self._named, lenient=lenient, censored=self._named)
        numeric = self._used_as_numbers() - lenient
        typed = [_as_bounds(column, table) if column.name in numeric else column for column in typed]
        columns = [self._with_relation(column, table) for column in typed]
        inputs = [column.bounds[0] if column.bounds else column for column in columns]
        by_name = {}
        for position, column in enumerate(columns):
            side = nw.col(f"x{len(inputs)}").fill_null(0.0) if column.bounds else None
            inputs += column.bounds[1:] if column.bounds else ()
            by_name[column.name] = _Term(nw.col(f"x{position}"), column.kind, column, side=side)
        compiler = _Compiler(self, table, {path: by_name[name] for path, name in self._names.items()})
        term = compiler.term(self._tree)
        return Bound(columns, inputs, term.exact, term.type, tuple(compiler.steps))

    def _with_relation(self, column: Column, table: Table) -> Column:
        """The column with the bounds that its relation column gives it, and the note that suits an expression."""
        if column.bounds is None and column.kind == "number" and (relation := self._relations.get(column.name)):
            cells = table.raw(relation)
            seen = table.frame.select(raw=cells.cast(pl.String), sign=_censored.relation_sign(cells)).unique().collect()
            odd = seen.filter(~pl.col("sign").is_in([*_censored.SIDES, *PLACEHOLDERS, *table.reading.na]))
            if odd.height:
                raise InputError(
                    f"{table.place(relation, odd['raw'].to_list())} is no relation, such as =, < or >=. Correct the "
                    f"cell, or rename the column if it does not qualify {quoted(column.name)}."
                )
            if any(map(_censored.SIDES.get, seen["sign"])):
                side = Column(relation, "number", _censored.side_in_column(cells))
                column = replace(column, values=pl.when(side.values == 0).then(column.values), bounds=(column, side))
        if column.bounds is None:
            return column
        return replace(column, notes=(*(note for note in column.notes if note != "bounds-as-empty"), "censored"))

    def _used_as_numbers(self) -> set[str]:
        """Columns that are ordered, computed with, or compared with something other than a column."""
        return {
            self._names[operand.value]
            for node in self._tree.walk()
            if node.operation not in ("case", "is null")
            and not (node.operation in ("==", "!=") and all(part.operation == "name" for part in node.operands))
            for operand in node.operands
            if operand.operation == "name"
        }

    def _compared_with_words(self) -> set[str]:
        """Columns that may mix numbers and words, since the expression looks for a word in them."""
        return {
            self._names[operand.value]
            for node in self._tree.walk()
            if node.operation in ("==", "!=")
            and any(operand.operation == "value" and isinstance(operand.value, str) for operand in node.operands)
            for operand in node.operands
            if operand.operation == "name"
        }

    def _find(self, node: Node, table: Table) -> str:
        name = ".".join(map(str, node.value))
        try:
            return table.resolve(name, self._option)
        except InputError as error:
            if table.has(name):
                raise
            longer = [known for known in table.names if known.startswith(name) and known in self.text]
            if longer:
                raise self._error(f'the name {longer[-1]} needs double quotes: "{longer[-1]}"') from None
            if name.lower() in ("none", "nan", "na"):
                raise InputError(f"{error} To test for an empty cell, write: x is null.") from None
            if any(n.operation in ("==", "!=") and n.operands[1] is node for n in self._tree.walk()):
                raise InputError(f"{error} If {name} is a value, put it in single quotes: '{name}'.") from None
            raise

    def _error(self, problem: str) -> InputError:
        return InputError(f"Cannot use the expression {quoted(self.text, 200)} ({self._option}): {problem}.")


@dataclass(frozen=True)
class Bound:
    """An expression that is ready to be computed. It is null wherever empty cells leave it open."""

    columns: list[Column]
    inputs: list[Column]
    """What it is computed from, as x0, x1, ...: each column or its limits, and then the sides of those."""
    _values: nw.Expr
    type: Type
    _steps: tuple[tuple[str, nw.Expr], ...] = ()

    def add_to(self, frame: pl.LazyFrame, name: str) -> pl.LazyFrame:
        inputs = {
            f"x{position}": column.values.cast(pl.Float64) if column.kind == "number" else column.values
            for position, column in enumerate(self.inputs)
        }
        computed = nw.from_native(frame.with_columns(**inputs))
        for step, values in (*self._steps, (name, self._values)):
            computed = computed.with_columns(values.alias(step))
        return computed.to_native().drop(*inputs, *(step for step, _ in self._steps))


def _as_bounds(column: Column, table: Table) -> Column:
    """A column that is mostly bounds looks like categories, until it is used as numbers."""
    if column.kind == "text":
        with suppress(InputError):
            [retyped] = typed_columns(table, [column.name], numbers=[column.name], censored=[column.name])
            return retyped if retyped.bounds else column
    return column


def _side_of_sum(left: nw.Expr, right: nw.Expr) -> nw.Expr:
    """Null if one is bounded above and the other below."""
    return nw.when(left * right >= 0).then(nw.when(left.abs() > right.abs()).then(left).otherwise(right))


def _side_of_product(side: nw.Expr, factor: nw.Expr) -> nw.Expr:
    """For an exact factor."""
    return nw.when(factor > 0).then(side).otherwise(nw.when(factor < 0).then(side * -1).otherwise(side * 0))


def _settled(operation: str, left: nw.Expr, right: nw.Expr, side: nw.Expr, exact: nw.Expr) -> nw.Expr:
    """A comparison of limits, given the side of their difference and its outcome for exact values."""
    above = (side > 0) & ((left > right) | ((left == right) & ((side > 1) | (operation in (">=", "<")))))
    below = (side < 0) & ((left < right) | ((left == right) & ((side < -1) | (operation in ("<=", ">")))))
    if_above, if_below = nw.lit(operation in (">", ">=", "!=")), nw.lit(operation in ("<", "<=", "!="))
    bounded = nw.when(above).then(if_above).otherwise(nw.when(below).then(if_below))
    return nw.when(side == 0).then(exact).otherwise(bounded)


def _folded(combine: Callable[[nw.Expr, nw.Expr], nw.Expr], parts: Sequence[nw.Expr]) -> nw.Expr:
    """Combine by halves, so that a long list makes a shallow tree."""
    half = len(parts) // 2
    return combine(_folded(combine, parts[:half]), _folded(combine, parts[half:])) if half else parts[0]


@dataclass(frozen=True)
class _Compiler:
    expression: Expression
    table: Table
    names: Mapping[Any, _Term]
    steps: list[tuple[str, nw.Expr]] = field(default_factory=list)
    _operands: dict[int, _Term] = field(default_factory=dict)

    def term(self, node: Node) -> _Term:
        operation = node.operation
        if operation == "name":
            return self.names[node.value]
        if operation == "value":
            types: dict[type, Type] = {bool: "truth", float: "number", str: "text"}
            value = unicodedata.normalize("NFC", node.value) if isinstance(node.value, str) else node.value
            return _Term(nw.lit(value), types[type(value)], literal=value)
        if operation in ("and", "or"):
            conditions = [self._truth(self.term(operand)) for operand in node.operands]
            return _Term(_folded(operator.and_ if operation == "and" else operator.or_, conditions), "truth")
        terms = [self._operand(operand) for operand in node.operands]
        if operation in _COMPARE:
            return _Term(self._comparison(operation, *terms), "truth")
        if operation == "not":
            return _Term(~self._truth(terms[0]), "truth")
        if operation == "is null":
            return _Term(terms[0].values.is_null(), "truth")
        if operation == "case":
            return self._case(terms)
        numbers = [self._number(term) for term in terms]
        return _Term(self._arithmetic(operation, numbers), "number", side=self._side(operation, terms, numbers))

    def _comparison(self, operation: str, left: _Term, right: _Term) -> nw.Expr:
        values = self._comparable(left, right)
        exact = _COMPARE[operation](*values)
        side = self._side("-", [left, right], values)
        return exact if side is None else _settled(operation, *values, side, exact)

    def _side(self, operation: str, terms: Sequence[_Term], numbers: Sequence[nw.Expr]) -> nw.Expr | None:
        """Which way a result lies from the same operation on the limits."""
        if all(term.side is None for term in terms):
            return None
        zero = self._stored(nw.lit(0.0))
        first, *others = sides = [zero if term.side is None else term.side for term in terms]
        if operation in ("+", "-"):
            side = _side_of_sum(first, others[0] if operation == "+" else others[0] * -1)
        elif operation in ("*", "/"):
            factors = [self._stored(number) for number in numbers]
            side = nw.when(others[0] == 0).then(_side_of_product(first, factors[1]))
            if operation == "*":
                swapped = nw.when(first == 0).then(_side_of_product(others[0], factors[0]))
                side = nw.when(others[0] == 0).then(side).otherwise(swapped)
        elif operation in ("sqrt", "exp", "ln", "negate"):
            side = first * (-1 if operation == "negate" else 1)
        else:
            side = nw.when(_folded(operator.and_, [side == 0 for side in sides])).then(zero)
        return self._stored(side)

    def _operand(self, node: Node) -> _Term:
        if id(node) not in self._operands:
            term = self.term(node)
            if node.operation == "negate" and isinstance(number := node.operands[0].value, float):
                term = _Term(nw.lit(-number), "number", literal=-number)
            elif node.operands:
                term = replace(term, values=self._stored(term.values))
            self._operands[id(node)] = term
        return self._operands[id(node)]

    def _stored(self, values: nw.Expr) -> nw.Expr:
        """A step in a column of its own. Operations mention an operand twice, so nesting would double each time."""
        self.steps.append((f"step{len(self.steps)}", values))
        return nw.col(self.steps[-1][0])

    def _arithmetic(self, operation: str, numbers: list[nw.Expr]) -> nw.Expr:
        if operation in _ARITHMETIC:
            # NaN > 1 is true on most engines, so what is undefined has to become null.
            return _ARITHMETIC[operation](*numbers).fill_nan(None) + 0.0
        if len(numbers) < 2:
            raise self.expression._error(f"{operation} needs two or more values, as in {operation}(a, b)")
        extreme = nw.min_horizontal(numbers) if operation == "min" else nw.max_horizontal(numbers)
        return nw.when(_folded(operator.and_, [~number.is_null() for number in numbers])).then(extreme)

    def _case(self, terms: list[_Term]) -> _Term:
        outcomes = terms[1::2] + (terms[-1:] if len(terms) % 2 else [])
        if len({outcome.type for outcome in outcomes}) > 1:
            raise self.expression._error("the outcomes of case must be all text or all numbers")
        values = terms[-1].exact if len(terms) % 2 else None
        for condition, outcome in reversed(list(zip(terms[::2], terms[1::2], strict=False))):
            holds = self._truth(condition)
            # Unlike SQL's, an unknown condition does not fall through to the next branch.
            chosen = nw.when(holds).then(outcome.exact).otherwise(values)
            values = self._stored(nw.when(~holds.is_null()).then(chosen))
        assert values is not None
        return _Term(values, outcomes[0].type)

    def _comparable(self, left: _Term, right: _Term) -> tuple[nw.Expr, nw.Expr]:
        if left.type == right.type == "text":
            return left.values, right.values
        return self._number(left), self._number(right)

    def _number(self, term: _Term) -> nw.Expr:
        if term.type != "text":
            return term.values.cast(nw.Float64)
        if term.column is not None:
            typed_columns(self.table, [term.column.name], numbers=[term.column.name])
            return term.values.cast(nw.Float64)  # Numerals such as 007 pass the check above.
        if isinstance(term.literal, str) and term.literal.lower() in TRUTH_WORDS:
            return nw.lit(float(TRUTH_WORDS[term.literal.lower()]))
        what = "text" if term.literal is None else f"the text {quoted(term.literal)}"
        raise self.expression._error(f"{what} is used as a number. Write numbers without quotes")

    def _truth(self, term: _Term) -> nw.Expr:
        if term.type == "truth":
            return term.values
        if term.column is not None and term.type == "number" and term.side is None:
            others = self.table.frame.select((~term.column.values.cast(pl.Float64).is_in([0.0, 1.0])).any())
            if not others.collect().item():
                return term.values != 0
        what = "a value" if term.column is None else quoted(term.column.name)
        raise self.expression._error(f"{what} is not a condition. Compare it with something, as in x > 0")
