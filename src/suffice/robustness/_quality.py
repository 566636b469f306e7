"""What is odd about the data, before any model sees it, including inputs that give the target away."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import join_names, percent, pluralize, quoted
from suffice.robustness._dataset import Dataset
from suffice.robustness._images import ImageFiles
from suffice.robustness._sample import Cells, Sample, Texts
from suffice.stats._arrays import Floats, Integers

_FEW_ROWS = 100
_RARE_CLASS = 10
_ENOUGH_VALUES = 20
_MOST_LABELS = 1000
_EXAMPLES = 5
_PLACEHOLDERS = frozenset({"", "?", "-", "--", "na", "n/a", "#n/a", "nan", "null", "missing", "unknown", "-999"})
_SEPARATORS = re.compile(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])")
_FEWEST_FOR_LEAKS = 30
_MOST_FOR_LEAKS = 20_000
_LEAST_ERRORS = 8
_OF_ERRORS = 0.95
_OF_ERRORS_BY_A_RULE = 0.8
_OF_VARIANCE = 0.98
_COPY_SCATTER = 0.2
_EXACT = 1e-10
_MOST_TERMS = 4
_MOST_COLUMNS = 200
_REMEDY = "If that is not known when the prediction is made, refit the model without it."


def check_quality(dataset: Dataset) -> list[Finding]:
    sample = dataset.clean
    distinct = _distinct_rows(sample)
    texts = sample.running_text
    sample = replace(sample, columns={name: cells for name, cells in sample.columns.items() if name not in texts})
    has_truth = sample.has_target and sample.references is None
    findings = [
        *(_find_leaks(replace(dataset, clean=sample), distinct) if has_truth else ()),
        *_of_rows(dataset, len(distinct)),
        *_of_columns(sample),
        *_of_numbers(sample),
        *_of_labels(sample),
    ]
    return sorted(findings, key=lambda finding: finding.level == "info")


def _distinct_rows(sample: Sample) -> Integers:
    parts = [pl.Series(cells.codes if isinstance(cells, Texts) else cells) for cells in sample.columns.values()]
    if isinstance(sample.images, ImageFiles):
        parts.append(pl.Series(sample.images.identities()))
    elif sample.images is not None:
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
    if sample.classes and sample.has_target and sample.references is None:
        counts = np.bincount(sample.truth.astype(np.int64), minlength=sample.classes)
        if rare := [str(label) for label, count in zip(dataset.labels, counts, strict=True) if count < _RARE_CLASS]:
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
    """All different; numbers must also be whole and nearly consecutive, as measurements rarely are."""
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
        if groups := [join_names(variants) for variants in spellings.values() if len(variants) > 1]:
            alike[name] = groups
    message = "Text that seems to stand for a missing value is in {}. The model gets it as a category."
    yield from _shares("placeholder-text", message, shares, "info", list(dict.fromkeys(placeholders)))
    if alike:
        message = (
            f"Some labels in {join_names([quoted(name) for name in alike])} differ only in case, spacing or a full "
            "stop. Spell each one way."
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


def _find_leaks(dataset: Dataset, distinct: Integers) -> Iterator[Finding]:
    # Copies of a row on both sides of the split would let any column with many values predict the target.
    rows = distinct if len(distinct) >= _FEWEST_FOR_LEAKS else np.arange(len(dataset.clean))
    if len(rows) < _FEWEST_FOR_LEAKS or not dataset.clean.columns:
        return
    sample = dataset.clean.take(np.random.default_rng(0).permutation(rows)[:_MOST_FOR_LEAKS])
    target, named = quoted(dataset.target), set()
    # A few extreme targets would hide a column that is a skewed copy.
    ranked = replace(sample, truth=np.searchsorted(np.sort(sample.truth), sample.truth).astype(float))
    for name, cells in sample.columns.items():
        explained = max(_explained(cells, version) for version in ([sample] if sample.classes else [sample, ranked]))
        is_rule = explained >= _OF_ERRORS_BY_A_RULE and _is_threshold(cells, sample)
        if not is_rule and explained < (_OF_ERRORS if sample.classes else _OF_VARIANCE):
            continue
        named.add(name)
        details = {"columns": [name], "explained": explained}
        what = "errors made by always giving the most common label" if sample.classes else "variance in values or ranks"
        evidence = f"on held-out rows it alone removes {percent(explained)} of the {what}"
        if is_rule:
            message = f"{quoted(name)} determines the target {target} by a threshold: {evidence}."
            yield Finding("determines", f"{message} Check that the label is meant to follow from it.", "info", details)
        else:
            message = f"{quoted(name)} gives away the target {target}: {evidence}. {_REMEDY}"
            yield Finding("leak", message, "warning", details)
    redundant = []
    for result, terms in _linear_relations(sample) if len(distinct) >= _FEWEST_FOR_LEAKS else ():
        if result is not None:
            redundant.append([*terms, result])
        elif not named.issuperset(terms):
            message = f"The target {target} is an exact linear function of {join_names([quoted(n) for n in terms])}."
            yield Finding("leak", f"{message} {_REMEDY}", "warning", {"columns": terms, "explained": 1.0})
    if redundant:
        groups = "; ".join(join_names([quoted(name) for name in group]) for group in redundant[:3])
        message = f"Exact linear relations tie some inputs, and perturbing one of them breaks the tie: {groups}."
        columns = list(dict.fromkeys(name for group in redundant for name in group))
        yield Finding("redundant-columns", message, details={"columns": columns})


def _explained(cells: Cells, sample: Sample) -> float:
    """The share of a constant guess's loss removed by a look-up table, made on half the rows and scored on the rest."""
    half = len(sample) // 2
    groups = cells.codes + 1 if isinstance(cells, Texts) else _nearest(cells, cells[:half])
    known, held_out, size = sample.truth[:half], sample.truth[half:], int(groups.max()) + 1
    if sample.classes:
        labels = known.astype(np.int64)
        usual = np.bincount(labels).argmax()
        pairs, counts = np.unique(groups[:half] * sample.classes + labels, return_counts=True)
        pairs = pairs[np.lexsort((-counts, pairs // sample.classes))]
        seen, first = np.unique(pairs // sample.classes, return_index=True)
        table = np.full(size, usual)
        table[seen] = pairs[first] % sample.classes
        errors = (held_out != usual).sum()
        return float(1 - (table[groups[half:]] != held_out).sum() / errors) if errors >= _LEAST_ERRORS else 0.0
    counts = np.bincount(groups[:half], minlength=size)
    means = np.where(counts, np.bincount(groups[:half], known, size) / np.maximum(counts, 1), known.mean())
    spread = held_out.var()
    return float(1 - np.mean((means[groups[half:]] - held_out) ** 2) / spread) if np.ptp(held_out) else 0.0


def _nearest(values: Floats, known: Floats) -> Integers:
    """The place of the nearest known value, from 1; 0 for a cell that is not a finite number."""
    levels = np.unique(known[np.isfinite(known)])
    return np.where(np.isfinite(values), np.searchsorted(levels[1:] / 2 + levels[:-1] / 2, values) + 1, 0)


def _is_threshold(cells: Cells, sample: Sample) -> bool:
    """Whether the labels cut a measurement into bands, as a rule would, and the column is no mere copy of them."""
    if isinstance(cells, Texts) or not sample.classes:
        return False
    is_known = np.isfinite(cells)
    values, labels = cells[is_known], sample.truth[is_known]
    present, groups, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(present) < 2 or len(np.unique(values)) <= len(present):
        return False
    means = np.bincount(groups, values) / counts
    in_bands = np.repeat(np.argsort(means), counts[np.argsort(means)])
    is_banded = (in_bands != groups[np.argsort(values, kind="stable")]).sum() <= 0.1 * (len(values) - counts.max())
    # Cutting an even spread into bands leaves 1 / bands**2 of its variance within them. A noisy copy has far less.
    within = np.mean((values - means[groups]) ** 2) / values.var()
    return bool(is_banded and within > _COPY_SCATTER / len(present) ** 2)


def _linear_relations(sample: Sample) -> Iterator[tuple[str | None, list[str]]]:
    """Each column, or None for the target, that a few earlier columns give exactly."""
    numbers = {name: cells for name, cells in sample.columns.items() if not isinstance(cells, Texts)}
    complete, names = np.ones(len(sample), bool), list[str]()
    for name in sorted(numbers, key=lambda name: -int(np.isfinite(numbers[name]).sum()))[:_MOST_COLUMNS]:
        narrowed = complete & np.isfinite(numbers[name])
        if narrowed.sum() >= max(_FEWEST_FOR_LEAKS, 2 * len(names)):
            complete, names = narrowed, [*names, name]
    matrix = np.array([*(numbers[name][complete] for name in names), sample.truth[complete]])
    varies = np.ptp(matrix, axis=1) > 0
    matrix -= matrix.mean(axis=1, keepdims=True)
    matrix /= np.where(varies, np.linalg.norm(matrix, axis=1), 1)[:, None]
    correlations, basis = matrix @ matrix.T, list[int]()
    for at in np.flatnonzero(varies).tolist():
        weights = np.linalg.solve(correlations[np.ix_(basis, basis)], correlations[basis, at])
        if 1 - weights @ correlations[basis, at] > _EXACT:
            basis.append(at)
            continue
        terms = [names[term] for term, weight in zip(basis, weights, strict=True) if abs(weight) > _EXACT**0.5]
        if len(terms) <= _MOST_TERMS:
            yield (names[at] if at < len(names) else None), terms
