import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from suffice import InputError
from suffice.tables import _delimited

CLEAN = "id,name,score\n007,Café,1.5\n008,b,-2\n"
VALUES = {"id": ["007", "008"], "name": ["Café", "b"], "score": [1.5, -2]}


@pytest.fixture(params=["small", "large"], autouse=True)
def size(request, monkeypatch):
    """Large files take another path, which must give the same answers."""
    if request.param == "large":
        monkeypatch.setattr(_delimited, "_STREAM_FROM_BYTES", 0)


SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "one cr": CLEAN.replace("\n", "\r", 1),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "unmarked utf-16": CLEAN.encode("utf-16-be"),
    "german": CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded sep line": "sep=;;;\n" + CLEAN.replace(",", ";"),
    "title": "Results,,\n,,\n" + CLEAN,
    "metadata": "Exported,today\nBy,me\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "padded": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "ctrl-z": CLEAN.strip() + "\x1a",
    "fenced": f"```csv\n{CLEAN}```\n",
    "markdown": "| id | name | score |\n|---|:--|--:|\n| 007 | Café | 1.5 |\n| 008 | b | -2 |\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, saved, form):
    assert read(saved(SAVED_AS[form])).values == VALUES


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,,c\nx,y,z\nu,v,w\n", {"a": ["x", "u"], "c": ["z", "w"]}),
        (",a\n0,5\n1,6\n", {"a": [5, 6]}),
        ("# of runs,b\n1,2\n3,4\n", {"# of runs": [1, 3], "b": [2, 4]}),
        ("# made by x, today\na,b\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("model,2020\nx,1\ny,2\n", {"model": ["x", "y"], "2020": [1, 2]}),
        ("a\n1,5\n2,5\n", {"a": [1.5, 2.5]}),
        ("a\n1\n\n2\n\n", {"a": [1, None, 2]}),
        ('a,b\n5" disk,1\n"two\nlines" ,2\n', {"a": ['5" disk', "two\nlines"], "b": [1, 2]}),
    ],
)
def test_odd_headers_and_cells(read, saved, text, values):
    assert read(saved(text)).values == values


@pytest.mark.parametrize("row", ["7", "7,8,9,10"])
@pytest.mark.parametrize("position", [0, 150, 300])
def test_a_ragged_row_is_refused_with_its_line(read, saved, row, position):
    rows = ["1,2,3"] * 300
    rows.insert(position, row)
    with pytest.raises(InputError, match=rf"t\.csv, line {position + 2} has .*ragged.*'{row}'"):
        read(saved("\n".join(["a,b,c", *rows])))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ('a,b\n"x,1\ny,2\n', "line 2: a quote opens here and never closes"),
        ('a,b\n"x,1\ny,2\n"z",3\n', "line 2: a quote opens here and swallows"),
        ("a,b\n1,2\n\n3,4\n5, oops\n", r"t\.csv, column 'b', row 3 \(line 5\): 'oops' is not a number.*--na"),
        ("<!DOCTYPE html>\n<p>", "web page"),
        (bytes(range(32)), "binary file"),
    ],
)
def test_a_refusal_names_its_cause(read, saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(content))


def test_rows_that_are_left_out_are_counted(read, saved):
    table = read(saved("a,b\nx,1\n\ufeffa,b\ny,2\nTotal,3\n"))
    assert table.values == {"a": ["x", "y"], "b": [1, 2]}
    assert table.dropped == {"repeats the header": 1, "is a row of totals": 1}


def test_a_closing_average_is_kept_with_a_warning(read, saved):
    table = read(saved("a,b\nx,1\ny,3\nAverage,2\n"))
    assert table.values["b"] == [1, 3, 2]
    assert table.findings["average-row"].level == "warning"


def test_options_settle_what_cannot_be_detected(read, saved):
    path = saved("x:y\nимя:b\nда:1\n".encode("cp1251"))
    assert read(path, separator=":", encoding="cp1251", header_row=2).values == {"имя": ["да"], "b": [1]}
    with pytest.raises(InputError, match="not a known text encoding"):
        read(path, encoding="klingon")


@given(
    rows=st.lists(st.tuples(st.text('ab é",;\t|\n', max_size=5), st.integers(-(10**8), 10**8)), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_dialect_reads_back(read, rows, separator, decimal, quoting, ending, encoding):
    values = {"name": [f"x{text}x" for text, _ in rows], "score": [cents / 100 for _, cents in rows]}
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerow(values)
    writer.writerows((name, f"{score:.2f}".replace(".", decimal)) for name, score in zip(*values.values(), strict=True))
    assert read(io.BytesIO(stream.getvalue().encode(encoding))).values == values
