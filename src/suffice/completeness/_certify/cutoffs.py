"""A rule on one score, as ranges in the score's own units."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from suffice.completeness._certify.calibrate import Calibrated
from suffice.completeness._certify.result import Cutoff
from suffice.completeness._rules.base import ACQUIRE, Value
from suffice.completeness._rules.scores import ScoreRule
from suffice.stats._arrays import Floats, Integers

_POINTS_BETWEEN_KNOTS = 100
_HALVINGS = 24


def cutoffs_of(calibrated: Calibrated, name_group: Callable[[Value], Any]) -> tuple[Cutoff, ...]:
    """Empty unless the score is monotone in one column."""
    learned, rows = calibrated.learned, calibrated.calibration
    if learned is None or not isinstance(score := learned.rule, ScoreRule) or not score.open_ended:
        return ()
    given, scale = rows.inputs[learned.positions[0]], score.codings[0].scale
    assert scale is not None
    knots = np.array([scale.low, *scale.knots, scale.high])
    grid = np.unique(np.linspace(knots[:-1], knots[1:], _POINTS_BETWEEN_KNOTS))
    found = []
    for group, choice in calibrated.choices.items():
        thresholds = choice.thresholds
        if learned.labels:
            if len(set(thresholds.tolist())) > 1:
                return ()
            thresholds = np.repeat(thresholds[0], 2)

        def decide(values: Floats, thresholds: Floats = thresholds) -> Integers:
            assessment = score.assess([given], pl.DataFrame({"e0": values}))
            return np.where(assessment.error_probability <= thresholds[assessment.codes], assessment.codes, ACQUIRE)

        found += [
            Cutoff(None if learned.labels else rows.actions[code], given.name, low, high, name_group(group))
            for code, low, high in _ranges(decide, grid)
        ]
    return tuple(found)


def _ranges(decide: Callable[[Floats], Integers], grid: Floats) -> Iterator[tuple[int, float | None, float | None]]:
    """Each stretch that is decided alike, with its ends found by bisection. None is no end."""
    codes = decide(grid)
    changes = np.flatnonzero(codes[1:] != codes[:-1])
    # From both sides of each change, since a narrow stretch that is measured may lie between two points.
    inside, outside = grid[np.r_[changes, changes + 1]], grid[np.r_[changes + 1, changes]]
    wanted = codes[np.r_[changes, changes + 1]]
    for _ in range(_HALVINGS if len(changes) else 0):
        middle = (inside + outside) / 2
        same = decide(middle) == wanted
        inside, outside = np.where(same, middle, inside), np.where(same, outside, middle)
    ends = [float(f"{end:.7g}") for end in inside]
    stretches = zip(
        codes[np.r_[0, changes + 1]], [None, *ends[len(changes) :]], [*ends[: len(changes)], None], strict=True
    )
    return ((int(code), low, high) for code, low, high in stretches if code != ACQUIRE)
