"""No output costs an input, and a failed write names its file."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import suffice
from suffice.tables._bytes import format_of

SCORES = "item,a,b\n" + "".join(f"q{i},{i % 2},{int(i % 5 > 0)}\n" for i in range(40))
AUDIT = ["--evidence", "a", "--action", "b"]
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    for name in ("models.csv", "parts/one.csv"):
        Path(name).write_text(SCORES)
    Path("model.py").write_text("def f(rows): return rows['a']")


@pytest.mark.parametrize(
    "command",
    [
        ["rank", "models.csv", "--tables", ".", "--html", "new.html"],
        ["rank", "models.csv", "--markdown", "parts/../models.csv"],
        ["audit", "parts", *AUDIT, "-o", "parts/one.csv"],
        ["audit", "parts/*.csv", *AUDIT, "-o", "parts/one.csv"],
        ["stress", "model.py:f", "models.csv", "--target", "b", "--html", "model.py"],
        ["overlap", "models.csv", "--content", "item", "--corpus", "parts", "-o", "parts/one.csv"],
    ],
)
def test_an_output_that_is_an_input_is_refused_and_nothing_is_written(cli, command):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    done = cli(*command)
    assert (done.status, "which is an input" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_saving_a_result_later_spares_its_input():
    with pytest.raises(suffice.InputError, match="which is an input"):
        suffice.audit("models.csv", evidence="a", action="b").save("models.csv")


def test_tables_and_reports_may_lie_beside_the_input(cli):
    assert cli("audit", "models.csv", *AUDIT, "--tables", ".", "--markdown", "comment.md").status == 0
    assert Path("comment.md").read_text().startswith("# Audit")


def test_only_a_broken_assumption_can_be_waived(cli):
    assert "Did you mean 'distribution-shift'" in cli("rank", "models.csv", "--accept", "distribution-shif").err


def test_a_replaced_file_keeps_its_permissions(cli):
    Path("out.csv").touch(0o600)
    cli("audit", "models.csv", *AUDIT, "-o", "out.csv")
    assert (stat.S_IMODE(Path("out.csv").stat().st_mode), Path("out.csv").stat().st_size > 0) == (0o600, True)


def test_a_read_only_folder_is_named(cli, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind root.
    assert (
        "Cannot write parts/out.csv: its folder is read-only"
        in cli("audit", "models.csv", *AUDIT, "-o", "parts/out.csv").err
    )


@pytest.mark.parametrize(
    ("name", "format"),
    [("o.csv.zst", "zstd"), ("o.csv.bz2", "bzip2"), ("o.tsv.xz", "xz"), ("o.parquet.gz", "gzip"), ("o.arrow", "arrow")],
)
def test_an_output_is_what_its_name_says(name, format):
    audit = suffice.audit("models.csv", evidence="a", action="b", output=name)
    assert format_of(Path(name).read_bytes()) == format
    assert suffice.audit(name, evidence="a", action="action").candidates == audit.candidates == 40


@needs_full_device
@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.arrow", "o.jsonl", "o.json", "o.csv.zst"])
def test_a_full_disk_names_the_output(cli, name):
    pl.DataFrame({"a": range(20_000), "b": [0, 1] * 10_000}).write_parquet("large.parquet")
    Path(name).symlink_to("/dev/full")
    done = cli("audit", "large.parquet", *AUDIT, "--bins", "2", "-o", name)
    assert (done.status, f"Cannot write {name}" in done.err, "space" in done.err) == (2, True, True), done.err


@needs_full_device
def test_a_full_standard_output_is_named():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "suffice", "power", "--gap", "0.01", "--disagreement", "0.1"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (2, "error: Cannot write standard output: No space left on device.\n")
