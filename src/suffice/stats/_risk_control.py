"""Choosing among nested rules so that their error is bounded. `docs/guarantees.md` gives the argument.

Rule j decides every row whose score is at most `thresholds[j]`, and leaves the others alone.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._binomial import binom_cdf, critical_count, zero_failure_sample_size

_SHARE_OF_SIDE_STARTS = 0.1
_ALMOST_SURE = 0.99
_NEARLY_BEST = 0.9
_SMALLEST_USEFUL_SHARE = 0.1
_WANTED_POWER = 0.8


@dataclass(frozen=True)
class RiskTargets:
    """The guarantees asked for. `miss` is keyed by the action's code."""

    risk: float | None = None
    false_rate: float | None = None
    miss: Mapping[int, float] = field(default_factory=dict)
    confidence: float = 0.95

    def __bool__(self) -> bool:
        return self.risk is not None or self.false_rate is not None or bool(self.miss)

    @property
    def level(self) -> float:
        return 1 - self.confidence


@dataclass(frozen=True)
class RiskCurve:
    """What each rule did on some rows. `missed` and `totals` are for the actions that have a limit."""

    rows: float
    decided: Floats
    errors: Floats
    missed: Mapping[int, Floats]
    totals: Mapping[int, float]

    def __add__(self, other: "RiskCurve") -> "RiskCurve":
        return RiskCurve(
            self.rows + other.rows,
            self.decided + other.decided,
            self.errors + other.errors,
            {code: self.missed[code] + other.missed[code] for code in self.missed},
            {code: self.totals[code] + other.totals[code] for code in self.totals},
        )


def record_of(thresholds: Floats, scores: Floats, wrong: Booleans, actual: Integers, limits: RiskTargets) -> RiskCurve:
    """Count every rule's decisions and errors. A row that no rule may decide has an infinite score."""
    first_rule = np.searchsorted(thresholds, scores, side="left")

    def running(chosen: Booleans | slice) -> Floats:
        return np.cumsum(np.bincount(first_rule[chosen], minlength=len(thresholds) + 1)[:-1], dtype=float)

    missed = {code: running(wrong & (actual == code)) for code in limits.miss}
    totals = {code: float((actual == code).sum()) for code in limits.miss}
    return RiskCurve(len(scores), running(slice(None)), running(wrong), missed, totals)


def learn_then_test(calibration: RiskCurve, alpha_weights: Floats, limits: RiskTargets) -> int | None:
    """The widest rule that passes every test, or None if none that decides anything does.

    `alpha_weights` splits the significance level over the rules, and must not depend on the calibration rows.
    A rule that passes hands its level on to the next (the fallback procedure).
    """
    p_values = np.zeros(len(alpha_weights))
    if limits.risk is not None:
        p_values = binom_cdf(calibration.errors, calibration.decided, limits.risk)
    for code, rate in limits.miss.items():
        p_values = np.maximum(p_values, binom_cdf(calibration.missed[code], calibration.totals[code], rate))
    allowed = np.ones(len(alpha_weights), dtype=bool)
    if limits.false_rate is not None:
        allowed = (calibration.errors + 1) / (calibration.rows + 1) <= limits.false_rate
    chosen, level = None, 0.0
    for rule, (share, p_value) in enumerate(zip(alpha_weights, p_values, strict=True)):
        level += share * limits.level
        if level == 0 or p_value > level:
            level = 0.0
        elif allowed[rule] and calibration.decided[rule] > 0:
            chosen = rule
    return chosen


def plan_tests(out_of_fold: RiskCurve, calibration_rows: int, limits: RiskTargets) -> Floats:
    """Where testing starts, judged from out-of-fold results on the fitting rows. It affects power only.

    A narrow rule has too few decisions to pass a test of risk, and a wide one too many errors. Most of the
    level goes to a rule that is likely to pass, and a little to either side in case that guess is wrong.
    """
    alpha_weights = np.zeros(len(out_of_fold.decided))
    if limits.risk is None:
        alpha_weights[0] = 1  # The other errors only grow with the rule.
        return alpha_weights
    scale = calibration_rows / out_of_fold.rows
    chances = _chance_to_pass(out_of_fold, scale, limits)
    # The very best of noisy estimates tends to be too wide, so start from the narrowest that is nearly as good.
    likely = np.flatnonzero(chances >= _NEARLY_BEST * chances.max())
    main = int(likely[0]) if chances.max() > 0 else len(alpha_weights) - 1
    if chances.max() >= _ALMOST_SURE:
        # With power to spare, allow for a final model that is less sure of itself than the held-out ones were.
        main = int(np.argmax(chances >= _ALMOST_SURE))
    # Room for one error, since the very narrowest rule that could pass seldom does.
    roomy = critical_count(scale * out_of_fold.decided, limits.risk, _SHARE_OF_SIDE_STARTS * limits.level) >= 1
    alpha_weights[main] = 1 - 2 * _SHARE_OF_SIDE_STARTS
    alpha_weights[min(main, int(np.argmax(roomy))) if roomy.any() else main] += _SHARE_OF_SIDE_STARTS
    alpha_weights[likely[-1]] += _SHARE_OF_SIDE_STARTS
    return alpha_weights


