import numpy as np
import polars as pl
import pytest
from scipy import stats

import suffice
from suffice.completeness._sample import sampled_locally
from suffice.tables._open import open_table

TABLE = pl.select(row=pl.int_range(20_000)).with_columns(
    group=pl.col("row") // 10, x=pl.col("row") % 5, y=pl.col("row") % 5 > 2
)


def drawn(cluster, seed):
    return sampled_locally(open_table(TABLE), cluster, 2000, seed).frame.collect().to_numpy()


def test_rows_are_drawn_evenly_and_by_the_seed():
    rows = drawn([], 0)[:, 0]
    assert (len(set(rows)), rows.tolist()) == (2000, drawn([], 0)[:, 0].tolist())
    assert stats.kstest(rows / 20_000, "uniform").pvalue > 0.01
    assert len(set(rows) & set(drawn([], 1)[:, 0])) == pytest.approx(200, abs=50)


def test_clusters_are_drawn_whole():
    sizes = np.unique(drawn(["group"], 0)[:, 1], return_counts=True)[1]
    assert (set(sizes), len(sizes)) == ({10}, pytest.approx(200, abs=50))


def test_certify_accounts_for_the_rows_that_it_leaves():
    result = suffice.certify(TABLE, evidence="x", action="y", sample_rows=2000)
    assert (result.status, result.used, result.rows) == ("guaranteed", 2000, 20_000)
    assert "sampled" in {finding.code for finding in result.findings}


def test_a_seed_draws_the_same_rows_and_clusters_in_every_version():
    assert drawn([], 0)[:6, 0].tolist() == [1, 20, 38, 47, 56, 60]
    assert np.unique(drawn(["group"], 0)[:, 1])[:6].tolist() == [10, 20, 23, 41, 44, 51]


def test_a_row_without_a_cluster_is_drawn_alone():
    table = open_table(TABLE.with_columns(group=pl.when(pl.col("row") >= 10_000).then("group")))
    rows = sampled_locally(table, ["group"], 2000, 0).frame.collect().to_series()
    assert (rows < 10_000).sum() == pytest.approx(1000, abs=100)
