"""A seeded, uniform sample of an engine's rows, for the verbs that learn from rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from suffice._base._source import Source
from suffice.completeness._action import ActionSpec
from suffice.completeness._candidates import CandidateColumns
from suffice.completeness._sample import (
    CLUSTERS_MAY_EXCEED_BY,
    DEFAULT_ROWS,
    ample,
    as_sample,
    check_clusters_fit,
    sampled_locally,
)
from suffice.tables._engines.query import POSITION, Query
from suffice.tables._engines.remote import Remote, open_remote
from suffice.tables._open import open_table
from suffice.tables._table import Table


def open_or_sample(
    source: Source,
    roles: CandidateColumns,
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
    table, most = remote.preview if remote else open_table(source, id=id), rows or DEFAULT_ROWS
    cluster = table.select(roles.cluster, "--cluster") if roles.cluster else []
    if remote is None:
        return sampled_locally(table, cluster, most, seed)
    names = [*table.select(roles.evidence, "--evidence"), *ActionSpec(roles.action, table).columns, *cluster]
    names += table.select(probes, "--probes") if probes else []
    query = remote.query.select(*dict.fromkeys(map(remote.cells, [*names, *table.ids])))
    if (total := query.count()) <= most:
        return remote.local(query.whole())
    drawn = query.numbered().adding({"draw": f"md5('{seed}:' || {_unit(remote, cluster)})"})
    sample = _clusters(drawn, most, total) if cluster else _rows(drawn, most, total)
    local = remote.local(sample.sort(POSITION).drop(POSITION, "draw"))
    return as_sample(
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


def _rows(drawn: Query, most: int, total: int) -> pl.DataFrame:
    return _lowest(drawn, ample(most) / total).head(math.ceil(2 * ample(most))).sort("draw").head(most)


def _clusters(drawn: Query, most: int, total: int) -> pl.DataFrame:
    """Each cluster has the same chance. Stopping at a number of rows would work against the large ones."""
    limit = CLUSTERS_MAY_EXCEED_BY * most
    sample = _lowest(drawn, most / total).head(limit + 1)
    check_clusters_fit(drawn.name, sample.height, most)
    return sample
