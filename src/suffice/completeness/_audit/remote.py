"""An engine's rows as counts by fiber and action. A real row stands for each count."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import join_names
from suffice.completeness._action import ACTION, UNSETTLED, ActionSpec
from suffice.completeness._benchmark_error import answer_keys
from suffice.completeness._candidates import CandidateColumns, Candidates, load_candidates
from suffice.stats._quantiles import bin_edges
from suffice.tables._combine import likely_id
from suffice.tables._engines.census import ColumnProfile, take_census
from suffice.tables._engines.quantiles import bin_of, values_around_edges
from suffice.tables._engines.query import POSITION, Query
from suffice.tables._engines.remote import Remote
from suffice.tables._table import WEIGHT

_MOST_BINS = 1_000


def count_remotely(remote: Remote, declared: CandidateColumns, bins: int | None) -> Candidates:
    table = remote.preview
    action = ActionSpec(declared.action, table)
    truth = [table.one(declared.truth, "--truth")] if declared.truth else []
    evidence = table.select(declared.evidence, "--evidence", not_by_glob={*action.columns, *truth, *table.ids})
    names = list(dict.fromkeys([*evidence, *action.columns, *truth]))
    exact = [action.text, *(table.select(declared.discrete, "--discrete") if declared.discrete else ())]
    ids = table.ids or likely_id(table, names)
    census = take_census(remote, names, exact=exact)
    if census.measured:
        remote.refuse({"--truth with continuous columns": declared.truth})
        return _count_in_bins(census, declared, evidence, names, ids, bins)
    rows = _counts(remote, remote.query.numbered(), [remote.cells(name) for name in names], [], ids)
    candidates = load_candidates(remote.local(rows, weighted=True), declared)
    return replace(candidates, table=replace(candidates.table, ids=ids), positions=rows[POSITION])


def _count_in_bins(
    census: ColumnProfile,
    declared: CandidateColumns,
    evidence: Sequence[str],
    names: Sequence[str],
    ids: tuple[str, ...],
    bins: int | None,
) -> Candidates:
    remote = census.remote
    binned = [name for name in evidence if name in census.measured]
    if binned and (bins is None or bins > _MOST_BINS):
        raise InputError(
            f"On {remote.query.engine}, continuous evidence ({join_names(binned)}) needs --bins, at most "
            f"{_MOST_BINS:,}. Give it, name the columns in --discrete, or give --engine polars to have a "
            "resolution chosen."
        )
    typing = census.table(names)
    candidates = load_candidates(typing, replace(declared, continuous=[*(declared.continuous or ()), *binned]))
    query = _typed(census, candidates, binned)
    key_of = dict(zip(candidates.names, candidates.keys, strict=True))
    needed = [ACTION, *(candidates.keys if candidates.drops_incomplete else ())]
    used = query.where(" AND ".join(f"{key} IS NOT NULL" for key in needed))
    edges = {name: _edges(used, key_of[name], bins or 1) for name in binned}
    in_bins = {f"bin_{key_of[name]}": bin_of(query, key_of[name], edges[name]) for name in binned}
    query = query.numbered().adding({**in_bins, "engine_action": ACTION})
    keys = [*(remote.cells(name) for name in names if name not in census.measured), *in_bins, "engine_action"]
    rows = _counts(remote, query, keys, [remote.cells(name) for name in census.measured], ids)

    def standing_for(rows: pl.DataFrame) -> Candidates:
        table = remote.local(rows, weighted=True, edges=edges, ids=ids)
        return replace(candidates, table=table, counted=table, positions=rows[POSITION])

    _check_agreement(standing_for(rows), {key_of[name]: edges[name] for name in binned}, query)
    if suspects := answer_keys(standing_for(rows)):
        rows = pl.concat(
            [rows, *_least_alike(census, candidates, query, suspects, rows.columns)], how="vertical_relaxed"
        )
    others = [finding for finding in candidates.findings if finding.code != UNSETTLED]
    counted = standing_for(rows)
    return replace(counted, findings=(*others, *counted.action.unsettled(counted.table)))


def _typed(census: ColumnProfile, candidates: Candidates, binned: Sequence[str]) -> Query:
    """The engine's rows with their action, and the evidence that is binned or has to be filled."""
    action, typing = candidates.action, candidates.table
    inputs = action.expression.inputs if action.expression else action.columns
    values = {
        key: census.values(column, typing)
        for key, column in zip(candidates.keys, candidates.evidence, strict=True)
        if column.name in binned or candidates.drops_incomplete
    }
    values |= {f"x{position}": census.values(column, typing) for position, column in enumerate(inputs)}
    query = census.remote.query.adding(values)
    if (bound := action.expression) is None:
        return query.adding({ACTION: "x0"})
    for name, step in (*bound._steps, (ACTION, bound._values)):
        query = query.computing(step.alias(name))
    return query


