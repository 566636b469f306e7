"""`stress` on Adult with a gradient-boosting pipeline: its overhead, what tiers save, and its memory."""

import runpy
import time
import tracemalloc
from functools import partial
from pathlib import Path

from measure import DATA, ROOT, Row, cpu_seconds, skipped

import suffice

GATES = [
    "worst_drop <= 0.05",
    "worst_drop <= 0.5",
    "min(curves.value) >= 0.8",
    "worst_score >= 0.4",
    "mean_drop <= 0.15",
]


def timed(pipeline, spent):
    """Count the CPU time of the pipeline's stages, whoever calls them."""

    def counted(original, *arguments):
        start = time.process_time()
        try:
            return original(*arguments)
        finally:
            spent.append(time.process_time() - start)

    for owner, method in ((pipeline[0], "transform"), (pipeline[1], "predict_proba"), (pipeline[1], "predict")):
        setattr(owner, method, partial(counted, getattr(owner, method)))
    return pipeline


def peak_beside_outcomes(model, table, severities):
    tracemalloc.start()  # It sees NumPy's arrays, but not the Polars columns that hold the outcomes.
    suffice.stress(model, table, target="outcome", perturbations="gaussian,mcar", severities=severities, skip="all")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def rows(scratch: Path):
    if not DATA.is_dir():
        skipped("stress", "../shared/data is not at hand")
        return
    adult, spent = runpy.run_path(str(ROOT / "examples/stress/adult.py")), []
    train, test = (adult["read"](DATA / f"drift/adult.{part}.csv.gz") for part in ("data", "test"))
    model = timed(adult["boosting"](train), spent)
    suffice.stress(model, test[:100], target="outcome", perturbations="gaussian")  # Load the libraries.
    spent.clear()
    seconds, whole = cpu_seconds(lambda: suffice.stress(model, test, target="outcome"))
    ratio = seconds / sum(spent)
    yield Row("`stress`, Adult, defaults", "CPU of the model's own predictions", ratio, "at most 1.3", ratio <= 1.3)
    shares, same = [], True
    for gate in GATES:
        full, tiered = (
            suffice.stress(model, test, target="outcome", require=gate, tiers=tiers) for tiers in (False, True)
        )
        shares.append(tiered.predictions / whole.predictions)
        same &= tiered.gate == full.gate
    what = f"`stress --tiers`, the most expensive of {len(GATES)} gates"
    yield Row(
        what, "predictions without tiers", max(shares), "at most 1/3, same verdicts", same and max(shares) <= 1 / 3
    )
    few, many = (peak_beside_outcomes(model, test, [step / 100 for step in range(1, steps + 1)]) for steps in (2, 40))
    yield Row("`stress`, 80 conditions", "peak memory with 4", many / few, "about 1", many / few < 1.15, many / 1e6)
