"""The share decided at the same guarantee as MAPIE's default risk control, on the same scores and labels."""

import json
import subprocess
from pathlib import Path

import numpy as np
from measure import Row, peer_python

import suffice

RISK, REPEATS = 0.05, 30
# MAPIE bounds precision. With confidence as its score and "is right" as its label, that is our risk.
PEER = """
import json, sys, warnings, numpy as np
from mapie.risk_control import BinaryClassificationController
warnings.simplefilter("ignore")
job, thresholds = json.load(sys.stdin), []
for scores, labels in job["samples"]:
    scores = np.array(scores)
    predict = lambda confidence: np.column_stack([1 - confidence, confidence])
    controller = BinaryClassificationController(predict, "precision", 1 - job["risk"], confidence_level=0.95)
    controller.calibrate(np.maximum(scores, 1 - scores), ((scores > 0.5) == np.array(labels)).astype(int))
    best = controller.best_predict_param
    thresholds.append(2.0 if best is None else float(best))
print(json.dumps(thresholds))
"""


def sample(rng, rows):
    """Calibrated scores of a classifier that is right 87% of the time."""
    scores = 1 / (1 + np.exp(-4 * rng.normal(size=rows)))
    return scores, rng.random(rows) < scores


def rows(scratch: Path):
    python = peer_python("mapie")
    if python is None:
        return
    rng = np.random.default_rng(0)
    new, _ = sample(rng, 20_000)
    for labels in (500, 1000, 5000):
        samples = [sample(rng, labels) for _ in range(REPEATS)]
        job = json.dumps({"risk": RISK, "samples": [[part.tolist() for part in sample] for sample in samples]})
        done = subprocess.run([python, "-c", PEER], input=job, capture_output=True, text=True, check=True)
        theirs = np.mean([(np.maximum(new, 1 - new) >= threshold).mean() for threshold in json.loads(done.stdout)])
        certificates = (
            suffice.certify({"score": s, "y": y}, evidence="score", action="y", risk=RISK) for s, y in samples
        )
        ours = np.mean([suffice.decide(certificate, {"score": new}).decided_fraction for certificate in certificates])
        what = f"`certify`, {labels:,} labels, risk 5%: {ours:.1%} decided"
        yield Row(what, f"MAPIE's default: {theirs:.1%}", ours / theirs if theirs else np.inf, "above 1", ours > theirs)
