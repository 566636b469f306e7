import numpy as np
import polars as pl
import pytest

from suffice._base._source import Source
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import load_dataset
from suffice.robustness._quality import check_quality

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def findings(table, target="y"):
    source = Source(pl.DataFrame(table) if isinstance(table, dict) else table)
    return {finding.code: finding for finding in check_quality(load_dataset(source, DatasetColumns(target=target)))}


def plain(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    return {"a": a, "b": b, "y": (a + rng.normal(size=rows) > 0).astype(int)}


A, B, Y = plain().values()
ROWS = np.arange(400)


def test_a_sound_table_has_no_findings():
    assert findings(plain()) == {}


@pytest.mark.parametrize(
    ("code", "column"),
    [
        ("empty-cells", np.where(ROWS < 40, np.nan, B**2)),
        ("infinite-values", np.where(ROWS < 2, np.inf, B**2)),
        ("zero-spike", np.where(ROWS < 40, 0, 200 + B**3)),
        ("constant-column", np.ones(400)),
        ("id-like-column", ROWS),
        ("id-like-column", [f"row {at}" for at in ROWS]),
        ("placeholder-text", ["?", "red", "blue", "red"] * 100),
        ("similar-labels", ["New York", "new-york ", "1-2", "12"] * 100),
        ("leak", 1 - Y),
        ("leak", np.where(Y, "paid", "open")),
        ("leak", np.where(ROWS < 3, 1 - Y, Y)),
        ("leak", Y + B**2 / 100),
        ("determines", np.where(Y, 1, -1) * np.abs(B)),
    ],
)
def test_a_planted_fault_is_the_only_finding(code, column):
    found = findings(plain() | {"odd": column})
    assert list(found) == [code]
    assert found[code].details["columns"] == ["odd"]
    assert "'odd'" in found[code].message
    assert "York" not in found[code].message


def test_a_gap_that_gives_the_target_away():
    assert findings(plain() | {"odd": np.where(Y, np.nan, B**2)})["leak"].details["columns"] == ["odd"]


@pytest.mark.parametrize("labels", [A > 0, A > 1.3, np.digitize(A, [-1, 0, 1])])
def test_a_threshold_is_no_leak(labels):
    assert {code: finding.level for code, finding in findings(plain() | {"y": labels}).items()} == {
        "determines": "info"
    }


def test_measurements():
    assert findings({"a": A, "b": B, "y": np.exp(A / 2)})["leak"].details["columns"] == ["a"]
    assert findings({"a": A, "b": B, "c": A * B, "y": 3 * A - 2 * B + 1})["leak"].details["columns"] == ["a", "b"]
    assert list(findings(plain() | {"sum": A + B})) == ["redundant-columns"]


def test_rows():
    assert list(findings(plain() | {"y": ROWS < 3})) == ["rare-class"]
    found = findings({name: np.tile(values, 10) for name, values in plain(100).items()})
    assert {code: finding.details for code, finding in found.items()} == {"duplicate-rows": {"rows": 900}}
    assert "few-rows" in findings({"a": [np.nan, np.nan], "y": [0, 1]})
    assert findings(np.tile(np.eye(4), (40, 1, 1)), np.arange(40) % 2)["duplicate-rows"].details == {"rows": 38}


def test_small_tables_raise_no_false_leak():
    assert not any("leak" in findings(plain(30 + seed, seed)) for seed in range(60))


def test_public_tables(data):
    bike = findings(data / "drift/bike_sharing_hour.csv.gz", "cnt")
    assert bike["leak"].details["columns"] == ["casual", "registered"]
    heart = findings(data / "drift/heart_disease_4_sites.csv", "num")
    assert heart["zero-spike"].details == {"columns": ["chol"], "shares": [172 / 920]}
    assert not {"leak", "determines"} & {*heart, *findings(data / "drift/adult.test.csv.gz", "outcome")}
