"""A real Spark cluster of two workers, on loopback, gives what Polars gives."""

import sys
from pathlib import Path

import polars as pl
import pyspark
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
from pyspark.sql import SparkSession

import suffice
from suffice import InputError

# PySpark leaves its loopback sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
ROWS = awkward_rows()
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("spark")
    environment = {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_WORKER_DIR": str(scratch),
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.driver.extraJavaOptions": QUICK_START,
        "spark.executor.extraJavaOptions": QUICK_START,
        "spark.sql.caseSensitive": "true",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two parts, the smaller first: Spark would put the larger first."""
    folder = tmp_path_factory.mktemp("rows")
    (folder / "parts").mkdir()
    ROWS.head(700).write_parquet(folder / "parts" / "a.parquet")
    ROWS.slice(700).write_parquet(folder / "parts" / "b.parquet")
    ROWS.write_csv(folder / "rows.csv")
    return folder


@pytest.fixture(scope="module")
def frame(spark, files):
    first, second = (spark.read.parquet(str(files / "parts" / name)) for name in ("a.parquet", "b.parquet"))
    return first.union(second)


def test_an_exact_audit_of_a_frame(frame):
    assert assert_same_audit(ROWS, frame, evidence=["u", "U", WORD], action="y").witnesses


def test_a_binned_audit_of_a_csv_file_with_an_expression(spark, files):
    options = {"evidence": ["U", SCORE, WORD], "action": EXPRESSION, "bins": 4, "missing": "drop", "id": "name"}
    assert assert_same_audit(files / "rows.csv", files / "rows.csv", "spark", **options).witnesses


def test_decisions_are_made_and_written_by_the_workers(spark, files, tmp_path):
    certificate = suffice.certify(ROWS, evidence=["u", "U", GAP, WORD], action="y", risk=0.1)
    expected, found = assert_same_decisions(certificate, files / "parts", files / "parts", "spark", spot_check=0.2)
    assert found.native.columns == expected.table.columns
    assert found.table.equals(expected.table)
    found.save(tmp_path / "out.parquet")
    assert pl.read_parquet(sorted((tmp_path / "out.parquet").glob("*.parquet"))).equals(expected.table)
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]
    assert_same_decisions(certificate, files / "rows.csv", files / "rows.csv", "spark")


def test_both_engines_draw_the_same_sample(frame, files):
    options = {"evidence": ["u", "U"], "action": "y", "sample_rows": 1000, "risk": 0.1}
    found = suffice.certify(frame, **options)
    assert (found.rows, found.dropped_reasons["not in the random sample"]) == (3000, 2000)
    on_duckdb = comparable(suffice.certify(files / "parts", engine="duckdb", **options))
    assert {**comparable(found), "findings": None} == {**on_duckdb, "findings": None}


def test_a_table_within_the_bound_comes_whole_and_in_order(frame):
    options = {"evidence": ["u", GAP], "action": "y", "risk": 0.1}
    assert comparable(suffice.certify(frame, **options)) == comparable(suffice.certify(ROWS, **options))


def test_other_verbs_say_that_they_collect(spark):
    columns = ["id % 2 AS e", "id % 4 AS y", "timestamp_seconds(id) AS t", "struct(id) AS s", "map(1, id) AS m"]
    rows = spark.range(0, 200, 1, 2).selectExpr(*columns)
    assert "collected" in [
        finding.code for finding in suffice.replay(rows, evidence="e", action="y", splits=2).findings
    ]
    assert suffice.audit(rows, evidence="e", action="y", id="t").witnesses[0].ids[0].startswith("1970-01-01 00:00:00")


def test_what_it_cannot_do_is_refused_by_name(frame, tmp_path):
    with pytest.raises(InputError, match="`window` cannot run on Spark"):
        suffice.audit(frame, evidence=[GAP], action="y", window=0.1)
    certificate = suffice.certify(ROWS, evidence="u", action="y")
    with pytest.raises(InputError, match="folder of Parquet files"):
        suffice.decide(certificate, frame, output=tmp_path / "out.csv")


def test_folder_keys_and_bounds_are_read_as_polars_reads_them(spark, tmp_path):
    for version, cells in {"3.1": ["<0.4", ">1", "7"], "3.10": [">9", "2", "<=5"]}.items():
        (folder := tmp_path / f"version={version}").mkdir()
        pl.DataFrame({"ic50": cells * 30, "x": [row / 7 for row in range(90)]}).write_csv(folder / "part.csv")
    options = {"evidence": "version,x", "action": "ic50 < 5", "bins": 3}
    there, here = (suffice.audit(tmp_path, engine=engine, **options) for engine in ("spark", "polars"))
    assert there.fiber_table.equals(here.fiber_table)
    assert (there.fibers, there.dropped) == (6, 60)


def test_spark_connect_gets_no_master(monkeypatch):
    from pyspark.sql import SparkSession

    from suffice.tables._engines.spark import _session

    monkeypatch.setattr(SparkSession, "getActiveSession", lambda: None)
    monkeypatch.setattr(SparkSession.Builder, "getOrCreate", lambda builder: builder._options)  # Connects to nothing.
    assert _session("sc://localhost")["spark.remote"] == "sc://localhost"
    monkeypatch.setenv("SPARK_REMOTE", "sc://localhost")
    assert "spark.master" not in _session(None)
    with pytest.raises(suffice.InputError, match="SPARK_REMOTE"):
        _session("local[1]")
