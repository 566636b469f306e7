"""From intervals to a result's counts and its table of candidates."""

from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice.completeness._bound import messages
from suffice.completeness._bound.inputs import Inputs
from suffice.completeness._bound.intervals import CERTIFIED, STATUSES, Intervals
from suffice.completeness._bound.result import BoundResult, Response
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.tables._names import unused_name

_CLAIMS = "certified", "ambiguous", "certified_fraction", "ambiguous_fraction", "statuses", "responses", "plan"
"""The figures on which no gate passes once the assumptions are refuted."""


def with_candidates(
    result: BoundResult, inputs: Inputs, intervals: Intervals, threshold: Floats, truth: Floats | None
) -> BoundResult:
    by_response = intervals.statuses(threshold)
    statuses = by_response.max(axis=1)
    is_above = (by_response == CERTIFIED) & (intervals.low > threshold)
    is_below = (by_response == CERTIFIED) & ~is_above
    counts = dict(zip(STATUSES, np.bincount(statuses, minlength=len(STATUSES)).tolist(), strict=True))
    widths, ids = intervals.high - intervals.low, inputs.ids()
    result = result._replace(
        candidates=inputs.count,
        certified=counts["certified"],
        ambiguous=inputs.count - counts["certified"],
        certified_fraction=counts["certified"] / inputs.count,
        ambiguous_fraction=(inputs.count - counts["certified"]) / inputs.count,
        statuses=counts,
        responses=tuple(
            _counted(response, is_above[:, place], is_below[:, place], widths[:, place])
            for place, response in enumerate(result.responses)
        ),
        findings=(*messages.status_findings(statuses, ids), *result.findings, *inputs.findings),
        used=inputs.count,
        dropped_reasons=dict(inputs.table.dropped) if inputs.table else {},
        _source=inputs.table.name if inputs.table else "",
        _tables={"candidates": _table(ids, statuses, intervals, threshold, is_above + 2 * is_below)},
    )
    if truth is None:
        return result
    checked = int((~np.isnan(truth) & ~np.isnan(intervals.low)).sum())
    if np.isnan(truth).all():
        raise InputError("--truth is empty for every candidate. Fill in some, or leave it out.")
    is_outside = intervals.exclude(truth)
    is_false = ((is_above & (truth <= threshold)) | (is_below & (truth >= threshold))).any(axis=1)
    refutations = [messages.refuted(is_outside.sum(axis=1) > 0, ids)] if is_outside.any() else []
    return result._replace(
        checked=checked,
        coverage=1 - int(is_outside.sum()) / checked if checked else None,
        false_certificates=int((is_false & (statuses == CERTIFIED)).sum()),
        findings=(*refutations, *result.findings),
        _gate_blockers={
            **result._gate_blockers,
            **{(name,): found.message for found in refutations for name in _CLAIMS},
        },
    )


def _counted(response: Response, is_above: Booleans, is_below: Booleans, widths: Floats) -> Response:
    above, below, finite = int(is_above.sum()), int(is_below.sum()), widths[np.isfinite(widths)]
    median = float(np.median(finite)) if len(finite) else None
    return replace(response, above=above, below=below, ambiguous=len(widths) - above - below, median_width=median)


def _table(
    ids: pl.Series, statuses: Integers, intervals: Intervals, threshold: Floats, sides: Integers
) -> pl.DataFrame:
    names = intervals.responses.names
    columns = {"status": pl.Series(STATUSES).gather(statuses)}
    for place, name in enumerate(names):
        ending = f"_{name}" if len(names) > 1 else ""
        columns[f"side{ending}"] = pl.Series([None, "above", "below"]).gather(sides[:, place])
        for title, values in {"low": intervals.low, "high": intervals.high, "threshold": threshold}.items():
            columns[f"{title}{ending}"] = pl.Series(values[:, place], nan_to_null=True)
    return pl.DataFrame({unused_name(ids.name, columns): ids, **columns})
