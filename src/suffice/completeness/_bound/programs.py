"""For many candidates at once: the range of `objective @ x` over `rows @ x <= limits`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffice._base._progress import progress
from suffice.completeness._bound.intervals import INFEASIBLE, UNSOLVED
from suffice.stats._arrays import Booleans, Floats, Integers

_CELLS_A_BATCH = 20_000
_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


@dataclass(frozen=True)
class Programs:
    """Indexed by candidate, constraint and unknown. All numbers are finite."""

    rows: Floats
    limits: Floats
    sizes: Floats
    """The size of the terms that each limit was summed from, which its rounding is relative to."""

    def take(self, chosen: slice | Booleans) -> "Programs":
        return Programs(self.rows[chosen], self.limits[chosen], self.sizes[chosen])


@dataclass(frozen=True)
class Extremes:
    """Indexed by candidate and objective. An open end is infinite; with a fault, both are NaN."""

    low: Floats
    high: Floats
    sizes: Floats
    faults: Integers


def extremes(programs: Programs, objectives: Floats) -> Extremes:
    """`objectives` is indexed by candidate, objective and unknown."""
    both_ways = np.concatenate([-objectives, objectives], axis=1)
    highest, sizes = np.empty((2, *both_ways.shape[:2]))
    is_infeasible = np.empty(len(both_ways), dtype=bool)
    is_box = (np.count_nonzero(programs.rows, axis=2) <= 1).all()
    for batch in progress(list(_batches(programs)), "Bounding"):
        solve = _in_box if is_box else _in_polytope
        highest[batch], sizes[batch], is_infeasible[batch] = solve(programs.take(batch), both_ways[batch])
    negated_low, high = np.split(highest, 2, axis=1)
    faults = np.where(is_infeasible[:, None], INFEASIBLE, np.where(np.isnan(negated_low) | np.isnan(high), UNSOLVED, 0))
    low, high = (np.where(faults > 0, np.nan, end + 0.0) for end in (-negated_low, high))
    return Extremes(low, high, np.maximum(*np.split(sizes, 2, axis=1)), faults)


def _batches(programs: Programs) -> Iterator[slice]:
    step = max(1, _CELLS_A_BATCH // programs.rows[0].size)
    return (slice(start, start + step) for start in range(0, len(programs.rows), step))


def _in_box(programs: Programs, objectives: Floats) -> tuple[Floats, Floats, Booleans]:
    """No constraint joins two unknowns, so each goes to its own end."""
    rows, limits = programs.rows, programs.limits
    divisors = np.where(rows == 0, 1, np.abs(rows))
    intercept, intercept_sizes = limits[..., None] / divisors, programs.sizes[..., None] / divisors

    def end(is_limiting: Booleans) -> tuple[Floats, Floats]:
        candidates = np.where(is_limiting, intercept, np.inf)
        nearest = candidates.min(axis=1, keepdims=True)
        return nearest, np.where(is_limiting & (candidates == nearest), intercept_sizes, 0).max(axis=1, keepdims=True)

    (up, up_size), (down, down_size) = end(rows > 0), end(rows < 0)
    is_empty = (up + down < -1e-12 * (up_size + down_size)).any(axis=(1, 2))
    is_false = (~rows.any(axis=2) & (limits < -1e-12 * programs.sizes)).any(axis=1)
    highest, sizes = (
        (np.abs(objectives) * np.select([objectives > 0, objectives < 0], ends, 0.0)).sum(axis=2)
        for ends in ([up, down], [up_size, down_size])
    )
    return highest, sizes, np.logical_or(is_empty, is_false)


def _in_polytope(programs: Programs, objectives: Floats) -> tuple[Floats, Floats, Booleans]:
    # The solver's tolerances are absolute, so unknowns, constraints and limits are each brought near 1.
    units = _units(programs.rows)
    heights = _largest(programs.rows / units, 2)
    rows = programs.rows / units / heights
    limits, sizes = programs.limits / heights[..., 0], programs.sizes / heights[..., 0]
    typical = np.maximum(np.median(np.abs(limits), axis=1, keepdims=True), 1e-5 * _largest(limits, 1))
    limits, sizes, objectives = limits / typical, sizes / typical, objectives / units

    violation = _least_violation(rows, limits)
    is_feasible = violation <= 1e-9
    limits = limits + np.where(is_feasible, violation, 0)[:, None]
    highest, terms = np.full(objectives.shape[:2], np.nan), np.zeros(objectives.shape[:2])
    for place in range(objectives.shape[1]):
        objective = objectives[:, place] / (scale := _largest(objectives[:, place], 1))
        is_open = _is_unbounded(rows, objective)
        highest[is_feasible & is_open, place] = np.inf
        if (chosen := is_feasible & ~is_open).any():
            weights = _proof(rows[chosen], limits[chosen], objective[chosen]) * (scale * typical)[chosen]
            highest[chosen, place] = (weights * limits[chosen]).sum(axis=1)
            terms[chosen, place] = np.nan_to_num((weights * sizes[chosen]).sum(axis=1))
    return highest, terms, violation > 1e-9


def _units(rows: Floats) -> Floats:
    """A divisor for each unknown that brings the coefficients within each constraint close together."""
    counts = (rows != 0) & (np.count_nonzero(rows, axis=2, keepdims=True) > 1)
    logs = np.log2(np.abs(np.where(counts, rows, 1)))
    shifts = np.zeros_like(logs[:, :1])

    def mean(values: Floats, axis: int) -> Floats:
        total: Floats = (values * counts).sum(axis=axis, keepdims=True)
        total /= np.maximum(counts.sum(axis=axis, keepdims=True), 1)
        return total

    for _ in range(10):
        shifts = mean(logs - mean(logs - shifts, 2), 1)
    units: Floats = np.exp2(shifts.round())
    return units


def _largest(values: Floats, axis: int) -> Floats:
    largest = np.abs(values).max(axis=axis, keepdims=True)
    return np.where(largest > 0, largest, 1.0)


def _least_violation(rows: Floats, limits: Floats) -> Floats:
    """The least amount by which all limits must be raised for the constraints to have a solution."""
    loosened = np.pad(rows, ((0, 0), (0, 1), (0, 1)))
    loosened[:, :, -1] = -1
    points, _ = _maximise(loosened, np.pad(limits, ((0, 0), (0, 1))), loosened[:, -1])
    violation: Floats = np.maximum(points[:, -1], 0)
    return violation


def _is_unbounded(rows: Floats, objective: Floats) -> Booleans:
    """Whether some direction raises the objective and meets no constraint. That does not depend on the limits."""
    cones, original = np.unique(np.concatenate([rows, objective[:, None]], axis=1), axis=0, return_inverse=True)
    limits = np.zeros(cones.shape[:2])
    limits[:, -1] = 1
    directions, _ = _maximise(cones, limits, cones[:, -1])
    found: Booleans = ((directions * cones[:, -1]).sum(axis=1) > 0.5)[original.ravel()]
    return found


def _proof(rows: Floats, limits: Floats, objective: Floats) -> Floats:
    """Weights, none negative, that sum the constraints to the objective; NaN if the solver's do not.

    The same sum of the limits then bounds the objective, whatever the solver rounded or ignored.
    """
    _, weights = _maximise(rows, limits, objective)
    weights = np.where(weights > 1e-14 * _largest(weights, 1), weights, 0.0)
    terms = weights[..., None] * rows
    holds = np.abs(terms.sum(axis=1) - objective) <= 1e-11 * np.abs(terms).sum(axis=1)
    return np.where(holds.all(axis=1, keepdims=True), weights, np.nan)


def _maximise(rows: Floats, limits: Floats, objective: Floats) -> tuple[Floats, Floats]:
    """The best points and dual weights, from one block-diagonal program. NaN for a block that fails."""
    from scipy import optimize, sparse

    count, height, width = rows.shape
    block, row, column = np.nonzero(rows)
    places = block * height + row, block * width + column
    matrix = sparse.csr_array((rows[block, row, column], places), shape=(count * height, count * width))
    found = optimize.linprog(-objective.ravel(), matrix, limits.ravel(), bounds=(None, None), options=_TOLERANCES)
    if found.status == 0:
        return found.x.reshape(count, width), -found.ineqlin.marginals.reshape(count, height)
    if count == 1:
        return np.full((1, width), np.nan), np.full((1, height), np.nan)
    halves = [_maximise(rows[h], limits[h], objective[h]) for h in (slice(count // 2), slice(count // 2, None))]
    return np.concatenate([half[0] for half in halves]), np.concatenate([half[1] for half in halves])
