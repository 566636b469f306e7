import polars as pl
import pytest

import suffice
from suffice import InputError
from suffice.tables._open import open_table


@pytest.mark.parametrize(
    ("cells", "values", "finding"),
    [
        (["1", "NA", "?", "-", "#DIV/0!", "None"], [1, None, None, None, None, None], "placeholders"),
        (["yes", "TRUE", "1.0", "No", "0"], [1, 1, 1, 0, 0], "yes-no"),
        (["85%", "7 %"], [0.85, 0.07], "percentages"),
        (["1,014.45", "2"], [1014.45, 2], "thousands-marks"),
        (["1.014,45", "1\xa0200,5"], [1014.45, 1200.5], "decimal-comma"),
        (["(3)", "4-", "\u22125", "$6", "1e3"], [-3, -4, -5, 6, 1000], None),
        (["007", "7"], ["007", "7"], "codes"),
        (["-9007199254740993", "-9007199254740992"], ["-9007199254740993", "-9007199254740992"], "codes"),
        (["+", "-"], ["+", "-"], None),
        (["None", "mild"], ["None", "mild"], None),
        (["e\u0301", "é"], ["é", "é"], None),
        (["a", "a\x00"], ["a", "a\x00"], "similar-labels"),
        (["a b", "a\xa0b"], ["a b", "a\xa0b"], "similar-labels"),
    ],
)
def test_cells_get_their_type_and_changes_are_reported(read, cells, values, finding):
    table = read({"x": cells})
    assert table.values["x"] == values
    assert finding in table.findings if finding else not table.findings


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "2,345"], "row 1: '1,234' is ambiguous.*--decimal"),
        (["1.5", "2.5", "3,5"], "row 3: '3,5' is not a number with '.'"),
        (["85%", "90"], "row 2: '90' has no % sign"),
        (["1"] * 20_000 + ["<5"], "row 20001: '<5' is a bound"),
    ],
)
def test_doubtful_numbers_are_refused(read, cells, cause):
    with pytest.raises(InputError, match=cause):
        read({"x": cells})


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1", "-999.0"], {"na": ("-999",)}, [1, None]),
        ([1, -999], {"na": ("-999",)}, [1, None]),
        (["yes", "no", "0"], {"na": ("0",)}, [1, 0, None]),
        (["NA", "1.10"], {"text": ("x",)}, ["NA", "1.10"]),
    ],
)
def test_options_settle_types(read, cells, options, values):
    assert read({"x": cells}, **options).values["x"] == values


def test_names_lists_and_globs():
    table = open_table({name: [1] for name in ["a*", "ab", "Band Gap", "x,y", "u", "U"]})
    assert table.select(["a*"], "--x") == ["a*"]
    assert table.select(["a?", "band_gap,U", "x,y"], "--x") == ["a*", "ab", "Band Gap", "U", "x,y"]
    with pytest.raises(InputError, match="Did you mean 'Band Gap'"):
        table.select(["band gaps"], "--x")


def test_a_repeated_header_is_refused_only_when_named(saved):
    path = saved("a,a,b,y\n1,2,0,0\n3,4,1,1\n")
    assert suffice.audit(path, evidence="b", action="y").certified == 2
    for evidence in ("a", "*"):
        with pytest.raises(InputError, match="repeats the header 'a' in columns 1 and 2"):
            suffice.audit(path, evidence=evidence, action="y")


@pytest.mark.parametrize("name", ["*", "^a$", "a.b", "row", "line", "U", "c0", "weight", "step0"])
def test_a_name_is_never_a_pattern_or_an_inner_column(saved, name):
    path = saved(f"a,u,{name},y\n0,0,5,0\n0,0,5,1\n0,0,6,1\n")
    assert suffice.audit(path, evidence=[name], action="y").certified == 1
    assert suffice.audit(path, evidence="y", action=f'"{name}" + 1 > 6').certified == 1


@pytest.mark.parametrize("option", ["evidence", "id"])
def test_a_column_of_lists_is_refused(option):
    frame = pl.DataFrame({"nested": [[1], [2]], "x": [0, 1], "y": [0, 1]})
    with pytest.raises(InputError, match="column 'nested' holds List"):
        suffice.audit(frame, **{"evidence": "x", "action": "y", option: "nested"})


def test_there_is_one_zero(read, saved):
    for source in ({"x": [-0.0, 0.0, 1.5]}, saved("x\n-0.0\n0\n1.5\n")):
        assert list(map(str, read(source).values["x"])) == ["0.0", "0.0", "1.5"]
