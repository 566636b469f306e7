"""The user's question, and how many of their own labels would settle it."""

import math
from dataclasses import dataclass

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.leaderboards._transfer.result import WHOLE, Prediction, Unit
from suffice.stats._binomial import zero_failure_sample_size
from suffice.stats._power import items_against_level, items_for_margin

_POWER = 0.8


@dataclass(frozen=True, kw_only=True)
class TransferOptions:
    predict: float | str | None
    goal: float | str | None
    margin: float | str | None
    confidence: float
    seed: int


def in_units(given: float | str, option: str, unit: Unit, lowest: float = 0.0) -> float:
    """A stated score in the table's units. Its `lowest` score shows up a fraction among per cents."""
    text = str(given).strip()
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{option} must be a number, not {quoted(given)}.")
    if text.endswith("%"):
        value /= 100 if unit == "fraction" else 1
    elif unit == "percent" and 0 < value < 1 and lowest > 2:
        raise InputError(f"The table is in per cent, so {option} {text} is unclear. Write {100 * value:g}, or {text}%.")
    if unit and not 0 <= value <= WHOLE[unit]:
        raise InputError(f"{option} must be from 0 to {WHOLE[unit]:g}, like the table's scores, or have a % sign.")
    return value


@dataclass(frozen=True)
class SampleSizePlan:
    """Whether the goal is met, and the labels that would decide it, or else measure the score to within `margin`."""

    goal: float | None
    meets_goal: bool | None
    margin: float | None
    labels_needed: int | None


def plan_labels(
    prediction: Prediction | None,
    options: TransferOptions,
    *,
    unit: Unit,
    scores: tuple[float, float],
    lower_is_better: bool,
    is_in_doubt: bool,
    variance: float | None = None,
) -> SampleSizePlan:
    """`scores` is the range of known scores, and `variance` that of one item's score if it is not right or wrong."""
    whole, tail = WHOLE.get(unit), (1 - options.confidence) / 2
    goal = None if options.goal is None else in_units(options.goal, "--goal", unit, scores[0])
    margin = (whole and 0.02 * whole) if options.margin is None else in_units(options.margin, "--margin", unit)
    if margin is not None and margin < 1e-9:
        raise InputError("--margin must be above 0. Give how far off the score may be.")
    if goal is not None and prediction is None:
        raise InputError("--goal is about one model. Give --predict, with its name or benchmark score.")
    low, high = scores
    if prediction is not None:
        low = -math.inf if prediction.low is None else prediction.low
        high = math.inf if prediction.high is None else prediction.high

    def variance_at(score: float) -> float | None:
        return variance or (whole and score * (whole - score))

    meets = None if goal is None or is_in_doubt or low <= goal <= high else (goal < low) != lower_is_better
    if goal is not None and prediction is not None and (value := prediction.value) is not None:
        gap, expected = abs(value - goal), variance_at(value)
        # A goal nearer than the margin would take labels without end; the margin then sets the number.
        if gap >= (margin or 1e-9) and expected is not None:
            labels = items_against_level(gap, expected, variance_at(goal) or expected, options.confidence, _POWER)
            if whole and variance is None and 0 < (room := goal / whole if value < goal else 1 - goal / whole) < 1:
                labels = max(labels, zero_failure_sample_size(room, tail))
            return SampleSizePlan(goal, meets, None, labels)
    largest = variance_at(min(max((whole or 0) / 2, low), high))
    if not margin or largest is None:
        return SampleSizePlan(goal, meets, margin, None)
    labels = items_for_margin(largest, margin, options.confidence)
    if whole and margin < whole:
        labels = max(labels, zero_failure_sample_size(margin / whole, tail))
    return SampleSizePlan(goal, meets, margin, labels)
