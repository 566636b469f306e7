"""The labels, once a model has answered: it may know more classes than the table holds, and the table may hold none."""

import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.robustness._adapter import ModelAdapter
from suffice.robustness._dataset import Dataset
from suffice.robustness._predict import Predictor
from suffice.robustness._text import strings
from suffice.tables._labels import label_key


def with_labels(dataset: Dataset, labels: Sequence[Any]) -> Dataset:
    """With these labels among the target's. Measurements become labels."""
    present = dataset.labels or np.unique(dataset.clean.truth).astype(int).tolist()
    by_key = {label_key(label): label for label in [*labels, *present]}
    return dataset if len(by_key) == len(dataset.labels) else relabelled(dataset, tuple(by_key.values()))


def relabelled(dataset: Dataset, labels: tuple[Any, ...]) -> Dataset:
    """With just these labels, in this order. They must include the target's."""
    values, codes = np.unique(dataset.clean.truth.astype(int), return_inverse=True)
    places = {label_key(label): float(place) for place, label in enumerate(labels)}
    truth = np.array([places[label_key(dataset.labels[value] if dataset.labels else value)] for value in values])[codes]
    return replace(dataset, labels=labels, clean=replace(dataset.clean, truth=truth, classes=len(labels)))


def classes_of(adapter: ModelAdapter, output: Any, dataset: Dataset) -> list[Any] | None:
    """The label of each column of a model's scores, where the target's own labels do not say."""
    if output.ndim < 2 or getattr(adapter.model, "classes_", None) is not None:
        return None
    names, width = getattr(adapter.model, "class_names", None), output.shape[1]
    if not dataset.clean.has_target:
        return _named_classes(adapter.name, names, ()) if names else list(range(width))
    labels = dataset.labels or np.unique(dataset.clean.truth).tolist()
    are_ids = set(map(label_key, labels)) <= set(range(width))
    # Where the names are themselves numbers, such as stars, a number is a name.
    if names and (not are_ids or set(map(label_key, labels)) <= set(map(label_key, names))):
        return _named_classes(adapter.name, names, labels)
    return list(range(width)) if are_ids and (width > len(dataset.labels) or names) else None


def _spellings(name: str) -> set[Any]:
    """ImageNet's names list synonyms, as in 'tabby, tabby cat'."""
    return {label_key(part.replace("_", " "), fold_case=True) for part in (name, *name.split(","))}


def _named_classes(model: str, names: Sequence[str], labels: Sequence[Any]) -> list[Any]:
    classes: list[Any] = [name if names.count(name) == 1 else f"{name} ({at})" for at, name in enumerate(names)]
    spellings = list(map(_spellings, names))
    for label in labels:
        key = label_key(str(label).replace("_", " "), fold_case=True)
        places = [at for at, name in enumerate(names) if name == label] or [
            at for at, known in enumerate(spellings) if key in known
        ]
        if len(places) != 1:
            raise InputError(
                f"The target's label {quoted(label)} names {len(places) or 'none'} of the classes of {quoted(model)} "
                f"({join_names(list(map(quoted, names)), 4)}). Give their names or their ids."
            )
        classes[places[0]] = label
    return classes


def are_class_ids(output: Any, dataset: Dataset) -> bool:
    """Whether a target of many whole numbers holds classes after all, going by a model's first answers."""
    if (dataset.clean.truth % 1).any() or output.dtype.kind not in "iuf":
        return False
    if output.ndim == 2:
        return True
    if dataset.clean.images is not None or dataset.is_listed:
        return not np.nan_to_num(output % 1).any()
    # A regressor of counts is rarely exactly right.
    return output.dtype.kind != "f" and bool(np.mean(output == dataset.clean.truth[: len(output)]) >= 0.5)


def labelled_by_model(adapter: ModelAdapter, output: Any, dataset: Dataset, is_classes: bool | None) -> Dataset:
    """For a table with no target: the labels are the model's own, and so are the references for a scorer."""
    known = adapter.classes or getattr(adapter.model, "classes_", None)
    if known is None and adapter.threshold is not None and not adapter.grader:
        known = [0, 1]
    if known is not None:
        return _with_own_labels(dataset, np.asarray(known, dtype=object).tolist())
    if is_classes is None:
        is_classes = output.dtype.kind != "f" or not np.nan_to_num(output % 1).any()
    if not is_classes:
        return dataset
    vocabulary: dict[Any, tuple[int, Any]] = {}
    collecting = replace(adapter, vocabulary=vocabulary, grader=None)
    codes = np.nan_to_num(Predictor(collecting, dataset, collecting.nothing(0)).answer(dataset.clean).values)
    answers = [answer for _, answer in vocabulary.values()] or [None]
    if adapter.grader:
        references = np.fromiter((answers[int(code)] for code in codes), object, len(codes))
        return _with_own_labels(replace(dataset, clean=replace(dataset.clean, references=references)), ["right"])
    return _with_own_labels(dataset, answers)


def _with_own_labels(dataset: Dataset, labels: Sequence[Any]) -> Dataset:
    return replace(dataset, labels=tuple(labels), clean=replace(dataset.clean, classes=len(labels)))


def with_choice_labels(dataset: Dataset) -> Dataset:
    """Find how the answers of multiple choice name an option, so that they can move with it."""
    clean, count = dataset.clean, len(dataset.clean.choices)
    if clean.references is not None:
        raise InputError("--choices needs a model that returns a label. Move what --scorer does into the model.")
    keys = set(map(label_key, dataset.labels))
    schemes: list[Sequence[Any]] = [
        clean.choices,
        string.ascii_uppercase,
        string.ascii_lowercase,
        range(count),
        range(1, count + 1),
    ]
    fitting = [list(scheme[:count]) for scheme in schemes if keys and keys <= set(map(label_key, scheme[:count]))]
    if fitting[-2:] == [list(range(count)), list(range(1, count + 1))]:
        raise InputError("--choices: the answers could be counted from 0 or from 1. Write them as letters.")
    if fitting:
        dataset = with_labels(dataset, fitting[0])
        codes = {label_key(label): code for code, label in enumerate(dataset.labels)}
        labels = tuple(codes[label_key(label)] for label in fitting[0])
        return replace(dataset, clean=replace(dataset.clean, choice_labels=labels))
    options = [text for name in clean.choices for text in strings(clean, name) if text is not None]
    if not keys or not keys <= set(map(label_key, options)):
        raise InputError("--choices: each answer must be an option's letter, number, column or text.")
    return with_labels(dataset, options)
