"""The example studies run, and their cards agree with counts made straight from the data."""

from pathlib import Path

import polars as pl
import pytest

import suffice

STUDIES = Path(__file__).parents[2] / "examples" / "studies"


def run(name):
    result = suffice.run(STUDIES / f"{name}.toml")
    assert [step.status for step in result.steps] == ["done"] * 3
    assert result.gate == "fail"
    return result


def test_receptor_assays_settle_few_compounds(data):
    rows = pl.read_csv(data / "tox21/tox21.csv").drop_nulls("SR-p53")
    assays = [name for name in rows.columns if name.startswith("NR-")]
    settled = rows.select((pl.col("SR-p53").n_unique().over(assays) == 1).mean()).item()
    result = run("tox21")
    assert result.card.certified_fraction == pytest.approx(settled)
    assert set(result.card.needs) == {"score", "completion_cost"}
    assert "but luck alone would certify most of that" in str(result)


def test_an_accurate_model_leaves_the_band_gap_open(data):
    rows = pl.read_csv(data / "jarvis/jarvis.csv.gz", columns=["fe_kgcnn_coGN", "formation_energy"])
    card = run("jarvis").card
    assert card.score.metric == "MAE" and not card.score.declared
    assert card.score.value == pytest.approx((rows["fe_kgcnn_coGN"] - rows["formation_energy"]).abs().mean())
    assert card.ambiguous_fraction > 0.9


def test_no_model_reaches_the_declared_accuracy_on_these_patients(data):
    rows = pl.read_csv(data / "drift/heart_disease_4_sites.csv", null_values="?", infer_schema_length=None)
    groups = rows.group_by("sex", "cp", "restecg", "exang", "slope").agg(
        ill=(pl.col("num") > 0).sum(), well=(pl.col("num") == 0).sum()
    )
    fewest_errors = groups.select(pl.min_horizontal("ill", "well").sum()).item()
    result = run("hospital")
    assert result.results["audit"].unavoidable_errors == fewest_errors
    assert result.card.score.declared and result.card.score.value > 1 - fewest_errors / rows.height
    assert [aspect.status for aspect in result.card.comparison] == ["same", "mismatch", "mismatch"]
    assert "Clinical safety officer" in result.next_steps[0]
