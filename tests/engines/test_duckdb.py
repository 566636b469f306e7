"""DuckDB gives what Polars gives, and brings back only counts or a sample."""

import duckdb
import numpy as np
import polars as pl
import pytest
from engine_support import (
    EXPRESSION,
    GAP,
    SCORE,
    WORD,
    assert_same_audit,
    assert_same_decisions,
    awkward_rows,
    comparable,
)

import suffice
from suffice import InputError
from suffice.stats._quantiles import bin_edges
from suffice.tables._engines import quantiles, query
from suffice.tables._engines.duck import DuckQuery

ROWS = awkward_rows()
PLAIN = ROWS.drop("U")


def relation(frame):
    return duckdb.connect().from_arrow(frame.to_arrow())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's here")
    ROWS.write_parquet(folder / "rows.parquet")
    ROWS.write_csv(folder / "rows.csv")
    ROWS.write_parquet(folder / "parts", partition_by="y")
    return folder


@pytest.mark.parametrize("file", ["rows.parquet", "rows.csv"])
@pytest.mark.parametrize(
    "options",
    [
        {"evidence": ["u", "U", WORD], "action": "y"},
        {"evidence": ["U", GAP, SCORE, WORD], "action": "y", "bins": 4, "missing": "drop", "id": "name"},
        {"evidence": ["U", SCORE], "action": EXPRESSION, "bins": 7, "na": "2"},
        {"evidence": [WORD], "action": f"case when \"{GAP}\" > 0 then 'it''s' when y == 'go' then 'b' else 'c' end"},
    ],
)
def test_audits_equal_the_local_ones(files, file, options):
    assert assert_same_audit(files / file, files / file, "duckdb", **options).witnesses


def test_partitioned_folders_are_read(files):
    assert_same_audit(files / "parts", files / "parts", "duckdb", evidence="u,U", action="y", id="name")


def test_only_counts_come_back(monkeypatch):
    monkeypatch.setattr(query, "MOST_ROWS_COLLECTED", 500)
    monkeypatch.setattr(quantiles, "_BUCKETS_A_PASS", 100)
    assert_same_audit(PLAIN, relation(PLAIN), evidence=["u", GAP], action="y", bins=5)
    with pytest.raises(InputError, match="over 500 rows, the limit"):
        suffice.replay(relation(PLAIN), evidence="u", action="y")
    with pytest.raises(InputError, match="over 500 distinct fibers"):
        suffice.audit(relation(PLAIN), evidence="name", action="y")


@pytest.mark.parametrize("bins", [1, 3, 40])
def test_edges_are_exact_whatever_the_spread(bins, monkeypatch):
    monkeypatch.setattr(quantiles, "_BUCKETS_A_PASS", 200)
    rng = np.random.default_rng(bins)
    values = np.concatenate([rng.standard_cauchy(2000) ** 3, np.zeros(700), 1 + np.arange(99) * 2.0**-52, [1e30]])
    ordered, counts = quantiles.values_around_edges(DuckQuery.of(relation(pl.DataFrame({"v": values})), ""), "c0", bins)
    assert len(ordered) <= 2 * bins + 2
    assert (
        bin_edges(ordered, bins, counts).tolist()
        == np.unique(np.quantile(values, np.linspace(0, 1, bins + 1)))[1:-1].tolist()
    )


@pytest.mark.parametrize("last", [0.0, 5.0])
def test_a_copy_of_the_answer_is_judged_on_every_row(last):
    truth = np.linspace(0, 1, 400)
    rows = pl.DataFrame({"truth": truth, "guess": truth + np.append(np.zeros(399), last)})
    result = assert_same_audit(rows, relation(rows), evidence="guess", action="truth > 0.3", bins=4)
    assert ("evidence-equals-truth" in [finding.code for finding in result.findings]) == (last == 0)


def test_rows_without_an_id_go_by_their_number():
    rows = pl.DataFrame({"key": ["z", "y", "x", None], "e": [1, 1, 1, 1], "y": [0, 0, 0, 1]})
    assert assert_same_audit(rows, relation(rows), evidence="e", action="y", id="key").witnesses[0].ids == (
        "x",
        "row 4",
    )


