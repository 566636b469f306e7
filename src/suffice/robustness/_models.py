"""Finding the user's models. Loading one runs its code."""

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from suffice._base._errors import InputError, did_you_mean
from suffice._base._format import quoted
from suffice.robustness._boosters import BoostedTrees, boosted_trees, read_booster
from suffice.robustness._calls import described as described
from suffice.robustness._exchange import RecordedPredictions, is_table_file
from suffice.robustness._networks import network

_MODEL_FOLDERS: list[str] = []
_NETWORK_ENDINGS = (".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".h5", ".keras")


class ImportPath:
    """Unpickled in another process ahead of a model, it lets that model find its neighbours there too."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_folders, (_MODEL_FOLDERS,)


def _with_folders(folders: Sequence[str]) -> ImportPath:
    _MODEL_FOLDERS.extend([folder for folder in folders if folder not in _MODEL_FOLDERS])
    sys.path.extend([folder for folder in folders if folder not in sys.path])
    return ImportPath()


def load_models(given: Any) -> dict[str, Any]:
    """Each model under a distinct name."""
    if isinstance(given, Mapping):
        named = [(str(name), model) for name, model in given.items()]
    else:
        is_list = isinstance(given, list | tuple) or (isinstance(given, str) and not Path(given).exists())
        several = (given.split(",") if isinstance(given, str) else given) if is_list else [given]
        named = [(_name_of(model), model) for model in several]
    if not named:
        raise InputError("No model was given. Give an estimator, a function, module:name or a saved model.")
    models: dict[str, Any] = {}
    for name, model in named:
        loaded = _adapted(load_object(model), name)
        if not (
            hasattr(loaded, "predict") or callable(loaded) or isinstance(loaded, RecordedPredictions)
        ) or isinstance(loaded, type):
            raise InputError(f"The model {quoted(name)} is neither a function nor an object with predict().")
        numbered = (f"{name} ({number})" if number > 1 else name for number in range(1, len(named) + 1))
        models[next(free for free in numbered if free not in models)] = loaded
    return models


def _adapted(model: Any, name: str) -> Any:
    try:
        return boosted_trees(model) or network(model) or model
    except InputError:
        raise
    except ValueError as error:  # As scikit-learn's NotFittedError is.
        raise InputError(f"Cannot use the model {quoted(name)}: {described(error)}.") from error


def load_object(given: Any) -> Any:
    """What `module:name`, `file.py:name` or a saved file holds. Anything else is itself."""
    if not isinstance(given, str | os.PathLike):
        return given
    text = os.fspath(given).strip()
    place, _, name = text.rpartition(":")
    try:
        if Path(text).is_file():
            return _saved(Path(text))
        if not place or not re.fullmatch(r"[\w.]+", name):
            raise InputError(f"There is no file {text}. Give a saved model, module:name or file.py:name.")
        found = _imported(place)
        for part in name.split("."):
            if not hasattr(found, part):
                raise InputError(f"{place} has no {quoted(name)}.{did_you_mean(part, dir(found))}")
            found = getattr(found, part)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        advice = "Check that it loads in this Python."
        if text.lower().endswith(_NETWORK_ENDINGS):
            advice = "A network's file needs its own library: load it in a Python file, and give file.py:name."
        raise InputError(f"Cannot load {text}: {described(error)}. {advice}") from error
    return found


def _saved(path: Path) -> Any:
    if (booster := read_booster(path)) is not None:
        return booster
    if is_table_file(path):
        return RecordedPredictions.read(path)
    import joblib

    _with_folders([str(path.resolve().parent)])
    return joblib.load(path)


def _imported(place: str) -> Any:
    if not place.endswith(".py"):
        _with_folders([str(Path.cwd())])
        return importlib.import_module(place)
    # Left out of sys.modules, its functions travel to other processes by value.
    spec = importlib.util.spec_from_file_location(f"_suffice_{Path(place).stem}", place)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(Path(place).resolve().parent))
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules[spec.name], sys.path[0]
    _with_folders([str(Path(place).resolve().parent)])
    return module


def _name_of(model: Any) -> str:
    if isinstance(model, str | os.PathLike):
        text = os.fspath(model).strip()
        return Path(text).stem if Path(text).is_file() else text.rpartition(":")[2]
    if steps := getattr(model, "steps", None):
        return type(steps[-1][1]).__name__
    return str(getattr(model, "__name__", type(model).__name__)).replace("<lambda>", "model")


def what_models_expect(models: Sequence[Any]) -> dict[str, Any]:
    """The fields of `DatasetColumns` that fitted estimators can fill in."""

    def told(attribute: str) -> list[Any]:
        return [value for model in models if (value := getattr(model, attribute, None)) is not None]

    names, widths = told("feature_names_in_"), told("n_features_in_")
    labels = list(dict.fromkeys(label for classes in told("classes_") for label in _plain(classes)))
    kinds = {_estimator_type(model) for model in models} - {None}
    if len(kinds) > 1:
        raise InputError("Some of the models are classifiers and some regressors. Stress each kind on its own.")
    return {
        "wanted": list(dict.fromkeys(str(name) for columns in names for name in columns))
        if len(names) == len(models)
        else None,
        "width": widths[0] if widths else None,
        "any_reads_names": bool(names),
        "categories": {name: values for model in models for name, values in _categories(model)},
        "takes_text": all(map(_takes_text, models)),
        "known_labels": labels,
        "is_classes": True if labels else kinds == {"classifier"} if kinds else None,
    }


def _takes_text(model: Any) -> bool:
    while steps := getattr(model := getattr(model, "best_estimator_", model), "steps", None):
        model = steps[0][1]
    return hasattr(model, "build_analyzer") or getattr(model, "takes_text", False) is True


def _categories(model: Any, columns: Sequence[Any] = ()) -> Iterator[tuple[str, Sequence[Any] | None]]:
    """What the encoders inside a model were fitted on. Behind an imputer, they no longer know their `columns`."""
    if isinstance(model, BoostedTrees):
        yield from model.categories.items()
        return
    columns = list(getattr(model, "feature_names_in_", columns))
    if len(known := getattr(model, "categories_", ())) == len(columns):
        yield from ((str(name), list(values)) for name, values in zip(columns, known, strict=True))
    for _, step in getattr(model, "steps", ()):
        yield from _categories(step, columns)
    for _, part, chosen in getattr(model, "transformers_", ()):
        yield from _categories(part, chosen if isinstance(chosen, list) else ())
    for inner in ("best_estimator_", "_preprocessor"):
        if getattr(model, inner, None) is not None:
            yield from _categories(getattr(model, inner))


def _plain(classes: Any) -> list[Any]:
    labels = list(classes.tolist() if hasattr(classes, "tolist") else classes)
    if any(isinstance(label, list) or getattr(label, "ndim", 0) for label in labels):
        raise InputError("The model predicts several targets. Wrap it in a function that returns one.")
    return labels


def _estimator_type(model: Any) -> str | None:
    try:
        kind = model.__sklearn_tags__().estimator_type
    except (AttributeError, TypeError):
        kind = getattr(model, "_estimator_type", None)
    return kind if kind in ("classifier", "regressor") else None
