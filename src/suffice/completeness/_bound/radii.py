"""Intervals from probes, and the residual-greedy choice of probes that would narrow them.

An interval is estimate +- (radius x residual size + measurement error + curvature).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice.completeness._bound.inputs import CandidateInputs, Labels
from suffice.completeness._bound.intervals import INFEASIBLE, MISSING, ROUNDING, Intervals
from suffice.completeness._bound.options import BoundOptions
from suffice.completeness._bound.probes import NEARLY_DEPENDENT, ProbeSpan, lengths, without
from suffice.completeness._bound.programs import Programs, extremes
from suffice.stats._arrays import Floats


@dataclass(frozen=True)
class Geometry:
    measured: Labels
    span: ProbeSpan
    responses: Labels
    targets: Floats
    """The deployment probes, by candidate, response and coordinate. One row serves all unless gradients differ."""

    @property
    def residual_sizes(self) -> Floats:
        return lengths(self.span.unseen(self.targets))


@dataclass(frozen=True)
class _MeasuredPart:
    """The range of the response of each candidate's measured part."""

    low: Floats
    high: Floats
    size: Floats
    distance: Floats | float = 0.0
    """At most this far from the point at which the gradient was taken."""
    faults: Floats | int = 0


def from_radii(inputs: CandidateInputs, geometry: Geometry, options: BoundOptions, radius: Floats) -> Intervals:
    error = 0.0 if options.error is None else options.error
    if options.estimate is not None:
        estimate = inputs.each(options.estimate, "--estimate", geometry.responses, shared=False)
        off = inputs.each(error, "--error", geometry.responses)
        seen = _MeasuredPart(estimate - off, estimate + off, np.abs(estimate) + off)
    else:
        readings = _readings(inputs, geometry.measured, options)
        seen = _from_readings(geometry, readings, inputs.each(error, "--error", geometry.measured), radius)
    margin = radius * geometry.residual_sizes
    if options.curvature is not None:
        curvature = inputs.each(options.curvature, "--curvature", geometry.responses)
        margin = margin + curvature * (radius**2 + np.square(seen.distance)) / 2
    low, high = seen.low - margin, seen.high + margin
    rounding = max(ROUNDING, 1e-14 / geometry.span.weakest)
    slack = rounding * (seen.size + margin + radius * lengths(geometry.targets))
    faults = np.maximum(MISSING * np.isnan(low), seen.faults).astype(np.int64)
    return Intervals(geometry.responses, low, high, slack, faults)


def _readings(inputs: CandidateInputs, measured: Labels, options: BoundOptions) -> Floats:
    if options.readings is not None:
        return inputs.each(options.readings, "--readings", measured, shared=False)
    if measured.positional:
        raise InputError("The measured probes are an array, so no column is named like them. Give readings=.")
    option = "a measured probe's readings; else give --readings or --estimate"
    return np.column_stack([inputs.column(name, option) for name in measured.names])


def _from_readings(geometry: Geometry, readings: Floats, errors: Floats, radius: Floats) -> _MeasuredPart:
    span = geometry.span
    readings, errors = readings / span.lengths, errors / span.lengths + radius * span.leak
    # One empty reading leaves more unmeasured than the radius was declared for.
    is_complete = ~np.isnan(readings + errors).any(axis=1)
    readings[~is_complete] = np.nan
    to_coordinates = span.mixing / span.strengths
    seen_targets = geometry.targets[0] @ span.basis.T
    weights = to_coordinates @ seen_targets.T
    centre, off = readings @ weights, errors @ np.abs(weights)
    low, high, faults = centre - off, centre + off, np.zeros(centre.shape)
    sizes = np.abs(readings) + errors
    if span.is_redundant and is_complete.any():
        # Readings that overlap narrow each other's errors, and can contradict each other.
        count = int(is_complete.sum())
        rows = np.vstack([span.mixing, -span.mixing])
        limits = np.hstack([errors + readings, errors - readings])[is_complete]
        programs = Programs(np.broadcast_to(rows, (count, *rows.shape)), limits, np.tile(sizes[is_complete], 2))
        found = extremes(programs, np.broadcast_to(seen_targets / span.strengths, (count, *seen_targets.shape)))
        low[is_complete] = np.fmax(low[is_complete], found.low)
        high[is_complete] = np.fmin(high[is_complete], found.high)
        faults[is_complete] = INFEASIBLE * (found.faults == INFEASIBLE)
        low, high = (np.where(faults > 0, np.nan, end) for end in (np.minimum(low, high), np.maximum(low, high)))
    distance = (lengths(readings @ to_coordinates) + errors @ lengths(to_coordinates))[:, None]
    size = sizes @ np.abs(weights) + distance * lengths(geometry.targets)
    return _MeasuredPart(low, high, size, distance, faults)


def greedy_steps(
    geometry: Geometry, pool: Floats, prices: Floats, budget: float | None
) -> Iterator[tuple[int, Floats]]:
    """Each probe to add, by its place in the pool, and the residual sizes after it.

    It is the one that lowers the largest residual size most for its price. Where that ties, as when two
    responses need different probes, the sum of the squared sizes decides.
    """
    targets = np.where(np.isnan(geometry.targets).any(axis=-1, keepdims=True), 0.0, geometry.targets)
    residuals, unseen = geometry.span.unseen(targets), geometry.span.unseen(pool)
    left = np.inf if budget is None else budget * (1 + 1e-12)
    while (largest := lengths(residuals).max()) > 0:
        # A probe almost within the span would multiply any error in its reading a thousandfold.
        usable = np.flatnonzero((lengths(unseen) > NEARLY_DEPENDENT * lengths(pool)) & (prices <= left))
        directions = unseen[usable] / lengths(unseen[usable])[:, None]
        falls = np.array([_falls(residuals / largest, direction) for direction in directions]).reshape(-1, 2)
        worth = np.where(falls > 1e-9, falls, 0) / prices[usable, None]
        if not worth.any():
            return
        is_best = worth[:, 0] >= worth[:, 0].max() * (1 - 1e-9)
        best = int(np.argmax(is_best & (worth[:, 1] >= worth[is_best, 1].max() * (1 - 1e-9))))
        residuals = without(residuals, directions[[best]], lengths(targets))
        unseen = without(unseen, directions[[best]], lengths(pool))
        left -= prices[usable[best]]
        yield int(usable[best]), lengths(residuals)


def _falls(residuals: Floats, direction: Floats) -> tuple[float, float]:
    """How far the largest size, which is 1, and the sum of squares fall once this direction is measured."""
    seen = residuals @ direction
    return 1 - float(lengths(residuals - seen[..., None] * direction).max()), float(np.square(seen).sum())
