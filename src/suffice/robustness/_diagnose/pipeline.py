"""Running a pipeline one stage at a time, from any stage on."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from suffice.robustness._adapter import Predictions
from suffice.robustness._predict import Predictor


@dataclass(frozen=True)
class Step:
    name: str
    position: int
    estimator: Any


@dataclass(frozen=True)
class Run:
    inputs: list[Any]
    """What each stage that ran was given."""
    answers: Predictions | None = None
    raised_at: int | None = None
    error: str = ""
    """Its type only: its text may hold cell values."""


def steps_of(model: Any) -> list[Step]:
    """The stages that act at prediction, which samplers and 'passthrough' do not. Empty if it is no pipeline."""
    flat = list(_flattened(getattr(model, "best_estimator_", model), ""))
    steps = [Step(name, place, estimator) for place, (name, estimator) in enumerate(flat, 1)]
    return [step for step in steps[:-1] if hasattr(step.estimator, "transform")] + steps[-1:]


def _flattened(model: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    steps = getattr(model, "steps", None)
    if isinstance(steps, list | tuple) and all(isinstance(step, list | tuple) and len(step) == 2 for step in steps):
        for name, step in steps:
            yield from _flattened(step, f"{prefix}/{name}" if prefix else str(name))
    elif prefix:
        yield prefix, model


def run_from(predictor: Predictor, steps: list[Step], start: int, table: Any, rows: int) -> Run:
    inputs, began = [table], time.perf_counter()
    predictor.usage.rows += rows
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for step in steps[start:-1]:
                inputs.append(step.estimator.transform(_fresh(inputs[-1])))
        return Run(inputs, replace(predictor.asker, model=steps[-1].estimator).ask(lambda: _fresh(inputs[-1]), rows))
    except (Exception, SystemExit) as error:
        return Run(inputs, raised_at=start + len(inputs) - 1, error=type(error).__name__)
    finally:
        predictor.usage.seconds += time.perf_counter() - began


def _fresh(table: Any) -> Any:
    """A stage is free to change what it is given."""
    return table.copy() if hasattr(table, "copy") else table.clone() if hasattr(table, "clone") else table
