"""Several samples of one item from one model: their mean, their pass@k, and the runs that they come from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import pass_at_k
from suffice.tables._labels import dense_codes
from suffice.tables._results.columns import Reader
from suffice.tables._results.options import Layout

MOST_CELLS = 500_000_000
_MOST_GUESSED_RUNS = 100


@dataclass(frozen=True)
class Cells:
    """Where each sample belongs in an array of items by models."""

    places: Integers
    shape: tuple[int, ...]

    def sum(self, values: Any) -> Floats:
        return np.bincount(self.places, values, int(np.prod(self.shape))).reshape(self.shape).astype(float)

    def mean(self, values: Floats) -> Floats:
        counts = self.sum(~np.isnan(values))
        return self.sum(np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)


@dataclass(frozen=True)
class Reduced:
    """One value for each item and model. The fields are those of `ItemScores`."""

    values: Floats
    failed: Booleans
    samples: float = 1.0
    lost: Floats | None = None
    within_variance: Floats | None = None
    by_run: Floats | None = None


def reduced(reader: Reader, layout: Layout, cells: Cells, values: Floats) -> Reduced:
    """`values` has the same number of samples from each row of the table, row after row."""
    means, tried, scored = cells.mean(values), cells.sum(None), cells.sum(~np.isnan(values))
    failed, samples = (tried > 0) & (scored == 0), float(tried[tried > 0].mean())
    if layout.pass_at:
        return _passing(layout, layout.pass_at, values, cells.sum(values == 1), tried, scored)
    by_run = _by_run(reader, layout, cells, values, samples)
    if samples == 1:
        return Reduced(means, failed, by_run=by_run)
    are_epochs = layout.from_logs and layout.model == ["model"]  # The logs' own finding says so.
    if not are_epochs and (by_run is None or (tried > by_run.shape[2]).any()):
        message = (
            f"Items have up to {tried.max():,.0f} samples from one model. They were averaged, and count as one item. "
            "If they differ in prompt or settings, choose with --where, or add that column to --model or --item."
        )
        reader.findings.append(Finding("repeated-samples", message, "warning", {"mean_samples": samples}))
    if lost := int((tried - scored)[~failed].sum()):
        message = f"{pluralize(lost, 'sample')} had no score, and other samples of the same items stand in for them."
        reader.findings.append(Finding("failed-samples", message, "warning", {"samples": lost}))
    squares = cells.sum(np.nan_to_num(values - means.ravel()[cells.places]) ** 2).sum(axis=0)
    df = np.maximum(scored - 1, 0).sum(axis=0)
    shares = np.where(failed, 0, (tried - scored) / np.maximum(tried, 1)) if lost else None
    return Reduced(means, failed, samples, shares, squares / np.where(df > 0, df, np.nan), by_run)


def with_predictions_by_run(
    reader: Reader, layout: Layout, cells: Cells, once: Reduced, predicted: Floats, metric: str
) -> Reduced:
    """A statistic such as AUC is computed for each run, from one prediction for each of the model's items."""
    if not layout.run:
        raise InputError(
            f"A model has several predictions for one item, so {metric} is unclear. Use --where or, in rank and "
            "compare, name the column of training runs with --training-run."
        )
    by_run = _by_run(Reader(reader.table), layout, cells, predicted, once.samples)
    assert by_run is not None
    known = ~np.isnan(by_run)
    expected = known.any(axis=0) & known.any(axis=2, keepdims=True)
    if known.sum() != len(predicted) or (known != expected).any():
        raise InputError(
            f"For {metric}, each run of a model needs one prediction for each of its items, but some are empty, "
            "absent or repeated. Check --training-run and --item, or choose rows with --where."
        )
    return replace(once, by_run=by_run)


def _passing(layout: Layout, k: int, values: Floats, right: Floats, tried: Floats, scored: Floats) -> Reduced:
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise InputError(f"pass@{k} needs samples that are right or wrong, but some scores are neither 0 nor 1.")
    if layout.run:
        raise InputError(f"pass@{k} takes all of an item's samples together. Leave out --training-run.")
    if (fewest := int(tried[tried > 0].min())) < k:
        raise InputError(
            f"pass@{k} needs at least {k:,} samples of every item, but some have {fewest:,}. Give a row for each "
            "sample, or a smaller k."
        )
    was_run, samples = tried > 0, float(tried[tried > 0].mean())
    if layout.drop_failed:
        return Reduced(pass_at_k(scored, right, k), was_run & (scored < k), samples)
    worst, best = pass_at_k(tried, right, k), pass_at_k(tried, right + tried - scored, k)
    # As for a mean, `lost` is how much of the item's value the failed samples leave open.
    lost = np.nan_to_num(best - worst)
    failed = lost >= 1
    lost[failed] = 0
    known = np.where(failed, np.nan, np.minimum(worst / (1 - lost), 1))
    return Reduced(known, failed, samples, lost if lost.any() else None)


def _by_run(reader: Reader, layout: Layout, cells: Cells, values: Floats, samples: float) -> Floats | None:
    """Items by models by runs, where a column names the runs. Each model's runs are numbered apart from the others'."""
    usual = reader.usual("run") if samples > 1 and not layout.from_logs else None
    if not (names := reader.table.select(layout.run, "--training-run") if layout.run else [usual] if usual else []):
        return None
    of_rows = dense_codes(reader.text(names))
    frame = pl.DataFrame(
        {"model": cells.places % cells.shape[1], "run": np.repeat(of_rows, len(values) // len(of_rows))}
    )
    runs = frame.select(pl.col("run").rank("dense").over("model").cast(pl.Int64) - 1).to_series().to_numpy()
    count = int(runs.max()) + 1
    if not layout.run and not 1 < count <= _MOST_GUESSED_RUNS:
        return None
    if cells.shape[0] * cells.shape[1] * count > MOST_CELLS:
        raise InputError(
            f"--training-run gives a model {count:,} runs, which is past the limit of {MOST_CELLS:,} scores."
        )
    by_run = Cells(cells.places * count + runs, (*cells.shape, count)).mean(values)
    message = (
        f"Each value of {quoted(names[0])} is taken as a run, such as a training seed. Scores are means over up to "
        f"{pluralize(count, 'run')}, and intervals allow for new runs as well as new items."
    )
    reader.findings.append(Finding("runs", message + ("" if layout.run else " --training-run names another column.")))
    if single := int(((~np.isnan(by_run)).any(axis=0).sum(axis=1) < 2).sum()):
        message = (
            f"For {pluralize(single, 'model')} there is only one run, so nothing shows how runs vary: those figures "
            "are about that run alone."
        )
        reader.findings.append(Finding("one-run", message, "warning"))
    return by_run
