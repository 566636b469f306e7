import io
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest
from report_samples import WIDE_GRID, saying, showing, typical

from suffice import Result
from suffice.report._page import Table
from suffice.report._tables import numeric_columns
from suffice.report._terminal import print_result


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_terminal(result, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", Terminal())
    print_result(result)
    return sys.stdout.getvalue()


def unstyled(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def test_the_report_goes_to_stdout_and_warnings_to_stderr(capsys):
    result = typical()
    print_result(result)
    out, err = capsys.readouterr()
    assert out.startswith(f"Audit: tox21.csv\n\nIncomplete\n{result.verdict}\n\nGate: inconclusive. The")
    assert "7,831 rows = 4,391 used + 3,440 dropped (no action: 1,057; empty evidence: 2,383)." in out
    assert "Showing 3 of 43 rows." in out
    assert "Two blank rows" in out
    assert "Fine print" not in out
    assert "Ids repeat" not in out
    assert err.splitlines() == [
        "Error: Ids repeat. [broken-ids]",
        "Warning: Dropped rows are active more often. For example: TOX1. [dropped-rows-differ]",
    ]


def test_quiet_stdout_prints_only_warnings(capsys):
    print_result(typical(), quiet_stdout=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert len(err.splitlines()) == 2


def test_text_holds_the_warnings_without_colour(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = str(typical())
    assert "[dropped-rows-differ]" in text
    assert "\x1b" not in text


def test_a_terminal_gets_styles_and_every_number_within_80_columns(monkeypatch):
    assert "\x1b[" in (shown := on_terminal(typical(), monkeypatch))
    wide = unstyled(on_terminal(showing(WIDE_GRID), monkeypatch))
    assert max(map(len, (unstyled(shown) + wide).splitlines())) <= 80
    assert all(cell in wide for row in WIDE_GRID.rows for cell in row)


def test_long_cells_wrap_and_numbers_stay_aligned():
    grid = Table(["Evidence", "Rows"], [["word " * 30 + "end", "1,200"], ["日本語", "7"]])
    header, _, first, *_, last = str(showing(grid)).splitlines()[5:]
    assert len(header) == len(first) == len(last) + 3 == 80
    assert first.endswith("1,200")


def test_users_text_is_neither_markup_nor_control_codes(monkeypatch):
    shown = on_terminal(saying("[/red] :cat: \x1b[2J"), monkeypatch)
    assert "\x1b[2J" not in shown
    assert r"[/red] :cat: \x1b[2J" in shown


def test_an_ascii_stdout_gets_escapes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    print_result(saying("µ"))
    assert rb"\xb5" in sys.stdout.buffer.getvalue()


def test_a_kind_without_a_view_shows_its_scalars():
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Unviewed(Result):
        kind = "unviewed"
        mean_drop: float = 0.25
        slope: float | None = None
        curve: tuple = (1, 2)

    assert str(Unviewed(verdict="Fine.")) == "Unviewed\n\nFine.\n\n  Mean drop  0.25\n  Slope       n/a"


@pytest.mark.parametrize(
    ("cell", "numeric"),
    [("1,200", True), ("-1e-05", True), ("3 of 40", True), ("5% (4% to 6%)", True), ("2 rows", False)],
)
def test_numeric_columns(cell, numeric):
    assert numeric_columns(Table(["a"], [[cell], ["n/a"]])) == [numeric]


def test_printing_to_a_pipe_imports_nothing_heavy():
    script = """
import sys
from suffice import Result
from suffice.report._terminal import print_result
print_result(type("Bare", (Result,), {"kind": "bare"})(verdict="Fine."))
print(sorted({"altair", "jinja2", "numpy", "polars"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-2:] == ["Fine.", "[]"]
