"""Running a pipeline from any stage on, and reading, changing and comparing what passes between its stages."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from suffice.robustness._adapter import Predictions
from suffice.robustness._native import native_of
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Texts, recoded
from suffice.stats._arrays import Booleans, Floats
from suffice.tables._columns import MOST_DISCRETE_VALUES

SWAP = 2.0
"""The size of a change of category: that of a fair coin's turning over, in standard deviations."""
_MOST_SPARSE_COLUMNS = 500


@dataclass(frozen=True)
class PipelineStep:
    name: str
    position: int
    estimator: Any


@dataclass(frozen=True)
class PipelineRun:
    inputs: list[Any]
    """What each stage that ran was given."""
    answers: Predictions | None = None
    raised_at: int | None = None
    error: str = ""
    """Its type only: its text may hold cell values."""


def steps_of(model: Any) -> list[PipelineStep]:
    """The stages that act at prediction, which samplers and 'passthrough' do not. Empty if it is no pipeline."""
    flat = list(_flattened(getattr(model, "best_estimator_", model), ""))
    steps = [PipelineStep(name, place, estimator) for place, (name, estimator) in enumerate(flat, 1)]
    return [step for step in steps[:-1] if hasattr(step.estimator, "transform")] + steps[-1:]


def _flattened(model: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    steps = getattr(model, "steps", None)
    if isinstance(steps, list | tuple) and all(isinstance(step, list | tuple) and len(step) == 2 for step in steps):
        for name, step in steps:
            yield from _flattened(step, f"{prefix}/{name}" if prefix else str(name))
    elif prefix:
        yield prefix, model


def run_from(predictor: Predictor, steps: list[PipelineStep], start: int, table: Any, rows: int) -> PipelineRun:
    inputs, began = [table], time.perf_counter()
    predictor.usage.rows += rows
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for step in steps[start:-1]:
                inputs.append(step.estimator.transform(_fresh(inputs[-1])))
        return PipelineRun(
            inputs, replace(predictor.adapter, model=steps[-1].estimator).ask(lambda: _fresh(inputs[-1]), rows)
        )
    except (Exception, SystemExit) as error:
        return PipelineRun(inputs, raised_at=start + len(inputs) - 1, error=type(error).__name__)
    finally:
        predictor.usage.seconds += time.perf_counter() - began


def _fresh(table: Any) -> Any:
    """A stage is free to change what it is given."""
    return table.copy() if hasattr(table, "copy") else table.clone() if hasattr(table, "clone") else table


@dataclass(frozen=True)
class Intermediate:
    numbers: Floats
    """Rows by numeric columns."""
    rebuilt: Callable[[Floats], Any]
    """The same kind of table, with other numbers."""
    texts: tuple[Texts, ...] = ()
    places: Any = None
    """The columns of a sparse matrix that `numbers` holds: its fullest."""
    others: Any = None
    """The rest of that matrix."""

    @cached_property
    def distinct(self) -> Any:
        return 1 + (np.diff(np.sort(self.numbers, axis=0), axis=0) > 0).sum(axis=0)

    @cached_property
    def scale(self) -> tuple[Floats, Floats]:
        """Each column's centre and spread. A rare flag's spread is taken as a common one's, or it would dominate."""
        finite = np.isfinite(self.numbers)
        counts = np.maximum(finite.sum(axis=0), 1)
        centre = np.where(finite, self.numbers, 0).sum(axis=0) / counts
        centred = np.where(finite, self.numbers - centre, 0)
        spread = np.sqrt((centred * centred).sum(axis=0) / counts)
        spread = np.where(self.distinct == 2, np.ptp(centred, axis=0) / SWAP, spread)
        return centre, np.where(spread > 1e-12 * np.abs(centre), spread, np.maximum(np.abs(centre), 1))

    def noisy(self, size: float, rng: np.random.Generator) -> Any:
        """Codes and flags are left alone, since no fault upstream could put them between their values."""
        columns = self.distinct > MOST_DISCRETE_VALUES
        if not columns.any():
            return None
        noise = size * self.scale[1][columns] * rng.normal(size=(len(self.numbers), columns.sum()))
        numbers = self.numbers.copy()
        numbers[:, columns] += noise if self.places is None else noise * (numbers[:, columns] != 0)
        return self.rebuilt(numbers)

    def emptied(self, share: float, columns: Booleans, rng: np.random.Generator) -> Any:
        if not columns.any():
            return None
        numbers = self.numbers.copy()
        numbers[:, columns] = np.where(rng.random((len(numbers), columns.sum())) < share, np.nan, numbers[:, columns])
        return self.rebuilt(numbers)


@dataclass(frozen=True)
class Disturbance:
    table: Intermediate
    cells: Floats
    """How far each number moved, in its column's spreads."""
    lost: Booleans
    """The numbers that are no longer finite."""
    rows: Floats
    """Each row's largest move."""


def read(table: Any, like: Intermediate | None = None) -> Intermediate | None:
    """None for something that is no table."""
    try:
        if sparse.issparse(table):
            return _read_sparse(table, like)
        if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            dtype = table.dtype if table.dtype.kind == "f" else float
            numbers = table.reshape(len(table), -1).astype(float, copy=False)
            return Intermediate(numbers, lambda new: new.astype(dtype).reshape(table.shape))
        return _read_frame(table)
    except Exception:
        return None


def _read_sparse(table: Any, like: Intermediate | None) -> Intermediate:
    matrix = sparse.csr_array(table, dtype=float)
    width = matrix.shape[1]
    fullest = np.argsort(-np.bincount(matrix.indices, minlength=width), kind="stable")[:_MOST_SPARSE_COLUMNS]
    places = np.sort(fullest) if like is None else like.places
    rest = np.setdiff1d(np.arange(width), places)
    others = matrix[:, rest]

    def rebuilt(numbers: Floats) -> Any:
        joined = sparse.hstack([sparse.csr_array(numbers), others], format="csr")
        return type(table)(joined[:, np.argsort(np.concatenate([places, rest]))])

    return Intermediate(matrix[:, places].toarray(), rebuilt, places=places, others=others)


def _read_frame(table: Any) -> Intermediate:
    native = native_of(table)
    columns = {name: native.cells(name) for name in native.names}
    numeric = {name: cells for name, cells in columns.items() if isinstance(cells, np.ndarray)}
    numbers = np.column_stack(list(numeric.values())) if numeric else np.empty((len(native), 0))

    def rebuilt(new: Floats) -> Any:
        changes = {
            name: np.rint(cells) if native.dtype(name).kind in "biu" else cells
            for name, cells in zip(numeric, new.T, strict=True)
            if not np.array_equal(cells, numeric[name], equal_nan=True)
        }
        return native.build(np.arange(len(native)), changes)

    return Intermediate(numbers, rebuilt, tuple(cells for cells in columns.values() if isinstance(cells, Texts)))


def disturbance(clean: Intermediate | None, table: Any) -> Disturbance | None:
    """An emptied cell counts as having moved to its column's centre, and by at least one spread."""
    now = None if clean is None else read(table, clean)
    if clean is None or now is None or now.numbers.shape != clean.numbers.shape or len(now.texts) != len(clean.texts):
        return None
    (centre, spread), was, stays = clean.scale, np.isfinite(clean.numbers), np.isfinite(now.numbers)
    cells = np.abs(np.where(stays, now.numbers, centre) - np.where(was, clean.numbers, centre)) / spread
    np.maximum(cells, was != stays, out=cells)
    rows = cells.max(axis=1, initial=0)
    for before, after in zip(clean.texts, now.texts, strict=True):
        rows = np.maximum(rows, SWAP * (recoded(after, before.labels).codes != before.codes))
    if clean.others is not None and now.others is not None and clean.others.shape == now.others.shape:
        rows = np.maximum(rows, SWAP * ((clean.others != now.others).sum(axis=1) > 0))
    return Disturbance(now, cells, was & ~stays, rows)
