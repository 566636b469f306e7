"""The demo: classifiers of handwritten digits, on clean and on corrupted images, and a study of them."""

import tempfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from suffice.robustness._stress import stress
from suffice.study._results import RunResult
from suffice.study._study import load_study
from suffice.study._write_package import run_study
from suffice.tables._write import write_table

_CORRUPTIONS = "image-noise=0.23,blur=0.85,occlusion=0.125"


def run_demo(output: Path, common: Mapping[str, Any]) -> RunResult:
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study.toml")
        study.write_bytes((files("suffice.study") / "_demo.toml").read_bytes())
        write_table(_digit_outcomes(common["seed"]).lazy(), study.with_name("digits.csv"))
        return run_study(load_study(study), output, False, common, bundled=["digits.csv"])


def _digit_outcomes(seed: int) -> pl.DataFrame:
    """A row for each classifier and test image: what it did on the clean image, and on each corruption."""
    images, labels = load_digits(return_X_y=True)
    seed %= 2**32
    train, test, train_labels, test_labels = train_test_split(
        images / 16, labels, test_size=0.4, stratify=labels, random_state=seed
    )
    models = {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(random_state=seed),
        "neighbours": KNeighborsClassifier(),
    }
    fitted = {name: model.fit(train, train_labels) for name, model in models.items()}
    result = stress(
        fitted, test, target=test_labels, image_shape="8x8", perturbations=_CORRUPTIONS, skip="all", seed=seed
    )
    return result.outcomes.with_columns(pl.col("confidence").round(6), id=pl.format("{}/{}", "model", "row"))
