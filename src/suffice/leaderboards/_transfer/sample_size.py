"""The user's question, and how many of their own labels would settle it."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from suffice._base._errors import InputError
from suffice._base._format import number, percent, pluralize, quoted
from suffice.leaderboards._transfer.result import Prediction, TransferResult
from suffice.stats._binomial import zero_failure_sample_size
from suffice.stats._power import items_against_level, items_for_margin

Unit = Literal["fraction", "percent"] | None
WHOLE: dict[Unit, float] = {"fraction": 1.0, "percent": 100.0}
POWER = 0.8

_FEWEST_TO_ORDER = 5


@dataclass(frozen=True)
class TransferOptions:
    predict: float | str | None
    goal: float | str | None
    margin: float | str | None
    confidence: float
    seed: int


def finite(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def level(value: float | None, unit: Unit) -> str:
    return percent(round(value / WHOLE[unit], 4)) if unit and value is not None else number(value, 4)


def distance(value: float, unit: Unit) -> str:
    shown = number(100 * value / WHOLE[unit]) if unit else number(value)
    return f"{shown} point{'' if shown == '1' else 's'}" if unit else shown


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


def settled(
    result: TransferResult,
    asked: TransferOptions,
    *,
    scores: tuple[float, float],
    lower_is_better: bool,
    variance: float | None = None,
) -> TransferResult:
    """Add the goal, the labels needed and the verdict.

    `scores` is the range of known scores, and `variance` that of one item's score if it is not right or wrong.
    """
    unit, guess = result.unit, result.prediction
    whole = WHOLE.get(unit)
    goal = None if asked.goal is None else in_units(asked.goal, "--goal", unit, scores[0])
    margin = (whole and 0.02 * whole) if asked.margin is None else in_units(asked.margin, "--margin", unit)
    if margin is not None and margin < 1e-9:
        raise InputError("--margin must be above 0. Give how far off the score may be.")
    if goal is not None and guess is None:
        raise InputError("--goal is about one model. Give --predict, with its name or benchmark score.")
    low, high = (
        scores
        if guess is None
        else (-math.inf if guess.low is None else guess.low, math.inf if guess.high is None else guess.high)
    )

    def spread(score: float) -> float | None:
        return variance or (whole and score * (whole - score))

    meets, labels, ending = None, None, ""
    if goal is not None and guess is not None:
        if not any(path in result._gate_blockers for path in [(), ("prediction",)]) and not low <= goal <= high:
            meets = (goal < low) != lower_is_better
        gap = 0.0 if guess.value is None else abs(guess.value - goal)
        # A goal nearer than the margin would take labels without end; the margin then sets the number.
        if guess.value is not None and gap >= (margin or 1e-9) and (own := spread(guess.value)) is not None:
            labels = items_against_level(gap, own, spread(goal) or own, asked.confidence, POWER)
            if (
                whole
                and variance is None
                and 0 < (room := goal / whole if guess.value < goal else 1 - goal / whole) < 1
            ):
                labels = max(labels, zero_failure_sample_size(room, (1 - asked.confidence) / 2))
            ending, margin = f"should {'settle' if meets is None else 'confirm'} it, if that prediction is right", None
    hardest = min(max((whole or 0) / 2, low), high)
    if labels is None and margin and (own := spread(hardest)) is not None:
        labels = items_for_margin(own, margin, asked.confidence)
        if whole and margin < whole:
            labels = max(labels, zero_failure_sample_size(margin / whole, (1 - asked.confidence) / 2))
        ending = f"would measure {'it' if guess else 'a model'} to within {distance(margin, unit)}"
    result = result._replace(goal=goal, meets_goal=meets, margin=margin, labels_needed=labels)
    clauses = [_level_and_order(result), *([_expected(result, guess)] if guess else [])]
    clauses += [f"{pluralize(labels, 'label')} of your own {ending}"] if labels else []
    return result._replace(verdict="; ".join(clauses) + ".")


def _level_and_order(result: TransferResult) -> str:
    drop, tau = result.mean_drop, result.kendall_tau
    change = "The change in level is not determined"
    if drop is not None:
        who = "The model does" if len(result.models) == 1 else "On average models do"
        change = f"{who} {distance(abs(drop), result.unit)} {'worse' if drop >= 0 else 'better'} on your data"
    if tau is None:
        return f"{change}, with no ordering to compare"
    if result.used < _FEWEST_TO_ORDER and result.method in ("probit", "linear"):
        return f"{change}, with too few models to judge the ordering (tau {tau:.2f})"
    kept = "largely holds" if tau >= 0.8 else "partly holds" if tau >= 0.4 else "does not hold"
    return f"{change}, and the ordering {kept}{' on the covered cases' if result.uncovered else ''} (tau {tau:.2f})"


def _expected(result: TransferResult, guess: Prediction) -> str:
    unit = result.unit
    who = "the model" if guess.benchmark is None else f"a benchmark score of {level(guess.benchmark, unit)}"
    if guess.low is None or guess.high is None:
        return f"no interval can be set for {who}"
    span = f"{level(guess.low, unit)} to {level(guess.high, unit)}"
    text = f"for {who} expect " + (
        f"anything from {span}" if guess.value is None else f"{level(guess.value, unit)} ({span})"
    )
    text += ", by extrapolation" if guess.extrapolated else ""
    if result.goal is None:
        return text
    answer = {True: "meets", False: "misses", None: "may or may not meet"}[result.meets_goal]
    return f"{text}, which {answer} the goal of {level(result.goal, unit)}"
