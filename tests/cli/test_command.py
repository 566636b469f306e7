import json
import subprocess
import sys

import polars as pl
import pytest

import suffice
from suffice._core._verb import VERBS
from suffice.cli import _main

GOOD = "id,e,act\n=1+1,a,0\n007,a,1\nc,b,1\nd,b,1\ne,b,1\n"
AUDIT = ["--evidence", "e", "--action", "act"]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "t.csv").write_text(GOOD)
    return tmp_path / "t.csv"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("arguments", [["--help"], ["audit", "--help"]])
def test_help_imports_no_numeric_library(arguments):
    done = python("-X", "importtime", "-m", "suffice", *arguments)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "cyclopts" in imported
    assert not imported & {"numpy", "scipy", "polars", "sklearn", "pandas", "pyarrow", "narwhals", "altair"}


@pytest.mark.parametrize("name", VERBS)
def test_each_verb_has_help_with_all_its_options_and_an_example(cli, name):
    shown = cli(name, "--help").out
    assert f"Example: suffice {name}" in shown
    assert [option.flag for option in VERBS[name].options.values() if option.flag not in shown] == []
    assert name in suffice.__all__


def test_command_and_function_give_the_same_result(cli, table):
    done = cli("audit", table, *AUDIT, "--min-support", "2", "--json")
    assert json.loads(done.out) == suffice.audit(table, evidence="e", action="act", min_support=2).to_dict()
    assert "pure-by-chance" in done.err


def test_standard_input():
    done = python("-m", "suffice", "audit", "-", *AUDIT, "--json", input=GOOD)
    assert json.loads(done.stdout)["witnesses"][0]["ids"] == ["=1+1", "007"]


@pytest.mark.parametrize(
    ("condition", "status"), [("certified == 3", 0), ("certified > 3", 1), ("benchmark_error < 1", 3)]
)
def test_the_gate_sets_the_exit_status(cli, table, condition, status):
    assert cli("audit", table, *AUDIT, "--require", condition).status == status


def test_exports_guard_formulas_unless_raw(cli, table, tmp_path):
    done = cli("audit", table, *AUDIT, "-o", tmp_path / "status.csv", "--tables", tmp_path / "all")
    assert (tmp_path / "status.csv").read_text().splitlines()[1] == "'=1+1,a,0,ambiguous,fiber is mixed,2"
    assert (tmp_path / "all/fibers.csv").read_text().splitlines()[1] == "a,2,1,mixed,0,1,1"
    assert "--raw" in done.err
    cli("audit", table, *AUDIT, "-o", tmp_path / "status.csv", "--raw")
    assert (tmp_path / "status.csv").read_text().splitlines()[1].startswith("=1+1")


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (GOOD, ["--evidence", "ee", "--action", "act"], "no column 'ee'"),
        ("", AUDIT, "empty"),
        ("e,act\n1,0\n1\n2,1\n", AUDIT, "line 3"),
        ("e,act\n1,0\n2,0\n", AUDIT, "single value"),
        ("e,act\n1,0\n2,1\noops,1\n", AUDIT, "row 3 (line 4): 'oops' is not a number"),
        (GOOD, ["--evidence", "e", "--action", "act >"], "malformed"),
        (GOOD, [*AUDIT, "--require", "certifed > 1"], "Did you mean 'certified'"),
        (GOOD, [*AUDIT, "--bins", "many"], "--bins must be a whole number"),
        (GOOD, [*AUDIT, "--bogus"], "--bogus"),
        (GOOD, ["--evidence", "e"], "--action"),
        (GOOD, [*AUDIT, "--tables", "t.csv"], "Cannot create the folder"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(cli, tmp_path, monkeypatch, text, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(text)
    done = cli("audit", "t.csv", *arguments, "--html", "report.html", "-o", "status.csv")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_an_output_never_replaces_the_input(cli, table):
    assert cli("audit", table, *AUDIT, "-o", table).status == 2
    assert table.read_text() == GOOD


def test_an_unknown_command_suggests_the_nearest(cli):
    assert "Did you mean 'audit'" in cli("audt").err


def test_a_crash_is_neither_a_pass_nor_a_fail(monkeypatch, table, capsys):
    monkeypatch.setattr(_main, "_show", lambda *_: 1 / 0)
    assert _main.run(["audit", str(table), *AUDIT, "--require", "certified == 3"]) == 4
    assert "fault in Suffice" in capsys.readouterr().err


def test_a_parquet_file_damaged_in_the_middle_is_bad_input(cli, tmp_path):
    path = tmp_path / "t.parquet"
    pl.select(e=pl.int_range(300_000).hash(0) % 5, act=pl.int_range(300_000).hash(1) % 2).write_parquet(
        path, row_group_size=50_000
    )
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : -len(content) // 4] = b"\xff" * len(content[len(content) // 2 : -len(content) // 4])
    path.write_bytes(content)
    done = cli("audit", path, *AUDIT)
    assert done.status == 2
    assert "Cannot read t.parquet" in done.err