def test_decisions_keep_their_order_in_every_form(files, tmp_path):
    certificate = suffice.certify(ROWS, evidence=["u", GAP, WORD], action="y", risk=0.1)
    path = files / "rows.csv"
    expected, found = assert_same_decisions(certificate, path, path, "duckdb", spot_check=0.2)
    expected.save(tmp_path / "local.csv")
    found.save(tmp_path / "engine.csv")
    assert (tmp_path / "engine.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
    expected, found = assert_same_decisions(certificate, PLAIN, relation(PLAIN))
    assert isinstance(found.native, duckdb.DuckDBPyRelation)
    assert found.native.pl().equals(expected.table)


def test_decisions_stream_past_what_is_kept_in_memory(tmp_path):
    certificate = suffice.certify(ROWS, evidence="u", action="y", risk=0.1)
    rows = duckdb.connect().sql("select i, i % 3 as u from range(450000) t(i)")
    expected, found = assert_same_decisions(certificate, rows.pl(), rows, spot_check=0.1)
    assert found.native.pl().equals(expected.table)


def test_a_table_within_the_bound_is_used_whole():
    for verb, more in ((suffice.certify, {}), (suffice.complete, {"probes": "u", "splits": 2})):
        options = {"evidence": [WORD], "action": "y", **more}
        assert comparable(verb(relation(PLAIN), **options)) == comparable(verb(PLAIN, **options))


def sample(rows, seed, cluster=None):
    from suffice._base._source import Source
    from suffice.completeness._candidates import CandidateColumns
    from suffice.completeness._sample import open_or_sample

    roles = CandidateColumns(["i"], "family", cluster=cluster)
    table = open_or_sample(Source(rows), roles, id=None, engine=None, master=None, rows=200, seed=seed)
    return table.frame.select(i="c0", family="c1").collect()


def test_samples_are_seeded_uniform_and_keep_clusters_whole():
    from scipy.stats import kstest

    rows = duckdb.connect().sql("select i, i // 5 as family from range(4000) t(i)")
    drawn = [sample(rows, seed) for seed in range(10)]
    assert {part["i"].n_unique() for part in drawn} == {200}
    assert drawn[0].equals(sample(rows, 0)) and not drawn[0].equals(drawn[1])
    assert kstest(pl.concat(drawn)["i"] / 4000, "uniform").pvalue > 0.01
    assert set(sample(rows, 0, ["family"])["family"].value_counts()["count"]) == {5}


def test_a_sample_is_stated_and_its_rows_are_accounted_for():
    result = suffice.certify(relation(PLAIN), evidence="u", action="y", sample_rows=1000)
    assert (result.rows, result.dropped_reasons["not in the random sample"]) == (3000, 2000)
    assert "sampled" in [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--window", "0.1"], "--window cannot run on DuckDB"),
        (["--neighbors", "5"], "--neighbors cannot"),
        (["--each"], "--each cannot"),
        (["--bins", "3", "--truth", SCORE], "--truth"),
        (["--bins", "3", "--encoding", "cp1252"], "--encoding cannot"),
        (["--master", "local"], "--master"),
        ([], "needs --bins"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(files, cli, arguments, named):
    done = cli("audit", files / "rows.csv", "--engine", "duckdb", "--evidence", GAP, "--action", "y", *arguments)
    assert done.status == 2
    assert named in " ".join(done.err.split())


def test_bad_input_is_named(tmp_path):
    with pytest.raises(InputError, match="several tables"):
        suffice.audit([relation(PLAIN), PLAIN], evidence="u", action="y", id="name")
    with pytest.raises(InputError, match="brings back counts"):
        suffice.audit(relation(PLAIN), evidence="u", action="y").save(tmp_path / "rows.csv")
    with pytest.raises(InputError, match="row 2: 'inf' is infinite"):
        rows = pl.DataFrame({"x": [0.5, np.inf, *range(98)], "y": [0, 1] * 50}, strict=False)
        suffice.audit(relation(rows), evidence="x", action="y", bins=2)
    (tmp_path / "ragged.csv").write_text("a,y\n1,2\n3,4,5\n")
    with pytest.raises(InputError, match="DuckDB could not deliver ragged"):
        suffice.audit(tmp_path / "ragged.csv", evidence="a", action="y", engine="duckdb")
