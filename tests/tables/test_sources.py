import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from suffice import InputError
from suffice.tables import _limits

VALUES = {"id": ["007", "008"], "x": [1.5, None]}
CSV = b"id,x\n007,1.5\n008,\n"
RECORDS = [{"id": "007", "x": 1.5}, {"id": "008"}]


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return stream.getvalue()


FILES = {
    "t.csv.gz": gzip.compress(CSV),
    "t.csv.bz2": bz2.compress(CSV, 1),
    "t.csv.xz": lzma.compress(CSV),
    "t.zip": zipped({"README": "", "__MACOSX/._t.csv": "", "t.csv": CSV}),
    "spaced.txt": "id   x\n007  1.5\n008  NA\n",
    "records.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "results": RECORDS}),
    "columns.json": json.dumps(VALUES),
    "pandas.json": pd.DataFrame(VALUES).to_json(),
    "split.json": pd.DataFrame(VALUES).to_json(orient="split"),
    "t.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "t.xlsx": workbook(notes=[["Read me"]], data=[["Results"], [], ["id", "x"], ["007", 1.5], [], ["008"]]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(read, saved, name):
    assert read(saved(FILES[name], name)).values == VALUES


@pytest.mark.parametrize(
    "make",
    [
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.table,
        lambda values: pd.DataFrame(values).set_index("id"),
        lambda values: pa.table(values).to_reader(),
        lambda values: duckdb.from_arrow(pa.table(values)),
        lambda values: pl.DataFrame(values).to_dicts(),
    ],
)
def test_every_kind_of_frame_gives_the_same_table(read, make):
    assert read(make(VALUES)).values == VALUES


def test_pandas_types_that_polars_lacks(read):
    frame = pd.DataFrame({"bin": pd.cut([1, 3], [0, 2, 4]), "month": pd.period_range("2020", periods=2, freq="M")})
    assert read(frame.assign(mixed=[1, "2"])).values == {
        "bin": ["(0, 2]", "(2, 4]"],
        "month": ["2020-01", "2020-02"],
        "mixed": [1, 2],
    }


def test_pandas_without_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import pandas as pd, suffice;"
        "x = {'a': ['p', 'p', None], 'b': pd.array([1, 1, None], 'Int64'), 'y': pd.Categorical(['u', 'v', 'v'])};"
        "print(suffice.audit(pd.DataFrame(x), evidence='a,b', action='y').certified)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1\n"


def test_a_failing_query_is_bad_input(read):
    with pytest.raises(InputError, match="DuckDB could not deliver"):
        read(duckdb.sql("select cast(x as int) from (values ('a')) t(x)"))


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV))))
    assert read("-").values == VALUES


@pytest.mark.parametrize("second", [2, 2.5])
def test_parquet_folders_and_globs_keep_their_partitions(read, saved, tmp_path, second):
    for folder, value in [("site=a", 1), ("site=b", second), ("_temporary", 9)]:
        pl.DataFrame({"x": [value]}).write_parquet(saved("", f"t/{folder}/part.parquet"))
    saved("", "t/_SUCCESS")
    for path in ("t", "t/site*/*.parquet"):
        assert read(tmp_path / path).values == {"x": [1, second], "site": ["a", "b"]}


def test_worksheets_keep_digits_and_late_cells(read, saved):
    path = saved(workbook(one=[["x", "y"], *[[0.1234567890123, None]] * 1500, [1, 2]], two=[["z"], [3]]), "t.xlsx")
    values = read(path).values
    assert (values["x"][0], values["y"][-1]) == (0.1234567890123, 2)
    assert read(path, sheet="two").values == {"z": [3]}
    with pytest.raises(InputError, match="Did you mean 'two'"):
        read(path, sheet="twoo")


def test_the_decimal_option_leaves_a_worksheets_true_numbers_alone(read, saved):
    path = saved(workbook(data=[["Title"], [], ["real", "typed"], [1.234, "1.234"], [2.5, "2,5"]]), "t.xlsx")
    assert read(path, decimal=",").values == {"real": [1.234, 2.5], "typed": [1234, 2.5]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv.gz", gzip.compress(CSV)[:-9], "damaged"),
        ("t.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "holds a.csv and b.csv"),
        ("t.parquet", b"PAR1", "whole and readable"),
        ("t.xlsx", zipped({"xl/workbook.xml": "<"}), "damaged"),
        ("t.jsonl", '{"a": 1}\n{"a": oops}', "line 2, character 7 .*oops"),
        ("t.json", '[{"a": 1, "a": 2}]', "repeats the key 'a'"),
        ("t.json", '[{"a.b": 1, "a": {"b": 2}}]', "'a.b' both as a key and nested"),
        ("t.json", '{"a": [1, 2], "b": [1]}', "ragged"),
        ("t.json", "[" * 100_000, "nested deeper"),
        ("t.json", "[" + '{"a":' * 200 + "1" + "}" * 200 + "]", "nested deeper"),
        ("t.gz", gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))), "compressed more than 3"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_broken_file_is_refused_with_its_name_and_cause(read, saved, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(saved(content, name))


@pytest.mark.parametrize(
    ("limit", "name", "content", "cause"),
    [
        ("COLUMNS", "t.csv", "a,b,c,d\n1,2,3,4\n", "4 columns; the limit"),
        ("LINE_BYTES", "t.csv", CSV, "line past the limit"),
        ("JSON_BYTES", "t.json", FILES["records.json"], "limit on JSON"),
        ("SHEET_CELLS", "t.json", FILES["records.json"], "spans more than"),
        ("SHEET_CELLS", "t.xlsx", FILES["t.xlsx"], "spans more than"),
        ("EXPANSION_FREE_BYTES", "t.gz", gzip.compress(b"0" * 10**6), "expands more than 250-fold"),
    ],
    ids=["columns", "line", "json bytes", "json cells", "xlsx cells", "expansion"],
)
def test_limits(read, saved, monkeypatch, limit, name, content, cause):
    monkeypatch.setattr(_limits, limit, 3)
    with pytest.raises(InputError, match=cause):
        read(saved(content, name))


def test_a_missing_file_gets_a_suggestion(read, saved):
    with pytest.raises(InputError, match=r"Did you mean 'results\.csv'"):
        read(saved(CSV, "results.csv").with_name("result.csv"))


PIECES = [*(bytes([byte]) for byte in b'ab1.,;\t|"\n\r {}[]:#-%\0\xff'), b"sep=", b"PK\3\4", b"PAR1", b"\xff\xfe"]


@settings(max_examples=200)
@given(st.binary(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join))
def test_any_bytes_give_a_table_or_an_input_error(read, content):
    try:
        lengths = {len(values) for values in read(io.BytesIO(content)).values.values()}
    except InputError as error:
        assert "the table" in str(error)
    else:
        assert len(lengths) == 1
        assert 0 not in lengths
