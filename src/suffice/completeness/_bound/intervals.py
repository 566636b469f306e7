"""Intervals for responses, and what they certify."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, pluralize
from suffice.completeness._bound.inputs import Labels
from suffice.completeness._bound.result import Response
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.tables._names import unused_name

STATUSES = ("certified", "ambiguous", "unbounded", "unsolved", "missing", "infeasible")
"""A candidate takes the latest of its responses' statuses."""
CERTIFIED, AMBIGUOUS, UNBOUNDED, UNSOLVED, MISSING, INFEASIBLE = range(len(STATUSES))
ROUNDING = 1e-10
"""An interval has to clear the threshold by this share of the terms that it was summed from."""
_CAUSES = {
    "infeasible": "no value fits all that was declared, so an assumption or a cell is wrong. Check the constraints, "
    "or allow for the rounding of readings with --error",
    "missing": "a value that the interval or threshold needs is empty or undefined. Fill it in",
    "unbounded": "the constraints leave a response without a limit. Bound each unknown from both sides",
    "unsolved": "the solver's answer could not be verified. Choose units that bring the coefficients closer together",
}


@dataclass(frozen=True)
class Intervals:
    """Arrays with a row for each candidate and a column for each response. Ends are NaN where there are none."""

    responses: Labels
    low: Floats
    high: Floats
    slack: Floats
    """How far rounding may have moved the ends."""
    faults: Integers
    """MISSING, INFEASIBLE or UNSOLVED where there is no interval, and 0 elsewhere."""

    def statuses(self, threshold: Floats) -> Integers:
        slack = self.slack + 4 * np.spacing(np.abs(threshold))
        is_clear = (self.low - slack > threshold) | (self.high + slack < threshold)
        found = np.where(is_clear, CERTIFIED, AMBIGUOUS)
        found = np.where(np.isinf(self.low) | np.isinf(self.high), UNBOUNDED, found)
        statuses: Integers = np.maximum(np.where(np.isnan(threshold), MISSING, found), self.faults)
        return statuses

    def exclude(self, truth: Floats) -> Booleans:
        return (truth < self.low - self.slack) | (truth > self.high + self.slack)

    def narrowed(self, by: Floats) -> "Intervals":
        return replace(self, low=self.low + by, high=self.high - by)


@dataclass(frozen=True)
class TruthCheck:
    """How the intervals fared against the true responses that are known."""

    checked: int | None = None
    coverage: float | None = None
    false_certificates: int | None = None
    refutations: tuple[Finding, ...] = ()


class Classification:
    """Each candidate's status, and the side of the threshold on which each of its responses lies."""

    def __init__(self, intervals: Intervals, threshold: Floats, ids: pl.Series) -> None:
        self._intervals, self._threshold, self._ids = intervals, threshold, ids
        by_response = intervals.statuses(threshold)
        self._statuses = by_response.max(axis=1)
        self._is_above = (by_response == CERTIFIED) & (intervals.low > threshold)
        self._is_below = (by_response == CERTIFIED) & ~self._is_above
        self.counts = dict(zip(STATUSES, np.bincount(self._statuses, minlength=len(STATUSES)).tolist(), strict=True))

    def with_counts(self, response: Response, place: int) -> Response:
        above, below = int(self._is_above[:, place].sum()), int(self._is_below[:, place].sum())
        widths = self._intervals.high[:, place] - self._intervals.low[:, place]
        finite = widths[np.isfinite(widths)]
        median = float(np.median(finite)) if len(finite) else None
        return replace(response, above=above, below=below, ambiguous=len(widths) - above - below, median_width=median)

    def forecast(self, narrowing: Floats) -> float:
        """The certified fraction if both ends of each interval moved in by so much."""
        statuses = self._intervals.narrowed(narrowing).statuses(self._threshold)
        return float((statuses == CERTIFIED).all(axis=1).mean())

    def findings(self) -> Iterator[Finding]:
        for name, cause in _CAUSES.items():
            if count := self.counts[name]:
                message = f"{pluralize(count, 'candidate')} cannot be certified ({name}): {cause}."
                examples = self._examples(self._statuses == STATUSES.index(name))
                yield Finding(name, message, "warning", {"candidates": count}, examples)

    def against(self, truth: Floats) -> TruthCheck:
        if np.isnan(truth).all():
            raise InputError("--truth is empty for every candidate. Fill in some, or leave it out.")
        checked = int((~np.isnan(truth) & ~np.isnan(self._intervals.low)).sum())
        is_outside = self._intervals.exclude(truth)
        is_false = (self._is_above & (truth <= self._threshold)) | (self._is_below & (truth >= self._threshold))
        return TruthCheck(
            checked=checked,
            coverage=1 - int(is_outside.sum()) / checked if checked else None,
            false_certificates=int((is_false.any(axis=1) & (self._statuses == CERTIFIED)).sum()),
            refutations=(self._refutation(is_outside.sum(axis=1) > 0),) if is_outside.any() else (),
        )

    def table(self) -> pl.DataFrame:
        intervals, names = self._intervals, self._intervals.responses.names
        sides = self._is_above + 2 * self._is_below
        columns = {"status": pl.Series(STATUSES).gather(self._statuses)}
        for place, name in enumerate(names):
            ending = f"_{name}" if len(names) > 1 else ""
            columns[f"side{ending}"] = pl.Series([None, "above", "below"]).gather(sides[:, place])
            for title, values in {"low": intervals.low, "high": intervals.high, "threshold": self._threshold}.items():
                columns[f"{title}{ending}"] = pl.Series(values[:, place], nan_to_null=True)
        return pl.DataFrame({unused_name(self._ids.name, columns): self._ids, **columns})

    def _refutation(self, is_outside: Booleans) -> Finding:
        count = int(is_outside.sum())
        message = (
            f"For {pluralize(count, 'candidate')} a true response is outside its interval, so the assumptions do not "
            "hold for all. Widen them before relying on any certificate."
        )
        return Finding("assumptions-refuted", message, "warning", {"candidates": count}, self._examples(is_outside))

    def _examples(self, chosen: Booleans) -> tuple[str, ...]:
        return tuple(map(format_value, self._ids.filter(pl.Series(chosen)).head(5)))
