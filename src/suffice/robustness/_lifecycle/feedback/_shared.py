"""What the feedback loops have in common."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import number, pluralize
from suffice._core._result import IntervalAt
from suffice.robustness._adapter import Predictions
from suffice.robustness._lifecycle.learner import CannotFit, Fitted
from suffice.robustness._lifecycle.part import Path
from suffice.robustness._lifecycle.stream import Simulation
from suffice.robustness._sample import Sample
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate

_BLOCKS_OF_A_QUARTER = 8


@dataclass
class Loop:
    """One experiment's fits and estimates, with an account of what failed."""

    life: Simulation
    name: str
    failures: Counter[str] = field(default_factory=Counter)
    cause: str = ""
    failed_answers: int = 0
    intervals: dict[Path, IntervalAt] = field(default_factory=dict)

    def fit(self, sample: Sample) -> Fitted | None:
        try:
            return self.life.learner.fit(sample)
        except CannotFit as error:
            self.failures[error.kind] += 1
            self.cause = self.cause or error.cause
            return None

    def losses(self, answers: Predictions, truth: Floats) -> Floats:
        self.failed_answers += int(answers.failed.sum())
        return self.life.scorer.per_row(answers, truth)

    def figures(self, path: Path, estimates: Mapping[str, Estimate | None], most: float = math.inf) -> dict[str, Any]:
        """The fields `name`, `name_low` and `name_high` of an entry. Gates get the same intervals."""
        fields: dict[str, Any] = {}
        for name, estimate in estimates.items():
            values = (math.nan,) * 3
            if estimate is not None:

                def interval(confidence: float, estimate: Estimate = estimate) -> tuple[float, float]:
                    low, high = estimate.interval(confidence)
                    return min(low, most), min(high, most)

                self.intervals[self.name, *path, name] = interval
                values = (min(estimate.value, most), *interval(self.life.confidence))
            for ending, value in zip(("", "_low", "_high"), values, strict=True):
                fields[name + ending] = value if math.isfinite(value) else None
        return fields

    def findings(self, is_done: bool = True) -> tuple[Finding, ...]:
        causes = {"one-class": "had rows of one class only", "refit-failed": "raised an error"}
        outcome = "The model before stayed in service." if is_done else "There is no first model, so no result."
        found = [
            Finding(
                f"feedback-{kind}",
                f"Feedback ({self.name}): {pluralize(count, 'fit')} {causes[kind]}. {outcome}",
                "warning",
                {"fits": count},
                (self.cause,) if kind == "refit-failed" else (),
            )
            for kind, count in sorted(self.failures.items())
        ]
        if self.failed_answers:
            message = (
                f"Feedback ({self.name}): {pluralize(self.failed_answers, 'prediction')} failed, scored as the worst."
            )
            found.append(Finding("feedback-failed-rows", message, "warning", {"predictions": self.failed_answers}))
        return tuple(found)


def quarters(rows: int) -> list[Integers]:
    """Long blocks dealt in turn: each quarter spans the stream, and few neighbours in time are parted."""
    hands = np.arange(rows) * 4 * _BLOCKS_OF_A_QUARTER // rows % 4
    return [np.flatnonzero(hands == hand) for hand in range(4)]


def with_range(fields: Mapping[str, Any], name: str) -> str:
    low, high = fields[f"{name}_low"], fields[f"{name}_high"]
    return number(fields[name]) + ("" if low is None or high is None else f" ({number(low)} to {number(high)})")
