"""Tables as other programs write them, and very wide ones."""

import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import suffice
from suffice import InputError
from suffice._base._source import Source
from suffice.tables import _delimited, _wide
from suffice.tables._columns import typed_columns
from suffice.tables._open import open_table


def test_rows_that_end_early_are_filled_unless_the_file_was_cut_off(read, saved):
    table = read(saved("m,a,b\nx,1\ny,2,3\n"))
    assert table.values == {"m": ["x", "y"], "a": [1, 2], "b": [None, 3]}
    assert table.findings["short-rows"].level == "warning"
    with pytest.raises(InputError, match="line 3 has 2 cells"):
        read(saved("m,a,b\nx,10,5\ny,2"))


def test_pubchems_rows_of_types_and_units_are_skipped(read, saved):
    table = read(saved("PUBCHEM_RESULT_TAG,Potency\nRESULT_TYPE,FLOAT\nRESULT_IS_ACTIVE_CONCENTRATION,TRUE\n1,0.5\n"))
    assert table.values == {"PUBCHEM_RESULT_TAG": [1], "Potency": [0.5]}
    assert table.findings["rows-under-header"].details == {"rows": 2}


def test_a_row_of_units_over_numbers_is_skipped(read, saved):
    table = read(saved("name,ic50,mass,y\n,nM,[kg],-\na,1,2,0\nb,3,4,1\n"))
    assert table.values == {"name": ["a", "b"], "ic50": [1, 3], "mass": [2, 4], "y": [0, 1]}
    assert table.findings["rows-under-header"].details == {"rows": 1}
    assert read(saved("unit,x\nnM,\nuM,2\n")).values["unit"] == ["nM", "uM"]


def test_an_index_names_the_rows_and_is_no_evidence(read, saved, tmp_path):
    frame = pd.DataFrame({"e": [0, 0, 1], "y": [0, 1, 1]}, index=[7, 3, 9])
    frame.to_csv(tmp_path / "pandas.csv")
    frame.to_parquet(tmp_path / "pandas.parquet")
    pd.read_csv(tmp_path / "pandas.csv").to_csv(tmp_path / "twice.csv", index=False)
    from_r = saved('"e" "y"\n"7" 0 0\n"3" 0 1\n"9" 1 1\n', "r.txt")
    for path in [from_r, *(tmp_path / name for name in ("pandas.csv", "pandas.parquet", "twice.csv"))]:
        result = suffice.audit(path, evidence="*", action="y")
        assert (result.settings["evidence"], result.witnesses[0].ids) == (["e"], ("7", "3"))
        assert result.table.to_series().to_list() == ["7", "3", "9"]
    assert "row-names" in read(from_r).findings
    with pytest.raises(InputError, match="ragged"):
        read(saved("id,score\na,1,5\nb,2,5\n"))


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_keys_in_folder_names_stay_as_written(tmp_path, engine, ending):
    for version, site, action in [("3.1", "a%2Fb", 0), ("3.10", "007", 1), ("3.2", "__HIVE_DEFAULT_PARTITION__", 1)]:
        folder = tmp_path / "t" / f"version={version}" / f"site={site}"
        folder.mkdir(parents=True)
        getattr(pl.DataFrame({"n": [1, 2], "y": action}), f"write_{ending}")(folder / f"part.{ending}")
    (tmp_path / "t" / "Thumbs.db").write_bytes(b"\0\1")
    result = suffice.audit(tmp_path / "t", evidence="version,site", action="y", engine=engine)
    assert result.fiber_table.select("version", "site").rows() == [("3.1", "a/b"), ("3.10", "007"), ("3.2", None)]


def test_uuids_are_ids_and_unused_columns_may_have_any_type(tmp_path):
    ids = [uuid.UUID(int=number * 7**40) for number in (1, 2)]
    rows = (
        f"select *, interval 3 month as span from (values (uuid '{ids[0]}', 1, 0), (uuid '{ids[1]}', 1, 1)) t(id, e, y)"
    )
    duckdb.sql(rows).write_parquet(str(tmp_path / "t.parquet"))
    arrow = pa.table({"id": pa.array([u.bytes for u in ids], pa.uuid()), "e": [1, 1], "y": [0, 1]})
    arrow = arrow.append_column("huge", pa.array([1, 2], pa.decimal256(60, 2)))
    for table in (tmp_path / "t.parquet", duckdb.sql(rows), arrow, pd.DataFrame({"id": ids, "e": 1, "y": [0, 1]})):
        assert suffice.audit(table, evidence="e", action="y", id="id").witnesses[0].ids == tuple(map(str, ids))


