"""`certify` on wide tables and many classes, and `decide` with its forest, against scikit-learn's random forest."""

from pathlib import Path

import made
import numpy as np
import polars as pl
from measure import Row, cost_of, cpu_seconds
from sklearn.ensemble import RandomForestClassifier

import suffice

TIMED = """
import sys, time, suffice, suffice.completeness._certify.run
start = time.process_time()
suffice.certify(sys.argv[1], evidence="x*", action="y", risk=0.1)
print(time.process_time() - start)
"""


def certified(folder):
    """CPU seconds without start-up, and peak megabytes."""
    cost = cost_of("-c", TIMED, folder / "table.parquet")
    return float(cost.printed), cost.megabytes


def rows(scratch: Path):
    for what, make, columns in (
        ("5,000 rows by 2,048 bits", made.fingerprints, 2048),
        ("500 rows by 20,000 genes", made.genes, 20_000),
    ):
        make(scratch, columns)
        table = pl.read_parquet(scratch / "table.parquet")
        fit, _ = cpu_seconds(RandomForestClassifier().fit, table.drop("y").to_numpy(), table["y"].to_numpy())
        seconds, megabytes = certified(scratch)
        met = seconds <= 3 * fit and megabytes < 1500
        yield Row(
            f"`certify`, {what}",
            "fitting the default random forest",
            seconds / fit,
            "at most 3, under 1.5 GB",
            met,
            megabytes,
        )

    rng = made.generator()
    y = rng.integers(1000, size=50_000)
    readings = rng.normal(size=(1000, 30))[y] + rng.normal(size=(50_000, 30))
    made.save(scratch, {f"x{i}": readings[:, i] for i in range(30)} | {"y": y})
    _, megabytes = certified(scratch)
    yield Row("`certify`, 1,000 classes, 50,000 rows", "1 GB", megabytes / 1000, "under 1", megabytes < 1000, megabytes)

    known, new = np.split(rng.normal(size=(305_000, 30)), [5000])
    y = known[:, 0] * known[:, 1] + known[:, 2] + rng.normal(0, 0.3, 5000) > 0
    certificate = suffice.certify(known, action=y, risk=0.1)
    assert certificate._certificate.rule.forest
    theirs, _ = cpu_seconds(RandomForestClassifier(150).fit(known, y).predict_proba, new)
    suffice.decide(certificate, new[:10])  # Imports.
    ours, _ = cpu_seconds(lambda: suffice.decide(certificate, new, output=scratch / "decisions.parquet"))
    what = "`decide -o` with a forest, 300,000 rows by 30 columns"
    yield Row(what, "`predict_proba` with 150 trees", ours / theirs, "at most 1.5", ours <= 1.5 * theirs)
