"""What is odd about the data, before any model sees it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import join_names, percent, pluralize, quoted
from suffice.robustness._dataset import Dataset
from suffice.robustness._leaks import find_leaks
from suffice.robustness._sample import Sample, Texts
from suffice.stats._arrays import Floats, Integers

_FEW_ROWS = 100
_RARE_CLASS = 10
_ENOUGH_VALUES = 20
_MOST_LABELS = 1000
_EXAMPLES = 5
_PLACEHOLDERS = frozenset({"", "?", "-", "--", "na", "n/a", "#n/a", "nan", "null", "missing", "unknown", "-999"})
_SEPARATORS = re.compile(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])")


def check_quality(dataset: Dataset) -> list[Finding]:
    sample = dataset.clean
    distinct = _distinct_rows(sample)
    findings = [
        *find_leaks(dataset, distinct),
        *_of_rows(dataset, len(distinct)),
        *_of_columns(sample),
        *_of_numbers(sample),
        *_of_labels(sample),
    ]
    return sorted(findings, key=lambda finding: finding.level == "info")


def _distinct_rows(sample: Sample) -> Integers:
    parts = [pl.Series(own.codes if isinstance(own, Texts) else own) for own in sample.columns.values()]
    if sample.images is not None:
        parts.append(pl.Series([image.tobytes() for image in sample.images]))
    if not parts:
        return np.arange(len(sample))
    frame = pl.DataFrame({str(at): part for at, part in enumerate([*parts, pl.Series(sample.truth)])})
    return np.flatnonzero(frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy())


def _of_rows(dataset: Dataset, distinct: int) -> Iterator[Finding]:
    sample, rows = dataset.clean, len(dataset.clean)
    if rows < _FEW_ROWS:
        message = f"With only {pluralize(rows, 'row')}, just large effects can be told from chance. Add rows."
        yield Finding("few-rows", message, "warning", {"rows": rows})
    if sample.classes:
        counts = np.bincount(sample.truth.astype(np.int64), minlength=sample.classes)
        if rare := [str(label) for label, own in zip(dataset.labels, counts, strict=True) if own < _RARE_CLASS]:
            message = (
                f"The target has {pluralize(len(rare), 'label')} with fewer than {_RARE_CLASS} rows, "
                "about which the results say little."
            )
            yield Finding("rare-class", message, "warning", {"labels": len(rare)}, tuple(rare[:_EXAMPLES]))
    if repeats := rows - distinct:
        message = (
            f"An earlier row's inputs and target recur in {pluralize(repeats, 'row')} ({percent(repeats / rows)}). "
            "If these are copies, the intervals are too narrow: remove them."
        )
        yield Finding("duplicate-rows", message, "warning" if repeats > rows / 10 else "info", {"rows": repeats})


def _of_columns(sample: Sample) -> Iterator[Finding]:
    empty, constant, ids = {}, [], []
    for name, cells in sample.columns.items():
        known = (cells.codes if isinstance(cells, Texts) else cells)[~sample.empty(name)]
        empty[name] = 1 - len(known) / len(sample)
        if not len(known):
            continue
        if len(sample) > 1 and len(known) == len(sample) and known.min() == known.max():
            constant.append(name)
        elif len(known) >= _ENOUGH_VALUES and _is_like_an_id(known, isinstance(cells, Texts)):
            ids.append(name)
    level: Literal["info", "warning"] = "warning" if max(empty.values(), default=0) >= 0.5 else "info"
    yield from _shares("empty-cells", "Cells are empty in {}.", empty, level)
    for code, names, message in (
        ("constant-column", constant, "There is only one value in {}."),
        ("id-like-column", ids, "Every row has its own value in {}, as in an id. Keep ids from the model."),
    ):
        if names:
            yield Finding(code, message.format(join_names([quoted(n) for n in names])), details={"columns": names})


def _is_like_an_id(known: Floats | Integers, is_text: bool) -> bool:
    """All different; numbers must also be whole and nearly consecutive, as measurements seldom are."""
    is_dense = is_text or (np.isfinite(known).all() and np.ptp(known) < 10 * len(known) and not (known % 1).any())
    return bool(is_dense) and len(np.unique(known)) == len(known)


def _of_numbers(sample: Sample) -> Iterator[Finding]:
    columns = {name: cells for name, cells in sample.columns.items() if not isinstance(cells, Texts)}
    infinite = {name: float(np.isinf(cells).mean()) for name, cells in columns.items()}
    yield from _shares("infinite-values", "There are infinite values in {}. Replace them.", infinite, "warning")
    zeros = {name: float((cells == 0).mean()) for name, cells in columns.items() if _has_stray_zeros(cells)}
    message = "Zeros stand apart from the other values in {}. If they mean 'not measured', make them empty."
    yield from _shares("zero-spike", message, zeros, "warning")


def _has_stray_zeros(cells: Floats) -> bool:
    """A minority of zeros, with next to nothing between them and the usual values."""
    zeros, others = int((cells == 0).sum()), np.abs(cells[np.isfinite(cells) & (cells != 0)])
    if not 5 <= zeros < len(others) or len(np.unique(others)) < _ENOUGH_VALUES:
        return False
    return bool((others <= np.median(others) / 4).sum() <= min(zeros / 5, len(others) / 100))


def _of_labels(sample: Sample) -> Iterator[Finding]:
    shares, placeholders, alike = dict[str, float](), list[str](), dict[str, list[str]]()
    for name, cells in sample.columns.items():
        if not isinstance(cells, Texts):
            continue
        counts = np.bincount(cells.codes + 1, minlength=len(cells.labels) + 1)[1:]
        spellings: dict[str, list[str]] = {}
        for code in np.argsort(-counts, kind="stable")[: min(_MOST_LABELS, int(np.count_nonzero(counts)))]:
            label = str(cells.labels[code])
            if (plain := label.strip().casefold()) in _PLACEHOLDERS:
                shares[name] = shares.get(name, 0.0) + float(counts[code] / len(sample))
                placeholders.append(quoted(label))
            else:
                spellings.setdefault(_SEPARATORS.sub("", plain).rstrip("."), []).append(quoted(label))
        if groups := [join_names(own) for own in spellings.values() if len(own) > 1]:
            alike[name] = groups
    message = "Text that seems to stand for a missing value is in {}. The model gets it as a category."
    yield from _shares("placeholder-text", message, shares, "info", list(dict.fromkeys(placeholders)))
    if alike:
        message = (
            f"Some labels in {join_names([quoted(name) for name in alike])} differ only in case, spacing or a full stop. "
            "Spell each one way."
        )
        examples = tuple(group for groups in alike.values() for group in groups)[:_EXAMPLES]
        yield Finding("similar-labels", message, "warning", {"columns": list(alike)}, examples)


def _shares(
    code: str,
    message: str,
    shares: Mapping[str, float],
    level: Literal["info", "warning"],
    examples: Sequence[str] = (),
) -> Iterator[Finding]:
    if found := {name: shares[name] for name in sorted(shares, key=lambda name: -shares[name]) if shares[name]}:
        named = join_names([f"{quoted(name)} ({percent(share)})" for name, share in found.items()])
        details = {"columns": list(found), "shares": list(found.values())}
        yield Finding(code, message.format(named), level, details, tuple(examples[:_EXAMPLES]))
