"""The action that each candidate needs: a column or an expression."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, pluralize, quoted
from suffice.tables._columns import MOST_DISCRETE_VALUES, Column, typed_columns
from suffice.tables._table import Table

if TYPE_CHECKING:
    from suffice.tables._expression import Bound

ACTION = "action"
UNSETTLED = "bounds-unsettled"
_MOST_ACTIONS = 10_000
_OPERATORS = re.compile(r"""[<>=!()"'+/&|]|\s[*-]\s|\b(and|or|not|is|in|between|case)\s""", re.IGNORECASE)


@dataclass(frozen=True)
class Action:
    """The action, typed and ready to be computed."""

    text: str
    columns: list[Column]
    expression: "Bound | None" = None

    def add_to(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        if self.expression is None:
            return frame.with_columns(self.columns[0].values.alias(ACTION))
        return self.expression.add_to(frame, ACTION)

    def label(self, value: Any) -> Any:
        """One of its values as the user knows it."""
        column = self.columns[0] if self.expression is None else Column(self.text, "number", pl.col(ACTION))
        return column.label(value)

    def unsettled(self, table: Table) -> list[Finding]:
        """A count of the rows whose action is unknown because a measurement is only a bound."""
        bounds = [column.bounds for column in self.columns if column.bounds]
        if not bounds:
            return []
        is_bound = pl.any_horizontal(limit.values.is_not_null() & (side.values != 0) for limit, side in bounds)
        left_open = self.add_to(table.frame).filter(is_bound & pl.col(ACTION).is_null())
        if not (rows := left_open.select(table.weight).collect().item()):
            return []
        names = join_names(list(dict.fromkeys(quoted(column.name) for pair in bounds for column in pair)))
        message = (
            f"In {pluralize(rows, 'row')}, the bound in {names} does not settle {self.text}. They are dropped, and the "
            "result does not speak for them. Choose a threshold inside the measured range, or measure them again."
        )
        return [Finding(UNSETTLED, message, "warning", {"rows": rows})]

    def check_values(self, values: Sequence[Any], table: str) -> None:
        """Refuse an action that leaves nothing to decide, or that is a measurement."""
        name = f"{table}: the action {quoted(self.text)}"
        if not values:
            raise InputError(f"{name} is empty in every row. Give rows whose action is known.")
        if len(values) == 1:
            raise InputError(
                f"{name} has a single value, {quoted(format_value(self.label(values[0])))}, in all usable rows, so "
                "there is nothing to decide. Give rows with at least two values, or change the action."
            )
        if any(isinstance(value, float) and math.isinf(value) for value in values):
            raise InputError(f"{name} is infinite in some rows. Correct them, or declare the value empty with --na.")
        is_measured = any(isinstance(value, float) and not value.is_integer() for value in values)
        if len(values) > (MOST_DISCRETE_VALUES if is_measured else _MOST_ACTIONS):
            column = self.text if self.expression or self.text.isidentifier() else f'"{self.text}"'
            raise InputError(
                f"{name} has {len(values):,} different values: it is a continuous measurement or an id, not a "
                f"decision. Turn it into one with a threshold, as in --action '{column} > 0'."
            )


class ActionSpec:
    """An action whose columns have been found, but not yet read."""

    def __init__(self, text: str, table: Table) -> None:
        self._expression = None
        if table.has(text) or not _OPERATORS.search(text):
            self.text = table.one([text], "--action")
            self.columns = [self.text]
        else:
            from suffice.tables._expression import Expression

            self._expression = Expression(text, table, "--action")
            self.text, self.columns = text, self._expression.columns

    def bind(self, table: Table) -> Action:
        if self._expression is None:
            return Action(self.text, typed_columns(table, self.columns))
        bound = self._expression.bind(table)
        return Action(self.text, bound.columns, bound)
