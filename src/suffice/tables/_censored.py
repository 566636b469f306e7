"""Measurements that are only bounds: '< 0.42' in a cell, or a relation in a column of its own, as ChEMBL has it.

A bound is a limit and a side. The side is 0 for an exact value, 1 for >=, 2 for >, and negative for <= and <.
"""

import re
from collections.abc import Collection

import polars as pl

from suffice.tables._names import RELATION_NAME, matching_name
from suffice.tables._table import Table, table_of

SIDES = {"=": 0, "==": 0, "~": 0, "\u2248": 0, ">=": 1, "=>": 1, "\u2265": 1, ">": 2, ">>": 2}
SIDES |= {"<=": -1, "=<": -1, "\u2264": -1, "<": -2, "<<": -2}
_PREFIX = f"^({'|'.join(sorted(SIDES, key=len, reverse=True))}) *"
_PREVIEW_ROWS = 10_000


def without_relation(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(_PREFIX, "")


def side_in_cell(cells: pl.Expr) -> pl.Expr:
    return _side(cells.str.extract(_PREFIX)).fill_null(0.0)


def relation_sign(cells: pl.Expr) -> pl.Expr:
    """The cells of a relation column, without the quotes that ChEMBL puts around them."""
    return cells.cast(pl.String).str.strip_chars(" '\"")


def side_in_column(cells: pl.Expr) -> pl.Expr:
    return _side(relation_sign(cells)).fill_null(0.0)


def _side(signs: pl.Expr) -> pl.Expr:
    return signs.replace_strict(SIDES, default=None, return_dtype=pl.Float64)


def relation_columns(table: Table) -> dict[str, str]:
    """By the column of values that it qualifies, each column that is named as a relation and holds some."""
    found = {}
    for position, name in enumerate(table.names):
        if (match := RELATION_NAME.fullmatch(name)) and table.dtype(name) in (pl.String, pl.Categorical, pl.Enum):
            signs = table.frame.select(relation_sign(table.raw(name))).drop_nulls().head(_PREVIEW_ROWS).collect()
            if signs.to_series().is_in(list(SIDES)).any() and (values := _qualified(table, position, match)):
                found[values] = name
    return found


def with_unread_bounds(table: Table, names: Collection[str]) -> set[str]:
    """Those of `names` that hold limits, by a relation column which is not among them."""
    found = set()
    # The table's own frame may have been cut down to the columns in use.
    for sheet in {id(home): home for home in map(table.home, names) if home.may_have_relations}.values():
        whole = table_of(sheet, table.reading)
        for name, relation in relation_columns(whole).items():
            has_bounds = whole.frame.select((side_in_column(whole.raw(relation)) != 0).any())
            if name in names and relation not in names and has_bounds.collect().item():
                found.add(name)
    return found


def _qualified(table: Table, position: int, match: re.Match[str]) -> str | None:
    """The column that shares the relation's name, or else the one that follows it, or else the one before."""
    stem = match[1] or match[2] or ""
    for candidate in filter(None, (f"{stem} value".strip(), stem)):
        if places := matching_name(candidate, table.names):
            return table.names[places[0]]
    neighbours = [*table.names[position + 1 : position + 2], *table.names[max(0, position - 1) : position]]
    return next((name for name in neighbours if _holds_numbers(table, name)), None)


def _holds_numbers(table: Table, name: str) -> bool:
    if table.dtype(name) != pl.String:
        return table.dtype(name).is_numeric()
    numerals = table.raw(name).str.contains(r"^\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*$")
    return bool(table.frame.head(_PREVIEW_ROWS).select(numerals.mean() > 0.5).collect().item())
