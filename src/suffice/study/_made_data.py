"""Made data for the examples and the demo. None of it describes a real compound, model or person."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from suffice.stats._arrays import Integers

_QUEUES = np.array(["billing", "delivery", "returns"])
_LANGUAGES = {"English": 1200, "German": 500, "Spanish": 500, "Japanese": 300, "Swahili": 20}


def compounds(rng: np.random.Generator, count: int, prefix: str) -> pl.DataFrame:
    """Three cheap scores of each compound, and whether the expensive assay would call it a hit."""
    potency = rng.normal(size=count)
    noise = {"model": 0.3, "docking": 0.8, "similarity": 1.1}
    seen = {name: potency + spread * rng.normal(size=count) for name, spread in noise.items()}
    return pl.DataFrame(
        {
            "id": [f"{prefix}-{number:05}" for number in range(1, count + 1)],
            "score_model": expit(5 * (seen["model"] - 1.4)).round(3),
            "score_docking": (-7 - seen["docking"]).round(1),
            "score_similarity": expit(seen["similarity"] - 1).round(2),
            "hit": (potency > 1.3).astype(int),
        }
    )


def evaluations(rng: np.random.Generator) -> pl.DataFrame:
    """Three models on the same items, in random order. `new` is a little better; `cheap` is worse in Japanese."""
    language = rng.permutation(np.repeat(list(_LANGUAGES), list(_LANGUAGES.values())))
    ease = rng.normal(0.9, 1, len(language))
    shifts: dict[str, Any] = {"current": 0.0, "new": 0.1, "cheap": np.where(language == "Japanese", -0.6, 0.08)}
    prices = {"current": 0.004, "new": 0.005, "cheap": 0.001}
    return pl.concat(
        pl.DataFrame(
            {
                "model": model,
                "item": [f"q{number:04}" for number in range(1, len(ease) + 1)],
                "language": language,
                "correct": (ease + shift + 0.2 * rng.normal(size=len(ease)) > 0).astype(int),
                "cost": (prices[model] * rng.lognormal(0, 0.2, len(ease))).round(5),
            }
        )
        for model, shift in shifts.items()
    )


def graded_answers(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """A lenient judge's grade and confidence for each answer, and the grade that a person would give."""
    quality = rng.normal(0.6, 1, count)
    seen = quality + 0.15 + 0.3 * rng.normal(size=count)
    return pl.DataFrame(
        {
            "id": [f"a{number:04}" for number in range(1, count + 1)],
            "judge": (seen > 0).astype(int),
            "confidence": expit(3 * np.abs(seen)).round(2),
            "human": (quality > 0).astype(int),
        }
    )


def pilot(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """A buyer's own tickets, on which a vendor's model is right about 80% of the time."""
    label = rng.integers(3, size=count)
    guess = _noisy(rng, label, 0.8)
    return pl.DataFrame({"ticket": range(1, count + 1), "label": _QUEUES[label], "vendor": _QUEUES[guess]})


def inspect_log(results: pl.DataFrame) -> dict[str, Any]:
    """One model's rows of `evaluations`, with the fields that Inspect needs to open them as a JSON log."""
    model, correct = f"example/{results['model'][0]}", results["correct"].to_numpy()
    figures = {"accuracy": correct.mean(), "stderr": correct.std(ddof=1) / np.sqrt(len(correct))}
    metrics = {name: {"name": name, "value": float(value)} for name, value in figures.items()}
    samples = [
        {
            "id": row["item"],
            "epoch": 1,
            "input": f"Made question {row['item']}",
            "target": "",
            "metadata": {"language": row["language"]},
            "scores": {"match": {"value": "C" if row["correct"] else "I"}},
            "model_usage": {model: {"total_cost": row["cost"]}},
        }
        for row in results.iter_rows(named=True)
    ]
    return {
        "version": 2,
        "status": "success",
        "eval": {"task": "support", "created": "2026-01-01T00:00:00Z", "model": model, "dataset": {}, "config": {}},
        "results": {
            "total_samples": len(samples),
            "completed_samples": len(samples),
            "scores": [{"name": "match", "scorer": "match", "metrics": metrics}],
        },
        "samples": samples,
    }


def ratings(rng: np.random.Generator, count: int) -> pl.DataFrame:
    """Three simulated raters, each of whom picks another queue for about one ticket in ten."""
    label = rng.integers(3, size=count)
    votes = {f"rater_{number}": _QUEUES[_noisy(rng, label, 0.9)] for number in (1, 2, 3)}
    return pl.DataFrame({"ticket": range(1, count + 1), **votes})


def _noisy(rng: np.random.Generator, label: Integers, accuracy: float) -> Integers:
    return np.where(rng.random(len(label)) < accuracy, label, (label + rng.integers(1, 3, len(label))) % 3)
