"""XGBoost and LightGBM, as estimators, as boosters and from their own files.

Left to themselves, some of these take columns by position, and all want categories in a type of their own.
"""

import importlib
import importlib.util
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice.robustness._native import as_pandas

Categories = Mapping[str, Sequence[Any] | None]
"""Each categorical column's values at fitting, or None if the model does not keep them."""


@dataclass(frozen=True)
class BoostedTrees:
    """It describes itself as a scikit-learn estimator would."""

    _predict: Callable[[Any], Any]
    feature_names_in_: Sequence[str] | None
    n_features_in_: int
    categories: Categories
    _estimator_type: str | None

    def predict(self, table: Any) -> Any:
        return self._predict(self._as_fitted(table))

    def _as_fitted(self, table: Any) -> Any:
        if isinstance(table, np.ndarray | list) or hasattr(table, "tocsr"):
            return table
        has_pandas = importlib.util.find_spec("pandas") is not None
        if not hasattr(table, "iloc"):
            table = as_pandas(pl.DataFrame(table)) if has_pandas else pl.DataFrame(table)
        if names := self.feature_names_in_:
            held = {spelling: name for name in table.columns for spelling in (lightgbm_name(name), str(name))}
            table = table[[held[name] for name in names]]
            table.columns = list(names)
        if not has_pandas:
            return table.to_numpy()
        typed = {name: _as_category(table[name], known) for name, known in self.categories.items() if known is not None}
        return table.assign(**typed)


@dataclass(frozen=True)
class BoostedClassifier(BoostedTrees):
    classes_: Any
    _predict_proba: Callable[[Any], Any]

    def predict_proba(self, table: Any) -> Any:
        return self._predict_proba(self._as_fitted(table))


def lightgbm_name(name: Any) -> str:
    return str(name).replace(" ", "_")


def _as_category(series: Any, known: Sequence[Any]) -> Any:
    """New values come last, so that the library itself decides what to make of them."""
    import pandas as pd

    values = series.astype(object)
    return pd.Categorical(values, list(dict.fromkeys([*known, *values.dropna().unique()])))


def read_booster(path: Path) -> Any:
    """The booster in a file that `save_model` wrote; None for any other file."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.split()[:1] == [b"tree"]:
        return importlib.import_module("lightgbm").Booster(model_file=str(path))
    if start.startswith(b"{") and b"learner" in start:
        return importlib.import_module("xgboost").Booster(model_file=bytearray(path.read_bytes()))
    return None


def boosted_trees(model: Any) -> BoostedTrees | None:
    """None if the model is from neither library."""
    libraries = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    is_estimator = hasattr(model, "fit")
    if "lightgbm" in libraries:
        trees = _of_lightgbm(model.booster_ if is_estimator else model)
    elif "xgboost" in libraries:
        trees = _of_xgboost(model.get_booster() if is_estimator else model)
    else:
        return None
    inputs = trees.feature_names_in_, trees.n_features_in_, trees.categories
    if hasattr(model, "predict_proba"):
        return BoostedClassifier(model.predict, *inputs, "classifier", model.classes_, model.predict_proba)
    return BoostedTrees(model.predict, *inputs, "regressor") if is_estimator else trees


def _of_lightgbm(booster: Any) -> BoostedTrees:
    described, names = booster.dump_model(num_iteration=1), booster.feature_name()
    objective, known = described.get("objective", "").partition(" ")[0], booster.pandas_categorical or []
    marked = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    columns = [name for place, name in enumerate(names) if place in marked or name in marked]
    is_classifier = objective in ("binary", "multiclass", "multiclassova")
    return BoostedTrees(
        partial(_with_both_classes, booster.predict) if objective == "binary" else booster.predict,
        None if names == [f"Column_{place}" for place in range(len(names))] else names,
        len(names),
        # It keeps the categories without their columns' names, and ordered ones are not marked.
        dict(zip(columns, known, strict=True)) if len(columns) == len(known) else {},
        "classifier" if is_classifier else None if objective in ("", "custom", "cross_entropy") else "regressor",
    )


def _of_xgboost(booster: Any) -> BoostedTrees:
    objective, names = json.loads(booster.save_config())["learner"]["objective"]["name"], booster.feature_names
    types = zip(names or (), booster.feature_types or (), strict=False)
    categories: dict[str, Any] = {name: None for name, kind in types if kind == "c"}
    if categories and hasattr(booster, "get_categories") and importlib.util.find_spec("pyarrow"):
        kept = booster.get_categories(export_to_arrow=True)
        if not kept.empty():
            categories |= {name: values.to_pylist() for name, values in kept.to_arrow() if values is not None}
    predict: Callable[[Any], Any] = partial(_xgboost_predict, booster)
    is_classifier = objective.startswith(("binary:", "multi:"))
    return BoostedTrees(
        partial(_with_both_classes, predict) if objective == "binary:logistic" else predict,
        names,
        booster.num_features(),
        categories,
        "classifier" if is_classifier else None if objective == "reg:logistic" else "regressor",
    )


def _xgboost_predict(booster: Any, table: Any) -> Any:
    # XGBoost's estimators stop at the best round, and its boosters do not.
    best = booster.attr("best_iteration") if booster.attr("scikit_learn") else None
    matrix = importlib.import_module("xgboost").DMatrix(table, enable_categorical=True)
    return booster.predict(matrix, iteration_range=(0, 0 if best is None else int(best) + 1))


def _with_both_classes(predict: Callable[[Any], Any], table: Any) -> Any:
    """Then --positive cannot change which class the probability is of."""
    proba = predict(table)
    return np.column_stack([1 - proba, proba])
