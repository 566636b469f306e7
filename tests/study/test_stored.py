"""Files that users keep must open in every later release. Add fixtures for a new format; never remake these."""

import shutil
from pathlib import Path

import suffice

STORED = Path(__file__).parents[1] / "stored"
DIGEST = "59fd621048c017790bc52e1eb86ca5623e718db74517b309bc2e846f5beb8e36"


def test_a_format_1_package_verifies():
    result = suffice.verify(STORED / "package-1", expect=DIGEST)
    assert (result.intact, result.runs, result.package_gate) == (True, 2, "pass")


def test_a_format_1_study_runs_and_extends_its_ledger(tmp_path):
    folder = shutil.copytree(STORED / "package-1", tmp_path / "package")
    result = suffice.run(STORED / "study-1.toml", output=folder)
    assert (result.gate, result.card.certified_fraction) == ("pass", 0.75)
    checked = suffice.verify(folder)
    assert (checked.intact, checked.runs) == (True, 3)
    assert "data" not in suffice.diff(STORED / "package-1", folder).counts


def test_a_format_1_package_recomputes_and_differs_in_no_figure(tmp_path):
    result = suffice.verify(STORED / "package-1", recompute=True, inputs=STORED)
    assert (result.recomputed, result.problems) == (True, ())
    suffice.run(STORED / "study-1.toml", output=tmp_path / "now")
    assert set(suffice.diff(STORED / "package-1", tmp_path / "now").counts) <= {"versions", "file"}


def test_an_auc_that_was_stored_without_an_interval_recomputes_to_its_own_gate():
    result = suffice.verify(STORED / "package-1-auc", recompute=True)
    assert (result.recomputed, result.problems, result.package_gate) == (True, (), "inconclusive")


def test_a_format_2_package_verifies_and_recomputes():
    digest = "f6b076920035bd02bf7b87a5c2507586b0ae2ec04bb7e52945a42e760ce4eea5"
    result = suffice.verify(STORED / "package-2", expect=digest, recompute=True, inputs=STORED)
    assert (result.intact, result.recomputed, result.problems, result.package_gate) == (True, True, (), "pass")
