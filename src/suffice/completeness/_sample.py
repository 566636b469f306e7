"""A seeded, uniform sample of a table that is too large to learn from whole."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._row_counts import RowCounts
from suffice.stats._random import splitmix64, text_positions
from suffice.tables._combine import id_text
from suffice.tables._open import reading_errors
from suffice.tables._table import Table

DEFAULT_ROWS = 1_000_000
CLUSTERS_MAY_EXCEED_BY = 3


def ample(max_rows: int) -> float:
    """So many rows, drawn independently, are all but sure to include `max_rows`."""
    return max_rows + 8 * math.sqrt(max_rows) + 50


def check_clusters_fit(name: str, sampled: int, max_rows: int) -> None:
    if not 0 < sampled <= CLUSTERS_MAY_EXCEED_BY * max_rows:
        raise InputError(
            f"The clusters of {name} are too large for a sample of about {max_rows:,} rows. Raise --sample-rows, "
            "or use finer clusters."
        )


def as_sample(table: Table, sampled: int, total: int, where: str, by_cluster: bool) -> Table:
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
            draw = names.map_batches(partial(_draw_clusters, key), pl.Float64, is_elementwise=True).fill_null(draw)
        rows = table.frame.with_row_index("position").with_columns(draw=draw)
        rows = rows.filter(pl.col("draw") < (max_rows if cluster else ample(max_rows)) / total)
        sample = (
            rows.head(CLUSTERS_MAY_EXCEED_BY * max_rows + 1).collect()
            if cluster
            else rows.collect().bottom_k(max_rows, by="draw")
        )
    check_clusters_fit(table.name, sample.height, max_rows)
    local = replace(table, frame=sample.sort("position").drop("position", "draw").lazy())
    return as_sample(local, sample.height, total, table.name, bool(cluster))


def _draw_rows(key: int, positions: pl.Series) -> pl.Series:
    return pl.Series(splitmix64(positions.to_numpy(), key))


def _draw_clusters(key: int, names: pl.Series) -> pl.Series:
    distinct = names.drop_nulls().unique()
    draws = splitmix64(text_positions(distinct.to_list()), key)
    return names.replace_strict(distinct, pl.Series(draws), default=None, return_dtype=pl.Float64)
