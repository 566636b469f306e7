"""`certify` on many classes, and `decide` with its forest, against scikit-learn's random forest."""

from functools import partial
from pathlib import Path

import made
import numpy as np
from measure import Row, cost_of, ratio_of_calls
from sklearn.ensemble import RandomForestClassifier

import suffice

CERTIFY = "import sys, suffice; suffice.certify(sys.argv[1], evidence='x*', action='y', risk=0.1)"


def rows(scratch: Path):
    rng = made.generator()
    y = rng.integers(1000, size=50_000)
    readings = rng.normal(size=(1000, 30))[y] + rng.normal(size=(50_000, 30))
    made.save(scratch, {f"x{i}": readings[:, i] for i in range(30)} | {"y": y})
    megabytes = cost_of("-c", CERTIFY, scratch / "table.parquet").megabytes
    yield Row("`certify`, 1,000 classes, 50,000 rows", "1 GB", megabytes / 1000, "under 1", megabytes < 1000, megabytes)

    known, new = np.split(rng.normal(size=(305_000, 30)), [5000])
    y = known[:, 0] * known[:, 1] + known[:, 2] + rng.normal(0, 0.3, 5000) > 0
    certificate = suffice.certify(known, action=y, risk=0.1)
    assert certificate._certificate.rule.forest
    calls = (
        partial(suffice.decide, certificate, new, output=scratch / "decisions.parquet"),
        partial(RandomForestClassifier(150).fit(known, y).predict_proba, new),
    )
    ratio = ratio_of_calls(*calls)
    what = "`decide -o` with a forest, 300,000 rows by 30 columns"
    yield Row(what, "CPU of `predict_proba` with 150 trees", ratio, "at most 1.5", ratio <= 1.5)
