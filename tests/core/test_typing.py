"""A user's script passes mypy, and a misspelled one does not."""

import re
import subprocess
import sys
from pathlib import Path

SCRIPT = """
from pathlib import Path
import suffice

audit = suffice.audit("t.csv", evidence=["a", "b"], action="y", bins=4, html=Path("a.html"))
certificate = suffice.certify("t.csv", evidence="a", action="y", miss={1: 0.05}, confidence=0.9)
decided: int = suffice.decide(certificate, "new.csv").decided
ranking = suffice.rank("t.csv", truth="y", metric="roc_auc", positive=1, size=500, lower_is_better=False)
name: str = ranking.models[0].model
suffice.stress(len, "t.csv", target="y", severities=[0.1, 0.5], positive=True, na=[-999]).assert_passes()
steps: tuple[str, ...] = suffice.power(gap=0.01, disagreement=0.1).next_steps

suffice.adit("t.csv")  # wrong
suffice.rank("t.csv", modle="m")  # wrong
suffice.certify("t.csv", evidence="a", action="y", risk="low")  # wrong
ranking.modles  # wrong
"""


def test_mypy_finds_the_mistakes_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])  # For the project's settings and cache.
    monkeypatch.setenv("MYPYPATH", "src")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mypy", tmp_path / "script.py"]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = {int(line) for line in re.findall(r"script\.py:(\d+): error", report)}
    assert found == {number for number, line in enumerate(SCRIPT.split("\n"), 1) if "# wrong" in line}, report
