"""Inputs that give the target away."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import join_names, percent, quoted
from suffice.robustness._dataset import Dataset
from suffice.robustness._sample import Cells, Sample, Texts
from suffice.stats._arrays import Floats, Integers

_LEAST_ROWS = 30
_MOST_ROWS = 20_000
_LEAST_ERRORS = 8
_OF_ERRORS = 0.95
_OF_ERRORS_BY_A_RULE = 0.8
_OF_VARIANCE = 0.98
_COPY_SCATTER = 0.2
_EXACT = 1e-10
_MOST_TERMS = 4
_MOST_COLUMNS = 200
_REMEDY = "If that is not known when the prediction is made, refit the model without it."


def find_leaks(dataset: Dataset, distinct: Integers) -> Iterator[Finding]:
    # Copies of a row on both sides of the split would let any column with many values predict the target.
    rows = distinct if len(distinct) >= _LEAST_ROWS else np.arange(len(dataset.clean))
    if len(rows) < _LEAST_ROWS or not dataset.clean.columns:
        return
    sample = dataset.clean.take(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    target, named = quoted(dataset.target), set()
    # A few extreme targets would hide a column that is a skewed copy.
    ranked = replace(sample, truth=np.searchsorted(np.sort(sample.truth), sample.truth).astype(float))
    for name, cells in sample.columns.items():
        explained = max(_explained(cells, own) for own in ([sample] if sample.classes else [sample, ranked]))
        is_rule = explained >= _OF_ERRORS_BY_A_RULE and _is_threshold(cells, sample)
        if not is_rule and explained < (_OF_ERRORS if sample.classes else _OF_VARIANCE):
            continue
        named.add(name)
        details = {"columns": [name], "explained": explained}
        what = "errors made by always giving the commonest label" if sample.classes else "variance in values or ranks"
        evidence = f"on held-out rows it alone removes {percent(explained)} of the {what}"
        if is_rule:
            message = f"{quoted(name)} determines the target {target} by a threshold: {evidence}."
            yield Finding("determines", f"{message} Check that the label is meant to follow from it.", "info", details)
        else:
            message = f"{quoted(name)} gives away the target {target}: {evidence}. {_REMEDY}"
            yield Finding("leak", message, "warning", details)
    redundant = []
    for result, terms in _linear_relations(sample) if len(distinct) >= _LEAST_ROWS else ():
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
        if narrowed.sum() >= max(_LEAST_ROWS, 2 * len(names)):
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
        terms = [names[own] for own, weight in zip(basis, weights, strict=True) if abs(weight) > _EXACT**0.5]
        if len(terms) <= _MOST_TERMS:
            yield (names[at] if at < len(names) else None), terms
