"""Ranking 100 models on 14,000 items, against a plain bootstrap and evalstats, and on 2M battles, against evalica."""

from pathlib import Path

import numpy as np
import polars as pl
from measure import Row, compare, cost_of, peer_python

MODELS, ITEMS, BATTLES = 100, 14_000, 2_000_000
BOOTSTRAP = """
import sys, numpy as np
scores, rng, ranks = np.load(sys.argv[1]), np.random.default_rng(0), []
items = len(scores)
for _ in range(20):
    counts = np.array([np.bincount(rng.integers(items, size=items), minlength=items) for _ in range(500)], float)
    ranks.append((-counts @ scores).argsort(axis=1).argsort(axis=1))
print(np.quantile(np.vstack(ranks), [0.025, 0.975], axis=0))
"""
PEER = """
import sys, numpy as np, evalstats
scores = np.load(sys.argv[1]).T
evalstats.bootstrap_ranks(scores, [str(model) for model in range(len(scores))], rng=np.random.default_rng(0))
"""
GROUP_BY = """
import sys, polars as pl
print(pl.scan_csv(sys.argv[1]).group_by("model_a", "model_b", "winner").len().collect())
"""
EVALICA = """
import sys, evalica, pandas as pd
battles = pd.read_csv(sys.argv[1])
sides = {"model_a": evalica.Winner.X, "model_b": evalica.Winner.Y, "tie": evalica.Winner.Draw}
print(evalica.bradley_terry(battles["model_a"], battles["model_b"], battles["winner"].map(sides)).scores)
"""


def rows(scratch: Path):
    yield from on_items(scratch)
    yield from on_battles(scratch)


def on_battles(scratch: Path):
    rng, path = np.random.default_rng(0), scratch / "battles.csv"
    first = rng.integers(MODELS, size=BATTLES)
    second = (first + rng.integers(1, MODELS, size=BATTLES)) % MODELS
    margins = (first - second) / MODELS + rng.logistic(size=BATTLES)
    names, winners = pl.Series([f"model-{n}" for n in range(MODELS)]), pl.Series(["model_b", "tie", "model_a"])
    columns = {"model_a": names[first], "model_b": names[second], "winner": winners[np.digitize(margins, [-0.4, 0.4])]}
    pl.DataFrame(columns).write_csv(path)
    ours, what = ["-m", "suffice", "rank", path, "--json"], "`rank`, 2M battles of 100 models"
    ratio, megabytes = compare(ours, ["-c", GROUP_BY, path], repeats=3)
    yield Row(what, "CPU of a Polars group-by", ratio, "at most 8", ratio <= 8, megabytes)
    if python := peer_python("evalica"):
        theirs = cost_of("-c", EVALICA, path, python=python)
        ratio = cost_of(*ours).cpu_seconds / theirs.cpu_seconds
        against = f"CPU of evalica's Bradley-Terry, without intervals ({theirs.megabytes:.0f} MB)"
        yield Row(what, against, ratio, "under 1", ratio < 1)


def on_items(scratch: Path):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(ITEMS, 1)) + rng.normal(size=(ITEMS, MODELS)) < np.linspace(0, 1, MODELS)
    np.save(scratch / "scores.npy", scores.astype(float))
    pl.DataFrame(scores.astype(np.int8)).write_parquet(scratch / "scores.parquet")
    ours = ["-m", "suffice", "rank", scratch / "scores.parquet", "--models", "*", "--json"]
    ratio, megabytes = compare(ours, ["-c", BOOTSTRAP, scratch / "scores.npy"], repeats=3)
    what, met = "`rank`, 100 models by 14,000 items", ratio <= 1 and megabytes < 400
    yield Row(what, "CPU of a plain NumPy bootstrap", ratio, "at most 1, under 400 MB", met, megabytes)
    if python := peer_python("evalstats"):
        theirs = cost_of("-c", PEER, scratch / "scores.npy", python=python)
        ratio = cost_of(*ours).cpu_seconds / theirs.cpu_seconds
        yield Row(what, f"CPU of evalstats' ranks ({theirs.megabytes:.0f} MB)", ratio, "under 1", ratio < 1)