def _chance_to_pass(out_of_fold: RiskCurve, scale: float, limits: RiskTargets) -> Floats:
    """For each rule, roughly the chance that `scale` times as many new rows pass every test."""
    chances = np.ones(len(out_of_fold.decided))
    if limits.risk is not None:
        allowed = critical_count(scale * out_of_fold.decided, limits.risk, limits.level)
        chances *= _predicted_within(allowed, scale, out_of_fold.errors)
    if limits.false_rate is not None:
        allowed = np.full(len(chances), math.floor(limits.false_rate * (scale * out_of_fold.rows + 1)) - 1.0)
        chances *= _predicted_within(allowed, scale, out_of_fold.errors)
    for code, rate in limits.miss.items():
        # A pilot may hold few of a rare action by luck, which says nothing about where to start.
        allowed = np.maximum(
            critical_count(np.full(len(chances), scale * out_of_fold.totals[code]), rate, limits.level), 0
        )
        chances *= _predicted_within(allowed, scale, out_of_fold.missed[code])
    return chances


def _predicted_within(allowed: Floats, scale: float, seen: Floats) -> Floats:
    """P(at most `allowed` events in `scale` times the exposure): Poisson counts under Jeffreys' prior."""
    return np.where(allowed >= 0, special.betainc(seen + 0.5, np.maximum(allowed, 0) + 1, 1 / (1 + scale)), 0.0)


def fewest_rows(limits: RiskTargets, prevalence: Mapping[int, float]) -> int:
    """The calibration rows that the tests need even for a rule that decides everything without error."""
    needs = [zero_failure_sample_size(rate, limits.level) / prevalence[code] for code, rate in limits.miss.items()]
    if limits.risk is not None:
        needs.append(zero_failure_sample_size(limits.risk, limits.level))
    if limits.false_rate is not None:
        needs.append(1 / limits.false_rate - 1)
    return math.ceil(max(needs))


def rows_needed(seen: RiskCurve, limits: RiskTargets) -> int | None:
    """About how many calibration rows would let a useful rule pass, if the rates seen so far hold.

    None if every rule that decides a tenth of the rows already breaks a limit.
    """
    # Each test as its events, the rows that it counts them among, its limit, and whether it is on the mean.
    tests = [(seen.missed[c], np.full(len(seen.decided), seen.totals[c]), r, False) for c, r in limits.miss.items()]
    if limits.risk is not None:
        tests.append((seen.errors, seen.decided, limits.risk, False))
    if limits.false_rate is not None:
        tests.append((seen.errors, np.full(len(seen.decided), seen.rows), limits.false_rate, True))
    useful = seen.decided >= max(1.0, _SMALLEST_USEFUL_SHARE * seen.rows)
    for events, among, limit, _ in tests:
        useful &= events < limit * among
    rows = 10.0
    while useful.any() and rows < 1e10:
        power = np.ones(int(useful.sum()))
        for events, among, limit, on_mean in tests:
            trials = np.floor(rows * among[useful] / seen.rows)
            allowed = np.floor(limit * (trials + 1)) - 1 if on_mean else critical_count(trials, limit, limits.level)
            power *= np.where(
                allowed >= 0, binom_cdf(np.maximum(allowed, 0), trials, events[useful] / among[useful]), 0
            )
        if power.max() >= _WANTED_POWER:
            return math.ceil(rows)
        rows *= 1.15
    return None


def nested_share_interval(share: float, rows: int, confidence: float) -> tuple[float, float]:
    """An interval for the share that a rule decides. It holds for all nested rules at once (DKW), so also
    for the one that was chosen on these rows."""
    margin = math.sqrt(math.log(2 / (1 - confidence)) / (2 * rows))
    return max(0.0, share - margin), min(1.0, share + margin)