def test_an_array_is_a_table(read):
    assert read(np.array([[1, 2], [3, 4]])).values == {"x0": [1, 3], "x1": [2, 4]}
    assert read(np.ma.array([1.5, 2.5], mask=[False, True])).values == {"x0": [1.5, None]}
    assert open_table(Source(np.eye(2), beside={"y": ["a", "b"]})).frame.collect().rows() == [(1, 0, "a"), (0, 1, "b")]
    with pytest.raises(InputError, match="2 rows, but y has 3 values"):
        open_table(Source(np.eye(2), beside={"y": [0, 1, 0]}))
    with pytest.raises(InputError, match="3 dimensions"):
        read(np.zeros((2, 2, 2)))


def test_a_table_that_is_handed_back_keeps_its_cells(saved):
    table = open_table(saved('id,note\n007,  padded \n8, "a,b"\nTotal,x\n'), as_written=True)
    assert table.frame.drop("line").collect().rows() == [("007", "  padded "), ("8", "a,b"), ("Total", "x")]
    assert open_table(saved("id,note\n"), as_written=True).frame.collect().is_empty()


@pytest.mark.parametrize("block_cells", [3, 3000])
def test_columns_typed_in_bulk_are_those_typed_one_by_one(monkeypatch, block_cells):
    monkeypatch.setattr(_wide, "_CELLS_AT_A_TIME", block_cells)
    kinds = [["1", " 2.5", "NA"], ["007", "1", "2"], ["-0", "nan", "1e3"], ["1,5", "2,25", None], ["yes", "no", "no"]]
    kinds += [pl.Series([0.7, -0.0, float("nan")], dtype=pl.Float32), pl.Series([1, 2, None]), ["-0", None, "0.5"]]
    table = open_table({f"k{number}": kinds[number % len(kinds)] for number in range(140)})

    def typed(table):
        columns = typed_columns(table, table.names[: len(kinds)])
        return [(c.kind, c.notes, repr(table.frame.select(c.values).collect().to_series().to_list())) for c in columns]

    held = _wide.held(table, table.names)
    assert len(held.parsed) == 70
    assert typed(held) == typed(table)


def test_fingerprints_are_audited_as_their_packed_rows_are(tmp_path):
    rng = np.random.default_rng(0)
    kinds = rng.integers(25, size=120)
    bits = pl.DataFrame(rng.integers(2, size=(25, 600))[kinds], orient="row")
    actions = pl.Series((kinds % 2) ^ (rng.random(120) < 0.1))
    bits.with_columns(column_copy=actions, y=actions).write_csv(tmp_path / "bits.csv")
    wide = suffice.audit(tmp_path / "bits.csv", evidence="column_[0-9]*", action="y")
    packed = suffice.audit({"kind": kinds, "y": actions}, evidence="kind", discrete="kind", action="y")
    assert wide.table["status"].equals(packed.table["status"])
    leaky = suffice.audit(tmp_path / "bits.csv", evidence="*", action="y")
    assert [f.details["column"] for f in leaky.findings if f.code == "evidence-equals-truth"] == ["column_copy"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("odd", ["3,4", ",", " , ", "a,b", "\ufeffa,b", "", "Total,9", '"5",6', "7,8,", "1\r2,3,4"])
def test_the_quick_pass_over_the_bytes_reads_what_the_slow_one_does(saved, monkeypatch, odd, newline):
    def outcome(path):
        try:
            table = open_table(path)
        except InputError as error:
            return str(error)
        return table.frame.drop("line").collect().rows(), table.findings, dict(table.dropped)

    paths = [saved(newline.join(["a,b", "1,2", "2,3", odd, *rest]), f"{len(rest)}.csv") for rest in ([], ["1,2", ""])]
    slow = list(map(outcome, paths))
    monkeypatch.setattr(_delimited, "_SCAN_FROM_BYTES", 0)
    assert list(map(outcome, paths)) == slow
