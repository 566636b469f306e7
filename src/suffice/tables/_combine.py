"""Several tables as one: joined on their ids, or stacked."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice._base._row_counts import RowCounts
from suffice.tables._columns import as_text, is_flat
from suffice.tables._names import NameIndex, split_list, unused_name
from suffice.tables._table import LINE, RawTable, Table, alias

KEY = "key"
_MOST_IDS_CHECKED = 2_000_000
_LOOKS_LIKE_ID = re.compile(r"(.*[ _.-])?id|[a-z]{1,2}id", re.IGNORECASE)


def id_text(table: Table, names: Sequence[str]) -> pl.Expr:
    """Each row's id as text. An id of several columns joins them with ' / '."""
    return pl.concat_str([as_text(table, name) for name in names], separator=" / ")


def likely_id(table: Table, taken: Sequence[str]) -> tuple[str, ...]:
    """The column that is plainly the id, if there is one and no option has another use for it."""
    in_use = set(taken)
    names = [name for name in table.names if _LOOKS_LIKE_ID.fullmatch(name) and name not in in_use]
    names = names or [name for name in table.index if name not in in_use]
    if len(names) != 1 or not is_flat(table.dtype(names[0])):
        return ()
    ids = table.frame.select(id_text(table, names)).head(10_000).collect().to_series()
    return tuple(names) if ids.is_unique().all() and not ids.has_nulls() else ()


def with_ids(table: Table, patterns: Sequence[str]) -> Table:
    """A table with its id columns set, and a warning if ids repeat."""
    table = replace(table, ids=tuple(table.select(patterns, "--id")))
    ids = _keyed(table).select(KEY).head(_MOST_IDS_CHECKED).collect()[KEY]
    repeats = ids.filter(ids.is_not_null() & ~ids.is_first_distinct())
    if repeats.is_empty():
        return table
    among = f" among the first {ids.len():,}" if ids.len() == _MOST_IDS_CHECKED else ""
    message = (
        f"{table.name} has {pluralize(repeats.len(), 'row')}{among} with a repeated id. Each counts as a row of its "
        "own. Remove duplicates, or add a column to --id."
    )
    finding = Finding("repeated-ids", message, "warning", {"rows": repeats.len()}, _examples(repeats))
    return replace(table, findings=(*table.findings, finding))


def joined(tables: Sequence[Table], patterns: Sequence[str], every_row: bool) -> Table:
    """Join on ids, in the order of the first table. Only that one may repeat an id."""
    first, *others = _identified(tables, patterns)
    names, column_origins = list(first.names), list(first.column_origins)
    frame = _keyed(first).drop("line", strict=False)
    for table in others:
        _check_unique(table)
        positions = [position for position, name in enumerate(table.names) if name not in table.ids]
        cells = [pl.col(alias(old)).alias(alias(new)) for new, old in enumerate(positions, len(names))]
        how: Literal["left", "inner"] = "left" if every_row else "inner"
        frame = frame.join(_keyed(table).select(KEY, *cells), on=KEY, how=how, maintain_order="left")
        names += [table.names[position] for position in positions]
        column_origins += [table.column_origins[position] for position in positions]
    names, renamed = _told_apart(names, column_origins, first.ids)
    unmatched, warning = _unmatched([first, *others], every_row)
    dropped = RowCounts({"id is not in every table": unmatched}, *(table.dropped for table in tables))
    findings = (*(finding for table in [first, *others] for finding in table.findings), *renamed, *warning)
    title = join_names([table.name for table in tables], 3)
    rows = frame.drop(KEY).collect().lazy()
    return Table(title, tuple(names), rows, tuple(column_origins), first.reading, first.ids, findings, dropped)


def _identified(tables: Sequence[Table], patterns: Sequence[str]) -> list[Table]:
    """Each table with its own id columns: `--id jid,id` serves files that call the id differently."""
    wanted = split_list(patterns, tables[0].names)
    found = [[name for name in wanted if table.has(name)] for table in tables]
    are_alternatives = all(len(names) == len(found[0]) > 0 for names in found)
    if are_alternatives and {name for names in found for name in names} == set(wanted):
        return [with_ids(table, names) for table, names in zip(tables, found, strict=True)]
    try:
        return [with_ids(table, wanted) for table in tables]
    except InputError as error:
        raise InputError(f"{error} If the tables call their ids differently, list each name: --id a,b.") from None


def _keyed(table: Table) -> pl.LazyFrame:
    return table.frame.with_columns(id_text(table, table.ids).alias(KEY))


def _examples(ids: pl.Series) -> tuple[str, ...]:
    return tuple(repr(value) for value in ids.drop_nulls().unique().sort().head(3))


def _check_unique(table: Table) -> None:
    ids = _keyed(table).select(KEY).collect()[KEY].drop_nulls()
    if (repeats := ids.filter(~ids.is_first_distinct())).len():
        raise InputError(
            f"{table.name} has {pluralize(repeats.len(), 'row')} with a repeated id, such as "
            f"{join_names(_examples(repeats))}, so the join is ambiguous. Remove the duplicates, or give --id the "
            "columns that identify a row together, as in --id model,size."
        )


