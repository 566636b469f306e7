"""The smallest change of one column that changes a classifier's decision.

Every change reported was seen to flip its row. A smaller one may hide between the steps of the scan.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice.robustness._context import EvaluationContext
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Cells, Sample, Texts
from suffice.robustness._stress.result import Flip
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import mean_estimate

_SCAN = np.array([0, 0.03, 0.1, 0.25, 0.5, 1, 2, 3])
"""In standard deviations."""
_HALVINGS = 12
_FEWEST_ROWS, _MOST_ROWS = 20, 300
_LEAST_BUDGET = 20_000
_MOST_COLUMNS = 100
_MOST_CATEGORIES = 50
_CELLS_OF_A_CALL = 4_000_000
_SCHEMA = pl.Schema({"row": pl.Int64(), "model": pl.String(), "column": pl.String(), "change": pl.Float64()})

_Trials = dict[str, tuple[Integers, Floats]]
"""For each column: clean rows, and the number or the category's code to put in each."""


def smallest_flips(context: EvaluationContext) -> tuple[tuple[Flip, ...], list[Finding], pl.DataFrame]:
    """The table gives each tried row's easiest column and signed change. For a category the change is null."""
    clean, tables = context.dataset.clean, [pl.DataFrame(schema=_SCHEMA)]
    if not clean.classes or clean.images is not None or not clean.targets:
        return (), [], tables[0]
    names = clean.targets[:_MOST_COLUMNS]
    options = {name: _categories(clean, name) for name in names if clean.features[name].kind != "continuous"}
    findings = _limits_met(clean, options)
    options = {name: values[:_MOST_CATEGORIES] for name, values in options.items()}
    measured = [name for name in names if name not in options]
    price = 1 + sum(map(len, options.values())) + len(measured) * (2 * len(_SCAN) + _HALVINGS // 2)
    count = int(np.clip(max(2 * len(clean), _LEAST_BUDGET) // price, _FEWEST_ROWS, _MOST_ROWS))
    order = context.rng("flips").permutation(len(clean))
    entries: list[Flip] = []
    for predictor in context.predictors:
        rows = np.sort(order[~predictor.clean.failed[order]][:count])
        if len(rows) and (predictor.answer(clean.take(rows)).values != predictor.clean.values[rows]).any():
            message = f"{predictor.name} decides the same rows differently when asked again, so flips were skipped."
            findings.append(Finding("unsteady-decisions", message, "warning"))
        elif len(rows):
            changes, swaps = _smallest_changes(predictor, rows, measured), _swaps(predictor, rows, options)
            flips = [_of_changes(predictor, rows, name, sizes) for name, sizes in changes.items()]
            flips += [_of_swaps(predictor, rows, name, flipped) for name, flipped in swaps.items()]
            flips = [_with_interval(context, entry) for entry in flips if entry.rows_tried]
            entries += sorted(flips, key=lambda entry: -entry.flipped_share)
            tables.append(_easiest(predictor, rows, changes, swaps))
    return tuple(entries), findings, pl.concat(tables)


def _with_interval(context: EvaluationContext, flip: Flip) -> Flip:
    """With clusters, the few rows tried support none."""
    if context.scorer.clusters is not None:
        return flip
    flipped = np.arange(flip.rows_tried) < round(flip.flipped_share * flip.rows_tried)
    return replace(
        flip, _intervals={"flipped_share": mean_estimate(flipped.astype(float), None, upper_bound=1.0).interval}
    )


def _limits_met(clean: Sample, options: dict[str, Floats]) -> list[Finding]:
    notes = []
    if len(clean.targets) > _MOST_COLUMNS:
        notes.append(f"The flip search covers the first {_MOST_COLUMNS} columns only. Choose others with --columns.")
    if any(len(values) > _MOST_CATEGORIES for values in options.values()):
        notes.append(f"Flips were searched for among a column's {_MOST_CATEGORIES} most common categories only.")
    return [Finding("flips-limited", " ".join(notes))] if notes else []


def _plain(cells: Cells) -> Floats:
    return cells.codes.astype(float) if isinstance(cells, Texts) else cells


def _categories(clean: Sample, name: str) -> Floats:
    values, counts = np.unique(_plain(clean.columns[name])[~clean.empty(name)], return_counts=True)
    return values[np.argsort(-counts, kind="stable")]


def _spread(clean: Sample, name: str) -> float | None:
    feature = clean.features[name]
    return feature.spread if feature.spread > 1e-12 * abs(feature.centre) else None


def _unit(clean: Sample, name: str) -> float:
    return _spread(clean, name) or abs(clean.features[name].centre) or 1.0


def _flipped(predictor: Predictor, trials: _Trials) -> dict[str, Booleans]:
    """All columns' trials go to the model together. A failure is no flip."""
    if not trials:
        return {}
    clean = predictor.dataset.clean
    rows, values = (np.concatenate(part) for part in zip(*trials.values(), strict=True))
    sizes = [len(positions) for positions, _ in trials.values()]
    owners, flipped = np.repeat(np.arange(len(trials)), sizes), np.zeros(len(rows), dtype=bool)
    step = max(1, _CELLS_OF_A_CALL // len(clean.columns))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        sample = clean.take(rows[part])
        changes: dict[str, Cells] = {}
        for place, name in enumerate(trials):
            if (in_column := owners[part] == place).any():
                cells = sample.columns[name]
                mixed = np.where(in_column, values[part], _plain(cells))
                changes[name] = Texts(mixed.astype(np.int64), cells.labels) if isinstance(cells, Texts) else mixed
        answers = predictor.answer(sample.with_columns(changes), rows[part])
        flipped[part] = ~answers.failed & (answers.values != predictor.clean.values[rows[part]])
    return dict(zip(trials, np.split(flipped, np.cumsum(sizes)[:-1]), strict=True))


def _swaps(predictor: Predictor, rows: Integers, options: dict[str, Floats]) -> dict[str, Booleans]:
    trials: _Trials = {}
    for name, values in options.items():
        row, option = np.nonzero(_plain(predictor.dataset.clean.columns[name])[rows, None] != values)
        trials[name] = rows[row], values[option]
    return {name: np.isin(rows, trials[name][0][flipped]) for name, flipped in _flipped(predictor, trials).items()}


def _smallest_changes(predictor: Predictor, rows: Integers, names: list[str]) -> dict[str, Floats]:
    """For each column, each row's signed change; NaN where none was found."""
    if not names:
        return {}
    clean, signs = predictor.dataset.clean, np.array([1.0, -1.0])
    starts = np.array([clean.numbers(name)[rows] for name in names])
    is_whole = np.array([_is_whole(clean, name) for name in names])[:, None, None]

    def flips(sizes: Floats, wanted: Booleans) -> Booleans:
        """Both are columns by rows by directions, and perhaps by steps."""
        trials: _Trials = {}
        for place, name in enumerate(names):
            row, side = np.nonzero(wanted[place])[:2]
            trials[name] = rows[row], starts[place, row] + signs[side] * sizes[place][wanted[place]]
        found = np.zeros(wanted.shape, dtype=bool)
        found[wanted] = np.concatenate(list(_flipped(predictor, trials).values()))
        return found

    steps = np.array([_unit(clean, name) * _SCAN for name in names])[:, None, None, :]
    steps = np.where(is_whole[..., None], np.ceil(steps), steps) + np.zeros((1, len(rows), 2, 1))
    found = flips(steps, np.isfinite(starts)[:, :, None, None] & (np.diff(steps, prepend=0) > 0))
    first = found.argmax(axis=3)[..., None]
    near, far = (np.take_along_axis(steps, at, axis=3)[..., 0] for at in (first - 1, first))
    far[~found.any(axis=3)] = np.inf
    for _ in range(_HALVINGS):
        middle = np.where(is_whole, np.floor((near + far) / 2), (near + far) / 2)
        wanted = np.isfinite(far) & (middle > near) & (near < far.min(axis=2, keepdims=True))
        found = flips(middle, wanted)
        near, far = np.where(wanted & ~found, middle, near), np.where(found, middle, far)
    changes = far.min(axis=2) * signs[far.argmin(axis=2)]
    return dict(zip(names, np.where(np.isfinite(changes), changes, np.nan), strict=True))


def _is_whole(clean: Sample, name: str) -> bool:
    """Whole numbers with gaps are held as floats."""
    values = clean.numbers(name)[np.isfinite(clean.numbers(name))]
    return bool(clean.features[name].limits or (_spread(clean, name) and (values == np.rint(values)).all()))


def _of_changes(predictor: Predictor, rows: Integers, name: str, changes: Floats) -> Flip:
    clean = predictor.dataset.clean
    tried, sizes = int(np.isfinite(clean.numbers(name)[rows]).sum()), np.abs(changes[~np.isnan(changes)])
    median, spread = float(np.median(sizes)) if len(sizes) else None, _spread(clean, name)
    return Flip(
        model=predictor.name,
        column=name,
        rows_tried=tried,
        flipped_share=len(sizes) / max(tried, 1),
        smallest=float(sizes.min()) if median else None,
        median=median,
        median_sd=median / spread if median and spread else None,
        example_row=int(clean.rows[rows[np.nanargmin(np.abs(changes))]]) if median else None,
    )


def _of_swaps(predictor: Predictor, rows: Integers, name: str, flipped: Booleans) -> Flip:
    return Flip(
        model=predictor.name,
        column=name,
        rows_tried=len(rows),
        flipped_share=float(flipped.mean()),
        smallest=None,
        median=None,
        median_sd=None,
        example_row=int(predictor.dataset.clean.rows[rows[flipped.argmax()]]) if flipped.any() else None,
    )


def _easiest(
    predictor: Predictor, rows: Integers, changes: dict[str, Floats], swaps: dict[str, Booleans]
) -> pl.DataFrame:
    clean = predictor.dataset.clean
    columns, change, least = np.full(len(rows), None), np.full(len(rows), np.nan), np.full(len(rows), np.inf)
    for name, flipped in reversed(swaps.items()):
        columns[flipped] = name
    for name, signed in changes.items():
        sizes = np.abs(signed) / _unit(clean, name)
        easier = sizes < least
        columns[easier], change[easier], least[easier] = name, signed[easier], sizes[easier]
    values = [clean.rows[rows], [predictor.name] * len(rows), columns.tolist(), change]
    return pl.DataFrame(dict(zip(_SCHEMA, values, strict=True)), schema=_SCHEMA).fill_nan(None)
