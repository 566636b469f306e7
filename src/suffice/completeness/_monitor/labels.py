"""Measured actions and recorded decisions, matched with a certificate's actions however they are spelled."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import format_value, quoted
from suffice.completeness._action import ACTION, MOST_DISCRETE_VALUES, ActionSpec
from suffice.completeness._risks import action_code
from suffice.tables._columns import PLACEHOLDERS, PLACEHOLDERS_AMONG_NUMBERS, TRUTH_WORDS, as_text, typed_columns
from suffice.tables._table import Table

UNKNOWN = -2


def with_action(table: Table, text: str, actions: Sequence[Any]) -> pl.LazyFrame:
    """The table's frame with the measured action, null where there is none yet."""
    spec = ActionSpec(text, table)
    if spec.columns == [spec.text]:
        return table.frame.with_columns(label_cells(table, spec.text, actions).alias(ACTION))
    # An expression cannot be typed from columns that are still empty.
    filled = pl.any_horizontal(False, *(as_text(table, name).is_not_null() for name in spec.columns))
    if not table.frame.select(filled.any()).collect().item():
        return table.frame.with_columns(pl.lit(None, pl.String).alias(ACTION))
    return spec.bind(table).add_to(table.frame)


def label_cells(table: Table, name: str, actions: Sequence[Any]) -> pl.Expr:
    """A column of actions. The certificate says whether they are words, as a few outcomes cannot."""
    empties = set(PLACEHOLDERS)
    if not any(isinstance(action, str) and action.lower() not in TRUTH_WORDS for action in actions):
        column = typed_columns(table, [name], lenient=[name])[0]
        if column.kind == "number":
            return column.values
        empties |= set(PLACEHOLDERS_AMONG_NUMBERS)
    cells = as_text(table, name).str.normalize("NFC")
    return pl.when(~cells.is_in(sorted(empties - set(actions)))).then(cells)


def codes_of(values: pl.Series, actions: Sequence[Any]) -> pl.Series:
    """Each value's position among the actions: UNKNOWN if it is none of them, null if it is empty."""

    def code(value: Any) -> int:
        try:
            return action_code(format_value(value), actions, "--action")
        except InputError:
            return UNKNOWN

    seen = values.drop_nulls().unique()
    if seen.is_empty():
        return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    return values.replace_strict(seen, [code(value) for value in seen], default=None, return_dtype=pl.Int64)


def check_is_action(values: pl.Series, actions: Sequence[Any], table: str, text: str) -> None:
    if (count := values.drop_nulls().n_unique()) > len(actions) + MOST_DISCRETE_VALUES:
        raise InputError(
            f"{table}: the action {quoted(text)} has {count:,} different values, but the certificate has "
            f"{len(actions):,}. Give --action the column or expression that turns the measurement into one of those."
        )
