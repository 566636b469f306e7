"""An audit's fibers, candidates and witnesses, in the user's own names and values."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from suffice._base._format import format_value
from suffice.completeness._action import ACTION
from suffice.completeness._audit.result import Fiber, Witness
from suffice.completeness._candidates import NO_ACTION, NO_EVIDENCE, Candidates
from suffice.completeness._fibers import Fibers, Pair, harm_order
from suffice.tables._columns import as_text
from suffice.tables._combine import id_text
from suffice.tables._names import named_apart
from suffice.tables._table import engine_for

_STATUS = pl.when("mixed").then(pl.lit("mixed")).when("supported").then(pl.lit("pure")).otherwise(pl.lit("too small"))
_ROWS_SEARCHED_WHOLE = 200_000
_FIRST_SLICE = 20_000


def bin_names(edges: Sequence[float]) -> list[str]:
    """A name for each bin, with enough digits to tell the edges apart."""
    if not edges:
        return ["any"]
    digits = next(d for d in range(4, 18) if len({f"{edge:.{d}g}" for edge in edges}) == len(edges))
    written = [f"{edge:.{digits}g}" for edge in edges]
    inner = [f"[{low}, {high})" for low, high in pairwise(written)]
    return [f"< {written[0]}", *inner, f">= {written[-1]}"]


def evidence_of(candidates: Candidates, fibers: Fibers, keys: Mapping[str, Any]) -> dict[str, Any]:
    edges = fibers.tally.edges
    return {
        column.name: bin_names(edges[key])[keys[key]]
        if key in edges and keys[key] is not None
        else column.label(keys[key])
        for key, column in zip(candidates.keys, candidates.evidence, strict=True)
    }


def described_fiber(candidates: Candidates, fibers: Fibers, row: Mapping[str, Any]) -> Fiber:
    counts = {candidates.action.label(value): row.get(f"a{code}") for code, value in enumerate(fibers.tally.totals)}
    actions = {label: count for label, count in counts.items() if count}
    evidence = evidence_of(candidates, fibers, row)
    return Fiber(
        evidence,
        row["size"],
        row["errors"],
        actions,
        "mixed" if row["mixed"] else "pure" if row["supported"] else "too small",
    )


def fiber_table(candidates: Candidates, fibers: Fibers) -> pl.LazyFrame:
    tally = fibers.tally
    labels = _action_labels(candidates, fibers)
    columns = _shown(candidates, fibers, binned=True)
    columns += [("size", pl.col("size")), ("errors", pl.col("errors")), ("status", _STATUS)]
    columns += [("majority", pl.col("majority").replace_strict(range(len(labels)), labels, default=None))]
    columns += [(f"action={format_value(labels[code])}", pl.col(f"a{code}")) for code in tally.listed_actions]
    return fibers.frame.lazy().sort(**harm_order(tally.keys)).select(named_apart(columns))


def candidate_table(candidates: Candidates, fibers: Fibers, *, with_evidence: bool = True) -> pl.LazyFrame:
    table, tally = candidates.table, fibers.tally
    keys = {f"key_{key}": values for key, values in tally.keys.items()}
    known = fibers.frame.lazy().select(pl.col(*tally.keys).name.prefix("key_"), "size", fiber=_STATUS)
    rows = candidates.typed(table.frame.with_row_index("row", offset=1)).with_columns(**keys)
    rows = rows.join(known, on=list(keys), how="left", nulls_equal=True, maintain_order="left")
    status = pl.when(pl.col("fiber") == "pure").then(pl.lit("certified")).otherwise(pl.lit("ambiguous"))
    reason = (
        pl.when(pl.col(ACTION).is_null())
        .then(pl.lit(NO_ACTION))
        .when(~candidates.is_used)
        .then(pl.lit(NO_EVIDENCE))
        .otherwise("fiber is " + pl.col("fiber"))
    )
    labels = _action_labels(candidates, fibers, dropped_too=True)
    values = [*tally.totals, *(value for value in tally.incomplete if value not in tally.totals)]
    columns = [(name or "index", as_text(table, name)) for name in table.ids] or [("row", pl.col("row").cast(pl.Int64))]
    if with_evidence:
        columns += _shown(candidates, fibers)
    columns += [
        ("action", pl.col(ACTION).replace_strict(values, labels, default=None)),
        ("status", pl.when(candidates.is_used).then(status).otherwise(pl.lit("dropped"))),
        ("reason", reason),
        ("fiber_size", pl.when(candidates.is_used).then("size")),
    ]
    return rows.select(named_apart(columns))


def _action_labels(candidates: Candidates, fibers: Fibers, *, dropped_too: bool = False) -> pl.Series:
    values = fibers.tally.totals | (fibers.tally.incomplete if dropped_too else {})
    return pl.Series([candidates.action.label(value) for value in values], strict=False)


def _shown(candidates: Candidates, fibers: Fibers, *, binned: bool = False) -> list[tuple[str, pl.Expr]]:
    """Each evidence column as the user knows it."""
    by_key = dict(zip(candidates.keys, candidates.evidence, strict=True))

    def shown(key: str) -> pl.Expr:
        values = pl.col(key)
        if binned and key in fibers.tally.edges:
            names = bin_names(fibers.tally.edges[key])
            return values.replace_strict(range(len(names)), names, default=None)
        if (spelling := by_key[key].spelling) is not None:
            return values.replace_strict([0.0, 1.0], list(spelling), default=None)
        return values.cast(pl.Int64) if key in candidates.whole_keys else values

    return [(column.name, shown(key)) for key, column in by_key.items()]


def find_witnesses(candidates: Candidates, fibers: Fibers, pairs: Sequence[Pair]) -> tuple[Witness, ...]:
    """The smallest ids that witness each pair; in a large table, the smallest among the first that are found."""
    tally = fibers.tally
    keys = {f"key_{key}": values for key, values in tally.keys.items()}
    schema = tally.counts.select(ACTION, *tally.keys).schema
    wanted = pl.DataFrame([member for pair in pairs for member in pair], schema=schema).with_row_index("place")
    wanted = wanted.rename({key: f"key_{key}" for key in tally.keys})
    table = candidates.table
    numbered = pl.format("{}", "row")
    ids = id_text(table, table.ids).fill_null("row " + numbered) if table.ids else numbered
    measured = candidates.continuous_keys
    found: dict[int, dict[str, Any]] = {}
    for start, length in _slices(tally.used + sum(tally.dropped.values())):
        if len(found) == wanted.height:
            break
        position = pl.col("row").cast(pl.Int64) + start
        if candidates.positions is not None:
            position = position.map_batches(candidates.positions.cast(pl.Int64).gather, pl.Int64, is_elementwise=True)
        rows = table.frame.slice(start, length).with_row_index("row").with_columns(row=position + 1)
        matches = candidates.typed(rows).with_columns(**keys).join(wanted.lazy(), on=[ACTION, *keys], nulls_equal=True)
        named = matches.select("place", "row", ACTION, *measured.values(), id=ids).collect(engine=engine_for(len(keys)))
        order = ["id", *measured.values()] if table.ids else ["row"]
        found = {row["place"]: row for row in named.sort(order).unique("place", keep="first").to_dicts()} | found

    def witness(place: int, pair: Pair) -> Witness:
        first, second = found[2 * place], found[2 * place + 1]
        values = [{name: row[key] for name, key in measured.items()} for row in (first, second)]
        actions = candidates.action.label(first[ACTION]), candidates.action.label(second[ACTION])
        evidence = evidence_of(candidates, fibers, pair[0])
        return Witness((first["id"], second["id"]), actions, evidence, (values[0], values[1]))

    return tuple(witness(place, pair) for place, pair in enumerate(pairs))


def _slices(rows: int) -> Iterator[tuple[int, int]]:
    """Growing slices from both ends, since a table is often sorted by its action."""
    start, end, length = 0, rows, rows if rows <= _ROWS_SEARCHED_WHOLE else _FIRST_SLICE
    while start < end:
        yield start, min(length, end - start)
        start += length
        if start < end:
            yield max(start, end - length), min(length, end - start)
            end -= length
        length = min(4 * length, 5_000_000)
