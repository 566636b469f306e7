"""Each finding of `stress`, raised through the verb by the fault that it names."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import suffice

ROWS = np.arange(240)
X, Z, NOISE = np.random.default_rng(0).normal(size=(3, len(ROWS)))
TABLE = pd.DataFrame({"x": X, "z": Z, "y": (X + NOISE / 2 > 0).astype(int)})
PARTS = {"columns", "slices", "flips", "stages", "quality"}


def rule(rows):
    return (rows["x"].to_numpy() > 0).astype(int)


def codes(model=rule, table=TABLE, *, part=None, perturbations="bias=0.01", **options):
    result = suffice.stress(
        model, table, target="y", perturbations=perturbations, skip=sorted(PARTS - {part}), **options
    )
    return {finding.code for finding in result.findings}


def test_a_sound_model_and_table_have_no_findings():
    assert codes(part="quality") == set()


@pytest.mark.parametrize(
    ("code", "table"),
    [
        ("few-rows", TABLE[:60]),
        ("rare-class", TABLE.assign(y=(ROWS < 5).astype(int))),
        ("duplicate-rows", pd.concat([TABLE, TABLE[:40]])),
        ("empty-cells", TABLE.assign(z=np.where(ROWS < 20, np.nan, Z))),
        ("infinite-values", TABLE.assign(z=np.where(ROWS < 2, np.inf, Z))),
        ("zero-spike", TABLE.assign(z=np.where(ROWS < 20, 0, 200 + Z))),
        ("constant-column", TABLE.assign(z=1)),
        ("id-like-column", TABLE.assign(z=ROWS)),
        ("placeholder-text", TABLE.assign(z=["?", "red", "blue"] * 80)),
        ("similar-labels", TABLE.assign(z=["New York", "new-york", "Paris"] * 80)),
        ("leak", TABLE.assign(z=1 - TABLE.y)),
        ("determines", TABLE.assign(y=rule(TABLE))),
        ("redundant-columns", TABLE.assign(total=X + Z)),
    ],
)
def test_faults_in_the_data(code, table):
    assert codes(table=table, part="quality") - {"no-better-than-chance"} == {code}


def test_failures_on_clean_and_on_perturbed_rows():
    def strict(rows):
        if rows["x"].isna().any():
            raise ValueError("empty")
        return rule(rows)

    assert codes(lambda rows: np.where(rows["x"] > 1, np.nan, rule(rows))) == {"model-fails"}
    assert codes(strict, perturbations="mcar=0.2") == {"model-raises", "failures-assumed"}


def test_a_model_that_answers_at_random():
    rng = np.random.default_rng(0)
    found = codes(lambda rows: rng.integers(2, size=len(rows)), part="flips", tiers=True)
    assert found == {"answers-vary", "unsteady-decisions", "tiers-not-used", "no-better-than-chance"}


def test_work_that_is_cut_short():
    wide = pd.concat([TABLE, pd.DataFrame(np.ones((len(ROWS), 64))).add_prefix("c")], axis=1)
    assert codes(table=wide, part="columns") == {"columns-not-tried"}
    assert codes(table=TABLE.assign(z=[f"c{row % 60}" for row in ROWS]), part="flips") == {"flips-limited"}
    assert codes(table=TABLE.assign(z=ROWS % 24), site="z") == {"sites-limited"}
    assert codes(table=TABLE[:30], part="slices") == {"too-few-for-slices"}
    assert codes(perturbations="missing=0.1") == {"perturbations-skipped"}
    assert codes(table=pd.concat([TABLE] * 5), perturbations="bias=3", tiers=True) == {"stopped-early"}


def test_slices():
    table = TABLE.assign(y=rule(TABLE) ^ (Z > 0.3))
    assert codes(table=table, part="slices", metric="f1") == {"weak-slices", "slices-by-accuracy"}


def test_real_shifts():
    table = TABLE.assign(z=ROWS // 120, y=rule(TABLE) ^ (ROWS >= 120))
    assert codes(table=table, site="z") == {"breaks-by-site", "no-better-than-chance"}
    assert codes(table=table, time="z") == {"breaks-by-time", "no-better-than-chance"}
    assert codes(domains={"turned": TABLE.assign(y=1 - TABLE.y)}) == {"breaks-by-domain"}
    assert codes(domains={"worded": TABLE.assign(z="a")}) == {"domain-schema"}


def test_stages():
    class Contrary(Pipeline):
        def predict_proba(self, rows):
            return super().predict_proba(rows)[:, ::-1]

        def predict(self, rows):
            return 1 - super().predict(rows)

    inputs = TABLE[["x", "z"]]
    plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(inputs, TABLE.y)
    assert codes(plain, part="stages", perturbations="gaussian=2") == {"no-stage-at-fault"}
    assert codes(Contrary(plain.steps), part="stages") == {"stages-not-traced", "no-better-than-chance"}
    assert "stage-at-fault" in codes(plain, part="stages", perturbations="mcar=0.5")
