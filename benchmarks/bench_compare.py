"""How often `compare` passes a candidate that loses exactly the margin, and how soon a sequential gate stops."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measure import FULL, Row, skipped
from scipy import stats

import suffice

IMAGENET = Path(__file__).resolve().parents[2] / "shared/data/transfer/imagenet_val_correct.csv.gz"
LOOK = 100


def passes(table, **options):
    return suffice.compare(table, candidate="new", baseline="old", **options).gate == "pass"


def outcomes(rng, wins, losses, items):
    draws, both = rng.random(items), rng.random(items) < 0.8
    won, lost = draws < wins, draws > 1 - losses
    return {"new": (won | (both & ~lost)) * 1, "old": (lost | (both & ~won)) * 1}


def one_look(rng, items, wins, margin, gap=None):
    return passes(outcomes(rng, wins, wins + (margin if gap is None else -gap), items), margin=margin)


def rare_zeros(rng):
    old = rng.uniform(0.7, 0.9, 100)
    new = np.where(rng.random(100) < 0.04, 0, old + rng.normal(0, 0.01, 100))
    return passes({"new": new, "old": old}, margin=0.8 * 0.04)


def latencies(rng):
    table = {"new": rng.lognormal(0, 1, 200) + 0.5, "old": rng.lognormal(0, 1, 200)}
    return passes(table, margin=0.5, lower_is_better=True)


def clustered(rng, clusters, gap):
    """Clusters of very unequal size, each with its own gap."""
    group = np.repeat(np.arange(clusters), np.ceil(rng.lognormal(1.5, 0.8, clusters)).astype(int))
    gaps = rng.uniform(gap - 0.2, gap + 0.2, clusters)[group]
    return outcomes(rng, (0.3 + gaps) / 2, (0.3 - gaps) / 2, len(group)) | {"group": group}


def with_clusters(rng, clusters, gap=-0.05):
    return passes(clustered(rng, clusters, gap), margin=0.05, cluster="group")


def broken_clusters(rng):
    group = np.repeat(np.arange(50), 20)
    old = rng.random(1000) < 0.8
    table = {"new": (old & (rng.random(50) > 0.05)[group]) * 1, "old": old * 1, "group": group}
    return passes(table, margin=0.8 * 0.05, cluster="group")


def sliced(rng, gaps, wanted="pass", **options):
    part = rng.integers(len(gaps), size=2000)
    table = outcomes(rng, 0.1 + np.array(gaps)[part] / 2, 0.1 - np.array(gaps)[part] / 2, 2000) | {"part": part}
    return suffice.compare(table, candidate="new", baseline="old", margin=0.02, by="part", **options).gate == wanted


def first_stop(table, looks, **options):
    """The first look with an answer, and the answer."""
    for items in looks:
        if (gate := suffice.compare(table[:items], **options).gate) != "inconclusive":
            return items, gate
    return np.inf, "inconclusive"


def rerun(rng, wins):
    table = pl.DataFrame(outcomes(rng, wins, wins + 0.01, 3000))
    return first_stop(table, range(LOOK, 3001, LOOK), margin=0.01, sequential=True)[1] == "pass"


def rerun_with_clusters(rng):
    table = pl.DataFrame(clustered(rng, 300, -0.05))
    looks = np.searchsorted(table["group"].to_numpy(), range(15, 301, 15)).tolist()
    return first_stop(table, looks, margin=0.05, cluster="group", sequential=True)[1] == "pass"


WRONG = {
    "2,000 items, 11% disagree, margin 0.01": partial(one_look, items=2000, wins=0.05, margin=0.01),
    "500 items, equal models, margin 0": partial(one_look, items=500, wins=0.05, margin=0),
    "30 items, margin 0.15": partial(one_look, items=30, wins=0.07, margin=0.15),
    "100 items, losses only, margin 0.04": partial(one_look, items=100, wins=0, margin=0.04),
    "100 graded scores, 4% of which drop to 0": rare_zeros,
    "200 lognormal latencies": latencies,
    "12 unequal clusters": partial(with_clusters, clusters=12),
    "100 unequal clusters": partial(with_clusters, clusters=100),
    "50 clusters, 5% of which break whole": broken_clusters,
    "8 slices, all at the margin": partial(sliced, gaps=[-0.02] * 8),
    "likewise, false fails": partial(sliced, gaps=[-0.02] * 8, wanted="fail"),
    "4 required slices, one at the margin": partial(sliced, gaps=[-0.02, 0.1, 0.1, 0.1], require_slices=True),
}
RERUN = {
    "sequential, 30 looks, 11% disagree": partial(rerun, wins=0.05),
    "sequential, 30 looks, losses only": partial(rerun, wins=0),
    "sequential, 20 looks, unequal clusters": rerun_with_clusters,
}
RIGHT = {
    "2,000 items, 1.5 points ahead, margin 0.01": partial(one_look, items=2000, wins=0.05, margin=0.01, gap=0.015),
    "100 unequal clusters, 8 points ahead": partial(with_clusters, clusters=100, gap=0.08),
    "4 required slices, 8 points ahead": partial(sliced, gaps=[0.08] * 4, require_slices=True),
}


def share_of(case, runs):
    rng = np.random.default_rng(0)
    return sum(case(rng) for _ in range(runs)) / runs


def rows(scratch: Path, runs=400 if FULL else 40):
    for cases, count in ((WRONG, runs), (RERUN, runs // 4)):
        for name, case in cases.items():
            share = share_of(case, count)
            met = share <= stats.binom.isf(0.001, count, 0.05) / count
            yield Row(f"`compare`: {name}", f"share of {count:,} gates that are wrong", share, "0.05", met, detail=True)
    for name, case in RIGHT.items():
        share, against = share_of(case, runs // 2), f"share of {runs // 2:,} gates that pass"
        yield Row(f"`compare`: {name}", against, share, "at least 0.8", share >= 0.8, detail=True)
    yield from on_imagenet(runs // 8)


def on_imagenet(orders):
    what = "`compare --sequential`, resnet152 against resnet101"
    if not IMAGENET.exists():
        yield skipped(what, "../shared/data is not at hand")
        return
    table = pl.read_csv(IMAGENET, columns=["resnet152", "resnet101"])
    options = {"candidate": "resnet152", "baseline": "resnet101", "margin": 0.01, "sequential": True}
    shuffled = (table.sample(fraction=1, shuffle=True, seed=seed) for seed in range(orders))
    stops = [first_stop(items, range(LOOK, len(table) + 1, LOOK), **options) for items in shuffled]
    median = float(np.median([items for items, _ in stops]))
    met = median <= 3000 and all(gate == "pass" for _, gate in stops)
    yield Row(what, f"items at the median stop, in {orders} random orders", median, "at most 3,000", met)