def _edges(used: Query, key: str, bins: int) -> list[float]:
    ordered, counts = values_around_edges(used, key, bins)
    return [float(edge) for edge in bin_edges(ordered, bins, counts)]


def _counts(
    remote: Remote, query: Query, keys: Sequence[str], carried: Sequence[str], ids: Sequence[str]
) -> pl.DataFrame:
    """Each count comes with the row that would be its witness: that of the smallest id, or else the first."""
    order = POSITION
    if ids:
        written = " || ' / ' || ".join(f"nullif(trim(CAST({remote.cells(name)} AS STRING)), '')" for name in ids)
        number = f"CAST({POSITION} + 1 AS STRING)"
        named = f"coalesce({written}, 'row ' || {number})"
        order = f"{named} || chr(1) || lpad({number}, 19, '0')"
    carried = [cells for cells in dict.fromkeys([*carried, *map(remote.cells, ids)]) if cells not in keys]
    first = f"min_by({query.struct([*carried, POSITION])}, {order})" if carried else f"min({POSITION})"
    counts = query.grouped(keys, {WEIGHT: "count(*)", "witness": first})
    rows = counts.collect("distinct fibers", "Use fewer columns or bins, or give --engine polars.")
    return (rows.unnest("witness") if carried else rows.rename({"witness": POSITION})).sort(POSITION)


def _check_agreement(candidates: Candidates, edges: Mapping[str, list[float]], query: Query) -> None:
    """A row stands for its count only if it gets the same bins and action here as in the engine."""
    rows = candidates.typed(candidates.table.frame).collect()
    same = [rows[ACTION].eq_missing(rows["engine_action"].cast(rows[ACTION].dtype, strict=False))]
    for key, cuts in edges.items():
        filled = rows.drop_nulls(key)
        same.append(pl.Series(cuts, dtype=pl.Float64).search_sorted(filled[key], "right") == filled[f"bin_{key}"])
    if candidates.action.expression is None:
        same = same[1:]  # The counts are by the action's own cells.
    if not all(agrees.all() for agrees in same):
        raise InputError(
            f"{query.engine} rounds a value of {query.name} to the other side of a threshold or bin edge. Store "
            "the columns, and the action, as doubles, or give --engine polars."
        )


def _least_alike(
    census: ColumnProfile, candidates: Candidates, query: Query, suspects: Mapping[str, str], columns: Sequence[str]
) -> list[pl.DataFrame]:
    """Rows without weight that clear a column which copies the action's only in the rows that came back."""
    gaps = [
        f"abs({census.values(column, candidates.table)} - x{position})"
        for column in candidates.evidence
        for position, original in enumerate(candidates.action.columns)
        if column.name in suspects and column.kind == original.kind == "number"
    ]
    apart = [query.adding({"gap": gap, WEIGHT: "0"}).where("gap IS NOT NULL") for gap in gaps]
    widest = [rows.grouped([], {"widest": f"max_by({query.struct(columns)}, gap)"}).head(1) for rows in apart]
    return [row.drop_nulls().unnest("widest") for row in widest]