def _told_apart(
    names: Sequence[str], column_origins: Sequence[tuple[RawTable, int]], ids: Sequence[str]
) -> tuple[list[str], list[Finding]]:
    """Put the file's name before any column name that several files use."""
    sheets = list({id(sheet): sheet for sheet, _ in column_origins}.values())
    stems: dict[int, str] = {}
    for sheet in sheets:
        stem = re.sub(r"(\.(csv|tsv|txt|jsonl?|parquet|xlsx|gz|zip))+$", "", Path(sheet.name).name, flags=re.I)
        stems[id(sheet)] = unused_name(stem.replace("table ", "table"), list(stems.values()))
    indexes = [NameIndex(sheet.names) for sheet in sheets]
    users = {name: sum(bool(index.matching(name)) for index in indexes) for name in set(names)}
    distinct = [
        f"{stems[id(sheet)]}.{name}" if name and users[name] > 1 and name not in ids else name
        for name, (sheet, _) in zip(names, column_origins, strict=True)
    ]
    changed = [new for new, old in zip(distinct, names, strict=True) if new != old]
    message = f"Columns that several tables share are named after their table: {join_names(changed, 4)}."
    return distinct, [Finding("renamed-columns", message)] if changed else []


def _unmatched(tables: Sequence[Table], every_row: bool) -> tuple[int, list[Finding]]:
    """How many rows the join leaves out, and the warning."""
    ids = [_keyed(table).select(KEY).collect()[KEY] for table in tables]
    shared = ids[0].drop_nulls().unique()
    for other in ids[1:]:
        shared = shared.filter(shared.is_in(other.implode()))
    if shared.is_empty():
        samples = "; ".join(f"{t.name} has {join_names(_examples(i))}" for t, i in zip(tables, ids, strict=True))
        raise InputError(
            f"No id is in every table: {samples}. Check --id. To stack parts of one table, give them as one "
            "quoted glob."
        )
    lone = [keys.filter(~keys.is_in(shared.implode()).fill_null(False)) for keys in ids]
    later = pl.concat(lone[1:])
    only_later = later.filter(~later.is_in(ids[0].implode())).n_unique() + later.null_count()
    counts = [f"{keys.len():,} in {table.name}" for table, keys in zip(tables, lone, strict=True) if keys.len()]
    fate = "Those of the first table were kept, with empty cells" if every_row else "They were left out"
    message = f"Some rows have an id that is not in every table (unmatched): {join_names(counts)}. {fate}."
    details = {"rows": [keys.len() for keys in lone]}
    warning = [Finding("unmatched-ids", message, "warning", details, _examples(pl.concat(lone)))] if counts else []
    return only_later + (0 if every_row else lone[0].len()), warning


def beside(sheet: RawTable, added: RawTable) -> RawTable:
    """Two sheets with the same rows, side by side."""
    rows, values = (part.frame.select(pl.len()).collect().item() for part in (sheet, added))
    if rows != values:
        raise InputError(
            f"{sheet.name} has {pluralize(rows, 'row')}, but {join_names(added.names)} has "
            f"{pluralize(values, 'value')}. Give one for each row."
        )
    if shared := [name for name in added.names if name in sheet.names]:
        raise InputError(f"{sheet.name} has a column {join_names(shared)} already. Name it, or remove it.")
    moved = [pl.col(alias(old)).alias(alias(len(sheet.names) + old)) for old in range(len(added.names))]
    frame = pl.concat([sheet.frame, added.frame.select(moved)], how="horizontal")
    return replace(sheet, names=sheet.names + added.names, frame=frame, parts=())


def stacked(sheets: Sequence[RawTable]) -> RawTable:
    """Sheets with the same columns, as one."""
    first = sheets[0]
    if len(sheets) == 1:
        return first
    parts = tuple(_aligned(part, first) for sheet in sheets for part in sheet.parts or (sheet,))
    _check_decimal_marks(parts)
    message = f"The {len(sheets)} tables have the same columns and were stacked. To join them instead, give --id."
    return replace(
        first,
        name=join_names([sheet.name for sheet in sheets], 3),
        frame=pl.concat([part.frame.drop(LINE, strict=False) for part in parts], how="vertical_relaxed"),
        findings=(*(finding for sheet in sheets for finding in sheet.findings), Finding("stacked", message)),
        dropped=RowCounts(*(sheet.dropped for sheet in sheets)),
        parts=parts,
        is_one_scan=False,
    )


def _aligned(sheet: RawTable, first: RawTable) -> RawTable:
    if sheet.names == first.names:
        return sheet
    index = NameIndex(sheet.names)
    order = [found[0] for name in first.names if len(found := index.matching(name)) == 1]
    if len(order) != len(first.names) or sorted(order) != list(range(len(sheet.names))):
        raise InputError(
            f"{first.name} and {sheet.name} have different columns. To join them, give them one by one "
            "and name the column that identifies a row with --id."
        )
    cells = [pl.col(alias(old)).alias(alias(new)) for new, old in enumerate(order)]
    return replace(sheet, names=first.names, frame=sheet.frame.select(*cells, f"^{LINE}$"))


def _check_decimal_marks(parts: Sequence[RawTable]) -> None:
    """A column has one decimal mark, so 1.234 from one file would become 1234 beside another file's 1,5."""
    if len({part.separator for part in parts}) == 1:
        return
    users = {
        part.decimal_shown or ("," if part.separator == ";" else "."): part
        for part in parts
        if _has_marked_numbers(part)
    }
    if len(users) > 1:
        raise InputError(
            f"{users[','].name} seems to use decimal commas and {users['.'].name} decimal points, so they cannot "
            "be stacked. Save them in the same way."
        )


def _has_marked_numbers(part: RawTable) -> bool:
    sample = part.frame.head(2000).collect()
    return any(
        cells.dtype.is_float() or (cells.dtype == pl.String and cells.str.contains(r"^\s*[+-]?\d*[.,]\d").any())
        for cells in sample.iter_columns()
    )
