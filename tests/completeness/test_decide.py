"""decide on files as people save them, and its gates."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import suffice
from suffice.completeness._decide import run


def codes(result):
    return {finding.code for finding in result.findings}


def certified(values, **options):
    """The first value means 0, and any other 1."""
    which = np.random.default_rng(0).integers(0, len(values), 1500)
    labelled = pl.DataFrame({"x": pl.Series(values).gather(which), "y": np.minimum(which, 1)})
    return suffice.certify(labelled, evidence="x", action="y", risk=0.05, **options)


DAYS = [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]
MIDNIGHTS = [dt.datetime(2024, 1, 1), dt.datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    ("labelled", "saved"),
    [
        (DAYS, MIDNIGHTS),
        (MIDNIGHTS, ["2024-01-01", "2024-02-01T00:00"]),
        (["Low", "High"], ["LOW", "high"]),
        ([0.1, 0.7], np.float32([0.1, 0.7]).astype(float)),
        (np.float32([0.1, 0.7]).astype(float), [0.1, 0.7]),
        (["N", "Y"], [False, True]),
        (["N", "Y"], ["no", "yes"]),
    ],
)
def test_evidence_saved_another_way_gets_the_same_decision(labelled, saved):
    result = suffice.decide(certified(labelled), pl.DataFrame({"x": pl.Series(saved).gather([0, 1] * 100)}))
    assert result.table["decision"].to_list() == [0, 1] * 100
    assert not result.shifted


def test_a_change_of_spelling_is_reported():
    result = suffice.decide(certified(["Low", "High"]), {"x": ["LOW", "High"]})
    assert "'LOW' as 'Low' in 'x'" in next(f.message for f in result.findings if f.code == "evidence-respelled")


@pytest.mark.parametrize(("labelled", "saved"), [(["Co", "Ni"], ["CO", "NI"]), (["low", "high"], ["L", "H"])])
def test_what_may_be_another_value_is_not_decided_and_the_column_is_named(labelled, saved):
    result = suffice.decide(certified(labelled), {"x": saved})
    assert result.decided == 0
    assert "'x' holds" in next(f.message for f in result.findings if f.code == "evidence-unrecognised")


def test_a_widened_number_stays_in_its_bin():
    values = np.arange(1, 11) / 10
    x = values[np.random.default_rng(0).integers(0, 10, 4000)]
    certificate = suffice.certify({"x": x, "y": x >= 0.7}, evidence="x", action="y", continuous="x", bins=30)
    plain, widened = (suffice.decide(certificate, {"x": v}).table for v in (values, np.float32(values).astype(float)))
    assert plain["decision"].to_list() == widened["decision"].to_list() == (values >= 0.7).tolist()


def test_a_count_of_zero_is_a_figure():
    condition = 'decisions."1" == 0 and reasons."unseen evidence" == 0'
    assert suffice.decide(certified(["low", "high"]), {"x": ["low"]}, require=condition).gate == "pass"


def test_shift_voids_the_guarantee_but_not_the_counts():
    certificate, batch = certified(["low", "high"]), {"x": ["low"] * 200}
    result = suffice.decide(certificate, batch, require="status == 'guaranteed'")
    assert result.gate == "inconclusive"
    assert "campaign init --rounds 0" in result.findings[0].message
    assert suffice.decide(certificate, batch, require="decided == 200").gate == "pass"
    assert suffice.decide(certificate, {"x": ["low", "high"]}, require="not shifted").gate == "inconclusive"


@pytest.mark.parametrize("is_large", [False, True])
def test_cells_come_back_as_they_came(tmp_path, monkeypatch, is_large):
    lines = ["007,low,  padded ,1.50", "008,,NA,2", "9,high,1e3,3.0"] * 20 + ["Total,low,x,4"]
    (tmp_path / "new.csv").write_text("\n".join(["id,x,note,mass", *lines, ""]))
    certificate = certified(["low", "high"])
    whole = suffice.decide(certificate, tmp_path / "new.csv")
    if is_large:
        monkeypatch.setattr(run, "_ROWS_KEPT_IN_MEMORY", 50)
    result = suffice.decide(certificate, tmp_path / "new.csv", output=tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_text().splitlines()[1:]
    assert [line.rsplit(",", 2)[0] for line in written] == lines
    assert (result.to_dict(), result.table.rows()) == (whole.to_dict(), whole.table.rows())


@pytest.mark.parametrize("values", [["low", "high"], [0.1, 0.7]])
def test_an_empty_batch_gives_an_empty_result(tmp_path, values):
    (tmp_path / "new.csv").write_text("id,x\n")
    files = {"output": tmp_path / "out.csv", "html": tmp_path / "out.html"}
    result = suffice.decide(certified(values), tmp_path / "new.csv", spot_check=0.1, **files)
    assert (result.rows, result.decided, result.decided_fraction, result.spot_checks) == (0, 0, None, 0)
    assert files["output"].read_text() == "id,x,decision,reason,spot_check\n"
    assert suffice.decide(certified(values), pl.DataFrame({"x": values}).clear()).table.shape == (0, 3)


def test_repeated_evidence_is_looked_up_to_the_same_result(monkeypatch):
    batch = pl.DataFrame(
        {"x": pl.Series(["low", " high", None, "LOW", "other"]).sample(60_000, with_replacement=True, seed=0)}
    )
    certificate = certified(["low", "high"])
    whole = suffice.decide(certificate, batch)
    monkeypatch.setattr(run, "_ROWS_KEPT_IN_MEMORY", 50)
    looked_up = suffice.decide(certificate, batch)
    assert looked_up.to_dict() == whole.to_dict()
    assert looked_up.table.equals(whole.table)
