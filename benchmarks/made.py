"""Made data for the benchmarks. Each function writes its files into a folder."""

import json

import joblib
import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression


def generator():
    return np.random.default_rng(0)


def chance(logit):
    return 1 / (1 + np.exp(-logit))


def save(folder, columns, name="table"):
    pl.DataFrame(columns).write_parquet(folder / f"{name}.parquet")


def assays(folder, rows):
    """Seven assays with three levels each."""
    rng = generator()
    columns = {f"e{i}": rng.choice(3, rows, p=[0.8, 0.15, 0.05]).astype(np.int8) for i in range(7)}
    save(folder, columns | {"y": (rng.random(rows) < 0.01 + 0.3 * columns["e0"]).astype(np.int8)})


def readings(folder, rows):
    """Three continuous readings, of which the first nearly settles the action."""
    rng = generator()
    columns = {f"x{i}": rng.normal(size=rows) for i in range(3)}
    y = (rng.random(rows) < chance(6 * columns["x0"] + columns["x1"])).astype(np.int8)
    save(folder, columns | {"y": y, "time": np.arange(rows)})


def fingerprints(folder, bits, rows=5000):
    """Sparse bits, of which forty bear on the action."""
    rng = generator()
    on = (rng.random((rows, bits)) < 0.03).astype(np.int8)
    y = (on[:, :40].sum(axis=1) + rng.normal(size=rows) > 2).astype(np.int8)
    save(folder, {f"x{i}": on[:, i] for i in range(bits)} | {"y": y})


def genes(folder, count, rows=500):
    """Continuous readings, of which five settle the action."""
    levels = generator().normal(size=(count, rows)).round(4)
    save(folder, {f"x{i}": levels[i] for i in range(count)} | {"y": (levels[:5].sum(axis=0) > 0).astype(np.int8)})


def distinct(folder, rows):
    rng = generator()
    place = rng.permutation(rows)
    save(folder, {"e0": place // 4000, "e1": place % 4000, "y": rng.integers(2, size=rows, dtype=np.int8)})


def probes(folder, count):
    rng = generator()
    columns = {f"p{i}": rng.integers(2, size=5000) for i in range(count)}
    y = (columns["p0"] & columns["p1"] | columns["p2"]) ^ (rng.random(5000) < 0.01)
    save(folder, columns | {"e": rng.integers(3, size=5000), "y": y})


def responses(folder, rows):
    rng = generator()
    save(folder, {"fast": rng.normal(1, 1, rows), "slow": rng.normal(size=rows), "reach": rng.random(rows)})


def item_scores(folder, models, items):
    rng = generator()
    right = rng.normal(size=(items, 1)) + rng.normal(size=(items, models)) < np.linspace(0, 1, models)
    save(folder, {f"m{i}": right[:, i].astype(np.int8) for i in range(models)})


def board(folder, models):
    rng = generator()
    size = rng.normal(size=models)
    tasks = {f"t{i}": chance(size + rng.normal(0, 0.3, models)) for i in range(10)}
    extras = {"compute": 10 ** (22 + size), "newer": rng.integers(2, size=models)}
    save(folder, {"model": [f"m{i}" for i in range(models)], **tasks, **extras})


def votes(folder, items):
    rng = generator()
    truth = rng.integers(2, size=items)
    raters = {f"r{i}": truth ^ (rng.random(items) < 0.15) for i in range(5)}
    human = pl.Series(np.where(rng.random(items) < 0.1, truth, np.nan)).fill_nan(None)
    save(folder, {"id": np.arange(items), "truth": truth, "human": human, **raters})


def classified(folder, rows):
    readings(folder, rows)
    known = pl.read_parquet(folder / "table.parquet").drop("time")
    save(folder, known)
    joblib.dump(LogisticRegression().fit(known.drop("y"), known["y"]), folder / "model.joblib")


def corpus(folder, documents):
    rng = generator()

    def text(length):
        return " ".join(f"w{word}" for word in rng.integers(50_000, size=length).tolist())

    items = [text(50) for _ in range(500)]
    save(folder, {"question": items})
    lines = (json.dumps({"text": f"{text(300)} {items[i] if i < 50 else ''}"}) for i in range(documents))
    (folder / "corpus.jsonl").write_text("\n".join(lines))
