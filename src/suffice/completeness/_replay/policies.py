"""One half split of the labelled rows, and what each policy decides on it."""

from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice.completeness._groups import Grouping
from suffice.completeness._labelled import LabelledData
from suffice.completeness._resolution import Resolution
from suffice.completeness._rules.base import ACQUIRE
from suffice.completeness._rules.fibers import FiberRule, binned, bins_of
from suffice.completeness._votes import group_numbers, grouped_votes, nearby_votes
from suffice.stats._arrays import Booleans, Integers
from suffice.stats._nearby import own_windows
from suffice.stats._risks import RiskTargets


@dataclass(frozen=True)
class HalfSplit:
    calibration: Integers
    held_out: Integers
    is_calibration: Booleans
    is_held_out: Booleans


def half_split(rows: LabelledData, seed: int) -> HalfSplit:
    """The paper's split. Clusters go whole to one side, and one random row of each held-out cluster is scored."""
    rng = np.random.default_rng(seed)
    order = rows.independent_rows(rng)
    if len(order) < 4:
        unit = "usable rows" if rows.clusters is None else "clusters"
        raise InputError(f"A replay needs at least 4 {unit} to split, and there are {len(order)}. Give more.")
    calibration, held_out = np.split(order, [round(len(order) / 2)])
    if rows.clusters is not None:
        calibration = np.flatnonzero(np.isin(rows.clusters, rows.clusters[calibration]))
    is_calibration, is_held_out = np.zeros((2, len(rows)), dtype=bool)
    is_calibration[calibration], is_held_out[held_out] = True, True
    return HalfSplit(calibration, held_out, is_calibration, is_held_out)


@dataclass(frozen=True)
class FiberDecisions:
    """Decisions for the held-out rows, which are these among all."""

    rows: Integers
    majority: Integers
    unanimous: Integers
    certified: float
    """The share of the calibration rows that an audit of them certifies."""


class FiberPolicies:
    """What can be worked out once for all splits, and the policies of each."""

    def __init__(self, rows: LabelledData, resolution: Resolution, min_support: int) -> None:
        self._rows, self._resolution, self._min_support = rows, resolution, min_support
        self._measured = [f"e{position}" for position, given in enumerate(rows.inputs) if given.kind == "continuous"]
        self._groups = group_numbers(rows.evidence) if resolution.method == "exact" else None
        self._order: Integers | slice = slice(None)
        self._is_line = resolution.method == "window" and len(rows.inputs) == 1
        if self._is_line:
            values = rows.evidence["e0"].to_numpy()
            self._order = np.argsort(values, kind="stable")  # Empty cells come last.
            self._values = values[self._order][: rows.evidence["e0"].count()]
        self._is_action = rows.codes[self._order] == np.arange(len(rows.actions))[:, None]

    def play(self, split: HalfSplit, mae: float) -> FiberDecisions:
        known, held = split.is_calibration[self._order], np.flatnonzero(split.is_held_out[self._order])
        voters = self._is_action & known
        votes = self._line_votes(voters, mae) if self._is_line else self._votes(split, mae)
        size, top_votes = votes.sum(axis=0, dtype=votes.dtype), votes.max(axis=0)
        is_pure = (top_votes == size) & (size >= self._min_support)
        # As in the paper's two replays, a tie goes to the more common action overall, but in a window to the rarer.
        overlaps = self._resolution.method in ("window", "neighbors")
        by_frequency = np.argsort([-np.count_nonzero(marks) for marks in voters], kind="stable")
        leader, top = np.zeros(len(held), dtype=np.int64), top_votes[held]
        for code in by_frequency if overlaps else by_frequency[::-1]:
            leader = np.where(votes[code][held] == top, code, leader)
        support = self._min_support if overlaps else 1
        majority = np.where(size[held] >= support, leader, by_frequency[0])
        certified = np.count_nonzero(is_pure & known) / len(split.calibration)
        rows = held if isinstance(self._order, slice) else self._order[held]
        return FiberDecisions(rows, majority, np.where(is_pure[held], leader, ACQUIRE), certified)

    def _widths(self, mae: float) -> list[float]:
        value = self._resolution.value
        return [mae] if value == "mae" else list(value.values())

    def _line_votes(self, voters: np.ndarray, mae: float) -> Integers:
        """Windows on a single sorted column are differences of running counts."""
        first, beyond = own_windows(self._values, self._widths(mae)[0])
        if empty := voters.shape[1] - len(first):
            first, beyond = np.append(first, [len(first)] * empty), np.append(beyond, [voters.shape[1]] * empty)
        running = np.zeros((len(voters), voters.shape[1] + 1), dtype=np.int32)
        np.cumsum(voters, axis=1, dtype=np.int32, out=running[:, 1:])
        return np.asarray(running.take(beyond, axis=1) - running.take(first, axis=1))

    def _votes(self, split: HalfSplit, mae: float) -> Integers:
        rows, resolution = self._rows, self._resolution
        codes, actions = rows.codes[split.calibration], len(rows.actions)
        if self._groups is not None:
            return grouped_votes(self._groups, split.calibration, codes, actions)
        known = rows.evidence[split.calibration]
        if resolution.method == "bins":
            groups = group_numbers(binned(rows.evidence, bins_of(rows.inputs, known, resolution.value)))
            return grouped_votes(groups, split.calibration, codes, actions)
        if resolution.method == "window":
            return nearby_votes(known, codes, actions, rows.evidence, self._measured, self._widths(mae), None)
        return nearby_votes(known, codes, actions, rows.evidence, self._measured, None, resolution.value)


def guaranteed_policy(
    rows: LabelledData, split: HalfSplit, limits: RiskTargets, seed: int, bins: int | None, by: Grouping | None
) -> tuple[Integers, Integers | None]:
    """What `certify` with this seed, given the calibration rows in their order, and then `decide` would do.

    Also what a learned score would decide for everyone: beside fibers, a better model would pass for choosing well.
    """
    from suffice.completeness._certify.calibrate import calibrate

    calibrated, held = calibrate(rows.take(split.calibration), limits, seed, bins, by=by), rows.take(split.held_out)
    decisions, learned = calibrated.decide(held), calibrated.learned
    if learned is None or isinstance(learned.rule, FiberRule) or (decisions == ACQUIRE).all():
        return decisions, None
    return decisions, learned.assess(held).codes
