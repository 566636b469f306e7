"""A seeded, uniform sample of a table that is too large to learn from whole, here or in its engine."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._row_counts import RowCounts
from suffice._base._source import Source
from suffice.completeness._action import ActionSpec
from suffice.completeness._candidates import CandidateColumns
from suffice.stats._random import splitmix64, text_positions
from suffice.tables._combine import id_text
from suffice.tables._engines.query import POSITION, Query
from suffice.tables._engines.remote import Remote, open_remote
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_DEFAULT_ROWS = 1_000_000
_CLUSTERS_MAY_EXCEED_BY = 3


def open_or_sample(
    source: Source,
    declared: CandidateColumns,
    *,
    id: Sequence[str] | None,
    engine: str | None,
    master: str | None,
    rows: int | None,
    seed: int,
    probes: Sequence[str] = (),
) -> Table:
    """The table, or a sample if it is large. From an engine, only the columns that are needed come back."""
    remote = open_remote(source, engine, master, id)
    table, max_rows = remote.preview if remote else open_table(source, id=id), rows or _DEFAULT_ROWS
    cluster = table.select(declared.cluster, "--cluster") if declared.cluster else []
    if remote is None:
        return sampled_locally(table, cluster, max_rows, seed)
    names = [*table.select(declared.evidence, "--evidence"), *ActionSpec(declared.action, table).columns, *cluster]
    names += table.select(probes, "--probes") if probes else []
    query = remote.query.select(*dict.fromkeys(map(remote.cells, [*names, *table.ids])))
    if (total := query.count()) <= max_rows:
        return remote.local(query.whole())
    drawn = query.numbered().adding({"draw": f"md5('{seed}:' || {_unit(remote, cluster)})"})
    sample = _clusters(drawn, max_rows, total) if cluster else _rows(drawn, max_rows, total)
    local = remote.local(sample.sort(POSITION).drop(POSITION, "draw"))
    return _as_sample(
        replace(local, findings=table.findings, dropped={}), sample.height, total, query.engine, bool(cluster)
    )


def _unit(remote: Remote, cluster: Sequence[str]) -> str:
    """What is drawn: a row by its position, or a cluster by its name. A row without a cluster is one of its own."""
    empties = ", ".join(map(remote.query.text, ("", *remote.preview.reading.na)))
    names = []
    for name in cluster:
        cells = remote.cells(name)
        written = f"trim(CAST({cells} AS STRING))"
        is_empty = f"isnan({cells})" if remote.preview.dtype(name).is_float() else f"{written} IN ({empties})"
        names.append(f"CASE WHEN NOT {is_empty} THEN {written} END")
    row = f"'row ' || CAST({POSITION} AS STRING)"
    return "coalesce(" + " || ' / ' || ".join(names) + f", {row})" if names else row


def _lowest(drawn: Query, share: float) -> Query:
    """MD5 is the one hash that both engines have, so they draw the same sample."""
    return drawn if share >= 1 else drawn.where(f"draw < '{int(share * 16**15):015x}'")


def _rows(drawn: Query, max_rows: int, total: int) -> pl.DataFrame:
    return _lowest(drawn, _ample(max_rows) / total).head(math.ceil(2 * _ample(max_rows))).sort("draw").head(max_rows)


def _clusters(drawn: Query, max_rows: int, total: int) -> pl.DataFrame:
    """Each cluster has the same chance. Stopping at a number of rows would work against the large ones."""
    limit = _CLUSTERS_MAY_EXCEED_BY * max_rows
    sample = _lowest(drawn, max_rows / total).head(limit + 1)
    _check_clusters_fit(drawn.name, sample.height, max_rows)
    return sample


def _ample(max_rows: int) -> float:
    """So many rows, drawn independently, are all but sure to include `max_rows`."""
    return max_rows + 8 * math.sqrt(max_rows) + 50


def _check_clusters_fit(name: str, sampled: int, max_rows: int) -> None:
    if not 0 < sampled <= _CLUSTERS_MAY_EXCEED_BY * max_rows:
        raise InputError(
            f"The clusters of {name} are too large for a sample of about {max_rows:,} rows. Raise --sample-rows, "
            "or use finer clusters."
        )


def _as_sample(table: Table, sampled: int, total: int, where: str, by_cluster: bool) -> Table:
    """`table` holds the sample; this adds the account of the other rows."""
    message = (
        f"Worked from a uniform random sample of {sampled:,} of the {total:,} rows in {where}"
        f"{', in whole clusters' if by_cluster else ''}. Counts of rows are the sample's; --sample-rows sets its size."
    )
    finding = Finding("sampled", message, details={"rows": total, "sampled": sampled})
    dropped = RowCounts(table.dropped, {"not in the random sample": total - sampled})
    return replace(table, findings=(*table.findings, finding), dropped=dropped)


def sampled_locally(table: Table, cluster: Sequence[str], max_rows: int, seed: int) -> Table:
    """A table within the bound is returned as it is."""
    with reading_errors(table.name):
        if (total := table.frame.select(table.weight).collect().item()) <= max_rows:
            return table
        key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
        draw = pl.col("position").map_batches(partial(_draw_rows, key), pl.Float64, is_elementwise=True)
        if cluster:  # A row without a cluster is one of its own.
            names = id_text(table, cluster)
            draw = names.map_batches(partial(cluster_draws, key), pl.Float64, is_elementwise=True).fill_null(draw)
        rows = table.frame.with_row_index("position").with_columns(draw=draw)
        rows = rows.filter(pl.col("draw") < (max_rows if cluster else _ample(max_rows)) / total)
        sample = (
            rows.head(_CLUSTERS_MAY_EXCEED_BY * max_rows + 1).collect()
            if cluster
            else rows.collect().bottom_k(max_rows, by="draw")
        )
    _check_clusters_fit(table.name, sample.height, max_rows)
    local = replace(table, frame=sample.sort("position").drop("position", "draw").lazy())
    return _as_sample(local, sample.height, total, table.name, bool(cluster))


def _draw_rows(key: int, positions: pl.Series) -> pl.Series:
    return pl.Series(splitmix64(positions.to_numpy(), key))


def cluster_draws(key: int, names: pl.Series) -> pl.Series:
    """The same uniform number for all the rows of a cluster; null for a row without one."""
    distinct = names.drop_nulls().unique()
    draws = splitmix64(text_positions(distinct.to_list()), key)
    return names.replace_strict(distinct, pl.Series(draws), default=None, return_dtype=pl.Float64)
